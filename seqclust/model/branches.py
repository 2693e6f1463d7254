"""Convert a list of branches to the merges of a `Tree`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

Branch = tuple[int, int, float]  # two nodes, in either order, and the length between them
BranchLabels = Mapping[tuple[int, int], str]  # keyed by both nodes, in either order
ROOT_PARENT = -1  # in a key of `BranchLabels`, for the label of the root


class _Clade(NamedTuple):
    """A clade. The field order sorts clades into merge order: by diameter, identical items first, then by content."""

    diameter: float
    is_mixed: bool
    size: int
    first_leaf: int  # the earliest leaf in content order
    max_depth: float  # the longest path down to a leaf
    node: int


def build_rooted_merges(
    order: np.ndarray, unique_indices: np.ndarray, branches: Iterable[Branch], root: int, labels: BranchLabels
) -> tuple[np.ndarray, np.ndarray, np.ndarray, frozenset[int], dict[int, str]]:
    """Return the children, distances, branch lengths, implied nodes and supports of a tree rooted at `root`.

    `order` lists the leaves in content order. A node with one child is suppressed. A multifurcation is resolved into
    zero-length branches, shallowest clades first. Negative lengths count as 0 in a distance. Where branches are
    merged, the label nearest to the leaves is retained.
    """
    leaf_count, sorted_unique_indices = len(order), unique_indices[order].tolist()
    clades = [
        _Clade(0.0, False, 1, order_index, 0.0, leaf) for leaf, order_index in enumerate(np.argsort(order).tolist())
    ]
    lengths, children, implied = [0.0] * (2 * leaf_count - 1), [], set()
    supports: dict[int, str] = {}

    def compute_depth(clade: _Clade) -> float:
        return clade.max_depth + max(lengths[clade.node], 0.0)

    def join_clades(a: _Clade, b: _Clade) -> _Clade:
        a, b = (a, b) if a.first_leaf < b.first_leaf else (b, a)
        diameter = max(a.diameter, b.diameter, compute_depth(a) + compute_depth(b))
        is_mixed = (
            a.is_mixed or b.is_mixed or sorted_unique_indices[a.first_leaf] != sorted_unique_indices[b.first_leaf]
        )
        children.append((a.node, b.node))
        clades.append(
            _Clade(
                diameter, is_mixed, a.size + b.size, a.first_leaf, max(compute_depth(a), compute_depth(b)), len(clades)
            )
        )
        return clades[-1]

    child_clades: dict[int, list[_Clade]] = defaultdict(list)
    for node, parent, length in _iter_bottom_up(branches, root):
        subclades = [clades[node]] if node < leaf_count else child_clades.pop(node)
        clade, *others = (
            sorted(subclades, key=lambda subclade: (compute_depth(subclade), subclade.first_leaf))
            if len(subclades) > 2
            else subclades
        )
        for step, other in enumerate(others):
            if step:
                implied.add(clade.node)
            clade = join_clades(clade, other)
        lengths[clade.node] += length
        if labels and clade.node >= leaf_count and (label := labels.get((node, parent)) or labels.get((parent, node))):
            supports.setdefault(clade.node, label)
        child_clades[parent].append(clade)
    lengths[-1] = 0.0
    merges = sorted(clades[leaf_count:])
    old_nodes = np.array([*range(leaf_count), *(merge.node for merge in merges)])
    new_nodes = np.argsort(old_nodes)
    pairs = new_nodes[np.array(children, np.int64).reshape(-1, 2)[old_nodes[leaf_count:] - leaf_count]]
    diameters = np.array([merge.diameter for merge in merges])
    supports = {int(new_nodes[node]): label for node, label in supports.items()}
    return pairs, diameters, np.array(lengths)[old_nodes], frozenset(new_nodes[list(implied)].tolist()), supports


def _iter_bottom_up(branches: Iterable[Branch], root: int) -> Iterator[Branch]:
    """Yield (node, parent, branch length), with each node before its parent."""
    table = np.array(list(branches), np.float64).reshape(-1, 3)
    endpoints = table[:, :2].astype(np.int64)
    by_node = np.argsort(endpoints.ravel())
    starts = np.append(0, np.cumsum(np.bincount(endpoints.ravel(), minlength=root + 1))).tolist()
    neighbors, neighbor_lengths = endpoints.ravel()[by_node ^ 1].tolist(), table[by_node // 2, 2].tolist()
    nodes, parents, lengths = [root], [ROOT_PARENT], [0.0]
    for node, parent in zip(nodes, parents, strict=True):
        for index in range(starts[node], starts[node + 1]):
            if neighbors[index] != parent:
                nodes.append(neighbors[index])
                parents.append(node)
                lengths.append(neighbor_lengths[index])
    return zip(nodes[::-1], parents[::-1], lengths[::-1], strict=True)
