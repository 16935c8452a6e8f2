"""A run of Stable-Baselines3 or its Zoo: monitors, evaluations.npz or progress.csv, and the Zoo's settings."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from retune.notes import Kind
from retune.results.readers.files import text_of, unpacked, whole_lines, yaml_as_text
from retune.results.readers.found import Log, flattened, series_of
from retune.results.readers.scores import read_npz
from retune.results.schema import Options

_TRAINING = "rollout/episode_return"


def recognises(folder: Path, names: list[str]) -> bool:
    if "progress.csv" in names:
        with (folder / "progress.csv").open("rb") as file:
            if b"time/total_timesteps" in file.readline():
                return True
    return any(name.endswith("monitor.csv") or name == "evaluations.npz" for name in names)


def own_folders(_folder: Path, inner: list[str]) -> list[str]:
    return inner


def read(folder: Path, options: Options) -> Log:
    monitors = sorted(folder.glob("*monitor.csv"))
    log = read_monitors(monitors) if monitors else Log()
    if (file := folder / "progress.csv").exists() and file.stat().st_size:
        text, cut = whole_lines(file)
        if cut:
            log.notes.add(Kind.HALF_WRITTEN)
        log.series |= series_of(pd.read_csv(io.StringIO(text)), ["time/total_timesteps"], options)
        if monitors:
            log.series.pop("rollout/ep_rew_mean", None)  # a running mean of the same episodes
    if (file := folder / "evaluations.npz").exists():
        with unpacked(file):
            log.series |= series_of(read_npz(file, options), ["step"], options)
    for file in folder.glob("*/config.yml"):
        log.fields |= flattened(_settings(file), "config/")
    for file in folder.glob("*/args.yml"):
        arguments = _settings(file)
        if arguments.pop("trained_agent", ""):
            log.state = "continuation"
        if arguments.get("n_timesteps", "").startswith("-"):  # then config.yml has it
            del arguments["n_timesteps"]
        for repeated in ("hyperparams", "conf_file", "yaml_file"):  # config.yml has what came of these
            arguments.pop(repeated, None)
        for ours, theirs in (("agent", "algo"), ("game", "env"), ("seed", "seed")):
            if theirs in arguments:
                log.fields[ours] = arguments.pop(theirs)
        log.fields |= flattened(arguments, "config/")
    return log


def read_monitors(files: list[Path]) -> Log:
    """The episodes of parallel environments, in the order in which they ended. The step is the sum of their lengths."""
    log, parts = Log(), []
    for file in files:
        text, cut = whole_lines(file)
        if cut:
            log.notes.add(Kind.HALF_WRITTEN)
        header = json.loads(text.partition("\n")[0].removeprefix("#"))
        episodes = pd.read_csv(io.StringIO(text), usecols=["r", "l", "t"], skiprows=1, comment="#")
        episodes = episodes.apply(pd.to_numeric, errors="coerce").dropna(subset=["l", "t"])
        clock = episodes["t"]
        before_restarts = clock.shift().where(clock.diff() < 0, 0).cumsum()  # a resumed monitor's clock starts again
        parts.append(episodes.assign(t=clock + before_restarts + header.get("t_start", 0)))
        if header.get("env_id") not in (None, "None"):
            log.fields["game"] = header["env_id"]
    episodes = pd.concat(parts).sort_values("t", kind="stable")
    log.series[_TRAINING] = np.cumsum(episodes["l"].to_numpy(int)), episodes["r"].to_numpy(float)
    return log


def _settings(file: Path) -> dict[str, Any]:
    """The Zoo saves an OrderedDict under a Python tag, which reads as a list that holds its pairs."""
    content = yaml_as_text(text_of(file))
    return dict(content[0] if isinstance(content, list) else content or {})
