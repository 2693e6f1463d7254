"""The algorithm of `nn_chain`, with identical merges, on sparse rows that hold only distances below the fill value.

Clusters are nodes, numbered in order of creation, and their rows are stored in that order in one arena. A merge writes
a new row and appends an entry to the row of each neighbour. That row always has a stale entry, so it never exceeds its
capacity. Connected components are independent, and are processed separately.
"""

from typing import Any, NamedTuple

import numpy as np

from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.matrices.sparse_layout import SparseRows
from seqclust.model.matrices.sparse_rows import pack_entry, unpack_column, unpack_value
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.resources import require_memory
from seqclust.trees.hierarchical.nn_chain import COMPLETE, compute_merge_weight, compute_weighted_mean

_ENTRIES_PER_TILE = 1 << 20
_REMOVED = -1
_to_float32: Any = np.float32  # as a dense row does when it stores a value


class _Nodes(NamedTuple):
    """For each node: its slot (the lowest member, or `_REMOVED`), and the start, end and capacity limit of its row."""

    slots: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    limits: np.ndarray


@inline
def _compute_capacity(length: int) -> int:
    return length + length // 8 + 1


@inline
def _compact_row(arena: np.ndarray, nodes: _Nodes, node: int, write_index: int) -> None:
    """Remove the stale entries of the row of `node`, and move the row to `write_index`."""
    old_start, nodes.starts[node] = nodes.starts[node], write_index
    for index in range(old_start, nodes.stops[node]):
        entry = arena[as_unsigned(write_index)] = arena[as_unsigned(index)]
        write_index += nodes.slots[unpack_column(entry)] != _REMOVED
    nodes.stops[node] = write_index


@kernel
def _merge_clusters(
    rows: SparseRows,
    members: np.ndarray,
    local_indices: np.ndarray,
    sizes: np.ndarray,
    method: int,
    arena: np.ndarray,
    nodes: _Nodes,
    scratch: np.ndarray,
    distances: np.ndarray,
    merges: np.ndarray,
) -> int:
    """Write each merge below the fill value to `merges`, and return their number.

    A merge is its chain's first slot, its two slots and the bits of its distance. `members` are ascending unique
    indices, `local_indices` is their inverse, and slots index `members`. `distances` must equal the fill value on
    entry.
    """
    slots, starts, stops, limits = nodes
    chain, slot_nodes, neighbors = scratch[0], scratch[1], scratch[2]
    member_count, node_count, end = len(members), len(members), 0
    for node in range(member_count):
        slots[node], slot_nodes[node], starts[node] = node, node, end
        for index in range(rows.starts[members[node]], rows.starts[members[node] + 1]):
            entry = rows.entries[as_unsigned(index)]
            if unpack_value(entry) < rows.fill_value and entry >> 32 != members[node]:
                arena[as_unsigned(end)] = pack_entry(local_indices[unpack_column(entry)], unpack_value(entry))
                end += 1
        stops[node] = end
        end = limits[node] = starts[node] + _compute_capacity(end - starts[node])
    for first in range(member_count):
        depth = 0
        while slots[slot_nodes[first]] == first:
            if depth == 0:
                chain[0], depth = slot_nodes[first], 1
            top, previous = chain[depth - 1], chain[depth - 2] if depth > 1 else _REMOVED
            _compact_row(arena, nodes, top, starts[top])
            if starts[top] == stops[top]:
                break
            min_key = np.iinfo(np.int64).max  # the value, then the chain's last link, then the lowest slot
            for index in range(starts[top], stops[top]):
                entry = arena[as_unsigned(index)]
                min_key = min(
                    min_key, entry << 32 | (0 if entry >> 32 == previous else 1 + slots[unpack_column(entry)])
                )
            if min_key & 0xFFFFFFFF:
                chain[depth] = slot_nodes[(min_key & 0xFFFFFFFF) - 1]
                depth += 1
                continue
            depth -= 2
            retained, removed = min(slots[top], slots[previous]), max(slots[top], slots[previous])
            merge = merges[node_count - member_count]
            merge[0], merge[1], merge[2], merge[3] = first, retained, removed, min_key >> 32
            slots[top] = slots[previous] = _REMOVED
            neighbor_count = 0
            for side, child in enumerate((slot_nodes[retained], slot_nodes[removed])):
                for index in range(starts[child], stops[child]):
                    entry = arena[as_unsigned(index)]
                    neighbors[as_unsigned(neighbor_count)] = entry >> 32
                    neighbor_count += (slots[unpack_column(entry)] != _REMOVED) & (
                        distances[0, unpack_column(entry)] == rows.fill_value
                    )
                    distances[side, unpack_column(entry)] = unpack_value(entry)
            if end + _compute_capacity(neighbor_count) > len(arena):
                end = 0
                for node in range(node_count):
                    if slots[node] != _REMOVED:
                        _compact_row(arena, nodes, node, end)
                        end = limits[node] = min(limits[node], end + _compute_capacity(stops[node] - end))
            weight, starts[node_count] = compute_merge_weight(method, sizes[retained], sizes[removed]), end
            slots[node_count], slot_nodes[retained] = retained, node_count
            for k in range(neighbor_count):
                other = neighbors[k]
                a, b = distances[0, as_unsigned(other)], distances[1, as_unsigned(other)]
                distances[0, as_unsigned(other)] = distances[1, as_unsigned(other)] = rows.fill_value
                value = max(a, b) if method == COMPLETE else _to_float32(compute_weighted_mean(a, b, weight))
                if value < rows.fill_value:
                    arena[as_unsigned(end)] = pack_entry(other, value)
                    end += 1
                    if stops[as_unsigned(other)] == limits[as_unsigned(other)]:
                        _compact_row(arena, nodes, other, starts[other])
                    arena[as_unsigned(stops[as_unsigned(other)])] = pack_entry(node_count, value)
                    stops[as_unsigned(other)] += 1
            stops[node_count] = end
            end = limits[node_count] = starts[node_count] + _compute_capacity(end - starts[node_count])
            sizes[retained] += sizes[removed]
            node_count += 1
    return node_count - member_count


