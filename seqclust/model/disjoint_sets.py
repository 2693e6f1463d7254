"""Union-find for kernels, on an array that holds the parent of each item."""

import numpy as np

from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel


@inline
def find_root(parents: np.ndarray, i: int) -> int:
    """Return the root of item `i`, with path halving."""
    while parents[as_unsigned(i)] != i:
        parents[as_unsigned(i)] = parents[as_unsigned(parents[as_unsigned(i)])]
        i = parents[as_unsigned(i)]
    return i


@inline
def union_sets(parents: np.ndarray, i: int, j: int) -> int:
    """Merge the sets of `i` and `j` under the lower root, and return that root."""
    i, j = find_root(parents, i), find_root(parents, j)
    parents[as_unsigned(max(i, j))] = min(i, j)
    return min(i, j)


@kernel
def union_pairs(parents: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Merge the sets of each pair of `first` and `second`, then set every item's parent to its root."""
    for index in range(len(first)):
        union_sets(parents, first[index], second[index])
    for i in range(len(parents)):
        parents[i] = parents[parents[i]]


@kernel
def fill_merge_children(pairs: np.ndarray, parents: np.ndarray, root_nodes: np.ndarray, children: np.ndarray) -> None:
    """Merge the sets of each of `pairs` into a new tree node, and write its two child nodes to `children`.

    `root_nodes` maps the root of each set to its tree node. The set with the lower root is the first child.
    """
    for merge in range(len(pairs)):
        i, j = find_root(parents, pairs[merge, 0]), find_root(parents, pairs[merge, 1])
        children[merge, 0], children[merge, 1] = root_nodes[min(i, j)], root_nodes[max(i, j)]
        root_nodes[union_sets(parents, i, j)] = len(parents) + merge
