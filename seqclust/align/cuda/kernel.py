"""The Smith-Waterman kernel. It imports nothing from CUDA, so the same source runs compiled and emulated.

A thread keeps a *segment*, `row_count` consecutive query positions, in registers. `GROUP_SIZE` threads form a pipeline,
through which a *stream* of concatenated targets moves one column per step. A *track* is a concatenation of segments,
processed `GROUP_SIZE` segments per *pass*; the last thread stores its bottom row in `boundary` for the next pass. All
groups of a block share the pass's score profile, and each has its own stream. A *task* is one track against one
*stream set*: a block computes that rectangle of scores, then filters it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from seqclust.align.cuda.arithmetic import Arithmetic

ENTRY_NAME = "score_tasks"
WARP_SIZE = 32
GROUP_SIZE = 8  # 8 threads that load 16 bytes each cover the 32 shared-memory banks once
BATCH_SIZE = WARP_SIZE // GROUP_SIZE  # targets of one warp, padded to equal length so that its groups branch together
PADDING, SEPARATOR, CODE_COUNT = range(27, 30)  # the first two score -1 against every query position
OVERFLOW = -1

# The fields of the int32 records that the kernel reads.
SEGMENT_START, SEGMENT_STOP, SEGMENT_PROFILE, SEGMENT_FIELDS = range(4)
TASK_SET, TASK_PASS_START, TASK_PASS_STOP, TASK_QUERY_START, TASK_QUERY_STOP = range(5)
TASK_TARGET_START, TASK_TARGET_STOP, TASK_FIELDS = range(5, 8)
WARP_OFFSET, WARP_STEP_COUNT, WARP_FIRST_BATCH, WARP_FIELDS = range(4)
QUERY_PAIR_START, QUERY_PAIR_COUNT, QUERY_THRESHOLD, QUERY_SAMPLED_TARGET, QUERY_FIELDS = range(5)
NEXT_TASK, OUTPUT_COUNT, COUNTER_COUNT = range(3)


class Geometry(NamedTuple):
    """The compile-time dimensions of the kernel. `row_count` is a multiple of 4."""

    row_count: int = 32
    warp_count: int = 8
    blocks_per_processor: int = 2

    @property
    def block_size(self) -> int:
        return self.warp_count * WARP_SIZE


class Arguments(NamedTuple):
    """The kernel's parameters, in order. A pointer parameter is an address in device memory."""

    score_table: Any  # [table row][residue code]; row 0 scores the padding of segments
    table_rows: Any  # the table row of each query position
    segments: Any  # [segment][lane][field]
    stream_codes: Any  # [column][group], concatenated over the warps
    warp_streams: Any  # [stream set][warp][field]
    next_batches: Any  # the batch that follows each batch in its stream
    tasks: Any
    queries: Any
    target_thresholds: Any
    counters: Any
    best_scores: Any  # [profile][target]; a query has one profile for each strand
    output_indices: Any
    output_scores: Any  # 2 * score + is_minus, or OVERFLOW
    boundary: Any  # [block][warp][step][group]
    boundary_stride: Any
    task_count: Any
    target_count: Any
    strand_count: Any
    gap_first: Any
    gap_extend: Any
    score_limit: Any
    is_filtered: Any


PARAMETER_TYPES = Arguments(
    *("uint32*", "int32*", "int32*", "uint8*"),
    *("int32*",) * 9,
    "uint64*",
    *("int32",) * 4,
    *("uint32",) * 2,
    *("int32",) * 2,
)


