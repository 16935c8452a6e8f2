"""Each analysis as something to read: a heading, a table of text, and the words that go with it."""

import textwrap
from dataclasses import dataclass, field

import pandas as pd

from retune.results.writing import as_latex, as_markdown, as_plain
from retune.stats.comparison import IMPROVEMENT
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


@dataclass(repr=False)
class Reading:
    """It prints as plain text, and a notebook shows it that way too."""

    heading: str
    table: pd.DataFrame
    below: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)  # sentences to act on

    def __repr__(self) -> str:
        table, notes = self.table, {}
        if "note" in table:  # long, and often the same, so they go below
            notes = {note: f"[{number}]" for number, note in enumerate(filter(None, table["note"].unique()), 1)}
            table = table.assign(note=table["note"].map(notes).fillna("")) if notes else table.drop(columns="note")
        answers = "\n".join(
            textwrap.fill(text, 110, subsequent_indent="    ", break_on_hyphens=False) for text in self.answers
        )
        marks = "\n".join(textwrap.fill(f"{mark} {note}", 110) for note, mark in notes.items())
        below = "\n".join(textwrap.fill(text, 110) for text in self.below)
        return "\n\n".join(filter(None, [self.heading, as_plain(table) if len(table) else "", marks, answers, below]))

    def markdown(self) -> str:
        return as_markdown(self._for_print())

    def latex(self) -> str:
        return as_latex(self._for_print())

    def _for_print(self) -> pd.DataFrame:
        return self.table.loc[:, (self.table != "").any()] if len(self.table) else self.table


def _show(frame: pd.DataFrame, form: str, *columns: str) -> list[str]:
    return [
        "-" if any(map(pd.isna, row)) else form.format(*row) for row in frame[list(columns)].itertuples(index=False)
    ]


def _interval(frame: pd.DataFrame, *columns: str) -> list[str]:
    """An estimate, with its interval where it has one."""
    estimates, ends = _show(frame, "{:z.3f}", columns[0]), _show(frame, " ({:z.3f} to {:z.3f})", *columns[1:])
    return [estimate + end * (end != "-") for estimate, end in zip(estimates, ends, strict=True)]


def _labels(result: pd.DataFrame) -> pd.DataFrame:
    return result[[*telling_columns(result), "hyperparameter"]]


def thc_reading(report: pd.DataFrame) -> Reading:
    table = _labels(report).assign(
        **{
            "cost": _show(report, "{:z.3f}", "cost"),
            "95% interval": _show(report, "{:z.3f} to {:z.3f}", "cost_low", "cost_high"),
            "THC": _show(report, "{:.3f}", "thc") + above_noise(report).map({True: "*", False: " "}),
            "noise": _show(report, "{:.2f} / {:.2f}", "noise_median", "noise_95"),
            "pairs": _show(report, "{:.2f}", "pairwise_thc"),
            "W": _show(report, "{:.2f}", "kendall_w"),
            "seeds": _show(report, "{}", "seeds"),
            "note": report["note"],
        }
    )
    return Reading(
        f"Do the values rank alike in another {report.attrs['across']}?", table, [_THC_GUIDE.format(**report.attrs)]
    )


def advice_reading(advice: pd.DataFrame) -> Reading:
    labels, iqms = _labels(advice), [_show(advice, "{:z.2f}", f"iqm_{name}") for name in ("default", "once", "retune")]
    table = labels.join(advice[["verdict", "default", "best"]]).assign(
        once=_interval(advice, "gain_once", "gain_once_low", "gain_once_high"),
        retune=_interval(advice, "gain_retune", "gain_retune_low", "gain_retune_high"),
        IQM=[" / ".join(three) for three in zip(*iqms, strict=True)],
        seeds=_show(advice, "{}", "seeds"),
        note=advice["note"],
    )
    answers = [
        f"{' '.join(filter(None, label))}: {sentence}"
        for label, sentence in zip(labels.to_numpy(), advice["advice"], strict=True)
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
            .assign(seeds=shown["seeds"].astype(str), **{n: _show(shown, "{:z.3f}", c) for n, c in numbers.items()})
        )
        return Reading(f"What is lost by tuning on {', '.join(named)}?", table, below)
    every = losses["games"] == losses.groupby([*held_fixed(losses), "hyperparameter"])["games"].transform("max")
    means = losses.assign(games=losses["games"].mask(every, 10**9)).pivot_table("loss", [*fixed, "games"], "seeds")
    table = (
        means.index.to_frame(index=False)
        .astype(str)
        .replace({"games": {str(10**9): "all"}})
        .assign(**{f"{n} seed{'s' * (n > 1)}": _show(means, "{:z.3f}", n) for n in means})
    )
    return Reading("What is lost by tuning on a few random games? The mean over the hyper-parameters:", table, below)


def budget_reading(plan: pd.DataFrame) -> Reading:
    table = (
        _labels(plan)
        .join(plan[["games", "seeds", "runs"]].astype(str))
        .assign(gain=_show(plan, "{:z.3f}", "gain"), **{"tune on": plan["tune_on"]})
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
        if not result[name].isin(["all", ""]).all()
    ]
    table = result[fixed].assign(
        **{name.replace("_", "-"): _show(result, "{:z.3f}", name) for name in ("per_setting", "shared", "sensitivity")},
        **{"held out": _interval(result, "held_out_sensitivity", "held_out_low", "held_out_high")},
        **{name: _show(result, "{}", name) for name in ("dimensionality", "configurations", "seeds")},
        note=result["note"],
    )
    answers = [
        f"{' '.join(filter(None, row[fixed])) or 'All runs'}: the best shared configuration is {row['best']}."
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
    fixed = ["regime"] * bool((result["regime"] != "all").any())
    cells = result.assign(text=_interval(result, "estimate", "low", "high"))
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
