"""Giving rliable's plots the kit's colours, caption and files."""

import re
import textwrap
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
from retune.figures.style import count_axis, looks, page, shared_legend, styled
from retune.results.model import UNNAMED, About
from retune.stats.entrants import Benchmark
from retune.stats.gains import seeds_in
from retune.tables.labels import span, titled

_LABEL_WIDTH = 24  # letters


@contextmanager
def in_our_style() -> Iterator[None]:
    """The kit's style for rliable to draw in, which lays its figures out by itself."""
    with styled(), plt.rc_context({"figure.constrained_layout.use": False}):
        yield


def colours(agents: Iterable[str]) -> dict[str, str]:
    return {agent: look["color"] for agent, look in looks(agents).items()}


@styled()
def finish_comparison(
    figure: Figure,
    benchmark: Benchmark,
    title: str,
    column: str,
    places: Sequence[Any],
    estimates: Mapping[str, np.ndarray],
    folder: str | Path,
    name: str,
) -> Drawing:
    """Finish and save a plot of rliable's. estimates: each agent's, with their intervals, [3, places]."""
    plt.close(figure)  # so that a notebook shows it once
    for text in figure.findobj(Text):
        text.set_fontsize("medium")  # rliable sets its text for much larger figures
    longest = 0
    for axes in figure.axes:
        axes.tick_params(labelsize="medium", length=2, width=0.6)
        for spine in axes.spines.values():
            spine.set(linewidth=0.6, position=("outward", 0))
        for line in axes.lines:
            line.set(linewidth=1.2, markersize=3)
        if column == "step":
            count_axis(axes, axes.get_xlabel())
        if column == "metric":
            labels = [titled("agent", tick.get_text()) for tick in axes.get_yticklabels()]
            axes.set_yticks(axes.get_yticks(), [textwrap.fill(label, _LABEL_WIDTH) for label in labels])
            longest = max([longest, *map(len, labels)])
    narrow = column != "metric" or (len(places) == 1 and longest <= _LABEL_WIDTH / 2)
    figure.set_figwidth(page(1, column=narrow).get_figwidth())
    figure.set_figheight(figure.get_figheight() + 0.12 * len(estimates) * (longest // _LABEL_WIDTH))
    figure.set_layout_engine("constrained")
    if column != "metric":
        look = colours(estimates)
        shared_legend(
            figure, [Line2D([], [], color=look[one], label=titled("agent", one) or "All runs") for one in look]
        )

    parts = []
    for agent, (estimate, low, high) in estimates.items():
        numbers = {column: places, "estimate": estimate, "low": low, "high": high}
        parts.append(pd.DataFrame({"agent": agent.replace("\t", " over ")} | numbers))
    table = pd.concat(parts)
    runs = np.concatenate([seeds_in(scores) for scores in benchmark.scores().values()])
    games = span([benchmark.curves["game"].nunique()], benchmark.about.asked["noun"])
    facts = [f"The {benchmark.scale.name} in {games}, with {span(runs, 'run')} in each"]
    if table["low"].notna().any():
        facts.append("95% intervals")
    if table["low"].isna().any():
        facts.append("Too few runs give no interval")
    regime = "" if benchmark.regime == UNNAMED else f" ({benchmark.regime})"
    drawing = finish(figure, table, title + regime, About(benchmark.about.source), *facts)
    return drawing.save(folder, "-".join(re.findall(r"\w+", f"{name} {title.lower()}{regime}")))
