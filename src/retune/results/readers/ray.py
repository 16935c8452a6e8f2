"""A trial of Ray Tune: params.json and progress.csv."""

import json
from pathlib import Path

import pandas as pd

from retune.results.options import Options
from retune.results.readers.log import Log, flattened, series_of
from retune.results.readers.tables import text_of, unpacked

_STEPS = ["timesteps_total", "num_env_steps_sampled_lifetime", "num_env_steps_sampled", "training_iteration"]


def recognises(_folder: Path, names: list[str]) -> bool:
    return "params.json" in names and bool({"progress.csv", "result.json", "error.txt"}.intersection(names))


def read(folder: Path, options: Options) -> Log:
    log = Log(flattened(json.loads(text_of(folder / "params.json")), "config/"))
    if (file := folder / "progress.csv").exists() and file.stat().st_size:
        with unpacked(file):
            progress = pd.read_csv(file)
        log.series = series_of(progress, [options.columns.get("step", ""), *_STEPS], options)
        log.state = "finished" if "done" in progress and progress["done"].tail(1).eq(True).any() else ""
    if (folder / "error.txt").exists() and not log.state:  # a trial that was retried to its end keeps that file
        log.state = "failed"
    return log
