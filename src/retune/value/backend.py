"""The seam between an update and what computes it: torch, or the kernels in `compiled`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from retune.compute.adam import Adam
from retune.errors import ConfigError
from retune.value import augment
from retune.value.config import ValueConfig
from retune.value.observations import ATARI, Observations

_SMALLEST_BATCH = 16  # below this, torch is faster


class Backend:
    """torch, on any device and for any network."""

    name = "torch"
    to_input = staticmethod(augment.to_input)
    augment = staticmethod(augment.augment)

    def forward(self, network: nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        return network(x, noise)

    def step(self, optimiser: Adam, gradients: Sequence[Tensor | None]) -> None:
        optimiser.step(gradients)


def kernels_are_accurate(config: ValueConfig) -> bool:
    """Whether the kernels keep this network's gradients within 1% of float64. Normalisation magnifies rounding."""
    return config.conv_normalization == config.dense_normalization == "none"


def choose_backend(
    wanted: str, config: ValueConfig, kind: Observations, device: torch.device, own_network: bool
) -> Backend:
    possible = device.type == "cpu" and kind == ATARI and not own_network and config.conv_normalization != "layer"
    if wanted == "compiled" and not possible:
        raise ConfigError(
            "backend: the compiled kernels need a CPU, Atari's frames and the kit's own network, "
            "without layer normalisation in its convolutions."
        )
    faster = torch.get_num_threads() == 1 and config.batch_size >= _SMALLEST_BATCH
    if wanted == "compiled" or (wanted == "auto" and possible and faster and kernels_are_accurate(config)):
        from retune.value.compiled.backend import CompiledBackend  # numba takes most of a second to load

        return CompiledBackend()
    return Backend()
