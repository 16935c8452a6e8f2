"""One run as a folder of logs has it, and what its path says about it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from retune.games import atari_name
from retune.results.names import meaning, spelt_like, usual_parameter
from retune.results.options import Options

Series = dict[str, tuple[np.ndarray, np.ndarray]]  # from a tag to its steps and its values
_ASSIGNED = re.compile(r"(?:^|[,_ -]+)([A-Za-z][\w.]*?)=([^,=]+?)(?=[,_ -]+[A-Za-z][\w.]*=|,|$)")
_SEED = re.compile(r"(?:^|[_-])(?:seed|run)[_-]?(\d+)(?=$|[_-])|(?:^|_)s?(\d{1,5})$", re.IGNORECASE)
_DATE = re.compile(
    r"[_-]?(?:\d{4}-?\d\d-?\d\d[_T-]?\d\d[-:]?\d\d[-:]?\d\d|[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d.*|\d{10}(?:\.\d+)?)"
)
_GYMNASIUM_ID = re.compile(r"[A-Za-z][A-Za-z0-9]*-v\d+")


@dataclass
class Log:
    fields: dict[str, Any] = field(default_factory=dict)  # its setting and its parameters
    series: Series = field(default_factory=dict)
    state: str = ""
    name: str = ""


def wanted(tag: str, options: Options) -> bool:
    """Whether a tag may be the score. Of the others only the name is kept, for a message to offer."""
    return bool(spelt_like(options.columns["score"], [tag])) if "score" in options.columns else meaning(tag) == "score"


def series_of(progress: pd.DataFrame, steps: list[str], options: Options) -> Series:
    """From a table of progress, whose step is the first of `steps` that it has."""
    step = next((name for name in steps if name in progress), None)
    if step is None:
        raise ValueError(f"its progress has none of the columns {', '.join(steps)}")
    series = {}
    for name in progress.select_dtypes("number").columns.drop(step):
        logged = progress[[step, name]].dropna() if wanted(name, options) else progress[[step, name]][:0]
        series[name] = logged[step].to_numpy(), logged[name].to_numpy()
    return series


def flattened(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, entry in nested.items():
        flat |= flattened(entry, f"{prefix}{key}.") if isinstance(entry, dict) else {f"{prefix}{key}": entry}
    return flat


def counted(paths: Iterable[Path]) -> set[Path]:
    """Those whose last number only counts runs, as in PPO_1, PPO_2 and PPO_3, and not as in width_32 and width_64."""
    series: defaultdict[str, dict[Path, int]] = defaultdict(dict)
    for path in paths:
        if ending := re.fullmatch(r"(.*_)s?(\d+)", _DATE.sub("", str(path))):
            series[ending[1]][path] = int(ending[2])
    return {
        path for runs in series.values() for path in runs if min(runs.values()) <= 1 and max(runs.values()) <= len(runs)
    }


def fields_in_path(path: Path, known: Mapping[str, Any], is_counted: bool) -> dict[str, Any]:
    """What folder names such as `ppo/Hopper-v4_2` and `lr=0.01,seed=3` say, beyond what the log itself does.

    What is left of the path is the field `folder`, so that runs which only it tells apart are not taken for seeds.
    """
    fields, rest, has = dict[str, Any](), list[str](), {meaning(name) for name in known}
    for depth, name in enumerate(path.parts, 1):
        part = _DATE.sub("", name)
        fields |= dict(_ASSIGNED.findall(part))
        part = _ASSIGNED.sub("", part)
        seed = _SEED.search(part)
        counts = is_counted and depth == len(path.parts) and not usual_parameter(part.rpartition("_")[0])
        if seed and "seed" not in fields and (seed[1] or counts or (part.isdecimal() and depth == len(path.parts))):
            fields["seed"], part = seed[1] or seed[2], part[: seed.start()] + part[seed.end() :]
        games = [
            *_GYMNASIUM_ID.findall(part),
            *filter(atari_name, [part, *part.split("_")]),
            *(g for g in [known.get("game")] if g and str(g) in part),
        ]
        if games:
            fields["game"], part = games[0], part.replace(games[0], "", 1)
        rest += filter(None, [part.strip("_-, ")])
    fields = {name: entry for name, entry in fields.items() if not meaning(name) or meaning(name) not in has}
    described = any(meaning(name) is None for name in known)  # the log has parameters of its own
    if rest and re.fullmatch(
        r"(?i)a2c|ppo|dqn|sac|td3|ddpg|trpo|tqc|qrdqn|ars|c51|rainbow|iqn|crossq|ppo_lstm", rest[0]
    ):
        fields |= {} if "agent" in has else {"agent": rest[0]}
        rest = rest[1:]
    return fields | ({"folder": "/".join(rest)} if rest and not described else {})
