"""Ties training to its folder: one process at a time, checkpoints, a clean stop, and the result."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from statistics import fmean
from typing import Self

import safetensors.torch
from filelock import Timeout

from retune.config import AgentConfig
from retune.errors import Stopped, StorageError
from retune.files import atomic
from retune.identity.packages import imported_packages
from retune.reporting import RUN_FOLDER
from retune.runs import checkpoint, format_1
from retune.runs.description import FORMAT, Description
from retune.runs.events import EventFile
from retune.runs.extending import shorter_checkpoint
from retune.runs.folder import RunFolder
from retune.runs.provenance import provenance
from retune.runs.stopping import deferred_stop
from retune.runs.training import Agent, Environment, Part, Training

_LOCK_PATIENCE_SECONDS = 5  # `retune status` takes the lock for an instant, to see whether it is free
_PROGRESS_SECONDS = 10
_WORK_PER_CHECKPOINT = 30  # times as long as the last one took, so that checkpoints cost about 3% at most


class Session(Training):
    """Entering it picks the run up where it stands: new, at its checkpoint, or finished. Leaving it stores the run."""

    def __init__(self, config: AgentConfig, env: Environment, agent: Agent, **parts: Part) -> None:
        super().__init__(config, env, agent, **parts)
        self.folder, self.swept = RunFolder.of(config), RUN_FOLDER in os.environ
        self.resumed = False

    def __enter__(self) -> Self:
        with ExitStack() as held:
            held.enter_context(self._exclusive())
            self.folder.set_aside_if_damaged()
            self._stored = self.folder.trained
            if self._stored:
                self._reopen()
            elif self.folder.checkpoint.exists():
                self._resume()
            else:
                self._begin()
            if not self._stored:
                self.note_usage()
            self._events, self._points_written = None if self._stored else EventFile(self.folder.path), 0
            self._stop = held.enter_context(deferred_stop(patient=self.swept))
            self._held = held.pop_all()
        self._mark_time()
        self._save_at, self._report_at = self._clock + self.config.checkpoint_seconds, self._clock
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._held:
            if kind is None:
                self._finish()

    def __repr__(self) -> str:
        stage = f"continues from step {self.step:,}" if self.step else "new"
        if self.folder.trained:
            stage = "finished"
        return f"{self.folder.path.name} on {self.agent.hardware()['hardware']}: {stage}"

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        lock = self.folder.lock("train")
        try:
            lock.acquire(timeout=_LOCK_PATIENCE_SECONDS)
        except Timeout:
            raise StorageError(f"Another process is training {self.folder.path}. Wait for it, or stop it.") from None
        except OSError as error:
            raise StorageError(f"Cannot lock {lock.lock_file}: {error.strerror}") from error
        try:
            for leftover in self.folder.path.glob(".partial-*"):  # of a process that was killed as it wrote
                leftover.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def _begin(self) -> None:
        """Start at step 0, or where a shorter run has got to, unless its checkpoint has proved damaged."""
        shorter = shorter_checkpoint(self.config)
        if shorter is None or self.folder.checkpoint.with_suffix(".damaged").exists():
            self._describe()
            return
        self._describe(continues=shorter.parent.name)
        with atomic(self.folder.checkpoint) as copy:
            shutil.copyfile(shorter, copy)
        self._resume()

    def _describe(self, **origin: str) -> None:
        own = {"environment": self.env.wrapped, "network": self.agent.custom_network}
        shutil.rmtree(self.folder.code.parent, ignore_errors=True)  # of an earlier try that left no checkpoint
        custom = [part for part, is_own in own.items() if is_own]
        environment = provenance() | self.agent.hardware() | origin
        self.folder.describe(Description.of(self.config, custom=custom, environment=environment))

    def _reopen(self) -> None:
        folder, result = self.folder, self.folder.result()
        self.history, self.step, self.seconds = folder.record(), result.steps, result.seconds
        if self.config.keep_weights:
            folder.require_weights()
        weights = safetensors.torch.load_file(folder.require_weights()) if folder.weights.exists() else None
        self.agent.load_weights(weights)
        self.env.adopt(self.history.extras.get("wrappers", {}))

    def _resume(self) -> None:
        path, self.resumed = self.folder.checkpoint, True
        try:
            with checkpoint.load(path) as state:
                old = "trainer" in state
                self.restore(format_1.upgrade_checkpoint(state, self.folder.description().config) if old else state)
        except checkpoint.DamagedError as error:
            aside = path.replace(path.with_suffix(".damaged"))
            raise StorageError(
                f"{path} is damaged ({error}). It is now {aside.name}, and the next try starts this run anew."
            ) from error
        try:
            self.folder.description()
        except StorageError:
            self._describe()
        self._note_move()

    def _note_move(self) -> None:
        """Note it if the run goes on with another release, commit or machine than it last had."""
        run, now = self.folder.description(), provenance() | self.agent.hardware()
        moves = run.environment.get("resumed", [])
        last = moves[-1] if moves else run.environment
        if any(last.get(name) != value for name, value in now.items() if name != "date"):
            environment = run.environment | {"resumed": [*moves, now | {"step": self.step}]}
            self.folder.describe(run.model_copy(update={"environment": environment}))

    def note_usage(self) -> None:
        """Add to the run's description what it has used so far. `Run` observes more than this."""
        run = self.folder.description()
        self.folder.describe(run.model_copy(update={"format": FORMAT, "packages": run.packages | imported_packages()}))

    def save(self) -> None:
        self.note_usage()
        checkpoint.save(self.folder.checkpoint, self.state())

    def tick(self) -> None:
        """Save a checkpoint when one is due, and stop here after Ctrl-C or SIGTERM."""
        if self._stored:
            return
        super().tick()
        now, period = self._clock, self.config.checkpoint_seconds
        if self._stop.is_set():
            self.save()
            raise Stopped(f"Stopped at step {self.step:,}. Run it again to continue.")
        if now >= self._save_at and self.step:
            self.save()
            saved = time.monotonic()
            self._save_at = saved + (period and max(period, _WORK_PER_CHECKPOINT * (saved - now)))
        if now >= self._report_at:
            self.folder.report_progress(self.progress)
            self._write_events()
            self._report_at = now + _PROGRESS_SECONDS

    def _write_events(self) -> None:
        if self._events and (points := self.history.metrics[self._points_written :]):
            self._events.add(points)
            self._points_written += len(points)

    @property
    def _keeps_weights(self) -> bool:
        return not self.swept if self.config.keep_weights is None else self.config.keep_weights

    @property
    def _keeps_checkpoint(self) -> bool:
        usable = not self.config.code and self.history.diverged_iteration is None
        return usable and self.config.values.get("keep_checkpoint", False)

    def _finish(self) -> None:
        config, folder = self.config, self.folder
        if not self.finished:
            missing = "evaluated: call run.evaluate()" if self.trained else "trained to the end"
            raise StorageError(f"{folder.path.name} is not stored, since it has not been {missing}.")
        if not self._stored:
            if self._keeps_checkpoint:
                unevaluated = replace(self.history, evaluation=[])
                checkpoint.save(folder.final_checkpoint, self.state() | {"record": vars(unevaluated)})
            if self._keeps_weights:
                tensors = {name: tensor.cpu().contiguous() for name, tensor in self.agent.weights().items()}
                with atomic(folder.weights) as scratch:
                    scratch.write_bytes(safetensors.torch.save(tensors))
            self.note_usage()
            run = folder.description()
            folder.describe(run.model_copy(update={"environment": run.environment | self.agent.hardware()}))
            self._write_events()
            self.history.extras = self.agent.extras
            if gathered := self.env.statistics():
                self.history.extras["wrappers"] = gathered
            cost = {"steps": self.step, "seconds": round(self.seconds, 1)}
            folder.write_record(self.history, evaluation_protocol=config.evaluation_protocol, **cost)
        if not self.swept:
            folder.mark_done()

    def summary(self) -> str:
        history = self.history
        lines = [f"Stored in {self.folder.path}, after {self.step:,} steps and {self.seconds:,.0f} s."]
        if history.diverged_iteration is not None:
            lines.append(
                f"The loss diverged in iteration {history.diverged_iteration}. The rest counts as random play."
            )
        if history.scores[-1] is not None:
            lines.append(f"Final training score: {history.scores[-1]:,.1f}")
        if history.evaluation:
            lines.append(f"Evaluation score: {fmean(history.evaluation):,.1f}, over {len(history.evaluation)} episodes")
        if not self.folder.weights.exists():
            lines.append("Its weights were not kept.")
        return "\n".join(lines)
