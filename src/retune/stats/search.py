"""Each hyper-parameter's effect in each setting, from a random or an adaptive search."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from retune.notes import Kind, Note
from retune.results.table import TOGETHER, ordered, parameters_in
from retune.spelling import label, number
from retune.stats.arrays import IncomparableError
from retune.stats.gains import NO_GAIN, Gain
from retune.stats.study import Study
from retune.stats.surface import Curves, Surface

MOST_POINTS = 5000  # configurations times settings
_LEAST_FOR_EACH = 3  # configurations in a setting, for each parameter
_USUAL_FOR_EACH = 8
_LEAST = 12
_LEVELS = 13  # at which a range of numbers is judged
_APART = 10  # the distance between two words, so far that one says nothing about the other
_IMAGINED = 0.1  # the size of the effects, in normalised score, that the runs must rule out by themselves
_WIDER = 1.4  # than the posterior says, which takes the fitted sizes as known and the scores as smooth
_DRAWS = 2000


class Axis(NamedTuple):
    """The levels at which a parameter is judged: its values, or points along its range."""

    name: str
    values: list[str]
    positions: np.ndarray
    of_runs: np.ndarray  # the position of each run
    default: int | None  # its level
    scale: str  # linear, log or listed


def axis_of(name: str, values: pd.Series, default: str | None) -> Axis:
    distinct = ordered(values.unique())
    numeric = [value for value in distinct if number(value) is not None]
    words = {value: _APART * (at + 1.0) for at, value in enumerate(distinct[len(numeric) :])}
    if len(numeric) <= _LEVELS:
        places = dict(zip(numeric, np.linspace(0, 1, len(numeric)), strict=True)) | words
        levels, scale = distinct, "listed"
    else:
        numbers = np.array(numeric, float)
        logarithmic = numbers[0] > 0 and _widest_gap(np.log(numbers)) < _widest_gap(numbers)
        along, scale = (np.log, "log") if logarithmic else (np.asarray, "linear")
        spaced = (np.geomspace if logarithmic else np.linspace)(numbers[0], numbers[-1], _LEVELS)
        whole = (numbers % 1 == 0).all()
        levels = [label(round(level) if whole else f"{level:.3g}") for level in spaced]
        if (stated := number(default)) is not None and numbers[0] <= stated <= numbers[-1]:
            levels.append(label(default))
        ends = along(numbers[[0, -1]])
        places = {text: (along(float(text)) - ends[0]) / (ends[1] - ends[0]) for text in [*numeric, *levels]} | words
        levels = [*ordered(set(levels)), *words]
    at = levels.index(default) if default in levels else None
    return Axis(name, levels, np.array([places[level] for level in levels]), values.map(places).to_numpy(), at, scale)


def _widest_gap(rising: np.ndarray) -> float:
    """As a share of the range. A sampler leaves the narrower gaps on the scale that it drew on."""
    return float(np.diff(rising).max() / np.ptp(rising))


class Effect(NamedTuple):
    axis: Axis
    mean: np.ndarray  # [settings, levels], less each setting's mean score
    radius: np.ndarray  # of the 95% interval of each level against the setting's others
    best: int  # the level that is best for all settings together
    once: Gain  # over the default or, with none, over a level drawn at random
    retune: Gain
    most_once: float  # what the runs do not rule out
    most_retune: float
    good: np.ndarray  # [levels]: as good as the best, for all settings together
    good_in: np.ndarray  # [settings, levels]


@dataclass(frozen=True)
class Search:
    settings: list[str]
    axes: list[Axis]
    points: pd.DataFrame  # the `setting`, mean `score` and number of `seeds` of each configuration that it ran
    surface: Surface
    min_gain: float
    seed: int
    rounds: int  # of follow-up

    @classmethod
    def of(cls, runs: pd.DataFrame, study: Study, min_gain: float, seed: int) -> Self:
        points = runs.groupby([study.across, "value"])["score"].agg(score="mean", seeds="size")
        points = points.rename_axis(["setting", "value"]).reset_index()
        values = pd.DataFrame([parameters_in(TOGETHER, value) for value in points["value"]]).fillna("")
        values = values.loc[:, values.nunique() > 1]
        sizes, count = points.groupby("setting").size(), values.shape[1]
        if sizes.median() < max(_LEAST_FOR_EACH * count, _LEAST):
            needed = max(_USUAL_FOR_EACH * count, 2 * _LEAST)
            raise IncomparableError(Note(Kind.SMALL_SEARCH, noun=study.about.asked["noun"], needed=needed))
        if len(points) > MOST_POINTS:
            raise IncomparableError(Note(Kind.LARGE_SEARCH, limit=MOST_POINTS))
        axes = [axis_of(name, column, study.about.default.get(name)) for name, column in values.items()]
        settings = ordered(sizes.index)
        positions, numbers = np.array([axis.of_runs for axis in axes]), points["setting"].map(settings.index)
        surface = Surface.fit(positions, numbers.to_numpy(), points["score"].to_numpy(), seed)
        return cls(settings, axes, points, surface, min_gain, seed, study.about.rounds)

    @cached_property
    def effects(self) -> list[Effect]:
        """Each is with the other parameters in their good ranges, which are first found over their whole ranges."""
        levels = [axis.positions for axis in self.axes]
        weights = [np.full((len(self.settings), len(own)), 1 / len(own)) for own in levels]
        firsts = [self.surface.curves(p, levels, weights) for p in range(len(levels))]
        good = [self._good(*curves) for curves in firsts]
        weights = [own / own.sum(1, keepdims=True) for own in good]
        return [
            self._effect(axis, *(surface.curves(p, levels, weights) for surface in self._both(p)))
            for p, axis in enumerate(self.axes)
        ]

    def _both(self, p: int) -> tuple[Surface, Surface]:
        return self.surface, self.surface.open_to(p, _IMAGINED)

    def _good(self, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """For each row of curves, the levels that lie within the smallest gain, or a standard error, of its best."""
        rows, count = mean.shape
        best = np.repeat(np.arange(rows) * count + mean.argmax(1), count)
        variances = np.diag(covariance)
        errors = np.sqrt(np.maximum(variances + variances[best] - 2 * covariance[np.arange(mean.size), best], 0))
        return mean.max(1, keepdims=True) - mean <= np.maximum(errors.reshape(mean.shape), self.min_gain)

    def _effect(self, axis: Axis, fitted: Curves, imagined: Curves) -> Effect:
        settings, count = fitted.mean.shape
        averaging = np.tile(np.eye(count), settings) / settings  # from all the curves to their mean over the settings
        good = self._good(fitted.mean.mean(0)[None], averaging @ fitted.covariance @ averaging.T)[0]
        best = int(fitted.mean.mean(0).argmax())
        if good.all():  # nothing speaks for one level over another
            best = count // 2 if axis.default is None else axis.default
        shared, own = np.eye(count)[[best] * settings], np.eye(count)[fitted.mean.argmax(1)]
        baseline = np.full(count, 1 / count) if axis.default is None else np.eye(count)[axis.default]

        def gain(chosen: np.ndarray, over: np.ndarray) -> Gain:
            weights = (chosen - over).ravel() / settings
            variance = max(weights @ fitted.covariance @ weights, 0)
            found = Gain(weights @ fitted.mean.ravel(), _WIDER * np.sqrt(variance), len(self.points) / count)
            return found.after(self.rounds)

        rng = np.random.default_rng(self.seed)
        draws = rng.multivariate_normal(imagined.mean.ravel(), imagined.covariance, _DRAWS, "ignore", method="eigh")
        draws = draws.reshape(_DRAWS, settings, count)
        with_shared, with_own = draws.mean(1).max(1), draws.max(2).mean(1)
        possible = with_shared - draws.mean(1) @ baseline, with_own - with_shared
        most_once, most_retune = np.quantile(possible, 0.975, axis=1)
        radius = 1.96 * (draws - draws.mean(2, keepdims=True)).std(0)
        retune = gain(own, shared) if settings > 1 else NO_GAIN
        once, good_in = gain(shared, baseline), self._good(*fitted)
        return Effect(axis, fitted.mean, radius, best, once, retune, most_once, most_retune, good, good_in)
