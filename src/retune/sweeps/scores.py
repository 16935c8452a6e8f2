"""The scores of a user's own notebook or command: what it passed to `report`, or else what it logged."""

from collections.abc import Mapping

from retune.errors import DataError
from retune.runs.folder import WORK, RunFolder
from retune.runs.reports import reported, store_points


def store_scores(folder: RunFolder, seconds: float, columns: Mapping[str, str]) -> None:
    points = reported(folder)
    if not any("score" in point for point in points):
        from retune.results.one_run import logged_curve  # pandas is slow to load

        try:
            points += [{"step": step, "score": score} for step, score in logged_curve(folder.path / WORK, columns)]
        except DataError as error:
            raise DataError(
                f"It reported no score, and {error} It must call retune.report(step=..., score=...), "
                "or write logs that retune reads."
            ) from None
    store_points(folder, points, seconds)
