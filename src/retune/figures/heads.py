"""The attention agents' scores and head counts: the heads paper's Figures 3 to 5."""

import itertools

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from retune.errors import DataError
from retune.figures.drawing import Drawing, finish
from retune.figures.style import GREY, count_axis, page, palette, shared_legend, styled
from retune.games import game_title
from retune.results.attention import AttentionRuns
from retune.results.model import About
from retune.stats.returns import summarise
from retune.tables.labels import span
from retune.tables.returns import CONTROL, returns_report


@styled()
def scores_figure(runs: AttentionRuns, title: str | None = "Training curves and test returns") -> Drawing:
    curves, games = runs.curves(), runs.test_games()
    summary, trained = summarise(games), games[games["player"] == "trained"]
    if summary.empty:
        raise DataError("These runs played no test games: their eval_episodes is 0.")
    agents = [agent for agent in summary["agent"].unique() if agent != CONTROL]
    colours = dict(zip(agents, itertools.cycle(palette()), strict=False))
    if CONTROL in set(summary["agent"]):
        colours = {CONTROL: GREY} | colours
    names, report = summary["game"].unique(), returns_report(summary)
    plots, lines = 1.9 if len(names) == 1 else 3.4, 0.1 + 0.16 * (len(report.table) + 1)
    figure = page(plots + lines)
    halves = figure.add_gridspec(2, 1, height_ratios=[plots, lines])
    above, below = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    grid = above.subplots(1, 2)[None] if len(names) == 1 else above.subplots(2, len(names)).T
    for (training, test), game in zip(grid, names, strict=True):
        for agent, own in curves[curves["game"] == game].groupby("agent"):
            seeds = own.pivot(index="step", columns="seed", values="score")
            marker = "o" if len(seeds) <= 10 else None
            training.plot(seeds, color=colours[agent], linewidth=0.5, alpha=0.5)
            training.plot(seeds.mean(axis=1), color=colours[agent], linewidth=1.4, marker=marker, markersize=2.5)
        count_axis(training, "Agent steps")
        training.set(title=game, ylabel="Mean of 50 games", xlim=(0, None))
        _boxes(test, trained[trained["game"] == game], colours)
    _table(below.subplots(), report.table)
    shared_legend(figure, [Line2D([], [], color=colour, linewidth=2, label=agent) for agent, colour in colours.items()])
    facts = f"{span(summary['seeds'], 'seed')}, with {span(summary['games'] // summary['seeds'], 'test game')} each"
    if summary["seeds"].max() > 1:
        facts += ". A thin line is one seed"
    if summary["blind_mean"].notna().any():
        facts += ". Blind is the mean return of the same agents when they are shown another episode's frames"
    numbers = pd.concat({"curves": curves, "test games": trained, "summary": summary}, names=["panel"]).reset_index(0)
    return finish(figure, numbers, title, About.of(curves), facts, *report.answers)


def _boxes(axes: Axes, games: pd.DataFrame, colours: dict[str, str]) -> None:
    agents = games.groupby("agent", sort=False)["score"]
    for place, (agent, scores) in enumerate(agents):
        lines = {f"{part}props": {"color": colours[agent]} for part in ("box", "whisker", "cap", "median")}
        fliers = {"markersize": 2, "markeredgecolor": colours[agent], "markeredgewidth": 0.5}
        axes.boxplot(scores, positions=[place], widths=0.5, flierprops=fliers, **lines)  # type: ignore[arg-type]
    axes.set_xticks(range(agents.ngroups), [agent.replace(" (", "\n(") for agent, _ in agents])
    axes.set_ylabel("Test return")


def _table(axes: Axes, cells: pd.DataFrame) -> None:
    axes.axis("off")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    widths = np.array([max(map(len, [name, *column])) + 3 for name, column in cells.items()])
    for (name, column), x in zip(cells.items(), (widths.cumsum() - widths / 2) / widths.sum(), strict=True):
        for line, cell in enumerate([name, *column]):
            y = 1 - (line + 0.6) / (len(cells) + 1)
            axes.text(x, y, cell, ha="center", va="center", alpha=0.65 if "Paper" in name else 1, in_layout=False)
    axes.plot([0, 1], [1 - 1.05 / (len(cells) + 1)] * 2, color=GREY, linewidth=0.6, transform=axes.transAxes)


@styled()
def head_counts_figure(
    runs: AttentionRuns, over: str = "training", *, last: float = 0.25, title: str | None = "Head counts"
) -> Drawing:
    """The share of steps with each count, over `training` or over a `game`.

    last: for `game`, the share of training at the end whose snapshot games are pooled.
    """
    if over not in ("training", "game"):
        raise DataError(f"over: {over!r} is neither training nor game")
    counts = runs.head_counts()
    chosen = (
        counts[counts["full"]] if over == "training" else counts[counts["step"] > (1 - last) * counts["step"].max()]
    )
    if chosen.empty:
        raise DataError(
            "There are no snapshots of head counts. They need dtda, and snapshot_period iterations or more."
        )
    axis, run = "step" if over == "training" else "tenth", ["agent", "seed", "game"]
    shares = chosen.groupby([*run, axis, "heads"], as_index=False)["steps"].sum()
    shares["share"] = shares["steps"] / shares.groupby([*run, axis])["steps"].transform("sum")

    rows, seeds = list(shares.groupby(["game", "agent"])), sorted(shares["seed"].unique())
    colours = colormaps["viridis"](np.linspace(0.1, 0.95, shares["heads"].max()))
    figure = page(0.4 + 0.9 * len(rows), column=len(seeds) == 1)
    grid = figure.subplots(len(rows), len(seeds), squeeze=False, sharex=True, sharey=True)
    for panels, ((game, agent), own) in zip(grid, rows, strict=True):
        for axes, seed in zip(panels, seeds, strict=True):
            table = own[own["seed"] == seed].pivot(index=axis, columns="heads", values="share")
            x = table.index.to_numpy() if over == "training" else table.index.to_numpy() * 10 + 5
            for heads, top in table.cumsum(axis=1).items():
                width = 0.9 * (x[0] if over == "training" else 10)
                axes.bar(x, table[heads], width, top - table[heads], color=colours[heads - 1], linewidth=0)
            axes.set(ylim=(0, 1), yticks=[0, 0.5, 1])
            axes.grid(visible=False)
        panels[0].set_ylabel(f"{game_title(game)}\n{agent}")
    for top, bottom, seed in zip(grid[0], grid[-1], seeds, strict=True):
        top.set_title(f"Seed {seed}")
        if over == "training":
            count_axis(bottom, "Agent steps")
        else:
            bottom.set_xlabel("Game played (%)")
    figure.supylabel("Share of steps", size="medium")
    shared_legend(figure, [Patch(color=colour, label=str(count)) for count, colour in enumerate(colours, 1)], "Heads")
    each = chosen.groupby([*run, "step"] if over == "training" else run)["snapshot"].nunique()
    facts = f"Each bar pools {span(each, 'game')}" + (
        f" from the last {last:.0%} of training" if over == "game" else ""
    )
    return finish(figure, shares, title, About.of(counts), facts)