def build_kernel(primitives: Any, arithmetic: Arithmetic, geometry: Geometry) -> Callable[..., None]:
    """Return the kernel as a Python function of `Arguments`, written in terms of the device's `primitives`."""
    cuda, int32, uint32, uint64 = primitives.cuda, primitives.int32, primitives.uint32, primitives.uint64
    advance, load_vector, shuffle_up = primitives.advance, primitives.load_vector, primitives.shuffle_up
    atomic_add, atomic_max = primitives.atomic_add, primitives.atomic_max
    add, max3, add_max = map(primitives.define_operation, (arithmetic.add, arithmetic.max3, arithmetic.add_max))
    row_count, warp_count, block_size = geometry.row_count, geometry.warp_count, geometry.block_size
    lane_count, pass_row_count = arithmetic.lane_count, GROUP_SIZE * geometry.row_count
    lane_bits, profile_size = 32 // lane_count, CODE_COUNT * pass_row_count
    lane_mask = (1 << lane_bits) - 1

    def score_tasks(  # type: ignore[no-untyped-def]
        score_table, table_rows, segments, stream_codes, warp_streams, next_batches, tasks, queries,
        target_thresholds, counters, best_scores, output_indices, output_scores, boundary, boundary_stride, task_count,
        target_count, strand_count, gap_first, gap_extend, score_limit, is_filtered,
    ):  # fmt: skip
        profile = cuda.shared.array(profile_size, np.uint32, alignment=16)  # [code][row // 4][rank][row % 4]
        shared_task = cuda.shared.array(1, np.int32)
        match = cuda.local.array(row_count, np.uint32)
        e = cuda.local.array(row_count, np.uint32)
        thread = uint32(cuda.threadIdx.x)
        rank, group, warp = thread & GROUP_SIZE - 1, thread >> 3 & BATCH_SIZE - 1, thread >> 5
        while True:
            cuda.syncthreads()
            if thread == 0:
                shared_task[0] = atomic_add(counters, NEXT_TASK, 1)
            cuda.syncthreads()
            if shared_task[0] >= task_count:
                return
            task = advance(tasks, shared_task[0] * TASK_FIELDS)
            for index in range(task[TASK_QUERY_START] * strand_count + warp, task[TASK_QUERY_STOP] * strand_count,
                               warp_count):  # fmt: skip
                for target in range(task[TASK_TARGET_START] + (thread & 31), task[TASK_TARGET_STOP], WARP_SIZE):
                    best_scores[index * target_count + target] = 0

            for pass_index in range(task[TASK_PASS_START], task[TASK_PASS_STOP]):
                cuda.syncthreads()
                for index in range(thread, pass_row_count, block_size):
                    segment_index = pass_index * GROUP_SIZE + (index >> 2 & GROUP_SIZE - 1)
                    low_row = high_row = 0
                    for lane in range(lane_count):
                        segment = advance(segments, (segment_index * lane_count + lane) * SEGMENT_FIELDS)
                        position = segment[SEGMENT_START] + (index >> 5 << 2) + (index & 3)
                        table_row = table_rows[position] if position < segment[SEGMENT_STOP] else int32(0)
                        low_row, high_row = (table_row, high_row) if lane == 0 else (low_row, table_row)
                    for column in range(CODE_COUNT):
                        scores = score_table[low_row * CODE_COUNT + column]
                        if lane_count == 2:
                            scores = uint32(scores | score_table[high_row * CODE_COUNT + column] << 16)
                        profile[uint32(index + column * pass_row_count)] = scores
                cuda.syncthreads()

                segment_index = pass_index * GROUP_SIZE + rank
                segment = advance(segments, segment_index * lane_count * SEGMENT_FIELDS)
                low_profile = segment[SEGMENT_PROFILE]
                high_profile = segment[SEGMENT_FIELDS + SEGMENT_PROFILE] if lane_count == 2 else int32(-1)
                previous_profile = segments[max(segment_index - 1, 0) * lane_count * SEGMENT_FIELDS + SEGMENT_PROFILE]
                is_continuation = segment_index > 0 and previous_profile == low_profile
                from_neighbor = uint32(is_continuation and rank > 0)
                reads_boundary, writes_boundary = is_continuation and rank == 0, rank == GROUP_SIZE - 1
                stream = advance(warp_streams, (task[TASK_SET] * warp_count + warp) * WARP_FIELDS)
                batch, remaining_steps = stream[WARP_FIRST_BATCH], stream[WARP_STEP_COUNT]
                cursor = advance(stream_codes, stream[WARP_OFFSET] + (GROUP_SIZE - 1 - rank) * BATCH_SIZE + group)
                bottom_row = advance(boundary, (cuda.blockIdx.x * warp_count + warp) * boundary_stride + group)
                for row in range(row_count):
                    match[row] = e[row] = 0
                best = h = f = uint32(0)
                next_code = uint32(cursor[0])
                top_boundary = bottom_row[(GROUP_SIZE - 1) * BATCH_SIZE] if reads_boundary else uint64(0)
                while remaining_steps > 0:
                    # A step completes one column and adds the next column's gains to its diagonals. Keeping those
                    # sums and not h lets each row update its registers in place.
                    h = uint32(shuffle_up(h) * from_neighbor + uint32(top_boundary))
                    f = uint32(shuffle_up(f) * from_neighbor + uint32(top_boundary >> uint64(32)))
                    is_last_column = next_code == SEPARATOR
                    offset = uint32(next_code * pass_row_count + rank * 4)
                    next_code = uint32(cursor[BATCH_SIZE])
                    if reads_boundary:
                        top_boundary = bottom_row[GROUP_SIZE * BATCH_SIZE]
                    for first_row in range(0, row_count, 4):
                        gains = load_vector(profile, offset, first_row * GROUP_SIZE)
                        for index in range(4):
                            row, above = first_row + index, h
                            h = max3(match[row], e[row], f)
                            match[row] = add(above, gains[index])
                            gap_open_score = add(h, gap_first)
                            e[row] = add_max(e[row], gap_extend, gap_open_score)
                            f = add_max(f, gap_extend, gap_open_score)
                            if index % 2:
                                best = max3(best, above, h)
                    if writes_boundary:
                        bottom_row[0] = uint64(h) | uint64(f) << uint64(32)
                    if is_last_column:
                        target = batch * BATCH_SIZE + group
                        if target < target_count:
                            if low_profile >= 0:
                                atomic_max(best_scores, low_profile * target_count + target, int32(best & lane_mask))
                            if high_profile >= 0:
                                atomic_max(best_scores, high_profile * target_count + target, int32(best >> 16))
                        batch, best = next_batches[batch], uint32(0)
                        for row in range(row_count):
                            match[row] = e[row] = 0
                    cursor, bottom_row = advance(cursor, BATCH_SIZE), advance(bottom_row, BATCH_SIZE)
                    remaining_steps = int32(remaining_steps - 1)

            cuda.syncthreads()
            for index in range(task[TASK_QUERY_START] + warp, task[TASK_QUERY_STOP], warp_count):
                query = advance(queries, index * QUERY_FIELDS)
                target_stop = min(task[TASK_TARGET_STOP], query[QUERY_PAIR_COUNT])
                for target in range(task[TASK_TARGET_START] + (thread & 31), target_stop, WARP_SIZE):
                    # An atomic read bypasses the L1 cache, which the atomic updates did not refresh.
                    score = plus_score = atomic_max(best_scores, index * strand_count * target_count + target, 0)
                    if strand_count == 2:
                        score = max(plus_score, atomic_max(best_scores, (2 * index + 1) * target_count + target, 0))
                    has_overflowed = score >= score_limit
                    output = OVERFLOW if has_overflowed else 2 * score + (score > plus_score)
                    pair_index = query[QUERY_PAIR_START] + target
                    threshold = min(query[QUERY_THRESHOLD], target_thresholds[target])
                    if not is_filtered:
                        output_scores[pair_index] = output
                    elif has_overflowed or score >= threshold or target == query[QUERY_SAMPLED_TARGET]:
                        slot = atomic_add(counters, OUTPUT_COUNT, 1)
                        output_indices[slot], output_scores[slot] = pair_index, output

    return score_tasks
