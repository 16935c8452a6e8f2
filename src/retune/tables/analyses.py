"""The table and the words for each analysis."""

import pandas as pd

from retune.results.model import UNNAMED, About
from retune.results.table import PLACEHOLDERS
from retune.tables.labels import held_fixed, interval, joined, row_labels, show, telling_columns, titled
from retune.tables.report import Report

IMPROVEMENT = "Probability of improvement"
_THC_GUIDE = (
    "THC: 0 when every {noun} ranks the values alike, 1 when each value is best in one and worst in another. Values "
    "are ranked by the {interval}. noise: the median and 95th percentile of what seed noise alone gives; * marks a THC "
    "above that. pairs: the mean THC over pairs of {noun}s. W: Kendall's agreement, 1 when complete. cost: the "
    "normalised score lost by using the best shared value and not retuning, with its 95% interval."
)


def above_noise(result: pd.DataFrame) -> pd.Series:
    return result["thc"] > result["noise_95"] + 1e-9


def thc_report(result: pd.DataFrame) -> Report:
    cells = {
        "cost": show(result, "{:z.3f}", "cost"),
        "95% interval": show(result, "{:z.3f} to {:z.3f}", "cost_low", "cost_high"),
        "THC": show(result, "{:.3f}", "thc") + above_noise(result).map({True: "*", False: " "}),
        "noise": show(result, "{:.2f} / {:.2f}", "noise_median", "noise_95"),
        "pairs": show(result, "{:.2f}", "pairwise_thc"),
        "W": show(result, "{:.2f}", "kendall_w"),
        "seeds": show(result, "{}", "seeds"),
        "note": result["note"],
    }
    asked = About.of(result).asked
    heading = f"Do the values rank alike in another {asked['noun']}?"
    return Report(heading, row_labels(result).assign(**cells), [_THC_GUIDE.format(**asked)])


def tuning_loss_report(losses: pd.DataFrame) -> Report:
    asked = About.of(losses).asked
    named, noun = asked["named"], asked["noun"]
    below = [
        f"The loss is in normalised score over all {noun}s, on a held-out seed, against choosing one value on all "
        f"{noun}s and all other seeds. Below zero, these {noun}s happened to choose better.",
        *asked["notes"],
    ]
    sweeps = losses.groupby([*held_fixed(losses), "hyperparameter"])
    if named:
        shown = losses[losses["seeds"] == sweeps["seeds"].transform("max")]
        table = row_labels(shown).assign(seeds=shown["seeds"].astype(str))
        headings = {"loss": "loss", "loss_random": f"with {len(named)} random", "gain": "gain over the default"}
        for column, heading in headings.items():
            table[heading] = show(shown, "{:z.3f}", column)
        return Report(f"What is lost by tuning on {', '.join(named)}?", table, below)
    games = losses["games"].astype(float).mask(losses["games"] == sweeps["games"].transform("max"), float("inf"))
    means = losses.assign(games=games).pivot_table("loss", [*telling_columns(losses), "games"], "seeds")
    table = means.index.to_frame(index=False)
    table[f"{noun}s"] = table.pop("games").map("{:.0f}".format).replace("inf", "all")
    for seeds in means:
        table["1 seed" if seeds == 1 else f"{seeds} seeds"] = show(means, "{:z.3f}", seeds)
    return Report(f"What is lost by tuning on a few random {noun}s? The mean over the hyper-parameters:", table, below)


def budget_report(plan: pd.DataFrame) -> Report:
    asked = About.of(plan).asked
    noun, heading = asked["noun"], f"How should you spend {asked['budget']:,} runs?"
    if plan.empty:
        nothing = f"On nothing. No tuning within that budget clearly gains {asked['min_gain']:g} or more."
        return Report(heading, plan[[]], answers=[nothing])
    table = row_labels(plan).join(plan[["games", "seeds", "runs"]].astype(str)).rename(columns={"games": f"{noun}s"})
    table["gain"], table["tune on"] = interval(plan, "gain", "gain_low", "gain_high"), plan["tune_on"]
    guide = (
        "In the order in which to try them, each with all of its values. gain: over the default, in normalised score "
        f"on held-out seeds, with its 95% interval. The gains do not add up. {noun.capitalize()}s are named only where "
        "such a choice beat random ones on held-out hyper-parameters."
    )
    return Report(heading, table, [guide])


