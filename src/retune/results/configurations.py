"""From the results table, which lists a run under each hyper-parameter that it helps to compare, to each run once."""

import shlex
from typing import Any

import numpy as np
import pandas as pd

from retune.results.table import LONE, TOGETHER, further_columns

_RUN = ["game", "seed", "iteration"]


def configurations(table: pd.DataFrame) -> tuple[pd.DataFrame, list[dict[str, str]]]:
    """For one agent and regime: each run's rows once, with `configuration`, a position in the list that is returned.

    A configuration names the parameters that are not at their default. Independent repeats of one, such as the
    published default's, become further seeds of it.
    """
    table = table.reset_index(drop=True)
    columns = ["hyperparameter", "value", *further_columns(table)]
    listing = table.groupby(columns, sort=False).ngroup()
    listings = list(table.loc[~listing.duplicated(), columns].itertuples(index=False, name=None))
    defaults = set(table.loc[table["is_default"], columns[:2]].drop_duplicates().itertuples(index=False, name=None))
    if not defaults and len(columns) == 2:
        defaults = _starting_points(table)

    found: dict[tuple[tuple[str, ...], ...], int] = {}
    numbers = []
    for name, value, *others in listings:
        own = [tuple(word.split("=", 1)) for word in shlex.split(value)] if name == TOGETHER else [(name, value)]
        own = [] if name == LONE[0] or (name, value) in defaults else own
        pairs = [
            pair for pair in (*own, *zip(columns[2:], others, strict=True)) if pair[1] != "" and pair not in defaults
        ]
        numbers.append(found.setdefault(tuple(sorted(pairs)), len(found)))
    rows = table.assign(configuration=np.array(numbers)[listing]).iloc[np.argsort(listing, kind="stable")]

    # The same runs under another hyper-parameter agree wherever they overlap. Independent runs never do.
    overlaps, copies = (rows.duplicated(["configuration", *_RUN, *more]) for more in ([], ["score"]))
    independent = (overlaps & ~copies).groupby(listing).transform("any")
    if independent.any():
        rows["seed"] = rows.groupby([listing.where(independent, -1), "seed"]).ngroup()
    return rows[independent | ~overlaps], [dict(pairs) for pairs in found]  # type: ignore[arg-type]


def _starting_points(table: pd.DataFrame) -> set[tuple[Any, ...]]:
    """In sweeps of one parameter at a time with no default marked, the values that list the same runs in each sweep."""
    marks = (
        pd.util.hash_pandas_object(table[[*_RUN, "score"]], index=False)
        .groupby([table["hyperparameter"], table["value"]])
        .sum()
    )
    names = pd.Series(marks.index.get_level_values(0), marks.index)
    return set(marks.index[names.groupby(marks).transform("nunique") > 1])


def described(configuration: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in configuration.items()) or "default"
