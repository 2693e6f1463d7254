"""Propose one longer relative for each sequence by MinHash, in time linear in the input."""

from collections.abc import Iterator

import numpy as np

from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.exact.recurrence import PackedSequences, get_codes
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN
from seqclust.runtime.compiler.jit import kernel

_KMER_LENGTHS = {PROTEIN: 12, NUCLEOTIDE: 24}
_MULTIPLIERS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93)
_HASH_BASE = 1_000_003
_NO_KMER = np.uint64(2**64 - 1)


def find_near_duplicate_candidates(aligner: ExactAligner) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each hash function, pair every sequence with the longest one that has the same minimum k-mer hash.

    Yields
    ------
    first, second : numpy.ndarray
        The longer and the shorter sequence of each pair, sorted. No pair is repeated.
    """
    indices = np.arange(len(aligner.lengths))
    previous_firsts: list[np.ndarray] = []
    k = _KMER_LENGTHS[aligner.scoring.alphabet]
    for multiplier in _MULTIPLIERS:
        hashes = _compute_minimum_hashes(aligner.packed, k, aligner.costs.wildcard, np.uint64(multiplier))
        hashes = hashes[aligner.get_aligned_strands(indices)].min(axis=1)
        _, reversed_positions, buckets = np.unique(hashes[::-1], return_index=True, return_inverse=True)
        first = indices[::-1][reversed_positions][buckets][::-1]
        is_new = (first != np.array([indices, *previous_firsts])).all(axis=0)
        previous_firsts.append(first)
        second = np.flatnonzero(is_new & (hashes != _NO_KMER))
        second = second[np.argsort(first[second], kind="stable")]
        yield first[second], second


@kernel
def _compute_minimum_hashes(packed: PackedSequences, k: int, wildcard: int, multiplier: np.uint64) -> np.ndarray:
    """Return the minimum rolling hash of each sequence's k-mers that have no unknown residue."""
    minima, base, leading_weight = np.full(len(packed.starts) - 1, _NO_KMER), np.uint64(_HASH_BASE), np.uint64(1)
    for _ in range(k):
        leading_weight *= base
    for item in range(len(minima)):
        codes, kmer_hash, known_run = get_codes(packed, item), np.uint64(0), 0
        for position in range(len(codes)):
            kmer_hash = kmer_hash * base + np.uint64(codes[position] + 1)
            if position >= k:
                kmer_hash -= leading_weight * np.uint64(codes[position - k] + 1)
            known_run = 0 if codes[position] == wildcard else known_run + 1
            if known_run >= k:
                minima[item] = min(minima[item], kmer_hash * multiplier)
    return minima
