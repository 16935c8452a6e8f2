"""From delimited text, a workbook or Parquet to its cells. The frame's index is the row's number in the file."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from retune.errors import some
from retune.notes import Kind, note_on
from retune.results.infer.names import LEAST_SURE, meaning, role
from retune.results.model import About
from retune.results.readers.files import check_bytes, check_rows, text_of, unpacked
from retune.results.schema import Options
from retune.spelling import fold, number

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines


def read_table(path: Path) -> pd.DataFrame:
    """A plain table, such as one of reference scores."""
    with unpacked(path) as plain:
        return {".parquet": read_parquet, ".xlsx": read_workbook}.get(plain.suffix.lower(), read_text)(plain, Options())


def read_parquet(path: Path, _options: Options) -> pd.DataFrame:
    metadata = pyarrow.parquet.ParquetFile(path).metadata
    check_rows(metadata.num_rows)
    check_bytes(sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)), path)
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame.index += 1
    return frame


def _as_header(cells: Iterable[str], options: Options) -> tuple[int, int]:
    """How much a row looks like the header: the columns that we know, and then the words that it has."""
    told, cells = {fold(name) for name in options.columns.values()}, [cell.strip() for cell in cells if cell.strip()]
    known = {cell for cell in cells if fold(cell) in told or (meaning(cell) and role(cell) != ("score", LEAST_SURE))}
    return len(known), sum(number(cell) is None and "±" not in cell for cell in cells)


def _names(cells: Iterable[str]) -> list[str]:
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(cells)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the header names {some(repeated)} twice")
    return names


def read_workbook(path: Path, options: Options) -> pd.DataFrame:
    """The sheets that have the likeliest header. If there are several, the column `sheet` tells them apart."""
    found = {}
    sheets = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False, engine="calamine")
    for name, sheet in sheets.items():
        if rows := sheet.head(_HEADER_WITHIN).to_numpy().tolist():
            top = max(range(len(rows)), key=lambda at: _as_header(rows[at], options))
            found[name] = sheet[top + 1 :].set_axis(_names(rows[top]), axis=1).rename(index=lambda at: at + 1)
    if not found:
        raise ValueError("it is empty")
    frame = max(found.values(), key=lambda sheet: (_as_header(sheet.columns, options)[0], len(sheet)))
    alike = {name: sheet for name, sheet in found.items() if set(sheet) == set(frame)}
    if len(alike) > 1:
        frame = pd.concat([sheet.assign(sheet=name) for name, sheet in alike.items()])
    return About(path.name, notes=note_on(Kind.OTHER_SHEETS, [name for name in found if name not in alike])).on(frame)


def _find_header(text: str, options: Options) -> tuple[int, str, list[str]]:
    """The line number, separator and names of the header."""
    lines = itertools.islice(io.StringIO(text[: 1 << 22], newline=None), _HEADER_WITHIN)
    candidates = []
    for (at, line), separator in itertools.product(enumerate(lines, 1), _SEPARATORS):
        if line.strip():
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
            known, words = _as_header(cells, options)
            likeness = known if len(cells) > 1 else 0, len(cells), words > 1
            candidates.append((likeness, (at, separator, cells)))
    if not candidates:
        raise ValueError("it is empty")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def read_text(path: Path, options: Options) -> pd.DataFrame:
    text = text_of(path)
    header, separator, cells = _find_header(text, options)
    names, unended = _names(cells), text[text.rfind("\n") + 1 :]
    check_rows(text.count("\n") - header)
    content = pa.BufferReader(text.encode())
    del text

    skipped, ragged, cut = list[int](), list[pyarrow.csv.InvalidRow](), []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text == unended and row.actual_columns < len(names) and row.text.strip():
            cut.append(path.name)
        elif not re.fullmatch(rf"[\s{re.escape(separator)}]*|#.*", row.text):
            ragged.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            content,
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=header, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise ValueError(
            f"row {ragged[0].number} has {ragged[0].actual_columns} cells, and the header {len(names)}"
        ) from None
    frame = table.to_pandas(types_mapper={pa.large_string(): pd.StringDtype("pyarrow")}.get)
    numbers = np.arange(header + 1, header + 1 + len(frame) + len(skipped))
    frame.index = np.delete(numbers, np.array(skipped, int) - header - 1)
    return About(path.name, notes=note_on(Kind.HALF_WRITTEN, cut)).on(frame)
