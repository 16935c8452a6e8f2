"""Everything that the site shows, as JSON: an index, and a part for each hyper-parameter and each game."""

import json
from typing import Any

import numpy as np
import pandas as pd

from retune.figures.style import looks, titled
from retune.results import published, summary
from retune.results.normalise import Reference, scale_for
from retune.results.table import LONE, final_scores, further_columns, ordered, score_axis, splitting_columns, time_axis
from retune.spelling import in_order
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
    overall = aggregate_curves(scale(table), list(METRICS), draws=1000)
    per_game, aggregate = _panels(game_curves(table), "game", split), _panels(overall, "metric", split)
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
        "looks": [
            [[value, look["color"], _DASHES[look["linestyle"]]] for value, look in looks(values.unique()).items()]
            for values in (table["value"][table["hyperparameter"] == name] for name in names)
        ],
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
    return ", ".join(titled(column, row[column]) for column in columns if row[column] not in ("", "all")) or "All runs"


def _numbers(values: Any) -> list[float | None]:
    return [None if np.isnan(value) else float(f"{value:.6g}") for value in np.asarray(values, float)]


def _panels(curves: pd.DataFrame, by: str, split: list[str]) -> list[dict[str, Any]]:
    keys, panels = ["agent", "regime", *split, "hyperparameter", by], []
    times, label = time_axis(curves)
    curves = pd.DataFrame(curves).assign(time=times)  # without the attrs, which pandas would copy for every group
    for key, rows in curves.groupby(keys):
        described, x = dict(zip(keys, key, strict=True)), rows["time"]
        columns = {name: rows[name].to_numpy() for name in ("estimate", "low", "high", "seeds", "is_default")}
        series = [
            {"value": value, "default": bool(columns["is_default"][at].any()), "x": x.to_numpy()[at].tolist()}
            | {name: _numbers(columns[name][at]) for name in ("estimate", "low", "high", "seeds")}
            for value, at in sorted(rows.groupby("value").indices.items(), key=lambda item: in_order(item[0]))
        ]
        setting = _setting(described, keys[:-2])
        panels.append({"setting": setting, "hyperparameter": key[-2], by: key[-1], "axis": label, "series": series})
    return panels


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
            grid = own["rank"].to_numpy().reshape(len(settings), len(values)).tolist()
            entry["ranks"] = {
                "settings": [titled(across, name) for name in settings],
                "values": list(values),
                "grid": grid,
            }
        shown.append(entry)
    described = {"across": across, "guide": reading.below[0], "heads": heads, "rows": shown}
    return described | {
        "comparable": bool(report["thc"].notna().any()),
        "advice": _advice(finals, across, rows, shown, **scale),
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
