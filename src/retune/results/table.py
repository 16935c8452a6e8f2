"""The results table: one long DataFrame that every statistic and figure takes. docs/results.md describes it."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError, did_you_mean, some
from retune.games import atari_name, is_minatar
from retune.notes import Kind, Note
from retune.results.groups import groups
from retune.results.infer.parameters import is_length
from retune.results.model import UNNAMED, About
from retune.results.schema import AmbiguousError
from retune.spelling import agent_name, fold, in_order, label

COLUMNS = ["agent", "regime", "hyperparameter", "value", "game", "seed", "iteration", "step", "score"]
MARKS = ["score_kind", "is_default", "diverged"]  # they describe a row, and set no runs apart
OPTIONAL_MARKS = ["lower_is_better", "normalised"]  # a table has these only if they are true of it
LONE = ("none", "default")  # the hyper-parameter and value of a run that changes nothing
TOGETHER = "configuration"  # the hyper-parameter of runs that change several at once, as in a random search
PLACEHOLDERS = ("", UNNAMED)
MOST_ROWS = 40_000_000


def as_table(listed: pd.DataFrame, scores: pd.DataFrame, about: About) -> pd.DataFrame:
    """listed: a row for each run and comparison, under the run's number. scores: each run's follow one another."""
    listed = listed.sort_index(kind="stable")
    starts = np.flatnonzero(np.diff(scores["run"], prepend=-1))
    curves = pd.DataFrame({"start": starts, "size": np.diff(starts, append=len(scores))}, scores["run"].iloc[starts])
    start, size = curves.loc[listed.index].to_numpy().T
    if size.sum() > MOST_ROWS:
        raise DataError(
            f"The results table would have {size.sum():,} rows, and the limit is {MOST_ROWS:,}. It lists a run under "
            "each hyper-parameter that the run helps to compare. Keep fewer points of each curve."
        )
    points = np.arange(size.sum()) + np.repeat(start - (size.cumsum() - size), size)
    listed = listed.astype(dict.fromkeys(listed.select_dtypes(object), "category"))
    columns = {name: column.values.repeat(size) for name, column in listed.items()}
    columns |= {name: scores[name].values.take(points) for name in ("iteration", "step", "score", "diverged")}
    return arranged(pd.DataFrame(columns, copy=False), about)


def arranged(table: pd.DataFrame, about: About) -> pd.DataFrame:
    order = COLUMNS + MARKS + [name for name in OPTIONAL_MARKS if name in table] + further_columns(table)
    table = pd.DataFrame({name: table[name] for name in order}, copy=False)
    table.index = pd.RangeIndex(len(table))
    return about.on(table)


def with_plain_text(table: pd.DataFrame) -> pd.DataFrame:
    """While a table is made, its text is kept as categories, which take an eighth of the memory."""
    return table.astype(dict.fromkeys(table.select_dtypes("category"), object), copy=False)


def parameters_in(hyperparameter: str, value: str) -> dict[str, str]:
    """What a row's `hyperparameter` and `value` say of its run's parameters."""
    if hyperparameter == TOGETHER:
        return dict(word.partition("=")[::2] for word in shlex.split(value))
    return {} if hyperparameter == LONE[0] else {hyperparameter: value}


def further_columns(table: pd.DataFrame) -> list[str]:
    """The other parameters that differ between runs. Each is a setting, like `game`."""
    return [column for column in table.columns if column not in [*COLUMNS, *MARKS, *OPTIONAL_MARKS, "raw"]]


def splitting_columns(table: pd.DataFrame) -> list[str]:
    """The further columns that differ within a sweep, and so split it into several comparisons."""
    sweeps = table.groupby(["agent", "regime", "hyperparameter"], sort=False)
    return [column for column in further_columns(table) if sweeps[column].nunique().max() > 1]


def lower_is_better(table: pd.DataFrame) -> bool:
    if "lower_is_better" not in table:
        return False
    if table["lower_is_better"].nunique() > 1:
        raise DataError("Lower is better for some of these scores and higher for others, so they cannot be compared.")
    return bool(table["lower_is_better"].any())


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
    if column == "agent":
        wanted = agent_name(wanted)
    elif column == "game":
        wanted = atari_name(wanted) or wanted
    spellings = (str, str.casefold) if column == "value" else (str, str.casefold, fold)
    return next((name for key in spellings for name in present if key(str(name)) == key(label(wanted))), None)


def select(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows whose columns have the given value, or one of a list. None selects everything."""
    for column, values in wanted.items():
        if values is None:
            continue
        if column not in table:
            raise DataError(f"The results have no column {column!r}.{did_you_mean(column, table.columns)}")
        present, chosen = table[column].unique(), []
        for value in values if isinstance(values, list | tuple) else [values]:
            meant = [spelt_as(column, value, present)]
            if column == "agent":  # where sources are joined, `der` also selects `der (published)`
                meant += [agent for agent in present if spelt_as(column, value, [agent.rpartition(" (")[0]])]
            if meant == [None]:
                raise DataError(f"{column}: these results have no {value!r}. They have {some(ordered(present), 30)}.")
            chosen += meant
        if not set(present) <= set(chosen):
            table = table[table[column].isin(chosen)]
    return table


