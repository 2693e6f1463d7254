"""Export trees and networks for the terminal and for other viewers."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from seqclust.errors import UsageError, require_choice
from seqclust.io.streams.extensions import get_extension_format, require_extension
from seqclust.io.streams.output import write_lines
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.labels import LabelsLike
from seqclust.io.tables.writing import write_delimited
from seqclust.io.trees.viewers import iter_edge_lines, iter_itol_lines, iter_nexus_lines
from seqclust.model.arrays import split_indices_by_group
from seqclust.model.choices import TREE_FORMATS
from seqclust.model.clustering import round_threshold, validate_cut
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.tree import Tree
from seqclust.report.groups import Groups
from seqclust.report.layout import compute_node_codes
from seqclust.report.terminal import iter_text_tree_lines
from seqclust.trees.hierarchical.linkage import minimum_spanning_tree

_PAIRS_PER_CHUNK = 1 << 18


def resolve_tree_format(path: PathLike | None, format: str | None, has_groups: bool) -> str:
    """Return `format`, or the default for the extension of `path`, after validating it against both other arguments."""
    format = format or ("nexus" if get_extension_format(path) == "nexus" else "newick")
    require_choice("tree format", format, TREE_FORMATS)
    require_extension(path, format)
    if format == "itol" and not has_groups:
        raise UsageError("an iTOL colour strip needs clusters or labels (--groups)")
    return format


def write_tree(
    tree: Tree,
    path: PathLike | None,
    *,
    format: str | None = None,
    groups: LabelsLike = None,
    width: int = 80,
    quote_labels: bool = False,
) -> None:
    """Write a tree as Newick, as NEXUS for FigTree, as an iTOL colour strip, or as text.

    Parameters
    ----------
    tree : Tree
        The tree.
    path : path or None
        The output file, or None for stdout.
    format : {"newick", "nexus", "itol", "text"}, optional
        The default is NEXUS for the extensions .nex and .nexus, and otherwise Newick.
    groups : Clustering, path, mapping, Series or sequence, optional
        The clusters or labels that annotate the leaves, in every format but Newick.
    width : int
        The number of columns of the text format.
    quote_labels : bool
        Whether to quote Newick labels that contain an underscore. NEXUS always quotes its taxa.

    Raises
    ------
    DataError
        If `groups` does not match the items.
    UsageError
        If the format is unknown or contradicts the extension, or itol has no `groups`.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_tree(sc.upgma(sc.DissimilarityMatrix([2], ["a", "b"])), "pair.nwk")
    >>> sc.read_tree("pair.nwk").ids
    ('a', 'b')
    """
    format, grouping = resolve_tree_format(path, format, groups is not None), Groups.from_labels(tree.ids, groups)
    if format == "newick":
        write_lines(path, [tree.to_newick(quote_labels=quote_labels)])
    elif format == "nexus":
        write_lines(
            path, iter_nexus_lines(tree, compute_node_codes(tree, grouping.codes), grouping.names, grouping.colors)
        )
    elif format == "itol":
        write_lines(path, iter_itol_lines(tree.ids, grouping.codes, grouping.names, grouping.colors))
    else:
        write_lines(path, iter_text_tree_lines(tree, grouping, width))


def write_edges(matrix: DissimilarityMatrix, path: PathLike | None, *, threshold: float | None = None) -> None:
    """Write an edge list for Cytoscape.

    Parameters
    ----------
    matrix : DissimilarityMatrix
        The dissimilarities.
    path : path or None
        The output file, or None for stdout.
    threshold : float, optional
        The maximum dissimilarity of an edge. By default the edges are the related pairs of sequences, and for any
        other matrix its minimum spanning tree.

    Raises
    ------
    UsageError
        If `threshold` is invalid, or `path` cannot be written.

    Examples
    --------
    >>> import seqclust as sc
    >>> from pathlib import Path
    >>> sc.write_edges(sc.DissimilarityMatrix([1, 4, 2], ["a", "b", "c"]), "edges.tsv")
    >>> Path("edges.tsv").read_text().split()[3:]
    ['a', 'b', '1', 'b', 'c', '2']
    """
    validate_cut(None, threshold)
    limit = round_threshold(np.inf if threshold is None else threshold)
    if isinstance(matrix, SparseDissimilarityMatrix) and (threshold is None or limit < matrix.sparse.fill_value):
        edges = _iter_sparse_edges(matrix, limit)
    elif threshold is not None or matrix.has_related_mask:
        edges = _iter_dense_edges(matrix, None if threshold is None else limit)
    else:
        spanning_tree = minimum_spanning_tree(matrix)
        edges = zip(*spanning_tree.edges.T.tolist(), spanning_tree.lengths.tolist(), strict=True)
    write_delimited(path, iter_edge_lines(matrix.ids, edges))


def _iter_sparse_edges(matrix: SparseDissimilarityMatrix, limit: np.float32) -> Iterator[tuple[int, int, float]]:
    """Yield the stored pairs with a dissimilarity of at most `limit`, and the pairs of duplicates."""
    items_by_unique_index = [items.tolist() for items in split_indices_by_group(matrix.unique_indices)]
    for items in items_by_unique_index:
        yield from ((a, b, 0.0) for a, b in combinations(items, 2))
    for edges in map(matrix.get_edges, matrix.iter_blocks()):
        for high, low, value in zip(*(column[edges.values <= limit].tolist() for column in edges), strict=True):
            yield from (
                (min(a, b), max(a, b), value)
                for a, b in product(items_by_unique_index[high], items_by_unique_index[low])
            )


def _iter_dense_edges(matrix: DissimilarityMatrix, limit: np.float32 | None) -> Iterator[tuple[int, int, float]]:
    """Yield the pairs with a dissimilarity of at most `limit`, or the related pairs if it is None."""
    row_starts = count_pairs(len(matrix)) - np.cumsum(np.arange(len(matrix)))[::-1]
    for start in range(0, len(matrix.condensed), _PAIRS_PER_CHUNK):
        values = matrix.condensed[start : start + _PAIRS_PER_CHUNK]
        if limit is None and matrix.related is not None:
            indices = np.flatnonzero(np.unpackbits(matrix.related[start // 8 :], count=len(values), bitorder="little"))
        else:
            indices = np.flatnonzero(values <= limit)
        first = np.searchsorted(row_starts, start + indices, "right") - 1
        second = start + indices - row_starts[first] + first + 1
        yield from zip(first.tolist(), second.tolist(), values[indices].tolist(), strict=True)
