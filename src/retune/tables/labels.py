"""Names and numbers as a reader should see them."""

import math
from collections.abc import Iterable

import pandas as pd

from retune.results.table import LONE, PLACEHOLDERS
from retune.spelling import AGENT_TITLES, readable


def titled(column: str, entry: object) -> str:
    """An entry of a column. A placeholder such as `all` is empty."""
    if entry in PLACEHOLDERS or (column, entry) == ("hyperparameter", LONE[0]):
        return ""
    if column == "agent":
        name, bracket, rest = str(entry).partition(" (")
        return AGENT_TITLES.get(name, name) + bracket + rest
    if column == "hyperparameter":
        return readable(str(entry))
    return str(entry) if column in ("game", "regime") else f"{readable(column)} = {entry}"


def joined(columns: Iterable[str], entries: Iterable[object]) -> str:
    """Such as `DER, 40M`."""
    return ", ".join(filter(None, map(titled, columns, entries)))


def span(numbers: Iterable[int], noun: str) -> str:
    """`5 seeds`, `1 seed` or `3 to 5 seeds`."""
    counts = list(numbers)
    if min(counts) != max(counts):
        return f"{min(counts)} to {max(counts)} {noun}s"
    return f"1 {noun}" if counts[0] == 1 else f"{counts[0]} {noun}s"


def significant(number: float, digits: int = 3) -> str:
    """With so many significant digits, and every digit before the point."""
    if math.isnan(number):
        return "-"
    decimals = digits - 1 - math.floor(math.log10(abs(number))) if number else 0
    return f"{number:.{digits}g}" if decimals > 8 else f"{number:z,.{max(decimals, 0)}f}"


def show(frame: pd.DataFrame, form: str, *columns: str) -> list[str]:
    rows = frame[list(columns)].itertuples(index=False)
    return ["-" if any(map(pd.isna, row)) else form.format(*row) for row in rows]


def interval(frame: pd.DataFrame, *columns: str, form: str = "{:z.3f}") -> list[str]:
    """An estimate, with its interval where it has one."""
    pairs = zip(show(frame, form, columns[0]), show(frame, f"({form} to {form})", *columns[1:]), strict=True)
    return [estimate if ends == "-" else f"{estimate} {ends}" for estimate, ends in pairs]


def held_fixed(result: pd.DataFrame) -> list[str]:
    return list(result.columns[: result.columns.get_loc("hyperparameter")])


def telling_columns(result: pd.DataFrame) -> list[str]:
    """The agent and the regime where they are held fixed, and the further columns that tell two rows apart."""
    fixed = [column for column in held_fixed(result) if not result[column].isin(PLACEHOLDERS).all()]
    named = [column for column in fixed if column in ("agent", "regime")]
    sweeps = result.groupby([*named, "hyperparameter"])
    return [column for column in fixed if column in named or sweeps[column].nunique().max() > 1]


def row_labels(result: pd.DataFrame) -> pd.DataFrame:
    """The columns that say what each row of an analysis is about."""
    labels = result[[*telling_columns(result), "hyperparameter"]].copy()
    if "agent" in labels:
        labels["agent"] = [titled("agent", agent) for agent in labels["agent"]]
    return labels
