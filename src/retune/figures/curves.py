"""Learning curves: the consistency paper's Figures 2 to 7."""

import itertools
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from retune.errors import DataError
from retune.figures.drawing import Drawing, finish
from retune.figures.style import GREY, Looks, count_axis, legend_below, looks, page, shared_legend, styled
from retune.results.model import UNNAMED, About
from retune.results.normalise import Reference, scale_for
from retune.results.table import (
    LONE,
    noun_for,
    ordered,
    ordered_groups,
    score_axis,
    spelt_as,
    splitting_columns,
    time_axis,
)
from retune.stats.curves import aggregate_curves, game_curves
from retune.tables.labels import joined, span, titled

_MOST_PANELS = 120


def draw_values(axes: Axes, curves: pd.DataFrame, look: Looks, whole: pd.DataFrame) -> None:
    """One panel: a line and a band for each value, or a point and a bar where there are only final scores."""
    if curves.empty:
        axes.text(0.5, 0.5, "no runs", color=GREY, ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
    elif curves["iteration"].nunique() == 1:
        draw_finals(axes, curves, look)
    else:
        x, label = time_axis(whole)  # one unit for all of a figure's panels
        for value, rows in curves.assign(x=x).sort_values("x").groupby("value"):
            width = 1.5 if rows["is_default"].any() else 0.9
            marker = "o" if len(rows) <= 5 else None
            axes.plot(rows["x"], rows["estimate"], linewidth=width, marker=marker, markersize=2.5, **look[value])
            axes.fill_between(rows["x"], rows["low"], rows["high"], color=look[value]["color"], alpha=0.15, linewidth=0)
        count_axis(axes, label)
        axes.set_xlim(left=0)
    if curves["estimate"].abs().max() >= 5000:
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def draw_finals(axes: Axes, finals: pd.DataFrame, look: Looks) -> None:
    values = ordered(finals["value"])
    for row in finals.itertuples():
        place, colour = values.index(row.value), look[row.value]["color"]
        axes.plot([place, place], [row.low, row.high], color=colour, linewidth=5, alpha=0.4, solid_capstyle="butt")
        axes.plot(place, row.estimate, "D" if row.is_default else "o", color=colour, markersize=4)
    crowded = len(values) * (max(map(len, values)) + 1) > 15 * axes.bbox.width / axes.figure.dpi
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(values)), [""] if values == [LONE[1]] else values, **slant)
    axes.set(xlim=(-0.6, len(values) - 0.4), xlabel=titled("hyperparameter", finals["hyperparameter"].iloc[0]))


def value_handles(curves: pd.DataFrame, look: Looks, *, brief: bool = False) -> list[Line2D]:
    """A legend's entries. Where the default depends on the agent or the regime, they say so. `brief` has a star."""
    handles, defaults = [], curves[curves["is_default"]]
    for value in ordered(curves["value"]):
        mine, mark = defaults[defaults["value"] == value], ""
        if len(mine) and value != "default":
            column = "agent" if mine["agent"].nunique() < defaults["agent"].nunique() else "regime"
            whose = ", ".join(titled(column, entry) for entry in mine[column].unique())
            mark = " (default)" if defaults["value"].nunique() == 1 else f" (default, {whose})"
            if brief:
                mark = "*"
        handles.append(Line2D([], [], linewidth=2 if len(mine) else 1.2, label=value + mark, **look[value]))
    return handles


def value_looks(sweep: pd.DataFrame) -> Looks:
    return looks(sweep["value"].unique(), sweep.loc[sweep["is_default"], "value"].unique())


def _about_time(curves: pd.DataFrame) -> str:
    if curves["iteration"].nunique() == 1 or time_axis(curves)[1] != "Frames":
        return ""
    if "100k" in set(curves["regime"]):
        return "An agent step is 4 frames, so 100k steps are 400k frames"
    return "An agent step is 4 frames"


def _entries(table: pd.DataFrame, column: str, wanted: Sequence[str] | None) -> list[str]:
    """The wanted entries as the table spells them. One that it lacks gets an empty panel."""
    present = table[column].unique()
    if wanted is None:
        return sorted(ordered(present), key=lambda entry: column == "agent" and entry != "drq_eps")  # as in the paper
    return [spelt_as(column, entry, present) or str(entry) for entry in wanted]


