"""Everything that the site shows, as JSON: an index, and a part for each hyper-parameter and each game."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from retune.figures.curves import value_looks
from retune.figures.style import joined, span, titled
from retune.results import published, summary
from retune.results.normalise import Reference, scale_for
from retune.results.table import (
    LONE,
    final_scores,
    further_columns,
    ordered,
    score_axis,
    setting_order,
    splitting_columns,
    time_axis,
)
from retune.site.marks import rank_cells, texts, track
from retune.stats import advise, rank_table, thc
from retune.stats.bootstrap import METRICS
from retune.stats.curves import aggregate_curves, game_curves
from retune.stats.report import held_fixed
from retune.stats.text import advice_reading, thc_reading

_DASHES = {"-": "solid", "--": "dash", ":": "dot", "-.": "dashdot"}
_CREDIT = {
    "text": "Data: Obando-Ceron, Araújo, Courville and Castro (2024), “On the consistency of hyper-parameter "
    "selection in value-based deep reinforcement learning”, under the MIT licence.",
    "link": f"https://github.com/{published.REPOSITORY}",
}


def content(table: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> dict[str, Any]:
    finals, split = final_scores(table), splitting_columns(table)
    scale = scale_for(finals, reference, normalise)
    names, games = ordered(table["hyperparameter"].unique()), ordered(table["game"].unique())
    look = {
        name: _looks(table.loc[table["hyperparameter"] == name, ["value", "is_default"]], at)
        for at, name in enumerate(names)
    }
    overall = aggregate_curves(scale(table), list(METRICS), draws=1000)
    per_game, aggregate = _panels(game_curves(table), "game", split, look), _panels(overall, "metric", split, look)
    columns = ["game", "agent", "regime", *further_columns(table)]
    reports = {
        across: _report(finals, across, reference=reference, normalise=normalise)
        for across in columns
        if table[across].nunique() > 1 or across == "game"
    }
    index = {
        "source": table.attrs["source"],
        "summary": summary(table, reference, normalise),
        "credit": _CREDIT if table.attrs["source"] == published.SOURCE else None,
        "notes": list(dict.fromkeys([*finals.attrs["notes"], *overall.attrs["notes"], scale.note])),
        "score": score_axis(table),
        "scale": scale.name,
        "hyperparameters": names,
        "games": games,
        "metrics": list(METRICS),
        "reports": [report for across, report in reports.items() if report["comparable"] or across == "game"],
    }
    parts: dict[str, Any] = {"index": index}
    for number, name in enumerate(names):
        parts[f"aggregate-{number}"] = [panel for panel in aggregate if panel["hyperparameter"] == name]
        parts[f"hyperparameter-{number}"] = [panel for panel in per_game if panel["hyperparameter"] == name]
    for number, game in enumerate(games):
        parts[f"game-{number}"] = [panel for panel in per_game if panel["game"] == game]
    return parts


def _setting(row: dict[str, Any], columns: list[str]) -> str:
    return joined(columns, map(row.get, columns)) or "All runs"


def _numbers(values: Any) -> list[float | None]:
    return [None if math.isnan(value) else float(f"{value:.6g}") for value in np.asarray(values, float).tolist()]


def _looks(sweep: pd.DataFrame, number: int) -> dict[str, dict[str, str]]:
    """Each value's colour and dashes, and the key by which a link hides it."""
    return {
        value: {"key": f"{number}.{at}", "colour": look["color"], "dash": _DASHES[look["linestyle"]]}
        for at, (value, look) in enumerate(value_looks(sweep).items())
    }


def _panels(curves: pd.DataFrame, by: str, split: list[str], look: dict[str, Any]) -> list[dict[str, Any]]:
    keys, panels = ["agent", "regime", *split, "hyperparameter", by], []
    times, label = time_axis(curves)
    columns = {name: curves[name].to_numpy() for name in ("value", "is_default", "estimate", "low", "high", "seeds")}
    columns["x"] = times.to_numpy()
    for key, rows in sorted(curves.groupby(keys).indices.items(), key=lambda group: setting_order(group[0])):
        values, largest = columns["value"][rows], np.abs(columns["estimate"][rows]).max()
        series = [
            _series({name: column[rows[values == value]] for name, column in columns.items()}, largest)
            | look[key[-2]][value]
            for value in ordered(values)
        ]
        ends = [np.array([one[name][-1] for name in ("estimate", "low", "high")], float).tolist() for one in series]
        mark = track(np.ravel(ends).tolist())
        for one, (estimate, low, high) in zip(series, ends, strict=True):
            one["marks"] = mark("band", low, high) + mark("point", estimate)
        seeds = columns["seeds"][rows]
        about = f"Final scores of {span(seeds, 'seed')}" + ", with 95% bootstrap intervals" * int(seeds.max() > 1)
        named = {
            "setting": _setting(dict(zip(keys, key, strict=True)), keys[:-2]),
            "hyperparameter": key[-2],
            by: key[-1],
        }
        panels.append(named | {"axis": label, "about": about, "series": series})
    return panels


