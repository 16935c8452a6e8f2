"""JSON and npz: lists of records, as Dopamine's baselines are, or each game's scores, as rliable's users keep them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from retune.games import atari_name
from retune.results.infer.names import meaning, named_as_outcome, usual_parameter
from retune.results.readers.files import check_rows, text_of
from retune.results.readers.found import flattened
from retune.results.schema import LayoutError, Options


def read_json(path: Path, _options: Options) -> pd.DataFrame:
    content = json.loads(text_of(path))
    if isinstance(content, list):
        return _records(content)
    if not isinstance(content, dict) or not content:
        raise LayoutError("it holds neither a list of records nor each environment's scores")
    if any(meaning(name) == "score" for name in content) and _are_columns(list(content.values())):
        return pd.DataFrame(content).reset_index(drop=True).rename(index=lambda row: row + 1)
    if all(isinstance(games, dict) for games in content.values()):
        return pd.concat([_games(games, agent) for agent, games in content.items()], ignore_index=True)
    return _games(content, path.stem)


def _are_columns(entries: list[Any]) -> bool:
    """As pandas writes a table column by column."""
    if not all(isinstance(entry, list | dict) for entry in entries):
        return False
    cells = [list(entry.values()) if isinstance(entry, dict) else entry for entry in entries]
    return len(set(map(len, cells))) == 1 and not any(isinstance(cell, list | dict) for cell in cells[0])


def read_json_lines(path: Path, _options: Options) -> pd.DataFrame:
    return _records([json.loads(line) for line in text_of(path).splitlines() if line.strip()])


def read_npz(path: Path, _options: Options) -> pd.DataFrame:
    with np.load(path, allow_pickle=False) as arrays:
        if {"timesteps", "results"} <= set(arrays):  # Stable-Baselines3's evaluations
            means = arrays["results"].reshape(len(arrays["timesteps"]), -1).mean(1)
            return pd.DataFrame({"step": arrays["timesteps"], "eval/mean_reward": means}, range(1, len(means) + 1))
        if any(name.startswith("arr_") for name in arrays):
            raise LayoutError("its arrays are not named after environments, as in np.savez(path, Pong=scores)")
        return _games(arrays, path.stem)


def _records(records: list[Any]) -> pd.DataFrame:
    check_rows(len(records))
    if not all(isinstance(record, dict) for record in records):
        raise LayoutError("it is a list, but not of records")
    frame = pd.DataFrame(map(flattened, records), pd.RangeIndex(1, len(records) + 1))
    return frame.map(lambda cell: str(cell) if isinstance(cell, list) else cell)


def _could_be_a_game(name: str, runs: Any) -> bool:
    if atari_name(name):
        return True
    of_a_log = meaning(name) or usual_parameter(name) or name.casefold().removesuffix("s") in ("x", "y", "timestamp")
    return isinstance(runs, list | np.ndarray) and not of_a_log and not named_as_outcome(name.replace("/", " "))


def _games(games: Mapping[str, Any], agent: str) -> pd.DataFrame:
    """Each game has a final score for each run, or a curve for each run."""
    parts, rows = [], 0
    for game, runs in games.items():
        refusal = LayoutError(f"its entry {game!r} is not an environment with a score, or a curve, for each run")
        if not _could_be_a_game(game, runs):
            raise refusal
        try:
            curves = [np.atleast_1d(np.array(run, float)) for run in (runs if np.iterable(runs) else [runs])]
        except (TypeError, ValueError):
            raise refusal from None
        if not curves or any(curve.ndim > 1 for curve in curves):
            raise refusal
        rows += sum(map(len, curves))
        check_rows(rows)
        for seed, curve in enumerate(curves):
            columns = {"agent": agent, "game": game, "seed": seed, "iteration": range(len(curve)), "score": curve}
            parts.append(pd.DataFrame(columns))
    if not parts:
        raise LayoutError("it holds no scores")
    return pd.concat(parts).set_axis(range(1, rows + 1))
