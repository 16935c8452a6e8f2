"""The `sample` of a sweep file: configurations that are spread evenly over some ranges."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from retune.config import read_number
from retune.errors import ConfigError, did_you_mean

MOST_CONFIGURATIONS = 100_000
_RANGES = ("log", "uniform", "integer", "log_integer")

Draw = Callable[[float], Any]  # from a number between 0 and 1 to a value


def sampled(count: Any, ranges: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The first points of one scrambled Sobol sequence, so that a larger count keeps the earlier configurations."""
    from scipy.stats import qmc

    if count is None or not ranges:
        raise ConfigError("sample: give a `count` and some ranges, such as {count: 48, lr: {log: [1e-5, 1e-2]}}")
    count = int(read_number("sample: count", int, str(count)))
    if not 1 <= count <= MOST_CONFIGURATIONS:
        raise ConfigError(f"sample: count: {count:,} is not between 1 and {MOST_CONFIGURATIONS:,}")
    draws = {name: _draw(name, ranges[name]) for name in sorted(ranges)}
    points = qmc.Sobol(len(draws), seed=0).random_base2(math.ceil(math.log2(count)))[:count]
    return [{name: draws[name](share) for name, share in zip(draws, point, strict=True)} for point in points.tolist()]


def _draw(name: str, stated: Any) -> Draw:
    if isinstance(stated, list) and stated:
        return lambda share: stated[int(share * len(stated))]
    if not isinstance(stated, dict) or len(stated) != 1:
        raise ConfigError(f"{name}: in sample, give a list of values or one range, such as {{log: [1e-5, 1e-2]}}")
    ((kind, ends),) = stated.items()
    kind = "integer" if kind == "int" else kind
    if kind not in _RANGES:
        raise ConfigError(f"{name}: {kind!r} is not one of {', '.join(_RANGES)}.{did_you_mean(kind, _RANGES)}")
    if not isinstance(ends, list) or len(ends) != 2:
        raise ConfigError(f"{name}: a range has two ends, as in {{{kind}: [1, 100]}}")
    whole, logarithmic = kind.endswith("integer"), kind.startswith("log")
    low, high = (read_number(name, int if whole else float, str(end)) for end in ends)
    if not low < high:
        raise ConfigError(f"{name}: the range from {ends[0]} to {ends[1]} does not rise")
    if logarithmic and low <= 0:
        raise ConfigError(f"{name}: a {kind} range must lie above 0")
    top = high + 1 if whole else high

    def draw(share: float) -> str:
        value = low * (top / low) ** share if logarithmic else low + (top - low) * share
        if whole:
            return str(min(math.floor(value), int(high)))
        return repr(min(max(float(f"{value:.3g}"), low), high))

    return draw
