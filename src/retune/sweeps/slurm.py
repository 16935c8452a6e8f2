"""Running a plan on Slurm: a bounded array of workers, each of which takes runs until none is left."""

import os
import platform
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import submitit
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from retune import machine
from retune.errors import ConfigError, RetuneError
from retune.sweeps.estimate import threads
from retune.sweeps.file import read_yaml
from retune.sweeps.local import LocalSweep, stop_on
from retune.sweeps.plan import Plan

_WARNING_SECONDS = 90  # before the time limit
_OVER = signal.SIGUSR2  # what submitit has Slurm send as that warning
_LEFT_OUT = ("off", "false", "no", "null", "none", "~")
_NEEDED = ("array", "nodes", "signal", "output", "error", "open_mode")  # the workers depend on these
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")  # the others describe a job
_UNKNOWN_RUN_BYTES = 4_000_000_000  # for a notebook of the user's own


class SlurmSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    workers: int = Field(16, ge=1, le=1000)  # jobs; an array holds 1,001 by default
    partition: str | None = None
    account: str | None = None
    time: int = Field(240, ge=4)  # minutes for each job
    gpus: int = Field(0, ge=0)  # for each job
    gpu_type: str | None = None
    qos: str | None = None
    constraint: str | None = None
    sbatch: dict[str, str] = {}  # any further option. `true` is a flag, and `off` leaves out one of ours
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

    @model_validator(mode="after")
    def _workable(self) -> Self:
        options = self.further_options()
        if needed := [name for name in options if name in _NEEDED]:
            raise ConfigError(f"sbatch: {needed[0]} cannot be changed, since the workers depend on it.")
        if "time" in options:
            raise ConfigError("sbatch: give `time` at the top of the file, since the workers must know their limit.")
        if any("\n" in str(value) for value in options.values()):
            raise ConfigError("sbatch: an option's value must fit on one line.")
        asks = any(
            value and (name.startswith("gpus") or (name == "gres" and "gpu" in str(value)))
            for name, value in options.items()
        )
        if (asks or self.gpu_type) and not self.gpus:
            raise ConfigError("gpus: the cluster file asks for a GPU, so set `gpus` to the number that a job gets.")
        return self

    def further_options(self) -> dict[str, str | bool | None]:
        flags: dict[str, bool | None] = dict.fromkeys(["", "true", "yes", "on"], True) | dict.fromkeys(_LEFT_OUT)
        return {name.lstrip("_"): flags.get(value.casefold(), value) for name, value in self.sbatch.items()}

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
    largest = (
        max(config.expected.memory_bytes for config in configs) * 5 // 4 or _UNKNOWN_RUN_BYTES
    ) + machine.PROCESS_BYTES
    memory = at_once * (2 * machine.CUDA_PROCESS_BYTES if settings.gpus else largest) + machine.PROCESS_BYTES
    further = settings.further_options()
    options = {
        "cpus_per_task": at_once * max(map(threads, configs)),
        "mem": f"{round((settings.memory_gb or memory / 1e9) * 1000)}M",
        "gres": ":".join(filter(None, ["gpu", settings.gpu_type, str(settings.gpus)])) if settings.gpus else None,
        "requeue": True,
    } | settings.model_dump(include={"partition", "account", "qos", "constraint"})
    for ours, rival in (("mem", "mem_per"), ("gres", "gpus")):  # Slurm refuses both of such a pair
        if any(value and name.startswith(rival) for name, value in further.items()):
            del options[ours]
    options |= {"job_name": "retune"} | further
    executor = submitit.SlurmExecutor(plan.runs_dir / "slurm")
    executor.update_parameters(
        **dict.fromkeys(["job_name", "wckey"]),  # submitit would send its own
        time=settings.time,
        signal_delay_s=_WARNING_SECONDS,
        array_parallelism=settings.workers,
        additional_parameters={name: value for name, value in options.items() if value is not None},
    )
    count = min(settings.workers, -(-len(configs) // at_once))
    try:
        with _outside_any_job():
            jobs = executor.map_array(work, [plan.save()] * count, [at_once] * count, [settings.gpus] * count)
    except submitit.core.utils.FailedJobError as error:
        raise ConfigError(f"Slurm refused the job: {error}") from None
    return [job.job_id for job in jobs]


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """Within a job, sbatch would hand that job's CPUs, memory and GPUs on to the new ones."""
    prefixes = ("SLURM_", "SLURMD_", "SRUN_", "SUBMITIT_", "CUDA_VISIBLE_DEVICES")
    hidden = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        if name.startswith(prefixes) and name not in _CLUSTER_VARIABLES
    }
    try:
        yield
    finally:
        os.environ.update(hidden)


def work(saved_plan: Path, at_once: int, gpus: int) -> None:
    """What each job does. Slurm requeues a job that it preempts; one near its time limit requeues itself.

    submitit's own handler would do the latter before the runs had saved, and only three times.
    """
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # not every cluster hides the node's GPUs from such a job
    elif not machine.gpus():
        raise ConfigError(
            f"This job was given {gpus} GPUs, but torch finds none on {platform.node()}. It trains nothing."
        )
    sweep = LocalSweep(saved_plan, at_once, wait_for_others=False)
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
