"""What the two kinds of convolution share. A kernel sees maps as [B, height, width * C]."""

import numpy as np
from torch import Tensor

from retune.compute.compiled.jit import inlined


def rows(maps: Tensor) -> np.ndarray:
    """From [B, C, height, width]. It is a view if the channels are last in memory."""
    return maps.detach().permute(0, 2, 3, 1).contiguous().flatten(2).numpy()


@inlined
def through_relu(slopes: np.ndarray, d_bias: np.ndarray, dy: np.ndarray, y: np.ndarray) -> None:
    """Write the gradient of the sums into `slopes`, and add it to that of each column's bias.

    y: the ReLU's outputs, or empty if there was no ReLU.
    """
    for image, row in np.ndindex(dy.shape[:2]):
        out, upstream, outputs = slopes[image, row], dy[image, row], (y if len(y) else dy)[image, row]
        for k in range(len(d_bias)):
            slope = upstream[k]
            out[k] = np.float32(0) if len(y) and outputs[k] <= 0 else slope
            d_bias[k] += out[k]
