"""The band around a chain of anchors: for each lane, a range of diagonals in each block of rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from seqclust.runtime.compiler.intrinsics import VECTOR_BYTES
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline
from seqclust.runtime.compiler.simd import allocate_aligned

BLOCK_ROWS = 64
MAX_BAND_WIDTH = 1536
_LEADING_ROWS = 384  # rows aligned before the first anchor
_ANCHOR_OVERLAP_ROWS = 12  # a gap may overlap its adjacent anchors by this many rows

# The columns of `BandWorkspace.lane_states`. In the current block, a lane's band is `WIDTH` diagonals from `LOW`.
# `RESTART_ROW` is the last row at which a block ended with an insignificant score.
ROW, ROW_STOP, LAST_BLOCK, LOW, WIDTH, BEST, BEST_ROW, RESTART_ROW, BEST_RESTART_ROW = range(9)


class BandParameters(NamedTuple):
    """The limits of a banded extension.

    `margin` is the number of diagonals added on each side of the chain, and `end_margin` the number beyond its ends.
    `max_rows` limits the rows of one alignment. A traceback is truncated where its score drops by `inversion_drop`.
    """

    margin: int
    end_margin: int
    x_drop: int
    max_rows: int
    inversion_drop: int = 1 << 40


class Chains(NamedTuple):
    """Chain k ends at anchor ``ends[k]`` and aligns ``queries[k]`` with that anchor's target within ``regions[k]``."""

    anchors: np.ndarray
    previous: np.ndarray
    ends: np.ndarray
    queries: np.ndarray
    regions: np.ndarray


class BandWorkspace(NamedTuple):
    """Scratch arrays.

    `bands` holds the minimum and maximum diagonal by lane and block, and `row_starts` each row's offset in the history.
    """

    codes: np.ndarray
    profile: np.ndarray
    scores: np.ndarray
    gaps: np.ndarray
    score_masks: np.ndarray
    max_scores: np.ndarray
    lane_states: np.ndarray
    bands: np.ndarray
    row_starts: np.ndarray


def allocate_band_workspace(lane_type: DTypeLike, max_length: int) -> BandWorkspace:
    lanes = VECTOR_BYTES // np.dtype(lane_type).itemsize
    scores, gaps, score_masks = (allocate_aligned((MAX_BAND_WIDTH + 1) * lanes, lane_type) for _ in range(3))
    return BandWorkspace(
        allocate_aligned((MAX_BAND_WIDTH + BLOCK_ROWS) * lanes, np.uint8),
        allocate_aligned(16 * (MAX_BAND_WIDTH + BLOCK_ROWS) * lanes, lane_type),
        *(scores, gaps, score_masks, allocate_aligned(2 * lanes, lane_type)),
        np.empty((lanes, 9), np.int64),
        np.empty((lanes, max_length // BLOCK_ROWS + 2, 2), np.int32),
        np.empty(max_length + 1, np.int64),
    )


@inline
def _widen_band(band: np.ndarray, first_row: int, last_row: int, low: int, high: int) -> None:
    for block in range(max(first_row, 0) // BLOCK_ROWS, min(last_row // BLOCK_ROWS + 1, len(band))):
        band[block, 0], band[block, 1] = min(band[block, 0], low), max(band[block, 1], high)


@inline
def plan_band(chains: Chains, chain: int, parameters: BandParameters, band: np.ndarray, state: np.ndarray) -> None:
    """Write the row range of `chain` to `state`, and to `band` its diagonals up to the block after its last anchor."""
    anchors, region = chains.anchors, chains.regions[chain]
    first = last = chains.ends[chain]
    end = anchors[last].row + anchors[last].length
    min_row = max(region[0], end + _LEADING_ROWS - parameters.max_rows)
    while chains.previous[first] >= 0:
        predecessor = anchors[chains.previous[first]]
        if (
            predecessor.row + predecessor.length <= min_row
            or predecessor.row + predecessor.diagonal + predecessor.length <= region[2]
        ):
            break
        first = chains.previous[first]
    state[ROW] = max(
        min_row,
        (anchors[first].row - _LEADING_ROWS) // BLOCK_ROWS * BLOCK_ROWS,
        -anchors[first].diagonal - parameters.end_margin,
    )
    state[ROW_STOP], state[LAST_BLOCK] = min(region[1], state[ROW] + parameters.max_rows), end // BLOCK_ROWS + 1
    state[WIDTH] = state[BEST] = state[LOW] = 0
    state[RESTART_ROW] = state[ROW]
    band = band[: state[LAST_BLOCK] + 1]
    for block in range(state[ROW] // BLOCK_ROWS, len(band)):
        band[block, 0], band[block, 1] = 1 << 30, -(1 << 30)
    a, b = anchors[first], anchors[last]
    _widen_band(band, state[ROW], a.row, a.diagonal - parameters.end_margin, a.diagonal + parameters.end_margin)
    _widen_band(band, end, end + BLOCK_ROWS, b.diagonal - parameters.end_margin, b.diagonal + parameters.end_margin)
    while True:
        b = anchors[last]
        _widen_band(
            band, b.row, b.row + b.length, b.diagonal - parameters.margin // 2, b.diagonal + parameters.margin // 2
        )
        if last == first:
            break
        last = chains.previous[last]
        a = anchors[last]
        # The margin grows with the distance between the anchors, because the path can deviate more.
        margin = min(parameters.margin + max(b.row - a.row - a.length, 0) // 16, 3 * parameters.margin)
        low, high = min(a.diagonal, b.diagonal) - margin, max(a.diagonal, b.diagonal) + margin
        gap_rows = max(a.diagonal - b.diagonal, 0)  # in a tandem repeat the anchors leave no rows for the gap
        _widen_band(
            band,
            min(a.row + a.length, b.row) - _ANCHOR_OVERLAP_ROWS,
            max(a.row + a.length + gap_rows, b.row) + _ANCHOR_OVERLAP_ROWS,
            low,
            high,
        )


@inline
def get_band(workspace: BandWorkspace, lane: int, row: int) -> tuple[int, int]:
    """Return the minimum diagonal and the width of the band of `lane` at `row`."""
    block = as_unsigned(min(row // BLOCK_ROWS, workspace.lane_states[lane, LAST_BLOCK]))
    low = as_signed(workspace.bands[lane, block, 0])
    return low, min(workspace.bands[lane, block, 1] - low + 1, MAX_BAND_WIDTH)
