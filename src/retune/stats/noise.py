"""The noise floor: the THC that seed noise alone gives when every setting shares one ranking."""

import hashlib
from contextlib import suppress

import numpy as np

from retune.errors import StorageError
from retune.files import cache_dir, read_json, write_json
from retune.stats.intervals import intervals
from retune.stats.ranks import interval_ranks, thc_score

SHUFFLES = 100
_DRAWS = 500  # for each bootstrap interval of each shuffle
_SCORES_AT_ONCE = 1_000_000
_METHOD = 1  # raised when the method changes, which sets cached floors aside


def shared_ranking(scores: np.ndarray, rng: np.random.Generator, times: int) -> np.ndarray:
    """Scores [settings, values, games, seeds] as they might have been if values had one effect in all settings.

    Returns [times, settings, values, games, seeds].
    Put each setting and game in units of its deviation over seeds, take out each value's mean over the
    settings, shuffle what is left among that setting and game's runs, and undo the first two steps.
    """
    centre = np.nanmean(scores, (1, 3), keepdims=True)
    deviation = np.sqrt(np.nanvar(scores, 3, keepdims=True).mean(1, keepdims=True))
    spread = np.nanstd(scores, (1, 3), keepdims=True)
    unit = np.where(deviation > 1e-9 * spread, deviation, np.where(spread > 0, spread, 1))
    standard = (scores - centre) / unit
    effect = np.nanmean(standard, (0, 3), keepdims=True)

    blocks = np.moveaxis(standard - effect, 2, 1)
    rest = np.tile(blocks.reshape(*blocks.shape[:2], -1), (times, 1, 1, 1))
    absent = np.isnan(rest)
    shuffled = np.empty_like(rest)
    drawn = np.take_along_axis(rest, np.argsort(rng.random(rest.shape) + absent), -1)  # the gaps sort last
    np.put_along_axis(shuffled, np.argsort(absent, kind="stable"), drawn, -1)
    return (np.moveaxis(shuffled.reshape(times, *blocks.shape), 2, 3) + effect) * unit + centre


def noise_floor(scores: np.ndarray, kind: str, shuffles: int = SHUFFLES, seed: int = 0) -> tuple[float, float]:
    """The median and the 95th percentile of that THC."""
    rng = np.random.default_rng(seed)
    floors: list[float] = []
    for batch in np.array_split(np.arange(shuffles), min(shuffles * scores.size // _SCORES_AT_ONCE + 1, shuffles)):
        studies = shared_ranking(scores, rng, len(batch))
        floors += thc_score(interval_ranks(*intervals(studies, kind, _DRAWS, seed)[1:])).tolist()
    return float(np.median(floors)), float(np.quantile(floors, 0.95))


def cached_noise_floor(scores: np.ndarray, kind: str, shuffles: int, seed: int) -> tuple[float, float]:
    """Floors that need a bootstrap for every shuffle are kept, under a hash of all that they depend on."""
    if kind != "iqm":
        return noise_floor(scores, kind, shuffles, seed)
    key = hashlib.sha256(repr((_METHOD, scores.shape, shuffles, seed)).encode() + scores.tobytes()).hexdigest()
    path = cache_dir() / "noise" / f"{key}.json"
    with suppress(StorageError):
        return tuple(read_json(path))
    floor = noise_floor(scores, kind, shuffles, seed)
    with suppress(StorageError):  # a cache that cannot be written only costs time
        write_json(path, floor)
    return floor
