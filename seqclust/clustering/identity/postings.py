"""Two inverted k-mer indexes that select the candidate representatives of a sequence.

An order index is a position in processing order. The main index grows by the representatives of each batch. The
current batch has a small index of its own, which fits in the CPU cache.
"""

from typing import NamedTuple

import numpy as np

from seqclust.align.exact.recurrence import PackedSequences
from seqclust.align.seeded.kmers import NO_KMER, encode_kmers
from seqclust.model.matrices.condensed import find_lower_bound
from seqclust.runtime.compiler.jit import allocation_free_kernel, as_signed, as_unsigned, inline
from seqclust.runtime.compiler.simd import prefetch

# A sequence's state. A greater value is the round in which it became a representative.
MEMBER, UNDECIDED = -2, -1
_ORDER_BITS = 31  # a key is a k-mer hash above the order index of its sequence
_ORDER_MASK = (1 << _ORDER_BITS) - 1
_MAX_SLOT_BITS = 26
_PREFETCH_DISTANCE = 24


class KmerSource(NamedTuple):
    """Sequences in processing order. Every ``strides[i]``-th k-mer is indexed, of a `kmer_fraction` sampled by hash.

    Row i of `lengths` holds the length of sequence ``items[i]`` and the maximum number of k-mers that its N or X mask.
    """

    seed_codes: np.ndarray
    offsets: np.ndarray
    base: int
    kmer_fraction: float
    items: np.ndarray
    strides: np.ndarray
    lengths: np.ndarray


class InvertedIndex(NamedTuple):
    """``entries[table[s, 0]:table[s, 1]]`` belong to the hashes that start with the bits of slot s.

    They are order indices in the main index, and sorted keys in a batch index. `presence_bits` has a bit for each
    eighth of a slot; it fits in the cache, and answers most lookups.
    """

    shift: int
    presence_bits: np.ndarray
    table: np.ndarray
    entries: np.ndarray


def allocate_index(kmer_count: float, entries: np.ndarray) -> InvertedIndex:
    bits = min(int(kmer_count).bit_length(), _MAX_SLOT_BITS)
    return InvertedIndex(32 - bits, np.zeros(1 << bits, np.uint8), np.zeros((1 << bits, 2), np.uint32), entries)


class CandidateThresholds(NamedTuple):
    """A candidate shares `conserved_fraction` of the shorter sequence's k-mers, and at least `min_shared_kmers`.

    For each k-mer, the first `max_postings` entries of each index are read. With `assume_unread_match`, a k-mer that
    has unread entries counts as shared.
    """

    conserved_fraction: float
    min_shared_kmers: int
    max_postings: int
    assume_unread_match: bool


@inline
def _hash_kmers(packed: PackedSequences, kmer_source: KmerSource, item: int, stride: int, hashes: np.ndarray) -> int:
    seed_codes = kmer_source.seed_codes[packed.starts[item] : packed.starts[item + 1]]
    kmer_count, sampling_threshold, count = (
        encode_kmers(seed_codes, kmer_source.offsets, kmer_source.base, hashes),
        np.uint32(kmer_source.kmer_fraction * NO_KMER),
        0,
    )
    for i in range(kmer_count):
        mixed = np.uint32(hashes[i] * np.uint32(0x9E3779B1))
        is_unused = (hashes[i] == np.uint32(NO_KMER)) | (np.uint32(mixed * np.uint32(0x85EBCA6B)) > sampling_threshold)
        hashes[i] = mixed | np.uint32(0 - np.uint32(is_unused))
    for i in range(0, kmer_count, stride):
        hashes[as_unsigned(count)] = hashed = hashes[as_unsigned(i)]
        count += hashed != NO_KMER
    return count


@allocation_free_kernel
def collect_keys(
    packed: PackedSequences, kmer_source: KmerSource, order_indices: np.ndarray, hashes: np.ndarray, keys: np.ndarray
) -> int:
    count = 0
    for order_index in order_indices:
        for i in range(
            _hash_kmers(packed, kmer_source, kmer_source.items[order_index], kmer_source.strides[order_index], hashes)
        ):
            keys[as_unsigned(count)] = as_signed(hashes[i]) << _ORDER_BITS | order_index
            count += 1
    return count


