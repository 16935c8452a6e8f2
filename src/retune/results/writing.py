"""Writing tables, so that a spreadsheet shows users' text as text."""

from pathlib import Path

import pandas as pd

from retune.errors import DataError
from retune.files import atomic
from retune.spelling import number


def _as_text(cell: object) -> object:
    formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) and number(cell) is None
    return f"'{cell}" if formula else cell


def sheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """Put a quote before text that a spreadsheet would run as a formula. Reading the file takes it off again."""
    safe = frame.rename(columns=_as_text)
    for name in safe.select_dtypes(object):
        if changed := {cell: text for cell in safe[name].unique() if (text := _as_text(cell)) is not cell}:
            safe[name] = safe[name].replace(changed)
    return safe


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in {".csv", ".parquet"}:
        raise DataError(f"{path}: a table is written as .csv or .parquet")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    check_suffix(path)
    with atomic(path) as scratch:
        if path.suffix.lower() == ".csv":
            sheet_safe(frame).to_csv(scratch, index=False)
        else:
            frame.to_parquet(scratch, index=False)
