"""Agglomerative clustering by nearest-neighbour chains (Murtagh 1983; Müllner 2011, arXiv:1109.2378).

The matrix is never copied. A merged cluster always has a row in the pool, and a singleton only while it is near the top
of the chain. The pool needs a few rows on most data and n / 2 at worst. Rows are periodically compacted to the
remaining clusters.
"""

from typing import NamedTuple

import numpy as np

from seqclust.model.matrices.condensed import find_lower_bound, gather_row
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import (
    compare_less,
    count_trailing_zeros,
    get_lane_count,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
)

UPGMA, WPGMA, COMPLETE, WARD = range(4)
_CACHED_CHAIN_ROWS = 32
_PREFETCH_DISTANCE = 32
_NO_ROW = -1
_MIN_COMPACTION_WIDTH = 2048
_COMPACTION_FRACTION = 0.7


class _Slots(NamedTuple):
    """For each cluster: its lowest unique index, that item's input index, its size and its row in the pool.

    `row_versions` is the merge count at each row's last update. Unique indices ascend, and the lowest slot wins ties.
    """

    unique_indices: np.ndarray
    items: np.ndarray
    sizes: np.ndarray
    rows: np.ndarray
    row_versions: np.ndarray


@inline
def find_argmin(row: np.ndarray) -> int:
    """Return the first index of the minimum of `row`, whose length must be a multiple of 64."""
    lanes, min_index = get_lane_count(row), 0
    min_vector = splat(row, row[0])
    for start in range(0, len(row), 4 * lanes):
        low = minimum(load(row, start), load(row, start + lanes))
        high = minimum(load(row, start + 2 * lanes), load(row, start + 3 * lanes))
        if compare_less(minimum(low, high), min_vector):
            for offset in range(start, start + 4 * lanes, lanes):
                while compare_less(load(row, offset), min_vector):
                    min_index = offset + count_trailing_zeros(compare_less(load(row, offset), min_vector))
                    min_vector = splat(row, row[min_index])
    return min_index


@inline
def _apply_lower_bounds(row: np.ndarray, lower_bounds: np.ndarray) -> None:
    """Set `row` to the elementwise maximum. Autovectorisation would emit masked stores, which are slow on AMD."""
    for offset in range(0, len(row), get_lane_count(row)):
        store(row, offset, maximum(load(row, offset), load(lower_bounds, offset)))


@inline
def compute_merge_weight(method: int, retained_size: float, other_size: float) -> float:
    return retained_size / (retained_size + other_size) if method == UPGMA else 0.5


@inline
def compute_weighted_mean(value: float, other_value: float, weight: float) -> float:
    return weight * value + (1 - weight) * other_value


@inline
def _merge_rows(row: np.ndarray, other_row: np.ndarray, method: int, retained_size: float, other_size: float) -> None:
    """Apply the Lance-Williams update to `row`. Infinity marks removed clusters, and every method preserves it."""
    if method == COMPLETE:
        _apply_lower_bounds(row, other_row)
    else:
        weight = compute_merge_weight(method, retained_size, other_size)
        for i in range(len(row)):
            row[i] = compute_weighted_mean(row[i], other_row[i], weight)


@inline
def _scale_ward_distances(row: np.ndarray, slot: int, slots: np.ndarray, sizes: np.ndarray) -> None:
    """Convert distances between distinct items to Ward distances, which increase with their multiplicities."""
    for other in slots:
        row[other] *= np.sqrt(2 * sizes[slot] * sizes[other] / (sizes[slot] + sizes[other]))


@inline
def _merge_rows_ward(
    row: np.ndarray, other_row: np.ndarray, sizes: np.ndarray, a: int, b: int, merge_distance: float
) -> None:
    """Apply Ward's update to `row`. It is clamped to the smaller input distance, so rounding preserves monotonicity."""
    size_a, size_b = sizes[a], sizes[b]
    for i in range(len(sizes)):
        distance_a, distance_b, size = np.float64(row[i]), np.float64(other_row[i]), sizes[i]
        squares = (
            (size_a + size) * distance_a * distance_a
            + (size_b + size) * distance_b * distance_b
            - size * merge_distance * merge_distance
        )
        row[i] = max(np.float32(np.sqrt(squares / (size_a + size_b + size))), min(row[i], other_row[i]))


