"""The table and the words for each analysis."""

import pandas as pd

from retune.results.table import PLACEHOLDERS, UNNAMED, spelt_out
from retune.stats.comparison import IMPROVEMENT
from retune.stats.reading import Reading, interval, show
from retune.stats.report import above_noise, held_fixed, telling_columns

_THC_GUIDE = (
    "THC: 0 when every {across} ranks the values alike, 1 when each value is best in one and worst in another. Values "
    "are ranked by the {interval}. noise: the median and 95th percentile of what seed noise alone gives; * marks a THC "
    "above that. pairs: the mean THC over pairs of {across}s. W: Kendall's agreement, 1 when complete. cost: the "
    "normalised score lost by using the best shared value and not retuning, with its 95% interval."
)
_ADVICE_GUIDE = (
    "once: what changing the default to the best shared value gains. retune: what tuning in each {across} gains beyond "
    "that. Both are means over the {across}s of the {scale} on held-out seeds, with 95% intervals. IQM: with the "
    "default, after changing once, and after retuning. The smallest gain worth having is {min_gain:g}. Gains of "
    "different hyper-parameters do not add up."
)


def _labels(result: pd.DataFrame) -> pd.DataFrame:
    return result[[*telling_columns(result), "hyperparameter"]]


def thc_reading(report: pd.DataFrame) -> Reading:
    table = _labels(report).assign(
        **{
            "cost": show(report, "{:z.3f}", "cost"),
            "95% interval": show(report, "{:z.3f} to {:z.3f}", "cost_low", "cost_high"),
            "THC": show(report, "{:.3f}", "thc") + above_noise(report).map({True: "*", False: " "}),
            "noise": show(report, "{:.2f} / {:.2f}", "noise_median", "noise_95"),
            "pairs": show(report, "{:.2f}", "pairwise_thc"),
            "W": show(report, "{:.2f}", "kendall_w"),
            "seeds": show(report, "{}", "seeds"),
            "note": report["note"],
        }
    )
    return Reading(
        f"Do the values rank alike in another {report.attrs['across']}?", table, [_THC_GUIDE.format(**report.attrs)]
    )


def advice_reading(advice: pd.DataFrame) -> Reading:
    labels, iqms = _labels(advice), [show(advice, "{:z.2f}", f"iqm_{name}") for name in ("default", "once", "retune")]
    table = labels.join(advice[["verdict", "default", "best"]]).assign(
        once=interval(advice, "gain_once", "gain_once_low", "gain_once_high"),
        retune=interval(advice, "gain_retune", "gain_retune_low", "gain_retune_high"),
        IQM=[" / ".join(three) for three in zip(*iqms, strict=True)],
        seeds=show(advice, "{}", "seeds"),
        note=advice["note"],
    )
    answers = [
        f"{spelt_out(label)}: {sentence}" for label, sentence in zip(labels.to_numpy(), advice["advice"], strict=True)
    ]
    grid = [note for note in advice.attrs["notes"] if note.startswith(("Each hyper-parameter", "The "))]
    return Reading(
        f"What should you do in another {advice.attrs['across']}?",
        table,
        [_ADVICE_GUIDE.format(**advice.attrs), *grid],
        answers,
    )


def tuning_loss_reading(losses: pd.DataFrame) -> Reading:
    named, fixed = losses.attrs["named"], telling_columns(losses)
    below = [
        "The loss is in normalised score over all games, on a held-out seed, against choosing one value on all games "
        "and all other seeds. Below zero, these games happened to choose better.",
        *(note for note in losses.attrs["notes"] if note.startswith("Left out")),
    ]
    if named:
        shown = losses[
            losses["seeds"] == losses.groupby([*held_fixed(losses), "hyperparameter"])["seeds"].transform("max")
        ]
        numbers = {"loss": "loss", f"with {len(named)} random": "loss_random", "gain over the default": "gain"}
        table = (
            _labels(losses)
            .loc[shown.index]
            .assign(seeds=shown["seeds"].astype(str), **{n: show(shown, "{:z.3f}", c) for n, c in numbers.items()})
        )
        return Reading(f"What is lost by tuning on {', '.join(named)}?", table, below)
    every = losses["games"] == losses.groupby([*held_fixed(losses), "hyperparameter"])["games"].transform("max")
    means = losses.assign(games=losses["games"].mask(every, 10**9)).pivot_table("loss", [*fixed, "games"], "seeds")
    table = (
        means.index.to_frame(index=False)
        .astype(str)
        .replace({"games": {str(10**9): "all"}})
        .assign(**{f"{n} seed{'s' * (n > 1)}": show(means, "{:z.3f}", n) for n in means})
    )
    return Reading("What is lost by tuning on a few random games? The mean over the hyper-parameters:", table, below)


