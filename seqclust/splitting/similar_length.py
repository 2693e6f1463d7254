"""A lossless search among pairs of similar length at a high identity cut-off.

A pair that meets the cut-off has a long common subsequence, in which an unknown residue matches any other. Three
tests bound its length without an alignment: the residues that only one sequence has, the distance between k-mer
counts (Ukkonen 1992), and an O(NP) comparison that stops at the allowed number of differences (Wu et al. 1990).
"""

from typing import NamedTuple

import numpy as np

from seqclust.align.exact.recurrence import PackedSequences, get_codes, get_length
from seqclust.align.genomes import MIN_GENOME_LENGTH
from seqclust.align.identity.definition import TOLERANCE
from seqclust.clustering.identity.rule import IdentityFilter
from seqclust.model.alphabet import NUCLEOTIDE
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import compare_equal, count_set_bits, count_trailing_zeros, get_lane_count, load

_MAX_DIFFERENCE_FRACTION = 0.35  # of the longer length; above it the bounds cost more than alignment scores
_PEPTIDE_LENGTH, _PEPTIDE_IDENTITY = 64, 0.7  # up to this length and from this identity, any length ratio is searched
# The cost, in O(NP) steps, of deferring a pair to the bit-parallel comparison that precedes its alignment.
_STEPS_PER_CANDIDATE, _CELLS_PER_STEP = 200, 1500
_COARSE_BITS, _MAX_FINE_BITS = 6, 12


class KmerCounts(NamedTuple):
    """Row i of `counts` holds the hashed k-mer counts of packed sequence i, saturated at 255."""

    counts: np.ndarray
    k: int


class SimilarLengthIndex(NamedTuple):
    """The input of `find_candidates`. Query q is compared with the targets ``first_targets[q]:q``."""

    packed: PackedSequences
    first_targets: np.ndarray
    known_lengths: np.ndarray
    wildcard: int
    is_over_longer: bool
    coarse: KmerCounts
    fine: KmerCounts
    residue_sets: np.ndarray  # a bit for each residue code of a sequence, except the wildcard
    max_mismatches: np.ndarray  # how many known residues of a target can be unmatched


def compute_first_targets(hit_filter: IdentityFilter) -> np.ndarray:
    """Return for each sequence the first index of the shorter sequences that this search compares it with.

    The result is non-decreasing, so it serves as the `limits` of the job with all other pairs. Genomes are
    excluded, because their segments need not form a common subsequence.
    """
    lengths, identity = hit_filter.aligner.lengths, hit_filter.rule.implied_identity
    indices = np.arange(len(lengths))
    first_targets = np.searchsorted(lengths * max(2 * identity - 1, 0), (1 - _MAX_DIFFERENCE_FRACTION) * lengths)
    if identity >= _PEPTIDE_IDENTITY:
        first_targets[lengths <= _PEPTIDE_LENGTH] = 0
    if hit_filter.aligner.scoring.alphabet is NUCLEOTIDE:
        first_targets = np.where(lengths >= MIN_GENOME_LENGTH, indices, first_targets)
    return np.minimum(first_targets, indices)


