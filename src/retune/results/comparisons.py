"""From a row of parameters for each run to the comparisons that those runs allow."""

import pandas as pd

from retune.results.table import LONE


def comparisons(
    runs: pd.DataFrame, parameters: list[str], held: list[str], alone: pd.Series | None = None
) -> pd.DataFrame:
    """List a run under every parameter in which it alone differs from another run.

    `runs` has text in the `parameters` and `held` columns; runs that differ in `held` are never compared.
    A run with no such partner is listed once, under its entry in `alone`.
    The result keeps the index of `runs`, and has `hyperparameter`, `value` and the parameters, with the one
    under comparison left blank.
    """
    varying = [name for name in parameters if runs[name].nunique() > 1]
    listed = []
    for name in varying:
        others = [column for column in held + varying if column != name]
        listed.append(_under(runs[runs.groupby(others, sort=False)[name].transform("nunique") > 1], name))
    lone = runs[~runs.index.isin([index for rows in listed for index in rows.index])]
    names = pd.Series(LONE[0], lone.index) if alone is None else alone[lone.index]
    listed += [_under(rows, name) for name, rows in lone.groupby(names)]
    return pd.concat(listed)


def _under(runs: pd.DataFrame, name: str) -> pd.DataFrame:
    if name == LONE[0]:
        return runs.assign(hyperparameter=name, value=LONE[1])
    return runs.assign(**{"hyperparameter": name, "value": runs[name], name: ""})


def constant(listed: pd.DataFrame, parameters: list[str]) -> list[str]:
    """The parameters that are the same wherever they are not under comparison, and so need no column."""
    return [name for name in parameters if listed.loc[listed[name] != "", name].nunique() <= 1]
