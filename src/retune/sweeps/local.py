"""Running a plan on this machine: claim a run, give it a worker, note how it ended."""

import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from retune import machine
from retune.config import RunConfig
from retune.errors import ConfigError, StorageError
from retune.files import write_text
from retune.runs.folder import RunFolder
from retune.sweeps.command import STORED
from retune.sweeps.command_job import CommandJob
from retune.sweeps.estimate import device_kind
from retune.sweeps.guard import STOPPED
from retune.sweeps.jobs import Job, Worker, stop
from retune.sweeps.plan import Plan, saved_runs

_POLL_SECONDS = 0.02
_RECHECK_SECONDS = 2.0


class LocalSweep:
    """Any number of these may work on one runs folder. A lock on each run keeps them apart."""

    def __init__(self, saved_plan: Path, workers: int, *, wait_for_others: bool = True) -> None:
        self._snapshot, configs = saved_runs(saved_plan)
        self._kind = CommandJob if self._snapshot.name == STORED else Job
        self.total, self.workers, self._wait_for_others = len(configs), workers, wait_for_others
        self.waiting = deque(config for config in configs if not RunFolder.of(config).done)
        self.done = self.total - len(self.waiting)
        self.jobs: list[Job] = []
        self._idle: list[Worker] = []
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
                stop(job.process)
            for job in self.jobs:
                job.process.wait()
            self._reap()
            while self._idle:
                self._idle.pop().close()

    def _claim(self, config: RunConfig) -> None:
        folder = RunFolder.of(config)
        job = self._kind(self._snapshot, config, self._least_busy_gpu(config), self._idle)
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
            except (ConfigError, StorageError) as error:
                self.failed[config.name] = str(error)

    def _least_busy_gpu(self, config: RunConfig) -> int | None:
        load = Counter(job.gpu for job in self.jobs)
        gpus = range(len(machine.gpus())) if device_kind(config) == "cuda" else []
        return min(gpus, key=lambda gpu: load[gpu], default=None)

    def _reap(self) -> None:
        for job in [job for job in self.jobs if job.has_ended()]:
            folder = RunFolder.of(job.config)
            with job.held:
                job.finish()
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
