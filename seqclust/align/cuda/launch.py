"""One launch of the kernel: score profiles against targets, and return the scores that pass a filter."""

from typing import NamedTuple

import numpy as np

from seqclust.align.cuda import layout
from seqclust.align.cuda.arithmetic import Arithmetic
from seqclust.align.cuda.driver import Stream
from seqclust.align.cuda.kernel import (
    BATCH_SIZE,
    CODE_COUNT,
    COUNTER_COUNT,
    GROUP_SIZE,
    OUTPUT_COUNT,
    WARP_STEP_COUNT,
    Arguments,
    Geometry,
)
from seqclust.align.exact.recurrence import PackedSequences

GEOMETRY = Geometry()


class Profiles(NamedTuple):
    """Queries, each with one profile for each of its `strand_count` strands.

    Position j of profile i scores ``score_table[table_rows[starts[i] + j], code]`` against a target's residue code. For
    sequences the table is the substitution matrix and the rows are residues; a position-specific scoring matrix has a
    row for each position.
    """

    score_table: np.ndarray
    table_rows: np.ndarray
    starts: np.ndarray
    strand_count: int
    gap_open: int
    gap_extend: int


class ScoreFilter(NamedTuple):
    """A pair passes if it reaches either threshold, if it overflows, or if its target is the query's sampled one."""

    query_thresholds: np.ndarray
    target_thresholds: np.ndarray
    sampled_targets: np.ndarray


class DeviceScores(NamedTuple):
    """``2 * score + is_minus``, or `OVERFLOW`, of the pairs at the ascending `pair_indices`.

    Pairs are numbered by query, then by target. Without a filter every pair is present, and `pair_indices` is empty.
    """

    pair_indices: np.ndarray
    encoded_scores: np.ndarray

    def get_pair_indices(self, positions: np.ndarray) -> np.ndarray:
        return self.pair_indices[positions] if len(self.pair_indices) else positions


def score_profiles(
    stream: Stream,
    arithmetic: Arithmetic,
    profiles: Profiles,
    sequences: PackedSequences,
    targets: np.ndarray,
    pair_counts: np.ndarray,
    score_filter: ScoreFilter | None = None,
) -> DeviceScores:
    """Compute exact local alignment scores on a GPU.

    Parameters
    ----------
    stream : Stream
        From `acquire_stream`.
    arithmetic : Arithmetic
        The number format, which determines the scores that overflow.
    profiles : Profiles
        The queries. Any order is correct, and ascending length is the fastest.
    sequences, targets : Packed, ndarray
        The targets, as indices into `sequences`. Ascending length is the fastest.
    pair_counts : ndarray
        Query i is aligned to the first ``pair_counts[i]`` targets. At least one count is positive.
    score_filter : ScoreFilter, optional
        Selects the scores that are copied to the host. Default: all.

    Returns
    -------
    DeviceScores
    """
    geometry = GEOMETRY
    tracks = layout.pack_tracks(
        profiles.starts, profiles.strand_count, arithmetic.lane_count, geometry.row_count, layout.MINIMUM_TRACK_SEGMENTS
    )
    streams = layout.pack_streams(*sequences, targets, geometry.warp_count, layout.STREAM_LENGTH)
    tasks = layout.list_tasks(tracks, streams, pair_counts)
    score_table = np.full((len(profiles.score_table) + 1, CODE_COUNT), -1)
    score_table[1:, : profiles.score_table.shape[1]] = profiles.score_table
    query_thresholds, target_thresholds, sampled_targets = score_filter or ScoreFilter(
        *(np.zeros(len(items), np.int32) for items in (pair_counts, targets, pair_counts))
    )
    pair_starts, pair_count = np.cumsum(pair_counts) - pair_counts, int(pair_counts.sum())
    queries = np.stack([pair_starts, pair_counts, query_thresholds, sampled_targets], axis=1, dtype=np.int32)
    boundary_stride = (int(streams.warp_streams[:, WARP_STEP_COUNT].max()) + GROUP_SIZE) * BATCH_SIZE

    stream.reset_arena()
    arguments = Arguments(
        score_table=stream.upload(arithmetic.encode_addends(score_table, arithmetic.add)),
        table_rows=stream.upload(np.add(profiles.table_rows, 1, dtype=np.int32)),
        segments=stream.upload(tracks.segments),
        stream_codes=stream.upload(streams.stream_codes),
        warp_streams=stream.upload(streams.warp_streams),
        next_batches=stream.upload(streams.next_batches),
        tasks=stream.upload(tasks),
        queries=stream.upload(queries),
        target_thresholds=stream.upload(target_thresholds.astype(np.int32)),
        counters=stream.upload(np.zeros(COUNTER_COUNT, np.int32)),
        best_scores=stream.allocate(4 * (len(profiles.starts) - 1) * len(targets)),
        output_indices=stream.allocate(4 * pair_count),
        output_scores=stream.allocate(4 * pair_count),
        boundary=None,
        boundary_stride=boundary_stride,
        task_count=len(tasks),
        target_count=len(targets),
        strand_count=profiles.strand_count,
        gap_first=arithmetic.encode_penalty(profiles.gap_open + profiles.gap_extend, arithmetic.add),
        gap_extend=arithmetic.encode_penalty(profiles.gap_extend, arithmetic.add_max),
        score_limit=arithmetic.get_score_limit(max(int(score_table.max()), 0)),
        is_filtered=score_filter is not None,
    )
    block_bytes = 8 * geometry.warp_count * boundary_stride
    resident_count = stream.device.processor_count * geometry.blocks_per_processor
    block_count = max(1, min(len(tasks), resident_count, stream.free_bytes // block_bytes))
    arguments = arguments._replace(boundary=stream.allocate(block_count * block_bytes))
    stream.run_kernel(arithmetic, geometry, block_count, list(map(int, arguments)))

    if score_filter is None:
        return DeviceScores(np.empty(0, np.int32), stream.download(arguments.output_scores, pair_count))
    output_count = int(stream.download(arguments.counters, COUNTER_COUNT)[OUTPUT_COUNT])
    pair_indices = stream.download(arguments.output_indices, output_count)
    order = np.argsort(pair_indices)
    return DeviceScores(pair_indices[order], stream.download(arguments.output_scores, output_count)[order])
