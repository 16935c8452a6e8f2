"""A training notebook's progress bar and curves. Each redraws one output, so neither fills the file."""

import io
import math
import signal
import time

from IPython.display import Image, display
from tqdm import tqdm

from retune.runs.session import Session
from retune.runs.stopping import deferred_stop

_BAR_SECONDS = 1.0
_CURVE_SECONDS = 15.0
_WORK_PER_PICTURE = 100  # times as long as the last one took to draw, so that drawing costs 1% at most
_BRIEF_SECONDS = 30  # a sweep draws no picture of a shorter run, to which that would add several percent


class Monitor:
    def __init__(self, run: Session) -> None:
        self._run, self._started, self._begun = run, time.monotonic(), run.progress
        self._bar = display({"text/plain": "Starting."}, raw=True, display_id=True)
        self._picture = display(
            {"text/plain": "" if run.swept else "No episode has ended yet."}, raw=True, display_id=True
        )
        self._bar_due = 0.0
        self._picture_due = math.inf if run.swept else self._started + 2  # nobody watches a sweep's notebooks

    def update(self) -> None:
        if (now := time.monotonic()) >= self._bar_due:
            self._bar_due = now + _BAR_SECONDS
            self._show_bar()
            if now >= self._picture_due and self._run.history.metrics and not self._run.trained:
                self._show_curves()
                self._picture_due = now + max(_CURVE_SECONDS, _WORK_PER_PICTURE * (time.monotonic() - now))

    def close(self) -> None:
        self._show_bar()
        if not self._run.swept or time.monotonic() - self._started > _BRIEF_SECONDS:
            self._show_curves()

    def _show_bar(self) -> None:
        run, config = self._run, self._run.config
        stage = f"iteration {len(run.history.scores) + 1} of {config.iterations}"
        if run.overrunning:
            stage += ", playing its last episode to the end"
        if run.trained:
            stage = "done" if run.finished else "evaluating"
        left = "" if run.trained or run.overrunning else "<{remaining}"  # nobody knows how long those take
        form = "{percentage:3.0f}% |{bar:30}| {desc} [{elapsed}" + left + "]"
        elapsed, text = time.monotonic() - self._started, f"step {run.step:,}, {stage}"
        line = tqdm.format_meter(run.progress, 1, elapsed, prefix=text, bar_format=form, initial=self._begun)
        if self._bar:
            self._bar.update({"text/plain": line}, raw=True)

    def _show_curves(self) -> None:
        with deferred_stop(patient=True) as stop:  # an import that is cut short leaves matplotlib broken for good
            from retune.notebook.live_curves import curves  # it takes a while to load
        if stop.is_set():
            signal.raise_signal(signal.SIGINT)

        if self._picture:
            picture = io.BytesIO()
            curves(self._run).savefig(picture, format="png", dpi=72)
            self._picture.update(Image(picture.getvalue()))
