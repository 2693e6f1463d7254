"""Distances from one point to a block of points, the inner loop of most methods on coordinates.

A block stores one point in each column, so loops are vectorised across points whatever the number of coordinates.
"""

import numpy as np

from seqclust.model.arrays import as_read_only
from seqclust.numeric.parallel import BLOCK_SIZE, map_row_tiles
from seqclust.runtime.compiler.jit import as_unsigned, inline, inline_fastmath, kernel

NORM_L2_SQUARED, NORM_L1, NORM_MAX = range(3)  # reductions over coordinate differences
_COLUMNS_PER_CHUNK = 96  # a much larger block exceeds the cache


@inline
def accumulate_difference(total: float, difference: float, norm_kind: int) -> float:
    if norm_kind == NORM_L2_SQUARED:
        return total + difference * difference
    magnitude = abs(difference)
    return total + magnitude if norm_kind == NORM_L1 else magnitude if magnitude > total else total


@inline_fastmath
def compute_squared_distance(points: np.ndarray, i: int, centers: np.ndarray, center: int) -> float:
    total = 0.0
    for j in range(points.shape[1]):
        total += (points[as_unsigned(i), j] - centers[as_unsigned(center), j]) ** 2
    return total


@inline
def load_block(points: np.ndarray, start: int, block: np.ndarray) -> int:
    """Copy the rows of `points` from `start` into the columns of `block`, and return their number."""
    size = min(BLOCK_SIZE, len(points) - start)
    for b in range(size):
        for j in range(points.shape[1]):
            block[j, b] = points[as_unsigned(start + b), j]
    return size


@inline
def compute_block_squared_distances(
    points: np.ndarray, row: int, block: np.ndarray, size: int, out: np.ndarray
) -> None:
    """Write the squared distances from ``points[row]`` to `out`. Unrolling over coordinates saves loads and stores."""
    column_count, row = points.shape[1], as_unsigned(row)
    column = min(column_count, 2 - column_count % 2)
    p, q, last = points[row, 0], points[row, column - 1], as_unsigned(column - 1)
    if column == 1:
        for b in range(size):
            out[b] = (block[0, b] - p) ** 2
    else:
        for b in range(size):
            out[b] = (block[0, b] - p) ** 2 + (block[last, b] - q) ** 2
    while column + 4 <= column_count:
        j0, j1, j2, j3 = as_unsigned(column), as_unsigned(column + 1), as_unsigned(column + 2), as_unsigned(column + 3)
        p, q, r, s = points[row, j0], points[row, j1], points[row, j2], points[row, j3]
        for b in range(size):
            partial_sum = out[b] + (block[j0, b] - p) ** 2 + (block[j1, b] - q) ** 2
            out[b] = partial_sum + (block[j2, b] - r) ** 2 + (block[j3, b] - s) ** 2
        column += 4
    if column < column_count:
        j0, j1 = as_unsigned(column), as_unsigned(column + 1)
        p, q = points[row, j0], points[row, j1]
        for b in range(size):
            out[b] = out[b] + (block[j0, b] - p) ** 2 + (block[j1, b] - q) ** 2


@inline
def _compute_block_norms(
    points: np.ndarray, row: int, block: np.ndarray, size: int, norm_kind: int, out: np.ndarray
) -> None:
    """Write the L1 or maximum norms of the differences from ``points[row]`` to `out`."""
    unrolled_stop = points.shape[1] // 4 * 4
    for b in range(size):
        out[b] = 0
    for j in range(0, unrolled_stop, 4):
        j0, j1, j2, j3 = as_unsigned(j), as_unsigned(j + 1), as_unsigned(j + 2), as_unsigned(j + 3)
        p, q, r, s = points[row, j0], points[row, j1], points[row, j2], points[row, j3]
        for b in range(size if norm_kind == NORM_L1 else 0):
            partial_sum = out[b] + abs(block[j0, b] - p) + abs(block[j1, b] - q)
            out[b] = partial_sum + abs(block[j2, b] - r) + abs(block[j3, b] - s)
        for b in range(size if norm_kind == NORM_MAX else 0):
            partial_sum = accumulate_difference(
                accumulate_difference(out[b], block[j0, b] - p, NORM_MAX), block[j1, b] - q, NORM_MAX
            )
            out[b] = accumulate_difference(
                accumulate_difference(partial_sum, block[j2, b] - r, NORM_MAX), block[j3, b] - s, NORM_MAX
            )
    for j in range(unrolled_stop, points.shape[1]):
        coordinate = points[row, j]
        for b in range(size):
            out[b] = accumulate_difference(out[b], block[as_unsigned(j), b] - coordinate, norm_kind)