@styled()
def learning_curves(
    table: pd.DataFrame,
    *,
    games: Sequence[str] | None = None,
    hyperparameters: Sequence[str] | None = None,
    agents: Sequence[str] | None = None,
    title: str | None = "Return for each value",
    most_rows: int | None = None,
) -> Drawing:
    """A block of panels for each agent and other setting, with one for each game and hyper-parameter."""
    wanted = {"game": games, "hyperparameter": hyperparameters, "agent": agents}
    entries = {column: _entries(table, column, names) for column, names in wanted.items()}
    look = {name: value_looks(sweep) for name, sweep in table[["value", "is_default"]].groupby(table["hyperparameter"])}
    chosen = table[np.logical_and.reduce([table[column].isin(names) for column, names in entries.items()])]
    if chosen.empty:
        raise DataError(
            f"These results have no runs of {' with '.join(', '.join(names) for names in entries.values())}."
        )
    curves = game_curves(chosen)
    keys = ["agent", *(["regime"] if curves["regime"].nunique() > 1 else []), *splitting_columns(chosen)]
    rows = sorted(ordered_groups(curves, keys), key=lambda group: entries["agent"].index(group[0][0]))
    omitted = f"The first {most_rows} of {len(rows)} settings" if most_rows and len(rows) > most_rows else ""
    rows = rows[:most_rows]
    columns = [(name, game) for name in entries["hyperparameter"] for game in entries["game"]]
    if len(rows) * len(columns) > _MOST_PANELS:
        raise DataError(f"That is {len(rows) * len(columns)} panels, and the limit is {_MOST_PANELS}. Choose fewer.")

    several, wide = len(entries["hyperparameter"]) > 1, 3 if len(columns) in (5, 6) else min(len(columns), 4)
    one_game = several and len(entries["game"]) == 1  # then the caption names it
    lines = -(-len(columns) // wide)  # of panels, in a block
    height = 1.45 if wide > 2 else 1.9
    if several:
        height = 1.95  # each panel has its own legend
    figure = page(height * lines * len(rows) + 0.1, column=wide == 1)
    grid = figure.add_gridspec(lines * len(rows), wide)
    for (block, (key, part)), (index, (name, game)) in itertools.product(enumerate(rows), enumerate(columns)):
        axes = figure.add_subplot(grid[block * lines + index // wide, index % wide])
        shown = part[(part["hyperparameter"] == name) & (part["game"] == game)]
        draw_values(axes, shown, look.get(name, {}), curves)
        heading = joined(("hyperparameter", "game"), (name if several else "", "" if one_game else game))
        words = ": ".join(filter(None, [heading, joined(keys, key)]))
        axes.set_title(textwrap.fill(words, int(16 * figure.get_figwidth() / wide), break_long_words=False))
        if index % wide == 0:
            axes.set_ylabel(score_axis(chosen))
        if several and len(shown) and name != LONE[0]:
            legend_below(axes, value_handles(shown, look[name], brief=True), 0.8 * figure.get_figwidth() / wide)
    if not several and columns[0][0] != LONE[0]:
        shared_legend(figure, value_handles(curves, look[columns[0][0]]), titled("hyperparameter", columns[0][0]))
    starred = "A star marks the default" if several and curves["is_default"].any() else ""
    where = f"In {entries['game'][0]}" if one_game and entries["game"] != [UNNAMED] else ""
    regimes = f"Regime: {', '.join(ordered(curves['regime']))}" if set(curves["regime"]) != {UNNAMED} else ""
    seeds = (
        f"Mean of {span(curves['seeds'], 'seed')}, with its 95% bootstrap interval"
        if curves["seeds"].max() > 1
        else "One seed"
    )
    return finish(figure, curves, title, About.of(curves), where, regimes, _about_time(curves), seeds, starred, omitted)


@styled()
def aggregate_figure(
    table: pd.DataFrame,
    *,
    metric: str = "IQM",
    reference: Reference = None,
    normalise: str = "auto",
    title: str | None = "Aggregate score for each value",
) -> Drawing:
    """One hyper-parameter's aggregate over the games: a column for each regime, curves above and their ends below."""
    if table["hyperparameter"].nunique() != 1:
        raise DataError("This figure shows one hyper-parameter. Select one.")
    scale = scale_for(table, reference, normalise)
    curves, look = aggregate_curves(scale(table), [metric]), value_looks(table)
    if curves.empty:
        raise DataError("No environment has runs of every value, so there is nothing to aggregate.")
    keys = [*(["agent"] if curves["agent"].nunique() > 1 else []), "regime", *splitting_columns(table)]
    panels, tall = ordered_groups(curves, keys), 2 if curves["iteration"].nunique() > 1 else 1
    figure = page(1.8 * tall, column=len(panels) == 1)
    grid = figure.subplots(tall, len(panels), squeeze=False)
    for column, (key, part) in zip(grid.T, panels, strict=True):
        if tall == 2:
            draw_values(column[0], part, look, curves)
            column[0].set_ylabel(textwrap.fill(f"{metric} of {scale.name}", 24))
        draw_finals(column[-1], part[part["iteration"] == part.groupby("value")["iteration"].transform("max")], look)
        column[-1].set_ylabel(f"Final {metric}" if tall == 2 else textwrap.fill(f"{metric} of {scale.name}", 24))
        column[0].set_title(joined(keys, key))
    if name := titled("hyperparameter", table["hyperparameter"].iloc[0]):
        shared_legend(figure, value_handles(curves, look), name)
    facts = f"{span(curves['games'], noun_for(table))} and {span(curves['seeds'], 'seed')}"
    if curves["low"].notna().any():
        facts += ", with 95% stratified bootstrap intervals"
    return finish(figure, curves, title, About.of(curves), facts, _about_time(curves), scale.note)
