"""The runs that a sweep file asks for, each validated and listed once."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retune.config import RunConfig
from retune.errors import ConfigError
from retune.families import KINDS
from retune.files import NOTEBOOKS, write_text
from retune.games import atari_name
from retune.runs.description import FORMAT
from retune.runs.folder import RunFolder
from retune.runs.own_files import Editions, changed_files
from retune.sweeps.file import Choices, Part, Trainer, read_filter, read_sweep
from retune.sweeps.lists import Confirmation, SweepList

MOST_RUNS = 1_000_000


@dataclass(frozen=True)
class Plan:
    name: str  # the sweep's file, and its filters
    runs_dir: Path
    trainer: Trainer
    configs: list[RunConfig]
    listed: int  # runs before those that several settings share are merged
    note: str = ""
    round: int = 0
    confirm: Confirmation | None = None

    def folders(self) -> list[RunFolder]:
        return [RunFolder(self.runs_dir / config.name) for config in self.configs]

    def unfinished(self) -> list[RunConfig]:
        return [config for config, folder in zip(self.configs, self.folders(), strict=True) if not folder.done]

    def outdated(self) -> list[RunFolder]:
        """The finished runs whose files were edited while the sweep ran."""
        finished = [folder for folder in self.folders() if folder.done]
        return [folder for folder in finished if changed_files(folder.description(), self.trainer.root)]

    def save(self) -> Path:
        """Leave the list of runs in the runs folder, for workers to take and for analyses to see what is missing."""
        key = f"{self.name} {self.round}" if self.round else self.name  # a later round never replaces an earlier one
        path = self.runs_dir / "sweeps" / f"{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
        saved = SweepList(
            format=FORMAT,
            name=self.name,
            notebook=self.trainer.family.family,
            runs={config.name: config.as_parameters() for config in self.configs},
            origin=self.trainer.origin(),
            note=self.note,
            trainer=self.trainer.lines() | {"root": str(self.trainer.root)},
            round=self.round,
            confirm=self.confirm,
            snapshot=str(self.trainer.frozen().save(self.runs_dir).relative_to(self.runs_dir)),
        )
        write_text(path, saved.model_dump_json())
        return path


def saved_runs(path: Path) -> tuple[Path, list[RunConfig]]:
    """The copy of the notebook or command, and the runs, of a plan that was saved."""
    saved, runs_dir = SweepList.read(path), path.absolute().parents[1]
    configs = []
    for name, typed in saved.runs.items():
        config = KINDS[saved.notebook].parse(typed, runs_dir=runs_dir, **saved.origin)
        if not name.startswith(config.name):
            raise ConfigError(f"{path} lists runs of another revision of the agents. Start the sweep again.")
        configs.append(config if name == config.name else config.replaced(edition=name.rpartition("-")[2]))
    return runs_dir / saved.snapshot if saved.snapshot else NOTEBOOKS / f"{saved.notebook}.ipynb", configs


def plan(path: Path, runs_dir: Path, only: Mapping[str, Any] | None = None) -> Plan:
    sweep, runs_dir = read_sweep(path), runs_dir.absolute()
    asked = read_filter(sweep.trainer, only or {})
    parts = sweep.parts
    for picked in (*sweep.filters, asked):
        parts = [narrowed for part in parts for narrowed in _narrow(part, picked)]
    if (size := sum(part.size() for part in parts)) > MOST_RUNS:
        raise ConfigError(f"{path}: {size:,} runs are more than the limit of {MOST_RUNS:,}. Split the sweep.")

    wanted = [item for picked in (*sweep.filters, asked) for item in picked.items() if item[0] != "hyperparameter"]
    configs: dict[str, RunConfig] = {}
    listed = 0
    for parameters in itertools.chain.from_iterable(map(_expand, parts)):
        try:
            config = sweep.trainer.parse(parameters, runs_dir)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        if all(_passes(name, config.values[name], values) for name, values in wanted):
            configs.setdefault(config.id, config)
            listed += 1
    if not configs:
        raise ConfigError(f"{path}: none of its runs passes the filters")
    name = " ".join([str(path.resolve()), *(f"{key}={','.join(map(str, values))}" for key, values in asked.items())])
    editions = Editions(runs_dir, sweep.trainer.root)
    current = list(map(editions.current, configs.values()))
    return Plan(name, runs_dir, sweep.trainer, current, listed, sweep.note, sweep.round, sweep.confirm)


def _passes(name: str, value: Any, wanted: list[Any]) -> bool:
    """A filter's `Pong` and `ALE/Pong-v5` pick the same game."""
    if name == "game" and atari_name(value):
        return atari_name(value) in map(atari_name, wanted)
    return value in wanted


def _narrow(part: Part, picked: Choices) -> Iterator[Part]:
    """Drop what a filter rules out before the grid is expanded."""
    grid = {
        name: [value for value in values if _passes(name, value, picked.get(name, values))]
        for name, values in part.grid.items()
    }
    names = picked.get("hyperparameter")
    vary = {name: values for name, values in part.vary.items() if names is None or name in names}
    if names is None or vary or any(len(grid.get(name, [])) > 1 for name in names):
        yield Part(grid, vary, part.sample)


def _expand(part: Part) -> Iterator[dict[str, Any]]:
    changes = [{name: value} for name, values in part.vary.items() for value in values] or [{}]
    for combination in itertools.product(*part.grid.values()):
        for drawn, change in itertools.product(part.sample, changes):
            yield dict(zip(part.grid, combination, strict=True)) | drawn | change
