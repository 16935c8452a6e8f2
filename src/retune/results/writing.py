"""Writing tables, so that a spreadsheet, Markdown and LaTeX all show users' text as text."""

import re
from pathlib import Path

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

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


def _numeric(cells: pd.Series) -> bool:
    return bool(cells.str.match(r"-?\d|-$").all()) and cells.name not in ("default", "best", "regime")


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

    def line(cells: list[str]) -> str:
        texts = (
            unicode_to_latex(" ".join(cell.split()), unknown_char_policy="unihex", unknown_char_warning=False)
            for cell in cells
        )
        texts = (re.sub(r"(?:^|(?<=[ (]))-(?=\d)", "$-$", text).replace("|", r"\textbar{}") for text in texts)
        return (
            "{}" * cells[0].startswith(("[", "*")) + " & ".join(texts) + r" \\"
        )  # or it would belong to the last line's end

    sides = "".join("r" if _numeric(cells) else "l" for _, cells in table.items())
    body = [r"\toprule", line(list(table)), r"\midrule", *map(line, table.to_numpy().tolist()), r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{sides}}}", *body, r"\end{tabular}"])
