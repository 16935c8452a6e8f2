"""The process that carries out one run: `python -m retune.sweeps.worker NOTEBOOK FAMILY FOLDER PARAMETERS`.

It stops, with a checkpoint, when its standard input closes. A sweep that dies closes it too, so a worker
never outlives its sweep; and the kernel ends by itself when the worker is gone.
"""

import json
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil

from retune.config import RunConfig
from retune.errors import DataError, RetuneError, Stopped
from retune.files import atomic
from retune.identity.usage import Usage
from retune.reporting import RUN_FOLDER
from retune.runs import own_files
from retune.runs.folder import RunFolder
from retune.sweeps.guard import STOPPED
from retune.sweeps.scores import store_scores
from retune.sweeps.startup import STRICT_SHELL, start_quickly

_CHECKPOINT_GRACE_SECONDS = 80  # Slurm's warning comes 90 s before the time limit


def carry_out(notebook: Path, family: str, folder: RunFolder, parameters: dict[str, Any], scratch: Path) -> None:
    """The kit's agents store their own runs. For a notebook that only reports, that is done here."""
    start_quickly()
    from retune.sweeps import kernel_setup
    from retune.sweeps.execute import execute

    kernel_setup.enter_working_folder(folder)
    usage = kernel_setup.observe(notebook, family, parameters, scratch / "files")
    ready, started = kernel_setup.with_parameters(notebook, parameters, scratch / "ready.ipynb"), time.monotonic()
    with _keeping_up_with(usage) if family == RunConfig.family else nullcontext():
        execute(ready, {}, folder.notebook, [STRICT_SHELL])
    if family == RunConfig.family:
        own_files.record(folder, usage, usage.files(), resumed=False)
        with atomic(folder.stored_notebook) as copy:
            copy.write_bytes(kernel_setup.code_alone(notebook))
        store_scores(folder, time.monotonic() - started, {})
    if not folder.trained:
        raise DataError("The notebook ended without storing its run.")
    kernel_setup.leave_working_folder(folder)
    folder.mark_done()


@contextmanager
def _keeping_up_with(usage: Usage) -> Iterator[None]:
    """Take each file's digest soon after the kernel has opened it, since the user may go on to edit it."""
    over = threading.Event()

    def follow() -> None:
        while not over.wait(0.1):
            usage.read_log()

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        over.set()
        follower.join()
    usage.read_log()


def main(notebook: Path, family: str, folder: RunFolder, parameters: dict[str, Any], scratch: Path) -> int:
    os.environ[RUN_FOLDER] = str(folder.path)
    wake, status = threading.Event(), [STOPPED]

    def train() -> None:
        try:
            carry_out(notebook, family, folder, parameters, scratch)
            status[0] = 0
        except Exception as error:
            if not wake.is_set() and not str(error).startswith(("KeyboardInterrupt", Stopped.__name__)):
                kind = "" if isinstance(error, RetuneError) else f"{type(error).__name__}: "
                print(f"\n{kind}{error}", flush=True)
                status[0] = 1
        wake.set()

    def watch_sweep() -> None:
        os.read(sys.stdin.fileno(), 1)
        wake.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: wake.set())
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning is for the sweep; the kernel inherits this
    training = threading.Thread(target=train, daemon=True)  # on the main thread, papermill would take the signals
    training.start()
    threading.Thread(target=watch_sweep, daemon=True).start()
    while not wake.wait(0.5):
        pass
    if training.is_alive() and folder.locked("train"):
        _signal_kernel(signal.SIGINT)
        training.join(_CHECKPOINT_GRACE_SECONDS)
    _signal_kernel(signal.SIGKILL)
    training.join(2)
    _signal_kernel(signal.SIGKILL)  # one that was only just starting
    return status[0]


def _signal_kernel(number: int) -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.send_signal(number)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="retune-") as place:
        ended = main(Path(sys.argv[1]), sys.argv[2], RunFolder(Path(sys.argv[3])), json.loads(sys.argv[4]), Path(place))
    os._exit(ended)
