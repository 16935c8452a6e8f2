"""The one style: its colours, its labels, and the caption that says whose runs a figure shows."""

import io
import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from retune.figures.palette import PALETTE
from retune.files import atomic
from retune.results.table import ordered
from retune.results.writing import write_table
from retune.spelling import AGENT_TITLES

Looks = dict[Any, dict[str, Any]]  # from a value to the colour and the dashes of its lines
GREY = "#999999"
_DASHES = ["-", "--", ":", "-."]
_RC: dict[Any, Any] = {
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "figure.titlesize": 12,
    "figure.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # a `$` in a user's name is a dollar sign
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context({**sns.axes_style("ticks"), **_RC}):
        yield


@dataclass(repr=False)
class Drawing:
    figure: Figure
    numbers: pd.DataFrame

    @styled()
    def save(self, folder: str | Path, name: str) -> "Drawing":
        """Write NAME.png, NAME.pdf and the plotted numbers as NAME.csv."""
        for suffix in ("png", "pdf"):
            with atomic(Path(folder, f"{name}.{suffix}")) as scratch:
                self.figure.savefig(scratch, dpi=150)
        write_table(self.numbers, Path(folder, f"{name}.csv"))
        return self

    @styled()
    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.figure.savefig(picture, format="png", dpi=100)
        return picture.getvalue()


def looks(values: Iterable[Any]) -> Looks:
    """A colour for each value, in numeric order. When the colours run out they come round again with dashes."""
    styles = itertools.cycle({"color": colour, "linestyle": dash} for dash in _DASHES for colour in PALETTE)
    return dict(zip(ordered(values), styles, strict=False))


def titled(column: str, entry: object) -> str:
    """An entry of a column, as a panel's title."""
    if column == "agent":
        return AGENT_TITLES.get(str(entry), str(entry))
    return str(entry) if column in ("game", "regime", "hyperparameter") else f"{column} = {entry}"


def count_axis(axes: Axes, label: str) -> None:
    """Label the x axis with counts such as 200k and 40M."""
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel(label)


def span(numbers: Iterable[int], noun: str) -> str:
    """`5 seeds`, `1 seed` or `3 to 5 seeds`."""
    low, high = min(numbers := list(numbers)), max(numbers)
    return f"{low} {noun}{'' if low == 1 else 's'}" if low == high else f"{low} to {high} {noun}s"


def shared_legend(figure: Figure, handles: Sequence[Artist], title: str | None = None) -> None:
    figure.legend(handles, [str(handle.get_label()) for handle in handles], title=title, loc="outside right center")


def finish(figure: Figure, numbers: pd.DataFrame, title: str, about: dict[Any, Any], *facts: str) -> Drawing:
    """Add the title, and a caption: whose runs, the figure's own facts, and the notes that came with the results."""
    source = [f"From {about['source']}."] if "source" in about else []
    sentences = [*source, *facts, *dict.fromkeys(about.get("notes", []))]
    width = figure.get_figwidth()
    caption = textwrap.fill(" ".join(text.rstrip(".") + "." for text in sentences if text), int(width * 15.5))
    heading = textwrap.fill(title, int(width * 9.5))
    figure.set_figheight(figure.get_figheight() + 0.14 * (caption.count("\n") + 2) + 0.22 * (heading.count("\n") + 1))
    figure.suptitle(heading)
    figure.supxlabel(caption, x=0.01, ha="left", fontsize=8, color="0.3")
    return Drawing(figure, numbers)
