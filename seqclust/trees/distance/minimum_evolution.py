"""Balanced minimum evolution: local search from the neighbour-joining tree to a minimum of the balanced length.

A large tree is searched in overlapping windows in postorder. This avoids the table of average distances between all
subtrees, which would take four times the memory of the matrix.
"""

import numpy as np
from numpy.typing import ArrayLike

from seqclust.model.arrays import as_read_only
from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.condensed import fill_rows
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.model.tree import Tree
from seqclust.trees.distance.additive import Transform, create_working_copy, damp_log_scores, to_log_scores
from seqclust.trees.distance.neighbor_joining import join_neighbors
from seqclust.trees.distance.rearrange import (
    allocate_window,
    collapse_subtrees,
    compute_tip_averages,
    optimize_window,
    traverse_postorder,
)
from seqclust.trees.distance.unrooted import NO_NODE, UnrootedTree, to_rooted_tree

MAX_SINGLE_WINDOW_LEAVES = 400
_WINDOW_TIPS = 40  # a window is rooted at the first node with this many descendant tips
_OVERLAP_TIPS = 10  # tips shared with the next window
_MAX_SPR_RADIUS = 8  # in branches, within a window
_MIN_RELATIVE_GAIN = 1e-6  # of the mean tip distance; it exceeds float32 rounding, so moves cannot cycle


@document_options
def minimum_evolution(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    *,
    log_score: bool = False,
    keep_negative: bool = False,
    threads: int | None = None,
) -> Tree:
    """Build a balanced minimum evolution tree (Desper and Gascuel 2002, J. Comput. Biol. 9:687).

    The search starts from the neighbour-joining tree. No nearest-neighbour interchange (NNI) shortens the result. For
    up to 400 distinct items, neither does any subtree pruning and regrafting (SPR); in larger trees, SPR moves are
    limited to 8 branches within a window.

    Log-scores are damped during the topology search, and branch lengths are then computed without damping.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    log_score : bool
        Whether to convert values of the ``score`` measure to ``log-score``, which is closer to additive.
    keep_negative : bool
        Whether to keep negative branch lengths, which are otherwise set to 0.
    {options}

    Returns
    -------
    Tree
        The tree, rooted at its midpoint.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix.

    Examples
    --------
    >>> import seqclust as sc
    >>> float(sc.minimum_evolution([3, 8, 9, 9, 10, 9]).branch_lengths.sum())
    15.0
    """
    matrix = as_matrix(dissimilarities)
    length_transforms: list[Transform] = [to_log_scores] if log_score else []
    is_log_scale = (log_score or matrix.measure == "log-score") and len(matrix.unique_items.items) > 3
    search_transforms = [*length_transforms, damp_log_scores] if is_log_scale else length_transforms
    tree = join_neighbors(matrix, search_transforms, threads)
    if len(matrix.unique_items.items) > 3:
        _TopologySearch(matrix, tree, search_transforms, threads).optimize_topology()
    if is_log_scale:
        _TopologySearch(matrix, tree, length_transforms, threads).sweep_windows(allow_moves=False)
    return to_rooted_tree(matrix, tree, keep_negative)


class _TopologySearch:
    """NNI and SPR search on a tree rooted at leaf 0.

    Between windows, `rows` holds the balanced average distance from each collapsed subtree to each leaf.
    """

    def __init__(
        self, matrix: DissimilarityMatrix, tree: UnrootedTree, transforms: list[Transform], threads: int | None
    ) -> None:
        self.tree, self.leaf_count = tree, len(matrix.unique_items.items)
        # In the order of the tree, the leaves of a window share their cache lines.
        nodes = traverse_postorder(tree.neighbors)[0]
        leaves = np.append(0, nodes[nodes < self.leaf_count])
        self.reordered_matrix = as_read_only(
            create_working_copy(matrix, matrix.unique_items.items[leaves], transforms, threads)
        )
        self.columns = np.argsort(leaves)
        self.tip_by_node = np.full(len(tree.neighbors), NO_NODE)
        self.rows: dict[int, np.ndarray] = {}

    def optimize_topology(self) -> None:
        while self.sweep_windows():
            pass

    def sweep_windows(self, allow_moves: bool = True) -> int:
        """Optimise each window once, update its branch lengths, and return the number of moves."""
        subtree_tips: dict[int, list[int]] = {}
        move_count, min_tips = 0, _WINDOW_TIPS if self.leaf_count > MAX_SINGLE_WINDOW_LEAVES else self.leaf_count
        for node, parent in zip(*traverse_postorder(self.tree.neighbors).tolist(), strict=True):
            tips = subtree_tips.pop(node, [node])
            if parent == 0 or len(tips) >= min_tips:
                window_move_count, tips = self._search_window(node, parent, tips, allow_moves)
                move_count += window_move_count
            subtree_tips.setdefault(parent, []).extend(tips)
        self.rows.clear()
        return move_count

    def _search_window(self, window_root: int, outer: int, tips: list[int], allow_moves: bool) -> tuple[int, list[int]]:
        """Optimise one window, and return the number of moves and the tips that remain for the next window."""
        leaves, collapsed = [tip for tip in tips if tip not in self.rows], [tip for tip in tips if tip in self.rows]
        block, tip_nodes = np.empty((len(tips), self.leaf_count), np.float32), np.array([outer, *leaves, *collapsed])
        fill_rows(self.reordered_matrix, self.leaf_count, self.columns[tip_nodes[1 : len(leaves) + 1]], block)
        for row, tip in enumerate(collapsed, len(leaves)):
            block[row] = self.rows.pop(tip)
        self.tip_by_node[tip_nodes] = np.arange(len(tip_nodes))
        tip_distances = compute_tip_averages(
            self.tree.neighbors, self.tip_by_node, outer, window_root, self.columns, block
        )
        min_gain = _MIN_RELATIVE_GAIN * float(tip_distances.mean()) if allow_moves else np.inf
        radius = (
            1 if not allow_moves else _MAX_SPR_RADIUS if self.leaf_count > MAX_SINGLE_WINDOW_LEAVES else self.leaf_count
        )
        slot, window = self.tree.neighbors[outer].tolist().index(window_root), allocate_window(len(tip_nodes))
        move_count = optimize_window(*self.tree, self.tip_by_node, outer, slot, tip_distances, min_gain, radius, window)
        remaining_tips = collapse_subtrees(window, self.tip_by_node, block, _OVERLAP_TIPS).tolist()
        self.tip_by_node[tip_nodes] = NO_NODE
        self.rows |= {node: block[row].copy() for node, row in remaining_tips}
        return move_count, [node for node, _ in remaining_tips]
