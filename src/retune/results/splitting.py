"""Which rows of a user's table belong to one run."""

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.results.options import AmbiguousError
from retune.results.parameters import count, fixed_within_runs, follows, groups

_KEY, _TIME = "#key", "#time"  # no user's column is called that


def split_runs(
    key: pd.Series,
    time: pd.Series,
    scored: pd.Series,
    own: pd.DataFrame,
    roles: set[str],
    certain: bool,
    notes: list[str],
) -> tuple[np.ndarray, list[str]]:
    """The number of each row's run, and those of the user's own columns that describe a whole run.

    key: equal for rows with the same setting, seed and run name. roles: which of our columns the table has.
    certain: the columns in `own` are known to be parameters.
    """
    rows, described = own.assign(**{_KEY: key, _TIME: time}), list(own)
    if _final_scores_only(time):
        return np.arange(len(rows)), described
    if not certain and (varying := [name for name in own if not follows(rows, name, [_KEY])]):
        named = "run" in roles and count(rows, [_KEY, _TIME]) > 0.75 * count(rows, [_KEY, _TIME, *varying])
        fixed = [] if named else fixed_within_runs(rows, [_KEY], _TIME, varying)
        described = [name for name in own if name not in varying or name in fixed]
    run = groups(rows, [_KEY, *described])
    repeated = pd.DataFrame({"run": run, "time": time})[scored].duplicated()
    several = repeated.groupby(run).transform("mean") >= 0.4  # now and then, one run logs a step twice
    if not several.any():
        return run.to_numpy(), described
    if time.groupby(run).nunique().max() == 1:
        return np.arange(len(rows)), described

    back = time.groupby(run).diff() < 0
    if not back.any() and roles & {"seed", "run"}:
        notes.append("Runs have several scores at one step, as parallel environments give. Those are averaged.")
        return run.to_numpy(), described
    if back.any() and "seed" not in roles:  # a new run begins where the step goes back
        return pd.factorize(run * len(rows) + back.groupby(run).cumsum())[0], described
    cause = f"Row {(repeated & several).idxmax()} repeats the step of another row with the same setting and seed."
    spare = [name for name in own if name not in described and rows[name].nunique() < len(rows) / 2]
    if names := [name for name in spare if count(rows[scored], [_KEY, *described, name, _TIME]) == scored.sum()]:
        raise AmbiguousError(cause, [{"columns": {"run": name}} for name in names])
    raise DataError(f"{cause} Add a column that tells the runs apart, such as seed.")


def _final_scores_only(time: pd.Series) -> bool:
    """Whether the steps only say where each run ended: they are all the same, or each its own and close together."""
    low, high = time.quantile([0.25, 0.9])
    return time.nunique() == 1 or (time.nunique() > len(time) / 2 and low >= 0.8 * high)
