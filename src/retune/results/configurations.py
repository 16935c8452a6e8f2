"""From the results table, which lists a run under each hyper-parameter that it helps to compare, to each run once."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retune.results.groups import groups
from retune.results.table import parameters_in


@dataclass(frozen=True)
class Configurations:
    rows: pd.DataFrame  # each run's once, with `configuration`: a position in the lists below
    parameters: list[dict[str, str]]  # those that are not at a marked default
    marked: set[str]  # the parameters that have such a default

    @property
    def default(self) -> int | None:
        return self.parameters.index({}) if {} in self.parameters else None

    def described(self, number: int) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.parameters[number].items()) or "default"

    def count_changes(self, number: int) -> int:
        return len(self.marked & self.parameters[number].keys())

    def count_differences(self, first: int, second: int) -> int:
        return len({name for name, _ in self.parameters[first].items() ^ self.parameters[second].items()})

    def without_surplus(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Only as many runs of the most repeated configuration as any other has, which is all that can be held out."""
        cells = rows.groupby(["agent", "regime", "game", "configuration"], sort=False)
        sizes = cells.size().groupby("configuration").max().nlargest(2)
        return rows[cells["seed"].rank(method="first") <= sizes.iloc[-1]]


def parameters_of(table: pd.DataFrame, further: list[str], held: Mapping[str, str]) -> pd.DataFrame:
    """A column for each parameter, with a row for each of the table's."""
    rows = table[["hyperparameter", "value", *further]].to_dict("records")
    return pd.DataFrame([_parameters(row, further, held) for row in rows], table.index)


def _parameters(row: Mapping[str, str], further: list[str], held: Mapping[str, str]) -> dict[str, str]:
    in_columns = {name: row[name] for name in further if row[name] != ""}
    return dict(held) | in_columns | parameters_in(row["hyperparameter"], row["value"])


def configurations(
    table: pd.DataFrame, further: list[str], held: Mapping[str, str], across: str = "game"
) -> Configurations:
    """further: the table's columns of parameters. held: each one's value in the sweeps of the others, if known.

    Independent repeats of a configuration, such as the published default's, become further seeds of it.
    """
    table = table.reset_index(drop=True)
    columns = ["hyperparameter", "value", "is_default", *further]
    listing = groups(table[columns])
    listings = table.loc[~pd.Series(listing).duplicated(), columns].to_dict("records")
    swept = [parameters_in(row["hyperparameter"], row["value"]) for row in listings]
    defaults = {pair for row, own in zip(listings, swept, strict=True) if row["is_default"] for pair in own.items()}
    base = {name: value for name, value in held.items() if any(name in own for own in swept)}

    changes = []
    for row, own in zip(listings, swept, strict=True):
        changed = set(_parameters(row, further, base).items()) - defaults
        if not row["is_default"]:  # its own value may be another agent's default
            changed |= own.items()
        changes.append(tuple(sorted(changed)))
    numbers, distinct = pd.factorize(pd.Series(changes, dtype=object))
    rows = table.assign(configuration=numbers[listing]).iloc[np.argsort(listing, kind="stable")]

    # One run that is listed twice has the same scores in both places. Independent runs do not.
    point = groups(rows[["configuration", *dict.fromkeys(["game", across]), "seed", "iteration"]])
    overlaps, copies = pd.Series(point).duplicated(), pd.Series(groups(point, rows["score"])).duplicated()
    independent = (overlaps & ~copies).groupby(listing[rows.index]).transform("any").to_numpy()
    if independent.any():
        repeat = np.where(independent, listing[rows.index], -1)
        rows["seed"] = rows.groupby([repeat, "seed"]).ngroup()
    marked = {name for name, _ in defaults} if all(len(own) < 2 for own in swept) else set()
    return Configurations(rows[independent | ~overlaps.to_numpy()], [dict(pairs) for pairs in distinct], marked)
