"""Nucleotide seeding: the k-mers of both strands of each query are looked up in an index of the targets."""

from typing import Any, NamedTuple

import numpy as np

from seqclust.align.exact.recurrence import KernelScoring, PackedSequences, get_length
from seqclust.align.genomes import MIN_GENOME_LENGTH
from seqclust.align.seeded.kmers import (
    NO_KMER,
    POSITION_BITS,
    build_position_index,
    build_sorted_kmer_keys,
    encode_kmers,
    find_item,
    parse_shape,
)
from seqclust.align.seeded.ungapped import extend_ungapped
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel

# A run of shared k-mers on one diagonal. `row` is a position on the query's strand, which is reversed if `minus`.
ANCHOR_DTYPE = np.dtype([(name, np.int32) for name in ("target", "minus", "row", "diagonal", "length")])
Anchor = Any  # one record of ANCHOR_DTYPE

_MAX_ANCHOR_LENGTH = 256
_DOUBLE_STRIDE_MIN_LENGTH = 5000  # longer sequences have enough anchors to be indexed at twice the stride
_MAX_INDEXED_OCCURRENCES = 8  # per k-mer and sequence, which avoids a quadratic cost in repeats


class KmerIndex(NamedTuple):
    """An index in which ``entries[table[kmer]:table[kmer + 1]]`` holds (target, position), sorted by target."""

    seed_codes: np.ndarray
    offsets: np.ndarray
    table: np.ndarray
    entries: np.ndarray


@kernel
def _fill_index(
    keys: np.ndarray,
    starts: np.ndarray,
    position_index: np.ndarray,
    stride: int,
    table: np.ndarray,
    entries: np.ndarray,
) -> None:
    """Fill the `table` and `entries` of a `KmerIndex` from sorted `keys`."""
    entry_count, occurrences, last_kmer, last_target = 0, 0, -1, -1
    for key in keys:
        kmer, position = as_signed(key >> POSITION_BITS), as_signed(key & 0xFFFFFFFF)
        target = find_item(starts, position_index, position)
        is_long = starts[target + 1] - starts[target] >= _DOUBLE_STRIDE_MIN_LENGTH
        if (position - starts[target]) & ((stride << is_long) - 1) == 0:
            occurrences = occurrences + 1 if kmer == last_kmer and target == last_target else 0
            while last_kmer < kmer:
                last_kmer += 1
                table[last_kmer] = entry_count
            entries[entry_count, 0], entries[entry_count, 1], last_target = target, position - starts[target], target
            entry_count += occurrences < _MAX_INDEXED_OCCURRENCES
    for kmer in range(last_kmer + 1, len(table)):
        table[kmer] = entry_count


def build_kmer_index(
    seed_codes: np.ndarray, starts: np.ndarray, targets: np.ndarray, shape: str, stride: int
) -> KmerIndex:
    """Index the k-mer at every `stride`-th position of `targets`. `stride` must be a power of 2."""
    keys = build_sorted_kmer_keys(seed_codes, starts, targets, shape, 4)
    table, entries = np.empty(4 ** shape.count("1") + 1, np.uint32), np.empty((len(keys) + 1, 2), np.int32)
    _fill_index(keys, starts, build_position_index(starts), stride, table, entries)
    return KmerIndex(seed_codes, parse_shape(shape), table, entries)


@inline
def _encode_sequence_kmers(packed: PackedSequences, index: KmerIndex, sequence: int, kmers: np.ndarray) -> int:
    return encode_kmers(
        index.seed_codes[packed.starts[sequence] : packed.starts[sequence + 1]], index.offsets, 4, kmers
    )


@inline
def _try_extend_anchor(anchor: Anchor, minus: int, row: int, diagonal: int, span: int) -> bool:
    """Extend `anchor` with a k-mer that closely follows it on the same diagonal, and return whether it was extended."""
    if (
        anchor.diagonal == diagonal
        and anchor.minus == minus
        and row - anchor.row < min(anchor.length + span, _MAX_ANCHOR_LENGTH)
    ):
        anchor.length = row + span - anchor.row
        return True
    return False


@inline
def _initialize_anchor(anchor: Anchor, target: int, minus: int, row: int, diagonal: int, span: int) -> None:
    anchor.target, anchor.minus, anchor.row, anchor.diagonal, anchor.length = target, minus, row, diagonal, span


