"""What is lost by tuning on a few games and seeds, and how to spend a budget of runs."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.notes import Kind, note_on
from retune.results.normalise import Reference
from retune.results.table import spelt_as
from retune.stats.advice import MIN_GAIN
from retune.stats.arrays import IncomparableError
from retune.stats.failures import count_failures
from retune.stats.gains import Gain, choose, folds, packed
from retune.stats.grid import Grid
from retune.stats.study import Study

DRAWS = 1000
_SIZES = (1, 2, 3, 5, 10, 20, 50)  # of the sets of games and of seeds that are tried
_FEWEST_HYPERPARAMETERS = 5  # to judge a set of games on
_MOST_NAMED = 5  # games
_SHUFFLES = 99


@dataclass(frozen=True)
class Sweep:
    """One hyper-parameter's scores with the others as advised, on as many seeds as every cell has."""

    key: dict[str, str]
    grid: Grid
    scores: np.ndarray  # [games, values, seeds]
    untuned: float  # the default's score or, with no default, that of a value drawn at random

    @classmethod
    def of(cls, key: dict[str, str], grid: Grid) -> Self:
        line = grid.best()[0]
        scores = packed(grid.scores[:, line])[..., : grid.array.seeds]
        means = scores.mean(-1)
        untuned = np.nanmean(means if grid.defaults is None else means[np.arange(len(means)), grid.defaults])
        return cls(key, grid, scores[:, grid.positions[line] >= 0], float(untuned))

    @property
    def games(self) -> list[str]:
        return self.grid.array.settings

    def full_gain(self, seed: int) -> Gain:
        """Of tuning on all games and all seeds but one."""
        found = self.grid.gains(seed)
        return found.over_random if self.grid.defaults is None else found.once


def tuned(scores: np.ndarray, games: int | Sequence[int], seeds: int, seed: int = 0) -> float:
    """The expected score over all games, on a held-out seed, of the value that is best in some games on other seeds.

    games: a number of games to draw at random, or their positions.
    """
    rng, (count, _, slots) = np.random.default_rng(seed), scores.shape
    test = np.arange(DRAWS - DRAWS % slots or slots) % slots  # each seed is held out equally often
    by_seed = (rng.random((len(test), slots)) + (np.arange(slots) == test[:, None])).argsort().argsort() < seeds
    drawn = rng.random((len(test), count)).argsort().argsort()
    by_game = (
        drawn < games if isinstance(games, int) else np.broadcast_to(np.isin(np.arange(count), games), drawn.shape)
    )
    merit = ((by_game @ scores.reshape(count, -1)).reshape(len(test), -1, slots) * by_seed[:, None]).sum(-1)
    return float((choose(merit) * scores.mean(0).T[test]).sum(-1).mean())


def _open(table: pd.DataFrame, reference: Reference, normalise: str) -> tuple[Study, list[Sweep]]:
    study, sweeps = Study(table, "game", reference, normalise, over_grid=True), []
    count_failures(study)
    for key, rows in study.comparisons():
        with suppress(IncomparableError):
            sweeps.append(Sweep.of(key, Grid.of(rows, study, MIN_GAIN)))
    if not sweeps:
        raise DataError("This needs a hyper-parameter with two values, each with two seeds in two environments.")
    return study, sweeps


def _sizes(most: int) -> list[int]:
    return [*(size for size in _SIZES if size < most), most]


def _trials(sweep: Sweep, named: Sequence[int], seed: int) -> list[dict[str, Any]]:
    count, values, slots = sweep.scores.shape
    thorough, trials = tuned(sweep.scores, count, slots - 1, seed), []
    for games, seeds in itertools.product([len(named)] if named else _sizes(count), _sizes(slots - 1)):
        score = tuned(sweep.scores, named or games, seeds, seed)
        trial: dict[str, Any] = {"games": games, "seeds": seeds, "runs": games * seeds * values}
        trial |= {"loss": thorough - score, "gain": score - sweep.untuned}
        if named:
            trial["loss_random"] = thorough - tuned(sweep.scores, games, seeds, seed)
        trials.append(sweep.key | trial)
    return trials


