"""Cophenetic distances and correlation, and the Robinson-Foulds distance between trees."""

import hashlib
import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from seqclust.model.config.docstrings import document_options
from seqclust.model.ids.matching import match_all_ids
from seqclust.model.ids.rules import take_ids
from seqclust.model.matrices.condensed import compute_row_offset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix, count_pairs
from seqclust.model.tree import Tree
from seqclust.runtime.compiler.jit import as_unsigned, kernel
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.resources import require_memory

_ROWS_PER_TILE = 128
_PAIRS_PER_TILE = 1 << 16


@kernel
def _fill_path_lengths(
    leaf_positions: np.ndarray, adjacent_ancestors: np.ndarray, depths: np.ndarray, first_row: int, out: np.ndarray
) -> None:
    """Write the path lengths of one tile of rows to the condensed matrix `out`.

    The lowest common ancestor of two leaves is the maximum of `adjacent_ancestors` between their `leaf_positions`.
    """
    leaf_count = len(leaf_positions)
    ancestors = np.empty(leaf_count, np.int64)
    for i in range(first_row, min(first_row + _ROWS_PER_TILE, leaf_count)):
        ancestor = 0
        for position in range(leaf_positions[i] + 1, leaf_count):
            ancestors[position] = ancestor = max(ancestor, adjacent_ancestors[position])
        ancestor = 0
        for position in range(leaf_positions[i] - 1, -1, -1):
            ancestors[position] = ancestor = max(ancestor, adjacent_ancestors[position + 1])
        for j in range(i + 1, leaf_count):
            ancestor_depth = depths[as_unsigned(ancestors[as_unsigned(leaf_positions[j])])]
            out[compute_row_offset(leaf_count, i) + j] = max(
                depths[i] - ancestor_depth + depths[j] - ancestor_depth, 0.0
            )


def _compute_path_lengths(tree: Tree, leaves: np.ndarray, threads: int | None) -> np.ndarray:
    """Return the condensed matrix of path lengths, with the leaves in the order of `leaves`."""
    leaf_count, starts, depths = len(tree), tree.compute_leaf_starts(), tree.compute_depths()
    require_memory(4 * count_pairs(leaf_count), f"the paths between {leaf_count:,} leaves")
    adjacent_ancestors = np.zeros(leaf_count, np.int64)
    adjacent_ancestors[starts[tree.children[:, 1]]] = np.arange(leaf_count, len(depths))
    arguments = starts[leaves], adjacent_ancestors, np.concatenate([depths[leaves], depths[leaf_count:]])
    out = np.empty(count_pairs(leaf_count), np.float32)
    map_tiles(
        lambda first_row: _fill_path_lengths(*arguments, first_row, out), range(0, leaf_count, _ROWS_PER_TILE), threads
    )
    return out


@document_options
def cophenetic_matrix(tree: Tree, *, threads: int | None = None) -> DissimilarityMatrix:
    """Compute the path length between each pair of leaves.

    For a linkage tree, this is the distance at which the two leaves merge.

    Parameters
    ----------
    tree : Tree
        The tree.
    {options}

    Returns
    -------
    DissimilarityMatrix
        The path lengths, in the order of ``tree.ids``.

    Raises
    ------
    DataError
        If the matrix does not fit in memory.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.cophenetic_matrix(sc.parse_newick("((a:1,b:2):3,c:4);")).condensed.tolist()
    [3.0, 8.0, 9.0]
    """
    return DissimilarityMatrix(
        _compute_path_lengths(tree, np.arange(len(tree)), threads), tree.ids, unique_indices=tree.unique_indices
    )


@document_options
def cophenetic_correlation(
    tree: Tree, dissimilarities: DissimilarityMatrix | ArrayLike, *, threads: int | None = None
) -> float:
    """Compute the correlation of a tree's path lengths with dissimilarities (Sokal and Rohlf 1962, Taxon 11:33).

    Parameters
    ----------
    tree : Tree
        The tree.
    dissimilarities : DissimilarityMatrix or array_like
        A matrix, which is matched to the leaves by id, or square or condensed values in the order of ``tree.ids``.
    {options}

    Returns
    -------
    float
        Pearson's correlation, or NaN if the path lengths or the dissimilarities are constant.

    Raises
    ------
    DataError
        If the matrix is invalid, or its ids differ from those of `tree`.

    Examples
    --------
    >>> import seqclust as sc
    >>> round(sc.cophenetic_correlation(sc.upgma([2, 6, 10]), [2, 6, 10]), 3)
    0.866
    """
    matrix = as_matrix(dissimilarities)
    match_by_id = isinstance(dissimilarities, DissimilarityMatrix) or len(matrix) != len(tree)
    leaves = match_all_ids(tree.ids, matrix.ids, "the tree", "the data") if match_by_id else np.arange(len(tree))
    vectors = _compute_path_lengths(tree, leaves, threads), matrix.condensed
    if any(len(values) == 0 or values.min() == values.max() for values in vectors):
        return math.nan
    means = [values.mean(dtype=np.float64) for values in vectors]

    def compute_moments(start: int) -> list[float]:
        x, y = (
            v[start : start + _PAIRS_PER_TILE].astype(np.float64) - mean for v, mean in zip(vectors, means, strict=True)
        )
        return [(x * y).sum(), (x * x).sum(), (y * y).sum()]

    xy, xx, yy = np.sum(map_tiles(compute_moments, range(0, len(vectors[0]), _PAIRS_PER_TILE), threads), axis=0)
    return float(xy / math.sqrt(xx * yy))


def robinson_foulds(first: Tree, second: Tree, *, normalized: bool = False) -> float:
    """Count the bipartitions that occur in only one of two trees (Robinson and Foulds 1981, Math. Biosci. 53:131).

    The trees are compared as unrooted.

    Parameters
    ----------
    first, second : Tree
        Trees with the same leaf ids.
    normalized : bool
        Whether to divide by the total number of non-trivial bipartitions of both trees.

    Returns
    -------
    int or float
        The distance, from 0 to 1 if `normalized`.

    Raises
    ------
    DataError
        If the trees have different leaves.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.robinson_foulds(sc.parse_newick("((a,b),c,(d,e));"), sc.parse_newick("((a,c),b,(d,e));"))
    2
    """
    leaves = match_all_ids(first.ids, second.ids, "the first tree", "the second")
    second = replace(second, ids=take_ids(first.ids, leaves))
    first_splits, second_splits = _hash_splits(first), _hash_splits(second)
    return (
        len(first_splits ^ second_splits) / max(len(first_splits) + len(second_splits), 1)
        if normalized
        else len(first_splits ^ second_splits)
    )


def _hash_splits(tree: Tree) -> set[int]:
    """Return a 128-bit hash of each internal branch: the XOR of the hashed ids on one side of its bipartition."""
    digests = (hashlib.blake2b(name.encode(errors="surrogateescape"), digest_size=16).digest() for name in tree.ids)
    clade_hashes = [int.from_bytes(digest, "little") for digest in digests]
    for left, right in tree.children.tolist():
        clade_hashes.append(clade_hashes[left] ^ clade_hashes[right])
    internal_nodes = set(np.flatnonzero((tree.sizes > 1) & (tree.sizes < len(tree) - 1)).tolist()) - tree.implied
    return {min(clade_hashes[node], clade_hashes[node] ^ clade_hashes[-1]) for node in internal_nodes}
