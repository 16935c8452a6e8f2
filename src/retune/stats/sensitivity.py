"""Adkins, Bowling and White's (2024) sensitivity and dimensionality, for all hyper-parameters at once."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.notes import Kind, Note
from retune.results.configurations import configurations
from retune.results.model import ORIGIN
from retune.results.normalise import Reference
from retune.results.table import TOGETHER, one_kind, ordered_groups
from retune.stats.arrays import as_array, score_array
from retune.stats.gains import choose, folds, gains, mean_of, packed, seeds_in
from retune.stats.study import Study

SHARE = 0.95  # of the per-setting score, which the tuned hyper-parameters must reach
_MOST_SUBSETS = 100_000
_NUMBERS = ["per_setting", "shared", "sensitivity"]
_HELD_OUT = ["held_out_per_setting", "held_out_shared", "held_out_sensitivity", "held_out_low", "held_out_high"]
_COUNTS = ["configurations", "settings", "seeds"]


def sensitivity(
    table: pd.DataFrame, *, reference: Reference = None, normalise: str = "auto", seed: int = 0
) -> pd.DataFrame:
    """A row for each agent and regime, over the games.

    per_setting: the mean over the games of each one's best configuration.
    shared: the best mean of one configuration that every game has.
    sensitivity: the first less the second.
    dimensionality: the fewest hyper-parameters that must be tuned in each game to reach 95% of `per_setting`.
    held_out_*: the same on seeds that had no part in the choice, where there are seeds.
    """
    study = Study(table, "game", reference, normalise, over_grid=True)
    fixed, rows = [name for name in study.fixed if name in ("agent", "regime", *ORIGIN, *study.lengths)], []
    further = [name for name in study.columns[3:] if name not in fixed]
    for key, runs in ordered_groups(study.rows[~study.rows["hyperparameter"].isin(study.lengths)], fixed):
        one_kind(runs)
        rows.append(dict(zip(fixed, key, strict=True)) | _measure(runs, further, study, seed))
    if all(row["configurations"] == 1 for row in rows):
        raise DataError(
            "No hyper-parameter varies in these runs, so they have no sensitivity. `compare` ranks their agents."
        )
    columns = [*fixed, *_NUMBERS, "dimensionality", "tune", "best", *_HELD_OUT, *_COUNTS, "note"]
    types = dict.fromkeys(_NUMBERS + _HELD_OUT, float) | dict.fromkeys(["dimensionality", *_COUNTS], "Int64")
    result = pd.DataFrame(rows, columns=columns).astype(types).fillna(dict.fromkeys(["tune", "best", "note"], ""))
    result[[*_NUMBERS[:2], *_HELD_OUT[:2]]] *= study.scale.sign
    return study.described(result, scale=study.scale.name if study.scale.sign > 0 else "score (lower is better)")


def _measure(runs: pd.DataFrame, further: list[str], study: Study, seed: int) -> dict[str, Any]:
    found = configurations(runs, further, study.about.held)
    scores, (games, _) = as_array(found.rows, ["game", "configuration"])
    counts, means = seeds_in(scores), mean_of(scores, absent=-np.inf)
    everywhere = (counts > 0).all(0)
    row = {"configurations": len(found.parameters), "settings": len(games), "seeds": counts[counts > 0].min()}
    if len(games) < 2:
        return row | {"note": Note(Kind.ONE_SETTING, games, across=study.about.asked["noun"])}
    if len(found.parameters) < 2:
        return row | {"note": Note(Kind.ONE_VALUE, [found.described(0)])}
    if not everywhere.any():
        return row | {"note": Note(Kind.NO_SHARED_CONFIGURATION)}

    per_setting, best = means.max(1).mean(), int(means.mean(0).argmax())
    shared = means[:, best].mean()
    row |= {"per_setting": per_setting, "shared": shared, "sensitivity": per_setting - shared}
    row["best"] = found.described(best)
    goal = per_setting - (1 - SHARE) * abs(per_setting)
    if (tuned := _fewest_to_tune(np.where(everywhere, means, -np.inf), found.parameters, best, goal)) is None:
        row["note"] = Note(Kind.TOO_MANY_SUBSETS)
    elif tuned and (runs["hyperparameter"] == TOGETHER).any():
        row["note"] = Note(Kind.NO_DIMENSIONALITY)
    else:
        row |= {"dimensionality": len(tuned), "tune": ", ".join(tuned)}

    replicated = np.flatnonzero((counts >= 2).all(0))
    if len(replicated) >= 2:
        rows = found.without_surplus(found.rows[found.rows["configuration"].isin(replicated)])
        array = score_array(rows.assign(value=rows["configuration"]), "game")
        others, held_out = folds(packed(array.by_seed))
        held_out_shared = (choose(others.mean(1, keepdims=True)) * held_out).sum(-1).mean()
        gain = gains(array.by_seed, same_seeds=array.same_seeds, seed=seed).retune
        numbers = held_out_shared + gain.estimate, held_out_shared, gain.estimate, gain.low, gain.high
        row |= dict(zip(_HELD_OUT, numbers, strict=True))
    return row


def _fewest_to_tune(
    means: np.ndarray, parameters: list[dict[str, str]], best: int, goal: float
) -> tuple[str, ...] | None:
    """The smallest set of hyper-parameters that reaches the goal, with the rest as in the best shared configuration.

    As in the authors' analysis, only configurations that every game has take part. If they fall short, it is all.
    """
    values = pd.DataFrame(parameters).fillna("")
    differs = values != values.iloc[best]
    differs = differs.loc[:, differs.any()]
    useful = (means - means[:, [best]]).max(0) > 0  # no other configuration can be a game's choice
    useful[best] = True
    changed, means, tried = differs.to_numpy(np.float32)[useful], means[:, useful].astype(float), 0
    for size in range(differs.shape[1] + 1):
        subsets = np.array(
            list(itertools.islice(itertools.combinations(range(differs.shape[1]), size), _MOST_SUBSETS - tried)), int
        )
        if not len(subsets):
            return None
        tried += len(subsets)
        untuned = np.ones((len(subsets), differs.shape[1]), np.float32)
        np.put_along_axis(untuned, subsets, 0, 1)
        allowed = untuned @ changed.T == 0  # [subsets, configurations]
        reached = np.mean(
            [game[order][allowed[:, order].argmax(1)] for game, order in zip(means, np.argsort(-means), strict=True)], 0
        )
        if reached.max() >= goal:
            return tuple(differs.columns[subsets[reached.argmax()]])
    return tuple(differs.columns)
