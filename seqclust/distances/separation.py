"""Cohesion and separation of clusters. Labels range from 0 to k - 1, and k is at least 2."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqclust.model.matrices.condensed import gather_row
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.matrices.sparse_layout import SparseRows
from seqclust.model.matrices.sparse_rows import unpack_column, unpack_value
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel
from seqclust.runtime.execution.tiles import map_tiles

_ITEMS_PER_TILE = 128
_ENTRIES_PER_TILE = 1 << 20


class Separation(NamedTuple):
    """Each item's silhouette, and its distances to the `farthest` item inside its cluster and `nearest` outside."""

    silhouettes: np.ndarray
    farthest: np.ndarray
    nearest: np.ndarray

    @property
    def dunn(self) -> float:
        """The minimum distance between clusters divided by the maximum diameter (Dunn 1973)."""
        return _compute_ratio(self.nearest.min(), self.farthest.max())


@inline
def _compute_silhouette(within: float, between: float) -> float:
    """Return the silhouette width. `within` is NaN for a singleton, whose width is 0."""
    return (between - within) / max(between, within) if between + within > 0 else 0


@kernel
def _scan_dense_rows(
    condensed: np.ndarray,
    item_count: int,
    items: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    first: int,
    out: np.ndarray,
) -> None:
    """Write the `Separation` of one tile of the ascending `items` to `out`.

    `slots` gives each item's index in cluster order, in which each cluster begins at one of `starts`.
    """
    row = np.empty(len(items), np.float32)
    for index in range(first, min(first + _ITEMS_PER_TILE, len(items))):
        gather_row(condensed, item_count, items[index], items, slots, row)
        slot, within, between, farthest, nearest = slots[index], np.nan, np.inf, 0.0, np.inf
        row[slot] = 0
        for cluster in range(len(starts) - 1):
            members, distance_sum = row[starts[cluster] : starts[cluster + 1]], 0.0
            if starts[cluster] <= slot < starts[cluster + 1]:
                for i in range(len(members)):
                    distance_sum, farthest = distance_sum + members[i], max(farthest, members[i])
                within = distance_sum / (len(members) - 1)
            else:
                for i in range(len(members)):
                    distance_sum, nearest = distance_sum + members[i], min(nearest, members[i])
                between = min(between, distance_sum / len(members))
        out[0, slot], out[1, slot], out[2, slot] = _compute_silhouette(within, between), farthest, nearest


class _ItemGroups(NamedTuple):
    """Groups of `weights` items with equal unique index and label. Those of unique index i begin at ``starts[i]``."""

    starts: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


