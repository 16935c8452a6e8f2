"""The results table: one tidy DataFrame that every statistic and figure takes. docs/results.md describes it.

`table.attrs` holds `source`, which says whose runs they are, and `notes`, which say what a reader should know.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from retune.errors import DataError, nearest, some
from retune.games import atari_name
from retune.spelling import agent_name, fold, in_order, label

COLUMNS = ["agent", "regime", "hyperparameter", "value", "game", "seed", "iteration", "step", "score"]
MARKS = ["score_kind", "is_default", "diverged"]  # they describe a row, and set no runs apart
LONE = ("none", "default")  # the hyper-parameter and value of a run that changes nothing
_RUN_LENGTHS = {"iterations", "steps_per_iteration"}


def further_columns(table: pd.DataFrame) -> list[str]:
    """The other parameters that differ between runs. Each is a setting, like `game`."""
    return [column for column in table.columns if column not in COLUMNS + MARKS]


def splitting_columns(table: pd.DataFrame) -> list[str]:
    """The further columns that differ within a sweep, and so split it into several comparisons."""
    sweeps = table.groupby(["agent", "regime", "hyperparameter"], sort=False)
    return [column for column in further_columns(table) if sweeps[column].nunique().max() > 1]


def arrange(table: pd.DataFrame, source: str, notes: Iterable[str] = ()) -> pd.DataFrame:
    table = table[COLUMNS + MARKS + further_columns(table)]
    table.index = pd.RangeIndex(len(table))
    table.attrs = {"source": source, "notes": list(notes)}
    return table


def ordered(values: Iterable[Any]) -> list[Any]:
    return sorted(set(values), key=in_order)


def spelt_as(column: str, wanted: Any, present: Sequence[str]) -> str | None:
    """The entry of a column that a user means."""
    meant = label(agent_name(wanted) if column == "agent" else (column == "game" and atari_name(wanted)) or wanted)
    close = (str.casefold, fold) if column != "value" else (str.casefold,)
    return next((name for key in (str, *close) for name in present if key(str(name)) == key(meant)), None)


def select(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows whose columns have the given value, or one of a list. None selects everything."""
    for column, values in wanted.items():
        if values is None:
            continue
        if column not in table:
            raise DataError(f"The results have no column {column!r}. Did you mean {nearest(column, table.columns)}?")
        present, chosen = table[column].unique(), []
        for value in values if isinstance(values, list | tuple) else [values]:
            if (name := spelt_as(column, value, present)) is None:
                raise DataError(f"{column}: these results have no {value!r}. They have {some(ordered(present), 30)}.")
            chosen.append(name)
        table = table[table[column].isin(chosen)]
    return table


def one_kind(table: pd.DataFrame) -> str:
    """Whether the scores are training or evaluation returns. A mixture is refused."""
    kinds = sorted(table["score_kind"].unique())
    if len(kinds) > 1:
        raise DataError(f"These results mix {' and '.join(kinds)} returns, which cannot be compared. Keep one kind.")
    return kinds[0]


def final_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Each run's last row. A run that stops before those that it is compared with has none, and gets a note."""
    comparison = ["agent", "regime", "hyperparameter", "game", "score_kind", *further_columns(table)]
    runs = table.groupby([*comparison, "value", "seed"], sort=False)["iteration"]
    last = table[table["iteration"] == runs.transform("max")]
    ends = last.groupby(comparison, sort=False)[["iteration", "step"]].transform("max")
    complete = (last["iteration"] == ends["iteration"]) | last["hyperparameter"].isin(_RUN_LENGTHS)
    complete |= last["step"].eq(ends["step"]).fillna(False).astype(bool)
    finals, early = last[complete], last[~complete]
    if len(early):
        names = early.groupby(["agent", "regime", "hyperparameter", "value", "game"]).size()
        listed = some(f"{count} of {a} {r} {h}={v} in {g}" for (a, r, h, v, g), count in names.items())
        note = f"{len(early):,} runs stop early and have no final score: {listed}."
        finals.attrs = table.attrs | {"notes": [*table.attrs.get("notes", []), note]}
    return finals


def time_axis(rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """What to plot scores against, and its name: frames for the value agents, as in their paper."""
    if rows["step"].isna().any():
        return rows["iteration"], "Iteration"
    if rows["agent"].isin(["der", "drq_eps"]).all():
        return rows["step"].astype(int) * 4, "Frames"
    return rows["step"].astype(int), "Agent steps"


def score_axis(rows: pd.DataFrame) -> str:
    """What to call the scores on an axis."""
    kind = one_kind(rows)
    return "Return" if kind == "unstated" else f"{kind.capitalize()} return"
