"""A matrix product in vector instructions, for numba, which does not keep a block of sums in registers by itself.

LLVM turns the vectors into whatever the processor has. Each sum runs in the same order whatever the block's shape.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from retune.compiled import LINE

AVX512 = binding.get_host_cpu_features().get("avx512f", False)
_INT, _INDEX = ir.IntType(32), ir.IntType(64)


class _Array:
    """Writes the code that reaches into a float32 array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.shape, self._builder = cgutils.unpack_tuple(builder, array.shape), builder
        self._pointer = lambda index, to: builder.bitcast(
            cgutils.get_item_pointer(context, builder, kind, array, index), to.as_pointer()
        )

    def load(self, vector: Any, *index: Any) -> Any:
        return self._builder.load(self._pointer(index, vector), align=4)

    def store(self, value: Any, *index: Any) -> None:
        self._builder.store(value, self._pointer(index, value.type), align=4)

    def prefetch(self, *index: Any) -> None:
        """Into the second-level cache. Any index is safe."""
        entry, to_read, second_level, data = self._pointer(index, ir.IntType(8)), _INT(0), _INT(2), _INT(1)
        kind = ir.FunctionType(ir.VoidType(), [entry.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(self._builder.module, kind, "llvm.prefetch.p0")
        self._builder.call(function, [entry, to_read, second_level, data])


def _write_block(builder: Any, arrays: list[_Array], add: Any, rows: list[Any], column: Any, lanes: int) -> None:
    """For out[rows, column : column + lanes]."""
    out, a, b, *coming = arrays
    one, vector = ir.VectorType(ir.FloatType(), 1), ir.VectorType(ir.FloatType(), lanes)
    sums = [(row, cgutils.alloca_once_value(builder, vector(None))) for row in rows]
    with builder.if_then(add):
        for row, total in sums:
            builder.store(out.load(vector, row, column), total)
    with cgutils.for_range(builder, b.shape[0]) as (k, _):
        for array in coming:
            array.prefetch(k)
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
    With the kth term of a sum, it starts to fetch the kth entry of each vector in `coming`.
    """

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = list(zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True))
        _, add = arguments.pop(3)
        arrays = [_Array(context, builder, *argument) for argument in arguments]
        length, width = arrays[0].shape
        with cgutils.for_range_slice(builder, _INDEX(0), length, _INDEX(height)) as (top, _):
            below, start = (builder.add(top, _INDEX(k)) for k in range(height)), _INDEX(0)
            rows = [builder.select(builder.icmp_signed("<", row, length), row, top) for row in below]  # or a repeat
            for lanes in widths:
                stop = builder.sub(width, builder.urem(width, _INDEX(lanes)))
                with cgutils.for_range_slice(builder, start, stop, _INDEX(lanes)) as (column, _):
                    _write_block(builder, arrays, add, rows, column, lanes)
                start = stop

    return intrinsic(lambda _, *arguments: (types.void(types.StarArgTuple(arguments)), write))


ROWS = 6  # a block of twelve registers, which keeps a core's multipliers busy
multiply = multiplier(ROWS, 2 * LINE, LINE) if AVX512 else multiplier(ROWS, LINE)
