"""What a run records."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self


class Episode(NamedTuple):
    iteration: int
    step: int  # agent steps of the whole run when the episode ended
    length: int
    score: float  # its raw return


@dataclass
class Record:
    episodes: list[Episode] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)  # one an iteration; None until an episode has ended
    evaluation: list[float] = field(default_factory=list)  # one an evaluation episode
    diverged_iteration: int | None = None  # from here on, the scores are those of random play
    extras: dict[str, Any] = field(default_factory=dict)  # what only one family records
    metrics: list[dict[str, float]] = field(default_factory=list, compare=False)  # by `step`; speed is among them

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), episodes=[Episode(*episode) for episode in fields["episodes"]])
