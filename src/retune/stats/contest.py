"""Putting agents on an equal footing: one configuration each, the games that all have, equal steps, one kind of score."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.results.configurations import configurations, described
from retune.results.normalise import Reference, Scale, scale_for
from retune.results.table import complete_runs, one_kind, ordered
from retune.stats.cube import as_array

_NEAR = 0.9  # two steps count as equal if the smaller is at least this share of the larger
_MOST_CONFIGURATIONS = 8  # of an agent with no default


@dataclass(frozen=True)
class Contest:
    regime: str
    curves: pd.DataFrame  # normalised, up to the step at which the agents are compared
    finals: pd.DataFrame
    scale: Scale
    notes: list[str]

    def scores(self) -> dict[str, np.ndarray]:
        """Each agent's final scores, [games, runs], with NaN after a game's last run."""
        return {str(agent): as_array(rows, ["game"])[0] for agent, rows in self.finals.groupby("agent")}

    def matrices(self) -> dict[str, np.ndarray]:
        """The same as rliable takes them, [runs, games]. It needs as many runs in each game, so any more are dropped."""
        return {agent: scores.T[~np.isnan(scores).any(0)] for agent, scores in self.scores().items()}

    def learning(self, agent: str, points: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Some steps (or iterations) up to the last, and an agent's latest scores at each, [runs, games, points]."""
        rows = self.curves[self.curves["agent"] == agent]
        share = rows["time"] / rows.groupby(["game", "seed"])["time"].transform("max")
        first = share.groupby([rows["game"], rows["seed"]]).min().max()
        marks = np.unique(share[share >= first].round(2))
        marks = marks[np.unique(np.linspace(0, len(marks) - 1, points).round().astype(int))]
        latest = [rows[share.round(2) <= mark].groupby(["game", "seed"]).tail(1) for mark in marks]
        scores = np.stack([as_array(own, ["game"])[0].T for own in latest], -1)
        return marks * rows.groupby(["game", "seed"])["time"].max().mean(), scores[~np.isnan(scores).any((1, 2))]


def contests(table: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> Iterator[Contest]:
    """One for each regime that all the agents have. If they share none, each brings its regime of the nearest length."""
    kind = one_kind(table)
    table = complete_runs(table)
    notes, table.attrs = list(table.attrs.get("notes", [])), {}
    if kind == "evaluation" and "protocol" in table and table["protocol"].nunique() > 1:
        notes.append("These evaluation scores are from different protocols, which docs/agents.md describes.")
    lengths = table["step"].astype(float).groupby([table["agent"], table["regime"]]).max().unstack()
    has = table.groupby(["agent", "regime"]).size().unstack().notna()
    if len(shared := has.columns[has.all()]):
        choices = [pd.Series(regime, has.index) for regime in ordered(shared)]
    else:
        distance = (np.log(lengths / lengths.max(axis=1).min())).abs().fillna(1e9).where(has)
        choices = [distance.idxmin(axis=1)]
    for regimes in choices:
        unused = [f"{agent} {regime}" for agent, regime in has.stack().loc[lambda s: s].index if all(c[agent] != regime for c in choices)]
        own_notes = [*notes, *[f"Left out, as regimes that not every agent has: {some(unused)}."] * bool(unused)]
        rows = _entrants(table[table["regime"] == table["agent"].map(regimes)], own_notes)
        rows = _at_equal_steps(_in_shared_games(rows, own_notes), own_notes)
        finals = rows.groupby(["agent", "game", "seed"]).tail(1)
        scale = scale_for(finals, reference, normalise)
        name = " and ".join(regime for regime in ordered(regimes) if regime != "all") or "all"
        yield Contest(name, scale(rows), scale(finals), scale, [*own_notes, scale.note])


def _entrants(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Each agent's only or default configuration. One with several and no default enters each."""
    entrants = []
    for agent, runs in table.groupby("agent"):
        telling = [name for name in runs if name in ("revision", "protocol", "code") and runs[name].nunique() == 1]
        rows, settings = configurations(runs.drop(columns=telling))
        values = pd.DataFrame(settings).fillna("")
        settings = [{name: value for name, value in one.items() if values[name].nunique() > 1} for one in settings]
        if len(settings) > 1 and {} in settings:
            rows = rows[rows["configuration"] == settings.index({})]
            notes.append(f"{agent} is its default, with all repeats pooled, and not its {len(settings) - 1:,} other configurations.")
        elif len(settings) > _MOST_CONFIGURATIONS:
            raise DataError(
                f"{agent} has {len(settings):,} configurations and none is marked as its default. Picking its best would "
                "flatter it. Keep one, mark its values as in `0.001 (default)`, or use `sensitivity`."
            )
        elif len(settings) > 1:
            rows = rows.assign(agent=[f"{agent} ({described(settings[at])})" for at in rows["configuration"]])
        entrants.append(rows)
    return pd.concat(entrants, ignore_index=True)


def _in_shared_games(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    shared = rows.groupby("game")["agent"].transform("nunique") == rows["agent"].nunique()
    if not shared.any():
        played = "; ".join(f"{agent} has {some(ordered(games), 3)}" for agent, games in rows.groupby("agent")["game"].unique().items())
        raise DataError(f"No game has runs of every agent: {played}. Choose agents with the option `agent`.")
    if not shared.all():
        notes.append(f"Left out, as games that not every agent has: {some(ordered(rows['game'][~shared]), 8)}.")
    return rows[shared]


def _at_equal_steps(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Cut every game's curves at the last step that all agents have a score near."""
    if rows["step"].isna().any():
        notes += ["Some scores have no steps, so it is not checked that the agents trained equally long."] * (rows["agent"].nunique() > 1)
        return rows.assign(time=rows["iteration"] + 1).sort_values("time", kind="stable")
    rows, kept, cut = rows.assign(time=rows["step"].astype(int)), [], set()
    for game, runs in rows.groupby("game"):
        steps = runs.groupby(["agent", "iteration"])["time"].median()
        for step in np.sort(steps.unique())[::-1]:
            ratio = (np.minimum(steps, step) + 1) / (np.maximum(steps, step) + 1)
            if step <= steps.groupby("agent").max().min() and (ratio.groupby("agent").max() >= _NEAR).all():
                break
        else:
            ends = ", ".join(f"{agent} at {end:,.0f}" for agent, end in steps.groupby("agent").max().items())
            raise DataError(f"In {game}, the agents have no score at about the same step. They end with {ends}.")
        last = dict(ratio.groupby("agent").idxmax().tolist())
        kept.append(runs[runs["iteration"] <= runs["agent"].map(last)])
        cut |= {(agent, int(step)) for agent in runs["agent"][runs["iteration"] > runs["agent"].map(last)].unique()}
    if cut:
        notes.append(f"Cut to equal steps: {some(f'{agent} at {step:,}' for agent, step in sorted(cut))}.")
    return pd.concat(kept).sort_values("time", kind="stable")
