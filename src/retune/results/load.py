"""From what a user names as SOURCE to the results table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from retune.errors import DataError, some
from retune.files import located
from retune.results.listing import with_defaults
from retune.results.merge import joined
from retune.results.model import About
from retune.results.own import runs_table
from retune.results.published import load_published
from retune.results.readers import read, size_of
from retune.results.schema import AmbiguousError, Fix, Options
from retune.results.stored import finished_runs, holds_runs
from retune.results.table import arranged, further_columns, select, with_plain_text
from retune.results.users import users_tables

type Source = str | Path | pd.DataFrame
_MOST_FIXES = 12
_TRIED_UP_TO = 2_000_000  # bytes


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
    path: str | None = None,
    default: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The results table of `published`, `bundled`, a runs folder, a sweep file's runs, a results file, a folder of
    logs or a DataFrame. Several sources are joined. `summary(table)` says how they were read.

    scores: `training` or `evaluation`. It picks among a source's scores, and says which a file holds if it does not.
    hyperparameters, regimes: keep only these.
    columns: our name for a column or a tag to the source's own, such as {"score": "eval/return"}.
    parameters: the columns that are hyper-parameters. The others are then measurements.
    ignore: columns to leave out.
    lower_is_better: for a score that is a loss or an error.
    path: what the paths in a folder say, such as "{agent}/{game}/seed{seed}/progress.txt".
    default: your default values, such as {"lr": 3e-4}.
    """
    sources = [source, *more] if isinstance(source, str | Path | pd.DataFrame) else [*source, *more]
    options = Options(columns or {}, parameters, ignore or (), scores, lower_is_better, path)
    return with_plain_text(load_compact(sources, options, runs_dir, default or {}, hyperparameters, regimes))


def load_compact(
    sources: Sequence[Source],
    options: Options,
    runs_dir: str | Path,
    default: Mapping[str, Any],
    hyperparameters: Sequence[str] | None = None,
    regimes: Sequence[str] | None = None,
) -> pd.DataFrame:
    """The same table, whose text may be categories."""
    if options.scores not in (None, "training", "evaluation"):
        raise DataError(f"scores: {options.scores!r} is neither training nor evaluation")
    frames = [one for one in sources if isinstance(one, pd.DataFrame)]
    names = [one for one in sources if not isinstance(one, pd.DataFrame)]
    paths = list(dict.fromkeys(located(name) for name in names if name not in ("published", "bundled")))
    stored = [one for one in paths if holds_runs(one)]
    files = [one for one in paths if one not in stored]

    tables = []
    if stored:
        tables.append(("runs", _stored(stored, runs_dir, options)))
    if "bundled" in names:
        tables.append(("bundled", _stored(["bundled"], runs_dir, options)))
    if files or frames:
        tables += [(About.of(table).source, table) for table in _users(files, frames, options)]
    if "published" in names:
        if options.scores == "evaluation":
            raise DataError("The published runs have training returns only.")
        tables.append(("published", load_published() if tables else load_published(hyperparameters, regimes)))
    return select(with_defaults(joined(tables), default), hyperparameter=hyperparameters, regime=regimes)


def _stored(sources: Sequence[str | Path], runs_dir: str | Path, options: Options) -> pd.DataFrame:
    """Stored runs say what their parameters are, so `parameters` only selects among them."""
    table = runs_table(finished_runs(sources, runs_dir), options.scores)
    if options.lower_is_better:
        table = arranged(table.assign(lower_is_better=True), About.of(table))
    known = {*table["hyperparameter"].unique(), *further_columns(table)}
    if ignored := [name for name in options.ignore if name in known]:
        raise DataError(f"{some(ignored)} sets stored runs apart, so it cannot be ignored.")
    return select(table, hyperparameter=[name for name in options.parameters or [] if name in known] or None)


def _users(files: list[Path], frames: list[pd.DataFrame], options: Options) -> list[pd.DataFrame]:
    try:
        return users_tables(read(files, frames, options), options)
    except MemoryError:
        raise DataError("There is not enough memory for these results. Keep fewer points of each curve.") from None
    except AmbiguousError as question:
        if sum(map(size_of, files)) + sum(8 * frame.size for frame in frames) > _TRIED_UP_TO:
            raise
        raise _tried(question, files, frames, options) from None


def _tried(question: AmbiguousError, files: list[Path], frames: list[pd.DataFrame], options: Options) -> DataError:
    """The question, with only those fixes that work. One that leads to a second question comes with each answer."""
    causes, fixes, refusals = list[str](), list[Fix](), []
    for fix in question.fixes:
        fixed = options.with_fix(fix)
        try:
            if fixed == options:
                continue
            _users(files, frames, fixed)
            fixes.append({name: getattr(fixed, name) for name in fix})
        except AmbiguousError as further:
            if len(question.fixes) * len(further.fixes) > _MOST_FIXES:
                fixes.append(fix)
                continue
            causes.append(further.cause)
            for answer in further.fixes:
                fixes.append({name: getattr(replace(fixed, **answer), name) for name in {**fix, **answer}})
        except DataError as refusal:
            refusals.append(refusal)
    if not fixes:
        return refusals[0] if refusals else DataError(question.cause)
    always_asked = causes[:1] if len(causes) == len(question.fixes) else []
    return AmbiguousError(" ".join([question.cause, *always_asked]), fixes)
