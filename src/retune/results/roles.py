"""Choosing which of a source's columns is the score, the step, the seed and so on."""

from collections.abc import Iterable

import pandas as pd

from retune.errors import DataError, nearest, some
from retune.results.names import ROLES, bookkeeping, named_as_cost, role, score_kind, spelt_like, usual_parameter
from retune.results.options import AmbiguousError, Options

_MOST_FIXES = 8


def named(wanted: str, names: Iterable[str]) -> str:
    names = list(names)
    if (found := spelt_like(wanted, names)) is None:
        raise DataError(f"There is no column {wanted!r}. Did you mean {nearest(wanted, names)!r}?")
    return found


def _surest(names: Iterable[str], ours: str) -> list[str]:
    ranks = {name: found[1] for name in names if (found := role(name)) and found[0] == ours}
    return [name for name, rank in ranks.items() if rank == min(ranks.values())]


def _choice(ours: str, names: list[str]) -> list[dict[str, dict[str, str]]]:
    return [{"columns": {ours: name}} for name in names[:_MOST_FIXES]]


def find_roles(frame: pd.DataFrame, options: Options, reserved: Iterable[str] = ()) -> dict[str, str]:
    """From our name to the file's, for each of our columns but the score."""
    for ours in options.columns:
        if ours not in ROLES:
            raise DataError(f"{ours} is not a column of the results table. Did you mean {nearest(ours, ROLES)}?")
    found = {ours: named(theirs, frame) for ours, theirs in options.columns.items() if ours != "score"}
    for ours in [ours for ours in ROLES if ours not in found and ours != "score"]:
        matches = _surest((name for name in frame if name not in (*found.values(), *reserved)), ours)
        if len(matches) > 1:  # columns that never vary, or that say the same, leave nothing to choose
            codes = {name: pd.factorize(frame[name])[0] for name in matches}
            matches = (
                list({codes[name].tobytes(): name for name in reversed(matches) if codes[name].any()}.values())[::-1]
                or matches[:1]
            )
        if len(matches) > 1 and ours == "run":
            matches = [max(matches, key=lambda name: frame[name].nunique())]
        if len(matches) > 1:
            raise AmbiguousError(f"The {ours} could be any of the columns {some(matches)}.", _choice(ours, matches))
        if matches:
            found[ours] = matches[0]
    if "hyperparameter" not in found:
        found.pop("value", None)
    elif "value" not in found:
        spare = [name for name in frame if name not in found.values() and not role(name)]
        raise AmbiguousError("There is a hyperparameter column but no value column.", _choice("value", spare))
    if "step" in found and "iteration" not in options.columns and role(found.get("iteration", "")) == ("iteration", 3):
        del found["iteration"]  # beside a step, `episode` or `epoch` only counts along
    return found


def find_score(numeric: list[str], options: Options, notes: list[str]) -> tuple[str, str]:
    """Among columns or tags of numbers, the score and its kind. Training returns come before evaluation returns."""
    if "score" in options.columns:
        chosen = [named(options.columns["score"], numeric)]
    else:
        kinds = {
            kind: _surest([n for n in numeric if score_kind(n) == kind], "score")
            for kind in ("training", "evaluation", "unstated")
        }
        if options.scores:
            chosen = kinds[options.scores] or kinds["unstated"]
            if not chosen and any(kinds.values()):
                raise DataError(f"These results have no {options.scores} returns.")
        else:
            sure = {kind: names for kind, names in kinds.items() if names and role(names[0]) != ("score", 3)} or kinds
            chosen = [*sure.get("unstated", []), *(sure.get("training") or sure.get("evaluation", []))]
            chosen = [name for name in chosen if role(name) == ("score", 0)] or chosen
            if chosen and kinds["evaluation"] and chosen[0] not in kinds["evaluation"]:
                notes.append(
                    f"There are also evaluation returns, in {kinds['evaluation'][0]}. The option `scores` picks those."
                )
        chosen = chosen or [name for name in numeric if name.casefold() == "value"]  # as in Optuna and Dopamine
    if len(chosen) != 1:
        likely = chosen or sorted(
            (n for n in numeric if not (role(n) or usual_parameter(n) or bookkeeping(n))),
            key=numeric.index,
            reverse=True,
        )
        cause = (
            f"The score could be any of {some(chosen)}."
            if chosen
            else f"None of {some(numeric, 12) or 'these'} is named as a score."
        )
        if not likely:
            raise DataError(cause)
        costs = [
            {"lower_is_better": True} if named_as_cost(name) and options.lower_is_better is None else {}
            for name in likely
        ]
        raise AmbiguousError(cause, [fix | cost for fix, cost in zip(_choice("score", likely), costs, strict=False)])
    if named_as_cost(chosen[0]) and options.lower_is_better is None:
        cause = f"The score {chosen[0]} is named as a loss or an error, and a higher score would be taken as better."
        raise AmbiguousError(cause, [{"lower_is_better": True}, {"lower_is_better": False}])
    kind = score_kind(chosen[0])
    return chosen[0], options.scores or kind if kind == "unstated" else kind
