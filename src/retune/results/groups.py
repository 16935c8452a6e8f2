"""Questions about columns of equal length. Each argument is a column, or a frame that stands for its columns."""

import numpy as np
import pandas as pd

type Columns = pd.DataFrame | pd.Series | np.ndarray
_LARGEST = 1 << 62


def _codes(column: pd.Series | np.ndarray) -> tuple[np.ndarray, int]:
    """Numbers that are equal where the entries are, and a bound on them. Small whole numbers serve as they are."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column.cat.codes) + np.int32(1), len(column.dtype.categories) + 1  # type: ignore[union-attr]
    if (
        isinstance(column.dtype, np.dtype)
        and column.dtype.kind == "i"
        and 0 <= column.min() <= column.max() < len(column)
    ):
        return np.asarray(column), int(column.max()) + 1
    codes, entries = pd.factorize(column, use_na_sentinel=False)
    return codes, len(entries)


def _combined(*columns: Columns) -> np.ndarray:
    """A number for each combination of entries, with gaps between the numbers."""
    numbers, bound = np.zeros(len(columns[0]), np.int64), 1
    if not len(numbers):
        return numbers
    for part in columns:
        for column in [entries for _, entries in part.items()] if isinstance(part, pd.DataFrame) else [part]:
            codes, size = _codes(column)
            if bound * size > _LARGEST:
                numbers, distinct = pd.factorize(numbers)
                bound = len(distinct)
            numbers *= size
            numbers += codes
            bound *= size
    return numbers


def groups(*columns: Columns) -> np.ndarray:
    """A number for each combination of entries, from 0 in the order in which they appear."""
    return pd.factorize(_combined(*columns), size_hint=1)[0]


def count(*columns: Columns) -> int:
    numbers = _combined(*columns)
    if numbers.max(initial=0) > 16 * len(numbers):
        return len(pd.unique(numbers))
    seen = np.zeros(numbers.max(initial=0) + 1, bool)
    seen[numbers] = True
    return int(seen.sum())


def follows(column: Columns, *others: Columns) -> bool:
    """Whether the others fix this one."""
    return count(*others, column) == count(*others)


def telling_apart(columns: pd.DataFrame, *key: Columns) -> list[str]:
    """The columns that are needed to tell apart rows with the same key. Of two that would do, the earlier is taken."""
    needed, distinct = list(columns), count(*key, columns)
    for name in reversed(columns.columns):
        rest = [other for other in needed if other != name]
        if count(*key, columns[rest]) == distinct:
            needed = rest
    return needed
