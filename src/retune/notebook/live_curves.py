"""The picture of a run in training: its returns and its metrics."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from retune.figures.palette import PALETTE
from retune.runs.session import Session
from retune.spelling import AGENT_TITLES

_TITLES = {"q_value": "Highest Q-value", "value": "Critic's value", "steps_per_second": "Steps a second"}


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
