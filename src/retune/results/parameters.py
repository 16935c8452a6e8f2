"""Telling hyper-parameters from measurements, among the columns whose names we do not know.

A hyper-parameter is needed to tell two runs with one seed apart. A measurement differs between the seeds of a setting,
or within a run.
"""

import pandas as pd

from retune.errors import some
from retune.results.names import declared, named_as_outcome, usual_parameter
from retune.results.options import AmbiguousError
from retune.spelling import number

_FEW_VALUES = 20


def groups(frame: pd.DataFrame, columns: list[str]) -> pd.Series:
    """A number for each combination of the columns' entries."""
    if not columns:
        return pd.Series(0, frame.index)
    return frame.groupby(columns, sort=False, observed=True, dropna=False).ngroup()


def count(frame: pd.DataFrame, columns: list[str]) -> int:
    return int(groups(frame, columns).max()) + 1


def follows(frame: pd.DataFrame, column: str, others: list[str]) -> bool:
    """Whether the other columns fix this one."""
    return count(frame, [*others, column]) == count(frame, others)


def _numeric(column: pd.Series) -> bool:
    return all(number(entry) is not None or entry in ("", "none") for entry in column.unique()[:100])


def _needed(frame: pd.DataFrame, key: list[str], candidates: list[str]) -> list[str]:
    """The fewest columns that, with the key, tell all rows apart. Likely parameters and few values come first."""
    order = sorted(candidates, key=lambda n: (not usual_parameter(n), named_as_outcome(n), frame[n].nunique()))
    needed, distinct = list[str](), count(frame, key)
    for name in order:
        if distinct < len(frame) and (more := count(frame, [*key, *needed, name])) > distinct:
            needed, distinct = [*needed, name], more
    for name in needed[::-1]:
        if count(frame, key + (rest := [other for other in needed if other != name])) == distinct:
            needed = rest
    return needed


def _own_to_each_seed(frame: pd.DataFrame, name: str) -> bool:
    """Whether most runs have a value that no other seed has."""
    seeds = frame.groupby(name, observed=True)["seed"].transform("nunique")
    return frame["seed"].nunique() > 1 and (seeds == 1).mean() > 0.5


def _outcome(frame: pd.DataFrame, name: str) -> bool:
    """`final_loss` is one, and a `loss` that is `huber` or `mse` is not."""
    return named_as_outcome(name) and _numeric(frame[name])


def fixed_within_runs(rows: pd.DataFrame, key: list[str], time: str, candidates: list[str]) -> list[str]:
    """For curves with no run names: the candidates that describe a whole run. `key` is the setting and the seed."""
    if len(rows) - count(rows, [*key, time]) > len(rows) / 4:  # runs share their steps, in whatever order the rows are
        steady = [name for name in candidates if rows[name].nunique() <= len(rows) / 2 and not _outcome(rows, name)]
        run = key + _needed(rows, [*key, time], steady)
        return [name for name in candidates if name in run or follows(rows, name, run)]

    # Each run has its own steps. Its rows should then follow one another, until the step goes back.
    restarts = rows.groupby(groups(rows, key))[time].diff() < 0
    few = [
        name
        for name in candidates
        if rows[name].nunique() <= min(_FEW_VALUES, len(rows) / 2) and not named_as_outcome(name)
    ]
    pieces = rows.assign(piece=restarts.groupby(groups(rows, key)).cumsum())
    fixed = [name for name in candidates if usual_parameter(name) or follows(pieces, name, [*key, "piece"])]
    fixed = [name for name in fixed if name in few or rows[name].nunique() <= count(pieces, [*key, "piece"])]
    for name in [name for name in few if name not in fixed]:
        spans = rows.groupby(name, observed=True)[time].agg(["min", "max"])
        if spans["min"].max() < spans["max"].min():  # every value is there early and late, so this is no schedule
            cause = f"{name} changes from row to row, as a measurement does, or a parameter of interleaved runs."
            raise AmbiguousError(cause, [{"parameters": [*fixed, name]}, {"ignore": [name]}])
    return fixed


def hyperparameters(runs: pd.DataFrame, setting: list[str], candidates: list[str], seed_column: str) -> list[str]:
    """From a row for each run, whose `seed` is empty if the source has none."""
    varying = [name for name in candidates if runs[name].nunique() > 1]
    outcomes = [name for name in varying if _outcome(runs, name)]
    # A tracker also marks names and folders as parameters, of which each run has its own.
    marked = [
        name
        for name in varying
        if usual_parameter(name) and (_numeric(runs[name]) or runs[name].nunique() < len(runs) or len(runs) < 4)
    ]
    key = [*setting, "seed"]
    if runs["seed"].nunique() > 1 and count(runs, key) < len(runs):  # the same seeds were run with several values
        needed = _needed(runs, key, [name for name in varying if name in marked or not _own_to_each_seed(runs, name)])
        kept = [*dict.fromkeys([*needed, *marked])]
        return [
            name for name in varying if name in kept or (name not in outcomes and follows(runs, name, setting + kept))
        ]

    # The seeds cannot tell. A value that runs share was set, and one that each run has to itself was measured.
    unknown = [name for name in varying if name not in marked and name not in outcomes]
    shared = [name for name in unknown if runs[name].duplicated(keep=False).mean() > 0.5]
    kept = [name for name in varying if name in marked or name in shared]
    own = [name for name in unknown if name not in shared]
    one_seed = runs["seed"].nunique() == 1
    if own and one_seed and count(runs, setting + kept) < len(runs) and not any(map(declared, kept)):
        if not kept and len(own) == 1:
            return own
        as_seeds = {"ignore": [seed_column]} if seed_column else {}  # the runs of a setting are then its seeds
        cause = f"Each run has its own {some(own)}, and no seeds tell hyper-parameters from measurements."
        raise AmbiguousError(cause, [{"parameters": [*kept, *own]}, {"parameters": kept} | as_seeds])
    return kept
