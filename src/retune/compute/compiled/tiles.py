"""Multiplying each tile of a map by a small matrix along both axes, and the transpose of that."""

from typing import NamedTuple

import numpy as np

from retune.compute.compiled import LINE
from retune.compute.compiled.jit import helper, inlined, scratch
from retune.compute.compiled.simd import AVX512, multiplier

_multiply = multiplier(8, 2 * LINE, LINE) if AVX512 else multiplier(4, LINE)


class Axis(NamedTuple):
    """The tiles down a map, or across it. They may overlap."""

    matrix: np.ndarray  # [points, blocks along a tile]
    tiles: int
    step: int  # blocks from one tile to the next


class Tiling(NamedTuple):
    """Of maps [B, height, width * C], which are read in blocks of stride × stride pixels. Tiles cover them.

    stride * C and width * C must be multiples of LINE.
    """

    down: Axis
    across: Axis
    channels: int
    stride: int = 1
    padding: int = 0  # zeros before the map; as many follow it as the tiles need


class Room(NamedTuple):
    """Where some maps are transformed."""

    tiling: Tiling
    strip: np.ndarray  # [stride, points, blocks, stride * C]: a row of tiles, transformed downwards but not across
    lines: np.ndarray  # the strip, with its last two axes as one
    spectra: np.ndarray  # [points down * points across, maps * tiles, stride * stride * C]


def room_for(name: str, tiling: Tiling, maps: int) -> Room:
    down, across, channels, stride, _ = tiling
    blocks = (across.tiles - 1) * across.step + across.matrix.shape[1]
    strip = scratch("strip", stride, len(down.matrix), blocks, stride * channels)
    points, tiles = len(down.matrix) * len(across.matrix), down.tiles * across.tiles
    spectra = scratch(name, points, maps * tiles, stride**2 * channels)
    return Room(tiling, strip, strip.reshape(stride, len(down.matrix), -1), spectra)


@helper
def transform(maps: np.ndarray, room: Room, back: bool) -> None:
    """Fill the room's first spectra from the maps or, going back, add the transpose of that to the maps."""
    (matrix, tiles, step), across, channels, stride, padding = room.tiling
    lines, left = room.lines, padding * channels
    lines[:] = 0
    for b, tile in np.ndindex(len(maps), tiles):
        if back:
            lines[:] = 0
            _across(room, (b * tiles + tile) * across.tiles, True)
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
            _across(room, (b * tiles + tile) * across.tiles, False)


@inlined
def _across(room: Room, first: int, back: bool) -> None:
    """Between the strip and the spectra of its tiles, which start at `first`."""
    (matrix, tiles, step), (stride, rows, _, width) = room.tiling.across, room.strip.shape
    points = len(matrix)
    for row, tile, phase in np.ndindex(rows, tiles, stride):
        blocks = room.strip[phase, row, tile * step :][: matrix.shape[1]]
        spectrum = room.spectra[row * points : (row + 1) * points, first + tile, phase * width :][:, :width]
        if back:
            _multiply(blocks, matrix.T, spectrum, True)
        else:
            _multiply(spectrum, matrix, blocks, False)
