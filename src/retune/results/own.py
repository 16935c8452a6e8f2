"""The results table of runs that this kit trained or swept, from their folders alone."""

from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any

import pandas as pd

from retune.config import Setting
from retune.errors import DataError
from retune.notes import Kind, Note, note_on
from retune.results.clean import align
from retune.results.groups import groups
from retune.results.infer.parameters import planned_lengths
from retune.results.listing import comparisons, held_values, is_search, listed_at_default, listed_together
from retune.results.model import ORIGIN, About, Results
from retune.results.stored import Runs, StoredRun
from retune.results.table import COLUMNS, LONE, MARKS, OPTIONAL_MARKS, as_table
from retune.runs.description import Description
from retune.runs.own_files import versions
from retune.spelling import label

# These say how a run was scheduled, and not what it is about.
_SCHEDULE = {"iterations", "steps_per_iteration", "max_episode_steps", "sticky_actions"}
# These say how the trained agent is tested. They change no score, so they set no runs apart.
_TESTS = {"eval_episodes", "snapshot_period", "snapshot_games", "baselines", "probes"}
_LEAST_SEARCH = 12  # configurations. Fewer are each listed under a parameter that they change
_POINT = ["run", "iteration", "step", "score", "diverged"]


def runs_table(found: Runs, kind: str | None = None) -> pd.DataFrame:
    scored = [run for run in found.runs if _points(run, kind)]
    if not scored:
        raise DataError(f"None of the {len(found.runs):,} finished runs has {kind or 'training'} scores.")
    distinct: dict[str, StoredRun] = {}
    for run in sorted(scored, key=lambda run: -len(run.result.evaluation)):
        distinct.setdefault(_without_tests(run.description).identity, run)
    runs = [run for run in scored if distinct[_without_tests(run.description).identity] is run]

    names = _parameter_names([run.description for run in runs])
    results = _results(runs, names, kind, found)
    results = results.noting(
        *note_on(Kind.UNSCORED, _names(found.runs, scored), scores=kind or "training"),
        *note_on(Kind.COPIES, _names(scored, runs)),
        *note_on(Kind.DIVERGED, [run.folder.path.name for run in runs if run.result.diverged_iteration is not None]),
    )
    return _table(results, [run.description for run in runs], names)


def _names(runs: list[StoredRun], but: list[StoredRun]) -> list[str]:
    others = {run.folder.path for run in but}
    return [run.folder.path.name for run in runs if run.folder.path not in others]


def _without_tests(run: Description) -> Description:
    if run.notebook == "report":
        return run  # the parameters of a user's notebook may mean anything
    return run.model_copy(update={"defaults": {name: run.defaults[name] for name in run.defaults.keys() - _TESTS}})


def _points(run: StoredRun, kind: str | None) -> list[tuple[int | None, int, float, bool]]:
    """A run's iterations, steps, scores and whether it had diverged."""
    config, result = run.description.config, run.result
    if result.score_steps is not None:
        reports = zip(result.score_steps, result.scores, strict=False)
        return [(None, step, score, False) for step, score in reports if score is not None]
    diverged = config["iterations"] if result.diverged_iteration is None else result.diverged_iteration
    if kind == "evaluation":
        if not result.evaluation:
            return []
        last = config["iterations"] - 1
        return [(last, run.description.steps, fmean(result.evaluation), last >= diverged)]
    return [
        (iteration, (iteration + 1) * config["steps_per_iteration"], score, iteration >= diverged)
        for iteration, score in enumerate(result.scores)
        if score is not None
    ]


def _parameter_names(descriptions: list[Description]) -> list[str]:
    """Those that some run changes. A user may also edit a default, so that two runs differ with no change at all."""
    descriptions = [_without_tests(run) for run in descriptions]
    return sorted({name for run in descriptions for name in run.changes} | _edited(descriptions))


def _edited(descriptions: list[Description]) -> set[str]:
    own = [run for run in descriptions if run.code]
    names = {name for run in own for name in run.defaults}
    return {name for name in names if len({repr(run.config[name]) for run in own if name in run.defaults}) > 1}


def _column(name: str) -> str:
    """A user's parameter may have the name of one of the table's own columns."""
    return f"parameter_{name}" if name in (*COLUMNS, *MARKS, *OPTIONAL_MARKS, *ORIGIN) else name


