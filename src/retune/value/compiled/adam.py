"""AdamW for a matrix whose gradient is zero in most rows."""

import numpy as np

from retune.value.compiled.jit import kernel


@kernel
def step_by_rows(
    parameter: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    units: np.ndarray,  # in rising order
    gradient: np.ndarray,  # of those rows
    settings: tuple[float, ...],
) -> None:
    rate, beta1, beta2, weight_decay, epsilon, count = settings
    size, unbias = np.float32(rate / (1 - beta1**count)), np.float32((1 - beta2**count) ** -0.5)
    new_mean, new_square, keep = np.float32(1 - beta1), np.float32(1 - beta2), np.float32(beta2)
    shrink, floor, listed = np.float32(1 - rate * weight_decay), np.float32(epsilon), 0
    for unit in range(len(parameter)):
        live = listed < len(units) and units[listed] == unit
        weights, mean, square, slopes = parameter[unit], means[unit], squares[unit], gradient[listed]
        listed += live
        for k in range(len(weights)):
            slope = slopes[k] if live else np.float32(0)
            m = mean[k] + new_mean * (slope - mean[k])
            v = keep * square[k] + new_square * slope * slope
            mean[k], square[k], weights[k] = m, v, weights[k] * shrink - size * m / (np.sqrt(v) * unbias + floor)
