"""Storing a run of a user's own notebook or command, from its scores and other numbers."""

import json
import math
import shutil
import time
from typing import Any

from retune.errors import DataError
from retune.reporting import REPORTS
from retune.runs.events import EventFile
from retune.runs.folder import WORK, RunFolder
from retune.runs.record import Record

_MOST_POINTS = 2000  # of the metrics. Every score is kept


def forget_reports(folder: RunFolder) -> None:
    """Such a run has no checkpoint of ours, so each try starts again."""
    (folder.path / REPORTS).unlink(missing_ok=True)
    shutil.rmtree(folder.code.parent, ignore_errors=True)


def set_work_aside(folder: RunFolder) -> None:
    """So that no log of an earlier try counts for the next."""
    if (folder.path / WORK).exists():
        (folder.path / WORK).rename(folder.path / f"earlier-try-{time.time_ns()}")


def _counting_on(points: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Where the scores' steps start again, as in a second phase of training, they go on from where they had got to."""
    start = last_scored = 0
    for point in points:
        if "score" in point:
            if start + point["step"] < last_scored:
                start = last_scored
            last_scored = start + point["step"]
        point["step"] += start
    return points


def reported(folder: RunFolder) -> list[dict[str, Any]]:
    file = folder.path / REPORTS
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return _counting_on([json.loads(line) for line in lines])


def store_points(folder: RunFolder, points: list[dict[str, Any]], seconds: float) -> None:
    scored = [point for point in points if "score" in point]
    for point in scored:
        if not math.isfinite(point["score"]):
            raise DataError(f"The score at step {point['step']:,} is {point['score']}. A score must be finite.")
    metrics = []
    for name in dict.fromkeys(name for point in points for name in point if name != "step"):
        series = [{"step": point["step"], name: point[name]} for point in points if name in point]
        metrics += series[:: -(len(series) // _MOST_POINTS + 1)]  # counted from the end, so that the last is kept
    record = Record(
        scores=[point["score"] for point in scored], metrics=sorted(metrics, key=lambda point: point["step"])
    )
    EventFile(folder.path).add(record.metrics)
    steps = [point["step"] for point in scored]
    folder.write_record(record, score_steps=steps, steps=steps[-1], seconds=round(seconds, 1))
