"""A training notebook's progress bar and curves. Each redraws one output, so neither fills the file."""

import io
import math
import time
from typing import Any

from IPython.display import Image, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from tqdm import tqdm

from retune.figures.palette import PALETTE
from retune.runs.session import Session
from retune.spelling import AGENT_TITLES

_BAR_SECONDS = 1.0
_CURVE_SECONDS = 15.0
_WORK_PER_PICTURE = 100  # times as long as the last one took to draw, so that drawing costs 1% at most
_TITLES = {"q_value": "Highest Q-value", "value": "Critic's value", "steps_per_second": "Steps a second"}


class Monitor:
    def __init__(self, run: Session) -> None:
        self._run, self._started, self._begun = run, time.monotonic(), run.progress
        self._bar = display({"text/plain": "Starting."}, raw=True, display_id=True)
        self._picture = display({"text/plain": "No episode has ended yet."}, raw=True, display_id=True)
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
        self._show_curves()

    def _show_bar(self) -> None:
        run, config = self._run, self._run.config
        stage = f"iteration {len(run.history.scores) + 1} of {config.iterations}"
        stage += ", playing its last episode to the end" * run.overrunning
        stage = "done" if run.finished else "evaluating" if run.trained else stage
        left = "" if run.trained or run.overrunning else "<{remaining}"  # nobody knows how long those take
        form = "{percentage:3.0f}% |{bar:30}| {desc} [{elapsed}" + left + "]"
        elapsed, text = time.monotonic() - self._started, f"step {run.step:,}, {stage}"
        line = tqdm.format_meter(run.progress, 1, elapsed, prefix=text, bar_format=form, initial=self._begun)
        if self._bar:
            self._bar.update({"text/plain": line}, raw=True)

    def _show_curves(self) -> None:
        if self._picture:
            picture = io.BytesIO()
            curves(self._run).savefig(picture, format="png", dpi=72)
            self._picture.update(Image(picture.getvalue()))


def curves(run: Session) -> Figure:
    """The returns above, and a panel for each metric below."""
    logged = dict.fromkeys(name for point in run.history.metrics for name in point)
    names = [name for name in logged if name not in ("step", "episode_return")]
    figure = Figure(figsize=(10, 4.6))
    spacing: dict[str, Any] = {"height_ratios": [3, 2], "wspace": 0.45, "hspace": 0.55, "left": 0.08, "right": 0.98}
    grid = figure.add_gridspec(2, max(len(names), 1), **spacing)
    _draw_returns(figure.add_subplot(grid[0, :]), run)
    for index, name in enumerate(names):
        axes = figure.add_subplot(grid[1, index])
        points = [(point["step"], point[name]) for point in run.history.metrics if name in point]
        axes.plot(*zip(*points, strict=True), color=PALETTE[0], linewidth=1)
        axes.set_title(_TITLES.get(name, name.replace("_", " ").capitalize()), fontsize=10, parse_math=False)
    for axes in figure.axes:
        axes.set_xlim(0, max(run.config.steps, run.step))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_returns(axes: Axes, run: Session) -> None:
    """An iteration's score stands where its last episode ended, which may be far past its schedule."""
    history, (agent, _, game, seed) = run.history, run.config.setting
    steps, returns = [episode.step for episode in history.episodes], [episode.score for episode in history.episodes]
    axes.plot(steps, returns, ".", color="0.65", markersize=3, label="an episode")
    ends = {episode.iteration: episode.step for episode in history.episodes if episode.iteration < len(history.scores)}
    scores = [history.scores[iteration] or 0.0 for iteration in ends]
    axes.plot(list(ends.values()), scores, "o-", color=PALETTE[0], markersize=4, label="an iteration's score")
    diverged = "" if history.diverged_iteration is None else " (diverged: counts as random play)"
    axes.set_title(f"{AGENT_TITLES.get(agent, agent)} in {game}, seed {seed}{diverged}", parse_math=False)
    axes.set(xlabel="Agent steps", ylabel="Training return")
    axes.legend(frameon=False, loc="lower right")
