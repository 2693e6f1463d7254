"""The minimum spanning tree of edges that arrive in batches in any order, in memory linear in the number of items.

An edge that is absent from the spanning forest of a subset is the longest of a cycle, so it is absent from the final
tree. Ties are broken by endpoints, as in `spanning`, so both give the same tree.
"""

from collections.abc import Iterable

import numpy as np

from seqclust.model.disjoint_sets import find_root, union_pairs, union_sets
from seqclust.model.matrices.sparse import Edges
from seqclust.runtime.compiler.jit import as_signed, as_unsigned, kernel

_BUFFERED_EDGES_PER_ITEM = 4  # between two reductions


@kernel
def _mark_spanning_edges(
    high: np.ndarray,
    low: np.ndarray,
    keys: np.ndarray,
    active_edges: np.ndarray,
    scratch: np.ndarray,
    is_spanning: np.ndarray,
) -> None:
    """Run Borůvka's algorithm on `active_edges`, and mark the selected edges in `is_spanning`.

    Each of `keys` packs the bits of a length above `low`. ``scratch[1]`` must be -1 on entry.
    """
    parents, shortest, roots, active_count = scratch[0], scratch[1], scratch[2], len(active_edges)
    while active_count:
        edge_count, active_count, component_count = active_count, 0, 0
        for k in range(edge_count):
            edge = as_unsigned(active_edges[k])
            endpoint_roots = find_root(parents, as_signed(high[edge])), find_root(parents, as_signed(low[edge]))
            if endpoint_roots[0] != endpoint_roots[1]:
                active_edges[active_count] = edge
                active_count += 1
                for root in endpoint_roots:
                    best = shortest[as_unsigned(root)]
                    if best < 0:
                        roots[component_count] = root
                        component_count += 1
                    if best < 0 or keys[edge] < keys[best] or (keys[edge] == keys[best] and high[edge] < high[best]):
                        shortest[as_unsigned(root)] = edge
        for root in roots[:component_count]:
            best, shortest[root] = shortest[root], -1
            union_sets(parents, as_signed(high[best]), as_signed(low[best]))
            is_spanning[best] = True


def compute_spanning_forest(edges: Edges, fill_value: float) -> Edges:
    """Return the minimum spanning forest of the `edges` that are shorter than `fill_value`."""
    high, low = edges.high.astype(np.int32), edges.low.astype(np.int32)
    keys, is_spanning = abs(edges.values).view(np.int32).astype(np.int64) << 32 | low, np.zeros(len(low), bool)
    scratch = np.empty((3, high.max(initial=0) + 1), np.int64)
    scratch[0], scratch[1] = np.arange(scratch.shape[1]), -1
    _mark_spanning_edges(high, low, keys, np.flatnonzero(edges.values < np.float32(fill_value)), scratch, is_spanning)
    return Edges(high[is_spanning], low[is_spanning], abs(edges.values[is_spanning]))


def merge_spanning_forests(
    forests: Iterable[Edges], unique_count: int, fill_value: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the spanning tree as pairs of unique indices and their distances, in ascending order of distance.

    Pairs that are absent from `forests` have the distance `fill_value`.
    """
    buffered, buffered_count = [Edges(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))], 0

    def reduce_buffered() -> Edges:
        return compute_spanning_forest(Edges(*map(np.concatenate, zip(*buffered, strict=True))), fill_value)

    for forest in forests:
        buffered.append(forest)
        if (buffered_count := buffered_count + len(forest.values)) > _BUFFERED_EDGES_PER_ITEM * unique_count:
            buffered, buffered_count = [reduce_buffered()], 0
    (high, low, values), parents = reduce_buffered(), np.arange(unique_count)
    union_pairs(parents, high, low)
    order, roots = np.lexsort((high, low, values)), np.unique(parents)[1:]
    pairs = np.vstack([np.column_stack([low, high])[order], np.column_stack([np.zeros_like(roots), roots])])
    return pairs, np.append(values[order], np.full(len(roots), fill_value, np.float32)).astype(np.float64)
