"""Adkins et al.'s plane of performance against sensitivity."""

import pandas as pd
from matplotlib.lines import Line2D

from retune.errors import DataError
from retune.figures.drawing import Drawing, finish
from retune.figures.style import GREY, looks, page, setting_names, shared_legend, styled
from retune.results.model import About
from retune.tables.labels import span

_MARKERS = {"-": "o", "--": "s", ":": "^", "-.": "D"}


@styled()
def sensitivity_plane(result: pd.DataFrame, title: str | None = "Performance against sensitivity") -> Drawing:
    """From the result of `sensitivity`: a point for each agent, and a hollow one for its held-out figures."""
    rows = result.dropna(subset="sensitivity")
    if rows.empty:
        raise DataError("No agent has a sensitivity to draw.")
    fixed = [
        name
        for name in rows.columns[: rows.columns.get_loc("per_setting")]
        if name == "agent" or rows[name].nunique() > 1
    ]
    names = setting_names(rows[fixed], "All runs")
    figure, look, handles = page(2.3, column=True), looks(names), []
    axes = figure.subplots()
    for name, row in zip(names, rows.itertuples(), strict=True):
        style = {"color": look[name]["color"], "marker": _MARKERS[look[name]["linestyle"]], "markersize": 5}
        handles += axes.plot(row.sensitivity, row.per_setting, linestyle="", label=name, zorder=3, **style)
        if pd.notna(row.held_out_sensitivity):
            ends = [row.held_out_sensitivity, row.sensitivity], [row.held_out_per_setting, row.per_setting]
            axes.plot(*ends, linewidth=0.8, markevery=[0], markerfacecolor="white", **style)
    if held_out := rows["held_out_sensitivity"].notna().any():
        handles.append(
            Line2D([], [], color=GREY, marker="o", markerfacecolor="white", linestyle="", label="on held-out seeds")
        )
    axes.axvline(0, color=GREY, linewidth=0.8)
    noun, scale = (About.of(result).asked[name] for name in ("noun", "scale"))
    axes.set(xlabel=f"Sensitivity: what tuning in each {noun} adds", ylabel=f"Per-setting {scale}")
    shared_legend(figure, handles)
    seeds = span(rows["seeds"], "seed") if held_out else "one score for each"
    facts = f"{span(rows['settings'], noun)} and {span(rows['configurations'], 'configuration')}, with {seeds}"
    return finish(figure, result, title, About.of(result), facts, "Further left, an agent depends less on tuning")