def build_index(hit_filter: IdentityFilter, first_targets: np.ndarray) -> SimilarLengthIndex:
    """Count the k-mers of every sequence, with a k and a table size that suit the median length."""
    aligner = hit_filter.aligner
    median_length = int(np.median(aligner.lengths[first_targets < np.arange(len(first_targets))]))
    bits = int(np.clip(median_length.bit_length() + 1, _COARSE_BITS, _MAX_FINE_BITS))
    is_nucleotide = aligner.scoring.alphabet is NUCLEOTIDE
    coarse_k, fine_k = (3, (bits + 1) // 2) if is_nucleotide else (1, 2 if bits <= 10 else 3)
    coarse, fine = (
        KmerCounts(_count_kmers(aligner.packed, k, table_bits, 4 if is_nucleotide else 21), k)
        for k, table_bits in ((coarse_k, _COARSE_BITS), (fine_k, bits))
    )
    known_lengths, wildcard = hit_filter.counter.known_lengths, aligner.costs.wildcard
    residue_sets = _compute_residue_sets(aligner.packed, wildcard)
    max_mismatches = known_lengths - np.ceil((hit_filter.rule.implied_identity - TOLERANCE) * known_lengths).astype(
        np.int64
    )
    return SimilarLengthIndex(
        aligner.packed,
        first_targets,
        known_lengths,
        wildcard,
        hit_filter.rule.denominator == "longer",
        coarse,
        fine,
        residue_sets,
        max_mismatches,
    )


@kernel
def _count_kmers(packed: PackedSequences, k: int, bits: int, base: int) -> np.ndarray:
    counts = np.zeros((len(packed.starts) - 1, 1 << bits), np.uint8)
    for item in range(len(counts)):
        codes = get_codes(packed, item)
        for start in range(len(codes) - k + 1):
            kmer = 0
            for offset in range(k):
                kmer = kmer * base + codes[as_unsigned(start + offset)]
            bucket = as_unsigned(kmer & (1 << bits) - 1)
            counts[item, bucket] += counts[item, bucket] < 255
    return counts


@kernel
def _compute_residue_sets(packed: PackedSequences, wildcard: int) -> np.ndarray:
    residue_sets = np.zeros(len(packed.starts) - 1, np.int64)
    for item in range(len(residue_sets)):
        for code in get_codes(packed, item):
            residue_sets[item] |= (code != wildcard) << as_signed(code)
    return residue_sets


@inline
def _find_next_target(index: SimilarLengthIndex, absent_residues: int, start: int, stop: int) -> int:
    """Return the last target in ``start:stop`` with few enough of the `absent_residues`, or ``start - 1``."""
    target = stop - 1
    while target >= start:
        if (
            count_set_bits(index.residue_sets[as_unsigned(target)] & absent_residues)
            <= index.max_mismatches[as_unsigned(target)]
        ):
            break
        target -= 1
    return target


@inline
def _exceeds_distance(kmers: KmerCounts, first: int, second: int, indel_count: int) -> bool:
    """One insertion or deletion changes the L1 distance of the counts by at most 2k - 1."""
    counts, distance = kmers.counts, np.int32(0)
    for bucket in range(counts.shape[1]):
        a, b = np.int32(counts[as_unsigned(first), bucket]), np.int32(counts[as_unsigned(second), bucket])
        distance = np.int32(distance + abs(np.int32(a - b)))
    return bool(distance > (2 * kmers.k - 1) * indel_count)


@inline
def _count_matching_prefix(residues: np.ndarray, first: int, second: int, max_length: int, wildcard: int) -> int:
    """Return the number of consecutive equal or unknown residues from offsets `first` and `second`."""
    length, lanes = 0, get_lane_count(residues)
    while length < max_length:
        a, b = residues[as_unsigned(first + length)], residues[as_unsigned(second + length)]
        if a != b and a != wildcard and b != wildcard:
            break
        length += 1
        if length + lanes <= max_length:
            unequal = ~compare_equal(load(residues, first + length), load(residues, second + length))
            length += count_trailing_zeros(unequal) if unequal else lanes
    return length


@inline
def _has_common_subsequence(
    packed: PackedSequences, longer: int, shorter: int, min_length: int, wildcard: int, frontier: np.ndarray
) -> bool:
    """Return whether two sequences have a common subsequence of `min_length` residues.

    ``frontier[center + d]`` is the furthest position in `shorter` on diagonal d, with at most `skipped` of its
    residues unmatched.
    """
    short_length, long_length = get_length(packed, shorter), get_length(packed, longer)
    max_skipped, excess = short_length - min_length, long_length - short_length
    center, short_start, long_start = max_skipped + 1, packed.starts[shorter], packed.starts[longer]
    for index in range(excess + 2 * max_skipped + 3):
        frontier[index] = -1
    for skipped in range(max_skipped + 1):
        for step in range(excess + 2 * skipped + 1):  # up from the lowest diagonal, then down to `excess`
            diagonal = step - skipped if step < excess + skipped else 2 * (excess + skipped) - step
            index = center + diagonal
            position = max(frontier[as_unsigned(index - 1)], frontier[as_unsigned(index + 1)] + 1)
            remaining = min(short_length - position, long_length - position - diagonal)
            frontier[as_unsigned(index)] = position + _count_matching_prefix(
                packed.residues, short_start + position, long_start + position + diagonal, remaining, wildcard
            )
        if frontier[center + excess] >= short_length:
            return True
    return False


@kernel
def find_candidates(
    index: SimilarLengthIndex,
    queries: np.ndarray,
    cursors: np.ndarray,
    labels: np.ndarray,
    min_identities: np.ndarray,
    max_pairs_per_query: int,
) -> np.ndarray:
    """Return rows of (query, target) that have different `labels` and may reach one of their `min_identities`.

    Query q examines the targets below ``cursors[q]`` in descending order, and decrements its cursor for each.
    """
    packed, known_lengths = index.packed, index.known_lengths
    pairs, pair_count = np.empty((len(queries) * max_pairs_per_query, 2), np.int64), 0
    strand_count = (len(packed.starts) - 1) // len(labels)
    frontier = np.empty(2 * get_length(packed, queries.max()) + 3, np.int64)
    for query in queries:
        target, max_pair_count = cursors[query], pair_count + max_pairs_per_query
        start, absent_residues = index.first_targets[query], ~index.residue_sets[query]
        if strand_count > 1 or known_lengths[query] < get_length(packed, query):
            absent_residues = 0
        while pair_count < max_pair_count:
            target = _find_next_target(index, absent_residues, start, target)
            if target < start:
                break
            if labels[as_unsigned(target)] == labels[query]:
                continue
            known = known_lengths[query], known_lengths[as_unsigned(target)]
            identity = min(min_identities[query], min_identities[as_unsigned(target)]) - TOLERANCE
            min_length = max(0, as_signed(np.ceil(identity * (max(known) if index.is_over_longer else min(known)))))
            total_length = get_length(packed, query) + get_length(packed, target)
            indel_count = total_length - 2 * (min_length - (total_length - known[0] - known[1]))
            step_count = (get_length(packed, query) - min_length) * (get_length(packed, target) - min_length)
            is_deferred = step_count > _STEPS_PER_CANDIDATE + get_length(packed, query) ** 2 // _CELLS_PER_STEP
            for strand in range(strand_count if min_length <= get_length(packed, target) else 0):
                oriented = 2 * len(labels) - 1 - query if strand else query
                if (
                    not _exceeds_distance(index.coarse, oriented, target, indel_count)
                    and not _exceeds_distance(index.fine, oriented, target, indel_count)
                    and (
                        is_deferred
                        or _has_common_subsequence(packed, oriented, target, min_length, index.wildcard, frontier)
                    )
                ):
                    pairs[pair_count, 0], pairs[pair_count, 1] = query, target
                    pair_count += 1
                    break
        cursors[query] = max(target, start)
    return pairs[:pair_count].copy()
