"""Putting off Ctrl-C and SIGTERM until a point at which it is safe to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferred_stop(*, patient: bool) -> Iterator[threading.Event]:
    """Yield an event that either signal sets. Unless `patient`, a second Ctrl-C interrupts at once."""
    stop = threading.Event()

    def asked(number: int, _frame: Any) -> None:
        if stop.is_set() and number == signal.SIGINT and not patient:
            raise KeyboardInterrupt
        stop.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, asked) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
