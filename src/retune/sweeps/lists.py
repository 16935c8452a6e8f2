"""The lists in runs/sweeps, which say what each sweep that was started there has to train."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from retune.errors import StorageError
from retune.files import read_json
from retune.runs.folder import RunFolder, run_folders


class Confirmation(BaseModel):
    """A test that was fixed before its runs: two configurations, on seeds that had no part in choosing them."""

    advised: dict[str, Any]
    against: dict[str, Any]
    seeds: list[int]


class SweepList(BaseModel):
    format: int
    name: str  # the sweep's file, and its filters
    notebook: str  # the family
    runs: dict[str, dict[str, Any]]  # from each folder's name to its parameters
    origin: dict[str, Any] = {}  # of a user's own notebook
    snapshot: str = ""  # the notebook to run, from the runs folder. Format 1 always ran the kit's
    note: str = ""  # what a figure from these runs should say about them
    trainer: dict[str, str] = {}  # the lines of a sweep file that name its notebook or command, and `root`, its folder
    round: int = 0  # of follow-up, if `advise --next` wrote it
    confirm: Confirmation | None = None

    @classmethod
    def read(cls, path: Path) -> "SweepList":
        try:
            return cls.model_validate(read_json(path))
        except ValidationError:
            raise StorageError(f"{path} is not a sweep's list of runs") from None


def sweep_lists(runs_dir: Path) -> list[Path]:
    return sorted(runs_dir.glob("sweeps/[!.]*.json"))


def expected_runs(runs_dir: Path, notes: list[str], *, with_their_notes: bool = False) -> list[RunFolder]:
    """Every run that was started in a folder, or that a sweep which was started there has yet to reach."""
    names = {folder.path.name for folder in run_folders(runs_dir)}
    for path in sweep_lists(runs_dir):
        try:
            names.update((listed := SweepList.read(path)).runs)
            if with_their_notes and listed.note not in ("", *notes):
                notes.append(listed.note)
        except StorageError as error:
            notes.append(f"Passed over: {error}.")
    return [RunFolder(runs_dir / name) for name in sorted(names)]
