"""Training a stored run again, in a temporary folder, from its code and its parameters."""

import shutil
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from retune.errors import ConfigError, RetuneError, Stopped, some
from retune.families import FAMILIES, KINDS
from retune.files import NOTEBOOKS
from retune.identity.digests import content_digest
from retune.runs.description import Description
from retune.runs.folder import RunFolder
from retune.runs.own_files import changed_files, import_folders
from retune.sweeps.command import STORED, Command
from retune.sweeps.file import Trainer, read_command
from retune.sweeps.local import LocalSweep, stop_on
from retune.sweeps.notebook import TrainingNotebook, code_of
from retune.sweeps.plan import Plan


class CannotRerun(RetuneError):
    """The message completes "This run was not trained again: "."""


class Rerun(NamedTuple):
    identical: bool
    final_score: float | None
    differences: list[str]  # between the two machines. With none, the run had to be identical


def rerun(folder: RunFolder, scratch: Path, *, trust: bool) -> Rerun:
    run = folder.description()
    if run.notebook not in KINDS or run.revision != KINDS[run.notebook].revision:
        raise CannotRerun(f"it is of algorithm revision {run.revision}, which this retune does not train")
    trainer: Trainer
    if folder.code.with_name(STORED).exists():
        trainer = _command(folder, scratch / "code", trust=trust)
    else:
        trainer = _at_hand(run, folder.path.resolve().parent) or _stored(folder, scratch / "code", trust=trust)
    config = trainer.parse(_parameters(run, trainer), scratch / "runs")
    sweep = LocalSweep(Plan("verify", scratch / "runs", trainer, [config], listed=1).save(), workers=1)
    with stop_on(sweep, signal.SIGINT, signal.SIGTERM):
        for _ in sweep.run():
            pass
    if sweep.failed:
        raise CannotRerun(f"it failed. {sweep.failed[config.name]}")
    if not (again := RunFolder.of(config)).done:
        raise Stopped
    new = again.description()
    if other := [path for path, digest in new.files.items() if digest not in run.files.values()]:
        raise CannotRerun(f"it would use files that are not as they were: {some(other)}")
    return Rerun(_same_results(folder, again), again.result().scores[-1], _differences(run, new))


def _command(folder: RunFolder, copy: Path, *, trust: bool) -> Command:
    """The command of a sweep file on this machine that has the run's files, or else the one stored with the run."""
    run = folder.description()
    for path in _own_files(run, folder.path.resolve().parent, "*.yaml"):
        with suppress(ConfigError):
            command = read_command(path)
            if command.code == run.code and not changed_files(run, command.root):
                return command
    if not trust:
        raise CannotRerun(
            f"no sweep file here has its command and files. If you trust {folder.code.parent}, pass --trust"
        )
    shutil.copytree(folder.code.parent, copy)
    return Command.stored(copy / STORED, copy)


def _at_hand(run: Description, runs_dir: Path) -> TrainingNotebook | None:
    """A notebook on this machine with the run's code and files. Running that executes nothing from the run's folder."""
    for path in _own_files(run, runs_dir, "*.ipynb") if run.code else [NOTEBOOKS / f"{run.notebook}.ipynb"]:
        root = path.parent if run.code else Path.cwd()
        with suppress(ConfigError):
            if code_of(path) == run.code and not changed_files(run, root):
                notebook = TrainingNotebook.read(path)
                modules = [Path(file).parent for file in run.files if not run.code and _outside(file, runs_dir)]
                return replace(notebook, folders=[*notebook.folders, *modules])
    return None


def _outside(path: str | Path, runs_dir: Path) -> bool:
    return not Path(path).resolve().is_relative_to(runs_dir)


def _own_files(run: Description, runs_dir: Path, name: str) -> Iterator[Path]:
    for folder in dict.fromkeys([Path.cwd(), Path(run.root).resolve()]):
        for pattern in (name, f"[!.]*/{name}", f"[!.]*/[!.]*/{name}"):
            yield from (path for path in sorted(folder.glob(pattern)) if _outside(path, runs_dir))


def _stored(folder: RunFolder, copy: Path, *, trust: bool) -> TrainingNotebook:
    run = folder.description()
    if not (folder.stored_notebook.exists() if run.code else run.files):
        cause = "the kit's source here has been edited"
        if run.code or ":" in run.game:
            cause = "it has no stored notebook, since a script or an earlier release trained it"
        raise CannotRerun(cause)
    if not trust:
        raise CannotRerun(f"its code differs from the files here. If you trust {folder.code.parent}, pass --trust")
    if folder.code.parent.exists():
        shutil.copytree(folder.code.parent, copy)
    path = copy / folder.stored_notebook.name if run.code else NOTEBOOKS / f"{run.notebook}.ipynb"
    if code_of(path) != run.code:
        raise CannotRerun("the kit's own source here is not as it was for that run")
    places = [copy / place.relative_to(folder.code.parent) for place in import_folders(folder)]
    # A module that is still in its old place may have been edited there, so its stored text is loaded for it.
    by_digest = {content_digest(file.name, file.read_bytes()): file.read_bytes() for file in copy.rglob("*.py")}
    modules = {Path(file): by_digest[digest] for file, digest in run.files.items() if digest in by_digest}
    return replace(TrainingNotebook.read(path), folders=places, modules=modules)


def _parameters(run: Description, trainer: Trainer) -> dict[str, Any]:
    """On a CPU if it ran on one, and with the back end that it had."""
    typed = {name: run.config[name] for name in trainer.parameters() if name in run.config}
    if run.notebook in FAMILIES:
        typed["device"] = "cpu" if run.environment.get("hardware", "cpu") == "cpu" else "auto"
        if "backend" in typed and run.environment.get("backend") == "torch":
            typed["backend"] = "torch"
    return typed


def _same_results(stored: RunFolder, again: RunFolder) -> bool:
    first, second = stored.record(), again.record()
    if stored.result().evaluation_protocol != again.result().evaluation_protocol:
        first.evaluation = second.evaluation
    return first == second and stored.result().score_steps == again.result().score_steps


def _differences(stored: Description, again: Description) -> list[str]:
    facts = ("processor", "hardware", "python", "cuda")
    places = [stored.environment, *stored.environment.get("resumed", [])]
    found = [name for name in facts if any(place.get(name) != again.environment.get(name) for place in places)]
    return found + [name for name, number in stored.versions.items() if again.versions.get(name, number) != number]