def compute_sparse_merges(
    matrix: SparseDissimilarityMatrix, method: int, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the merged pairs of unique indices and their distances, as `compute_dense_merges` does."""
    rows, multiplicities = matrix.sparse, matrix.unique_items.multiplicities
    lengths, components = np.diff(rows.starts), matrix.find_components(np.zeros_like(multiplicities))
    item_tiles = (np.cumsum(np.bincount(components, lengths)) // _ENTRIES_PER_TILE)[components]
    tile_order, local_indices = np.argsort(item_tiles, kind="stable"), np.empty(len(multiplicities), np.int64)

    def merge_tile(members: np.ndarray) -> np.ndarray:
        member_count, local_indices[members] = len(members), np.arange(len(members))
        capacity = int(lengths[members].sum()) * 5 // 4 + 4 * member_count
        require_memory(
            8 * capacity, f"linking {member_count:,} connected sequences", "use single link or a larger machine"
        )
        nodes, scratch = _Nodes(*np.zeros((4, 2 * member_count), np.int64)), np.zeros((3, member_count + 1), np.int64)
        merges, distances = np.empty((member_count, 4), np.int64), np.full((2, 2 * member_count), rows.fill_value)
        sizes, arena = multiplicities[members].astype(np.float64), np.empty(capacity, np.int64)
        merges = merges[
            : _merge_clusters(rows, members, local_indices, sizes, method, arena, nodes, scratch, distances, merges)
        ]
        return np.column_stack([members[merges[:, :3]], merges[:, 3]])

    tiles = np.split(tile_order, 1 + np.flatnonzero(np.diff(item_tiles[tile_order])))
    merges = np.vstack(map_tiles(merge_tile, sorted(tiles, key=len, reverse=True), threads))
    merges = merges[np.argsort(merges[:, 0], kind="stable")]
    unmerged = np.setdiff1d(
        np.arange(1, len(multiplicities)), merges[:, 2]
    )  # the dense algorithm merges these into slot 0 in order
    pairs = np.vstack([merges[:, 1:3], np.column_stack([np.zeros_like(unmerged), unmerged])])
    return pairs, np.append(
        merges[:, 3].astype(np.int32).view(np.float32), np.full(len(unmerged), rows.fill_value)
    ).astype(float)
