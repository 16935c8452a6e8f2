"""Leaving out runs that are not complete, and giving the others' scores common iterations. Every change is a note."""

import numpy as np
import pandas as pd

from retune.notes import Kind, Note

FINISHED = {"finished", "complete", "completed", "success", "succeeded", "done", "terminated", "ok"}
FAILED = {"failed", "fail", "crashed", "error"}
CONTINUATION = "continues another run"
UNFINISHED = {*FAILED, "killed", "pruned", "running", "waiting", "scheduled", "pending", "preempted", "timeout"}
UNFINISHED |= {"cancelled", "canceled", "continuation"}
ENDED = "ended"  # at its planned length, or before it by a scheduler's choice
STATES = {*FINISHED, *UNFINISHED, ENDED, ""}
NO_SCORE, STOPPED_EARLY, DIVERGED = "no score", "stopped early", "diverged"
FAILURES = {*FAILED, NO_SCORE, DIVERGED}  # what a run's own parameters may have caused

NEARLY = 0.95  # of the usual last step
_NEARLY_ALONE = 0.9  # for a final score with no curve behind it
_LAGGING = 0.8  # for a run that has as many scores as the others, on a counter that lags
_LONG = 1.1
_WINDOWS = 20
_MOST_LOGGED = 1000  # scores of a run in a folder of logs that are kept one by one
_EVEN = 1.1  # the most that the longest gap between two scores may be, over the shortest


def in_order_of_time(scores: pd.DataFrame) -> pd.DataFrame:
    """With `time`: the step or, for lack of one, the number of iterations. It is 0 for a score with neither."""
    time = pd.Series(0.0, scores.index)
    if "iteration" in scores:
        time = (scores["iteration"] + 1).fillna(time)
    if "step" in scores:
        time = scores["step"].fillna(time)
    scores = pd.DataFrame(dict(scores.items()) | {"time": time}, copy=False)
    runs, times = np.diff(scores["run"]), np.diff(time)
    if ((runs < 0) | ((runs == 0) & (times < 0))).any():
        moments = pd.factorize(time, sort=True)[0]
        return scores.take(np.argsort(scores["run"].to_numpy(np.int64) * (moments.max() + 1) + moments, kind="stable"))
    return scores


