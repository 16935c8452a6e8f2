"""The heads paper's statistics of test games, beside its own numbers."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from retune.stats.aggregates import rliable_estimates
from retune.stats.bootstrap import mean_estimates
from retune.stats.reading import Reading, show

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
    rows = []
    for game, played in games[games["player"] == "trained"].groupby("game", sort=False):
        agents = played.groupby("agent", sort=False)
        p_values = _p_values([scores.to_numpy() for _, scores in agents["score"]])
        for agent, own in agents:
            seeds = own.groupby("seed")["score"].agg(["mean", "std"])
            better = seeds.loc[seeds["mean"].idxmax()]
            over_seeds = rliable_estimates(seeds["mean"].to_numpy()[None])[:, 1]
            paper = (*PAPER.get((game, agent), (np.nan,) * 3), PAPER_P.get(game, ""))
            rows.append(
                (game, agent, len(seeds), len(own), own["score"].median(), *better, *over_seeds, *p_values, *paper)
            )
    ours = [
        "seeds",
        "games",
        "median",
        "better_mean",
        "better_std",
        "seed_mean",
        "seed_low",
        "seed_high",
        "anova_p",
        "kruskal_p",
    ]
    return pd.DataFrame(rows, columns=["game", "agent", *ours, "paper_median", "paper_mean", "paper_std", "paper_p"])


def _p_values(groups: list[np.ndarray]) -> tuple[float, float]:
    if len(groups) < 2 or np.ptp(np.concatenate(groups)) == 0:
        return np.nan, np.nan
    with warnings.catch_warnings(action="ignore"):  # about groups whose games all score the same
        return stats.f_oneway(*groups).pvalue, stats.kruskal(*groups).pvalue


def against_baselines(games: pd.DataFrame) -> pd.DataFrame:
    """Each player's mean over its test games with a 95% interval, and whether the trained agent's lies above it."""
    rows = [
        (*key, len(scores), *mean_estimates(scores.to_numpy()[None])[:, 0])
        for key, scores in games.groupby(["agent", "game", "seed", "player"], sort=False)["score"]
    ]
    table = pd.DataFrame(rows, columns=["agent", "game", "seed", "player", "games", "mean", "low", "high"])
    trained = table["low"].where(table["player"] == "trained").groupby([table[c] for c in ("agent", "game", "seed")])
    return table.assign(beaten=(trained.transform("max") > table["high"]).where(table["player"] != "trained"))


def returns_reading(summary: pd.DataFrame) -> Reading:
    """One seed of each agent says nothing about their methods, so it gets no test and no word on the paper's."""
    mean = "{:,.1f}" if summary["better_mean"].abs().min() < 20 else "{:,.0f}"
    cells = {
        "Median": show(summary, mean, "median"),
        "Paper's median": show(summary, "{:,.0f}", "paper_median"),
        "Best seed": show(summary, f"{mean} ± {mean}", "better_mean", "better_std"),
        "Paper's best": show(summary, "{:,.0f} ± {:,.0f}", "paper_mean", "paper_std"),
    }
    if summary["seed_low"].notna().any():
        cells["95% over seeds"] = show(summary, f"{mean} to {mean}", "seed_low", "seed_high")
    tested = summary[summary.groupby("game")["seeds"].transform("min") > 1].dropna(subset="anova_p")
    tests = [
        f"{row.game}: ANOVA p = {row.anova_p:.2g} and Kruskal-Wallis p = {row.kruskal_p:.2g}"
        + f" (the paper: {row.paper_p})" * bool(row.paper_p)
        + "."
        for row in tested.drop_duplicates("game").itertuples()
    ]
    answers = [*tests, "These tests treat games as independent, as the paper does."] if tests else []
    answers += ["With one seed, an agent cannot be ranked against another."] * int(summary["seeds"].min() == 1)
    table = summary[["game", "agent"]].rename(columns=str.capitalize).assign(**cells)
    return Reading("What do the agents score in their test games?", table, answers=answers)
