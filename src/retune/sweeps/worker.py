"""The process that carries out runs, one after another. Each line of its standard input is an `Order`.

It ends when a run fails. It stops, with a checkpoint, when its standard input closes. A sweep that dies closes it too,
so a worker never outlives its sweep; and the kernel ends by itself when the worker is gone.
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
from queue import Empty, SimpleQueue

import psutil

from retune.config import RunConfig
from retune.errors import DataError, RetuneError, Stopped
from retune.files import atomic
from retune.identity.usage import Usage
from retune.reporting import RUN_FOLDER
from retune.runs import own_files
from retune.runs.folder import RunFolder
from retune.sweeps.guard import STOPPED
from retune.sweeps.jobs import Order
from retune.sweeps.scores import store_scores
from retune.sweeps.startup import STRICT_SHELL, start_quickly

_POLL_SECONDS = 0.05
_CHECKPOINT_GRACE_SECONDS = 80  # Slurm's warning comes 90 s before the time limit


def carry_out(order: Order, scratch: Path) -> None:
    """The kit's agents store their own runs. For a notebook that only reports, that is done here."""
    start_quickly()
    from retune.sweeps import kernel_setup
    from retune.sweeps.execute import execute

    notebook, folder = Path(order.notebook), RunFolder(Path(order.folder))
    family, parameters = order.family, order.parameters
    os.environ[RUN_FOLDER] = order.folder
    kernel_setup.enter_working_folder(folder)
    usage = kernel_setup.observe(notebook, family, parameters, scratch / "files")
    ready, started = kernel_setup.with_parameters(notebook, parameters, scratch / "ready.ipynb"), time.monotonic()
    with _keeping_up_with(usage) if family == RunConfig.family else nullcontext():
        execute(ready, {}, folder.notebook, [STRICT_SHELL], forked=order.forked)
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


def main() -> None:
    orders, stopping = SimpleQueue[Order](), threading.Event()

    def follow_sweep() -> None:
        for line in sys.stdin:
            orders.put(Order(*json.loads(line)))
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning is for the sweep; the kernel inherits this
    threading.Thread(target=follow_sweep, daemon=True).start()
    status = 0
    with tempfile.TemporaryDirectory(prefix="retune-", dir="/tmp") as scratch:  # a socket's path must be short
        tempfile.tempdir = scratch  # since `os._exit` lets no library tidy up
        while status == 0 and not stopping.is_set():
            with suppress(Empty):
                status = _supervise(orders.get(timeout=_POLL_SECONDS), stopping)
        _signal_kernel(signal.SIGKILL)  # one that was only just starting
    os._exit(STOPPED if status == 0 else status)


def _supervise(order: Order, stopping: threading.Event) -> int:
    """The exit status of one run."""
    status = STOPPED

    def train(scratch: Path) -> None:
        nonlocal status
        try:
            carry_out(order, scratch)
            status = 0
        except Exception as error:
            if not stopping.is_set() and not str(error).startswith(("KeyboardInterrupt", Stopped.__name__)):
                kind = "" if isinstance(error, RetuneError) else f"{type(error).__name__}: "
                print(f"\n{kind}{error}", flush=True)
                status = 1

    with tempfile.TemporaryDirectory() as scratch:
        # On the main thread, papermill would take the signals.
        training = threading.Thread(target=train, args=[Path(scratch)], daemon=True)
        training.start()
        while training.is_alive() and not stopping.is_set():
            training.join(_POLL_SECONDS)
        if training.is_alive() and RunFolder(Path(order.folder)).locked("train"):
            _signal_kernel(signal.SIGINT)
            training.join(_CHECKPOINT_GRACE_SECONDS)
        if training.is_alive():
            _signal_kernel(signal.SIGKILL)
            training.join(2)
    return status


def _signal_kernel(number: int) -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.send_signal(number)
