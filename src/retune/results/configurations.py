"""From the results table, which lists a run under each hyper-parameter that it helps to compare, to each run once."""

import itertools
import shlex

import pandas as pd

from retune.results.table import LONE, TOGETHER, further_columns

_RUN = ["game", "seed", "iteration"]


def configurations(table: pd.DataFrame) -> tuple[pd.DataFrame, list[dict[str, str]]]:
    """For one agent and regime: each run's rows once, with `configuration`, a position in the list that is returned.

    A configuration names the parameters that are not at their default. Independent repeats of one, such as the
    published default's, become further seeds of it.
    """
    further = further_columns(table)
    listings = table.groupby(["hyperparameter", "value", *further], sort=False)
    marked = table[table["is_default"]]
    defaults = set(zip(marked["hyperparameter"].tolist(), marked["value"].tolist(), strict=True))
    sweeps = {key: rows for key, rows in listings}
    if not further:  # one at a time, where the run that every sweep starts from may not be marked
        defaults |= _starting_points(sweeps)

    found: dict[tuple[tuple[str, str], ...], list[pd.DataFrame]] = {}
    for (name, value, *others), rows in sweeps.items():
        own = [tuple(word.split("=", 1)) for word in shlex.split(value)] if name == TOGETHER else [(name, value)] * (name != LONE[0])
        pairs = [pair for pair in (*own, *zip(further, others, strict=True)) if pair[1] != "" and pair not in defaults]
        repeats = found.setdefault(() if name == TOGETHER and (name, value) in defaults else tuple(sorted(pairs)), [])
        for earlier in repeats:
            if _same_runs(rows, earlier):
                rows = rows[~_keys(rows).isin(_keys(earlier))]
        repeats += [rows] if len(rows) else []
    parts = [
        rows.assign(configuration=at, seed=rows["seed"].rank(method="dense").astype(int) + (repeat << 32) if len(repeats) > 1 else rows["seed"])
        for at, repeats in enumerate(found.values())
        for repeat, rows in enumerate(repeats)
    ]
    return pd.concat(parts), [dict(pairs) for pairs in found]


def _keys(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[_RUN])


def _same_runs(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Whether two listings agree wherever they have the same game and seed. Independent runs never do."""
    both = first[[*_RUN, "score"]].merge(second[[*_RUN, "score"]], on=_RUN)
    return len(both) > 0 and bool((both["score_x"] == both["score_y"]).all())


def _starting_points(sweeps: dict[tuple[str, ...], pd.DataFrame]) -> set[tuple[str, ...]]:
    """The values under which the same runs are listed for different hyper-parameters."""
    if any(rows["is_default"].any() for rows in sweeps.values()):
        return set()
    prints = {key: frozenset(rows[[*_RUN, "score"]].itertuples(index=False)) for key, rows in sweeps.items()}
    pairs = itertools.combinations(prints, 2) if len({key[0] for key in prints}) > 1 else ()
    return {key for a, b in pairs if a[0] != b[0] and prints[a] == prints[b] for key in (a, b)}


def described(configuration: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in configuration.items()) or "default"
