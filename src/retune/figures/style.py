"""The one style: its sizes, colours and labels. Whatever a user has set in matplotlib's rcParams wins."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from retune.figures.palette import PALETTE
from retune.results.table import ordered, setting_order
from retune.tables.labels import joined

Looks = dict[Any, dict[str, Any]]  # from a value to the colour and the dashes of its lines
GREY = "#999999"
PAGE, COLUMN = 6.75, 3.25  # inches: the text's width, and one of two columns, as ICML has them
_DASHES = ["-", "--", ":", "-."]
_OURS: dict[Any, Any] = {
    "figure.figsize": (PAGE, 3),
    "font.size": 7.5,
    "axes.titlesize": "medium",
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    **{f"{axis}tick.major.{name}": size for axis in "xy" for name, size in {"size": 2, "width": 0.6, "pad": 2}.items()},
    "pdf.fonttype": 42,  # embedded as TrueType: many venues refuse Type 3
}
_NEEDED: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # a `$` in a user's name is a dollar sign
    "text.usetex": False,
}


def _users(setting: Any) -> bool:
    return bool(mpl.rcParams[setting] != mpl.rcParamsDefault[setting])


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context({setting: ours for setting, ours in _OURS.items() if not _users(setting)} | _NEEDED):
        yield


def page(height: float, *, column: bool = False) -> Figure:
    """A figure as wide as it will be printed, so that its text keeps its size. A page is `figure.figsize` wide."""
    return Figure(figsize=(mpl.rcParams["figure.figsize"][0] * (COLUMN / PAGE if column else 1), height))


def palette() -> list[str]:
    colours = mpl.rcParams["axes.prop_cycle"].by_key().get("color") if _users("axes.prop_cycle") else None
    return [mpl.colors.to_hex(colour) for colour in colours or PALETTE]


def looks(values: Iterable[Any], defaults: Iterable[Any] = ()) -> Looks:
    """A colour for each value, in numeric order. When the colours run out they come round again with dashes.

    If there is one default, it has the colour of the text, whatever the hyper-parameter.
    """
    values = list(values.categories) if isinstance(values, pd.Categorical) else ordered(values)
    defaults, ink = set(defaults), mpl.colors.to_hex(mpl.rcParams["text.color"])
    marked = {value: {"color": ink, "linestyle": "-"} for value in defaults if len(defaults) == 1 < len(values)}
    colours = [colour for colour in palette() if not marked or colour != ink] or [GREY]
    styles = itertools.cycle({"color": colour, "linestyle": dash} for dash in _DASHES for colour in colours)
    return {value: marked.get(value) or next(styles) for value in values}


def setting_names(settings: pd.DataFrame, otherwise: str = "") -> pd.Categorical:
    """Each row's entries, joined. Its categories have `Batch size = 64` before `Batch size = 256`."""
    rows = [tuple(row) for row in settings.to_numpy()]
    names = {row: joined(settings, row) or otherwise for row in sorted(set(rows), key=setting_order)}
    return pd.Categorical([names[row] for row in rows], list(dict.fromkeys(names.values())))


def count_axis(axes: Axes, label: str) -> None:
    """Label the x axis with counts such as 200k and 40M."""
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel(label)


def _legend(handles: Sequence[Artist], inches: float) -> dict[str, Any]:
    """As many columns as fit in that width, to be read row by row."""
    widths = [(0.6 * len(str(handle.get_label())) + 3) * mpl.rcParams["font.size"] / 72 for handle in handles]
    fitting = [n for n in range(1, len(handles) + 1) if sum(max(widths[column::n]) for column in range(n)) <= inches]
    columns = max(fitting, default=1)
    handles = [handle for column in range(columns) for handle in handles[column::columns]]
    return {"handles": handles, "labels": [str(handle.get_label()) for handle in handles], "ncols": columns}


def shared_legend(figure: Figure, handles: Sequence[Artist], title: str | None = None) -> None:
    """Below all the panels. The figure grows by its height."""
    legend = figure.legend(**_legend(handles, figure.get_figwidth()), title=title, loc="outside lower center")
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def legend_below(axes: Axes, handles: Sequence[Artist], inches: float) -> None:
    """Under the x axis's label, where it hides no data."""
    below = offset_copy(axes.transAxes, axes.get_figure(root=True), y=-2.9 * mpl.rcParams["font.size"], units="points")
    axes.legend(**_legend(handles, inches), loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below)
