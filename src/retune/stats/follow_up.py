"""The runs that would settle the most of what some advice leaves open, within a budget."""

import itertools
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from retune.errors import ConfigError, DataError, some
from retune.results.model import About
from retune.results.swept import Swept
from retune.spelling import label, number
from retune.sweeps.lists import Confirmation
from retune.tables.advice import Advice
from retune.tables.labels import held_fixed

_FRESH_SEEDS, _LEAST_FRESH_SEEDS = 5, 3
_NEXT = re.compile(r", (?=[^,=]*=)")  # in a configuration's description, the comma before the next name

Values = dict[str, str]  # of the hyper-parameters that vary


class Step(NamedTuple):
    why: str
    configurations: list[Values]
    seeds: list[int]


@dataclass
class FollowUp:
    swept: Swept
    budget: int
    steps: list[Step] = field(default_factory=list)
    left_out: list[tuple[str, int]] = field(default_factory=list)  # each with the runs that it would take
    confirm: Confirmation | None = None
    runs: set[tuple[Any, ...]] = field(default_factory=set)  # the new ones

    def new_runs(self, step: Step) -> set[tuple[Any, ...]]:
        wanted = {self.swept.key(*run) for run in itertools.product(step.configurations, self.swept.games, step.seeds)}
        return wanted - self.swept.finished - self.runs

    def add(self, step: Step) -> bool:
        new = self.new_runs(step)
        if len(self.runs) + len(new) > self.budget:
            self.left_out.append((step.why, len(new)))
            return False
        if new:
            self.steps.append(step)
            self.runs |= new
        return True


def follow_up(advice: Advice, swept: Swept, budget: int) -> FollowUp:
    """First the test of the advice, then values beyond an edge, and then more seeds, the cheapest first."""
    verdicts = advice.verdicts
    if apart := [name for name in held_fixed(verdicts) if verdicts[name].nunique() > 1]:
        raise DataError(f"--next writes one sweep, and these runs differ in {some(apart)}. Keep only one of each.")
    plan, best = FollowUp(swept, budget), _best(advice, swept)
    if best:
        _confirm(plan, best, About.of(verdicts))
    at_once = About.of(verdicts).asked["grid"] or (verdicts["range"] != "").any()
    others = best if at_once else swept.defaults or _usual(swept)
    for row in verdicts[verdicts["verdict"].isin(["retune", "change", "use"]) & (verdicts["edge"] != "")].itertuples():
        if others and (step := _beyond(swept, row.hyperparameter, row.edge, others)):
            plan.add(step)
    more = _more_seeds(swept, verdicts, None if at_once else others)
    for step in sorted(more, key=lambda step: len(plan.new_runs(step))):
        plan.add(step)
    return plan


def _usual(swept: Swept) -> Values:
    return pd.DataFrame(swept.configurations).mode().iloc[0].to_dict()


def _best(advice: Advice, swept: Swept) -> Values:
    """The best configuration so far, also where it does not yet beat the default clearly."""
    verdicts = advice.verdicts
    described = verdicts["everywhere"].iloc[0]
    if len(advice.configurations):
        described = advice.configurations["best"].iloc[0]
    elif not described:  # one seed
        return {}
    stated = dict(pair.partition("=")[::2] for pair in _NEXT.split(described) if pair != "default")
    defaults = dict(zip(verdicts["hyperparameter"], verdicts["default"], strict=True)) | About.of(verdicts).default
    return {name: stated.get(name) or defaults[name] for name in swept.varied}


def _confirm(plan: FollowUp, best: Values, about: About) -> None:
    swept = plan.swept
    against, what = swept.defaults | about.default, "the default"
    if against.keys() < best.keys():
        against, what = swept.middling(), "a configuration of middling score, since no default is known"
    settled = [test["advised"] for test in about.asked["confirmations"] if test["outcome"] in ("confirmed", "refuted")]
    if against == best or best in [{name: label(value) for name, value in one.items()} for one in settled]:
        return
    count = max(min(plan.budget // (2 * len(swept.games)), _FRESH_SEEDS), _LEAST_FRESH_SEEDS)
    seeds = list(range(swept.last_seed + 1, swept.last_seed + 1 + count))
    if plan.add(Step(f"The advised configuration against {what}, on fresh seeds.", [best, against], seeds)):
        plan.confirm = Confirmation(advised=best, against=against, seeds=seeds)


def _beyond(swept: Swept, name: str, edge: str, others: Values) -> Step | None:
    tried = sorted({found for one in swept.configurations if (found := number(one[name])) is not None})
    last, before = (tried[0], tried[1]) if edge == "lowest" else (tried[-1], tried[-2])
    if len(tried) > 12:  # a range: go on by a quarter of the values
        before = tried[len(tried) // 4] if edge == "lowest" else tried[-1 - len(tried) // 4]
    if edge == "highest" and tried[0] >= 0.5 and last < 1:  # such as a discount, which must stay below 1
        value = 1 - float(f"{(1 - last) ** 2 / (1 - before):.2g}")
    else:
        value = float(f"{last**2 / before if last * before > 0 else 2 * last - before:.3g}")
        if last <= 1:  # it may be a share or a chance
            value = min(value, 1)
    values = others | {name: label(round(value) if all(one % 1 == 0 for one in tried) else value)}
    if float(values[name]) in tried:
        return None
    try:
        swept.check(values)
    except ConfigError:  # past what the kit's agents allow
        return None
    return Step(f"The best {name} is the {edge} tried, so try one beyond it.", [values], swept.seeds)


def _more_seeds(swept: Swept, verdicts: pd.DataFrame, others: Values | None) -> list[Step]:
    """others: in sweeps of one at a time, the values that the other hyper-parameters keep."""
    unknown, steps = verdicts[verdicts["verdict"] == "unknown"], []
    for row in unknown[unknown["seeds_needed"].notna()].itertuples():
        name, configurations = row.hyperparameter, swept.configurations
        if others:
            configurations = [one for one in configurations if one == others | {name: one.get(name)}]
        why = f"About {row.seeds_needed} seeds would settle {name}."
        steps.append(Step(why, configurations, swept.first_seeds(row.seeds_needed)))
    if len(searched := unknown[unknown["range"] != ""]):
        why = f"One more seed of the search narrows what {some(searched['hyperparameter'])} could still gain."
        steps.append(Step(why, swept.configurations, swept.first_seeds(len(swept.seeds) + 1)))
    return steps
