"""Collinear chaining of each pair's anchors, as in minimap2 (Li 2018). The best chain determines the band."""

import numpy as np

from seqclust.align.exact.recurrence import KernelScoring
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel

_MAX_PREDECESSORS = 24
_MAX_LINK_ROWS = 4096
_MAX_DIAGONAL_SHIFT = 1000
NO_LINK = -(1 << 40)


@inline
def _score_link(anchors: np.ndarray, predecessor: int, successor: int, costs: KernelScoring) -> int:
    """Return the score of linking two anchors, excluding the score of `successor`, in units of 1/32, or `NO_LINK`."""
    a, b = anchors[as_unsigned(predecessor)], anchors[as_unsigned(successor)]
    rows, diagonal_shift = b.row - a.row, b.diagonal - a.diagonal
    step = min(rows, rows + diagonal_shift)
    if (
        a.minus != b.minus
        or a.length == 0
        or step <= 0
        or rows > _MAX_LINK_ROWS
        or abs(diagonal_shift) > _MAX_DIAGONAL_SHIFT
    ):
        return NO_LINK
    overlap = min(max(a.length - step, 0), b.length)
    # Anchors account for only part of the alignment score, so gap costs are weighted by 1/4.
    gap = costs.gap_open + abs(diagonal_shift) * costs.gap_extend if diagonal_shift else 0
    return -32 * overlap * costs.max_score - 8 * gap - step * costs.max_score // 2


@kernel
def find_best_chains(
    anchors: np.ndarray, bounds: np.ndarray, costs: KernelScoring, previous: np.ndarray, chain_scores: np.ndarray
) -> np.ndarray:
    """Return the last anchor of the best chain in each range of `bounds`, or -1. Anchors of length 0 are skipped."""
    ends = np.empty(len(bounds), np.int64)
    for pair in range(len(bounds)):
        best = -1
        for successor in range(bounds[pair, 0], bounds[pair, 1]):
            if anchors[successor].length == 0:
                continue
            gain, best_predecessor = 0, -1
            if best >= 0 and chain_scores[best] + _score_link(anchors, best, successor, costs) > 0:
                gain, best_predecessor = chain_scores[best] + _score_link(anchors, best, successor, costs), best
            if best_predecessor < 0 or anchors[best_predecessor].diagonal != anchors[successor].diagonal:
                for predecessor in range(successor - 1, max(successor - _MAX_PREDECESSORS, bounds[pair, 0]) - 1, -1):
                    if (
                        chain_scores[predecessor] > gain
                        and chain_scores[predecessor] + _score_link(anchors, predecessor, successor, costs) > gain
                    ):
                        gain, best_predecessor = (
                            chain_scores[predecessor] + _score_link(anchors, predecessor, successor, costs),
                            predecessor,
                        )
            previous[successor], chain_scores[successor] = (
                best_predecessor,
                gain + 32 * anchors[successor].length * costs.max_score,
            )
            if best < 0 or chain_scores[successor] > chain_scores[best]:
                best = successor
        ends[pair] = best
    return ends


@kernel
def find_uncovered_regions(
    anchors: np.ndarray, ends: np.ndarray, sizes: np.ndarray, segments: np.ndarray, segment_bounds: np.ndarray
) -> np.ndarray:
    """Return the region around each chain's last anchor that no earlier segment of its pair covers.

    `sizes` holds each pair's row and column counts. Segments and regions are (row, row stop, column, column stop).
    """
    regions = np.empty((len(ends), 4), np.int64)
    for pair in range(len(ends)):
        anchor, region = anchors[ends[pair]], regions[pair]
        row = anchor.row + anchor.length // 2
        region[0], region[1], region[2], region[3] = 0, sizes[pair, 0], 0, sizes[pair, 1]
        for segment in segments[segment_bounds[pair, 0] : segment_bounds[pair, 1]]:
            low, high = (
                (sizes[pair, 0] - segment[1], sizes[pair, 0] - segment[0]) if anchor.minus else (segment[0], segment[1])
            )
            for side, start, stop, middle in ((0, low, high, row), (2, segment[2], segment[3], row + anchor.diagonal)):
                if stop <= middle:
                    region[side] = max(region[side], stop)
                else:
                    region[side + 1] = min(region[side + 1], start)
    return regions


@kernel
def classify_anchors(
    anchors: np.ndarray, bounds: np.ndarray, ends: np.ndarray, row_counts: np.ndarray, paths: np.ndarray
) -> np.ndarray:
    """Return two counts for each pair's path.

    The first is the number of anchors outside both its rows and its columns. The second is the maximum number of bases
    inside the path that anchors cover on one diagonal of the opposite strand, which indicates an inversion.
    """
    counts = np.zeros((2, len(ends)), np.int64)
    for pair in range(len(ends)):
        path, covered_length, diagonal = paths[pair], 0, 0
        for index in range(bounds[pair, 0], bounds[pair, 1]):
            anchor = anchors[index]
            row, is_inverted = anchor.row + anchor.length // 2, anchor.minus != anchors[ends[pair]].minus
            in_rows = path.row_start <= (row_counts[pair] - 1 - row if is_inverted else row) < path.row_stop
            in_columns = path.column_start <= row + anchor.diagonal < path.column_stop
            counts[0, pair] += not (in_rows or in_columns)
            if in_rows and in_columns and is_inverted:
                covered_length, diagonal = (
                    anchor.length + covered_length * (anchor.diagonal == diagonal),
                    anchor.diagonal,
                )
                counts[1, pair] = max(counts[1, pair], covered_length)
    return counts


@kernel
def invalidate_anchors(
    anchors: np.ndarray,
    bounds: np.ndarray,
    ends: np.ndarray,
    previous: np.ndarray,
    regions: np.ndarray,
    row_counts: np.ndarray,
    segments: np.ndarray,
) -> None:
    """Set to 0 the length of the anchors in each pair's new segment or, if that is empty, of the failed chain."""
    for pair in range(len(ends)):
        segment, link = segments[pair], ends[pair]
        for index in range(bounds[pair, 0], bounds[pair, 1]):
            anchor = anchors[index]
            row = anchor.row + anchor.length // 2
            plus_row = row_counts[pair] - 1 - row if anchor.minus else row
            if segment[0] <= plus_row < segment[1] or segment[2] <= row + anchor.diagonal < segment[3]:
                anchor.length = 0
        while segment[0] == segment[1] and link >= 0 and (link == ends[pair] or anchors[link].row >= regions[pair, 0]):
            anchors[link].length = 0
            link = previous[link]
