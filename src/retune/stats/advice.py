"""Which configuration to use and, for each hyper-parameter: keep the default, change it once, or retune it?"""

import math
from typing import Any

import numpy as np
import pandas as pd

from retune.errors import DataError
from retune.notes import Kind, Note
from retune.results.configurations import configurations
from retune.results.normalise import Reference
from retune.results.table import LONE, TOGETHER, ordered_groups
from retune.stats.arrays import IncomparableError
from retune.stats.bootstrap import iqm
from retune.stats.confirmation import confirmations
from retune.stats.failures import count_failures
from retune.stats.gains import MIN_GAIN, NO_GAIN, Gain, Gains, folds, packed, seeds_in
from retune.stats.grid import Grid, edge_of, price_of
from retune.stats.search import Search
from retune.stats.search_advice import search_verdicts
from retune.stats.study import Study
from retune.stats.verdicts import contrast
from retune.tables import advice as wording
from retune.tables.advice import Advice, Winner

VERDICTS = ["retune", "change", "use", "unknown", "keep"]
_RUNS_TO_KEEP = 8  # of each value. Fewer would miss one that fails in 30% of runs more than 7% of the time
_USUAL_SEEDS = 5
_STABLE = 2  # the most that a count of seeds may vary, within a standard error of what it rests on
_NUMBERS = [
    "gain_once", "gain_retune", "gain_once_low", "gain_once_high", "gain_retune_low", "gain_retune_high",
    "iqm_default", "iqm_once", "iqm_retune",
]  # fmt: skip
_COUNTS = ["settings", "seeds", "seeds_needed"]
_WORDS = ["retune_in", "advice", "note", "edge", "range", "everywhere"]
_CONFIGURATIONS = [
    "everywhere", "best", "has_default", "gain", "gain_low", "gain_high", "retune", "retune_low", "retune_high",
    "compared", "tried", "setting", "own", "return_default", "return_everywhere", "return_own",
]  # fmt: skip


def advise(table: pd.DataFrame, across: str = "game", **options: Any) -> pd.DataFrame:
    """A verdict for each hyper-parameter and each combination of the columns that are held fixed.

    It takes the options of `recommend`. docs/advice.md explains every column.
    """
    return recommend(table, across, **options).verdicts


def recommend(
    table: pd.DataFrame,
    across: str = "game",
    *,
    min_gain: float = MIN_GAIN,
    reference: Reference = None,
    normalise: str = "auto",
    seed: int = 0,
) -> Advice:
    """The configuration to use everywhere and each setting's own, with the verdicts of `advise`.

    across: the settings that one might retune in: `game`, `agent`, `regime` or a further column.
    min_gain: the smallest gain in normalised score that is worth having.
    """
    if not min_gain > 0:
        raise DataError(f"min_gain: {min_gain} is impossible. It must be above 0.")
    study = Study(table, across, reference, normalise, over_grid=True)
    count_failures(study)
    if study.about.rounds:
        study.notes.append(Note(Kind.ROUNDS, rounds=study.about.rounds))
    if study.across != "game":  # returns from different games have no common unit
        study.rows["raw"] = study.rows["score"]
    comparisons = [(key, runs) for key, runs in study.comparisons() if key["hyperparameter"] != LONE[0]]
    if not comparisons:
        raise DataError(
            "No hyper-parameter varies in these runs, so there is nothing to advise on. `compare` ranks their agents."
        )
    verdicts = pd.DataFrame(
        [key | row for key, runs in comparisons for row in _verdicts(runs, study, min_gain, seed)],
        columns=[*study.fixed, "hyperparameter", "verdict", "default", "best", *_NUMBERS, *_COUNTS, *_WORDS],
    )
    verdicts["everywhere"], chosen = verdicts["everywhere"].astype(object), []
    for key, runs in ordered_groups(pd.concat(runs for _, runs in comparisons), study.fixed):
        fixed = dict(zip(study.fixed, key, strict=True))
        own = [fixed | row for row in _configurations(runs, study, min_gain, seed)]
        if own:
            verdicts.loc[(verdicts[study.fixed] == pd.Series(fixed)).all(axis=1), "everywhere"] = own[0]["everywhere"]
        chosen += own

    asked: dict[str, Any] = {"min_gain": min_gain, "grid": bool(study.others)}
    asked["confirmations"] = confirmations(study, min_gain)
    asked["returns"] = "returns" if study.across == "game" else f"{study.scale.name}s"
    whole = pd.DataFrame(chosen, columns=[*study.fixed, *_CONFIGURATIONS])
    return Advice(study.described(whole, **asked), study.described(_most_urgent_first(verdicts, study.fixed), **asked))


