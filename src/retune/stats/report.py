"""THC for a whole results table, with what a user needs in order to act on it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError, nearest, some
from retune.results.names import meaning, parameter_name
from retune.results.normalise import Reference, scale_for
from retune.results.table import final_scores, further_columns, one_kind
from retune.stats.cost import retuning_cost
from retune.stats.cube import IncomparableError, cube
from retune.stats.intervals import KINDS, default_kind, intervals
from retune.stats.noise import SHUFFLES, cached_noise_floor
from retune.stats.ranks import interval_ranks, kendall_w, pairwise_thc, thc_score

MEASURES = [
    "thc", "noise_median", "noise_95", "pairwise_thc", "kendall_w", "cost", "cost_low", "cost_high",
    "values", "settings", "seeds", "note",
]  # fmt: skip


class _Study:
    """A table's normalised final scores, split into the comparisons across one column."""

    def __init__(self, table: pd.DataFrame, across: str, interval: str | None, reference: Reference) -> None:
        columns = ["game", "agent", "regime", *further_columns(table)]
        self.across = across if across in columns else meaning(across.removesuffix("s")) or parameter_name(across)
        if self.across not in columns:
            raise DataError(
                f"across: {across!r} is not one of {some(columns, 20)}. Did you mean {nearest(across, columns)}?"
            )
        self.kind = interval or default_kind(self.across)
        if self.kind not in KINDS:
            raise DataError(f"interval: {interval!r} is not one of {', '.join(KINDS)}")
        finals = final_scores(table)
        scale = scale_for(finals, reference)
        self.notes = [*finals.attrs.get("notes", []), scale.note]
        self.rows = scale(finals)
        self.rows.attrs = {}  # pandas would copy them for every group

        self.fixed = [column for column in columns if column not in ("game", self.across)]
        if own := [column for column in self.fixed if self._belongs_to_setting(column)]:
            self.fixed = [column for column in self.fixed if column not in own]
            self.notes.append(f"The {self.across}s also differ in {some(own)}.")

    def _belongs_to_setting(self, column: str) -> bool:
        """An agent or a regime may bring its own value of a parameter, as DER brings its target period."""
        if self.across not in ("agent", "regime") or column in ("agent", "regime", "revision"):
            return False
        rows = self.rows[self.rows[column] != ""]
        return rows.groupby(self.across)[column].nunique().max() == 1 and rows[column].nunique() > 1

    def comparisons(self) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
        keys = [*self.fixed, "hyperparameter"]
        for key, rows in self.rows.groupby(keys):
            if key[-1] != self.across:
                one_kind(rows)
                yield dict(zip(keys, key, strict=True)), rows


def thc(
    table: pd.DataFrame,
    across: str = "game",
    *,
    interval: str | None = None,
    reference: Reference = None,
    shuffles: int = SHUFFLES,
    seed: int = 0,
) -> pd.DataFrame:
    """One row for each hyper-parameter and each combination of the columns that are held fixed, dearest first.

    across: `game`, `agent`, `regime` or a further column.
    interval: `std`, `iqm` or `t`. The default is the authors': `std` across games, and otherwise `iqm`.
    reference: the scores that count as 0 and 1 in each game, as a dict of pairs or a file.
    shuffles: for the noise floor, which 0 leaves out.

    What cannot be compared has NaN, with the reason in `note`. docs/thc.md explains every column.
    """
    study = _Study(table, across, interval, reference)
    rows = [key | _measure(study, rows, shuffles, seed) for key, rows in study.comparisons()]
    report = pd.DataFrame(rows, columns=[*study.fixed, "hyperparameter", *MEASURES])
    report = report.astype(dict.fromkeys(MEASURES[:8], float) | dict.fromkeys(MEASURES[8:11], "Int64"))
    report = report.sort_values("cost", ascending=False, kind="stable", ignore_index=True)
    report.attrs = table.attrs | {"notes": study.notes, "across": study.across, "interval": KINDS[study.kind]}
    return report


def _measure(study: _Study, rows: pd.DataFrame, shuffles: int, seed: int) -> dict[str, Any]:
    try:
        compared = cube(rows, study.across)
    except IncomparableError as reason:
        return {"note": f"not comparable: {reason}"}
    scores = compared.scores
    centre, low, high = intervals(scores, study.kind, seed=seed)
    ranks = interval_ranks(low, high)
    floor = cached_noise_floor(scores, study.kind, shuffles, seed) if shuffles else (np.nan, np.nan)
    measures = (
        *(float(thc_score(ranks)), *floor, pairwise_thc(ranks), kendall_w(centre), *retuning_cost(scores, seed=seed)),
        *(len(compared.values), len(compared.settings), compared.seeds, "; ".join(compared.notes)),
    )
    return dict(zip(MEASURES, measures, strict=True))


def rank_table(
    table: pd.DataFrame,
    across: str = "game",
    *,
    interval: str | None = None,
    reference: Reference = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The ranks behind `thc`, with their intervals of normalised scores: a row for each setting and value."""
    study, parts = _Study(table, across, interval, reference), []
    for key, rows in study.comparisons():
        try:
            compared = cube(rows, study.across)
        except IncomparableError:
            continue
        centre, low, high = intervals(compared.scores, study.kind, seed=seed)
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
    fixed = [column for column in held_fixed(report) if not report[column].isin(["all", ""]).all()]
    named = [column for column in fixed if column in ("agent", "regime")]
    sweeps = report.groupby([*named, "hyperparameter"])
    return [column for column in fixed if column in named or sweeps[column].nunique().max() > 1]
