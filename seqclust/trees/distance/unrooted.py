"""Unrooted binary trees of distinct items, as neighbour joining and minimum evolution build them."""

from typing import NamedTuple

import numpy as np

from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.tree import Tree
from seqclust.runtime.log import logger
from seqclust.trees.rooting import root_at_midpoint

NO_NODE = -1
_ROUNDING_TOLERANCE = 1e-5  # of the longest branch


class UnrootedTree(NamedTuple):
    """Each node's three `neighbors` (a leaf has only the first), and the `lengths` of the branches to them.

    The leaves come first, numbered by unique index.
    """

    neighbors: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_parents(cls, parents: np.ndarray, lengths: np.ndarray) -> "UnrootedTree":
        """Unroot a rooted binary tree by removing its root, which is the last node."""
        root = len(parents) - 1
        pairs = np.argsort(parents[:root], kind="stable").reshape(-1, 2)
        tree = cls(np.full((root, 3), NO_NODE), np.zeros((root, 3)))
        if root:
            tree.neighbors[:, 0], tree.lengths[:, 0] = parents[:root], lengths[:root]
            tree.neighbors[len(pairs) + 1 :, 1:], tree.lengths[len(pairs) + 1 :, 1:] = pairs[:-1], lengths[pairs[:-1]]
            tree.neighbors[pairs[-1], 0], tree.lengths[pairs[-1], 0] = pairs[-1, ::-1], lengths[pairs[-1]].sum()
        return tree


def to_rooted_tree(matrix: DissimilarityMatrix, tree: UnrootedTree, keep_negative: bool) -> Tree:
    """Return the midpoint-rooted tree of all items, with duplicates attached by zero-length branches."""
    item_count = len(matrix)
    sources, slots = np.nonzero(tree.neighbors > np.arange(len(tree.neighbors))[:, None])
    targets, lengths = tree.neighbors[sources, slots], tree.lengths[sources, slots]
    if not keep_negative:
        if negative_count := int((lengths < -_ROUNDING_TOLERANCE * lengths.max(initial=0)).sum()):
            logger.info(
                "%s of %s branches have negative lengths and are set to 0", f"{negative_count:,}", f"{len(lengths):,}"
            )
        lengths = np.where(lengths > 0, lengths, 0.0)
    items, multiplicities = matrix.unique_items
    nodes, root = item_count + np.arange(len(tree.neighbors) or 1), item_count + len(tree.neighbors)
    nodes[: len(items)] = np.where((multiplicities > 1) | (item_count == 1), nodes[: len(items)], items)
    branches = list(zip(nodes[sources].tolist(), nodes[targets].tolist(), lengths.tolist(), strict=True))
    if branches:  # root inside a branch, since a root at a leaf's node could separate duplicates
        a, b, length = branches.pop(0)
        branches += [(a, root, length / 2), (b, root, length / 2)]
    branches += [(item, node, 0.0) for item, node in enumerate(nodes[matrix.unique_indices].tolist()) if node != item]
    return root_at_midpoint(Tree.from_branches(matrix.ids, matrix.unique_indices, branches, root))