@kernel
def _fill_pairwise_norms(points: np.ndarray, others: np.ndarray, norm_kind: int, out: np.ndarray) -> None:
    block, norms = np.empty((points.shape[1], BLOCK_SIZE)), np.empty(BLOCK_SIZE)
    for start in range(0, len(others), BLOCK_SIZE):
        size = load_block(others, start, block)
        for i in range(len(points)):
            if norm_kind == NORM_L2_SQUARED:
                compute_block_squared_distances(points, i, block, size, norms)
            else:
                _compute_block_norms(points, i, block, size, norm_kind, norms)
            for b in range(size):
                out[i, as_unsigned(start + b)] = norms[b]


def compute_pairwise_norms(points: np.ndarray, others: np.ndarray, norm_kind: int = NORM_L2_SQUARED) -> np.ndarray:
    """Return the distances from `points` (rows) to `others` (columns) under `norm_kind`, by default squared L2."""
    out = np.empty((len(points), len(others)))
    _fill_pairwise_norms(
        as_read_only(points[:, :_COLUMNS_PER_CHUNK]), as_read_only(others[:, :_COLUMNS_PER_CHUNK]), norm_kind, out
    )
    for columns in (
        slice(start, start + _COLUMNS_PER_CHUNK)
        for start in range(_COLUMNS_PER_CHUNK, points.shape[1], _COLUMNS_PER_CHUNK)
    ):
        accumulate = np.maximum if norm_kind == NORM_MAX else np.add
        accumulate(out, compute_pairwise_norms(points[:, columns], others[:, columns], norm_kind), out=out)
    return out


@inline
def find_two_nearest_in_block(
    centers: np.ndarray, block: np.ndarray, size: int, squares: np.ndarray, min_squares: np.ndarray, nearest: np.ndarray
) -> None:
    """Set `nearest` to each point's nearest centre, and `min_squares` to the squared distances of the two nearest."""
    for b in range(size):
        min_squares[0, b], min_squares[1, b], nearest[b] = np.inf, np.inf, 0
    for center in range(len(centers)):
        compute_block_squared_distances(centers, center, block, size, squares)
        for b in range(size):
            square, best, second, current_center = squares[b], min_squares[0, b], min_squares[1, b], nearest[b]
            is_nearer = square < best
            runner_up = best if is_nearer else square
            min_squares[0, b] = square if is_nearer else best
            min_squares[1, b] = runner_up if runner_up < second else second
            nearest[b] = current_center ^ (
                (current_center ^ center) & -np.int64(is_nearer)
            )  # a select here becomes a slow masked store


@kernel
def _fill_nearest(
    points: np.ndarray, centers: np.ndarray, labels: np.ndarray, nearest_squares: np.ndarray, second_squares: np.ndarray
) -> None:
    block, squares = np.empty((points.shape[1], BLOCK_SIZE)), np.empty(BLOCK_SIZE)
    min_squares, nearest = np.empty((2, BLOCK_SIZE)), np.empty(BLOCK_SIZE, np.int64)
    for start in range(0, len(points), BLOCK_SIZE):
        size = load_block(points, start, block)
        find_two_nearest_in_block(centers, block, size, squares, min_squares, nearest)
        for b in range(size):
            labels[start + b], nearest_squares[start + b], second_squares[start + b] = (
                nearest[b],
                min_squares[0, b],
                min_squares[1, b],
            )


def find_nearest_centers(
    points: np.ndarray, centers: np.ndarray, threads: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each point's nearest centre, and its squared distances to the nearest and second-nearest centres."""
    labels, nearest_squares, second_squares = (
        np.empty(len(points), np.int64),
        np.empty(len(points)),
        np.empty(len(points)),
    )
    points, centers = as_read_only(points), as_read_only(centers)

    def fill_rows(rows: slice) -> None:
        _fill_nearest(points[rows], centers, labels[rows], nearest_squares[rows], second_squares[rows])

    map_row_tiles(fill_rows, len(points), centers.size, threads)
    return labels, nearest_squares, second_squares


@kernel
def _add_rows(points: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(points)):
        group = as_unsigned(groups[i])
        for j in range(points.shape[1]):
            sums[group, j] += points[i, j]


def compute_group_sums(points: np.ndarray, groups: np.ndarray, group_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum and the number of the points in each group."""
    sums = np.zeros((group_count, points.shape[1]))
    _add_rows(as_read_only(points), as_read_only(groups), sums)
    return sums, np.bincount(groups, minlength=group_count)


def compute_group_means(points: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    sums, sizes = compute_group_sums(points, groups, group_count)
    return sums / np.maximum(sizes, 1)[:, None]
