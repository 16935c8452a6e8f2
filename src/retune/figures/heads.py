"""The attention agents' scores and head counts: the heads paper's Figures 3 to 5."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from retune.errors import DataError
from retune.figures.palette import PALETTE
from retune.figures.style import GREY, Drawing, count_axis, finish, shared_legend, span, styled
from retune.results.attention import AttentionRuns
from retune.stats.returns import summarise


@styled()
def scores_figure(runs: AttentionRuns, title: str = "Training curves and test returns") -> Drawing:
    curves, games = runs.curves(), runs.test_games()
    summary, trained = summarise(games), games[games["player"] == "trained"]
    if summary.empty:
        raise DataError("These runs played no test games: their eval_episodes is 0.")
    colours = {agent: PALETTE[index % len(PALETTE)] for index, agent in enumerate(summary["agent"].unique())}
    names = summary["game"].unique()
    figure = Figure(figsize=(max(4.9 * len(names), 6) + 1.3, 7))
    grid = figure.subplots(3, len(names), squeeze=False, height_ratios=[3, 3, 1.9])
    for (top, middle, bottom), game in zip(grid.T, names, strict=True):
        for agent, own in curves[curves["game"] == game].groupby("agent"):
            seeds = own.pivot(index="step", columns="seed", values="score")
            top.plot(seeds, color=colours[agent], linewidth=0.6, alpha=0.5)
            top.plot(
                seeds.mean(axis=1),
                color=colours[agent],
                linewidth=2,
                marker="o" if len(seeds) <= 10 else None,
                markersize=3,
            )
        count_axis(top, "Agent steps")
        top.set(title=game, ylabel="Mean of the last 50 games", xlim=(0, None))
        played = trained[trained["game"] == game]
        sns.boxplot(
            played,
            x="agent",
            y="score",
            hue="agent",
            palette=colours,
            fill=False,
            width=0.5,
            fliersize=2,
            legend=False,
            ax=middle,
        )
        middle.set(xlabel="", ylabel="Test return")
        _numbers(bottom, summary[summary["game"] == game])
    shared_legend(figure, [Line2D([], [], color=colour, linewidth=2, label=agent) for agent, colour in colours.items()])
    facts = (
        f"{span(summary['seeds'], 'seed')} (thin lines), with "
        f"{span(summary['games'] // summary['seeds'], 'test game')} each. "
        "The p-values treat games as independent, as the paper does; the 95% interval is over seeds"
    )
    numbers = pd.concat({"curves": curves, "test games": trained, "summary": summary}, names=["panel"]).reset_index(0)
    return finish(figure, numbers, title, curves.attrs, facts)


def _numbers(axes: Axes, summary: pd.DataFrame) -> None:
    def show(form: str, *columns: str) -> list[str]:
        return ["–" if row.isna().any() else form.format(*row) for _, row in summary[list(columns)].iterrows()]

    digits = ",.1f" if summary["better_mean"].abs().max() < 20 else ",.0f"
    rows = {
        "Median": show(f"{{:{digits}}}", "median"),
        "paper's median": show("{:,.0f}", "paper_median"),
        "Better seed": show(f"{{:{digits}}} ± {{:{digits}}}", "better_mean", "better_std"),
        "paper's better": show("{:,.0f} ± {:,.0f}", "paper_mean", "paper_std"),
        "Mean, 95%": show(f"{{:{digits}}} to {{:{digits}}}", "seed_low", "seed_high"),
    }
    axes.axis("off")
    places = (np.arange(len(summary)) + 0.5) / len(summary)
    for line, (name, cells) in enumerate(rows.items()):
        style: dict[str, Any] = {"fontsize": 7.5, "color": "0.4" if "paper" in name else "black", "va": "top"}
        axes.text(-0.02, 1 - line / 6, name, ha="right", **style)
        for x, cell in zip(places, cells, strict=True):
            axes.text(x, 1 - line / 6, cell, ha="center", **style)
    first = summary.iloc[0]
    ours = (
        "no test: nothing differs"
        if np.isnan(first["anova_p"])
        else f"ANOVA p = {first['anova_p']:.2g}, Kruskal-Wallis p = {first['kruskal_p']:.2g}"
    )
    axes.text(
        0.5,
        1 / 7,
        ours + (f" (paper: {first['paper_p']})" if first["paper_p"] else ""),
        ha="center",
        va="top",
        fontsize=7.5,
    )


@styled()
def head_counts_figure(
    runs: AttentionRuns, over: str = "training", *, last: float = 0.25, title: str = "Head counts"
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

    rows, games = list(shares.groupby(["agent", "seed"])), list(counts["game"].unique())
    colours = sns.color_palette("viridis", shares["heads"].max())  # counts are ordered, and so are these
    figure = Figure(figsize=(max(3.6 * len(games), 6) + 0.9, 2.1 * len(rows)))
    for panels, ((agent, seed), own) in zip(figure.subplots(len(rows), len(games), squeeze=False), rows, strict=True):
        for axes, game in zip(panels, games, strict=True):
            table = own[own["game"] == game].pivot(index=axis, columns="heads", values="share")
            x = table.index.to_numpy() if over == "training" else table.index.to_numpy() * 10 + 5
            for heads, top in table.cumsum(axis=1).items():
                width = 0.9 * (x[0] if over == "training" else 10)
                axes.bar(x, table[heads], width, top - table[heads], color=colours[heads - 1], linewidth=0)
            axes.set_title(f"{game}: {agent}, seed {seed}", color="black" if len(table) else GREY)
            axes.set(ylim=(0, 1), xlabel="Share of the game played (%)")
            axes.grid(visible=False)
            if over == "training":
                count_axis(axes, "Agent steps of training")
                if len(x) <= 7:
                    axes.set_xticks(x)
        panels[0].set_ylabel("Share of steps")
    shared_legend(
        figure, [Patch(color=colour, label=str(count)) for count, colour in enumerate(colours, 1)][::-1], "Heads"
    )
    each = chosen.groupby([*run, "step"] if over == "training" else run)["snapshot"].nunique()
    facts = f"Each bar pools {span(each, 'game')}" + (
        f" from the last {last:.0%} of training" if over == "game" else ""
    )
    return finish(figure, shares, title, counts.attrs, facts)
