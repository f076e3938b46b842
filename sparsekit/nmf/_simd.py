"""Explicit SIMD across the components of a code: a numba type of 4 float64 lanes.

numba's auto-vectorized loops are slow when their length is a small rank. The 16 float32 lanes of
``_shared.simd`` lack the exponent range that multiplicative updates need.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any  # exists only in compiled code
N_LANES = 4
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), N_LANES)
_LLVM_MASK = ir.VectorType(ir.IntType(32), N_LANES)


class _Float64x4(types.Type):
    pass


_VECTOR = _Float64x4("sparsekit.float64x4")
register_model(_Float64x4)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR)
)


def pad_to_lanes(count: int) -> int:
    """Round ``count`` up to a multiple of ``N_LANES``."""
    return count + -count % N_LANES


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = arguments[1]
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(N_LANES - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), _LLVM_VECTOR.as_pointer())


def _load(_typing: Any, array: Any, start: Any) -> Any:
    """Load ``array.flat[start : start + 4]`` from a contiguous float64 array."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, *call), align=8)

    return _VECTOR(array, types.int64), emit


def _store(_typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """Store ``vector`` in ``array.flat[start : start + 4]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_pointer(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, _VECTOR), emit


def _broadcast(_typing: Any, number: Any) -> Any:
    """Return a vector with ``number`` in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = builder.insert_element(_LLVM_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(vector, vector, _LLVM_MASK(None))

    return _VECTOR(types.float64), emit


def _sum_each(_typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return the vector ``[sum(a), sum(b), sum(c), sum(d)]``."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        def add_shuffles(vectors: Any, *masks: list[int]) -> Any:
            return builder.fadd(*(builder.shuffle_vector(*vectors, _LLVM_MASK(m)) for m in masks))

        pair_sums = [
            add_shuffles(pair, [0, 4, 2, 6], [1, 5, 3, 7])
            for pair in (arguments[:2], arguments[2:])
        ]
        return add_shuffles(pair_sums, [0, 1, 6, 7], [2, 3, 4, 5])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR), emit


def _define_operator(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _VECTOR if a == b == _VECTOR else None)
    lower_builtin(operation, _Float64x4, _Float64x4)(
        lambda _context, builder, _signature, arguments: getattr(builder, instruction)(
            *arguments, flags=("contract",)
        )
    )


load = intrinsic(_load)
store = intrinsic(_store)
broadcast = intrinsic(_broadcast)
sum_each = intrinsic(_sum_each)
_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
