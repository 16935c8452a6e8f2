"""Every parameter of DER and DrQ(ε): its name, type, range and default."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from retune.config import AgentConfig, Cost
from retune.environments.registry import spaces
from retune.games import rom_ids
from retune.value.observations import ATARI, Convolution, Observations, convolutions

Activation = Literal[
    "relu", "relu6", "leaky_relu", "sigmoid", "softplus", "soft_sign", "silu", "log_sigmoid",
    "hard_sigmoid", "hard_silu", "hard_tanh", "elu", "celu", "selu", "gelu", "glu",
]  # fmt: skip
Normalization = Literal["none", "batch", "layer"]

BY_AGENT: dict[str, dict[str, Any]] = {
    "der": {"target_update_period": 2000, "exploration_epsilon": 0.0, "num_atoms": 51, "loss": "cross_entropy"},
    "drq_eps": {"target_update_period": 1, "exploration_epsilon": 0.01, "num_atoms": 0, "loss": "huber"},
}
BY_REGIME: dict[str, dict[str, Any]] = {
    "100k": {"iterations": 10, "steps_per_iteration": 10_000},
    "40M": {"iterations": 40, "steps_per_iteration": 250_000},
    "mini": {"iterations": 10, "steps_per_iteration": 1000},
}
# Outside Atari, these replace the papers' defaults. docs/agents.md gives the reasons.
OUTSIDE_ATARI: dict[str, Any] = {
    "learning_rate": 1e-3,
    "target_update_period": 100,
    "exploration_epsilon": 0.05,
    "min_replay_history": 500,
    "replay_capacity": 100_000,
    "reward_clipping": False,
    "max_return": 100.0,
    "dense_width": 128,
    "dense_layers": 2,
}
_ONLY_IN_ATARI = ("sticky_actions", "training_noops")
_ROW_BYTES = 12 * 8  # a transition's row and its priority
_TYPICAL_EPISODE = 1000  # steps, in Atari
# The default agent in Atari: the multiplications of its convolutions, the numbers in its maps, and its dense weights.
_USUAL_PRODUCTS, _USUAL_MAPS, _USUAL_DENSE = 12_038_144, 57_824, 7744 * 512
_NORMALISED = 1.8  # times as long, for convolutions that are normalised
# As shares of the default agent's step: one with a small network, and what each small convolution adds to it.
_SMALL_STEP, _SMALL_CONVOLUTION = {"der": 0.04, "drq_eps": 0.016}, 0.013


class ValueConfig(AgentConfig):
    family: ClassVar[str] = "train_value_agent"
    revision: ClassVar[int] = 1
    evaluation_protocol: ClassVar[int] = 2  # in 1, a no-op was a whole agent step and not one frame
    baseline_codes: ClassVar[tuple[str, ...]] = ("926f5a56d5a9", "346a347cec4f")

    agent: Literal["der", "drq_eps"] = Field("der", description="the agent")
    game: str = Field("Pong", description="an Atari game as ALE v5 spells it, or a Gymnasium id")
    regime: Literal["100k", "40M", "mini"] = Field("100k", description="100,000 steps, 40M frames, or 10,000 steps")
    training_noops: int = Field(0, ge=0, description="a training episode starts with fewer no-ops than this")
    backend: Literal["auto", "torch", "compiled"] = Field("auto", description="what computes an update on a CPU")

    adam_epsilon: float = Field(1.5e-4, gt=0, description="added to Adam's denominator")
    learning_rate: float = Field(1e-4, gt=0, description="Adam's step size")
    weight_decay: float = Field(0.0, ge=0, description="decoupled, as in AdamW")
    batch_size: int = Field(32, ge=1, description="transitions in an update")
    discount: float = Field(0.99, ge=0, le=1, description="γ")
    update_horizon: int = Field(10, ge=1, le=1000, description="n of the n-step return")
    update_period: int = Field(1, ge=1, description="agent steps between updates")
    target_update_period: int = Field(ge=1, description="agent steps between copies to the target network")
    exploration_epsilon: float = Field(ge=0, le=1, description="DER: constant. DrQ(ε): the end of its decay")
    min_replay_history: int = Field(1600, ge=0, description="agent steps before learning starts")
    replay_capacity: int = Field(1_000_000, ge=1, description="transitions kept")
    reward_clipping: bool = Field(True, description="clip rewards to [-1, 1], for learning only")
    loss: Literal["cross_entropy", "huber", "squared"] = Field(description="DER has the first, and DrQ(ε) the others")
    num_atoms: int = Field(ge=0, le=1000, description="atoms of DER's return distribution")
    max_return: float = Field(10.0, gt=0, description="DER's atoms span plus and minus this")
    conv_activation: Activation = Field("relu", description="after each convolution")
    dense_activation: Activation = Field("relu", description="after each hidden layer")
    conv_normalization: Normalization = Field("none", description="before each convolution's activation")
    dense_normalization: Normalization = Field("none", description="before each hidden layer's activation")
    conv_width: float = Field(1.0, ge=1 / 32, description="scales every convolution's channels")
    conv_layers: int = Field(3, ge=1, le=4, description="the first n of the stack; a fourth is like the third")
    conv_blocks: int = Field(1, ge=1, le=16, description="how often the stack repeats")
    dense_width: int = Field(512, ge=1, description="units in a hidden layer")
    dense_layers: int = Field(1, ge=1, le=64, description="hidden layers")

    @classmethod
    def presets(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        presets = BY_AGENT[given.get("agent", "der")] | BY_REGIME[given.get("regime", "100k")]
        return presets if given.get("game", "Pong") in rom_ids() else presets | OUTSIDE_ATARI

    @model_validator(mode="after")
    def _possible_together(self) -> Self:
        if self.agent == "drq_eps" and (self.num_atoms or self.max_return != self.defaults["max_return"]):
            name = "num_atoms" if self.num_atoms else "max_return"
            raise ValueError(f"{name}: DrQ(ε) has no atoms. Leave it out, or set agent to der.")
        if self.agent == "der" and self.num_atoms < 2:
            raise ValueError(f"num_atoms: {self.num_atoms} is impossible. It must be at least 2.")
        if (self.agent == "der") != (self.loss == "cross_entropy"):
            raise ValueError("loss: DER has cross_entropy, and DrQ(ε) has huber or squared.")
        if self.batch_size == 1 and "batch" in (self.conv_normalization, self.dense_normalization):
            raise ValueError("batch_size: 1 is impossible with batch normalisation. It must be at least 2.")
        if self.dense_activation == "glu" and self.dense_width % 2:
            raise ValueError(f"dense_width: glu halves it, so it must be even, such as {self.dense_width + 1}.")
        if self.conv_activation == "glu" and any(layer.outputs % 2 for layer in self.convolutions(self.observations)):
            even = max(1, round(self.conv_width * 8)) / 8
            raise ValueError(f"conv_width: glu halves the channels, so they must be even, as at {even}.")
        if not self.atari:
            no_images = not self.observations.images and not self.code
            for name in self.changes:
                if name in _ONLY_IN_ATARI or (no_images and name.startswith("conv_")):
                    raise ValueError(f"{name}: has no effect in {self.game}. Leave it out.")
        return self

    @property
    def regime_name(self) -> str:
        return self.regime

    @property
    def atari(self) -> bool:
        return self.game in rom_ids()

    @property
    def observations(self) -> Observations:
        """Those of the bare environment. A user's code may register or wrap it, so for that they are a guess."""
        if self.atari:
            return ATARI
        return Observations((16,)) if self.code else Observations.of(*spaces(self.game), stack=1)

    @property
    def env_seed(self) -> int:
        """Atari takes the whole of its stream's entropy. Some other environments take only 32 bits."""
        stream = self.seed_for("console")
        purpose, seed = stream.entropy  # type: ignore[misc]
        return purpose + (seed << 32) if self.atari else int(stream.generate_state(1)[0])

    def convolutions(self, observations: Observations = ATARI) -> tuple[Convolution, ...]:
        glu = self.conv_activation == "glu"
        return convolutions(observations.state_shape, self.conv_width, self.conv_layers, self.conv_blocks, glu)

    def dense_inputs(self, observations: Observations = ATARI) -> list[int]:
        """The width of what enters each hidden layer, and then the heads."""
        features = observations.state_shape[0]
        if convolutions := self.convolutions(observations):
            last = convolutions[-1]
            features = math.prod(last.size) * last.outputs // (2 if self.conv_activation == "glu" else 1)
        return [features] + [self.dense_width // (2 if self.dense_activation == "glu" else 1)] * self.dense_layers

    @property
    def most_steps(self) -> int:
        """An iteration plays its last episode to the end, and a stuck agent can make that last to the limit."""
        return self.steps + self.iterations * self.max_episode_steps

    def cost(self, observations: Observations | None = None) -> Cost:
        observations = observations or self.observations
        layers, hidden = self.convolutions(observations), sum(self.dense_inputs(observations)[:-1]) * self.dense_width
        dense = hidden + self.dense_width * 19 * max(self.num_atoms, 1)
        filters = [layer.inputs * layer.outputs * layer.kernel**2 for layer in layers]
        weights = 4 * (sum(filters) + dense * (2 if self.agent == "der" else 1))
        maps = math.prod(observations.state_shape) + sum(layer.outputs * math.prod(layer.size) for layer in layers)
        checkpoint = min(self.replay_capacity, self.most_steps) * (observations.bytes + _ROW_BYTES) + 5 * weights

        episode = min(self.max_episode_steps, _TYPICAL_EPISODE if self.atari else _TYPICAL_EPISODE // 4)
        steps = self.iterations * max(self.steps_per_iteration + episode // 2, episode)
        if self.atari:
            products = sum(count * math.prod(layer.size) for count, layer in zip(filters, layers, strict=True))
            step_time = self._step_time(products / _USUAL_PRODUCTS, maps / _USUAL_MAPS, hidden / _USUAL_DENSE, steps)
        else:
            step_time = _SMALL_STEP[self.agent] + _SMALL_CONVOLUTION * len(layers)
        return Cost(
            memory_bytes=checkpoint + 3 * weights + 32 * maps * self.batch_size,
            checkpoint_bytes=checkpoint,
            stored_bytes=self.steps // 30 + weights * bool(self.keep_weights),
            steps=steps,
            overrun=(self.most_steps - steps) * self.atari,
            step_time=step_time,
        )

    def _step_time(self, products: float, maps: float, dense: float, steps: int) -> float:
        """On a CPU. The sizes and the result are multiples of the default agent's; the weights come from a profile."""
        convolving = (0.33 * products + 0.19 * maps) * (1 if self.conv_normalization == "none" else _NORMALISED)
        update = 0.05 + 0.21 * dense + (convolving + 0.16 * dense) * self.batch_size / 32
        acting = 0.025 + 0.01 * products + 0.025 * dense
        return acting + update * max(1 - self.min_replay_history / steps, 0) / self.update_period
