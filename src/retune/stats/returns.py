"""The heads paper's statistics of test games, beside its own numbers."""

import warnings

import numpy as np
import pandas as pd

from retune.stats import bootstrap
from retune.tables.returns import CONTROL

# Duarte et al. (2024), Figure 3: the median of all test games, and the better agent's mean and deviation.
PAPER = {
    ("Breakout", "TDA (4H)"): (417, 429, 124),
    ("Breakout", "DTDA (4H)"): (420, 457, 112),
    ("Breakout", "DTDA (8H)"): (423, 444, 123),
    ("SpaceInvaders", "TDA (4H)"): (600, 706, 225),
    ("SpaceInvaders", "DTDA (4H)"): (600, 692, 234),
    ("SpaceInvaders", "DTDA (8H)"): (600, 758, 309),
    ("Seaquest", "TDA (4H)"): (50_850, 51_459, 17_817),
    ("Seaquest", "DTDA (4H)"): (32_885, 47_469, 16_499),
    ("Seaquest", "DTDA (8H)"): (54_735, 57_971, 14_456),
}
PAPER_P = {"Breakout": "0.10", "SpaceInvaders": "0.87", "Seaquest": "significant"}


def summarise(games: pd.DataFrame) -> pd.DataFrame:
    """A row for each game and agent, from `AttentionRuns.test_games`.

    The two p-values treat games as independent, as the paper does. The games of one agent are not independent
    runs, so `seed_mean` and its interval are over the seeds' means.
    """
    rows, blind = [], games[games["player"] == "blind"].groupby(["game", "agent"])["score"].mean()
    for game, played in games[games["player"] == "trained"].groupby("game", sort=False):
        agents = played.groupby("agent", sort=False)
        p_values = _p_values([scores.to_numpy() for agent, scores in agents["score"] if agent != CONTROL])
        for agent, own in agents:
            seeds = own.groupby("seed")["score"].agg(["mean", "std"])
            better = seeds.loc[seeds["mean"].idxmax()]
            over_seeds = bootstrap.estimates(seeds["mean"].to_numpy()[None], "Mean")
            paper = (*PAPER.get((game, agent), (np.nan,) * 3), PAPER_P.get(game, ""))
            scores = own["score"].median(), *better, *over_seeds, blind.get((game, agent), np.nan)
            rows.append((game, agent, len(seeds), len(own), *scores, *p_values, *paper))
    ours = [
        "seeds",
        "games",
        "median",
        "better_mean",
        "better_std",
        "seed_mean",
        "seed_low",
        "seed_high",
        "blind_mean",
        "anova_p",
        "kruskal_p",
    ]
    return pd.DataFrame(rows, columns=["game", "agent", *ours, "paper_median", "paper_mean", "paper_std", "paper_p"])


def _p_values(groups: list[np.ndarray]) -> tuple[float, float]:
    from scipy import stats  # takes most of a second to load

    if len(groups) < 2 or np.ptp(np.concatenate(groups)) == 0:
        return np.nan, np.nan
    with warnings.catch_warnings(action="ignore"):  # about groups whose games all score the same
        return stats.f_oneway(*groups).pvalue, stats.kruskal(*groups).pvalue
