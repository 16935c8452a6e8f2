"""Putting the scores of different games on one scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.files import located
from retune.games import RANDOM_AND_HUMAN
from retune.results.cells import RowError, blank_rows, labels, numbers
from retune.results.infer.names import meaning
from retune.results.model import bare
from retune.results.readers.tables import read_table
from retune.results.table import first_and_last, further_columns, last_rows, lower_is_better, spelt_as
from retune.spelling import fold

_LOW, _HIGH = ("random", "low", "min"), ("human", "high", "max", "expert")
_SEED_DEVIATIONS = 4  # the least that a unit spans, so that noise is not magnified
_LEAST_UNIT = 0.1  # of the best return, so that a thousandth of it is never worth having
_LEAST_POINTS = 10  # of a curve whose first shows where learning began
_WAYS = {
    "reference": "0 and 1 at your reference scores",
    "human": "0 and 1 at random and human play on the Atari 2600 (Wang et al. 2016, as Dopamine has them)",
    "range": "0 and 1 at the worst and best final score in these results",
    "best": "1 at the best configuration's median and 0 a unit below, and are clipped to between 0 and 2,",
}


@dataclass(frozen=True)
class Scale:
    """Each game's scores that count as 0 and 1, and which of the ways found them."""

    ends: dict[str, tuple[float, float]]
    ways: dict[str, str]  # empty for scores that are taken as they are
    sign: int = 1  # -1 where scores are only negated, so that higher is better. It turns them back for showing

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With normalised scores, and the original ones as `raw`."""
        codes, games = pd.factorize(rows["game"])
        if missing := [game for game in games if game not in self.ends]:
            raise DataError(f"This scale has no {some(missing)}.")
        zero, one = np.array([self.ends[game] for game in games], float).reshape(-1, 2)[codes].T
        scores = (rows["score"] - zero) / (one - zero)
        clipped = np.array([self.ways.get(game) == "best" for game in games], bool)[codes]
        return rows.assign(score=scores.mask(clipped, scores.clip(0, 2)), raw=rows["score"])

    @property
    def name(self) -> str:
        if not self.ways:
            return "score" if self.sign > 0 else "negated score"
        return "human-normalised score" if set(self.ways.values()) == {"human"} else "normalised score"

    @property
    def note(self) -> str:
        if not self.ways:
            return "Scores are taken as they are, on one scale."
        if set(self.ways.values()) == {"human"}:
            return f"Normalised scores are {_WAYS['human']}."
        games = {way: [game for game, own in self.ways.items() if own == way] for way in _WAYS}
        return (
            f"Normalised scores are {'; '.join(f'{_WAYS[way]} in {some(own)}' for way, own in games.items() if own)}."
        )


type Reference = Mapping[str, tuple[float, float]] | str | Path | Scale | None


def scale_for(table: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> Scale:
    """The user's reference scores, else random and human play, else each game's best configuration.

    normalise: `best` and `range` pass over random and human play, and `none` leaves the scores as they are.
    After any of them, higher is better. A `Scale` as the reference keeps a selection on the scale of the whole table.
    """
    if isinstance(reference, Scale):
        return reference
    if normalise not in ("auto", "best", "range", "none"):
        raise DataError(f"normalise: {normalise!r} is not one of auto, best, range and none")
    if normalise != "auto" and reference is not None:
        raise DataError(f"Reference scores and normalise={normalise} contradict each other. Give one.")
    games, sign = sorted(table["game"].unique()), -1 if lower_is_better(table) else 1
    if normalise == "auto" and reference is None and _normalised_already(table):
        normalise = "none"
    if normalise == "none":
        return Scale(dict.fromkeys(games, (0, sign)), {}, sign)

    given = read_reference(located(reference)) if isinstance(reference, str | Path) else reference or {}
    told = {spelt_as("game", game, games): (float(low), float(high)) for game, (low, high) in given.items()}
    ends, ways = {}, {}
    for game in games:
        if game in told:
            ends[game], ways[game] = told[game] if sign > 0 else (max(told[game]), min(told[game])), "reference"
            if not sign * ends[game][0] < sign * ends[game][1]:
                raise DataError(f"The reference scores of {game} must rise from the first to the second.")
        elif game in RANDOM_AND_HUMAN and normalise == "auto" and sign > 0:
            ends[game], ways[game] = RANDOM_AND_HUMAN[game], "human"
        elif reference is not None:
            raise DataError(f"The reference scores have no {game}. They have {some(given)}.")
        else:
            ways[game] = "range" if normalise == "range" else "best"
    if len(ends) < len(games):
        table = first_and_last(bare(table))
        firsts = dict(list(table[table["iteration"] == 0].groupby("game")))
        for game, finals in last_rows(table).groupby("game"):
            if ways[game] == "best":
                ends[game] = _around_the_best(finals, firsts.get(game, finals[:0]), sign)
            elif ways[game] == "range":
                low, high = finals["score"].min(), finals["score"].max()
                ends[game] = (low, high if high > low else low + 1)[::sign]
    return Scale(ends, ways)


def _normalised_already(table: pd.DataFrame) -> bool:
    if "normalised" in table and table["normalised"].nunique() > 1:
        marked = some(table.loc[table["normalised"], "agent"].unique())
        raise DataError(
            f"The scores of {marked} are normalised already and the others are not, so they cannot be mixed."
        )
    return "normalised" in table and bool(table["normalised"].any())


def _around_the_best(finals: pd.DataFrame, firsts: pd.DataFrame, sign: int) -> tuple[float, float]:
    """Only the best configuration's runs count, so that no worse one changes the scale."""
    columns = ["agent", "regime", "hyperparameter", "value", *further_columns(finals)]
    medians = finals.groupby(columns)["score"].median()
    best = (sign * medians).idxmax()
    finals, firsts = (rows[(rows[columns] == best).all(axis=1)] for rows in (finals, firsts))
    one = float(medians[best])
    unit = abs(one)
    if sign > 0 and finals["iteration"].min() >= _LEAST_POINTS - 1 and len(firsts):
        unit = max(one - firsts["score"].median(), _LEAST_UNIT * abs(one))
    unit = max(unit, _SEED_DEVIATIONS * np.nan_to_num(finals["score"].std()))
    if not unit:  # every run of the best scores exactly 0
        unit = medians[medians != 0].abs().min() if medians.any() else 1
    return one - sign * unit, one


def read_reference(path: Path) -> dict[str, tuple[float, float]]:
    """A CSV or Parquet file with the columns game, random and human (or low and high)."""
    frame = read_table(path)
    frame = frame[~blank_rows(frame)]
    game, low, high = (
        next((name for name in frame if fold(name) in words or meaning(name) in words), None)
        for words in (("game",), _LOW, _HIGH)
    )
    if None in (game, low, high):
        raise DataError(f"{path} needs the columns game, random and human (or low and high), not {some(frame)}.")
    games = labels(frame[game])
    if (repeated := games.duplicated()).any():
        raise DataError(f"{path}, row {repeated.idxmax()}: {games[repeated.idxmax()]} is listed twice.")
    try:
        ends = pd.concat([numbers(frame[name], "score") for name in (low, high)], axis=1)
    except RowError as error:
        raise DataError(f"{path}, row {error.position}: {error}.") from None
    if (empty := ends.isna().any(axis=1)).any():
        raise DataError(f"{path}, row {empty.idxmax()}: {games[empty.idxmax()]} lacks a score.")
    return dict(zip(games, ends.itertuples(index=False, name=None), strict=True))
