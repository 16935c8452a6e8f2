"""Convolutions by Winograd's minimal filtering (Lavin and Gray 2016), which torch lacks on most CPUs.

It computes the same sums with a quarter to two fifths of the multiplications, and autograd gives the gradients the
same saving. A stride of s is a stride of 1 over blocks of s × s pixels, which count as channels.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from retune.value.compiled.simd import LANES
from retune.value.compiled.tiles import Tiling, ToMaps, ToSpectra

_POINTS = [0, 1, -1, 2, -2, 0.5, -0.5]  # where the polynomials are evaluated; these keep rounding under 1e-5
_STATES = 32  # at a time, so that their spectra stay in the cache


def fits(x: Tensor, weight: Tensor, stride: int) -> bool:
    """Whether the filters are whole blocks, and the rows that are transformed whole vectors."""
    outputs, channels, width, _ = weight.shape
    return width % stride == 0 and all(row % LANES == 0 for row in (outputs, stride * channels, x.shape[3] * channels))


def convolve(x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
    """`conv2d` of square maps, with `padding` zeros before them and as many after as "same" padding has."""
    assert fits(x, weight, stride)
    outputs, channels, taps = len(weight), weight.shape[1], weight.shape[2] // stride
    into, filters, out_of = _transforms(x.shape[2], taps, stride, padding)
    blocks = weight.reshape(outputs, channels, taps, stride, taps, stride).permute(2, 4, 3, 5, 1, 0)
    filters = (filters @ blocks.reshape(taps**2, -1)).view(len(filters), -1, outputs)

    def part(maps: Tensor) -> Tensor:
        spectra = ToSpectra.apply(maps, into)
        products = torch.bmm(spectra.view(len(filters), -1, filters.shape[1]), filters)
        return ToMaps.apply(products.view(*spectra.shape[:5], 1, outputs), out_of)

    maps = x.permute(0, 2, 3, 1)
    maps = part(maps) if len(maps) <= _STATES else torch.cat([part(some) for some in maps.split(_STATES)])
    return maps.permute(0, 3, 1, 2) + bias[:, None, None]


@cache
def _transforms(size: int, taps: int, stride: int, padding: int) -> tuple[Tiling, Tensor, Tiling]:
    """Toom-Cook's, for the input, the filters and the output, with as few tiles as the points allow."""
    shrunk = -(-size // stride)
    tiles = -(-shrunk // (len(_POINTS) + 2 - taps))
    step = -(-shrunk // tiles)
    points = step + taps - 1

    def evaluate(coefficients: int) -> np.ndarray:
        """From a polynomial's coefficients to its values at the points, of which the last is infinity."""
        return np.vstack([np.vander(_POINTS[: points - 1], coefficients, increasing=True), np.eye(coefficients)[-1:]])

    matrices = np.linalg.inv(evaluate(points)).T, np.kron(evaluate(taps), evaluate(taps)), evaluate(step)
    into, filters, out_of = (torch.tensor(matrix).float().contiguous() for matrix in matrices)
    return Tiling(into, tiles, step, size, stride, padding), filters, Tiling(out_of, tiles, step, shrunk)
