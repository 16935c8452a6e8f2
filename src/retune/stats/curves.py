"""Learning curves with 95% bands, for a game or over all of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from retune.games import atari_name
from retune.results.model import About
from retune.results.table import complete_runs, further_columns, one_kind
from retune.stats import bootstrap
from retune.stats.aggregates import shared_games
from retune.stats.arrays import as_array


def _sweep_keys(table: pd.DataFrame) -> list[str]:
    one_kind(table)
    return ["agent", "regime", *further_columns(table), "hyperparameter"]


def game_curves(table: pd.DataFrame) -> pd.DataFrame:
    """Each value's mean score in each game and iteration, with its bootstrap interval over the seeds."""
    table = complete_runs(table)
    rows = table.sort_values("seed", kind="stable")
    cells = rows.groupby([*_sweep_keys(table), "value", "game", "iteration"])
    curves = cells.agg(step=("step", "max"), is_default=("is_default", "max"), seeds=("score", "size")).reset_index()
    scores = np.full((len(curves), curves["seeds"].max()), np.nan)
    scores[cells.ngroup(), cells.cumcount()] = rows["score"]
    curves["estimate"], curves["low"], curves["high"] = bootstrap.mean_estimates(scores)
    return About.of(table).on(curves)


def aggregate_curves(normalised: pd.DataFrame, metrics: Sequence[str] = ("IQM",), draws: int = 2000) -> pd.DataFrame:
    """Each value's metrics over the games, at each iteration that all of those games reached."""
    normalised = complete_runs(normalised)
    keys, parts, notes = _sweep_keys(normalised), [], list[str]()
    for key, sweep in normalised.groupby(keys):
        for value, rows in shared_games(sweep, notes).groupby("value"):
            scores, (iterations, games) = as_array(rows, ["iteration", "game"])
            seeds = (~np.isnan(scores)).sum(-1).min(-1)
            described = dict(zip(keys, key, strict=True)) | {
                "value": value,
                "is_default": rows["is_default"].any(),
                "iteration": iterations,
                "step": rows.groupby("iteration")["step"].max().array,
                "games": len(games),
                "seeds": seeds,
            }
            for metric in metrics:
                numbers = dict(
                    zip(("estimate", "low", "high"), bootstrap.estimates(scores, metric, draws), strict=True)
                )
                parts.append(pd.DataFrame(described | {"metric": metric} | numbers)[seeds > 0])
    columns = [*keys, "value", "is_default", "iteration", "step", "games", "seeds", "metric", "estimate", "low", "high"]
    curves = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
    atari = all(map(atari_name, normalised["game"].unique()))
    return About.of(normalised).noting(*notes, atari=atari).on(curves)
