"""DBSCAN on dissimilarities (Ester et al. 1996)."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from seqclust.clustering.families import DOMINANT_FRACTION
from seqclust.clustering.medoids.representatives import build_medoid_clustering
from seqclust.model.choices import MIN_POINTS
from seqclust.model.clustering import NOISE, Clustering, round_threshold, validate_cut, validate_min_points
from seqclust.model.disjoint_sets import find_root, union_pairs
from seqclust.model.matrices.condensed import compute_row_offset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix, compute_row_bounds
from seqclust.model.matrices.sparse import RowBlock, SparseDissimilarityMatrix
from seqclust.runtime.compiler.jit import kernel
from seqclust.runtime.compiler.simd import compare_less, count_trailing_zeros, get_lane_count, load, splat
from seqclust.runtime.execution.tiles import map_tiles, run_tiles
from seqclust.runtime.log import logger

_PAIRS_PER_TILE = 1 << 23
_ROWS_PER_TILE = 64
_FAMILY_RADIUS = 0.85
_NO_CORE = np.iinfo(np.int64).max


@kernel
def _count_neighbors(
    condensed: np.ndarray, exclusive_radius: float, first_row: int, stop_row: int, counts: np.ndarray
) -> None:
    for i in range(first_row, stop_row):
        row, column_counts, neighbor_count = condensed[compute_row_offset(len(counts), i) + i + 1 :], counts[i + 1 :], 0
        for j in range(len(column_counts)):
            column_counts[j] += row[j] < exclusive_radius
            neighbor_count += row[j] < exclusive_radius
        counts[i] += neighbor_count


@kernel
def _link_cores(
    condensed: np.ndarray,
    exclusive_radius: float,
    is_core: np.ndarray,
    unique_indices: np.ndarray,
    first_row: int,
    stop_row: int,
    parents: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Merge neighbouring cores in `parents`, and write each border item's nearest core to `nearest`.

    A core is encoded as the bits of its distance above its unique index.
    """
    item_count, lanes = len(unique_indices), get_lane_count(condensed)
    for i in range(first_row, stop_row):
        offset, root = compute_row_offset(item_count, i), find_root(parents, i)
        for start in range(i + 1, item_count, lanes):
            neighbor_mask = np.uint64((1 << min(lanes, item_count - start)) - 1)
            if start + lanes <= item_count:
                neighbor_mask = compare_less(load(condensed, offset + start), splat(condensed, exclusive_radius))
            while neighbor_mask:
                j = start + count_trailing_zeros(neighbor_mask)
                neighbor_mask &= neighbor_mask - np.uint64(1)
                if parents[j] == root or condensed[offset + j] >= exclusive_radius:
                    continue
                if is_core[i] and is_core[j]:
                    other_root = find_root(parents, j)
                    parents[max(root, other_root)] = parents[j] = min(root, other_root)
                    root = min(root, other_root)
                elif is_core[i] or is_core[j]:
                    core, border = (i, j) if is_core[i] else (j, i)
                    bits = np.int64(np.float32(condensed[offset + j]).view(np.int32) & 0x7FFFFFFF)
                    nearest[border] = min(nearest[border], bits << 32 | unique_indices[core])


def compute_core_distances(matrix: DissimilarityMatrix, min_points: int, threads: int | None) -> np.ndarray:
    """Return the minimum radius at which each item is a core."""
    neighbor_rank = min(min_points, len(matrix)) - 1

    def process_tile(start: int) -> np.ndarray:
        rows = matrix.get_rows(np.arange(start, min(start + _ROWS_PER_TILE, len(matrix))))
        return np.partition(rows, neighbor_rank, axis=1)[:, neighbor_rank].copy()

    def process_block(block: RowBlock) -> np.ndarray:
        order = np.argsort(block.rows << 32 | block.values.view(np.int32))
        cumulative_counts = np.append(0, np.cumsum(matrix.unique_items.multiplicities[block.columns[order]]))
        indices, stops = (
            np.searchsorted(cumulative_counts, cumulative_counts[block.starts] + neighbor_rank + 1) - 1,
            [*block.starts[1:], len(order)],
        )
        return np.where(indices < stops, block.values[order.take(indices, mode="clip")], np.float32(matrix.max_value))

    if isinstance(matrix, SparseDissimilarityMatrix):
        return matrix.map_rows(process_block, threads)[matrix.unique_indices]
    return np.concatenate(map_tiles(process_tile, range(0, len(matrix), _ROWS_PER_TILE), threads))


