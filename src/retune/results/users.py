"""The stages through which a user's own files, logs and DataFrames become results."""

from dataclasses import replace

import pandas as pd
import pyarrow as pa

from retune.errors import DataError, some
from retune.notes import Kind, Note, note_on
from retune.results import clean
from retune.results.exported import exported_table, is_exported
from retune.results.gather import from_logs, from_table
from retune.results.groups import groups
from retune.results.infer.columns import NoScoreError
from retune.results.infer.names import RUN_LENGTHS, parameter_name
from retune.results.infer.parameters import find_parameters, place, planned_lengths, with_seeds
from retune.results.infer.paths import check_paths, with_path_fields
from retune.results.listing import table_of_users_runs
from retune.results.merge import MARK, pooled, respelt
from retune.results.model import Results
from retune.results.readers.found import Found
from retune.results.schema import LayoutError, Options, Schema
from retune.results.table import COLUMNS, MARKS


def users_tables(found: Found, options: Options) -> list[pd.DataFrame]:
    """Files with a column for each parameter make one table. One that has `hyperparameter` stands by itself."""
    tables = [exported_table(table, options) for table in found.tables if is_exported(table.cells)]
    parts, notes = gathered(found, options, required=not tables)
    found.tables.clear()  # their cells take more memory than all that follows
    pa.default_memory_pool().release_unused()
    wide = [part for part in parts if "value" not in part[0].runs]
    studies = [[part] for part in parts if "value" in part[0].runs] + ([wide] if wide else [])
    for study in studies:
        columns = {"seed": "seed"} | study[0][1].columns
        results = pooled([results for results, _ in study]).noting(*notes)
        tables.append(_table(results, columns, options))
    return tables


def gathered(found: Found, options: Options, required: bool) -> tuple[list[tuple[Results, Schema]], list[str]]:
    """A file of a folder that names no score is a stray one, as long as other files do."""
    parts, strays = [], list[tuple[str, NoScoreError | LayoutError]]()
    if found.logs:
        parts.append(from_logs(found.logs, found.source, options))
    for table in found.tables:
        try:
            if not is_exported(table.cells):
                parts.append(from_table(table, options))
        except (NoScoreError, LayoutError) as error:
            refusal = LayoutError(error.why, table.about.source) if isinstance(error, LayoutError) else error
            if table.named:
                raise refusal from None
            strays.append((table.about.source, refusal))
    if required and not parts:
        raise min((error for _, error in strays), key=lambda error: isinstance(error, LayoutError))
    return parts, found.notes + note_on(Kind.UNREAD, [f"{name} (it names no score)" for name, _ in strays])


def _table(results: Results, columns: dict[str, str], options: Options) -> pd.DataFrame:
    stated = list(results.parameters)
    results = respelt(with_path_fields(results, options))
    results, at_default = _without_marks(_of_one_kind(results, options.scores))
    results = replace(results, scores=clean.in_order_of_time(results.scores))

    ends = results.scores.groupby("run")["time"].max().reindex(results.runs.index)
    lengths = planned_lengths(results.parameters, ends)
    peers = pd.Series(_peers(results, lengths), results.runs.index)
    reasons, cuts = clean.completeness(results.runs["state"], results.scores, peers.to_numpy())
    kept = reasons == ""
    if not kept.any():
        raise DataError(" ".join(_left_out(results, [], reasons)))

    chosen = find_parameters(results.only(kept), lengths, options)
    if options.path:
        chosen += [name for name in results.parameters if name not in stated + chosen]
    check_paths(results, kept, [name for name in chosen if name in stated], options)
    notes = _left_out(results, chosen, reasons)
    if cuts.notna().any():
        notes.append(Note(Kind.CUT, _names(results, chosen, cuts.notna())))
    results = _with_parameters(results, chosen)
    at_default = at_default[chosen].set_axis(results.parameters.columns, axis=1)

    failed = results.only(reasons.isin(clean.FAILURES))
    results = with_seeds(results.only(kept), columns)
    scores = results.scores
    wanted = scores["score"].notna()
    if cuts.notna().any():
        wanted &= ~(scores["time"] > cuts.reindex(scores["run"]).to_numpy())
    scores, aligning = clean.align(scores if wanted.all() else scores[wanted], peers, results.runs["row"] == 0)
    about = replace(
        results.about, runs=[int(kept.sum()), len(kept)], failed=_as_json(failed), from_users_files=True
    ).noting(*notes, *aligning)
    return table_of_users_runs(replace(results, scores=scores, about=about), at_default[kept])


