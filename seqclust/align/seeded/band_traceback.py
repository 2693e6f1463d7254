"""The path of the best alignment in a band: exact from the stored scores, or estimated to the nearest block."""

import numpy as np

from seqclust.align.exact.lanes import get_score_zero
from seqclust.align.exact.recurrence import KernelScoring
from seqclust.align.exact.traceback import COLUMN_ONLY, ROW_ONLY, PathRecord
from seqclust.align.seeded.band import (
    BEST,
    BEST_RESTART_ROW,
    BEST_ROW,
    BLOCK_ROWS,
    MAX_BAND_WIDTH,
    ROW,
    BandWorkspace,
    get_band,
)
from seqclust.runtime.compiler.jit import as_unsigned, inline
from seqclust.runtime.compiler.simd import get_lane_count


@inline
def _get_cell_score(workspace: BandWorkspace, history: np.ndarray, lane: int, row: int, diagonal: int) -> int:
    if row < workspace.lane_states[lane, ROW]:
        return 0
    low, width = get_band(workspace, lane, row)
    if not 0 <= diagonal - low < width:
        return 0
    return history[
        as_unsigned(workspace.row_starts[as_unsigned(row)] + (diagonal - low) * get_lane_count(history) + lane)
    ] - get_score_zero(history)


@inline
def trace_band(
    rows: np.ndarray,
    columns: np.ndarray,
    costs: KernelScoring,
    workspace: BandWorkspace,
    history: np.ndarray,
    lane: int,
    inversion_drop: int,
    max_stride: int,
    path: PathRecord,
) -> bool:
    """Trace back from the first maximum cell of `lane` into `path`.

    Returns False if the score dropped by more than `inversion_drop`. `path` then holds the part after the drop.
    """
    best, row, band_index = workspace.lane_states[lane, BEST], workspace.lane_states[lane, BEST_ROW], 0
    low, width = get_band(workspace, lane, row)
    while _get_cell_score(workspace, history, lane, row, low + band_index) != best:
        row, band_index = (row, band_index + 1) if band_index + 1 < width else (row + 1, 0)
    score, diagonal, stride, length, identical, gaps, last_gap = best, low + band_index, max_stride, 0, 0, 0, 0
    masked_rows = masked_columns = both_unknown = 0
    path.score, path.row_stop, path.column_stop = 0, row + 1, row + diagonal + 1
    while score > 0:
        # Most intervals have no gap, which one history lookup verifies. If it fails, the stride is halved.
        steps, remaining, match_count, code_bits = 0, score, 0, 0
        max_steps = min(stride, row + 1 - workspace.lane_states[lane, ROW], row + diagonal + 1)
        while steps < max_steps and remaining > 0:
            a, b = rows[as_unsigned(row - steps)], columns[as_unsigned(row + diagonal - steps)]
            remaining, match_count, steps = remaining - costs.matrix[a, b], match_count + (a == b), steps + 1
            code_bits |= a | b  # below the wildcard unless a residue is ambiguous
        if _get_cell_score(workspace, history, lane, row - steps, diagonal) == remaining:
            for offset in range(steps if code_bits >= costs.wildcard else 0):
                is_row_unknown = rows[as_unsigned(row - offset)] == costs.wildcard
                is_column_unknown = columns[as_unsigned(row + diagonal - offset)] == costs.wildcard
                masked_rows += is_column_unknown > is_row_unknown
                masked_columns += is_row_unknown > is_column_unknown
                both_unknown += is_row_unknown & is_column_unknown
                match_count -= is_row_unknown & is_column_unknown
            score, row, length, identical, last_gap = remaining, row - steps, length + steps, identical + match_count, 0
            stride = min(2 * stride, max_stride)
        elif steps > 1:
            stride = steps // 2
        else:
            gap, score = 0, score + costs.gap_open
            for k in range(1, row + MAX_BAND_WIDTH):
                score, length = score + costs.gap_extend, length + 1
                if _get_cell_score(workspace, history, lane, row - k, diagonal + k) == score:
                    row, diagonal, gap = row - k, diagonal + k, ROW_ONLY
                    break
                if _get_cell_score(workspace, history, lane, row, diagonal - k) == score:
                    diagonal, gap = diagonal - k, COLUMN_ONLY
                    break
            gaps, last_gap = gaps + (gap != last_gap), gap
        if best - score > path.score:
            path.score, path.row_start, path.column_start = best - score, row + 1, row + diagonal + 1
            path.length, path.identical, path.gaps = length, identical, gaps
            path.masked_rows, path.masked_columns, path.both_unknown = masked_rows, masked_columns, both_unknown
        elif best - score < path.score - inversion_drop:
            return False
    return True


@inline
def estimate_path_bounds(workspace: BandWorkspace, lane: int, path: PathRecord) -> None:
    """Set the row and column ranges of `path` to those of the best alignment, to the nearest block."""
    state = workspace.lane_states[lane]
    path.row_start, path.row_stop = state[BEST_RESTART_ROW], (state[BEST_ROW] // BLOCK_ROWS + 1) * BLOCK_ROWS
    (first_low, first_width) = get_band(workspace, lane, state[BEST_RESTART_ROW])
    (last_low, last_width) = get_band(workspace, lane, state[BEST_ROW])
    path.column_start = path.row_start + first_low + first_width // 2
    path.column_stop = path.row_stop + last_low + last_width // 2
