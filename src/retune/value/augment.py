"""From stacks of observations to the network's input, with or without DrQ's augmentation."""

import numpy as np
import torch
from torch import Tensor

from retune.value.observations import Observations

_PIXELS_PER_SHIFT = 21  # DrQ shifts 84 pixels by up to 4. An image of under 21 pixels is not shifted


def push(stack: np.ndarray, observation: np.ndarray, *, first: bool) -> None:
    """Shift an observation into a stack, newest last. The first of a life or an episode has zeros before it."""
    stack[:-1] = 0 if first else stack[1:]
    stack[-1] = observation


def _pixels(stacks: Tensor, kind: Observations) -> Tensor:
    """[B, height, width, channels]. On a CPU, stacking bytes is three times as fast as permuting them."""
    if kind.channels_last:
        return torch.cat(stacks.unbind(1), -1)
    planes = stacks.view(len(stacks), *kind.state_shape)
    return torch.stack(planes.unbind(1), -1) if stacks.is_cpu else planes.permute(0, 2, 3, 1).contiguous()


def to_input(stacks: Tensor, kind: Observations) -> Tensor:
    """From [B, stack, *observation] to floats [B, *state]. An image has its channels last in memory."""
    states = _pixels(stacks, kind).permute(0, 3, 1, 2) if kind.images else stacks.flatten(1)
    return states.float() if kind.scale == 1 else states.float().mul_(kind.scale)


def _padding(kind: Observations) -> int:
    return min(kind.state_shape[1:]) // _PIXELS_PER_SHIFT


def shifts(uniform: Tensor, kind: Observations) -> Tensor:
    """From draws [B, 2] in [0, 1) to each image's shift in pixels."""
    return (uniform * 2 * _padding(kind)).long() - _padding(kind)


def scales(normal: Tensor, kind: Observations) -> Tensor:
    """From draws [B] to the factor of each image's intensity."""
    return (1 + 0.05 * normal.clamp(-2, 2)) / round(1 / kind.scale)


def augment(stacks: Tensor, kind: Observations, uniform: Tensor, normal: Tensor) -> Tensor:
    """Like `to_input` for images, but pad each by its edge, crop it at random and scale its intensity."""
    pixels = _pixels(stacks, kind)
    if _padding(kind):
        pixels = _shifted(pixels, shifts(uniform, kind))
    return pixels.permute(0, 3, 1, 2).float().mul_(scales(normal, kind)[:, None, None, None])


def _shifted(pixels: Tensor, by: Tensor) -> Tensor:
    count, height, width, channels = pixels.shape
    rows, columns = (  # clamping the indices stands for the padding
        (torch.arange(side, device=pixels.device) + shift[:, None]).clamp_(0, side - 1)
        for side, shift in zip((height, width), by.unbind(1), strict=True)
    )
    flat = pixels.view(count, height * width, channels)
    words = flat.view(torch.int32) if channels * flat.element_size() % 4 == 0 else flat  # four bytes move as one
    places = (rows[:, :, None] * width + columns[:, None]).view(count, -1, 1).expand(words.shape)
    return words.gather(1, places).view(pixels.dtype).view(pixels.shape)
