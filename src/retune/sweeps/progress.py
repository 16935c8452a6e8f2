"""Showing a sweep's progress: one live line on a terminal, and plain lines in a log."""

import signal
import time
from collections.abc import Iterable

from rich.console import Console
from rich.live import Live
from rich.text import Text

from retune.config import AgentConfig, RunConfig
from retune.runs.folder import RunFolder
from retune.sweeps.estimate import device_kind, duration, estimate, seconds
from retune.sweeps.local import LocalSweep, stop_on

_LOG_SECONDS = 60
_TERMINAL_SECONDS = 1


class _TimeLeft:
    """The estimate at first, and the pace so far once there is enough of one."""

    def __init__(self, sweep: LocalSweep) -> None:
        self._sweep, self._started = sweep, time.monotonic()
        self._expected = estimate(list(sweep.waiting), sweep.workers).seconds
        self._work = {config.id: seconds(config, device_kind(config))[0] + 1 for config in sweep.waiting}
        self._at_start = self._left()
        self._known = isinstance(sweep.waiting[0], AgentConfig)  # a user's own notebook has no estimate

    def _left(self) -> float:
        sweep = self._sweep
        begun: Iterable[RunConfig] = [job.config for job in sweep.jobs] + sweep.elsewhere
        return sum(self._work[config.id] for config in sweep.waiting) + sum(
            self._work[config.id] * (1 - RunFolder.of(config).progress()) for config in begun
        )

    def __call__(self) -> float | None:
        left, elapsed = self._left(), time.monotonic() - self._started
        gained = self._at_start - left
        if gained > 0 and (elapsed > 120 or gained > left / 4):
            return elapsed * left / gained
        return self._expected * left / self._at_start if self._known else None


def run_with_progress(sweep: LocalSweep, console: Console) -> None:
    """Run a sweep until it ends, or until Ctrl-C or SIGTERM."""
    time_left, shown_at, shown = _TimeLeft(sweep), 0.0, (-1, -1)
    period = _TERMINAL_SECONDS if console.is_terminal else _LOG_SECONDS
    reported: set[str] = set()
    with stop_on(sweep, signal.SIGINT, signal.SIGTERM), Live(console=console, auto_refresh=False) as live:
        for _ in sweep.run():
            for name in sweep.failed.keys() - reported:
                console.print(f"{name} failed: {sweep.failed[name]}")
                reported.add(name)
            if shown != (sweep.done, len(sweep.failed)) or time.monotonic() - shown_at >= period:
                shown, shown_at = (sweep.done, len(sweep.failed)), time.monotonic()
                running = len(sweep.jobs) + len(sweep.elsewhere)
                line = f"{sweep.done:,} of {sweep.total:,} done, {running} running, {len(sweep.failed)} failed"
                line += f", about {duration(left)} left" if running and (left := time_left()) is not None else ""
                if console.is_terminal:
                    live.update(Text(line), refresh=True)
                else:
                    console.print(f"{time.strftime('%H:%M:%S')} {line}")
