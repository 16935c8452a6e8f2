"""From a file's cells to a table whose rows are runs or points. Trackers' own layouts are known by their columns."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from yaml import YAMLError

from retune.errors import DataError
from retune.games import atari_name
from retune.notes import Kind, Note
from retune.results.cells import blank_rows
from retune.results.infer.names import meaning
from retune.results.model import About, bare
from retune.results.readers.files import yaml_as_text
from retune.results.readers.found import Table, flattened
from retune.results.schema import Options
from retune.spelling import fold

_LINE = re.compile(r"(?P<run>.+) - (?P<metric>.+?)(?P<band>__MIN|__MAX)?")
_SPREAD = r"\s*\$?[-+\u2212]?[\d.,]+\s*(?:±|\+/?-|\\pm)\s*[\d.,]+\$?\s*"


def as_table(frame: pd.DataFrame, path: str, about: About, options: Options) -> Table:
    """frame: its index holds the rows' numbers in the file."""
    frame = bare(frame).rename(columns=str, copy=False)
    if not pd.api.types.is_integer_dtype(frame.index) or not frame.index.is_unique:
        frame.index = pd.RangeIndex(len(frame))
    unwanted = blank_rows(frame)
    if unwanted.all():
        raise EmptyError("There are no rows of results.")
    if _is_total(frame, last := np.flatnonzero(~unwanted)[-1]):
        unwanted[last] = True
        about = about.noting(Note(Kind.TOTALS, [f"{path}, row {frame.index[last]}"]))
    frame = _with_nested_cells(frame[~unwanted] if unwanted.any() else frame)
    _refuse_spreads(frame)

    paths = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), [path])
    if (chart := _as_chart(frame)) is not None:
        frame, paths = chart.drop(columns="line"), pd.Categorical(chart["line"])
    if "game" not in {*map(meaning, frame), *options.columns} and (
        game := atari_name(PurePath(path).name.partition(".")[0])
    ):
        frame = frame.assign(game=game)  # as Dopamine's baselines are named
    optuna = {"number", "value", "state"} <= set(frame)
    if optuna:
        frame = frame.rename(columns=lambda name: _from_optuna(name, options))
    rows, frame.index = frame.index.to_numpy(), pd.RangeIndex(len(frame))
    return Table(frame, np.maximum(rows, 1) if chart is not None else rows, paths, about, minimises_by_default=optuna)


class EmptyError(DataError, ValueError):
    """As a ValueError, it costs only its own file in a folder."""


def _is_total(frame: pd.DataFrame, last: int) -> bool:
    word = fold(frame.iat[last, 0])
    if word not in ("total", "grandtotal", "average", "mean") or (frame.iloc[:, 0] == frame.iat[last, 0]).sum() > 1:
        return False
    has_gaps = any(pd.isna(cell) or not str(cell).strip() for cell in frame.iloc[last])
    # In a full row, `average` may be a value, such as a kind of pooling.
    return word.endswith("total") or has_gaps or meaning(frame.columns[0]) == "game"


def _refuse_spreads(frame: pd.DataFrame) -> None:
    head = frame.head(20).astype(str)
    spreads = [name for name in head if meaning(name) in (None, "score") and head[name].str.fullmatch(_SPREAD).any()]
    if spreads and not any(meaning(name) == "score" and name not in spreads for name in head):
        raise EmptyError(
            "its cells hold a mean ± a spread, and the analyses need the runs behind them. "
            "Supply a row for each run, with columns such as env, lr, seed and return."
        )


def _as_chart(frame: pd.DataFrame) -> pd.DataFrame | None:
    """A chart of Weights & Biases: the step, and `RUN - METRIC` for each line. A group's line is `lr: 0.01, env: a`.

    Any other line's name is read as a path would be.
    """
    lines = [match for name in frame if (match := _LINE.fullmatch(name))]
    others = [name for name in frame if not _LINE.fullmatch(name)]
    if not lines or not others or (len(others) > 1 and not any(line["band"] for line in lines)):
        return None
    step = next((name for name in others if meaning(name) == "step"), others[0])
    runs = []
    for run in dict.fromkeys(line["run"] for line in lines):
        own = [line for line in lines if line["run"] == run and not line["band"] and meaning(line["metric"]) != "step"]
        metrics = pd.DataFrame({line["metric"]: frame[line.string] for line in own}, dtype=object)
        grouped_by = re.findall(r"(?:^|, )([\w./]+): (.*?)(?=, [\w./]+: |$)", run)
        fields = {f"config/{name}": entry for name, entry in grouped_by}
        line = "chart" if grouped_by else run.replace("/", "_")
        runs.append(metrics.assign(step=frame[step], line=line, **fields)[~blank_rows(metrics)])
    return pd.concat(runs)


def _from_optuna(name: str, options: Options) -> str:
    """Its score is `value`, and the user's attributes may name the setting."""
    if meaning(name) == "score" and "score" not in options.columns:
        return f"metrics.{name}_"
    attribute = name.removeprefix("user_attrs_")
    return attribute if meaning(attribute) in ("game", "seed", "agent") else name


def _with_nested_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """A dict that a tracker has put in one cell, as JSON or as Python prints it, becomes a column for each entry."""
    for name in frame.columns:
        if name.startswith("system_attrs_") or not frame[name].head(20).astype(str).str.match(r"""\s*\{["']""").any():
            continue
        codes, cells = pd.factorize(frame[name].astype(str))
        try:
            nested: list[dict[str, Any]] = [
                yaml_as_text(cell) if cell.strip().startswith("{") else {} for cell in cells
            ]
        except YAMLError:
            continue  # only text that begins like a dict
        entries = [{} if "_type" in one else flattened(one, f"{name}.") for one in nested]  # `_type` marks media
        columns = pd.DataFrame(entries, dtype=object).map(str, na_action="ignore").iloc[codes].set_axis(frame.index)
        frame = frame.drop(columns=name).join(columns.drop(columns=list(frame), errors="ignore"))
    return frame
