"""THC for a whole results table, with what a user needs in order to act on it."""

from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.results.normalise import Reference
from retune.results.table import PLACEHOLDERS
from retune.stats.cube import IncomparableError, cube
from retune.stats.gains import gains, per_seed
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
    normalise: `range` or `none`, in place of that.
    shuffles: for the noise floor, which 0 leaves out.

    What cannot be compared has NaN, with the reason in `note`. docs/thc.md explains every column.
    """
    study = Study(table, across, reference, normalise)
    kind = _interval_kind(interval, study.across)
    rows = [key | _measure(study, rows, kind, shuffles, seed) for key, rows in study.comparisons()]
    report = pd.DataFrame(rows, columns=[*study.fixed, "hyperparameter", *MEASURES])
    report = report.astype(dict.fromkeys(MEASURES[:8], float) | dict.fromkeys(MEASURES[8:11], "Int64"))
    report = report.sort_values("cost", ascending=False, kind="stable", ignore_index=True)
    report.attrs = table.attrs | {"notes": study.notes, "across": study.across, "interval": KINDS[kind]}
    return report


def _measure(study: Study, rows: pd.DataFrame, kind: str, shuffles: int, seed: int) -> dict[str, Any]:
    try:
        compared = cube(rows, study.across)
    except IncomparableError as reason:
        return {"note": f"not comparable: {reason}"}
    scores = compared.scores
    centre, low, high = intervals(scores, kind, seed=seed)
    ranks = interval_ranks(low, high)
    floor = cached_noise_floor(scores, kind, shuffles, seed) if shuffles else (np.nan, np.nan)
    measures = (
        *(
            float(thc_score(ranks)),
            *floor,
            pairwise_thc(ranks),
            kendall_w(centre),
            *gains(per_seed(scores), seed=seed).retune,
        ),
        *(len(compared.values), len(compared.settings), compared.seeds, "; ".join(compared.notes)),
    )
    return dict(zip(MEASURES, measures, strict=True))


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
            compared = cube(rows, study.across)
        except IncomparableError:
            continue
        centre, low, high = intervals(compared.scores, kind, seed=seed)
        index = pd.MultiIndex.from_product([compared.settings, compared.values], names=[study.across, "value"])
        numbers = {"rank": interval_ranks(low, high), "centre": centre, "low": low, "high": high}
        parts.append(
            pd.DataFrame({name: array.ravel() for name, array in numbers.items()}, index).reset_index().assign(**key)
        )
    columns = [*study.fixed, "hyperparameter", study.across, "value", "rank", "centre", "low", "high"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def above_noise(report: pd.DataFrame) -> pd.Series:
    return report["thc"] > report["noise_95"] + 1e-9


def held_fixed(report: pd.DataFrame) -> list[str]:
    return list(report.columns[: report.columns.get_loc("hyperparameter")])


def telling_columns(report: pd.DataFrame) -> list[str]:
    """The agent and the regime where they are held fixed, and the further columns that tell two rows apart."""
    fixed = [column for column in held_fixed(report) if not report[column].isin(PLACEHOLDERS).all()]
    named = [column for column in fixed if column in ("agent", "regime")]
    sweeps = report.groupby([*named, "hyperparameter"])
    return [column for column in fixed if column in named or sweeps[column].nunique().max() > 1]
