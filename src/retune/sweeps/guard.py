"""`python -I -S guard.py COMMAND...` runs a command, and ends it with all that it started when standard input closes.

A sweep that dies closes that too, so no command outlives its sweep. Nothing here imports retune, which keeps it quick.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

STOPPED = 75  # a worker's exit status when it was asked to stop
_GRACE_SECONDS = 10


def main(words: list[str]) -> int:
    stopping = threading.Event()
    command = subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True)

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, number)

    def watch_sweep() -> None:
        os.read(sys.stdin.fileno(), 1)
        stopping.set()

    def stop() -> None:
        stopping.wait()
        send(signal.SIGTERM)
        threading.Event().wait(_GRACE_SECONDS)
        send(signal.SIGKILL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    for task in (watch_sweep, stop):
        threading.Thread(target=task, daemon=True).start()
    status = command.wait()
    send(signal.SIGKILL)
    if stopping.is_set():  # a script may end with status 0 on SIGTERM, and has still not finished
        return STOPPED
    if status:
        ended = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended with exit status {status}"
        print(f"\nThe command {ended}.", flush=True)
        return 1
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning is for the sweep; the command inherits this
    os._exit(main(sys.argv[1:]))
