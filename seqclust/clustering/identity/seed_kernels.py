"""The compiled loops of `seqclust.clustering.identity.short_sequences`.

Sequences are indexed in processing order. A key is a k-mer of `KMER_BITS` bits above a payload. In a long target the
payload is the k-mer's position; in a short one, the residue counts before it and from it on, and the order index.
"""

from typing import NamedTuple

import numpy as np

from seqclust.align.exact.lanes import TABLE_SIZE
from seqclust.align.exact.recurrence import PackedSequences, get_codes, get_length
from seqclust.align.identity.definition import TOLERANCE
from seqclust.align.identity.kernels import count_zero_bits, fill_match_masks
from seqclust.align.seeded.kmers import find_item
from seqclust.clustering.identity.postings import UNDECIDED
from seqclust.model.matrices.condensed import find_lower_bound
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel

KMER_BITS = 20
MAX_QUERY_LENGTH = 64  # the bits of one word in the bit-parallel recurrences
_ORDER_BITS, _LENGTH_BITS = 29, 7
_PAYLOAD_BITS = _ORDER_BITS + 2 * _LENGTH_BITS
_PAYLOAD = (1 << _PAYLOAD_BITS) - 1


class SequenceTable(NamedTuple):
    """Properties of the sequences in processing order, and of their alphabet.

    ``min_lengths[i]`` is the minimum known length up to index i. `compositions` is the result of
    `compute_compositions`. `order_by_item` inverts `items`, and `position_index` is that of `find_item`.
    """

    items: np.ndarray
    order_by_item: np.ndarray
    position_index: np.ndarray
    known_lengths: np.ndarray
    min_lengths: np.ndarray
    compositions: np.ndarray
    residue_bits: int
    wildcard: int


@inline
def _encode_composition(codes: np.ndarray, wildcard: int) -> np.uint64:
    """Return a set with bit c for one occurrence of code c, and bit 32 + c for two."""
    composition = np.uint64(0)
    for code in codes:
        bit = np.uint64(code != wildcard) << np.uint64(code)
        composition |= bit | (composition & bit) << np.uint64(32)
    return composition


@kernel
def compute_compositions(
    packed: PackedSequences, items: np.ndarray, is_included: np.ndarray, wildcard: int
) -> np.ndarray:
    """Return the composition set of each included item. It is full if the item has an unknown residue."""
    compositions = np.zeros(len(items), np.uint64)
    for order_index in range(len(items)):
        if is_included[order_index]:
            codes = get_codes(packed, items[order_index])
            compositions[order_index] = _encode_composition(codes, wildcard)
            for code in codes:
                compositions[order_index] |= np.uint64(0) - np.uint64(code == wildcard)
    return compositions


@inline
def _count_edits_allowed(length: int, identity: float) -> int:
    """Return the unmatched residues that `identity` allows in a sequence of this `length`, plus one insertion."""
    return int((1 - identity + TOLERANCE) * length) + 1


