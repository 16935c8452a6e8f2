"""The advice in words."""

from typing import Any, NamedTuple

import pandas as pd

from retune.results.model import ORIGIN, About
from retune.results.table import PLACEHOLDERS, spelt_out
from retune.tables.labels import interval, joined, row_labels, show, significant
from retune.tables.report import Report

_GUIDE = (
    "once: what the best shared value gains over the default or, where none is marked, over the second-best value. "
    "retune: what tuning in each {noun} gains beyond that. Both are means over the {noun}s of the {scale} on held-out "
    "seeds, with 95% intervals. IQM: with the default, after changing once, and after retuning. The smallest gain "
    "worth having is {min_gain:g}."
)
_IN_A_GRID = "In a grid, each verdict is with the other hyper-parameters as advised."
_ONE_AT_A_TIME = "Gains of different hyper-parameters do not add up."
_OF_A_SEARCH = (
    "once: what the best shared value gains over the default or, if none is known, over a value drawn from the range. "
    "retune: what tuning in each {noun} gains beyond that. Both are means over the {noun}s of the {scale}, with 95% "
    "intervals, from a Gaussian process. Each is with the other hyper-parameters in their good ranges. The smallest "
    "gain worth having is {min_gain:g}."
)
_OUTCOMES = {
    "confirmed": "Confirmed on {count} fresh seeds: {advised} gains {gain} over {against}.",
    "refuted": "Not confirmed on {count} fresh seeds: {advised} gains nothing worth having, {gain}, over {against}.",
    "undecided": "Neither confirmed nor refuted on {count} fresh seeds: {advised} gains {gain} over {against}.",
    "unfinished": "The test of {advised} against {against} lacks some of its runs. `retune status` shows them.",
}
_MOST_OTHERS = 3  # settings that are named beside those that gain


class Advice(NamedTuple):
    configurations: pd.DataFrame  # a row for each setting: the returns of the default, the shared one and its own
    verdicts: pd.DataFrame  # a row for each hyper-parameter


class Winner(NamedTuple):
    """A setting that gains from a value of its own."""

    setting: str
    value: str
    own_return: float
    shared_return: float

    def __str__(self) -> str:
        return f"{self.value} in {self.setting}"


def sentence(row: dict[str, Any], winners: list[Winner], others: list[str], noun: str, min_gain: float) -> str:
    """What to do about one hyper-parameter. row: of `advise`. others: the settings that are not among the winners."""
    best, default, once = row["best"], row["default"], row["gain_once"]
    if row["verdict"] == "retune":
        uses = [f"{one} ({significant(one.own_return)} against {significant(one.shared_return)})" for one in winners]
        if others:
            uses.append(f"{best} in {_listed(others) if len(others) <= _MOST_OTHERS else 'the others'}")
        said = [
            f"Tune it again in each {noun}, which gains {row['gain_retune']:.2g} over using {best} everywhere.",
            f"Use {'; '.join(uses)}.",
        ]
        if default and row["gain_once_low"] > 0 and once >= max(min_gain, row["gain_retune"]):
            said.append(f"Most of all, change the default from {default} to {best}, which gains {once:.2g}.")
    elif row["verdict"] in ("change", "use"):
        if default:
            said = [f"Change it once, from {default} to {best}, which gains {once:.2g}."]
        else:
            said = [f"Use {best} everywhere. It gains {once:.2g} over the second-best value."]
        if row["settings"] > 1:
            said.append(f"Retuning in each {noun} adds nothing clear.")
        else:
            said.append(f"These runs have only one {noun}.")
    elif row["verdict"] == "keep":
        return f"Keep the default, {default}." if default else f"No tuning is needed. {best} is as good as any."
    else:
        said = _undecided(row, noun, min_gain)
    if row["edge"]:
        said.append(f"{best} is the {row['edge']} value tried, so one beyond it may be better still.")
    return " ".join(said)


def search_sentence(row: dict[str, Any], noun: str) -> str:
    """What to do about one hyper-parameter of a search."""
    once, most = row["gain_once"], max(row["gain_once_high"], row["gain_retune_high"])
    if row["verdict"] == "retune":
        said = (
            f"Tune it again in each {noun}, which gains {row['gain_retune']:.2g} over using {row['best']} everywhere."
        )
        said += f" Use {row['retune_in']}."
    elif row["verdict"] in ("change", "use"):
        over = f"the default, {row['default']}" if row["default"] else "a value drawn from the range"
        said = f"Use {row['range']} everywhere. The best, {row['best']}, gains {once:.2g} over {over}."
        if row["settings"] > 1:
            said += f" Retuning adds nothing clear, and could add up to {row['gain_retune_high']:.2g}."
    elif row["verdict"] == "keep":
        said = "It needs no tuning in the range that was searched."
    else:
        said = f"No clear gain is seen. This search cannot rule out one of up to {most:.2g}."
    if row["edge"]:
        said += f" {row['best']} is the {row['edge']} value tried, so one beyond it may be better still."
    return said


