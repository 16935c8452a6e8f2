"""From stacks of bytes to the network's input, in one pass."""

import numpy as np
import torch
from torch import Tensor

from retune.compute.compiled.jit import kernel
from retune.compute.tape import taped
from retune.value.observations import ATARI

SIZE, STACK = ATARI.shape[0], ATARI.stack


def shifted(stacks: Tensor, shifts: Tensor, scales: Tensor) -> Tensor:
    """stacks[b, c, y + shifts[b, 0], x + shifts[b, 1]] * scales[b], with the edge for a pixel that is beyond it."""
    assert stacks.shape[1:] == (STACK, SIZE, SIZE), f"Stacks must be {STACK} × {SIZE} × {SIZE}"
    out = torch.empty(len(stacks), SIZE, SIZE, STACK)
    taped(_shift.bound(out.flatten(2), stacks.contiguous(), shifts.contiguous(), scales.contiguous()))
    return out.permute(0, 3, 1, 2)


@kernel
def _shift(out: np.ndarray, stacks: np.ndarray, shifts: np.ndarray, scales: np.ndarray) -> None:
    for b in range(len(stacks)):
        down, across, scale = shifts[b, 0], shifts[b, 1], scales[b]
        first, stop = max(-across, 0), min(SIZE - across, SIZE)  # the columns that come from within the frame
        for y in range(SIZE):
            source, row = min(max(y + down, 0), SIZE - 1), out[b, y]
            inside, frames = row[first * STACK : stop * STACK], stacks[b, :, source, first + across :]
            for x in range(stop - first):
                for c in range(STACK):
                    inside[x * STACK + c] = np.float32(frames[c, x]) * scale
            for k in range(first * STACK - 1, -1, -1):
                row[k] = row[k + STACK]
            for k in range(stop * STACK, SIZE * STACK):
                row[k] = row[k - STACK]
