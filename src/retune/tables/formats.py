"""Writing tables, so that a spreadsheet, Markdown and LaTeX all show users' text as text."""

import json
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from pylatexenc.latexencode import unicode_to_latex

from retune.errors import DataError
from retune.files import atomic
from retune.results.table import with_plain_text
from retune.spelling import number

_LONGEST_LINE = 28  # letters. In LaTeX, a column with a longer cell wraps
_ROWS_AT_ONCE = 1 << 20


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
            sheet_safe(with_plain_text(frame)).to_csv(scratch, index=False)
        else:
            _write_parquet(frame, scratch)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """Categories are stored as plain text, some rows at a time."""
    schema = pa.Table.from_pandas(with_plain_text(frame.head(_ROWS_AT_ONCE // 100)), preserve_index=False).schema
    schema = schema.with_metadata(schema.metadata | {b"PANDAS_ATTRS": json.dumps(frame.attrs)})
    text = [field.name for field in schema if field.type == pa.string()]
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=text, write_statistics=False) as writer:
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            rows = pa.Table.from_pandas(frame.iloc[start : start + _ROWS_AT_ONCE], preserve_index=False)
            writer.write_table(rows.cast(schema))


def _numeric(cells: pd.Series) -> bool:
    return bool(cells.str.match(r"-?\d|-?$").all()) and cells.name not in ("default", "best", "regime", "retune in")


def as_plain(table: pd.DataFrame) -> str:
    """A table of text in aligned columns."""
    columns = []
    for name, cells in table.items():
        width = max(map(len, [name, *cells]))
        columns.append([f"{cell:{'>' if _numeric(cells) else '<'}{width}}" for cell in (name, "-" * width, *cells)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def as_markdown(table: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        return (
            "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(cell.split())) for cell in cells) + " |"
        )

    rule = ["---:" if _numeric(cells) else "---" for _, cells in table.items()]
    return "\n".join([line(list(table)), line(rule), *map(line, table.to_numpy().tolist())])


def as_latex(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package. Some letters, such as ą, also need the T1 font encoding."""
    sides = "".join(_side(cells) for _, cells in table.items())
    body = [r"\toprule", _latex_row(list(table)), r"\midrule", *map(_latex_row, table.to_numpy().tolist())]
    return "\n".join([rf"\begin{{tabular}}{{{sides}}}", *body, r"\bottomrule", r"\end{tabular}"])


def _side(cells: pd.Series) -> str:
    if cells.str.len().max() > _LONGEST_LINE:
        return r"p{0.2\linewidth}"
    return "r" if _numeric(cells) else "l"


def _latex_row(cells: list[str]) -> str:
    texts = []
    for cell in cells:
        text = unicode_to_latex(" ".join(cell.split()), unknown_char_policy="unihex", unknown_char_warning=False)
        texts.append(re.sub(r"(?:^|(?<=[ (]))-(?=\d)", "$-$", text).replace("|", r"\textbar{}"))
    if cells[0].startswith(("[", "*")):  # it would belong to the last line's end
        texts[0] = "{}" + texts[0]
    return " & ".join(texts) + r" \\"
