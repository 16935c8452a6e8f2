"""The matrices of Winograd's minimal filtering."""

from typing import NamedTuple

import numpy as np

from retune.compute.compiled.tiles import Axis

_POINTS = [0, 1, -1, 2, -2, 0.5, -0.5]  # where the polynomials are evaluated; these keep rounding under 1e-5


class Transforms(NamedTuple):
    into: Axis
    filters: np.ndarray  # [points, taps]
    out_of: Axis


def transforms(outputs: int, taps: int) -> Transforms:
    """Along one axis, with as few tiles as the points allow."""
    tiles = -(-outputs // (len(_POINTS) + 2 - taps))
    step = -(-outputs // tiles)
    points = step + taps - 1

    def evaluate(coefficients: int) -> np.ndarray:
        """From a polynomial's coefficients to its values at the points, of which the last is infinity."""
        return np.vstack([np.vander(_POINTS[: points - 1], coefficients, increasing=True), np.eye(coefficients)[-1:]])

    matrices = np.linalg.inv(evaluate(points)).T, evaluate(taps), evaluate(step)
    into, filters, out_of = (np.ascontiguousarray(matrix, np.float32) for matrix in matrices)
    return Transforms(Axis(into, tiles, step), filters, Axis(out_of, tiles, step))