def _most_urgent_first(verdicts: pd.DataFrame, fixed: list[str]) -> pd.DataFrame:
    words = dict.fromkeys(["default", "best", *_WORDS], "")
    verdicts = verdicts.astype(dict.fromkeys(_NUMBERS, float) | dict.fromkeys(_COUNTS, "Int64")).fillna(words)
    order = verdicts.assign(
        urgency=verdicts["verdict"].map(VERDICTS.index), gain=-verdicts[["gain_once", "gain_retune"]].max(axis=1)
    )
    return verdicts.loc[order.sort_values([*fixed, "urgency", "gain"]).index].reset_index(drop=True)


def verdict_of(found: Gains, min_gain: float, runs: int, *, has_default: bool = True) -> str:
    """runs: the fewest that a value has, in all the settings together."""
    if found.retune.clear(min_gain):
        return "retune"
    if found.once.clear(min_gain):
        return "change" if has_default else "use"
    if found.retune.high < min_gain and found.once.high < min_gain and runs >= _RUNS_TO_KEEP:
        return "keep"
    return "unknown"


def seeds_needed(found: Gains, seeds: int, min_gain: float) -> int | None:
    """About how many would move each open interval to one side, or None if that depends too much on these seeds."""

    def needed(gain: Gain, off_by: float) -> float:
        target = max(gain.estimate + off_by * gain.error, min_gain)
        error = gain.error * (1 - off_by / math.sqrt(2 * gain.freedom))
        return seeds * (3 * error / target) ** 2

    undecided = [gain for gain in (found.once, found.retune) if gain.high >= min_gain]
    most, likely, least = (max(needed(gain, off_by) for gain in undecided) for off_by in (-1, 0, 1))
    if most > _STABLE * max(least, seeds + 1):
        return None
    return max(int(float(f"{math.ceil(likely):.1g}")), seeds + 1)


def _open(runs: pd.DataFrame, study: Study, min_gain: float) -> Grid:
    """One setting has nothing to retune for, but its default may still be worth changing."""
    return Grid.of(runs, study, min_gain, least_settings=min(runs[study.across].nunique(), 2))


def _verdicts(runs: pd.DataFrame, study: Study, min_gain: float, seed: int) -> list[dict[str, Any]]:
    """A search has one for each parameter. If it is too small for that, its configurations count as values."""
    if runs["hyperparameter"].iloc[0] != TOGETHER:
        return [_verdict(runs, study, min_gain, seed)]
    try:
        return search_verdicts(Search.of(runs, study, min_gain, seed), study.about.asked["noun"])
    except IncomparableError as error:
        row = _verdict(runs, study, min_gain, seed)
        if "best" not in row:
            return [{"verdict": "unknown", "advice": error.note}]
        return [row | {"advice": f"{row['advice']} {error.note}"}]


def _verdict(runs: pd.DataFrame, study: Study, min_gain: float, seed: int) -> dict[str, Any]:
    try:
        grid = _open(runs, study, min_gain)
    except IncomparableError as error:
        seeds = _USUAL_SEEDS if error.note.kind is Kind.ONE_SEED else None
        advice = wording.incomparable(error.note, seeds)
        return {"verdict": "unknown", "seeds_needed": seeds, "advice": advice, "note": error.note}
    found, (line, best), array = grid.gains(seed).after(study.about.rounds), grid.best(), grid.array
    if len(array.settings) == 1:
        found = found._replace(retune=NO_GAIN)
    fewest_runs = grid.fewest_runs
    verdict = verdict_of(found, min_gain, fewest_runs, has_default=grid.defaults is not None)
    if verdict in ("change", "use") and not grid.ran_everywhere(line, best):
        verdict = "unknown"

    needed = None
    if verdict == "unknown" and len(array.settings) > 1:
        if found.once.high < min_gain and found.retune.high < min_gain:
            needed = math.ceil(_RUNS_TO_KEEP * array.seeds / fewest_runs)
        elif not found.once.clear(min_gain):
            needed = seeds_needed(found, array.seeds, min_gain)
    defaults = [] if grid.defaults is None else [grid.values[at] for at in dict.fromkeys(grid.defaults)]
    winners = _winners(grid, (line, best), found, min_gain) if verdict == "retune" else []
    row = {
        "verdict": verdict,
        "default": ", ".join(defaults),
        "best": grid.values[best],
        **found.once.columns("gain_once"),
        **found.retune.columns("gain_retune"),
        **_iqms(grid),
        "settings": len(array.settings),
        "seeds": array.seeds,
        "seeds_needed": needed,
        "retune_in": "; ".join(map(str, winners)),
        "note": "; ".join(array.notes),
        "edge": "" if verdict == "keep" else edge_of(grid.values, best, least=2 if verdict in ("change", "use") else 3),
    }
    others = [setting for setting in array.settings if setting not in [winner.setting for winner in winners]]
    return row | {"advice": wording.sentence(row, winners, others, study.about.asked["noun"], min_gain)}


