"""Lloyd's algorithm (1982) with Hamerly's bounds (2010), and its initialisations."""

import math
from typing import NamedTuple

import numpy as np

from seqclust.model.arrays import as_read_only
from seqclust.model.matrices.condensed import find_lower_bound
from seqclust.numeric.blocks import (
    compute_block_squared_distances,
    compute_group_means,
    compute_pairwise_norms,
    compute_squared_distance,
    find_nearest_centers,
    find_two_nearest_in_block,
)
from seqclust.numeric.parallel import BLOCK_SIZE, map_row_tiles
from seqclust.runtime.compiler.jit import as_unsigned, inline, inline_fastmath, kernel

MAX_ITERATIONS = 300
_SEEDING_SAMPLE_SIZE = 16_384


class KMeansSolution(NamedTuple):
    loss: float
    centers: np.ndarray
    labels: np.ndarray


@inline
def _accumulate_point(points: np.ndarray, i: int, group: int, sign: float, sums: np.ndarray) -> None:
    for j in range(points.shape[1]):
        sums[as_unsigned(group), j] += sign * points[as_unsigned(i), j]
    sums[as_unsigned(group), -1] += sign


@kernel
def _reassign_points(
    points: np.ndarray,
    centers: np.ndarray,
    bound_updates: np.ndarray,
    labels: np.ndarray,
    upper: np.ndarray,
    lower: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Assign each point to its nearest centre, and accumulate the change of each cluster's sum and size in `changes`.

    A row of `bound_updates` holds the centre's shift, the maximum shift of any other centre, and half the distance to
    the nearest other centre. Points that the bounds do not resolve are buffered in a block. Label k means unassigned.
    """
    block, squares = np.empty((points.shape[1], BLOCK_SIZE)), np.empty(BLOCK_SIZE)
    min_squares, nearest, pending = (
        np.empty((2, BLOCK_SIZE)),
        np.empty(BLOCK_SIZE, np.int64),
        np.empty(BLOCK_SIZE, np.int64),
    )
    size = 0
    for i in range(len(points)):
        cluster = as_unsigned(labels[i])
        upper[i] += bound_updates[cluster, 0]
        lower[i] -= bound_updates[cluster, 1]
        bound = max(lower[i], bound_updates[cluster, 2])
        if upper[i] >= bound:
            if labels[i] < len(centers):
                upper[i] = math.sqrt(compute_squared_distance(points, i, centers, cluster))
            if upper[i] >= bound:
                for j in range(points.shape[1]):
                    block[j, as_unsigned(size)] = points[i, j]
                pending[size] = i
                size += 1
        if size == BLOCK_SIZE or i == len(points) - 1:
            find_two_nearest_in_block(centers, block, size, squares, min_squares, nearest)
            for b in range(size):
                point = as_unsigned(pending[b])
                upper[point], lower[point] = math.sqrt(min_squares[0, b]), math.sqrt(min_squares[1, b])
                if labels[point] != nearest[b]:
                    _accumulate_point(points, point, labels[point], -1.0, changes)
                    _accumulate_point(points, point, nearest[b], 1.0, changes)
                    labels[point] = nearest[b]
            size = 0


@kernel
def _fill_squares(points: np.ndarray, centers: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(points)):
        squares[i] = compute_squared_distance(points, i, centers, labels[i])


def _compute_assigned_squares(points: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    squares = np.empty(len(points))
    _fill_squares(points, centers, labels, squares)
    return squares


def run_lloyd(points: np.ndarray, centers: np.ndarray, tolerance: float, threads: int | None) -> KMeansSolution:
    """Iterate until the sum of the squared centre shifts is at most `tolerance`. Empty clusters are reseeded."""
    point_count, k = len(points), len(centers)
    labels, upper, lower = np.full(point_count, k), np.full(point_count, np.inf), np.zeros(point_count)
    sums, bound_updates = np.zeros((k + 1, points.shape[1] + 1)), np.zeros((k + 1, 3))
    centers, shifts = np.array(centers, np.float64), np.full(k, np.inf)

    def reassign_rows(rows: slice) -> np.ndarray:
        changes = np.zeros_like(sums)
        _reassign_points(points[rows], centers, bound_updates, labels[rows], upper[rows], lower[rows], changes)
        return changes

    for iteration in range(MAX_ITERATIONS):
        sums += sum(map_row_tiles(reassign_rows, point_count, centers.size // 4, threads))
        is_empty = sums[:k, -1] == 0
        if not is_empty.any() and (shifts @ shifts <= tolerance or iteration == MAX_ITERATIONS - 1):
            break
        new_centers = sums[:k, :-1] / np.maximum(sums[:k, -1:], 1)
        if is_empty.any():
            squares = _compute_assigned_squares(points, new_centers, labels)
            for empty in np.flatnonzero(is_empty):
                new_centers[empty] = points[squares.argmax()]
                squares = np.minimum(squares, compute_pairwise_norms(new_centers[empty : empty + 1], points)[0])
        shifts, centers = np.sqrt(((new_centers - centers) ** 2).sum(axis=1)), new_centers
        farthest = int(shifts.argmax())
        bound_updates[:k, 0], bound_updates[:k, 1] = shifts, shifts[farthest]
        bound_updates[farthest, 1] = np.delete(shifts, farthest).max(initial=0)
        bound_updates[:k, 2] = np.sqrt(find_nearest_centers(centers, centers, 1)[2]) / 2
    return KMeansSolution(float(_compute_assigned_squares(points, centers, labels).sum()), centers, labels)


@inline_fastmath
def _sum_minima(squares: np.ndarray, min_squares: np.ndarray, tile: int) -> float:
    total = 0.0
    for b in range(BLOCK_SIZE):
        total += squares[b] if squares[b] < min_squares[tile, b] else min_squares[tile, b]
    return total


@kernel
def _seed_greedy_kmeans_pp(points: np.ndarray, blocks: np.ndarray, draws: np.ndarray, selected: np.ndarray) -> None:
    min_squares, squares = np.full((len(blocks), BLOCK_SIZE), np.inf), np.empty(BLOCK_SIZE)
    flat, trial_count = min_squares.reshape(-1), draws.shape[1]
    flat[len(points) :] = 0
    selected[0] = int(draws[0, 0] * len(points))
    for step in range(1, len(selected)):
        for tile in range(len(blocks)):
            compute_block_squared_distances(points, selected[step - 1], blocks[tile], BLOCK_SIZE, squares)
            for b in range(BLOCK_SIZE):
                min_squares[tile, b] = min(min_squares[tile, b], squares[b])
        cumulative, losses = np.cumsum(flat), np.zeros(trial_count)
        candidates = np.zeros(trial_count, np.int64)
        for trial in range(trial_count):
            candidates[trial] = min(
                find_lower_bound(cumulative, (1 - draws[step, trial]) * cumulative[-1]), len(points) - 1
            )
        for tile in range(len(blocks)):
            for trial in range(trial_count):
                compute_block_squared_distances(points, candidates[trial], blocks[tile], BLOCK_SIZE, squares)
                losses[trial] += _sum_minima(squares, min_squares, tile)
        selected[step] = candidates[losses.argmin()]


def initialize_centers(points: np.ndarray, k: int, init: str, rng: np.random.Generator) -> np.ndarray:
    """Return initial centres: greedy k-means++ (Arthur and Vassilvitskii 2007), random points or a random partition."""
    if init == "points":
        return points[rng.choice(len(points), k, replace=False)]
    if init == "partition":
        return compute_group_means(points, rng.permutation(len(points)) % k, k)
    if len(points) > (sample_size := max(_SEEDING_SAMPLE_SIZE, 50 * k)):
        points = as_read_only(points[rng.choice(len(points), sample_size, replace=False)])
    padded = np.resize(points, (-(-len(points) // BLOCK_SIZE), BLOCK_SIZE, points.shape[1]))
    selected = np.empty(k, np.int64)
    _seed_greedy_kmeans_pp(points, padded.transpose(0, 2, 1).copy(), rng.random((k, 2 + int(math.log(k)))), selected)
    return points[selected]


def relocate_centers(points: np.ndarray, best: KMeansSolution, tolerance: float, threads: int | None) -> KMeansSolution:
    """Move the centre with the lowest removal cost into the cluster with the highest loss, while the loss decreases.

    Lloyd's algorithm cannot move a centre across other clusters, and with many clusters every restart ends in such a
    local minimum (Fritzke 1997).
    """
    k = len(best.centers)
    for _ in range(k if k > 2 else 0):
        labels, nearest_squares, second_squares = find_nearest_centers(points, best.centers, threads)
        by_removal_cost, by_descending_loss = (
            np.argsort(np.bincount(labels, second_squares - nearest_squares, k)),
            np.argsort(-np.bincount(labels, nearest_squares, k)),
        )
        for attempt in range(2):
            split_cluster = next(
                cluster for cluster in by_descending_loss[attempt:] if cluster != by_removal_cost[attempt]
            )
            centers = best.centers.copy()
            direction = points[np.where(labels == split_cluster, nearest_squares, -1).argmax()] - centers[split_cluster]
            centers[by_removal_cost[attempt]] = centers[split_cluster] + direction / 4
            centers[split_cluster] -= direction / 4
            if (candidate := run_lloyd(points, centers, tolerance, threads)).loss < best.loss * (1 - 1e-3):
                best = candidate
                break
        else:
            break
    return best