@kernel
def _scan_sparse_rows(
    rows: SparseRows,
    groups: _ItemGroups,
    sizes: np.ndarray,
    first: int,
    last: int,
    accumulators: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the `Separation` of the groups with unique indices from `first` to `last` to `out`.

    `accumulators` holds a sum and a count for each cluster, and must be zero on entry.
    """
    fill_value = np.float64(rows.fill_value)
    for unique_index in range(first, last):
        row = rows.entries[rows.starts[unique_index] : rows.starts[unique_index + 1]]
        for group in range(groups.starts[unique_index], groups.starts[unique_index + 1]):
            current_label, within, between, farthest, nearest = (
                groups.labels[group],
                np.nan,
                fill_value,
                0.0,
                fill_value,
            )
            for entry in row:
                value = np.float64(unpack_value(entry))
                for other in range(
                    groups.starts[unpack_column(entry)], groups.starts[unpack_column(entry) + as_unsigned(1)]
                ):
                    label, weight = groups.labels[as_unsigned(other)], groups.weights[as_unsigned(other)]
                    accumulators[as_unsigned(label), 0] += weight * value
                    accumulators[as_unsigned(label), 1] += weight
                    farthest, nearest = (
                        (max(farthest, value), nearest) if label == current_label else (farthest, min(nearest, value))
                    )
            for entry in row:
                for other in range(
                    groups.starts[unpack_column(entry)], groups.starts[unpack_column(entry) + as_unsigned(1)]
                ):
                    label = groups.labels[as_unsigned(other)]
                    if accumulators[as_unsigned(label), 1]:
                        unrelated = sizes[label] - accumulators[label, 1]
                        distance_sum = accumulators[label, 0] + fill_value * unrelated
                        accumulators[label, 0] = accumulators[label, 1] = 0
                        if label == current_label:
                            within, farthest = (
                                distance_sum / (sizes[current_label] - 1),
                                fill_value if unrelated else farthest,
                            )
                        else:
                            between = min(between, distance_sum / sizes[label])
            out[0, group], out[1, group], out[2, group] = _compute_silhouette(within, between), farthest, nearest


def _compute_sparse_separation(
    matrix: SparseDissimilarityMatrix, items: np.ndarray, labels: np.ndarray, threads: int | None
) -> Separation:
    sizes = np.bincount(labels)
    keys, group_by_item, weights = np.unique(
        matrix.unique_indices[items] * len(sizes) + labels, return_inverse=True, return_counts=True
    )
    starts = np.searchsorted(keys // len(sizes), np.arange(len(matrix.sparse.starts)))
    groups, out = _ItemGroups(starts, keys % len(sizes), weights), np.empty((3, len(keys)))

    def scan_tile(rows: tuple[int, int]) -> None:
        _scan_sparse_rows(matrix.sparse, groups, sizes, *rows, np.zeros((len(sizes), 2)), out)

    map_tiles(scan_tile, matrix.iter_blocks(_ENTRIES_PER_TILE), threads)
    return Separation(*out[:, group_by_item])


def compute_separation(
    matrix: DissimilarityMatrix, items: np.ndarray, labels: np.ndarray, threads: int | None
) -> Separation:
    """Return the `Separation` of `items` among themselves, in their order. `labels` has one value for each."""
    if isinstance(matrix, SparseDissimilarityMatrix):
        return _compute_sparse_separation(matrix, items, labels, threads)
    by_cluster = np.argsort(labels, kind="stable")
    slots = np.argsort(items[by_cluster])
    arguments = items[by_cluster][slots], slots, np.append(0, np.cumsum(np.unique(labels, return_counts=True)[1]))
    out = np.empty((3, len(items)))
    tiles = range(0, len(items), _ITEMS_PER_TILE)
    map_tiles(lambda first: _scan_dense_rows(matrix.condensed, len(matrix), *arguments, first, out), tiles, threads)
    return Separation(*out[:, np.argsort(by_cluster)])


@kernel
def _scan_strip(
    distances: np.ndarray,
    labels: np.ndarray,
    sizes_at_end: np.ndarray,
    tile_labels: np.ndarray,
    accumulators: np.ndarray,
) -> None:
    """Accumulate a strip of `distances`, with rows sorted by cluster and one column for each item of a tile.

    `sizes_at_end` is the cluster size at its last row, and otherwise 0. The rows of `accumulators` are the running sum,
    the within and between means, the farthest and nearest distances, and the silhouette.
    """
    for row in range(len(distances)):
        label, size = labels[row], sizes_at_end[row]
        for b in range(len(tile_labels)):
            distance = distances[row, b]
            inside, outside = (distance, np.inf) if tile_labels[b] == label else (0.0, distance)
            accumulators[0, b] += distance
            accumulators[3, b] = inside if inside > accumulators[3, b] else accumulators[3, b]
            accumulators[4, b] = outside if outside < accumulators[4, b] else accumulators[4, b]
        for b in range(len(tile_labels) if size else 0):
            if tile_labels[b] == label:
                accumulators[1, b] = accumulators[0, b] / (size - 1)
            else:
                accumulators[2, b] = min(accumulators[2, b], accumulators[0, b] / size)
            accumulators[0, b] = 0
    for b in range(len(tile_labels)):
        accumulators[5, b] = _compute_silhouette(accumulators[1, b], accumulators[2, b])


def compute_point_separation(
    points: np.ndarray,
    compute_distances: Callable[[np.ndarray, np.ndarray], np.ndarray],
    labels: np.ndarray,
    threads: int | None,
) -> Separation:
    """Return the `Separation` of `points` without storing a matrix. `compute_distances` is called on pairs of tiles."""
    order = np.argsort(labels, kind="stable")
    points, labels, sizes_at_end = points[order], labels[order], np.zeros(len(labels), np.int64)
    sizes = np.unique(labels, return_counts=True)[1]
    sizes_at_end[np.cumsum(sizes) - 1] = sizes
    tiles = [slice(first, first + 2 * _ITEMS_PER_TILE) for first in range(0, len(labels), 2 * _ITEMS_PER_TILE)]

    def scan_tile(tile: slice) -> np.ndarray:
        accumulators = np.repeat([[0], [0], [np.inf], [0], [np.inf], [0]], len(labels[tile]), axis=1)
        for strip in tiles:
            _scan_strip(
                compute_distances(points[strip], points[tile]),
                labels[strip],
                sizes_at_end[strip],
                labels[tile],
                accumulators,
            )
        return accumulators[[5, 3, 4]]

    return Separation(*np.hstack(map_tiles(scan_tile, tiles, threads))[:, np.argsort(order)])


def compute_centroid_indices(points: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the Davies-Bouldin (1979) and Calinski-Harabasz (1974) indices."""
    sizes = np.bincount(labels)
    centers = np.column_stack([np.bincount(labels, column) for column in points.T]) / sizes[:, None]
    squares = ((points - centers[labels]) ** 2).sum(axis=1)
    dispersions, max_ratios = np.bincount(labels, np.sqrt(squares)) / sizes, []
    for cluster, center in enumerate(centers):
        center_distances = np.sqrt(((centers - center) ** 2).sum(axis=1))
        center_distances[cluster] = np.inf
        max_ratios.append(
            ((dispersions + dispersions[cluster]) / center_distances).max() if center_distances.all() else math.inf
        )
    between = (sizes * ((centers - points.mean(axis=0)) ** 2).sum(axis=1)).sum()
    return float(np.mean(max_ratios)), _compute_ratio(
        between * (len(points) - len(sizes)), squares.sum() * (len(sizes) - 1)
    )


def _compute_ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else math.inf if numerator else math.nan
