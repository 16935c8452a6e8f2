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

from retune.compute.compiled import LINE
from retune.compute.compiled.jit import inlined, kernel, scratch, share_out, shares, side_by_side
from retune.compute.compiled.maps import rows, through_relu
from retune.compute.compiled.simd import multiply
from retune.compute.compiled.tiles import Room, Tiling, room_for, transform
from retune.compute.compiled.toom_cook import transforms
from retune.compute.tape import taped

_TILES = 24  # about this many are taken at a time, so that their spectra stay in the cache


class Layer(NamedTuple):
    height: int  # of the output
    width: int
    outputs: int
    channels: int
    size: int  # of a filter, which is square
    stride: int
    padding: int  # zeros before the input; as many follow it as the output needs


class _Plan(NamedTuple):
    into: Room
    out_of: Room
    spread: np.ndarray  # [points, taps * taps], from filters to their spectra
    tiles: int  # in a map
    maps: np.ndarray  # room for the outputs of the images that are taken at a time


def fits(x: Tensor, weight: Tensor, stride: int) -> bool:
    """Whether the filters are whole blocks, and the rows that are transformed whole lines."""
    outputs, channels, size, _ = weight.shape
    whole = size % stride == 0 and all(row % LINE == 0 for row in (outputs, stride * channels, x.shape[3] * channels))
    return whole and x.shape[1] == channels


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int, *, relu: bool, plainly: Callable[[], Tensor]
) -> Tensor:
    """`conv2d`, with `padding` zeros before the maps and as many after as "same" padding has.

    A pass that needs a gradient takes its result from `plainly`, and only the gradient from Winograd's method. That
    rounds about ten times as coarsely, which would open ReLUs that should be shut, on a black background all at once.
    """
    assert fits(x, weight, stride)
    height, width = (-(-length // stride) for length in x.shape[2:])
    layer = Layer(height, width, *weight.shape[:3], stride, padding)  # type: ignore[call-arg]
    if torch.is_grad_enabled():
        return _Convolution.apply(x, weight, bias, layer, relu, plainly)
    y = torch.empty(len(x), len(weight), height, width, memory_format=torch.channels_last)
    outputs, inputs, blocks = rows(y), rows(x), as_blocks(weight, stride)
    biases = bias.detach().repeat(width).numpy()

    def work(spectra: np.ndarray, some: slice) -> None:
        _forward(outputs[some], inputs[some], spectra, biases, _plan(layer), relu)

    taped(lambda: share_out(partial(work, _spectra(blocks.transpose(1, 3, 2, 4, 0), layer)), len(inputs)))
    return y


def as_blocks(weight: Tensor, stride: int) -> np.ndarray:
    """The filters as [outputs, blocks down, stride, blocks across, stride * C]."""
    outputs, _, size, _ = weight.shape
    return rows(weight).reshape(outputs, size // stride, stride, size // stride, -1)


class Gradients:
    """Of any number of passes through the same filters, which are transformed once. So is their gradient.

    room: gives a buffer, by name and shape. `scratch` will do if no other layer runs before `write`.
    """

    def __init__(self, blocks: np.ndarray, layer: Layer, images: int, room: Callable[..., np.ndarray]) -> None:
        self._layer, self._shares = layer, shares(images)
        self._spectra = _spectra(blocks.transpose(1, 3, 0, 2, 4), layer, room)
        self._d_spectra = room("d_filters", len(self._shares), *self._spectra.shape)
        self._d_columns = np.zeros((len(self._shares), layer.width * layer.outputs), np.float32)
        self._begun = False

    def add(self, *maps: np.ndarray) -> None:
        """One pass: dx, which is written unless it is empty, x, the ReLU's outputs if there was one, and dy."""

        def work(some: slice, d_spectra: np.ndarray, d_columns: np.ndarray) -> None:
            parts = (part[some] for part in maps)
            _backward(*parts, self._spectra, d_spectra, d_columns, _plan(self._layer), self._begun)

        jobs = zip(self._shares, self._d_spectra, self._d_columns, strict=True)
        side_by_side(*(partial(work, *job) for job in jobs))
        self._begun = True

    def write(self, d_blocks: np.ndarray, d_bias: np.ndarray) -> None:
        """The sums over all passes."""
        spread = _plan(self._layer).spread
        target = d_blocks.transpose(1, 3, 2, 4, 0)
        d_filters = scratch("taps", spread.shape[1], self._spectra.shape[1])
        _product(d_filters, spread.T.copy(), reduce(np.add, self._d_spectra))
        target[:] = d_filters.reshape(target.shape)
        self._d_columns.reshape(-1, len(d_bias)).sum(0, out=d_bias)


def _spectra(filters: np.ndarray, layer: Layer, room: Callable[..., np.ndarray] = scratch) -> np.ndarray:
    """From [blocks down, blocks across, ...] to [points, the rest as one axis]."""
    spread = _plan(layer).spread
    spectra = room("filters", len(spread), filters.size // spread.shape[1])
    _product(spectra, spread, filters.copy().reshape(spread.shape[1], -1))
    return spectra


def _plan(layer: Layer) -> _Plan:
    return _threads_plan(threading.get_ident(), layer)


@cache
def _threads_plan(_thread: int, layer: Layer) -> _Plan:
    taps = layer.size // layer.stride
    down, across = transforms(layer.height, taps), transforms(layer.width, taps)
    tiles = down.into.tiles * across.into.tiles
    images = -(-_TILES // tiles)
    return _Plan(
        room_for("inputs", Tiling(down.into, across.into, layer.channels, layer.stride, layer.padding), images),
        room_for("outputs", Tiling(down.out_of, across.out_of, layer.outputs), images),
        np.kron(down.filters, across.filters),
        tiles,
        scratch("maps", images, layer.height, layer.width * layer.outputs),
    )


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, layer: Layer, relu: bool, plainly: Any) -> Tensor:
        y = plainly()
        ctx.save_for_backward(x, weight, y if relu else y[:0])
        ctx.layer = layer
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (dy,), (x, weight, y), for_x, layer = upstream, ctx.saved_tensors, ctx.needs_input_grad[0], ctx.layer
        dx, d_weight = (torch.empty_like(t, memory_format=torch.channels_last) for t in (x if for_x else x[:0], weight))
        d_bias = torch.empty(len(weight))
        blocks, maps = as_blocks(weight, layer.stride), [rows(part) for part in (dx, x, y, dy)]
        sums = as_blocks(d_weight, layer.stride), d_bias.numpy()

        def step() -> None:
            gradients = Gradients(blocks, layer, len(x), scratch)
            gradients.add(*maps)
            gradients.write(*sums)

        taped(step)
        return dx if for_x else None, d_weight, d_bias, None, None, None


@inlined
def _share(maps: np.ndarray, some: slice, index: int, shares: int) -> np.ndarray:
    entries = maps[some].reshape(-1)
    return entries[len(entries) * index // shares : len(entries) * (index + 1) // shares]


@kernel
def _product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    multiply(out, a, b, False)


@kernel
def _forward(y: np.ndarray, x: np.ndarray, filters: np.ndarray, bias: np.ndarray, plan: _Plan, relu: bool) -> None:
    into, out_of, images = plan.into, plan.out_of, len(plan.maps)
    matrices = filters.reshape(len(filters), into.spectra.shape[2], -1)
    for first in range(0, len(x), images):
        some, later = slice(first, first + images), slice(first + images, first + 2 * images)
        count, maps = len(x[some]) * plan.tiles, plan.maps[: len(x[some])]
        transform(x[some], into, False)
        for point in range(len(matrices)):
            coming = matrices[point + 1 : point + 2], _share(x, later, point, len(matrices))
            multiply(out_of.spectra[point, :count], into.spectra[point], matrices[point], False, *coming)
        maps[:] = 0
        transform(maps, out_of, True)
        for image, row in np.ndindex(maps.shape[:2]):
            out, sums = y[first + image, row], maps[image, row]
            for k in range(len(bias)):
                total = sums[k] + bias[k]
                out[k] = np.float32(0) if relu and total < 0 else total


@kernel
def _backward(
    dx: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    dy: np.ndarray,
    transposed: np.ndarray,  # the filters' spectra, with outputs before inputs
    d_filters: np.ndarray,  # the gradient of their spectra
    d_bias: np.ndarray,  # for each column of a map
    plan: _Plan,
    begun: bool,  # `d_filters` holds a sum already
) -> None:
    """The spectra of x are made again, which is quicker than keeping them beyond the cache."""
    into, out_of, images = plan.into, plan.out_of, len(plan.maps)
    matrices = transposed.reshape(len(transposed), out_of.spectra.shape[2], -1)
    d_matrices = d_filters.reshape(len(matrices), into.spectra.shape[2], -1)
    for first in range(0, len(x), images):
        some, later = slice(first, first + images), slice(first + images, first + 2 * images)
        count, maps, add = len(x[some]) * plan.tiles, plan.maps[: len(x[some])], begun or first > 0
        through_relu(maps, d_bias, dy[some], y[some])
        transform(x[some], into, False)
        transform(maps, out_of, False)
        for point in range(len(matrices)):
            spectra, d_products = into.spectra[point, :count], out_of.spectra[point, :count]
            coming = _share(x, later, point, len(matrices)), _share(dy, later, point, len(matrices))
            multiply(d_matrices[point], spectra.T, d_products, add, d_matrices[point + 1 : point + 2], *coming)
            if len(dx):
                multiply(spectra, d_products, matrices[point], False, matrices[point + 1 : point + 2])
        dx[some] = 0
        transform(dx[some], into, True)
