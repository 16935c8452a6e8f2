"""The results table of runs that this kit trained or swept, from their folders alone."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Any

import pandas as pd

from retune.config import Setting
from retune.errors import DataError, some
from retune.results.alignment import align
from retune.results.comparisons import comparisons, constant
from retune.results.completion import fragile
from retune.results.parameters import groups
from retune.results.stored import Runs, StoredRun
from retune.results.table import COLUMNS, LONE, MARKS, ORIGIN, arrange
from retune.runs.description import Description
from retune.runs.own_files import versions
from retune.spelling import label

# These say how a run was scheduled and scored, and not what it is about.
_PROTOCOL = {"iterations", "steps_per_iteration", "max_episode_steps", "eval_episodes", "sticky_actions"}
_PROTOCOL |= {"snapshot_period", "snapshot_games", "baselines", "probes"}
_POINT = ["run", "iteration", "step", "score", "diverged"]


def runs_table(found: Runs, scores: str | None = None) -> pd.DataFrame:
    kind, runs, notes = scores or "training", found.runs, list(found.notes)
    rows = [
        (index, *row) for index, run in enumerate(runs) if run.result.score_steps is None for row in _rows(run, kind)
    ]
    parts = [pd.DataFrame(rows, columns=_POINT)] if rows else []
    descriptions = [run.description for run in runs]
    identity = pd.DataFrame([description.setting for description in descriptions], columns=list(Setting._fields))
    if reported := _reported(runs):
        points = pd.DataFrame(reported, columns=["run", "step", "score"]).assign(diverged=False)
        parts.append(align(points, groups(identity, ["agent", "regime", "game"]), notes, logged=True))
    if not parts:
        raise DataError(f"None of the {len(runs):,} finished runs has {kind} scores.")
    curves = pd.concat(parts).set_index("run")

    origin = {
        "revision": [str(description.revision) for description in descriptions],
        "protocol": [str(run.result.evaluation_protocol if kind == "evaluation" else 1) for run in runs],
        "code": versions(descriptions),
    }
    kinds = [kind if run.result.score_steps is None else scores or "unstated" for run in runs]
    table = _listed(descriptions, identity.assign(**origin, score_kind=kinds)).join(curves, how="inner")
    if unscored := [run.folder.path.name for index, run in enumerate(runs) if index not in curves.index]:
        notes.append(f"{len(unscored):,} runs have no {kind} scores: {some(unscored)}.")
    if diverged := [run.folder.path.name for run in runs if run.result.diverged_iteration is not None]:
        notes.append(f"{len(diverged):,} runs diverged, and count as random play from then on: {some(diverged)}.")
    reading = ["the scores that the notebook reported"] * bool(reported)
    reading += [f"the mean {kind} return{' of each iteration' * (kind == 'training')}, by agent steps"] * bool(rows)
    counts = [len(runs) - len(unscored), found.expected]
    return arrange(
        table, found.source, notes, reading=reading, fragile=_fragile(descriptions, found.failed), runs=counts
    )


def _rows(run: StoredRun, kind: str) -> list[tuple[int, int, float, bool]]:
    config, result, diverged = run.description.config, run.result, run.result.diverged_iteration
    if kind == "evaluation":
        last = config["iterations"] - 1
        return (
            [(last, run.description.steps, fmean(result.evaluation), diverged is not None)] if result.evaluation else []
        )
    return [
        (
            iteration,
            (iteration + 1) * config["steps_per_iteration"],
            score,
            diverged is not None and iteration >= diverged,
        )
        for iteration, score in enumerate(result.scores)
        if score is not None
    ]


def _reported(runs: list[StoredRun]) -> list[tuple[int, int, float | None]]:
    return [
        (index, *point)
        for index, run in enumerate(runs)
        for point in zip(run.result.score_steps or [], run.result.scores, strict=False)
    ]


def _column(name: str) -> str:
    """A user's parameter may have the name of one of the table's own columns."""
    return f"parameter_{name}" if name in (*COLUMNS, *MARKS, *ORIGIN) else name


def _labels(rows: list[dict[str, Any]], names: list[str]) -> pd.DataFrame:
    """Parameters as text, blank where a run has no such parameter."""
    spell = cache(label)
    return pd.DataFrame(
        {_column(name): [spell(str(row.get(name, ""))) for row in rows] for name in names}, range(len(rows))
    )


def _fragile(finished: list[Description], failed: list[Description]) -> dict[str, dict[str, str]]:
    runs = [*finished, *failed] if failed else []
    values = _labels([run.config for run in runs], sorted({name for run in runs for name in run.changes}))
    return fragile(values.assign(agent=[run.agent for run in runs]), pd.Series(values.index >= len(finished)))


def _listed(descriptions: Sequence[Description], identity: pd.DataFrame) -> pd.DataFrame:
    """One row for each run and comparison, indexed by the run's position."""
    changes = [description.changes for description in descriptions]
    # A user may edit a default in the parameters cell, so two runs of their code can differ with no change at all.
    own = {name for run in descriptions if run.code for name in run.defaults}
    changed = {name for one in changes for name in one}
    edited = {
        name
        for name in own
        if len({repr(run.config[name]) for run in descriptions if run.code and name in run.defaults}) > 1
    }
    theirs = sorted(changed | edited)
    values, defaults = (
        _labels([getattr(run, part) for run in descriptions], theirs) for part in ("config", "defaults")
    )
    if len({(run.agent, run.config.get("agent")) for run in descriptions}) > identity["agent"].nunique():
        identity["code"] += [f" {run.config.get('agent')}" for run in descriptions]  # one name for both DER and DrQ(ε)
    names, runs = list(values), pd.concat([identity, values], axis=1)

    # A run that has no partner is listed under a parameter that it changed, best one that sets it apart.
    telling = sorted(set(theirs) - _PROTOCOL, key=lambda name: (values[_column(name)].nunique() == 1, name))
    alone = pd.Series([next((_column(name) for name in telling if name in one), LONE[0]) for one in changes])
    listed = comparisons(runs, names, ["agent", "regime", *ORIGIN], alone)

    listed["is_default"] = listed["hyperparameter"] == LONE[0]
    unchanged = [name for name, usual in ORIGIN.items() if (listed[name] == usual).all()]
    for name in names:
        default = defaults[name][listed.index].to_numpy()
        listed["is_default"] |= (listed["hyperparameter"] == name) & (listed["value"] == default)
        at_default = (listed[name] == "") | (listed[name] == default)
        if at_default.all() and name not in map(_column, edited):
            unchanged.append(name)
    return listed.drop(columns=[*unchanged, *constant(listed, names)])
