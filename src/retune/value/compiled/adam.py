"""AdamW for a dense layer's matrix. Its gradient only ever exists a few rows at a time, in the cache."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from retune.compute.adam import Adam
from retune.compute.compiled.jit import inlined, kernel, scratch, share_out
from retune.compute.compiled.simd import ROWS, multiply
from retune.compute.tape import taped


class Outer(NamedTuple):
    """The gradient dyᵀ x, as its two factors."""

    dy: Tensor  # [B, units]
    x: Tensor  # [B, inputs]

    def whole(self) -> Tensor:
        return self.dy.T @ self.x

    def norm(self) -> Tensor:
        return ((self.dy @ self.dy.T) * (self.x @ self.x.T)).sum().abs().sqrt()


def step(optimiser: Adam, index: int, gradient: Outer) -> None:
    """For the optimiser's parameter at `index`, once it has counted this step."""
    tensors = optimiser.parameters[index], optimiser.means[index], optimiser.squares[index], gradient.dy.T.contiguous()
    rows, x = [tensor.detach().numpy() for tensor in tensors], gradient.x.detach().numpy()
    count = optimiser.count.numpy()

    def work(units: slice) -> None:
        parameter, means, squares, slopes = (matrix[units] for matrix in rows)
        rooms = scratch("outputs", ROWS, len(x)), scratch("strip", ROWS + 1, parameter.shape[1])
        settings = *map(float, optimiser.settings), float(count)
        _step(parameter, means, squares, slopes, slopes.any(1), x, *rooms, settings)

    taped(lambda: share_out(work, len(rows[0])))


@kernel
def _step(
    parameter: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    slopes: np.ndarray,  # dyᵀ
    live: np.ndarray,  # about half of the units are off for a whole batch, and their gradient is exactly zero
    x: np.ndarray,
    factors: np.ndarray,  # room for some live rows of `slopes`
    rows: np.ndarray,  # room for their gradients, and for a row of zeros
    settings: tuple[float, ...],  # the learning rate, β₁, β₂, the weight decay, ε and the number of this step
) -> None:
    rows[ROWS], first = 0, 0
    while first < len(parameter):
        stop, count = first, 0
        while stop < len(parameter) and count < ROWS:
            for b in range(len(x)):
                factors[count, b] = slopes[stop, b]
            stop, count = stop + 1, count + live[stop]
        multiply(rows[:count], factors, x, False, parameter[first], means[first], squares[first])
        count = 0
        for unit in range(first, stop):
            _step_row(parameter[unit], means[unit], squares[unit], rows[count if live[unit] else ROWS], settings)
            count += live[unit]
        first = stop


@inlined
def _step_row(
    weights: np.ndarray, mean: np.ndarray, square: np.ndarray, gradient: np.ndarray, settings: tuple[float, ...]
) -> None:
    rate, beta1, beta2, weight_decay, epsilon, count = settings
    size, unbias = np.float32(rate / (1 - beta1**count)), np.float32((1 - beta2**count) ** -0.5)
    new_mean, new_square, keep = np.float32(1 - beta1), np.float32(1 - beta2), np.float32(beta2)
    shrink, floor = np.float32(1 - rate * weight_decay), np.float32(epsilon)
    for k in range(len(weights)):
        m = mean[k] + new_mean * (gradient[k] - mean[k])
        v = keep * square[k] + new_square * gradient[k] * gradient[k]
        mean[k], square[k], weights[k] = m, v, weights[k] * shrink - size * m / (np.sqrt(v) * unbias + floor)
