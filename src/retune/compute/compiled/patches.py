"""A convolution as a matrix product of its patches, which are read in place.

It makes the same sums as torch, less the products with the padding's zeros. In a small map, those are up to a third.
"""

import itertools
from collections import defaultdict
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.compute.compiled.jit import inlined, kernel, scratch, share_out, shares, side_by_side
from retune.compute.compiled.maps import rows, through_relu
from retune.compute.compiled.simd import Gathered, multiply_any
from retune.compute.tape import taped

_CACHED = 1 << 16  # floats of the images that are taken at a time
_MOST_IMAGES = 32


class _Plan(NamedTuple):
    """The patches that hang over the same edges form a group. Row g of each table is for group g."""

    sizes: np.ndarray  # how many patches of an image are in it, and how many of a patch's entries lie within the image
    corners: np.ndarray  # where each patch starts, in the images that are taken at a time
    outputs: np.ndarray  # where its sums start
    offsets: np.ndarray  # from a patch's corner to each of those entries
    taps: np.ndarray  # where that entry's weights start, in a matrix of [entries, filters]
    filters: np.ndarray  # 0, 1, 2 and so on: one for each filter
    channels: int
    images: int


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: tuple[int, int, int, int], *, relu: bool
) -> Tensor:
    """`conv2d` with square filters, in float32 on a CPU. padding: left, right, top and bottom."""
    if weight.shape[1:] != (x.shape[1], weight.shape[2], weight.shape[2]):
        raise RuntimeError(f"Filters of shape {tuple(weight.shape)} do not fit images of {x.shape[1]} channels.")
    return _Convolution.apply(x, weight, bias, *_plan(x.shape[1:], len(weight), weight.shape[2], stride, padding), relu)


def product(x: Tensor, weight: Tensor) -> Tensor:
    """x Wᵀ, as a convolution of single pixels. The rows of x are its filters, so that W needs no transposing."""
    y = convolve(weight[..., None, None], x[..., None, None], torch.zeros(len(x)), 1, (0, 0, 0, 0), relu=False)
    return y.flatten(1).T


