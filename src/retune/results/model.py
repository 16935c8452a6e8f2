"""Runs with their parameters and scores, and what is known of how they were read."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import pandas as pd

UNNAMED = "all"  # the agent, regime or game of a source that has only one
# These keep runs apart, and the table has a column for one only where some run differs from this.
ORIGIN = {"revision": "1", "protocol": "1", "code": ""}


@dataclass(frozen=True)
class About:
    """What travels with a results table, and with each analysis of it. pandas keeps it in `attrs`."""

    source: str = "your results"  # whose runs they are
    reading: list[str] = field(default_factory=list)  # which column was taken for what
    notes: list[str] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)  # how many were kept, and how many were found
    from_users_files: bool = False
    held: dict[str, str] = field(default_factory=dict)  # a parameter's one value in the sweeps of the others
    failed: str = "[]"  # `failures` as JSON, since pandas copies all of this at every operation
    default: dict[str, str] = field(default_factory=dict)  # the values that are known as defaults, tried or not
    confirmations: list[dict[str, Any]] = field(default_factory=list)  # the tests that its sweeps set, as plain data
    rounds: int = 0  # of sweeps that followed up on advice
    asked: dict[str, Any] = field(default_factory=dict)  # of an analysis, such as its `scale` and `across`

    @classmethod
    def of(cls, frame: pd.DataFrame, **otherwise: Any) -> Self:
        known = {entry.name: frame.attrs[entry.name] for entry in fields(cls) if entry.name in frame.attrs}
        return cls(**otherwise | known)

    def on(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs = dict(vars(self))
        return frame

    def noting(self, *more: str, **asked: Any) -> Self:
        return replace(self, notes=list(dict.fromkeys([*self.notes, *more])), asked=self.asked | asked)

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The agent, regime, game, seed and parameters of each run that failed or diverged, and so has no score."""
        return json.loads(self.failed)


def bare(frame: pd.DataFrame) -> pd.DataFrame:
    """The same rows without their `About`."""
    return pd.DataFrame(frame)


@dataclass(frozen=True)
class Results:
    """The first two frames have a row for each run, under its number.

    runs: `agent`, `regime`, `game`, `seed` and `score_kind`. A source that lists each run under a `hyperparameter`
        and a `value` has those too. Until they are cleaned, a user's runs have a `name`, a `path` and a `state`.
    parameters: a column of text for each.
    scores: a row for each point of a run's curve: `run`, `score`, `diverged`, `step` and `iteration`.
    """

    runs: pd.DataFrame
    parameters: pd.DataFrame
    scores: pd.DataFrame
    about: About

    @property
    def settings(self) -> pd.DataFrame:
        """The columns, beside the parameters, in which the seeds of one configuration agree."""
        return self.runs.filter(["agent", "regime", "game", "score_kind", "hyperparameter", "value"])

    def only(self, kept: pd.Series) -> Self:
        if kept.all():
            return self
        scores = self.scores[self.scores["run"].isin(kept.index[kept])]
        return replace(self, runs=self.runs[kept], parameters=self.parameters[kept], scores=scores)

    def noting(self, *notes: str) -> Self:
        return replace(self, about=self.about.noting(*notes))
