"""The first dense layer, which holds nearly all of the weights.

Its matrices are larger than the cache and a batch is small, so torch spends much of its time waiting for memory.
Here the noisy matrix only exists a few rows at a time, and the next rows arrive while these are multiplied.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retune.value.compiled.jit import inlined, kernel
from retune.value.compiled.simd import LANES, load, multiply_add, prefetch, store

_UNITS = 6  # their sums for LANES states fill 12 of AVX2's 16 registers
_INPUTS, _STATES = 512, 64  # taken at a time, so that this part of the batch stays in the cache
_NO_NOISE = torch.empty(0, 0), torch.empty(0), torch.empty(0)


def product(x: Tensor, mean: Tensor, *noise: Tensor) -> Tensor:
    """x μᵀ or, given σ, ε_in and ε_out, x (μ + σ ⊙ ε_out ε_inᵀ)ᵀ. The gradients for μ and σ are sparse."""
    return _Product.apply(x, *(tensor.contiguous() for tensor in (mean, *(noise or _NO_NOISE))))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, *matrix: Tensor) -> Tensor:
        ctx.save_for_backward(x, *matrix)
        units, results = torch.arange(len(matrix[0])), []
        for states in x.split(_STATES):
            padding = (0, -states.shape[1] % LANES, 0, -len(states) % LANES)
            columns = (functional.pad(states, padding) if any(padding) else states).T.contiguous()
            sums = x.new_zeros(len(units) + _UNITS, columns.shape[1])
            _add_product(sums, columns, x.new_zeros(_UNITS, _INPUTS), units, *matrix)
            results.append(sums[: len(units), : len(states)].T)
        return torch.cat(results)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        """More than half of the units are off for a whole batch. Their gradient is exactly zero, and is left out."""
        (dy,), (x, mean, sigma, e_in, e_out) = upstream, ctx.saved_tensors
        units = torch.arange(len(mean))[dy.any(0)]
        dy, rows = dy[:, units], x.new_empty(len(units), x.shape[1])
        _copy_rows(rows, units, mean, sigma, e_in, e_out)
        dx, d_mean = dy @ rows, dy.T @ x

        def sparse(values: Tensor) -> Tensor:
            return torch.sparse_coo_tensor(units[None], values, mean.shape, is_coalesced=True, check_invariants=False)

        d_sigma = sparse(torch.mul(d_mean, e_in, out=rows).mul_(e_out[units, None])) if len(sigma) else None
        return dx, sparse(d_mean), d_sigma, None, None


@inlined
def _write_rows(out: np.ndarray, units: np.ndarray, start: int, matrix: tuple[np.ndarray, ...]) -> None:
    """Those rows of the matrix, from the column `start` on, as far as `out` reaches."""
    (mean, sigma, e_in, e_out), part = matrix, slice(start, start + out.shape[1])
    for row, unit in enumerate(units):
        target, means = out[row], mean[unit, part]
        if len(sigma):
            sigmas, noise_in, noise_out = sigma[unit, part], e_in[part], e_out[unit]
            for k in range(len(means)):
                target[k] = means[k] + sigmas[k] * noise_in[k] * noise_out
        else:
            for k in range(len(means)):
                target[k] = means[k]


@kernel
def _copy_rows(out: np.ndarray, units: np.ndarray, *matrix: np.ndarray) -> None:
    _write_rows(out, units, 0, matrix)


@kernel
def _add_product(sums: np.ndarray, columns: np.ndarray, w: np.ndarray, units: np.ndarray, *matrix: np.ndarray) -> None:
    """sums += matrix @ columns. sums: [units and spare rows, B]. columns: [inputs, B]. `w` is room for some rows."""
    mean, sigma = matrix[:2]
    for start in range(0, len(columns), _INPUTS):
        part = columns[start : start + _INPUTS]
        for u in range(0, len(units), _UNITS):
            _write_rows(w, units[u : u + _UNITS], start, matrix)
            for b in range(0, sums.shape[1], LANES):
                needed_next = sigma if b and len(sigma) else mean
                s0, s1, s2 = load(sums, u, b), load(sums, u + 1, b), load(sums, u + 2, b)
                s3, s4, s5 = load(sums, u + 3, b), load(sums, u + 4, b), load(sums, u + 5, b)
                for line in range(0, len(part), LANES):
                    for row in range(_UNITS):
                        prefetch(needed_next, u + _UNITS + row, start + line)
                    for lane in range(LANES):
                        k = np.uint64(line + lane)  # unsigned, so that numba does not test for a negative index
                        x = load(part, k, b)
                        s0, s1 = multiply_add(s0, w[0, k], x), multiply_add(s1, w[1, k], x)
                        s2, s3 = multiply_add(s2, w[2, k], x), multiply_add(s3, w[3, k], x)
                        s4, s5 = multiply_add(s4, w[4, k], x), multiply_add(s5, w[5, k], x)
                for row, total in enumerate((s0, s1, s2, s3, s4, s5)):
                    store(sums, u + row, b, total)
