"""Multiplying each tile of a map by a small matrix along both axes, and the transpose of that."""

from typing import NamedTuple

import numpy as np

from retune.value.compiled import LINE
from retune.value.compiled.jit import helper, inlined, scratch
from retune.value.compiled.simd import AVX512, multiplier

_multiply = multiplier(8, 2 * LINE, LINE) if AVX512 else multiplier(4, LINE)


class Tiling(NamedTuple):
    """Of maps [B, size, size * C], which are read in blocks of stride × stride pixels. Tiles may overlap.

    stride * C and size * C must be multiples of LINE.
    """

    matrix: np.ndarray  # [points, blocks along a tile]
    tiles: int  # along an axis
    step: int  # blocks from one tile to the next
    stride: int = 1
    padding: int = 0  # zeros before the map; as many follow it as the tiles need


class Room(NamedTuple):
    """Where some maps are transformed."""

    tiling: Tiling
    strip: np.ndarray  # [stride, points, blocks, stride * C]: a row of tiles, transformed downwards but not across
    lines: np.ndarray  # the strip, with its last two axes as one
    spectra: np.ndarray  # [points * points, maps * tiles * tiles, stride * stride * C]


def room_for(name: str, tiling: Tiling, maps: int, channels: int) -> Room:
    matrix, tiles, step, stride, _ = tiling
    strip = scratch("strip", stride, len(matrix), (tiles - 1) * step + matrix.shape[1], stride * channels)
    spectra = scratch(name, len(matrix) ** 2, maps * tiles**2, stride**2 * channels)
    return Room(tiling, strip, strip.reshape(stride, len(matrix), -1), spectra)


@helper
def transform(maps: np.ndarray, room: Room, back: bool) -> None:
    """Fill the room's first spectra from the maps or, going back, add the transpose of that to the maps."""
    (matrix, tiles, step, stride, padding), lines = room.tiling, room.lines
    left = padding * maps.shape[2] // maps.shape[1]
    lines[:] = 0
    for b, tile in np.ndindex(len(maps), tiles):
        if back:
            lines[:] = 0
            _across(room, (b * tiles + tile) * tiles, True)
        for phase in range(stride):
            top = tile * step * stride + phase - padding
            above = max(0, -(top // stride))  # rows of padding
            rows = maps[b, top + above * stride : top + matrix.shape[1] * stride : stride]
            unpadded = lines[phase, :, left : left + maps.shape[2]]
            if back:
                _multiply(rows, matrix[:, above:].T, unpadded, True)
            else:
                _multiply(unpadded, matrix[:, above:], rows, False)
        if not back:
            _across(room, (b * tiles + tile) * tiles, False)


@inlined
def _across(room: Room, first: int, back: bool) -> None:
    """Between the strip and the spectra of its tiles, which start at `first`."""
    matrix, tiles, step, stride, _ = room.tiling
    points, width = len(matrix), room.strip.shape[3]
    for point, tile, phase in np.ndindex(points, tiles, stride):
        blocks = room.strip[phase, point, tile * step :][: matrix.shape[1]]
        spectrum = room.spectra[point * points : (point + 1) * points, first + tile, phase * width :][:, :width]
        if back:
            _multiply(blocks, matrix.T, spectrum, True)
        else:
            _multiply(spectrum, matrix, blocks, False)
