"""Every parameter of TDA and DTDA: its name, type, range and default."""

from typing import ClassVar, Literal

from pydantic import Field

from retune.config import RunConfig
from retune.errors import ConfigError

_ROLLOUT_STEP_BYTES = 3_000_000  # what one frame's activations and their gradients take


class AttentionConfig(RunConfig):
    notebook: ClassVar[str] = "train_attention_agent"
    revision: ClassVar[int] = 1

    agent: Literal["tda", "dtda"] = Field("dtda", description="the agent")
    game: str = Field("Seaquest", description="an Atari game, as ALE v5 spells it")
    iterations: int = Field(70, ge=1, description="points on the learning curve")
    steps_per_iteration: int = Field(240_000, ge=1, description="agent steps in an iteration, over all games")
    sticky_actions: float = Field(0.25, ge=0, lt=1, description="chance that a frame repeats the last action")
    keep_weights: bool = Field(True, description="keep the final weights")

    heads: int = Field(4, ge=1, le=32, description="TDA's heads, or the most that DTDA may choose")
    learning_rate: float = Field(1e-4, gt=0, description="Adam's step size")
    discount: float = Field(0.99, ge=0, le=1, description="γ")
    gae_lambda: float = Field(1.0, ge=0, le=1, description="λ of generalised advantage estimation")
    entropy_weight: float = Field(0.01, ge=0, description="of the action policy's entropy")
    critic_weight: float = Field(0.5, ge=0, description="of the critic's mean squared error")
    reward_clipping: bool = Field(True, description="clip rewards to [-1, 1], for learning only")
    head_entropy_weight: float = Field(0.01, ge=0, description="of the head policy's entropy (inferred)")
    head_credit: Literal["masked_step", "drawing_step"] = Field(
        "masked_step", description="whose advantage a head count is credited with (inferred)"
    )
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
        10, ge=0, description="games in such a snapshot; other iterations play one, or none at 0"
    )
    baselines: bool = Field(False, description="also test random play and the untrained agent")

    def check(self) -> None:
        if self.steps_per_iteration < (rollout := self.rollout_steps * self.parallel_games):
            raise ConfigError(f"steps_per_iteration: it must be at least one rollout of every game, {rollout} steps.")

    @property
    def regime_name(self) -> str:
        """The length of training, such as 16.8M."""
        return f"{self.steps / 1e6:g}M" if self.steps >= 1e6 else f"{self.steps / 1e3:g}k"

    def memory_bytes(self) -> int:
        return 2 * self.checkpoint_bytes() + self.rollout_steps * self.parallel_games * _ROLLOUT_STEP_BYTES

    def weight_bytes(self) -> int:
        return 4 * (700_000 * self.heads + (1_100_000 if self.conv_lstm == "between" else 5_600_000))

    def checkpoint_bytes(self) -> int:
        return 3 * self.weight_bytes()
