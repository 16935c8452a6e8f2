"""Putting agents on an equal footing: one configuration each, shared games, equal steps and one kind of score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.results.configurations import configurations, described
from retune.results.normalise import Reference, Scale, scale_for
from retune.results.table import LONE, ORIGIN, UNNAMED, complete_runs, further_columns, one_kind, ordered
from retune.stats.cube import as_array

_NEAR = 0.9  # two steps count as equal if the smaller is at least this share of the larger
_MOST_CONFIGURATIONS = 8  # of an agent with no default


@dataclass(frozen=True)
class Contest:
    source: str
    regime: str
    curves: pd.DataFrame  # normalised, up to the step at which the agents are compared
    finals: pd.DataFrame
    scale: Scale
    notes: list[str]

    def scores(self) -> dict[str, np.ndarray]:
        """Each agent's final scores, [games, runs], with NaN after a game's last run."""
        return {str(agent): as_array(rows, ["game"])[0] for agent, rows in self.finals.groupby("agent")}

    def matrices(self) -> dict[str, np.ndarray]:
        """The same as rliable takes them, [runs, games]. It needs as many runs in every game, and drops any more."""
        return {agent: scores.T[~np.isnan(scores).any(0)] for agent, scores in self.scores().items()}

    @property
    def time(self) -> str:
        return "Iteration" if self.curves["step"].isna().any() else "Agent steps"

    def learning(self, points: int = 10) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Some moments that every run has reached, and each agent's latest scores at them, [runs, games, moments].

        Games may differ in length, so a moment is a share of each run's own, given here in steps of the mean run.
        """
        runs = [self.curves[name] for name in ("agent", "game", "seed")]
        ends = self.curves["time"].groupby(runs).transform("max")
        share = (self.curves["time"] / ends.clip(lower=1)).round(2)
        shares = np.unique(share[share >= share.groupby(runs).min().max()])
        shares = shares[np.unique(np.linspace(len(shares) - 1, 0, points).round().astype(int))]
        moments = [
            replace(self, finals=self.curves[share <= limit].groupby(["agent", "game", "seed"]).tail(1)).matrices()
            for limit in shares
        ]
        return shares * ends.mean(), {
            agent: np.stack([moment[agent] for moment in moments], -1) for agent in moments[-1]
        }


def contests(table: pd.DataFrame, reference: Reference = None, normalise: str = "auto") -> Iterator[Contest]:
    """One for each regime that all the agents have. If they share none, each brings its nearest in length."""
    kind, source = one_kind(table), table.attrs.get("source", "your results")
    table = complete_runs(table)
    notes, table.attrs = list(table.attrs.get("notes", [])), {}
    if kind == "evaluation" and "protocol" in table and table["protocol"].nunique() > 1:
        notes.append("These evaluation scores are from different protocols, which docs/agents.md describes.")
    choices = _regimes(table)
    pairs = table[["agent", "regime"]].drop_duplicates().itertuples(index=False)
    if unused := [f"{agent} {regime}" for agent, regime in pairs if all(one[agent] != regime for one in choices)]:
        notes.append(f"Left out, as regimes that not every agent has: {some(unused)}.")
    for regimes in choices:
        own_notes = list(notes)
        rows = _entrants(table[table["regime"] == table["agent"].map(regimes)], own_notes)
        rows = _at_equal_steps(_in_shared_games(rows, own_notes), own_notes)
        finals = rows.groupby(["agent", "game", "seed"]).tail(1)
        scale = scale_for(finals, reference, normalise)
        name = " and ".join(regime for regime in ordered(regimes) if regime != UNNAMED) or UNNAMED
        yield Contest(source, name, scale(rows), scale(finals), scale, [*own_notes, scale.note])


def _regimes(table: pd.DataFrame) -> list[pd.Series]:
    """For each contest, the regime of each agent."""
    has = table.groupby(["agent", "regime"]).size().unstack().notna()
    if shared := ordered(has.columns[has.all()]):
        return [pd.Series(regime, has.index) for regime in shared]
    lengths = table["step"].astype(float).groupby([table["agent"], table["regime"]]).max().unstack()
    distances = np.log(lengths / lengths.max(axis=1).min()).abs()
    return [distances.fillna(np.finfo(float).max).where(has).idxmin(axis=1)]


def _entrants(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Each agent's only or default configuration. One with several and no default enters each."""
    entrants = []
    for agent, runs in table.groupby("agent"):
        rows, settings = configurations(_without_settings_of_games(runs))
        values = pd.DataFrame(settings).fillna("")
        settings = [{name: value for name, value in one.items() if values[name].nunique() > 1} for one in settings]
        if len(settings) > 1 and {} in settings:
            rows = rows[rows["configuration"] == settings.index({})]
            notes.append(
                f"{agent} is its default, with all repeats pooled. It has {len(settings) - 1:,} other settings."
            )
        elif len(settings) > _MOST_CONFIGURATIONS:
            raise DataError(
                f"{agent} has {len(settings):,} configurations and none is marked as its default. Picking "
                "its best would flatter it. Keep one, mark its values as in `0.001 (default)`, or use `sensitivity`."
            )
        elif len(settings) > 1:
            rows = rows.assign(agent=[f"{agent} ({described(settings[at])})" for at in rows["configuration"]])
        entrants.append(rows)
    return pd.concat(entrants, ignore_index=True)


def _without_settings_of_games(runs: pd.DataFrame) -> pd.DataFrame:
    """A parameter that has one value in each game, such as the length of training, does not make another agent."""
    of_games = [
        name for name in further_columns(runs) if runs[runs[name] != ""].groupby("game")[name].nunique().le(1).all()
    ]
    of_games = [name for name in of_games if name not in ORIGIN or runs[name].nunique() == 1]
    in_a_game = runs.groupby(["game", "hyperparameter"])["value"].transform("nunique")
    in_all = runs.groupby("hyperparameter")["value"].transform("nunique")
    runs = runs.drop(columns=of_games)
    of_game = (in_a_game.groupby(runs["hyperparameter"]).transform("max") == 1) & (in_all > 1)
    runs.loc[of_game, ["hyperparameter", "value"]] = LONE
    return runs


def _in_shared_games(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    shared = rows.groupby("game")["agent"].transform("nunique") == rows["agent"].nunique()
    if not shared.any():
        played = "; ".join(
            f"{agent} has {some(ordered(games), 3)}" for agent, games in rows.groupby("agent")["game"].unique().items()
        )
        raise DataError(f"No game has runs of every agent: {played}. Choose agents with the option `agent`.")
    if not shared.all():
        notes.append(f"Left out, as games that not every agent has: {some(ordered(rows['game'][~shared]), 8)}.")
    return rows[shared]


def _at_equal_steps(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Cut every game's curves at the last step that all agents have a score near."""
    if rows["step"].isna().any():
        if rows["agent"].nunique() > 1:
            notes.append("Some scores have no steps, so it is not checked that the agents trained equally long.")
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
