"""Longest common subsequences of many pairs, by a bit-parallel recurrence (Hyyrö 2004) with one pair in each lane."""

from typing import Any

import numpy as np
from llvmlite import ir

from seqclust.align.exact.lanes import TABLE_SIZE
from seqclust.align.exact.recurrence import PackedSequences, get_codes, get_length
from seqclust.runtime.compiler.intrinsics import define_intrinsic, get_first_type
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import allocate_registers, count_set_bits, get_lane_count, load, splat, store

_WORD_BITS = 63  # the top bit of a 64-bit lane receives the carry
_WORD_MASK = (1 << _WORD_BITS) - 1
_VECTOR_COUNT = 2  # independent carry chains


def _make_constant(vector: Any, value: int) -> Any:
    return ir.Constant(vector.type, [value] * vector.type.count)


@define_intrinsic(get_first_type)
def _add_matches(context: Any, builder: Any, argument_types: Any, state: Any, mask: Any, carry: Any) -> Any:
    """``state + (state & mask) + carry``"""
    return builder.add(builder.add(state, builder.and_(state, mask)), carry)


@define_intrinsic(get_first_type)
def _update_state(context: Any, builder: Any, argument_types: Any, state: Any, mask: Any, total: Any) -> Any:
    """``total & _WORD_MASK | state & ~mask``"""
    return builder.or_(builder.and_(total, _make_constant(total, _WORD_MASK)), builder.and_(state, builder.not_(mask)))


@define_intrinsic(get_first_type)
def _extract_carry(context: Any, builder: Any, argument_types: Any, total: Any) -> Any:
    """``total >> _WORD_BITS``, unsigned."""
    return builder.lshr(total, _make_constant(total, _WORD_BITS))


@inline
def _fill_masks(
    packed: PackedSequences, wildcard: int, patterns: np.ndarray, word_count: int, masks: np.ndarray
) -> None:
    """Set a bit of ``masks[word, code, lane]`` (flattened) where the lane's residue matches `code`."""
    width = _VECTOR_COUNT * get_lane_count(masks)
    for index in range(word_count * TABLE_SIZE * width):
        masks[as_unsigned(index)] = 0
    for lane in range(len(patterns)):
        codes = get_codes(packed, patterns[lane])
        for word in range((len(codes) + _WORD_BITS - 1) // _WORD_BITS):
            offset, bit_length = word * TABLE_SIZE * width + lane, min(_WORD_BITS, len(codes) - word * _WORD_BITS)
            for bit in range(bit_length):
                masks[as_unsigned(offset + as_signed(codes[as_unsigned(word * _WORD_BITS + bit)]) * width)] |= 1 << bit
            unknown_bits = masks[offset + wildcard * width]
            if unknown_bits:
                for code in range(TABLE_SIZE):
                    masks[offset + code * width] |= unknown_bits
            masks[offset + wildcard * width] = _WORD_MASK >> _WORD_BITS - bit_length


@inline
def _scan_text(text: np.ndarray, word_count: int, masks: np.ndarray, states: np.ndarray) -> None:
    """Leave in ``states[word, lane]`` (flattened) a zero bit for each residue of the lane's common subsequence."""
    lanes = get_lane_count(states)
    width = _VECTOR_COUNT * lanes
    for index in range(word_count * width):
        states[as_unsigned(index)] = _WORD_MASK
    for position in range(len(text)):
        carries, offset = allocate_registers(splat(states, 0), _VECTOR_COUNT), as_signed(text[position]) * width
        for word in range(word_count):
            for vector in range(_VECTOR_COUNT):
                state = load(states, word * width + vector * lanes)
                mask = load(masks, word * TABLE_SIZE * width + offset + vector * lanes)
                total = _add_matches(state, mask, carries[vector])
                carries[vector] = _extract_carry(total)
                store(states, word * width + vector * lanes, _update_state(state, mask, total))


@kernel
def count_common_subsequences(
    packed: PackedSequences, wildcard: int, strands: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Return the length of each pair's longest common subsequence, in which an unknown residue matches any other.

    Row k of `strands` holds the strands of pair k's first sequence. Consecutive pairs with the same first sequence
    share the lanes.
    """
    lengths, max_word_count = np.zeros(len(second), np.int64), 1
    for item in second:
        max_word_count = max(max_word_count, get_length(packed, item) // _WORD_BITS + 1)
    width, start = _VECTOR_COUNT * get_lane_count(lengths), 0
    states, masks = np.empty(max_word_count * width, np.int64), np.empty(max_word_count * TABLE_SIZE * width, np.int64)
    while start < len(second):
        stop, word_count = start, 0
        while stop < min(start + width, len(second)) and strands[stop, 0] == strands[start, 0]:
            word_count = max(word_count, (get_length(packed, second[stop]) + _WORD_BITS - 1) // _WORD_BITS)
            stop += 1
        _fill_masks(packed, wildcard, second[start:stop], word_count, masks)
        for strand in range(strands.shape[1]):
            _scan_text(get_codes(packed, strands[start, strand]), word_count, masks, states)
            for lane in range(stop - start):
                length = 0
                for word in range(word_count):
                    length += _WORD_BITS - count_set_bits(states[word * width + lane])
                lengths[start + lane] = max(lengths[start + lane], length)
        start = stop
    return lengths
