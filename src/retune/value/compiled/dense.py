"""Large dense layers, of which the first holds nearly all of the weights.

That one is larger than the cache and a batch is small, so torch spends much of its time waiting for memory.
Here the noisy matrix only exists a few rows at a time, and the next rows arrive while these are multiplied.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.compute.compiled import LINE
from retune.compute.compiled.jit import inlined, kernel, scratch, share_out
from retune.compute.compiled.simd import FEWEST_LANES, ROWS, multiply
from retune.compute.tape import taped
from retune.value.compiled.adam import Outer

_INPUTS, _STATES = 256, 32  # taken at a time, so that they stay in the cache
_UNITS, _BAND = 24, 1296  # the rows and the columns of the matrix that the backward pass takes at a time
_NO_NOISE = torch.empty(0, 0), torch.empty(0), torch.empty(0)


class _Matrix(NamedTuple):
    """μ + σ ⊙ ε_out ε_inᵀ. A plain layer has an empty σ."""

    mean: np.ndarray
    sigma: np.ndarray
    e_in: np.ndarray
    e_out: np.ndarray


def product(
    x: Tensor, mean: Tensor, *noise: Tensor, factored: Callable[[Tensor, Outer], bool] = lambda *_: False
) -> Tensor:
    """x μᵀ or, given σ, ε_in and ε_out, x (μ + σ ⊙ ε_out ε_inᵀ)ᵀ.

    factored: is offered μ and σ, each with its gradient as two factors. If it takes one, autograd gets none.
    """
    assert x.shape[1] % LINE == 0
    return _Product.apply(factored, *(tensor.contiguous() for tensor in (x, mean, *(noise or _NO_NOISE))))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, factored: Callable[[Tensor, Outer], bool], x: Tensor, *parts: Tensor) -> Tensor:
        ctx.save_for_backward(x, *parts)
        ctx.factored, ctx.matrix = factored, _Matrix(*(part.detach().numpy() for part in parts))
        (mean, sigma, e_in, e_out), y = ctx.matrix, torch.empty(len(x), len(parts[0]))
        outputs, inputs = y.numpy(), x.detach().numpy()
        lanes = min(len(x) + -len(x) % FEWEST_LANES, _STATES)

        def work(units: slice) -> None:
            matrix = _Matrix(mean[units], sigma[units], e_in, e_out[units])
            rooms = scratch("inputs", inputs.shape[1], lanes), scratch("outputs", len(matrix.mean), lanes)
            _forward(outputs, units.start, inputs, matrix, *rooms, scratch("strip", ROWS, _INPUTS))

        taped(lambda: share_out(work, len(mean)))
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        """About half of the units are off for a whole batch, and add nothing to dx."""
        (dy,), (x, mean, sigma, e_in, e_out) = upstream, ctx.saved_tensors
        dx, matrix = torch.zeros_like(x), ctx.matrix
        d_inputs, d_outputs = dx.numpy(), dy.numpy()

        def work(units: np.ndarray, slopes: np.ndarray, inputs: slice) -> None:
            _backward(d_inputs, matrix, units, slopes, inputs.start, inputs.stop, scratch("strip", _UNITS, _BAND))

        def step() -> None:
            units = np.flatnonzero(d_outputs.any(0))
            share_out(partial(work, units, d_outputs.take(units, 1)), d_inputs.shape[1], LINE)

        def offer(parameter: Tensor, gradient: Outer) -> Tensor | None:
            return None if ctx.factored(parameter, gradient) else gradient.whole()

        taped(step)
        d_sigma = offer(sigma, Outer(dy * e_out, x * e_in)) if len(sigma) else None
        return None, dx, offer(mean, Outer(dy, x)), d_sigma, None, None


@inlined
def _write_row(out: np.ndarray, matrix: _Matrix, unit: int, part: slice) -> None:
    """out = matrix[unit, part]"""
    means = matrix.mean[unit, part]
    if len(matrix.sigma):
        sigmas, e_in, e_out = matrix.sigma[unit, part], matrix.e_in[part], matrix.e_out[unit]
        for k in range(len(means)):
            out[k] = means[k] + sigmas[k] * e_in[k] * e_out
    else:
        for k in range(len(means)):
            out[k] = means[k]


@kernel
def _forward(
    y: np.ndarray, start: int, x: np.ndarray, matrix: _Matrix, columns: np.ndarray, sums: np.ndarray, w: np.ndarray
) -> None:
    """y[:, start:] = x @ matrix.T, some states at a time."""
    for first in range(0, len(x), _STATES):
        states = x[first : first + _STATES]
        if len(states) < columns.shape[1]:
            columns[:] = 0
        for k in range(len(columns)):
            for b in range(len(states)):
                columns[k, b] = states[b, k]
        _product(sums, matrix, columns, w)
        for unit, b in np.ndindex(len(sums), len(states)):
            y[first + b, start + unit] = sums[unit, b]


@inlined
def _product(sums: np.ndarray, matrix: _Matrix, columns: np.ndarray, w: np.ndarray) -> None:
    """sums = matrix @ columns. `w` is room for a block of the matrix."""
    mean, sigma = matrix[:2]
    for first in range(0, len(columns), ROWS * _INPUTS):
        band = slice(first, first + ROWS * _INPUTS)
        length = -(-len(columns[band]) // ROWS)
        for u in range(0, len(sums), ROWS):
            out = sums[u : u + ROWS]
            for piece in range(ROWS):  # while each is multiplied, one of the next rows arrives
                start, coming = first + piece * length, min(u + ROWS + piece, len(sums) - 1)
                part = slice(start, start + length)
                if len(sigma):
                    for row in range(len(out)):
                        _write_row(w[row], matrix, u + row, part)
                    multiply(out, w, columns[part], start > 0, mean[coming, band], sigma[coming, band])
                else:
                    multiply(out, mean[u:, part], columns[part], start > 0, mean[coming, band])


@kernel
def _backward(
    dx: np.ndarray, matrix: _Matrix, units: np.ndarray, dy: np.ndarray, first: int, stop: int, w: np.ndarray
) -> None:
    """dx[:, first:stop] += dy @ matrix[units, first:stop]"""
    for start in range(first, stop, _BAND):
        for u in range(0, len(units), len(w)):
            some, part = slice(u, u + len(w)), slice(start, min(start + _BAND, stop))
            for row, unit in enumerate(units[some]):
                _write_row(w[row], matrix, unit, part)
            multiply(dx[:, part], dy[:, some], w[: len(units[some])], True)
