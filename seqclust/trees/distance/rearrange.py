"""Kernels of balanced minimum evolution (Desper and Gascuel 2002; Hordijk and Gascuel 2005), on a window.

A window is a connected subgraph of the tree whose tips are whole subtrees. Given the balanced average distances between
the tips, a move changes the length of the window and of the whole tree by the same amount.

The nodes of a window are numbered breadth first. Subtree s is the clade of node s, and subtree s + `node_count` is its
complement. Node 0 is the tip at which the window is rooted, and node 1 is its neighbour.
"""

from typing import NamedTuple

import numpy as np

from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel

_NEGLIGIBLE_WEIGHT = 2.0**-24  # maximum total weight of the skipped leaves, which is below float32 precision
_PARTIAL_SUM_COUNT = 128


class Window(NamedTuple):
    """Workspace of a window. For each subtree, `children` has its two children (-1 for a tip) and `averages` a row."""

    tree_nodes: np.ndarray
    parents: np.ndarray
    children: np.ndarray
    averages: np.ndarray
    stack_nodes: np.ndarray
    stack_values: np.ndarray


def allocate_window(tip_count: int) -> Window:
    node_count = 2 * tip_count - 2
    tree_nodes, parents = np.zeros((2, node_count), np.int64)
    averages, stack_nodes = np.zeros((2 * node_count, node_count)), np.zeros((node_count, 3), np.int64)
    return Window(
        tree_nodes, parents, np.zeros((2 * node_count, 2), np.int64), averages, stack_nodes, np.zeros((node_count, 3))
    )


@inline
def _compute_dot_product(a: np.ndarray, b: np.ndarray, partial_sums: np.ndarray) -> float:
    """Return the dot product, using a fixed number of partial sums so that it is independent of the SIMD width."""
    for i in range(len(partial_sums)):
        partial_sums[i] = 0
    for start in range(0, len(a), len(partial_sums)):
        a_chunk, b_chunk = a[start : start + len(partial_sums)], b[start:]
        for i in range(len(a_chunk)):
            partial_sums[i] += a_chunk[i] * b_chunk[i]
    total = 0.0
    for i in range(len(partial_sums)):
        total += partial_sums[i]
    return total


@kernel
def traverse_postorder(neighbors: np.ndarray) -> np.ndarray:
    """Return the nodes (row 0) and their parents (row 1) in postorder, for the tree rooted at leaf 0."""
    order, depth = np.zeros((2, len(neighbors) - 1), np.int64), 1
    order[0, 0] = neighbors[0, 0]  # the stack grows from the left of `order`, and the output from the right
    for index in range(len(neighbors) - 2, -1, -1):
        depth -= 1
        node, parent = order[0, depth], order[1, depth]
        for child in neighbors[node]:
            if child >= 0 and child != parent:
                order[0, depth], order[1, depth], depth = child, node, depth + 1
        order[0, index], order[1, index] = node, parent
    return order