def tuning_loss(
    table: pd.DataFrame,
    games: Sequence[str] | None = None,
    *,
    reference: Reference = None,
    normalise: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """For each hyper-parameter and each number of random games and of seeds to tune on:

    loss: the normalised score lost over all games, against tuning on all games with all but the held-out seed.
    gain: what is still gained over the default.
    With `games`, just those are tuned on, and `loss_random` is that of as many random ones.
    """
    (study, sweeps), rows, lacking = _open(table, reference, normalise), [], []
    present = list(study.rows["game"].unique())
    if unknown := [game for game in games or [] if spelt_as("game", game, present) is None]:
        raise DataError(f"game: these results have no {some(unknown)}. They have {some(sorted(present), 30)}.")
    names = list(dict.fromkeys(str(spelt_as("game", game, present)) for game in games or []))
    for sweep in sweeps:
        if set(names) <= set(sweep.games):
            rows += _trials(sweep, [sweep.games.index(name) for name in names], seed)
        else:
            lacking.append(sweep.key["hyperparameter"])
    if not rows:
        raise DataError(f"No hyper-parameter has two seeds of every value in {some(names)}.")
    study.notes += note_on(Kind.LACKS_GAMES, lacking)
    return study.described(pd.DataFrame(rows), named=names)


def telling_games(sweeps: Sequence[np.ndarray], size: int, seed: int = 0) -> list[int] | None:
    """The games on which tuning loses least, if games chosen that way beat random ones on held-out hyper-parameters.

    sweeps: each hyper-parameter's scores [games, values, seeds], in the same games.

    The held-out scores share their choices, so a t-test would raise false alarms. The test here shuffles the games
    within each hyper-parameter, after which no game can be more telling than another.
    """
    if len(sweeps) < _FEWEST_HYPERPARAMETERS or size > _MOST_NAMED or size >= len(sweeps[0]):
        return None
    values, seeds = max(scores.shape[1] for scores in sweeps), min(scores.shape[2] for scores in sweeps)
    alike = [np.pad(s[..., :seeds], [(0, 0), (0, values - s.shape[1]), (0, 0)], "edge") for s in sweeps]
    others, held_out = (np.moveaxis(part, 0, 1) for part in folds(np.stack(alike)))
    truth, rng, count = held_out.mean(2), np.random.default_rng(seed), len(sweeps)

    def left_out_score(merits: np.ndarray) -> float:
        return float(np.trace(_greedy(merits, truth, 1 - np.eye(count), size)[1]))

    found, as_good = left_out_score(others), 0
    for _ in range(_SHUFFLES):
        order = rng.random((count, 1, others.shape[2], 1)).argsort(2)
        as_good += left_out_score(np.take_along_axis(others, order, 2)) >= found
        if as_good + 1 > 0.05 * (_SHUFFLES + 1):
            return None
    return _greedy(others, truth, np.ones((1, count)), size)[0][0].tolist()


def _greedy(merits: np.ndarray, truth: np.ndarray, weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Add games one by one, for each row of weights [rows, H] over the H hyper-parameters.

    merits: [H, folds, games, values], to choose by. truth: [H, folds, values], the held-out mean over all games.
    Returns each row's games [rows, size], and what each hyper-parameter scores with them [rows, H].
    """
    rows, chosen, sums = np.arange(len(weights)), list[np.ndarray](), np.zeros((len(weights), *truth.shape))
    for _ in range(size):
        scores = np.take_along_axis(truth[None], (sums[:, :, :, None] + merits).argmax(-1), -1).mean(2)
        worth = (weights[..., None] * scores).sum(1)
        for earlier in chosen:
            worth[rows, earlier] = -np.inf
        chosen.append(worth.argmax(1))
        sums += np.moveaxis(merits[:, :, chosen[-1]], 2, 0)
    return np.stack(chosen, 1), scores[rows, :, chosen[-1]]


def budget(
    table: pd.DataFrame,
    runs: int,
    *,
    min_gain: float = MIN_GAIN,
    reference: Reference = None,
    normalise: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """How to spend so many runs on a like agent: which hyper-parameters to try first, on how many games and seeds.

    A hyper-parameter is taken up only if tuning it clearly gains `min_gain`, allowing for how many there are to try.
    Each further spend is the one that gains most for each run, as long as it gains a quarter of `min_gain`.
    `tune_on` names games only where they beat random ones.
    """
    study, sweeps = _open(table, reference, normalise)
    plans = []
    for _, group in itertools.groupby(sweeps, lambda sweep: [sweep.key[name] for name in study.fixed]):
        own = list(group)
        games = max((sweep.games for sweep in own), key=len)
        alike = [sweep.scores for sweep in own if sweep.games == games]
        telling = cache(partial(telling_games, alike, seed=seed))
        for trial in _spend(_worthwhile(own, seed), runs, min_gain):
            if chosen := telling(trial["games"]):
                tune_on = ", ".join(games[at] for at in chosen)
            else:
                tune_on = "all" if trial["games"] == len(games) else "any"
            plans.append(trial | {"tune_on": tune_on})
    columns = [*study.fixed, "hyperparameter", "games", "seeds", "runs", "gain", "gain_low", "gain_high", "tune_on"]
    return study.described(pd.DataFrame(plans, columns=columns), budget=runs, min_gain=min_gain)


def _worthwhile(sweeps: list[Sweep], seed: int) -> list[dict[str, Any]]:
    """The trials of the hyper-parameters that clearly gain, with Bonferroni's correction."""
    trials = []
    for sweep in sweeps:
        gain = sweep.full_gain(seed)
        if gain.estimate > gain.radius(1 - 0.05 / len(sweeps)):
            for trial in _trials(sweep, [], seed):
                ends = {"gain_low": trial["gain"] - gain.radius(), "gain_high": trial["gain"] + gain.radius()}
                trials.append(trial | ends)
    return trials


def _spend(trials: list[dict[str, Any]], runs: int, min_gain: float) -> list[dict[str, Any]]:
    plan: dict[str, dict[str, Any]] = {}
    while True:
        left, offers = runs - sum(trial["runs"] for trial in plan.values()), []
        for trial in trials:
            now = plan.get(trial["hyperparameter"], {"runs": 0, "gain": 0})
            cost, gain = trial["runs"] - now["runs"], trial["gain"] - now["gain"]
            if 0 < cost <= left and gain >= min_gain / 4 and trial["gain"] >= min_gain:
                offers.append((gain / cost, trial))
        if not offers:
            return list(plan.values())
        best = max(offers, key=lambda offer: offer[0])[1]
        plan[best["hyperparameter"]] = best
