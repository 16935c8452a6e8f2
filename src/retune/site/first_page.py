"""The site's first page, across one column: the advice, and the THC with the ranks behind it."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from retune.errors import DataError
from retune.results import About
from retune.results.normalise import Scale
from retune.results.table import PLACEHOLDERS
from retune.site.marks import rank_cells, track
from retune.stats import rank_table, recommend, thc
from retune.tables.advice import configuration_report, lead, verdict_report
from retune.tables.analyses import thc_report
from retune.tables.labels import held_fixed, titled


def where(row: Mapping[str, Any], columns: list[str]) -> dict[str, str]:
    """The entries that the page's menus choose a row by. It is shown for any entry of a column that it lacks."""
    entries = {name: row[name] for name in columns if row.get(name, "") not in PLACEHOLDERS}
    return entries | {"agent": titled("agent", entries["agent"])} if "agent" in entries else entries


def _records(result: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(result.to_json(orient="records", double_precision=6))


def first_page(finals: pd.DataFrame, across: str, keys: list[str], scale: Scale) -> dict[str, Any]:
    result, ranks = thc(finals, across, reference=scale), rank_table(finals, across, reference=scale)
    fixed, report, rows = held_fixed(result), thc_report(result), []
    behind = dict(iter(ranks.groupby([*fixed, "hyperparameter"])))
    table = report.table.loc[:, "hyperparameter":]
    for numbers, cells in zip(_records(result), table.to_numpy().tolist(), strict=True):
        row = {"hyperparameter": numbers["hyperparameter"], "where": where(numbers, keys), "cells": cells}
        row["numbers"] = numbers
        if (own := behind.get(tuple(numbers[column] for column in (*fixed, "hyperparameter")))) is not None:
            settings, values = own[across].unique(), own["value"].unique()
            row["ranks"] = {
                "settings": [titled(across, name) or name for name in settings],
                "values": list(values),
                "grid": rank_cells(own["rank"].to_numpy().reshape(len(settings), len(values))),
            }
        rows.append(row)
    for agent in {(row["where"].get("agent"), row["where"].get("regime")) for row in rows if "ranks" in row}:
        alike = [
            row for row in rows if "ranks" in row and (row["where"].get("agent"), row["where"].get("regime")) == agent
        ]
        _add_bars(alike, list(table))
    return {
        "across": across,
        "noun": About.of(result).asked["noun"],
        "guide": report.below[0],
        "heads": list(table),
        "rows": rows,
        "comparable": bool(result["thc"].notna().any()),
        "advice": _advice(finals, across, keys, scale),
    }


def _add_bars(entries: list[dict[str, Any]], heads: list[str]) -> None:
    """Each bar has the text of its cell in the table."""
    numbers = pd.DataFrame([entry["numbers"] for entry in entries])[
        ["cost", "cost_low", "cost_high", "thc", "noise_95"]
    ].astype(float)
    costs, scores = track([0, *numbers.iloc[:, :3].to_numpy().ravel()]), track([0, 1])
    for entry, (cost, low, high, score, floor) in zip(entries, numbers.to_numpy().tolist(), strict=True):
        cells = dict(zip(heads, entry["cells"], strict=True))
        entry["bars"] = {
            "cost": {"marks": costs("bar", 0, cost) + costs("whisker", low, high), "text": cells["cost"]},
            "thc": {"marks": scores("bar", 0, score) + scores("tick", floor), "text": cells["THC"]},
        }


def _advice(finals: pd.DataFrame, across: str, keys: list[str], scale: Scale) -> dict[str, Any]:
    try:
        configurations, verdicts = recommend(finals, across, reference=scale)
    except DataError as error:  # no hyper-parameter varies
        return {"leads": [], "rows": [], "guide": str(error)}
    leads = []
    for _, own in configurations.groupby(held_fixed(verdicts), sort=False):
        returns = configuration_report(own)
        table = returns.table.drop(columns="", errors="ignore")
        leads.append(
            {
                "where": where(own.iloc[0].to_dict(), keys),
                "sentence": lead(own),
                "heads": list(table),
                "rows": [{"cells": cells} for cells in table.to_numpy().tolist()],
                "guide": returns.below[0],
            }
        )
    report = verdict_report(verdicts)
    table = report.table.loc[:, "hyperparameter":"seeds"]
    rows = [
        {"hyperparameter": numbers["hyperparameter"], "where": where(numbers, keys), "cells": cells, "numbers": numbers}
        for numbers, cells in zip(_records(verdicts), table.to_numpy().tolist(), strict=True)
    ]
    return {"leads": leads, "heads": list(table), "rows": rows, "guide": " ".join(report.below)}
