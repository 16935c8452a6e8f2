"""The table of the heads paper's test games."""

import pandas as pd

from retune.games import game_title
from retune.tables.labels import interval, show
from retune.tables.report import Report

CONTROL = "TDA (1H)"  # ours, and so no part of the paper's tests


def returns_report(summary: pd.DataFrame) -> Report:
    """One seed of each agent says nothing about their methods, so it gets no test and no word on the paper's."""
    mean = "{:,.1f}" if summary["better_mean"].abs().min() < 20 else "{:,.0f}"
    cells = {
        "Median": show(summary, mean, "median"),
        "Paper's median": show(summary, "{:,.0f}", "paper_median"),
        "Best seed": show(summary, f"{mean} ± {mean}", "better_mean", "better_std"),
        "Paper's best": show(summary, "{:,.0f} ± {:,.0f}", "paper_mean", "paper_std"),
    }
    if summary["paper_median"].isna().all():
        del cells["Paper's median"], cells["Paper's best"]
    if summary["seed_low"].notna().any():
        cells["Mean, 95% over seeds"] = interval(summary, "seed_mean", "seed_low", "seed_high", form=mean)
    if summary["blind_mean"].notna().any():
        cells["Blind"] = show(summary, mean, "blind_mean")
    tested = summary[summary.groupby("game")["seeds"].transform("min") > 1].dropna(subset="anova_p")
    answers = []
    for row in tested.drop_duplicates("game").itertuples():
        papers = f" (the paper: {row.paper_p})" if row.paper_p else ""
        tests = f"ANOVA p = {row.anova_p:.2g} and Kruskal-Wallis p = {row.kruskal_p:.2g}"
        answers.append(f"{game_title(row.game)}: {tests}{papers}.")
    if answers:
        answers.append("These tests treat games as independent, as the paper does.")
        if CONTROL in set(summary["agent"]):
            answers.append(f"They leave out {CONTROL}, which is our control.")
    if summary["seeds"].min() == 1:
        answers.append("With one seed, an agent cannot be ranked against another.")
    table = summary[["game", "agent"]].rename(columns=str.capitalize).assign(**cells)
    return Report("What do the agents score in their test games?", table, answers=answers)
