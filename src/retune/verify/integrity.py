"""Whether a runs folder is whole: every checksum holds, and every sweep has all of its runs."""

from dataclasses import dataclass, field
from pathlib import Path

from retune.errors import DataError, StorageError, some
from retune.runs import checksums
from retune.runs.folder import RunFolder, run_folders
from retune.sweeps.lists import SweepList


@dataclass
class Integrity:
    whole: list[RunFolder] = field(default_factory=list)
    without_checksums: list[RunFolder] = field(default_factory=list)  # some of the whole ones, from before format 3
    unfinished: list[RunFolder] = field(default_factory=list)
    complete_sweeps: int = 0
    problems: list[str] = field(default_factory=list)


def check(runs_dir: Path) -> Integrity:
    """Of a runs folder, or of one run's folder."""
    if not runs_dir.is_dir():
        raise DataError(f"There is no folder {runs_dir}.")
    found = Integrity()
    for folder in [RunFolder(runs_dir)] if (runs_dir / "run.json").exists() else run_folders(runs_dir):
        _check_run(folder, found)
    whole = {folder.path.name for folder in found.whole}
    for path in sorted(runs_dir.glob("sweeps/[!.]*.json")):
        try:
            sweep = SweepList.read(path)
        except StorageError as error:
            found.problems.append(f"{error}.")
            continue
        if missing := [name for name in sweep.runs if name not in whole]:
            found.problems.append(
                f"{sweep.name} lacks {len(missing):,} of its {len(sweep.runs):,} runs: {some(missing)}."
            )
        else:
            found.complete_sweeps += 1
    if not found.whole and not found.problems:
        raise DataError(f"{runs_dir} has no finished run.")
    return found


def _check_run(folder: RunFolder, found: Integrity) -> None:
    if not folder.marked_done:
        found.unfinished.append(folder)
        return
    try:
        folder.open()
        folder.record()
        if folder.has_checksums():
            checksums.check(folder.path)
        else:
            found.without_checksums.append(folder)
    except StorageError as error:
        found.problems.append(f"{error}.")
    else:
        found.whole.append(folder)
