"""Putting agents on an equal footing: one configuration each, shared games, equal steps and one kind of score."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.notes import Kind, Note, note_on
from retune.results.configurations import Configurations, configurations
from retune.results.model import ORIGIN, UNNAMED, About, bare
from retune.results.normalise import Reference, Scale, scale_for
from retune.results.table import LONE, complete_runs, further_columns, noun_for, one_kind, ordered
from retune.stats.arrays import as_array, in_order_of_seeds
from retune.stats.gains import folds, seeds_in

_NEAR = 0.9  # two steps count as equal if the smaller is at least this share of the larger
_MOST_CONFIGURATIONS = 8  # of an agent with no default
_RUN = ["agent", "game", "seed"]


@dataclass(frozen=True)
class Benchmark:
    """The agents of one regime."""

    regime: str
    curves: pd.DataFrame  # normalised, in order of `time`, up to the step at which the agents are compared
    scale: Scale
    about: About

    def scores(self, up_to: pd.Series | None = None) -> dict[str, np.ndarray]:
        """Each agent's last scores, [games, runs], with NaN after a game's last run. up_to: the rows that count."""
        last = (self.curves if up_to is None else self.curves[up_to]).groupby(_RUN).tail(1)
        return {str(agent): as_array(rows, ["game"])[0] for agent, rows in last.groupby("agent")}

    @property
    def time(self) -> str:
        return "Iteration" if self.curves["step"].isna().any() else "Agent steps"

    def learning(self, points: int = 10) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Some moments that every run has reached, and each agent's latest scores at them, [moments, games, runs].

        Games may differ in length, so a moment is a share of each run's own, given here in steps of the mean run.
        """
        runs = [self.curves[name] for name in _RUN]
        ends = self.curves["time"].groupby(runs).transform("max")
        share = (self.curves["time"] / ends.clip(lower=1)).round(2)
        shares = np.unique(share[share >= share.groupby(runs).min().max()])
        shares = shares[np.unique(np.linspace(len(shares) - 1, 0, points).round().astype(int))]
        moments = [self.scores(share <= limit) for limit in shares]
        return shares * ends.mean(), {agent: np.stack([moment[agent] for moment in moments]) for agent in moments[-1]}


def benchmarks(
    table: pd.DataFrame, reference: Reference = None, normalise: str = "auto", *, tuned: bool = False
) -> Iterator[Benchmark]:
    """One for each regime that all the agents have. If they share none, each brings its nearest in length."""
    kind, scale = one_kind(table), scale_for(table, reference, normalise)
    table = complete_runs(table)
    about, table = About.of(table).noting(noun=noun_for(table)), bare(table)
    if kind == "evaluation" and "protocol" in table and table["protocol"].nunique() > 1:
        about = about.noting(Note(Kind.PROTOCOLS))
    choices = _regimes(table)
    pairs = table[["agent", "regime"]].drop_duplicates().itertuples(index=False)
    unused = [f"{agent} {regime}" for agent, regime in pairs if all(one[agent] != regime for one in choices)]
    for regimes in choices:
        notes, entrants = note_on(Kind.NOT_EVERY_REGIME, unused), []
        for agent, runs in table[table["regime"] == table["agent"].map(regimes)].groupby("agent"):
            entrants += _entrants(str(agent), scale(runs), about, tuned, notes)
        rows = _at_equal_steps(_in_shared_games(pd.concat(entrants, ignore_index=True), notes), notes)
        name = " and ".join(regime for regime in ordered(regimes) if regime != UNNAMED) or UNNAMED
        yield Benchmark(name, rows, scale, about.noting(*notes, scale.note))


def _regimes(table: pd.DataFrame) -> list[pd.Series]:
    """For each benchmark, the regime of each agent."""
    has = table.groupby(["agent", "regime"]).size().unstack().notna()
    if shared := ordered(has.columns[has.all()]):
        return [pd.Series(regime, has.index) for regime in shared]
    lengths = table["step"].astype(float).groupby([table["agent"], table["regime"]]).max().unstack()
    distances = np.log(lengths / lengths.max(axis=1).min()).abs()
    return [distances.fillna(np.finfo(float).max).where(has).idxmin(axis=1)]


def _entrants(agent: str, runs: pd.DataFrame, about: About, tuned: bool, notes: list[str]) -> list[pd.DataFrame]:
    """An agent's only or default configuration. One with several and no default enters each."""
    runs = _without_settings_of_games(runs)
    further = [name for name in further_columns(runs) if runs[name].replace("", None).nunique() > 1]
    found = configurations(runs, further, about.held)
    rows, count = found.rows, len(found.parameters)
    if count == 1:
        return [rows]
    entrants = []
    if found.default is not None:
        entrants.append(rows[rows["configuration"] == found.default])
        notes.append(Note(Kind.AT_DEFAULT, [agent], others=count - 1))
    elif count <= _MOST_CONFIGURATIONS and not tuned:
        names = np.array([f"{agent} ({found.described(number)})" for number in range(count)], object)
        entrants.append(rows.assign(agent=names[rows["configuration"]]))
    elif not tuned:
        raise DataError(
            f"{agent} has {count:,} configurations and none is marked as its default. Picking its best would flatter "
            "it. Name its default with the option `default`, or have one chosen on other seeds with `tuned`."
        )
    if tuned:
        entrants.append(_tuned(agent, found, notes))
    return entrants


