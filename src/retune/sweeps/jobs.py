"""A run that a sweep has claimed, and the process that trains it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from retune.config import AgentConfig, RunConfig
from retune.identity.observer.sitecustomize import FOLDER, LOG
from retune.notebook_code import SWEPT_CODE
from retune.reporting import REPORTS
from retune.runs.description import Description
from retune.runs.folder import RunFolder
from retune.runs.provenance import WORKING_FOLDER, provenance
from retune.runs.reports import forget_reports, set_work_aside
from retune.sweeps.estimate import threads

LAST_LINES = 12  # of what a process wrote, which a failure quotes


class Order(NamedTuple):
    notebook: str
    folder: str
    family: str
    parameters: dict[str, Any]
    forked: bool  # whether its kernel may start with torch loaded


class Worker:
    """A process that takes one order after another, so that a run need not wait for Python's libraries."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self._logs = [tempfile.TemporaryFile("a+b", buffering=0) for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from retune.sweeps.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=self._logs[0],
            stderr=self._logs[1],
            env=environment,
            start_new_session=True,  # Ctrl-C goes to the sweep alone, which then stops its workers in order
        )

    def give(self, order: Order) -> None:
        assert self.process.stdin
        for log in self._logs:
            log.truncate(0)
        with suppress(BrokenPipeError):  # it has died, and its exit status will say why
            self.process.stdin.write(f"{json.dumps(order)}\n".encode())
            self.process.stdin.flush()

    def cause(self) -> str:
        """Why it failed."""
        for log in self._logs:
            log.seek(0)
        said, errors = (log.read().decode(errors="replace").strip() for log in self._logs)
        status = self.process.returncode
        ended = f"The worker was killed by {signal.Signals(-status).name}." if status < 0 else f"Exit status {status}."
        return "\n".join([said or ended, *errors.splitlines()[-LAST_LINES:]])

    def close(self) -> None:
        stop(self.process)
        self.process.wait()
        for log in self._logs:
            log.close()


def stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):
        process.stdin.close()


@dataclass
class Job:
    """This one has a worker run a notebook."""

    snapshot: Path  # the sweep's copy of what it runs
    config: RunConfig
    gpu: int | None
    idle: list[Worker] = field(default_factory=list)  # the sweep's workers that have no run
    held: ExitStack = field(default_factory=ExitStack)

    def start(self) -> None:
        config, folder = self.config, RunFolder.of(self.config)
        parameters = config.values
        if isinstance(config, AgentConfig):
            parameters["runs_dir"] = str(config.runs_dir)
            if self.gpu is not None and config.device in ("auto", "cuda"):
                parameters["device"] = f"cuda:{self.gpu}"
        else:
            if not (folder.path / REPORTS).exists():  # a notebook that reports may go on from its own files
                set_work_aside(folder)
            self._start_afresh()
        # A user's code may need to run before torch loads. CUDA and macOS's libraries do not promise to survive a fork.
        forked = isinstance(config, AgentConfig) and not config.code and self.gpu is None and sys.platform == "linux"
        self._worker = self._find_worker()
        self._worker.give(Order(str(self.snapshot), str(folder.path), config.family, parameters, forked))
        self.process = self._worker.process
        self.held.callback(self.idle.append, self._worker)

    def _find_worker(self) -> Worker:
        environment = self._environment()
        while self.idle:
            worker = self.idle.pop()
            if worker.environment == environment and worker.process.poll() is None:
                return worker
            worker.close()
        return Worker(environment)

    def _start_afresh(self) -> None:
        """For a run that the kit does not train itself."""
        forget_reports(folder := RunFolder.of(self.config))
        folder.describe(Description.of(self.config, environment=provenance()))

    def _environment(self) -> dict[str, str]:
        config = self.config
        environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads(config)))
        environment |= {SWEPT_CODE: config.code, WORKING_FOLDER: str(Path.cwd())}
        # A sweep may be started from a kernel, which observes what it starts. A run has an observer of its own.
        search = [place for place in os.environ.get("PYTHONPATH", "").split(os.pathsep) if place not in ("", FOLDER)]
        environment |= {LOG: "", "PYTHONPATH": os.pathsep.join(str(Path(place).absolute()) for place in search)}
        if self.gpu is not None and not isinstance(config, AgentConfig):
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[self.gpu] if visible else str(self.gpu)
        return environment

    def has_ended(self) -> bool:
        return self.process.poll() is not None or RunFolder.of(self.config).done

    def finish(self) -> None:
        """Store the run, once it has ended. A worker has done that itself."""

    def cause(self) -> str:
        return self._worker.cause()