@inline
def _fill_seeds(
    codes: np.ndarray,
    table: SequenceTable,
    order_index: int,
    min_target_length: int,
    identity: float,
    seeds: np.ndarray,
) -> int:
    """Fill rows of `seeds` with (offset, first k-mer, k-mer stop), and return their number.

    With e edits, one of e + 1 disjoint segments of the shorter sequence is intact (the pigeonhole principle). If a
    target can be the shorter, its segments are unknown, so every substring of that length is a seed.
    """
    known_length = table.known_lengths[order_index]
    unknown_count, is_disjoint = len(codes) - known_length, min_target_length >= known_length
    segment_count = _count_edits_allowed(known_length, identity) + unknown_count + 1
    seed_length = len(codes) // segment_count
    for length in range(min_target_length, known_length):
        seed_length = min(seed_length, length // (_count_edits_allowed(length, identity) + unknown_count + 1))
    seed_count = segment_count if is_disjoint else len(codes) - seed_length + 1
    for seed in range(seed_count):
        start = seed * len(codes) // segment_count if is_disjoint else seed
        stop = (seed + 1) * len(codes) // segment_count if is_disjoint else seed + seed_length
        kmer, free_bits = 0, KMER_BITS
        for index in range(start, min(stop, start + KMER_BITS // table.residue_bits)):
            free_bits -= table.residue_bits
            kmer |= (as_signed(codes[index]) & (1 << table.residue_bits) - 1) << free_bits
        seeds[seed, 0], seeds[seed, 1], seeds[seed, 2] = start, kmer, kmer + (1 << free_bits)
    return seed_count


@inline
def _get_strand_item(table: SequenceTable, order_index: int, strand: int) -> int:
    return 2 * len(table.items) - 1 - table.items[order_index] if strand else table.items[order_index]


@kernel
def mark_seed_kmers(
    packed: PackedSequences, table: SequenceTable, order_indices: np.ndarray, identities: np.ndarray
) -> np.ndarray:
    """Return a mask of the k-mers that `find_long_targets` looks up for the queries `order_indices`."""
    changes, seeds = np.zeros((1 << KMER_BITS) + 1, np.int32), np.empty((2 * MAX_QUERY_LENGTH, 3), np.int64)
    for order_index in order_indices:
        for strand in range((len(packed.starts) - 1) // len(table.items)):
            codes = get_codes(packed, _get_strand_item(table, order_index, strand))
            for seed in range(_fill_seeds(codes, table, order_index, len(codes), identities[order_index], seeds)):
                changes[seeds[seed, 1]] += 1
                changes[seeds[seed, 2]] -= 1
    is_marked, depth = np.empty(1 << KMER_BITS, np.bool_), 0
    for kmer in range(len(is_marked)):
        depth += changes[kmer]
        is_marked[kmer] = depth > 0
    return is_marked


@kernel
def collect_seed_keys(
    packed: PackedSequences,
    table: SequenceTable,
    order_indices: np.ndarray,
    is_marked: np.ndarray,
    by_position: bool,
    keys: np.ndarray,
) -> int:
    """Write a key for each marked k-mer of `order_indices`, and return their number. Long targets are `by_position`."""
    key_count, bits = 0, table.residue_bits
    for order_index in order_indices:
        kmer, start, stop = 0, packed.starts[table.items[order_index]], packed.starts[table.items[order_index] + 1]
        for position in range(stop - 1, start - 1, -1):
            kmer = (
                kmer >> bits | (as_signed(packed.residues[as_unsigned(position)]) & (1 << bits) - 1) << KMER_BITS - bits
            )
            payload = (
                position
                if by_position
                else (position - start << _LENGTH_BITS | stop - position) << _ORDER_BITS | order_index
            )
            keys[as_unsigned(key_count)] = kmer << _PAYLOAD_BITS | payload
            key_count += is_marked[as_unsigned(kmer)]
    return key_count


@inline
def _locate_seeds(keys: np.ndarray, seeds: np.ndarray) -> int:
    """Replace the k-mer range of each seed by its range in `keys`, and return the total number of hits."""
    hit_count = 0
    for seed in range(len(seeds)):
        seeds[seed, 1] = find_lower_bound(keys, seeds[seed, 1] << _PAYLOAD_BITS)
        seeds[seed, 2] = find_lower_bound(keys, (seeds[seed, 2] - 1) << _PAYLOAD_BITS | _PAYLOAD)
        hit_count += seeds[seed, 2] - seeds[seed, 1]
    return hit_count


@inline
def _count_common_subsequence(masks: np.ndarray, residues: np.ndarray, start: int, stop: int) -> int:
    state = ~np.uint64(0)
    for position in range(as_unsigned(start), as_unsigned(stop)):
        matched = state & masks[residues[position]]
        state = (state + matched) | (state - matched)
    return count_zero_bits(state)


@inline
def _count_edits(masks: np.ndarray, length: int, residues: np.ndarray, start: int, stop: int) -> int:
    """Return the minimum edit distance of a pattern to a substring of ``residues[start:stop]`` (Myers 1999)."""
    plus, minus, one, last_bit = ~np.uint64(0), np.uint64(0), np.uint64(1), np.uint64(length - 1)
    distance = min_distance = length
    for position in range(as_unsigned(start), as_unsigned(stop)):
        matches = masks[residues[position]]
        vertical, horizontal = matches | minus, (((matches & plus) + plus) ^ plus) | matches
        increments, decrements = minus | ~(horizontal | plus), plus & horizontal
        distance += as_signed(increments >> last_bit & one) - as_signed(decrements >> last_bit & one)
        plus, minus = decrements << one | ~(vertical | increments << one), increments << one & vertical
        min_distance = min(min_distance, distance)
    return min_distance


@inline
def _is_eligible(states: np.ndarray, target: int, order_index: int, min_round: int) -> bool:
    return target < order_index and (
        states[as_unsigned(target)] >= min_round or states[as_unsigned(target)] == UNDECIDED
    )


@inline
def _can_overlap(key: int, offset: int, query_length: int, known_length: int, identity: float) -> bool:
    """Return whether a hit of the seed at `offset` leaves enough residues on both sides to reach `identity`."""
    before = key >> _ORDER_BITS + _LENGTH_BITS & (1 << _LENGTH_BITS) - 1
    after = key >> _ORDER_BITS & (1 << _LENGTH_BITS) - 1
    overlap = min(offset, before) + min(query_length - offset, after)
    return overlap >= (identity - TOLERANCE) * min(known_length, before + after)


@inline
def _is_prefix(codes: np.ndarray, offset: int, length: int, residues: np.ndarray, position: int) -> bool:
    """Return whether ``residues[position:]`` starts with ``codes[offset:offset + length]``."""
    index, max_index = 0, min(length, len(residues) - position)
    while index < max_index and codes[as_unsigned(offset + index)] == residues[as_unsigned(position + index)]:
        index += 1
    return index == length


@inline
def _append_pair(pairs: np.ndarray, pair_count: int, query: int, target: int) -> int:
    """Store a pair if `pairs` has capacity, and count it in any case."""
    pairs[min(pair_count, len(pairs) - 1)] = query << 32 | target
    return pair_count + 1


@kernel
def find_short_targets(
    packed: PackedSequences,
    table: SequenceTable,
    keys: np.ndarray,
    identity: float,
    order_indices: np.ndarray,
    states: np.ndarray,
    min_round: int,
    all_targets: np.ndarray,
    masked_targets: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """Find the earlier short targets whose longest common subsequence with each of `order_indices` reaches `identity`.

    The ascending `all_targets` are scanned where that is cheaper than the seed hits. Otherwise `masked_targets`, whose
    unknown residues keep them out of `keys`, are scanned. Writes ``query index << 32 | target`` to `pairs`, with
    duplicates, and returns their number, which can exceed the capacity.
    """
    masks, seeds = np.empty(TABLE_SIZE, np.uint64), np.empty((2 * MAX_QUERY_LENGTH, 3), np.int64)
    max_hits_per_target = 1 if table.residue_bits > 2 else 8  # the composition rejects few nucleotide targets
    candidates, pair_count = np.empty(max_hits_per_target * len(all_targets) + len(masked_targets) + 1, np.int64), 0
    for query, order_index in enumerate(order_indices):
        known_length, min_length = table.known_lengths[order_index], table.min_lengths[order_index]
        # The unknown residues of the query can mask as many of the target, which is then shorter.
        unknown_count = get_length(packed, table.items[order_index]) - known_length
        max_missing = known_length - int(np.ceil((identity - TOLERANCE) * (min_length - unknown_count)))
        for strand in range((len(packed.starts) - 1) // len(table.items)):
            codes = get_codes(packed, _get_strand_item(table, order_index, strand))
            absent = ~_encode_composition(codes, table.wildcard)
            seed_count = _fill_seeds(codes, table, order_index, min_length, identity, seeds)
            scanned, candidate_count = all_targets[: find_lower_bound(all_targets, order_index)], 0
            if _locate_seeds(keys, seeds[:seed_count]) < max_hits_per_target * len(scanned):
                scanned = masked_targets
                for seed in range(seed_count):
                    for key in keys[seeds[seed, 1] : seeds[seed, 2]]:
                        target = key & (1 << _ORDER_BITS) - 1
                        if target < order_index and _can_overlap(
                            key, seeds[seed, 0], len(codes), known_length, identity
                        ):
                            candidates[as_unsigned(candidate_count)] = target
                            missing_count = count_zero_bits(absent | table.compositions[as_unsigned(target)])
                            candidate_count += missing_count <= max_missing
            for target in scanned:
                candidates[as_unsigned(candidate_count)] = target
                candidate_count += count_zero_bits(absent | table.compositions[as_unsigned(target)]) <= max_missing
            fill_match_masks(codes, table.wildcard, masks)
            for target in candidates[:candidate_count]:
                if _is_eligible(states, target, order_index, min_round):
                    item, shorter = table.items[target], min(known_length, table.known_lengths[target])
                    start, stop = packed.starts[item], packed.starts[item + 1]
                    if (
                        _count_common_subsequence(masks, packed.residues, start, stop)
                        >= (identity - TOLERANCE) * shorter
                    ):
                        pair_count = _append_pair(pairs, pair_count, query, target)
    return pair_count


@kernel
def find_long_targets(
    packed: PackedSequences,
    table: SequenceTable,
    keys: np.ndarray,
    identities: np.ndarray,
    order_indices: np.ndarray,
    states: np.ndarray,
    min_round: int,
    pairs: np.ndarray,
) -> int:
    """Like `find_short_targets`, for the long targets that contain a query at its value in `identities`."""
    masks, seeds, pair_count = np.empty(TABLE_SIZE, np.uint64), np.empty((2 * MAX_QUERY_LENGTH, 3), np.int64), 0
    for query, order_index in enumerate(order_indices):
        max_edits = _count_edits_allowed(table.known_lengths[order_index], identities[order_index])
        for strand in range((len(packed.starts) - 1) // len(table.items)):
            codes = get_codes(packed, _get_strand_item(table, order_index, strand))
            seed_count = _fill_seeds(codes, table, order_index, len(codes), identities[order_index], seeds)
            _locate_seeds(keys, seeds[:seed_count])
            fill_match_masks(codes, table.wildcard, masks)
            for seed in range(seed_count):
                for key in keys[seeds[seed, 1] : seeds[seed, 2]]:
                    if not _is_prefix(codes, seeds[seed, 0], len(codes) // seed_count, packed.residues, key & _PAYLOAD):
                        continue  # the key holds only the first residues of the seed
                    item = find_item(packed.starts, table.position_index, key & _PAYLOAD)
                    if _is_eligible(states, table.order_by_item[item], order_index, min_round):
                        origin = (key & _PAYLOAD) - seeds[seed, 0]
                        start = max(origin - max_edits, packed.starts[item])
                        stop = min(origin + len(codes) + max_edits, packed.starts[item + 1])
                        if _count_edits(masks, len(codes), packed.residues, start, stop) <= max_edits:
                            pair_count = _append_pair(pairs, pair_count, query, table.order_by_item[item])
    return pair_count
