"""Everything that the site shows, as JSON: an index, and a part for each hyper-parameter and each game."""

import math
from typing import Any

import numpy as np
import pandas as pd

from retune.figures.curves import value_looks
from retune.results import About, published, summary
from retune.results.normalise import Reference, scale_for
from retune.results.table import (
    LONE,
    final_scores,
    further_columns,
    lower_is_better,
    noun_for,
    ordered,
    score_axis,
    setting_order,
    splitting_columns,
    time_axis,
)
from retune.site.first_page import first_page, where
from retune.site.marks import texts, track
from retune.stats.bootstrap import METRICS
from retune.stats.curves import aggregate_curves, game_curves
from retune.tables.labels import joined, span

_DASHES = {"-": "solid", "--": "dash", ":": "dot", "-.": "dashdot"}
_CREDIT = {
    "text": "Data: Obando-Ceron, Araújo, Courville and Castro (2024), “On the consistency of hyper-parameter "
    "selection in value-based deep reinforcement learning”, under the MIT licence.",
    "link": f"https://github.com/{published.REPOSITORY}",
}


def content(table: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> dict[str, Any]:
    finals, scale = final_scores(table), scale_for(table, reference, normalise)
    about, keys = About.of(finals), ["agent", "regime", *splitting_columns(finals)]
    names, games = ordered(finals["hyperparameter"].unique()), ordered(finals["game"].unique())
    look = {name: _looks(finals[finals["hyperparameter"] == name], at) for at, name in enumerate(names)}
    overall = aggregate_curves(scale(table), list(METRICS), draws=1000)
    direction = ". Lower is better" if lower_is_better(table) else ""
    per_game = _panels(game_curves(table), "game", keys, look, direction)
    aggregate = _panels(overall, "metric", keys, look, "")
    columns = ["game", *(name for name in ("agent", "regime", *further_columns(table)) if finals[name].nunique() > 1)]
    pages = [first_page(finals, across, keys, scale) for across in columns]
    notes = about.noting(*About.of(overall).notes, scale.note).notes
    index = {
        "source": about.source,
        "summary": summary(table, scale),
        "credit": _CREDIT if about.source == published.SOURCE else None,
        "notes": [getattr(note, "in_full", note) for note in notes],
        "score": score_axis(table),
        "scale": scale.name,
        "noun": noun_for(finals),
        "hyperparameters": names,
        "games": games,
        "metrics": list(METRICS),
        "menus": {name: _menu(finals, name) for name in keys},
        "reports": [page for page in pages if page["comparable"] or page["across"] == "game"],
    }
    parts: dict[str, Any] = {"index": index}
    for number, name in enumerate(names):
        parts[f"aggregate-{number}"] = [panel for panel in aggregate if panel["hyperparameter"] == name]
        parts[f"hyperparameter-{number}"] = [panel for panel in per_game if panel["hyperparameter"] == name]
    per_game.sort(key=lambda panel: names.index(panel["hyperparameter"]))
    for number, game in enumerate(games):
        parts[f"game-{number}"] = [panel for panel in per_game if panel["game"] == game]
    return parts


def _menu(finals: pd.DataFrame, column: str) -> dict[str, Any]:
    """A column's entries in order, and the one to show first: a parameter's default."""
    entries = [where({column: entry}, [column]).get(column) for entry in ordered(finals[column].unique())]
    defaults = finals.loc[(finals["hyperparameter"] == column) & finals["is_default"], "value"]
    return {"entries": list(filter(None, entries)), "first": defaults.iloc[0] if len(defaults) else None}


def _numbers(values: Any) -> list[float | None]:
    return [None if math.isnan(value) else float(f"{value:.6g}") for value in np.asarray(values, float).tolist()]


def _looks(sweep: pd.DataFrame, number: int) -> dict[str, dict[str, str]]:
    """Each value's colour and dashes, and the key by which a link hides it."""
    return {
        value: {"key": f"{number}.{at}", "colour": look["color"], "dash": _DASHES[look["linestyle"]]}
        for at, (value, look) in enumerate(value_looks(sweep).items())
    }


def _panels(
    curves: pd.DataFrame, by: str, keys: list[str], look: dict[str, Any], direction: str
) -> list[dict[str, Any]]:
    groups, panels = curves.groupby([*keys, "hyperparameter", by]).indices, []
    times, label = time_axis(curves)
    columns = {name: curves[name].to_numpy() for name in ("value", "is_default", "estimate", "low", "high", "seeds")}
    columns["x"] = times.to_numpy()
    for (*setting, name, entry), rows in sorted(groups.items(), key=lambda group: setting_order(group[0])):
        values = columns["value"][rows]
        series = [
            _series({name: column[rows[values == value]] for name, column in columns.items()}) | look[name][value]
            for value in ordered(values)
        ]
        ends = [np.array([one[name][-1] for name in ("estimate", "low", "high")], float).tolist() for one in series]
        mark = track(np.ravel(ends).tolist())
        for one, (estimate, low, high) in zip(series, ends, strict=True):
            one["marks"] = mark("band", low, high) + mark("point", estimate)
        seeds = columns["seeds"][rows]
        intervals = ", with 95% bootstrap intervals" if seeds.max() > 1 else ""
        panels.append(
            {
                "setting": joined(keys, setting) or "All runs",
                "hyperparameter": name,
                by: entry,
                "where": where(dict(zip(keys, setting, strict=True)), keys),
                "axis": label,
                "about": f"Final scores of {span(seeds, 'seed')}{intervals}{direction}",
                "series": series,
            }
        )
    return panels


def _series(curve: dict[str, np.ndarray]) -> dict[str, Any]:
    value, default = curve["value"][0], bool(curve["is_default"].any())
    return {
        "value": value,
        "name": f"{value} (default)" if default and value != LONE[1] else value,
        "default": default,
        "x": curve["x"].tolist(),
        "seeds": curve["seeds"].tolist(),
        "texts": texts(curve["estimate"], curve["low"], curve["high"]),
    } | {name: _numbers(curve[name]) for name in ("estimate", "low", "high")}