def sensitivity_report(result: pd.DataFrame) -> Report:
    asked = About.of(result).asked
    noun, described = asked["noun"], result.columns[: result.columns.get_loc("per_setting")]
    fixed = [name for name in described if not result[name].isin(PLACEHOLDERS).all()]
    table = result[fixed].assign(
        **{name.replace("_", "-"): show(result, "{:z.3f}", name) for name in ("per_setting", "shared", "sensitivity")},
        **{"held out": interval(result, "held_out_sensitivity", "held_out_low", "held_out_high")},
        **{name: show(result, "{}", name) for name in ("dimensionality", "configurations", "seeds")},
        note=result["note"],
    )
    answers = []
    for _, row in result[result["best"] != ""].iterrows():
        said = [f"{joined(fixed, row[fixed]) or 'All runs'}: the best shared configuration is {row['best']}."]
        if row["tune"]:
            said.append(f"Tuning {row['tune']} in each {noun} reaches 95% of the per-setting score.")
            if not row["held_out_low"] > 0:
                said.append("That may be luck, which held-out seeds do not confirm, so `advise` may not say to retune.")
        elif row["dimensionality"] is not pd.NA and row["held_out_low"] > 0:
            said.append(
                "It reaches 95% of the per-setting score, so the dimensionality is 0. Retuning still clearly gains "
                f"{row['held_out_sensitivity']:.2g}, and `advise` says to retune if that is worth having."
            )
        answers.append(" ".join(said))
    guide = (
        f"per-setting: the mean {asked['scale']} with each {noun}'s best configuration. shared: with the best single "
        "one. sensitivity: their difference (Adkins et al. 2024). It counts luck as gain; held out does not, and has a "
        "95% interval. The dimensionality passes over the last 5% of the score, and `advise` does not."
    )
    return Report(f"How much does each agent depend on tuning in every {noun}?", table, [guide], answers)


def comparison_report(result: pd.DataFrame) -> Report:
    about = About.of(result)
    noun, fixed = about.asked["noun"], ["regime"] if (result["regime"] != UNNAMED).any() else []
    cells = result.assign(text=interval(result, "estimate", "low", "high"))
    for column in ("agent", "over"):
        cells[column] = [titled("agent", agent) or agent for agent in cells[column]]
    chances, metrics = cells[cells["metric"] == IMPROVEMENT], cells[cells["metric"] != IMPROVEMENT]
    table = metrics.pivot_table("text", [*fixed, "agent", "games", "runs"], "metric", "first", sort=False)
    table = table.reset_index().astype(str).rename_axis(columns=None).rename(columns={"games": f"{noun}s"})
    answers = []
    for row in chances.itertuples():
        said = f"A run of {row.agent} beats one of {row.over} with probability {row.text}."
        if pd.isna(row.low):
            said += " It takes three runs of each to say how sure that is."
        elif row.low <= 0.5 <= row.high:
            said += " That could be chance."
        answers.append(f"{row.regime}: {said}" if fixed else said)
    guide = (
        f"The {about.asked['scale']}, with 95% stratified bootstrap intervals where an agent has 3 runs in each {noun} "
        f"and 10 in all. runs: the fewest in any {noun}."
    )
    return Report("Which agent is better?", table, [guide, *about.notes], answers)


def aggregates_report(estimates: pd.DataFrame) -> Report:
    asked, labels = About.of(estimates).asked, row_labels(estimates).assign(value=estimates["value"])
    cells = labels.assign(metric=estimates["metric"], text=interval(estimates, "estimate", "low", "high"))
    table = cells.pivot_table("text", list(labels), "metric", "first", sort=False).reset_index()
    intervals = ", with 95% stratified bootstrap intervals" if estimates["low"].notna().any() else ""
    heading = f"How do the values do over the {asked['noun']}s?"
    return Report(heading, table.rename_axis(columns=None), [f"The final {asked['scale']}{intervals}."])
