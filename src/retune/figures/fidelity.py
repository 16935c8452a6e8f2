"""Own runs laid over the band of the published ones."""

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from retune.figures.curves import value_handles, value_looks
from retune.figures.drawing import Drawing, finish
from retune.figures.style import GREY, count_axis, looks, page, shared_legend, styled
from retune.games import RANDOM_AND_HUMAN
from retune.results.model import About
from retune.results.table import ordered
from retune.stats.fidelity import own_runs, published_band
from retune.tables.labels import span, titled


@styled()
def over_published(
    table: pd.DataFrame, published: pd.DataFrame, title: str | None = "Own runs among the published ones"
) -> Drawing:
    """A panel for each agent, regime and game of `table`, with a line for each run."""
    runs, band = own_runs(table), published_band(published)
    keys, look = ["agent", "regime", "game"], value_looks(runs)
    panels = list(runs.groupby(keys))
    wide = min(len(panels), 3 if len(panels) <= 9 else 4)
    tall = -(-len(panels) // wide)
    figure = page(1.6 * tall, column=wide == 1)
    shown = []
    for index, (key, own) in enumerate(panels):
        axes = figure.add_subplot(tall, wide, index + 1)
        first, last = band["step"][band["regime"] == key[1]].min(), own["step"].max()
        theirs = band[(band[keys] == key).all(axis=1) & (band["step"] <= max(last, first))]
        axes.fill_between(theirs["step"], theirs["low"], theirs["high"], color="0.85", linewidth=3)
        axes.plot(theirs["step"], theirs["median"], color="0.45", linewidth=1)
        if key[2] in RANDOM_AND_HUMAN:
            axes.axhline(RANDOM_AND_HUMAN[key[2]][0], color="black", linestyle=":", linewidth=1)
        for _, run in own.sort_values("step").groupby("run"):
            axes.plot(run["step"], run["score"], marker="o", markersize=3, **look[run["value"].iloc[0]])
        axes.set(title=f"{key[2]}: {titled('agent', key[0])}", ylabel="Training return", xlim=(0, None))
        count_axis(axes, "Agent steps")
        shown.append(theirs)
    theirs = pd.concat(shown)
    context = [
        Patch(color="0.85", label="published, 5 to 95%"),
        Line2D([], [], color="0.45", linewidth=1, label="published median"),
        Line2D([], [], color="black", linestyle=":", linewidth=1, label="random play"),
    ]
    shared_legend(figure, [*value_handles(runs, look), *context])
    seeds = span(runs.groupby([*keys, "value"])["seed"].nunique(), "seed")
    behind = (
        f"The band is from {span(theirs['runs'], 'run')} with default settings by Obando-Ceron et al. (2024)"
        if len(theirs)
        else ""
    )
    numbers = runs[[*keys, "value", "seed", "step", "score"]].merge(band, how="left")
    return finish(
        figure,
        numbers,
        title,
        About.of(table),
        f"Regime: {', '.join(runs['regime'].unique())}. {seeds}, a line each",
        behind,
    )


@styled()
def percentile_figure(ranked: pd.DataFrame, about: About, title: str | None = "Where our runs rank") -> Drawing:
    """From the result of `percentiles`: each run by its game, and their distribution beside an even spread."""
    games, look = ordered(ranked["game"]), looks(ranked["agent"])
    figure = page(max(0.6 + 0.125 * len(games), 2.2))
    each, together = figure.subplots(1, 2, width_ratios=[3, 2])
    for low, high in ((0, 5), (95, 100)):
        each.axvspan(low, high, color="0.9", linewidth=0)
    for (agent, runs), marker in zip(ranked.groupby("agent"), "oD", strict=False):
        style = {"marker": marker, "markersize": 3.5, "color": look[agent]["color"], "label": titled("agent", agent)}
        each.plot(runs["percentile"], runs["game"].map(games.index), linestyle="", clip_on=False, **style)
    each.set_yticks(range(len(games)), games)
    each.set(xlim=(0, 100), ylim=(len(games) - 0.5, -0.5), xlabel="Percentile among the published runs")
    together.plot([0, 100], [0, 1], color=GREY, linestyle="--", linewidth=1, label="An even spread")
    together.ecdf(ranked["percentile"], color="black", linewidth=1.2, label="Our runs")
    together.set(xlim=(0, 100), xlabel="Percentile", ylabel="Share of runs at or below it")
    shared_legend(figure, [*each.lines, *together.lines])
    facts = (
        f"{span([len(ranked)], 'run')} with default settings, each ranked at its last step among "
        f"{span(ranked['runs'], 'run')} by Obando-Ceron et al. (2024). The same agent would be spread evenly, with a "
        "tenth of its runs in the shaded ends"
    )
    return finish(figure, ranked, title, about, facts)
