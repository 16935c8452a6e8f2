"""Tables whose rows are not yet runs or points: charts, pivots, and cells or file names that hold more."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from retune.errors import DataError
from retune.games import atari_name
from retune.results.cells import blank_rows
from retune.results.names import meaning
from retune.results.options import Options
from retune.results.readers.log import counted, fields_in_path, flattened

_LINE = re.compile(r"(?P<run>.+) - (?P<metric>.+?)(?P<band>__MIN|__MAX)?")
_SPREAD = r"\s*\$?[-+\u2212]?[\d.,]+\s*(?:±|\+/?-|\\pm)\s*[\d.,]+\$?\s*"


def as_rows(frame: pd.DataFrame, path: Path, options: Options) -> pd.DataFrame:
    attrs = frame.attrs
    if any(
        frame[name].head(20).astype(str).str.fullmatch(_SPREAD).any()
        for name in frame
        if meaning(name) in (None, "score")
    ) and not _has_plain_score(frame):
        raise DataError(
            "its cells hold a mean ± a spread, and the analyses need the runs behind them. "
            "Supply a row for each run, with columns such as env, lr, seed and return."
        )
    lines = [match for name in frame if (match := _LINE.fullmatch(name))]
    others = [name for name in frame if not _LINE.fullmatch(name)]
    if lines and others and (len(others) == 1 or any(line["band"] for line in lines)):
        frame = _chart(frame, lines, next((name for name in others if meaning(name) == "step"), others[0]))
    frame = _with_json_cells(frame)
    meanings = {*map(meaning, frame), *options.columns}
    if "game" not in meanings and (game := atari_name(path.stem)):  # as Dopamine's baselines are named
        frame = frame.assign(game=game)
    if {"number", "value", "state"} <= set(frame) and "score" not in options.columns:  # Optuna's
        frame = frame.rename(columns={name: f"metrics.{name}_" for name in frame if meaning(name) == "score"})
        frame = frame.rename(
            columns={
                name: name.removeprefix("user_attrs_")
                for name in frame
                if meaning(name.removeprefix("user_attrs_")) in ("game", "seed", "agent")
            }
        )
    frame.attrs = attrs
    return frame


def _has_plain_score(frame: pd.DataFrame) -> bool:
    return any(
        meaning(name) == "score" and not frame[name].head(20).astype(str).str.fullmatch(_SPREAD).any() for name in frame
    )


def _chart(frame: pd.DataFrame, lines: list[re.Match[str]], step: str) -> pd.DataFrame:
    """A chart of Weights & Biases: the step, and `RUN - METRIC` for each line. A group's line is `lr: 0.01, env: a`."""
    frame, runs = frame[~blank_rows(frame)].astype(object), []
    names = {line["run"]: Path(line["run"].replace("/", "_")) for line in lines}
    numbered = counted(names.values())
    for run, name in names.items():
        metrics = {
            line.string: line["metric"]
            for line in lines
            if line["run"] == run and not line["band"] and meaning(line["metric"]) != "step"
        }
        grouped_by = dict(re.findall(r"(?:^|, )([\w./]+): (.*?)(?=, [\w./]+: |$)", run))
        fields = grouped_by or fields_in_path(name, {}, name in numbered)
        own = frame[list(metrics)].rename(columns=metrics)
        runs.append(own.assign(step=frame[step], run=run, **fields)[~blank_rows(own)])
    return pd.concat(runs, ignore_index=True).rename(columns={"folder": "line"})


def _with_json_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """A nested config that a tracker has put in one cell becomes a column for each of its entries."""
    for name in [name for name in frame if frame[name].head(20).astype(str).str.match(r'\s*\{"').any()]:
        codes, cells = pd.factorize(frame[name].astype(str))
        try:
            nested: list[dict[str, Any]] = [json.loads(cell) if cell.strip().startswith("{") else {} for cell in cells]
        except ValueError:
            continue  # only text that begins like JSON
        entries = [{} if "_type" in one else flattened(one, f"{name}.") for one in nested]  # `_type` marks media
        columns = pd.DataFrame(entries, dtype=object).map(str, na_action="ignore").iloc[codes].set_axis(frame.index)
        frame = frame.drop(columns=name).join(columns.drop(columns=list(frame), errors="ignore"))
    return frame
