"""`report`: all that a user's own notebook or script needs in order to be swept."""

import json
import math
import os
from pathlib import Path

from retune.errors import DataError

RUN_FOLDER = "RETUNE_RUN"  # a sweep sets this for its kernel, and marks the run as done once the notebook is saved
REPORTS = "reports.jsonl"


def report(*, step: int, score: float | None = None, **metrics: float) -> None:
    """Record the score so far, such as the mean return of recent episodes, and any other numbers.

    The last score is the run's final one. Outside a sweep, the numbers are checked and nothing is stored.
    """
    try:
        point = {name: float(number) for name, number in {"score": score, **metrics}.items() if number is not None}
        whole = step >= 0 and step == int(step)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"report takes one number for each name: {error}") from None
    if not whole:
        raise DataError(f"report: the step is {step}. It must be a whole number, from 0.")
    if folder := os.environ.get(RUN_FOLDER):
        with Path(folder, REPORTS).open("a", encoding="utf-8") as file:
            print(json.dumps({"step": int(step)} | point), file=file)
    if not math.isfinite(point.get("score", 0)):
        raise DataError(f"report: the score at step {step:,} is {score}. A score must be finite.")