@cache
def _plan(
    shape: torch.Size, filters: int, size: int, stride: int, padding: tuple[int, ...]
) -> tuple[_Plan, tuple[int, int]]:
    """The plan for images of this shape, and the height and width of their output."""
    (channels, height, width), (left, right, top, bottom) = shape, padding
    tops, lefts = range(-top, height + bottom - size + 1, stride), range(-left, width + right - size + 1, stride)
    groups = defaultdict(list)
    for position, (y, x) in enumerate(itertools.product(tops, lefts)):
        within = tuple((i, j) for i, j in np.ndindex(size, size) if 0 <= y + i < height and 0 <= x + j < width)
        groups[within].append((position, y * width + x))

    images = min(max(_CACHED // shape.numel(), 1), _MOST_IMAGES)
    positions = len(tops) * len(lefts)
    image, channel = np.arange(images)[:, None], np.arange(channels)
    corners, outputs = np.zeros((2, len(groups), images * positions), np.int64)
    offsets, taps = np.zeros((2, len(groups), size * size * channels), np.int64)
    sizes = np.array([(len(patches), len(within) * channels) for within, patches in groups.items()])
    for g, (within, patches) in enumerate(groups.items()):
        place, corner = np.transpose(patches)
        pixels = np.array(within, np.int64).reshape(-1, 2)
        i, j = pixels[:, :1], pixels[:, 1:]
        count, length = images * sizes[g, 0], sizes[g, 1]
        corners[g, :count] = ((image * height * width + corner) * channels).ravel()
        outputs[g, :count] = ((image * positions + place) * filters).ravel()
        offsets[g, :length] = ((i * width + j) * channels + channel).ravel()
        taps[g, :length] = (((i * size + j) * channels + channel) * filters).ravel()
    return _Plan(sizes, corners, outputs, offsets, taps, np.arange(filters), channels, images), (len(tops), len(lefts))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, plan: _Plan, size: tuple[int, int], relu: bool
    ) -> Tensor:
        y = torch.empty(len(x), len(weight), *size, memory_format=torch.channels_last)
        outputs, inputs, filters = rows(y), rows(x), rows(weight).reshape(len(weight), -1)
        jobs = []
        for some in shares(len(x)):
            rooms = np.empty(filters.size, np.float32), np.empty(outputs.shape[2], np.float32)
            jobs.append(_forward.bound(outputs[some], inputs[some], filters, bias, *rooms, plan, relu))
        taped(partial(side_by_side, *jobs))
        ctx.save_for_backward(x, weight, y if relu else y[:0])
        ctx.plan = plan
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (dy,), (x, weight, y), for_x, plan = upstream, ctx.saved_tensors, ctx.needs_input_grad[0], ctx.plan
        dx = torch.empty_like(x if for_x else x[:0], memory_format=torch.channels_last)
        d_weight, d_bias = torch.empty_like(weight, memory_format=torch.channels_last), torch.empty(len(weight))
        filters, d_filters = (rows(each).reshape(len(weight), -1) for each in (weight, d_weight))
        maps, d_biases = [rows(each) for each in (dx, x, y, dy)], d_bias.numpy()

        def work(some: slice) -> tuple[np.ndarray, np.ndarray]:
            dx, x, y, dy = (part[some] for part in maps)
            sums = np.zeros(filters.T.shape, np.float32), np.zeros(dy.shape[2], np.float32)
            room = scratch("outputs", min(plan.images, len(dy)), *dy.shape[1:])
            _backward(*sums, dx, x, y, dy, filters, room, plan)
            return sums

        def step() -> None:
            sums = share_out(work, len(maps[1]))
            d_filters.T[:], by_column = (reduce(np.add, parts) for parts in zip(*sums, strict=True))
            by_column.reshape(-1, len(filters)).sum(0, out=d_biases)

        taped(step)
        return dx if for_x else None, d_weight, d_bias, None, None, None


@inlined
def _group(plan: _Plan, g: int, images: int) -> tuple[np.ndarray, ...]:
    count, length = images * plan.sizes[g, 0], plan.sizes[g, 1]
    return plan.corners[g, :count], plan.outputs[g, :count], plan.offsets[g, :length], plan.taps[g, :length]


@kernel
def _forward(
    y: np.ndarray,
    x: np.ndarray,
    filters: np.ndarray,
    bias: np.ndarray,
    columns: np.ndarray,  # room for the filters, transposed
    biases: np.ndarray,  # room for those of a row of a map
    plan: _Plan,
    relu: bool,
) -> None:
    for entry in range(filters.shape[1]):
        for k in range(len(filters)):
            columns[entry * len(filters) + k] = filters[k, entry]
    for k in range(len(biases)):
        biases[k] = bias[k % len(bias)]
    for first in range(0, len(x), plan.images):
        some = slice(first, first + plan.images)
        for g in range(len(plan.sizes)):
            corners, outputs, offsets, taps = _group(plan, g, len(x[some]))
            patches, weights = Gathered(x[some].reshape(-1), corners, offsets), Gathered(columns, taps, plan.filters)
            multiply_any(Gathered(y[some].reshape(-1), outputs, plan.filters), patches, weights, False)
        for sums in y[some].reshape(-1, len(biases)):
            for k in range(len(biases)):
                total = sums[k] + biases[k]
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
    room: np.ndarray,
    plan: _Plan,
) -> None:
    for first in range(0, len(x), plan.images):
        some = slice(first, first + plan.images)
        through_relu(room, d_bias, dy[some], y[some])
        dx[some].reshape(-1)[:] = 0
        for g in range(len(plan.sizes)):
            corners, places, offsets, taps = _group(plan, g, len(x[some]))
            slopes = Gathered(room.reshape(-1), places, plan.filters)
            patches = Gathered(x[some].reshape(-1), offsets, corners)  # transposed
            multiply_any(Gathered(d_columns.reshape(-1), taps, plan.filters), patches, slopes, True)
            if not len(dx):
                continue
            for start in range(0, len(offsets), plan.channels):  # patches overlap, so one pixel of each at a time
                pixels = Gathered(dx[some].reshape(-1), corners, offsets[start : start + plan.channels])
                multiply_any(pixels, slopes, filters[:, taps[start] // len(filters) :], True)