@inline
def _get_slot(index: InvertedIndex, key: int) -> int:
    return as_unsigned(key >> _ORDER_BITS + index.shift)


@inline
def _get_presence_bit(index: InvertedIndex, key: int) -> int:
    return 1 << (key >> _ORDER_BITS + index.shift - 3 & 7)


@allocation_free_kernel
def count_keys(index: InvertedIndex, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        prefetch(
            index.table, 2 * as_signed(_get_slot(index, keys[as_unsigned(min(i + _PREFETCH_DISTANCE, len(keys) - 1))]))
        )
        index.table[_get_slot(index, keys[i]), 1] += 1


@allocation_free_kernel
def assign_slot_ranges(table: np.ndarray) -> int:
    """Replace the count of each slot by its empty range, and return the total number of entries."""
    total = 0
    for slot in range(len(table)):
        table[slot, 0], table[slot, 1], total = total, total, total + table[slot, 1]
    return total


@allocation_free_kernel
def add_keys(index: InvertedIndex, keys: np.ndarray) -> None:
    """Append `keys` to the main index."""
    for i in range(len(keys)):
        prefetch(
            index.table,
            2 * as_signed(_get_slot(index, keys[as_unsigned(min(i + 2 * _PREFETCH_DISTANCE, len(keys) - 1))])),
        )
        prefetch(
            index.entries,
            as_signed(index.table[_get_slot(index, keys[as_unsigned(min(i + _PREFETCH_DISTANCE, len(keys) - 1))]), 1]),
        )
        slot = _get_slot(index, keys[i])
        index.presence_bits[slot] |= _get_presence_bit(index, keys[i])
        index.entries[index.table[slot, 1]] = keys[i] & _ORDER_MASK
        index.table[slot, 1] += 1


@allocation_free_kernel
def remove_member_keys(keys: np.ndarray, states: np.ndarray) -> int:
    """Move the distinct keys of non-members to the front of `keys`, and return their number."""
    count, last = 0, -1
    for key in keys:
        keys[as_unsigned(count)] = key
        count += (key != last) & (states[as_unsigned(key & _ORDER_MASK)] != MEMBER)
        last = key
    return count


@allocation_free_kernel
def index_batch(index: InvertedIndex) -> None:
    """Fill the table of an index whose entries are sorted keys."""
    keys = index.entries
    for i in range(len(keys)):
        slot = _get_slot(index, keys[i])
        index.presence_bits[slot] |= _get_presence_bit(index, keys[i])
        index.table[slot, 1] = i + 1
    for i in range(len(keys) - 1, -1, -1):
        index.table[_get_slot(index, keys[as_unsigned(i)]), 0] = i


@inline
def _filter_present_hashes(index: InvertedIndex, hashes: np.ndarray, present: np.ndarray) -> int:
    """Copy the `hashes` that `index` may hold to `present`, prefetch their entries, and return their number."""
    count = 0
    for hashed in hashes:
        key = as_signed(hashed) << _ORDER_BITS
        present[as_unsigned(count)] = hashed
        count += index.presence_bits[_get_slot(index, key)] & _get_presence_bit(index, key) != 0
    for i in range(count):
        prefetch(index.table, 2 * (as_signed(present[i]) >> index.shift))
    for i in range(count):
        prefetch(index.entries, as_signed(index.table[as_unsigned(as_signed(present[i]) >> index.shift), 0]))
    return count


@inline
def _increment_count(candidate: int, counts: np.ndarray, touched: np.ndarray, touched_count: int) -> int:
    touched[as_unsigned(touched_count)] = candidate
    counts[as_unsigned(candidate)] += 1
    return touched_count + (counts[as_unsigned(candidate)] == 1)


@inline
def _insert_top_candidate(best: np.ndarray, candidate_count: int, key: int) -> int:
    """Insert `key` into the descending array `best`, dropping the last entry if it is full; return the new count."""
    i = min(candidate_count, len(best) - 1)
    if candidate_count == len(best) and key <= best[i]:
        return candidate_count
    while i > 0 and best[i - 1] < key:
        best[i] = best[i - 1]
        i -= 1
    best[i] = key
    return min(candidate_count + 1, len(best))


@allocation_free_kernel
def find_candidates(
    packed: PackedSequences,
    kmer_source: KmerSource,
    main_index: InvertedIndex,
    batch_index: InvertedIndex,
    thresholds: CandidateThresholds,
    order_indices: np.ndarray,
    states: np.ndarray,
    min_round: int,
    counters: np.ndarray,
    scratch: np.ndarray,
    candidate_keys: np.ndarray,
    is_blocked: np.ndarray,
) -> None:
    """Find each query's best earlier representatives from round `min_round` on, and whether a candidate is undecided.

    Rows of `candidate_keys` are filled with ``kmer_count << 32 | ~order_index``. If `min_round` is positive, only the
    batch index is searched. The first row of `counters` is zero on entry and on return.
    """
    counts, touched, hashes, present, keys = counters[0], counters[1], scratch[0], scratch[1], batch_index.entries
    strand_count = (len(packed.starts) - 1) // len(kmer_source.items)
    for query in range(len(order_indices)):
        order_index, touched_count, kmer_count, unread_count = order_indices[query], 0, 0, 0
        for strand in range(strand_count):
            item = (
                2 * len(kmer_source.items) - 1 - kmer_source.items[order_index]
                if strand
                else kmer_source.items[order_index]
            )
            kmer_count = _hash_kmers(packed, kmer_source, item, as_signed(1), hashes)
            for i in range(0 if min_round else _filter_present_hashes(main_index, hashes[:kmer_count], present)):
                slot = as_unsigned(as_signed(present[i]) >> main_index.shift)
                start, stop = as_signed(main_index.table[slot, 0]), as_signed(main_index.table[slot, 1])
                unread_count += thresholds.assume_unread_match and stop > start + thresholds.max_postings
                for entry in range(start, min(stop, start + thresholds.max_postings)):
                    touched_count = _increment_count(
                        as_signed(main_index.entries[as_unsigned(entry)]), counts, touched, touched_count
                    )
            for i in range(_filter_present_hashes(batch_index, hashes[:kmer_count], present)):
                kmer_key = as_signed(present[i]) << _ORDER_BITS
                start, stop = (
                    as_signed(batch_index.table[_get_slot(batch_index, kmer_key), 0]),
                    as_signed(batch_index.table[_get_slot(batch_index, kmer_key), 1]),
                )
                if keys[as_unsigned(start)] < kmer_key:
                    start += find_lower_bound(keys[start:stop], kmer_key)
                for entry in range(start, min(stop, start + thresholds.max_postings)):
                    if keys[as_unsigned(entry)] >= kmer_key + order_index:
                        break
                    touched_count = _increment_count(
                        keys[as_unsigned(entry)] - kmer_key, counts, touched, touched_count
                    )
        candidate_count, length = 0, as_signed(kmer_source.lengths[order_index, 0])
        # An integer lower bound on the test below, which rejects most targets without floating-point arithmetic.
        min_estimate = (
            int(thresholds.conserved_fraction * kmer_count) - unread_count if kmer_source.kmer_fraction == 1 else 0
        )
        for index in range(touched_count):
            candidate = as_unsigned(touched[index])
            shared_count, counts[candidate] = as_signed(counts[candidate]), 0
            if shared_count < thresholds.min_shared_kmers:
                continue
            stride, shorter = kmer_source.strides[candidate], min(length, kmer_source.lengths[candidate, 0])
            if (shared_count + 1) * stride + kmer_source.lengths[candidate, 1] + length - shorter < min_estimate:
                continue
            expected = thresholds.conserved_fraction * (
                kmer_count * shorter / length if kmer_source.kmer_fraction < 1 else kmer_count + shorter - length
            )
            # Sampled k-mer counts have binomial variance; strided ones are off by one at most.
            estimate, tolerance = (
                shared_count * stride,
                stride + np.sqrt(max(expected, 0) * (1 - kmer_source.kmer_fraction)),
            )
            if (
                estimate + unread_count + kmer_source.kmer_fraction * kmer_source.lengths[candidate, 1]
                >= expected - tolerance
            ):
                if states[candidate] >= min_round:
                    candidate_count = _insert_top_candidate(
                        candidate_keys[query], candidate_count, estimate << 32 | 0xFFFFFFFF - as_signed(candidate)
                    )
                is_blocked[query] |= states[candidate] == UNDECIDED
