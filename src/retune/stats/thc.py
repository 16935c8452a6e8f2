"""THC for a whole results table, with what a user needs in order to act on it."""

from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.results.normalise import Reference
from retune.stats.arrays import IncomparableError, score_array
from retune.stats.gains import gains, packed
from retune.stats.intervals import KINDS, default_kind, intervals
from retune.stats.noise import SHUFFLES, cached_noise_floor
from retune.stats.ranks import interval_ranks, kendall_w, pairwise_thc, thc_score
from retune.stats.study import Study

MEASURES = [
    "thc", "noise_median", "noise_95", "pairwise_thc", "kendall_w", "cost", "cost_low", "cost_high",
    "values", "settings", "seeds", "note",
]  # fmt: skip


def _interval_kind(asked: str | None, across: str) -> str:
    if asked not in (None, *KINDS):
        raise DataError(f"interval: {asked!r} is not one of {', '.join(KINDS)}")
    return asked or default_kind(across)


def thc(
    table: pd.DataFrame,
    across: str = "game",
    *,
    interval: str | None = None,
    reference: Reference = None,
    normalise: str = "auto",
    shuffles: int = SHUFFLES,
    seed: int = 0,
) -> pd.DataFrame:
    """One row for each hyper-parameter and each combination of the columns that are held fixed, the highest cost first.

    across: `game`, `agent`, `regime` or a further column.
    interval: `std`, `iqm` or `t`. The default is the authors': `std` across games, and otherwise `iqm`.
    reference: the scores that count as 0 and 1 in each game, as a dict of pairs or a file.
    normalise: `best`, `range` or `none`, in place of that.
    shuffles: for the noise floor, which 0 leaves out.

    What cannot be compared has NaN, with the reason in `note`. docs/thc.md explains every column.
    """
    study = Study(table, across, reference, normalise)
    kind = _interval_kind(interval, study.across)
    rows = [key | _measure(study, rows, kind, shuffles, seed) for key, rows in study.comparisons()]
    report = pd.DataFrame(rows, columns=[*study.fixed, "hyperparameter", *MEASURES])
    report = report.astype(dict.fromkeys(MEASURES[:8], float) | dict.fromkeys(MEASURES[8:11], "Int64"))
    report = report.sort_values("cost", ascending=False, kind="stable", ignore_index=True)
    return study.described(report, interval=KINDS[kind])


def _measure(study: Study, rows: pd.DataFrame, kind: str, shuffles: int, seed: int) -> dict[str, Any]:
    try:
        array = score_array(rows, study.across)
    except IncomparableError as error:
        return {"note": error.note}
    scores = packed(array.scores)
    centre, low, high = intervals(scores, kind, seed=seed)
    ranks = interval_ranks(low, high)
    noise_median, noise_95 = cached_noise_floor(scores, kind, shuffles, seed) if shuffles else (np.nan, np.nan)
    return {
        "thc": float(thc_score(ranks)),
        "noise_median": noise_median,
        "noise_95": noise_95,
        "pairwise_thc": pairwise_thc(ranks),
        "kendall_w": kendall_w(centre),
        **gains(array.by_seed, same_seeds=array.same_seeds, seed=seed).retune.columns("cost"),
        "values": len(array.values),
        "settings": len(array.settings),
        "seeds": array.seeds,
        "note": "; ".join(array.notes),
    }


def rank_table(
    table: pd.DataFrame,
    across: str = "game",
    *,
    interval: str | None = None,
    reference: Reference = None,
    normalise: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """The ranks behind `thc`, with their intervals of normalised scores: a row for each setting and value."""
    study, parts = Study(table, across, reference, normalise), []
    kind = _interval_kind(interval, study.across)
    for key, rows in study.comparisons():
        try:
            compared = score_array(rows, study.across)
        except IncomparableError:
            continue
        centre, low, high = intervals(packed(compared.scores), kind, seed=seed)
        index = pd.MultiIndex.from_product([compared.settings, compared.values], names=[study.across, "value"])
        numbers = {"rank": interval_ranks(low, high), "centre": centre, "low": low, "high": high}
        parts.append(
            pd.DataFrame({name: array.ravel() for name, array in numbers.items()}, index).reset_index().assign(**key)
        )
    columns = [*study.fixed, "hyperparameter", study.across, "value", "rank", "centre", "low", "high"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)
