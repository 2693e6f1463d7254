"""Candidates for short sequences, in which one edit can destroy every k-mer that the other finders use."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import numpy as np

from seqclust.align.aligners import MIN_SEEDED_LENGTH
from seqclust.align.identity.definition import ANY_LENGTH_IDENTITY
from seqclust.align.identity.kernels import SIMILAR_LENGTH_RATIO
from seqclust.align.seeded.kmers import build_position_index
from seqclust.clustering.identity import seed_kernels
from seqclust.clustering.identity.matching import Candidates
from seqclust.clustering.identity.postings import MEMBER, UNDECIDED
from seqclust.clustering.identity.rule import IdentityFilter
from seqclust.clustering.identity.seed_kernels import KMER_BITS, MAX_QUERY_LENGTH
from seqclust.model.alphabet import PROTEIN
from seqclust.runtime.execution.tiles import map_tiles

MIN_SEEDED_FRAGMENT_IDENTITY = 0.8  # below it, seeds in long targets cost as much as exact alignment
_MAX_SHORT_TARGET_LENGTH = round(MAX_QUERY_LENGTH / SIMILAR_LENGTH_RATIO)
MAX_SHORT_SINGLETONS = 500
_RESIDUES_PER_TILE = 1 << 21
_INITIAL_PAIR_CAPACITY = 1 << 16


class CandidateFinder(Protocol):
    """Selects the earlier representatives that each sequence could join. Sequences are indexed in processing order."""

    max_batch_size: int

    def iter_batches(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield each batch of order indices once it can be searched."""

    def close_batch(self) -> None:
        """Record that every sequence of the current batch is decided."""

    def find_candidates(
        self, order_indices: np.ndarray, current_representatives: np.ndarray, min_round: int
    ) -> tuple[Candidates, np.ndarray]:
        """Return the candidate pairs, and whether each of `order_indices` has an undecided candidate.

        The pairs hold the representatives of round `min_round` or later, except the `current_representatives`.
        """


def select_short_queries(hit_filter: IdentityFilter) -> np.ndarray:
    """Return a mask of the aligner's sequences that `ShortSequenceFinder` searches for."""
    return (hit_filter.aligner.lengths <= MAX_QUERY_LENGTH) & ~hit_filter.counter.is_mostly_unknown


