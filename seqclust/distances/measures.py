"""Conversion of alignment scores to dissimilarities. docs/methods.md gives the formulas."""

from typing import NamedTuple

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.identity.definition import ANY_LENGTH_IDENTITY, TOLERANCE, IdentityCounter, IdentityCounts
from seqclust.align.jobs import Hits
from seqclust.align.scoring.statistics import GumbelParameters
from seqclust.model.choices import MIN_SIMILARITY


class MeasuredPairs(NamedTuple):
    """Pairs of sequence indices, with their dissimilarities and a flag for each related pair."""

    first: np.ndarray
    second: np.ndarray
    values: np.ndarray
    related: np.ndarray


class Measure:
    """A dissimilarity measure over the sequences of `aligner`, and the `HitFilter` that it requires.

    In each pair, the second sequence must not be longer than the first.
    """

    def __init__(
        self, name: str, normalize: str, aligner: ExactAligner, statistics: GumbelParameters, only_related: bool
    ) -> None:
        self.name, self.normalize, self.aligner, self.statistics = name, normalize, aligner, statistics
        self.only_related, self.traces_all_hits = only_related, name == "identity"
        self.counter = IdentityCounter(aligner, statistics)
        self.self_scores, self.log_lengths = self.counter.self_scores, np.log(aligner.lengths)
        self.min_identity = 0.0  # pairs below this identity need no traceback

    def compute_min_segment_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.statistics.compute_min_related_score(self.log_lengths[first] + self.log_lengths[second])

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
        return self.bound_related_score(first, second) if self.only_related else None

    def compute_thresholds(self) -> np.ndarray | None:
        indices = np.arange(len(self.aligner.lengths))
        thresholds = self.compute_min_scores(indices, indices)
        # Unknown residues also lower the bound of the other sequence of a pair.
        return None if thresholds is None else np.where(self.counter.unknown_counts > 0, 0, thresholds)

    def bound_related_score(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the score below which each pair is unrelated."""
        bound = self.counter.bound_count_score if self.name == "identity" else self.counter.bound_any_length_score
        return np.minimum(self.compute_min_segment_scores(first, second), bound(first, second))

    def needs_traceback(self, pairs: ScoredPairs) -> np.ndarray:
        is_significant = pairs.scores >= self.compute_min_segment_scores(pairs.first, pairs.second)
        if self.name != "identity":
            return ~is_significant & (pairs.scores >= self.counter.bound_any_length_score(pairs.first, pairs.second))
        is_traced, indices = is_significant, np.flatnonzero(~is_significant)
        if len(indices):
            is_traced[indices] = self.counter.can_reach_identity(pairs.take(indices), self.min_identity)
        return is_traced

    def are_related(self, counts: IdentityCounts) -> np.ndarray:
        """Return whether each pair is related, by its E-value or by its identity over the shorter sequence."""
        first, second, scores, _ = counts.pairs
        is_related = scores >= self.compute_min_segment_scores(first, second)
        if not is_related.all():
            threshold = (
                self.counter.get_count_threshold(first, second) if self.name == "identity" else ANY_LENGTH_IDENTITY
            )
            is_related |= counts.compute_identity() >= threshold - TOLERANCE
        return is_related & self.counter.are_comparable(first, second) if self.name == "identity" else is_related

    def depends_on_identity(self) -> np.ndarray:
        """Return a mask with at least one sequence of every pair whose value or `related` flag depends on identity.

        Under a score measure, those are the pairs that are traced because they miss the E-value threshold.
        """
        indices = np.arange(len(self.log_lengths))
        if self.name == "identity":
            return np.ones(len(indices), bool)
        max_significant_score = self.compute_min_segment_scores(
            indices, np.full(len(indices), self.log_lengths.argmax())
        )
        has_unknown = self.counter.unknown_counts > 0
        return has_unknown | (self.counter.bound_any_length_score(indices, indices) < max_significant_score)

    def measure_hits(self, hits: Hits) -> MeasuredPairs:
        """Return the dissimilarity of each pair in `hits`, or of each related pair if `only_related` is set."""
        counts = self.counter.count_identities(hits)
        (first, second, scores, _), related = counts.pairs, self.are_related(counts)
        is_identity = self.name == "identity"
        values = 1 - counts.compute_identity() * related if is_identity else self._convert_scores(first, second, scores)
        measured = MeasuredPairs(first.astype(np.int32), second.astype(np.int32), values.astype(np.float32), related)
        return MeasuredPairs(*(column[related] for column in measured)) if self.only_related else measured

    def _convert_scores(self, first: np.ndarray, second: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the score or log-score dissimilarity of each pair."""
        self_scores = self.self_scores[first], self.self_scores[second]
        normalizer = (
            np.sqrt(self_scores[0] * self_scores[1]) if self.normalize == "geometric" else np.minimum(*self_scores)
        )
        random_score = self.statistics.compute_random_score(self.log_lengths[first] + self.log_lengths[second])
        similarity = np.divide(
            scores - random_score, normalizer - random_score, out=np.zeros(len(scores)), where=normalizer > random_score
        ).clip(0, 1)
        return 1 - similarity if self.name == "score" else 0 - np.log(np.maximum(similarity, MIN_SIMILARITY))
