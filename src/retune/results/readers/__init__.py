"""The readers, in one list for files and one for the folders that runs log to. None unpickles or runs anything."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from retune.errors import DataError
from retune.results.options import Options
from retune.results.readers import baselines3, layouts, ray, scores, tables, tensorboard
from retune.results.readers.log import Log, counted, fields_in_path

# By the file's suffix, under any .gz. Other files are read as delimited text.
FILES: dict[str, Callable[[Path, Options], pd.DataFrame]] = {
    ".json": scores.read_json,
    ".jsonl": scores.read_json_lines,
    ".npz": scores.read_npz,
    **dict.fromkeys([".parquet", ".pq"], tables.read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], tables.read_workbook),
    **dict.fromkeys([".csv", ".tsv"], tables.read_text),
}
# The first that recognises a folder, by the names in it, reads it as one run.
FOLDERS = [ray, baselines3, tensorboard]


def read_file(path: Path, options: Options) -> pd.DataFrame:
    """A file's cells. The index is the row's number in the file."""
    with tables.unpacked(path) as plain:
        if plain.name.endswith("monitor.csv"):
            frame = baselines3.read_monitors([plain])
        else:
            frame = layouts.as_rows(FILES.get(plain.suffix.lower(), tables.read_text)(plain, options), plain, options)
    frame.attrs = {"source": path.name} | frame.attrs
    return frame


def reads(source: Path, file: Path) -> bool:
    """Whether writing a file would replace a source, or a file that a folder is read from."""
    if not (source.exists() and file.exists()):
        return False
    if not source.is_dir():
        return source.samefile(file)
    logged = file.name.endswith(("monitor.csv", "progress.csv"))
    runs, files = _look_through(source)
    return source.resolve() in file.resolve().parents and (logged or (not runs and any(map(file.samefile, files))))


def _look_through(root: Path) -> tuple[list[tuple[Any, Path]], list[Path]]:
    """Each run's folder with its reader, and the results files."""
    runs, files = [], []
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        if reader := next((reader for reader in FOLDERS if reader.recognises(Path(folder), names)), None):
            runs.append((reader, Path(folder)))
            inner.clear()
        files += [
            Path(folder, n)
            for n in sorted(names)
            if n[0] not in ".~" and Path(n.lower().removesuffix(".gz")).suffix in FILES
        ]
    return runs, files


def read_folder(root: Path, options: Options) -> tuple[list[Log], list[Path]]:
    """The runs that are logged under a folder or, if there are none, the results files in it."""
    runs, files = _look_through(root)
    logs, numbered = [], counted(Path(_name(run, root)) for _, run in runs)
    for reader, run in tqdm(runs, "Reading", unit=" runs", delay=1, mininterval=1, leave=False):
        try:
            log = reader.read(run, options)
        except (OSError, ValueError, KeyError) as error:
            raise DataError(f"Cannot read {run}: {error}") from None
        log.name = _name(run, root)
        log.fields = fields_in_path(Path(log.name), log.fields, Path(log.name) in numbered) | log.fields
        logs.append(log)
    return logs, files


def _name(run: Path, root: Path) -> str:
    return str(run.relative_to(root)) if run != root else run.resolve().name
