"""A 3 × 3 convolution by Winograd's minimal filtering (Lavin and Gray 2016), which torch lacks on most CPUs.

It computes the same sums with a quarter of the multiplications. All of it is matrix products, so autograd gives
the gradients the same saving.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.value.config import Convolution

_TILE, _TAPS = 6, 3  # a transform gives 6 outputs along an axis, from 8 inputs
_POINTS = [0, 1, -1, 2, -2, 0.5, -0.5]  # where the polynomials are evaluated; these keep rounding near 1e-6


class _Transforms(NamedTuple):
    """Down the map a transform's rows go tile by tile, and across it point by point: then no step needs a copy."""

    down_in: Tensor
    across_in: Tensor
    filters: Tensor
    down_out: Tensor
    across_out: Tensor


def pays(layer: Convolution, batch: int) -> bool:
    """The transforms are only worth their cost for a full batch, many channels and a map of about two tiles."""
    return layer.kernel == _TAPS and batch >= 16 and layer.outputs >= 64 and 10 <= layer.size <= 2 * _TILE


def _evaluate(coefficients: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points, and at infinity."""
    return np.vstack([np.vander(_POINTS, coefficients, increasing=True), np.eye(coefficients)[-1:]])


@cache
def _transforms(size: int) -> _Transforms:
    """Toom-Cook's matrices for every tile of an axis, with its padding of one zero at each end folded in."""
    points, tiles = _TILE + _TAPS - 1, -(-size // _TILE)
    into, out_of = np.zeros((tiles, points, tiles * _TILE + _TAPS - 1)), np.zeros((tiles, points, tiles * _TILE))
    for tile, start in enumerate(range(0, tiles * _TILE, _TILE)):
        into[tile, :, start : start + points] = np.linalg.inv(_evaluate(points)).T
        out_of[tile, :, start : start + _TILE] = _evaluate(_TILE)
    into, out_of = into[..., 1 : 1 + size], out_of[..., :size]
    matrices = (
        into.reshape(-1, size),
        into.swapaxes(0, 1).reshape(-1, size),
        np.tile(np.kron(_evaluate(_TAPS), _evaluate(_TAPS)), (tiles, 1)),
        out_of.reshape(-1, size).T,
        out_of.swapaxes(0, 1).reshape(-1, size).T,
    )
    return _Transforms(*(torch.tensor(matrix).float().contiguous() for matrix in matrices))


def _both_axes(down: Tensor, across: Tensor, x: Tensor) -> Tensor:
    rows = (down @ x.reshape(down.shape[1], -1)).view(len(down), across.shape[1], -1)
    return torch.bmm(across.expand(len(down), -1, -1), rows)


def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`conv2d` with a padding of 1, for x: [B, C, size, size]."""
    (batch, channels, size, _), transforms = x.shape, _transforms(x.shape[2])
    filters = (transforms.filters @ weight.permute(2, 3, 1, 0).reshape(_TAPS**2, -1)).unflatten(1, (channels, -1))
    spectra = _both_axes(transforms.down_in, transforms.across_in, x.permute(2, 3, 0, 1))
    products = torch.bmm(spectra.view(len(filters), -1, channels), filters)
    maps = _both_axes(transforms.down_out, transforms.across_out, products)
    return maps.view(size, size, batch, -1).permute(2, 3, 0, 1) + bias[:, None, None]
