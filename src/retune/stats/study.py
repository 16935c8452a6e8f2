"""A table's normalised final scores, split into the comparisons across one column."""

from collections.abc import Iterator

import pandas as pd

from retune.errors import DataError, nearest, some
from retune.results.names import meaning, parameter_name
from retune.results.normalise import Reference, scale_for
from retune.results.table import ORIGIN, final_scores, further_columns, one_kind, ordered_groups


class Study:
    """With `over_grid`, a grid's other hyper-parameters are not held fixed, and are listed in `averaged`."""

    def __init__(
        self, table: pd.DataFrame, across: str, reference: Reference, normalise: str, *, over_grid: bool = False
    ) -> None:
        columns = ["game", "agent", "regime", *further_columns(table)]
        self.across = across if across in columns else meaning(across.removesuffix("s")) or parameter_name(across)
        if self.across not in columns:
            raise DataError(
                f"across: {across!r} is not one of {some(columns, 20)}. Did you mean {nearest(across, columns)}?"
            )
        finals = final_scores(table)
        self.scale = scale_for(finals, reference, normalise)
        self.notes = [*finals.attrs.get("notes", []), self.scale.note]
        self.rows = self.scale(finals)
        self.rows.attrs = {}  # pandas would copy them for every group

        self.fixed = [column for column in columns if column not in ("game", self.across)]
        if own := [column for column in self.fixed if self._belongs_to_setting(column)]:
            self.notes.append(f"The {self.across}s also differ in {some(own)}.")
        swept = set(self.rows["hyperparameter"].unique()) if over_grid else set()
        self.averaged = [column for column in self.fixed if column in swept and column not in own]
        self.fixed = [column for column in self.fixed if column not in own + self.averaged]

    def _belongs_to_setting(self, column: str) -> bool:
        """An agent or a regime may bring its own value of a parameter, as DER brings its target period."""
        if self.across not in ("agent", "regime") or column in ("agent", "regime"):
            return False
        rows = self.rows if column in ORIGIN else self.rows[self.rows[column] != ""]
        own = rows.groupby(self.across)[column].nunique().max() == 1 and rows[column].nunique() > 1
        return own and (column not in ORIGIN or column == "code")

    def comparisons(self) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
        keys = [*self.fixed, "hyperparameter"]
        for key, rows in ordered_groups(self.rows, keys):
            if key[-1] != self.across:
                one_kind(rows)
                yield dict(zip(keys, key, strict=True)), rows
