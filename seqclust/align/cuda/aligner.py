"""The CUDA `Aligner`: GPUs score tiles while the CPU rescores overflows and computes tracebacks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from seqclust.align.cuda.driver import STREAMS_PER_DEVICE, list_devices
from seqclust.align.cuda.launch import DeviceScores
from seqclust.align.cuda.scorer import TileScorer, decode_pairs
from seqclust.align.cuda.tiling import generate_tiles, split_by_length
from seqclust.align.exact.aligner import ExactAligner, ScoredPairs, Tile
from seqclust.align.exact.recurrence import PENDING
from seqclust.align.genomes import is_genome_pair
from seqclust.align.jobs import AlignmentJob, CpuAligner, HitFilter, Hits, MapReduceTask, Result, trace_hits
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.stages import Stage
from seqclust.runtime.execution.tiles import track_progress

CHUNK_PAIRS = 1 << 17
CHUNK_CELLS = 1 << 29  # counts only the pairs that the CPU realigns


class CudaAligner:
    """Exact scores from the GPUs of this machine, or from those of the Dask workers."""

    def find_hits(
        self, job: AlignmentJob, hit_filter: HitFilter, reduce_hits: Callable[[Hits], Result]
    ) -> Iterator[Result]:
        device_job, long_jobs = split_by_length(job)
        if len(device_job.queries):
            yield from _run_pipeline(device_job, hit_filter, reduce_hits)
        for long_job in long_jobs:
            yield from CpuAligner().find_hits(long_job, hit_filter, reduce_hits)


def validate_devices(context: ExecutionContext) -> None:
    """Raise a `SeqclustError` unless this machine, or with a scheduler one of its workers, has a supported GPU."""
    if context.remote is not None:
        context.remote.select_workers(_count_devices)
    else:
        list_devices()


def _count_devices() -> int:
    return len(list_devices())


def _run_pipeline(job: AlignmentJob, hit_filter: HitFilter, reduce_hits: Callable[[Hits], Result]) -> Iterator[Result]:
    """Run a GPU stage and a CPU stage, which distributes each GPU tile's tracebacks over all threads in chunks."""
    scorer = TileScorer(job.aligner, hit_filter.compute_thresholds())
    reducer = MapReduceTask(partial(_complete_hits, job.aligner, hit_filter), reduce_hits)
    stream_count = 1 if job.context.remote is not None else STREAMS_PER_DEVICE * _count_devices()
    device_stage = Stage(
        scorer, replace(job.context, threads=stream_count), job.create_tile_cache(scorer), requirement=_count_devices
    )
    with track_progress("aligning", 2 * job.cells) as advance:

        def generate_chunks() -> Iterator[tuple[ScoredPairs, float]]:
            for cells, (queries, targets, counts, *scores) in device_stage.run(generate_tiles(job), job.cells):
                advance(cells)
                yield from _split_scores(
                    job.aligner, hit_filter, Tile(queries, targets, counts, cells), DeviceScores(*scores)
                )

        for cost, result in Stage(reducer, job.context, job.create_tile_cache(reducer)).run(
            generate_chunks(), job.cells
        ):
            advance(cost)
            yield result


def _split_scores(
    aligner: ExactAligner, hit_filter: HitFilter, tile: Tile, scores: DeviceScores
) -> Iterable[tuple[ScoredPairs, float]]:
    """Yield chunks of bounded CPU work, each with its fraction of the tile's cells."""
    score_count = len(scores.encoded_scores)
    for start in range(0, score_count, CHUNK_PAIRS):
        pairs = decode_pairs(tile, scores, np.arange(start, min(start + CHUNK_PAIRS, score_count)))
        realigned = np.flatnonzero(_predict_realignment(aligner, hit_filter, pairs))
        chunk_indices = np.cumsum(aligner.count_cells(pairs.take(realigned))) // CHUNK_CELLS
        boundaries = [0, *realigned[1:][np.diff(chunk_indices) > 0].tolist(), len(pairs.first)]
        for first, stop in pairwise(boundaries):
            yield ScoredPairs(*(column[first:stop] for column in pairs)), tile.cells * (stop - first) / score_count


def _predict_realignment(aligner: ExactAligner, hit_filter: HitFilter, pairs: ScoredPairs) -> np.ndarray:
    """Return a mask of the `pairs` that the CPU is likely to realign. It affects only the chunk sizes."""
    is_realigned = pairs.scores == PENDING
    if hit_filter.traces_all_hits:
        return is_realigned | (pairs.scores >= hit_filter.compute_min_segment_scores(pairs.first, pairs.second))
    genomes = np.flatnonzero(is_genome_pair(aligner, pairs.first, pairs.second))
    is_realigned[genomes] |= pairs.scores[genomes] >= hit_filter.compute_min_segment_scores(
        pairs.first[genomes], pairs.second[genomes]
    )
    return is_realigned


def _complete_hits(aligner: ExactAligner, hit_filter: HitFilter, pairs: ScoredPairs) -> Hits:
    """Rescore the `PENDING` pairs on the CPU, then filter `pairs` and compute their tracebacks."""
    if len(pending := np.flatnonzero(pairs.scores == PENDING)):
        rescored = aligner.score_pairs(pairs.first[pending], pairs.second[pending])
        pairs = pairs._replace(scores=pairs.scores.copy(), minus=pairs.minus.copy())
        pairs.scores[pending], pairs.minus[pending] = rescored.scores, rescored.minus
    return trace_hits(aligner, hit_filter, pairs)
