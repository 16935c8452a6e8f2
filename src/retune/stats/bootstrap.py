"""rliable's metrics and stratified bootstrap on whole arrays, for when hundreds of intervals are needed.

Scores are [..., games, seeds]. A game with fewer seeds has NaN after its scores.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

import numpy as np

# A metric takes pooled scores [cells, N], how often each draw holds each of them [N, draws], and each game's
# number of scores [games]. It returns [cells, draws].
Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
_AT_ONCE = 5_000_000  # cells × scores × draws


def _iqm(pooled: np.ndarray, times: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sorts the scores once, and not for each draw: what differs between draws is only how often each score counts."""
    size, order = len(times), np.argsort(pooled)
    first, kept = size // 4, size - 2 * (size // 4)
    ranked, seen = np.take_along_axis(pooled, order, -1), np.zeros((len(pooled), times.shape[1]), times.dtype)
    below = np.empty((size, *seen.shape), times.dtype)  # how many of the middle half lie at or below each score
    for place in range(size):
        seen = np.add(seen, times[order[:, place]], out=below[place])
    np.clip(below, first, first + kept, out=below)
    below -= first
    return ranked[:, -1:] - np.einsum("cn,ncd->cd", np.diff(ranked) / kept, below[:-1])


def _mean(pooled: np.ndarray, times: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return pooled / np.repeat(counts * len(counts), counts) @ times


def _median(pooled: np.ndarray, times: np.ndarray, counts: np.ndarray) -> np.ndarray:
    ends = np.cumsum(counts)[:-1]
    games = zip(np.split(pooled, ends, 1), np.split(times, ends), strict=True)
    means = np.sort(np.stack([scores @ (often / len(often)) for scores, often in games], -1))
    return (means[..., (len(counts) - 1) // 2] + means[..., len(counts) // 2]) / 2


METRICS: dict[str, Metric] = {
    "IQM": _iqm,
    "Mean": _mean,
    "Median": _median,
    "Optimality gap": lambda pooled, times, counts: (1 - np.minimum(pooled, 1)) @ times / len(times),
}


def iqm(scores: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the last axis."""
    size = scores.shape[-1]
    return np.sort(scores, -1)[..., size // 4 : size - size // 4].mean(-1)


@lru_cache(maxsize=32)
def _resamples(counts: tuple[int, ...], draws: int, seed: int) -> np.ndarray:
    """How often each draw holds each pooled score, [N, draws]. Each game's scores are drawn from among its own."""
    size, starts = sum(counts), np.repeat(np.cumsum((0, *counts[:-1])), counts)
    drawn = starts + np.random.default_rng(seed).integers(np.repeat(counts, counts), size=(draws, size))
    times = np.bincount((drawn * draws + np.arange(draws)[:, None]).ravel(), minlength=size * draws)
    return times.reshape(size, draws).astype(np.min_scalar_type(size))


def estimates(scores: np.ndarray, metric: str = "IQM", draws: int = 2000, seed: int = 0) -> np.ndarray:
    """The metric and its 95% interval, [3, ...]. With one seed in every game, the interval is NaN."""
    cells = scores.reshape(-1, *scores.shape[-2:])
    result, alike = np.full((3, len(cells)), np.nan), defaultdict(list)
    for cell, present in enumerate(~np.isnan(cells)):
        alike[present.tobytes()].append(cell)
    for members in alike.values():
        present = ~np.isnan(cells[members[0]])
        counts, size = present.sum(1)[present.any(1)], present.sum()
        if not size:
            continue
        for some in np.array_split(members, min(len(members) * size * draws // _AT_ONCE + 1, len(members))):
            pooled = cells[some][:, present]
            result[0, some] = METRICS[metric](pooled, np.ones((size, 1), int), counts)[:, 0]
            if size > len(counts) and draws:
                resampled = METRICS[metric](pooled, _resamples(tuple(counts), draws, seed), counts)
                result[1:, some] = np.quantile(np.sort(resampled), [0.025, 0.975], axis=1)
    return result.reshape(3, *scores.shape[:-2])


def mean_estimates(scores: np.ndarray, draws: int = 2000, seed: int = 0) -> np.ndarray:
    """`estimates` of the mean for very many single games at once: [cells, seeds] to [3, cells]."""
    counts = (~np.isnan(scores)).sum(1)
    result = np.full((3, len(scores)), np.nan)
    result[0] = np.nanmean(scores, 1)
    for count in np.unique(counts[counts > 1]):
        weights = _resamples((count,), draws, seed) / count
        cells = np.flatnonzero(counts == count)
        for chunk in np.array_split(cells, len(cells) // 2000 + 1):
            means = np.sort(scores[chunk, :count] @ weights)
            result[1:, chunk] = means[:, [round(0.025 * (draws - 1)), round(0.975 * (draws - 1))]].T
    return result
