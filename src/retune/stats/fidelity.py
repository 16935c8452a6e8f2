"""Where our runs lie among the published runs of the same agent, regime and game with default settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import kstest

from retune.errors import DataError
from retune.games import ATARI_100K, RANDOM_AND_HUMAN
from retune.results.normalise import scale_for
from retune.results.table import final_scores, further_columns, one_kind
from retune.spelling import in_order
from retune.stats.bootstrap import iqm

FIRST_STEP, FIRST_RUNS = 10_000, 2 * len(ATARI_100K)  # the bar is for the first iteration of both agents in every game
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
    keys = ["agent", "regime", "game", "seed", "hyperparameter", "value", *further_columns(rows)]
    rows = rows.assign(run=rows.groupby(keys).ngroup())
    # A run that is listed under several hyper-parameters has the same curve under each.
    curves = rows.groupby("run").agg({"agent": "first", "game": "first", "seed": "first", "score": tuple})
    return rows[rows["run"].isin(curves.drop_duplicates().index)]


def _percentiles(scores: np.ndarray, pool: np.ndarray) -> np.ndarray:
    return 50 * ((pool < scores[:, None]).mean(1) + (pool <= scores[:, None]).mean(1))


def percentiles(table: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Each run's last score, and the share of the published runs below it at that step. A tie counts half."""
    pools = published[published["is_default"]].groupby(_POINT)["score"]
    rows = []
    for _, run in own_runs(table).sort_values("step").groupby("run").tail(1).sort_values(_POINT).iterrows():
        if (point := tuple(run[_POINT])) not in pools.groups:
            raise DataError("The published runs have no score for {} at {} in {} at step {:,}.".format(*point))
        pool, score, random = pools.get_group(point), run["score"], RANDOM_AND_HUMAN[run["game"]][0]
        percentile = _percentiles(np.array([score]), pool.to_numpy())[0]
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
        outside = int(((percentiles < 5) | (percentiles > 95)).sum())
        return cls(float(percentiles.mean()), outside, float(kstest(percentiles / 100, "uniform").pvalue))

    @property
    def meets_bar(self) -> bool:
        centred = MEAN_PERCENTILE[0] <= self.mean <= MEAN_PERCENTILE[1]
        return centred and self.outside <= MOST_OUTSIDE and self.p >= LEAST_P


def verdict(ranked: pd.DataFrame) -> str:
    """On runs of the first iteration. Any other list than both agents in every game gets its figures and no verdict."""
    spread = Spread.of(ranked["percentile"].to_numpy())
    whole = len(ranked) == len(ranked.drop_duplicates(["agent", "game"])) == FIRST_RUNS
    said = f"The bar is {'met' if spread.meets_bar else 'not met'}"
    return (
        f"{said if whole else f'The bar is for {FIRST_RUNS} runs, and these {len(ranked)} give no verdict'}: the mean "
        f"percentile is {spread.mean:.0f}, {spread.outside} of {len(ranked)} lie outside the published 5 to 95%, and "
        f"the Kolmogorov-Smirnov test gives p = {spread.p:.2g}."
    )


def detection_rates(published: pd.DataFrame) -> pd.DataFrame:
    """For each setting that both agents have: in how many of its seeds do its 52 runs fail the bar?

    A repeat of the default is ranked among the other repeats.
    """
    rows = published[(published["regime"] == "100k") & (published["step"] == FIRST_STEP)].copy()
    rows.attrs, ranks = {}, pd.Series(np.nan, rows.index)
    for _, cell in rows.groupby(["agent", "game"]):
        scores, names, default = (cell[column].to_numpy() for column in ("score", "hyperparameter", "is_default"))
        found = _percentiles(scores, scores[default])
        for name in set(names[default]):
            own = default & (names == name)
            found[own] = _percentiles(scores[own], scores[default & ~own])
        ranks[cell.index] = found
    rows["value"] = rows["value"].mask(rows["is_default"], "default")  # the agents' defaults may differ
    setting = ["hyperparameter", "value", "is_default"]
    trials = [
        (*key[:3], not Spread.of(own.to_numpy()).meets_bar)
        for key, own in ranks.groupby([rows[column] for column in (*setting, "seed")])
        if len(own) == FIRST_RUNS
    ]
    failures = pd.DataFrame(trials, columns=[*setting, "failed"]).groupby(setting)["failed"]
    rates = failures.agg(failed="sum", trials="size").reset_index()
    return rates.sort_values("value", key=lambda values: values.map(in_order), ignore_index=True)


def benchmark_iqm(table: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """For each agent with whole runs in all 26 games: our final IQM, and the published range."""
    ours, theirs = (
        final_scores(rows) for rows in (own_runs(table).drop(columns="run"), published[published["is_default"]])
    )
    scale, rows = scale_for(theirs), []
    for (agent, regime), own in ours[ours["game"].isin(ATARI_100K)].groupby(["agent", "regime"]):
        own = own[own["step"] == theirs["step"].max()]
        if own["game"].nunique() == len(ATARI_100K):
            repeats = scale(theirs[(theirs["agent"] == agent) & (theirs["regime"] == regime)]).groupby("hyperparameter")
            known = repeats["score"].agg(lambda scores: iqm(scores.to_numpy()))
            rows.append(
                (agent, regime, len(own), iqm(scale(own)["score"].to_numpy()), known.min(), known.max(), len(known))
            )
    return pd.DataFrame(
        rows, columns=["agent", "regime", "runs", "iqm", "published_lowest", "published_highest", "repeats"]
    )
