"""Telling hyper-parameters from measurements. Runs are seeds only if nothing that could be a parameter differs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.results.groups import count, follows, groups, telling_apart
from retune.results.infer.names import RUN_LENGTHS, column_named, named_as_outcome, parameter_name, usual_parameter
from retune.results.model import ORIGIN, Results
from retune.results.schema import AmbiguousError, Options
from retune.spelling import number

_SAME_LENGTH = 1.05  # the most that the last step, over a planned length, may differ between its values


def planned_lengths(parameters: pd.DataFrame, ends: pd.Series) -> list[str]:
    """The columns that say how long a run was meant to be: by their name, or since its last step is in proportion."""
    return [name for name in parameters if is_length(name, parameters[name], ends)]


def is_length(name: str, values: pd.Series, ends: pd.Series) -> bool:
    if parameter_name(name) in RUN_LENGTHS:
        return True
    runs = values.value_counts()
    if usual_parameter(parameter_name(name)) or runs.min() < 2 or not runs.index.str.isdecimal().all():
        return False
    reached = ends.astype(float).groupby(values.astype(float)).median()
    if len(reached) < 2 or not reached.index[-1] > _SAME_LENGTH**2 * reached.index[0] > 0:
        return False
    steps_per_unit = reached / reached.index
    return bool(steps_per_unit.min() > 0 and steps_per_unit.max() <= _SAME_LENGTH * steps_per_unit.min())


def find_parameters(results: Results, lengths: list[str], options: Options) -> list[str]:
    """Those columns of `results.parameters` that were set, and not measured."""
    columns, seed, setting = results.parameters, results.runs["seed"], groups(results.settings)
    if options.parameters is not None:
        return [column_named(name, columns) for name in options.parameters]
    varying = [name for name in columns if columns[name].nunique() > 1]
    found = [name for name in varying if name in lengths or (usual_parameter(name) and not _is_label(columns[name]))]
    unknown = [name for name in varying if name not in found]

    each_run = np.arange(len(seed))
    seeds_recur = seed.nunique() > 1 and count(setting, seed) < len(seed)
    if seeds_recur:  # a parameter is then what tells two runs of one seed apart
        shared = [name for name in unknown if not _mostly_unique(columns[name], seed)]
        shared.sort(key=lambda name: (named_as_outcome(name), columns[name].nunique()))
        found += telling_apart(columns[shared], setting, seed, columns[found])
    else:
        possible = [name for name in unknown if not _outcome(name, columns[name])]
        found += [name for name in possible if _laid_out(columns[name], seed)]
        shared = [name for name in possible if name not in found and not _mostly_unique(columns[name], each_run)]
        one_run_of_each = seed.nunique() == 1 and count(setting, columns[found + shared]) == len(seed)
        if one_run_of_each:
            found += telling_apart(columns[shared], setting, columns[found])

    configuration, unclear = groups(setting, columns[found]), []
    has_seeds = count(configuration) < len(seed)
    complete_design = seeds_recur and count(configuration, seed) == len(seed)
    for name in [name for name in unknown if name not in found]:
        column, outcome = columns[name], _outcome(name, columns[name])
        own = _mostly_unique(groups(setting, column), each_run)
        if has_seeds and follows(column, configuration):
            if not outcome:
                found.append(name)
        elif outcome and (own or seeds_recur):
            continue
        elif not (complete_design and (own or _another_seed(column, seed))):
            unclear.append(name)
    if len(unclear) == 1 and not found and seed.nunique() == 1 and not _outcome(unclear[0], columns[unclear[0]]):
        found, unclear = unclear, []  # nothing else sets these runs apart
    if unclear:
        cause = f"Runs differ in {some(unclear, 8)}, which could have been set or measured. Name the parameters."
        known, told = [parameter_name(name) for name in found], [parameter_name(name) for name in unclear]
        raise AmbiguousError(cause, [{"parameters": known + told}, {"parameters": known}])
    return [name for name in columns if name in found or name in ORIGIN]


def numeric(column: pd.Series) -> bool:
    return all(number(entry) is not None or entry in ("", "none") for entry in column.unique()[:100])


def _outcome(name: str, column: pd.Series) -> bool:
    """`final_loss` is one, and a `loss` that is `huber` or `mse` is not."""
    return named_as_outcome(name) and numeric(column)


def _is_label(column: pd.Series) -> bool:
    """A tracker also marks names and folders as parameters, of which each run has its own."""
    return len(column) > 3 and column.is_unique and not numeric(column)


def _mostly_unique(column: pd.Series | np.ndarray, owners: pd.Series | np.ndarray) -> bool:
    """Whether most runs have an entry that no other owner has."""
    return bool((pd.Series(groups(owners)).groupby(groups(column)).transform("nunique") == 1).mean() > 0.5)


def _another_seed(column: pd.Series, seed: pd.Series) -> bool:
    return follows(column, seed) and follows(seed, column)


def _laid_out(column: pd.Series, seed: pd.Series) -> bool:
    """Whether each value has several runs and, for numbers, equally many. Measurements do not fall so."""
    runs = column.value_counts()
    return runs.min() > 1 and (runs.nunique() == 1 or not numeric(column)) and not _another_seed(column, seed)


def with_seeds(results: Results, columns: dict[str, str]) -> Results:
    """With the seeds as numbers. Where there are none, the runs of each configuration are numbered from 0.

    columns: the source's own names for `seed` and `run`, for the questions.
    """
    runs = results.runs
    configuration, names, seeds = groups(results.settings, results.parameters), runs["name"], runs["seed"]
    if "run" in columns and not follows(names, configuration) and not _mostly_unique(names, np.arange(len(runs))):
        column = columns["run"]
        cause = f"Runs share their {column}, which nothing else accounts for."
        fixes = [{"columns": {"agent": column}}, {"parameters": [*results.parameters, column]}, {"ignore": [column]}]
        raise AmbiguousError(cause, fixes)  # type: ignore[arg-type]
    if (seeds == "").any():
        return replace(results, runs=runs.assign(seed=runs.groupby(configuration).cumcount()))

    key = pd.Series(groups(configuration, seeds), runs.index)
    if not key.is_unique:
        second = key.duplicated().idxmax()
        first = (key == key[second]).idxmax()
        cause = f"Two runs have the same parameters and seed: {place(runs, second)} repeats {place(runs, first)}."
        if count(key, names, runs["path"]) == len(runs):
            raise AmbiguousError(f"{cause} They can count as separate seeds.", [{"ignore": [columns["seed"]]}])
        raise DataError(f"{cause} If a column tells them apart, name it among the `parameters`.")
    if all(seed.isdecimal() and len(seed) < 19 for seed in seeds.unique()):
        return replace(results, runs=runs.assign(seed=seeds.astype("int64")))
    return replace(results, runs=runs.assign(seed=pd.factorize(seeds, sort=True)[0]))


def place(runs: pd.DataFrame, run: int) -> str:
    """Where a run begins in the user's files."""
    path, row = runs.at[run, "path"], runs.at[run, "row"]
    if not row:
        return path
    return f"{path}, row {row}" if runs["path"].nunique() > 1 else f"row {row}"
