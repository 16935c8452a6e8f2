"""The results table: one tidy DataFrame that every statistic and figure takes. docs/results.md describes it.

`table.attrs` holds `source`, which says whose runs they are, `notes`, which say what a reader should know, `reading`,
which says how the source was read, and `fragile`, which names the values that fail far more often than others.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from retune.errors import DataError, nearest, some
from retune.games import atari_name
from retune.results.names import RUN_LENGTHS
from retune.results.options import AmbiguousError
from retune.spelling import agent_name, fold, in_order, label

COLUMNS = ["agent", "regime", "hyperparameter", "value", "game", "seed", "iteration", "step", "score"]
MARKS = ["score_kind", "is_default", "diverged"]  # they describe a row, and set no runs apart
LONE = ("none", "default")  # the hyper-parameter and value of a run that changes nothing
DIRECTION = "lower_is_better"  # a further mark, which only a table of losses or errors has
TOGETHER = "configuration"  # the hyper-parameter of runs that change several at once, as in a random search
UNNAMED = "all"  # the agent, regime or game of a source that has only one
PLACEHOLDERS = ("", UNNAMED)
ORIGIN = {
    "revision": "1",
    "protocol": "1",
    "code": "",
}  # these keep runs apart, and have a column only where they differ from this


def further_columns(table: pd.DataFrame) -> list[str]:
    """The other parameters that differ between runs. Each is a setting, like `game`."""
    return [column for column in table.columns if column not in [*COLUMNS, *MARKS, DIRECTION]]


def splitting_columns(table: pd.DataFrame) -> list[str]:
    """The further columns that differ within a sweep, and so split it into several comparisons."""
    sweeps = table.groupby(["agent", "regime", "hyperparameter"], sort=False)
    return [column for column in further_columns(table) if sweeps[column].nunique().max() > 1]


def arrange(table: pd.DataFrame, source: str, notes: Iterable[str] = (), **about: Any) -> pd.DataFrame:
    table = table[COLUMNS + MARKS + [DIRECTION] * (DIRECTION in table) + further_columns(table)]
    table.index = pd.RangeIndex(len(table))
    table.attrs = {"source": source, "notes": list(notes)} | about
    return table


def lower_is_better(table: pd.DataFrame) -> bool:
    if DIRECTION in table and table[DIRECTION].nunique() > 1:
        raise DataError("Lower is better for some of these scores and higher for others, so they cannot be compared.")
    return DIRECTION in table and bool(table[DIRECTION].any())


def ordered(values: Iterable[Any]) -> list[Any]:
    return sorted(set(values), key=in_order)


def setting_order(entries: Iterable[Any]) -> list[tuple[int, float, str]]:
    """A sort key for the entries of several columns, which puts `der, 64` before `der, 256`."""
    return [in_order(entry) for entry in entries]


def ordered_groups(table: pd.DataFrame, columns: list[str]) -> list[tuple[Any, pd.DataFrame]]:
    """Like `groupby`, with numbers in numeric order."""
    return sorted(table.groupby(columns), key=lambda group: setting_order(group[0]))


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
            # Where sources are joined, `der` also selects `der (published)`.
            plain = {entry: str(entry).rpartition(" (")[0] if column == "agent" else "" for entry in present}
            names = [
                spelt_as(column, value, present),
                *(e for e in present if plain[e] and spelt_as(column, value, [plain[e]])),
            ]
            if not (names := [name for name in names if name is not None]):
                raise DataError(f"{column}: these results have no {value!r}. They have {some(ordered(present), 30)}.")
            chosen += names
        table = table[table[column].isin(chosen)]
    return table


def one_kind(table: pd.DataFrame) -> str:
    """Whether the scores are training or evaluation returns. A mixture is refused."""
    kinds = sorted(table["score_kind"].unique())
    if len(kinds) > 1:
        cause = f"These results mix {' and '.join(kinds)} returns, which cannot be compared."
        raise AmbiguousError(cause, [{"scores": kind} for kind in kinds if kind != "unstated"])
    return kinds[0]


def _runs(table: pd.DataFrame) -> tuple[list[str], pd.Series]:
    """The columns that a comparison holds fixed, and a number for each row's run."""
    comparison = ["agent", "regime", "hyperparameter", "game", "score_kind", *further_columns(table)]
    return comparison, table.groupby([*comparison, "value", "seed"], sort=False).ngroup()


def spelt_out(entries: Iterable[str]) -> str:
    """Such as `der 40M`, without the entries that are placeholders."""
    return " ".join(entry for entry in entries if entry not in PLACEHOLDERS)


def _setting(agent: str, regime: str, hyperparameter: str, value: str, game: str) -> str:
    """Such as `der 40M batch_size=4 in Pong`, without the parts that are placeholders."""
    words = [agent, regime, f"{hyperparameter}={value}" * (hyperparameter != LONE[0]), f"in {game}" * (game != UNNAMED)]
    return spelt_out(words) or "the runs"


def final_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Each run's last row.

    Loading has left out the incomplete runs of a user's logs, and has ended the others at the same iteration. A table
    that is taken as it is, such as the published one, may still have runs that stop early. They get a note.
    """
    comparison, runs = _runs(table)
    last = table[table["iteration"] == table["iteration"].groupby(runs.to_numpy()).transform("max")]
    ends = last.groupby(comparison, sort=False)[["iteration", "step"]].transform("max")
    complete = (last["iteration"] == ends["iteration"]) | last["hyperparameter"].isin(RUN_LENGTHS)
    complete |= last["step"].eq(ends["step"]).fillna(False).astype(bool)
    finals, early = last[complete], last[~complete]
    if len(early):
        names = early.groupby(["agent", "regime", "hyperparameter", "value", "game"]).size()
        listed = some(f"{count} of {_setting(*key)}" for key, count in names.items())
        note = f"{len(early):,} runs stop early and are left out: {listed}."
        finals.attrs = table.attrs | {"notes": [*table.attrs.get("notes", []), note]}
    return finals


def complete_runs(table: pd.DataFrame) -> pd.DataFrame:
    """The whole curves of the runs that have a final score."""
    table = table.reset_index(drop=True)
    finals, runs = final_scores(table), _runs(table)[1]
    whole = table[runs.isin(runs[finals.index])]
    whole.attrs = finals.attrs
    return whole


def time_axis(rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """What to plot scores against, and its name: frames for the value agents in Atari, as in their paper."""
    if rows["step"].isna().any():
        return rows["iteration"], "Iteration"
    atari = all(map(atari_name, rows["game"].unique())) if "game" in rows else rows.attrs.get("atari")
    if atari and rows["agent"].isin(["der", "drq_eps"]).all():
        return rows["step"].astype(int) * 4, "Frames"
    return rows["step"].astype(int), "Agent steps"


def score_axis(rows: pd.DataFrame) -> str:
    """What to call the scores on an axis."""
    kind = one_kind(rows)
    if lower_is_better(rows):
        return "Score (lower is better)"
    return "Return" if kind == "unstated" else f"{kind.capitalize()} return"
