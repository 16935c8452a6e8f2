"""Convolutions by Winograd's minimal filtering (Lavin and Gray 2016), which torch lacks on most CPUs.

It computes the same sums, and their gradients, with a quarter to two fifths of the multiplications. A stride of s is
a stride of 1 over blocks of s × s pixels, which count as channels.
"""

import threading
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.compute.tape import taped
from retune.value.compiled import LINE
from retune.value.compiled.jit import inlined, kernel, scratch, share_out
from retune.value.compiled.patches import rows
from retune.value.compiled.simd import multiply
from retune.value.compiled.tiles import Room, room_for, transform
from retune.value.compiled.toom_cook import transforms

_TILES = 24  # about this many are taken at a time, so that their spectra stay in the cache


class _Plan(NamedTuple):
    into: Room
    out_of: Room
    spread: np.ndarray  # [points * points, taps * taps], from filters to their spectra
    filters: np.ndarray  # room for those, [points * points, stride * stride * C * outputs]
    d_filters: np.ndarray
    maps: np.ndarray  # room for the outputs of the states that are taken at a time, [states, size, size * outputs]


def fits(x: Tensor, weight: Tensor, stride: int) -> bool:
    """Whether the maps are square, the filters whole blocks, and the rows that are transformed whole lines."""
    (outputs, channels, width, _), size = weight.shape, x.shape[-1]
    whole = width % stride == 0 and all(row % LINE == 0 for row in (outputs, stride * channels, size * channels))
    return whole and x.shape[1:] == (channels, size, size)


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int, *, relu: bool, plainly: Callable[[], Tensor]
) -> Tensor:
    """`conv2d` of square maps, with `padding` zeros before them and as many after as "same" padding has.

    A pass that needs a gradient takes its result from `plainly`, and only the gradient from Winograd's method. That
    rounds about ten times as coarsely, which would open ReLUs that should be shut, on a black background all at once.
    """
    assert fits(x, weight, stride)
    layer = x.shape[2], *weight.shape[:3], stride, padding
    if torch.is_grad_enabled():
        return _Convolution.apply(x, weight, bias, layer, relu, plainly)
    size = -(-x.shape[2] // stride)
    y = torch.empty(len(x), len(weight), size, size, memory_format=torch.channels_last)
    outputs, inputs, blocks = rows(y), rows(x), _blocks(weight, stride)
    biases = bias.detach().repeat(size).numpy()

    def work(filters: np.ndarray, some: slice) -> None:
        _forward(outputs[some], inputs[some], filters, biases, _plan(*layer), relu)

    taped(lambda: share_out(partial(work, blocks.transpose(1, 3, 2, 4, 0).copy()), len(inputs)))
    return y


def _blocks(weight: Tensor, stride: int) -> np.ndarray:
    """The filters as [outputs, blocks down, stride, blocks across, stride * C]."""
    outputs, _, width, _ = weight.shape
    return rows(weight).reshape(outputs, width // stride, stride, width // stride, -1)


def _plan(*layer: int) -> _Plan:
    return _threads_plan(threading.get_ident(), *layer)


@cache
def _threads_plan(_thread: int, size: int, outputs: int, channels: int, width: int, stride: int, padding: int) -> _Plan:
    into, spread, out_of = transforms(size, width // stride, stride, padding)
    states, shrunk = -(-_TILES // into.tiles**2), -(-size // stride)
    return _Plan(
        room_for("inputs", into, states, channels),
        room_for("outputs", out_of, states, outputs),
        spread,
        scratch("filters", len(spread), stride**2 * channels * outputs),
        scratch("d_filters", len(spread), stride**2 * channels * outputs),
        scratch("maps", states, shrunk, shrunk * outputs),
    )


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, layer: tuple[int, ...], relu: bool, plainly: Any
    ) -> Tensor:
        y, stride = plainly(), layer[4]
        ctx.save_for_backward(x, weight, y if relu else y[:0])
        ctx.layer, ctx.filters = layer, _blocks(weight, stride)
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (dy,), (x, weight, y), for_x = upstream, ctx.saved_tensors, ctx.needs_input_grad[0]
        dx, d_weight = (torch.empty_like(t, memory_format=torch.channels_last) for t in (x if for_x else x[:0], weight))
        layer, filters, maps = ctx.layer, ctx.filters, [rows(part) for part in (dx, x, y, dy)]
        d_bias = torch.empty(maps[3].shape[2])  # for each column of a map
        d_blocks, d_columns = rows(d_weight).reshape(filters.shape), d_bias.numpy()

        def work(transposed: np.ndarray, states: slice) -> tuple[np.ndarray, np.ndarray]:
            d_filters = np.empty_like(filters.transpose(1, 3, 2, 4, 0), order="C")
            d_bias, (dx, x, y, dy) = np.zeros_like(d_columns), (part[states] for part in maps)
            _backward(dx, d_filters, d_bias, x, transposed, y, dy, _plan(*layer))
            return d_filters, d_bias

        def step() -> None:
            shares = share_out(partial(work, filters.transpose(1, 3, 0, 2, 4).copy()), len(maps[1]))
            d_filters, d_columns[:] = (reduce(np.add, parts) for parts in zip(*shares, strict=True))
            d_blocks[:] = d_filters.transpose(4, 0, 2, 1, 3)

        taped(step)
        return dx if for_x else None, d_weight, d_bias.view(-1, len(weight)).sum(0), None, None, None


@inlined
def _share(maps: np.ndarray, some: slice, index: int, shares: int) -> np.ndarray:
    entries = maps[some].reshape(-1)
    return entries[len(entries) * index // shares : len(entries) * (index + 1) // shares]


@kernel
def _forward(y: np.ndarray, x: np.ndarray, filters: np.ndarray, bias: np.ndarray, plan: _Plan, relu: bool) -> None:
    into, out_of, states = plan.into, plan.out_of, len(plan.maps)
    multiply(plan.filters, plan.spread, filters.reshape(plan.spread.shape[1], -1), False)
    matrices = plan.filters.reshape(len(plan.spread), into.spectra.shape[2], -1)
    for first in range(0, len(x), states):
        some, later = slice(first, first + states), slice(first + states, first + 2 * states)
        count, maps = len(x[some]) * into.tiling.tiles**2, plan.maps[: len(x[some])]
        transform(x[some], into, False)
        for point in range(len(matrices)):
            coming = matrices[point + 1 : point + 2], _share(x, later, point, len(matrices))
            multiply(out_of.spectra[point, :count], into.spectra[point], matrices[point], False, *coming)
        maps[:] = 0
        transform(maps, out_of, True)
        for state, row in np.ndindex(maps.shape[:2]):
            out, sums = y[first + state, row], maps[state, row]
            for k in range(len(bias)):
                total = sums[k] + bias[k]
                out[k] = np.float32(0) if relu and total < 0 else total


@kernel
def _backward(
    dx: np.ndarray,  # empty if it is not wanted
    d_filters: np.ndarray,
    d_bias: np.ndarray,  # for each column of a map
    x: np.ndarray,
    transposed: np.ndarray,  # the filters, with outputs before inputs
    y: np.ndarray,  # empty if no ReLU was applied
    dy: np.ndarray,
    plan: _Plan,
) -> None:
    """The spectra of x are made again, which is quicker than keeping them beyond the cache."""
    into, out_of, states = plan.into, plan.out_of, len(plan.maps)
    multiply(plan.filters, plan.spread, transposed.reshape(plan.spread.shape[1], -1), False)
    matrices = plan.filters.reshape(len(plan.spread), out_of.spectra.shape[2], -1)
    d_matrices = plan.d_filters.reshape(len(matrices), into.spectra.shape[2], -1)
    for first in range(0, len(x), states):
        some, later = slice(first, first + states), slice(first + states, first + 2 * states)
        count, maps = len(x[some]) * into.tiling.tiles**2, plan.maps[: len(x[some])]
        for state, row in np.ndindex(maps.shape[:2]):
            out, upstream, outputs = maps[state, row], dy[first + state, row], (y if len(y) else dy)[first + state, row]
            for k in range(len(d_bias)):
                slope = upstream[k]
                out[k] = np.float32(0) if len(y) and outputs[k] <= 0 else slope
                d_bias[k] += out[k]
        transform(x[some], into, False)
        transform(maps, out_of, False)
        for point in range(len(matrices)):
            spectra, d_products = into.spectra[point, :count], out_of.spectra[point, :count]
            coming = _share(x, later, point, len(matrices)), _share(dy, later, point, len(matrices))
            multiply(d_matrices[point], spectra.T, d_products, first > 0, d_matrices[point + 1 : point + 2], *coming)
            if len(dx):
                multiply(spectra, d_products, matrices[point], False, matrices[point + 1 : point + 2])
        dx[some] = 0
        transform(dx[some], into, True)
    multiply(d_filters.reshape(plan.spread.shape[1], -1), plan.spread.T, plan.d_filters, False)
