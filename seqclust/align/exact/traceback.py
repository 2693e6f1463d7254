"""Alignment traceback in memory that is linear in the sequence lengths.

A block of at most `BAND_ROWS` by `BAND_ROWS` cells stores all its scores and is traced directly. A larger rectangle
stores only the borders of a grid, and the blocks on the path are recomputed (FastLSA; Driga et al. 2006). The alignment
ends at the first maximum cell. The traceback prefers a substitution to a gap, and then the shortest gap.
"""

from typing import Any

import numpy as np

from seqclust.align.exact.lanes import get_score_zero
from seqclust.align.exact.recurrence import KernelScoring, PackedSequences, get_codes
from seqclust.align.exact.striped import BAND_ROWS, StripedWorkspace, count_segments, fill_band, get_stored_score
from seqclust.runtime.compiler.jit import as_flag, as_signed, inline, kernel
from seqclust.runtime.compiler.simd import get_lane_count, load, reduce_max

# The alignment covers rows row_start:row_stop and columns column_start:column_stop, in `length` steps. During the
# traceback, the starts are the current cell, `remaining` is the score of the untraced prefix, and `gap` is the type of
# the open gap, or 0. `gaps` counts gap openings.
# The last three fields count the substitutions in which only the column, only the row, or both are N or X.
PATH_DTYPE = np.dtype(
    [
        (name, np.int32)
        for name in (
            *("score", "row_start", "row_stop", "column_start", "column_stop"),
            *("length", "identical", "gaps", "remaining", "gap"),
            *("masked_rows", "masked_columns", "both_unknown"),
        )
    ]
)
PathRecord = Any  # one record of PATH_DTYPE

IDENTICAL, DIFFERENT, ROW_ONLY, COLUMN_ONLY = b"=XID"
_GRID_SIZE = 8


@inline
def _get_cell_score(history: np.ndarray, segments: int, row: int, column: int, costs: KernelScoring) -> int:
    return get_stored_score(
        history, (column + 1) * (segments + 2) * get_lane_count(history), segments, row, costs.gap_extend
    )


@inline
def _find_end(history: np.ndarray, segments: int, best: int, costs: KernelScoring) -> tuple[int, int]:
    """Return the row and column of the first cell, in column-major order, whose score is `best`."""
    lanes, row, column = get_lane_count(history), 0, 0
    while reduce_max(load(history, ((column + 2) * (segments + 2) - 1) * lanes)) - get_score_zero(history) < best:
        column += 1
    while _get_cell_score(history, segments, row, column, costs) != best:
        row += 1
    return row, column


@inline
def _find_gap_direction(
    history: np.ndarray, segments: int, i: int, j: int, score: int, costs: KernelScoring, top: np.ndarray
) -> int:
    """Return `ROW_ONLY` or `COLUMN_ONLY` for the shortest gap that yields `score` at cell (`i`, `j`)."""
    for k in range(1, max(i, j) + 2):
        source = score + costs.gap_open + k * costs.gap_extend
        if k <= i and _get_cell_score(history, segments, i - k, j, costs) == source:
            return ROW_ONLY
        if k <= j and _get_cell_score(history, segments, i, j - k, costs) == source:
            return COLUMN_ONLY
        if k == i + 1 and top[j, 1] - i * costs.gap_extend == score:
            return ROW_ONLY
    return COLUMN_ONLY  # the gap enters through the left border


