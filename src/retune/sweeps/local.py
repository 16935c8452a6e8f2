"""Running a plan on this machine: claim a run, give it a worker, note how it ended."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import Timeout

from retune import machine
from retune.config import AgentConfig, RunConfig
from retune.errors import StorageError
from retune.files import write_text
from retune.identity.observer.sitecustomize import FOLDER, LOG
from retune.notebook_code import SWEPT_CODE
from retune.runs.description import Description
from retune.runs.folder import RunFolder
from retune.runs.provenance import WORKING_FOLDER, provenance
from retune.runs.reports import forget_reports
from retune.sweeps.estimate import device_kind, threads
from retune.sweeps.plan import Plan, saved_runs

STOPPED = 75  # a worker's exit status when it was asked to stop
_LAST_LINES = 12  # of a worker's standard error, which a failure quotes
_POLL_SECONDS = 0.05
_RECHECK_SECONDS = 2.0


@dataclass
class Job:
    """A run that this sweep has claimed, and the process that trains it."""

    notebook: Path
    config: RunConfig
    gpu: int | None
    held: ExitStack = field(default_factory=ExitStack)

    def start(self) -> None:
        config, folder = self.config, RunFolder.of(self.config)
        parameters = config.values
        environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads(config)))
        environment |= {SWEPT_CODE: config.code, WORKING_FOLDER: str(Path.cwd())}
        # A sweep may be started from a kernel, which observes what it starts. A run has an observer of its own.
        search = [place for place in os.environ.get("PYTHONPATH", "").split(os.pathsep) if place not in ("", FOLDER)]
        environment |= {LOG: "", "PYTHONPATH": os.pathsep.join(str(Path(place).absolute()) for place in search)}
        if isinstance(config, AgentConfig):
            parameters["runs_dir"] = str(config.runs_dir)
            if self.gpu is not None and config.device in ("auto", "cuda"):
                parameters["device"] = f"cuda:{self.gpu}"
        else:
            forget_reports(folder)
            folder.describe(Description.of(config, environment=provenance()))
            if self.gpu is not None:
                visible = os.environ.get("CUDA_VISIBLE_DEVICES")
                environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[self.gpu] if visible else str(self.gpu)
        self._said, self._errors = (self.held.enter_context(tempfile.TemporaryFile()) for _ in range(2))  # noqa: SIM115
        arguments = [str(self.notebook), config.family, str(folder.path), json.dumps(parameters)]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "retune.sweeps.worker", *arguments],
            stdin=subprocess.PIPE,
            stdout=self._said,
            stderr=self._errors,
            cwd=folder.path,
            env=environment,
            start_new_session=True,  # Ctrl-C goes to the sweep alone, which then stops its workers in order
        )

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def cause(self) -> str:
        """Why the worker failed."""
        for log in (self._said, self._errors):
            log.seek(0)
        said, errors = (log.read().decode(errors="replace").strip() for log in (self._said, self._errors))
        status = self.process.returncode
        ended = f"The worker was killed by {signal.Signals(-status).name}." if status < 0 else f"Exit status {status}."
        return "\n".join([said or ended, *errors.splitlines()[-_LAST_LINES:]])


class LocalSweep:
    """Any number of these may work on one runs folder. A lock on each run keeps them apart."""

    def __init__(self, saved_plan: Path, workers: int, *, wait_for_others: bool = True) -> None:
        self._notebook, configs = saved_runs(saved_plan)
        self.total, self.workers, self._wait_for_others = len(configs), workers, wait_for_others
        self.waiting = deque(config for config in configs if not RunFolder.of(config).done)
        self.done = self.total - len(self.waiting)
        self.jobs: list[Job] = []
        self.elsewhere: list[RunConfig] = []  # claimed by another sweep, whose runs we take over if it dies
        self.failed: dict[str, str] = {}  # from a run's name to the cause
        self.stopping = threading.Event()

    def run(self) -> Iterator[None]:
        """Work until no run is left or `stopping` is set. Yields many times a second, for the caller to report."""
        recheck_at = 0.0
        try:
            while not self.stopping.is_set():
                self._reap()
                # Even a sweep that waits for no other looks twice: `retune status` holds a claim for an instant.
                if second_look := not self.waiting and time.monotonic() >= recheck_at:
                    self.waiting, self.elsewhere = deque(self.elsewhere), []
                    recheck_at = time.monotonic() + _RECHECK_SECONDS
                while self.waiting and len(self.jobs) < self.workers and not self.stopping.is_set():
                    self._claim(self.waiting.popleft())
                yield
                if not self.jobs and (not self.elsewhere or (second_look and not self._wait_for_others)):
                    break
                time.sleep(_POLL_SECONDS)
        finally:
            for job in self.jobs:
                job.stop()
            for job in self.jobs:
                job.process.wait()
            self._reap()

    def _claim(self, config: RunConfig) -> None:
        folder, job = RunFolder.of(config), Job(self._notebook, config, self._least_busy_gpu(config))
        with ExitStack() as unless_started:
            unless_started.push(job.held)
            try:
                job.held.enter_context(folder.lock("claim").acquire(timeout=0))
                if folder.done:
                    self.done += 1
                elif folder.failure.exists():
                    self.failed[config.name] = folder.failure.read_text(encoding="utf-8")
                elif folder.locked("train"):  # by plain papermill, or a dead sweep's kernel that is still saving
                    self.elsewhere.append(config)
                else:
                    folder.set_aside_if_damaged()
                    job.start()
                    self.jobs.append(job)
                    unless_started.pop_all()
            except Timeout:
                self.elsewhere.append(config)
            except OSError as error:
                self.failed[config.name] = f"Cannot write in {folder.path}: {error.strerror}"
            except StorageError as error:
                self.failed[config.name] = str(error)

    def _least_busy_gpu(self, config: RunConfig) -> int | None:
        load = Counter(job.gpu for job in self.jobs)
        gpus = range(len(machine.gpus())) if device_kind(config) == "cuda" else []
        return min(gpus, key=lambda gpu: load[gpu], default=None)

    def _reap(self) -> None:
        for job in [job for job in self.jobs if job.process.poll() is not None]:
            folder = RunFolder.of(job.config)
            with job.held:
                job.stop()
                if folder.done:
                    self.done += 1
                elif job.process.returncode != STOPPED and not self.stopping.is_set():
                    self.failed[job.config.name] = cause = job.cause()
                    with suppress(StorageError):  # on a full disk the sweep's own report still has the cause
                        write_text(folder.failure, cause)
            self.jobs.remove(job)


def forget_failures(plan: Plan) -> None:
    """Workers pass over a run that has failed. Starting a sweep gives each such run another try."""
    for folder in plan.folders():
        folder.failure.unlink(missing_ok=True)


@contextmanager
def stop_on(sweep: LocalSweep, *signals: int) -> Iterator[None]:
    previous = {number: signal.signal(number, lambda *_: sweep.stopping.set()) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
