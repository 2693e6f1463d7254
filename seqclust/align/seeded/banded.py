"""Gapped X-drop extension in a band that follows a chain of anchors, with one pair in each lane.

Rows are processed in blocks, and each lane has its own range of diagonals in each block. After its last anchor, a lane
continues until its score is `x_drop` below its maximum. Cells outside a lane's band are masked, so its result is
independent of the other lanes. Every score is that of a valid alignment, so none exceeds the exact score.
"""

import numpy as np

from seqclust.align.exact.lanes import get_max_score, get_score_zero, lookup_scores
from seqclust.align.exact.recurrence import PADDING_CODE, KernelScoring, PackedSequences, compute_cell, get_codes
from seqclust.align.seeded.band import (
    BEST,
    BEST_RESTART_ROW,
    BEST_ROW,
    BLOCK_ROWS,
    LAST_BLOCK,
    LOW,
    RESTART_ROW,
    ROW,
    ROW_STOP,
    WIDTH,
    BandParameters,
    BandWorkspace,
    Chains,
    get_band,
    plan_band,
)
from seqclust.align.seeded.band_traceback import estimate_path_bounds, trace_band
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import get_lane_count, load, maximum, minimum, splat, store


@inline
def _shift_band(workspace: BandWorkspace, lane: int, low: int, width: int) -> None:
    """Move the last row of `lane` to the band of `width` diagonals from `low`. Cells outside the band get score 0."""
    state, lanes, zero = workspace.lane_states[lane], get_lane_count(workspace.scores), get_score_zero(workspace.scores)
    shift, old_width = low - state[LOW], state[WIDTH]
    max_width = max(old_width, width)
    for step in range(max_width if shift else 0):
        k = step if shift > 0 else max_width - 1 - step
        destination, source, is_in_old_band = (
            as_unsigned(k * lanes + lane),
            as_unsigned((k + shift) * lanes + lane),
            0 <= k + shift < old_width,
        )
        workspace.scores[destination] = workspace.scores[source] if is_in_old_band else zero
        workspace.gaps[destination] = workspace.gaps[source] if is_in_old_band else zero
    for k in range(min(old_width, width), max_width):
        offset = as_unsigned(k * lanes + lane)
        workspace.score_masks[offset] = zero + get_max_score(workspace.scores) * (k < width)
        if k >= width or not shift:
            workspace.scores[offset] = workspace.gaps[offset] = zero
    state[LOW], state[WIDTH] = low, width


@inline
def _fill_block(
    rows: np.ndarray, width: int, costs: KernelScoring, workspace: BandWorkspace, history: np.ndarray
) -> None:
    """Fill one block, and write to ``workspace.max_scores`` the maxima of the block and then those of its last row."""
    profile, scores, gaps, score_masks = workspace.profile, workspace.scores, workspace.gaps, workspace.score_masks
    lanes, zero = get_lane_count(scores), splat(scores, get_score_zero(scores))
    size, profiled_symbols = (len(rows) + width) * lanes, 0
    gap_open_cost, gap_extend_cost = splat(scores, costs.gap_open + costs.gap_extend), splat(scores, costs.gap_extend)
    best = last_row = zero
    for row in range(len(rows)):
        symbol, inner_gap = as_signed(rows[row]), zero
        if not profiled_symbols >> symbol & 1:
            profiled_symbols |= 1 << symbol
            for offset in range(0, size, lanes):
                store(
                    profile,
                    symbol * size + offset,
                    lookup_scores(costs.table, symbol, workspace.codes, offset, profile),
                )
        for k in range(width):
            offset = k * lanes
            score_mask, score = load(score_masks, offset), load(profile, symbol * size + row * lanes + offset)
            diagonal, outer_gap = minimum(load(scores, offset), score_mask), load(gaps, offset + lanes)
            cell_score, next_outer_gap, inner_gap, best = compute_cell(
                diagonal, minimum(score, score_mask), outer_gap, inner_gap, best, gap_open_cost, gap_extend_cost
            )
            store(scores, offset, cell_score)
            store(gaps, offset, next_outer_gap)
            if len(history):
                store(history, row * width * lanes + offset, cell_score)
    for offset in range(0, width * lanes, lanes):
        last_row = maximum(last_row, minimum(load(scores, offset), load(score_masks, offset)))
    store(workspace.max_scores, 0, best)
    store(workspace.max_scores, lanes, last_row)