def budget_reading(plan: pd.DataFrame) -> Reading:
    table = (
        _labels(plan)
        .join(plan[["games", "seeds", "runs"]].astype(str))
        .assign(gain=show(plan, "{:z.3f}", "gain"), **{"tune on": plan["tune_on"]})
    )
    guide = (
        "In the order in which to try them, each with all of its values. gain: over the default, in normalised "
        "score on held-out seeds; the gains do not add up. Games are named only where such a choice beat random games "
        "on held-out hyper-parameters."
    )
    nothing = f"No tuning within that budget is expected to gain {plan.attrs['min_gain']:g}."
    return Reading(f"How should you spend {plan.attrs['budget']:,} runs?", table, [guide if len(plan) else nothing])


def sensitivity_reading(result: pd.DataFrame) -> Reading:
    fixed = [
        name
        for name in result.columns[: result.columns.get_loc("per_setting")]
        if not result[name].isin(PLACEHOLDERS).all()
    ]
    table = result[fixed].assign(
        **{name.replace("_", "-"): show(result, "{:z.3f}", name) for name in ("per_setting", "shared", "sensitivity")},
        **{"held out": interval(result, "held_out_sensitivity", "held_out_low", "held_out_high")},
        **{name: show(result, "{}", name) for name in ("dimensionality", "configurations", "seeds")},
        note=result["note"],
    )
    answers = [
        f"{spelt_out(row[fixed]) or 'All runs'}: the best shared configuration is {row['best']}."
        + f" Tuning {row['tune']} in each game reaches 95% of the per-setting score." * bool(row["tune"])
        for _, row in result[result["best"] != ""].iterrows()
    ]
    guide = (
        f"per-setting: the mean {result.attrs['scale']} with each game's best configuration. shared: with the best "
        "single one. sensitivity: their difference (Adkins et al. 2024). It counts luck as gain; held out does not, "
        "and has a 95% interval."
    )
    return Reading("How much does each agent depend on tuning in every game?", table, [guide], answers)


def comparison_reading(result: pd.DataFrame) -> Reading:
    fixed = ["regime"] * bool((result["regime"] != UNNAMED).any())
    cells = result.assign(text=interval(result, "estimate", "low", "high"))
    chances, metrics = cells[cells["metric"] == IMPROVEMENT], cells[cells["metric"] != IMPROVEMENT]
    table = (
        metrics.pivot_table("text", [*fixed, "agent", "games", "runs"], "metric", "first", sort=False)
        .reset_index()
        .astype(str)
    )
    answers = [
        f"{f'{row.regime}: ' * bool(fixed)}A run of {row.agent} beats one of {row.over} with probability {row.text}."
        for row in chances.itertuples()
    ]
    guide = f"The {result.attrs['scale']}, with 95% stratified bootstrap intervals. runs: the fewest in any game."
    return Reading("Which agent is better?", table.rename_axis(columns=None), [guide, *result.attrs["notes"]], answers)


def aggregates_reading(estimates: pd.DataFrame) -> Reading:
    labels = [*telling_columns(estimates), "hyperparameter", "value"]
    cells = estimates.assign(text=interval(estimates, "estimate", "low", "high"))
    table = cells.pivot_table("text", labels, "metric", "first", sort=False).reset_index().rename_axis(columns=None)
    intervals = ", with 95% stratified bootstrap intervals" * int(estimates["low"].notna().any())
    return Reading("How do the values do over the games?", table, [f"The final {estimates.attrs['scale']}{intervals}."])