@kernel
def trace_block(
    rows: np.ndarray,
    columns: np.ndarray,
    row_offset: int,
    column_offset: int,
    costs: KernelScoring,
    left: np.ndarray,
    top: np.ndarray,
    workspace: StripedWorkspace,
    path: PathRecord,
    steps: np.ndarray,
) -> None:
    """Fill a block and extend `path` backwards through it. An empty `path` starts at the block's maximum cell."""
    best = fill_band(rows, columns, costs, left, top, workspace, as_flag(True))
    history, segments = workspace.history, count_segments(workspace.history, len(rows))
    if path.score == 0 and best > 0:
        i, j = _find_end(history, segments, best, costs)
        path.score = path.remaining = best
        path.row_start = path.row_stop = row_offset + i + 1
        path.column_start = path.column_stop = column_offset + j + 1
    i, j = path.row_start - 1 - row_offset, path.column_start - 1 - column_offset
    score, gap = as_signed(path.remaining), as_signed(path.gap)
    while score > 0 and i >= 0 and j >= 0:
        if gap and _get_cell_score(history, segments, i, j, costs) == score + costs.gap_open:
            score, gap = score + costs.gap_open, 0
        if not gap:
            diagonal_score = as_signed(top[j, 0])
            if i > 0:
                diagonal_score = _get_cell_score(history, segments, i - 1, j - 1, costs) if j > 0 else left[i - 1, 0]
            if diagonal_score + costs.matrix[rows[i], columns[j]] == score:
                is_identical = rows[i] == columns[j] and rows[i] != costs.wildcard
                steps[path.length] = IDENTICAL if is_identical else DIFFERENT
                path.identical += is_identical
                if not is_identical:
                    path.masked_rows += (rows[i] != costs.wildcard) & (columns[j] == costs.wildcard)
                    path.masked_columns += (rows[i] == costs.wildcard) & (columns[j] != costs.wildcard)
                    path.both_unknown += rows[i] == columns[j]
                score, i, j = diagonal_score, i - 1, j - 1
            else:
                gap = _find_gap_direction(history, segments, i, j, score, costs, top)
                path.gaps += path.length == 0 or steps[path.length - 1] != gap
        if gap:
            steps[path.length] = gap
            score, i, j = score + costs.gap_extend, i - (gap == ROW_ONLY), j - (gap == COLUMN_ONLY)
        path.length += 1
    path.row_start, path.column_start = row_offset + i + 1, column_offset + j + 1
    path.remaining, path.gap = score, gap


@kernel
def trace_short_pairs(
    packed: PackedSequences,
    costs: KernelScoring,
    first: np.ndarray,
    second: np.ndarray,
    zeros: np.ndarray,
    workspace: StripedWorkspace,
    paths: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Write to `paths` the alignments of pairs that each fit in one block. `zeros` is a zero border of `BAND_ROWS`."""
    for pair in range(len(paths)):
        rows, columns = get_codes(packed, first[pair]), get_codes(packed, second[pair])
        trace_block(rows, columns, as_signed(0), as_signed(0), costs, zeros, zeros, workspace, paths[pair], steps)


def trace_alignment(
    rows: np.ndarray, columns: np.ndarray, costs: KernelScoring, workspace: StripedWorkspace
) -> tuple[PathRecord, bytes]:
    """Return the path and the steps of the optimal local alignment of two sequences of any length."""
    path, steps = np.zeros(1, PATH_DTYPE)[0], np.empty(len(rows) + len(columns), np.uint8)

    def trace_rectangle(row: int, column: int, left: np.ndarray, top: np.ndarray) -> None:
        if len(left) <= BAND_ROWS and len(top) <= BAND_ROWS:
            trace_block(
                rows[row : row + len(left)],
                columns[column : column + len(top)],
                row,
                column,
                costs,
                left,
                top,
                workspace,
                path,
                steps,
            )
            return
        height, width = (-(-len(border) // (_GRID_SIZE * BAND_ROWS)) * BAND_ROWS for border in (left, top))
        borders, best, best_block = {}, 0, (0, 0)
        for i in range(0, len(left), height):
            for j in range(0, len(top), width):
                block_left, block_top = left[i : i + height], top[j : j + width]
                borders[i, j] = block_left.copy(), block_top.copy()
                block_rows, block_columns = rows[row + i :][: len(block_left)], columns[column + j :][: len(block_top)]
                for start in range(0, len(block_left), BAND_ROWS):
                    band = slice(start, start + BAND_ROWS)
                    score = fill_band(
                        block_rows[band], block_columns, costs, block_left[band], block_top, workspace, False
                    )
                    best, best_block = max((best, best_block), (score, (i, j)), key=lambda candidate: candidate[0])
        if path["score"] == 0:
            trace_rectangle(row + best_block[0], column + best_block[1], *borders[best_block])
        while path["remaining"] > 0 and path["row_start"] > row and path["column_start"] > column:
            row_count, column_count = int(path["row_start"]) - row, int(path["column_start"]) - column
            i, j = (row_count - 1) // height * height, (column_count - 1) // width * width
            trace_rectangle(
                row + i, column + j, borders[i, j][0][: row_count - i], borders[i, j][1][: column_count - j]
            )

    trace_rectangle(0, 0, np.zeros((len(rows), 2), np.int32), np.zeros((len(columns), 2), np.int32))
    return path, steps[: path["length"]][::-1].tobytes()
