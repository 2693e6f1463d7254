"""Kernels on the rows of a sparse matrix."""

import numpy as np

from seqclust.model.disjoint_sets import find_root, union_sets
from seqclust.model.matrices.condensed import find_lower_bound
from seqclust.model.matrices.sparse_layout import SparseRows
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel


@inline
def pack_entry(column: int, value: float) -> int:
    """Pack a column index and a non-negative float32 into one int64, which sorts by column."""
    return np.int64(column) << 32 | np.float32(value).view(np.int32) & 0x7FFFFFFF  # type: ignore[return-value]


@inline
def unpack_column(entry: int) -> int:
    return as_unsigned(entry >> 32)


@inline
def unpack_value(entry: int) -> float:
    return np.int32(entry).view(np.float32)  # type: ignore[return-value]


@kernel
def append_pairs(high: np.ndarray, low: np.ndarray, values: np.ndarray, ends: np.ndarray, entries: np.ndarray) -> None:
    """Append each pair to both of its rows, at their `ends`, and advance those."""
    for k in range(len(values)):
        for row_index, column in ((high[k], low[k]), (low[k], high[k])):
            entries[as_unsigned(ends[as_unsigned(row_index)])] = pack_entry(column, values[k])
            ends[as_unsigned(row_index)] += 1


@kernel
def look_up_values(rows: SparseRows, first: np.ndarray, second: np.ndarray, values: np.ndarray) -> None:
    """Write the value of each pair of `first` and `second` to `values`, or the fill value if it is not stored."""
    for k in range(len(values)):
        row_entries = rows.entries[rows.starts[first[k]] : rows.starts[first[k] + 1]]
        index = find_lower_bound(row_entries, second[k] << 32)
        values[k] = (
            unpack_value(row_entries[index])
            if index < len(row_entries) and row_entries[index] >> 32 == second[k]
            else rows.fill_value
        )


@kernel
def link_components(rows: SparseRows, labels: np.ndarray, threshold: float, parents: np.ndarray) -> None:
    """Set `parents` to the components of the pairs that have equal `labels` and a value below `threshold`."""
    for row_index in range(len(parents)):
        root = row_index
        for index in range(rows.starts[row_index], rows.starts[row_index + 1]):
            entry = rows.entries[as_unsigned(index)]
            if entry >> 32 == row_index:
                break
            if (
                parents[unpack_column(entry)] != root
                and labels[unpack_column(entry)] == labels[row_index]
                and unpack_value(entry) < threshold
            ):
                root = union_sets(parents, root, entry >> 32)
    for row_index in range(len(parents)):
        parents[row_index] = find_root(parents, row_index)
