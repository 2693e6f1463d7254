"""Intra-sequence SIMD alignment, with the rows striped across the lanes (Farrar 2007, Bioinformatics 23:156).

Gaps that cross lanes are resolved by a prefix scan after each column and applied while the next column is read, so the
cost is independent of sequence similarity. Rows are processed in bands that fit in the L1 cache.

A border is an int32 array of (score, gap score) for each row or column. Entry i of a left border holds the cell left of
row i; entry j of a top border holds the cell above and left of column j. The gap scores enter that row or column.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from seqclust.align.exact.lanes import TABLE_SIZE, get_max_score, get_score_zero, subtract_scores
from seqclust.align.exact.recurrence import (
    PADDING_CODE,
    KernelScoring,
    PackedSequences,
    build_profile,
    compute_cell,
    get_codes,
)
from seqclust.runtime.compiler.intrinsics import VECTOR_BYTES
from seqclust.runtime.compiler.jit import as_flag, as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import (
    Vector,
    allocate_aligned,
    extract_last_lane,
    get_lane_count,
    load,
    maximum,
    reduce_max,
    shift_lanes_up,
    splat,
    store,
)

BAND_ROWS = 2048


class StripedWorkspace(NamedTuple):
    """Scratch arrays, whose dtype sets the lane width.

    Each column of `history` holds its cells before the prefix scan, the gap scores that the scan carried into each
    lane, and the running maximum scores. The first column is the left border.
    """

    codes: np.ndarray
    profile: np.ndarray
    outer_gaps: np.ndarray
    history: np.ndarray


def allocate_striped_workspace(lane_type: DTypeLike, history_columns: int = 0) -> StripedWorkspace:
    return StripedWorkspace(
        allocate_aligned(BAND_ROWS, np.uint8),
        allocate_aligned(TABLE_SIZE * BAND_ROWS, lane_type),
        allocate_aligned(BAND_ROWS, lane_type),
        allocate_aligned((history_columns + 1) * (BAND_ROWS + 2 * VECTOR_BYTES), lane_type),
    )


@inline
def count_segments(history: np.ndarray, rows: int) -> int:
    """Return the number of vectors per column. Row i is in lane ``i // segments`` of vector ``i % segments``."""
    return (rows + get_lane_count(history) - 1) // get_lane_count(history)


