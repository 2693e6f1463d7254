"""The drawing coordinates of the nodes of a tree."""

from typing import NamedTuple

import numpy as np

from seqclust.model.clustering import NOISE
from seqclust.model.tree import Tree


class TreeLayout(NamedTuple):
    """Each node's depth, which increases towards the leaves, and its row. `order` lists the leaves by row.

    In an ultrametric tree the depth is the negated merge distance, and otherwise the path length from the root.
    """

    depths: np.ndarray
    rows: np.ndarray
    order: np.ndarray
    scale_name: str

    @classmethod
    def from_tree(cls, tree: Tree) -> "TreeLayout":
        leaf_rows, children = _compute_leaf_rows(tree), tree.children.tolist()
        rows = leaf_rows.astype(float).tolist()
        for left, right in children:
            rows.append((rows[left] + rows[right]) / 2)
        if tree.lengths is None:
            depths = np.append(np.zeros(len(tree)), -tree.distances)
            return cls(depths, np.array(rows), np.argsort(leaf_rows), "merge distance")
        return cls(tree.compute_depths(), np.array(rows), np.argsort(leaf_rows), "distance from the root")


def _compute_leaf_rows(tree: Tree) -> np.ndarray:
    """Return each leaf's row. Clades that merge at the root's height have no order, so they are sorted by size."""
    leaf_rows = tree.compute_leaf_starts()[: len(tree)]
    if tree.lengths is not None or len(tree) < 3 or tree.distances[-2] < tree.distances[-1]:
        return leaf_rows
    first_root_merge = int(np.searchsorted(tree.distances, tree.distances[-1]))
    clades = tree.find_clade_roots(np.arange(len(tree) - 1) < first_root_merge)
    return np.argsort(np.lexsort((leaf_rows, -np.bincount(clades)[clades])))


def compute_node_codes(tree: Tree, leaf_codes: np.ndarray) -> np.ndarray:
    """Return, for each node, the group that contains all of its leaves, or -1."""
    codes = leaf_codes.tolist()
    for left, right in tree.children.tolist():
        codes.append(codes[left] if codes[left] == codes[right] else NOISE)
    return np.array(codes)
