"""The kinds of interval that values are ranked by."""

import numpy as np
from scipy.special import stdtrit

from retune.stats.bootstrap import estimates

KINDS = {
    "std": "mean ± standard deviation over the seeds",
    "iqm": "95% stratified bootstrap interval of the IQM",
    "t": "95% t interval of the mean",
}
DRAWS = 5000


def default_kind(across: str) -> str:
    """What the paper's authors used."""
    return "std" if across == "game" else "iqm"


def intervals(scores: np.ndarray, kind: str, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """From scores [..., games, seeds] to each centre, lower end and upper end, [3, ...]."""
    if kind == "iqm":
        return estimates(scores, "IQM", draws, seed)
    counts = (~np.isnan(scores)).sum(-1)
    centre, variance = np.nanmean(scores, -1).mean(-1), np.nanvar(scores, -1)
    games = scores.shape[-2]
    if kind == "std":  # of one seed's mean over the games
        radius = np.sqrt(variance.sum(-1)) / games
    else:
        radius = stdtrit((counts - 1).sum(-1), 0.975) * np.sqrt((variance / (counts - 1)).sum(-1)) / games
    return np.stack([centre, centre - radius, centre + radius])
