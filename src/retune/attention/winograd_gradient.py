"""A convolution within a rollout on a CPU: torch's outputs, and gradients by Winograd's method."""

import numpy as np
import torch
from torch import Tensor, nn

from retune.compute.compiled import winograd
from retune.compute.compiled.jit import aligned
from retune.compute.compiled.maps import rows


def fits(conv: nn.Conv2d, x: Tensor) -> bool:
    """The kernels also need the last filter to end on the last pixel."""
    size, stride, padding = conv.kernel_size[0], conv.stride[0], int(conv.padding[0])
    flush = all((length + 2 * padding - size) % stride == 0 for length in x.shape[2:])
    return flush and winograd.fits(x, conv.weight, stride)


def _new_room(_name: str, *shape: int) -> np.ndarray:
    return aligned(*shape)


class Convolution:
    def __init__(self, conv: nn.Conv2d) -> None:
        self.parameters: list[Tensor] = list(conv.parameters())
        self._conv, self._stride = conv, conv.stride[0]
        self._gradients: winograd.Gradients | None = None

    def forward(self, x: Tensor) -> Tensor:
        return self._conv(x)

    def backward(self, x: Tensor, dy: Tensor) -> Tensor:
        if self._gradients is None:
            weight, (height, width) = self._conv.weight, dy.shape[2:]
            outputs, channels, size, _ = weight.shape
            layer = winograd.Layer(height, width, outputs, channels, size, self._stride, int(self._conv.padding[0]))
            self._gradients = winograd.Gradients(winograd.as_blocks(weight, self._stride), layer, len(x), _new_room)
        dx, slopes = torch.empty_like(x, memory_format=torch.channels_last), rows(dy)
        self._gradients.add(rows(dx), rows(x), slopes[:0], slopes)
        return dx

    def total(self) -> list[Tensor]:
        assert self._gradients
        d_weight = torch.empty_like(self._conv.weight, memory_format=torch.channels_last)
        d_bias = torch.empty(len(d_weight))
        self._gradients.write(winograd.as_blocks(d_weight, self._stride), d_bias.numpy())
        self._gradients = None
        return [d_weight] if self._conv.bias is None else [d_weight, d_bias]