def _of_one_kind(results: Results, kind: str | None) -> Results:
    if not kind:
        return results
    kinds = results.runs["score_kind"]
    if not (kinds == kind).any():
        raise DataError(f"These results have no {kind} returns.")
    return results.only(kinds == kind).noting(*note_on(Kind.OTHER_KIND, kinds[kinds != kind]))


def _without_marks(results: Results) -> tuple[Results, pd.DataFrame]:
    """Take `(default)` off the values, and say which parameters each run has at their default."""
    runs, parameters = results.runs.copy(), results.parameters.copy()
    at_default = {}
    for name, marked in results.parameters.items():
        parameters[name] = marked.str.removesuffix(MARK)
        is_marked = (parameters[name] != marked) | runs["is_default"]
        at_default[name] = is_marked.groupby(groups(runs["agent"], parameters[name])).transform("any")
    if "value" in runs:
        is_marked, runs["value"] = runs["value"].str.endswith(MARK), runs["value"].str.removesuffix(MARK)
        sweep = groups(runs[["agent", "regime", "hyperparameter", "value"]])
        runs["is_default"] |= is_marked.groupby(sweep).transform("any")
    return replace(results, runs=runs, parameters=parameters), pd.DataFrame(at_default, index=runs.index)


def _peers(results: Results, lengths: list[str]) -> pd.Series:
    """A number for the runs that should be equally long."""
    runs = results.runs
    columns = [runs[["agent", "regime", "game", "score_kind"]], results.parameters[lengths]]
    if "value" in runs:
        columns.append(runs["value"].where(runs["hyperparameter"].isin(RUN_LENGTHS), ""))
    return pd.Series(groups(*columns), runs.index)


def _with_parameters(results: Results, chosen: list[str]) -> Results:
    parameters = results.parameters[chosen].rename(columns=parameter_name)
    for name in parameters:
        if name in COLUMNS + MARKS or list(parameters).count(name) > 1:
            raise DataError(f"Two columns would both be called {name}. Rename one, or name it in the option `ignore`.")
    reading = results.about.reading
    if measured := [name for name, column in results.parameters.items() if name not in chosen and column.nunique() > 1]:
        reading = [*reading, f"measurements: {some(measured, 8)}"]
    return replace(results, parameters=parameters, about=replace(results.about, reading=reading))


def _left_out(results: Results, chosen: list[str], reasons: pd.Series) -> list[str]:
    return [
        Note(Kind.LEFT_OUT, _names(results, chosen, reasons == reason), of=len(reasons), reason=reason.capitalize())
        for reason in reasons.unique()
        if reason
    ]


def _names(results: Results, chosen: list[str], which: pd.Series) -> list[str]:
    """What to call some runs: by their own names or paths, or else by what sets them apart."""
    runs = results.runs
    for column in ("name", "path"):
        if runs[column].is_unique and (runs[column] != "").all():
            return list(runs.loc[which, column])
    columns = results.settings.join(runs["seed"]).join(
        results.parameters[chosen].rename(columns=parameter_name), rsuffix="_"
    )
    telling = columns.loc[which, columns.nunique() > 1]
    if telling.shape[1] == 0:
        return [place(runs, run) for run in telling.index]
    for name in telling.columns.difference(["agent", "regime", "game"]):
        telling[name] = f"{name}=" + telling[name]
    return [" ".join(words) for words in telling.itertuples(index=False)]


def _as_json(failed: Results) -> str:
    runs = failed.runs[["agent", "regime", "game", "seed"]].join(failed.parameters)
    if "value" in failed.runs:
        runs = runs.join(failed.runs.pivot(columns="hyperparameter", values="value"), rsuffix="_")
    return runs.to_json(orient="records")