def one_kind(table: pd.DataFrame) -> str:
    """Whether the scores are training or evaluation returns. A mixture is refused."""
    kinds = sorted(table["score_kind"].unique())
    if len(kinds) > 1:
        cause = f"These results mix {' and '.join(kinds)} returns, which cannot be compared."
        raise AmbiguousError(cause, [{"scores": kind} for kind in kinds if kind != "unstated"])
    return kinds[0]


def spelt_out(entries: Iterable[str]) -> str:
    """Such as `der 40M`, without the entries that are placeholders."""
    return " ".join(entry for entry in entries if entry not in PLACEHOLDERS)


def _comparison(table: pd.DataFrame) -> list[str]:
    """The columns that a comparison of values holds fixed."""
    return ["agent", "regime", "hyperparameter", "game", "score_kind", *further_columns(table)]


def _runs(table: pd.DataFrame) -> np.ndarray:
    """A number for each row's run. Rows that follow one of their own run are not looked up again."""
    columns = [*_comparison(table), "value", "seed"]
    begins = np.arange(len(table)) == 0
    for name in columns:
        entries = (table[name].cat.codes if table[name].dtype == "category" else table[name]).to_numpy()
        begins[1:] |= entries[1:] != entries[:-1]
    starts = np.flatnonzero(begins)
    return groups(table.take(starts)[columns]).astype(np.int32).repeat(np.diff(starts, append=len(table)))


def _is_last(table: pd.DataFrame) -> np.ndarray:
    iterations = table["iteration"].to_numpy()
    if not iterations.any():  # there are only final scores
        return np.ones(len(table), bool)
    runs = _runs(table)
    last = np.full(runs.max() + 1, iterations.min())
    np.maximum.at(last, runs, iterations)
    return iterations == last[runs]


def first_and_last(table: pd.DataFrame) -> pd.DataFrame:
    """Each run's first and last row, which is all that the scale and the final scores need."""
    return with_plain_text(table[_is_last(table) | (table["iteration"] == 0)])


def last_rows(table: pd.DataFrame) -> pd.DataFrame:
    return table[_is_last(table)]


def final_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Each run's last row.

    Loading has left out the incomplete runs of a user's logs, and has ended the others at the same iteration. A table
    that is taken as it is, such as the published one, may still have runs that stop early. They get a note.
    """
    last = last_rows(table)
    usual = last.groupby(_comparison(table), sort=False)[["iteration", "step"]].transform("max")
    complete = (last["iteration"] == usual["iteration"]) | last["step"].eq(usual["step"]).fillna(False).astype(bool)
    for name in last.loc[~complete, "hyperparameter"].unique():
        sweep = last["hyperparameter"] == name
        if is_length(name, last.loc[sweep, "value"], last.loc[sweep, "step"]):
            complete |= sweep
    if complete.all():
        return last
    names = []
    for key, runs in last[~complete].groupby(["agent", "regime", "hyperparameter", "value", "game"]).size().items():
        agent, regime, hyperparameter, value, game = key
        changes = [f"{name}={entry}" for name, entry in parameters_in(hyperparameter, value).items()]
        where = "" if game == UNNAMED else f" in {game}"
        names.append(f"{runs} of {spelt_out([agent, regime, *changes]) or 'the runs'}{where}")
    return About.of(table).noting(Note(Kind.STOP_EARLY, names)).on(last[complete])


def complete_runs(table: pd.DataFrame) -> pd.DataFrame:
    """The whole curves of the runs that have a final score."""
    table = table.reset_index(drop=True)
    finals, runs = final_scores(table), _runs(table)
    return About.of(finals).on(table[np.isin(runs, runs[finals.index])])


def noun_for(table: pd.DataFrame, column: str = "game") -> str:
    """What a reader calls an entry of a column. Outside Atari, a game is an environment."""
    if column == "game" and not all(atari_name(game) or is_minatar(game) for game in table["game"].unique()):
        return "environment"
    return column


def time_axis(rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """What to plot scores against, and its name: frames for the value agents in Atari, as in their paper."""
    if rows["step"].isna().any():
        return rows["iteration"], "Iteration"
    atari = all(map(atari_name, rows["game"].unique())) if "game" in rows else About.of(rows).asked.get("atari")
    if atari and rows["agent"].isin(["der", "drq_eps"]).all():
        return rows["step"].astype(int) * 4, "Frames"
    return rows["step"].astype(int), "Agent steps"


def score_axis(rows: pd.DataFrame) -> str:
    """What to call the scores on an axis."""
    kind = one_kind(rows)
    if lower_is_better(rows):
        return "Score (lower is better)"
    return "Return" if kind == "unstated" else f"{kind.capitalize()} return"
