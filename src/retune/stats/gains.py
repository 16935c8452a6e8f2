"""What changing a default once gains, and what retuning gains beyond that, as pure functions.

Scores are [S, O, V, seeds]: the settings, the combinations of the other hyper-parameters, and the values of this one.
They are normalised so that higher is better, and NaN where there is no run. Each seed in turn is held out:
configurations are chosen on the other seeds and scored on it, so that luck is not counted as gain.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtrit

MIN_GAIN = 0.02  # of normalised score: the smallest gain that is worth having
SIMULATIONS = 300
_CELLS_AT_ONCE = 2_000_000
_LEAST_ERROR = 0.25  # of the standard error of the difference between two values
_MOST_RIVALS = 3  # that add degrees of freedom, since the values' variances may differ
_SLIGHT_LUCK = 0.1  # as the correlation of one seed's runs in two settings
_PRIOR_SEEDS = 1  # how far the noise of a few seeds is drawn toward that of all the setting's runs


class Gain(NamedTuple):
    estimate: float
    error: float  # its standard error
    freedom: float  # the degrees of freedom of that

    def radius(self, level: float = 0.95) -> float:
        return float(stdtrit(self.freedom, (1 + level) / 2) * self.error)

    @property
    def low(self) -> float:
        return self.estimate - self.radius()

    @property
    def high(self) -> float:
        """With enough seeds, tuning cannot lose. So this is never below zero, however much these few seeds lost."""
        return float(np.maximum(self.estimate + self.radius(), 0))

    def clear(self, min_gain: float) -> bool:
        """Clearly above zero, and worth having."""
        return bool(self.low > 0 and self.estimate >= min_gain)

    def after(self, rounds: int) -> "Gain":
        """Each round of follow-up is another chance of a false alarm, so round r may have 1 / (r + 1)² as many."""
        wider = stdtrit(self.freedom, 1 - 0.025 / (rounds + 1) ** 2) / stdtrit(self.freedom, 0.975)
        return self._replace(error=self.error * wider)

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.estimate, f"{name}_low": self.low, f"{name}_high": self.high}


NO_GAIN = Gain(np.nan, np.nan, np.nan)


class Gains(NamedTuple):
    once: Gain  # over the default or, where there is none, over the second-best value
    retune: Gain
    over_random: Gain  # of the best shared value over one that is drawn at random
    by_setting: np.ndarray  # what retuning gains in each

    def after(self, rounds: int) -> "Gains":
        return self._replace(once=self.once.after(rounds), retune=self.retune.after(rounds))


def seeds_in(scores: np.ndarray) -> np.ndarray:
    return (~np.isnan(scores)).sum(-1)


def mean_of(scores: np.ndarray, axis: int | tuple[int, ...] = -1, absent: float = np.nan) -> np.ndarray:
    counts = (~np.isnan(scores)).sum(axis)
    return np.where(counts > 0, np.nansum(scores, axis) / np.maximum(counts, 1), absent)


def packed(scores: np.ndarray) -> np.ndarray:
    """With each cell's gaps after its scores."""
    gaps = np.isnan(scores)
    if (gaps[..., :-1] > gaps[..., 1:]).any():
        scores = np.take_along_axis(scores, np.argsort(gaps, axis=-1, kind="stable"), -1)
    return scores[..., : (~gaps).sum(-1).max()]


