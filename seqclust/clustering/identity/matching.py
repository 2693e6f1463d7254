"""Align candidate pairs and test them against the identity rule, on threads or on Dask workers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.identity.definition import TOLERANCE
from seqclust.align.jobs import AlignmentJob, Hits, MapReduceTask, concatenate_hits, find_tile_hits, trace_hits
from seqclust.align.seeded import proteins
from seqclust.align.seeded.masking import compute_seed_codes
from seqclust.clustering.identity.rule import IdentityFilter, Matches
from seqclust.clustering.identity.seed_kernels import MAX_QUERY_LENGTH
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.serialization import LazyValue
from seqclust.runtime.execution.stages import Stage

if TYPE_CHECKING:
    from seqclust.align.seeded.nucleotides import BandExtender

Candidates = tuple[np.ndarray, np.ndarray]

_SCORED_CELLS_PER_SECOND, _TRACED_CELLS_PER_SECOND = 2e10, 4e9  # roughly, on one thread
_MIN_SELECTIVE_IDENTITY = 0.7  # below it, the subsequence bound saves too few tracebacks to pay for itself


class ExactMatcher:
    def __init__(self, job: AlignmentJob, hit_filter: IdentityFilter) -> None:
        process_tile = MapReduceTask(partial(find_tile_hits, job.aligner, hit_filter), hit_filter.select_matches)
        self._aligner, self._stage = job.aligner, Stage(process_tile, job.context, job.create_tile_cache(process_tile))

    def find_matches(self, item: int, targets: np.ndarray) -> Iterator[Matches]:
        """Yield the matches of sequence `item` among `targets`."""
        tiles = list(self._aligner.iter_tiles(np.array([item]), np.sort(targets), np.array([len(targets)]), 1 / 8))
        seconds = sum(tile.cells for tile in tiles) / _SCORED_CELLS_PER_SECOND
        return (matches for _, matches in self._stage.run(((tile, 1) for tile in tiles), len(tiles), seconds))


def create_candidate_stage(
    hit_filter: IdentityFilter, sensitivity: str, context: ExecutionContext
) -> Stage[Candidates, Matches]:
    """Return the stage that aligns candidate pairs and selects their matches."""
    aligner = hit_filter.aligner
    if aligner.scoring.alphabet is PROTEIN:
        return Stage(
            MapReduceTask(
                partial(_align_by_length, hit_filter, partial(_align_protein_pairs, hit_filter)),
                hit_filter.select_matches,
            ),
            context,
        )
    from seqclust.align.seeded.nucleotides import SEED_PRESETS, BandExtender

    seed_codes = LazyValue(partial(_compute_nucleotide_codes, aligner))
    process_tile = partial(
        _align_nucleotide_pairs, BandExtender(aligner, SEED_PRESETS[sensitivity]), hit_filter, seed_codes
    )
    return Stage(MapReduceTask(partial(_align_by_length, hit_filter, process_tile), hit_filter.select_matches), context)


def _align_by_length(
    hit_filter: IdentityFilter, align_long_pairs: Callable[[Candidates], Hits], pairs: Candidates
) -> Hits:
    """Align the pairs with a short sequence exactly, on each strand, and the others by `align_long_pairs`."""
    aligner = hit_filter.aligner
    is_short = aligner.lengths[np.minimum(*pairs)] <= MAX_QUERY_LENGTH
    if not is_short.any():
        return align_long_pairs(pairs)
    first, second = (side[is_short] for side in pairs)
    order = np.lexsort((second, first))
    first, second, is_high_scoring = first[order], second[order], np.zeros(len(order), bool)
    scores = np.array(
        [
            aligner.score_pair_list(items.copy(), second, is_high_scoring).scores
            for items in aligner.get_aligned_strands(first).T
        ]
    )
    parts = [
        trace_hits(aligner, hit_filter, ScoredPairs(first, second, scores.max(axis=0), scores.argmax(axis=0) == 1))
    ]
    if not is_short.all():
        parts.append(align_long_pairs((pairs[0][~is_short], pairs[1][~is_short])))
    return concatenate_hits(parts)


def estimate_trace_seconds(aligner: ExactAligner, pairs: Candidates) -> float:
    return float(aligner.lengths[pairs[0]] @ aligner.lengths[pairs[1]]) / _TRACED_CELLS_PER_SECOND


def _align_protein_pairs(hit_filter: IdentityFilter, pairs: Candidates) -> Hits:
    if hit_filter.min_identity >= _MIN_SELECTIVE_IDENTITY:
        can_match = hit_filter.counter.bound_identity(*pairs) >= hit_filter.min_identity - TOLERANCE
        pairs = pairs[0][can_match], pairs[1][can_match]
    return proteins.extend_candidates(hit_filter.aligner, hit_filter, *pairs, np.ones(len(pairs[0]), bool))


def _compute_nucleotide_codes(aligner: ExactAligner) -> np.ndarray:
    return compute_seed_codes(aligner.packed, NUCLEOTIDE, tuple("ACGT"), mask=False)


def _align_nucleotide_pairs(
    extender: "BandExtender", hit_filter: IdentityFilter, seed_codes: LazyValue[np.ndarray], pairs: Candidates
) -> Hits:
    return extender.align_pairs(hit_filter, seed_codes.get(), *pairs)