def find_knee_radius(core_distances: np.ndarray) -> float:
    """Return the knee of the sorted core distances: the value farthest below the line between their endpoints."""
    sorted_distances = np.sort(core_distances)
    radius = float(
        sorted_distances[
            (np.linspace(sorted_distances[0], sorted_distances[-1], len(sorted_distances)) - sorted_distances).argmax()
        ]
    )
    logger.info("no threshold given: the radius is %.9g, at the knee of the sorted core distances", radius)
    return radius


def dbscan(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    radius: float | None = None,
    *,
    min_points: int = MIN_POINTS,
    threads: int | None = None,
) -> Clustering:
    """Cluster a matrix around core items, which have `min_points` items within `radius`, themselves included.

    Any other item joins its nearest core within `radius`, or is noise with the label -1.
    """
    validate_cut(None, radius)
    validate_min_points(min_points)
    matrix = as_matrix(dissimilarities)
    if radius is None and matrix.measure == "score":
        clustering = dbscan(matrix, _FAMILY_RADIUS, min_points=min_points, threads=threads)
        if clustering.sizes.max(initial=0) < DOMINANT_FRACTION * len(matrix):
            logger.info("no threshold given: the radius is %g, the default for sequence families", _FAMILY_RADIUS)
            return clustering.record_decisions(criterion="family radius", threshold=_FAMILY_RADIUS)
    if radius is None:
        radius = find_knee_radius(compute_core_distances(matrix, min_points, threads))
        result = dbscan(matrix, radius, min_points=min_points, threads=threads)
        return result.record_decisions(criterion="knee", threshold=radius)
    exclusive_radius = np.nextafter(round_threshold(radius), np.float32(np.inf))
    if isinstance(matrix, SparseDissimilarityMatrix):
        groups, is_core = _find_sparse_clusters(matrix, exclusive_radius, min_points, threads)
    else:
        groups, is_core = _find_dense_clusters(matrix, exclusive_radius, min_points, threads)
    clustering = build_medoid_clustering(matrix, groups, threads=threads)
    return Clustering(
        clustering.ids, clustering.labels, clustering.representatives, columns={"core": is_core.astype(np.int64)}
    )


def _find_sparse_clusters(
    matrix: SparseDissimilarityMatrix, exclusive_radius: float, min_points: int, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    if exclusive_radius > matrix.sparse.fill_value:  # all are neighbours
        is_core = np.full(len(matrix), len(matrix) >= min_points)
        return np.where(is_core, 0, NOISE), is_core

    def count_neighbors(block: RowBlock) -> np.ndarray:
        return np.add.reduceat(
            matrix.unique_items.multiplicities[block.columns] * (block.values < exclusive_radius), block.starts
        )

    is_core = matrix.map_rows(count_neighbors, threads) >= min_points
    parents = matrix.find_components(np.where(is_core, -1, np.arange(len(is_core))), exclusive_radius)
    _, cores = matrix.map_rows(
        lambda block: block.find_nearest(is_core[block.columns] & (block.values < exclusive_radius)), threads
    )
    return np.append(parents, NOISE)[cores.astype(np.int64)][matrix.unique_indices], is_core[matrix.unique_indices]


def _find_dense_clusters(
    matrix: DissimilarityMatrix, exclusive_radius: float, min_points: int, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's group (-1 for noise) and a mask of the cores.

    Neighbours are nearer than `exclusive_radius`.
    """
    item_count, tiles = len(matrix), list(pairwise(compute_row_bounds(len(matrix), _PAIRS_PER_TILE)))

    def count_tile(rows: tuple[int, int]) -> np.ndarray:
        counts = np.zeros(item_count, np.int32)
        _count_neighbors(matrix.condensed, exclusive_radius, *rows, counts)
        return counts

    def link_tile(rows: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        tile_result = np.arange(item_count), np.full(item_count, _NO_CORE)
        _link_cores(matrix.condensed, exclusive_radius, is_core, matrix.unique_indices, *rows, *tile_result)
        return tile_result

    is_core = sum((counts for _, counts in run_tiles(count_tile, tiles, threads)), np.ones(item_count)) >= min_points
    parents, nearest = np.arange(item_count), np.full(item_count, _NO_CORE)
    for _, (tile_parents, tile_nearest) in run_tiles(link_tile, tiles, threads):
        union_pairs(parents, np.arange(item_count), tile_parents)
        np.minimum(nearest, tile_nearest, out=nearest)
    groups, is_border = np.where(is_core, parents, NOISE), nearest != _NO_CORE
    groups[is_border] = parents[matrix.unique_items.items[nearest[is_border] & 0xFFFFFFFF]]
    return groups, is_core
