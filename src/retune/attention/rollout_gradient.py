"""One gradient for a large matrix in a rollout, in place of one for each step.

A recurrent network multiplies by the same matrix W at every step, and W's gradient is the sum of x_tᵀ dy_t. Autograd
makes each term and adds them up. With a few games that is little arithmetic, and many passes over a large matrix.
Stacking the steps gives the same sum as one product.
"""

from typing import Any

import torch
from torch import Tensor


class RolloutProduct:
    """Called like `x @ weight`, with the same matrix at every step until the backward pass."""

    def __init__(self) -> None:
        self.terms: list[tuple[Tensor, Tensor]] = []  # x_t and dy_t, as the backward pass reaches each step
        self.link: Tensor | None = None  # stands for the matrix in the graph of every step

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        if not (torch.is_grad_enabled() and weight.requires_grad):
            return x @ weight
        if self.link is None:
            self.link = _Sum.apply(weight, self)
        return _Step.apply(x, weight.detach(), self.link, self)

    def __deepcopy__(self, memo: Any) -> "RolloutProduct":
        """A copy of a network has no part in the original's graph."""
        return RolloutProduct()


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, link: Tensor, product: RolloutProduct) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.product = product
        return x @ weight

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (dy,), (x, weight) = upstream, ctx.saved_tensors
        ctx.product.terms.append((x, dy))
        return dy @ weight.T, None, None, None


class _Sum(torch.autograd.Function):
    """Autograd comes here after every step that has used the link."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, product: RolloutProduct) -> Tensor:
        ctx.product = product
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor, None]:
        x, dy = map(torch.cat, zip(*ctx.product.terms, strict=True))
        ctx.product.terms, ctx.product.link = [], None
        return x.T @ dy, None
