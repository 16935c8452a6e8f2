"""From a user's cells, in either shape, to the results table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from retune.errors import DataError, nearest, some
from retune.games import atari_name
from retune.results.cells import blank_rows, labels, numbers
from retune.results.comparisons import comparisons, constant
from retune.results.names import RUN_NAMES, bookkeeping, parameter_name, roles
from retune.results.table import COLUMNS, LONE, MARKS, arrange
from retune.spelling import agent_name, fold, label, number

UNNAMED = "all"  # the agent, regime or game of a file that has only one
_SCHEDULES = {"100k": "100k", "40m": "40M"}
_SUMMARIES = {"total", "grandtotal", "average"}  # what a spreadsheet's last row may be called
_WINDOWS = 20  # iterations that runs are averaged into when each has its own steps


def tidy(frame: pd.DataFrame, mapped: Mapping[str, str], ignore: Sequence[str], scores: str | None) -> pd.DataFrame:
    source, notes = frame.attrs.get("source", "your results"), list(frame.attrs.get("notes", []))
    frame = frame.rename(columns=str, copy=False)
    frame.index = frame.index if frame.index.is_unique else pd.RangeIndex(len(frame))
    for name in ignore:
        if name not in frame:
            raise DataError(f"There is no column {name!r} to ignore. Did you mean {nearest(name, frame.columns)!r}?")
    role = roles([name for name in frame if name not in ignore], mapped)
    blank = blank_rows(frame)
    for last in np.flatnonzero(~blank)[-1:]:
        if fold(frame.iat[last, 0]) in _SUMMARIES and fold(frame.iat[last - 1, 0]) not in _SUMMARIES:
            blank[last] = True
            notes.append(f"Row {frame.index[last]} sums up the others, and was not read.")
    if blank.all():
        raise DataError("There are no rows of results.")
    frame = frame[~blank] if blank.any() else frame
    if "hyperparameter" not in role:
        role.pop("value", None)
    elif "value" not in role:
        raise DataError("There is a hyperparameter column but no value column. Name it with --column value=NAME.")

    table = _known_columns(frame, role, scores)
    others = [name for name in frame if name not in role.values() and name not in ignore]
    parameters = _add_parameters(table, frame, others, long="hyperparameter" in role, notes=notes)
    setting = [name for name in ("agent", "regime", "hyperparameter", "value", "game", "score_kind") if name in table]
    run = [*setting, *parameters, "seed"]
    table["seed"] = _seeds(table, frame, role, run[:-1])
    table = _with_iterations(table, run, notes)
    if "hyperparameter" not in role:
        table = _lengthen(table, parameters)
    if scores and not (table := table[table["score_kind"] == scores]).size:
        raise DataError(f"These results have no {scores} returns.")
    return arrange(table, source, notes)


def _filled(column: pd.Series, name: str) -> pd.Series:
    if (empty := column == "").any():
        raise DataError(f"Row {empty.idxmax()}: the {name} is empty.")
    return column


def _known_columns(frame: pd.DataFrame, role: dict[str, str], scores: str | None) -> pd.DataFrame:
    table = pd.DataFrame({"score": numbers(frame[role["score"]], "score")})
    spellings = {
        "agent": agent_name,
        "regime": lambda text: _SCHEDULES.get(text.casefold(), label(text)),
        "game": lambda text: atari_name(text) or text,
    }
    for name, spell in spellings.items():
        table[name] = _filled(labels(frame[role[name]], spell), name) if name in role else UNNAMED
    table["score_kind"] = scores or "unstated"
    if "score_kind" in role:
        table["score_kind"] = _filled(labels(frame[role["score_kind"]], str.casefold), "score_kind")
    for name in ("is_default", "diverged"):
        table[name] = name in role and labels(frame[role[name]], str.casefold).isin(["true", "1", "yes"])
    if "hyperparameter" in role:
        table["hyperparameter"] = _filled(labels(frame[role["hyperparameter"]], parameter_name), "hyperparameter")
        table["value"] = labels(frame[role["value"]], lambda text: _value(text.removesuffix("(default)")))
        table["is_default"] |= labels(frame[role["value"]], lambda text: str(text.endswith("(default)"))) == "True"
    for name in ("iteration", "step"):
        if name in role and not blank_rows(frame[[role[name]]]).all():
            table[name] = numbers(frame[role[name]], name)
            if (fraction := table[name] % 1 != 0).any():
                raise DataError(f"Row {fraction.idxmax()}: the {name} is not a whole number.")
            table[name] = table[name].astype(int)
    return table


def _value(text: str) -> str:
    return label(text) or "none"  # pandas and trackers write None as an empty cell


def _add_parameters(
    table: pd.DataFrame, frame: pd.DataFrame, others: list[str], *, long: bool, notes: list[str]
) -> list[str]:
    """Add the other columns that tell runs apart, and return their names."""
    added, passed_over = [], []
    for theirs in sorted(others, key=parameter_name):
        name = parameter_name(theirs)
        if bookkeeping(theirs):
            passed_over.append(theirs)
        elif name in added or name in COLUMNS + MARKS:
            raise DataError(f"Two columns are called {name}. Rename one, or leave it out with --ignore.")
        elif (column := labels(frame[theirs], label if long else _value)).nunique() > 1:
            table[name] = column
            added.append(name)
    if named := [name for name in passed_over if not name.startswith("Unnamed: ")]:
        notes.append(f"Columns that were not read as parameters: {some(named, 12)}.")
    return added


def _seeds(table: pd.DataFrame, frame: pd.DataFrame, role: dict[str, str], setting: list[str]) -> pd.Series:
    """The seeds, or where there are none, the runs of each setting numbered from 0."""
    theirs = role.get("seed") or next((name for name in frame if fold(name) in RUN_NAMES), None)
    if theirs is None:
        moment = [name for name in ("iteration", "step") if name in table]
        if (
            moment
            and table.groupby(setting)[moment[0]].nunique().max() > 1
            and table.duplicated(setting + moment).any()
        ):
            raise DataError("There are several curves for a setting, but no seed column. Use --column seed=NAME.")
        return table.groupby(setting + moment, sort=False).cumcount()
    seeds = _filled(labels(frame[theirs], label), "seed")
    if all(seed.isdecimal() and len(seed) < 19 for seed in seeds.unique()):
        return seeds.map({seed: int(seed) for seed in seeds.unique()})
    return pd.Series(pd.factorize(seeds, sort=True)[0], seeds.index)


def _with_iterations(table: pd.DataFrame, run: list[str], notes: list[str]) -> pd.DataFrame:
    runs = table.groupby(run, sort=False).ngroup()
    moment = next((name for name in ("iteration", "step") if name in table), None)
    keys = pd.DataFrame({"run": runs, "moment": table[moment] if moment else 0})
    if (repeated := keys.duplicated()).any():
        row = repeated.idxmax()
        first = (keys == keys.loc[row]).all(axis=1).idxmax()
        what = ", ".join(
            f"{name} {table.at[row, name]}" for name in [*run, *filter(None, [moment])] if name != "score_kind"
        )
        raise DataError(f"Row {row} is a duplicate of row {first}: both are {what}.")
    if "step" not in table:
        table["step"] = pd.Series(pd.NA, table.index, "Int64")
    if moment == "iteration":
        return table
    longest = runs.value_counts().max()
    if longest == 1:
        return table.assign(iteration=0)
    steps = table.groupby(["agent", "regime", "game"], sort=False)["step"]
    if steps.nunique().max() <= longest:
        return table.assign(iteration=steps.rank(method="dense").astype(int) - 1)
    windows, end = min(_WINDOWS, max(runs.value_counts().min() // 2, 1)), steps.transform("max")
    table["iteration"] = np.ceil(table["step"] / end * windows).clip(lower=1).astype(int) - 1
    table["step"] = (table["iteration"] + 1) * end // windows
    notes.append(f"The runs were logged at different steps, so each was averaged over {windows} equal windows.")
    summary = {"step": "first", "score": "mean", "is_default": "first", "diverged": "max"}
    return table.groupby([*run, "iteration"], as_index=False).agg(summary)


def _lengthen(table: pd.DataFrame, parameters: list[str]) -> pd.DataFrame:
    """From a column for each parameter to `hyperparameter` and `value`."""
    described = ["agent", "regime", *parameters]
    setting = table.groupby(described, sort=False).ngroup()
    settings = table[described].set_index(setting.to_numpy())[~setting.duplicated().to_numpy()]
    listed = comparisons(settings, parameters, ["agent", "regime"])
    if parameters:
        _refuse_unmatched(table, settings, listed, parameters)
    listed = listed.drop(columns=constant(listed, parameters))
    return table.drop(columns=described).set_index(setting.to_numpy()).join(listed)


def _refuse_unmatched(table: pd.DataFrame, settings: pd.DataFrame, listed: pd.DataFrame, parameters: list[str]) -> None:
    unique = [name for name in parameters if table[name].nunique() > max(len(table) / 2, 2)]
    alone = (listed["hyperparameter"] == LONE[0]).all() and settings.duplicated(["agent", "regime"]).any()
    if alone or (unique and len(parameters) > 1 and set(listed["hyperparameter"]) - {LONE[0]} <= set(unique)):
        kind = "measurements" if all(number(table[name].iloc[0]) is not None for name in unique) else "names"
        hint = f" If {some(unique)} are {kind} and not parameters, leave them out with --ignore." if unique else ""
        raise DataError(
            "No two runs differ in just one parameter, as in a random search, so no values can be compared. "
            f"THC needs a grid, or a sweep of one parameter at a time.{hint}"
        )
