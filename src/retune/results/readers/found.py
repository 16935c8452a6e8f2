"""What the readers return: tables of cells, and runs that were logged to a folder.

A reader declares a role by using our name for it, such as `game`, and a parameter by the prefix `config/`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from retune.notes import Kind
from retune.results.infer.names import meaning, spelt_like
from retune.results.model import About
from retune.results.schema import Options

Series = dict[str, tuple[np.ndarray, np.ndarray]]  # from a tag to its steps and its values


@dataclass
class Table:
    """One file, or several with the same columns."""

    cells: pd.DataFrame
    rows: np.ndarray  # the number that each row has in its file
    paths: pd.Categorical  # the file of each row
    about: About
    named: bool = True  # by the user, and not just found in a folder
    minimises_by_default: bool = False
    describes_itself: bool = False  # as a log may

    def place(self, position: int) -> str:
        return f"{self.paths[position]}, row {self.rows[position]}"


@dataclass
class Log:
    fields: dict[str, Any] = field(default_factory=dict)  # its setting and its parameters
    series: Series = field(default_factory=dict)
    state: str = ""
    path: str = ""
    notes: set[Kind] = field(default_factory=set)

    @property
    def describes_itself(self) -> bool:
        """Whether it has its own list of parameters. Its folder's name is then only a name."""
        return any(name.startswith("config/") for name in self.fields)


@dataclass
class Found:
    source: str
    logs: list[Log] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def wanted(tag: str, options: Options) -> bool:
    """Whether a tag may be the score. Of the others only the name is kept, for a question to offer."""
    if "score" in options.columns:
        return bool(spelt_like(options.columns["score"], [tag]))
    return meaning(tag) == "score"


def series_of(progress: pd.DataFrame, steps: list[str], options: Options) -> Series:
    """From a table of progress, whose step is the first of `steps` that it has."""
    step = next((name for name in [options.columns.get("step"), *steps] if name in progress), None)
    if step is None:
        raise ValueError(f"its progress has none of the columns {', '.join(steps)}")
    series = {}
    for name in progress.select_dtypes("number").columns.drop(step):
        logged = progress.loc[progress[step].notna() & wanted(name, options), [step, name]]
        series[name] = logged[step].to_numpy(), logged[name].to_numpy()
    return series


def flattened(nested: Mapping[str, Any], prefix: str = "", separator: str = ".") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, entry in nested.items():
        if isinstance(entry, dict):
            flat |= flattened(entry, f"{prefix}{key}{separator}", separator)
        else:
            flat[f"{prefix}{key}"] = entry
    return flat
