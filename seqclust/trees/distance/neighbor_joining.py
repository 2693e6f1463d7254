"""Neighbour joining (Saitou and Nei 1987), with lower bounds that skip rows which cannot contain the best pair.

The pair to join minimises d(i, j) - u(i) - u(j), where u is a node's sum of distances divided by n - 2. Each row stores
a lower bound on d(i, j) - u(j). A join decreases all bounds by the maximum increase of any u, which is small, so few
rows are rescanned. The result equals that of the exhaustive search.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.condensed import compute_row_offset, find_lower_bound, gather_row
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.model.tree import Tree
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel
from seqclust.runtime.execution.tiles import track_progress
from seqclust.trees.distance.additive import Transform, create_working_copy, to_log_scores
from seqclust.trees.distance.unrooted import UnrootedTree, to_rooted_tree
from seqclust.trees.hierarchical.nn_chain import find_argmin

_JOINS_PER_BATCH = 256


@document_options
def neighbor_joining(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    *,
    log_score: bool = False,
    keep_negative: bool = False,
    threads: int | None = None,
) -> Tree:
    """Build the neighbour-joining tree (Saitou and Nei 1987, Mol. Biol. Evol. 4:406).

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
    >>> sc.neighbor_joining(sc.DissimilarityMatrix([3, 8, 9, 9, 10, 9], ids="abcd")).to_newick()
    '(((a:1.0,b:2.0):3.0,c:4.0):0.0,d:5.0);'
    """
    matrix = as_matrix(dissimilarities)
    return to_rooted_tree(matrix, join_neighbors(matrix, [to_log_scores] if log_score else [], threads), keep_negative)


class _JoinState(NamedTuple):
    """Per-slot state. A node occupies the slot of its first item, and `offsets` is u, or -inf for a removed slot."""

    active_slots: np.ndarray
    nodes: np.ndarray
    sums: np.ndarray
    offsets: np.ndarray
    lower_bounds: np.ndarray
    rows: np.ndarray


def join_neighbors(matrix: DissimilarityMatrix, transforms: Sequence[Transform], threads: int | None) -> UnrootedTree:
    """Return the unrooted neighbour-joining tree of the distinct items, using one copy of their matrix."""
    leaf_count = len(matrix.unique_items.items)
    parents, lengths = np.full(2 * leaf_count - 1, -1), np.zeros(2 * leaf_count - 1)
    condensed = create_working_copy(matrix, matrix.unique_items.items, transforms, threads)
    lower_bounds, rows = np.full(leaf_count, -np.inf), np.zeros((2, leaf_count + 64), np.float32)
    state = _JoinState(
        np.arange(leaf_count),
        np.arange(leaf_count),
        np.zeros(leaf_count),
        np.zeros(leaf_count, np.float32),
        lower_bounds,
        rows,
    )
    _initialize_sums(condensed, state)
    with track_progress("joining", leaf_count**2) as advance:
        for active_count in range(leaf_count, 1, -_JOINS_PER_BATCH):
            stop = max(active_count - _JOINS_PER_BATCH, 1)
            _join_pairs(condensed, state, active_count, stop, parents, lengths)
            advance(active_count**2 - stop**2)
    return UnrootedTree.from_parents(parents, lengths)


@kernel
def _initialize_sums(condensed: np.ndarray, state: _JoinState) -> None:
    leaf_count = len(state.sums)
    for i in range(leaf_count):
        row, column_sums, total = (
            condensed[compute_row_offset(leaf_count, i) + i + 1 :],
            state.sums[i + 1 :],
            state.sums[i],
        )
        for j in range(len(column_sums)):
            column_sums[j] += row[j]
            total += row[j]
        state.sums[i], state.offsets[i] = total, total / max(leaf_count - 2, 1)


@inline
def _scan_row(condensed: np.ndarray, state: _JoinState, i: int) -> int:
    """Set the lower bound of row `i` to its exact minimum, and return the slot above `i` that attains it."""
    row, offsets = condensed[compute_row_offset(len(state.sums), i) + i + 1 :], state.offsets[i + 1 :]
    values = state.rows[0, : (len(offsets) + 63) // 64 * 64]
    for j in range(len(offsets)):
        values[j] = row[j] - offsets[j]
    for j in range(len(offsets), len(values)):
        values[j] = np.inf
    index = find_argmin(values)
    state.lower_bounds[i] = values[index]
    return i + 1 + index


@inline
def _find_best_pair(condensed: np.ndarray, state: _JoinState, active_count: int) -> tuple[int, int]:
    """Return the pair to join. The row with the lowest bound is scanned first, which prunes most other rows."""
    lower_bounds, offsets, rows = state.lower_bounds, state.offsets, state.active_slots[: active_count - 1]
    first, min_criterion = rows[0], np.inf
    for i in rows:
        if lower_bounds[as_unsigned(i)] - offsets[as_unsigned(i)] < min_criterion:
            first, min_criterion = i, lower_bounds[as_unsigned(i)] - offsets[as_unsigned(i)]
    second = _scan_row(condensed, state, first)
    min_criterion = lower_bounds[first] - offsets[first]
    for i in rows:
        if lower_bounds[as_unsigned(i)] - offsets[as_unsigned(i)] < min_criterion:
            j = _scan_row(condensed, state, i)
            if lower_bounds[i] - offsets[i] < min_criterion:
                first, second, min_criterion = i, j, lower_bounds[i] - offsets[i]
    return first, second


@kernel
def _join_pairs(
    condensed: np.ndarray, state: _JoinState, start: int, stop: int, parents: np.ndarray, lengths: np.ndarray
) -> None:
    """Join pairs until the number of active nodes has decreased from `start` to `stop`."""
    active_slots, nodes, sums, offsets, lower_bounds, rows = state
    leaf_count, joined_row, other_row = len(sums), rows[0], rows[1]
    for active_count in range(start, stop, -1):
        a, b = _find_best_pair(condensed, state, active_count)
        pair_distance = np.float64(condensed[compute_row_offset(leaf_count, a) + b])
        skew = (sums[a] - sums[b]) / (active_count - 2) if active_count > 2 else 0.0
        lengths[nodes[a]], lengths[nodes[b]] = (pair_distance + skew) / 2, (pair_distance - skew) / 2
        parents[nodes[a]] = parents[nodes[b]] = 2 * leaf_count - active_count
        nodes[a] = 2 * leaf_count - active_count
        for index in range(find_lower_bound(active_slots[:active_count], b), active_count - 1):
            active_slots[as_unsigned(index)] = active_slots[as_unsigned(index + 1)]
        remaining_slots = active_slots[: active_count - 1]
        gather_row(condensed, leaf_count, b, remaining_slots, remaining_slots, other_row)
        gather_row(condensed, leaf_count, a, remaining_slots, remaining_slots, joined_row)
        total, max_increase, normalizer = 0.0, -np.inf, 1 / max(active_count - 3, 1)
        for slot in remaining_slots:
            if slot != a:
                k = as_unsigned(slot)
                distance_sum = np.float64(joined_row[k]) + other_row[k]
                joined_row[k] = condensed[as_unsigned(compute_row_offset(leaf_count, min(a, slot)) + max(a, slot))] = (
                    distance_sum - pair_distance
                ) / 2
                sums[k] += joined_row[k] - distance_sum
                total += joined_row[k]
                offset = np.float32(sums[k] * normalizer)
                max_increase, offsets[k] = max(max_increase, np.float64(offset) - offsets[k]), offset
        sums[a], offsets[a], offsets[b] = total, total * normalizer, -np.inf
        for k in range(leaf_count):
            lower_bounds[k] -= max_increase
        offset = offsets[a]
        for k in range(a):
            lower_bounds[k] = min(lower_bounds[k], joined_row[k] - offset)
        lower_bounds[a] = -np.inf
