"""Arrange queries in tracks, targets in streams, and their products in tasks: see `kernel`."""

from typing import NamedTuple

import numpy as np

from seqclust.align.cuda.kernel import (
    BATCH_SIZE,
    GROUP_SIZE,
    PADDING,
    SEGMENT_FIELDS,
    SEGMENT_PROFILE,
    SEGMENT_START,
    SEGMENT_STOP,
    SEPARATOR,
    WARP_FIELDS,
    WARP_FIRST_BATCH,
    WARP_OFFSET,
    WARP_STEP_COUNT,
)
from seqclust.runtime.compiler.jit import as_unsigned, kernel

# A task of this size amortizes its profiles, and is short enough that the blocks of a launch finish together.
MINIMUM_TRACK_SEGMENTS = 32
STREAM_LENGTH = 1024
_SEGMENTS_PER_PADDING_SEGMENT = 48


class Tracks(NamedTuple):
    """Track i has the passes from ``pass_starts[i]`` and the queries from ``query_starts[i]``."""

    segments: np.ndarray
    pass_starts: np.ndarray
    query_starts: np.ndarray


class Streams(NamedTuple):
    """Stream set i has the targets from ``target_stops[i + 1]`` to ``target_stops[i]``."""

    stream_codes: np.ndarray
    warp_streams: np.ndarray
    next_batches: np.ndarray
    target_stops: np.ndarray


@kernel
def pack_tracks(
    profile_starts: np.ndarray, strand_count: int, lane_count: int, row_count: int, minimum_segment_count: int
) -> Tracks:
    """Assign consecutive profiles to the lanes of a register. Both strands of a query stay in one track."""
    profile_count = len(profile_starts) - 1
    capacity = profile_starts[-1] // row_count + profile_count * GROUP_SIZE
    segments = np.empty((capacity, lane_count, SEGMENT_FIELDS), np.int32)
    pass_starts, query_starts = np.zeros(profile_count + 1, np.int32), np.zeros(profile_count + 1, np.int32)
    segment_count = track_count = 0
    for first in range(0, profile_count, lane_count):
        stop, length = min(first + lane_count, profile_count), 1
        for index in range(first, stop):
            length = max(length, profile_starts[index + 1] - profile_starts[index])
        for offset in range(0, length, row_count):
            for lane in range(lane_count):
                index = min(first + lane, stop)
                segments[segment_count, lane, SEGMENT_START] = profile_starts[index] + offset
                segments[segment_count, lane, SEGMENT_STOP] = profile_starts[min(index + 1, stop)]
                segments[segment_count, lane, SEGMENT_PROFILE] = index if index < stop else -1
            segment_count += 1
        track_size, padding_count = segment_count - pass_starts[track_count] * GROUP_SIZE, -segment_count % GROUP_SIZE
        is_full = track_size >= max(minimum_segment_count, padding_count * _SEGMENTS_PER_PADDING_SEGMENT)
        if stop == profile_count or (is_full and stop % strand_count == 0):
            segments[segment_count : segment_count + padding_count] = -1
            segment_count += padding_count
            track_count += 1
            pass_starts[track_count], query_starts[track_count] = segment_count // GROUP_SIZE, stop // strand_count
    return Tracks(segments[:segment_count], pass_starts[: track_count + 1], query_starts[: track_count + 1])


@kernel
def pack_streams(
    residues: np.ndarray, starts: np.ndarray, targets: np.ndarray, warp_count: int, stream_length: int
) -> Streams:
    """Append each batch of `targets`, from the last, to the shortest stream of the current set."""
    batch_count = (len(targets) + BATCH_SIZE - 1) // BATCH_SIZE
    widths = np.zeros(batch_count, np.int64)  # including the separator
    for index, target in enumerate(targets):
        widths[index // BATCH_SIZE] = max(widths[index // BATCH_SIZE], starts[target + 1] - starts[target] + 1)
    warp_streams = np.zeros((batch_count + warp_count, WARP_FIELDS), np.int32)
    next_batches, last_batches = np.zeros(batch_count, np.int32), np.zeros(warp_count, np.int64)
    target_stops = np.zeros(batch_count + 1, np.int32)
    batch_streams, batch_columns = np.zeros(batch_count, np.int64), np.zeros(batch_count, np.int64)
    lengths = np.zeros(len(warp_streams), np.int64)
    set_count = capacity = 0
    for batch in range(batch_count - 1, -1, -1):
        stream = first = max(set_count - 1, 0) * warp_count
        for candidate in range(first, first + warp_count):
            stream = candidate if lengths[candidate] < lengths[stream] else stream
        if set_count == 0 or (lengths[stream] > 0 and lengths[stream] + widths[batch] // 2 > capacity):
            target_stops[set_count] = min((batch + 1) * BATCH_SIZE, len(targets))
            stream, capacity = set_count * warp_count, max(stream_length, widths[batch])
            set_count += 1
        if lengths[stream] == 0:
            warp_streams[stream, WARP_FIRST_BATCH] = batch
        else:
            next_batches[last_batches[stream % warp_count]] = batch
        last_batches[stream % warp_count], batch_streams[batch], batch_columns[batch] = batch, stream, lengths[stream]
        lengths[stream] += widths[batch]

    size = 0
    for stream in range(set_count * warp_count):  # padding on both sides fills and drains the pipeline
        warp_streams[stream, WARP_OFFSET] = size
        warp_streams[stream, WARP_STEP_COUNT] = lengths[stream] + GROUP_SIZE - 1 if lengths[stream] else 0
        size += (lengths[stream] + 2 * GROUP_SIZE) * BATCH_SIZE
    stream_codes = np.full(size, PADDING, np.uint8)
    for batch in range(batch_count):
        offset = warp_streams[batch_streams[batch], WARP_OFFSET] + (GROUP_SIZE - 1 + batch_columns[batch]) * BATCH_SIZE
        for group in range(BATCH_SIZE):
            stream_codes[offset + (widths[batch] - 1) * BATCH_SIZE + group] = SEPARATOR
        for group, target in enumerate(targets[batch * BATCH_SIZE : (batch + 1) * BATCH_SIZE]):
            for column, code in enumerate(residues[starts[target] : starts[target + 1]]):
                stream_codes[as_unsigned(offset + column * BATCH_SIZE + group)] = code
    return Streams(stream_codes, warp_streams[: set_count * warp_count], next_batches, target_stops[: set_count + 1])


def list_tasks(tracks: Tracks, streams: Streams, pair_counts: np.ndarray) -> np.ndarray:
    """Return the records of the tasks that contain a requested pair, from the longest task to the shortest."""
    track_pair_counts = np.maximum.reduceat(pair_counts, tracks.query_starts[:-1])
    track, stream_set = np.nonzero(track_pair_counts[:, None] > streams.target_stops[1:])
    step_counts = streams.warp_streams[:, WARP_STEP_COUNT].reshape(len(streams.target_stops) - 1, -1).max(axis=1)
    order = np.argsort(-np.diff(tracks.pass_starts).astype(np.int64)[track] * step_counts[stream_set])
    track, stream_set = track[order], stream_set[order]
    fields = (
        stream_set,
        *(tracks.pass_starts[track], tracks.pass_starts[track + 1]),
        *(tracks.query_starts[track], tracks.query_starts[track + 1]),
        *(streams.target_stops[stream_set + 1], streams.target_stops[stream_set]),
    )
    return np.stack(fields, axis=1, dtype=np.int32)
