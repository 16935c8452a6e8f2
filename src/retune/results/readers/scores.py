"""JSON and npz: lists of records, as Dopamine's baselines are, or each game's scores, as rliable's users keep them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.results.names import meaning
from retune.results.options import Options
from retune.results.readers.log import flattened
from retune.results.readers.tables import check_rows, text_of


def read_json(path: Path, _options: Options) -> pd.DataFrame:
    content = json.loads(text_of(path))
    if isinstance(content, list):
        return _records(content)
    if not isinstance(content, dict) or not content:
        raise DataError("it holds neither a list of records nor each game's scores")
    if any(meaning(name) == "score" for name in content):  # a table, column by column
        return pd.DataFrame(content).reset_index(drop=True).rename(index=lambda row: row + 1)
    if all(isinstance(games, dict) for games in content.values()):
        return pd.concat([_games(games, agent) for agent, games in content.items()], ignore_index=True)
    return _games(content, path.stem)


def read_json_lines(path: Path, _options: Options) -> pd.DataFrame:
    return _records([json.loads(line) for line in text_of(path).splitlines() if line.strip()])


def read_npz(path: Path, _options: Options) -> pd.DataFrame:
    with np.load(path, allow_pickle=False) as arrays:
        if {"timesteps", "results"} <= set(arrays):  # Stable-Baselines3's evaluations
            return pd.DataFrame({"step": arrays["timesteps"], "eval/mean_reward": arrays["results"].mean(1)})
        if any(name.startswith("arr_") for name in arrays):
            raise DataError(
                "its arrays have no names. Save each game's scores under its name: np.savez(path, Pong=scores)"
            )
        return _games(arrays, path.stem)


def _records(records: list[Any]) -> pd.DataFrame:
    check_rows(len(records))
    if not all(isinstance(record, dict) for record in records):
        raise DataError('it is a list, but not of records such as {"game": "Pong", "seed": 0, "score": 3.5}')
    frame = pd.DataFrame(map(flattened, records), pd.RangeIndex(1, len(records) + 1))
    return frame.map(lambda cell: str(cell) if isinstance(cell, list) else cell)


def _games(games: Mapping[str, Any], agent: str) -> pd.DataFrame:
    """Each game has a final score for each run, or a curve for each run."""
    parts, rows = [], 0
    for game, runs in games.items():
        curves = [np.atleast_1d(np.array(run, float)) for run in (runs if np.iterable(runs) else [runs])]
        if any(curve.ndim > 1 for curve in curves):
            raise DataError(f"{game} has more axes than runs and iterations")
        check_rows(rows := rows + sum(map(len, curves)))
        for seed, curve in enumerate(curves):
            parts.append(
                pd.DataFrame(
                    {"agent": agent, "game": game, "seed": seed, "iteration": range(len(curve)), "score": curve}
                )
            )
    return pd.concat(parts, ignore_index=True)
