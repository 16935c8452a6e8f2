"""A Gaussian process of the score over the hyper-parameters and the settings, for runs that share no grid.

    k(i, j) = scale × Π_p (1 + (shared_p + own_p × [same setting]) × exp(-(x_ip - x_jp)² / 2 length_p²))

So each parameter has an effect that all settings share, and one that is each setting's own. The likelihood sets the
size of both, and an inert parameter's go to zero. A posterior does not depend on why a run was chosen, so it also holds
for a sampler that adapts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

_MOST_TO_FIT = 400  # runs that set the sizes. All are used afterwards
_OFFSET = 1.0  # the variance of a setting's mean, where the scores' is 1
_BOUNDS = {"scale": (0.3, 30), "noise": (1e-4, 2), "effect": (1e-7, 10), "length": (0.15, 1)}


class Curves(NamedTuple):
    """One parameter's effect at some of its values, in each setting."""

    mean: np.ndarray  # [settings, values]
    covariance: np.ndarray  # of the flattened means


class Sizes(NamedTuple):
    scale: float
    noise: float
    shared: np.ndarray  # [parameters]
    own: np.ndarray
    length: np.ndarray

    @classmethod
    def from_logs(cls, logs: np.ndarray) -> "Sizes":
        return cls(*np.exp(logs[:2]), *np.exp(logs[2:]).reshape(3, -1))

    def factor(self, p: int, x: np.ndarray, y: np.ndarray, same_setting: np.ndarray) -> np.ndarray:
        """Parameter p's part of the kernel, between its positions x and y."""
        return 1 + (self.shared[p] + self.own[p] * same_setting) * np.exp(-0.5 * ((x - y) / self.length[p]) ** 2)


def _cost(logs: np.ndarray, squares: np.ndarray, same: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """The negative log likelihood, and its gradient. squares: [parameters, runs, runs], the squared distances."""
    sizes = Sizes.from_logs(logs)
    shared, own, length = (size[:, None, None] for size in sizes[2:])
    distances = squares / length**2
    closeness = np.exp(-0.5 * distances)
    effects = (shared + own * same) * closeness
    signal = sizes.scale * (1 + effects).prod(0)
    factor = cho_factor(signal + _OFFSET * same + sizes.noise * np.eye(len(scores)))
    inverse = cho_solve(factor, np.eye(len(scores)))
    weights = inverse @ scores
    slope = 0.5 * (inverse - np.outer(weights, weights))  # of the cost, in each entry of the kernel
    by_effect = slope * signal / (1 + effects)
    gradient = [
        [(slope * signal).sum(), sizes.noise * np.trace(slope)],
        sizes.shared * np.einsum("pij,pij->p", by_effect, closeness),
        sizes.own * np.einsum("pij,pij,ij->p", by_effect, closeness, same),
        np.einsum("pij,pij,pij->p", by_effect, effects, distances),
    ]
    return 0.5 * scores @ weights + np.log(np.diag(factor[0])).sum(), np.concatenate(gradient)


@dataclass(frozen=True)
class Surface:
    positions: np.ndarray  # [parameters, runs], with each range from 0 to 1
    settings: np.ndarray  # [runs], numbered from 0
    scores: np.ndarray  # [runs], less their setting's mean, in the unit below
    unit: float
    sizes: Sizes

    @classmethod
    def fit(cls, positions: np.ndarray, settings: np.ndarray, scores: np.ndarray, seed: int = 0) -> Self:
        means = np.bincount(settings, scores) / np.bincount(settings)
        unit = (scores - means[settings]).std() or 1.0
        scores = (scores - means[settings]) / unit
        some = np.random.default_rng(seed).permutation(len(scores))[:_MOST_TO_FIT]
        squares = (positions[:, some, None] - positions[:, None, some]) ** 2
        same, count = (settings[some, None] == settings[some]).astype(float), len(positions)
        start = np.log([1, 0.3, *[0.1] * 2 * count, *[0.4] * count])
        kinds = ["scale", "noise", *["effect"] * 2 * count, *["length"] * count]
        bounds = np.log([_BOUNDS[kind] for kind in kinds])
        arguments = squares, same, scores[some]
        best = minimize(_cost, start, arguments, "L-BFGS-B", jac=True, bounds=bounds, options={"ftol": 1e-4})
        return cls(positions, settings, scores, unit, Sizes.from_logs(best.x))

    def open_to(self, p: int, deviation: float) -> Self:
        """As if parameter p were known to have effects of this size. What these runs still rule out is not there."""
        least = (deviation / self.unit) ** 2 / self.sizes.scale
        is_p = np.arange(len(self.positions)) == p
        shared, own = (np.maximum(size, least * is_p) for size in (self.sizes.shared, self.sizes.own))
        length = np.where(is_p, np.minimum(self.sizes.length, 0.4), self.sizes.length)
        return replace(self, sizes=self.sizes._replace(shared=shared, own=own, length=length))

    @cached_property
    def _factor(self) -> tuple[np.ndarray, bool]:
        same = self.settings[:, None] == self.settings
        signal = np.full(same.shape, self.sizes.scale)
        for p, x in enumerate(self.positions):
            signal *= self.sizes.factor(p, x[:, None], x, same)
        return cho_factor(signal + _OFFSET * same + self.sizes.noise * np.eye(len(same)))

    def curves(self, p: int, levels: list[np.ndarray], weights: list[np.ndarray]) -> Curves:
        """The score at each level of parameter p, less the setting's mean, as an average over the others' levels.

        levels: each parameter's positions. weights: [settings, levels] for each parameter, with rows that sum to 1.
        """
        count = len(weights[p])
        in_setting = np.arange(count)[:, None, None] == self.settings  # [settings, 1, runs]
        same = np.eye(count)[:, None, :, None]
        cross, prior = np.full((count, 1, len(self.scores)), self.sizes.scale), np.full(same.shape, self.sizes.scale)
        for q, (x, weight) in enumerate(zip(levels, weights, strict=True)):
            with_runs = self.sizes.factor(q, x[:, None], self.positions[q], in_setting)
            with_levels = self.sizes.factor(q, x[:, None, None], x, same)
            if q != p:
                with_runs = np.einsum("sl,sln->sn", weight, with_runs)[:, None]
                with_levels = np.einsum("sl,sltm,tm->st", weight, with_levels, weight)[:, None, :, None]
            cross, prior = cross * with_runs, prior * with_levels
        size = count * len(levels[p])
        cross, prior = (cross + _OFFSET * in_setting).reshape(size, -1), (prior + _OFFSET * same).reshape(size, size)
        solved = cho_solve(self._factor, cross.T)
        return Curves(self.unit * (self.scores @ solved).reshape(count, -1), self.unit**2 * (prior - cross @ solved))
