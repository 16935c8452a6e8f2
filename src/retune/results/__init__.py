"""The results table, from the published runs, a runs folder, or a user's files and logs."""

from retune.results.sources import load
from retune.results.summary import summary
from retune.results.table import final_scores, select

__all__ = ["final_scores", "load", "select", "summary"]
