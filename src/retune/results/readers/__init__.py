"""The readers, in one list for files and one for the folders that runs log to. None unpickles or runs anything."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from tqdm.auto import tqdm

from retune.errors import DataError, some
from retune.notes import Kind, note_on
from retune.results.model import About
from retune.results.readers import baselines3, hydra, layouts, ray, scores, tables, tensorboard
from retune.results.readers.files import UnreadableError, check_rows, unpacked
from retune.results.readers.found import Found, Log, Table
from retune.results.schema import LayoutError, Options

# By the file's suffix, under any .gz. Other files are read as delimited text, if the user names them.
FILES: dict[str, Callable[[Path, Options], pd.DataFrame]] = {
    ".json": scores.read_json,
    ".jsonl": scores.read_json_lines,
    ".npz": scores.read_npz,
    **dict.fromkeys([".parquet", ".pq"], tables.read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], tables.read_workbook),
    **dict.fromkeys([".csv", ".tsv", ".txt"], tables.read_text),
}
# The first that recognises a folder, by the names in it, reads it as one run.
FOLDERS = [ray, baselines3, tensorboard]


def read(sources: list[Path], frames: list[pd.DataFrame], options: Options) -> Found:
    """A run's path is taken from the one folder that is named, or else from the folder that holds all the sources."""
    found = Found(some([source.resolve().name for source in sources], 3))
    for frame in frames:
        found.tables.append(layouts.as_table(frame, About.of(frame).source, About.of(frame), options))
    sources = [Path(os.path.normpath(source.absolute())) for source in sources]
    sources = list(dict.fromkeys(source.parent if "tfevents" in source.name else source for source in sources))
    for source in sources:
        if not source.exists():
            raise DataError(f"There is no file or folder {source}. A source is also `published` or `bundled`.")
        root = Path(os.path.commonpath([one.parent for one in sources]))
        if source.is_file():
            _read_file(source, _name(source, root), options, found, named=True)
        else:
            _read_folder(source, source if len(sources) == 1 else root, options, found)
    check_rows(sum(len(table.cells) for table in found.tables))
    return replace(found, tables=_alike_together(found.tables))


def _name(path: Path, root: Path) -> str:
    return path.name if path == root else path.relative_to(root).as_posix()


def _read_file(file: Path, path: str, options: Options, found: Found, *, named: bool) -> None:
    with unpacked(file) as plain:
        if plain.name.endswith("monitor.csv"):
            found.logs.append(replace(baselines3.read_monitors([plain]), path=path))
            return
        frame = FILES.get(plain.suffix.lower(), tables.read_text)(plain, options)
        about = About.of(frame, source=path)
        table = layouts.as_table(frame, path, about, options)
        found.tables.append(replace(hydra.with_overrides(table, file.parent), named=named))


def _look_through(source: Path) -> Iterator[tuple[Any, Path, list[Path]]]:
    """Each folder, with the reader that recognises it, if one does, and its files."""
    for name, inner, names in os.walk(source):
        folder = Path(name)
        reader = next((reader for reader in FOLDERS if reader.recognises(folder, names)), None)
        own = reader.own_folders(folder, inner) if reader else []
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in own)
        yield reader, folder, [folder / name for name in sorted(names) if name[0] not in ".~"]


def _holds_results(file: Path) -> bool:
    return Path(file.name.lower().removesuffix(".gz")).suffix in FILES


def _wanted(source: Path, root: Path, options: Options) -> tuple[list[tuple[Any, Path, str]], list[str]]:
    """The logs and files to read, each with its reader and its path, and a note on those that are passed over."""
    logs, files, others = [], [], []
    for reader, folder, own in _look_through(source):
        if not options.path:
            if reader:
                logs.append((reader, folder, _name(folder, root)))
            else:
                files += [(None, file, _name(file, root)) for file in own if _holds_results(file)]
            continue
        fitting = [path for path in [folder, *own] if options.in_path(_name(path, root)) is not None]
        logged = [path for path in fitting if path == folder or "tfevents" in path.name or "monitor.csv" in path.name]
        if reader and logged:
            logs.append((reader, folder, _name(logged[0], root)))
        elif plain := [(None, file, _name(file, root)) for file in fitting if file != folder]:
            files += plain
        elif reader or any(map(_holds_results, own)):
            others.append(_name(folder if reader else next(filter(_holds_results, own)), root))
    if options.path:
        if not logs + files:
            raise DataError(f"No path in {source} fits the pattern {options.path}. It has {some(others, 3) or 'none'}.")
        return logs + files, note_on(Kind.UNMATCHED, others)
    return logs or files, note_on(Kind.BESIDE_LOGS, [path for _, _, path in files] if logs else [])


def _read_folder(source: Path, root: Path, options: Options, found: Found) -> None:
    """A log or a file that cannot be read costs only itself."""
    wanted, notes = _wanted(source, root, options)
    before, unread = len(found.logs) + len(found.tables), []
    for reader, place, path in tqdm(wanted, "Reading", unit=" runs", delay=1, mininterval=1, leave=False):
        try:
            if reader is None:
                _read_file(place, path, options, found, named=False)
                continue
            with unpacked(place):
                log: Log | None = reader.read(place, options)
                if log:
                    found.logs.append(replace(log, path=path, fields=hydra.overrides(place) | log.fields))
        except (LayoutError, UnreadableError) as error:
            unread.append((path, error))
    if len(found.logs) + len(found.tables) == before:
        if unread:
            raise unread[0][1]
        raise LayoutError(f"{source} has no finished run, and no logs or results files that retune reads")
    found.notes += notes + note_on(Kind.UNREAD, [f"{path} ({error.why})" for path, error in unread])


def _alike_together(read: list[Table]) -> list[Table]:
    alike: defaultdict[object, list[Table]] = defaultdict(list)
    for number, table in enumerate(read):
        alike[number if "hyperparameter" in table.cells else tuple(table.cells.dtypes.items())].append(table)
    return [_stacked(group) for group in alike.values()]


def _stacked(group: list[Table]) -> Table:
    if len(group) == 1:
        return group[0]
    notes = [note for table in group for note in table.about.notes]
    return replace(
        group[0],
        cells=pd.concat([table.cells for table in group], ignore_index=True),
        rows=np.concatenate([table.rows for table in group]),
        paths=union_categoricals([table.paths for table in group]),
        about=About(some(dict.fromkeys(table.about.source for table in group), 3), notes=notes),
    )


def size_of(source: Path) -> int:
    """The bytes that reading a source may take in."""
    if source.is_file():
        return source.stat().st_size
    files = [file for _, _, own in _look_through(source) for file in own]
    return sum(file.stat().st_size for file in files if _holds_results(file) or "tfevents" in file.name)


def reads(source: Path, file: Path) -> bool:
    """Whether writing a file would replace a source, or a file that a folder is read from."""
    if not (source.exists() and file.exists()):
        return False
    if not source.is_dir():
        return source.samefile(file)
    if source.resolve() not in file.resolve().parents:
        return False
    has_logs = any(reader for reader, _, _ in _look_through(source))
    return file.name.endswith(("monitor.csv", "progress.csv")) or not has_logs
