"""Advice, THC, sensitivity, comparisons and interval estimates. Everything here takes the results table."""

from retune.stats.advice import advise, recommend
from retune.stats.aggregates import aggregates
from retune.stats.attention import redundancy
from retune.stats.compare import aggregate, compare, estimates
from retune.stats.entrants import benchmarks
from retune.stats.few_games import budget, tuning_loss
from retune.stats.fidelity import Spread, own_runs, percentile_among, percentiles
from retune.stats.gains import gains
from retune.stats.ranks import interval_ranks, thc_score
from retune.stats.returns import summarise
from retune.stats.search_advice import effects
from retune.stats.sensitivity import sensitivity
from retune.stats.thc import rank_table, thc
from retune.stats.verdicts import Verdict, above_zero, all_above_zero, below, contrast

__all__ = [
    "Spread", "Verdict", "above_zero", "advise", "aggregate", "aggregates", "all_above_zero", "below", "benchmarks",
    "budget", "compare", "contrast", "effects", "estimates", "gains", "interval_ranks", "own_runs",
    "percentile_among", "percentiles", "rank_table", "recommend", "redundancy", "sensitivity", "summarise", "thc",
    "thc_score", "tuning_loss",
]  # fmt: skip
