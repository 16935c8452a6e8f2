"""From a CSV or Parquet file to its cells. The frame's index is the row's number in the file."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from retune.errors import DataError, some
from retune.results.names import meaning
from retune.spelling import fold

MOST_ROWS = 20_000_000
MOST_BYTES = 4_000_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines


def read_file(path: Path, mapped: Mapping[str, str]) -> pd.DataFrame:
    try:
        if path.suffix.lower() in {".xlsx", ".xls", ".ods", ".json", ".gz", ".zip", ".pickle", ".pkl"}:
            raise DataError("save it as CSV or Parquet")
        if path.stat().st_size > MOST_BYTES:
            raise DataError(f"it is larger than the limit of {MOST_BYTES / 1e9:.0f} GB")
        frame = _read_parquet(path) if path.suffix.lower() in {".parquet", ".pq"} else _read_csv(path, mapped)
    except UnicodeDecodeError:
        raise DataError(f"Cannot read {path}: it is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except (DataError, OSError, pa.ArrowException, csv.Error) as error:
        raise DataError(f"Cannot read {path}: {error}") from None
    frame.attrs = {"source": path.name} | frame.attrs
    return frame


def _check_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise DataError(f"it has more rows than the limit of {MOST_ROWS:,}. Keep fewer iterations of each run.")


def _read_parquet(path: Path) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(path)
    _check_rows(file.metadata.num_rows)
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame.index += 1
    return frame


def _find_header(path: Path, mapped: Mapping[str, str]) -> tuple[int, str, list[str]]:
    """The line number, separator and names of the header: the line that names most columns that we know."""
    with path.open(encoding="utf-8-sig") as file:
        lines = [file.readline(1 << 20) for _ in range(_HEADER_WITHIN)]
    theirs = {fold(name) for name in mapped.values()}
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for (number, line), separator in itertools.product(enumerate(lines, 1), _SEPARATORS)
        if line.strip()
    ]
    if not candidates:
        raise DataError("it is empty")
    return max(candidates, key=lambda c: (len({n for n in c[2] if meaning(n) or fold(n) in theirs}), len(c[2]), -c[0]))


def _read_csv(path: Path, mapped: Mapping[str, str]) -> pd.DataFrame:
    header, separator, names = _find_header(path, mapped)
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"the header names {some(repeated)} twice")
    # Scores seldom repeat, so they stay plain text. Every other column is kept as a dictionary of its entries.
    plain = [name for name in names if meaning(name) == "score" or fold(name) == fold(mapped.get("score"))]
    with path.open("rb") as file:
        _check_rows(sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b"")) - header)

    skipped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if re.fullmatch(rf"[\s{re.escape(separator)}]*|#.*", row.text):
            skipped.append(row.number)
        else:
            ragged.append(row)
        return "error" if ragged else "skip"

    try:
        cells = pyarrow.csv.read_csv(
            pa.input_stream(path, compression=None),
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
    frame = cells.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
    numbers = np.arange(len(frame) + len(skipped)) + header + 1
    frame.index = np.delete(numbers, np.array(skipped, int) - header - 1)
    return frame
