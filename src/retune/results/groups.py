"""Questions about columns of equal length. Each argument is a column, or a frame that stands for its columns."""

from typing import TypeAlias

import numpy as np
import pandas as pd

Columns: TypeAlias = pd.DataFrame | pd.Series | np.ndarray


def groups(*columns: Columns) -> np.ndarray:
    """A number for each combination of entries, from 0 in the order in which they appear."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for part in columns:
        for column in [entries for _, entries in part.items()] if isinstance(part, pd.DataFrame) else [part]:
            codes, entries = pd.factorize(column, use_na_sentinel=False)
            if len(entries) > 1:
                numbers = pd.factorize(numbers * len(entries) + codes)[0]
    return numbers


def count(*columns: Columns) -> int:
    return int(groups(*columns).max(initial=-1)) + 1


def follows(column: Columns, *others: Columns) -> bool:
    """Whether the others fix this one."""
    fixed = groups(*others)
    return count(fixed, column) == fixed.max(initial=-1) + 1


def telling_apart(key: np.ndarray, columns: pd.DataFrame) -> list[str]:
    """The columns that are needed to tell apart rows with the same key. Of two that would do, the earlier is taken."""
    needed, distinct = list(columns), count(key, columns)
    for name in reversed(columns.columns):
        rest = [other for other in needed if other != name]
        if count(key, columns[rest]) == distinct:
            needed = rest
    return needed
