"""Explicit SIMD for numba: a vector type of 16 float32 lanes.

numba auto-vectorizes simple long loops, but neither a 16-entry message nor a loop with several
reductions. These intrinsics use LLVM's vector type, and compile on any processor.

``load`` and ``store`` act like slices of 16 elements, and ``+ - * /`` are elementwise. They make
the Potts sweep five times as fast, and min-sum twice as fast.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any  # exists only in compiled code
N_LANES = 16
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), N_LANES)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="sparsekit.float32x16")


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


_NUMBA_VECTOR = _VectorType()
register_model(_VectorType)(_VectorModel)


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        start = arguments[1]
        integer_type = start.type
        for index in (start, builder.add(start, integer_type(N_LANES))):
            cgutils.do_boundscheck(
                context, builder, index, builder.add(array.nitems, integer_type(1))
            )
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _LLVM_VECTOR.as_pointer())


def _load(_typing: Any, array: Any, start: Any) -> Any:
    """Load ``array.flat[start : start + 16]`` from a contiguous float32 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, arguments), align=4)

    return _NUMBA_VECTOR(array, types.int64), emit


def _store(_typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """Store ``vector`` in ``array.flat[start : start + 16]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_address(context, builder, signature, arguments), align=4)

    return types.void(array, types.int64, _NUMBA_VECTOR), emit


def _prefetch(_typing: Any, array: Any, start: Any) -> Any:
    """Prefetch ``array.flat[start]`` into the cache. An out-of-bounds ``start`` is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(2), _INDEX(1)])  # read, L2, data cache

    return types.void(array, types.int64), emit


def _where_less(_typing: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Return ``where(a < b, if_true, if_false)``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _NUMBA_VECTOR(_NUMBA_VECTOR, _NUMBA_VECTOR, _NUMBA_VECTOR, _NUMBA_VECTOR), emit


def _broadcast(_typing: Any, number: Any) -> Any:
    """Return a vector with ``number`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_LLVM_VECTOR(ir.Undefined), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, N_LANES)(None))

    return _NUMBA_VECTOR(types.float32), emit


def _sum_lanes(_typing: Any, vector: Any) -> Any:
    """Return the sum of the 16 lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = ir.FloatType()
        function_type = ir.FunctionType(scalar, [scalar, _LLVM_VECTOR])
        name = f"llvm.vector.reduce.fadd.v{N_LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, [scalar(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(_NUMBA_VECTOR), emit


def _register_operator(operation: Any, instruction: str) -> None:
    def infer_result_type(a: Any, b: Any) -> Any:
        return _NUMBA_VECTOR if a == b == _NUMBA_VECTOR else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))

    type_callable(operation)(lambda _context: infer_result_type)
    lower_builtin(operation, _VectorType, _VectorType)(emit)


load = intrinsic(_load)
store = intrinsic(_store)
broadcast = intrinsic(_broadcast)
where_less = intrinsic(_where_less)
sum_lanes = intrinsic(_sum_lanes)
prefetch = intrinsic(_prefetch)
_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")
