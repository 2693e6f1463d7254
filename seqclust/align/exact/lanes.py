"""SIMD intrinsics for alignment scores: clamped arithmetic and table lookup by residue code."""

from typing import Any

from llvmlite import ir
from numba import types

from seqclust.runtime.compiler.intrinsics import (
    CPU_FEATURES,
    INT32,
    IS_ARM,
    NATIVE_BYTES,
    define_intrinsic,
    emit_call,
    emit_lanewise,
    emit_load,
    emit_shuffle,
    get_first_type,
    get_vector_type,
)

TABLE_SIZE = 32  # entries that `lookup_scores` can index

_BYTE_SHUFFLES = {16: "llvm.x86.ssse3.pshuf.b.128", 32: "llvm.x86.avx2.pshuf.b", 64: "llvm.x86.avx512.pshuf.b.512"}


def _build_constant_vector(vector: Any, value: int) -> Any:
    return vector([value] * vector.count)


# Local alignment scores are clamped at 0. In 8-bit and 16-bit lanes, score 0 is represented by the bit pattern at
# which signed addition saturates, so the clamp needs no instruction. Signed lanes also use saturating subtraction, and
# so their full range. Unsigned lanes reserve half of the range for negative gap scores: plain subtraction runs on twice
# as many execution ports, but a score above the maximum wraps. 32-bit lanes neither have nor need saturation.


def _get_zero_value(lane_type: Any) -> int:
    return 0 if lane_type.bitwidth == 32 else (1 << lane_type.bitwidth - 1) * (-1 if lane_type.signed else 1)


@define_intrinsic(lambda array: types.intp)
def get_score_zero(context: Any, builder: Any, argument_types: Any, array: Any) -> Any:
    """Return the lane value that represents score 0 in the dtype of `array`."""
    return context.get_constant(types.intp, _get_zero_value(argument_types[0].dtype))


@define_intrinsic(lambda array: types.intp)
def get_max_score(context: Any, builder: Any, argument_types: Any, array: Any) -> Any:
    """Return the maximum score that a lane with the dtype of `array` can represent."""
    return context.get_constant(types.intp, argument_types[0].dtype.maxval - _get_zero_value(argument_types[0].dtype))


@define_intrinsic(get_first_type)
def add_scores(context: Any, builder: Any, argument_types: Any, a: Any, b: Any) -> Any:
    """Add the substitution scores `b` to the scores `a`, clamping at score 0."""
    if argument_types[0].lane_type.bitwidth == 32:
        return emit_lanewise(builder, "smax", builder.add(a, b), a.type(None))
    return emit_lanewise(builder, "sadd.sat", a, b)


@define_intrinsic(get_first_type)
def subtract_scores(context: Any, builder: Any, argument_types: Any, a: Any, b: Any) -> Any:
    """Subtract the costs `b` from the scores `a`. The result is exact wherever it is above score 0."""
    return (
        emit_lanewise(builder, "ssub.sat", a, b)
        if _get_zero_value(argument_types[0].lane_type) < 0
        else builder.sub(a, b)
    )


def _lookup_bytes(builder: Any, halves: list[Any], codes: Any) -> Any:
    """Index a table of two 16-byte halves by each code."""
    lane_count = codes.type.count
    if lane_count > NATIVE_BYTES:
        parts = [
            emit_shuffle(builder, codes, codes, range(start, start + lane_count // 2)) for start in (0, lane_count // 2)
        ]
        low, high = (_lookup_bytes(builder, halves, part) for part in parts)
        return emit_shuffle(builder, low, high, range(lane_count))
    if lane_count < 16:
        padded = _lookup_bytes(
            builder, halves, emit_shuffle(builder, codes, codes, [i % lane_count for i in range(16)])
        )
        return emit_shuffle(builder, padded, padded, range(lane_count))
    if IS_ARM:
        return emit_call(builder, "llvm.aarch64.neon.tbl2.v16i8", codes.type, *halves, codes)
    if "+ssse3" in CPU_FEATURES:
        repeated = (emit_shuffle(builder, half, half, [i % 16 for i in range(lane_count)]) for half in halves)
        low, high = (emit_call(builder, _BYTE_SHUFFLES[lane_count], codes.type, half, codes) for half in repeated)
        return builder.select(builder.icmp_signed(">", codes, _build_constant_vector(codes.type, 15)), high, low)
    table, result = emit_shuffle(builder, halves[0], halves[1], range(TABLE_SIZE)), codes.type(None)
    for lane in map(INT32, range(lane_count)):
        entry = builder.extract_element(table, builder.extract_element(codes, lane))
        result = builder.insert_element(result, entry, lane)
    return result


@define_intrinsic(lambda table, row, codes, offset, like: get_vector_type(like))
def lookup_scores(
    context: Any, builder: Any, argument_types: Any, table: Any, row: Any, codes: Any, offset: Any, like: Any
) -> Any:
    """Return ``table[row, codes[offset + lane]]`` for each lane of a vector with the dtype of `like`.

    `table` is a byte array: each row holds the low bytes of its `TABLE_SIZE` 16-bit entries, then their high bytes.
    """
    vector, byte = get_vector_type(argument_types[4]), ir.IntType(8)
    indices = emit_load(context, builder, argument_types[2:], codes, offset, ir.VectorType(byte, vector.lane_count))
    start = builder.mul(context.cast(builder, row, argument_types[1], types.intp), context.get_constant(types.intp, 64))

    def lookup_byte_plane(plane_offset: int) -> Any:
        offsets = (builder.add(start, start.type(plane_offset + half)) for half in (0, 16))
        halves = [
            emit_load(context, builder, (argument_types[0], types.intp), table, half_offset, ir.VectorType(byte, 16))
            for half_offset in offsets
        ]
        return _lookup_bytes(builder, halves, indices)

    if vector.lane_type.bitwidth == 8:
        return lookup_byte_plane(0)
    high = builder.shl(builder.sext(lookup_byte_plane(TABLE_SIZE), vector.llvm), _build_constant_vector(vector.llvm, 8))
    return builder.or_(high, builder.zext(lookup_byte_plane(0), vector.llvm))
