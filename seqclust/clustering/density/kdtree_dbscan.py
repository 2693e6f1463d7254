"""DBSCAN (Ester et al. 1996) on a k-d tree. Neighbour lists are not stored, so memory is linear at any radius."""

from itertools import pairwise

import numpy as np

from seqclust.model.clustering import NOISE
from seqclust.model.disjoint_sets import find_root, union_pairs, union_sets
from seqclust.numeric.kdtree import (
    MAX_STACK_DEPTH,
    KDTree,
    compute_leaf_norms,
    compute_max_box_norm,
    is_leaf,
    push_children,
)
from seqclust.numeric.parallel import map_row_tiles
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, kernel
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.resources import resolve_thread_count

_SEARCH_COST = 512


@kernel
def _find_cores(
    tree: KDTree, radius: float, min_points: int, start_point: int, stop_point: int, is_core: np.ndarray
) -> None:
    stack, lower_bounds, norms = (
        np.empty(MAX_STACK_DEPTH, np.int64),
        np.empty(MAX_STACK_DEPTH),
        np.empty(tree.blocks.shape[2]),
    )
    containing_leaf = len(tree.blocks) - 1
    for i in range(start_point, stop_point):
        while tree.ranges[containing_leaf, 1] <= i:
            containing_leaf += 1
        stack[0], stack[1], stack_size, neighbor_count, is_first = (
            0,
            containing_leaf,
            2,
            0,
            True,
        )  # the point's own leaf is often enough
        while stack_size and neighbor_count < min_points:
            stack_size -= 1
            node = stack[stack_size]
            if not is_leaf(tree, node):
                stack_size = push_children(tree, i, node, radius, stack, lower_bounds, stack_size)
            elif is_first or node != containing_leaf:
                compute_leaf_norms(tree, i, node, norms)
                for b in range(len(norms)):
                    neighbor_count += norms[b] <= radius
            is_first = False
        is_core[i] = neighbor_count >= min_points


@kernel
def _join_cores(
    tree: KDTree, radius: float, is_core: np.ndarray, start_point: int, stop_point: int, parents: np.ndarray
) -> None:
    """Merge the set of each core point with those of the earlier core points within `radius`.

    Once all cores of a node are in one set, `node_members` stores one of them, and later searches from that set skip
    the node. This avoids almost all comparisons in a dense cluster.
    """
    stack, lower_bounds, norms = (
        np.empty(MAX_STACK_DEPTH, np.int64),
        np.empty(MAX_STACK_DEPTH),
        np.empty(tree.blocks.shape[2]),
    )
    node_members = np.full(len(tree.ranges), -1)
    for i in range(start_point, stop_point):
        stack[0], stack_size, root = 0, as_signed(is_core[i]), find_root(parents, i)
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            start, stop, member = tree.ranges[node, 0], tree.ranges[node, 1], node_members[node]
            if start >= i or (member >= 0 and find_root(parents, member) == root):
                continue
            if member >= 0 and compute_max_box_norm(tree, i, node) <= radius:
                root = union_sets(parents, root, member)
            elif is_leaf(tree, node):
                compute_leaf_norms(tree, i, node, norms)
                is_connected, core_count = True, 0
                for j in range(start, stop):
                    if is_core[as_unsigned(j)]:
                        if norms[as_unsigned(j - start)] <= radius and parents[as_unsigned(j)] != root:
                            root = union_sets(parents, root, j)
                        is_connected = is_connected and find_root(parents, j) == root
                        core_count += 1
                if is_connected and core_count:
                    node_members[node] = root
            else:
                left, right = node_members[2 * node + 1], node_members[2 * node + 2]
                if min(left, right) >= 0 and find_root(parents, left) == find_root(parents, right):
                    node_members[node] = left
                stack_size = push_children(tree, i, node, radius, stack, lower_bounds, stack_size)


@kernel
def _find_nearest_cores(
    tree: KDTree, radius: float, is_core: np.ndarray, start_point: int, stop_point: int, nearest: np.ndarray
) -> None:
    stack, lower_bounds, norms = (
        np.empty(MAX_STACK_DEPTH, np.int64),
        np.empty(MAX_STACK_DEPTH),
        np.empty(tree.blocks.shape[2]),
    )
    for i in range(start_point, stop_point):
        stack[0], stack_size, min_norm, best = 0, as_signed(not is_core[i]), radius, i if is_core[i] else -1
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            if not is_leaf(tree, node):
                stack_size = push_children(tree, i, node, min_norm, stack, lower_bounds, stack_size)
                continue
            compute_leaf_norms(tree, i, node, norms)
            for j in range(tree.ranges[node, 0], tree.ranges[node, 1]):
                norm = norms[as_unsigned(j - tree.ranges[node, 0])]
                if norm <= min_norm and is_core[j] and (norm < min_norm or best < 0 or tree.rows[j] < tree.rows[best]):
                    min_norm, best = norm, j
        nearest[i] = best


def find_density_clusters(
    tree: KDTree, radius: float, min_points: int, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each input row's group (-1 for noise) and a mask of the cores. A border point joins its nearest core."""
    point_count = len(tree.points)
    is_core, nearest, point_indices = (
        np.empty(point_count, np.bool_),
        np.empty(point_count, np.int64),
        np.arange(point_count),
    )

    def join_range(point_range: tuple[int, int]) -> np.ndarray:
        _join_cores(tree, radius, is_core, *point_range, parents := point_indices.copy())
        return parents

    map_row_tiles(
        lambda rows: _find_cores(tree, radius, min_points, rows.start, rows.stop, is_core),
        point_count,
        _SEARCH_COST,
        threads,
    )
    # Each thread has a private union-find. Their union is independent of how the points are partitioned.
    roots, bounds = (
        point_indices.copy(),
        np.linspace(0, point_count, min(resolve_thread_count(threads), 8) + 1).astype(int).tolist(),
    )
    for parents in map_tiles(join_range, pairwise(bounds), threads):
        union_pairs(roots, point_indices, parents)
    map_row_tiles(
        lambda rows: _find_nearest_cores(tree, radius, is_core, rows.start, rows.stop, nearest),
        point_count,
        _SEARCH_COST,
        threads,
    )
    group_by_root = np.cumsum((roots == point_indices) & is_core) - 1
    groups, cores = np.empty(point_count, np.int64), np.empty(point_count, np.bool_)
    groups[tree.rows], cores[tree.rows] = np.append(group_by_root[roots], NOISE)[nearest], is_core
    return groups, cores
