"""The kernels of FasterPAM (Schubert and Rousseeuw 2021, Information Systems 101:101804)."""

from typing import NamedTuple

import numpy as np

from seqclust.model.matrices.condensed import compute_pair_index, compute_row_offset
from seqclust.model.matrices.sparse_layout import SparseRows
from seqclust.model.matrices.sparse_rows import unpack_column, unpack_value
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import compare_less, count_trailing_zeros, get_lane_count, load, prefetch

CANDIDATES_PER_BATCH = 32
_MIN_RELATIVE_GAIN = 1e-10  # of the loss, so that rounding cannot make swaps cycle


class MedoidAssignment(NamedTuple):
    """Each item's nearest and second-nearest medoid, as indices into `medoids`, and the distances to them.

    `rows` holds each medoid's distances. Arrays over items are zero-padded to a multiple of the SIMD width.
    """

    medoids: np.ndarray
    rows: np.ndarray
    nearest: np.ndarray
    nearest_distance: np.ndarray
    second: np.ndarray
    second_distance: np.ndarray


@inline
def _fill_rows(condensed: np.ndarray, item_count: int, first: int, last: int, rows: np.ndarray) -> None:
    """Copy rows `first` to `last` of the square matrix to `rows`. Consecutive rows share each column's cache lines."""
    for other in range(last):
        prefetch_index = compute_pair_index(item_count, min(other + 8, item_count - 1), first)
        for line in range(0, CANDIDATES_PER_BATCH + 1, 16):
            prefetch(condensed, prefetch_index + line)
        offset = compute_row_offset(item_count, other)
        for item in range(max(first, other + 1), last):
            rows[as_unsigned(item - first), as_unsigned(other)] = condensed[as_unsigned(offset + item)]
    for item in range(first, last):
        rows[item - first, item] = 0
        row, stored = (
            rows[item - first, item + 1 : item_count],
            condensed[compute_pair_index(item_count, item, item + 1) :],
        )
        for other in range(len(row)):
            row[other] = stored[other]


@inline
def _assign_item(state: MedoidAssignment, item: int) -> None:
    nearest = second = 0
    nearest_distance = second_distance = np.inf
    for slot in range(len(state.medoids)):
        distance = state.rows[slot, item]
        if distance < nearest_distance:
            second, second_distance, nearest, nearest_distance = nearest, nearest_distance, slot, distance
        elif distance < second_distance:
            second, second_distance = slot, distance
    state.nearest[item], state.nearest_distance[item] = nearest, nearest_distance
    state.second[item], state.second_distance[item] = second, second_distance


@inline
def _replace_medoid(state: MedoidAssignment, item_count: int, slot: int, medoid: int, row: np.ndarray) -> None:
    """Replace the medoid in `slot` with `medoid`, whose distances are `row`, and update the assignment."""
    state.medoids[slot] = medoid
    for item in range(item_count):
        distance = state.rows[slot, item] = row[item]
        if state.nearest[item] == slot or state.second[item] == slot:
            _assign_item(state, item)
        elif distance < state.nearest_distance[item]:
            state.second[item], state.second_distance[item] = state.nearest[item], state.nearest_distance[item]
            state.nearest[item], state.nearest_distance[item] = slot, distance
        elif distance < state.second_distance[item]:
            state.second[item], state.second_distance[item] = slot, distance


@inline
def _compute_removal_losses(state: MedoidAssignment, weights: np.ndarray, removal_losses: np.ndarray) -> float:
    """Write the loss increase from removing each medoid to `removal_losses`, and return the current loss."""
    for slot in range(len(removal_losses)):
        removal_losses[slot] = 0
    loss = 0.0
    for item in range(len(weights)):
        nearest = np.float64(state.nearest_distance[item])
        removal_losses[state.nearest[item]] += weights[item] * (state.second_distance[item] - nearest)
        loss += weights[item] * nearest
    return loss


@inline
def _accumulate_swap_change(
    state: MedoidAssignment, item: int, weight: float, value: float, loss_changes: np.ndarray
) -> float:
    """Add the medoid-specific loss change of `item` to `loss_changes`, and return the change common to all swaps.

    The candidate, at the distance `value`, must be nearer to `item` than its second-nearest medoid.
    """
    distance, nearest = np.float64(value), np.float64(state.nearest_distance[item])
    loss_changes[as_unsigned(state.nearest[item])] += weight * (max(distance, nearest) - state.second_distance[item])
    return weight * min(distance - nearest, 0.0)


@kernel
def optimize_medoids(
    condensed: np.ndarray | None,
    sparse: SparseRows | None,
    weights: np.ndarray,
    state: MedoidAssignment,
    rows: np.ndarray,
    removal_losses: np.ndarray,
    loss_changes: np.ndarray,
) -> float:
    """Test each item as a replacement for each of two or more medoids, swap eagerly, and return the final loss.

    One of `condensed` and `sparse` is None, and its branch is not compiled.
    """
    item_count = len(weights)
    for item in range(item_count):
        _assign_item(state, item)
    loss = _compute_removal_losses(state, weights, removal_losses)
    attempt_count = first = 0
    while attempt_count < item_count:
        last = min(first + CANDIDATES_PER_BATCH, item_count)
        if condensed is not None:
            _fill_rows(condensed, item_count, first, last, rows)
        for candidate in range(first, last):
            row, shared_change = rows[candidate - first], 0.0
            for slot in range(len(loss_changes)):
                loss_changes[slot] = removal_losses[slot]
            if condensed is not None:  # only about 2 in k items are nearer than their second medoid
                for start in range(0, item_count, 64):
                    affected = np.uint64(0)
                    for lane in range(0, 64, get_lane_count(row)):
                        closer_mask = compare_less(load(row, start + lane), load(state.second_distance, start + lane))
                        affected |= closer_mask << np.uint64(lane)
                    while affected:
                        item = as_unsigned(start + count_trailing_zeros(affected))
                        affected &= affected - np.uint64(1)
                        shared_change += _accumulate_swap_change(state, item, weights[item], row[item], loss_changes)
            if sparse is not None:
                related = sparse.entries[sparse.starts[candidate] : sparse.starts[candidate + 1]]
                for entry in related:
                    if unpack_value(entry) < state.second_distance[unpack_column(entry)]:
                        shared_change += _accumulate_swap_change(
                            state,
                            unpack_column(entry),
                            weights[unpack_column(entry)],
                            unpack_value(entry),
                            loss_changes,
                        )
            best = 0
            for slot in range(len(loss_changes)):
                if loss_changes[slot] < loss_changes[best]:
                    best = slot
            attempt_count += 1
            if loss_changes[best] + shared_change < -_MIN_RELATIVE_GAIN * loss and loss > 0:
                if sparse is not None:
                    row.fill(sparse.fill_value)
                    for entry in related:
                        row[unpack_column(entry)] = unpack_value(entry)
                _replace_medoid(state, item_count, best, candidate, row)
                loss, attempt_count = _compute_removal_losses(state, weights, removal_losses), 1
        first = last % item_count
    return loss
