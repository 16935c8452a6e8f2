"""A run that a sweep has claimed, and the process that trains it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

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


@dataclass
class Job:
    """This one has a worker run a notebook."""

    snapshot: Path  # the sweep's copy of what it runs
    config: RunConfig
    gpu: int | None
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
        self._said, self._errors = (self.held.enter_context(tempfile.TemporaryFile()) for _ in range(2))  # noqa: SIM115
        arguments = [str(self.snapshot), config.family, str(folder.path), json.dumps(parameters)]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "retune.sweeps.worker", *arguments],
            stdin=subprocess.PIPE,
            stdout=self._said,
            stderr=self._errors,
            cwd=folder.path,
            env=self._environment(),
            start_new_session=True,  # Ctrl-C goes to the sweep alone, which then stops its workers in order
        )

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
        return self.process.poll() is not None

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def finish(self) -> None:
        """Store the run, once its process has ended. A worker has done that itself."""

    def cause(self) -> str:
        """Why the worker failed."""
        for log in (self._said, self._errors):
            log.seek(0)
        said, errors = (log.read().decode(errors="replace").strip() for log in (self._said, self._errors))
        status = self.process.returncode
        ended = f"The worker was killed by {signal.Signals(-status).name}." if status < 0 else f"Exit status {status}."
        return "\n".join([said or ended, *errors.splitlines()[-LAST_LINES:]])
