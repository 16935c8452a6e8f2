"""Judging a statement with its uncertainty: an interval over seeds, and one of three verdicts."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    low: float  # of its 95% interval. Both ends are NaN if a sample has one seed
    high: float


class Verdict(StrEnum):
    HOLDS = "holds"
    DOES_NOT_HOLD = "does not hold"
    UNDECIDED = "undecided"


def contrast(samples: Sequence[ArrayLike], weights: Sequence[float]) -> Estimate:
    """Σ w_i mean(x_i) over independent samples, with Welch's interval. Each number in a sample is one seed's."""
    if not samples:
        return Estimate(np.nan, np.nan, np.nan)
    arrays, w = [np.asarray(sample, float) for sample in samples], np.asarray(weights)
    mean, seeds = float(w @ [x.mean() for x in arrays]), np.array([len(x) for x in arrays])
    if seeds.min() < 2:
        return Estimate(mean, np.nan, np.nan)
    variances = w**2 * np.array([x.var(ddof=1) for x in arrays]) / seeds
    if not variances.any():
        return Estimate(mean, mean, mean)
    freedom = variances.sum() ** 2 / (variances**2 / (seeds - 1)).sum()
    radius = float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
    return Estimate(mean, mean - radius, mean + radius)


def above_zero(estimate: Estimate, smallest: float) -> Verdict:
    """Is there an effect? It does not hold if the interval rules out the `smallest` that would matter."""
    if estimate.high < smallest:
        return Verdict.DOES_NOT_HOLD
    return Verdict.HOLDS if estimate.low > 0 else Verdict.UNDECIDED


def below(estimate: Estimate, limit: float) -> Verdict:
    """Is the effect smaller than a limit?"""
    if estimate.high < limit:
        return Verdict.HOLDS
    return Verdict.DOES_NOT_HOLD if estimate.low > limit else Verdict.UNDECIDED


def all_above_zero(margins: ArrayLike, without_each_seed: ArrayLike) -> Verdict:
    """Is each case's margin above zero? Its standard error is the jackknife's.

    without_each_seed: [seeds, cases], the margins again with one seed at a time left out.
    One case that is clearly below zero refutes the whole, so that test allows for the number of cases.
    """
    found, again = np.asarray(margins, float), np.asarray(without_each_seed, float)
    seeds = len(again)
    if seeds < 2:
        return Verdict.UNDECIDED
    errors = np.sqrt((seeds - 1) * again.var(0))
    if (found > stdtrit(seeds - 1, 0.975) * errors).all():
        return Verdict.HOLDS
    if (found < -stdtrit(seeds - 1, 1 - 0.025 / len(found)) * errors).any():
        return Verdict.DOES_NOT_HOLD
    return Verdict.UNDECIDED
