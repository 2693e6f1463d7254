"""The scoring scheme: integer substitution scores and gap costs."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from seqclust.align.scoring.blast_parameters import BlastParameters, find_blast_parameters, select_gap_costs
from seqclust.align.scoring.substitution import unpack_matrix
from seqclust.errors import DataError, UsageError, reject_options, require_choice
from seqclust.model.alphabet import BASES, COMPLEMENT, NUCLEOTIDE, PROTEIN, Alphabet
from seqclust.model.choices import STRANDS

MAX_SCORE = 32_000  # of one substitution or gap cost, once scaled to an integer
_SCALES = (1, 2, 4, 5, 10, 20, 100, 1000)


@dataclass(frozen=True, eq=False)
class Scoring:
    """Substitution scores by residue code, and gap costs.

    All values are the user's values multiplied by `scale`, which is 1 unless those are fractional.
    """

    alphabet: Alphabet
    matrix: np.ndarray
    gap_open: int
    gap_extend: int
    scale: int
    both_strands: bool

    @cached_property
    def blast_parameters(self) -> BlastParameters | None:
        """BLAST's statistical parameters, or None if BLAST does not support this scoring."""
        return find_blast_parameters(self.alphabet, self.matrix).get((self.gap_open, self.gap_extend))

    @cached_property
    def is_default(self) -> bool:
        default = get_default_scoring(self.alphabet)
        has_default_gap_costs = (self.gap_open, self.gap_extend) == (default.gap_open, default.gap_extend)
        standard_codes = slice(self.alphabet.unambiguous_count)
        return has_default_gap_costs and np.array_equal(
            self.matrix[standard_codes, standard_codes], default.matrix[standard_codes, standard_codes]
        )

    @property
    def digest(self) -> str:
        """A hash that is equal for scorings with equal scores and statistics. It is stored in saved matrices."""
        numbers = [*self.matrix.ravel(), self.gap_open, self.gap_extend, self.scale, self.both_strands]
        if self.blast_parameters is not None and not self.is_default:
            # Dissimilarities depend on λ and K too, and matrices saved by 0.1.0 used fitted values for this scoring.
            numbers += [round(1e6 * value) for value in self.blast_parameters[:2]]
        return hashlib.sha256(np.array(numbers, "<i8").tobytes()).hexdigest()[:16]

    def compute_self_scores(self, residues: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Return the score of each sequence against itself, excluding N and X."""
        diagonal = self.matrix.diagonal().copy()
        diagonal[self.alphabet.wildcard_code] = 0
        return self.sum_positive_scores(diagonal, residues, starts)

    @staticmethod
    def sum_positive_scores(score_by_code: np.ndarray, residues: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Return, for each sequence, the sum of the positive `score_by_code` values of its residues."""
        positive_scores, parts = score_by_code.clip(0).astype(np.int16), []
        for first in range(0, len(starts) - 1, 1024):  # chunked, because NumPy casts indices and summands to int64
            bounds = starts[first : first + 1025]
            parts.append(
                np.add.reduceat(
                    positive_scores.take(residues[bounds[0] : bounds[-1]]), bounds[:-1] - bounds[0], dtype=np.int64
                )
            )
        return np.concatenate(parts)

    def unscale_scores(self, scores: Any) -> Any:
        """Convert integer `scores` to the user's units."""
        return scores if self.scale == 1 else scores / self.scale


@cache
def get_default_scoring(alphabet: Alphabet) -> Scoring:
    return create_scoring(alphabet)


def create_scoring(
    alphabet: Alphabet,
    *,
    matrix: Any = None,
    match: float | None = None,
    mismatch: float | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    strand: str | None = None,
) -> Scoring:
    """Validate the scoring options, apply the defaults for `alphabet`, and scale all values to integers."""
    if alphabet is PROTEIN:
        reject_options("to proteins", match=match, mismatch=mismatch, strand=strand)
        matrix = "BLOSUM62" if matrix is None else matrix
    require_choice("strand", strand or "both", STRANDS)
    if matrix is None:
        match, mismatch = 2 if match is None else match, -3 if mismatch is None else mismatch
        if not match > 0 > mismatch:
            raise UsageError(f"match must be above 0 and mismatch below 0, not {match:g} and {mismatch:g}")
        symbols, scores = "ACGT", np.where(np.eye(4), match, mismatch)
    else:
        reject_options("with a substitution matrix", match=match, mismatch=mismatch)
        symbols, scores = unpack_matrix(matrix)
    requested_costs = [cost for cost in (gap_open, gap_extend) if cost is not None]
    if not all(cost >= 0 for cost in requested_costs):
        invalid_cost = next(cost for cost in requested_costs if not cost >= 0)
        raise UsageError(f"gap-open and gap-extend are costs and must be at least 0, not {invalid_cost:g}")
    expand_matrix = _expand_protein_matrix if alphabet is PROTEIN else _expand_nucleotide_matrix
    matrix_scale = _find_integer_scale(scores.ravel())
    expanded = expand_matrix(symbols, np.rint(scores * matrix_scale))
    if expanded.max() <= 0:
        raise DataError("the substitution matrix has no positive score, so no local alignment exists")
    if gap_open is None or gap_extend is None:
        default_open, default_extend = (cost / matrix_scale for cost in select_gap_costs(alphabet, expanded))
        gap_open = default_open if gap_open is None else gap_open
        gap_extend = default_extend if gap_extend is None else gap_extend
    scale = _find_integer_scale(np.append(scores, [gap_open, gap_extend, gap_open + gap_extend]))
    expanded = expand_matrix(symbols, np.rint(scores * scale)).astype(np.int32)
    both_strands = alphabet is NUCLEOTIDE and strand != "plus"
    if both_strands and not np.array_equal(expanded, expanded[np.ix_(COMPLEMENT, COMPLEMENT)]):
        raise UsageError("the substitution matrix is not invariant under complementation: set strand to plus")
    return Scoring(alphabet, expanded, round(gap_open * scale), round(gap_extend * scale), scale, both_strands)


def _find_integer_scale(values: np.ndarray) -> int:
    """Return the smallest factor in `_SCALES` that makes all `values` integers of magnitude at most `MAX_SCORE`."""
    for scale in _SCALES:
        if abs(values * scale).max() <= MAX_SCORE and np.allclose(values * scale, np.rint(values * scale), rtol=0):
            return scale
    raise UsageError(
        f"scores and gap costs must have at most 3 decimals and be at most {MAX_SCORE:,} when scaled to integers"
    )


def _expand_protein_matrix(symbols: str, scores: np.ndarray) -> np.ndarray:
    """Index `scores` by residue code. A symbol missing from `symbols` scores as X, or 0 if X is also missing."""
    if missing := set(PROTEIN.unambiguous_symbols) - set(symbols):
        raise UsageError(f"the sequences are proteins, but the matrix has no scores for {', '.join(sorted(missing))}")
    indices = [symbols.find(symbol if symbol in symbols else "X") for symbol in PROTEIN.symbols]
    return np.pad(scores, (0, 1))[np.ix_(indices, indices)]


def _expand_nucleotide_matrix(symbols: str, scores: np.ndarray) -> np.ndarray:
    """Index `scores` by residue code. A missing ambiguity code scores the rounded mean of its bases; a missing N, 0."""
    symbols = symbols if "T" in symbols else symbols.replace("U", "T")
    if "E" in symbols or not set("ACGT") <= set(symbols):
        raise UsageError("the sequences are nucleotides, but the matrix is not a nucleotide matrix: check alphabet")
    base_indicators = np.zeros((len(BASES), len(symbols)))
    for code, (symbol, bases) in enumerate(zip(NUCLEOTIDE.symbols, BASES, strict=True)):
        base_indicators[code, [symbols.index(base) for base in (symbol if symbol in symbols else bases)]] = 1
    expanded = np.rint(
        base_indicators
        @ scores
        @ base_indicators.T
        / np.outer(base_indicators.sum(axis=1), base_indicators.sum(axis=1))
    )
    if "N" not in symbols:
        expanded[NUCLEOTIDE.wildcard_code] = expanded[:, NUCLEOTIDE.wildcard_code] = 0
    return expanded
