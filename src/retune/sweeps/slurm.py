"""Running a plan on Slurm: a bounded array of workers, each of which takes runs until none is left."""

import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Self

import submitit
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from retune import machine
from retune.errors import ConfigError, RetuneError
from retune.sweeps.file import read_yaml
from retune.sweeps.local import LocalSweep, stop_on
from retune.sweeps.plan import Plan

_WARNING_SECONDS = 90  # before the time limit
_OVER = signal.SIGUSR2  # what submitit has Slurm send as that warning


class SlurmSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    workers: int = Field(16, ge=1, le=1000)  # jobs; an array holds 1,001 by default
    partition: str | None = None
    account: str | None = None
    time: int = Field(240, ge=4)  # minutes for each job
    gpus: int = Field(0, ge=0)  # for each job
    runs_per_worker: int = Field(1, ge=1)
    memory_gb: float | None = Field(None, gt=0)  # for each job; by default, what its largest runs need

    @field_validator("time", mode="before")
    @classmethod
    def _minutes(cls, typed: Any) -> Any:
        """Slurm's forms: minutes, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
        days, _, clock = str(typed).rpartition("-")
        parts = [int(part) for part in clock.split(":")]
        hours, minutes, *_ = [*parts, 0] if days or len(parts) == 3 else [0, *parts]
        return (int(days or 0) * 24 + hours) * 60 + minutes

    @classmethod
    def read(cls, file: Path | None, options: dict[str, Any]) -> Self:
        """From a YAML file, with the options that were given laid over it."""
        try:
            saved = read_yaml(file, cls.model_fields) if file else {}
        except ConfigError as error:
            raise ConfigError(f"{file}: {error}") from None
        try:
            return cls(**saved | {name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            problems = (f"{item['loc'][0]}: {item['input']!r}: {item['msg']}" for item in error.errors())
            raise ConfigError("; ".join(problems)) from None


def submit(plan: Plan, settings: SlurmSettings) -> list[str]:
    """Queue the workers and return their job ids. Nothing needs this process afterwards."""
    if not shutil.which("sbatch"):
        raise ConfigError("--executor slurm needs sbatch on the PATH. Run it on a login node.")
    configs, at_once = plan.unfinished(), max(settings.runs_per_worker, settings.gpus)
    largest = max(config.memory_bytes() for config in configs) * 3 // 2 + machine.PROCESS_BYTES
    memory = at_once * (2 * machine.CUDA_PROCESS_BYTES if settings.gpus else largest) + machine.PROCESS_BYTES
    executor = submitit.SlurmExecutor(plan.runs_dir / "slurm")
    executor.update_parameters(
        job_name="retune",
        time=settings.time,
        signal_delay_s=_WARNING_SECONDS,
        cpus_per_task=at_once * max(config.threads for config in configs),
        mem=f"{round((settings.memory_gb or memory / 1e9) * 1000)}M",
        array_parallelism=settings.workers,
        additional_parameters={"requeue": True},
        partition=settings.partition,
        account=settings.account,
        gres=f"gpu:{settings.gpus}" if settings.gpus else None,
    )
    count = min(settings.workers, -(-len(configs) // at_once))
    try:
        jobs = executor.map_array(work, [plan.save()] * count, [at_once] * count)
    except submitit.core.utils.FailedJobError as error:
        raise ConfigError(f"Slurm refused the job: {error}") from None
    return [job.job_id for job in jobs]


def work(saved_plan: Path, at_once: int) -> None:
    """What each job does. Slurm requeues a job that it preempts; one near its time limit requeues itself.

    submitit's own handler would do the latter before the runs had saved, and only three times.
    """
    sweep = LocalSweep(Plan.load(saved_plan), at_once, wait_for_others=False)
    out_of_time: list[bool] = []

    def warned(*_: Any) -> None:
        out_of_time.append(True)
        sweep.stopping.set()

    signal.signal(_OVER, warned)
    with stop_on(sweep, signal.SIGTERM):
        for _ in sweep.run():
            pass
    if out_of_time:
        subprocess.run(["scontrol", "requeue", submitit.JobEnvironment().job_id], check=True)
    elif sweep.failed:
        raise RetuneError(f"{len(sweep.failed)} runs failed. `retune status` shows why.")
