"""What changing a default once gains, and what retuning gains beyond that, as pure functions.

Scores are [..., settings, values, seeds], normalised so that higher is better, with NaN after a cell's last seed. Each
seed in turn is held out: values are chosen on the other seeds and scored on it, so that luck is not counted as gain.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

SIMULATIONS = 300
_CELLS_AT_ONCE = 5_000_000
_LEAST_ERROR = 0.25  # of the standard error of the difference between two values
_PRIOR_SEEDS = 2  # how far a cell's variance is drawn toward its setting's, counted in seeds


class Gain(NamedTuple):
    estimate: float
    low: float
    high: float


class Gains(NamedTuple):
    once: Gain  # NaN without a default
    retune: Gain
    by_setting: np.ndarray  # [settings, 2]: what retuning gains in each, and the lower end of its interval


def per_seed(scores: np.ndarray) -> np.ndarray:
    """From [settings, values, games, seeds] to each seed's mean over the games, for the seeds that all games have.

    A game that lacks a cell of a setting is left out of that setting.
    """
    usable = (~np.isnan(scores[..., 0])).all(1, keepdims=True)[..., None]
    return np.where(usable, scores, 0).sum(2) / usable.sum(2)


def folds(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each held-out seed, the mean of the others and its own score: both [..., folds, settings, values]."""
    counts = (~np.isnan(scores)).sum(-1, keepdims=True)
    held_out = np.take_along_axis(scores, np.arange(counts.max()) % counts, -1)
    others = (np.nansum(scores, -1, keepdims=True) - held_out) / (counts - 1)
    return np.moveaxis(others, -1, -3), np.moveaxis(held_out, -1, -3)


def choose(merit: np.ndarray) -> np.ndarray:
    """Weights that pick the best along the last axis. Values that tie share the choice."""
    best = merit >= merit.max(-1, keepdims=True) - 1e-12
    return best / best.sum(-1, keepdims=True)


def policies(scores: np.ndarray, defaults: np.ndarray | None) -> np.ndarray:
    """Each setting's held-out score under the default, the best shared value and its own best, [..., 3, settings].

    defaults: [settings], the position of each one's default value.
    """
    others, held_out = folds(scores)
    shared, own = (
        (weights * held_out).sum(-1).mean(-2) for weights in (choose(others.mean(-2, keepdims=True)), choose(others))
    )
    kept = held_out.mean(-3)[..., np.arange(scores.shape[-3]), defaults] if defaults is not None else shared * np.nan
    return np.stack([kept, shared, own], -2)


def gains(scores: np.ndarray, defaults: np.ndarray | None = None, seed: int = 0) -> Gains:
    """Both gains as means over the settings, with 95% intervals.

    The held-out scores are not independent, since each seed also helps to choose for the others. So the standard error
    comes from repeating the whole procedure on simulated studies with the same means and variances. The interval is
    Student's, with the degrees of freedom of those variances.
    """
    counts = (~np.isnan(scores)).sum(-1)
    means, squares = np.nanmean(scores, -1), np.nanvar(scores, -1) * counts
    freedom = (counts - 1).sum(1)
    pooled = squares.sum(1) / freedom
    deviations = np.sqrt((squares + _PRIOR_SEEDS * pooled[:, None]) / (counts - 1 + _PRIOR_SEEDS))

    rng, simulated = np.random.default_rng(seed), []
    for batch in np.array_split(
        np.arange(SIMULATIONS), min(SIMULATIONS * scores.size // _CELLS_AT_ONCE + 1, SIMULATIONS)
    ):
        noise = rng.standard_normal((len(batch), *scores.shape)) + scores * 0  # keeps the gaps
        simulated.append(np.diff(policies(means[..., None] + deviations[..., None] * noise, defaults), axis=-2))
    spread, found = np.concatenate(simulated), np.diff(policies(scores, defaults), axis=0)

    together = pooled.sum() ** 2 / (pooled**2 / freedom).sum() if pooled.any() else 1  # Welch and Satterthwaite
    # Simulations that always choose alike have no spread, though other seeds might have chosen otherwise.
    least = _LEAST_ERROR * np.sqrt(2 * (pooled / counts.min(1)).sum()) / len(scores)
    radii = stdtrit(together, 0.975) * np.maximum(spread.mean(-1).std(0), least)
    # With enough seeds, tuning cannot lose. So an interval reaches up to zero, however much these few seeds lost.
    once, retune = (
        Gain(gain, gain - radius, float(np.maximum(gain + radius, 0)))
        for gain, radius in zip(found.mean(-1), radii, strict=True)
    )
    return Gains(once, retune, np.stack([found[1], found[1] - stdtrit(freedom, 0.975) * spread[:, 1].std(0)], 1))