class ShortSequenceFinder:
    """A `CandidateFinder` that adds the pairs of short sequences, found by pigeonhole seeds, to those of another.

    Parameters
    ----------
    base_finder
        Supplies all other pairs.
    hit_filter
        The rule and the sequences.
    items
        The sequence indices in processing order.
    states
        The state of each of `items`, which the caller updates.
    threads
        The number of threads that build the index.
    """

    def __init__(
        self,
        base_finder: CandidateFinder,
        hit_filter: IdentityFilter,
        items: np.ndarray,
        states: np.ndarray,
        threads: int | None,
    ) -> None:
        self.max_batch_size, self._base_finder, self._states = base_finder.max_batch_size, base_finder, states
        aligner, counter = hit_filter.aligner, hit_filter.counter
        self._packed, self._threads, self._lengths = aligner.packed, threads, aligner.lengths[items]
        known_lengths, is_comparable = counter.known_lengths[items], ~counter.is_mostly_unknown[items]
        self._is_query = select_short_queries(hit_filter)[items]
        self._is_short_target = is_comparable & (known_lengths <= _MAX_SHORT_TARGET_LENGTH)
        self._has_unknown = known_lengths < self._lengths
        self._table = seed_kernels.SequenceTable(
            items,
            np.argsort(items),
            build_position_index(aligner.packed.starts[: len(items) + 1]),
            known_lengths,
            np.minimum.accumulate(np.where(is_comparable, known_lengths, MAX_QUERY_LENGTH)),
            seed_kernels.compute_compositions(self._packed, items, self._is_short_target, aligner.costs.wildcard),
            5 if aligner.scoring.alphabet is PROTEIN else 2,
            aligner.costs.wildcard,
        )
        identity = hit_filter.rule.implied_identity
        self._short_identity = max(identity, counter.similar_length_identity)
        # At lower cut-offs, long targets come from the base finder or, for a few queries that are too short for its
        # k-mers, from the exact alignment of singletons.
        is_seedable = self._lengths >= MIN_SEEDED_LENGTH[aligner.scoring.alphabet]
        is_delegated = is_seedable | ((~is_seedable).sum() <= MAX_SHORT_SINGLETONS)
        is_delegated &= identity < MIN_SEEDED_FRAGMENT_IDENTITY
        self._long_identities = np.where(is_delegated, ANY_LENGTH_IDENTITY, max(identity, MIN_SEEDED_FRAGMENT_IDENTITY))
        min_target_lengths = np.maximum(known_lengths, _MAX_SHORT_TARGET_LENGTH + 1)
        thresholds = counter.compute_count_thresholds(known_lengths, min_target_lengths)
        self._long_identities = np.maximum(self._long_identities, thresholds)
        self._short_keys = self._build_index(
            self._is_short_target & ~self._has_unknown, np.ones(1 << KMER_BITS, bool), False
        )
        queries = np.flatnonzero(self._is_query)
        is_marked = seed_kernels.mark_seed_kmers(self._packed, self._table, queries, self._long_identities)
        self._long_keys = self._build_index(is_comparable & ~self._is_short_target, is_marked, True)

    def _build_index(self, is_target: np.ndarray, is_marked: np.ndarray, by_position: bool) -> np.ndarray:
        """Return the sorted keys of the marked k-mers of the targets."""

        def collect_keys(order_indices: np.ndarray) -> np.ndarray:
            keys = np.empty(self._lengths[order_indices].sum() + 1, np.int64)
            key_count = seed_kernels.collect_seed_keys(
                self._packed, self._table, order_indices, is_marked, by_position, keys
            )
            return keys[:key_count].copy()

        targets = np.flatnonzero(is_target)
        bounds = np.flatnonzero(np.diff(np.cumsum(self._lengths[targets]) // _RESIDUES_PER_TILE)) + 1
        keys = np.concatenate(list(map_tiles(collect_keys, np.split(targets, bounds), self._threads)))
        keys.sort()
        return keys

    def iter_batches(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        for batch in self._base_finder.iter_batches(batches):
            stop = batch[-1] + 1
            self._targets = np.flatnonzero(self._is_short_target[:stop] & (self._states[:stop] != MEMBER))
            self._batch_start = int(np.searchsorted(self._targets, batch[0]))
            self._masked_targets = self._targets[self._has_unknown[self._targets]]
            yield batch

    def close_batch(self) -> None:
        self._base_finder.close_batch()

    def find_candidates(
        self, order_indices: np.ndarray, current_representatives: np.ndarray, min_round: int
    ) -> tuple[Candidates, np.ndarray]:
        (first, second), is_blocked = self._base_finder.find_candidates(
            order_indices, current_representatives, min_round
        )
        query_indices = np.flatnonzero(self._is_query[order_indices])
        if not len(query_indices):
            return (first, second), is_blocked
        queries = order_indices[query_indices]
        pairs = np.append(
            _collect_pairs(partial(self._find_short_targets, queries, min_round)),
            _collect_pairs(partial(self._find_long_targets, queries, min_round)),
        )
        rows, targets = query_indices[pairs >> 32], pairs & 0xFFFFFFFF
        is_undecided = self._states[targets] == UNDECIDED
        is_blocked[rows[is_undecided]] = True
        is_new, items = ~is_undecided & (targets != current_representatives[rows]), self._table.items
        pairs = np.unique(
            np.append(first << 32 | second, items[order_indices[rows[is_new]]] << 32 | items[targets[is_new]])
        )
        return (pairs >> 32, pairs & 0xFFFFFFFF), is_blocked

    def _find_short_targets(self, order_indices: np.ndarray, min_round: int, pairs: np.ndarray) -> int:
        keys, identity, masked_targets = self._short_keys, self._short_identity, self._masked_targets
        targets = self._targets[self._batch_start if min_round else 0 :]
        return seed_kernels.find_short_targets(
            self._packed,
            self._table,
            keys,
            identity,
            order_indices,
            self._states,
            min_round,
            targets,
            masked_targets,
            pairs,
        )

    def _find_long_targets(self, order_indices: np.ndarray, min_round: int, pairs: np.ndarray) -> int:
        return seed_kernels.find_long_targets(
            self._packed,
            self._table,
            self._long_keys,
            self._long_identities,
            order_indices,
            self._states,
            min_round,
            pairs,
        )


def _collect_pairs(search: Callable[[np.ndarray], int]) -> np.ndarray:
    """Run a kernel that fills an array and returns the capacity it needs; repeat it if the array was too small."""
    pairs = np.empty(_INITIAL_PAIR_CAPACITY, np.int64)
    if (pair_count := search(pairs)) > len(pairs):
        search(pairs := np.empty(pair_count, np.int64))
    return pairs[:pair_count]
