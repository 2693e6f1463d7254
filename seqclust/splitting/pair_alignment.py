"""Align lists of candidate pairs exactly, skipping the pairs that earlier links have made unnecessary."""

from functools import partial
from typing import Protocol

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.genomes import is_genome_pair
from seqclust.align.identity.definition import TOLERANCE
from seqclust.align.jobs import Hits, MapReduceTask, trace_hits
from seqclust.align.seeded import proteins
from seqclust.clustering.identity.rule import IdentityFilter, Matches
from seqclust.model.alphabet import PROTEIN
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.stages import Stage

_TRACED_CELLS_PER_TILE = 5e8
_MIN_SUBSEQUENCE_IDENTITY = 0.5  # below it, unrelated sequences have a long enough common subsequence
_UNSCORED = -1


class LinkCollector(Protocol):
    """Receives links.

    Attributes
    ----------
    labels
        A pair with equal labels needs no alignment.
    min_identities
        Nor does a pair whose identity over the shorter sequence is below the values of both sequences.
    """

    labels: np.ndarray
    min_identities: np.ndarray

    def add_links(self, links: Matches) -> None: ...


def align_needed_pairs(
    hit_filter: IdentityFilter,
    pairs: ScoredPairs,
    collector: LinkCollector,
    context: ExecutionContext,
    *,
    is_high_scoring: bool,
) -> None:
    """Align the `pairs` whose labels differ, and pass their links to `collector`.

    A round takes the best pairs of each query and of each two labels, up to a quota that doubles every round.

    Parameters
    ----------
    hit_filter
        The rule and the aligner.
    pairs
        Candidates with their exact scores, or from `create_unscored_pairs`.
    collector
        Holds the labels.
    context
        Where the alignments run.
    is_high_scoring
        Whether the pairs are unscored and likely to be links, so that proteins are traced without scoring them first.
    """
    stage = Stage(MapReduceTask(partial(_align_tile, hit_filter, is_high_scoring), hit_filter.select_matches), context)
    pairs, quota = pairs.take(np.lexsort((pairs.second, pairs.first, -pairs.scores))), 1
    while len((pairs := pairs.take(collector.labels[pairs.first] != collector.labels[pairs.second])).first):
        selected = np.flatnonzero(_count_earlier_occurrences(pairs.first) < quota)
        labels = collector.labels[pairs.first[selected]], collector.labels[pairs.second[selected]]
        selected = selected[_count_earlier_occurrences(pack_pair_keys(*labels)) < quota]
        batch = pairs.take(selected[np.lexsort((pairs.second[selected], pairs.first[selected]))])
        parts = split_pairs(hit_filter.aligner, batch.first, batch.second)
        for _, links in stage.run(((batch.take(part), 1) for part in parts), len(parts)):
            collector.add_links(links)
        pairs, quota = pairs.take(np.delete(np.arange(len(pairs.first)), selected)), 2 * quota


def _count_earlier_occurrences(keys: np.ndarray) -> np.ndarray:
    order, counts = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


def pack_pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return one integer for each unordered pair of indices."""
    return np.maximum(first, second).astype(np.int64) << 32 | np.minimum(first, second)


def split_pairs(aligner: ExactAligner, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """Return consecutive ranges of indices into the pairs, each a tile of tracebacks."""
    return split_by_cost(aligner.lengths[first] * aligner.lengths[second], _TRACED_CELLS_PER_TILE)


def split_by_cost(costs: np.ndarray, tile_cost: float) -> list[np.ndarray]:
    """Return consecutive ranges of indices whose `costs` add up to about `tile_cost`."""
    bounds = np.flatnonzero(np.diff(np.cumsum(costs) // tile_cost)) + 1
    return np.split(np.arange(len(costs)), bounds) if len(costs) else []


def create_unscored_pairs(first: np.ndarray, second: np.ndarray) -> ScoredPairs:
    return ScoredPairs(first, second, np.full(len(first), _UNSCORED, np.int32), np.zeros(len(first), bool))


def _align_tile(hit_filter: IdentityFilter, is_high_scoring: bool, pairs: ScoredPairs) -> Hits:
    """Return the exact alignments of the `pairs` that can meet the rule, scoring those that have no score yet."""
    aligner, identity = hit_filter.aligner, hit_filter.rule.implied_identity
    if identity >= _MIN_SUBSEQUENCE_IDENTITY:
        is_possible = is_genome_pair(aligner, pairs.first, pairs.second)
        bounds = hit_filter.counter.bound_identity(pairs.first[~is_possible], pairs.second[~is_possible])
        is_possible[~is_possible] = bounds >= identity - TOLERANCE
        pairs = pairs.take(is_possible)
    if is_high_scoring and aligner.scoring.alphabet is PROTEIN:
        return proteins.extend_candidates(
            aligner, hit_filter, pairs.first, pairs.second, np.ones(len(pairs.first), bool)
        )
    if len(unscored := np.flatnonzero(pairs.scores == _UNSCORED)):
        second, high_scoring_mask = pairs.second[unscored], np.zeros(len(unscored), bool)
        strands = aligner.get_aligned_strands(pairs.first[unscored]).T
        scores = np.array(
            [aligner.score_pair_list(first.copy(), second, high_scoring_mask).scores for first in strands]
        )
        pairs = pairs._replace(scores=pairs.scores.copy(), minus=pairs.minus.copy())
        pairs.scores[unscored], pairs.minus[unscored] = scores.max(axis=0), scores.argmax(axis=0) == 1
    return trace_hits(aligner, hit_filter, pairs)