def folds(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each held-out seed, the mean of the others and its own score. The folds become the first axis."""
    counts = np.maximum(seeds_in(scores), 2)[..., None]
    held_out = np.take_along_axis(scores, np.arange(scores.shape[-1]) % counts, -1)
    others = (np.nansum(scores, -1, keepdims=True) - held_out) / (counts - 1)
    return np.moveaxis(others, -1, 0), np.moveaxis(held_out, -1, 0)


def choose(merit: np.ndarray, axis: int | tuple[int, ...] = -1) -> np.ndarray:
    """Weights that pick the best. Those that tie share the choice, and NaN is never chosen over a number."""
    merit = np.where(np.isnan(merit), -np.inf, merit)
    best = merit >= merit.max(axis, keepdims=True) - 1e-12
    return best / best.sum(axis, keepdims=True)


def held_out_gains(scores: np.ndarray, defaults: np.ndarray | None, price: np.ndarray | float = 0) -> np.ndarray:
    """From packed scores [..., S, O, V, seeds] to `once`, `retune` and `over_random` in each setting, [3, ..., S].

    defaults: [S], the position of each one's default value. price: [O, V], what a configuration must gain to be chosen.
    """
    others, held_out = folds(scores)
    merit = others - price
    overall = merit.mean(-3, keepdims=True)
    shared, own = choose(overall, (-2, -1)), choose(merit, (-2, -1))
    if np.isnan(held_out).any():  # where a value was not run with some others, it is scored with those that suit it
        suited = np.nansum(choose(overall, -2) * held_out, -2, keepdims=True)
        held_out = np.where(np.isnan(held_out), suited, held_out)

    def score(combinations: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (combinations.sum(-1, keepdims=True) * values * held_out).sum((-2, -1))

    count = scores.shape[-2]
    if defaults is None:
        is_best = np.arange(count) == np.nan_to_num(overall, nan=-np.inf).argmax(-1)[..., None]
        baseline = choose(np.where(is_best, np.nan, overall))
    else:
        baseline = np.eye(count)[defaults][:, None]
    with_shared, with_own = (shared * held_out).sum((-2, -1)), (own * held_out).sum((-2, -1))
    once = with_shared - score(shared, baseline)
    retune = with_own - score(own, shared.sum(-2, keepdims=True))
    over_random = with_shared - score(shared, np.full(count, 1 / count))
    return np.stack([once, retune, over_random]).mean(1)


def without_luck(scores: np.ndarray) -> np.ndarray:
    """Take off what a seed adds to all of a setting's runs, for a study in which some configurations lack some seeds.

    A seed that only one configuration has then says nothing, and is left out.
    """
    alone = (~np.isnan(scores)).sum((1, 2), keepdims=True) == 1
    paired = np.where(alone, np.nan, scores)
    if (seeds_in(paired) < np.minimum(seeds_in(scores), 2)).any():
        return scores
    luck = np.zeros((len(scores), 1, 1, scores.shape[-1]))
    for _ in range(20):  # each round fits the means, and then the luck
        luck = mean_of(paired - mean_of(paired - luck)[..., None], (1, 2), absent=0)[:, None, None]
    return paired - (luck - luck.mean(-1, keepdims=True))


def design_effect(residuals: np.ndarray) -> float:
    """How many times the variance of a mean over the settings grows because a seed's luck carries across them.

    residuals: [S, groups, seeds], with 0 for a gap.
    """
    together, apart = np.square(residuals.sum(0)).sum(-1), np.square(residuals).sum((0, 2))
    varied = apart > 1e-12 * apart.max()
    return max(float((together[varied] / apart[varied]).mean()), 1) if varied.any() else 1


class _Noise(NamedTuple):
    residuals: np.ndarray  # [S, O, V, seeds], scaled so that their products sum to the covariances
    pooled: np.ndarray  # [S]: the variance of a run, less what its seed adds to every configuration
    seeds: np.ndarray  # [S]: the fewest of any configuration
    inflation: float  # the design effect
    freedom: float


def _noise(scores: np.ndarray) -> _Noise:
    counts = seeds_in(scores)
    residuals = np.nan_to_num(scores - mean_of(scores)[..., None]) / np.sqrt(np.maximum(counts - 1, 1))[..., None]
    contrasts = residuals[:, counts[0] > 0]
    contrasts = contrasts - contrasts.mean(1, keepdims=True)
    rivals, seeds = contrasts.shape[1] - 1, counts[:, counts[0] > 0].min(1)
    pooled = np.square(contrasts).sum((1, 2)) / rivals

    freedoms = (seeds - 1) * min(rivals, _MOST_RIVALS)
    shares = pooled / seeds if pooled.any() else np.ones(len(seeds))
    of_variance = (shares**2 / freedoms).sum() / shares.sum() ** 2  # Welch and Satterthwaite
    inflation, of_inflation = design_effect(contrasts), (1 - 1 / len(seeds)) / freedoms.mean()
    most_inflation = inflation * freedoms.mean() / chdtri(freedoms.mean(), 0.95)
    if most_inflation < 1 + _SLIGHT_LUCK * (len(seeds) - 1):  # many settings can show that little luck carries
        of_inflation = 0
    return _Noise(residuals, pooled, seeds, inflation, 1 / (of_variance + of_inflation))


def _simulated(scores: np.ndarray, noise: _Noise, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Batches of packed studies with these means. Settings are independent, and within each the seeds stay paired."""
    trust = ((noise.seeds - 1) / (noise.seeds - 1 + _PRIOR_SEEDS))[:, None, None, None]
    usual = np.sqrt((1 - trust) * noise.pooled[:, None, None, None])
    means = np.where(np.isnan(scores), np.nan, mean_of(scores)[..., None])
    batch, slots = max(_CELLS_AT_ONCE // scores.size, 1), scores.shape[-1]
    for done in range(0, SIMULATIONS, batch):
        weights = rng.standard_normal((min(batch, SIMULATIONS - done), len(scores), 1, slots, slots))
        as_seen = np.sqrt(trust) * noise.residuals @ weights
        yield packed(means + as_seen + usual * rng.standard_normal(as_seen.shape))


def gains(
    scores: np.ndarray,
    defaults: np.ndarray | None = None,
    *,
    price: np.ndarray | float = 0,
    same_seeds: bool = True,
    seed: int = 0,
) -> Gains:
    """The gains as means over the settings. Scores of one hyper-parameter alone may be [S, V, seeds].

    same_seeds: runs at one position of the last axis have the same seed.

    The held-out scores are not independent, since each seed also helps to choose for the others. So the standard error
    comes from repeating the whole procedure on simulated studies with the same means, variances and covariances.
    """
    if scores.ndim == 3:
        scores = scores[:, None]
    counts = seeds_in(scores)
    if same_seeds and counts[counts > 0].min() < scores.shape[-1]:
        scores = without_luck(scores)
    noise, found = _noise(scores), held_out_gains(packed(scores), defaults, price)
    studies = _simulated(scores, noise, np.random.default_rng(seed))
    spread = np.concatenate([held_out_gains(batch, defaults, price).mean(-1) for batch in studies], 1).std(1)

    # Simulations that always choose alike have no spread, though other seeds might have chosen otherwise.
    least = _LEAST_ERROR * np.sqrt((2 * noise.pooled / noise.seeds).sum()) / len(scores)
    errors = np.sqrt(noise.inflation) * np.maximum(spread, least)
    once, retune, over_random = (Gain(found[at].mean(), errors[at], noise.freedom) for at in range(3))
    return Gains(once, retune, over_random, found[1])