@inline
def get_stored_score(history: np.ndarray, start: int, segments: int, row: int, gap_extend: int) -> int:
    """Return the score at `row` of the `history` column at offset `start`, with the carried gap applied."""
    lanes, lane = get_lane_count(history), as_signed(np.uint32(row) // np.uint32(segments))
    segment = row - lane * segments
    carried = history[start + segments * lanes + lane] - segment * gap_extend
    return max(history[start + segment * lanes + lane], carried) - get_score_zero(history)


@inline
def _propagate_gaps(carry: Vector, like: np.ndarray, decay: int) -> Vector:
    """Propagate each lane's incoming gap score to the higher lanes by a prefix scan, subtracting `decay` per lane."""
    lanes, zero = get_lane_count(like), splat(like, get_score_zero(like))
    carry = maximum(carry, subtract_scores(shift_lanes_up(carry, zero, 1), splat(like, decay)))
    carry = maximum(carry, subtract_scores(shift_lanes_up(carry, zero, 2), splat(like, 2 * decay)))
    if lanes > 4:
        carry = maximum(carry, subtract_scores(shift_lanes_up(carry, zero, 4), splat(like, 4 * decay)))
    if lanes > 8:
        carry = maximum(carry, subtract_scores(shift_lanes_up(carry, zero, 8), splat(like, 8 * decay)))
    if lanes > 16:
        carry = maximum(carry, subtract_scores(shift_lanes_up(carry, zero, 16), splat(like, 16 * decay)))
    return carry


@kernel
def fill_band(
    rows: np.ndarray,
    columns: np.ndarray,
    costs: KernelScoring,
    left: np.ndarray,
    top: np.ndarray,
    workspace: StripedWorkspace,
    keep_history: bool,
) -> int:
    """Fill the matrix for at most `BAND_ROWS` rows, and return the maximum score.

    With `keep_history`, all columns are stored in ``workspace.history`` and the borders are unchanged. Otherwise `left`
    is overwritten with the right border and, if the band is full, `top` with the bottom border. An empty `left` is
    treated as zeros.
    """
    history, outer_gaps, profile = workspace.history, workspace.outer_gaps, workspace.profile
    lanes, score_offset, segments = get_lane_count(history), get_score_zero(history), count_segments(history, len(rows))
    size, zero = segments * lanes, splat(history, score_offset)
    for offset in range(0, size, lanes):
        store(history, offset, zero)
        store(outer_gaps, offset, zero)
    row = 0
    for lane in range(lanes):
        for offset in range(lane, size, lanes):
            workspace.codes[as_unsigned(offset)] = rows[as_unsigned(row)] if row < len(rows) else PADDING_CODE
            if row < len(left):
                history[offset], outer_gaps[offset] = left[row, 0] + score_offset, left[row, 1] + score_offset
            row += 1
    build_profile(costs, workspace.codes, 0, segments, profile)
    gap_open_cost, gap_extend_cost = splat(history, costs.gap_open + costs.gap_extend), splat(history, costs.gap_extend)
    last_segment_cost = splat(history, (segments - 1) * costs.gap_extend)
    carry = best = zero
    read_offset, step = 0, size + 2 * lanes if keep_history else 0
    for j in range(len(columns)):
        last = maximum(load(history, read_offset + size - lanes), subtract_scores(carry, last_segment_cost))
        diagonal, inner_gap = shift_lanes_up(last, splat(history, top[j, 0] + score_offset), 1), zero
        profile_offset, write_offset = as_signed(columns[j]) * size, read_offset + step
        for segment in range(segments):
            offset = segment * lanes
            cell_score, outer_gap, inner_gap, best = compute_cell(
                diagonal,
                load(profile, profile_offset + offset),
                load(outer_gaps, offset),
                inner_gap,
                best,
                gap_open_cost,
                gap_extend_cost,
            )
            diagonal, carry = (
                maximum(load(history, read_offset + offset), carry),
                subtract_scores(carry, gap_extend_cost),
            )
            store(history, write_offset + offset, cell_score)
            store(outer_gaps, offset, outer_gap)
        carry = _propagate_gaps(
            shift_lanes_up(inner_gap, splat(history, top[j, 1] + score_offset), 1), history, segments * costs.gap_extend
        )
        store(history, write_offset + size, carry)
        store(history, write_offset + size + lanes, best)
        if not keep_history:
            top[j, 0] = extract_last_lane(last) - score_offset
            top[j, 1] = (
                max(extract_last_lane(inner_gap), extract_last_lane(carry) - segments * costs.gap_extend, score_offset)
                - score_offset
            )
        read_offset = write_offset
    for row in range(0 if keep_history else len(left)):
        left[row, 0] = get_stored_score(history, 0, segments, row, costs.gap_extend)
        left[row, 1] = max(outer_gaps[row % segments * lanes + row // segments] - score_offset, 0)
    return reduce_max(best) - score_offset


@inline
def _find_active_columns(top: np.ndarray, remaining_rows: int, best: int, costs: KernelScoring) -> tuple[int, int]:
    """Return the next band's column range in which an alignment could exceed `best` if all later residues matched."""
    first, stop = len(top), 0
    for j in range(len(top)):
        excess = max(top[j, 0], top[j, 1]) + costs.max_score * min(remaining_rows, len(top) - j) - best
        if excess > 0:
            first = min(first, j)
            stop = max(stop, j + 1 + BAND_ROWS + excess // costs.gap_extend if costs.gap_extend else len(top))
    return first, min(stop, len(top))


@kernel
def score_pairs(
    packed: PackedSequences,
    costs: KernelScoring,
    first: np.ndarray,
    second: np.ndarray,
    lower_bounds: np.ndarray,
    border: np.ndarray,
    workspace: StripedWorkspace,
    scores: np.ndarray,
) -> None:
    """Write to `scores` the maximum of each pair's score and its `lower_bounds`. Saturated pairs remain `PENDING`."""
    for pair in range(len(scores)):
        rows, columns = get_codes(packed, first[pair]), get_codes(packed, second[pair])
        if len(rows) < len(columns):
            rows, columns = columns, rows
        top, best, low, high = border[: len(columns)], as_signed(lower_bounds[pair]), 0, 0
        for start in range(0, len(rows), BAND_ROWS):
            for j in range(len(top)):
                if not low <= j < high:
                    top[j, 0] = top[j, 1] = 0
            low, high = (
                _find_active_columns(top, len(rows) - start, best, costs) if len(rows) > BAND_ROWS else (0, len(top))
            )
            if low >= high or best >= get_max_score(workspace.history):
                break
            band = rows[start : start + BAND_ROWS]
            best = max(
                best, fill_band(band, columns[low:high], costs, top[:0], top[low:high], workspace, as_flag(False))
            )
        if best < get_max_score(workspace.history):
            scores[pair] = best
