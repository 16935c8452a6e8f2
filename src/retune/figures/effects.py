"""Each hyper-parameter's effect in each setting, from a search."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from retune.errors import DataError
from retune.figures.drawing import Drawing, finish
from retune.figures.style import GREY, Looks, looks, page, setting_names, shared_legend, styled
from retune.results.model import About
from retune.spelling import number, readable
from retune.tables.labels import held_fixed

_COLUMNS = 3


@styled()
def effect_curves(effects: pd.DataFrame, title: str | None = "What each hyper-parameter does") -> Drawing:
    """From the result of `effects`: a panel for each hyper-parameter, with a curve for each setting."""
    if effects.empty:
        raise DataError("These runs give no curves to draw. That takes a search of some size.")
    asked, look = About.of(effects).asked, looks(effects["setting"].unique())
    names = setting_names(effects[[name for name in held_fixed(effects) if effects[name].nunique() > 1]])
    panels = effects.groupby([names, "hyperparameter"], observed=True)
    columns = min(panels.ngroups, _COLUMNS)
    figure = page(1.5 * (rows := math.ceil(panels.ngroups / columns)) + 0.2)
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes, ((whose, name), curves) in zip(grid.flat, panels, strict=False):
        _panel(axes, curves, look)
        axes.set(xlabel=readable(name), title=whose)
    for axes in grid.flat[panels.ngroups :]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel("Score, less the best")
    handles = [Line2D([], [], label=setting, **own) for setting, own in look.items()]
    if effects["is_default"].any():
        handles.append(Line2D([], [], label="Default", color=GREY, linestyle=":"))
    shared_legend(figure, handles)
    facts = (
        f"The {asked['scale']} in each {asked['noun']}, fitted by a Gaussian process, with the other hyper-parameters "
        "in their good ranges. Bands are 95% intervals, and dots mark the range to use"
    )
    return finish(figure, effects, title, About.of(effects), facts)


def _panel(axes: Axes, curves: pd.DataFrame, look: Looks) -> None:
    values, scale = list(curves["value"].unique()), curves["scale"].iloc[0]
    places = {value: found for value in values if (found := number(value)) is not None}
    if scale == "listed" or len(places) < len(values):
        places = {value: float(at) for at, value in enumerate(values)}
        shown = values[:: math.ceil(len(values) / 5)] if number(values[0]) is not None else values
        axes.set_xticks(np.array([places[value] for value in shown]), shown)
    elif scale == "log":
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
    for setting, curve in curves.groupby("setting"):
        x, colour = curve["value"].map(places), look[setting]["color"]
        axes.fill_between(x, curve["low"], curve["high"], color=colour, alpha=0.15, linewidth=0)
        axes.plot(x, curve["score"], marker="o", markersize=2, markevery=list(curve["good"]), **look[setting])
    for value in curves.loc[curves["is_default"], "value"].unique():
        axes.axvline(places[value], color=GREY, linestyle=":", linewidth=0.8)
