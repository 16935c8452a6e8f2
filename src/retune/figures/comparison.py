"""Giving rliable's plots the kit's colours, caption and files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from retune.figures.drawing import Drawing, finish
from retune.figures.style import count_axis, looks, page, shared_legend, span, styled, titled
from retune.results.table import UNNAMED
from retune.stats.contest import Contest


@contextmanager
def plain() -> Iterator[None]:
    """The kit's style for rliable to draw in, which lays its figures out by itself."""
    with styled(), plt.rc_context({"figure.constrained_layout.use": False}):
        yield


def colours(agents: Iterable[str]) -> dict[str, str]:
    return {agent: look["color"] for agent, look in looks(agents).items()}


@styled()
def keep(
    figure: Figure,
    contest: Contest,
    title: str,
    column: str,
    places: Sequence[Any],
    points: Mapping[str, np.ndarray],
    intervals: Mapping[str, np.ndarray],
    folder: str | Path,
    name: str,
) -> Drawing:
    """Finish and save a plot of rliable's estimates. `places` says what each of an agent's estimates is of."""
    plt.close(figure)  # so that a notebook shows it once
    for text in figure.findobj(Text):
        text.set_fontsize("medium")  # rliable sets its text for much larger figures
    for axes in figure.axes:
        axes.tick_params(labelsize="medium", length=2, width=0.6)
        for spine in axes.spines.values():
            spine.set(linewidth=0.6, position=("outward", 0))
        for line in axes.lines:
            line.set(linewidth=1.2, markersize=3)
        if column == "step":
            count_axis(axes, axes.get_xlabel())
        if column == "metric":
            axes.set_yticks(axes.get_yticks(), [titled("agent", tick.get_text()) for tick in axes.get_yticklabels()])
    figure.set_figwidth(page(1, column=column != "metric" or len(places) == 1).get_figwidth())
    figure.set_layout_engine("constrained")
    matrices = contest.matrices()
    if column != "metric":
        shared_legend(
            figure,
            [
                Line2D([], [], color=colour, label=titled("agent", agent) or "All runs")
                for agent, colour in colours(points).items()
            ],
        )
    numbers = pd.concat(
        pd.DataFrame(
            {
                "agent": agent.replace("\t", " over "),
                column: places,
                "estimate": np.ravel(points[agent]),
                "low": low,
                "high": high,
            }
        )
        for agent in points
        for low, high in [np.reshape(intervals[agent], (2, -1))]
    )
    runs = [len(matrix) for matrix in matrices.values()]
    games = span([contest.finals["game"].nunique()], "game")
    facts = [
        f"The {contest.scale.name} in {games}, with {span(runs, 'run')} in each",
        "95% stratified bootstrap intervals" * (max(runs) > 1),
        "One run gives no interval" * (min(runs) == 1),
    ]
    regime = f" ({contest.regime})" * (contest.regime != UNNAMED)
    drawing = finish(figure, numbers, title + regime, {"source": contest.source}, *facts)
    return drawing.save(folder, "-".join(re.findall(r"\w+", f"{name} {title.lower()}{regime}")))
