"""`retune sweep` and `retune status`."""

from collections import Counter
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from retune.cli.output import console
from retune.config import AgentConfig, RunConfig
from retune.errors import ConfigError, DataError
from retune.sweeps import estimate
from retune.sweeps.command import Command, is_our_python
from retune.sweeps.lists import expected_runs
from retune.sweeps.local import LocalSweep, forget_failures
from retune.sweeps.overlap import overlapping, require_mps
from retune.sweeps.plan import Plan, plan
from retune.sweeps.progress import run_with_progress

_LISTED = 20
_FILTERS, _SLURM = "Filters (repeat one, or separate values by commas)", "Slurm"
Runs = Annotated[Path, typer.Option("--runs", help="The folder that holds the runs.", metavar="DIR")]
Filter = Annotated[list[str] | None, typer.Option(rich_help_panel=_FILTERS, show_default=False)]


class Executor(StrEnum):
    local = "local"
    slurm = "slurm"


def commas(typed: list[str] | None) -> list[str] | None:
    """The values of an option that may be repeated, or separated by commas."""
    return [value.strip() for value in ",".join(typed).split(",")] if typed else None


def sweep(
    file: Annotated[Path, typer.Argument(help="A sweep file (YAML).")],
    runs: Runs = Path("runs"),
    workers: Annotated[int | None, typer.Option(min=1, help="Runs at once, or Slurm jobs. Default: as fit.")] = None,
    executor: Executor = Executor.local,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Validate and estimate, and train nothing.")] = False,
    overlap: Annotated[bool, typer.Option("--overlap", help="Let runs overlap on a GPU, by NVIDIA's MPS.")] = False,
    agent: Filter = None,
    regime: Filter = None,
    game: Filter = None,
    seed: Filter = None,
    hyperparameter: Filter = None,
    slurm: Annotated[Path | None, typer.Option(help="A YAML file of these settings.", rich_help_panel=_SLURM)] = None,
    partition: Annotated[str | None, typer.Option(rich_help_panel=_SLURM)] = None,
    account: Annotated[str | None, typer.Option(rich_help_panel=_SLURM)] = None,
    time: Annotated[
        str | None, typer.Option(help="Of each job: minutes, or as 4:00:00.", rich_help_panel=_SLURM)
    ] = None,
    gpus: Annotated[int | None, typer.Option(help="For each job.", rich_help_panel=_SLURM)] = None,
) -> None:
    """Train a sweep's runs. Finished ones are kept, interrupted ones continue and failed ones are tried again."""
    filters = {"agent": agent, "regime": regime, "game": game, "seed": seed, "hyperparameter": hyperparameter}
    only = {name: commas(typed) for name, typed in filters.items() if typed}
    cluster = {"partition": partition, "account": account, "time": time, "gpus": gpus}
    if executor is Executor.local and (slurm or any(value is not None for value in cluster.values())):
        raise ConfigError("Slurm's options need --executor slurm.")
    if overlap and executor is Executor.slurm:
        raise ConfigError("--overlap is for this machine's GPUs. Under Slurm, the cluster decides whether MPS runs.")
    if overlap:
        require_mps()
    study = plan(file, runs, only)
    if executor is Executor.local:
        raise typer.Exit(train(study, workers, dry_run=dry_run, overlap=overlap))

    from retune.sweeps.slurm import SlurmSettings, submit

    settings = SlurmSettings.read(slurm, cluster | {"workers": workers})
    if unfinished := _announce(study):
        _expect(unfinished, min(settings.workers, len(unfinished)), settings.gpus)
        if not dry_run:
            forget_failures(study)
            jobs = submit(study, settings)
            console.print(f"Submitted job {jobs[0].split('_')[0]}, of {len(jobs)} workers. `retune status` follows it.")


