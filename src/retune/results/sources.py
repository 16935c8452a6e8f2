"""From what a user names as SOURCE to runs, or to the results table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from retune.errors import DataError, some
from retune.files import BUNDLED
from retune.results.own import Runs, runs_table
from retune.results.published import load_published
from retune.results.reading import read_file
from retune.results.table import select
from retune.results.tidying import tidy
from retune.runs.folder import RunFolder, run_folders
from retune.sweeps.plan import expected_runs, plan

_SWEEP_SUFFIXES = {".yaml", ".yml"}


def load(
    source: str | Path | pd.DataFrame,
    *,
    runs_dir: str | Path = "runs",
    scores: str | None = None,
    hyperparameters: Sequence[str] | None = None,
    regimes: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    ignore: Sequence[str] = (),
) -> pd.DataFrame:
    """The results table of `published`, `bundled`, a runs folder, a sweep file's runs, a CSV or Parquet file,
    or a DataFrame.

    scores: `training` or `evaluation`. It picks among runs' scores, and says which a file holds if it does not.
    hyperparameters, regimes: keep only these.
    columns: for a file, our name for a column to the file's own, such as {"score": "eval/return"}.
    ignore: a file's columns that are neither parameters nor scores.
    """
    if scores not in (None, "training", "evaluation"):
        raise DataError(f"scores: {scores!r} is neither training nor evaluation")
    if isinstance(source, pd.DataFrame):
        table = tidy(source, columns or {}, ignore, scores)
    elif source == "published":
        if scores == "evaluation":
            raise DataError("The published runs have training returns only.")
        return load_published(hyperparameters, regimes)
    elif (path := Path(source).expanduser()).is_file() and path.suffix.lower() not in _SWEEP_SUFFIXES:
        table = tidy(read_file(path, columns or {}), columns or {}, ignore, scores)
    else:
        table = runs_table(finished_runs(source, runs_dir), scores or "training")
    return select(table, hyperparameter=hyperparameters, regime=regimes)


def finished_runs(source: str | Path, runs_dir: str | Path = "runs") -> Runs:
    """The finished runs of `bundled`, of a runs folder, of one run's folder, or of a sweep file in `runs_dir`."""
    path, whose, notes = Path(source).expanduser(), "your runs", []
    if source == "bundled":
        folders, whose = run_folders(BUNDLED), "the runs that come with retune"
    elif (path / "run.json").exists():
        folders = [RunFolder(path)]
    elif path.is_dir():
        folders = expected_runs(path)
    elif path.is_file() and path.suffix.lower() in _SWEEP_SUFFIXES:
        study = plan(path, Path(runs_dir))
        folders, notes = study.folders(), [study.note] if study.note else []
    elif path.exists() or source == "published":
        raise DataError(f"{source} holds scores alone, and this needs run folders: a runs folder, or `bundled`.")
    else:
        raise DataError(f"There is no file or folder {source}. A source is also `published` or `bundled`.")

    done = {folder: folder.done for folder in folders}
    missing = [folder.path.name for folder in folders if not done[folder]]
    if len(missing) == len(folders):
        raise DataError(f"{source} has no finished run" + (f", and {len(missing):,} unfinished." if missing else "."))
    if missing:
        notes.append(f"{len(missing):,} of {len(folders):,} runs are unfinished and missing here: {some(missing)}.")
    return Runs([folder for folder in folders if done[folder]], whose, notes)
