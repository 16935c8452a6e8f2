"""One comparison's final scores as an array, and what had to be left out to make it whole."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from retune.errors import some
from retune.notes import Kind, Note, note_on
from retune.results.table import ordered
from retune.stats.gains import packed, seeds_in


class IncomparableError(Exception):
    def __init__(self, note: Note) -> None:
        super().__init__(note)
        self.note = note


@dataclass(frozen=True)
class ScoreArray:
    scores: np.ndarray  # [settings, values, games, seeds], with NaN where there is no run
    settings: list[str]
    values: list[str]
    same_seeds: bool  # whether a position on the last axis stands for one seed
    notes: list[str]

    @property
    def seeds(self) -> int:
        """The fewest that any cell has."""
        return int(seeds_in(self.scores).min())

    @property
    def by_seed(self) -> np.ndarray:
        """Each seed's mean over the games, [settings, values, seeds]."""
        return self.scores[:, :, 0] if self.scores.shape[2] == 1 else packed(self.scores).mean(2)


def as_array(rows: pd.DataFrame, axes: list[str], slots: pd.Series | None = None) -> tuple[np.ndarray, list[list[str]]]:
    """Scores with an axis for each column and a last one for the seeds, and each axis's labels.

    slots: each row's position on the last axis. By default a cell's runs come first, in the order of their seeds.
    """
    labels = [ordered(rows[axis].unique()) for axis in axes]
    positions = [pd.Index(names).get_indexer(rows[axis]) for axis, names in zip(axes, labels, strict=True)]
    slots = in_order_of_seeds(rows, axes) if slots is None else slots
    scores = np.full((*map(len, labels), slots.max() + 1), np.nan)
    scores[*positions, slots] = rows["score"]
    return scores, labels


def in_order_of_seeds(rows: pd.DataFrame, cell: list[str]) -> pd.Series:
    return rows.groupby(cell, sort=False)["seed"].rank(method="first").astype(int) - 1


def _seed_slots(rows: pd.DataFrame, cell: list[str]) -> tuple[pd.Series, bool]:
    """One position for each seed, if the values share their seeds: in the whole study, or else in each setting."""
    in_order = in_order_of_seeds(rows, cell)
    if not rows.duplicated([*cell, "seed"]).any():
        for seeds in (rows["seed"], rows.groupby(cell[0])["seed"]):
            ranks = seeds.rank(method="dense").astype(int)
            if ranks.max() < 2 * (in_order.max() + 1):
                return ranks - 1, True
    return in_order, False


def score_array(rows: pd.DataFrame, across: str, least_settings: int = 2) -> ScoreArray:
    """Across games, each game is a setting. Across anything else, a setting's scores are pooled over the games."""
    rows = rows.assign(pooled="" if across == "game" else rows["game"])
    axes = [across, "value", "pooled"]
    slots, same_seeds = _seed_slots(rows, axes)
    scores, (settings, values, games) = as_array(rows, axes, slots)
    counts = seeds_in(scores)
    if len(values) < 2:
        raise IncomparableError(Note(Kind.ONE_VALUE, values))
    if len(settings) < least_settings:
        raise IncomparableError(Note(Kind.ONE_SETTING, settings, across=across))
    if counts.max() < 2:
        raise IncomparableError(Note(Kind.ONE_SEED))

    usable = counts.max(-1) >= 2
    gaps = [
        f"{values[v]} has {'one seed' if counts[s, v].any() else 'no run'} in {settings[s]}"
        for s, v in np.argwhere(~usable)
    ]
    # Leave out either the settings or the values that have a gap: whichever keeps the default, and then more cells.
    choices = [(np.ones(len(settings), bool), usable.all(0)), (usable.all(1), np.ones(len(values), bool))]
    choices = [(s, v) for s, v in choices if s.sum() >= least_settings and v.sum() >= 2]
    if not choices:
        raise IncomparableError(Note(Kind.NO_SHARED_VALUES, gaps, across=across))
    default = np.isin(values, rows.loc[rows["is_default"], "value"].unique())
    in_settings, in_values = max(choices, key=lambda kept: (kept[1][default].any(), kept[0].sum() * kept[1].sum()))
    dropped = [*np.array(settings)[~in_settings], *np.array(values)[~in_values]]

    in_games = (counts[in_settings][:, in_values] >= 2).all((0, 1))
    if not in_games.any():
        raise IncomparableError(Note(Kind.NO_SHARED_GAME, across=across))
    return ScoreArray(
        scores[in_settings][:, in_values][:, :, in_games],
        np.array(settings)[in_settings].tolist(),
        np.array(values)[in_values].tolist(),
        same_seeds,
        note_on(Kind.WITHOUT, dropped, gaps=some(gaps)) + note_on(Kind.WITHOUT_GAMES, np.array(games)[~in_games]),
    )
