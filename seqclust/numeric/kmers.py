"""Integer encoding of k-mers, and k-mer frequency profiles of sequences."""

from itertools import product

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.model.alphabet import NUCLEOTIDE, Alphabet
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.numeric.parallel import map_row_tiles
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel
from seqclust.runtime.resources import require_memory

_MAX_KMERS = 1 << 24


def count_possible_kmers(alphabet: Alphabet, k: int) -> int:
    base = alphabet.unambiguous_count
    if k < 1 or base ** min(k, 64) > _MAX_KMERS:
        raise UsageError(f"the {alphabet.name} k-mer length must be 1 to {12 if base == 4 else 5}, not {k}")
    return base**k


def reverse_complement_kmers(kmers: np.ndarray, k: int) -> np.ndarray:
    return sum(
        ((3 - (kmers >> 2 * position & 3)) << 2 * (k - 1 - position) for position in range(k)), np.zeros_like(kmers)
    )


@inline
def encode_kmers(residues: np.ndarray, start: int, stop: int, base: int, k: int, kmers: np.ndarray) -> int:
    """Write the code of each unambiguous k-mer in ``residues[start:stop]`` to `kmers`, and return their number."""
    kmer, run_length, kmer_count, leading_weight = 0, 0, 0, base ** (k - 1)
    for position in range(start, stop):
        if residues[position] >= base:
            kmer, run_length = 0, 0
            continue
        kmer, run_length = kmer * base + residues[position], run_length + 1
        if run_length >= k:
            kmers[kmer_count] = kmer
            kmer -= leading_weight * residues[position - k + 1]
            kmer_count += 1
    return kmer_count


@kernel
def _count_kmers(
    residues: np.ndarray, starts: np.ndarray, base: int, k: int, column_by_kmer: np.ndarray, counts: np.ndarray
) -> None:
    chunk_size = 1 << 16
    kmers = np.empty(chunk_size, np.int64)
    for item in range(len(counts)):
        for start in range(starts[item], starts[item + 1], chunk_size):
            for index in range(
                encode_kmers(residues, start, min(start + chunk_size + k - 1, starts[item + 1]), base, k, kmers)
            ):
                counts[item, as_unsigned(column_by_kmer[kmers[index]])] += 1


def get_default_kmer_length(sequences: SequenceSet) -> int:
    return 5 if sequences.alphabet is NUCLEOTIDE else 2


def compute_kmer_profiles(
    sequence_set: SequenceSet, k: int | None, *, counts: bool = False, threads: int | None = None
) -> Table:
    """Return the frequency, or with `counts` the count, of each canonical k-mer in each sequence."""
    k, symbols = get_default_kmer_length(sequence_set) if k is None else k, sequence_set.alphabet.unambiguous_symbols
    kmers = np.arange(count_possible_kmers(sequence_set.alphabet, k))
    if sequence_set.alphabet is NUCLEOTIDE:
        kmers = np.minimum(kmers, reverse_complement_kmers(kmers, k))
    canonical_kmers, column_by_kmer = np.unique(kmers, return_inverse=True)
    require_memory(
        8 * len(sequence_set) * len(canonical_kmers),
        f"a table of {len(canonical_kmers):,} k-mers",
        "use shorter k-mers (--kmer)",
    )
    values = np.zeros((len(sequence_set), len(canonical_kmers)))

    def count_rows(rows: slice) -> None:
        _count_kmers(
            sequence_set.residues, sequence_set.starts[rows.start :], len(symbols), k, column_by_kmer, values[rows]
        )

    map_row_tiles(count_rows, len(sequence_set), 8 * int(sequence_set.lengths.mean()), threads)
    totals = values.sum(axis=1, keepdims=True)
    if not totals.all():
        raise DataError(f"{sequence_set.ids[int(totals.argmin())]} has no unambiguous {k}-mer: decrease --kmer")
    if not counts:
        values /= totals
    names = list(map("".join, product(symbols, repeat=k)))
    return Table(values, sequence_set.ids, [names[kmer] for kmer in canonical_kmers.tolist()])