def _outcome(test: dict[str, Any]) -> str:
    sides = {
        side: ", ".join(f"{name}={value}" for name, value in test[side].items()) for side in ("advised", "against")
    }
    gain = "{gain:z.3f} ({low:z.3f} to {high:z.3f})".format(**test)
    return _OUTCOMES[test["outcome"]].format(count=len(test["seeds"]), gain=gain, **sides)


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _undecided(row: dict[str, Any], noun: str, min_gain: float) -> list[str]:
    highs = {"One value for all": row["gain_once_high"], "Retuning": row["gain_retune_high"]}
    possible = [f"{what} could still gain up to {high:.2g}." for what, high in highs.items() if high >= min_gain]
    said = [f"These runs cannot tell. So far {row['best']} is best.", *possible]
    if row["settings"] == 1:
        said.append(f"They have only one {noun}.")
    elif not possible:
        said.append("They are too few to show a value that fails now and then.")
    if row["seeds_needed"]:
        said.append(f"About {row['seeds_needed']} seeds would settle it.")
    return said


def incomparable(reason: str, seeds: int | None) -> str:
    said = f"These runs cannot tell ({reason.removeprefix('not comparable: ')})."
    return f"{said} Run about {seeds} seeds." if seeds else said


def _fixed(configurations: pd.DataFrame) -> list[str]:
    columns = configurations.columns[: configurations.columns.get_loc("everywhere")]
    columns = [name for name in columns if name not in ORIGIN or configurations[name].nunique() > 1]
    return [name for name in columns if not configurations[name].isin(PLACEHOLDERS).all()]


def lead(rows: pd.DataFrame) -> str:
    """The configuration to use. rows: of one agent's `configurations`."""
    first, noun = rows.iloc[0], About.of(rows).asked["noun"]
    gain = interval(rows, "gain", "gain_low", "gain_high")[0]
    if not first["has_default"]:
        said = f"The best configuration for every {noun} together is {first['everywhere']}. No default is marked."
    elif first["best"] == "default":
        said = "The default is the best configuration to use everywhere."
    elif first["everywhere"] == "default":
        said = (
            f"Keep the default. The best so far is {first['best']}, whose gain of {gain} is not clearly worth having."
        )
        said += f" Picking among {first['compared']} configurations is noisier than among one parameter's values."
    else:
        said = f"Use {first['everywhere']} everywhere. That gains {gain} over the default."
    if first["compared"] < first["tried"]:
        said += f" Only {first['compared']} of the {first['tried']} configurations have the seeds to take part."
    if (rows["own"] != "").any():
        more = interval(rows, "retune", "retune_low", "retune_high")[0]
        said += f" Giving each {noun} its own configuration gains {more} over the best shared one."
    return said


def configuration_report(configurations: pd.DataFrame) -> Report:
    asked, fixed = About.of(configurations).asked, _fixed(configurations)
    names = [joined(fixed, entries) for entries in configurations[fixed].to_numpy()]
    returns = {name: configurations[f"return_{name}"].map(significant) for name in ("default", "everywhere", "own")}
    cells = {
        "": names,
        asked["noun"]: configurations["setting"],
        "default": returns["default"].replace("-", ""),
        "advised everywhere": returns["everywhere"],
        "its own": returns["own"].replace("-", ""),
        "its own configuration": configurations["own"],
    }
    table = pd.DataFrame(cells)
    answers = []
    for name, rows in configurations.groupby(pd.Series(names, configurations.index), sort=False):
        answers.append(f"{name}: {lead(rows)}" if name else lead(rows))
    guide = f"These are mean {asked['returns']} over all seeds, so that of a configuration that was chosen leans high."
    return Report(
        "Which configuration should you use?", table.loc[:, (table != "").any()], [guide], answers, leads=True
    )


def verdict_report(verdicts: pd.DataFrame) -> Report:
    asked, labels = About.of(verdicts).asked, row_labels(verdicts)
    iqms = [show(verdicts, "{:z.2f}", f"iqm_{name}") for name in ("default", "once", "retune")]
    table = labels.join(verdicts[["verdict", "default", "best"]]).assign(
        once=interval(verdicts, "gain_once", "gain_once_low", "gain_once_high"),
        retune=interval(verdicts, "gain_retune", "gain_retune_low", "gain_retune_high"),
        IQM=[" / ".join(three) for three in zip(*iqms, strict=True)],
        seeds=show(verdicts, "{}", "seeds"),
        note=verdicts["note"],
    )
    answers = [f"{spelt_out(name)}: {said}" for name, said in zip(labels.to_numpy(), verdicts["advice"], strict=True)]
    guide = f"{_GUIDE.format(**asked)} {_IN_A_GRID if asked['grid'] else _ONE_AT_A_TIME}"
    if (verdicts["range"] != "").all():
        table, guide = (
            table.assign(IQM=verdicts["range"]).rename(columns={"IQM": "range"}),
            _OF_A_SEARCH.format(**asked),
        )
    below = [*map(_outcome, asked["confirmations"]), guide, *asked["notes"]]
    report = Report(f"What should you do in another {asked['noun']}?", table, below, answers)
    report.in_print = {"retune in": list(verdicts["retune_in"])}
    return report


def paper_table(verdicts: pd.DataFrame) -> Report:
    """Narrow enough for a page."""
    table = row_labels(verdicts).join(verdicts[["verdict", "default", "best"]])
    for heading, gain in (("gain, once", "gain_once"), ("gain, retuned", "gain_retune")):
        table[heading] = interval(verdicts, gain, f"{gain}_low", f"{gain}_high", form="{:z.2f}")
    table["range"] = verdicts["range"].where(verdicts["verdict"].isin(["change", "use"]), "")
    report = Report("What tuning gains", table.rename(columns=str.capitalize))
    report.in_print = {"Retune in": list(verdicts["retune_in"])}
    return report
