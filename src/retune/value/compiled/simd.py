"""Vector instructions for numba, which does not keep a tile of sums in registers by itself.

LLVM turns them into whatever the processor has. They take float32 matrices whose rows are contiguous.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16  # also a cache line
_INT, _FLOATS = ir.IntType(32), ir.VectorType(ir.FloatType(), LANES)
Lowering = tuple[Any, Callable[..., Any]]  # a signature, and the function that writes its code
_instruction: Callable[..., Callable[..., Any]] = intrinsic  # numba supplies the first argument


class _Vector(types.Type):
    pass


_VECTOR = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of matrix[row, column], for the first three arguments."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    entry = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, values[1:3])
    return builder.bitcast(entry, _FLOATS.as_pointer())


@_instruction
def zeros(_: Any) -> Lowering:
    return _VECTOR(), lambda *_: _FLOATS([0.0] * LANES)


@_instruction
def load(_: Any, matrix: Any, row: Any, column: Any) -> Lowering:
    """matrix[row, column : column + LANES]"""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _VECTOR(matrix, types.intp, types.intp), write


@_instruction
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Lowering:
    """matrix[row, column : column + LANES] = vector"""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.void(matrix, types.intp, types.intp, _VECTOR), write


@_instruction
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Lowering:
    """Start to bring matrix[row, column : column + LANES] into the second-level cache. Any index is safe."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        line = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [line.type, _INT, _INT, _INT])
        to_read, second_level, data = _INT(0), _INT(2), _INT(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [line, to_read, second_level, data])

    return types.void(matrix, types.intp, types.intp), write


@_instruction
def multiply_add(_: Any, total: Any, factor: Any, vector: Any) -> Lowering:
    """total + factor * vector"""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first_lane = builder.insert_element(_FLOATS(ir.Undefined), values[1], _INT(0))
        factors = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_INT, LANES)([0] * LANES))
        return builder.fadd(values[0], builder.fmul(factors, values[2], flags=["contract"]), flags=["contract"])

    return _VECTOR(_VECTOR, types.float32, _VECTOR), write
