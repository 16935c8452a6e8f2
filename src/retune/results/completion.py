"""The one rule for whether a run is complete, and what is said of those that are not."""

import numpy as np
import pandas as pd

from retune.errors import some
from retune.results.gathered import FINISHED

NEARLY = 0.95  # of the usual last step
_NEARLY_ALONE = 0.9  # for a final score with no curve behind it
_LAGGING = 0.8  # for a run that has as many scores as the others, on a counter that lags
_LONG = 1.1


def _usual(numbers: pd.Series) -> float:
    """What the longest quarter of the runs reach. Of three or more, a single long one does not count."""
    ranked = np.sort(numbers.dropna().to_numpy())[::-1]
    return ranked[max(len(ranked) // 4, 1) if len(ranked) > 2 else 0] if len(ranked) else np.nan


def complete(states: pd.Series, points: pd.DataFrame, peers: pd.Series) -> tuple[pd.Series, pd.DataFrame]:
    """Why each run is left out, or nothing if it is kept, and the kept runs' points.

    states, peers: for each run, its tracker's state and the group of runs that should be as long as it is.
    points: `run` and `score`, sorted by `time` within each run.

    A tracker's state decides. Without one, a run must end about where its peers do, and one that goes far beyond
    them is cut there.
    """
    points = points[points["score"].notna()]
    reasons = states.where(~states.isin(FINISHED), "")
    reasons[(reasons == "") & ~states.index.isin(points["run"].unique())] = "no score"
    if "time" in points:
        times = points.groupby("run")["time"]
        ends, sizes = (times.agg(how).reindex(states.index).where(reasons == "") for how in ("max", "size"))
        gaps = times.diff().groupby(points["run"]).max().reindex(states.index)
        usual_end, usual_size = (numbers.groupby(peers).transform(_usual) for numbers in (ends, sizes))
        reaches = (
            (ends >= usual_end * np.where(usual_size > 1, NEARLY, _NEARLY_ALONE))
            | ((sizes >= usual_size) & (usual_size > 1) & (ends >= _LAGGING * usual_end))
            | ((ends + gaps > usual_end) & (ends >= _LAGGING * usual_end))  # its last episode had not ended
        )
        judged = (reasons == "") & (states == "")
        reasons[judged & ~reaches] = "stopped early"
        if (long := judged & (ends > _LONG * usual_end)).any():
            points = points[~(points["time"] > usual_end.where(long).reindex(points["run"]).to_numpy())]
            reasons[long & ~states.index.isin(points["run"].unique())] = "ran far longer than the others"
    return reasons, points[(reasons == "").reindex(points["run"]).to_numpy()] if reasons.any() else points


def left_out(names: pd.Series, reasons: pd.Series) -> list[str]:
    """A note that counts each run once, under its reason."""
    lists = [f"{reason.capitalize()}: {some(names[reasons == reason])}." for reason in reasons.unique() if reason]
    count = f"{(reasons != '').sum():,} of {len(reasons):,} runs are left out."
    return [" ".join([count, *lists])] if lists else []


def fragile(runs: pd.DataFrame, failed: pd.Series) -> dict[str, dict[str, str]]:
    """For each agent and hyper-parameter, a warning if one value fails far more often than the others.

    runs: `agent`, and a column for each hyper-parameter.
    """
    warnings: dict[str, dict[str, str]] = {}
    for agent, own in runs.groupby("agent") if failed.any() else ():
        for name in own.columns.drop("agent"):
            tally = failed[own.index].groupby(own[name]).agg(["sum", "size"])
            for value, (failures, tries) in tally.iterrows():
                others, other_tries = tally["sum"].sum() - failures, tally["size"].sum() - tries
                if other_tries and failures >= max(2, 0.2 * tries, 3 * tries * others / other_tries):
                    earlier = warnings.setdefault(str(agent), {}).get(name, "")
                    warnings[str(agent)][name] = (
                        f"{earlier} {value} did not finish in {failures} of {tries} runs, against {others} of "
                        f"{other_tries} for the other values, so its survivors flatter it."
                    ).strip()
    return warnings
