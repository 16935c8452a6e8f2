"""The results table of runs that this kit trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

import pandas as pd

from retune.config import EXECUTION, RunConfig
from retune.errors import DataError, some
from retune.results.comparisons import comparisons, constant
from retune.results.table import LONE, arrange
from retune.runs.folder import RunFolder
from retune.spelling import label

_IDENTITY = ["agent", "regime", "game", "seed"]
_PROTOCOL = {*RunConfig.model_fields, "snapshot_period", "snapshot_games", "baselines"}  # not what a run is "about"


@dataclass(frozen=True)
class Runs:
    """Finished runs, with whose they are and what is missing from them."""

    folders: list[RunFolder]
    source: str
    notes: list[str]


def runs_table(runs: Runs, scores: str = "training") -> pd.DataFrame:
    descriptions = [folder.description() for folder in runs.folders]
    configs = [folder.config(description) for folder, description in zip(runs.folders, descriptions, strict=True)]
    results = [folder.result() for folder in runs.folders]
    rows = [
        (index, *row) for index, pair in enumerate(zip(configs, results, strict=True)) for row in _rows(*pair, scores)
    ]
    curves = pd.DataFrame(rows, columns=["run", "iteration", "step", "score", "diverged"]).set_index("run")
    if curves.empty:
        raise DataError(f"None of the {len(configs):,} finished runs has {scores} scores.")

    listed = _listed(configs, [description["revision"] for description in descriptions])
    table = listed.join(curves, how="inner").assign(score_kind=scores)
    notes = list(runs.notes)
    unscored = [config.name for index, config in enumerate(configs) if index not in curves.index]
    if unscored:
        notes.append(f"{len(unscored):,} runs have no {scores} scores: {some(unscored)}.")
    if diverged := [
        c.name for c, result in zip(configs, results, strict=True) if result["diverged_iteration"] is not None
    ]:
        notes.append(f"{len(diverged):,} runs diverged, and count as random play from then on: {some(diverged)}.")
    return arrange(table, runs.source, notes)


def _rows(config: RunConfig, result: dict[str, Any], scores: str) -> list[tuple[int, int, float, bool]]:
    diverged = result["diverged_iteration"]
    if scores == "evaluation":
        games = result["evaluation"]
        return [(config.iterations - 1, config.steps, fmean(games), diverged is not None)] if games else []
    return [
        (iteration, (iteration + 1) * config.steps_per_iteration, score, diverged is not None and iteration >= diverged)
        for iteration, score in enumerate(result["scores"])
        if score is not None
    ]


def _labels(rows: list[dict[str, Any]], names: list[str]) -> pd.DataFrame:
    """Parameters as text, blank where a run's family has no such parameter."""
    spell = cache(label)
    return pd.DataFrame({name: [spell(str(row.get(name, ""))) for row in rows] for name in names}, range(len(rows)))


def _listed(configs: Sequence[RunConfig], revisions: list[int]) -> pd.DataFrame:
    """One row for each run and comparison, indexed by the run's position."""
    changed = {name for config in configs for name in config.changes}
    names = sorted(changed - EXECUTION - set(_IDENTITY))
    values, defaults = _labels([vars(c) for c in configs], names), _labels([c.defaults for c in configs], names)
    identity = pd.DataFrame([(c.agent, c.regime_name, c.game, c.seed) for c in configs], columns=_IDENTITY)
    runs = pd.concat([identity, values], axis=1).assign(revision=[str(revision) for revision in revisions])

    # A run that has no partner is listed under a parameter that it changed, best one that sets it apart.
    telling = sorted(set(names) - _PROTOCOL, key=lambda name: (values[name].nunique() == 1, name))
    alone = pd.Series([next((name for name in telling if name in c.changes), LONE[0]) for c in configs])
    listed = comparisons(runs, names, ["agent", "regime", "revision"], alone)

    listed["is_default"] = listed["hyperparameter"] == LONE[0]
    unchanged = []
    for name in names:
        default = defaults[name][listed.index].to_numpy()
        listed["is_default"] |= (listed["hyperparameter"] == name) & (listed["value"] == default)
        if ((listed[name] == "") | (listed[name] == default)).all():
            unchanged.append(name)
    return listed.drop(columns=[*unchanged, *constant(listed, [*names, "revision"])])
