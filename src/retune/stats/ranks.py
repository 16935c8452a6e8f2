"""The THC score and its relatives, as pure functions. S is the settings and V the values."""

import numpy as np
from numpy.typing import ArrayLike

_RESOLUTION = 2.0**30  # parts of a setting's range: ends that are closer touch, whatever rounding did to them


def _snap(ends: np.ndarray, origin: np.ndarray, span: np.ndarray) -> np.ndarray:
    return np.round((ends - origin) / np.where(span > 0, span, 1) * _RESOLUTION)


def interval_ranks(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Rank intervals along the last axis, 1 for the best, as the paper's Appendix A does.

    Sort them by their upper ends. An interval's rank is the mean of the first and the last position that it
    overlaps or touches.
    """
    low, high = np.asarray(low, float), np.asarray(high, float)
    origin = low.min(-1, keepdims=True)
    span = high.max(-1, keepdims=True) - origin
    low, high = _snap(low, origin, span), _snap(high, origin, span)
    order = np.lexsort((-low, -high), axis=-1)
    sorted_low, sorted_high = (np.take_along_axis(ends, order, -1)[..., None, :] for ends in (low, high))
    first = (sorted_low <= high[..., None]).argmax(-1) + 1
    last = (sorted_high >= low[..., None]).sum(-1)
    return (first + last) / 2


def thc_score(ranks: ArrayLike) -> np.ndarray:
    """Each value's range of ranks, as a share of the widest possible, averaged. [..., S, V] to [...]."""
    ranks = np.asarray(ranks, float)
    return np.ptp(ranks, axis=-2).mean(-1) / (ranks.shape[-1] - 1)


def pairwise_thc(ranks: np.ndarray) -> float:
    """The mean THC over all pairs of settings, which does not grow with their number. ranks: [S, V]."""
    first, second = np.triu_indices(len(ranks), 1)
    return float(thc_score(np.stack([ranks[first], ranks[second]], 1)).mean())


def kendall_w(scores: np.ndarray) -> float:
    """Agreement of the settings' plain rankings, from 0 to 1, corrected for ties. scores: [S, V]."""
    scores = _snap(scores, scores.min(1, keepdims=True), np.ptp(scores, axis=1, keepdims=True))
    centred = np.sign(scores[:, :, None] - scores[:, None, :]).sum(-1) / 2  # mid-ranks less their mean
    total = len(scores) * np.square(centred).sum()
    return float(np.square(centred.sum(0)).sum() / total) if total else np.nan
