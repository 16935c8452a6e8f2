"""Convolutions by Winograd's minimal filtering (Lavin and Gray 2016), which torch lacks on most CPUs.

It computes the same sums with half the multiplications or fewer. All of it is matrix products, so autograd
gives the gradients the same saving.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retune.value.config import Convolution

_TILE = 6  # outputs along an axis that one transform gives
_POINTS = [0, 1, -1, 2, -0.5, 0.5, -2]  # where the polynomials are evaluated; these keep rounding near 1e-6


class _Transforms(NamedTuple):
    """Down the map a transform's rows go tile by tile, and across it point by point: then no step needs a copy."""

    down_in: Tensor
    across_in: Tensor
    filters: Tensor
    down_out: Tensor
    across_out: Tensor


def pays(layer: Convolution, batch: int) -> bool:
    """The transforms are only worth their cost for a full batch, many channels and a map of about two tiles."""
    return batch >= 16 and layer.outputs >= 64 and layer.stride == 1 and 10 <= layer.size <= 2 * _TILE


@cache
def _transforms(size: int, before: int, taps: int, outputs: int, dtype: torch.dtype) -> _Transforms:
    """Toom-Cook's matrices for every tile of an axis of `size`, with `before` zeros ahead of it."""
    points, tiles = _TILE + taps - 1, -(-outputs // _TILE)

    def evaluate(coefficients: int) -> np.ndarray:
        at_infinity = np.eye(coefficients)[-1:]
        return np.vstack([np.vander(_POINTS[: points - 1], coefficients, increasing=True), at_infinity])

    into, out_of = np.zeros((tiles, points, tiles * _TILE + taps - 1)), np.zeros((tiles, points, tiles * _TILE))
    for tile, start in enumerate(range(0, tiles * _TILE, _TILE)):
        into[tile, :, start : start + points] = np.linalg.inv(evaluate(points)).T
        out_of[tile, :, start : start + _TILE] = evaluate(_TILE)
    into, out_of = into[..., before : before + size], out_of[..., :outputs]
    matrices = (
        into.reshape(-1, size),
        into.swapaxes(0, 1).reshape(-1, size),
        np.tile(np.kron(evaluate(taps), evaluate(taps)), (tiles, 1)),
        out_of.reshape(-1, outputs).T,
        out_of.swapaxes(0, 1).reshape(-1, outputs).T,
    )
    return _Transforms(*(torch.tensor(matrix, dtype=dtype).contiguous() for matrix in matrices))


def _both_axes(down: Tensor, across: Tensor, x: Tensor) -> Tensor:
    rows = (down @ x.reshape(down.shape[1], -1)).view(len(down), across.shape[1], -1)
    return torch.bmm(across.expand(len(down), -1, -1), rows)


def convolve(x: Tensor, weight: Tensor, bias: Tensor, layer: Convolution) -> Tensor:
    """`conv2d` with the layer's stride and padding, for x: [B, C, size, size]."""
    batch, stride, taps, before = len(x), layer.stride, layer.kernel // layer.stride, layer.padding[0]
    if stride > 1:  # each stride × stride block becomes channels, which leaves a convolution of stride 1
        x, before = functional.pad(x, layer.padding * 2), 0
    size = x.shape[2] // stride
    transforms = _transforms(size, before, taps, layer.size, x.dtype)
    blocks = x.view(batch, -1, size, stride, size, stride).permute(2, 4, 0, 3, 5, 1)
    kernel = weight.view(layer.outputs, -1, taps, stride, taps, stride).permute(2, 4, 3, 5, 1, 0)

    filters = (transforms.filters @ kernel.reshape(taps**2, -1)).view(len(transforms.filters), -1, layer.outputs)
    spectra = _both_axes(transforms.down_in, transforms.across_in, blocks).view(len(filters), -1, filters.shape[1])
    maps = _both_axes(transforms.down_out, transforms.across_out, torch.bmm(spectra, filters))
    return (maps.view(layer.size, layer.size, batch, -1) + bias).permute(2, 3, 0, 1)
