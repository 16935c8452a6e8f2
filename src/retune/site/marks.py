"""Numbers as the page shows them: their text, their colour, and their place along a bar."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from retune.tables.labels import significant

_DIGITS = 4
Mark = tuple[str, float, float]  # its kind, and the percentages of the track at which it starts and ends


def track(numbers: Iterable[float]) -> Callable[..., list[Mark]]:
    """A track that spans these numbers. Call it with a mark's kind and ends. A mark with a missing end is left out."""
    known = [number for number in numbers if not math.isnan(number)]
    low, length = min(known), max(known) - min(known)

    def mark(kind: str, *ends: float) -> list[Mark]:
        places = [round(100 * (end - low) / length, 1) if length else 0.0 for end in ends]
        return [] if any(map(math.isnan, ends)) else [(kind, min(places), max(places))]

    return mark


def texts(estimates: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> list[str]:
    """Each estimate with its interval, where it has one. Every number has its own significant digits."""
    said = []
    for estimate, low, high in zip(estimates.tolist(), lows.tolist(), highs.tolist(), strict=True):
        ends = "" if math.isnan(low) else f" ({significant(low, _DIGITS)} to {significant(high, _DIGITS)})"
        said.append(significant(estimate, _DIGITS) + ends)
    return said


def rank_cells(ranks: np.ndarray) -> list[list[Any]]:
    """From ranks [settings, values] to each one's text, background and ink."""
    shades = {rank: (ranks.shape[1] - rank) / (ranks.shape[1] - 1) for rank in np.unique(ranks)}
    cells = {
        rank: (f"{rank:g}", to_hex(colormaps["viridis"](shade)), "black" if shade > 0.5 else "white")
        for rank, shade in shades.items()
    }
    return [[cells[rank] for rank in row] for row in ranks]
