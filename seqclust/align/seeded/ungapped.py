"""Ungapped alignment: extension of a seed, and SIMD scoring of all diagonals of many pairs."""

import numpy as np

from seqclust.align.exact.batch import MAX_BATCH_LENGTH, BatchWorkspace, interleave_targets
from seqclust.align.exact.lanes import TABLE_SIZE, add_scores, get_max_score, get_score_zero
from seqclust.align.exact.recurrence import KernelScoring, PackedSequences, build_profile, get_codes, get_length
from seqclust.runtime.compiler.intrinsics import REGISTER_COUNT, VECTOR_BYTES
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import (
    allocate_aligned,
    allocate_registers,
    get_lane_count,
    load,
    maximum,
    splat,
    store,
)

_STRIP_WIDTH = REGISTER_COUNT * 3 // 4
_MAX_GROUP_ROWS = 4096


@inline
def _extend_one_direction(
    residues: np.ndarray, matrix: np.ndarray, a: int, b: int, step: int, max_steps: int, x_drop: int, stop_score: int
) -> int:
    best = score = 0
    for _ in range(max_steps):
        score += matrix[residues[as_unsigned(a)], residues[as_unsigned(b)]]
        best = max(best, score)
        if score < best - x_drop or best >= stop_score:
            break
        a, b = a + step, b + step
    return best


@inline
def extend_ungapped(
    packed: PackedSequences, costs: KernelScoring, first: int, a: int, second: int, b: int, x_drop: int, stop_score: int
) -> int:
    """Return the best ungapped score through positions `a` and `b`, or any score of at least `stop_score`.

    The extension in each direction stops when the score is more than `x_drop` below its maximum.
    """
    starts, residues = packed.starts, packed.residues
    left, right = min(a - starts[first], b - starts[second]), min(starts[first + 1] - a, starts[second + 1] - b)
    forward_score = _extend_one_direction(residues, costs.matrix, a, b, 1, right, x_drop, stop_score)
    return forward_score + _extend_one_direction(
        residues, costs.matrix, a - 1, b - 1, -1, left, x_drop, stop_score - forward_score
    )


def allocate_diagonal_workspace(max_length: int) -> BatchWorkspace:
    max_length = min(max_length, MAX_BATCH_LENGTH)
    return BatchWorkspace(
        allocate_aligned((max_length + _STRIP_WIDTH) * VECTOR_BYTES, np.uint8),
        allocate_aligned(TABLE_SIZE * _STRIP_WIDTH * VECTOR_BYTES, np.int8),
        allocate_aligned((max_length + _MAX_GROUP_ROWS) * VECTOR_BYTES, np.int8),
        allocate_aligned(_MAX_GROUP_ROWS * VECTOR_BYTES, np.int8),
        np.empty(0, np.int64),
        np.empty(0, np.bool_),
    )


@inline
def _score_group_diagonals(
    packed: PackedSequences, costs: KernelScoring, queries: np.ndarray, columns: int, workspace: BatchWorkspace
) -> None:
    """Write to ``workspace.best`` the best ungapped scores of `queries` against the interleaved targets."""
    profile, column = workspace.profile, workspace.column
    lanes, zero = get_lane_count(profile), splat(profile, get_score_zero(profile))
    for start in range(0, columns, _STRIP_WIDTH):
        build_profile(costs, workspace.codes, start * lanes, _STRIP_WIDTH, profile)
        offset = 0
        for k in range(len(queries)):
            query = get_codes(packed, queries[k])
            if start == 0:
                store(workspace.best, k * lanes, zero)
                for row in range(len(query)):
                    store(column, offset + row * lanes, zero)
            previous_row, best, other_best = (
                allocate_registers(zero, _STRIP_WIDTH),
                load(workspace.best, k * lanes),
                zero,
            )
            for row in range(len(query)):
                profile_offset, left = as_signed(query[row]) * _STRIP_WIDTH * lanes, load(column, offset)
                for j in range(_STRIP_WIDTH - 1, -1, -1):
                    cell_score = add_scores(previous_row[j], load(profile, profile_offset + j * lanes))
                    # Two alternating accumulators hide the latency of `maximum`.
                    best, other_best = other_best, maximum(best, cell_score)
                    if j == _STRIP_WIDTH - 1:
                        store(column, offset, cell_score)
                    else:
                        previous_row[j + 1] = cell_score
                previous_row[0] = left
                offset += lanes
            store(workspace.best, k * lanes, maximum(best, other_best))


@kernel
def score_diagonals(
    packed: PackedSequences,
    costs: KernelScoring,
    queries: np.ndarray,
    targets: np.ndarray,
    row_starts: np.ndarray,
    workspace: BatchWorkspace,
    scores: np.ndarray,
) -> None:
    """Write to `scores` the best ungapped score of each pair of a tile, saturated at 255.

    A cell takes two operations, compared with nine for gapped alignment. Pairs above `MAX_BATCH_LENGTH` get 255.
    """
    lanes = get_lane_count(workspace.profile)
    for offset in range(len(scores)):
        scores[offset] = get_max_score(workspace.best)
    for first in range(0, len(targets), lanes):
        batch, start = targets[first : first + lanes], 0
        if get_length(packed, batch[-1]) > MAX_BATCH_LENGTH:
            break
        columns = interleave_targets(packed, batch, _STRIP_WIDTH, workspace)
        while start < len(queries) and row_starts[start + 1] - row_starts[start] <= first:
            start += 1
        while start < len(queries) and get_length(packed, queries[start]) <= MAX_BATCH_LENGTH:
            stop, rows = start, 0
            while (
                stop < len(queries) and rows < _MAX_GROUP_ROWS and get_length(packed, queries[stop]) <= MAX_BATCH_LENGTH
            ):
                rows += get_length(packed, queries[stop])
                stop += 1
            _score_group_diagonals(packed, costs, queries[start:stop], columns, workspace)
            for query_index in range(start, stop):
                query_scores = scores[row_starts[query_index] + first : row_starts[query_index + 1]][:lanes]
                for lane in range(len(query_scores)):
                    query_scores[lane] = workspace.best[(query_index - start) * lanes + lane] - get_score_zero(
                        workspace.best
                    )
            start = stop
