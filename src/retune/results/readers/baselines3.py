"""A run of Stable-Baselines3 or its Zoo: monitors, evaluations.npz or progress.csv, and the Zoo's settings."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from retune.results.options import Options
from retune.results.readers.log import Log, flattened, series_of
from retune.results.readers.scores import read_npz
from retune.results.readers.tables import text_of, unpacked

_TRAINING = "rollout/episode_return"


def recognises(folder: Path, names: list[str]) -> bool:
    if "progress.csv" in names:
        with (folder / "progress.csv").open("rb") as file:
            if b"time/total_timesteps" in file.readline():
                return True
    return any(name.endswith("monitor.csv") or name == "evaluations.npz" for name in names)


def read(folder: Path, options: Options) -> Log:
    log, monitors = Log(), sorted(folder.glob("*monitor.csv"))
    if (file := folder / "progress.csv").exists() and file.stat().st_size:
        with unpacked(file):
            log.series = series_of(pd.read_csv(file), ["time/total_timesteps"], options)
    if monitors:
        episodes = read_monitors(monitors)
        log.series.pop("rollout/ep_rew_mean", None)  # a running mean of the same episodes
        log.series[_TRAINING] = episodes["step"].to_numpy(), episodes[_TRAINING].to_numpy()
        log.fields |= {"game": episodes["game"].iloc[0]} if "game" in episodes and len(episodes) else {}
    if (file := folder / "evaluations.npz").exists():
        with unpacked(file):
            log.series |= series_of(read_npz(file, options), ["step"], options)
    for file in folder.glob("*/args.yml"):
        arguments = _settings(file)
        log.fields |= {
            ours: arguments[theirs]
            for ours, theirs in (("agent", "algo"), ("game", "env"), ("seed", "seed"))
            if theirs in arguments
        }
    for file in folder.glob("*/config.yml"):
        log.fields |= flattened(_settings(file), "config/")
    return log


def read_monitors(files: list[Path]) -> pd.DataFrame:
    """The episodes of parallel environments, in the order in which they ended. The step is the sum of their lengths."""
    parts = []
    for file in files:
        with unpacked(file), file.open(encoding="utf-8") as lines:
            header = json.loads(lines.readline().removeprefix("#"))
            episodes = pd.read_csv(lines, usecols=["r", "l", "t"]).dropna()  # a killed run may leave half a line
        parts.append(episodes.assign(t=episodes["t"] + header.get("t_start", 0)))
    episodes = pd.concat(parts).sort_values("t", kind="stable")
    frame = pd.DataFrame({"step": np.cumsum(episodes["l"].to_numpy(int)), _TRAINING: episodes["r"].to_numpy(float)})
    return frame if header.get("env_id") in (None, "None") else frame.assign(game=header["env_id"])


def _settings(file: Path) -> dict[str, Any]:
    """The Zoo saves an OrderedDict under a Python tag. The base loader runs no tag, and gives its list of pairs."""
    try:
        content = yaml.load(text_of(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{file.name} is not valid YAML: {error}") from None
    return dict(content[0]) if isinstance(content, list) else dict(content or {})
