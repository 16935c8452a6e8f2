"""From a row of parameters for each run to the comparisons that those runs allow, and so to the results table."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError, did_you_mean, some
from retune.notes import Kind, Note, note_on
from retune.results.groups import follows, groups
from retune.results.infer.names import parameter_name
from retune.results.infer.parameters import numeric
from retune.results.model import ORIGIN, About, Results
from retune.results.table import (
    LONE,
    OPTIONAL_MARKS,
    TOGETHER,
    as_table,
    further_columns,
    ordered,
    parameters_in,
    spelt_as,
)
from retune.spelling import label, number

_LEAST_SPARSE = 24  # configurations. Fewer may be some small grids that were chosen by hand


def comparisons(runs: pd.DataFrame, names: list[str], held: list[str], alone: pd.Series | None = None) -> pd.DataFrame:
    """List a run under every parameter in which it alone differs from another run.

    `runs` has a column of text for each of `names` and `held`. Runs that differ in `held` are never compared.
    A run with no such partner is listed once, under its entry in `alone`. The result keeps the index of `runs`, and
    adds `hyperparameter` and `value`. The column of the parameter under comparison is left blank.
    """
    varying = [name for name in names if runs[name].nunique() > 1]
    listed, partnered = [], pd.Series(False, runs.index)
    for name in varying:
        others = groups(runs[held + varying].drop(columns=name))
        has_partner = runs[name].groupby(others).transform("nunique") > 1
        listed.append(_under(runs[has_partner], name))
        partnered |= has_partner
    lone = runs[~partnered]
    headings = pd.Series(LONE[0], lone.index) if alone is None else alone[lone.index]
    return pd.concat(listed + [_under(rows, name) for name, rows in lone.groupby(headings)])


def _under(runs: pd.DataFrame, name: str) -> pd.DataFrame:
    if name == LONE[0]:
        return runs.assign(hyperparameter=name, value=LONE[1])
    return runs.assign(**{"hyperparameter": name, "value": runs[name], name: ""})


def held_values(listed: pd.DataFrame, names: list[str]) -> dict[str, str]:
    """The parameters that have one value wherever they are not under comparison, and so need no column."""
    values = {name: listed.loc[listed[name] != "", name].unique() for name in names}
    return {name: "".join(own) for name, own in values.items() if len(own) <= 1}


def listed_at_default(listed: pd.DataFrame, at_default: pd.DataFrame) -> np.ndarray:
    """Whether each row's value is the default. at_default: a row for each run, and a column for each parameter."""
    marks = np.zeros(len(listed), bool)
    for name in at_default:
        marks |= (listed["hyperparameter"] == name).to_numpy() & at_default[name][listed.index].to_numpy()
    return marks


def table_of_users_runs(results: Results, at_default: pd.DataFrame) -> pd.DataFrame:
    marks = [name for name in OPTIONAL_MARKS if results.runs[name].any()]
    runs = results.settings.join(results.runs[["seed", "is_default", *marks]])
    varying = sorted(name for name, column in results.parameters.items() if name in ORIGIN or column.nunique() > 1)
    runs = runs.join(results.parameters[varying])
    if "value" in runs:
        return as_table(runs, results.scores, results.about)

    held = ["agent", "regime", *(name for name in varying if name in ORIGIN)]
    names = [name for name in varying if name not in ORIGIN]
    of_setting = [name for name in names if follows(runs[name], runs[[*held, "game"]])]
    names = [name for name in names if name not in of_setting]
    numbers = groups(runs[held + names])
    configurations = runs.loc[~pd.Series(numbers, runs.index).duplicated(), held + names]
    listed, about = _listed(configurations, names, held, results.about.noting(*note_on(Kind.OF_SETTING, of_setting)))
    if (listed["hyperparameter"] == TOGETHER).all():
        listed["marked"] = at_default.loc[listed.index, names].all(axis=1)
    else:
        listed["marked"] = listed_at_default(listed, at_default)

    listed.index = configurations.index.get_indexer(listed.index)  # each configuration's number
    runs = runs.drop(columns=held + names + of_setting).assign(number=numbers).join(listed, on="number")
    runs["is_default"] |= runs.pop("marked")
    return as_table(runs.drop(columns="number"), results.scores, about)


