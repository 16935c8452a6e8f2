"""Dense layers: plain, and with factorised Gaussian noise (Fortunato et al. 2018)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_FACTORISED_UP_TO = 8  # rows: beyond this, a second matrix product costs more than building the noisy matrix


def shape_noise(normal: Tensor) -> Tensor:
    """sign(x) √|x|."""
    return normal.abs().sqrt_().copysign_(normal)


class PlainLinear(nn.Linear):
    """Called like a noisy layer."""

    noise_size = 0

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        return functional.linear(x, self.weight, self.bias)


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
        e_in, e_out = noise[: x.shape[1]], noise[x.shape[1] :]
        return _NoisyProduct.apply(x, self.weight, self.bias, self.weight_sigma, self.bias_sigma, e_in, e_out)


class _NoisyProduct(torch.autograd.Function):
    """The noisy product, whose gradient for σ is that for μ times the noise and needs no product of its own."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, mean: Tensor, bias: Tensor, sigma: Tensor, bias_sigma: Tensor, e_in: Tensor, e_out: Tensor
    ) -> Tensor:
        ctx.save_for_backward(x, mean, sigma, e_in, e_out)
        if len(x) <= _FACTORISED_UP_TO:
            return functional.linear(x, mean, bias).addcmul_(functional.linear(x * e_in, sigma, bias_sigma), e_out)
        ctx.weight = sigma * e_in
        torch.addcmul(mean, ctx.weight, e_out[:, None], out=ctx.weight)
        return functional.linear(x, ctx.weight, torch.addcmul(bias, bias_sigma, e_out))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (dy,), (x, mean, sigma, e_in, e_out) = upstream, ctx.saved_tensors
        if len(x) <= _FACTORISED_UP_TO:
            scaled = dy * e_out
            dx, d_mean, d_sigma = (dy @ mean).addcmul_(scaled @ sigma, e_in), dy.T @ x, scaled.T @ (x * e_in)
        else:
            dx, d_mean = dy @ ctx.weight, dy.T @ x
            d_sigma = (d_mean * e_in).mul_(e_out[:, None])
        d_bias = dy.sum(0)
        return dx, d_mean, d_bias, d_sigma, d_bias * e_out, None, None
