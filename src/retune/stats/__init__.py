"""THC, what goes with it, and interval estimates. Everything here takes the results table."""

from retune.stats.aggregates import aggregates
from retune.stats.report import rank_table, thc

__all__ = ["aggregates", "rank_table", "thc"]
