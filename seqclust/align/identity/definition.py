"""The definition of sequence identity that `matrix`, `cluster` and `split` share. docs/identity.md states it.

The identical residues of a pair are those of its best local alignment and of the accepted overhangs. Columns with an
unknown residue (N or X) are excluded from both the count and the lengths that it is divided by.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.genomes import is_genome_pair
from seqclust.align.identity.fragments import (
    MAX_FRAGMENT_LENGTH,
    compute_significant_identities,
    count_diagonal_matches,
)
from seqclust.align.identity.kernels import (
    COUNT_FIELDS,
    SIMILAR_LENGTH_RATIO,
    bound_scores,
    count_pairs,
    count_unknown_residues,
    sum_residue_weights,
)
from seqclust.align.identity.scaffolds import MIN_SPACER_LENGTH, count_contig_chain, find_contigs
from seqclust.align.identity.subsequences import count_common_subsequences
from seqclust.align.jobs import Hits
from seqclust.align.scoring.statistics import GumbelParameters
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN

IDENTITY_VERSION = 2  # stored in saved matrices; increment it when a value or a `related` flag can change

# From these identities a pair is related whatever its E-value.
SIMILAR_LENGTH_IDENTITY = {PROTEIN: 0.5, NUCLEOTIDE: 0.75}
ANY_LENGTH_IDENTITY = 0.9
_MATCH_PROBABILITY = {PROTEIN: 0.06, NUCLEOTIDE: 0.25}  # of two unrelated residues
TOLERANCE = 1e-9  # 0.97 * 100 != 97 in floating point

# Up to this shorter length, no score excludes a pair of similar length.
_MAX_UNFILTERED_LENGTH = {PROTEIN: 256, NUCLEOTIDE: 64}


class IdentityCounts(NamedTuple):
    """Residue counts of each pair, summed over its alignments. No field counts a column with an unknown residue.

    Attributes
    ----------
    pairs
        Each pair once, with its summed score and the strand on which it was counted.
    identical
        Identical residues, including accepted overhangs. 0 for a pair without a traceback.
    first_length, second_length
        The comparable residues of each sequence: known, and not aligned to an unknown residue.
    aligned_identical, aligned_columns, first_aligned, second_aligned
        Identical residues, columns and comparable residues of each sequence within the local alignment.
    """

    pairs: ScoredPairs
    identical: np.ndarray
    first_length: np.ndarray
    second_length: np.ndarray
    aligned_identical: np.ndarray
    aligned_columns: np.ndarray
    first_aligned: np.ndarray
    second_aligned: np.ndarray

    def compute_identity(self, denominator: str = "shorter") -> np.ndarray:
        """Return the identity of each pair over the ``"shorter"`` sequence, the ``"longer"`` or the ``"alignment"``."""
        if denominator == "alignment":
            return self.aligned_identical / np.maximum(self.aligned_columns, 1)
        select = np.minimum if denominator == "shorter" else np.maximum
        return self.identical / select(self.first_length, self.second_length)


class IdentityCounter:
    """Count identity among the sequences of an aligner, and bound it before a traceback.

    Parameters
    ----------
    aligner
        Holds the sequences. All methods take indices into it.
    statistics
        The score distribution of unrelated sequences.

    Attributes
    ----------
    unknown_counts, known_lengths
        The number of N or X, and of other residues, in each sequence.
    is_mostly_unknown
        Whether over half of each sequence is unknown. Such a sequence has identity 0 to every other.
    """

    def __init__(self, aligner: ExactAligner, statistics: GumbelParameters) -> None:
        self.aligner, self._statistics, scoring = aligner, statistics, aligner.scoring
        residues, self._starts = aligner.packed.residues, aligner.packed.starts[: len(aligner.lengths) + 1]
        self.unknown_counts = count_unknown_residues(residues, self._starts, aligner.costs.wildcard)
        self.known_lengths = aligner.lengths - self.unknown_counts
        self.is_mostly_unknown = self.unknown_counts > self.known_lengths
        self.self_scores = scoring.compute_self_scores(residues, self._starts).astype(np.float64)
        self.similar_length_identity = SIMILAR_LENGTH_IDENTITY[scoring.alphabet]
        self._unknown_penalty = max(0, -int(scoring.matrix[aligner.costs.wildcard].min()))
        edit_cost = scoring.matrix.max() + max(-scoring.matrix.min(), scoring.gap_open + scoring.gap_extend)
        self._any_length_scores = np.minimum(
            self.self_scores / 2, self.self_scores - self.known_lengths // 10 * edit_cost
        ).clip(1)

    def count_identities(self, hits: Hits, denominator: str = "shorter", min_identity: float = 0) -> IdentityCounts:
        """Count the identical and comparable residues of each pair.

        Parameters
        ----------
        hits
            Alignments. Those of one pair are consecutive.
        denominator
            The denominator that the counts are for. Under ``"alignment"``, no diagonal replaces a local alignment.
        min_identity
            The cut-off, if there is one. The counts of a pair that cannot reach it may be too low.

        Returns
        -------
        IdentityCounts
        """
        pairs, segment_starts = merge_segments(hits.pairs)
        pairs = pairs._replace(minus=pairs.minus.copy())
        counts = np.zeros((len(COUNT_FIELDS), len(pairs.first)), np.int64)
        counts[1:3] = 1  # the lengths, so that a pair without a traceback has identity 0
        if len(hits.traced):
            path_indices = np.full(len(hits.pairs.first), -1)
            path_indices[hits.traced] = np.arange(len(hits.traced))
            first, second = pairs.first.astype(np.int64), pairs.second.astype(np.int64)
            use_diagonals = denominator != "alignment"
            count_pairs(
                self.aligner.packed,
                self.aligner.costs,
                self.known_lengths,
                first,
                second,
                self.get_count_threshold(first, second) - TOLERANCE if use_diagonals else np.full(len(first), np.inf),
                segment_starts,
                np.ascontiguousarray(hits.pairs.minus),
                path_indices,
                np.ascontiguousarray(hits.paths),
                counts,
                pairs.minus,
            )
            if self.has_spacer.any():
                self._recount_scaffolds(pairs, counts, denominator, min_identity)
        return IdentityCounts(pairs, *counts)

    @cached_property
    def has_spacer(self) -> np.ndarray:
        """Whether each sequence has an internal unknown run that can replace a region of any length."""
        has_spacer = (self.unknown_counts >= MIN_SPACER_LENGTH) & ~self.is_mostly_unknown
        for item in np.flatnonzero(has_spacer).tolist():
            has_spacer[item] = len(find_contigs(self.aligner.get_codes(item), self.aligner.costs.wildcard)) > 1
        return has_spacer

    def _recount_scaffolds(self, pairs: ScoredPairs, counts: np.ndarray, denominator: str, min_identity: float) -> None:
        """Update the columns of `counts` for the significant pairs whose alignment a spacer may have interrupted."""
        first, second, single = pairs.first, pairs.second, IdentityCounts(pairs, *counts)
        unaligned = self.known_lengths[first] - single.first_aligned, self.known_lengths[second] - single.second_aligned
        is_interrupted = np.minimum(*unaligned) >= MIN_SPACER_LENGTH
        if denominator == "alignment":  # the columns of a gap beside a spacer count against this identity
            is_interrupted |= 2 * single.aligned_columns > single.first_aligned + single.second_aligned
        is_interrupted &= (self.has_spacer[first] | self.has_spacer[second]) & (single.identical > 0)
        log_cells = np.log(self.aligner.count_cells(pairs))
        is_interrupted &= pairs.scores >= self._statistics.compute_min_related_score(log_cells)
        indices = np.flatnonzero(is_interrupted & ~is_genome_pair(self.aligner, first, second))
        if len(indices) and min_identity and denominator != "alignment":
            indices = indices[self.bound_identity(first[indices], second[indices]) >= min_identity - TOLERANCE]
        for pair in indices:
            codes = self.aligner.get_codes(first[pair], pairs.minus[pair]), self.aligner.get_codes(second[pair])
            chain_counts = count_contig_chain(self.aligner, self._statistics, *codes)
            if chain_counts[0] >= single.identical[pair] + (denominator != "alignment"):
                counts[:, pair] = chain_counts

    def are_comparable(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return whether neither sequence of each pair is mostly unknown."""
        return ~(self.is_mostly_unknown[first] | self.is_mostly_unknown[second])

    def get_count_threshold(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the identity from which each pair is related whatever its E-value."""
        lengths = self.known_lengths[first], self.known_lengths[second]
        return self.compute_count_thresholds(np.minimum(*lengths), np.maximum(*lengths))

    def compute_count_thresholds(self, shorter: np.ndarray, longer: np.ndarray) -> np.ndarray:
        """Return `get_count_threshold` for pairs with the known lengths `shorter` and `longer`."""
        is_similar, scoring = shorter >= SIMILAR_LENGTH_RATIO * longer, self.aligner.scoring
        thresholds = np.where(is_similar, self.similar_length_identity, ANY_LENGTH_IDENTITY)
        if len(fragments := np.flatnonzero(~is_similar & (shorter <= MAX_FRAGMENT_LENGTH))):
            thresholds[fragments] = compute_significant_identities(
                shorter[fragments], longer[fragments], _MATCH_PROBABILITY[scoring.alphabet], 1 + scoring.both_strands
            ).clip(self.similar_length_identity, ANY_LENGTH_IDENTITY)
        return thresholds

    def bound_any_length_score(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the score that a pair needs to be related by `ANY_LENGTH_IDENTITY`.

        It is half of the shorter sequence's self-score, or the score left by an edit in every tenth residue if that
        is less.
        """
        return self._bound_scores(first, second, self._any_length_scores)

    def bound_count_score(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the score that a pair needs to be related by `get_count_threshold`."""
        return self._bound_scores(first, second, self._similar_length_scores)

    def can_reach_identity(self, pairs: ScoredPairs, identity: float) -> np.ndarray:
        """Return False for each scored pair that cannot reach both `identity` and `get_count_threshold`.

        A fragment of a long sequence needs a diagonal of that identity, or `bound_any_length_score`.
        """
        can_reach = pairs.scores >= self.bound_count_score(pairs.first, pairs.second)
        indices = np.flatnonzero(can_reach)
        first, second, scores, _ = pairs.take(indices)
        lengths = self.known_lengths[first], self.known_lengths[second]
        shorter, longer = np.minimum(*lengths), np.maximum(*lengths)
        required = np.maximum(identity, self.compute_count_thresholds(shorter, longer)) - TOLERANCE
        is_similar = (shorter >= SIMILAR_LENGTH_RATIO * longer) | (longer <= MAX_FRAGMENT_LENGTH)
        if is_similar.any():
            bounds = self.bound_identity(first[is_similar], second[is_similar])
            can_reach[indices[is_similar]] = bounds >= required[is_similar]
        fragments = np.flatnonzero(~is_similar & (shorter <= MAX_FRAGMENT_LENGTH))
        fragments = fragments[scores[fragments] < self.bound_any_length_score(first[fragments], second[fragments])]
        if len(fragments):
            aligner, strands = self.aligner, self.aligner.get_aligned_strands(first[fragments].astype(np.int64))
            match_counts = count_diagonal_matches(
                aligner.packed, aligner.costs.wildcard, strands, second[fragments].astype(np.int64), aligner.max_length
            )
            can_reach[indices[fragments]] = match_counts >= required[fragments] * shorter[fragments]
        return can_reach

    def bound_identity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return an upper bound on the identity over the shorter sequence, from the longest common subsequence.

        It holds for any single alignment, and so not for genomes, whose segments can be rearranged.
        """
        first, second = np.ascontiguousarray(first, np.int64), np.ascontiguousarray(second, np.int64)
        packed, wildcard = self.aligner.packed, self.aligner.costs.wildcard
        common_lengths = count_common_subsequences(packed, wildcard, self.aligner.get_aligned_strands(first), second)
        return common_lengths / np.minimum(self.known_lengths[first], self.known_lengths[second]).clip(1)

    @cached_property
    def _similar_length_scores(self) -> np.ndarray:
        """For each sequence, a lower bound on the score of an ungapped alignment at `similar_length_identity`.

        For any multiplier >= 0, each residue contributes at least
        ``min(match - multiplier, worst mismatch) + multiplier * identity``.
        """
        scoring = self.aligner.scoring
        matches, mismatches = scoring.matrix.diagonal(), scoring.matrix.min(axis=1, initial=0)
        multiplier = np.quantile((matches - mismatches)[: scoring.alphabet.unambiguous_count], 0.25, method="lower")
        weights = np.minimum(matches - multiplier, mismatches) + multiplier * self.similar_length_identity
        weights[scoring.alphabet.wildcard_code] = 0
        scores = sum_residue_weights(self.aligner.packed.residues, self._starts, weights)
        scores[self.known_lengths <= _MAX_UNFILTERED_LENGTH[scoring.alphabet]] = 1
        return scores.clip(1, self._any_length_scores)

    def _bound_scores(self, first: np.ndarray, second: np.ndarray, similar_length_scores: np.ndarray) -> np.ndarray:
        pairs = np.ascontiguousarray(first, np.int64), np.ascontiguousarray(second, np.int64)
        scores = self._any_length_scores, similar_length_scores
        return bound_scores(*pairs, self.known_lengths, self.unknown_counts, *scores, self._unknown_penalty)


def merge_segments(pairs: ScoredPairs) -> tuple[ScoredPairs, np.ndarray]:
    """Merge the consecutive alignments of each pair of genomes.

    Returns
    -------
    merged : ScoredPairs
        Each pair once, on the strand of its best alignment, with the sum of its scores.
    segment_starts : numpy.ndarray
        Pair k has the alignments ``segment_starts[k]:segment_starts[k + 1]``.
    """
    is_start = np.ones(len(pairs.first) + 1, bool)
    is_start[1:-1] = (pairs.first[1:] != pairs.first[:-1]) | (pairs.second[1:] != pairs.second[:-1])
    segment_starts = np.flatnonzero(is_start)
    if len(segment_starts) == len(is_start):
        return pairs, segment_starts
    scores = np.add.reduceat(pairs.scores, segment_starts[:-1], dtype=np.int64)
    return pairs.take(segment_starts[:-1])._replace(scores=scores), segment_starts
