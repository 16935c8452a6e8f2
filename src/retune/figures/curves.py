"""Learning curves: the consistency paper's Figures 2 to 7."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from retune.errors import DataError
from retune.figures.style import GREY, Drawing, Looks, count_axis, finish, looks, shared_legend, span, styled, titled
from retune.results.normalise import Reference, scale_for
from retune.results.table import final_scores, ordered, score_axis, spelt_as, splitting_columns, time_axis
from retune.stats.curves import aggregate_curves, game_curves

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
            width, marker = 2.4 if rows["is_default"].any() else 1.3, "o" if len(rows) <= 5 else None
            axes.plot(rows["x"], rows["estimate"], linewidth=width, marker=marker, markersize=3.5, **look[value])
            axes.fill_between(rows["x"], rows["low"], rows["high"], color=look[value]["color"], alpha=0.15, linewidth=0)
        count_axis(axes, label)
        axes.set_xlim(left=0)


def draw_finals(axes: Axes, finals: pd.DataFrame, look: Looks) -> None:
    values = ordered(finals["value"])
    for row in finals.itertuples():
        place, colour = values.index(row.value), look[row.value]["color"]
        axes.plot([place, place], [row.low, row.high], color=colour, linewidth=6, alpha=0.4, solid_capstyle="butt")
        axes.plot(place, row.estimate, "D" if row.is_default else "o", color=colour)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, values)) > 22 else {}
    axes.set_xticks(range(len(values)), values, **slant)
    axes.set(xlim=(-0.6, len(values) - 0.4), xlabel=finals["hyperparameter"].iloc[0])


def value_handles(curves: pd.DataFrame, look: Looks) -> list[Line2D]:
    """A legend's entries. Where the default depends on the agent or the regime, they say so."""
    handles, defaults = [], curves[curves["is_default"]]
    for value in ordered(curves["value"]):
        mine, mark = defaults[defaults["value"] == value], ""
        if len(mine) and value != "default":
            column = "agent" if mine["agent"].nunique() < defaults["agent"].nunique() else "regime"
            whose = ", ".join(titled(column, entry) for entry in mine[column].unique())
            mark = " (default)" if defaults["value"].nunique() == 1 else f" (default, {whose})"
        handles.append(Line2D([], [], linewidth=2.4 if len(mine) else 1.3, label=value + mark, **look[value]))
    return handles


def _looks_by_hyperparameter(table: pd.DataFrame) -> dict[str, Looks]:
    return {name: looks(values.unique()) for name, values in table.groupby("hyperparameter")["value"]}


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
    title: str = "Return for each value",
    most_rows: int | None = None,
) -> Drawing:
    """A row for each agent and other setting, and a column for each game and hyper-parameter."""
    wanted = {"game": games, "hyperparameter": hyperparameters, "agent": agents}
    entries = {column: _entries(table, column, names) for column, names in wanted.items()}
    look = _looks_by_hyperparameter(table)
    chosen = table[np.logical_and.reduce([table[column].isin(names) for column, names in entries.items()])]
    if chosen.empty:
        raise DataError(
            f"These results have no runs of {' with '.join(', '.join(names) for names in entries.values())}."
        )
    curves = game_curves(chosen)
    keys = ["agent", *(["regime"] if curves["regime"].nunique() > 1 else []), *splitting_columns(chosen)]
    rows = sorted(curves.groupby(keys), key=lambda group: entries["agent"].index(group[0][0]))
    omitted = f"The first {most_rows} of {len(rows)} settings" * (len(rows) > (most_rows or len(rows)))
    rows = rows[:most_rows]
    columns = [(name, game) for name in entries["hyperparameter"] for game in entries["game"]]
    if len(rows) * len(columns) > _MOST_PANELS:
        raise DataError(f"That is {len(rows) * len(columns)} panels, and the limit is {_MOST_PANELS}. Choose fewer.")

    several, wide = len(entries["hyperparameter"]) > 1, len(columns) if len(columns) <= 5 else 4
    tall = len(rows) * -(-len(columns) // wide)
    figure = Figure(figsize=(max(2.9 * wide + 1.4 * (not several), 6.5), (2.3 + 0.4 * several) * tall))
    grid = figure.add_gridspec(tall, wide)
    for index, (name, game) in enumerate(columns):
        for row, (key, part) in enumerate(rows):
            axes = figure.add_subplot(grid[index // wide * len(rows) + row, index % wide])
            shown = part[(part["hyperparameter"] == name) & (part["game"] == game)]
            draw_values(axes, shown, look.get(name, {}), curves)
            setting = [
                titled(column, entry) for column, entry in zip(keys, key, strict=True) if entry not in ("", "all")
            ]
            heading = [name] * several + [game] * (not several or len(entries["game"]) > 1)
            axes.set_title(": ".join(filter(None, [", ".join(heading), ", ".join(setting)])), wrap=True)
            if index % wide == 0:
                axes.set_ylabel(score_axis(chosen))
            if several and len(shown):
                axes.legend(handles=value_handles(shown, look[name]), fontsize=7, labelspacing=0.2, loc="best")
    if not several:
        shared_legend(figure, value_handles(curves, look[columns[0][0]]), columns[0][0])
    regimes = f"Regime: {', '.join(ordered(curves['regime']))}" if set(curves["regime"]) != {"all"} else ""
    seeds = (
        f"Mean of {span(curves['seeds'], 'seed')}, with its 95% bootstrap interval"
        if curves["seeds"].max() > 1
        else "One seed"
    )
    return finish(figure, curves, title, curves.attrs, regimes, seeds, omitted)


@styled()
def aggregate_figure(
    table: pd.DataFrame,
    *,
    metric: str = "IQM",
    reference: Reference = None,
    normalise: str = "auto",
    title: str = "Aggregate score for each value",
) -> Drawing:
    """One hyper-parameter's aggregate over the games: a column for each regime, curves above and their ends below."""
    if table["hyperparameter"].nunique() != 1:
        raise DataError("This figure shows one hyper-parameter. Select one.")
    scale = scale_for(final_scores(table), reference, normalise)
    curves, look = aggregate_curves(scale(table), [metric]), looks(table["value"].unique())
    if curves.empty:
        raise DataError("No game has runs of every value, so there is nothing to aggregate.")
    keys = [*(["agent"] if curves["agent"].nunique() > 1 else []), "regime", *splitting_columns(table)]
    panels, tall = curves.groupby(keys), 1 + (curves["iteration"].nunique() > 1)
    figure = Figure(figsize=(max(4.0 * panels.ngroups + 1.6, 7), 2.8 * tall))
    grid = figure.subplots(tall, panels.ngroups, squeeze=False)
    for column, (key, part) in zip(grid.T, panels, strict=True):
        if tall == 2:
            draw_values(column[0], part, look, curves)
            column[0].set_ylabel(f"{metric} of {scale.name}")
        draw_finals(column[-1], part[part["iteration"] == part.groupby("value")["iteration"].transform("max")], look)
        column[-1].set_ylabel(f"Final {metric}" if tall == 2 else f"{metric} of {scale.name}")
        column[0].set_title(", ".join(map(titled, keys, key)))
    shared_legend(figure, value_handles(curves, look), table["hyperparameter"].iloc[0])
    facts = (
        f"{span(curves['games'], 'game')} and {span(curves['seeds'], 'seed')}, with 95% stratified bootstrap intervals"
    )
    return finish(figure, curves, title, curves.attrs, facts, scale.note)
