"""The minimum spanning tree of points, by Borůvka's algorithm on a k-d tree (March, Ram and Gray 2010).

Lengths are rounded to float32 and ties are broken by the lower row index, so the tree equals that of the matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from seqclust.model.disjoint_sets import union_pairs
from seqclust.numeric.kdtree import MAX_STACK_DEPTH, KDTree, compute_leaf_norms, is_leaf, push_children
from seqclust.numeric.parallel import map_row_tiles
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel

_ROUNDING_FACTOR = 1 + 1e-6  # norms within this factor can round to the same length


class _RoundState(NamedTuple):
    """State of one Borůvka round.

    `nearest` is each point's nearest neighbour in another group, at the distance `lengths`. Where it is -1, `lengths`
    is a lower bound. `min_lengths` is an upper bound on each group's shortest edge; the data race on it only reduces
    pruning.
    """

    groups: np.ndarray
    node_groups: np.ndarray
    nearest: np.ndarray
    lengths: np.ndarray
    min_lengths: np.ndarray


@kernel
def _begin_round(tree: KDTree, state: _RoundState) -> None:
    """Label the nodes whose points are all in one group, and discard the neighbours that are now in the same group."""
    for node in range(len(tree.ranges) - 1, -1, -1):
        if is_leaf(tree, node):
            group = state.groups[tree.ranges[node, 0]]
            for i in range(tree.ranges[node, 0], tree.ranges[node, 1]):
                group = group if state.groups[i] == group else -1
        else:
            group = state.node_groups[2 * node + 1]
            group = group if state.node_groups[2 * node + 2] == group else -1
        state.node_groups[node] = group
    state.min_lengths[:] = np.inf
    for i in range(len(state.groups)):
        if state.nearest[i] >= 0 and state.groups[state.nearest[i]] != state.groups[i]:
            state.min_lengths[state.groups[i]] = min(state.min_lengths[state.groups[i]], state.lengths[i])
        else:
            state.nearest[i] = -1


@inline
def _compute_search_radius(length: float, needs_sqrt: bool) -> float:
    return (length * length if needs_sqrt else length) * _ROUNDING_FACTOR + 1e-37


@kernel
def _find_nearest_external(tree: KDTree, state: _RoundState, needs_sqrt: bool, start: int, stop: int) -> None:
    """Find the nearest neighbour in another group for the points from `start` to `stop`."""
    stack, lower_bounds, norms = (
        np.empty(MAX_STACK_DEPTH, np.int64),
        np.empty(MAX_STACK_DEPTH),
        np.empty(tree.blocks.shape[2]),
    )
    for i in range(start, stop):
        group = state.groups[i]
        min_length, best = state.min_lengths[group], -1
        if state.nearest[i] >= 0 or state.lengths[i] > min_length:
            continue
        stack[0], lower_bounds[0], stack_size, radius = 0, 0, 1, _compute_search_radius(min_length, needs_sqrt)
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            if lower_bounds[stack_size] > radius or state.node_groups[node] == group:
                continue
            if not is_leaf(tree, node):
                stack_size = push_children(tree, i, node, radius, stack, lower_bounds, stack_size)
                continue
            compute_leaf_norms(tree, i, node, norms)
            for j in range(tree.ranges[node, 0], tree.ranges[node, 1]):
                norm = norms[as_unsigned(j - tree.ranges[node, 0])]
                if norm <= radius and state.groups[as_unsigned(j)] != group:
                    length = np.float64(np.float32(math.sqrt(norm) if needs_sqrt else norm))
                    if length < min_length or (length == min_length and (best < 0 or tree.rows[j] < tree.rows[best])):
                        min_length, best, radius = length, j, _compute_search_radius(length, needs_sqrt)
        state.nearest[i], state.lengths[i] = best, min_length
        state.min_lengths[group] = min(state.min_lengths[group], min_length)


def find_spanning_edges(tree: KDTree, needs_sqrt: bool, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges as pairs of input row indices and their distances, in ascending order of distance."""
    point_count = len(tree.points)
    state = _RoundState(
        np.arange(point_count),
        np.empty(len(tree.ranges), np.int64),
        np.full(point_count, -1),
        *np.zeros((2, point_count)),
    )
    keys, lengths = [np.empty(0, np.int64)], [np.empty(0)]
    while state.groups.any():
        _begin_round(tree, state)
        map_row_tiles(
            lambda rows: _find_nearest_external(tree, state, needs_sqrt, rows.start, rows.stop),
            point_count,
            512,
            threads,
        )
        candidates = np.flatnonzero(state.nearest >= 0)
        np.minimum.at(state.min_lengths, state.groups[candidates], state.lengths[candidates])
        candidates = candidates[state.lengths[candidates] == state.min_lengths[state.groups[candidates]]]
        endpoints = tree.rows[candidates], tree.rows[state.nearest[candidates]]
        key, min_keys = (
            np.minimum(*endpoints) * point_count + np.maximum(*endpoints),
            np.full(point_count, point_count * point_count),
        )
        np.minimum.at(min_keys, state.groups[candidates], key)
        is_selected = key == min_keys[state.groups[candidates]]
        keys.append(key[is_selected])
        lengths.append(state.lengths[candidates[is_selected]])
        union_pairs(state.groups, candidates[is_selected], state.nearest[candidates[is_selected]])
    key, first_indices = np.unique(np.concatenate(keys), return_index=True)
    length = np.concatenate(lengths)[first_indices]
    order = np.argsort(length, kind="stable")
    return np.column_stack(np.divmod(key[order], point_count)), length[order]
