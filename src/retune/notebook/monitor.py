"""A training notebook's progress bar and learning curve. Each redraws one output, so neither fills the file."""

import io
import math
import os
import time
from collections.abc import Iterator
from datetime import timedelta

from IPython.display import Image, display
from matplotlib.figure import Figure

from retune.config import RunConfig
from retune.figures.palette import PALETTE
from retune.runs.folder import SUPERVISED
from retune.runs.record import Record
from retune.spelling import AGENT_TITLES

_BAR_SECONDS = 1.0
_CURVE_SECONDS = 15.0


def progress(counts: Iterator[int], total: int, unit: str) -> Iterator[int]:
    """Pass on a rising count, and show it as a bar."""
    handle = display({"text/plain": f"0 {unit}"}, raw=True, display_id=True)
    started = shown = time.monotonic()
    first = count = None

    def show(count: int, status: str) -> None:
        text = f"{count:,} of {total:,} {unit}, {status}"
        html = f'<progress value="{count}" max="{total}" style="width: 20em"></progress> {text}'
        handle.update({"text/plain": text, "text/html": html}, raw=True)

    for count in counts:
        first = count if first is None else first
        if (now := time.monotonic()) - shown >= _BAR_SECONDS and count > first:
            rate, shown = (count - first) / (now - started), now
            show(count, f"{rate:,.1f} a second, {timedelta(seconds=round(max(total - count, 0) / rate))} left")
        yield count
    show(max(total, count or 0), "done")


class LiveCurve:
    def __init__(self, config: RunConfig, record: Record) -> None:
        self._config, self._record = config, record
        self._handle = display({"text/plain": "No game has ended yet."}, raw=True, display_id=True)
        self._games = 0
        self._due = math.inf if os.environ.get(SUPERVISED) else 0.0  # nobody watches a sweep's notebooks

    def update(self) -> None:
        """Redraw, if a game has ended and the last picture is old enough."""
        if len(self._record.episodes) != self._games and time.monotonic() >= self._due:
            self.draw()

    def draw(self) -> None:
        config, record = self._config, self._record
        figure = Figure(figsize=(7, 3), layout="constrained")
        axes = figure.subplots()
        steps, scores = [game.step for game in record.episodes], [game.score for game in record.episodes]
        axes.plot(steps, scores, ".", color="0.65", markersize=3, label="a game")
        ends = [config.steps_per_iteration * (index + 1) for index in range(len(record.scores))]
        means = [math.nan if score is None else score for score in record.scores]
        axes.plot(ends, means, "o-", color=PALETTE[0], markersize=4, label="an iteration's score")
        diverged = "" if record.diverged_iteration is None else " (diverged: counts as random play)"
        title = f"{AGENT_TITLES[config.agent]} in {config.game}, seed {config.seed}{diverged}"
        axes.set(title=title, xlabel="Agent steps", ylabel="Training return", xlim=(0, max([config.steps, *steps])))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=90)
        self._handle.update(Image(picture.getvalue()))
        self._games, self._due = len(record.episodes), time.monotonic() + _CURVE_SECONDS
