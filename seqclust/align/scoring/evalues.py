"""Bit scores and E-values of search hits, with corrections for sequence length and composition."""

import math

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.exact.recurrence import PackedSequences, get_codes
from seqclust.align.scoring.blast_parameters import BACKGROUND_FREQUENCIES, BlastParameters
from seqclust.align.scoring.statistics import GumbelParameters, compute_ungapped_lambda
from seqclust.model.alphabet import PROTEIN
from seqclust.runtime.compiler.jit import inline, kernel

_PSEUDOCOUNTS = 50  # regularizes the composition of short sequences
_SCALES = np.linspace(0.5, 1, 6)
_LENGTH_BINS_PER_OCTAVE = 8
_MIN_Z_SCORE = -25.0  # standard deviations; beyond it the area would underflow


@kernel
def _count_residues(packed: PackedSequences, counts: np.ndarray) -> None:
    for index in range(len(counts)):
        for code in get_codes(packed, index):
            if code < counts.shape[1]:
                counts[index, code] += 1


@inline
def _compute_positive_part(mean: float, deviation: float) -> tuple[float, float]:
    """Return P(X > 0) and E[max(X, 0)] for a normal variable X with `mean` and standard `deviation`."""
    z = max(mean / deviation, _MIN_Z_SCORE)
    probability = math.erfc(-z / math.sqrt(2)) / 2
    return probability, deviation * (z * probability + math.exp(-z * z / 2) / math.sqrt(2 * math.pi))


def _compute_length_moments(parameters: BlastParameters, first_gap_cost: int) -> np.ndarray:
    """Return a slope, an intercept and a minimum, as functions of the score, for three moments of a random alignment.

    The rows are its mean length, the variance of that length, and the covariance of its lengths in the two sequences.
    """
    slopes = np.array([parameters.a, parameters.alpha, parameters.sigma])
    ungapped_slopes = np.array([parameters.ungapped_a, parameters.ungapped_alpha, parameters.ungapped_alpha])
    return np.column_stack([slopes, 2 * first_gap_cost * (ungapped_slopes - slopes), 2 * slopes / parameters.lambda_])


@kernel
def _compute_finite_size_areas(
    moments: np.ndarray, first_lengths: np.ndarray, second_lengths: np.ndarray, scores: np.ndarray, areas: np.ndarray
) -> None:
    """Write to `areas` the effective search space of each pair at its score, by blastp's finite-size correction."""
    for pair in range(len(scores)):
        score = scores[pair]
        length = moments[0, 0] * score + moments[0, 1]
        deviation = math.sqrt(max(moments[1, 0] * score + moments[1, 1], moments[1, 2]))
        covariance = max(moments[2, 0] * score + moments[2, 1], moments[2, 2])
        row_probability, rows = _compute_positive_part(first_lengths[pair] - length, deviation)
        column_probability, columns = _compute_positive_part(second_lengths[pair] - length, deviation)
        areas[pair] = rows * columns + covariance * row_probability * column_probability


