"""From a row of parameters for each run to the comparisons that those runs allow."""

import shlex

import pandas as pd

from retune.errors import some
from retune.results.parameters import follows, groups
from retune.results.table import LONE, ORIGIN, TOGETHER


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


def lengthen(
    runs: pd.DataFrame, parameters: pd.DataFrame, defaults: set[tuple[str, str, str]], notes: list[str]
) -> pd.DataFrame:
    """From a column for each parameter of a user's runs to `hyperparameter` and `value`.

    defaults: the agent, hyper-parameter and value of each that the user has marked.
    """
    held = ["agent", "regime", *(name for name in parameters if name in ORIGIN)]
    every, names = runs.join(parameters), [name for name in parameters if name not in ORIGIN]
    if of_setting := [name for name in names if follows(every, name, [*held, "game"])]:
        notes.append(f"Each agent and game has one value of {some(of_setting, 8)}, so those are not compared.")
    names = [name for name in names if name not in of_setting]
    number = groups(every, held + names)
    settings = every[held + names].set_index(number.to_numpy())[~number.duplicated().to_numpy()]
    listed, unmatched = _compared(settings, names, held)
    if unmatched:  # a parameter that is computed from others, such as a minibatch size, changes whenever they do
        free = list(names)
        for name in sorted(names, key=lambda name: (-settings[name].nunique(), -names.index(name))):
            if follows(settings, name, held + (rest := [other for other in free if other != name])):
                free = rest
        if len(free) > 1 and not (simpler := _compared(settings[held + free], free, held))[1]:
            notes.append(
                f"{some(name for name in names if name not in free)}: left out, as following from the other parameters."
            )
            (listed, unmatched), names = simpler, free
    if unmatched > 0.5:
        notes.append(
            "Few runs differ in just one parameter, as in a random search, so whole configurations are compared."
        )
        values = [shlex.join(f"{name}={row[name]}" for name in names) for row in settings.to_dict("records")]
        marked = [
            all((row["agent"], name, row[name]) in defaults for name in names) for row in settings.to_dict("records")
        ]
        listed = settings[held].assign(hyperparameter=TOGETHER, value=values, is_default=marked)
    else:
        keys = zip(listed["agent"], listed["hyperparameter"], listed["value"], strict=True)
        listed = listed.drop(columns=constant(listed, names)).assign(is_default=[key in defaults for key in keys])
    joined = runs.drop(columns=["agent", "regime"]).assign(number=number).join(listed, on="number", lsuffix="_run")
    return joined.assign(is_default=joined["is_default"] | joined.pop("is_default_run")).drop(columns="number")


def _compared(settings: pd.DataFrame, names: list[str], held: list[str]) -> tuple[pd.DataFrame, float]:
    """The comparisons, and the share of the settings that have rivals but differ from each in several parameters."""
    listed = comparisons(settings, names, held)
    rivals = settings.index[settings.duplicated(held, keep=False)]
    return listed, len(listed.index[listed["hyperparameter"] == LONE[0]].intersection(rivals)) / max(len(rivals), 1)
