"""Which rows of a user's table make one run's curve, and which columns describe a whole run."""

import numpy as np
import pandas as pd

from retune.results.cells import RowError, labels
from retune.results.groups import count, follows, groups, telling_apart
from retune.results.infer.names import named_as_outcome, usual_parameter
from retune.results.schema import AmbiguousError, Options, Schema
from retune.spelling import label

_FEW_VALUES = 20
_MANY_ROWS = 200_000
_MOST_SPELT = 1000  # a column with more different entries is compared as it was typed


def find_runs(
    key: np.ndarray, time: pd.Series, scored: pd.Series, cells: pd.DataFrame, schema: Schema, options: Options
) -> tuple[np.ndarray, list[str]]:
    """The number of each row's run, and those columns of `cells` that never change within a run.

    key: equal for rows with the same setting, seed and run name.
    """
    each_row = np.arange(len(key))
    if _only_final_steps(time):
        return each_row, list(cells)
    if options.parameters is None:
        cells = cells[[name for name in cells if usual_parameter(name) or not _continuous(cells[name])]]
    columns = pd.DataFrame({name: _numbered(column) for name, column in cells.items()}, cells.index, copy=False)
    described = list(columns) if options.parameters is not None else _of_whole_runs(key, time, columns)
    run = groups(key, columns[described])

    if count(run, groups(time)) == len(run):
        return run, described
    advance = time[scored].groupby(run[scored]).diff()
    repeated = pd.Series(groups(run[scored], time[scored]), advance.index).duplicated()
    several = repeated.groupby(run[scored]).transform("mean") >= 0.4  # now and then, one run logs a step twice
    if not several.any():
        return run, described
    if follows(time, run):
        return each_row, described
    if (advance < 0).any():
        if "seed" not in schema.columns:
            return groups(run, _restarts(run, time)), described
    elif "seed" in schema.columns or "run" in schema.columns:
        return run, described  # parallel environments end their episodes together
    raise RowError(
        (repeated & several).idxmax(),
        "it repeats the step of another row with the same setting and seed. Add a column that tells the runs apart",
    )


def _only_final_steps(time: pd.Series) -> bool:
    """Whether the steps only say where each run ended: they are all the same, or each its own and close together."""
    if time.min() == time.max():
        return True
    low, high = time.quantile([0.25, 0.9])
    return low >= 0.8 * high and time.nunique() > len(time) / 2


def _continuous(column: pd.Series) -> bool:
    """Whether most of a long column's first rows differ, which saves numbering them all."""
    return column.head(_MANY_ROWS).nunique() > _MANY_ROWS / 2


def _numbered(column: pd.Series) -> np.ndarray:
    codes, entries = pd.factorize(column, use_na_sentinel=False)
    if len(entries) <= _MOST_SPELT:
        return labels(pd.Series(entries), label).cat.codes.to_numpy()[codes]
    return codes.astype(np.int32)


def _restarts(key: np.ndarray, time: pd.Series) -> pd.Series:
    """How often the step has gone back, by each row."""
    return (time.groupby(key).diff() < 0).groupby(key).cumsum()


def _of_whole_runs(key: np.ndarray, time: pd.Series, columns: pd.DataFrame) -> list[str]:
    sizes = columns.max() - columns.min() + 1
    possible = [name for name in columns if sizes[name] <= len(key) / 2]
    varying = [name for name in possible if not follows(columns[name], key)]
    if not varying:
        return possible

    moments = groups(time)
    if len(key) - count(key, moments) > len(key) / 4:  # several runs have this key, and share their steps
        likeliest = sorted(varying, key=lambda name: (not usual_parameter(name), named_as_outcome(name), sizes[name]))
        run = groups(key, columns[telling_apart(columns[likeliest], key, moments)])
        return [name for name in possible if follows(columns[name], run)]

    # Each run has its own steps. Its rows should then follow one another, until the step goes back.
    run = groups(key, _restarts(key, time))
    described = [name for name in possible if follows(columns[name], run)]
    for name in varying:
        if name in described or sizes[name] > _FEW_VALUES or named_as_outcome(name):
            continue
        spans = time.groupby(columns[name]).agg(["min", "max"])
        if spans["min"].max() >= spans["max"].min():
            continue  # one value after another is a schedule
        if not usual_parameter(name):
            cause = f"{name} changes from row to row, as a measurement does, or a parameter of interleaved runs."
            raise AmbiguousError(cause, [{"parameters": [*described, name]}, {"ignore": [name]}])
        described.append(name)
    return described
