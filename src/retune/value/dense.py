"""Dense layers: plain, and with factorised Gaussian noise (Fortunato et al. 2018).

The first one holds nearly all of the weights. More than half of its units are off for a whole batch, and their
rows of the gradient are exactly zero, so on a CPU the backward pass leaves them out.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_FACTORISED_UP_TO = 8  # rows: beyond this, a second matrix product costs more than building the noisy matrix
_LARGE = 1 << 25  # multiplications in a product
_CACHED_UNITS = 128  # rows of a large matrix that are worked on at a time, so that they stay in the cache


def shape_noise(normal: Tensor) -> Tensor:
    """sign(x) √|x|."""
    return normal.abs().sqrt_().copysign_(normal)


def _large_on_cpu(x: Tensor, weight: Tensor) -> bool:
    return x.is_cpu and len(x) * weight.numel() >= _LARGE


def _live_blocks(dy: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The units that have a gradient, a block at a time, with their columns of dy."""
    for units in dy.any(0).nonzero()[:, 0].split(_CACHED_UNITS):
        yield units, dy[:, units]


def _dead_rows_zeroed(dy: Tensor, weight: Tensor) -> Tensor:
    """A gradient for the weight, whose live rows are still to be written."""
    return torch.empty_like(weight).index_fill_(0, (~dy.any(0)).nonzero()[:, 0], 0)


class PlainLinear(nn.Linear):
    """Called like a noisy layer."""

    noise_size = 0

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        return (_PlainProduct.apply if _large_on_cpu(x, self.weight) else functional.linear)(x, self.weight, self.bias)


class _PlainProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return functional.linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, ...]:
        (dy,), (x, weight) = upstream, ctx.saved_tensors
        dx, d_weight = torch.zeros_like(x), _dead_rows_zeroed(dy, weight)
        for units, part in _live_blocks(dy):
            dx.addmm_(part, weight.index_select(0, units))
            d_weight[units] = part.T @ x
        return dx, d_weight, dy.sum(0)


class NoisyLinear(nn.Module):
    """y = x (μ + σ ⊙ ε_out ε_inᵀ)ᵀ + μ_b + σ_b ⊙ ε_out. The caller supplies the noise, so passes can share it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))
        self.weight_sigma = nn.Parameter(torch.full((outputs, inputs), 0.1 * bound))
        self.bias_sigma = nn.Parameter(torch.full((outputs,), 0.1 * bound))
        self.noise_size = inputs + outputs

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        """x: [B, inputs]. noise: [inputs + outputs], already shaped, or None for the means alone."""
        if noise is None:
            return functional.linear(x, self.weight, self.bias)
        noise_in, noise_out = noise[: x.shape[1]], noise[x.shape[1] :]
        return _NoisyProduct.apply(x, self.weight, self.bias, self.weight_sigma, self.bias_sigma, noise_in, noise_out)


def _noisy_matrix(mean: Tensor, sigma: Tensor, e_in: Tensor, e_out: Tensor) -> Tensor:
    weight = sigma * e_in
    return torch.addcmul(mean, weight, e_out[:, None], out=weight)


class _NoisyProduct(torch.autograd.Function):
    """The noisy product, whose gradient for σ is that for μ times the noise and needs no product of its own."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, mean: Tensor, bias: Tensor, sigma: Tensor, bias_sigma: Tensor, e_in: Tensor, e_out: Tensor
    ) -> Tensor:
        ctx.save_for_backward(x, mean, sigma, e_in, e_out)
        if len(x) <= _FACTORISED_UP_TO:
            return functional.linear(x, mean, bias).addcmul_(functional.linear(x * e_in, sigma, bias_sigma), e_out)
        bias = torch.addcmul(bias, bias_sigma, e_out)
        if _large_on_cpu(x, mean):
            blocks = zip(*(whole.split(_CACHED_UNITS) for whole in (mean, sigma, e_out)), strict=True)
            return torch.cat([x @ _noisy_matrix(m, s, e_in, e).T for m, s, e in blocks], 1).add_(bias)
        ctx.weight = _noisy_matrix(mean, sigma, e_in, e_out)
        return functional.linear(x, ctx.weight, bias)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (dy,), (x, mean, sigma, e_in, e_out) = upstream, ctx.saved_tensors
        if len(x) <= _FACTORISED_UP_TO:
            scaled = dy * e_out
            dx, d_mean, d_sigma = (dy @ mean).addcmul_(scaled @ sigma, e_in), dy.T @ x, scaled.T @ (x * e_in)
        elif _large_on_cpu(x, mean):
            dx, d_mean, d_sigma = torch.zeros_like(x), _dead_rows_zeroed(dy, mean), _dead_rows_zeroed(dy, sigma)
            for units, part in _live_blocks(dy):
                dx.addmm_(
                    part, _noisy_matrix(mean.index_select(0, units), sigma.index_select(0, units), e_in, e_out[units])
                )
                d_mean[units] = rows = part.T @ x
                d_sigma[units] = rows.mul_(e_in).mul_(e_out[units, None])
        else:
            dx, d_mean = dy @ ctx.weight, dy.T @ x
            d_sigma = (d_mean * e_in).mul_(e_out[:, None])
        d_bias = dy.sum(0)
        return dx, d_mean, d_bias, d_sigma, d_bias * e_out, None, None
