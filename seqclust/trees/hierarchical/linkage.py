"""Agglomerative trees and the minimum spanning tree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seqclust.errors import require_choice
from seqclust.model.choices import LINKAGES
from seqclust.model.config.docstrings import document_options
from seqclust.model.ids.rules import compute_content_order
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.tree import Tree
from seqclust.trees.hierarchical import nn_chain
from seqclust.trees.hierarchical.spanning import compute_spanning_edges
from seqclust.trees.hierarchical.sparse_chain import compute_sparse_merges

_NN_CHAIN_METHODS = {
    "upgma": nn_chain.UPGMA,
    "wpgma": nn_chain.WPGMA,
    "complete": nn_chain.COMPLETE,
    "ward": nn_chain.WARD,
}


@dataclass(frozen=True, repr=False, eq=False)
class SpanningTree:
    """A minimum spanning tree of n items.

    Attributes
    ----------
    ids : tuple of str
        The id of each item.
    edges : numpy.ndarray
        The n - 1 edges as pairs of item indices, in ascending order of length.
    lengths : numpy.ndarray
        The length of each edge.
    """

    ids: tuple[str, ...]
    edges: np.ndarray
    lengths: np.ndarray

    @property
    def length(self) -> float:
        """The sum of the edge lengths."""
        return float(self.lengths.sum())

    def __repr__(self) -> str:
        return f"SpanningTree({len(self.ids):,} items, length={self.length:.7g})"


@document_options
def linkage(
    dissimilarities: DissimilarityMatrix | ArrayLike, method: str = "upgma", *, threads: int | None = None
) -> Tree:
    """Build a tree by agglomerative hierarchical clustering (Müllner 2011, arXiv:1109.2378).

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    method : {"upgma", "wpgma", "single", "complete", "ward", "mst"}
        The linkage. SciPy's names ``average`` and ``weighted`` denote ``upgma`` and ``wpgma``. ``ward`` minimises the
        increase in the sum of squares, like SciPy's ``ward`` and R's ``ward.D2``. ``mst`` divides the minimum spanning
        tree at its longest edges, which gives the single-linkage tree.
    {options}

    Returns
    -------
    Tree
        The ultrametric tree.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix.
    UsageError
        If `method` is unknown.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.linkage(sc.DissimilarityMatrix([2, 6, 10], ids="abc"), "single").to_newick()
    '((a:1.0,b:1.0):2.0,c:3.0);'
    """
    method = {"average": "upgma", "weighted": "wpgma"}.get(method, method)
    require_choice("linkage", method, LINKAGES)
    matrix = as_matrix(dissimilarities)
    if method not in _NN_CHAIN_METHODS:
        merges = compute_spanning_edges(matrix, threads)
    elif isinstance(matrix, SparseDissimilarityMatrix) and method != "ward":
        merges = compute_sparse_merges(matrix, _NN_CHAIN_METHODS[method], threads)
    else:
        merges = nn_chain.compute_dense_merges(matrix, _NN_CHAIN_METHODS[method])
    return Tree.from_merges(matrix.ids, matrix.unique_indices, *merges)


def upgma(dissimilarities: DissimilarityMatrix | ArrayLike) -> Tree:
    """Build the average-linkage tree (Sokal and Michener 1958, Univ. Kansas Sci. Bull. 38:1409).

    The distance between two clusters is the mean dissimilarity between their members.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.

    Returns
    -------
    Tree
        The ultrametric tree.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.upgma([2, 6, 10]).distances.tolist()
    [2.0, 8.0]
    """
    return linkage(dissimilarities, "upgma")


@document_options
def minimum_spanning_tree(
    dissimilarities: DissimilarityMatrix | ArrayLike, *, threads: int | None = None
) -> SpanningTree:
    """Compute the minimum spanning tree by Borůvka's algorithm (1926).

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    {options}

    Returns
    -------
    SpanningTree
        The edges and their lengths. Identical items are connected by edges of length 0.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.minimum_spanning_tree([2, 6, 10]).length
    8.0
    """
    matrix = as_matrix(dissimilarities)
    pairs, lengths = compute_spanning_edges(matrix, threads)
    items, order = matrix.unique_items.items, compute_content_order(matrix.unique_indices, matrix.ids)
    duplicates = order[items[matrix.unique_indices[order]] != order]
    edges = np.vstack([np.column_stack([items[matrix.unique_indices[duplicates]], duplicates]), items[pairs]])
    return SpanningTree(matrix.ids, edges, np.concatenate([np.zeros(len(duplicates)), lengths]))
