"""Mean silhouettes (Rousseeuw 1987) for selecting k. Duplicates count once, or they would form clusters of width 1."""

from typing import NamedTuple

import numpy as np

from seqclust.distances.separation import compute_separation
from seqclust.model.matrices.condensed import gather_row
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.matrices.sparse_layout import SparseRows
from seqclust.model.matrices.sparse_rows import unpack_column, unpack_value
from seqclust.model.tree import Tree, compute_node_sizes
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import count_trailing_zeros
from seqclust.runtime.execution.tiles import run_tiles

_ITEMS_PER_TILE = 128
_SPARSE_ITEMS_PER_TILE = 2048
_TIE_TOLERANCE = 1e-9  # smaller differences are ties, so that rounding cannot select k
_FIXED_POINT_SCALE = 2.0**40  # integer sums are independent of the summation order


class _CutWorkspace(NamedTuple):
    """A tree and the buffers of one tile. `inverse_sizes` holds 1 / size and 1 / (size - 1) for each node.

    `deltas` accumulates the change in the sum of silhouettes from each k to the next.
    """

    children: np.ndarray
    inverse_sizes: np.ndarray
    merges: np.ndarray
    path: np.ndarray
    sums: np.ndarray
    deltas: np.ndarray


@inline
def _accumulate_item(workspace: _CutWorkspace, leaf: int, merge_count: int) -> None:
    """Add the silhouettes of `leaf` at every cut, from ``workspace.sums`` and the first `merge_count` merges.

    When a cluster splits, the mean distance to one part is at most that to the whole, so the distance to the nearest
    other cluster is a running minimum.
    """
    children, inverse_sizes, merges, path, sums, deltas = workspace
    leaf_count, ancestor = len(children) + 1, leaf
    for k in range(merge_count):
        merge = as_unsigned(merges[k])
        sums[as_unsigned(leaf_count) + merge] = (
            sums[as_unsigned(children[merge, 0])] + sums[as_unsigned(children[merge, 1])]
        )
        if children[merge, 0] == ancestor or children[merge, 1] == ancestor:
            path[merge], ancestor = ancestor, leaf_count + merges[k]
    between, within, silhouette = np.inf, 0.0, 0
    for k in range(merge_count - 1, -1, -1):
        merge_index = merges[as_unsigned(k)]
        left, right = (
            as_unsigned(children[as_unsigned(merge_index), 0]),
            as_unsigned(children[as_unsigned(merge_index), 1]),
        )
        if leaf_count + merge_index == ancestor:
            ancestor = path[as_unsigned(merge_index)]
            if ancestor < leaf_count:
                deltas[leaf_count - merge_index] -= silhouette
                break
            sibling = as_unsigned(as_signed(left + right) - ancestor)
            within = sums[as_unsigned(ancestor)] * inverse_sizes[1, as_unsigned(ancestor)]
            between = min(between, sums[sibling] * inverse_sizes[0, sibling])
        else:
            nearest = min(sums[left] * inverse_sizes[0, left], sums[right] * inverse_sizes[0, right])
            if nearest >= between:
                continue
            between = nearest
        previous, silhouette = silhouette, int(_FIXED_POINT_SCALE * (between - within) / max(between, within, 1e-300))
        deltas[as_unsigned(leaf_count - merge_index)] += silhouette - previous


@kernel
def _accumulate_dense(
    condensed: np.ndarray, item_count: int, items: np.ndarray, leaves: np.ndarray, first: int, workspace: _CutWorkspace
) -> None:
    for i in range(first, min(first + _ITEMS_PER_TILE, len(items))):
        workspace.sums[leaves[i]] = 0
        gather_row(condensed, item_count, items[i], items, leaves, workspace.sums)
        _accumulate_item(workspace, leaves[i], len(items) - 1)


