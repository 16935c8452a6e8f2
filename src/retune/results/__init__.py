"""The results table, from the published runs, a runs folder, or a user's files and logs."""

from retune.results.attention import attention_runs
from retune.results.load import load
from retune.results.model import About
from retune.results.normalise import scale_for
from retune.results.published import LEFT_OUT, UnavailableError
from retune.results.stored import finished_runs
from retune.results.summary import summary
from retune.results.table import final_scores, lower_is_better, one_kind, select, splitting_columns

__all__ = [
    "LEFT_OUT",
    "About",
    "UnavailableError",
    "attention_runs",
    "final_scores",
    "finished_runs",
    "load",
    "lower_is_better",
    "one_kind",
    "scale_for",
    "select",
    "splitting_columns",
    "summary",
]
