"""The seam between an update and what computes it: torch, or the kernels in `compiled`."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from retune.compute.adam import Adam
from retune.value import augment


class Gradient(Protocol):
    def norm(self) -> Tensor: ...


class Backend:
    """torch, on any device and for any network."""

    name = "torch"
    to_input = staticmethod(augment.to_input)
    augment = staticmethod(augment.augment)

    def forward(self, network: nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        return network(x, noise)

    def step(self, optimiser: Adam, loss: Tensor) -> Sequence[Gradient]:
        """Take a step down the loss. Returns the gradients, for the metrics."""
        gradients = torch.autograd.grad(loss, optimiser.parameters, allow_unused=True)
        optimiser.step(gradients)
        return [gradient for gradient in gradients if gradient is not None]
