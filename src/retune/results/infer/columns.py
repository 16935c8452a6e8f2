"""Which of a source's columns is the score, the step, the seed and so on."""

from collections.abc import Iterable

import pandas as pd

from retune.errors import DataError, did_you_mean, nearest, some
from retune.notes import Kind, note_on
from retune.results.cells import holds_numbers
from retune.results.groups import groups
from retune.results.infer import names
from retune.results.infer.names import LEAST_SURE, ROLES, role, score_kind, spelt_like
from retune.results.schema import AmbiguousError, Fix, LayoutError, Options, Schema

_MOST_FIXES = 8


def find_schema(cells: pd.DataFrame, options: Options, tags: list[str] | None = None) -> Schema:
    """tags: of logs, whose cells hold only each run's settings. A table's score is one of its columns."""
    columns = _roles(cells, options)
    if tags is None:
        told = spelt_like(options.columns.get("score", ""), cells)
        tags = [name for name in cells if name not in columns.values() and not _told_as_parameter(name, options)]
        tags = [name for name in tags if name in (told, "score", "return") or holds_numbers(cells[name])]
    score = _score(tags, options)
    if names.named_as_loss(score) and options.lower_is_better is None:
        raise asking_direction(f"The score {score} is named as a loss or an error.")
    kind = score_kind(score)
    others = []
    if not options.scores and "score" not in options.columns and kind != "evaluation":
        others = _surest([tag for tag in tags if score_kind(tag) == "evaluation"], "score")
    return Schema(
        {"score": score} | columns,
        (options.scores or kind) if kind == "unstated" else kind,
        bool(options.lower_is_better),
        names.named_as_normalised(score),
        note_on(Kind.OTHER_SCORES, others[:1]),
    )


def asking_direction(cause: str) -> AmbiguousError:
    return AmbiguousError(f"{cause} Is lower better?", [{"lower_is_better": True}, {"lower_is_better": False}])


def _told_as_parameter(name: str, options: Options) -> bool:
    return any(spelt_like(parameter, [name]) for parameter in options.parameters or [])


def _surest(candidates: Iterable[str], ours: str) -> list[str]:
    ranks = {name: found[1] for name in candidates if (found := role(name)) and found[0] == ours}
    return [name for name, rank in ranks.items() if rank == min(ranks.values())]


def _choice(ours: str, candidates: list[str]) -> list[Fix]:
    fixes: list[Fix] = []
    for name in candidates[:_MOST_FIXES]:
        direction = {"lower_is_better": True} if ours == "score" and names.named_as_loss(name) else {}
        fixes.append({"columns": {ours: name}, **direction})
    return fixes


def _roles(cells: pd.DataFrame, options: Options) -> dict[str, str]:
    """From our name to the file's, for each of our columns but the score."""
    found = {}
    for ours, theirs in options.columns.items():
        if ours not in ROLES:
            raise DataError(f"{ours} is not a column of the results table.{did_you_mean(ours, ROLES)}")
        if ours != "score":
            found[ours] = names.column_named(theirs, cells)
    taken = {*found.values(), spelt_like(options.columns.get("score", ""), cells)}
    free = [name for name in cells if name not in taken and not _told_as_parameter(name, options)]
    for ours in ROLES:
        if ours not in found and ours != "score" and (matches := _surest(free, ours)):
            found[ours] = _one_of(cells[matches], ours)
    if "hyperparameter" not in found:
        found.pop("value", None)
    elif "value" not in found:
        spare = [name for name in free if not role(name)]
        raise AmbiguousError("There is a hyperparameter column but no value column.", _choice("value", spare))
    if "step" in found and found.get("iteration") in free and role(found["iteration"]) == ("iteration", LEAST_SURE):
        del found["iteration"]  # beside a step, `episode` or `epoch` only counts along
    return found


def _one_of(matches: pd.DataFrame, ours: str) -> str:
    """Columns that never vary, or that say the same as an earlier one, leave nothing to choose."""
    if matches.shape[1] == 1:
        return matches.columns[0]
    if ours == "run":
        return matches.nunique().idxmax()
    different: dict[bytes, str] = {}
    for name in matches:
        if (numbers := groups(matches[name])).any():
            different.setdefault(numbers.tobytes(), name)
    candidates = list(different.values()) or [matches.columns[0]]
    if len(candidates) > 1:
        raise AmbiguousError(f"The {ours} could be any of the columns {some(candidates)}.", _choice(ours, candidates))
    return candidates[0]


def _score(tags: list[str], options: Options) -> str:
    if "score" in options.columns:
        if (told := spelt_like(options.columns["score"], tags)) is None:
            wanted = options.columns["score"]
            raise NoScoreError(
                f"There is no column {wanted!r}.", _choice("score", [nearest(wanted, tags)] if tags else [])
            )
        return told
    chosen = _named_as_scores(tags, options.scores) or [tag for tag in tags if tag.casefold() == "value"]
    if len(chosen) > 1:
        raise AmbiguousError(f"The score could be any of {some(chosen)}.", _choice("score", chosen))
    if chosen:
        return chosen[0]
    cause = f"None of {some(tags, 12) or 'its columns'} is named as a score"
    likely = [tag for tag in reversed(tags) if not (role(tag) or names.usual_parameter(tag) or names.bookkeeping(tag))]
    if not likely:
        raise LayoutError(cause)
    gains = [tag for tag in tags if tag in likely and names.named_as_gain(tag)]
    raise NoScoreError(f"{cause}.", _choice("score", list(dict.fromkeys(gains + likely))))


class NoScoreError(AmbiguousError):
    """Beside files that do name a score, such a file is a stray one."""


def _named_as_scores(tags: list[str], wanted: str | None) -> list[str]:
    """Of the wanted kind. If none is wanted, training returns come before evaluation returns."""
    kinds = {
        kind: _surest([tag for tag in tags if score_kind(tag) == kind], "score")
        for kind in ("training", "evaluation", "unstated")
    }
    if wanted:
        if any(kinds.values()) and not (kinds[wanted] or kinds["unstated"]):
            raise DataError(f"These results have no {wanted} returns.")
        return kinds[wanted] or kinds["unstated"]
    sure = {kind: own for kind, own in kinds.items() if own and role(own[0]) != ("score", LEAST_SURE)} or kinds
    chosen = sure.get("unstated", []) + (sure.get("training") or sure.get("evaluation", []))
    return [tag for tag in chosen if role(tag) == ("score", 0)] or chosen
