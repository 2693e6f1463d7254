"""The minimum spanning tree, whose edges are the merges of single linkage.

Borůvka's algorithm (1926) reads the matrix sequentially a few times, which is much faster than the random access of
Prim's. Ties are broken by the unique indices of the endpoints, so the tree is unique.
"""

from itertools import pairwise

import numpy as np

from seqclust.model.matrices.condensed import compute_row_offset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, compute_row_bounds
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.runtime.compiler.jit import kernel
from seqclust.runtime.execution.tiles import run_tiles
from seqclust.trees.hierarchical.forest import compute_spanning_forest, merge_spanning_forests

_NO_EDGE = np.iinfo(np.int64).max


@kernel
def _find_shortest_edges(
    bits: np.ndarray, unique_indices: np.ndarray, components: np.ndarray, start: int, stop: int, shortest: np.ndarray
) -> None:
    """Update each item's `shortest` edge to another component, from rows `start` to `stop`.

    An edge is encoded as the bits of its length above the unique index of its other endpoint.
    """
    for i in range(start, stop):
        row = bits[compute_row_offset(len(unique_indices), i) + i + 1 :]
        column_indices, column_components, column_shortest = (
            unique_indices[i + 1 :],
            components[i + 1 :],
            shortest[i + 1 :],
        )
        unique_index, component, min_key = unique_indices[i], components[i], shortest[i]
        for j in range(len(column_shortest)):
            length = _NO_EDGE if column_components[j] == component else np.int64(row[j] & 0x7FFFFFFF) << 32
            min_key = min(min_key, length | column_indices[j])
            column_shortest[j] = min(column_shortest[j], length | unique_index)
        shortest[i] = min_key


def compute_spanning_edges(matrix: DissimilarityMatrix, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges as pairs of unique indices and their distances, in ascending order of distance."""
    items = matrix.unique_items.items
    if isinstance(matrix, SparseDissimilarityMatrix):
        fill_value = float(matrix.sparse.fill_value)
        forests = run_tiles(
            lambda rows: compute_spanning_forest(matrix.get_edges(rows), fill_value),
            matrix.iter_blocks(1 << 20),
            threads,
        )
        return merge_spanning_forests((forest for _, forest in forests), len(items), fill_value)
    nodes = components = np.arange(len(items))
    bits, unique_indices = matrix.condensed.view(np.int32), matrix.unique_indices.astype(np.uint32)
    edge_batches = [np.empty((0, 3), np.int64)]

    def search_rows(rows: tuple[int, int]) -> np.ndarray:
        shortest = np.full(len(matrix), _NO_EDGE)
        _find_shortest_edges(bits, unique_indices, components[unique_indices].astype(np.int32), *rows, shortest)
        return shortest

    while components.any():
        shortest = np.full(len(matrix), _NO_EDGE)
        for _, tile_shortest in run_tiles(search_rows, pairwise(compute_row_bounds(len(matrix), 1 << 23)), threads):
            np.minimum(shortest, tile_shortest, out=shortest)
        neighbors = shortest[items] & 0xFFFFFFFF
        edges = np.column_stack([shortest[items] >> 32, np.minimum(nodes, neighbors), np.maximum(nodes, neighbors)])
        by_length = np.lexsort(edges.T[::-1])
        selected = by_length[np.unique(components[by_length], return_index=True)[1]]
        edge_batches.append(edges[selected])
        components = _merge_components(components[neighbors[selected]])[components]
    edges = np.unique(np.vstack(edge_batches), axis=0)
    return edges[:, 1:], edges[:, 0].astype(np.int32).view(np.float32).astype(np.float64)


def _merge_components(nearest: np.ndarray) -> np.ndarray:
    """Merge each component with its `nearest`, and return the new indices. Every chain ends in a mutual pair."""
    components = np.arange(len(nearest))
    parents = np.where(nearest[nearest] == components, np.minimum(components, nearest), nearest)
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]
