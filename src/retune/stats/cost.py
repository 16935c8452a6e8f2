"""The cost of not retuning: the normalised score lost by keeping one setting's best value in another."""

import numpy as np

from retune.stats.bootstrap import iqm

DRAWS = 1000
_CELLS_AT_ONCE = 5_000_000


def retuning_cost(scores: np.ndarray, draws: int = DRAWS, seed: int = 0) -> tuple[float, float, float]:
    """The cost and its 95% interval, from normalised scores [settings, values, games, seeds].

    Each draw resamples some seeds to choose every setting's best value on, and scores the choices on the seeds
    that it did not draw, so luck is not counted as gain. In each setting and game, the loss is the score of the
    setting's own choice less the mean score of the other settings' choices. The draw's cost is the IQM of those.
    """
    rng = np.random.default_rng(seed)
    batches = np.array_split(np.arange(draws), draws * scores.size // _CELLS_AT_ONCE + 1)
    costs = np.concatenate([_costs(scores, len(batch), rng) for batch in batches if len(batch)])
    low, high = np.quantile(costs, [0.025, 0.975])
    return float(costs.mean()), float(low), float(high)


def _costs(scores: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
    settings, _, games, seeds = scores.shape
    present = ~np.isnan(scores)
    counts, slots = present.sum(-1, keepdims=True), np.arange(seeds)
    # One draw fewer than there are seeds leaves at least one out. All values share the draws, seed for seed.
    drawn = (rng.random((draws, settings, 1, games, seeds)) * counts).astype(int)
    times = np.stack([((drawn == slot) & (slots < counts - 1)).sum(-1) for slot in slots], -1)
    held_out, filled = (times == 0) & present, np.nan_to_num(scores)
    choosing = (filled * times).sum(-1) / times.sum(-1)  # [draws, settings, values, games]
    scoring = (filled * held_out).sum(-1) / held_out.sum(-1)

    merit = iqm(choosing)
    best = np.isclose(merit, merit.max(-1, keepdims=True), rtol=0, atol=1e-12)
    own = best / best.sum(-1, keepdims=True)  # values that tie share the choice
    kept = (own.sum(1, keepdims=True) - own) / (settings - 1)
    return iqm(((own - kept)[..., None] * scoring).sum(2).reshape(draws, -1))