@kernel
def compute_tip_averages(
    neighbors: np.ndarray, tip_by_node: np.ndarray, outer: int, window_root: int, columns: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return the balanced average distances between tips.

    `rows` holds those from each tip but the first to each leaf.
    """
    sums, outer_weights = np.zeros((len(rows) + 1, len(rows) + 1)), np.zeros(len(columns), np.float32)
    stack, weights, depth = np.empty((len(neighbors), 3), np.int64), np.ones(len(neighbors)), 2
    stack[0, 0], stack[0, 1], stack[0, 2] = outer, window_root, -1
    stack[1, 0], stack[1, 1], stack[1, 2] = window_root, outer, -1
    while depth:
        depth -= 1
        node, origin, weight = as_unsigned(stack[depth, 0]), stack[depth, 1], weights[depth]
        tip = max(stack[depth, 2], tip_by_node[node])
        if node >= len(columns):
            for slot in range(3 if weight * len(columns) > _NEGLIGIBLE_WEIGHT else 0):
                other, index = neighbors[node, slot], as_unsigned(depth)
                stack[index, 0], stack[index, 1], stack[index, 2] = other, node, tip
                weights[index] = weight if tip < 0 else weight / 2
                depth += other != origin
        elif tip == 0:
            outer_weights[columns[node]] = weight
        else:
            for row in range(len(rows)):
                sums[tip, row + 1] += weight * rows[row, as_unsigned(columns[node])]
    partial_sums = np.empty(_PARTIAL_SUM_COUNT, np.float32)
    for row in range(len(rows)):
        sums[0, row + 1] = _compute_dot_product(outer_weights, rows[row], partial_sums)
    for a in range(len(sums)):
        for b in range(a):
            sums[a, b] = sums[b, a]
    return sums


@inline
def _average_rows(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = (a[i] + b[i]) * 0.5


@inline
def _initialize_window(
    neighbors: np.ndarray, tip_by_node: np.ndarray, tip_distances: np.ndarray, window: Window
) -> None:
    """Number the nodes below ``window.tree_nodes[:2]``, and compute the averages between all disjoint subtrees."""
    tree_nodes, parents, children, averages = window.tree_nodes, window.parents, window.children, window.averages
    node_count, next_index = len(tree_nodes), 2
    children[0, 0] = children[node_count + 1, 0] = -1
    for s in range(1, node_count):
        children[s, 0] = -1
        if tip_by_node[tree_nodes[s]] < 0:
            for side in range(2):
                children[s, side] = next_index + side
                children[node_count + next_index + side, 0], children[node_count + next_index + side, 1] = (
                    node_count + s,
                    next_index + 1 - side,
                )
            for other in neighbors[tree_nodes[s]]:
                if other != tree_nodes[parents[s]]:
                    tree_nodes[next_index], parents[next_index] = other, s
                    next_index += 1
    for s in range(node_count - 1, -1, -1):
        row = averages[s if s else node_count + 1]
        if children[s, 0] >= 0:
            _average_rows(row, averages[children[s, 0]], averages[children[s, 1]])
            continue
        tip_row = tip_distances[tip_by_node[tree_nodes[s]]]
        for t in range(node_count - 1, 0, -1):
            child = children[t, 0]
            row[t] = (
                tip_row[tip_by_node[tree_nodes[t]]]
                if child < 0
                else (row[as_unsigned(child)] + row[as_unsigned(child + 1)]) * 0.5
            )
    for s in range(node_count + 2, 2 * node_count):
        _average_rows(averages[s], averages[children[s, 0]], averages[children[s, 1]])


@inline
def _get_average(window: Window, s: int, t: int) -> float:
    return window.averages[as_unsigned(max(s, t)), as_unsigned(min(s, t))]


@inline
def _get_complement(window: Window, s: int) -> int:
    node_count = len(window.tree_nodes)
    return s + node_count if s < node_count else s - node_count


@inline
def _get_branch_nodes(window: Window, s: int) -> tuple[int, int]:
    """Return the tree nodes at both ends of the branch above subtree `s`, the subtree's root first."""
    index = min(s, _get_complement(window, s))
    child, parent = window.tree_nodes[index], window.tree_nodes[window.parents[index]]
    return (child, parent) if s == index else (parent, child)


@inline
def _find_best_regraft(window: Window, pruned: int, radius: int) -> tuple[float, int]:
    """Return the best length change from regrafting `pruned` within `radius` branches, and the target subtree.

    A regraft is evaluated as a sequence of interchanges. At each, the subtree on the side of the origin has lost
    `pruned` and gained its former `sibling`.
    """
    children, stack_nodes, stack_values = window.children, window.stack_nodes, window.stack_values
    best_change, best_target = 0.0, -1
    for side in range(2):
        sibling, start = (
            children[_get_complement(window, pruned), side],
            children[_get_complement(window, pruned), 1 - side],
        )
        stack_nodes[0, 0], stack_nodes[0, 1] = start, 1
        stack_values[0, 0], stack_values[0, 1], stack_values[0, 2] = 0.0, _get_average(window, sibling, pruned), 0.5
        depth = 1 if children[start, 0] >= 0 else 0
        while depth:
            depth -= 1
            subtree, path_length = stack_nodes[depth, 0], stack_nodes[depth, 1]
            change, pruned_to_previous, weight = stack_values[depth, 0], stack_values[depth, 1], stack_values[depth, 2]
            b, c = children[subtree, 0], children[subtree, 1]
            base_change = change - (pruned_to_previous + _get_average(window, b, c)) / 4
            for _ in range(2):
                pruned_to_b = _get_average(window, pruned, b)
                previous_to_b = _get_average(window, _get_complement(window, subtree), b) + weight * (
                    _get_average(window, sibling, b) - pruned_to_b
                )
                new_change = base_change + (previous_to_b + _get_average(window, pruned, c)) / 4
                if new_change < best_change:
                    best_change, best_target = new_change, c
                stack_nodes[depth, 0], stack_nodes[depth, 1] = c, path_length + 1
                stack_values[depth, 0], stack_values[depth, 1], stack_values[depth, 2] = (
                    new_change,
                    (pruned_to_previous + pruned_to_b) / 2,
                    weight / 2,
                )
                depth += (children[c, 0] >= 0) & (path_length < radius)
                b, c = c, b
    return best_change, best_target


@inline
def _replace_neighbor(neighbors: np.ndarray, node: int, old: int, new: int) -> None:
    for slot in range(3):
        if neighbors[node, slot] == old:
            neighbors[node, slot] = new
            return


@inline
def _regraft_subtree(neighbors: np.ndarray, window: Window, pruned: int, target: int) -> None:
    """Remove the attachment node of subtree `pruned`, and insert it into the branch above subtree `target`."""
    subtree_root, attachment = _get_branch_nodes(window, pruned)
    sides = window.children[_get_complement(window, pruned)]
    (a, _), (b, _), (c, d) = (
        _get_branch_nodes(window, sides[0]),
        _get_branch_nodes(window, sides[1]),
        _get_branch_nodes(window, target),
    )
    _replace_neighbor(neighbors, a, attachment, b)
    _replace_neighbor(neighbors, b, attachment, a)
    _replace_neighbor(neighbors, c, d, attachment)
    _replace_neighbor(neighbors, d, c, attachment)
    neighbors[attachment, 0], neighbors[attachment, 1], neighbors[attachment, 2] = subtree_root, c, d


@inline
def _compute_branch_lengths(neighbors: np.ndarray, window: Window, lengths: np.ndarray) -> None:
    """Write the balanced branch lengths to `lengths`. The branch to a collapsed tip is computed in another window."""
    children = window.children
    for s in range(1, len(window.tree_nodes)):
        length, is_in_window = _get_average(window, s, _get_complement(window, s)), True
        for side in (s, _get_complement(window, s)):
            if children[side, 0] >= 0:
                length -= _get_average(window, children[side, 0], children[side, 1]) / 2
            elif neighbors[_get_branch_nodes(window, side)[0], 1] >= 0:
                is_in_window = False
        for node, other in (_get_branch_nodes(window, s), _get_branch_nodes(window, _get_complement(window, s))):
            for slot in range(3):
                if is_in_window and neighbors[node, slot] == other:
                    lengths[node, slot] = length


@kernel
def optimize_window(
    neighbors: np.ndarray,
    lengths: np.ndarray,
    tip_by_node: np.ndarray,
    outer: int,
    slot: int,
    tip_distances: np.ndarray,
    min_gain: float,
    max_radius: int,
    window: Window,
) -> int:
    """Apply improving NNI and then SPR moves in the window at ``neighbors[outer, slot]``, and return their number."""
    node_count, move_count = len(window.tree_nodes), 0
    pruned, radius, attempt_count = 0, 1, -1
    while attempt_count < 2 * node_count:
        if attempt_count < 0:
            window.tree_nodes[0], window.tree_nodes[1], attempt_count = outer, neighbors[outer, slot], 0
            _initialize_window(neighbors, tip_by_node, tip_distances, window)
        pruned, attempt_count = (pruned + 1) % (2 * node_count), attempt_count + 1
        if pruned % node_count and window.children[_get_complement(window, pruned), 0] >= 0:
            change, target = _find_best_regraft(window, pruned, radius)
            if change < -min_gain:
                _regraft_subtree(neighbors, window, pruned, target)
                move_count, attempt_count = move_count + 1, -1
        if attempt_count == 2 * node_count and radius < max_radius:
            radius, attempt_count = max_radius, 0
    _compute_branch_lengths(neighbors, window, lengths)
    return move_count


@kernel
def collapse_subtrees(window: Window, tip_by_node: np.ndarray, rows: np.ndarray, target_tip_count: int) -> np.ndarray:
    """Collapse the deepest subtrees until `target_tip_count` tips remain, and return the node and row index of each."""
    tree_nodes, children = window.tree_nodes, window.children
    node_rows, internal_count = np.zeros(len(tree_nodes), np.int64), len(rows) - 1
    for s in range(len(tree_nodes) - 1, 0, -1):
        if children[s, 0] < 0:
            node_rows[s] = tip_by_node[tree_nodes[s]] - 1
        elif internal_count < target_tip_count:
            node_rows[s] = -1
        else:
            node_rows[s], internal_count = node_rows[children[s, 0]], internal_count - 1
            merged_row, other_row = rows[node_rows[s]], rows[node_rows[children[s, 1]]]
            for i in range(len(merged_row)):
                merged_row[i] = merged_row[i] * np.float32(0.5) + other_row[i] * np.float32(0.5)
    remaining_tips, tip_count = np.empty((internal_count + 1, 2), np.int64), 0
    for s in range(1, 2 * len(remaining_tips)):
        if node_rows[s] >= 0:
            remaining_tips[tip_count, 0], remaining_tips[tip_count, 1], tip_count = (
                tree_nodes[s],
                node_rows[s],
                tip_count + 1,
            )
    return remaining_tips
