"""Showing a sweep's progress: one live line on a terminal, and plain lines in a log."""

import signal
import time

from rich.console import Console
from rich.live import Live
from rich.text import Text

from retune.config import AgentConfig, RunConfig
from retune.sweeps.estimate import device_kind, duration, estimate, seconds, share_left
from retune.sweeps.local import LocalSweep, stop_on

_LOG_SECONDS = 60
_TERMINAL_SECONDS = 1


class TimeLeft:
    """The estimate at first, and the pace so far once there is enough of one.

    The pace counts only the work done since the start: neither what a checkpoint held, nor what a failed run gave up.
    """

    def __init__(self, sweep: LocalSweep, *, overlap: bool = False) -> None:
        self._sweep, self._started = sweep, time.monotonic()
        self._expected = estimate(list(sweep.waiting), sweep.workers, overlap=overlap).seconds
        self._at_start = {config.name: self._work_left(config) for config in sweep.waiting}
        self._now = dict(self._at_start)
        self._known = isinstance(sweep.waiting[0], AgentConfig)  # a user's own notebook has no estimate

    @staticmethod
    def _work_left(config: RunConfig) -> float:
        return (seconds(config, device_kind(config))[0] + 1) * share_left(config)

    def __call__(self) -> float | None:
        sweep, elapsed = self._sweep, time.monotonic() - self._started
        begun = [job.config for job in sweep.jobs] + sweep.elsewhere
        self._now |= {config.name: self._work_left(config) for config in begun}
        to_do = {config.name for config in [*sweep.waiting, *begun]}
        unfinished, left = to_do | sweep.failed.keys(), sum(self._now[name] for name in to_do)
        gained = sum(work - (self._now[name] if name in unfinished else 0) for name, work in self._at_start.items())
        if gained > 0 and (elapsed > 120 or gained > left / 4):
            return elapsed * left / gained
        total = sum(self._at_start.values())
        return self._expected * left / total if self._known and total else None


def run_with_progress(sweep: LocalSweep, console: Console, *, overlap: bool = False) -> None:
    """Run a sweep until it ends, or until Ctrl-C or SIGTERM."""
    time_left, shown_at, shown = TimeLeft(sweep, overlap=overlap), 0.0, (-1, -1)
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