def _listed(
    configurations: pd.DataFrame, names: list[str], held: list[str], about: About
) -> tuple[pd.DataFrame, About]:
    listed = comparisons(configurations, names, held)
    if _unmatched(listed, configurations, held):
        # A parameter that is computed from others, such as a minibatch size, changes whenever they do.
        free = _independent(configurations, names, held)
        simpler = comparisons(configurations[held + free], free, held)
        if len(free) > 1 and not _unmatched(simpler, configurations, held):
            about = about.noting(Note(Kind.DERIVED, [name for name in names if name not in free]))
            listed, names = simpler, free
    if _unmatched(listed, configurations, held) > 0.5 or _sparse(configurations, names, held):
        return listed_together(configurations[held], configurations[names]), about.noting(Note(Kind.SEARCH))
    values_held = held_values(listed, names)
    return listed.drop(columns=list(values_held)), replace(about, held=values_held)


def listed_together(runs: pd.DataFrame, parameters: pd.DataFrame) -> pd.DataFrame:
    rows = parameters.to_dict("records")
    values = [shlex.join(f"{name}={value}" for name, value in row.items()) for row in rows]
    return runs.assign(hyperparameter=TOGETHER, value=values)


def is_search(configurations: pd.DataFrame, names: list[str], held: list[str], least: int) -> bool:
    """Whether some agent has so many configurations, and most are not part of a grid or a sweep of one parameter."""
    if configurations.groupby(held).size().max() < least:
        return False
    unmatched = _unmatched(comparisons(configurations, names, held), configurations, held)
    return unmatched > 0.5 or _sparse(configurations, names, held)


def _sparse(configurations: pd.DataFrame, names: list[str], held: list[str]) -> bool:
    """Points drawn from a grid have neighbours by chance, but seldom a whole line of them, with each value once."""
    peers, on_a_line = groups(configurations[held]), pd.Series(False, configurations.index)
    if len(names) < 2 or np.bincount(peers).max() < _LEAST_SPARSE:
        return False
    for name in names:
        values, others = configurations[name], groups(configurations[held + names].drop(columns=name))
        in_all = values.groupby(peers).transform("nunique")
        on_a_line |= (in_all > 1) & (values.groupby(others).transform("nunique") == in_all)
    return bool(on_a_line.mean() < 0.5)


def _unmatched(listed: pd.DataFrame, configurations: pd.DataFrame, held: list[str]) -> float:
    """The share of the configurations that have rivals, but differ from each in several parameters."""
    rivals = configurations.index[configurations.duplicated(held, keep=False)]
    return len(listed.index[listed["hyperparameter"] == LONE[0]].intersection(rivals)) / max(len(rivals), 1)


def _independent(configurations: pd.DataFrame, names: list[str], held: list[str]) -> list[str]:
    free = list(names)
    numbers = [name for name in reversed(names) if numeric(configurations[name])]
    for name in sorted(numbers, key=lambda name: -configurations[name].nunique()):
        rest = [other for other in free if other != name]
        if follows(configurations[name], configurations[held + rest]):
            free = rest
    return free


def with_defaults(table: pd.DataFrame, default: Mapping[str, Any]) -> pd.DataFrame:
    """The user's own defaults, in place of any that the source marks for those parameters."""
    if not default:
        return table
    sweeps = table[["hyperparameter", "value"]].drop_duplicates()
    configurations = [parameters_in(*sweep) for sweep in sweeps.itertuples(index=False)]
    values = pd.DataFrame(configurations, sweeps.index)
    told, searched = {}, (sweeps["hyperparameter"] == TOGETHER).any()
    for typed, value in default.items():
        if (name := parameter_name(typed)) not in values:
            known = [*values, *further_columns(table)]
            raise DataError(f"default: no runs differ in {typed!r} alone.{did_you_mean(typed, known)}")
        tried = ordered(values[name].dropna())
        if (spelt := spelt_as("value", value, tried)) is None and not (searched and number(value) is not None):
            raise DataError(f"default: no run has {name}={value}. They have {some(tried, 12)}.")
        told[name] = spelt or label(value)  # a search need not have drawn that very number
    affected = np.array([bool(told.keys() & one.keys()) for one in configurations])
    matching = np.array([one.items() <= told.items() for one in configurations])
    sweep = groups(table[["hyperparameter", "value"]])
    about = replace(About.of(table), default=About.of(table).default | told)
    return about.on(table.assign(is_default=np.where(affected[sweep], matching[sweep], table["is_default"])))
