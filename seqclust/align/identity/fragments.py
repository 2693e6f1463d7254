"""The number of identical residues that a short sequence is unlikely to have in a longer one by chance."""

from functools import cache
from math import comb

import numpy as np

from seqclust.align.exact.recurrence import PackedSequences, get_codes
from seqclust.align.scoring.statistics import MAX_RELATED_EVALUE
from seqclust.runtime.compiler.jit import as_unsigned, kernel

MAX_FRAGMENT_LENGTH = 64  # a longer sequence reaches the E-value threshold at the identities concerned
MAX_PEPTIDE_LENGTH = 40
_MAX_PEPTIDE_EVALUE = 1e-3  # a link between two short sequences cannot join unrelated long ones
_ROW_OFFSET = 1000  # exceeds every negative log probability


@cache
def _tabulate_binomial_tails(match_probability: float) -> np.ndarray:
    """Return ``-ln P(at least c matches of m) + m * _ROW_OFFSET`` for rows m and columns c, flattened and sorted."""
    sizes = range(MAX_FRAGMENT_LENGTH + 1)
    lengths, counts = np.ogrid[: len(sizes), : len(sizes)]
    probabilities = np.array([[comb(length, count) for count in sizes] for length in sizes], np.float64)
    probabilities *= match_probability**counts * (1 - match_probability) ** (lengths - counts)
    tails = np.cumsum(probabilities[:, ::-1], axis=1)[:, ::-1]
    return np.ravel(lengths * _ROW_OFFSET - np.log(tails.clip(1e-300, 1)))


def compute_significant_identities(
    shorter: np.ndarray, longer: np.ndarray, match_probability: float, strand_count: int
) -> np.ndarray:
    """Return the minimum significant identity on a diagonal for each pair of lengths, or a value above 1 if none is.

    The number of matches on each diagonal is binomial. `shorter` is at most `MAX_FRAGMENT_LENGTH`.
    """
    max_evalues = np.where(longer <= MAX_PEPTIDE_LENGTH, _MAX_PEPTIDE_EVALUE, MAX_RELATED_EVALUE)
    keys = shorter * _ROW_OFFSET + np.log(strand_count * (longer - shorter + 1) / max_evalues)
    counts = np.searchsorted(_tabulate_binomial_tails(match_probability), keys) - shorter * (MAX_FRAGMENT_LENGTH + 1)
    return counts / shorter.clip(1)


@kernel
def count_diagonal_matches(
    packed: PackedSequences, wildcard: int, strands: np.ndarray, second: np.ndarray, max_length: int
) -> np.ndarray:
    """Return the maximum number of equal or unknown columns on one diagonal of each pair.

    Row k of `strands` holds the strands of pair k's first sequence. No sequence is longer than `max_length`, and no
    second sequence is longer than 255.
    """
    max_counts, diagonals = np.zeros(len(second), np.int64), np.empty(2 * max_length, np.uint8)
    unknown = np.uint8(wildcard)
    for pair in range(len(second)):
        pattern = get_codes(packed, second[pair])
        for strand in range(strands.shape[1]):
            text, max_count = get_codes(packed, strands[pair, strand]), np.uint8(0)
            for index in range(len(text) + len(pattern)):
                diagonals[as_unsigned(index)] = 0
            for position in range(len(pattern)):
                code, window = pattern[position], diagonals[len(pattern) - position :]
                is_unknown = code == unknown
                for index in range(as_unsigned(len(text))):
                    is_match = (text[index] == code) | (text[index] == unknown) | is_unknown
                    window[index] = np.uint8(window[index] + np.uint8(is_match))
            for index in range(len(text) + len(pattern)):
                max_count = max(max_count, diagonals[as_unsigned(index)])
            max_counts[pair] = max(max_counts[pair], max_count)
    return max_counts