def _usual(numbers: pd.Series) -> float:
    """What the longest quarter of the runs reach. Of three or more, a single long one does not count."""
    ranked = np.sort(numbers.dropna().to_numpy())[::-1]
    if len(ranked) > 2:
        return ranked[max(len(ranked) // 4, 1)]
    return ranked[0] if len(ranked) else np.nan


def completeness(states: pd.Series, scores: pd.DataFrame, peers: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """For each run: why it is left out, or nothing if it is kept, and the time at which it is cut, if it is.

    peers: the group of runs that should be as long as it is. A tracker's state decides. Without one, a run must end
    about where its peers do.
    """
    scored = scores.loc[scores["score"].notna(), ["run", "time"]]
    times = scored.groupby("run")["time"]
    reasons = states.where(states.isin(UNFINISHED), "").replace("continuation", CONTINUATION)
    sizes = times.size().reindex(states.index)
    reasons[(reasons == "") & sizes.isna()] = NO_SCORE
    ends, sizes = times.max().reindex(states.index).where(reasons == ""), sizes.where(reasons == "")
    gaps = times.diff().groupby(scored["run"]).max().reindex(states.index)

    usual_size = sizes.groupby(peers).transform(_usual)
    planned = ends.where(states == ENDED).groupby(peers).transform("max")
    usual_end = planned.fillna(ends.groupby(peers).transform(_usual))
    nearly = usual_end * np.where(usual_size > 1, NEARLY, _NEARLY_ALONE)
    lags = (sizes >= usual_size) & (usual_size > 1) & planned.isna()
    was_in_an_episode = ends + gaps > usual_end
    reaches = (ends >= nearly) | ((lags | was_in_an_episode) & (ends >= _LAGGING * usual_end))

    judged = (reasons == "") & ~states.isin(FINISHED)
    reasons[judged & ~reaches] = STOPPED_EARLY
    went_on = scores.groupby("run")["time"].max().reindex(states.index) >= nearly
    reasons[(reasons == STOPPED_EARLY) & went_on] = DIVERGED  # it logged to the end, and no more numbers
    long = judged & (ends > _LONG * usual_end)
    reasons[long & (times.min().reindex(states.index) > usual_end)] = "ran far longer than the others"
    return reasons, usual_end.where(long & (reasons == ""))


def align(scores: pd.DataFrame, peers: pd.Series, logged: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """From scores in order of time to `run`, `iteration`, `step`, `score` and `diverged`, and what was done to them.

    peers, logged: for each run, the group that is aligned together, and whether it is from a folder of logs.
    """
    scores = scores.reindex(columns=["run", "iteration", "step", "score", "diverged"], copy=False)
    parts, notes = [], set[str]()
    for _, group in scores.groupby(peers.reindex(scores["run"]).to_numpy(), sort=False):
        numbered = group["iteration"].notna().all()
        own = _averaged(group, "iteration" if numbered else "step")
        if len(own) < len(group):
            notes.add(Note(Kind.SAME_STEP))
        if not numbered:
            if windows := _windows_wanted(own, logged[own["run"].iloc[0]]):
                own = _in_windows(own, windows)
                notes.add(Note(Kind.WINDOWS, windows=_WINDOWS))
            else:
                own = _one_by_one(own)
        last = own["run"] != own["run"].shift(-1)
        parts.append(own.assign(iteration=own["iteration"].mask(last, own["iteration"].max()).astype(int)))
    aligned = pd.concat(parts, ignore_index=True)
    aligned["step"] = aligned["step"].astype("Int64" if aligned["step"].hasnans else int)
    return aligned, sorted(notes)


def _averaged(group: pd.DataFrame, time: str) -> pd.DataFrame:
    """One score for each run and time. Parallel environments may end their episodes at the same step."""
    if not ((group["run"].diff() == 0) & (group[time].diff() == 0)).any():
        return group
    summary = {name: "mean" if name == "score" else "max" for name in group.columns.drop(["run", time])}
    return group.groupby(["run", time], as_index=False).agg(summary)


def _windows_wanted(group: pd.DataFrame, logged: bool) -> int:
    """0 if the scores can be matched one by one: runs share their steps, or have them evenly spaced."""
    sizes = group.groupby("run").size()
    windows = min(_WINDOWS, max(int(sizes.median()) // 2, 1))
    if logged and sizes.max() > _MOST_LOGGED:
        return windows
    if sizes.max() == 1 or group["step"].nunique() <= sizes.max():
        return 0
    gaps = group.groupby("run")["step"].diff().groupby(group["run"])
    return 0 if (gaps.max().fillna(0) <= _EVEN * gaps.min().fillna(0)).all() else windows


def _one_by_one(group: pd.DataFrame) -> pd.DataFrame:
    runs = group.groupby("run")
    if group["step"].nunique() <= runs.size().max():
        return group.assign(iteration=pd.factorize(group["step"], sort=True)[0].clip(0))
    if runs.size().nunique() == 1:
        return group.assign(iteration=runs.cumcount())
    # Runs that log at different intervals: each score goes to the nearest of the fullest run's points.
    share = group["step"] / runs["step"].transform("max").clip(lower=1)
    return _averaged(group.assign(iteration=(share * runs.size().max()).round().clip(lower=1) - 1), "iteration")


def _in_windows(group: pd.DataFrame, windows: int) -> pd.DataFrame:
    """Each run is divided by its own last step, so that no other run changes its scores."""
    ends = group.groupby("run")["step"].max().clip(lower=1)
    window = np.ceil(group["step"].to_numpy() * windows / ends.reindex(group["run"]).to_numpy()).clip(1) - 1
    means = group.groupby([group["run"].to_numpy(), window.astype(np.int32)]).agg({"score": "mean", "diverged": "max"})
    means = means.rename_axis(["run", "iteration"]).reset_index()
    return means.assign(step=(means["iteration"] + 1) * ends.reindex(means["run"]).to_numpy() // windows)
