"""Finding the finished runs of a runs folder or a sweep file, and saying what is missing from them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from retune.errors import DataError, StorageError, some
from retune.files import BUNDLED
from retune.notes import Kind, note_on
from retune.runs.description import Description, Result
from retune.runs.folder import RunFolder, run_folders
from retune.sweeps.lists import SweepList, expected_runs, sweep_lists
from retune.sweeps.plan import plan

_SWEEP_SUFFIXES = {".yaml", ".yml"}


class StoredRun(NamedTuple):
    folder: RunFolder
    description: Description
    result: Result


@dataclass(frozen=True)
class Runs:
    runs: list[StoredRun]
    failed: list[Description]
    expected: int
    source: str  # whose they are
    notes: list[str]
    confirmations: list[dict[str, Any]]
    rounds: int  # of follow-up


def holds_runs(source: str | Path) -> bool:
    path = Path(source).expanduser()
    if source == "bundled" or path.suffix.lower() in _SWEEP_SUFFIXES:
        return source == "bundled" or path.is_file()
    marks = ("train.lock", "claim.lock", "done", "episodes.csv.gz")  # other trackers write a run.json too
    folders = (file.parent for pattern in ("run.json", "*/run.json") for file in path.glob(pattern))
    return any((folder / mark).exists() for folder in folders for mark in marks) or any(path.glob("sweeps/*.json"))


def finished_runs(sources: str | Path | Sequence[str | Path], runs_dir: str | Path = "runs") -> Runs:
    """Of `bundled`, of a runs folder, of one run's folder, or of a sweep file in `runs_dir`. A copy counts once."""
    sources, notes = [sources] if isinstance(sources, str | Path) else sources, list[str]()
    folders = list(dict.fromkeys(folder for source in sources for folder in _folders(source, Path(runs_dir), notes)))
    found: dict[str, StoredRun] = {}
    failed, unfinished, unreadable, copies = list[Description](), list[str](), list[str](), list[str]()
    for folder in folders:
        if not folder.marked_done:
            unfinished.append(folder.path.name)
            if folder.failure.exists():
                with suppress(StorageError):
                    failed.append(folder.description())
            continue
        try:
            run = StoredRun(folder, *folder.open())
        except StorageError as error:
            unreadable.append(str(error).rstrip("."))
            continue
        if found.setdefault(run.description.identity, run) is not run:
            copies.append(folder.path.name)
    notes += note_on(Kind.UNFINISHED, unfinished, of=len(folders))
    notes += note_on(Kind.DAMAGED, unreadable) + note_on(Kind.COPIES, copies)
    if not found:
        rest = f", and {len(unfinished):,} unfinished" if unfinished else ""
        raise DataError(" ".join([f"{some(sources)} has no finished run{rest}.", *note_on(Kind.DAMAGED, unreadable)]))
    bundled = all(folder.path.parent == BUNDLED for folder in folders)
    whose = "the runs that come with retune" if bundled else "your runs"
    runs = list(found.values())
    follow_ups = _follow_ups(runs)
    tests = [listed.confirm.model_dump() | setting for listed, setting in follow_ups if listed.confirm]
    rounds = max((listed.round for listed, _ in follow_ups), default=0)
    return Runs(runs, failed, len(folders) - len(copies), whose, notes, tests, rounds)


def _follow_ups(runs: list[StoredRun]) -> list[tuple[SweepList, dict[str, str]]]:
    """The sweeps of these runs that `advise --next` wrote, in order, each with its agent and regime."""
    settings, found = {run.folder.path: run.description.setting for run in runs}, []
    for folder in dict.fromkeys(path.parent for path in settings):
        for path in sweep_lists(folder):
            with suppress(StorageError):  # there is a note on it already
                if (listed := SweepList.read(path)).round or listed.confirm:
                    own = {settings[folder / name][:2] for name in listed.runs if folder / name in settings}
                    found += [(listed, {"agent": agent, "regime": regime}) for agent, regime in sorted(own)]
    return sorted(found, key=lambda pair: pair[0].round)


def _folders(source: str | Path, runs_dir: Path, notes: list[str]) -> list[RunFolder]:
    path = Path(source).expanduser()
    if source == "bundled":
        return run_folders(BUNDLED)
    if (path / "run.json").exists():
        return [RunFolder(path.resolve())]
    if path.is_dir():
        return expected_runs(path.resolve(), notes, with_their_notes=True)
    if path.is_file() and path.suffix.lower() in _SWEEP_SUFFIXES:
        study = plan(path, runs_dir.resolve())
        if study.note and study.note not in notes:
            notes.append(study.note)
        return study.folders()
    if path.exists() or source == "published":
        raise DataError(f"{source} holds scores alone, and this needs run folders: a runs folder, or `bundled`.")
    raise DataError(f"There is no file or folder {path.absolute()}. A source is also `published` or `bundled`.")
