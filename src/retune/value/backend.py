"""The seam between an update and what computes it: torch, or the kernels in `compiled`."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from retune.compute.adam import Adam
from retune.errors import ConfigError
from retune.value import augment
from retune.value.config import ValueConfig
from retune.value.observations import ATARI, Observations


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


def choose_backend(
    wanted: str, config: ValueConfig, kind: Observations, device: torch.device, own_network: bool
) -> Backend:
    possible = device.type == "cpu" and kind == ATARI and not own_network
    if wanted == "compiled" and not possible:
        raise ConfigError("backend: the compiled kernels need a CPU, Atari's frames and the kit's own network.")
    if wanted == "torch" or not possible:
        return Backend()
    from retune.value.compiled.backend import CompiledBackend  # numba takes most of a second to load

    return CompiledBackend(uses_winograd=config.conv_normalization == "none")  # which would magnify its rounding
