"""One hyper-parameter's scores, for each combination of the others, as the gains take them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from retune.results.table import ordered
from retune.spelling import number
from retune.stats.arrays import ScoreArray, score_array
from retune.stats.gains import Gains, gains, mean_of, seeds_in
from retune.stats.study import Study


def price_of(changes: np.ndarray, min_gain: float) -> np.ndarray:
    """Each change from the default, after the first, must pay for itself. So an inert parameter keeps its default."""
    return min_gain * np.maximum(changes - 1, 0)


def edge_of(values: list[str], best: int, least: int) -> str:
    """Whether the best is the lowest or the highest of at least so many numbers. Nothing lies below 0."""
    numbers = [at for at, value in enumerate(values) if number(value) is not None]
    if len(numbers) < least or values[best] == "0":
        return ""
    return {numbers[0]: "lowest", numbers[-1]: "highest"}.get(best, "")


@dataclass(frozen=True)
class Grid:
    array: ScoreArray  # whose values are whole configurations
    values: list[str]
    positions: np.ndarray  # [others, values]: of each configuration in the array, or -1 if it was not run
    defaults: np.ndarray | None  # [settings]: the position of each one's default value, if all have one
    price: np.ndarray  # [others, values]
    returns: pd.DataFrame  # the mean raw score of each setting and configuration, also of those left out of the array

    @classmethod
    def of(cls, runs: pd.DataFrame, study: Study, min_gain: float, least_settings: int = 2) -> Self:
        others = [name for name in study.others if runs[name].nunique() > 1]
        line = pd.Series("", runs.index)
        for name in others:
            line += f" {name}=" + runs[name]
        runs = runs.assign(line=line, own=runs["value"], value=runs["value"] + line)
        usual = study.rows[study.rows["is_default"] & study.rows["agent"].isin(runs["agent"].unique())]
        usual = usual.groupby("hyperparameter")["value"].unique()
        changes = sum(~runs[name].isin(usual[name]) for name in others if name in usual)
        if runs["is_default"].any():
            changes += ~runs["is_default"]
        runs = runs.assign(changes=changes)
        array = score_array(runs.assign(is_default=runs["is_default"] & (changes == 0)), study.across, least_settings)

        kept = runs.groupby("value").agg({"line": "first", "own": "first", "changes": "min"}).loc[array.values]
        lines, values = ordered(kept["line"]), ordered(kept["own"])
        positions = np.full((len(lines), len(values)), -1)
        positions[kept["line"].map(lines.index), kept["own"].map(values.index)] = np.arange(len(kept))
        marked = runs[runs["is_default"]].groupby(study.across)["own"].unique()
        own = [marked.get(setting, []) for setting in array.settings]
        defaults = None
        if all(len(default) == 1 and default[0] in values for default in own):
            defaults = np.array([values.index(default[0]) for default in own])
        price = price_of(kept["changes"].to_numpy()[positions], min_gain)
        return cls(
            array, values, positions, defaults, price, runs.pivot_table("raw", study.across, "value", dropna=False)
        )

    @property
    def scores(self) -> np.ndarray:
        """[settings, others, values, seeds]"""
        return np.where(self.positions[..., None] >= 0, self.array.by_seed[:, self.positions], np.nan)

    @property
    def fewest_runs(self) -> int:
        """Of any value, in all the settings and with all the others."""
        runs = seeds_in(self.array.scores).sum((0, 2))
        return int(np.where(self.positions >= 0, runs[self.positions], 0).sum(0).min())

    def priced(self, price: np.ndarray) -> Self:
        return replace(self, price=price)

    def gains(self, seed: int) -> Gains:
        return gains(self.scores, self.defaults, price=self.price, same_seeds=self.array.same_seeds, seed=seed)

    def best(self, setting: int | None = None) -> tuple[int, int]:
        """The position of the best configuration on all seeds: in one setting, or in all together."""
        merit = mean_of(self.scores, absent=-np.inf) - self.price
        chosen = merit.mean(0) if setting is None else merit[setting]
        line, value = np.unravel_index(chosen.argmax(), chosen.shape)
        return int(line), int(value)

    def mean_return(self, setting: int, line: int, value: int) -> float:
        if self.positions[line, value] < 0:
            return np.nan
        return self.returns.at[self.array.settings[setting], self.array.values[self.positions[line, value]]]

    def ran_everywhere(self, line: int, value: int) -> bool:
        """Also in the settings that were left out for their gaps."""
        left_out = self.returns.drop(self.array.settings)
        return bool(left_out[self.array.values[self.positions[line, value]]].notna().all())
