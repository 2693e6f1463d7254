"""A balanced k-d tree (Bentley 1975) stored in arrays, and the traversal steps that its searches share."""

from typing import NamedTuple

import numpy as np

from seqclust.numeric.blocks import accumulate_difference
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel

MAX_STACK_DEPTH = 64  # of a depth-first search


class KDTree(NamedTuple):
    """Node i has the children 2i + 1 and 2i + 2, and its box contains ``points[ranges[i, 0]:ranges[i, 1]]``.

    `rows` is the input row index of each point. `blocks` is a transposed copy of each leaf's points.
    """

    points: np.ndarray
    rows: np.ndarray
    ranges: np.ndarray
    lower_corners: np.ndarray
    upper_corners: np.ndarray
    blocks: np.ndarray
    norm_kind: int


@inline
def _partition_at_median(points: np.ndarray, rows: np.ndarray, low: int, high: int, middle: int, axis: int) -> None:
    """Partition rows `low` to `high` around index `middle` along `axis`, by Hoare's quickselect."""
    while low < high:
        a, b, c = points[low, axis], points[middle, axis], points[high, axis]
        pivot, i, j = max(min(a, b), min(max(a, b), c)), low, high
        while i <= j:
            while points[as_unsigned(i), axis] < pivot:
                i += 1
            while points[as_unsigned(j), axis] > pivot:
                j -= 1
            if i <= j:
                left, right = as_unsigned(i), as_unsigned(j)
                rows[left], rows[right] = rows[right], rows[left]
                for column in range(points.shape[1]):
                    points[left, column], points[right, column] = points[right, column], points[left, column]
                i, j = i + 1, j - 1
        low, high = i if j < middle else low, j if middle < i else high


@kernel
def _build_nodes(tree: KDTree) -> None:
    points, first_leaf = tree.points, len(tree.blocks) - 1
    for node in range(len(tree.ranges)):
        start, stop = tree.ranges[node, 0], tree.ranges[node, 1]
        split_axis, max_extent = 0, -1.0
        for j in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for i in range(start, stop):
                low, high = min(low, points[as_unsigned(i), j]), max(high, points[as_unsigned(i), j])
            tree.lower_corners[node, j], tree.upper_corners[node, j] = low, high
            if high - low > max_extent:
                split_axis, max_extent = j, high - low
        if node < first_leaf:
            middle = (start + stop) // 2
            _partition_at_median(points, tree.rows, start, stop - 1, middle, split_axis)
            tree.ranges[2 * node + 1, 0], tree.ranges[2 * node + 1, 1] = start, middle
            tree.ranges[2 * node + 2, 0], tree.ranges[2 * node + 2, 1] = middle, stop
        else:
            for i in range(start, stop):
                for j in range(points.shape[1]):
                    tree.blocks[node - first_leaf, j, i - start] = points[i, j]


def build_kdtree(points: np.ndarray, norm_kind: int) -> KDTree:
    """Build a k-d tree of `points`. Leaves are larger in high dimensions, where bounding boxes prune less."""
    point_count, column_count = points.shape
    leaf_count = 1 << ((point_count - 1) // (32 if column_count <= 4 else 128)).bit_length()
    ranges, boxes = np.zeros((2 * leaf_count - 1, 2), np.int64), np.empty((2, 2 * leaf_count - 1, column_count))
    ranges[0, 1] = point_count
    blocks = np.full((leaf_count, column_count, -(-point_count // (16 * leaf_count)) * 16), np.inf)
    tree = KDTree(np.array(points, order="C"), np.arange(point_count), ranges, boxes[0], boxes[1], blocks, norm_kind)
    _build_nodes(tree)
    return tree


@inline
def compute_min_box_norm(tree: KDTree, i: int, node: int) -> float:
    """Return a lower bound on the norm from point `i` to any point of `node`."""
    norm = 0.0
    for j in range(tree.points.shape[1]):
        coordinate = tree.points[as_unsigned(i), j]
        gap = max(
            tree.lower_corners[as_unsigned(node), j] - coordinate, coordinate - tree.upper_corners[as_unsigned(node), j]
        )
        norm = accumulate_difference(norm, max(gap, 0.0), tree.norm_kind)
    return norm


@inline
def compute_max_box_norm(tree: KDTree, i: int, node: int) -> float:
    """Return an upper bound on the norm from point `i` to any point of `node`."""
    norm = 0.0
    for j in range(tree.points.shape[1]):
        coordinate = tree.points[as_unsigned(i), j]
        norm = accumulate_difference(
            norm,
            max(
                coordinate - tree.lower_corners[as_unsigned(node), j],
                tree.upper_corners[as_unsigned(node), j] - coordinate,
            ),
            tree.norm_kind,
        )
    return norm


@inline
def push_children(
    tree: KDTree, i: int, node: int, radius: float, stack: np.ndarray, lower_bounds: np.ndarray, stack_size: int
) -> int:
    """Push the children of `node` that are within `radius`, the nearer last, and return the new stack size."""
    left, right = compute_min_box_norm(tree, i, 2 * node + 1), compute_min_box_norm(tree, i, 2 * node + 2)
    farther_child = np.int64(left <= right)
    stack[as_unsigned(stack_size)], lower_bounds[as_unsigned(stack_size)] = (
        2 * node + 1 + farther_child,
        max(left, right),
    )
    stack_size += max(left, right) <= radius
    stack[as_unsigned(stack_size)], lower_bounds[as_unsigned(stack_size)] = (
        2 * node + 2 - farther_child,
        min(left, right),
    )
    return stack_size + (min(left, right) <= radius)


@inline
def is_leaf(tree: KDTree, node: int) -> bool:
    return node >= len(tree.blocks) - 1


@inline
def compute_leaf_norms(tree: KDTree, i: int, node: int, norms: np.ndarray) -> None:
    """Write the norms from point `i` to each point of the leaf `node` to `norms`. Padding has an infinite norm."""
    leaf = as_unsigned(node - len(tree.blocks) + 1)
    for b in range(len(norms)):
        norms[b] = 0
    for j in range(tree.points.shape[1]):
        coordinate = tree.points[as_unsigned(i), j]
        for b in range(len(norms)):
            norms[b] = accumulate_difference(norms[b], tree.blocks[leaf, j, b] - coordinate, tree.norm_kind)
