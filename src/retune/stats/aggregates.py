"""IQM, mean, median and optimality gap over games, with rliable's stratified bootstrap."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from retune.results.normalise import Reference, scale_for
from retune.results.table import final_scores, further_columns, one_kind, ordered, ordered_groups, spelt_out
from retune.stats import bootstrap
from retune.stats.cube import as_array

DRAWS = 2000


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """rliable ignores its `random_state` and draws from NumPy's global generator."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def rliable_estimates(scores: np.ndarray, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """From scores [games, seeds] to each metric with its 95% interval, [3, metrics].

    rliable gives NaN for games with unequal seeds, and an interval of width zero for one seed. Our own
    bootstrap takes those cases: it allows for the first, and gives no interval for the second.
    """
    from rliable import library, metrics  # takes seconds to import

    scores = scores[~np.isnan(scores).all(1)][:, ~np.isnan(scores).all(0)]
    if np.isnan(scores).any() or scores.shape[1] < 2:
        return np.stack([bootstrap.estimates(scores, metric, draws, seed) for metric in bootstrap.METRICS], 1)
    functions = (
        metrics.aggregate_iqm,
        metrics.aggregate_mean,
        metrics.aggregate_median,
        metrics.aggregate_optimality_gap,
    )
    with global_seed(seed):
        points, ends = library.get_interval_estimates(
            {"scores": scores.T}, lambda sample: np.array([function(sample) for function in functions]), reps=draws
        )
    return np.vstack([points["scores"], ends["scores"]])


def aggregates(
    table: pd.DataFrame, *, reference: Reference = None, normalise: str = "auto", draws: int = DRAWS, seed: int = 0
) -> pd.DataFrame:
    """The four metrics of each value's normalised final scores, over the games that all of its sweep's values have."""
    finals = final_scores(table)
    scale = scale_for(finals, reference, normalise)
    keys = ["agent", "regime", *further_columns(table), "hyperparameter"]
    rows, notes = [], [*finals.attrs.get("notes", []), scale.note]
    for key, sweep in ordered_groups(scale(finals), keys):
        one_kind(sweep)
        sweep = shared_games(sweep, notes)
        if sweep.empty:
            continue
        scores, (values, games) = as_array(sweep, ["value", "game"])
        defaults = set(sweep.loc[sweep["is_default"], "value"])
        for value, cell in zip(values, scores, strict=True):
            seeds = int((~np.isnan(cell)).sum(1).min())
            for metric, numbers in zip(bootstrap.METRICS, rliable_estimates(cell, draws, seed).T, strict=True):
                rows.append((*key, value, value in defaults, metric, *numbers, len(games), seeds))
    result = pd.DataFrame(
        rows, columns=[*keys, "value", "is_default", "metric", "estimate", "low", "high", "games", "seeds"]
    )
    result.attrs = table.attrs | {"notes": notes, "scale": scale.name}
    return result


def shared_games(sweep: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """An aggregate over other games than its rival's would say nothing, so only games with every value count."""
    shared = sweep.groupby("game")["value"].transform("nunique") == sweep["value"].nunique()
    if not shared.all():
        name = spelt_out(sweep[["agent", "regime", "hyperparameter"]].iloc[0])
        notes.append(f"{name} leaves out {', '.join(ordered(sweep['game'][~shared]))}, where not every value was run.")
    return sweep[shared]
