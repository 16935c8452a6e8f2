"""A results table as the statistics take it: normalised final scores, split into the comparisons across one column."""

from collections.abc import Iterator

import pandas as pd

from retune.errors import DataError, did_you_mean, some
from retune.notes import Kind, note_on
from retune.results.infer.names import meaning, parameter_name
from retune.results.infer.parameters import is_length
from retune.results.model import ORIGIN, About, bare
from retune.results.normalise import Reference, scale_for
from retune.results.table import final_scores, first_and_last, further_columns, noun_for, one_kind, ordered_groups


class Study:
    """With `over_grid`, a grid's other hyper-parameters are not held fixed, and are listed in `others`.

    The length of a run is then no hyper-parameter, and is always held fixed.
    """

    def __init__(
        self, table: pd.DataFrame, across: str, reference: Reference, normalise: str, *, over_grid: bool = False
    ) -> None:
        self.columns = columns = ["game", "agent", "regime", *further_columns(table)]
        self.across = across if across in columns else meaning(across.removesuffix("s")) or parameter_name(across)
        if self.across not in columns:
            raise DataError(f"across: {across!r} is not one of {some(columns, 20)}.{did_you_mean(across, columns)}")
        table = first_and_last(table)
        finals = final_scores(table)
        self.scale = scale_for(table, reference, normalise)
        self.rows = bare(self.scale(finals))
        self.about = About.of(finals).noting(
            self.scale.note, across=self.across, noun=noun_for(finals, self.across), scale=self.scale.name
        )

        self.fixed = [column for column in columns if column not in ("game", self.across)]
        own = [column for column in self.fixed if self._belongs_to_setting(column)]
        self.notes = note_on(Kind.ALSO_DIFFER, own, across=self.across)  # beyond those that the table came with
        self.lengths, self.others = list[str](), list[str]()
        if over_grid:
            sweeps = dict(list(self.rows.groupby("hyperparameter")))
            self.lengths = [name for name, rows in sweeps.items() if is_length(name, rows["value"], rows["step"])]
            self.others = [name for name in self.fixed if name in sweeps and name not in own + self.lengths]
        self.fixed = [column for column in self.fixed if column not in own + self.others]

    def _belongs_to_setting(self, column: str) -> bool:
        """An agent or a regime may bring its own value of a parameter, as DER brings its target period."""
        if self.across not in ("agent", "regime") or column in ("agent", "regime", "revision", "protocol"):
            return False
        rows = self.rows if column in ORIGIN else self.rows[self.rows[column] != ""]
        return rows.groupby(self.across)[column].nunique().max() == 1 and rows[column].nunique() > 1

    def comparisons(self) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
        keys = [*self.fixed, "hyperparameter"]
        for key, rows in ordered_groups(self.rows, keys):
            if key[-1] not in (self.across, *self.lengths):
                one_kind(rows)
                yield dict(zip(keys, key, strict=True)), rows

    def described(self, result: pd.DataFrame, **asked: object) -> pd.DataFrame:
        return self.about.noting(*self.notes, notes=self.notes, **asked).on(result)
