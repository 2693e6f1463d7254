"""Find the links of a set of distinct sequences: the pairs that meet an identity rule.

Pairs of similar length at a high cut-off have a separate, cheap lossless search. The other pairs form an
`AlignmentJob`, searched by seeds or losslessly by exact scores. A `LinkCollector` selects the pairs to align.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from seqclust.align.aligners import MAX_EXACT_CELLS, MIN_SEEDED_LENGTH, find_hits
from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.identity.definition import TOLERANCE
from seqclust.align.jobs import AlignmentJob, Hits, ScoreOnlyFilter
from seqclust.align.scoring.scheme import Scoring
from seqclust.align.scoring.statistics import MAX_RELATED_EVALUE, get_gumbel_parameters
from seqclust.align.seeded.masking import find_low_complexity_items
from seqclust.clustering.identity.matching import create_candidate_stage, estimate_trace_seconds
from seqclust.clustering.identity.rule import IdentityFilter, IdentityRule
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN
from seqclust.model.config.distances import AlignmentConfig
from seqclust.model.ids.rules import select_unique_items
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.tiles import map_tiles, track_progress
from seqclust.runtime.log import logger
from seqclust.splitting import similar_length
from seqclust.splitting.near_duplicates import find_near_duplicate_candidates
from seqclust.splitting.pair_alignment import (
    LinkCollector,
    align_needed_pairs,
    create_unscored_pairs,
    pack_pair_keys,
    split_by_cost,
    split_pairs,
)
from seqclust.splitting.prefix_filter import PrefixFilter, build_prefix_filter

SMALL_JOB_CELLS = 1e10  # up to this size, a job is scored exactly without seeds or a prefix filter
MAX_COMPONENT_CELLS = 2e12  # up to this size, the pairs within a set are verified too
_MAX_PAIRS_PER_BATCH = 1 << 20
_COMPARISONS_PER_TILE = 1 << 21
_SCORED_CELLS_PER_SECOND = 3e10  # on one thread
_MIN_REPORTED_SECONDS = 20
_NEAR_DUPLICATE_IDENTITY, _MAX_SEEDED_DUPLICATES = 0.95, 200
_DEFAULT_SEEDING_IDENTITY = {PROTEIN: 0.7, NUCLEOTIDE: 0.9}  # from here, default seeds find nearly every pair


@dataclass(frozen=True)
class _CandidateFilter(ScoreOnlyFilter):
    """Select the scored pairs that need a traceback under `identity_filter`, without tracing them."""

    identity_filter: IdentityFilter

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.identity_filter.compute_min_scores(first, second)

    def compute_thresholds(self) -> np.ndarray | None:
        return self.identity_filter.compute_thresholds()

    def select_pairs(self, hits: Hits) -> ScoredPairs:
        return hits.pairs.take(self.identity_filter.needs_traceback(hits.pairs))


class LinkSearch:
    """The searches for links among the distinct sequences of an input.

    Parameters
    ----------
    sequences
        The input. Links are between indices of its distinct sequences, in content order.
    scoring, rule
        The definition of a link.
    config
        Selects the lossless or the heuristic search.
    context
        Where the alignments run.

    Attributes
    ----------
    unique_indices
        For each input sequence, its index among the distinct sequences.
    job
        The pairs that `search_similar_lengths` does not cover.
    """

    def __init__(
        self,
        sequences: SequenceSet,
        scoring: Scoring,
        rule: IdentityRule,
        config: AlignmentConfig,
        context: ExecutionContext,
    ) -> None:
        self._context = context
        self.unique_indices = sequences.compute_unique_indices(either_strand=scoring.both_strands)
        self.aligner = ExactAligner(
            *sequences.gather_residues(select_unique_items(self.unique_indices, sequences.ids)), scoring
        )
        self.hit_filter = IdentityFilter(rule, self.aligner, get_gumbel_parameters(scoring, context.threads))
        self.job = AlignmentJob(self.aligner, similar_length.compute_first_targets(self.hit_filter), context)
        self.is_lossless = config.aligner != "blast" and config.sensitivity is None
        self._sensitivity = config.sensitivity or self._select_sensitivity()
        self._is_seedable = self.aligner.lengths >= MIN_SEEDED_LENGTH[scoring.alphabet]
        self._aligned_keys = [np.empty(0, np.int64)]

    def search_similar_lengths(self, collector: LinkCollector) -> None:
        """Search the pairs outside `job`, losslessly.

        Each round doubles the candidates per query, so that the first links make most alignments unnecessary.
        """
        first_targets, cursors = self.job.limits, np.arange(len(self.job.limits))
        if not (remaining := cursors - first_targets).any():
            return
        index, quota = similar_length.build_index(self.hit_filter, first_targets), 1
        with track_progress("comparing", int(remaining.sum())) as advance:
            while len(queries := np.flatnonzero(remaining)):
                quota = max(1, min(quota, _MAX_PAIRS_PER_BATCH // len(queries), int(remaining.max())))
                tiles = [queries[part] for part in split_by_cost(remaining[queries], _COMPARISONS_PER_TILE)]
                state = cursors, collector.labels, collector.min_identities, quota
                candidates = map_tiles(
                    partial(_find_similar_length_candidates, index, state), tiles, self._context.threads
                )
                pairs = create_unscored_pairs(*np.concatenate(candidates).T)
                align_needed_pairs(self.hit_filter, pairs, collector, self._context, is_high_scoring=True)
                advance(int((remaining - (cursors - first_targets)).sum()))
                remaining, quota = cursors - first_targets, 2 * quota

    def link_near_duplicates(self, collector: LinkCollector) -> np.ndarray:
        """Link sequences that share their minimum k-mer hash, in linear time.

        Returns
        -------
        numpy.ndarray
            A mask of the sequences that nearly equal a longer one. Seeding them would take quadratic time.
        """
        is_duplicate = np.zeros(len(self.job.limits), bool)
        stage = create_candidate_stage(self.hit_filter, self._sensitivity, self._context)
        for first, second in find_near_duplicate_candidates(self.aligner):
            is_needed = ~is_duplicate[second] & self._is_seedable[second] & (second < self.job.limits[first])
            first, second = first[is_needed], second[is_needed]
            parts = split_pairs(self.aligner, first, second)
            for _, links in stage.run((((first[part], second[part]), 1) for part in parts), len(parts)):
                collector.add_links(links)
                is_duplicate[links.second[links.identity * links.second_coverage >= _NEAR_DUPLICATE_IDENTITY]] = True
            if self.aligner.scoring.alphabet is PROTEIN:  # nucleotides were aligned in a band, not exactly
                self._aligned_keys.append(pack_pair_keys(first, second))
        if not self.is_lossless:  # no verification follows, so only large groups are worth the lost sensitivity
            is_duplicate &= np.bincount(collector.labels, is_duplicate)[collector.labels] > _MAX_SEEDED_DUPLICATES
        return is_duplicate

    def search_by_seeds(self, job: AlignmentJob, collector: LinkCollector) -> None:
        """Search the pairs of `job` heuristically, except those with a sequence that is too short for seeds."""
        if not (job := job.select_pairs(self._is_seedable, self._is_seedable)).cells:
            return
        if self.aligner.scoring.alphabet is PROTEIN:
            hit_filter = _CandidateFilter(self.hit_filter)
            candidates = find_hits(job, hit_filter, "blast", self._sensitivity, hit_filter.select_pairs)
            self._align_candidates(map(self._record_aligned, candidates), collector)
        else:
            for links in find_hits(job, self.hit_filter, "blast", self._sensitivity, self.hit_filter.select_matches):
                collector.add_links(links)

    def verify_pairs(self, jobs: Iterable[AlignmentJob], collector: LinkCollector) -> None:
        """Search `jobs` losslessly. A heuristic search covers only the pairs that `search_by_seeds` cannot find."""
        self.search_exactly((part for job in jobs for part in self._select_verified_jobs(job)), collector)

    def count_verified_cells(self) -> float:
        """Return the number of cells, on all strands, of the pairs that `verify_pairs` covers in the whole `job`."""
        return sum(job.cells for job in self._select_verified_jobs(self.job)) * (1 + self.aligner.scoring.both_strands)

    def _select_verified_jobs(self, job: AlignmentJob) -> list[AlignmentJob]:
        if self.is_lossless:
            return [job]
        is_repeat = self._is_repeat & self._is_seedable
        return [job.select_pairs(True, ~self._is_seedable), job.select_pairs(is_repeat, is_repeat)]

    def search_exactly(self, jobs: Iterable[AlignmentJob], collector: LinkCollector) -> None:
        """Search the pairs of `jobs` losslessly."""
        self._align_candidates((pairs for job in jobs for pairs in self._score_job(job)), collector)

    def log_time_estimate(self, jobs: Iterable[AlignmentJob], fraction: float = 1) -> None:
        """Log the time to verify a `fraction` of the pairs of `jobs`, if it is long."""
        if not self.is_lossless:
            return
        cells, prefix_filter = 0.0, self._prefix_filter
        for job in jobs:
            cells += self._exclude_filtered(job).cells + (prefix_filter.create_job(job).cells if prefix_filter else 0)
        cells *= fraction * (1 + self.aligner.scoring.both_strands)
        if (seconds := cells / _SCORED_CELLS_PER_SECOND / self._context.count_workers()) >= _MIN_REPORTED_SECONDS:
            logger.info(
                "verifying the pairs across sets takes an estimated %s minutes on the CPU (%.1e cells); "
                "the blast aligner is faster, but heuristic",
                f"{seconds / 60:,.1f}",
                cells,
            )

    def format_verdict(self) -> str:
        """Return what it means that no link was found across the sets."""
        rule, counter = self.hit_filter.rule, self.hit_filter.counter
        condition = f"identity >= {rule.identity:g} over the {rule.denominator}"
        condition += "" if rule.denominator == "alignment" else " sequence"
        condition += f", coverage >= {rule.coverage:g}" if rule.coverage else ""
        known_lengths = np.where(counter.is_mostly_unknown, counter.known_lengths.max(), counter.known_lengths)
        threshold = counter.compute_count_thresholds(
            known_lengths, np.full_like(known_lengths, known_lengths.max())
        ).max()
        if rule.implied_identity < threshold - TOLERANCE:
            condition += f" and E-value <= {MAX_RELATED_EVALUE:g} (no E-value is required from identity "
            condition += f"{counter.similar_length_identity:g} between sequences of similar length"
            condition += (
                f", or from {np.ceil(100 * threshold - TOLERANCE) / 100:g})"
                if threshold > counter.similar_length_identity
                else ")"
            )
        if self.is_lossless:
            return f"no leak: no pair across the sets has {condition}"
        return f"no leak found by the blast aligner, which is heuristic and can miss a pair with {condition}"

    def _select_sensitivity(self) -> str:
        """Return ``high`` where a heuristic search needs it. For proteins its time is quadratic, so it has a limit."""
        alphabet = self.aligner.scoring.alphabet
        is_remote = self.hit_filter.rule.identity < _DEFAULT_SEEDING_IDENTITY[alphabet]
        is_affordable = alphabet is not PROTEIN or self.job.cells <= MAX_EXACT_CELLS[PROTEIN]
        return "high" if not self.is_lossless and is_remote and is_affordable else "default"

    @cached_property
    def _is_repeat(self) -> np.ndarray:
        count = len(self.job.limits)
        return (
            np.bincount(
                find_low_complexity_items(self.aligner.packed, self.aligner.scoring.alphabet, count), minlength=count
            )
            > 0
        )

    @cached_property
    def _prefix_filter(self) -> PrefixFilter | None:
        return build_prefix_filter(self.hit_filter, self._context.threads) if self.job.cells > SMALL_JOB_CELLS else None

    def _exclude_filtered(self, job: AlignmentJob) -> AlignmentJob:
        return job.select_pairs(True, ~self._prefix_filter.is_filtered) if self._prefix_filter else job

    def _score_job(self, job: AlignmentJob) -> Iterator[ScoredPairs]:
        if self._prefix_filter:
            yield from (create_unscored_pairs(*pairs) for pairs in self._prefix_filter.find_candidates(job))
        if (job := self._exclude_filtered(job)).cells:
            hit_filter = _CandidateFilter(self.hit_filter)
            yield from find_hits(job, hit_filter, "exact", None, hit_filter.select_pairs)

    def _align_candidates(self, candidates: Iterable[ScoredPairs], collector: LinkCollector) -> None:
        """Align the `candidates`, except those that an earlier search aligned exactly."""
        aligned_keys = np.concatenate(self._aligned_keys)
        for pairs in _concatenate_batches(candidates):
            is_new = ~np.isin(pack_pair_keys(pairs.first, pairs.second), aligned_keys)
            pairs = pairs.take(is_new & (collector.labels[pairs.first] != collector.labels[pairs.second]))
            seconds = estimate_trace_seconds(self.aligner, (pairs.first, pairs.second)) / self._context.count_workers()
            if seconds >= _MIN_REPORTED_SECONDS:
                message = "aligning %s pairs that no bound excludes takes up to an estimated %s minutes"
                logger.info(message, f"{len(pairs.first):,}", f"{seconds / 60:,.1f}")
            align_needed_pairs(self.hit_filter, pairs, collector, self._context, is_high_scoring=False)

    def _record_aligned(self, pairs: ScoredPairs) -> ScoredPairs:
        self._aligned_keys.append(pack_pair_keys(pairs.first, pairs.second))
        return pairs


def create_cross_jobs(job: AlignmentJob, classes: Iterable[np.ndarray]) -> Iterator[AlignmentJob]:
    """Yield the parts of `job` that hold each pair from two different `classes` (arrays of indices) once."""
    is_previous = np.zeros(len(job.limits), bool)
    for members in classes:
        is_member = np.bincount(members, minlength=len(is_previous)) > 0
        if is_previous.any():
            yield from (
                part
                for part in (job.select_pairs(is_member, is_previous), job.select_pairs(is_previous, is_member))
                if part.cells
            )
        is_previous = is_previous | is_member


def _find_similar_length_candidates(
    index: similar_length.SimilarLengthIndex, state: tuple[Any, ...], queries: np.ndarray
) -> np.ndarray:
    return similar_length.find_candidates(index, queries, *state)


def _concatenate_batches(parts: Iterable[ScoredPairs]) -> Iterator[ScoredPairs]:
    batch, pair_count = [], 0
    for part in parts:
        batch.append(part)
        if (pair_count := pair_count + len(part.first)) >= _MAX_PAIRS_PER_BATCH:
            yield ScoredPairs(*map(np.concatenate, zip(*batch, strict=True)))
            batch, pair_count = [], 0
    if pair_count:
        yield ScoredPairs(*map(np.concatenate, zip(*batch, strict=True)))
