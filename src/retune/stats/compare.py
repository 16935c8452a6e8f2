"""Is one agent better than another? Agarwal et al.'s (2021) aggregates and probability of improvement."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from retune.results.normalise import Reference
from retune.stats import bootstrap
from retune.stats.entrants import Benchmark, benchmarks
from retune.stats.gains import design_effect, mean_of, seeds_in
from retune.tables.analyses import IMPROVEMENT

DRAWS = 2000
_LEAST_SEEDS, _LEAST_RUNS = 3, 10  # for an interval: in each game, and for an aggregate's in all games together


def aggregate(scores: np.ndarray, metric: str = "IQM", draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """A metric of scores [..., games, runs], with its 95% interval if there are enough runs for one, [3, ...]."""
    counts = seeds_in(scores)
    enough = counts.min() >= _LEAST_SEEDS and counts.sum(-1).min() >= _LEAST_RUNS
    return bootstrap.estimates(scores, metric, draws if enough else 0, seed)


def improvement(first: np.ndarray, second: np.ndarray, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """The chance that a run of the first beats one of the second in a random game, and its 95% interval. A tie is half.

    first, second: [games, runs], with NaN for gaps. The bootstrap's interval is too narrow with few runs, and where a
    seed's luck carries across games. So it is widened to Wilson's, which has the variance of Mann and Whitney's test.
    """
    wins = (1 + np.sign(first[:, :, None] - second[:, None])) / 2  # [games, runs, runs]
    chance, (n, m) = mean_of(wins, (1, 2)).mean(), (seeds_in(first), seeds_in(second))
    if min(n.min(), m.min()) < _LEAST_SEEDS:
        return np.array([chance, np.nan, np.nan])

    rng, resampled = np.random.default_rng(seed), []
    for game, sizes in zip(wins, zip(n, m, strict=True), strict=True):
        left, right = (rng.multinomial(size, np.full(size, 1 / size), draws) / size for size in sizes)
        resampled.append((left @ game[~np.isnan(game)].reshape(sizes) * right).sum(1))
    low, high = np.quantile(np.mean(resampled, 0), [0.025, 0.975])

    ranks = [pd.DataFrame(scores).rank(axis=1).to_numpy() for scores in (first, second)]
    luck = np.zeros((len(first), 2, max(first.shape[1], second.shape[1])))
    for agent, own in enumerate(ranks):
        luck[:, agent, : own.shape[1]] = np.nan_to_num(own - mean_of(own)[:, None])
    fewer = np.minimum(n, m)  # the other's further runs help less, where its variance is the smaller
    variance = design_effect(luck) * ((2 * fewer + 1) / (12 * fewer**2)).mean() / len(first)
    freedom = (n.min() + m.min() - 2) / max(1 - 1 / len(first), 1e-3)
    wilson = _wilson(chance, variance * stdtrit(freedom, 0.975) ** 2, step=0.5 / (n * m).sum())
    return np.array([chance, min(low, wilson[0]), max(high, wilson[1])])


def _wilson(chance: float, squared_radius: float, step: float) -> list[float]:
    """squared_radius: at a chance of one half. step: the correction for continuity."""
    k, ends = 4 * squared_radius, []
    for side in (-1, 1):
        p = min(max(chance + side * step, 0), 1)
        ends.append((p + k / 2 + side * np.sqrt(k * p * (1 - p) + k**2 / 4)) / (1 + k))
    return ends


def compare(
    table: pd.DataFrame,
    *,
    tuned: bool = False,
    reference: Reference = None,
    normalise: str = "auto",
    draws: int = DRAWS,
    seed: int = 0,
) -> pd.DataFrame:
    """Each agent's IQM, mean, median and optimality gap, and its probability of improvement `over` each other agent.

    The agents come best first, by IQM. tuned: also enter each agent with the configuration that is best on other seeds.
    """
    every = list(benchmarks(table, reference, normalise, tuned=tuned))
    result = pd.concat([estimates(benchmark, draws, seed) for benchmark in every], ignore_index=True)
    scale = every[0].scale.name if every[0].scale.sign > 0 else "score (lower is better)"
    return every[0].about.noting(*(note for one in every for note in one.about.notes), scale=scale).on(result)


def estimates(benchmark: Benchmark, draws: int = DRAWS, seed: int = 0) -> pd.DataFrame:
    scores, sign, rows = benchmark.scores(), benchmark.scale.sign, []
    ranked = sorted(scores, key=lambda agent: -aggregate(scores[agent], draws=0)[0])
    sizes = {agent: (len(own), int(seeds_in(own).min())) for agent, own in scores.items()}
    for agent, metric in itertools.product(ranked, bootstrap.METRICS):
        if sign > 0 or metric != "Optimality gap":  # a raw loss has no level that counts as optimal
            estimate, *ends = sign * aggregate(scores[agent], metric, draws, seed)
            rows.append((agent, metric, estimate, *ends[::sign], "", *sizes[agent]))
    for agent, other in itertools.combinations(ranked, 2):
        rows.append((agent, IMPROVEMENT, *improvement(scores[agent], scores[other], draws, seed), other, *sizes[agent]))
    result = pd.DataFrame(rows, columns=["agent", "metric", "estimate", "low", "high", "over", "games", "runs"])
    result.insert(0, "regime", benchmark.regime)
    return result
