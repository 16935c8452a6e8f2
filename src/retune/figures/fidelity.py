"""Own runs laid over the band of the published ones."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from retune.figures.curves import value_handles
from retune.figures.style import Drawing, count_axis, finish, looks, shared_legend, span, styled, titled
from retune.games import RANDOM_AND_HUMAN
from retune.stats.fidelity import own_runs, published_band


@styled()
def over_published(
    table: pd.DataFrame, published: pd.DataFrame, title: str = "Own runs among the published ones"
) -> Drawing:
    """A panel for each agent, regime and game of `table`, with a line for each run."""
    runs, band = own_runs(table), published_band(published)
    keys, look = ["agent", "regime", "game"], looks(runs["value"])
    panels = list(runs.groupby(keys))
    wide = min(len(panels), 3 if len(panels) <= 9 else 6)
    tall = -(-len(panels) // wide)
    figure = Figure(figsize=(max(3.3 * wide, 5) + 2, 2.7 * tall))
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
        table.attrs,
        f"Regime: {', '.join(runs['regime'].unique())}. {seeds}, a line each",
        behind,
    )
