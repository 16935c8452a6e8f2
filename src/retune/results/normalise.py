"""Putting the scores of different games on one scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from retune.errors import DataError, some
from retune.games import RANDOM_AND_HUMAN
from retune.results.cells import blank_rows, labels, numbers
from retune.results.names import meaning
from retune.results.reading import read_file
from retune.results.table import spelt_as
from retune.spelling import fold

Reference = Mapping[str, tuple[float, float]] | str | Path | None
_LOW, _HIGH = ("random", "low", "min"), ("human", "high", "max", "expert")


@dataclass(frozen=True)
class Scale:
    """Each game's scores that count as 0 and 1."""

    ends: dict[str, tuple[float, float]]
    name: str
    note: str

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        low, high = (rows["game"].map({game: ends[side] for game, ends in self.ends.items()}) for side in (0, 1))
        return rows.assign(score=(rows["score"] - low) / (high - low))


def scale_for(finals: pd.DataFrame, reference: Reference = None) -> Scale:
    """The user's reference scores, else random and human play, else the game's lowest and highest final score."""
    given = read_reference(Path(reference)) if isinstance(reference, str | Path) else reference or {}
    ranges = finals.groupby("game")["score"].agg(["min", "max"])
    own = {spelt_as("game", game, ranges.index): (float(low), float(high)) for game, (low, high) in given.items()}
    ends, human, by_range = {}, [], []
    for game, low, high in ranges.itertuples():
        if game in own:
            ends[game] = own[game]
            if not own[game][0] < own[game][1]:
                raise DataError(f"The reference scores of {game} must rise from the first to the second.")
        elif game in RANDOM_AND_HUMAN:
            ends[game] = RANDOM_AND_HUMAN[game]
            human.append(game)
        elif reference is not None:
            raise DataError(f"The reference scores have no {game}. They have {some(given)}.")
        else:
            ends[game] = (low, high if high > low else low + 1)
            by_range.append(game)
    if len(human) == len(ends):
        return Scale(ends, "human-normalised score", "Normalised scores are 0 for random play and 1 for human play.")
    ways = {
        "your reference scores": [game for game in ends if game in own],
        "random and human play": human,
        "the lowest and highest final score in these results": by_range,
    }
    stated = "; ".join(f"{way} in {some(games)}" for way, games in ways.items() if games)
    return Scale(ends, "normalised score", f"Normalised scores are 0 and 1 at {stated}.")


def read_reference(path: Path) -> dict[str, tuple[float, float]]:
    """A CSV or Parquet file with the columns game, random and human (or low and high)."""
    frame = read_file(path, {})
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
    return dict(zip(games, zip(numbers(frame[low], "score"), numbers(frame[high], "score"), strict=True), strict=True))
