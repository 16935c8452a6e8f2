"""A trial of Ray Tune: params.json, with result.json or else progress.csv."""

import io
import json
from pathlib import Path

import pandas as pd

from retune.notes import Kind
from retune.results.clean import ENDED
from retune.results.readers.files import text_of, whole_lines
from retune.results.readers.found import Log, flattened, series_of
from retune.results.schema import Options

_STEPS = ["timesteps_total", "num_env_steps_sampled_lifetime", "num_env_steps_sampled", "training_iteration"]


def recognises(_folder: Path, names: list[str]) -> bool:
    return "params.json" in names and bool({"progress.csv", "result.json", "error.txt"}.intersection(names))


def own_folders(_folder: Path, inner: list[str]) -> list[str]:
    return inner


def read(folder: Path, options: Options) -> Log:
    log = Log(flattened(json.loads(text_of(folder / "params.json")), "config/"))
    # progress.csv keeps only the columns of the first result, which may come before any episode has ended.
    files = [
        file for file in (folder / "result.json", folder / "progress.csv") if file.exists() and file.stat().st_size
    ]
    text, cut = whole_lines(files[0]) if files else ("", False)
    if cut:
        log.notes.add(Kind.HALF_WRITTEN)
    if text:
        if files[0].suffix == ".json":
            results = [json.loads(line) | {"config": None} for line in text.splitlines() if line.strip()]
            progress = pd.DataFrame([flattened(result, separator="/") for result in results])
        else:
            progress = pd.read_csv(io.StringIO(text))
        log.series = series_of(progress, _STEPS, options)
        if "done" in progress and progress["done"].tail(1).eq(True).any():
            log.state = ENDED
    if (folder / "error.txt").exists() and not log.state:  # a trial that was retried to its end keeps that file
        log.state = "failed"
    return log
