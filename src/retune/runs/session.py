"""Ties a trainer to its folder: one trainer at a time, checkpoints, a clean stop, and the result."""

import os
import platform
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from statistics import fmean
from typing import Any

import safetensors.torch
import torch
from filelock import Timeout

import retune
from retune.errors import StorageError
from retune.files import atomic
from retune.runs import checkpoint
from retune.runs.folder import SUPERVISED, RunFolder
from retune.runs.trainer import Trainer

_LOCK_PATIENCE_SECONDS = 5  # `retune status` takes the lock for an instant, to see whether it is free
_PROGRESS_SECONDS = 10
_WORK_PER_CHECKPOINT = 30  # times as long as the last one took, so that checkpoints cost about 3% at most


class Session:
    """Opening one picks the run up where it stands: new, at its checkpoint, or finished."""

    def __init__(self, trainer: Trainer[Any]) -> None:
        self.trainer, self.folder = trainer, RunFolder.of(trainer.config)
        self._lock = self.folder.lock("train")
        self.seconds = 0.0  # spent in training and testing, over all sessions
        with self._exclusive():
            if self.folder.trained:
                result = self.folder.result()
                trainer.record, trainer.step, self.seconds = self.folder.record(), result["steps"], result["seconds"]
                if trainer.config.keep_weights:
                    self.folder.require_weights()
            elif self.folder.checkpoint.exists():
                self._resume()
            else:
                self.folder.describe(trainer.config, _environment(trainer.device))

    def __repr__(self) -> str:
        step = self.trainer.step
        stage = "finished" if self.folder.trained else f"continues from step {step:,}" if step else "new"
        return f"{self.folder.path.name} on {self.trainer.device}: {stage}"

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            self._lock.acquire(timeout=_LOCK_PATIENCE_SECONDS)
        except Timeout:
            raise StorageError(f"Another process is training {self.folder.path}. Wait for it, or stop it.") from None
        except OSError as error:
            raise StorageError(f"Cannot lock {self._lock.lock_file}: {error.strerror}") from error
        try:
            for leftover in self.folder.path.glob(".partial-*"):  # of a process that was killed as it wrote
                leftover.unlink(missing_ok=True)
            yield
        finally:
            self._lock.release()

    def _resume(self) -> None:
        path = self.folder.checkpoint
        try:
            with checkpoint.load(path) as state:
                self.trainer.restore(state["trainer"])
        except checkpoint.DAMAGE as error:
            aside = path.replace(path.with_suffix(".damaged"))
            raise StorageError(
                f"{path} is damaged ({error}). It is now {aside.name}, and the next try starts this run anew."
            ) from error
        self.seconds = state["seconds"]
        torch.set_num_threads(self.folder.description()["config"]["threads"])  # sums depend on the count

    def save(self) -> None:
        checkpoint.save(self.folder.checkpoint, {"trainer": self.trainer.state(), "seconds": self.seconds})

    def guard(self, work: Iterator[int]) -> Iterator[int]:
        """Pass on what `train` or `evaluate` yields, with checkpoints on the way and one at Ctrl-C or SIGTERM."""
        period = self.trainer.config.checkpoint_seconds
        with self._exclusive(), _deferred_stop() as stop:
            last = time.monotonic()
            save_at, report_at = last + period, last
            for count in work:
                now = time.monotonic()
                self.seconds, last = self.seconds + now - last, now
                if stop.is_set():
                    self.save()
                    raise KeyboardInterrupt(f"Stopped at step {self.trainer.step:,}. Run it again to continue.")
                if now >= save_at:
                    self.save()
                    saved = time.monotonic()
                    save_at = saved + (period and max(period, _WORK_PER_CHECKPOINT * (saved - now)))
                if now >= report_at:
                    self.folder.report_progress(self.trainer.step, self.trainer.config.steps)
                    report_at = now + _PROGRESS_SECONDS
                yield count

    def finish(self) -> RunFolder:
        trainer, folder = self.trainer, self.folder
        if not trainer.finished:
            raise StorageError(f"{folder.path.name} has not been trained and tested to the end, so it is not stored.")
        with self._exclusive():
            if not folder.trained:
                if trainer.config.keep_weights:
                    tensors = {name: tensor.cpu().contiguous() for name, tensor in trainer.weights().items()}
                    with atomic(folder.weights) as scratch:
                        scratch.write_bytes(safetensors.torch.save(tensors))
                folder.write_record(trainer.record, trainer.step, self.seconds)
            if not os.environ.get(SUPERVISED):
                folder.mark_done()
        return folder

    def summary(self) -> str:
        record = self.trainer.record
        lines = [f"Stored in {self.folder.path}, after {self.trainer.step:,} steps and {self.seconds:,.0f} s."]
        if record.diverged_iteration is not None:
            lines.append(f"The loss diverged in iteration {record.diverged_iteration}. The rest counts as random play.")
        if record.scores[-1] is not None:
            lines.append(f"Final training score: {record.scores[-1]:,.1f}")
        if record.evaluation:
            lines.append(f"Evaluation score: {fmean(record.evaluation):,.1f}, over {len(record.evaluation)} games")
        return "\n".join(lines)


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the trainer stops between two steps and not within one."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _environment(device: torch.device) -> dict[str, str]:
    versions = {name: version(name) for name in ("torch", "ale-py", "numpy")}
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    return {"retune": retune.__version__, "python": platform.python_version(), "hardware": hardware} | versions
