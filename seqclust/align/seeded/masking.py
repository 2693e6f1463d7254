"""Soft masking: low-complexity regions produce no seeds, but alignments may extend through them.

As in DUST (Morgulis et al. 2006), a window is scored by its number of pairs of equal k-mers.
"""

import numpy as np

from seqclust.align.exact.recurrence import PackedSequences, get_codes
from seqclust.errors import DataError
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN, Alphabet
from seqclust.runtime.compiler.jit import as_unsigned, kernel

MASKED = 255

# The k-mer length, the number of k-mers in a window, and the number of equal k-mer pairs that masks the window.
_MASK_PARAMETERS = {PROTEIN: (1, 12, 15), NUCLEOTIDE: (3, 30, 64)}


@kernel
def _mask_low_complexity(
    packed: PackedSequences, kmer_length: int, window: int, threshold: int, seed_codes: np.ndarray
) -> None:
    """Set `seed_codes` to `MASKED` in each window that has at least `threshold` pairs of equal k-mers."""
    counts, recent_kmers = np.zeros(64, np.int64), np.zeros(32, np.uint8)
    shift, kmer_mask = 2 if kmer_length > 1 else 6, 63
    for index in range(len(packed.starts) - 1):
        codes, sequence_seed_codes = get_codes(packed, index), seed_codes[packed.starts[index] :]
        for kmer in range(len(counts)):
            counts[kmer] = 0
        kmer = equal_pairs = masked_end = 0
        for position in range(len(codes)):
            if position >= window:
                expired_kmer = recent_kmers[(position - window) & 31]
                counts[expired_kmer] -= 1
                equal_pairs -= counts[expired_kmer]
            kmer = recent_kmers[position & 31] = (kmer << shift | codes[position]) & kmer_mask
            equal_pairs += counts[as_unsigned(kmer)]
            counts[as_unsigned(kmer)] += 1
            if equal_pairs >= threshold:
                for masked_position in range(max(masked_end, position + 2 - window - kmer_length), position + 1):
                    sequence_seed_codes[masked_position] = MASKED
                masked_end = position + 1


@kernel
def _translate_codes(residues: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for position in range(len(out)):
        out[position] = table[residues[position]]


def compute_seed_codes(
    packed: PackedSequences, alphabet: Alphabet, groups: tuple[str, ...], mask: bool = True
) -> np.ndarray:
    """Return each residue's index in `groups`, or `MASKED` if it has none or, with `mask`, has low complexity."""
    if len(packed.residues) >= 2**32:  # a key holds the position in 32 bits
        raise DataError("k-mer seeding supports at most 2 billion residues in total: split the input")
    group_by_code = np.full(256, MASKED, np.uint8)
    for group_index, symbols in enumerate(groups):
        group_by_code[[alphabet.symbols.index(symbol) for symbol in symbols]] = group_index
    reduced = np.empty(len(packed.residues), np.uint8)
    _translate_codes(packed.residues, group_by_code, reduced)
    if mask:
        _mask_low_complexity(packed, *_MASK_PARAMETERS[alphabet], reduced)
    return reduced


def find_low_complexity_items(packed: PackedSequences, alphabet: Alphabet, sequence_count: int) -> np.ndarray:
    """Return the indices, among the first `sequence_count`, of the sequences that are more than one third masked."""
    groups = tuple(alphabet.unambiguous_symbols)
    is_masked, starts = compute_seed_codes(packed, alphabet, groups) == MASKED, packed.starts[: sequence_count + 1]
    return np.flatnonzero(3 * np.add.reduceat(is_masked[: starts[-1]], starts[:-1], dtype=np.int32) > np.diff(starts))