def _tuned(agent: str, found: Configurations, notes: list[str]) -> pd.DataFrame:
    """For each seed, the runs of the configuration that is best over all games on the other seeds."""
    rows = found.rows
    finals = rows.sort_values("iteration", kind="stable").groupby(["configuration", "game", "seed"]).tail(1)
    finals = finals.assign(slot=in_order_of_seeds(finals, ["game", "configuration"]))
    scores, (_, numbers) = as_array(finals, ["game", "configuration"])
    everywhere = (seeds_in(scores) >= 2).all(0)
    if not everywhere.any():
        raise DataError(f"To tune {agent}, a configuration needs two seeds in every environment.")
    scores = scores[:, everywhere, : seeds_in(scores[:, everywhere]).min()]
    chosen = np.array(numbers)[everywhere][folds(scores)[0].mean(1).argmax(-1)]
    notes.append(Note(Kind.TUNED, [f"{agent} with {found.described(number)}" for number in dict.fromkeys(chosen)]))
    held_out = finals.merge(pd.DataFrame({"configuration": chosen, "slot": range(len(chosen))}))
    rows = rows.merge(held_out[["configuration", "game", "seed", "slot"]])
    return rows.assign(agent=f"{agent} (tuned)" if agent != UNNAMED else "tuned", seed=rows.pop("slot"))


def _without_settings_of_games(runs: pd.DataFrame) -> pd.DataFrame:
    """A parameter that has one value in each game, such as the length of training, does not make another agent."""
    of_games = []
    for name in further_columns(runs):
        in_a_game = runs[runs[name] != ""].groupby("game")[name].nunique()
        if runs[name].nunique() == 1 or (name not in ORIGIN and (in_a_game <= 1).all()):
            of_games.append(name)
    runs = runs.drop(columns=of_games)
    values = runs[["game", "hyperparameter", "value"]].drop_duplicates()
    in_a_game = values.groupby(["hyperparameter", "game"]).size().groupby("hyperparameter").max()
    in_all = values.groupby("hyperparameter")["value"].nunique()
    runs.loc[
        runs["hyperparameter"].isin(in_all.index[(in_a_game == 1) & (in_all > 1)]), ["hyperparameter", "value"]
    ] = LONE
    return runs


def _in_shared_games(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    shared = rows.groupby("game")["agent"].transform("nunique") == rows["agent"].nunique()
    if not shared.any():
        games = rows.groupby("agent")["game"].unique()
        played = "; ".join(f"{agent} has {some(ordered(own), 3)}" for agent, own in games.items())
        raise DataError(f"No environment has runs of every agent: {played}. Choose agents with the option `agent`.")
    notes += note_on(Kind.NOT_EVERY_GAME, ordered(rows["game"][~shared]))
    return rows[shared]


def _at_equal_steps(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Cut every game's curves at the last step that all agents have a score near."""
    if rows["step"].isna().any():
        if rows["agent"].nunique() > 1:
            notes.append(Note(Kind.UNCHECKED_STEPS))
        return rows.assign(time=rows["iteration"] + 1).sort_values("time", kind="stable")
    rows, kept, cut = rows.assign(time=rows["step"].astype(int)), [], set()
    for game, runs in rows.groupby("game"):
        steps = runs.groupby(["agent", "iteration"])["time"].median()
        ends = steps.groupby("agent").max()
        for step in np.sort(steps[steps <= ends.min()].unique())[::-1]:
            nearness = (np.minimum(steps, step) + 1) / (np.maximum(steps, step) + 1)
            if (nearness.groupby("agent").max() >= _NEAR).all():
                break
        else:
            said = ", ".join(f"{agent} at {end:,.0f}" for agent, end in ends.items())
            raise DataError(f"In {game}, the agents have no score at about the same step. They end with {said}.")
        beyond = runs["iteration"] > runs["agent"].map(dict(nearness.groupby("agent").idxmax().tolist()))
        kept.append(runs[~beyond])
        cut |= {(agent, int(step)) for agent in runs["agent"][beyond].unique()}
    notes += note_on(Kind.EQUAL_STEPS, [f"{agent} at {step:,}" for agent, step in sorted(cut)])
    return pd.concat(kept).sort_values("time", kind="stable")
