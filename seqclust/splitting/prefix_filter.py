"""A lossless filter for pairs of any lengths at a high identity cut-off: score only a prefix of the shorter sequence.

At identity t, at most u = (1 - t) * length residues of the shorter sequence are not identical. The overhangs have no
positive score, so they hold at most r * u identical residues, where r is the largest mismatch penalty over the smallest
match score. A prefix of (1 + r) * u + w residues therefore has w identical residues within the optimal local alignment.
That part of the alignment includes one of its ends, so its score is not negative. With a bonus b added to every match,
the prefix scores at least b * w against the longer sequence, and w is chosen so that unrelated sequences rarely do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from seqclust.align.aligners import find_hits
from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.genomes import INVERSION_DROP_MATCHES, MIN_GENOME_LENGTH
from seqclust.align.identity.kernels import MAX_DIAGONAL_LENGTH, sum_residue_weights
from seqclust.align.jobs import AlignmentJob, Hits, ScoreOnlyFilter
from seqclust.align.scoring.statistics import fit_gumbel_parameters
from seqclust.clustering.identity.rule import IdentityFilter
from seqclust.model.alphabet import NUCLEOTIDE
from seqclust.model.byte_strings import PackedStrings
from seqclust.runtime.log import suppress_logging

_FALSE_POSITIVE_RATE = 0.003
_MAX_PREFIX_FRACTION = 0.75  # a sequence with a longer prefix is not filtered


@dataclass(frozen=True)
class _PrefixHitFilter(ScoreOnlyFilter):
    """Of n sequences, index i is the prefix of sequence i and index n + i is the whole sequence."""

    prefix_scores: np.ndarray
    ambiguity_allowances: np.ndarray

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.prefix_scores[second] - self.ambiguity_allowances[first - len(self.prefix_scores)]

    def compute_thresholds(self) -> np.ndarray:
        return np.append(self.prefix_scores, np.where(self.ambiguity_allowances > 0, 0, self.prefix_scores.max()))

    def get_candidates(self, hits: Hits) -> tuple[np.ndarray, np.ndarray]:
        return hits.pairs.first - len(self.prefix_scores), hits.pairs.second


@dataclass(frozen=True)
class PrefixFilter:
    """The filter for the pairs whose shorter sequence is marked in `is_filtered`."""

    aligner: ExactAligner
    hit_filter: _PrefixHitFilter
    is_filtered: np.ndarray

    def create_job(self, job: AlignmentJob) -> AlignmentJob:
        """Return the job that scores the queries of `job` against the prefixes of its filtered targets."""
        zeros, is_target = np.zeros_like(job.limits), job.is_target & self.is_filtered
        return AlignmentJob(self.aligner, np.append(zeros, job.limits), job.context, np.append(is_target, zeros > 0))

    def find_candidates(self, job: AlignmentJob) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the (longer, shorter) pairs of `job` that have a filtered target and can meet the cut-off."""
        if (prefix_job := self.create_job(job)).cells:
            yield from find_hits(prefix_job, self.hit_filter, "exact", None, self.hit_filter.get_candidates)


def build_prefix_filter(hit_filter: IdentityFilter, threads: int | None) -> PrefixFilter | None:
    """Return the filter for the sequences of `hit_filter`, or None if no prefix is short enough to save time."""
    aligner, scoring, lengths = hit_filter.aligner, hit_filter.aligner.scoring, hit_filter.aligner.lengths
    standard_codes = np.arange(scoring.alphabet.unambiguous_count)
    min_match, max_match = int(scoring.matrix[standard_codes, standard_codes].min()), int(scoring.matrix.max())
    residues_per_difference = 1 + max(0, -int(scoring.matrix.min())) / max(min_match, 1)
    difference_fraction = 1 - hit_filter.rule.implied_identity
    if min_match <= 0 or residues_per_difference * difference_fraction >= _MAX_PREFIX_FRACTION:
        return None
    bonus, matrix = max(1, min_match // 4), scoring.matrix.copy()
    matrix[standard_codes, standard_codes] += bonus
    bonus_scoring = replace(scoring, matrix=matrix)
    with suppress_logging():  # a poor fit only makes the filter less selective
        statistics = fit_gumbel_parameters(bonus_scoring, threads)
    log_cells = np.log(lengths * np.average(lengths, weights=lengths) * (1 + scoring.both_strands))
    match_counts = np.ceil((statistics.log_k + log_cells - np.log(_FALSE_POSITIVE_RATE)) / statistics.lambda_ / bonus)
    match_counts = match_counts.clip(1)
    prefix_scores = bonus * match_counts
    if scoring.alphabet is NUCLEOTIDE:
        # The matches of a genome can be spread over several segments. One of them then lies wholly within the prefix.
        indices, is_genome = np.arange(len(lengths)), lengths >= MIN_GENOME_LENGTH
        segment_scores = np.minimum(
            hit_filter.compute_min_segment_scores(indices, indices), INVERSION_DROP_MATCHES * max_match
        ) * (1 + bonus / max_match)
        prefix_scores = np.where(is_genome, np.minimum(prefix_scores, segment_scores), prefix_scores)
        # The overhang of a segment that was cut at an inversion can score up to the threshold for a further segment.
        match_counts += (
            is_genome * hit_filter.compute_min_segment_scores(indices, np.full(len(indices), indices[-1])) / min_match
        )
    residues, starts = aligner.packed.residues, aligner.packed.starts[: len(lengths) + 1]
    ambiguous_counts = sum_residue_weights(residues, starts, 1.0 * (np.arange(len(matrix)) >= len(standard_codes)))
    prefix_lengths = np.ceil(residues_per_difference * difference_fraction * lengths + match_counts)
    allowances = bonus * residues_per_difference * ambiguous_counts  # each ambiguous residue can be a difference
    allowances[hit_filter.counter.has_spacer] = prefix_scores.max()  # a spacer can divide the prefix's alignment
    is_filtered = (prefix_lengths <= _MAX_PREFIX_FRACTION * lengths) & (lengths > MAX_DIAGONAL_LENGTH)
    is_filtered &= allowances < prefix_scores / 2
    if not is_filtered.any():
        return None
    # The lengths of a job's targets must not decrease.
    prefix_lengths = np.maximum.accumulate(np.where(is_filtered, prefix_lengths, 1)).astype(np.int64)
    prefix_bounds = np.append(np.column_stack([starts[:-1], starts[:-1] + prefix_lengths]), starts[-1])
    prefixes = PackedStrings(residues, prefix_bounds).take(2 * np.arange(len(lengths)))
    prefix_aligner = ExactAligner(
        np.append(prefixes.text, residues[: starts[-1]]),
        np.append(prefixes.starts, prefixes.starts[-1] + starts[1:]),
        bonus_scoring,
    )
    return PrefixFilter(prefix_aligner, _PrefixHitFilter(prefix_scores - allowances, allowances), is_filtered)
