"""Where on the screen each cell of an attention map looks. Imports no torch."""

import numpy as np

from retune.environments.frames import CROP_LEFT, CROP_TOP, SCREEN

CONVOLUTIONS = [(1, 32, 8, 4), (32, 64, 4, 2), (64, 64, 4, 2), (64, 256, 4, 1)]  # inputs, outputs, kernel, stride
ROWS, COLUMNS = 8, 5
CONTENT, BASIS = 256, 64  # the channels of a key that come from the image, and from its place


def receptive_field() -> tuple[int, int]:
    """The pixels that a cell sees along an axis through the convolutions, and the pixels between two cells."""
    size = jump = 1
    for *_, kernel, stride in CONVOLUTIONS:
        size, jump = size + (kernel - 1) * jump, jump * stride
    return size, jump


def centres() -> tuple[np.ndarray, np.ndarray]:
    """The middle of each row's and each column's field, in pixels of the whole screen."""
    size, jump = receptive_field()
    return CROP_TOP + (size - 1) / 2 + jump * np.arange(ROWS), CROP_LEFT + (size - 1) / 2 + jump * np.arange(COLUMNS)


def _footprint() -> np.ndarray:
    """How many paths through the convolutions lead from each pixel of a field to its cell."""
    paths, jump = np.ones(1), 1
    for *_, kernel, stride in CONVOLUTIONS:
        taps = np.zeros((kernel - 1) * jump + 1)
        taps[::jump] = 1
        paths, jump = np.convolve(paths, taps), jump * stride
    return paths / paths.max()


def spread(cells: np.ndarray) -> np.ndarray:
    """From a map's 40 cells to the screen, [210, 160], each over its own receptive field."""
    footprint, (size, jump) = _footprint(), receptive_field()
    axes = []
    for length, count, start in zip(SCREEN, (ROWS, COLUMNS), (CROP_TOP, CROP_LEFT), strict=True):
        weights = np.zeros((length, count))
        for cell in range(count):
            weights[start + jump * cell : start + jump * cell + size, cell] = footprint
        axes.append(weights)
    return axes[0] @ cells.reshape(ROWS, COLUMNS) @ axes[1].T
