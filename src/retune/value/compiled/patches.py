"""A convolution as a matrix product of its patches, which are read in place (Dukhan 2019).

It makes the same sums as torch, and is faster with few channels, small maps or a stride. It can be taped.
"""

from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.compute.tape import taped
from retune.value.compiled.jit import inlined, kernel, scratch, share_out
from retune.value.compiled.simd import Gathered, multiply_any

_ROOM = 1 << 13  # floats of padded images that are taken at a time, so that they stay in the cache


class _Plan(NamedTuple):
    padded: np.ndarray  # room for the images that are taken at a time, [images, height, width * C]
    corners: np.ndarray  # where each of their patches starts in that room
    offsets: np.ndarray  # from there to each entry of the patch
    top: int  # where an image starts in its room
    left: int
    channels: int


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: tuple[int, int, int, int], *, relu: bool
) -> Tensor:
    """`conv2d` with square filters, in float32 on a CPU. padding: left, right, top and bottom."""
    if weight.shape[1:] != (x.shape[1], weight.shape[2], weight.shape[2]):
        raise RuntimeError(f"Filters of shape {tuple(weight.shape)} do not fit images of {x.shape[1]} channels.")
    return _Convolution.apply(x, weight, bias, stride, padding, relu)


@cache
def _layout(
    shape: torch.Size, size: int, stride: int, padding: tuple[int, ...]
) -> tuple[tuple[int, ...], np.ndarray, np.ndarray]:
    """The shape of the room, the corners [images, rows, columns] and the offsets."""
    (channels, height, width), (left, right, top, bottom) = shape, padding
    height, width = top + height + bottom, left + width + right
    images = max(_ROOM // (height * width * channels), 1)
    places = np.arange(images * height * width * channels).reshape(images, height, width, channels)
    corners = places[:, : height - size + 1 : stride, : width - size + 1 : stride, 0]
    return (images, height, width * channels), corners.copy(), places[0, :size, :size].flatten()


def _plan(shape: torch.Size, size: int, stride: int, padding: tuple[int, ...]) -> _Plan:
    room, corners, offsets = _layout(shape, size, stride, padding)
    return _Plan(scratch("inputs", *room), corners.ravel(), offsets, padding[2], padding[0] * shape[0], shape[0])


def rows(maps: Tensor) -> np.ndarray:
    """[B, C, height, width] as [B, height, width * C], which is a view if the channels are last in memory."""
    return maps.detach().permute(0, 2, 3, 1).contiguous().flatten(2).numpy()


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: tuple[int, ...], relu: bool
    ) -> Tensor:
        ctx.layer = layer = x.shape[1:], weight.shape[2], stride, padding
        y = torch.empty(len(x), len(weight), *_layout(*layer)[1].shape[1:], memory_format=torch.channels_last)
        outputs, inputs, biases = rows(y), rows(x), bias.detach().repeat(y.shape[3]).numpy()
        filters = rows(weight).reshape(len(weight), -1)

        def work(columns: np.ndarray, some: slice) -> None:
            _forward(outputs[some], inputs[some], columns, biases, _plan(*layer), relu)

        taped(lambda: share_out(partial(work, filters.T.copy()), len(inputs)))
        ctx.save_for_backward(x, weight, y if relu else y[:0])
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (dy,), (x, weight, y), for_x, layer = upstream, ctx.saved_tensors, ctx.needs_input_grad[0], ctx.layer
        dx = torch.empty_like(x if for_x else x[:0], memory_format=torch.channels_last)
        d_weight, d_bias = torch.empty_like(weight, memory_format=torch.channels_last), torch.empty(len(weight))
        filters, d_filters = (rows(each).reshape(len(weight), -1) for each in (weight, d_weight))
        maps, d_biases = [rows(each) for each in (dx, x, y, dy)], d_bias.numpy()

        def work(some: slice) -> tuple[np.ndarray, np.ndarray]:
            plan, (dx, x, y, dy) = _plan(*layer), (part[some] for part in maps)
            sums = np.zeros(filters.T.shape, np.float32), np.zeros(dy.shape[2], np.float32)
            _backward(*sums, dx, x, y, dy, filters, scratch("outputs", len(plan.padded), *dy.shape[1:]), plan)
            return sums

        def step() -> None:
            shares = share_out(work, len(maps[1]))
            d_filters.T[:], by_column = (reduce(np.add, parts) for parts in zip(*shares, strict=True))
            by_column.reshape(-1, len(filters)).sum(0, out=d_biases)

        taped(step)
        return dx if for_x else None, d_weight, d_bias, None, None, None


@inlined
def _copy(images: np.ndarray, plan: _Plan, back: bool) -> None:
    """Put the images into their room, inside its padding. If `back`, take them out of it."""
    for image, row in np.ndindex(images.shape[:2]):
        outside, inside = images[image, row], plan.padded[image, plan.top + row, plan.left :]
        for k in range(len(outside)):
            if back:
                outside[k] = inside[k]
            else:
                inside[k] = outside[k]


@kernel
def _forward(y: np.ndarray, x: np.ndarray, columns: np.ndarray, bias: np.ndarray, plan: _Plan, relu: bool) -> None:
    entries, images = plan.padded.reshape(-1), len(plan.padded)
    entries[:] = 0
    for first in range(0, len(x), images):
        some, later = slice(first, first + images), slice(first + images, first + 2 * images)
        out = y[some].reshape(-1, columns.shape[1])
        _copy(x[some], plan, False)
        multiply_any(out, Gathered(entries, plan.corners, plan.offsets), columns, False, x[later])
        for sums in y[some].reshape(-1, len(bias)):
            for k in range(len(bias)):
                total = sums[k] + bias[k]
                sums[k] = np.float32(0) if relu and total < 0 else total


@kernel
def _backward(
    d_columns: np.ndarray,
    d_bias: np.ndarray,  # for each column of a map
    dx: np.ndarray,  # empty if it is not wanted
    x: np.ndarray,
    y: np.ndarray,  # empty if no ReLU was applied
    dy: np.ndarray,
    filters: np.ndarray,
    room_for_slopes: np.ndarray,
    plan: _Plan,
) -> None:
    entries, images = plan.padded.reshape(-1), len(plan.padded)
    entries[:] = 0
    for first in range(0, len(x), images):
        some, later = slice(first, first + images), slice(first + images, first + 2 * images)
        maps = room_for_slopes[: len(x[some])]
        for image, row in np.ndindex(maps.shape[:2]):
            out, upstream, outputs = maps[image, row], dy[first + image, row], (y if len(y) else dy)[first + image, row]
            for k in range(len(d_bias)):
                slope = upstream[k]
                out[k] = np.float32(0) if len(y) and outputs[k] <= 0 else slope
                d_bias[k] += out[k]
        slopes = maps.reshape(-1, len(filters))
        _copy(x[some], plan, False)
        multiply_any(d_columns, Gathered(entries, plan.offsets, plan.corners), slopes, True, x[later])
        if len(dx):
            entries[:] = 0
            for start in range(0, len(plan.offsets), plan.channels):  # patches overlap, so one pixel of each at a time
                pixel = slice(start, start + plan.channels)
                pixels = Gathered(entries, plan.corners[: len(slopes)], plan.offsets[pixel])
                multiply_any(pixels, slopes, filters[:, pixel], True)
            _copy(dx[some], plan, True)
            entries[:] = 0
