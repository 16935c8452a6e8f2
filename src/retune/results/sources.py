"""From what a user names as SOURCE to the results table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from retune.errors import DataError, some
from retune.files import located
from retune.results.gathered import Gathered, from_cells, from_logs
from retune.results.joining import join
from retune.results.options import Options
from retune.results.own import runs_table
from retune.results.published import load_published
from retune.results.readers import read_file, read_folder
from retune.results.stored import finished_runs, holds_runs
from retune.results.table import DIRECTION, arrange, further_columns, select
from retune.results.tidying import tidy

Source: TypeAlias = str | Path | pd.DataFrame


def load(
    source: Source | Sequence[Source],
    *more: Source,
    runs_dir: str | Path = "runs",
    scores: str | None = None,
    hyperparameters: Sequence[str] | None = None,
    regimes: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    parameters: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    lower_is_better: bool | None = None,
) -> pd.DataFrame:
    """The results table of `published`, `bundled`, a runs folder, a sweep file's runs, a results file, a folder of
    logs or a DataFrame. Several sources are joined. `summary(table)` says how they were read.

    scores: `training` or `evaluation`. It picks among a source's scores, and says which a file holds if it does not.
    hyperparameters, regimes: keep only these.
    columns: our name for a column or a tag to the source's own, such as {"score": "eval/return"}.
    parameters: the columns that are hyper-parameters. By default they are told from measurements by the seeds.
    ignore: columns to leave out.
    lower_is_better: for a score that is a loss or an error.
    """
    if scores not in (None, "training", "evaluation"):
        raise DataError(f"scores: {scores!r} is neither training nor evaluation")
    sources = [*([source] if isinstance(source, str | Path | pd.DataFrame) else source), *more]
    names = list(dict.fromkeys(one for one in sources if not isinstance(one, pd.DataFrame)))
    names = [name if name in ("published", "bundled") else located(name) for name in names]
    options = Options(columns or {}, parameters, ignore or (), scores, lower_is_better)
    stored = [name for name in names if name not in ("published", "bundled") and holds_runs(name)]
    files = [name for name in names if name not in ("published", "bundled", *stored)]
    gathered = [from_cells(frame, options) for frame in sources if isinstance(frame, pd.DataFrame)]
    gathered += [part for name in files for part in _gather(Path(name), options)]

    tables = {}
    for label, own in (("runs", stored), ("bundled", ["bundled"] * ("bundled" in names))):
        if own:
            tables[label] = _as_asked(runs_table(finished_runs(own, runs_dir), scores), options)
    for shape in dict.fromkeys(map(_shape, gathered)):
        table = tidy([part for part in gathered if _shape(part) == shape], options)
        tables[table.attrs["source"] + " " * len(tables)] = table
    if "published" in names:
        if scores == "evaluation":
            raise DataError("The published runs have training returns only.")
        if not tables:
            return load_published(hyperparameters, regimes)
        tables["published"] = load_published()
    return select(join(tables), hyperparameter=hyperparameters, regime=regimes)


def _shape(part: Gathered) -> object:
    """Sources with a column for each parameter are tidied together. A results table stands by itself."""
    return id(part) if "hyperparameter" in part.runs else "wide"


def _gather(path: Path, options: Options) -> list[Gathered]:
    if path.is_file():
        return (
            [from_cells(read_file(path, options), options)]
            if "tfevents" not in path.name
            else _gather(path.parent, options)
        )
    if not path.is_dir():
        raise DataError(f"There is no file or folder {path.absolute()}. A source is also `published` or `bundled`.")
    logs, files = read_folder(path, options)
    if logs:
        return [from_logs(logs, path.resolve().name, options)]
    if not files:
        raise DataError(f"{path} has no finished run, and no logs or results files that retune reads.")
    return [part for file in files for part in _gather(file, options)]


def _as_asked(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Stored runs say what their parameters are, so `parameters` only selects among them."""
    if options.lower_is_better:
        table = arrange(table.assign(**{DIRECTION: True}), **table.attrs)
    known = {*table["hyperparameter"].unique(), *further_columns(table)}
    if ignored := [name for name in options.ignore if name in known]:
        raise DataError(f"{some(ignored)} sets stored runs apart, so it cannot be ignored.")
    return select(table, hyperparameter=[name for name in options.parameters or [] if name in known] or None)
