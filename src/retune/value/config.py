"""Every parameter of DER and DrQ(ε): its name, type, range and default."""

from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from retune.config import RunConfig
from retune.errors import ConfigError

Activation = Literal[
    "relu", "relu6", "leaky_relu", "sigmoid", "softplus", "soft_sign", "silu", "log_sigmoid",
    "hard_sigmoid", "hard_silu", "hard_tanh", "elu", "celu", "selu", "gelu", "glu",
]  # fmt: skip
Normalization = Literal["none", "batch", "layer"]

_STACK = [(32, 8, 4), (64, 4, 2), (64, 3, 1), (64, 3, 1)]  # channels, kernel, stride
_TRANSITION_BYTES = 84 * 84 + 12 * 8  # a frame, its row and its priority


class Convolution(NamedTuple):
    inputs: int
    outputs: int
    kernel: int
    stride: int
    padding: tuple[int, int]  # before and after, as "same" padding has it
    size: int  # of the output map


class ValueConfig(RunConfig):
    notebook: ClassVar[str] = "train_value_agent"
    revision: ClassVar[int] = 1
    presets: ClassVar[dict[str, dict[str, dict[str, Any]]]] = {
        "agent": {
            "der": {"target_update_period": 2000, "exploration_epsilon": 0.0, "num_atoms": 51},
            "drq_eps": {"target_update_period": 1, "exploration_epsilon": 0.01, "num_atoms": 0},
        },
        "regime": {
            "100k": {"iterations": 10, "steps_per_iteration": 10_000},
            "40M": {"iterations": 40, "steps_per_iteration": 250_000},
        },
    }

    agent: Literal["der", "drq_eps"] = Field("der", description="the agent")
    regime: Literal["100k", "40M"] = Field("100k", description="100,000 agent steps, or 40 million frames")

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
    num_atoms: int = Field(ge=0, le=1000, description="atoms of DER's return distribution, on [-10, 10]")
    conv_activation: Activation = Field("relu", description="after each convolution")
    dense_activation: Activation = Field("relu", description="after each hidden layer")
    conv_normalization: Normalization = Field("none", description="before each convolution's activation")
    dense_normalization: Normalization = Field("none", description="before each hidden layer's activation")
    conv_width: float = Field(1.0, ge=1 / 32, description="scales every convolution's channels")
    conv_layers: int = Field(3, ge=1, le=4, description="the first n of the stack; a fourth is like the third")
    conv_blocks: int = Field(1, ge=1, le=16, description="how often the stack repeats")
    dense_width: int = Field(512, ge=1, description="units in a hidden layer")
    dense_layers: int = Field(1, ge=1, le=64, description="hidden layers")

    def check(self) -> None:
        if self.agent == "drq_eps" and self.num_atoms:
            raise ConfigError("num_atoms: DrQ(ε) has no atoms. Leave it out, or set agent to der.")
        if self.agent == "der" and self.num_atoms < 2:
            raise ConfigError(f"num_atoms: {self.num_atoms} is impossible. It must be at least 2.")
        if self.batch_size == 1 and "batch" in (self.conv_normalization, self.dense_normalization):
            raise ConfigError("batch_size: 1 is impossible with batch normalisation. It must be at least 2.")
        if self.dense_activation == "glu" and self.dense_width % 2:
            raise ConfigError(f"dense_width: glu halves it, so it must be even, such as {self.dense_width + 1}.")
        if self.conv_activation == "glu" and any(layer.outputs % 2 for layer in self.convolutions()):
            even = max(1, round(self.conv_width * 16)) / 16
            raise ConfigError(f"conv_width: glu halves the channels, so they must be even, as at {even}.")

    @property
    def regime_name(self) -> str:
        return self.regime

    def convolutions(self) -> list[Convolution]:
        layers, channels, size = [], 4, 84
        for base, kernel, stride in _STACK[: self.conv_layers] * self.conv_blocks:
            outputs, shrunk = round(base * self.conv_width), -(-size // stride)
            padding = max((shrunk - 1) * stride + kernel - size, 0)
            layers.append(Convolution(channels, outputs, kernel, stride, (padding // 2, -(-padding // 2)), shrunk))
            channels, size = outputs // 2 if self.conv_activation == "glu" else outputs, shrunk
        return layers

    def dense_inputs(self) -> list[int]:
        """The width of what enters each hidden layer, and then the heads."""
        last = self.convolutions()[-1]
        features = last.size**2 * last.outputs // (2 if self.conv_activation == "glu" else 1)
        return [features] + [self.dense_width // (2 if self.dense_activation == "glu" else 1)] * self.dense_layers

    def most_transitions(self) -> int:
        """What the replay may come to hold: an iteration plays its last game to the end."""
        return min(self.replay_capacity, self.steps + self.iterations * self.max_episode_steps)

    def weight_bytes(self) -> int:
        dense = sum(self.dense_inputs()[:-1]) * self.dense_width + self.dense_width * 19 * max(self.num_atoms, 1)
        convolutions = sum(layer.inputs * layer.outputs * layer.kernel**2 for layer in self.convolutions())
        return 4 * (convolutions + dense * (2 if self.agent == "der" else 1))

    def memory_bytes(self) -> int:
        maps = 4 * 84 * 84 + sum(layer.outputs * layer.size**2 for layer in self.convolutions())
        return self.checkpoint_bytes() + 3 * self.weight_bytes() + 24 * maps * self.batch_size

    def checkpoint_bytes(self) -> int:
        transitions = min(self.most_transitions(), self.steps * 6 // 5)  # games seldom overrun by a fifth
        return transitions * _TRANSITION_BYTES + 5 * self.weight_bytes()
