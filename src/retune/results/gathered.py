"""What every reader's output is turned into: a row for each run, and a row for each of its scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.games import atari_name
from retune.results.cells import blank_rows, holds_numbers, labels, numbers
from retune.results.names import bookkeeping, meaning, parameter_name
from retune.results.options import AmbiguousError, Options
from retune.results.parameters import groups
from retune.results.readers.log import Log
from retune.results.roles import find_roles, find_score, named
from retune.results.splitting import split_runs
from retune.results.table import COLUMNS, MARKS, UNNAMED
from retune.spelling import agent_name, fold, label

FINISHED = {"finished", "complete", "completed", "success", "succeeded", "done", "terminated", "ok"}
_UNFINISHED = {"failed", "fail", "crashed", "killed", "error", "pruned", "running", "waiting", "scheduled", "pending"}
_UNFINISHED |= {"preempted", "cancelled", "canceled", "timeout"}
_SPELLINGS = {
    "agent": agent_name,
    "regime": lambda text: {"100k": "100k", "40m": "40M"}.get(text.casefold(), label(text)),
    "game": lambda text: atari_name(text) or text,
}
THEIRS = "column "  # goes before a user's column in `Gathered.runs`, so that it cannot collide with one of ours


@dataclass
class Gathered:
    source: str
    runs: pd.DataFrame  # the setting, `seed`, `name`, `state`, the marks, and the user's other columns, all as text
    points: pd.DataFrame  # `run` (a row of `runs`), `score` and `diverged`, and `step` or `iteration` if there are any
    reading: str  # which columns were taken for what
    seed_column: str
    notes: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # columns
    exported: bool = False  # a table that retune wrote, which is taken as it is
    about: dict[str, Any] = field(default_factory=dict)  # the attrs that such a table came with


def value_label(text: str) -> str:
    """Keeps the mark of a default. pandas and trackers write None as an empty cell."""
    bare = text[: -len("(default)")] if text.casefold().endswith("(default)") else text
    return (label(bare) or "none") + " (default)" * (bare != text)


def from_cells(frame: pd.DataFrame, options: Options) -> Gathered:
    source, notes = frame.attrs.get("source", "your results"), list(frame.attrs.get("notes", []))
    about = dict(frame.attrs)
    frame = pd.DataFrame(frame).rename(columns=str, copy=False)
    frame.index = frame.index if frame.index.is_unique else pd.RangeIndex(len(frame))
    frame, chosen = _as_asked(_without_blanks_and_totals(frame, notes), options)
    mapped = [named(theirs, frame) for theirs in options.columns.values()]
    role = find_roles(frame, options, [*chosen, *mapped])
    free = [name for name in frame if name not in (*role.values(), *chosen)]
    score, kind = find_score(
        [n for n in free if n in mapped or fold(n) in ("score", "return") or holds_numbers(frame[n])], options, notes
    )
    exported = set(COLUMNS + MARKS) <= set(frame)

    rows, points = _described(frame, role, kind, options), pd.DataFrame({"score": numbers(frame[score], "score")})
    points["diverged"] = _flags(frame, role, "diverged")
    for name in ("iteration", "step"):
        if name in role and (times := numbers(frame[role[name]], name)).notna().any():
            wrong = (times % 1 != 0) & points["score"].notna() & ~rows["state"].isin(_UNFINISHED)
            if wrong.any() and not exported:
                raise DataError(f"Row {wrong.idxmax()}: the {name} is empty, or not a whole number.")
            points[name] = times
    others = [name for name in frame if name != score and name not in role.values()]
    candidates = chosen if options.parameters is not None else [n for n in others if exported or not bookkeeping(n)]
    spell = label if "hyperparameter" in role else value_label
    own = pd.DataFrame({name: labels(frame[name], spell) for name in candidates}, frame.index)
    points["run"], kept = np.arange(len(frame)), candidates
    for time in [points[name] for name in ("iteration", "step") if name in points][:1]:
        key, certain = (
            groups(rows, [*setting_columns(rows), "seed", "name"]),
            exported or options.parameters is not None,
        )
        points["run"], kept = split_runs(key, time, points["score"].notna(), own, set(role), certain, notes)
    firsts = ~points["run"].duplicated()
    runs = rows[firsts].join(own.loc[firsts, kept].add_prefix(THEIRS))
    runs["state"] = rows["state"].groupby(points["run"]).last().to_numpy()[points["run"][firsts]]
    runs = runs.assign(row=runs.index).set_index(points["run"][firsts].to_numpy())
    clock = role.get("iteration" if "iteration" in points else "step") if {"iteration", "step"} & set(points) else None
    passed_over = [name for name in others if name not in kept and not name.startswith("Unnamed: ")]
    return Gathered(
        source, runs, points, _reading(score, clock, role), role.get("seed", ""), notes, passed_over, exported, about
    )


def from_logs(logs: Sequence[Log], source: str, options: Options) -> Gathered:
    notes: list[str] = []
    tags = [tag for tag in dict.fromkeys(tag for log in logs for tag in log.series) if tag not in options.ignore]
    score, kind = find_score(tags, options, notes)
    frame = pd.DataFrame([log.fields | {"run": log.name, "state": log.state} for log in logs], dtype=object)
    frame, chosen = _as_asked(frame, options, tags)
    role = find_roles(frame, options, chosen)
    runs = _described(frame, role, kind, options, required=False).assign(row=frame["run"])
    others = [name for name in frame if name not in role.values()]
    for name in chosen if options.parameters is not None else [name for name in others if not bookkeeping(name)]:
        runs[THEIRS + name] = labels(frame[name].map(str, na_action="ignore"), value_label)
    series = [log.series.pop(score, (np.empty(0), np.empty(0))) for log in logs]
    steps, scores = (np.concatenate(part, dtype=float) for part in zip(*series, strict=True))
    scores[~np.isfinite(scores)] = np.nan
    run = np.repeat(np.arange(len(logs), dtype=np.int32), [len(own) for own, _ in series])
    points = pd.DataFrame({"run": run, "step": steps, "score": scores, "diverged": False}, copy=False)
    points.attrs["logged"] = True
    return Gathered(source, runs, points, _reading(score, "the logged step", role), role.get("seed", ""), notes)


def _reading(score: str, time: str | None, role: dict[str, str]) -> str:
    parts = [f"{ours} from {role[ours]}" for ours in ("seed", "game", "agent", "regime", "state") if ours in role]
    return "; ".join(
        [
            f"score from {score}",
            f"step from {time}" if time else "no steps",
            *parts,
            *["no seeds"] * ("seed" not in role),
        ]
    )


def _as_asked(frame: pd.DataFrame, options: Options, tags: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """Without the columns to ignore, and with the parameters as the source spells them."""
    ignored = [named(name, [*frame, *tags]) for name in options.ignore]
    frame = frame.drop(columns=ignored, errors="ignore") if ignored else frame
    return frame, [named(name, frame) for name in options.parameters or []]


def _without_blanks_and_totals(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    blank = blank_rows(frame)
    for last in np.flatnonzero(~blank)[-1:]:
        word = fold(frame.iat[last, 0])
        if word in ("total", "grandtotal", "average", "mean") and (frame.iloc[:, 0] == frame.iat[last, 0]).sum() == 1:
            gaps = sum(blank_rows(frame.iloc[[last], [column]])[0] for column in range(frame.shape[1]))
            # In a full row, `average` may be a value, such as a kind of pooling.
            if word.endswith("total") or gaps or meaning(frame.columns[0]) == "game":
                blank[last] = True
                notes.append(f"Row {frame.index[last]} sums up the others, and was not read.")
    if blank.all():
        raise DataError("There are no rows of results.")
    return frame[~blank] if blank.any() else frame


def _flags(frame: pd.DataFrame, role: dict[str, str], name: str) -> pd.Series | bool:
    return name in role and labels(frame[role[name]], str.casefold).isin(["true", "1", "yes"])


def _described(
    frame: pd.DataFrame, role: dict[str, str], kind: str, options: Options, required: bool = True
) -> pd.DataFrame:
    """The columns of ours that say which run a row is from."""
    rows = pd.DataFrame(index=frame.index)
    rows["state"] = labels(frame[role["state"]], fold) if "state" in role else ""
    if not set(rows["state"].unique()) <= {*FINISHED, *_UNFINISHED, ""}:
        unknown = sorted(set(rows["state"].unique()) - {*FINISHED, *_UNFINISHED, ""})
        cause = f"{role['state']} holds {unknown[0]!r}, which does not say whether a run has finished."
        raise AmbiguousError(cause, [{"ignore": [role["state"]]}])
    if not rows["state"].any():
        role.pop("state", None)
    spellings = _SPELLINGS | {"seed": label, "run": str, "score_kind": str.casefold, "hyperparameter": parameter_name}
    for name, spell in spellings.items():
        absent = UNNAMED if name in _SPELLINGS else kind if name == "score_kind" else ""
        if name in role:
            rows[name] = labels(frame[role[name]], spell)
            empty = rows[name] == ""
            if required and name != "run" and (wrong := empty & ~rows["state"].isin(_UNFINISHED)).any():
                raise DataError(f"Row {wrong.idxmax()}: the {name} is empty.")
            rows.loc[empty, name] = absent
        elif name != "hyperparameter":
            rows[name] = absent
    if options.scores:
        rows["score_kind"] = rows["score_kind"].replace("unstated", options.scores)
    if "hyperparameter" in role:
        rows["value"] = labels(frame[role["value"]], value_label)
    rows["is_default"] = _flags(frame, role, "is_default")
    rows["lower_is_better"] = (
        _flags(frame, role, "lower_is_better") if options.lower_is_better is None else options.lower_is_better
    )
    return rows.rename(columns={"run": "name"})


def setting_columns(rows: pd.DataFrame) -> list[str]:
    return [name for name in ("agent", "regime", "game", "score_kind", "hyperparameter", "value") if name in rows]
