"""Explicit SIMD vectors for kernels, with the width of the CPU's registers.

A vector takes its lane type from the array that it is loaded from, so one kernel source serves 8, 16 and 32 bits
on AVX-512, AVX2, SSE and NEON. Offsets count array elements. ``SEQCLUST_VECTOR_BYTES`` overrides the width.
Kernels call an intrinsic without its first three parameters, as in ``load(array, offset)``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike

from seqclust.runtime.compiler.intrinsics import (
    INT32,
    define_intrinsic,
    emit_address,
    emit_call,
    emit_lanewise,
    emit_load,
    emit_shuffle,
    format_type_suffix,
    get_first_type,
    get_vector_type,
)

Vector = Any  # exists only inside compiled code


def allocate_aligned(size: int, dtype: DTypeLike) -> np.ndarray:
    """Return an uninitialized array that is aligned to a cache line, so that no vector spans two lines."""
    raw = np.empty(size * np.dtype(dtype).itemsize + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + len(raw) - 64].view(dtype)


@define_intrinsic(lambda array: types.intp)
def get_lane_count(context: Any, builder: Any, argument_types: Any, array: Any) -> Any:
    """Return the number of lanes in a vector with the dtype of `array`."""
    return context.get_constant(types.intp, get_vector_type(*argument_types).lane_count)


@define_intrinsic(get_vector_type)
def load(context: Any, builder: Any, argument_types: Any, array: Any, offset: Any) -> Any:
    """Load the vector that starts at ``array[offset]``."""
    return emit_load(context, builder, argument_types, array, offset, get_vector_type(*argument_types).llvm)


@define_intrinsic(lambda *_: types.void)
def store(context: Any, builder: Any, argument_types: Any, array: Any, offset: Any, value: Any) -> None:
    """Store the vector `value` at ``array[offset]``."""
    builder.store(
        value,
        emit_address(context, builder, argument_types, array, offset, get_vector_type(*argument_types).llvm),
        align=1,
    )


@define_intrinsic(lambda *_: types.void)
def prefetch(context: Any, builder: Any, argument_types: Any, array: Any, offset: Any) -> None:
    """Prefetch ``array[offset]`` into the cache. `offset` may be out of bounds."""
    data = context.make_array(argument_types[0])(context, builder, array).data
    pointer = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))


@define_intrinsic(get_vector_type)
def splat(context: Any, builder: Any, argument_types: Any, array: Any, value: Any) -> Any:
    """Broadcast `value` to all lanes of a vector with the dtype of `array`."""
    vector = get_vector_type(*argument_types)
    first = builder.insert_element(
        vector.llvm(None), context.cast(builder, value, argument_types[1], vector.lane_type), INT32(0)
    )
    return emit_shuffle(builder, first, first, [0] * vector.lane_count)


@define_intrinsic(lambda vector, count: types.CPointer(vector), prefer_literal=True)
def allocate_registers(context: Any, builder: Any, argument_types: Any, value: Any, count: Any) -> Any:
    """Return an indexable group of `count` (a literal) copies of `value`, which unrolled loops keep in registers."""
    size = argument_types[1].literal_value
    slots = cgutils.alloca_once(builder, value.type, size=size)
    for index in range(size):
        builder.store(value, builder.gep(slots, [INT32(index)]))
    return slots


def _define_extremum(name: str) -> Callable[..., Any]:
    @define_intrinsic(get_first_type)
    def emit_extremum(context: Any, builder: Any, argument_types: Any, a: Any, b: Any) -> Any:
        if not argument_types[0].is_float:
            return emit_lanewise(builder, ("s" if argument_types[0].lane_type.signed else "u") + name, a, b)
        result = emit_lanewise(builder, f"{name}num", a, b)
        result.fastmath.add("nnan")  # one instruction; lanes must not hold NaN
        return result

    return emit_extremum


maximum, minimum = _define_extremum("max"), _define_extremum("min")


@define_intrinsic(lambda a, b: types.uint64)
def compare_less(context: Any, builder: Any, argument_types: Any, a: Any, b: Any) -> Any:
    """Return a bit mask of the lanes in which ``a < b``."""
    compare_integers = (
        builder.icmp_signed
        if argument_types[0].is_float or argument_types[0].lane_type.signed
        else builder.icmp_unsigned
    )
    less_mask = (builder.fcmp_ordered if argument_types[0].is_float else compare_integers)("<", a, b)
    return builder.zext(builder.bitcast(less_mask, ir.IntType(argument_types[0].lane_count)), ir.IntType(64))


@define_intrinsic(lambda a, b: types.uint64)
def compare_equal(context: Any, builder: Any, argument_types: Any, a: Any, b: Any) -> Any:
    """Return a bit mask of the lanes in which the integer vectors `a` and `b` are equal."""
    return builder.zext(
        builder.bitcast(builder.icmp_signed("==", a, b), ir.IntType(argument_types[0].lane_count)), ir.IntType(64)
    )


@define_intrinsic(lambda bits: types.intp)
def count_trailing_zeros(context: Any, builder: Any, argument_types: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of the non-zero 64-bit integer `bits`."""
    return builder.cttz(bits, ir.IntType(1)(1))


@define_intrinsic(lambda bits: types.intp)
def count_set_bits(context: Any, builder: Any, argument_types: Any, bits: Any) -> Any:
    """Return the population count of the 64-bit integer `bits`."""
    return builder.ctpop(bits)


@define_intrinsic(lambda vector: types.intp)
def reduce_max(context: Any, builder: Any, argument_types: Any, vector: Any) -> Any:
    """Return the maximum lane of a `vector` of signed integers."""
    max_value = emit_call(
        builder, f"llvm.vector.reduce.smax.{format_type_suffix(vector.type)}", vector.type.element, vector
    )
    return builder.sext(max_value, ir.IntType(64))


@define_intrinsic(lambda vector: types.intp)
def extract_last_lane(context: Any, builder: Any, argument_types: Any, vector: Any) -> Any:
    """Return the highest lane of `vector`, sign-extended to 64 bits."""
    return builder.sext(builder.extract_element(vector, INT32(argument_types[0].lane_count - 1)), ir.IntType(64))


@define_intrinsic(get_first_type, prefer_literal=True)
def shift_lanes_up(context: Any, builder: Any, argument_types: Any, vector: Any, fill: Any, steps: Any) -> Any:
    """Shift `vector` up by `steps` (a literal) lanes, and fill the low lanes with the highest lanes of `fill`."""
    lane_count = argument_types[0].lane_count
    start = lane_count - min(argument_types[2].literal_value, lane_count)
    return emit_shuffle(builder, fill, vector, range(start, start + lane_count))
