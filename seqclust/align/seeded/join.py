"""Protein seeding: equal k-mers are grouped by sorting, and the windows around them are compared with SIMD vectors.

The method is DIAMOND's double indexing (Buchfink, Xie and Huson 2015). A pair becomes a candidate if a shared k-mer has
similar windows and its ungapped extension reaches a significance threshold.
"""

from typing import NamedTuple

import numpy as np

from seqclust.align.exact.recurrence import KernelScoring, PackedSequences
from seqclust.align.seeded.kmers import POSITION_BITS, find_item, hash_kmer
from seqclust.align.seeded.ungapped import extend_ungapped
from seqclust.runtime.compiler.intrinsics import VECTOR_BYTES
from seqclust.runtime.compiler.jit import allocation_free_kernel, as_signed, as_unsigned, inline
from seqclust.runtime.compiler.simd import (
    allocate_aligned,
    allocate_registers,
    compare_equal,
    count_set_bits,
    load,
    prefetch,
    store,
)

WINDOW_SIZE = 64
WINDOW_OFFSET = 26
FREQUENT_KMER_COUNT = 512  # a k-mer with n times this many occurrences is used with probability 1/n
_VECTORS_PER_WINDOW = WINDOW_SIZE // VECTOR_BYTES
MAX_BLOCK_SEQUENCES = 1 << 15  # the pairs of two such blocks take 128 MB at one bit each
_LOSSY_CACHE_ENTRIES = 1 << 22


class JoinParameters(NamedTuple):
    """The thresholds of `join_kmers`.

    Two windows must match in `min_window_matches` of `WINDOW_SIZE` positions, or in the same fraction of the positions
    inside both sequences. A pair (a, b) is a candidate at the ungapped score ``min_scores[a] + min_scores[b]``, and is
    confident at that score plus `confidence_margin`. If `max_centers` is not 0, the occurrences of a k-mer are paired
    only with that many occurrences in the longest sequences, which makes the cost linear.
    """

    min_window_matches: int
    x_drop: int
    min_scores: np.ndarray
    confidence_margin: float
    max_centers: int


class PairFilter(NamedTuple):
    """The pairs of a tile: sequence ``first + q`` against the targets below ``limits[q]``.

    Row q of `confirmed` has a bit for each confident pair, whose remaining seeds are skipped. For blocks larger than
    `MAX_BLOCK_SEQUENCES`, `is_lossy` is set and `confirmed` is a direct-mapped cache: the low half of an entry holds
    the bits of 32 consecutive targets, and the high half identifies that group.
    """

    first: int
    limits: np.ndarray
    is_target: np.ndarray
    confirmed: np.ndarray
    is_lossy: bool


