"""A run's folder. docs/runs.md describes each file. Imports no torch."""

import csv
import fcntl
import gzip
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import ValidationError

from retune.config import RunConfig
from retune.errors import ConfigError, StorageError
from retune.files import atomic, read_json, write_json, write_text
from retune.reporting import REPORTS
from retune.runs import checksums, format_1
from retune.runs.description import FORMAT, Description, Result
from retune.runs.record import Episode, Record

State = Literal["done", "running", "failed", "damaged", "interrupted", "waiting"]
_LEFTOVERS = ("checkpoint.zip", "checkpoint.damaged", "failure.txt", "progress.json", REPORTS)
KITS_NAMES = {*checksums.RESULTS, checksums.WEIGHTS, checksums.FILE, *_LEFTOVERS, "final-checkpoint.zip"}
KITS_NAMES |= {"done", "code", "notebook.ipynb", "claim.lock", "train.lock"}
WORK = "work"  # the folder in which a user's own notebook or command works


class NewerFormatError(StorageError):
    """A run that is whole, but that this version cannot read."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, config: RunConfig) -> "RunFolder":
        return cls(config.runs_dir.absolute() / config.name)

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.zip"

    @property
    def final_checkpoint(self) -> Path:
        """The state at the end of training, from which a run with more iterations goes on."""
        return self.path / "final-checkpoint.zip"

    @property
    def notebook(self) -> Path:
        return self.path / "notebook.ipynb"

    @property
    def output(self) -> Path:
        """All that a command printed."""
        return self.path / "output.txt"

    @property
    def weights(self) -> Path:
        return self.path / checksums.WEIGHTS

    @property
    def failure(self) -> Path:
        return self.path / "failure.txt"

    @property
    def code(self) -> Path:
        """The code of a changed agent. The modules that it imports lie beside it."""
        return self.path / "code" / "__notebook__.py"

    @property
    def stored_notebook(self) -> Path:
        """The same code as a notebook with its parameters cell, from which it can be trained again."""
        return self.code.with_suffix(".ipynb")

    def lock(self, purpose: Literal["claim", "train"]) -> FileLock:
        """A sweep holds `claim` and a kernel holds `train`. The system frees both when their holder dies."""
        return FileLock(self.path / f"{purpose}.lock", thread_local=False, fallback_to_soft=False)

    def locked(self, purpose: Literal["claim", "train"]) -> bool:
        """It only reads, so it also works in a colleague's folder."""
        try:
            with (self.path / f"{purpose}.lock").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False

    @property
    def marked_done(self) -> bool:
        return (self.path / "done").exists()

    @property
    def trained(self) -> bool:
        """Whether its result was written. A sweep then saves the notebook, and marks the run as done."""
        return (self.path / "result.json").exists()

    @property
    def done(self) -> bool:
        return self.marked_done and not self.damage()

    def damage(self) -> str | None:
        """What is wrong with a run that should be whole, as after a copy that was cut short."""
        try:
            self.open()
        except NewerFormatError:
            return None
        except StorageError as error:
            return str(error)
        return None

    def state(self) -> State:
        return self.state_and_result()[0]

    def state_and_result(self) -> tuple[State, Result | None]:
        if self.marked_done:
            try:
                return "done", self.open()[1]
            except StorageError as error:
                return "done" if isinstance(error, NewerFormatError) else "damaged", None
        if self.locked("claim") or self.locked("train"):
            return "running", None
        if self.failure.exists():
            return "failed", None
        return "interrupted" if self.checkpoint.exists() else "waiting", None

    def set_aside_if_damaged(self) -> None:
        """Move a damaged run's files to a folder within its own, so that it can be trained again."""
        if (self.marked_done or self.trained) and self.damage():
            files = [file for file in self.path.iterdir() if file.suffix != ".lock" and not file.match("damaged-*")]
            (aside := self.path / f"damaged-{time.time_ns()}").mkdir()
            for file in sorted(files, key=lambda file: file.name in ("done", "result.json")):  # the marks go last
                file.rename(aside / file.name)

    def require_weights(self) -> Path:
        if not self.weights.exists():
            raise ConfigError(
                f"keep_weights: {self.path} finished without keeping its weights. "
                "To train it again, remove that folder or choose another runs_dir."
            )
        if self.has_checksums():
            checksums.check(self.path, [checksums.WEIGHTS])
        return self.weights

    def has_checksums(self) -> bool:
        """Runs have had them since format 3."""
        return (self.path / checksums.FILE).exists() or self.description().format >= 3

    # What the run is

    def describe(self, description: Description) -> None:
        write_text(self.path / "run.json", description.model_dump_json())

    def description(self) -> Description:
        stored = read_json(file := self.path / "run.json")
        try:
            if stored["format"] > FORMAT:
                raise NewerFormatError(f"{self.path} has format {stored['format']}, from a newer retune. Upgrade.")
            return Description(**format_1.upgrade_description(stored) if stored["format"] == 1 else stored)
        except (KeyError, TypeError, ValidationError):
            raise StorageError(f"{file} does not describe a run") from None

    # How far it is

    def report_progress(self, fraction: float) -> None:
        write_json(self.path / "progress.json", {"fraction": fraction, "time": time.time()})

    def progress(self) -> float:
        with suppress(StorageError):  # there is none before the first report, or after the end
            return read_json(self.path / "progress.json")["fraction"]
        return 0.0

    # What came of it

    def write_record(self, record: Record, **result: Any) -> None:
        """result: the fields of result.json that the record lacks."""
        _write_rows(self.path / "episodes.csv.gz", [("iteration", "step", "length", "return"), *record.episodes])
        if names := list(dict.fromkeys(name for point in record.metrics for name in point)):
            _write_rows(
                self.path / "metrics.csv.gz", [names, *([point.get(n) for n in names] for point in record.metrics)]
            )
        if record.extras:
            write_json(self.path / "extras.json", record.extras)
        scores = {name: getattr(record, name) for name in ("scores", "evaluation", "diverged_iteration")}
        text = Result(**scores, **result).model_dump_json()
        checksums.write(self.path, {"result.json": text})
        write_text(self.path / "result.json", text)

    def result(self) -> Result:
        try:
            return Result.model_validate(read_json(file := self.path / "result.json"))
        except ValidationError:
            raise StorageError(f"{file} does not hold a run's result") from None

    def open(self) -> tuple[Description, Result]:
        """All that the results table needs of a finished run."""
        description, result = self.description(), self.result()
        if not (self.path / "episodes.csv.gz").exists():
            raise StorageError(f"{self.path / 'episodes.csv.gz'} is missing")
        if description.format >= 3 or (self.path / checksums.FILE).exists():
            checksums.check(self.path, checksums.RESULTS)
        return description, result

    def record(self) -> Record:
        result, extras, metrics = self.result(), self.path / "extras.json", self.path / "metrics.csv.gz"
        episodes = [
            Episode(int(row["iteration"]), int(row["step"]), int(row["length"]), row["return"])
            for row in _read_rows(self.path / "episodes.csv.gz")
        ]
        return Record(
            episodes,
            result.scores,
            result.evaluation,
            result.diverged_iteration,
            read_json(extras) if extras.exists() else {},
            _read_rows(metrics) if metrics.exists() else [],
        )

    def mark_done(self) -> None:
        for leftover in _LEFTOVERS:
            (self.path / leftover).unlink(missing_ok=True)
        write_text(self.path / "done", "")


def _write_rows(path: Path, rows: list[Any]) -> None:
    with atomic(path) as scratch, gzip.open(scratch, "wt", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _read_rows(path: Path) -> list[dict[str, float]]:
    try:
        with gzip.open(path, "rt", newline="", encoding="utf-8") as file:
            return [{name: float(cell) for name, cell in row.items() if cell} for row in csv.DictReader(file)]
    except (OSError, EOFError, ValueError) as error:
        raise StorageError(f"Cannot read {path}: {error}") from error


def run_folders(runs_dir: Path) -> list[RunFolder]:
    """Every run that was started in a folder."""
    with os.scandir(runs_dir) as entries:
        folders = sorted(Path(entry.path) for entry in entries if entry.is_dir())
    return [RunFolder(path) for path in folders if (path / "run.json").exists() or (path / "done").exists()]