def _series(curve: dict[str, np.ndarray], largest: float) -> dict[str, Any]:
    value, default = curve["value"][0], bool(curve["is_default"].any())
    return {
        "value": value,
        "name": value + " (default)" * (default and value != LONE[1]),
        "default": default,
        "x": curve["x"].tolist(),
        "seeds": curve["seeds"].tolist(),
        "texts": texts(curve["estimate"], curve["low"], curve["high"], largest),
    } | {name: _numbers(curve[name]) for name in ("estimate", "low", "high")}


def _report(finals: pd.DataFrame, across: str, **scale: Any) -> dict[str, Any]:
    report, ranks = thc(finals, across, **scale), rank_table(finals, across, **scale)
    fixed = held_fixed(report)
    telling = [column for column in fixed if column in ("agent", "regime", *splitting_columns(finals))]
    behind = dict(iter(ranks.groupby([*fixed, "hyperparameter"])))
    rows = json.loads(report.to_json(orient="records", double_precision=6))
    reading, shown = thc_reading(report), []
    heads = list(reading.table.loc[:, "hyperparameter":])
    for row, cells in zip(rows, reading.table[heads].to_numpy().tolist(), strict=True):
        entry = {name: row[name] for name in report.columns[len(fixed) :]} | {
            "setting": _setting(row, telling),
            "cells": cells,
        }
        if (own := behind.get(tuple(row[column] for column in (*fixed, "hyperparameter")))) is not None:
            settings, values = own[across].unique(), own["value"].unique()
            grid = own["rank"].to_numpy().reshape(len(settings), len(values))
            entry["ranks"] = {
                "settings": [titled(across, name) or name for name in settings],
                "values": list(values),
                "grid": rank_cells(grid),
            }
        shown.append(entry)
    for setting in {entry["setting"] for entry in shown if "ranks" in entry}:
        _add_bars([entry for entry in shown if entry["setting"] == setting and "ranks" in entry], heads)
    described = {"across": across, "guide": reading.below[0], "heads": heads, "rows": shown}
    return described | {
        "comparable": bool(report["thc"].notna().any()),
        "advice": _advice(finals, across, rows, shown, **scale),
    }


def _add_bars(entries: list[dict[str, Any]], heads: list[str]) -> None:
    """Each bar has the text of its cell in the table."""
    numbers = pd.DataFrame(entries)[["cost", "cost_low", "cost_high", "thc", "noise_95"]].astype(float)
    costs, scores = track([0, *numbers.iloc[:, :3].to_numpy().ravel()]), track([0, 1])
    for entry, (cost, low, high, score, floor) in zip(entries, numbers.to_numpy().tolist(), strict=True):
        cells = dict(zip(heads, entry["cells"], strict=True))
        entry["bars"] = {
            "cost": {"marks": costs("bar", 0, cost) + costs("whisker", low, high), "text": cells["cost"]},
            "thc": {"marks": scores("bar", 0, score) + scores("tick", floor), "text": cells["THC"]},
        }


def _advice(
    finals: pd.DataFrame, across: str, rows: list[dict[str, Any]], shown: list[dict[str, Any]], **scale: Any
) -> dict[str, Any]:
    """The verdicts that go with each of a THC report's settings. In a grid, many settings share theirs."""
    if set(finals["hyperparameter"]) <= {LONE[0], across}:
        return {"heads": [], "rows": [], "settings": [], "guide": ""}
    advice = advise(finals, across, **scale)
    reading, fixed = advice_reading(advice), held_fixed(advice)
    table = reading.table.loc[:, "hyperparameter":"IQM"]
    places = advice.groupby(fixed).indices
    keys = {entry["setting"]: tuple(row[name] for name in fixed) for row, entry in zip(rows, shown, strict=True)}
    return {
        "heads": list(table),
        "rows": [
            {"cells": cells, "sentence": said}
            for cells, said in zip(table.to_numpy().tolist(), advice["advice"], strict=True)
        ],
        "settings": [
            [setting, np.asarray(places.get(key if len(key) > 1 else key[0], []), int).tolist()]
            for setting, key in keys.items()
        ],
        "guide": " ".join(reading.below),
    }
