"""Selection of each cluster's medoid as its representative."""

import math

import numpy as np

from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.matrices.condensed import compute_row_offset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.matrices.sparse import RowBlock, SparseDissimilarityMatrix
from seqclust.runtime.compiler.jit import as_unsigned, kernel
from seqclust.runtime.execution.tiles import run_tiles

_ITEMS_PER_TILE = 512


@kernel
def _sum_within_clusters(
    condensed: np.ndarray,
    item_count: int,
    items: np.ndarray,
    multiplicities: np.ndarray,
    stops: np.ndarray,
    scale: float,
    start: int,
    sums: np.ndarray,
) -> None:
    """Accumulate within-cluster distance sums for one tile, as integers so that they are independent of the order."""
    for i in range(start, min(start + _ITEMS_PER_TILE, len(items))):
        offset, weight, row_sum = compute_row_offset(item_count, items[i]), multiplicities[i], 0
        for j in range(as_unsigned(i + 1), as_unsigned(stops[i])):
            distance = int(scale * condensed[as_unsigned(offset + items[j])])
            row_sum += multiplicities[j] * distance
            sums[j] += weight * distance
        sums[i] += row_sum


def _sum_within_sparse_clusters(
    matrix: SparseDissimilarityMatrix, groups: np.ndarray, scale: float, threads: int | None
) -> np.ndarray:
    """Return the sums of `_sum_within_clusters` by unique index, minus the group size times the maximum distance."""
    multiplicities, max_distance = matrix.unique_items.multiplicities, int(scale * matrix.max_value)

    def sum_block(block: RowBlock) -> np.ndarray:
        weights = multiplicities[block.columns] * (groups[block.columns] == groups[block.rows])
        distances = np.multiply(block.values, scale, dtype=np.float64).astype(np.int64)
        return np.add.reduceat(weights * (distances - max_distance), block.starts)

    return matrix.map_rows(sum_block, threads)


def build_medoid_clustering(
    matrix: DissimilarityMatrix, groups: np.ndarray, *, threads: int | None = None
) -> Clustering:
    """Return the clustering of `groups` (-1 for noise), with each cluster represented by its medoid."""
    unique_indices = np.lexsort((matrix.unique_items.items, groups[matrix.unique_items.items]))
    unique_indices = unique_indices[groups[matrix.unique_items.items[unique_indices]] != NOISE]
    items, multiplicities = (column[unique_indices] for column in matrix.unique_items)
    stops = np.searchsorted(groups[items], groups[items], "right")
    scale = 2.0 ** (62 - math.frexp(len(matrix) * matrix.max_value)[1])

    def sum_tile(start: int) -> np.ndarray:
        sums = np.zeros(len(items), np.int64)
        _sum_within_clusters(matrix.condensed, len(matrix), items, multiplicities, stops, scale, start, sums)
        return sums

    if isinstance(matrix, SparseDissimilarityMatrix):
        sums = _sum_within_sparse_clusters(matrix, groups[matrix.unique_items.items], scale, threads)[unique_indices]
    else:
        tiles = run_tiles(sum_tile, range(0, len(items), _ITEMS_PER_TILE), threads)
        sums = sum((tile_sums for _, tile_sums in tiles), np.zeros(len(items), np.int64))
    medoids = items[np.lexsort((unique_indices, sums, stops))[np.unique(stops, return_index=True)[1]]]
    medoid_by_group = np.full(groups.max() + 2, NOISE)
    medoid_by_group[groups[medoids]] = medoids
    return Clustering.from_representatives(matrix.ids, medoid_by_group[groups], matrix.unique_indices)