@kernel
def _accumulate_sparse(
    rows: SparseRows,
    unique_indices: np.ndarray,
    leaf_indices: np.ndarray,
    parent_merges: np.ndarray,
    unrelated_sums: np.ndarray,
    pending_bits: np.ndarray,
    workspace: _CutWorkspace,
) -> None:
    """Accumulate silhouettes, visiting only the ancestors of each item's related items, which `pending_bits` marks.

    Other nodes keep their value from `unrelated_sums`.
    """
    leaf_count = len(workspace.children) + 1
    for unique_index in unique_indices:
        row, merge_count = rows.entries[rows.starts[unique_index] : rows.starts[unique_index + 1]], 0
        for entry in row:
            leaf = leaf_indices[unpack_column(entry)]
            if leaf >= 0:
                workspace.sums[leaf] = unpack_value(entry)
                pending_bits[parent_merges[leaf] >> 6] |= np.uint64(1) << np.uint64(parent_merges[leaf] & 63)
        for word in range(len(pending_bits)):
            while pending_bits[word]:
                merge = workspace.merges[as_unsigned(merge_count)] = 64 * word + count_trailing_zeros(
                    pending_bits[word]
                )
                pending_bits[word] &= pending_bits[word] - np.uint64(1)
                merge_count, parent_merge = merge_count + 1, parent_merges[as_unsigned(leaf_count + merge)]
                if parent_merge >= 0:
                    pending_bits[as_unsigned(parent_merge >> 6)] |= np.uint64(1) << np.uint64(parent_merge & 63)
        _accumulate_item(workspace, leaf_indices[unique_index], merge_count)
        for merge in workspace.merges[:merge_count]:
            workspace.sums[as_unsigned(leaf_count + merge)] = unrelated_sums[as_unsigned(leaf_count + merge)]
        for entry in row:
            workspace.sums[max(0, leaf_indices[unpack_column(entry)])] = rows.fill_value


def compute_cut_silhouettes(
    matrix: DissimilarityMatrix, tree: Tree, subset: np.ndarray, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean silhouette at each k of `tree` pruned to `subset`, and the indices of its merges in `tree`."""
    leaf_count, (table, merges) = len(subset), tree.prune_merges(subset)
    sizes = compute_node_sizes(table)
    inverse_sizes = 1 / np.maximum([sizes, sizes - 1], 1)

    def create_workspace(sums: np.ndarray) -> _CutWorkspace:
        return _CutWorkspace(
            table,
            inverse_sizes,
            np.arange(leaf_count),
            np.empty(leaf_count, np.int64),
            sums,
            np.zeros(leaf_count + 1, np.int64),
        )

    if isinstance(matrix, SparseDissimilarityMatrix):
        rows, unique_indices, unrelated_sums = (
            matrix.sparse,
            matrix.unique_indices[subset],
            sizes * float(matrix.sparse.fill_value),
        )
        leaf_indices, parent_merges = np.full(len(rows.starts), -1), np.full(len(sizes), -1)
        leaf_indices[unique_indices], parent_merges[table] = np.arange(leaf_count), np.arange(leaf_count - 1)[:, None]
        unique_indices = unique_indices[
            np.diff(rows.starts)[unique_indices] > 1
        ]  # an item without related pairs has a silhouette of 0 at every cut
        tiles = range(0, len(unique_indices), _SPARSE_ITEMS_PER_TILE)

        def process_tile(first: int) -> np.ndarray:
            workspace, pending_bits = create_workspace(unrelated_sums.copy()), np.zeros(leaf_count // 64 + 1, np.uint64)
            _accumulate_sparse(
                rows,
                unique_indices[first : first + tiles.step],
                leaf_indices,
                parent_merges,
                unrelated_sums,
                pending_bits,
                workspace,
            )
            return workspace.deltas
    else:
        leaves, tiles = np.argsort(subset), range(0, leaf_count, _ITEMS_PER_TILE)

        def process_tile(first: int) -> np.ndarray:
            _accumulate_dense(
                matrix.condensed,
                len(matrix),
                subset[leaves],
                leaves,
                first,
                workspace := create_workspace(np.empty(len(sizes))),
            )
            return workspace.deltas

    deltas = sum(
        (tile_deltas for _, tile_deltas in run_tiles(process_tile, tiles, threads)), np.zeros(leaf_count + 1, np.int64)
    )
    return np.cumsum(deltas) / (_FIXED_POINT_SCALE * leaf_count), merges


def select_best_cut(matrix: DissimilarityMatrix, tree: Tree, subset: np.ndarray, threads: int | None) -> int:
    """Return the k at which a cut of `tree` maximises the mean silhouette of the distinct items in `subset`."""
    if len(subset) < 3:
        return len(subset)
    silhouettes, merges = compute_cut_silhouettes(matrix, tree, subset, threads)
    k = 2 + int((silhouettes[2:-1] > silhouettes[2:-1].max() - _TIE_TOLERANCE).argmax())
    return len(tree) - int(merges[len(subset) - k])


def compute_mean_silhouette(matrix: DissimilarityMatrix, labels: np.ndarray, threads: int | None) -> float:
    """Return the mean silhouette of the distinct items. `labels` range from 0 to k - 1, and k is at least 2."""
    items = matrix.unique_items.items
    return float(compute_separation(matrix, items, labels[items], threads).silhouettes.mean())
