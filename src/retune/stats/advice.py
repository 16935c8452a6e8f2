"""For each hyper-parameter: keep the default, change it once, or tune it again in each setting?"""

import math
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError, some
from retune.results.normalise import Reference
from retune.results.table import LONE
from retune.stats.bootstrap import iqm
from retune.stats.cube import Cube, IncomparableError, cube
from retune.stats.gains import Gain, Gains, folds, gains, per_seed
from retune.stats.study import Study

MIN_GAIN = 0.02  # of normalised score: the smallest gain that is worth having
VERDICTS = ["retune", "change", "unknown", "keep"]
_NUMBERS = [
    "gain_once", "gain_retune", "gain_once_low", "gain_once_high", "gain_retune_low", "gain_retune_high",
    "iqm_default", "iqm_once", "iqm_retune",
]  # fmt: skip
_COUNTS = ["settings", "seeds", "seeds_needed"]
_WORDS = ["retune_in", "advice", "note"]
_USUAL_SEEDS = 5


def advise(
    table: pd.DataFrame,
    across: str = "game",
    *,
    min_gain: float = MIN_GAIN,
    reference: Reference = None,
    normalise: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """A verdict for each hyper-parameter and each combination of the columns that are held fixed.

    across: the settings that one might retune in: `game`, `agent`, `regime` or a further column.
    min_gain: the smallest gain in normalised score that is worth having.

    docs/advice.md explains every column.
    """
    if not min_gain > 0:
        raise DataError(f"min_gain: {min_gain} is impossible. It must be above 0.")
    study, rows = Study(table, across, reference, normalise, over_grid=True), []
    for key, runs in study.comparisons():
        if key["hyperparameter"] != LONE[0]:
            row = key | _advice(runs, study, min_gain, seed)
            failing = [
                table.attrs.get("fragile", {}).get(agent, {}).get(key["hyperparameter"])
                for agent in runs["agent"].unique()
            ]
            rows.append(row | {"advice": " ".join([row["advice"], *filter(None, failing)])})
    if not rows:
        raise DataError(
            "No hyper-parameter varies in these runs, so there is nothing to advise on. `compare` ranks their agents."
        )
    advice = pd.DataFrame(
        rows, columns=[*study.fixed, "hyperparameter", "verdict", "default", "best", *_NUMBERS, *_COUNTS, *_WORDS]
    )
    advice = advice.astype(dict.fromkeys(_NUMBERS, float) | dict.fromkeys(_COUNTS, "Int64"))
    advice = advice.fillna(dict.fromkeys(["default", "best", *_WORDS], ""))
    order = advice.assign(
        urgency=advice["verdict"].map(VERDICTS.index), gain=-advice[["gain_once", "gain_retune"]].max(axis=1)
    )
    advice = advice.loc[order.sort_values([*study.fixed, "urgency", "gain"]).index].reset_index(drop=True)
    notes = [
        *study.notes,
        *[f"Each hyper-parameter's scores are averaged over the grid of the others ({some(study.averaged)})."]
        * bool(study.averaged),
    ]
    advice.attrs = table.attrs | {
        "notes": notes,
        "across": study.across,
        "min_gain": min_gain,
        "scale": study.scale.name,
    }
    return advice


def _clear(gain: Gain, min_gain: float) -> bool:
    """Clearly above zero, and worth having."""
    return bool(gain.low > 0 and gain.estimate >= min_gain)


def verdict_of(found: Gains, min_gain: float) -> str:
    if _clear(found.retune, min_gain):
        return "retune"
    if _clear(found.once, min_gain):
        return "change"
    return "unknown" if found.retune.high >= min_gain or found.once.high >= min_gain else "keep"


def seeds_needed(found: Gains, seeds: int, min_gain: float) -> int:
    """About how many would shrink each open interval to one side: clear of zero, or below what is worth having."""
    factors = [
        (gain.estimate - gain.low)
        / max(gain.estimate if gain.estimate >= min_gain else min_gain - max(gain.estimate, 0), min_gain / 2)
        for gain in (found.once, found.retune)
        if gain.high >= min_gain
    ]
    return max(int(float(f"{math.ceil(seeds * max(factors) ** 2):.2g}")), seeds + 1)


def _advice(runs: pd.DataFrame, study: Study, min_gain: float, seed: int) -> dict[str, Any]:
    # One setting has nothing to retune for, but its default may still be worth changing.
    alone = runs[study.across].nunique() == 1
    try:
        compared = cube(runs, study.across, study.averaged, least_settings=1 if alone else 2)
    except IncomparableError as reason:
        needed = _USUAL_SEEDS if "one seed" in str(reason) else None
        advice = f"These runs cannot tell: {reason}." + f" Run about {needed} seeds." * bool(needed)
        return {"verdict": "unknown", "seeds_needed": needed, "advice": advice, "note": f"not comparable: {reason}"}
    scores = per_seed(compared.scores)
    found, means = gains(scores, compared.defaults, seed), np.nanmean(scores, -1)
    verdict, best = verdict_of(found, min_gain), compared.values[int(means.mean(0).argmax())]
    default = (
        "" if compared.defaults is None else ", ".join(compared.values[at] for at in dict.fromkeys(compared.defaults))
    )
    needed = seeds_needed(found, compared.seeds, min_gain) if verdict == "unknown" else None
    winners = _winners(compared, found, means, best, min_gain) if verdict == "retune" else []
    once, where = f"from {default} to {best}, which gains {found.once.estimate:.2g}", f"each {study.across}"
    sentences = {
        "retune": f"Tune it again in {where}, which gains {found.retune.estimate:.2g} over using {best} everywhere. "
        f"Use {some(winners, 4)}."
        + f" Most of all, change the default {once}."
        * _clear(found.once, max(min_gain, found.retune.estimate)),
        "change": f"Change it once, {once}. Retuning in {where} adds nothing clear.",
        "keep": f"Keep the default, {default}." if default else f"Use {best} everywhere.",
        "unknown": f"These runs cannot tell. About {needed} seeds would. So far {best} is best.",
    }
    if alone:
        verdict, needed = "change" if verdict == "change" else "unknown", None
        found = found._replace(retune=Gain(np.nan, np.nan, np.nan))
        sentences["change"] = f"Change it {once} in the one {study.across} here."
        sentences["unknown"] = f"These runs have only one {study.across}, so they cannot tell. So far {best} is best."
    numbers = found.once.estimate, found.retune.estimate, *found.once[1:], *found.retune[1:], *_iqms(compared, scores)
    return (
        {"verdict": verdict, "default": default, "best": best}
        | dict(zip(_NUMBERS, numbers, strict=True))
        | dict(zip(_COUNTS, (len(compared.settings), compared.seeds, needed), strict=True))
        | dict(zip(_WORDS, ("; ".join(winners), sentences[verdict], "; ".join(compared.notes)), strict=True))
    )


def _winners(compared: Cube, found: Gains, means: np.ndarray, best: str, min_gain: float) -> list[str]:
    """The settings that clearly gain from a value of their own, most first. If none does alone, those that seem to."""
    gain, low = found.by_setting.T
    own = [compared.values[at] for at in means.argmax(1)]
    others = [at for at in np.argsort(-gain, kind="stable") if own[at] != best]
    named = (
        [at for at in others if low[at] > 0 and gain[at] >= min_gain] or [at for at in others if gain[at] > 0] or others
    )
    return [f"{own[at]} in {compared.settings[at]}" for at in named]


def _iqms(compared: Cube, scores: np.ndarray) -> list[float]:
    """The IQM of the held-out runs under the default, the best shared value and each setting's own."""
    others, _ = folds(scores)
    counts = np.maximum((~np.isnan(compared.scores)).sum(-1, keepdims=True), 1)
    runs = np.take_along_axis(compared.scores, np.arange(len(others)) % counts, -1)  # [settings, values, games, folds]
    fold, setting = np.indices(others.shape[:2])
    choices = [compared.defaults, others.mean(1, keepdims=True).argmax(-1), others.argmax(-1)]
    held_out = [None if choice is None else runs[setting, choice, :, fold] for choice in choices]
    return [np.nan if own is None else float(iqm(own[~np.isnan(own)])) for own in held_out]
