"""Kernels on condensed matrices: the upper triangle, row by row, as in SciPy."""

import numpy as np

from seqclust.runtime.compiler.jit import as_signed, as_unsigned, inline, kernel
from seqclust.runtime.compiler.simd import prefetch

_PREFETCH_DISTANCE = 32
_COLUMNS_PER_BLOCK = 16


@inline
def compute_row_offset(item_count: int, low: int) -> int:
    """Return the offset that, added to an item above `low`, gives the condensed index of their pair."""
    return (low * (2 * item_count - low - 3) >> 1) - 1


@inline
def compute_pair_index(item_count: int, i: int, j: int) -> int:
    """Return the condensed index of two different items."""
    return compute_row_offset(item_count, min(i, j)) + max(i, j)


@inline
def find_lower_bound(sorted_values: np.ndarray, value: int) -> int:
    low, high = 0, len(sorted_values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if sorted_values[middle] < value else (low, middle)
    return low


@inline
def gather_row(
    condensed: np.ndarray, item_count: int, item: int, others: np.ndarray, slots: np.ndarray, row: np.ndarray
) -> None:
    """Set ``row[slots[k]]`` to the distance between `item` and ``others[k]``. `others` must be ascending."""
    lower_count = find_lower_bound(others, item)
    for k in range(lower_count):  # a column of the triangle, one cache line for each value
        prefetched_item, other = (
            as_signed(others[as_unsigned(min(k + _PREFETCH_DISTANCE, lower_count - 1))]),
            as_signed(others[k]),
        )
        prefetch(condensed, compute_row_offset(item_count, prefetched_item) + item)
        row[as_unsigned(slots[k])] = condensed[as_unsigned(compute_row_offset(item_count, other) + item)]
    offset = compute_row_offset(item_count, item)
    for k in range(lower_count + (lower_count < len(others) and others[lower_count] == item), len(others)):
        row[as_unsigned(slots[as_unsigned(k)])] = condensed[as_unsigned(offset + others[as_unsigned(k)])]


@kernel
def fill_rows(condensed: np.ndarray, item_count: int, items: np.ndarray, rows: np.ndarray) -> None:
    """Copy the square matrix's rows of `items` to `rows`. Columns are read in blocks, since they share cache lines."""
    low, high = item_count, 0
    for item in items:
        low, high = min(low, item), max(high, item)
    for start in range(0, high, _COLUMNS_PER_BLOCK):
        for other in range(start + _COLUMNS_PER_BLOCK, start + 2 * _COLUMNS_PER_BLOCK):
            for item in (low, (low + high) >> 1, high):
                prefetch(condensed, compute_row_offset(item_count, other) + item)
        for k in range(len(items)):
            index = compute_row_offset(item_count, start) + items[k]
            for other in range(start, min(start + _COLUMNS_PER_BLOCK, items[k])):
                rows[k, as_unsigned(other)] = condensed[as_unsigned(index)]
                index += item_count - other - 2
    for k in range(len(items)):
        rows[k, items[k]] = 0
        row, condensed_row = (
            rows[k, items[k] + 1 :],
            condensed[compute_row_offset(item_count, items[k]) + items[k] + 1 :],
        )
        for other in range(len(row)):
            row[other] = condensed_row[other]


@kernel
def select_rows(
    condensed: np.ndarray,
    item_count: int,
    items: np.ndarray,
    sort_order: np.ndarray,
    start_row: int,
    stop_row: int,
    out: np.ndarray,
) -> None:
    """Write rows `start_row` to `stop_row` of the condensed matrix of `items` to `out`. `sort_order` sorts `items`."""
    others, slots = np.empty(len(items), np.int32), np.empty(len(items), np.int32)
    row, other_count = np.empty(len(items), np.float32), 0
    for slot in sort_order:
        others[other_count], slots[other_count] = items[slot], slot
        other_count += slot >= start_row
    for i in range(start_row, stop_row):
        gather_row(condensed, item_count, items[i], others[:other_count], slots, row)
        condensed_row = out[compute_pair_index(len(items), i, i + 1) :]
        for k in range(len(items) - i - 1):
            condensed_row[k] = row[as_unsigned(i + 1 + k)]


@kernel
def scatter_pairs(
    first: np.ndarray,
    second: np.ndarray,
    values: np.ndarray,
    are_related: np.ndarray,
    members: np.ndarray,
    member_starts: np.ndarray,
    condensed: np.ndarray,
    related: np.ndarray,
) -> None:
    """Write the value of each pair of groups to every pair of their members. A group may be paired with itself."""
    for k in range(len(values)):
        for a in range(member_starts[first[k]], member_starts[first[k] + 1]):
            for b in range(member_starts[second[k]], a if first[k] == second[k] else member_starts[second[k] + 1]):
                index = compute_pair_index(len(members), members[a], members[b])
                condensed[index] = values[k]
                related[index >> 3] |= are_related[k] << (index & 7)
