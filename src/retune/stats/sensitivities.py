"""Adkins, Bowling and White's (2024) sensitivity and dimensionality, for all hyper-parameters at once."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.results.configurations import configurations, described
from retune.results.normalise import Reference
from retune.results.table import ORIGIN, further_columns, one_kind, ordered_groups
from retune.stats.cube import as_array
from retune.stats.gains import gains, policies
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
    study = Study(table, "game", reference, normalise)
    fixed, rows = ["agent", "regime", *(name for name in further_columns(table) if name in ORIGIN)], []
    for key, runs in ordered_groups(study.rows, fixed):
        one_kind(runs)
        rows.append(dict(zip(fixed, key, strict=True)) | _measure(runs.drop(columns=fixed[2:]), seed))
    if all(row.get("configurations") == 1 for row in rows):
        raise DataError(
            "No hyper-parameter varies in these runs, so they have no sensitivity. `compare` ranks their agents."
        )
    columns = [*fixed, *_NUMBERS, "dimensionality", "tune", "best", *_HELD_OUT, *_COUNTS, "note"]
    result = pd.DataFrame(rows, columns=columns).astype(
        dict.fromkeys(_NUMBERS + _HELD_OUT, float) | dict.fromkeys(["dimensionality", *_COUNTS], "Int64")
    )
    result[[*_NUMBERS[:2], *_HELD_OUT[:2]]] *= study.scale.sign
    name = "score" if study.scale.sign < 0 else study.scale.name
    result.attrs = table.attrs | {"notes": study.notes, "scale": name + " (lower is better)" * (study.scale.sign < 0)}
    return result.fillna(dict.fromkeys(["tune", "best", "note"], ""))


def _measure(runs: pd.DataFrame, seed: int) -> dict[str, Any]:
    rows, settings = configurations(runs)
    scores, _ = as_array(rows, ["game", "configuration"])
    counts = (~np.isnan(scores)).sum(-1)
    means = np.where(counts > 0, np.nansum(scores, -1) / np.maximum(counts, 1), -np.inf)
    everywhere = (counts > 0).all(0)
    row: dict[str, Any] = {"configurations": len(settings), "settings": len(scores), "seeds": counts[counts > 0].min()}
    if len(scores) < 2 or len(settings) < 2 or not everywhere.any():
        lack = (
            "only one game"
            if len(scores) < 2
            else "only one configuration"
            if len(settings) < 2
            else "no configuration was run in every game"
        )
        return row | {"note": f"not comparable: {lack}"}
    per_setting, best = means.max(1).mean(), int(means.mean(0).argmax())
    shared, tuned = (
        means[:, best].mean(),
        _fewest_to_tune(
            np.where(everywhere, means, -np.inf), settings, best, per_setting - (1 - SHARE) * abs(per_setting)
        ),
    )
    row |= dict(zip(_NUMBERS, (per_setting, shared, per_setting - shared), strict=True)) | {
        "best": described(settings[best])
    }
    row |= (
        {"note": "too many hyper-parameters to find the fewest"}
        if tuned is None
        else {"dimensionality": len(tuned), "tune": ", ".join(tuned)}
    )
    if (replicated := (counts >= 2).all(0)).sum() >= 2:
        kept = scores[:, replicated, : counts[:, replicated].min(0).max()]
        _, held_shared, held_own = policies(kept, None).mean(-1)
        row |= dict(zip(_HELD_OUT, (held_own, held_shared, *gains(kept, seed=seed).retune), strict=True))
    return row


def _fewest_to_tune(
    means: np.ndarray, settings: list[dict[str, str]], best: int, goal: float
) -> tuple[str, ...] | None:
    """The smallest set of hyper-parameters that reaches the goal, with the rest as in the best shared configuration.

    As in the authors' analysis, only configurations that every game has take part. If they fall short, it is all.
    """
    values = pd.DataFrame(settings).fillna("")
    differs = (values != values.iloc[best]).loc[:, lambda frame: frame.any()]
    changed = differs.to_numpy()
    subsets = itertools.chain.from_iterable(
        itertools.combinations(range(changed.shape[1]), size) for size in range(changed.shape[1] + 1)
    )
    for _, same_size in itertools.groupby(itertools.islice(subsets, _MOST_SUBSETS), len):
        reached = {subset: means[:, ~np.delete(changed, subset, 1).any(1)].max(1).mean() for subset in same_size}
        if reached[top := max(reached, key=reached.__getitem__)] >= goal:
            return tuple(differs.columns[list(top)])
    return tuple(differs.columns) if 2 ** changed.shape[1] <= _MOST_SUBSETS else None
