"""Where our runs lie among the published runs of the same agent, regime and game with default settings."""

import pandas as pd

from retune.errors import DataError
from retune.games import ATARI_100K, RANDOM_AND_HUMAN
from retune.results.normalise import scale_for
from retune.results.table import final_scores, further_columns, one_kind
from retune.stats.bootstrap import iqm

LEAST_MEAN_PERCENTILE = 25
MOST_AT_RANDOM = 1  # of six runs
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


def percentiles(table: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Each run's last score, and the share of the published runs below it at that step. A tie counts half."""
    pools = published[published["is_default"]].groupby(_POINT)["score"]
    rows = []
    for _, run in own_runs(table).sort_values("step").groupby("run").tail(1).sort_values(_POINT).iterrows():
        if (point := tuple(run[_POINT])) not in pools.groups:
            raise DataError("The published runs have no score for {} at {} in {} at step {:,}.".format(*point))
        pool, score, random = pools.get_group(point), run["score"], RANDOM_AND_HUMAN[run["game"]][0]
        percentile = 50 * ((pool < score).mean() + (pool <= score).mean())
        rows.append((*point, run["seed"], score, random, *pool.quantile([0.05, 0.5, 0.95]), len(pool), percentile))
    return pd.DataFrame(
        rows, columns=[*_POINT, "seed", "score", "random", "low", "median", "high", "runs", "percentile"]
    )


def verdict(ranked: pd.DataFrame) -> str:
    mean, at_random = ranked["percentile"].mean(), int((ranked["score"] <= ranked["random"]).sum())
    allowed = MOST_AT_RANDOM * len(ranked) // 6
    met = mean >= LEAST_MEAN_PERCENTILE and at_random <= allowed
    return (
        f"The bar is {'met' if met else 'not met'}: the mean percentile is {mean:.0f} "
        f"(at least {LEAST_MEAN_PERCENTILE}), and {at_random} of {len(ranked)} runs fail to beat random play "
        f"(at most {allowed})."
    )


def benchmark_iqm(table: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """For each agent with all 26 games: our final IQM, and the published range."""
    ours, theirs = (
        final_scores(rows) for rows in (own_runs(table).drop(columns="run"), published[published["is_default"]])
    )
    scale, rows = scale_for(theirs), []
    for (agent, regime), own in ours[ours["game"].isin(ATARI_100K)].groupby(["agent", "regime"]):
        if own["game"].nunique() == len(ATARI_100K):
            repeats = scale(theirs[(theirs["agent"] == agent) & (theirs["regime"] == regime)]).groupby("hyperparameter")
            known = repeats["score"].agg(lambda scores: iqm(scores.to_numpy()))
            rows.append(
                (agent, regime, len(own), iqm(scale(own)["score"].to_numpy()), known.min(), known.max(), len(known))
            )
    return pd.DataFrame(
        rows, columns=["agent", "regime", "runs", "iqm", "published_lowest", "published_highest", "repeats"]
    )