def create_pair_filter(first: int, limits: np.ndarray, is_target: np.ndarray, target_count: int) -> PairFilter:
    is_lossy = max(len(limits), target_count) > MAX_BLOCK_SEQUENCES
    width = 1 << (_LOSSY_CACHE_ENTRIES // len(limits) if is_lossy else (target_count - 1) // 64).bit_length()
    return PairFilter(first, limits, is_target, np.zeros((len(limits), width), np.int64), is_lossy)


class RunWorkspace(NamedTuple):
    """Scratch arrays for the occurrences of one k-mer, which are the members of its run in the sorted keys.

    Each member has a window, a mask of the window positions inside its sequence, a position and a sequence index.
    `targets` lists the members that are targets, and `similar` those targets whose window passes the filter.
    """

    windows: np.ndarray
    valid_masks: np.ndarray
    positions: np.ndarray
    sequences: np.ndarray
    targets: np.ndarray
    similar: np.ndarray


def allocate_run_workspace(size: int) -> RunWorkspace:
    return RunWorkspace(
        allocate_aligned(size * WINDOW_SIZE, np.uint8), np.empty(size, np.uint64), *np.empty((4, size), np.uint32)
    )


@inline
def _compute_valid_mask(starts: np.ndarray, sequence: int, position: int) -> np.uint64:
    """Return a bit mask of the positions of the window around `position` that lie inside `sequence`."""
    first = position - WINDOW_OFFSET
    before, after = (
        max(starts[as_unsigned(sequence)] - first, 0),
        max(first + WINDOW_SIZE - starts[as_unsigned(sequence + 1)], 0),
    )
    return ~np.uint64(0) << np.uint64(before) & ~np.uint64(0) >> np.uint64(after)


@inline
def _gather_windows(
    starts: np.ndarray, padded_codes: np.ndarray, position_index: np.ndarray, keys: np.ndarray, members: RunWorkspace
) -> None:
    for k in range(len(keys)):
        position = as_signed(keys[k] & 0xFFFFFFFF)
        sequence = find_item(starts, position_index, position)
        members.positions[k], members.sequences[k], members.valid_masks[k] = (
            position,
            sequence,
            _compute_valid_mask(starts, sequence, position),
        )
        for offset in range(0, WINDOW_SIZE, VECTOR_BYTES):
            store(members.windows, k * WINDOW_SIZE + offset, load(padded_codes, position + offset))


@inline
def _find_similar_windows(members: RunWorkspace, k: int, target_count: int, min_window_matches: int) -> int:
    """Write to ``members.similar`` the targets whose window matches that of member `k`, and return their number."""
    windows, valid_mask, similar_count = members.windows, members.valid_masks[k], 0
    query_window = allocate_registers(load(windows, 0), _VECTORS_PER_WINDOW)
    for part in range(_VECTORS_PER_WINDOW):
        query_window[part] = load(windows, k * WINDOW_SIZE + part * VECTOR_BYTES)
    for target in range(target_count):
        target_member, match_mask = members.targets[target], np.uint64(0)
        for part in range(_VECTORS_PER_WINDOW):
            target_vector = load(windows, as_signed(target_member) * WINDOW_SIZE + part * VECTOR_BYTES)
            match_mask |= compare_equal(query_window[part], target_vector) << np.uint64(part * VECTOR_BYTES)
        overlap_mask = valid_mask & members.valid_masks[target_member]
        if WINDOW_SIZE * count_set_bits(match_mask & overlap_mask) >= min_window_matches * count_set_bits(overlap_mask):
            members.similar[as_unsigned(similar_count)] = target_member
            similar_count += 1
    return similar_count


@inline
def _extend_seed(
    packed: PackedSequences,
    costs: KernelScoring,
    parameters: JoinParameters,
    pair_filter: PairFilter,
    members: RunWorkspace,
    k: int,
    target_member: int,
) -> int:
    """Extend the seed of members `k` and `target_member` without gaps, and return the encoded candidate, or -1."""
    first, second = as_signed(members.sequences[k]), as_signed(members.sequences[target_member])
    group, bit = (second >> 5, 1 << (second & 31)) if pair_filter.is_lossy else (second >> 6, 1 << (second & 63))
    slot = as_unsigned(first - pair_filter.first), as_unsigned(group & pair_filter.confirmed.shape[1] - 1)
    entry = (
        group << 32
        if pair_filter.is_lossy and pair_filter.confirmed[slot] >> 32 != group
        else pair_filter.confirmed[slot]
    )
    if entry & bit:
        return -1
    min_score = parameters.min_scores[as_unsigned(first)] + parameters.min_scores[as_unsigned(second)]
    a, b, confident_score = (
        as_signed(members.positions[k]),
        as_signed(members.positions[target_member]),
        int(min_score + parameters.confidence_margin) + 1,
    )
    score = extend_ungapped(packed, costs, first, a, second, b, parameters.x_drop, confident_score)
    if score >= confident_score:
        pair_filter.confirmed[slot] = entry | bit
    return first << 32 | second << 1 | (score >= confident_score) if score >= min_score else -1


@allocation_free_kernel
def join_kmers(
    packed: PackedSequences,
    costs: KernelScoring,
    padded_codes: np.ndarray,
    position_index: np.ndarray,
    keys: np.ndarray,
    parameters: JoinParameters,
    pair_filter: PairFilter,
    members: RunWorkspace,
    candidates: np.ndarray,
    start: int,
    member: int,
) -> tuple[int, int, int, int]:
    """Fill `candidates` from the sorted `keys`, beginning with `member` of the run at index `start`.

    A candidate is encoded as ``first << 32 | second << 1 | is_confident``. `padded_codes` holds the seed codes, shifted
    by `WINDOW_OFFSET`. Returns the number of candidates and, if `candidates` or `members` is full, the `start` and
    `member` from which to resume and the size of that run.
    """
    candidate_count, sequences = 0, members.sequences
    while start < len(keys):
        kmer, stop = keys[start] >> POSITION_BITS, start
        while stop < len(keys) and keys[as_unsigned(stop)] >> POSITION_BITS == kmer:
            prefetch_position = as_signed(keys[as_unsigned(min(stop + 32, len(keys) - 1))] & 0xFFFFFFFF)
            prefetch(padded_codes, prefetch_position)
            prefetch(padded_codes, prefetch_position + WINDOW_SIZE - 1)
            prefetch(packed.residues, prefetch_position)
            prefetch(position_index, prefetch_position >> 6)
            stop += 1
        run_size = stop - start
        if run_size > 1 and (
            parameters.max_centers > 0 or (hash_kmer(kmer) & 255) * run_size < FREQUENT_KMER_COUNT * 256
        ):
            if run_size > len(sequences):
                return candidate_count, start, member, run_size
            _gather_windows(packed.starts, padded_codes, position_index, keys[start:stop], members)
            target_count = scanned_count = 0
            for k in range(max(member, run_size - (parameters.max_centers or run_size)), run_size):
                row = as_signed(sequences[k]) - pair_filter.first
                if row < 0 or pair_filter.limits[as_unsigned(row)] == 0:
                    continue
                while (
                    scanned_count < k and sequences[as_unsigned(scanned_count)] < pair_filter.limits[as_unsigned(row)]
                ):
                    members.targets[as_unsigned(target_count)] = scanned_count
                    target_count += pair_filter.is_target[sequences[as_unsigned(scanned_count)]]
                    scanned_count += 1
                if candidate_count + target_count > len(candidates):
                    return candidate_count, start, k, run_size
                for index in range(_find_similar_windows(members, k, target_count, parameters.min_window_matches)):
                    candidate = _extend_seed(packed, costs, parameters, pair_filter, members, k, members.similar[index])
                    candidates[as_unsigned(candidate_count)] = candidate
                    candidate_count += candidate >= 0
        start, member = stop, 0
    return candidate_count, start, 0, 0


@allocation_free_kernel
def deduplicate_candidates(candidates: np.ndarray) -> int:
    """Compact the sorted `candidates` in place to the last entry of each pair, and return their number."""
    distinct_count, last_pair = 0, -1
    for candidate in candidates:
        distinct_count += candidate >> 1 != last_pair
        candidates[as_unsigned(distinct_count - 1)], last_pair = candidate, candidate >> 1
    return distinct_count
