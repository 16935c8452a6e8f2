"""THC as bars: the consistency paper's Figure 1."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from retune.figures.style import GREY, Drawing, finish, looks, span, styled, titled
from retune.stats.report import telling_columns


@styled()
def thc_bars(
    reports: Sequence[pd.DataFrame], *, left_out: Mapping[str, Collection[str]] | None = None, title: str = "THC"
) -> Drawing:
    """A panel for each result of `thc`. `left_out` names, for a panel's column, hyper-parameters to show in grey."""
    numbers = []
    for report in reports:
        across = report.attrs["across"]
        rows = report.assign(across=across, series=_series(report))
        skipped = rows["hyperparameter"].isin((left_out or {}).get(across, ())) & rows["thc"].notna()
        rows.loc[skipped, ["thc", "noise_median", "noise_95"]] = np.nan
        rows.loc[skipped, "note"] = "left out, as in the paper"
        numbers.append(rows)
    everything = pd.concat(numbers, ignore_index=True)
    names = list(everything.groupby("hyperparameter")["thc"].mean().sort_values(na_position="first").index)
    most = max(rows["series"].nunique() for rows in numbers)
    figure = Figure(figsize=(max(4.6 * len(reports), 7), 1.5 + max(len(names), 4) * (0.1 + 0.075 * max(most, 2))))
    for axes, rows in zip(figure.subplots(1, len(reports), squeeze=False)[0], numbers, strict=True):
        _panel(axes, rows, names, inches=figure.get_figheight() - 1.3)

    seeds = everything["seeds"].dropna()
    facts = [
        "A high THC means that the values rank differently from one setting to the next. A bar that ends before its "
        "tick could be seed noise alone. Grey: not comparable",
        f"{span(seeds, 'seed')} for each value and game" if len(seeds) else "",
    ]
    kept = [column for column in ("across", "agent", "regime", "hyperparameter") if column in everything]
    table = everything[[*kept, *everything.columns.drop([*kept, "series"])]]
    about = reports[0].attrs | {"notes": [note for report in reports for note in report.attrs["notes"]]}
    return finish(figure, table, title, about, *facts)


def _series(report: pd.DataFrame) -> list[str]:
    """What each row holds fixed, as a legend's entry."""
    telling = telling_columns(report)
    return [
        ", ".join(titled(column, row[column]) for column in telling if row[column] != "") or "THC"
        for _, row in report.iterrows()
    ]


def _panel(axes: Axes, rows: pd.DataFrame, names: list[str], inches: float) -> None:
    look = looks(rows["series"])
    height = 0.8 / len(look)
    for slot, name in enumerate(look):
        part = rows[rows["series"] == name]
        y = part["hyperparameter"].map(names.index) + 0.4 - height * (slot + 0.5)
        known = part["thc"].notna()
        axes.barh(y[known], part["thc"][known], height, color=look[name]["color"], linewidth=0)
        for place in y[part["thc"] == 0]:  # a bar of no length must not look like a missing one
            axes.text(0.008, place, "0", color=look[name]["color"], fontsize=7, weight="bold", va="center")
        axes.barh(y[~known], 1, height, color="0.88", linewidth=0)
        axes.vlines(part["noise_95"], y - height / 2, y + height / 2, color="black", linewidth=1.2, clip_on=False)
    axes.set_yticks(range(len(names)), names)
    compared = set(rows.loc[rows["thc"].notna(), "hyperparameter"])
    for label in axes.get_yticklabels():
        label.set_color("black" if label.get_text() in compared else GREY)
    axes.grid(axis="y", visible=False)
    axes.set(xlim=(0, 1), ylim=(-0.6, len(names) - 0.4), xlabel="THC", title=f"Across {rows['across'].iloc[0]}s")
    handles = [Patch(color=look[name]["color"], label=name) for name in look]
    floor = Line2D([], [], color="black", marker="|", linestyle="", label="noise floor (95%)")
    axes.legend(
        handles=[*handles, floor], loc="upper center", bbox_to_anchor=(0.5, -0.45 / inches), ncols=2, fontsize=8
    )
