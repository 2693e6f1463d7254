"""Inter-sequence SIMD alignment, with one target in each lane (Rognes 2011, BMC Bioinformatics 12:221).

Targets are sorted by length, so the lanes of a batch need little padding. A strip of columns stays in registers while
all rows of a group of queries are processed, which amortizes the cost of building the strip's score profile.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from seqclust.align.exact.lanes import TABLE_SIZE, get_max_score, get_score_zero
from seqclust.align.exact.recurrence import (
    PADDING_CODE,
    KernelScoring,
    PackedSequences,
    build_profile,
    compute_cell,
    get_codes,
    get_length,
)
from seqclust.runtime.compiler.intrinsics import REGISTER_COUNT, VECTOR_BYTES
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import (
    allocate_aligned,
    allocate_registers,
    compare_less,
    count_set_bits,
    get_lane_count,
    load,
    splat,
    store,
)

MAX_BATCH_LENGTH = 1 << 16  # the score column of a longer query exceeds the CPU caches
STRIP_WIDTH = REGISTER_COUNT // 4
MAX_GROUP_ROWS = (128 << 10) // (2 * VECTOR_BYTES)
MAX_GROUP_QUERIES = 256
_SATURATION_CHECK_INTERVAL = 32
_BATCHES_SKIPPED_AFTER_SATURATION = 7


class BatchWorkspace(NamedTuple):
    """Scratch arrays, whose dtype sets the lane width.

    `group` holds the current queries. `is_active` is cleared for a query that is abandoned after saturation.
    """

    codes: np.ndarray
    profile: np.ndarray
    column: np.ndarray
    best: np.ndarray
    group: np.ndarray
    is_active: np.ndarray


def allocate_batch_workspace(lane_type: DTypeLike, max_length: int) -> BatchWorkspace:
    lanes, max_length = VECTOR_BYTES // np.dtype(lane_type).itemsize, min(max_length, MAX_BATCH_LENGTH)
    return BatchWorkspace(
        allocate_aligned((max_length + STRIP_WIDTH) * lanes, np.uint8),
        allocate_aligned(TABLE_SIZE * STRIP_WIDTH * lanes, lane_type),
        allocate_aligned(max(max_length, MAX_GROUP_ROWS) * 2 * lanes, lane_type),
        allocate_aligned(MAX_GROUP_QUERIES * lanes, lane_type),
        np.empty(2 * MAX_GROUP_QUERIES, np.int64),  # sequence indices, then indices within the tile
        np.empty(MAX_GROUP_QUERIES, np.bool_),
    )


@inline
def _get_saturation_score(workspace: BatchWorkspace, costs: KernelScoring) -> int:
    """Return the score at which a lane counts as saturated, because the next cell may overflow."""
    return get_max_score(workspace.best) - costs.max_score + 1


@inline
def _is_batch_efficient(packed: PackedSequences, query: int, targets: np.ndarray) -> bool:
    """Return whether `targets` fill enough lanes for a batch to be faster than the striped kernel."""
    rows, max_length, columns = get_length(packed, query), get_length(packed, targets[-1]), 0
    for k in range(len(targets)):
        columns += get_length(packed, targets[k])
    striped_cost = columns * (1.3 * rows / (VECTOR_BYTES // 2) + 14)
    return max(rows, max_length) <= MAX_BATCH_LENGTH and rows * max_length <= striped_cost


@inline
def interleave_targets(
    packed: PackedSequences, targets: np.ndarray, strip_width: int, workspace: BatchWorkspace
) -> int:
    """Interleave `targets` into ``workspace.codes``, one per lane, and return the padded number of columns."""
    lanes, codes = get_lane_count(workspace.profile), workspace.codes
    columns = (get_length(packed, targets[-1]) + strip_width - 1) // strip_width * strip_width
    for offset in range(columns * lanes):
        codes[as_unsigned(offset)] = PADDING_CODE
    for lane in range(len(targets)):
        target = get_codes(packed, targets[lane])
        for column in range(len(target)):
            codes[as_unsigned(column * lanes + lane)] = target[column]
    return columns


@inline
def _score_group(
    packed: PackedSequences, costs: KernelScoring, query_count: int, columns: int, workspace: BatchWorkspace
) -> None:
    """Score the queries in ``workspace.group`` against the interleaved targets, into ``workspace.best``.

    A query that saturates most lanes is abandoned, because recomputing it in wider lanes is faster.
    """
    profile, column = workspace.profile, workspace.column
    lanes = get_lane_count(profile)
    zero, saturation = (
        splat(profile, get_score_zero(profile)),
        splat(profile, get_score_zero(profile) + _get_saturation_score(workspace, costs)),
    )
    gap_open_cost, gap_extend_cost = splat(profile, costs.gap_open + costs.gap_extend), splat(profile, costs.gap_extend)
    rows, active_count = 0, query_count
    for k in range(query_count):
        rows += get_length(packed, workspace.group[k])
        workspace.is_active[k] = True
        store(workspace.best, k * lanes, zero)
    for row in range(2 * rows):
        store(column, row * lanes, zero)
    for start in range(0, columns, STRIP_WIDTH):
        build_profile(costs, workspace.codes, start * lanes, STRIP_WIDTH, profile)
        offset = 0
        for k in range(query_count):
            query = get_codes(packed, workspace.group[k])
            if not workspace.is_active[k]:
                offset += 2 * lanes * len(query)
                continue
            previous_row, vertical_gaps = allocate_registers(zero, STRIP_WIDTH), allocate_registers(zero, STRIP_WIDTH)
            corner, best = zero, load(workspace.best, k * lanes)
            for row in range(len(query)):
                profile_offset = as_signed(query[row]) * STRIP_WIDTH * lanes
                diagonal, corner, horizontal_gap = corner, load(column, offset), load(column, offset + lanes)
                for j in range(STRIP_WIDTH):
                    score = load(profile, profile_offset + j * lanes)
                    cell_score, vertical_gaps[j], horizontal_gap, best = compute_cell(
                        diagonal, score, vertical_gaps[j], horizontal_gap, best, gap_open_cost, gap_extend_cost
                    )
                    diagonal, previous_row[j] = previous_row[j], cell_score
                store(column, offset, previous_row[STRIP_WIDTH - 1])
                store(column, offset + lanes, horizontal_gap)
                offset += 2 * lanes
            store(workspace.best, k * lanes, best)
            if (
                start % _SATURATION_CHECK_INTERVAL == 0
                and 8 * count_set_bits(compare_less(best, saturation)) < 3 * lanes
            ):
                workspace.is_active[k] = False
                active_count -= 1
        if active_count == 0:
            break


@inline
def _collect_scores(workspace: BatchWorkspace, costs: KernelScoring, k: int, scores: np.ndarray) -> None:
    """Copy the unsaturated scores of query `k` of the group to `scores`."""
    if workspace.is_active[k]:
        for lane in range(len(scores)):
            score = workspace.best[k * get_lane_count(workspace.best) + lane] - get_score_zero(workspace.best)
            if score < _get_saturation_score(workspace, costs):
                scores[lane] = score


@kernel
def score_block(
    packed: PackedSequences,
    costs: KernelScoring,
    queries: np.ndarray,
    targets: np.ndarray,
    row_starts: np.ndarray,
    workspace: BatchWorkspace,
    resume_indices: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score each query i against the first ``row_starts[i + 1] - row_starts[i]`` targets.

    Scores remain `PENDING` for pairs that saturate or whose batch would be inefficient.
    """
    lanes = get_lane_count(workspace.profile)
    tile_indices = workspace.group[MAX_GROUP_QUERIES:]
    for first in range(0, len(targets), lanes):
        batch, columns, query_index = targets[first : first + lanes], 0, 0
        while query_index < len(queries) and get_length(packed, batch[-1]) <= MAX_BATCH_LENGTH:
            group_size = rows = 0
            while (
                query_index < len(queries)
                and group_size < MAX_GROUP_QUERIES
                and (rows == 0 or rows + get_length(packed, queries[query_index]) <= MAX_GROUP_ROWS)
            ):
                target_count = row_starts[query_index + 1] - row_starts[query_index] - first
                if (
                    target_count > 0
                    and first >= resume_indices[query_index]
                    and _is_batch_efficient(packed, queries[query_index], batch[:target_count])
                ):
                    workspace.group[group_size], tile_indices[group_size] = queries[query_index], query_index
                    group_size += 1
                    rows += get_length(packed, queries[query_index])
                query_index += 1
            if group_size:
                columns = columns or interleave_targets(packed, batch, STRIP_WIDTH, workspace)
                _score_group(packed, costs, group_size, columns, workspace)
            for k in range(group_size):
                _collect_scores(
                    workspace,
                    costs,
                    k,
                    scores[row_starts[tile_indices[k]] + first : row_starts[tile_indices[k] + 1]][:lanes],
                )
                if not workspace.is_active[k]:  # among close homologs, the next batches are likely to saturate too
                    resume_indices[tile_indices[k]] = first + (1 + _BATCHES_SKIPPED_AFTER_SATURATION) * lanes


@kernel
def score_runs(
    packed: PackedSequences,
    costs: KernelScoring,
    queries: np.ndarray,
    targets: np.ndarray,
    workspace: BatchWorkspace,
    scores: np.ndarray,
) -> None:
    """Score pairs that are grouped by query, with the targets of each group sorted by increasing length.

    Scores remain `PENDING` for pairs that saturate or whose batch would be inefficient.
    """
    last = len(queries)
    while last > 0:
        query, first = queries[last - 1], last - 1
        while first > 0 and last - first < get_lane_count(workspace.profile) and queries[first - 1] == query:
            first -= 1
        if _is_batch_efficient(packed, query, targets[first:last]):
            workspace.group[0] = query
            _score_group(
                packed, costs, 1, interleave_targets(packed, targets[first:last], STRIP_WIDTH, workspace), workspace
            )
            _collect_scores(workspace, costs, 0, scores[first:last])
            last = first
        else:
            last -= 1
