"""The learning curve that one run of a sweep has left in its working folder."""

from collections.abc import Mapping
from pathlib import Path

from retune.errors import DataError, some
from retune.results.clean import NEARLY, in_order_of_time
from retune.results.readers import read
from retune.results.schema import AmbiguousError, LayoutError, Options
from retune.results.users import gathered


def logged_curve(folder: Path, columns: Mapping[str, str]) -> list[tuple[int, float]]:
    """Each step with its score. An error's message completes "It reported no score, and "."""
    options = Options(columns, parameters=[])
    try:
        parts = [results for results, _ in gathered(read([folder], [], options), options, required=True)[0]]
    except AmbiguousError as question:
        lines = [f"`{ours}: {theirs}`" for fix in question.fixes for ours, theirs in fix.get("columns", {}).items()]
        how = f" Beside a sweep's `command`, add {' or '.join(lines)}." if lines else ""
        raise DataError(f"its logs are unclear. {question.cause}{how}") from None
    except LayoutError:
        raise DataError(f"{folder} has no logs with a score.") from None
    except DataError as error:
        raise DataError(f"its logs cannot be read: {error}") from None

    curves = [
        (results.runs.loc[run], scores)
        for results in parts
        for run, scores in in_order_of_time(results.scores).groupby("run")
        if scores["score"].notna().any()
    ]
    if not curves:
        raise DataError(f"no score in {folder} is a number.")
    if len(curves) > 1:
        paths = some(dict.fromkeys(run["path"] for run, _ in curves))
        raise DataError(f"it logged {len(curves)} runs, in {paths}, where a sweep takes one.")
    run, scores = curves[0]
    if run["lower_is_better"]:
        raise DataError("the score in its logs is a loss. A sweep takes one that should rise.")
    scored = scores[scores["score"].notna()]
    if scored["time"].iloc[-1] < NEARLY * scores["time"].iloc[-1]:
        raise DataError(f"its logged score is no number after step {scored['time'].iloc[-1]:,.0f}.")
    return list(zip(scored["time"].astype(int).tolist(), scored["score"].tolist(), strict=True))
