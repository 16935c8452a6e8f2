"""THC as bars: the consistency paper's Figure 1."""

import itertools
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from retune.figures.drawing import Drawing, finish
from retune.figures.style import GREY, Looks, legend_below, page, palette, setting_names, styled
from retune.results.model import About
from retune.spelling import readable
from retune.tables.labels import span, telling_columns

_MORE_COLOURS = ["#F0E442", "#888888"]  # the paper's figure has eight series, and black is the noise floor's


@styled()
def thc_bars(
    reports: Sequence[pd.DataFrame],
    *,
    left_out: Mapping[str, Collection[str]] | None = None,
    title: str | None = "THC",
) -> Drawing:
    """A panel for each result of `thc`. `left_out` names, for a panel's column, hyper-parameters to give no bar."""
    numbers = []
    for report in reports:
        across, telling = About.of(report).asked["across"], telling_columns(report)
        rows = report.assign(
            across=across, noun=About.of(report).asked["noun"], series=setting_names(report[telling], "THC")
        )
        skipped = rows["hyperparameter"].isin((left_out or {}).get(across, ())) & rows["thc"].notna()
        rows.loc[skipped, ["thc", "noise_median", "noise_95"]] = np.nan
        rows.loc[skipped, "note"] = "left out, as in the paper"
        numbers.append(rows)
    everything = pd.concat(numbers, ignore_index=True)
    names = list(everything.groupby("hyperparameter")["thc"].mean().sort_values(na_position="first").index)
    most, look = max(rows["series"].nunique() for rows in numbers), _looks(numbers)
    figure = page(0.9 + 0.07 * most + max(len(names), 3) * (0.09 + 0.055 * max(most, 2)))
    panels = figure.subplots(1, len(reports), squeeze=False, sharey=True)[0]
    for axes, rows in zip(panels, numbers, strict=True):
        _panel(axes, rows, names, look, inches=0.88 * figure.get_figwidth() / len(reports))

    seeds = everything["seeds"].dropna()
    facts = ["A high THC means that the values rank differently from one setting to the next"]
    if everything["noise_95"].notna().any():
        facts.append("A bar that ends before its black tick could be seed noise alone")
    if (everything["thc"] == 0).any():
        facts.append("A dot marks a THC of zero")
    if everything["thc"].isna().any():
        facts.append("A cross marks what is not comparable or is left out")
    if len(seeds):
        facts.append(f"{span(seeds, 'seed')} for each value and setting")
    kept = [column for column in ("across", "agent", "regime", "hyperparameter") if column in everything]
    table = everything[[*kept, *everything.columns.drop([*kept, "series", "noun"])]]
    about = About.of(reports[0]).noting(*(note for report in reports for note in About.of(report).notes))
    return finish(figure, table, title, about, *facts)


def _looks(panels: list[pd.DataFrame]) -> Looks:
    """A series has its own colour in the whole figure. When the colours run out they come round again, hatched."""
    series = dict.fromkeys(name for rows in reversed(panels) for name in rows["series"].cat.categories)
    colours = [colour for colour in palette() if colour != "#000000"] + _MORE_COLOURS
    styles = ({"facecolor": colour, "hatch": hatch} for hatch in (None, "////", "....") for colour in colours)
    return dict(zip(series, itertools.cycle(styles), strict=False))


def _panel(axes: Axes, rows: pd.DataFrame, names: list[str], look: Looks, inches: float) -> None:
    series = rows["series"].cat.categories
    slots = rows["series"].cat.codes.groupby(rows["hyperparameter"])
    height = 0.8 / slots.size().max()
    centres = rows["hyperparameter"].map(names.index) + height * ((slots.transform("size") + 1) / 2 - slots.rank())
    for name in series:
        part = rows[rows["series"] == name]
        y = centres[part.index]
        known, colour = part["thc"].notna(), look[name]["facecolor"]
        axes.barh(y[known], part["thc"][known], height, linewidth=0, **look[name])
        for places, marker, ink in ((y[part["thc"] == 0], "o", colour), (y[~known], "x", GREY)):
            axes.plot(0 * places + 0.015, places, marker, color=ink, markersize=3, markeredgewidth=0.7)
        axes.vlines(part["noise_95"], y - height / 2, y + height / 2, color="black", linewidth=1, clip_on=False)
    axes.set_yticks(range(len(names)), map(readable, names))
    axes.grid(axis="y", visible=False)
    axes.set(xlim=(0, 1), xticks=[0, 0.5, 1], ylim=(-0.6, len(names) - 0.4), xlabel="THC")
    axes.set_title(f"Across {rows['noun'].iloc[0]}s")
    handles = [Patch(label=name, linewidth=0, **look[name]) for name in series if name != "THC"]
    floor = Line2D([], [], color="black", marker="|", linestyle="", label="Noise floor")
    legend_below(axes, [*handles, floor], inches)