def _labels(rows: list[dict[str, Any]], names: list[str]) -> pd.DataFrame:
    """Parameters as text, blank where a run has no such parameter."""
    spell = cache(label)
    columns = {_column(name): [spell(str(row.get(name, ""))) for row in rows] for name in names}
    return pd.DataFrame(columns, range(len(rows)))


def _settings(descriptions: list[Description]) -> pd.DataFrame:
    return pd.DataFrame([run.setting for run in descriptions], columns=list(Setting._fields))


def _results(stored: list[StoredRun], names: list[str], kind: str | None, found: Runs) -> Results:
    descriptions = [run.description for run in stored]
    reported = pd.Series([run.result.score_steps is not None for run in stored])
    runs = _settings(descriptions).assign(
        revision=[str(run.revision) for run in descriptions],
        protocol=[str(run.result.evaluation_protocol if kind == "evaluation" else 1) for run in stored],
        code=versions(descriptions),
        score_kind=reported.map({True: kind or "unstated", False: kind or "training"}),
    )
    if len({(run.agent, run.config.get("agent")) for run in descriptions}) > runs["agent"].nunique():
        runs["code"] += [f" {run.config.get('agent')}" for run in descriptions]  # one name for both DER and DrQ(ε)
    parameters = _labels([run.config for run in descriptions], names)

    points = [(number, *point) for number, run in enumerate(stored) for point in _points(run, kind)]
    scores, reading, notes = pd.DataFrame(points, columns=_POINT), [], list(found.notes)
    if reported.any():
        reports = scores["iteration"].isna()
        lengths = planned_lengths(parameters, scores.groupby("run")["step"].max())
        peers = pd.Series(groups(runs[["agent", "regime", "game"]], parameters[lengths]))
        aligned, aligning = align(scores[reports].astype({"iteration": float}), peers, reported)
        scores, notes = pd.concat([scores[~reports].astype({"iteration": int}), aligned]), notes + aligning
        reading.append("the scores that your code reported or logged")
    if not reported.all():
        mean = "the mean evaluation return" if kind == "evaluation" else "the mean training return of each iteration"
        reading.append(f"{mean}, by agent steps")
    failed = _settings(found.failed).join(_labels([run.config for run in found.failed], names))
    about = About(found.source, reading, notes, [len(stored), found.expected], failed=failed.to_json(orient="records"))
    return Results(runs, parameters, scores, replace(about, confirmations=found.confirmations, rounds=found.rounds))


def _search_table(results: Results, descriptions: list[Description], names: list[str]) -> pd.DataFrame:
    values = results.parameters.loc[:, results.parameters.nunique() > 1]
    defaults = _labels([run.defaults for run in descriptions], names)[values.columns]
    listed = listed_together(results.runs, values).assign(is_default=(values == defaults).all(axis=1))
    needless = [name for name, usual in ORIGIN.items() if (listed[name] == usual).all()]
    known = {name: column.iloc[0] for name, column in defaults.items() if set(column) - {"none"} == {column.iloc[0]}}
    about = replace(results.about, default=known).noting(Note(Kind.SEARCH))
    return as_table(listed.drop(columns=needless), results.scores, about)


def _table(results: Results, descriptions: list[Description], names: list[str]) -> pd.DataFrame:
    values, columns = results.parameters, list(results.parameters)
    at_default = values == _labels([run.defaults for run in descriptions], names)

    apart = ["agent", "regime", *ORIGIN]
    if is_search(results.runs.join(values).drop_duplicates([*apart, *columns]), columns, apart, _LEAST_SEARCH):
        return _search_table(results, descriptions, names)

    # A run that has no partner is listed under a parameter that it changed, best one that sets it apart.
    telling = sorted(set(names) - _SCHEDULE, key=lambda name: (values[_column(name)].nunique() == 1, name))
    changes = [run.changes for run in descriptions]
    alone = pd.Series([next((_column(name) for name in telling if name in own), LONE[0]) for own in changes])
    listed = comparisons(results.runs.join(values), columns, apart, alone)
    listed["is_default"] = (listed["hyperparameter"] == LONE[0]) | listed_at_default(listed, at_default)

    held, edited = held_values(listed, columns), set(map(_column, _edited(descriptions)))
    needless = [name for name, usual in ORIGIN.items() if (listed[name] == usual).all()]
    for name in set(columns) - edited:
        if ((listed[name] == "") | at_default[name][listed.index]).all():
            needless.append(name)
    return as_table(listed.drop(columns=[*needless, *held]), results.scores, replace(results.about, held=held))
