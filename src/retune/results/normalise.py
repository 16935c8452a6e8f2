"""Putting the scores of different games on one scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from retune.errors import DataError, some
from retune.files import located
from retune.games import RANDOM_AND_HUMAN
from retune.results.cells import blank_rows, labels, numbers
from retune.results.names import meaning
from retune.results.readers.tables import read_table
from retune.results.table import lower_is_better, spelt_as
from retune.spelling import fold

Reference = Mapping[str, tuple[float, float]] | str | Path | None
ATARI_SCALE = "random and human play on the Atari 2600 (Wang et al. 2016, as Dopamine has them)"
_LOW, _HIGH = ("random", "low", "min"), ("human", "high", "max", "expert")


@dataclass(frozen=True)
class Scale:
    """Each game's scores that count as 0 and 1."""

    ends: dict[str, tuple[float, float]]
    name: str
    note: str
    sign: int = 1  # -1 where scores are only negated, so that higher is better. It turns them back for showing

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        low, high = (rows["game"].map({game: ends[side] for game, ends in self.ends.items()}) for side in (0, 1))
        return rows.assign(score=(rows["score"] - low) / (high - low))


def scale_for(finals: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> Scale:
    """The user's reference scores, else random and human play, else the game's worst and best final score.

    normalise: `range` passes over random and human play, and `none` leaves the scores as they are.
    After any of them, higher is better.
    """
    if normalise not in ("auto", "range", "none"):
        raise DataError(f"normalise: {normalise!r} is not one of auto, range and none")
    if normalise != "auto" and reference is not None:
        raise DataError(f"Reference scores and normalise={normalise} contradict each other. Give one.")
    ranges, sign = finals.groupby("game")["score"].agg(["min", "max"]), -1 if lower_is_better(finals) else 1
    if normalise == "none":
        name = "score" if sign > 0 else "negated score"
        return Scale(dict.fromkeys(ranges.index, (0, sign)), name, "Scores are taken as they are, on one scale.", sign)
    given = read_reference(located(reference)) if isinstance(reference, str | Path) else reference or {}
    own = {spelt_as("game", game, ranges.index): (float(low), float(high)) for game, (low, high) in given.items()}
    ends, human, by_range = {}, [], []
    for game, low, high in ranges.itertuples():
        if game in own:
            ends[game] = own[game] if sign > 0 else (max(own[game]), min(own[game]))
            if not sign * ends[game][0] < sign * ends[game][1]:
                raise DataError(f"The reference scores of {game} must rise from the first to the second.")
        elif game in RANDOM_AND_HUMAN and normalise == "auto" and sign > 0:
            ends[game] = RANDOM_AND_HUMAN[game]
            human.append(game)
        elif reference is not None:
            raise DataError(f"The reference scores have no {game}. They have {some(given)}.")
        else:
            ends[game] = (low, high if high > low else low + 1)[::sign]
            by_range.append(game)
    if len(human) == len(ends):
        return Scale(ends, "human-normalised score", f"Normalised scores are 0 and 1 at {ATARI_SCALE}.")
    ways = {
        "your reference scores": [game for game in ends if game in own],
        ATARI_SCALE: human,
        "the worst and best final score in these results": by_range,
    }
    stated = "; ".join(f"{way} in {some(games)}" for way, games in ways.items() if games)
    return Scale(ends, "normalised score", f"Normalised scores are 0 and 1 at {stated}.")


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
    ends = pd.concat([numbers(frame[name], "score") for name in (low, high)], axis=1)
    if (empty := ends.isna().any(axis=1)).any():
        raise DataError(f"{path}, row {empty.idxmax()}: {games[empty.idxmax()]} lacks a score.")
    return dict(zip(games, ends.itertuples(index=False, name=None), strict=True))
