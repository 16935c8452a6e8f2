"""Every parameter of TDA and DTDA: its name, type, range and default."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from retune import machine
from retune.config import AgentConfig, Cost
from retune.errors import did_you_mean
from retune.games import MINATAR, is_minatar, rom_ids

# In MinAtar, these replace the paper's defaults. docs/attention.md says how they were chosen.
IN_MINATAR: dict[str, Any] = {
    "iterations": 20,
    "steps_per_iteration": 30_000,
    "max_episode_steps": 2500,
    "sticky_actions": 0.1,
    "learning_rate": 1e-3,
    "gae_lambda": 0.9,
    "rollout_steps": 5,
    "parallel_games": 32,
    "query_gain": 4.0,
    "feed_queries": False,
    "centre_answers": True,
    "snapshot_period": 2,
    "probes": True,
}
# What the agents of revisions 1 and 2 did, which had no parameter for it.
BEFORE_REVISION_3 = {"feed_queries": True, "centre_answers": False, "lost_life_terminal": False}
_ONLY_IN_ATARI = ("frame_skip", "max_pool", "conv_lstm", "lost_life_terminal")
_ROLLOUT_STEP_BYTES = 3_000_000  # what one frame's activations and their gradients take
_MINATAR_STEP_BYTES = 100_000
_MINATAR_STEP = 0.069  # a step with its share of the tests, as a share of a step in Atari
_ON_TOP = 2.8  # times as long, with the ConvLSTM on the last convolution's 256 channels


class AttentionConfig(AgentConfig):
    family: ClassVar[str] = "train_attention_agent"
    revision: ClassVar[int] = 3
    score_window: ClassVar[int | None] = 50
    extendable: ClassVar[bool] = True
    baseline_codes: ClassVar[tuple[str, ...]] = ("228a7da47f9f",)

    agent: Literal["tda", "dtda"] = Field("dtda", description="the agent")
    game: str = Field("Seaquest", description="an Atari game, as ALE v5 spells it, or a MinAtar id")
    iterations: int = Field(70, ge=1, description="points on the learning curve")
    steps_per_iteration: int = Field(240_000, ge=1, description="agent steps in an iteration, over all games")
    sticky_actions: float = Field(0.25, ge=0, lt=1, description="chance that a frame repeats the last action")
    keep_weights: bool | None = Field(True, description="keep the final weights")
    keep_checkpoint: bool = Field(True, description="keep the final checkpoint, for a run with more iterations")

    heads: int = Field(4, ge=1, le=32, description="TDA's heads, or the most that DTDA may choose")
    learning_rate: float = Field(1e-4, gt=0, description="Adam's step size")
    discount: float = Field(0.99, ge=0, le=1, description="γ")
    gae_lambda: float = Field(1.0, ge=0, le=1, description="λ of generalised advantage estimation")
    entropy_weight: float = Field(0.01, ge=0, description="of the action policy's entropy")
    critic_weight: float = Field(0.5, ge=0, description="of the critic's mean squared error")
    reward_clipping: bool = Field(True, description="clip rewards to [-1, 1], for learning only")
    head_entropy_weight: float = Field(0.01, ge=0, description="of the head policy's entropy (inferred)")
    rollout_steps: int = Field(20, ge=1, description="steps of each game in an update (inferred)")
    parallel_games: int = Field(8, ge=1, le=1024, description="games played side by side (inferred)")
    max_gradient_norm: float = Field(40.0, gt=0, description="gradients are clipped to this (inferred)")
    frame_skip: int = Field(4, ge=1, description="frames in an agent step (inferred)")
    max_pool: bool = Field(True, description="pool the last two frames of a step (inferred)")
    conv_lstm: Literal["between", "top"] = Field(
        "between", description="between the last two convolutions, or on top of them (inferred)"
    )
    lost_life_terminal: bool = Field(True, description="returns end at a lost life, and the game goes on (inferred)")
    feed_queries: bool = Field(False, description="the top LSTM takes the queries beside the answers (inferred)")
    centre_answers: bool = Field(True, description="it takes the answers less their running mean (inferred)")
    query_gain: float = Field(1.0, gt=0, description="scales the queries, and so makes the maps sharper")
    snapshot_period: int = Field(5, ge=1, description="iterations between Figure 4's snapshots")
    snapshot_games: int = Field(
        10, ge=0, description="episodes in such a snapshot; other iterations play one, or none at 0"
    )
    baselines: bool = Field(True, description="also test the agent blind and untrained, and random play")
    probes: bool = Field(False, description="also test it with random head counts, and without each head")
    env_processes: int | None = Field(
        None, ge=1, description="processes that step the games; by default, as cores allow"
    )

    @classmethod
    def presets(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return dict(IN_MINATAR) if is_minatar(given.get("game", "")) else {}

    @model_validator(mode="after")
    def _possible_together(self) -> Self:
        if self.game not in rom_ids() and self.game not in MINATAR:
            hint = did_you_mean(self.game, [*rom_ids(), *MINATAR])
            raise ValueError(f"game: {self.game!r} is not a game of Atari or MinAtar.{hint}")
        for name in _ONLY_IN_ATARI:
            if self.minatar and name in self.changes:
                raise ValueError(f"{name}: has no effect in {self.game}. Leave it out.")
        if self.steps_per_iteration < (rollout := self.rollout_steps * self.parallel_games):
            raise ValueError(f"steps_per_iteration: it must be at least one rollout of every game, {rollout} steps.")
        return self

    @property
    def minatar(self) -> bool:
        return is_minatar(self.game)

    @property
    def processes(self) -> int:
        """Beside a GPU, the run's share of the cores. Changed code gets one: its environments may share some state."""
        if self.env_processes or self.code:
            return self.env_processes or 1
        gpus = 0 if self.device == "cpu" else len(machine.gpus())
        return max(self.threads, machine.cores() // (gpus * machine.RUNS_PER_GPU) if gpus else 1)

    def cost(self) -> Cost:
        if self.minatar:
            weights, step_bytes = 4 * (28_000 * self.heads + 115_000), _MINATAR_STEP_BYTES
            step_time, actions = _MINATAR_STEP, 4 * self.steps  # a checkpoint holds every action
        else:
            head = 700_000 if self.feed_queries else 370_000
            weights = 4 * (head * self.heads + (1_100_000 if self.conv_lstm == "between" else 5_600_000))
            step_bytes, actions = _ROLLOUT_STEP_BYTES, 0
            step_time = 1 if self.conv_lstm == "between" else _ON_TOP
        checkpoint = 3 * weights + actions
        return Cost(
            memory_bytes=6 * weights + self.rollout_steps * self.parallel_games * step_bytes,
            checkpoint_bytes=checkpoint,
            stored_bytes=self.steps // 30 + weights * bool(self.keep_weights) + checkpoint * self.keep_checkpoint,
            steps=self.steps,
            step_time=(0.95 + self.heads / 80) * step_time,
        )