def _announce(study: Plan) -> list[RunConfig]:
    unfinished, count = study.unfinished(), len(study.configs)
    shared = f" ({study.listed:,} listed; a setting that is shared trains once)" if study.listed > count else ""
    trainer = study.trainer
    if isinstance(trainer, Command):
        program = trainer.check(study.configs[0].values)
        console.print(f"Command: {trainer.lines()['command']} (with {program})")
        if not is_our_python(program):
            console.print(
                "That is not retune's own Python. Its runs follow the files that the command names, "
                "the modules beside them, and whatever else a Python in it is seen to use."
            )
    else:
        whose = f"your own code, {trainer.code}" if trainer.code else "the kit's code"
        console.print(f"Notebook: {trainer.path} ({whose})")
    console.print(f"{count:,} runs{shared}: {count - len(unfinished):,} finished, {len(unfinished):,} to train.")
    return unfinished


def _expect(configs: list[RunConfig], workers: int, gpus_each: int | None = None, *, overlap: bool = False) -> None:
    if isinstance(configs[0], AgentConfig):
        console.print(str(estimate.estimate(configs, workers, gpus_each=gpus_each, overlap=overlap)))
    else:
        console.print(f"{workers} at once. The time and memory that your code takes are not known beforehand.")


def train(study: Plan, workers: int | None = None, *, dry_run: bool = False, overlap: bool = False) -> int:
    """Train a plan on this machine, and return the exit status: 1 if a run failed, 130 if it was stopped."""
    for config, folder in zip(study.configs, study.folders(), strict=True):
        if isinstance(config, AgentConfig) and config.keep_weights and folder.done:
            folder.require_weights()
    if not (unfinished := _announce(study)):
        return 0
    workers = min(workers or estimate.room(unfinished, overlap=overlap), len(unfinished))
    _expect(unfinished, workers, overlap=overlap)
    if dry_run:
        return 0
    forget_failures(study)
    local = LocalSweep(study.save(), workers)
    if local.waiting:
        with overlapping() if overlap else nullcontext():
            run_with_progress(local, console, overlap=overlap)
    if local.done == local.total:
        if outdated := study.outdated():
            console.print(
                f"{len(outdated):,} runs used a file that has changed since. The same command trains them anew."
            )
        return 0
    console.print(f"{local.total - local.done:,} runs are unfinished, {len(local.failed):,} of them failed.", end=" ")
    console.print("`retune status` shows them, and the same command continues.")
    return 130 if local.stopping.is_set() else 1


def status(
    file: Annotated[Path | None, typer.Argument(help="A sweep file. Default: every run in the folder.")] = None,
    runs: Runs = Path("runs"),
) -> None:
    """Count the runs that are done, running and failed, with the cause of each failure."""
    lines: list[str] = []
    if file:
        folders = plan(file, runs).folders()
    elif runs.is_dir():
        folders = expected_runs(runs, lines)
    else:
        raise DataError(f"There is no folder {runs}. Name the runs folder with --runs.")
    states, diverged = {}, []
    for folder in folders:
        states[folder], result = folder.state_and_result()
        if result and result.diverged_iteration is not None:
            diverged.append(folder)
    counts = Counter(states.values())
    summary = [f"{counts[state]:,} {state}" for state in ("done", "running", "failed", "interrupted", "waiting")]
    if counts["damaged"]:
        summary.append(f"{counts['damaged']:,} damaged")
    console.print(f"{len(folders):,} runs: {', '.join(summary)}")

    lines += [f"diverged  {folder.path.name}: counts as random play" for folder in diverged[:_LISTED]]
    for folder in [folder for folder, state in states.items() if state == "damaged"][:_LISTED]:
        lines.append(f"damaged   {folder.damage()}. Copy it again, or let its sweep train it again.")
    for folder in [folder for folder, state in states.items() if state == "running"][:_LISTED]:
        lines.append(f"running   {folder.path.name}: {folder.progress():.0%}")
    for folder in [folder for folder, state in states.items() if state == "failed"][:_LISTED]:
        lines.append(f"failed    {folder.path.name}: {folder.failure.read_text(encoding='utf-8')}")
        places = [file for file in (folder.notebook, folder.output, folder.path) if file.exists()]
        lines.append(f"          {places[0]}")
    if max(len(diverged), counts["running"], counts["failed"], counts["damaged"]) > _LISTED:
        lines.append(f"Only the first {_LISTED} of each kind are listed; {len(diverged):,} runs diverged in all.")
    for line in lines:
        console.print(line)
