"""IQM, mean, median and optimality gap over games, with rliable's stratified bootstrap."""

import numpy as np
import pandas as pd

from retune.notes import Kind, note_on
from retune.results.normalise import Reference
from retune.results.table import one_kind, ordered, ordered_groups, spelt_out
from retune.stats import bootstrap
from retune.stats.arrays import as_array
from retune.stats.gains import seeds_in
from retune.stats.study import Study

DRAWS = 2000


def aggregates(
    table: pd.DataFrame, *, reference: Reference = None, normalise: str = "auto", draws: int = DRAWS, seed: int = 0
) -> pd.DataFrame:
    """The four metrics of each value's normalised final scores, over the games that all of its sweep's values have."""
    study = Study(table, "game", reference, normalise)
    keys, rows = [*study.fixed, "hyperparameter"], []
    for key, sweep in ordered_groups(study.rows, keys):
        one_kind(sweep)
        sweep = shared_games(sweep, study.notes)
        if sweep.empty:
            continue
        scores, (values, games) = as_array(sweep, ["value", "game"])
        defaults = set(sweep.loc[sweep["is_default"], "value"])
        estimates = np.stack([bootstrap.estimates(scores, metric, draws, seed) for metric in bootstrap.METRICS], -1)
        for at, value in enumerate(values):
            for metric, numbers in zip(bootstrap.METRICS, estimates[:, at].T, strict=True):
                rows.append((*key, value, value in defaults, metric, *numbers, len(games), seeds_in(scores[at]).min()))
    columns = [*keys, "value", "is_default", "metric", "estimate", "low", "high", "games", "seeds"]
    return study.described(pd.DataFrame(rows, columns=columns))


def shared_games(sweep: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """An aggregate over other games than its rival's would say nothing, so only games with every value count."""
    shared = sweep.groupby("game")["value"].transform("nunique") == sweep["value"].nunique()
    name = spelt_out(sweep[["agent", "regime", "hyperparameter"]].iloc[0])
    notes += note_on(Kind.NOT_EVERY_VALUE, ordered(sweep["game"][~shared]), sweep=name)
    return sweep[shared]
