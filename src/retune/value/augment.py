"""From stacks of bytes to the network's input, with or without DrQ's augmentation."""

import torch
from torch import Tensor

from retune import compiled
from retune.emulator.frames import SIZE

PAD = 4


def _interleave(stacks: Tensor) -> Tensor:
    """[B, 4, 84, 84] to [B, 84, 84, 4]. On a CPU, stacking bytes is three times as fast as permuting them."""
    return torch.stack(stacks.unbind(1), -1) if stacks.is_cpu else stacks.permute(0, 2, 3, 1).contiguous()


def _compiled_shift(stacks: Tensor, shifts: Tensor, scales: Tensor) -> Tensor:
    from retune.compiled.inputs import shifted

    return shifted(stacks, shifts, scales)


def to_input(stacks: Tensor) -> Tensor:
    """[B, 4, 84, 84] bytes to floats in [0, 1], with the channels last in memory."""
    if compiled.suits(stacks):
        return _compiled_shift(stacks, torch.zeros(len(stacks), 2).long(), torch.full((len(stacks),), 1 / 255))
    return _interleave(stacks).permute(0, 3, 1, 2).float().mul_(1 / 255)


def augment(stacks: Tensor, uniform: Tensor, normal: Tensor) -> Tensor:
    """Like `to_input`, but pad each stack by its edge, crop it at random and scale its intensity.

    uniform: [B, 2] in [0, 1), for offsets of 0 to 7. normal: [B].
    """
    count = len(stacks)
    shifts, scales = (uniform * 2 * PAD).long() - PAD, (1 + 0.05 * normal.clamp(-2, 2)) / 255
    if compiled.suits(stacks):
        return _compiled_shift(stacks, shifts, scales)
    rows, columns = (torch.arange(SIZE, device=stacks.device) + shifts[..., None]).clamp_(0, SIZE - 1).unbind(1)
    # A pixel's four bytes move as one word, and clamping the indices stands for the padding.
    words = _interleave(stacks).view(torch.int32).view(count, -1)
    words = words.gather(1, (rows[:, :, None] * SIZE + columns[:, None]).view(count, -1))
    pixels = words.view(torch.uint8).view(count, SIZE, SIZE, -1).permute(0, 3, 1, 2)
    return pixels.float().mul_(scales[:, None, None, None])
