"""rliable's metrics and stratified bootstrap on whole arrays, for when hundreds of intervals are needed.

Scores are [..., games, seeds]. A game with fewer seeds has NaN after its scores.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of pooled scores [..., N] and each game's count [G]


def _iqm(pooled: np.ndarray, counts: np.ndarray) -> np.ndarray:
    size = pooled.shape[-1]
    return np.sort(pooled, -1)[..., size // 4 : size - size // 4].mean(-1)


def _game_means(pooled: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return pooled @ np.repeat(np.diag(1 / counts), counts, axis=0)


METRICS: dict[str, Metric] = {
    "IQM": _iqm,
    "Mean": lambda pooled, counts: _game_means(pooled, counts).mean(-1),
    "Median": lambda pooled, counts: np.median(_game_means(pooled, counts), -1),
    "Optimality gap": lambda pooled, counts: 1 - np.minimum(pooled, 1).mean(-1),
}


def iqm(scores: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the last axis."""
    return _iqm(scores, np.empty(0))


@lru_cache(maxsize=32)
def _resamples(counts: tuple[int, ...], draws: int, seed: int) -> np.ndarray:
    """Positions [draws, N] in the pooled scores, each drawn from within its own game."""
    starts = np.cumsum((0, *counts[:-1]))
    return np.repeat(starts, counts) + np.random.default_rng(seed).integers(
        np.repeat(counts, counts), size=(draws, sum(counts))
    )


def estimates(scores: np.ndarray, metric: str = "IQM", draws: int = 2000, seed: int = 0) -> np.ndarray:
    """The metric and its 95% interval, [3, ...]. With one seed in every game, the interval is NaN."""
    result = np.full((3, *scores.shape[:-2]), np.nan)
    for cell in np.ndindex(scores.shape[:-2]):
        present = ~np.isnan(scores[cell])
        pooled, counts = scores[cell][present], present.sum(1)[present.any(1)]
        if len(pooled):
            result[0, *cell] = METRICS[metric](pooled, counts)
        if len(pooled) > len(counts) and draws:
            resampled = METRICS[metric](pooled[_resamples(tuple(counts), draws, seed)], counts)
            result[1:, *cell] = np.quantile(resampled, [0.025, 0.975])
    return result


def mean_estimates(scores: np.ndarray, draws: int = 2000, seed: int = 0) -> np.ndarray:
    """`estimates` of the mean for very many single games at once: [cells, seeds] to [3, cells]."""
    counts = (~np.isnan(scores)).sum(1)
    result = np.full((3, len(scores)), np.nan)
    result[0] = np.nanmean(scores, 1)
    for count in np.unique(counts[counts > 1]):
        weights = (_resamples((count,), draws, seed)[..., None] == np.arange(count)).mean(1).T
        cells = np.flatnonzero(counts == count)
        for chunk in np.array_split(cells, len(cells) // 2000 + 1):
            means = np.sort(scores[chunk, :count] @ weights)
            result[1:, chunk] = means[:, [round(0.025 * (draws - 1)), round(0.975 * (draws - 1))]].T
    return result
