"""Opening a user's file, within the limits that a laptop with 16 GB of memory can meet."""

import csv
import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml
from bs4 import UnicodeDammit
from python_calamine import CalamineError

from retune.errors import DataError
from retune.results.schema import AmbiguousError, LayoutError

MOST_ROWS = 20_000_000
MOST_RUNS = 5_000_000
MOST_BYTES = 2_000_000_000
MOST_NESTED_BYTES = 400_000_000  # of JSON or a workbook, whose every cell becomes a Python object
_NESTED = {".json", ".jsonl", ".xlsx", ".xlsm", ".xls", ".ods"}
_BROKEN = (OSError, ValueError, TypeError, KeyError, EOFError, csv.Error, zlib.error, zipfile.BadZipFile)
_BROKEN_BY_LIBRARY = (pa.ArrowException, CalamineError, yaml.YAMLError)


class UnreadableError(DataError):
    def __init__(self, path: Path, why: str) -> None:
        super().__init__(f"Cannot read {path}: {why}")
        self.why = why


def check_bytes(count: int, path: Path) -> None:
    limit = MOST_NESTED_BYTES if path.suffix.lower() in _NESTED else MOST_BYTES
    if count > limit:
        raise DataError(f"{path.name} is, or unpacks to, more than the limit of {limit:,} bytes.")


def check_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise DataError(f"These results have more rows than the limit of {MOST_ROWS:,}. Keep fewer points of each run.")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or what a .gz unpacks to. An error in reading it names the file."""
    try:
        if path.suffix.lower() in {".pickle", ".pkl", ".npy", ".zip", ".pt", ".db"} and path.is_file():
            raise LayoutError("retune opens no pickle, archive, database or bare array")
        check_bytes(path.stat().st_size, path)
        with tempfile.TemporaryDirectory() as scratch:
            plain = _gunzipped(path, Path(scratch, path.stem)) if path.suffix.lower() == ".gz" else path
            if plain.suffix.lower() in {".xlsx", ".xlsm", ".ods", ".npz"}:
                with zipfile.ZipFile(plain) as archive:
                    check_bytes(sum(member.file_size for member in archive.infolist()), plain)
            yield plain
    except (AmbiguousError, MemoryError):
        raise
    except LayoutError as error:
        raise LayoutError(error.why, path) from None
    except _BROKEN + _BROKEN_BY_LIBRARY as error:
        raise UnreadableError(path, str(error)) from None


def _gunzipped(path: Path, plain: Path) -> Path:
    with gzip.open(path) as packed, plain.open("wb") as file:
        while block := packed.read(1 << 24):
            check_bytes(file.tell() + len(block), plain)
            file.write(block)
    return plain


def text_of(path: Path) -> str:
    """By its byte-order mark, else as UTF-8, else as Excel on Windows saves it."""
    check_bytes(path.stat().st_size, path)
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def whole_lines(path: Path) -> tuple[str, bool]:
    """A log's text, and whether it had half a line after that, as a run that is killed may leave."""
    text, _, rest = text_of(path).rpartition("\n")
    return text, bool(rest.strip())


def yaml_as_text(text: str) -> Any:
    """The base loader runs no tag, and leaves every entry as text. It reads JSON and Python's dicts too."""
    return yaml.load(text, yaml.CBaseLoader)
