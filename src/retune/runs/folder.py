"""A run's folder. docs/runs.md describes each file. Imports no torch."""

import csv
import gzip
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from retune.config import RunConfig
from retune.errors import ConfigError, StorageError
from retune.families import FAMILIES
from retune.files import atomic, read_json, write_json, write_text
from retune.runs.record import Episode, Record

FORMAT = 1
SUPERVISED = "RETUNE_SUPERVISED"  # set by a sweep, which marks the run as done once it has saved the notebook
State = Literal["done", "running", "failed", "interrupted", "waiting"]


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
    def notebook(self) -> Path:
        return self.path / "notebook.ipynb"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def failure(self) -> Path:
        return self.path / "failure.txt"

    def lock(self, purpose: Literal["claim", "train"]) -> FileLock:
        """A sweep holds `claim` and a kernel holds `train`. The system frees both when their holder dies."""
        return FileLock(self.path / f"{purpose}.lock", thread_local=False, fallback_to_soft=False)

    def locked(self, purpose: Literal["claim", "train"]) -> bool:
        if not (self.path / f"{purpose}.lock").exists():
            return False
        with suppress(Timeout), self.lock(purpose).acquire(timeout=0):
            return False
        return True

    @property
    def done(self) -> bool:
        return (self.path / "done").exists()

    @property
    def trained(self) -> bool:
        return (self.path / "result.json").exists()

    def state(self) -> State:
        if self.done:
            return "done"
        if self.locked("claim") or self.locked("train"):
            return "running"
        if self.failure.exists():
            return "failed"
        return "interrupted" if self.checkpoint.exists() else "waiting"

    def require_weights(self) -> Path:
        if not self.weights.exists():
            raise ConfigError(
                f"keep_weights: {self.path} finished without keeping its weights. "
                "To train it again, remove that folder or choose another runs_dir."
            )
        return self.weights

    # What the run is

    def describe(self, config: RunConfig, environment: dict[str, Any]) -> None:
        parameters = config.model_dump(mode="json", exclude={"runs_dir"})
        header = {"format": FORMAT, "notebook": config.notebook, "revision": config.revision}
        write_json(self.path / "run.json", header | {"config": parameters, "environment": environment})

    def description(self) -> dict[str, Any]:
        description = read_json(self.path / "run.json")
        if description["format"] > FORMAT:
            raise StorageError(f"{self.path} has format {description['format']}, from a newer retune. Upgrade.")
        return description

    def config(self, description: dict[str, Any] | None = None) -> RunConfig:
        """The stored parameters. One that was added since has its default."""
        description = description or self.description()
        return FAMILIES[description["notebook"]].parse(description["config"] | {"runs_dir": self.path.parent})

    # How far it is

    def report_progress(self, step: int, steps: int) -> None:
        write_json(self.path / "progress.json", {"fraction": min(step / steps, 1.0), "time": time.time()})

    def progress(self) -> float:
        with suppress(StorageError):  # there is none before the first report, or after the end
            return read_json(self.path / "progress.json")["fraction"]
        return 0.0

    # What came of it

    def write_record(self, record: Record, steps: int, seconds: float) -> None:
        with atomic(self.path / "episodes.csv.gz") as scratch, gzip.open(scratch, "wt", newline="") as file:
            csv.writer(file).writerows([("iteration", "step", "length", "return"), *record.episodes])
        if record.extras:
            write_json(self.path / "extras.json", record.extras)
        scores = {"scores": record.scores, "evaluation": record.evaluation}
        cost = {"steps": steps, "seconds": round(seconds, 1)}
        write_json(self.path / "result.json", scores | {"diverged_iteration": record.diverged_iteration} | cost)

    def result(self) -> dict[str, Any]:
        return read_json(self.path / "result.json")

    def record(self) -> Record:
        with gzip.open(self.path / "episodes.csv.gz", "rt", newline="") as file:
            _, *rows = csv.reader(file)
        episodes = [
            Episode(int(iteration), int(step), int(length), float(score)) for iteration, step, length, score in rows
        ]
        result, extras = self.result(), self.path / "extras.json"
        return Record(
            episodes,
            result["scores"],
            result["evaluation"],
            result["diverged_iteration"],
            read_json(extras) if extras.exists() else {},
        )

    def mark_done(self) -> None:
        for leftover in (self.checkpoint, self.failure, self.path / "progress.json", self.path / "checkpoint.damaged"):
            leftover.unlink(missing_ok=True)
        write_text(self.path / "done", "")


def run_folders(runs_dir: Path) -> list[RunFolder]:
    """Every run that was started in a folder."""
    with os.scandir(runs_dir) as entries:
        folders = sorted(entry.path for entry in entries if entry.is_dir())
    return [RunFolder(path) for folder in folders if ((path := Path(folder)) / "run.json").exists()]
