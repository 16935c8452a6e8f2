"""The verdicts on a search's hyper-parameters, and the curves behind them."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from retune.results.normalise import Reference
from retune.results.table import TOGETHER
from retune.spelling import number
from retune.stats.arrays import IncomparableError
from retune.stats.failures import count_failures
from retune.stats.gains import MIN_GAIN
from retune.stats.grid import edge_of
from retune.stats.search import Axis, Effect, Search
from retune.stats.study import Study
from retune.tables.advice import search_sentence


def search_verdicts(search: Search, noun: str) -> list[dict[str, Any]]:
    rows = [_row(effect, search, noun) for effect in search.effects]
    advised = [row["best"] if row["verdict"] in ("retune", "change", "use") else row["default"] for row in rows]
    pairs = [f"{row['hyperparameter']}={value or row['best']}" for row, value in zip(rows, advised, strict=True)]
    return [row | {"everywhere": ", ".join(pairs)} for row in rows]


def _verdict(effect: Effect, min_gain: float) -> str:
    if effect.retune.clear(min_gain):
        return "retune"
    if effect.once.clear(min_gain):
        return "use" if effect.axis.default is None else "change"
    return "keep" if max(effect.most_once, effect.most_retune) < min_gain else "unknown"


def _row(effect: Effect, search: Search, noun: str) -> dict[str, Any]:
    axis, verdict = effect.axis, _verdict(effect, search.min_gain)
    row: dict[str, Any] = {
        "hyperparameter": axis.name,
        "verdict": verdict,
        "default": "" if axis.default is None else axis.values[axis.default],
        "best": axis.values[effect.best],
        **effect.once.columns("gain_once"),
        **effect.retune.columns("gain_retune"),
        "settings": len(search.settings),
        "seeds": search.points["seeds"].min(),
        "range": _ranges(axis, effect.good),
        "retune_in": "",
        "edge": "",
    }
    # A fit that finds no effect has no doubt of that, so the upper ends come from one that allows for an effect.
    row["gain_once_high"] = np.maximum(row["gain_once_high"], effect.most_once)
    row["gain_retune_high"] = np.maximum(row["gain_retune_high"], effect.most_retune)
    if verdict == "retune":
        own = zip(search.settings, effect.good_in, strict=True)
        row["retune_in"] = "; ".join(f"{_ranges(axis, good)} in {setting}" for setting, good in own)
    if verdict in ("retune", "change", "use"):
        row["edge"] = edge_of(axis.values, effect.best, least=3)
    return row | {"advice": search_sentence(row, noun)}


def _ranges(axis: Axis, good: np.ndarray) -> str:
    """Such as `0.1 to 0.3`, or `relu or tanh`."""
    spans = []
    words = [value if number(value) is None else None for value in axis.values]  # a word never joins a span
    for (is_good, _), own in itertools.groupby(range(len(good)), lambda at: (good[at], words[at])):
        first, *others = (axis.values[at] for at in own)
        if is_good:
            spans.append(f"{first} to {others[-1]}" if others else first)
    return " or ".join(spans)


def effects(
    table: pd.DataFrame,
    across: str = "game",
    *,
    min_gain: float = MIN_GAIN,
    reference: Reference = None,
    normalise: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """A search's curves: the score at each `value` of each hyper-parameter in each `setting`, less the best there.

    `low` and `high` are a 95% band, and `good` marks the range to use. Runs that are no search give no rows.
    """
    study, rows = Study(table, across, reference, normalise, over_grid=True), []
    count_failures(study)
    for key, runs in study.comparisons():
        if key["hyperparameter"] != TOGETHER:
            continue
        try:
            search = Search.of(runs, study, min_gain, seed)
        except IncomparableError:
            continue
        for effect in search.effects:
            loss = effect.mean - effect.mean.max(1, keepdims=True)
            for (s, at), score in np.ndenumerate(loss):
                where = {"hyperparameter": effect.axis.name, "setting": search.settings[s], "scale": effect.axis.scale}
                band = {"low": score - effect.radius[s, at], "high": score + effect.radius[s, at]}
                point = {"value": effect.axis.values[at], "score": score, **band, "good": effect.good_in[s, at]}
                rows.append(key | where | point | {"is_default": at == effect.axis.default})
    return study.described(pd.DataFrame(rows))
