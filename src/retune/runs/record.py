"""What a run records."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self


class Episode(NamedTuple):
    iteration: int
    step: int  # agent steps of the whole run when the game ended
    length: int
    score: float  # the whole game's raw return


@dataclass
class Record:
    episodes: list[Episode] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)  # one an iteration; None until a game has ended
    evaluation: list[float] = field(default_factory=list)  # one a test game
    diverged_iteration: int | None = None  # from here on, the scores are the game's random score
    extras: dict[str, Any] = field(default_factory=dict)  # what only one family records

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), episodes=[Episode(*episode) for episode in fields["episodes"]])
