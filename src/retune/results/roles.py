"""Choosing which of a source's columns is the score, the step, the seed and so on."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from retune.errors import DataError, nearest, some
from retune.results.names import ROLES, bookkeeping, named_as_cost, role, score_kind, spelt_like, usual_parameter
from retune.results.options import AmbiguousError, Options

_MOST_FIXES = 8
_KINDS = ("training", "evaluation", "unstated")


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
        matches = _different(frame, matches) if len(matches) > 1 else matches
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


def _different(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Columns that never vary, or that say the same as an earlier one, leave nothing to choose."""
    patterns: dict[bytes, str] = {}
    for name in names:
        if (codes := pd.factorize(frame[name])[0]).any():
            patterns.setdefault(codes.tobytes(), name)
    return list(patterns.values()) or names[:1]


def find_score(numeric: list[str], options: Options, notes: list[str]) -> tuple[str, str]:
    """Among columns or tags of numbers, the score and its kind."""
    if "score" in options.columns:
        chosen = [named(options.columns["score"], numeric)]
    else:  # Optuna and Dopamine call it `value`
        chosen = _named_as_scores(numeric, options.scores, notes) or [n for n in numeric if n.casefold() == "value"]
    if len(chosen) > 1:
        raise AmbiguousError(f"The score could be any of {some(chosen)}.", _score_choice(chosen, options))
    if not chosen:
        cause = f"None of {some(numeric, 12) or 'the columns'} is named as a score."
        likely = [name for name in reversed(numeric) if not (role(name) or usual_parameter(name) or bookkeeping(name))]
        raise AmbiguousError(cause, _score_choice(likely, options)) if likely else DataError(cause)
    (score,), kind = chosen, score_kind(chosen[0])
    if named_as_cost(score) and options.lower_is_better is None:
        cause = f"The score {score} is named as a loss or an error, and a higher score would be taken as better."
        raise AmbiguousError(cause, [{"lower_is_better": True}, {"lower_is_better": False}])
    return score, (options.scores or kind) if kind == "unstated" else kind


def _named_as_scores(numeric: list[str], wanted: str | None, notes: list[str]) -> list[str]:
    """Of the wanted kind. If none is wanted, training returns come before evaluation returns."""
    kinds = {kind: _surest([name for name in numeric if score_kind(name) == kind], "score") for kind in _KINDS}
    if wanted:
        if any(kinds.values()) and not kinds[wanted] + kinds["unstated"]:
            raise DataError(f"These results have no {wanted} returns.")
        return kinds[wanted] or kinds["unstated"]
    sure = {kind: names for kind, names in kinds.items() if names and role(names[0]) != ("score", 3)} or kinds
    chosen = [*sure.get("unstated", []), *(sure.get("training") or sure.get("evaluation", []))]
    chosen = [name for name in chosen if role(name) == ("score", 0)] or chosen
    if others := [name for name in kinds["evaluation"] if name not in chosen]:
        notes.append(f"There are also evaluation returns, in {others[0]}. The option `scores` picks those.")
    return chosen


def _score_choice(names: list[str], options: Options) -> list[dict[str, Any]]:
    """A loss is offered with its direction, so that the fix works as it stands."""
    fixes: list[dict[str, Any]] = _choice("score", names)
    for fix in fixes:
        if named_as_cost(fix["columns"]["score"]) and options.lower_is_better is None:
            fix["lower_is_better"] = True
    return fixes
