"""Large dense layers, of which the first holds nearly all of the weights.

That one is larger than the cache and a batch is small, so torch spends much of its time waiting for memory.
Here the noisy matrix only exists a few rows at a time, and the next rows arrive while these are multiplied.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.value.compiled import LINE
from retune.value.compiled.jit import inlined, kernel, scratch
from retune.value.compiled.simd import ROWS, multiply

_INPUTS, _STATES = 256, 32  # taken at a time, so that they stay in the cache
_NO_NOISE = torch.empty(0, 0), torch.empty(0), torch.empty(0)


class _Matrix(NamedTuple):
    """μ + σ ⊙ ε_out ε_inᵀ. A plain layer has an empty σ."""

    mean: np.ndarray
    sigma: np.ndarray
    e_in: np.ndarray
    e_out: np.ndarray


def product(x: Tensor, mean: Tensor, *noise: Tensor) -> Tensor:
    """x μᵀ or, given σ, ε_in and ε_out, x (μ + σ ⊙ ε_out ε_inᵀ)ᵀ. The gradients for μ and σ are sparse."""
    assert x.shape[1] % LINE == 0
    return _Product.apply(*(tensor.contiguous() for tensor in (x, mean, *(noise or _NO_NOISE))))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, *parts: Tensor) -> Tensor:
        ctx.save_for_backward(x, *parts)
        ctx.matrix, y = _Matrix(*(part.detach().numpy() for part in parts)), x.new_empty(len(x), len(parts[0]))
        lanes = min(len(x) + -len(x) % LINE, _STATES)
        rooms = scratch("inputs", x.shape[1], lanes), scratch("outputs", y.shape[1], lanes)
        _forward(y, x, ctx.matrix, *rooms, scratch("strip", ROWS, _INPUTS))
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        """About half of the units are off for a whole batch. Their gradient is exactly zero, and is left out."""
        (dy,), (x, mean, sigma, *_) = upstream, ctx.saved_tensors
        units = torch.arange(len(mean))[dy.any(0)]
        dx, d_mean, d_sigma = torch.zeros_like(x), *(torch.empty_like(part[: len(units)]) for part in (mean, sigma))
        w = scratch("strip", 2 * ROWS, _INPUTS)
        _backward(dx, d_mean, d_sigma, ctx.matrix, units, x, dy[:, units].contiguous(), w)

        def sparse(values: Tensor) -> Tensor:
            return torch.sparse_coo_tensor(units[None], values, mean.shape, is_coalesced=True, check_invariants=False)

        return dx, sparse(d_mean), sparse(d_sigma) if len(sigma) else None, None, None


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
    y: np.ndarray, x: np.ndarray, matrix: _Matrix, columns: np.ndarray, sums: np.ndarray, w: np.ndarray
) -> None:
    """y = x @ matrix.T, by way of the transposes of some states' x and y."""
    for first in range(0, len(x), _STATES):
        states = x[first : first + _STATES]
        if len(states) < columns.shape[1]:
            columns[:] = 0
        for k in range(len(columns)):
            for b in range(len(states)):
                columns[k, b] = states[b, k]
        _product(sums, matrix, columns, w)
        for b, unit in np.ndindex(len(states), len(sums)):
            y[first + b, unit] = sums[unit, b]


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
    dx: np.ndarray,
    d_mean: np.ndarray,
    d_sigma: np.ndarray,
    matrix: _Matrix,
    units: np.ndarray,  # one for each column of dy, and for each row of the two gradients above
    x: np.ndarray,
    dy: np.ndarray,
    w: np.ndarray,
) -> None:
    for start in range(0, x.shape[1], _INPUTS):
        for u in range(0, len(units), len(w)):
            some, part = slice(u, u + len(w)), slice(start, start + _INPUTS)
            for row, unit in enumerate(units[some]):
                _write_row(w[row], matrix, unit, part)
            multiply(dx[:, part], dy[:, some], w[: len(units[some])], True)
            multiply(d_mean[some, part], dy[:, some].T, x[:, part], False)
            for row in range(u, u + len(d_sigma[some])):
                out, means = d_sigma[row, part], d_mean[row, part]
                e_in, e_out = matrix.e_in[part], matrix.e_out[units[row]]
                for k in range(len(out)):
                    out[k] = means[k] * e_in[k] * e_out
