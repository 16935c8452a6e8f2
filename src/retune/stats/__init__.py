"""Advice, THC, sensitivity, comparisons and interval estimates. Everything here takes the results table."""

from retune.stats.advice import advise
from retune.stats.aggregates import aggregates
from retune.stats.comparison import compare
from retune.stats.few_games import budget, tuning_loss
from retune.stats.report import rank_table, thc
from retune.stats.sensitivities import sensitivity

__all__ = ["advise", "aggregates", "budget", "compare", "rank_table", "sensitivity", "thc", "tuning_loss"]
