"""From delimited text, a workbook or Parquet to its cells. The frame's index is the row's number in the file."""

import csv
import gzip
import io
import itertools
import re
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from bs4 import UnicodeDammit
from python_calamine import CalamineError

from retune.errors import DataError, some
from retune.results.names import meaning, role
from retune.results.options import AmbiguousError, Options
from retune.spelling import fold, number

MOST_ROWS = 20_000_000
MOST_BYTES = 4_000_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_UNREADABLE = (
    DataError,
    OSError,
    ValueError,
    TypeError,
    EOFError,
    csv.Error,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


def _check_bytes(count: int) -> None:
    if count > MOST_BYTES:
        raise DataError(f"it is, or unpacks to, more than the limit of {MOST_BYTES:,} bytes")


def check_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise DataError(f"it has more rows than the limit of {MOST_ROWS:,}. Keep fewer iterations of each run.")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or what a .gz unpacks to, within the size limit. An error in reading it names the file."""
    try:
        if path.suffix.lower() in {".pickle", ".pkl", ".npy", ".zip", ".pt", ".db"}:
            raise DataError("retune opens no pickle, archive, database or bare array. Save it as CSV, JSON or npz.")
        _check_bytes(path.stat().st_size)
        with tempfile.TemporaryDirectory() as scratch:
            plain = path
            if path.suffix.lower() == ".gz":
                with gzip.open(path) as packed, (plain := Path(scratch, path.stem)).open("wb") as file:
                    while block := packed.read(1 << 24):
                        _check_bytes(file.tell() + len(block))
                        file.write(block)
            if plain.suffix.lower() in {".xlsx", ".xlsm", ".ods", ".npz"}:
                with zipfile.ZipFile(plain) as archive:
                    _check_bytes(sum(member.file_size for member in archive.infolist()))
            yield plain
    except AmbiguousError:
        raise
    except _UNREADABLE as error:
        raise DataError(f"Cannot read {path}: {error}") from None


def text_of(path: Path) -> str:
    """By its byte-order mark, else as UTF-8, else as Excel on Windows saves it."""
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_table(path: Path) -> pd.DataFrame:
    """A plain table, such as one of reference scores."""
    with unpacked(path) as plain:
        return {".parquet": read_parquet, ".xlsx": read_workbook}.get(plain.suffix.lower(), read_text)(plain, Options())


def read_parquet(path: Path, _options: Options) -> pd.DataFrame:
    metadata = pyarrow.parquet.ParquetFile(path).metadata
    check_rows(metadata.num_rows)
    _check_bytes(sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)))
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame.index += 1
    return frame


def _as_header(cells: Iterable[str], options: Options) -> tuple[int, int]:
    """How much a row looks like the header: the columns that we know, and then the words that it has."""
    theirs, cells = {fold(name) for name in options.columns.values()}, [cell.strip() for cell in cells]
    known = {
        cell for cell in cells if (meaning(cell) and role(cell) != ("score", 3)) or (cell and fold(cell) in theirs)
    }
    return len(known), sum(bool(cell) and number(cell) is None and "±" not in cell for cell in cells)


def _names(cells: Iterable[str]) -> list[str]:
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(cells)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"the header names {some(repeated)} twice")
    return names


def read_workbook(path: Path, options: Options) -> pd.DataFrame:
    """The sheets that have the likeliest header. If there are several, the column `sheet` tells them apart."""
    found = {}
    for name, sheet in pd.read_excel(
        path, None, header=None, dtype=str, keep_default_na=False, engine="calamine"
    ).items():
        if rows := sheet.head(_HEADER_WITHIN).to_numpy().tolist():
            top = max(range(len(rows)), key=lambda at: (*_as_header(rows[at], options), -at))
            found[name] = sheet[top + 1 :].set_axis(_names(rows[top]), axis=1).rename(index=lambda at: at + 1)
    if not found:
        raise DataError("it is empty")
    best = max(found.values(), key=lambda sheet: (_as_header(sheet.columns, options)[0], len(sheet)))
    alike = {name: sheet for name, sheet in found.items() if set(sheet) == set(best)}
    frame = (
        best if len(alike) == 1 else pd.concat([s.assign(sheet=name) for name, s in alike.items()], ignore_index=True)
    )
    if others := [name for name in found if name not in alike]:
        frame.attrs["notes"] = [f"Sheets with other columns were not read: {some(others)}."]
    return frame


def _find_header(text: str, options: Options) -> tuple[int, str, list[str]]:
    """The line number, separator and names of the header."""
    lines = itertools.islice(io.StringIO(text[: 1 << 22], newline=None), _HEADER_WITHIN)
    candidates = [
        (at, separator, next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)))
        for (at, line), separator in itertools.product(enumerate(lines, 1), _SEPARATORS)
        if line.strip()
    ]
    if not candidates:
        raise DataError("it is empty")
    return max(
        candidates,
        key=lambda c: (
            _as_header(c[2], options)[0] * (len(c[2]) > 1),
            len(c[2]),
            _as_header(c[2], options)[1] > 1,
            -c[0],
        ),
    )


def read_text(path: Path, options: Options) -> pd.DataFrame:
    text = text_of(path)
    header, separator, cells = _find_header(text, options)
    names = _names(cells)
    check_rows(text.count("\n") - header)
    content = pa.BufferReader(text.encode())
    del text
    # Scores seldom repeat, so they stay plain text. Every other column is kept as a dictionary of its entries.
    plain = [name for name in names if meaning(name) == "score" or fold(name) == fold(options.columns.get("score"))]

    skipped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if re.fullmatch(rf"[\s{re.escape(separator)}]*|#.*", row.text):
            skipped.append(row.number)
        else:
            ragged.append(row)
        return "error" if ragged else "skip"

    try:
        table = pyarrow.csv.read_csv(
            content,
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=header, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types={n: pa.string() if n in plain else pa.dictionary(pa.int32(), pa.string()) for n in names}
            ),
        )
    except pa.ArrowInvalid:
        for row in ragged:
            raise DataError(f"row {row.number} has {row.actual_columns} cells, and the header {len(names)}") from None
        raise
    frame = table.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
    numbers = np.arange(len(frame) + len(skipped)) + header + 1
    frame.index = np.delete(numbers, np.array(skipped, int) - header - 1)
    return frame