@kernel
def find_pair_anchors(
    packed: PackedSequences,
    seed_codes: np.ndarray,
    offsets: np.ndarray,
    strands: np.ndarray,
    targets: np.ndarray,
    anchors: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Find the anchors of explicit pairs without a `KmerIndex`, and write each pair's anchor range to `bounds`.

    A small hash table holds the first position of each k-mer of the current target.
    """
    max_length, span, anchor_count = 1, offsets[-1] + 1, 0
    for pair in range(len(targets)):
        max_length = max(max_length, get_length(packed, targets[pair]), get_length(packed, strands[pair, 0]))
    columns, rows, table = (
        np.empty(max_length, np.uint32),
        np.empty(max_length, np.uint32),
        np.zeros(8 * max_length, np.int32),
    )
    for pair in range(len(targets)):
        target, bounds[pair, 0] = targets[pair], anchor_count
        kmer_count = encode_kmers(seed_codes[packed.starts[target] : packed.starts[target + 1]], offsets, 4, columns)
        for column in range(kmer_count - 1, -1, -1):
            table[_hash_to_slot(columns[column], 8 * kmer_count)] = column
        shared_count = 0
        for minus in range(strands.shape[1]):
            if kmer_count < MIN_GENOME_LENGTH - span and 3 * shared_count >= kmer_count:
                break  # the target is not a genome, and it already matches the plus strand
            strand = strands[pair, minus]
            for row in range(
                encode_kmers(seed_codes[packed.starts[strand] : packed.starts[strand + 1]], offsets, 4, rows)
            ):
                # Stale entries from earlier pairs are rejected by the k-mer comparison below.
                column = table[_hash_to_slot(rows[row], 8 * kmer_count)]
                if (
                    anchor_count > bounds[pair, 0]
                    and 0 <= row + anchors[anchor_count - 1].diagonal < kmer_count
                    and columns[row + anchors[anchor_count - 1].diagonal] == rows[row]
                ):
                    column = row + anchors[anchor_count - 1].diagonal  # in a repeat, prefer the current diagonal
                if column >= kmer_count or columns[column] != rows[row] or rows[row] == NO_KMER:
                    continue
                shared_count += 1
                if anchor_count == bounds[pair, 0] or not _try_extend_anchor(
                    anchors[anchor_count - 1], minus, row, column - row, span
                ):
                    _initialize_anchor(anchors[anchor_count], target, minus, row, column - row, span)
                    anchor_count += 1
        bounds[pair, 1] = anchor_count


@inline
def _hash_to_slot(kmer: int, slot_count: int) -> int:
    return as_unsigned((as_signed(kmer) * 0x9E3779B1 & 0xFFFFFFFF) * slot_count >> 32)


@kernel
def count_seed_hits(packed: PackedSequences, index: KmerIndex, strands: np.ndarray, max_length: int) -> np.ndarray:
    """Return an upper bound on each query's anchor count. A row of `strands` holds a query's indices in `packed`."""
    hits, kmers = np.zeros(len(strands), np.int64), np.empty(max_length, np.uint32)
    for query in range(len(strands)):
        for strand in strands[query]:
            for row in range(_encode_sequence_kmers(packed, index, strand, kmers)):
                if kmers[row] != NO_KMER:
                    hits[query] += index.table[kmers[row] + 1] - index.table[kmers[row]]
    return hits


@kernel
def find_anchors(
    packed: PackedSequences,
    costs: KernelScoring,
    index: KmerIndex,
    strands: np.ndarray,
    limits: np.ndarray,
    min_single_seed_score: int,
    x_drop: int,
    target_slots: np.ndarray,
    unsorted_anchors: np.ndarray,
    anchors: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """Find the anchors of each query with the targets below its entry in `limits`, and return the number of pairs.

    `anchors` is grouped by pair, and sorted within each pair by strand and row. An anchor of a single k-mer is retained
    only if its ungapped extension reaches `min_single_seed_score`. Each row of `pairs` is set to (query's row in
    `strands`, target, anchor start, anchor stop). `target_slots` is a scratch array with one entry per target, which
    is -1 on entry and on return; three consecutive phases reuse it under their own names.
    """
    span, output_count, pair_count = index.offsets[-1] + 1, 0, 0
    for query in range(len(strands)):
        anchor_count, kmers = 0, np.empty(get_length(packed, strands[query, 0]), np.uint32)
        last_anchors = target_slots  # the index of each target's latest anchor
        for minus in range(strands.shape[1]):
            for row in range(_encode_sequence_kmers(packed, index, strands[query, minus], kmers)):
                if kmers[row] == NO_KMER:
                    continue
                for entry in range(index.table[kmers[row]], index.table[kmers[row] + 1]):
                    target = index.entries[entry, 0]
                    if target >= limits[query]:
                        break
                    diagonal, previous = index.entries[entry, 1] - row, last_anchors[as_unsigned(target)]
                    if previous >= 0 and _try_extend_anchor(
                        unsorted_anchors[as_unsigned(previous)], minus, row, diagonal, span
                    ):
                        continue
                    _initialize_anchor(unsorted_anchors[as_unsigned(anchor_count)], target, minus, row, diagonal, span)
                    last_anchors[as_unsigned(target)] = anchor_count
                    anchor_count += 1
        retained_count, first_pair = 0, pair_count
        for k in range(anchor_count):
            last_anchors[unsorted_anchors[k].target] = -1
        last_ranks = target_slots  # the number of retained anchors of each target, minus 1
        for k in range(anchor_count):
            anchor = unsorted_anchors[k]
            strand, target = strands[query, anchor.minus], as_signed(anchor.target)
            query_position = packed.starts[strand] + anchor.row
            target_position = packed.starts[target] + anchor.row + anchor.diagonal
            if (
                anchor.length > span
                or extend_ungapped(
                    packed, costs, strand, query_position, target, target_position, x_drop, min_single_seed_score
                )
                >= min_single_seed_score
            ):
                if last_ranks[target] < 0:
                    pairs[pair_count, 0], pairs[pair_count, 1] = query, target
                    pair_count += 1
                last_ranks[target] += 1
                unsorted_anchors[retained_count] = anchor
                retained_count += 1
        write_offsets = target_slots  # the index in `anchors` of each target's next anchor
        for pair in range(first_pair, pair_count):
            target = pairs[pair, 1]
            pairs[pair, 2] = output_count
            output_count += last_ranks[target] + 1
            write_offsets[target] = pairs[pair, 2]
        for k in range(retained_count):
            anchors[write_offsets[unsorted_anchors[k].target]] = unsorted_anchors[k]
            write_offsets[unsorted_anchors[k].target] += 1
        for pair in range(first_pair, pair_count):
            pairs[pair, 3], target_slots[pairs[pair, 1]] = write_offsets[pairs[pair, 1]], -1
    return pair_count
