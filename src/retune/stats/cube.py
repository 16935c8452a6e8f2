"""One comparison's final scores as an array, and what had to be left out to make it whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retune.errors import some
from retune.results.table import ordered


class IncomparableError(Exception):
    """Why a comparison cannot be made."""


@dataclass(frozen=True)
class Cube:
    scores: np.ndarray  # [settings, values, games, seeds], with NaN after a cell's last seed
    settings: list[str]
    values: list[str]
    notes: list[str]
    defaults: np.ndarray | None  # [settings]: the position of each one's default value, if all have one

    @property
    def seeds(self) -> int:
        """The fewest that any cell has."""
        return int((~np.isnan(self.scores)).sum(-1).min())


def as_array(rows: pd.DataFrame, axes: list[str]) -> tuple[np.ndarray, list[list[str]]]:
    """Scores with an axis for each column and a last one for the seeds, and each axis's labels."""
    rows = rows.sort_values("seed", kind="stable")
    labels = [ordered(rows[axis].unique()) for axis in axes]
    positions = [pd.Index(names).get_indexer(rows[axis]) for axis, names in zip(axes, labels, strict=True)]
    slots = rows.groupby(axes, sort=False).cumcount().to_numpy()
    scores = np.full((*map(len, labels), slots.max() + 1), np.nan)
    scores[*positions, slots] = rows["score"]
    return scores, labels


def cube(rows: pd.DataFrame, across: str, averaged: Sequence[str] = (), least_settings: int = 2) -> Cube:
    """Across games, each game is a setting. Across anything else, a setting's scores are pooled over the games.

    averaged: other hyper-parameters of a grid. Each combination of them is pooled like a further game.
    """
    pooled = [name for name in ("game", *averaged) if name != across]
    words = [rows[name] if name == "game" else name + "=" + rows[name] for name in pooled if (rows[name] != "").any()]
    rows = rows.assign(pooled=words[0].str.cat(words[1:], sep=" ") if words else "its own")
    scores, (settings, values, games) = as_array(rows, [across, "value", "pooled"])
    if len(values) < 2:
        raise IncomparableError(f"only one value ({values[0]})")
    if len(settings) < least_settings:
        raise IncomparableError(f"only one {across} ({settings[0]})")
    counts = (~np.isnan(scores)).sum(-1)
    if counts.max() < 2:
        raise IncomparableError("only one seed, which gives no interval")

    def gaps(wanted: np.ndarray) -> str:
        """The cells, [settings, values], that lack two seeds."""
        return some(
            f"{values[v]} has {'one seed' if counts[s, v].any() else 'no run'} in {settings[s]}"
            for s, v in np.argwhere(wanted)
        )

    # Leave out either the settings or the values that have a gap, whichever keeps more of the cells.
    usable = (counts >= 2).any(-1)
    all_settings, all_values = np.ones(len(settings), bool), np.ones(len(values), bool)
    choices = [(all_settings, usable.all(0)), (usable.all(1), all_values)]
    choices = [(s, v) for s, v in choices if s.sum() >= least_settings and v.sum() >= 2]
    if not choices:
        raise IncomparableError(f"no two values are shared by the {across}s: {gaps(~usable)}")
    kept_settings, kept_values = max(choices, key=lambda choice: choice[0].sum() * choice[1].sum())
    dropped = [*np.array(settings)[~kept_settings], *np.array(values)[~kept_values]]
    notes = [f"without {some(dropped)}: {gaps(~usable)}"] if dropped else []

    whole = (counts[kept_settings][:, kept_values] >= 2).all(1)  # [settings, games]
    # Games must be the same in every setting. A grid's other values need only be the same for the values compared.
    whole = whole if across == "game" else np.broadcast_to(whole.all(0), whole.shape)
    if not whole.any(1).all():
        raise IncomparableError(
            f"no {'part of the grid' if averaged else 'game'} has two seeds of every value in every {across}"
        )
    if not whole.all():
        notes.append(f"without {some(np.array(games)[~whole.all(0)])}, where a cell has fewer than two seeds")
    kept = np.where(whole[:, None, :, None], scores[kept_settings][:, kept_values], np.nan)[:, :, whole.any(0)]
    settings, values = np.array(settings)[kept_settings].tolist(), np.array(values)[kept_values].tolist()
    marked = rows[rows["is_default"]].groupby(across)["value"].unique()
    own = [marked.get(setting, []) for setting in settings]
    known = all(len(default) == 1 and default[0] in values for default in own)
    return Cube(
        kept, settings, values, notes, np.array([values.index(default[0]) for default in own]) if known else None
    )
