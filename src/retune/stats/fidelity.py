"""Where our runs lie among the published runs of the same agent, regime and game with default settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.games import RANDOM_AND_HUMAN
from retune.results.configurations import configurations
from retune.results.model import About
from retune.results.table import further_columns, one_kind

MEAN_PERCENTILE, MOST_OUTSIDE, LEAST_P = (40, 60), 11, 0.01
_POINT = ["agent", "regime", "game", "step"]


def published_band(published: pd.DataFrame) -> pd.DataFrame:
    """The 5th, 50th and 95th percentile of the default's runs. Every sweep trained its own, so there are about 100."""
    scores = published[published["is_default"]].groupby(_POINT)["score"]
    band = scores.quantile([0.05, 0.5, 0.95]).unstack().set_axis(["low", "median", "high"], axis=1)
    return band.assign(runs=scores.size()).reset_index()


def own_runs(table: pd.DataFrame) -> pd.DataFrame:
    """The value agents' runs of a table, each once, with a number for each in `run`."""
    rows = table[table["agent"].isin(["der", "drq_eps"])]
    if rows.empty:
        raise DataError("These results have no runs of DER or DrQ(ε).")
    if one_kind(rows) == "evaluation":
        raise DataError("The published scores are training returns, and cannot be compared with evaluation returns.")
    further = further_columns(rows)
    parts = [configurations(own, further, About.of(table).held).rows for _, own in rows.groupby(["agent", "regime"])]
    rows = pd.concat(parts, ignore_index=True)
    run = rows.groupby(["agent", "regime", "game", "seed", "configuration"]).ngroup()
    return About.of(table).on(rows.drop(columns="configuration").assign(run=run))


def percentile_among(scores: np.ndarray, pool: np.ndarray) -> np.ndarray:
    return 50 * ((pool < scores[:, None]).mean(1) + (pool <= scores[:, None]).mean(1))


def percentiles(table: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Each run's last score, and the share of the published runs below it at that step. A tie counts half."""
    pools = published[published["is_default"]].groupby(_POINT)["score"]
    rows = []
    for _, run in own_runs(table).sort_values("step").groupby("run").tail(1).sort_values(_POINT).iterrows():
        if (point := tuple(run[_POINT])) not in pools.groups:
            raise DataError("The published runs have no score for {} at {} in {} at step {:,}.".format(*point))
        pool, score, random = pools.get_group(point), run["score"], RANDOM_AND_HUMAN[run["game"]][0]
        percentile = percentile_among(np.array([score]), pool.to_numpy())[0]
        rows.append((*point, run["seed"], score, random, *pool.quantile([0.05, 0.5, 0.95]), len(pool), percentile))
    return pd.DataFrame(
        rows, columns=[*_POINT, "seed", "score", "random", "low", "median", "high", "runs", "percentile"]
    )


class Spread(NamedTuple):
    mean: float
    outside: int  # the published 5 to 95%
    p: float  # of a Kolmogorov-Smirnov test against an even spread

    @classmethod
    def of(cls, percentiles: np.ndarray) -> "Spread":
        from scipy.stats import kstest  # takes most of a second to load

        outside = int(((percentiles < 5) | (percentiles > 95)).sum())
        return cls(float(percentiles.mean()), outside, float(kstest(percentiles / 100, "uniform").pvalue))

    @property
    def meets_bar(self) -> bool:
        centred = MEAN_PERCENTILE[0] <= self.mean <= MEAN_PERCENTILE[1]
        return centred and self.outside <= MOST_OUTSIDE and self.p >= LEAST_P
