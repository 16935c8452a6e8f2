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

from filelock import Timeout

from retune import machine
from retune.config import RunConfig
from retune.errors import StorageError
from retune.files import write_text
from retune.runs.folder import RunFolder
from retune.sweeps.plan import Plan

STOPPED = 75  # a worker's exit status when it was asked to stop
_POLL_SECONDS = 0.2
_RECHECK_SECONDS = 2.0


@dataclass
class Job:
    """A run that this sweep has claimed, and the process that trains it."""

    config: RunConfig
    gpu: int | None
    held: ExitStack = field(default_factory=ExitStack)

    def start(self) -> None:
        config, folder = self.config, RunFolder.of(self.config)
        parameters = config.as_parameters() | {"runs_dir": str(config.runs_dir)}
        if self.gpu is not None:
            parameters["device"] = f"cuda:{self.gpu}"
        self._log = self.held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(config.threads))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "retune.sweeps.worker", config.notebook, folder.path, json.dumps(parameters)],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.DEVNULL,
            cwd=folder.path,
            env=os.environ | threads,
            start_new_session=True,  # Ctrl-C goes to the sweep alone, which then stops its workers in order
        )

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def cause(self) -> str:
        """Why the worker failed."""
        if self.process.returncode < 0:
            return f"The worker was killed by {signal.Signals(-self.process.returncode).name}."
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip() or f"Exit status {self.process.returncode}."


class LocalSweep:
    """Any number of these may work on one runs folder. A lock on each run keeps them apart."""

    def __init__(self, plan: Plan, workers: int, *, wait_for_others: bool = True) -> None:
        self.total, self.workers, self._wait_for_others = len(plan.configs), workers, wait_for_others
        self.waiting = deque(plan.unfinished())
        self.done = self.total - len(self.waiting)
        self.jobs: list[Job] = []
        self.elsewhere: list[RunConfig] = []  # claimed by another sweep, whose runs we take over if it dies
        self.failed: dict[str, str] = {}  # from a run's name to the cause
        self.stopping = threading.Event()

    def run(self) -> Iterator[None]:
        """Work until no run is left or `stopping` is set. Yields a few times a second, for the caller to report."""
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
        folder, job = RunFolder.of(config), Job(config, self._least_busy_gpu(config))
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
                    job.start()
                    self.jobs.append(job)
                    unless_started.pop_all()
            except Timeout:
                self.elsewhere.append(config)
            except OSError as error:
                self.failed[config.name] = f"Cannot write in {folder.path}: {error.strerror}"

    def _least_busy_gpu(self, config: RunConfig) -> int | None:
        load = Counter(job.gpu for job in self.jobs)
        gpus = range(len(machine.gpus())) if config.device in ("auto", "cuda") else []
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
