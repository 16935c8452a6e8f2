"""Every parameter of TDA and DTDA: its name, type, range and default."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from retune import machine
from retune.config import AgentConfig, Cost
from retune.errors import nearest
from retune.games import rom_ids

_ROLLOUT_STEP_BYTES = 3_000_000  # what one frame's activations and their gradients take
_ON_TOP = 3.0  # times as long, with the ConvLSTM on the last convolution's 256 channels


class AttentionConfig(AgentConfig):
    family: ClassVar[str] = "train_attention_agent"
    revision: ClassVar[int] = 2
    score_window: ClassVar[int | None] = 50
    baseline_code: ClassVar[str] = "6d562faaa3a2"

    agent: Literal["tda", "dtda"] = Field("dtda", description="the agent")
    game: str = Field("Seaquest", description="an Atari game, as ALE v5 spells it")
    iterations: int = Field(70, ge=1, description="points on the learning curve")
    steps_per_iteration: int = Field(240_000, ge=1, description="agent steps in an iteration, over all games")
    sticky_actions: float = Field(0.25, ge=0, lt=1, description="chance that a frame repeats the last action")
    keep_weights: bool | None = Field(True, description="keep the final weights")

    heads: int = Field(4, ge=1, le=32, description="TDA's heads, or the most that DTDA may choose")
    learning_rate: float = Field(1e-4, gt=0, description="Adam's step size")
    discount: float = Field(0.99, ge=0, le=1, description="γ")
    gae_lambda: float = Field(1.0, ge=0, le=1, description="λ of generalised advantage estimation")
    entropy_weight: float = Field(0.01, ge=0, description="of the action policy's entropy")
    critic_weight: float = Field(0.5, ge=0, description="of the critic's mean squared error")
    reward_clipping: bool = Field(True, description="clip rewards to [-1, 1], for learning only")
    head_entropy_weight: float = Field(0.01, ge=0, description="of the head policy's entropy (inferred)")
    rollout_steps: int = Field(20, ge=1, description="steps of each game in an update (inferred)")
    parallel_games: int = Field(16, ge=1, le=1024, description="games played side by side (inferred)")
    max_gradient_norm: float = Field(40.0, gt=0, description="gradients are clipped to this (inferred)")
    frame_skip: int = Field(4, ge=1, description="frames in an agent step (inferred)")
    max_pool: bool = Field(True, description="pool the last two frames of a step (inferred)")
    conv_lstm: Literal["between", "top"] = Field(
        "between", description="between the last two convolutions, or on top of them (inferred)"
    )
    snapshot_period: int = Field(5, ge=1, description="iterations between Figure 4's snapshots")
    snapshot_games: int = Field(
        10, ge=0, description="episodes in such a snapshot; other iterations play one, or none at 0"
    )
    baselines: bool = Field(False, description="also test random play and the untrained agent")
    env_processes: int | None = Field(
        None, ge=1, description="processes that step the games; by default, as cores allow"
    )

    @model_validator(mode="after")
    def _possible_together(self) -> Self:
        if self.game not in rom_ids():
            raise ValueError(f"game: {self.game!r} is not an Atari game. Did you mean {nearest(self.game, rom_ids())}?")
        if self.steps_per_iteration < (rollout := self.rollout_steps * self.parallel_games):
            raise ValueError(f"steps_per_iteration: it must be at least one rollout of every game, {rollout} steps.")
        return self

    @property
    def processes(self) -> int:
        """Beside a GPU, the run's share of the cores. Changed code gets one: its environments may share some state."""
        if self.env_processes or self.code:
            return self.env_processes or 1
        gpus = 0 if self.device == "cpu" else len(machine.gpus())
        return max(self.threads, machine.cores() // (gpus * machine.RUNS_PER_GPU) if gpus else 1)

    def cost(self) -> Cost:
        weights = 4 * (700_000 * self.heads + (1_100_000 if self.conv_lstm == "between" else 5_600_000))
        return Cost(
            memory_bytes=6 * weights + self.rollout_steps * self.parallel_games * _ROLLOUT_STEP_BYTES,
            checkpoint_bytes=3 * weights,
            stored_bytes=self.steps // 30 + weights * bool(self.keep_weights),
            steps=self.steps,
            step_time=(0.95 + self.heads / 80) * (1 if self.conv_lstm == "between" else _ON_TOP),
        )
