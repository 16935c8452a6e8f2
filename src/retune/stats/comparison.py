"""Is one agent better than another? Agarwal et al.'s (2021) aggregates and probability of improvement."""

import itertools

import numpy as np
import pandas as pd

from retune.results.normalise import Reference
from retune.stats import bootstrap
from retune.stats.contest import contests

DRAWS = 2000
IMPROVEMENT = "Probability of improvement"


def improvement(first: np.ndarray, second: np.ndarray, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """The chance that a run of the first beats one of the second in a random game, and its 95% interval. A tie is half.

    first, second: [games, runs], with NaN for gaps. Where either has one run in every game, there is no interval.
    """
    rng, chances, resampled, replicated = np.random.default_rng(seed), [], [], np.zeros(2, bool)
    for ours, theirs in zip(first, second, strict=True):
        wins = (1 + np.sign(ours[~np.isnan(ours), None] - theirs[~np.isnan(theirs)])) / 2
        left, right = (rng.multinomial(size, np.full(size, 1 / size), draws) / size for size in wins.shape)
        chances.append(wins.mean())
        resampled.append((left @ wins * right).sum(1))
        replicated |= np.array(wins.shape) > 1
    ends = np.quantile(np.mean(resampled, 0), [0.025, 0.975]) if replicated.all() else [np.nan] * 2
    return np.array([np.mean(chances), *ends])


def compare(
    table: pd.DataFrame, *, reference: Reference = None, normalise: str = "auto", draws: int = DRAWS, seed: int = 0
) -> pd.DataFrame:
    """Each agent's IQM, mean, median and optimality gap, and its probability of improvement `over` each other agent.

    The agents come best first, by IQM. The intervals are 95% stratified bootstrap intervals. `attrs["notes"]` says what
    was left out to put the agents on an equal footing.
    """
    rows, notes = [], list[str]()
    for contest in contests(table, reference, normalise):
        scores, sign, notes = contest.scores(), contest.scale.sign, [*notes, *contest.notes]
        ranked = sorted(scores, key=lambda agent: -bootstrap.estimates(scores[agent], draws=0)[0])
        sizes = {agent: (len(own), int((~np.isnan(own)).sum(1).min())) for agent, own in scores.items()}
        for agent, metric in itertools.product(ranked, bootstrap.METRICS):
            if sign > 0 or metric != "Optimality gap":  # a raw loss has no level that counts as optimal
                estimate, *ends = sign * bootstrap.estimates(scores[agent], metric, draws, seed)
                rows.append((contest.regime, agent, metric, estimate, *ends[::sign], "", *sizes[agent]))
        for agent, other in itertools.combinations(ranked, 2):
            rows.append(
                (
                    contest.regime,
                    agent,
                    IMPROVEMENT,
                    *improvement(scores[agent], scores[other], draws, seed),
                    other,
                    *sizes[agent],
                )
            )
    result = pd.DataFrame(
        rows, columns=["regime", "agent", "metric", "estimate", "low", "high", "over", "games", "runs"]
    )
    result.attrs = table.attrs | {
        "notes": list(dict.fromkeys(notes)),
        "scale": contest.scale.name if sign > 0 else "score (lower is better)",
    }
    return result