@inline
def _remove_item(items: np.ndarray, slots: np.ndarray, count: int, item: int) -> None:
    """Remove `item` and its slot from the first `count` entries, which are sorted by item."""
    index = find_lower_bound(items[:count], item)
    for column in (items[index:count], slots[index:count]):
        for i in range(len(column) - 1):
            column[i] = column[as_unsigned(i + 1)]


@kernel
def _merge_clusters(
    stop: int,
    condensed: np.ndarray,
    item_count: int,
    slots: _Slots,
    method: int,
    ward: bool | None,
    pool: np.ndarray,
    removed_mask: np.ndarray,
    unmerged: np.ndarray,
    scratch: np.ndarray,
    counters: np.ndarray,
    pairs: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Continue until there are `stop` merges, and write them to `pairs` and `distances` in order of discovery.

    `unmerged` holds the ascending input indices of the singletons, and their slots. `removed_mask` is infinite for
    removed slots. `ward` is whether there are duplicates, or None for other methods, which then compile no Ward code.
    """
    unique_indices, slot_items, sizes, slot_rows, row_versions = slots
    chain, row_slots, merge_versions, free_rows, updated_rows = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    singleton_items, singleton_slots = unmerged[0], unmerged[1]
    singleton_count, depth, used_row_count, free_row_count, merge_count = (
        counters[0],
        counters[1],
        counters[2],
        counters[3],
        counters[4],
    )
    while merge_count < stop:
        if depth == 0:
            chain[0], depth = 0, 1
        for chain_index in range(max(0, depth - 2), depth):
            slot = chain[chain_index]
            if slot_rows[slot] == _NO_ROW:
                if free_row_count:
                    free_row_count -= 1
                    slot_rows[slot] = free_rows[free_row_count]
                else:
                    slot_rows[slot] = used_row_count
                    used_row_count += 1
                row_slots[slot_rows[slot]], row_versions[slot] = slot, 0
                gather_row(
                    condensed,
                    item_count,
                    slot_items[slot],
                    singleton_items[:singleton_count],
                    singleton_slots,
                    pool[slot_rows[slot]],
                )
                if ward is not None:
                    _scale_ward_distances(
                        pool[slot_rows[slot]], slot, singleton_slots[: singleton_count if ward else 0], sizes
                    )
            elif row_versions[slot] == merge_count:
                continue
            # Rows are updated lazily, since writing a column at each merge would miss the cache.
            row, version = pool[slot_rows[slot]], row_versions[slot]
            _apply_lower_bounds(row, removed_mask)
            updated_count = 0
            for pool_row in range(used_row_count):
                updated_rows[as_unsigned(updated_count)] = pool_row
                updated_count += merge_versions[pool_row] > version
            for k in range(updated_count):
                prefetch(pool, updated_rows[min(k + _PREFETCH_DISTANCE, updated_count - 1)] * len(row) + slot)
                row[as_unsigned(row_slots[as_unsigned(updated_rows[k])])] = pool[as_unsigned(updated_rows[k]), slot]
            row[slot], row_versions[slot] = np.inf, merge_count
        top = chain[depth - 1]
        row = pool[slot_rows[top]]
        nearest = find_argmin(row)
        if depth > 1 and row[chain[depth - 2]] == row[nearest]:
            retained, released = min(top, chain[depth - 2]), max(top, chain[depth - 2])
            pairs[merge_count, 0], pairs[merge_count, 1], distances[merge_count] = (
                unique_indices[retained],
                unique_indices[released],
                row[nearest],
            )
            depth, merge_count = depth - 2, merge_count + 1
            for slot in (retained, released):
                if not merge_versions[slot_rows[slot]]:
                    _remove_item(singleton_items, singleton_slots, singleton_count, slot_items[slot])
                    singleton_count -= 1
            if ward is not None:
                _merge_rows_ward(
                    pool[slot_rows[retained]],
                    pool[slot_rows[released]],
                    sizes,
                    retained,
                    released,
                    distances[merge_count - 1],
                )
            if ward is None:
                _merge_rows(
                    pool[slot_rows[retained]], pool[slot_rows[released]], method, sizes[retained], sizes[released]
                )
            sizes[retained] += sizes[released]
            (
                merge_versions[slot_rows[retained]],
                merge_versions[slot_rows[released]],
                row_versions[retained],
                removed_mask[released],
            ) = merge_count, 0, merge_count, np.inf
        else:
            chain[depth] = nearest
            depth += 1
            released = chain[max(0, depth - _CACHED_CHAIN_ROWS)]
            if depth < _CACHED_CHAIN_ROWS or slot_rows[released] == _NO_ROW or merge_versions[slot_rows[released]]:
                continue
        free_rows[free_row_count], slot_rows[released] = slot_rows[released], _NO_ROW
        free_row_count += 1
    counters[0], counters[1], counters[2], counters[3], counters[4] = (
        singleton_count,
        depth,
        used_row_count,
        free_row_count,
        merge_count,
    )


def compute_dense_merges(matrix: DissimilarityMatrix, method: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the merged pairs of unique indices and their merge distances."""
    (items, multiplicities), condensed = matrix.unique_items, matrix.condensed
    unique_count, max_rows = (
        len(items),
        len(items) // 2 + _CACHED_CHAIN_ROWS + 2,
    )  # unused rows are never paged in
    pairs, distances = np.empty((unique_count - 1, 2), np.int64), np.empty(unique_count - 1)
    slots = _Slots(
        np.arange(unique_count),
        items.copy(),
        multiplicities.astype(float),
        np.full(unique_count, _NO_ROW),
        np.zeros(unique_count, int),
    )
    unmerged = np.array([np.sort(items), np.argsort(items)], np.int32)
    scratch, counters = np.zeros((5, max(max_rows, unique_count)), np.int64), np.array([unique_count, 0, 0, 0, 0])
    pool, ward = (
        np.zeros((max_rows, _pad_width(unique_count)), np.float32),
        len(matrix) > unique_count if method == WARD else None,
    )
    while True:
        width = len(slots.unique_indices)
        remaining_count, removed_mask = (
            int(width * _COMPACTION_FRACTION) if width > _MIN_COMPACTION_WIDTH else 1,
            np.zeros(pool.shape[1], np.float32),
        )
        removed_mask[width:] = np.inf
        workspace = pool, removed_mask, unmerged, scratch, counters
        _merge_clusters(
            unique_count - remaining_count, condensed, len(matrix), slots, method, ward, *workspace, pairs, distances
        )
        if remaining_count == 1:
            return pairs, distances
        active_slots, renumbered = np.flatnonzero(removed_mask == 0), np.cumsum(removed_mask == 0) - 1
        slots, pool = (
            _Slots(*(column[active_slots] for column in slots)),
            _compact_columns(pool, active_slots, counters[2]),
        )
        for slot_references in (
            unmerged[1],
            scratch[0],
            scratch[1],
        ):  # the singletons, the chain and the slot of each row
            slot_references[:] = renumbered[slot_references]


def _pad_width(width: int) -> int:
    return -(-width // 64) * 64


def _compact_columns(pool: np.ndarray, columns: np.ndarray, used_row_count: int) -> np.ndarray:
    """Compact `pool` in place to `columns`, and return the narrower view."""
    compacted = pool.ravel()[: len(pool) * _pad_width(len(columns))].reshape(len(pool), -1)
    for old, new in zip(pool[:used_row_count], compacted, strict=False):
        new[: len(columns)], new[len(columns) :] = old.take(columns), np.inf
    return compacted
