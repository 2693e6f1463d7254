"""Greedy assignment: in priority order, a sequence joins its best earlier representative, or else becomes one."""

import math
from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from seqclust.align.aligners import MIN_SEEDED_LENGTH, find_hits
from seqclust.align.jobs import AlignmentJob
from seqclust.clustering.identity.finder import create_finder
from seqclust.clustering.identity.matching import (
    Candidates,
    ExactMatcher,
    create_candidate_stage,
    estimate_trace_seconds,
)
from seqclust.clustering.identity.postings import MEMBER, UNDECIDED
from seqclust.clustering.identity.rule import IdentityFilter, Matches
from seqclust.clustering.identity.short_sequences import MAX_SHORT_SINGLETONS, MIN_SEEDED_FRAGMENT_IDENTITY
from seqclust.runtime.execution.stages import TileCache

_MAX_SHORT_SINGLETON_CELLS = 4e9
_LONG_JOB_RESIDUES = 2e7  # smaller jobs take seconds, and checkpointing their rounds would add 10%
_INITIAL_BATCH_SIZE = 256
_CUDA_BATCH_SIZE = 128
_MIN_TILE_SIZE = 24
_MAX_TILE_SIZE = 512


class GreedyAssignment:
    """The representative, identity, coverage and strand of each sequence, indexed in processing order.

    The first `fixed_count` sequences are representatives whatever they match.
    """

    def __init__(self, job: AlignmentJob, hit_filter: IdentityFilter, items: np.ndarray, fixed_count: int) -> None:
        self.job, self.hit_filter, self.items, self.fixed_count = job, hit_filter, items, fixed_count
        self._exact_matcher = ExactMatcher(job, hit_filter)
        self.order_by_item, self.representative = np.argsort(items), np.arange(len(items))
        self.identity, self.coverage = np.full(len(items), -1.0), np.ones(len(items))
        self.minus = np.zeros(len(items), bool)

    def _update_best_matches(self, matches: Matches) -> None:
        """Keep the highest identity; among equals, the earliest representative."""
        first, second = self.order_by_item[matches.first], self.order_by_item[matches.second]
        member, representative = np.maximum(first, second), np.minimum(first, second)
        coverage = np.where(first > second, matches.first_coverage, matches.second_coverage)
        is_tie = (matches.identity == self.identity[member]) & (representative < self.representative[member])
        better = np.flatnonzero(
            self.hit_filter.meets_coverage(coverage) & ((matches.identity > self.identity[member]) | is_tie)
        )
        better = better[np.lexsort((representative[better], -matches.identity[better]))]
        order_indices, first_occurrences = np.unique(member[better], return_index=True)
        best = better[first_occurrences]
        self.representative[order_indices], self.identity[order_indices] = representative[best], matches.identity[best]
        self.coverage[order_indices], self.minus[order_indices] = coverage[best], matches.minus[best]

    def assign_exhaustively(self, advance: Callable[[float], object]) -> None:
        """Align each representative exactly with every later sequence.

        One query cannot fill a GPU, so there one job aligns the representatives of a batch with all later batches.
        """
        batch_size = _CUDA_BATCH_SIZE if self.job.context.device == "cuda" else len(self.items)
        for order_index, item in enumerate(self.items):
            start = order_index - order_index % batch_size
            stop = start + batch_size
            if self.representative[order_index] == order_index:
                for matches in self._exact_matcher.find_matches(
                    item, self.items[max(order_index + 1, self.fixed_count) : stop]
                ):
                    self._update_best_matches(matches)
            if order_index + 1 == stop < len(self.items):
                is_representative = self.representative[self.order_by_item] == self.order_by_item
                is_representative &= (start <= self.order_by_item) & (self.order_by_item < stop)
                is_later = self.order_by_item >= max(stop, self.fixed_count)
                for job in (
                    self.job.select_pairs(is_representative, is_later),
                    self.job.select_pairs(is_later, is_representative),
                ):
                    for matches in find_hits(job, self.hit_filter, "exact", None, self.hit_filter.select_matches):
                        self._update_best_matches(matches)
            advance(1)

    def assign_short_singletons(self) -> None:
        """Align short singletons exactly, within a work limit, at cut-offs too low for seeds in long targets."""
        if self.hit_filter.rule.implied_identity >= MIN_SEEDED_FRAGMENT_IDENTITY:
            return
        aligner, order_indices = self.hit_filter.aligner, np.arange(len(self.items))
        lengths, is_singleton = (
            aligner.lengths[self.items],
            np.bincount(self.representative, minlength=len(order_indices)) == 1,
        )
        short = order_indices[
            is_singleton & (lengths < MIN_SEEDED_LENGTH[aligner.scoring.alphabet]) & (order_indices >= self.fixed_count)
        ]
        if (
            len(short) <= MAX_SHORT_SINGLETONS
            and lengths[short].sum() * float(lengths.sum()) <= _MAX_SHORT_SINGLETON_CELLS
        ):
            for order_index in short:
                preceding_representatives = self.items[:order_index][
                    self.representative[:order_index] == order_indices[:order_index]
                ]
                for matches in self._exact_matcher.find_matches(self.items[order_index], preceding_representatives):
                    self._update_best_matches(matches)

    def assign_by_candidates(self, sensitivity: str, advance: Callable[[float], object]) -> None:
        """Align each sequence with its k-mer candidates, in batches that the threads process in parallel.

        A sequence with an undecided candidate in its batch is deferred to the next round.
        """
        states, round_index = np.full(len(self.items), UNDECIDED, np.int32), 1
        states[: self.fixed_count] = 0
        finder = create_finder(self.job, self.hit_filter, self.items, states, sensitivity)
        for _ in finder.iter_batches(_split_batches(0, self.fixed_count, finder.max_batch_size)):
            finder.close_batch()
        stage, step_counter = create_candidate_stage(self.hit_filter, sensitivity, self.job.context), count()
        is_long = bool(self.job.aligner.lengths.sum() >= _LONG_JOB_RESIDUES)
        tile_cache = TileCache(
            (self.hit_filter, self.items, self.fixed_count, sensitivity), self.job.context, is_long=is_long
        )

        def match_candidates(order_indices: np.ndarray, min_round: int) -> tuple[np.ndarray, ...]:
            blocked = []

            def find_tile_candidates(tile: np.ndarray) -> Candidates:
                pairs, is_blocked = finder.find_candidates(tile, self.representative[tile], min_round)
                blocked.append(tile[is_blocked])
                return pairs

            if len(order_indices) < 2 * _MIN_TILE_SIZE:  # too small for the thread pool
                results = [stage.process_tile(find_tile_candidates(order_indices))]
            else:
                tile_count = min(self.job.context.count_workers(), len(order_indices) // _MIN_TILE_SIZE)
                tile_count = max(tile_count, math.ceil(len(order_indices) / _MAX_TILE_SIZE))
                tiles = [order_indices[tile_index::tile_count].copy() for tile_index in range(tile_count)]
                results = stage.map(find_tile_candidates, tiles, partial(estimate_trace_seconds, self.job.aligner))
            return *map(np.concatenate, zip(*results, strict=True)), np.sort(np.concatenate(blocked))

        def search_representatives(order_indices: np.ndarray, min_round: int) -> np.ndarray:
            *matches, blocked = tile_cache.get_or_compute(
                lambda _: match_candidates(order_indices, min_round), next(step_counter)
            )
            self._update_best_matches(Matches(*matches))
            return blocked

        for batch in finder.iter_batches(_split_batches(self.fixed_count, len(self.items), finder.max_batch_size)):
            pending, first_round, provisional = batch, round_index, []
            while len(pending):
                blocked = search_representatives(pending, 0 if round_index == first_round else round_index - 1)
                states[pending] = round_index
                states[blocked] = UNDECIDED
                states[pending[self.identity[pending] >= 0]] = MEMBER
                provisional.append(blocked[states[blocked] == MEMBER])
                pending, round_index = blocked[states[blocked] == UNDECIDED], round_index + 1
            finder.close_batch()
            # A representative of a later round may be a better match for a provisional member.
            search_representatives(np.concatenate(provisional), first_round)
            advance(len(batch))


def _split_batches(start: int, stop: int, max_size: int) -> list[np.ndarray]:
    """Split ``start:stop`` into growing batches. Early sequences are mostly representatives and block one another."""
    batches = []
    while start < stop:
        batches.append(np.arange(start, start := min(start + int(np.clip(start, _INITIAL_BATCH_SIZE, max_size)), stop)))
    return batches