def _winners(grid: Grid, shared: tuple[int, int], found: Gains, min_gain: float) -> list[Winner]:
    """The settings that clearly gain from a value of their own, most first. If none does alone, those that seem to."""
    scores = grid.scores
    clear, possible = list[Winner](), list[Winner]()
    for at in np.argsort(-found.by_setting, kind="stable").tolist():
        line, value = grid.best(at)
        if value == shared[1]:
            continue
        rival = (line, shared[1]) if grid.positions[line, shared[1]] >= 0 else shared
        own, theirs = scores[at, line, value], scores[at, *rival]
        if grid.array.same_seeds and (np.isnan(own) == np.isnan(theirs)).all():
            lead = contrast([(own - theirs)[~np.isnan(own)]], [1])
        else:
            lead = contrast([own[~np.isnan(own)], theirs[~np.isnan(theirs)]], [1, -1])
        returns = grid.mean_return(at, line, value), grid.mean_return(at, *rival)
        winner = Winner(grid.array.settings[at], grid.values[value], *returns)
        if found.by_setting[at] > 0 or not possible:
            possible.append(winner)
        if lead.low > 0 and lead.mean >= min_gain:
            clear.append(winner)
    return clear or possible


def _iqms(grid: Grid) -> dict[str, float]:
    """The IQM of the held-out runs under the default, the best shared value and each setting's own."""
    others, _ = folds(packed(grid.scores))
    merit = np.nan_to_num(others - grid.price, nan=-np.inf).reshape(*others.shape[:2], -1)  # [folds, settings, O × V]
    shared = merit.mean(1, keepdims=True).argmax(-1)
    choices = {"iqm_once": shared, "iqm_retune": merit.argmax(-1)}
    if grid.defaults is not None:
        choices["iqm_default"] = shared - shared % len(grid.values) + grid.defaults
    runs = packed(grid.array.scores)
    runs = np.take_along_axis(runs, np.arange(len(others)) % seeds_in(runs)[..., None], -1)
    fold, setting = np.indices(others.shape[:2])
    iqms = {}
    for name, choice in choices.items():
        if ((positions := grid.positions.ravel()[choice]) >= 0).all():
            iqms[name] = float(iqm(runs[setting, positions, :, fold].ravel()))
    return iqms


def _configurations(runs: pd.DataFrame, study: Study, min_gain: float, seed: int) -> list[dict[str, Any]]:
    """Whole configurations are compared as the values of one hyper-parameter are."""
    found = configurations(runs, study.others, study.about.held, study.across)
    names = np.array([found.described(number) for number in range(len(found.parameters))])
    rows = found.rows.assign(value=names[found.rows["configuration"]], **dict.fromkeys(study.others, ""))
    rows["is_default"] = rows["value"] == "default"
    try:
        grid = _open(found.without_surplus(rows), study, min_gain)
    except IncomparableError:
        return []
    numbers = {name: number for number, name in enumerate(names)}
    grid = grid.priced(price_of(np.array([[found.count_changes(numbers[name]) for name in grid.values]]), min_gain))
    gains, (_, best) = grid.gains(seed).after(study.about.rounds), grid.best()
    default = None if grid.defaults is None else int(grid.defaults[0])
    advised = best
    if default is not None and not (gains.once.clear(min_gain) and grid.ran_everywhere(0, best)):
        advised = default
    winners = []
    if gains.retune.clear(min_gain):
        differences = [found.count_differences(numbers[name], numbers[grid.values[advised]]) for name in grid.values]
        winners = _winners(grid.priced(price_of(np.array([differences]), min_gain)), (0, advised), gains, min_gain)
    own = {winner.setting: winner for winner in winners}
    overall = {
        "everywhere": grid.values[advised],
        "best": grid.values[best],
        "has_default": default is not None,
        "compared": len(grid.values),
        "tried": len(names),
        **(NO_GAIN if default is None else gains.once).columns("gain"),
        **gains.retune.columns("retune"),
    }
    return [
        overall
        | {
            "setting": setting,
            "own": own[setting].value if setting in own else "",
            "return_default": np.nan if default is None else grid.mean_return(at, 0, default),
            "return_everywhere": grid.mean_return(at, 0, advised),
            "return_own": own[setting].own_return if setting in own else np.nan,
        }
        for at, setting in enumerate(grid.array.settings)
    ]
