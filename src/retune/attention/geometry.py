"""The network's sizes in Atari and in MinAtar, and where on the screen each cell of a map looks. Imports no torch."""

from typing import NamedTuple

import numpy as np

from retune.environments.frames import CROP_LEFT, CROP_TOP, SCREEN
from retune.games import is_minatar

CONVOLUTIONS = [(1, 32, 8, 4), (32, 64, 4, 2), (64, 64, 4, 2), (64, 256, 4, 1)]  # inputs, outputs, kernel, stride
TILE = 16  # the pixels along a cell of MinAtar's board, as we draw it


class Sizes(NamedTuple):
    rows: int  # of an attention map
    columns: int
    content: int  # the channels of a key that come from the image
    waves: int  # the cosines, and the sines, along each axis of the spatial basis
    hidden: int  # the top LSTM's cells, and the first query layer's units
    narrow: int  # the units of the second query layer, and of each policy

    @property
    def width(self) -> int:
        """The channels of a key, a query or an answer: the content, and then the spatial basis."""
        return self.content + (2 * self.waves) ** 2


ATARI = Sizes(rows=8, columns=5, content=256, waves=4, hidden=256, narrow=128)
MINATAR = Sizes(rows=10, columns=10, content=32, waves=2, hidden=128, narrow=64)


def sizes_in(game: str) -> Sizes:
    return MINATAR if is_minatar(game) else ATARI


def receptive_field() -> tuple[int, int]:
    """In Atari, the pixels that a cell sees along an axis through the convolutions, and those between two cells."""
    size = jump = 1
    for *_, kernel, stride in CONVOLUTIONS:
        size, jump = size + (kernel - 1) * jump, jump * stride
    return size, jump


def centres(sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each row's and each column's field, in pixels of the whole screen."""
    rows, columns = np.arange(sizes.rows), np.arange(sizes.columns)
    if sizes == MINATAR:
        return (TILE - 1) / 2 + TILE * rows, (TILE - 1) / 2 + TILE * columns
    size, jump = receptive_field()
    return CROP_TOP + (size - 1) / 2 + jump * rows, CROP_LEFT + (size - 1) / 2 + jump * columns


def _footprint() -> np.ndarray:
    """How many paths through the convolutions lead from each pixel of a field to its cell."""
    paths, jump = np.ones(1), 1
    for *_, kernel, stride in CONVOLUTIONS:
        taps = np.zeros((kernel - 1) * jump + 1)
        taps[::jump] = 1
        paths, jump = np.convolve(paths, taps), jump * stride
    return paths / paths.max()


def spread(cells: np.ndarray, sizes: Sizes) -> np.ndarray:
    """From a map's cells to the screen. Each cell is spread over its receptive field."""
    grid = cells.reshape(sizes.rows, sizes.columns)
    if sizes == MINATAR:
        neighbours = sum(np.eye(sizes.rows, k=offset) for offset in (-1, 0, 1))
        return (neighbours @ grid @ neighbours).repeat(TILE, 0).repeat(TILE, 1)
    footprint, (size, jump) = _footprint(), receptive_field()
    axes = []
    for length, count, start in zip(SCREEN, grid.shape, (CROP_TOP, CROP_LEFT), strict=True):
        weights = np.zeros((length, count))
        for cell in range(count):
            weights[start + jump * cell : start + jump * cell + size, cell] = footprint
        axes.append(weights)
    return axes[0] @ grid @ axes[1].T
