"""A matrix product in vector instructions, for numba, which does not keep a block of sums in registers by itself.

LLVM turns the vectors into whatever the processor has. Each sum runs in the same order whatever the block's shape.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from retune.compute.compiled import LINE
from retune.compute.compiled.jit import PROCESSOR

AVX512 = "+avx512f" in PROCESSOR
_INT, _INDEX = ir.IntType(32), ir.IntType(64)


class Gathered(NamedTuple):
    """The matrix whose entry i, j is `entries[rows[i] + columns[j]]`, such as the patches of an image."""

    entries: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


class _Matrix:
    """Writes the code that reads and writes a float32 matrix: an array, or one that is `Gathered`."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._builder, self._address = builder, partial(cgutils.get_item_pointer, context, builder)
        if isinstance(kind, types.Array):
            self._entries, self._offsets = (kind, context.make_array(kind)(context, builder, value)), []
            self.shape = cgutils.unpack_tuple(builder, self._entries[1].shape)
        else:
            fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
            arrays = [(field, context.make_array(field)(context, builder, member)) for field, member in fields]
            self._entries, self._offsets = arrays[0], arrays[1:]
            self.shape = [array.nitems for _, array in self._offsets]

    def _pointer(self, index: Any, to: Any) -> Any:
        if self._offsets:
            places = [self._address(*table, [at]) for table, at in zip(self._offsets, index, strict=True)]
            index = [self._builder.add(*map(self._builder.load, places))]
        return self._builder.bitcast(self._address(*self._entries, index), to.as_pointer())

    def load(self, vector: Any, *index: Any) -> Any:
        return self._builder.load(self._pointer(index, vector), align=4)

    def store(self, value: Any, *index: Any) -> None:
        self._builder.store(value, self._pointer(index, value.type), align=4)


class _Fetcher:
    """Writes the code that brings a contiguous array into the second-level cache, in so many steps."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any, steps: Any) -> None:
        array, self._builder = context.make_array(kind)(context, builder, value), builder
        self._next = cgutils.alloca_once_value(builder, builder.bitcast(array.data, cgutils.voidptr_t))
        self._stride = _pieces(builder, builder.mul(array.nitems, array.itemsize), builder.or_(steps, _INDEX(1)))

    def step(self) -> None:
        builder, address = self._builder, self._builder.load(self._next)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, second_level, data = _INT(0), _INT(2), _INT(1)
        builder.call(prefetch, [address, to_read, second_level, data])  # any address is safe
        builder.store(builder.gep(address, [self._stride]), self._next)


def _pieces(builder: Any, whole: Any, piece: Any) -> Any:
    """whole / piece, rounded up."""
    return builder.udiv(builder.add(whole, builder.sub(piece, _INDEX(1))), piece)


def _write_block(
    builder: Any, matrices: list[_Matrix], add: Any, fetchers: list[_Fetcher], rows: list[Any], column: Any, lanes: int
) -> None:
    """For out[rows, column : column + lanes]."""
    out, a, b = matrices
    one, vector = ir.VectorType(ir.FloatType(), 1), ir.VectorType(ir.FloatType(), lanes)
    sums = [(row, cgutils.alloca_once_value(builder, vector(None))) for row in rows]
    with builder.if_then(add):
        for row, total in sums:
            builder.store(out.load(vector, row, column), total)
    with cgutils.for_range(builder, b.shape[0]) as (k, _):
        for fetcher in fetchers:
            fetcher.step()
        x = b.load(vector, k, column)
        for row, total in sums:
            factor = a.load(one, row, k)
            factors = builder.shuffle_vector(factor, factor, ir.VectorType(_INT, lanes)(None))
            term = builder.fmul(factors, x, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    for row, total in sums:
        out.store(builder.load(total), row, column)


def multiplier(height: int, *widths: int) -> Callable[..., None]:
    """`multiply(out, a, b, add, *coming)`: out = a @ b, or out += that. The rows of `out` and `b` must be contiguous.

    It makes `height` rows at a time, in blocks of each width for as long as one fits. The last must leave no column.
    Meanwhile it fetches the arrays in `coming`, which will be needed next.
    """

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = list(zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True))
        matrices, (_, add) = [_Matrix(context, builder, *argument) for argument in arguments[:3]], arguments[3]
        (length, width), (terms, _) = matrices[0].shape, matrices[2].shape
        blocks = builder.mul(_pieces(builder, length, _INDEX(height)), _pieces(builder, width, _INDEX(widths[0])))
        fetchers = [_Fetcher(context, builder, *argument, builder.mul(blocks, terms)) for argument in arguments[4:]]
        with cgutils.for_range_slice(builder, _INDEX(0), length, _INDEX(height)) as (top, _):
            below, start = (builder.add(top, _INDEX(k)) for k in range(height)), _INDEX(0)
            rows = [builder.select(builder.icmp_signed("<", row, length), row, top) for row in below]  # or a repeat
            for lanes in widths:
                stop = builder.sub(width, builder.urem(width, _INDEX(lanes)))
                with cgutils.for_range_slice(builder, start, stop, _INDEX(lanes)) as (column, _):
                    _write_block(builder, matrices, add, fetchers, rows, column, lanes)
                start = stop

    return intrinsic(lambda _, *arguments: (types.void(types.StarArgTuple(arguments)), write))


ROWS = 6  # a block of twelve registers, which keeps a core's multipliers busy
FEWEST_LANES = LINE // 2  # for a batch of 8 or fewer
multiply = multiplier(ROWS, *[2 * LINE] * AVX512, LINE, FEWEST_LANES)
multiply_any = multiplier(8 if AVX512 else ROWS, *[2 * LINE] * AVX512, LINE, FEWEST_LANES, 1)  # any width will do
