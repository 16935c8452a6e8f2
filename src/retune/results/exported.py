"""A results table that retune wrote, which is taken as it is."""

import pandas as pd

from retune.errors import DataError
from retune.notes import Kind, note_on
from retune.results.cells import RowError, flags, labels, numbers
from retune.results.groups import count, groups
from retune.results.readers.found import Table
from retune.results.schema import Options
from retune.results.table import COLUMNS, MARKS, OPTIONAL_MARKS, arranged
from retune.spelling import label


def is_exported(cells: pd.DataFrame) -> bool:
    return set(COLUMNS + MARKS) <= set(cells)


def exported_table(file: Table, options: Options) -> pd.DataFrame:
    cells = file.cells.drop(columns=[name for name in file.cells if name in options.ignore or "Unnamed: " in name])
    try:
        table = pd.DataFrame({name: _column(name, column) for name, column in cells.items()}, copy=False)
        for name in ("seed", "iteration"):
            if table[name].hasnans:
                raise RowError(table[name].isna().idxmax(), f"the {name} is empty")
        point = [table[name] for name in table if name not in ("step", "score", "is_default", "diverged")]
        if count(*point) < len(table):
            raise RowError(pd.Series(groups(*point)).duplicated().idxmax(), "it is a duplicate of an earlier row")
    except RowError as error:
        raise DataError(f"{file.place(error.position)}: {error}.") from None
    if options.lower_is_better is not None:
        table["lower_is_better"] = options.lower_is_better
    about = file.about
    if options.scores:
        kinds = table["score_kind"].astype(object).replace("unstated", options.scores)
        if not (kinds == options.scores).any():
            raise DataError(f"These results have no {options.scores} returns.")
        about = about.noting(*note_on(Kind.OTHER_KIND, kinds[kinds != options.scores].unique()))
        table = table[kinds == options.scores].assign(score_kind=options.scores)
    if table["score"].hasnans:
        table = table[table["score"].notna()]
    types = {"seed": "int64", "iteration": "int64", "step": "Int64" if table["step"].hasnans else "int64"}
    return arranged(table.astype(types, copy=False), about)


def _column(name: str, cells: pd.Series) -> pd.Series:
    if name in ("seed", "iteration", "step", "score"):
        return numbers(cells, name)
    if name in ("is_default", "diverged", *OPTIONAL_MARKS):
        return flags(cells)
    if name == "value":
        return labels(cells, lambda text: label(text) or "none")
    return labels(cells, str if name in ("agent", "game", "hyperparameter", "code") else label)
