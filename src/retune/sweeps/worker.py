"""The process that carries out one run: `python -m retune.sweeps.worker NOTEBOOK FOLDER PARAMETERS`.

It stops, with a checkpoint, when its standard input closes. A sweep that dies closes it too, so a worker
never outlives its sweep; and the kernel ends by itself when the worker is gone.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from retune.config import RunConfig
from retune.errors import DataError, RetuneError, Stopped
from retune.reporting import RUN_FOLDER
from retune.runs.folder import RunFolder
from retune.runs.reports import store_reports
from retune.sweeps.local import STOPPED
from retune.sweeps.startup import start_quickly

_CHECKPOINT_GRACE_SECONDS = 80  # Slurm's warning comes 90 s before the time limit


def main(notebook: Path, folder: RunFolder, parameters: str) -> int:
    start_quickly()
    from retune.sweeps.execute import execute

    os.environ[RUN_FOLDER] = str(folder.path)
    wake, status = threading.Event(), [STOPPED]

    def train() -> None:
        try:
            started = time.monotonic()
            execute(notebook, json.loads(parameters), folder.notebook)
            if (folder.path / "run.json").exists() and folder.description().notebook == RunConfig.family:
                store_reports(folder, time.monotonic() - started)
            if not folder.trained:
                raise DataError("The notebook ended without storing its run.")
            folder.mark_done()
            status[0] = 0
        except Exception as error:
            if not wake.is_set() and not str(error).startswith(("KeyboardInterrupt", Stopped.__name__)):
                print(f"\n{error if isinstance(error, RetuneError) else repr(error)}", flush=True)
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
    os._exit(main(Path(sys.argv[1]), RunFolder(Path(sys.argv[2])), sys.argv[3]))
