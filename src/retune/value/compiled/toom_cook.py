"""The matrices of Winograd's minimal filtering."""

import numpy as np

from retune.value.compiled.tiles import Tiling

_POINTS = [0, 1, -1, 2, -2, 0.5, -0.5]  # where the polynomials are evaluated; these keep rounding under 1e-5


def transforms(size: int, taps: int, stride: int, padding: int) -> tuple[Tiling, np.ndarray, Tiling]:
    """For the input, the filters and the output, with as few tiles as the points allow."""
    shrunk = -(-size // stride)
    tiles = -(-shrunk // (len(_POINTS) + 2 - taps))
    step = -(-shrunk // tiles)
    points = step + taps - 1

    def evaluate(coefficients: int) -> np.ndarray:
        """From a polynomial's coefficients to its values at the points, of which the last is infinity."""
        return np.vstack([np.vander(_POINTS[: points - 1], coefficients, increasing=True), np.eye(coefficients)[-1:]])

    matrices = np.linalg.inv(evaluate(points)).T, np.kron(evaluate(taps), evaluate(taps)), evaluate(step)
    into, filters, out_of = (np.ascontiguousarray(matrix, np.float32) for matrix in matrices)
    return Tiling(into, tiles, step, stride, padding), filters, Tiling(out_of, tiles, step)
