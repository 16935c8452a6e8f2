"""Giving the scores of complete runs common iterations, though each run may have logged at its own steps."""

import numpy as np
import pandas as pd

WINDOWS = 20
_MOST_LOGGED = 1000  # scores of a run in a folder of logs that are kept one by one
_EVEN = 1.1  # the most that the longest gap between two scores may be, over the shortest


def align(points: pd.DataFrame, peers: pd.Series, notes: list[str], *, logged: bool = False) -> pd.DataFrame:
    """From `run`, `score`, `diverged` and `step` or `iteration`, to all five. The points are in order of time.

    peers: for each run, the group that is aligned together. Every run of a group ends at the same iteration.
    """
    if "step" not in points and "iteration" not in points:
        return points.assign(iteration=0, step=pd.array([pd.NA] * len(points), "Int64"))
    points = points if "step" in points else points.assign(step=np.nan)
    parts, averaged = [], False
    for _, group in points.groupby(peers.reindex(points["run"]).to_numpy(), sort=False):
        group = _once_at_each_time(group)
        if "iteration" not in group or group["iteration"].isna().any():
            windows = _windows_wanted(group, logged)
            group, averaged = _in_windows(group, windows) if windows else _one_by_one(group), averaged or bool(windows)
        last = group["run"] != group["run"].shift(-1)
        parts.append(group.assign(iteration=group["iteration"].mask(last, group["iteration"].max()).astype(int)))
    if averaged:
        notes.append(
            f"Runs with very many scores, or with their own steps, are averaged over up to {WINDOWS} equal windows. "
            "The last window is the final score."
        )
    aligned = pd.concat(parts)
    return aligned.astype({"step": "Int64" if aligned["step"].hasnans else int})


def _once_at_each_time(group: pd.DataFrame) -> pd.DataFrame:
    """Parallel environments may end their episodes at the same step."""
    time = "iteration" if "iteration" in group and group["iteration"].notna().all() else "step"
    if not ((group["run"].diff() == 0) & (group[time].diff() == 0)).any():
        return group
    summary = {name: "mean" if name == "score" else "max" for name in group.columns.drop(["run", time])}
    return group.groupby(["run", time], as_index=False).agg(summary)


def _windows_wanted(group: pd.DataFrame, logged: bool) -> int:
    """0 if the scores can be matched one by one: runs share their steps, or have as many, evenly spaced."""
    sizes, steps = group.groupby("run").size(), group["step"].nunique()
    gaps = group["step"].diff().where(group["run"].diff() == 0).groupby(group["run"])
    evenly = bool((gaps.max().fillna(0) <= _EVEN * gaps.min().fillna(0)).all())
    if sizes.max() == 1 or ((steps <= sizes.max() or evenly) and not (logged and sizes.max() > _MOST_LOGGED)):
        return 0
    return min(WINDOWS, max(int(sizes.median()) // 2, 1))


def _one_by_one(group: pd.DataFrame) -> pd.DataFrame:
    runs = group.groupby("run")
    if group["step"].nunique() <= runs.size().max():
        return group.assign(iteration=group["step"].rank(method="dense").fillna(1) - 1)
    if runs.size().nunique() == 1:
        return group.assign(iteration=runs.cumcount())
    # Runs that log at different intervals: each score goes to the nearest of the fullest run's points.
    share = group["step"] / runs["step"].transform("max").clip(lower=1)
    return _once_at_each_time(group.assign(iteration=(share * runs.size().max()).round().clip(lower=1) - 1))


def _in_windows(group: pd.DataFrame, windows: int) -> pd.DataFrame:
    """Each run is divided by its own last step, so that no other run changes its scores."""
    ends = group.groupby("run")["step"].max().clip(lower=1)
    window = (
        np.ceil(group["step"].to_numpy() * windows / ends.reindex(group["run"]).to_numpy()).clip(1).astype(np.int32) - 1
    )
    means = group.groupby([group["run"].to_numpy(), window]).agg({"score": "mean", "diverged": "max"})
    means = means.rename_axis(["run", "iteration"]).reset_index()
    return means.assign(step=(means["iteration"] + 1) * ends.reindex(means["run"]).to_numpy() // windows)