@inline
def _find_block_end(workspace: BandWorkspace, used_lanes: int, row: int) -> int:
    """Return the end of the block from `row`, truncated where a lane starts or stops, or `row` if all are finished."""
    stop, start, is_running = (row // BLOCK_ROWS + 1) * BLOCK_ROWS, 1 << 40, False
    for lane in range(used_lanes):
        state = workspace.lane_states[lane]
        if state[ROW] > row and state[ROW_STOP] > state[ROW]:
            start = min(start, state[ROW])
        elif state[ROW] <= row < state[ROW_STOP]:
            stop, is_running = min(stop, state[ROW_STOP]), True
    return min(stop, start) if is_running else start if start < 1 << 40 else row


@inline
def _prepare_lanes(
    packed: PackedSequences, chains: Chains, first: int, used_lanes: int, row: int, stop: int, workspace: BandWorkspace
) -> int:
    """Shift each lane's band to the block from `row`, interleave the targets, and return the maximum band width."""
    lanes, max_width = get_lane_count(workspace.scores), 0
    for lane in range(used_lanes):
        state = workspace.lane_states[lane]
        low, width = get_band(workspace, lane, row) if state[ROW] <= row < state[ROW_STOP] else (state[LOW], 0)
        _shift_band(workspace, lane, low, width)
        max_width = max(max_width, width)
    for offset in range((stop - row + max_width) * lanes if max_width else 0):
        workspace.codes[as_unsigned(offset)] = PADDING_CODE
    for lane in range(used_lanes):
        state, region = workspace.lane_states[lane], chains.regions[first + lane]
        if state[WIDTH]:
            target, column = get_codes(packed, chains.anchors[chains.ends[first + lane]].target), row + state[LOW]
            for j in range(max(column, region[2]), min(column + stop - row + state[WIDTH], region[3])):
                workspace.codes[as_unsigned((j - column) * lanes + lane)] = target[as_unsigned(j)]
    return max_width


@kernel
def extend_chains(
    packed: PackedSequences,
    costs: KernelScoring,
    chains: Chains,
    parameters: BandParameters,
    workspace: BandWorkspace,
    history: np.ndarray,
    paths: np.ndarray,
    first: int,
) -> int:
    """Score the chains from index `first` on, which must be grouped by query. Trace them if `history` is not empty.

    Returns the index of the first unfinished chain, which is below ``len(paths)`` if `history` is too small.
    """
    lanes, zero = get_lane_count(workspace.scores), get_score_zero(workspace.scores)
    for offset in range(len(workspace.scores)):
        workspace.scores[offset] = workspace.gaps[offset] = workspace.score_masks[offset] = zero
    while first < len(paths):
        rows, used_lanes = get_codes(packed, chains.queries[first]), 0
        while (
            used_lanes < lanes
            and first + used_lanes < len(paths)
            and chains.queries[first + used_lanes] == chains.queries[first]
        ):
            plan_band(
                chains, first + used_lanes, parameters, workspace.bands[used_lanes], workspace.lane_states[used_lanes]
            )
            if abs(workspace.lane_states[used_lanes, ROW] - workspace.lane_states[0, ROW]) > parameters.max_rows:
                break
            used_lanes += 1
        row, stop, history_size = 0, _find_block_end(workspace, used_lanes, 0), 0
        while stop > row:
            width = _prepare_lanes(packed, chains, first, used_lanes, row, stop, workspace)
            if width and len(history):
                for block_row in range(row, stop):
                    workspace.row_starts[block_row], history_size = history_size, history_size + width * lanes
                if history_size > len(history):
                    return first
            if width:
                _fill_block(
                    rows[row:stop],
                    width,
                    costs,
                    workspace,
                    history[workspace.row_starts[row] : history_size] if len(history) else history,
                )
            for lane in range(used_lanes if width else 0):
                state = workspace.lane_states[lane]
                if workspace.max_scores[lane] - zero > state[BEST]:
                    state[BEST], state[BEST_RESTART_ROW] = workspace.max_scores[lane] - zero, state[RESTART_ROW]
                    state[BEST_ROW] = row
                if state[WIDTH] and stop % BLOCK_ROWS == 0:
                    last_row_score = workspace.max_scores[lanes + lane] - zero
                    if last_row_score <= parameters.x_drop // 8:
                        state[RESTART_ROW] = stop
                    if stop // BLOCK_ROWS > state[LAST_BLOCK] and (
                        state[RESTART_ROW] == stop or last_row_score <= state[BEST] - parameters.x_drop
                    ):
                        state[ROW_STOP] = stop
            row, stop = stop, _find_block_end(workspace, used_lanes, stop)
        for lane in range(used_lanes):
            _shift_band(workspace, lane, workspace.lane_states[lane, LOW], 0)
            path = paths[first + lane]
            path.score = workspace.lane_states[lane, BEST]
            if path.score:
                estimate_path_bounds(workspace, lane, path)
            target, stride = get_codes(packed, chains.anchors[chains.ends[first + lane]].target), BLOCK_ROWS
            while len(history) and path.score and stride:  # a truncated traceback is repeated with stride 1
                stride = (
                    0
                    if trace_band(
                        rows, target, costs, workspace, history, lane, parameters.inversion_drop, stride, path
                    )
                    else stride // BLOCK_ROWS
                )
        first += used_lanes
    return first