class EvalueModel:
    """The significance of alignments in a search of `target_count` sequences with the E-value threshold `evalue`."""

    def __init__(self, aligner: ExactAligner, statistics: GumbelParameters, target_count: int, evalue: float) -> None:
        self.aligner, self.statistics, self.log_target_count = aligner, statistics, math.log(target_count)
        scoring = aligner.scoring
        background = BACKGROUND_FREQUENCIES[scoring.alphabet]
        nats = scoring.matrix[: len(background), : len(background)] * compute_ungapped_lambda(scoring)
        ungapped_entropy = max(float(background @ (nats * np.exp(nats)) @ background), 0.05)
        blast_parameters, self._length_moments = scoring.blast_parameters, None
        self._entropy = ungapped_entropy if blast_parameters is None else blast_parameters.entropy
        if blast_parameters is not None and scoring.alphabet is PROTEIN:
            self._length_moments = _compute_length_moments(blast_parameters, scoring.gap_open + scoring.gap_extend)
        self._lengths = aligner.lengths.astype(np.float64)
        bins = np.floor(_LENGTH_BINS_PER_OCTAVE * np.log2(self._lengths))
        bins, self._length_bins = np.unique(bins, return_inverse=True)
        self._row_offsets = self._length_bins * len(bins)
        self._min_scores = self._solve_min_scores(2 ** (bins / _LENGTH_BINS_PER_OCTAVE), evalue)
        self._odds = np.exp(_SCALES[:, None, None] * nats)
        self._frequencies = np.tile(_PSEUDOCOUNTS * background, (len(aligner.packed.starts) - 1, 1))
        _count_residues(aligner.packed, self._frequencies)
        self._frequencies /= self._frequencies.sum(axis=1, keepdims=True)

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return a lower bound on each pair's significant scores. Composition correction never increases a score."""
        return self._min_scores[self._row_offsets[first] + self._length_bins[second]]

    def _solve_min_scores(self, lengths: np.ndarray, evalue: float) -> np.ndarray:
        """Return, for each pair of `lengths`, a score slightly below the one whose E-value is `evalue`."""
        first_lengths, second_lengths = np.repeat(lengths, len(lengths)), np.tile(lengths, len(lengths))
        low = np.ones(len(first_lengths))
        high = (
            np.maximum(self._compute_log_evalues(first_lengths, second_lengths, low) - math.log(evalue), 0)
            / self.statistics.lambda_
            + 2
        )
        for _ in range(14):
            middle = (low + high) / 2
            is_significant = self._compute_log_evalues(first_lengths, second_lengths, middle) <= math.log(evalue)
            low, high = np.where(is_significant, low, middle), np.where(is_significant, middle, high)
        return low

    def _compute_log_evalues(
        self, first_lengths: np.ndarray, second_lengths: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Return the natural logarithms of the E-values of `scores` between sequences of the given lengths."""
        if self._length_moments is not None:
            _compute_finite_size_areas(
                self._length_moments, first_lengths, second_lengths, scores, areas := np.empty(len(scores))
            )
        else:
            areas = self._compute_effective_lengths(first_lengths) * self._compute_effective_lengths(second_lengths)
        return np.log(areas) + self.log_target_count + self.statistics.log_k - self.statistics.lambda_ * scores

    def _compute_effective_lengths(self, lengths: np.ndarray) -> np.ndarray:
        """Return `lengths` corrected for the edge effect (Altschul and Gish 1996). The result is always positive."""
        return lengths**2 / (lengths + np.maximum(self.statistics.log_k + 2 * np.log(lengths), 0) / self._entropy)

    def compute_composition_scale(self, pairs: ScoredPairs) -> np.ndarray:
        """Return each pair's ungapped λ divided by the background λ, clipped to [0.5, 1] (Schäffer et al. 2001)."""
        unique_first, first_inverse = np.unique(
            self.aligner.get_strand_indices(pairs.first, pairs.minus), return_inverse=True
        )
        weighted = np.einsum("ia,sab->isb", self._frequencies[unique_first], self._odds)
        # ln E[exp(λs)] / λ increases almost linearly with λ, and is 0 at the pair's composition-specific λ.
        slopes = np.log(np.einsum("isb,ib->is", weighted[first_inverse], self._frequencies[pairs.second])) / _SCALES
        upper_index = (slopes < 0).sum(axis=1).clip(1, len(_SCALES) - 1)
        low, high = (slopes[np.arange(len(upper_index)), index] for index in (upper_index - 1, upper_index))
        return (_SCALES[upper_index - 1] + (_SCALES[1] - _SCALES[0]) * low / (low - high)).clip(_SCALES[0], 1).round(6)

    def compute_significance(self, pairs: ScoredPairs) -> tuple[np.ndarray, np.ndarray]:
        """Return the bit scores of `pairs` and the natural logarithms of their E-values."""
        bit_scores = (self.statistics.lambda_ * pairs.scores - self.statistics.log_k) / math.log(2)
        corrected_scores = pairs.scores * self.compute_composition_scale(pairs)
        return bit_scores, self._compute_log_evalues(
            self._lengths[pairs.first], self._lengths[pairs.second], corrected_scores
        )
