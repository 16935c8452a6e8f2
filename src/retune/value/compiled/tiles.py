"""Multiplying each tile of a map by a small matrix along both axes, and the transpose of that."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.value.compiled.jit import inlined, kernel
from retune.value.compiled.simd import LANES, load, multiply_add, store, zeros


class Tiling(NamedTuple):
    """Of maps [B, size, size, C], which are read in blocks of stride × stride pixels. Tiles may overlap.

    Their spectra are [points, points, B, tiles, tiles, stride, stride * C]. stride * C and size * C must be
    multiples of LANES.
    """

    matrix: Tensor  # [points, blocks along a tile]
    tiles: int  # along an axis
    step: int  # blocks from one tile to the next
    size: int
    stride: int = 1
    padding: int = 0  # zeros before the map; as many follow it as the tiles need


class ToSpectra(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, tiling: Tiling) -> Tensor:
        ctx.tiling, points, tiles, stride = tiling, len(tiling.matrix), tiling.tiles, tiling.stride
        spectra = maps.new_empty(points, points, len(maps), tiles, tiles, stride, stride * maps.shape[3])
        _run(maps.contiguous(), spectra, tiling, transposed=False)
        return spectra

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        return ToMaps.apply(*upstream, ctx.tiling), None


class ToMaps(torch.autograd.Function):
    """The transpose of ToSpectra, so each is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, spectra: Tensor, tiling: Tiling) -> Tensor:
        ctx.tiling = tiling
        maps = spectra.new_zeros(spectra.shape[2], tiling.size, tiling.size, spectra.shape[6] // tiling.stride)
        _run(maps, spectra.contiguous(), tiling, transposed=True)
        return maps

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        return ToSpectra.apply(*upstream, ctx.tiling), None


def _run(maps: Tensor, spectra: Tensor, tiling: Tiling, *, transposed: bool) -> None:
    matrix, tiles, step, _, stride, padding = tiling
    strip = maps.new_zeros(stride, len(matrix), (tiles - 1) * step + matrix.shape[1], spectra.shape[6])
    _transform(maps.flatten(2), strip.flatten(2), strip, spectra, matrix, step, padding, transposed)


@inlined
def _multiply(out: np.ndarray, matrix: np.ndarray, rows: np.ndarray, add: bool) -> None:
    """out = matrix @ rows, or out += that. Four rows are made at a time, and the last stands in for any beyond it."""
    last = len(out) - 1
    for r0 in range(0, len(out), 4):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        m0, m1, m2, m3 = matrix[r0], matrix[r1], matrix[r2], matrix[r3]
        for c in range(0, out.shape[1], LANES):
            s0 = s1 = s2 = s3 = zeros()
            if add:
                s0, s1, s2, s3 = load(out, r0, c), load(out, r1, c), load(out, r2, c), load(out, r3, c)
            for k in range(len(rows)):
                x = load(rows, k, c)
                s0, s1 = multiply_add(s0, m0[k], x), multiply_add(s1, m1[k], x)
                s2, s3 = multiply_add(s2, m2[k], x), multiply_add(s3, m3[k], x)
            for row, total in ((r0, s0), (r1, s1), (r2, s2), (r3, s3)):
                store(out, row, c, total)


@inlined
def _across(strip: np.ndarray, spectra: np.ndarray, matrix: np.ndarray, step: int, transposed: bool) -> None:
    """Between a strip and its spectra, [points, points, tiles, stride, stride * C]."""
    for point, tile, phase in np.ndindex(len(matrix), spectra.shape[2], len(strip)):
        blocks, spectrum = strip[phase, point, tile * step :][: matrix.shape[1]], spectra[point, :, tile, phase]
        if transposed:
            _multiply(blocks, matrix.T, spectrum, True)
        else:
            _multiply(spectrum, matrix, blocks, False)


@kernel
def _transform(
    maps: np.ndarray,  # [B, size, size * C]
    lines: np.ndarray,  # the strip, with its last two axes as one
    strip: np.ndarray,  # [stride, points, blocks, stride * C]: a row of tiles, transformed downwards but not across
    spectra: np.ndarray,
    matrix: np.ndarray,
    step: int,
    padding: int,
    transposed: bool,
) -> None:
    stride, left = len(strip), padding * maps.shape[2] // maps.shape[1]
    for b, tile in np.ndindex(len(maps), spectra.shape[3]):
        if transposed:
            lines[:] = 0
            _across(strip, spectra[:, :, b, tile], matrix, step, True)
        for phase in range(stride):
            top = tile * step * stride + phase - padding
            above = max(0, -(top // stride))  # rows of padding
            rows = maps[b, top + above * stride : top + matrix.shape[1] * stride : stride]
            unpadded = lines[phase, :, left : left + maps.shape[2]]
            if transposed:
                _multiply(rows, matrix[:, above:].T, unpadded, True)
            else:
                _multiply(unpadded, matrix[:, above:], rows, False)
        if not transposed:
            _across(strip, spectra[:, :, b, tile], matrix, step, False)
