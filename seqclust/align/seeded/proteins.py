"""Seed-and-extend for proteins: seeds select the candidate pairs, and the exact kernels align them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs, Tile
from seqclust.align.jobs import AlignmentJob, HitFilter, Hits, MapReduceTask, Result, concatenate_hits, trace_hits
from seqclust.align.seeded.candidates import (
    SEED_PRESETS,
    compute_min_ungapped_scores,
    find_candidates,
    unpack_candidates,
)
from seqclust.align.seeded.ungapped import allocate_diagonal_workspace, score_diagonals
from seqclust.runtime.execution.tiles import iter_with_shared_pool

_HIGH_SENSITIVITY_EVALUE = 0.06
_TILE_CELLS = 5e8
_PAIRS_PER_CHUNK = 1 << 20


def extend_candidates(
    aligner: ExactAligner, hit_filter: HitFilter, first: np.ndarray, second: np.ndarray, is_confident: np.ndarray
) -> Hits:
    """Align exactly the candidates whose score upper bound passes `hit_filter`. They must be grouped by `first`."""
    bounds = ScoredPairs(
        first,
        second,
        np.minimum(aligner.score_upper_bounds[first], aligner.score_upper_bounds[second]),
        np.zeros(len(first), bool),
    )
    bounds = bounds.to_canonical_order()
    min_scores = hit_filter.compute_min_scores(bounds.first, bounds.second)
    assert min_scores is not None
    is_feasible, is_direct = bounds.scores >= min_scores, is_confident & hit_filter.traces_all_hits
    needs_scoring, needs_direct_traceback = is_feasible & ~is_direct, is_feasible & is_direct
    parts = []
    if needs_scoring.any() or not needs_direct_traceback.any():
        parts.append(
            trace_hits(
                aligner,
                hit_filter,
                aligner.score_pair_list(first[needs_scoring], second[needs_scoring], is_confident[needs_scoring]),
            )
        )
    if needs_direct_traceback.any():  # the traceback also computes the score
        paths = aligner.trace_pairs(bounds.take(needs_direct_traceback))
        is_retained = paths["score"] >= min_scores[needs_direct_traceback]
        parts.append(
            Hits(
                bounds.take(needs_direct_traceback)._replace(scores=paths["score"]).take(is_retained),
                np.arange(is_retained.sum()),
                paths[is_retained],
            )
        )
    return concatenate_hits(parts)


def find_protein_hits(
    job: AlignmentJob, hit_filter: HitFilter, sensitivity: str, reduce_hits: Callable[[Hits], Result]
) -> Iterator[Result]:
    """Yield the reduced hits of `job`. Sensitivity ``"high"`` uses an ungapped filter instead of seeds."""
    aligner = job.aligner
    if sensitivity == "high":
        process_tile = partial(
            _filter_tile, aligner, hit_filter, compute_min_ungapped_scores(aligner, _HIGH_SENSITIVITY_EVALUE)
        )
        return job.run_stage("aligning", MapReduceTask(process_tile, reduce_hits), job.iter_tiles(8), job.cells)
    tiles = (
        tile
        for block_candidates in find_candidates(job, SEED_PRESETS[sensitivity])
        for tile in _split_into_tiles(aligner.lengths, *block_candidates)
    )
    hits = job.run_stage("aligning", MapReduceTask(partial(_extend_tile, aligner, hit_filter), reduce_hits), tiles, 1)
    return iter_with_shared_pool(hits, job.threads)


def _split_into_tiles(lengths: np.ndarray, pairs: np.ndarray, job_fraction: float) -> list[tuple[np.ndarray, float]]:
    """Split `pairs` into tiles of equal cell counts, longest sequences first, and divide `job_fraction` among them."""
    tiles = []
    for start in range(0, len(pairs), _PAIRS_PER_CHUNK):
        first, second, _ = unpack_candidates(chunk := pairs[start : start + _PAIRS_PER_CHUNK])
        cells = np.cumsum(lengths[first] * lengths[second])
        tiles += np.split(chunk, np.flatnonzero(np.diff(cells // int(_TILE_CELLS))) + 1)
    return [(tile, job_fraction / len(tiles)) for tile in reversed(tiles)]


def _extend_tile(aligner: ExactAligner, hit_filter: HitFilter, pairs: np.ndarray) -> Hits:
    return extend_candidates(aligner, hit_filter, *unpack_candidates(pairs))


def _filter_tile(aligner: ExactAligner, hit_filter: HitFilter, min_scores: np.ndarray, tile: Tile) -> Hits:
    """Score all diagonals of every pair of `tile` without gaps, and align exactly the pairs that reach `min_scores`."""
    first, second, row_starts = tile.expand_pairs()
    scores = np.full(len(first), 255, np.int32)
    if abs(aligner.scoring.matrix).max() < 128:
        workspace = aligner.get_workspace(allocate_diagonal_workspace, aligner.max_length)
        score_diagonals(aligner.packed, aligner.costs, tile.queries, tile.targets, row_starts, workspace, scores)
    candidate_indices = np.flatnonzero(scores >= np.minimum(min_scores[first] + min_scores[second], 255))
    return extend_candidates(
        aligner, hit_filter, first[candidate_indices], second[candidate_indices], scores[candidate_indices] > 100
    )
