"""From a reader's cells or logs to runs and scores, by the schema that is found for them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.notes import Kind, note_on
from retune.results.cells import RowError, flags, labels, numbers
from retune.results.clean import STATES, UNFINISHED
from retune.results.groups import groups
from retune.results.infer.columns import asking_direction, find_schema
from retune.results.infer.curves import find_runs
from retune.results.infer.names import bookkeeping, parameter_name, spelt_like
from retune.results.model import UNNAMED, About, Results
from retune.results.readers.files import MOST_RUNS
from retune.results.readers.found import Log, Table
from retune.results.schema import AmbiguousError, Options, Schema
from retune.spelling import fold, label

# How each column that says which run a row is from is spelt, and what it is where a source lacks it.
_DESCRIBING: dict[str, tuple[Callable[[str], str], str | None]] = {
    "agent": (str, UNNAMED),
    "regime": (label, UNNAMED),
    "game": (str, UNNAMED),
    "seed": (label, ""),
    "run": (str, ""),
    "score_kind": (str.casefold, "unstated"),
    "hyperparameter": (parameter_name, None),
    "value": (str, None),
}


def from_table(table: Table, options: Options) -> tuple[Results, Schema]:
    cells = _without_ignored(table.cells, options)
    schema = find_schema(cells, options)
    if table.minimises_by_default and schema.columns["score"] == "value" and options.lower_is_better is None:
        raise asking_direction("Optuna minimises unless it is told otherwise, and its table does not say which it did.")
    others = [name for name in cells if name not in schema.columns.values()]
    candidates = _candidates(others, options)
    try:
        rows = _described(cells, schema, options).assign(path=table.paths)
        scores = _scores(cells, schema, rows["state"])
        _refuse_gaps(rows, schema)
        run = np.arange(len(cells))
        if (time := scores.get("iteration", scores.get("step"))) is not None:
            key = groups(rows.filter([*_DESCRIBING, "path"]))
            run, candidates = find_runs(key, time, scores["score"].notna(), cells[candidates], schema, options)
    except RowError as error:
        raise DataError(f"{table.place(error.position)}: {error}.") from None

    first = np.flatnonzero(~pd.Series(run).duplicated())
    if len(first) > MOST_RUNS:
        raise DataError(f"{table.about.source} has {len(first):,} runs, and the limit is {MOST_RUNS:,}.")
    runs = (
        rows.iloc[first]
        .astype(dict.fromkeys(rows.select_dtypes("category"), object))
        .assign(row=table.rows[first], describes_itself=table.describes_itself)
    )
    if "state" in schema.columns:
        runs["state"] = rows["state"].groupby(run).last().to_numpy(object)
    parameters = cells[candidates].iloc[first].reset_index(drop=True)
    about = _about(table.about, schema, [name for name in others if name not in candidates])
    return Results(_marked(runs, schema), _as_text(parameters), scores.assign(run=run), about), schema


def from_logs(logs: list[Log], source: str, options: Options) -> tuple[Results, Schema]:
    tags = [tag for tag in dict.fromkeys(tag for log in logs for tag in log.series) if tag not in options.ignore]
    cells = pd.DataFrame([log.fields | {"state": log.state} for log in logs], dtype=object).map(str, na_action="ignore")
    cells = _without_ignored(cells, options)
    told = {ours: theirs for ours, theirs in options.columns.items() if ours != "step"}  # the reader has seen to it
    schema = find_schema(cells, replace(options, columns=told), tags)
    runs = _described(cells, schema, options).astype(object)
    runs = runs.assign(path=[log.path for log in logs], row=0, describes_itself=[log.describes_itself for log in logs])
    candidates = _candidates([name for name in cells if name not in schema.columns.values()], options)

    series = [log.series.get(schema.columns["score"], (np.empty(0), np.empty(0))) for log in logs]
    steps, values = (np.concatenate(part, dtype=float) for part in zip(*series, strict=True))
    values[~np.isfinite(values)] = np.nan
    run = np.repeat(np.arange(len(logs), dtype=np.int32), [len(own) for own, _ in series])
    scores = pd.DataFrame({"run": run, "step": steps, "score": values, "diverged": False}, copy=False)
    notes = [note for kind in Kind for note in note_on(kind, [log.path for log in logs if kind in log.notes])]
    shown = {ours: theirs for ours, theirs in schema.columns.items() if ours != "state"} | {"step": "the logged step"}
    about = _about(About(source, notes=notes), replace(schema, columns=shown), [])
    return Results(_marked(runs, schema), _as_text(cells[candidates]), scores, about), schema


def _without_ignored(cells: pd.DataFrame, options: Options) -> pd.DataFrame:
    ignored = {spelt_like(name, cells) for name in options.ignore}
    return pd.DataFrame(
        {name: column for name, column in cells.items() if name not in ignored}, cells.index, copy=False
    )


def _candidates(names: list[str], options: Options) -> list[str]:
    """The columns that may be parameters."""
    if options.parameters is None:
        return [name for name in names if not bookkeeping(name)]
    told = {spelt_like(parameter, names) for parameter in options.parameters}
    return [name for name in names if name in told]


def _described(cells: pd.DataFrame, schema: Schema, options: Options) -> pd.DataFrame:
    """Our columns that say which run a row is from, and in what state it is."""
    rows = pd.DataFrame(index=cells.index)
    for ours, (spell, absent) in (_DESCRIBING | {"state": (fold, "")}).items():
        if ours in schema.columns:
            rows[ours] = labels(cells[schema.columns[ours]], spell)
        elif absent is not None:
            rows[ours] = pd.Categorical.from_codes(np.zeros(len(cells), np.int8), [absent])
    if unknown := sorted(set(rows["state"].unique()) - STATES):
        cause = f"{schema.columns['state']} holds {unknown[0]!r}, which does not say whether a run has finished."
        raise AmbiguousError(cause, [{"ignore": [schema.columns["state"]]}])
    rows["is_default"] = _flags(cells, schema, "is_default")
    rows["lower_is_better"] = (
        _flags(cells, schema, "lower_is_better") if options.lower_is_better is None else schema.lower_is_better
    )
    return rows


def _flags(cells: pd.DataFrame, schema: Schema, ours: str) -> pd.Series | bool:
    return flags(cells[schema.columns[ours]]) if ours in schema.columns else False


def _scores(cells: pd.DataFrame, schema: Schema, states: pd.Series) -> pd.DataFrame:
    scores = pd.DataFrame({"score": numbers(cells[schema.columns["score"]], "score")})
    scores["diverged"] = _flags(cells, schema, "diverged")
    for ours in ("iteration", "step"):
        if ours in schema.columns and (time := numbers(cells[schema.columns[ours]], ours)).notna().any():
            wrong = (time != time.round()) & scores["score"].notna() & ~states.isin(UNFINISHED)
            if wrong.any():
                raise RowError(wrong.idxmax(), f"the {ours} is empty, or not a whole number")
            scores[ours] = time
    return scores


def _refuse_gaps(rows: pd.DataFrame, schema: Schema) -> None:
    for ours in ("agent", "regime", "game", "seed", "score_kind", "hyperparameter"):
        if ours in schema.columns and (empty := (rows[ours] == "") & ~rows["state"].isin(UNFINISHED)).any():
            raise RowError(empty.idxmax(), f"the {ours} is empty")


def _marked(runs: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    runs = runs.rename(columns={"run": "name"}).reset_index(drop=True)
    for ours in ("agent", "regime", "game"):
        runs[ours] = runs[ours].mask(runs[ours] == "", UNNAMED)
    runs["score_kind"] = runs["score_kind"].mask(runs["score_kind"] == "unstated", schema.score_kind)
    return runs.astype({"is_default": bool, "lower_is_better": bool}).assign(normalised=schema.normalised)


def _as_text(cells: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: labels(column).astype(object) for name, column in cells.items()}, cells.index)


def _about(about: About, schema: Schema, passed_over: list[str]) -> About:
    reading = [str(schema)]
    if shown := [name for name in passed_over if not name.startswith("Unnamed: ")]:
        reading.append(f"not parameters: {some(sorted(shown), 8)}")
    return replace(about, reading=reading).noting(*schema.notes)
