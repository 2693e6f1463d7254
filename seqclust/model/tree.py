"""A rooted binary tree stored in arrays. No method recurses, so trees of any depth work."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.model.arrays import as_read_only
from seqclust.model.branches import Branch, BranchLabels, build_rooted_merges
from seqclust.model.clustering import Clustering, round_threshold, validate_cut, validate_k
from seqclust.model.ids.rules import compute_content_order

_NEWICK_RESERVED = re.compile(r"[\s()\[\]':;,]")
_NEXUS_RESERVED = re.compile(r'[_={}"\\]')  # Readers that tokenise Newick as NEXUS convert or reject these.
NUMBER_PATTERN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True, repr=False, eq=False)
class Tree:
    """A rooted hierarchy of named items.

    The leaves are nodes 0 to n - 1, in input order. Merge m creates node n + m.

    Attributes
    ----------
    ids : tuple of str
        The ids of the leaves.
    children : numpy.ndarray
        The two child nodes of each merge.
    distances : numpy.ndarray
        The non-decreasing distance of each merge. If `lengths` is set, it is the longest path between two leaves of
        the merge.
    unique_indices : numpy.ndarray
        The index of each leaf in content order. It is equal for identical leaves, which are merged first.
    lengths : numpy.ndarray or None
        For a tree that is not ultrametric, the length of the branch above each node.
    implied : frozenset of int
        The nodes that exist only to represent a multifurcation as binary merges.
    supports : mapping of int to str
        The labels of internal nodes, such as ``"95/100"``, each of which describes the branch above its node.
    """

    ids: tuple[str, ...]
    children: np.ndarray
    distances: np.ndarray
    unique_indices: np.ndarray
    lengths: np.ndarray | None = None
    implied: frozenset[int] = frozenset()
    supports: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        merge_count = len(self.ids) - 1
        if self.children.shape != (merge_count, 2) or self.distances.shape != (merge_count,):
            raise DataError(f"a tree of {len(self.ids):,} leaves needs {merge_count:,} merges")
        for name in ("children", "distances", "unique_indices", *(() if self.lengths is None else ("lengths",))):
            object.__setattr__(self, name, as_read_only(getattr(self, name)))

    @classmethod
    def from_merges(
        cls, ids: tuple[str, ...], unique_indices: np.ndarray, pairs: np.ndarray, distances: np.ndarray
    ) -> "Tree":
        """Build an ultrametric tree by merging clusters in order of increasing distance. Ties keep their order.

        Parameters
        ----------
        ids : tuple of str
            The ids of the leaves.
        unique_indices : numpy.ndarray
            The index of each leaf in content order.
        pairs : numpy.ndarray
            For each merge, the unique index of one member of each cluster.
        distances : numpy.ndarray
            The distance of each merge.

        Returns
        -------
        Tree
            The tree, in which identical leaves merge at distance 0.
        """
        from seqclust.model.disjoint_sets import fill_merge_children  # reading a tree must not import Numba

        order = compute_content_order(unique_indices, ids)
        is_duplicate = np.diff(unique_indices[order], prepend=-1) == 0
        duplicates = np.flatnonzero(is_duplicate)
        by_distance = np.argsort(distances, kind="stable")
        joins = np.vstack(
            [np.column_stack([duplicates - 1, duplicates]), np.flatnonzero(~is_duplicate)[pairs[by_distance]]]
        )
        children = np.empty((len(joins), 2), np.int64)
        fill_merge_children(joins, np.arange(len(ids)), order.astype(np.int64), children)
        heights = np.concatenate([np.zeros(len(duplicates)), distances[by_distance]])
        return cls(ids, children, heights, unique_indices)

    @classmethod
    def from_branches(
        cls,
        ids: tuple[str, ...],
        unique_indices: np.ndarray,
        branches: Iterable[Branch],
        root: int,
        labels: BranchLabels | None = None,
    ) -> "Tree":
        """Build a tree from its branches.

        Parameters
        ----------
        ids : tuple of str
            The ids of the leaves, which are the nodes below ``len(ids)``.
        unique_indices : numpy.ndarray
            The index of each leaf in content order.
        branches : iterable of (int, int, float)
            The two nodes and the length of each branch.
        root : int
            The node at which to root the tree.
        labels : mapping, optional
            The support of a branch, keyed by its two nodes.

        Returns
        -------
        Tree
            The rooted tree.
        """
        children, distances, lengths, implied, supports = build_rooted_merges(
            compute_content_order(unique_indices, ids), unique_indices, branches, root, labels or {}
        )
        return cls(ids, children, distances, unique_indices, lengths, implied, supports)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Tree({len(self):,} leaves)"

    @property
    def branch_lengths(self) -> np.ndarray:
        """The length of the branch above each node. Without `lengths`, a node's height is half its merge distance."""
        if self.lengths is not None:
            return self.lengths
        heights = np.concatenate([np.zeros(len(self)), self.distances / 2])
        lengths = np.zeros(len(heights))
        lengths[self.children] = heights[len(self) :, None] - heights[self.children]
        return lengths

    @property
    def sizes(self) -> np.ndarray:
        """The number of leaves under each node."""
        return compute_node_sizes(self.children)

    @property
    def coefficient(self) -> float:
        """Kaufman and Rousseeuw's agglomerative or divisive coefficient, which is near 1 for compact clusters."""
        if not self.distances.any():
            return 0.0
        first_merges = np.nonzero(self.children < len(self))[0]
        return float(1 - self.distances[first_merges].mean() / self.distances[-1])

    def compute_parents(self) -> list[int]:
        """Compute the parent of each node, skipping `implied` nodes.

        Returns
        -------
        list of int
            The parents. The root is its own parent.
        """
        parents = list(range(2 * len(self) - 1))
        for node, (left, right) in self._iter_top_down():
            parents[left] = parents[right] = parents[node] if node in self.implied else node
        return parents

    def compute_depths(self) -> np.ndarray:
        """Compute the depth of each node.

        Returns
        -------
        numpy.ndarray
            The length of the path from the root to each node.
        """
        depths = self.branch_lengths.tolist()
        for node, (left, right) in self._iter_top_down():
            depths[left] += depths[node]
            depths[right] += depths[node]
        return np.array(depths)

    def _iter_top_down(self) -> Iterator[tuple[int, list[int]]]:
        """Yield each internal node with its children, parents first."""
        return zip(reversed(range(len(self), 2 * len(self) - 1)), reversed(self.children.tolist()), strict=True)

    def compute_leaf_starts(self) -> np.ndarray:
        """Compute the left-to-right order of the leaves.

        Returns
        -------
        numpy.ndarray
            For each node, the index of its leftmost leaf in that order.
        """
        starts, sizes = [0] * (2 * len(self) - 1), self.sizes.tolist()
        for node, (left, right) in self._iter_top_down():
            starts[left], starts[right] = starts[node], starts[node] + sizes[left]
        return np.array(starts)

    def prune_merges(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Prune the tree to a subset of its leaves.

        Parameters
        ----------
        leaves : numpy.ndarray
            The leaves to retain.

        Returns
        -------
        children : numpy.ndarray
            The `children` of the pruned tree.
        merges : numpy.ndarray
            For each merge of the pruned tree, the corresponding merge of this one.
        """
        pruned_nodes = np.full(2 * len(self) - 1, -1)
        pruned_nodes[leaves] = np.arange(len(leaves))
        merges: list[int] = []
        nodes, children = pruned_nodes.tolist(), []
        for merge, (left, right) in enumerate(self.children.tolist()):
            left, right = nodes[left], nodes[right]
            nodes[len(self) + merge] = max(left, right) if min(left, right) < 0 else len(leaves) + len(merges)
            if min(left, right) >= 0:
                children.append((left, right))
                merges.append(merge)
        return np.array(children, np.int64).reshape(-1, 2), np.array(merges, np.int64)

    def to_biopython(self) -> Any:
        """Convert the tree to Biopython.

        Returns
        -------
        Bio.Phylo.BaseTree.Tree
            The tree, with a numeric support as a clade's ``confidence`` and any other as its ``name``.
        """
        from Bio.Phylo import BaseTree

        lengths = self.branch_lengths.tolist()
        clades = [BaseTree.Clade(length, name) for name, length in zip(self.ids, lengths, strict=False)]
        for node, pair in enumerate(self.children.tolist(), len(self)):
            if (label := self.supports.get(node)) and NUMBER_PATTERN.fullmatch(label):
                clades.append(BaseTree.Clade(lengths[node], confidence=float(label)))
            else:
                clades.append(BaseTree.Clade(lengths[node], label))
            for child in pair:
                clades[node].clades += clades[child].clades if child in self.implied else [clades[child]]
        return BaseTree.Tree(clades[-1], rooted=True)

    def to_scipy(self) -> np.ndarray:
        """Convert the tree to SciPy.

        Returns
        -------
        numpy.ndarray
            A linkage matrix for ``scipy.cluster.hierarchy``.
        """
        return np.column_stack([np.sort(self.children, axis=1), self.distances, self.sizes[len(self) :]])

    def to_newick(self, *, comments: Sequence[str] | None = None, quote_labels: bool = False) -> str:
        """Format the tree as Newick.

        Parameters
        ----------
        comments : sequence of str, optional
            Text for each node, written verbatim after its label.
        quote_labels : bool
            Also quote labels that contain an underscore, an equals sign, a brace, a double quote or a backslash, for
            readers such as DendroPy.

        Returns
        -------
        str
            One line, with branch lengths and `supports`.
        """
        labels = {node: _format_label(label, quote_labels) for node, label in self.supports.items()}
        node_comments = comments or [""] * (2 * len(self) - 1)
        leaf_count, children, lengths = len(self), self.children.tolist(), self.branch_lengths.tolist()
        if leaf_count == 1:
            return f"({_format_label(self.ids[0], quote_labels)}{node_comments[0]}:0.0);"

        def build_branch_tokens(node: int) -> list[int | str]:
            """Return the tokens of a branch in reverse order, for the stack."""
            if node in self.implied:
                return [node]
            suffix = f"{labels.get(node, '')}{node_comments[node]}:{lengths[node]!r}"
            return [suffix, node] if node < leaf_count else [f"){suffix}", node, "("]

        tokens: list[str] = []
        stack: list[int | str] = [2 * leaf_count - 2]
        while stack:
            node = stack.pop()
            if isinstance(node, str):
                tokens.append(node)
            elif node < leaf_count:
                tokens.append(_format_label(self.ids[node], quote_labels))
            else:
                left, right = children[node - leaf_count]
                stack += [*build_branch_tokens(right), ",", *build_branch_tokens(left)]
        return f"({''.join(tokens)}){labels.get(2 * leaf_count - 2, '')};"

    def find_clade_roots(self, is_retained: np.ndarray) -> np.ndarray:
        """Find the clades that a subset of the merges forms.

        Parameters
        ----------
        is_retained : numpy.ndarray
            Whether each merge is retained.

        Returns
        -------
        numpy.ndarray
            For each leaf, the highest node that it reaches through retained merges.
        """
        roots, merges = list(range(2 * len(self) - 1)), np.flatnonzero(is_retained)[::-1]
        for node, (left, right) in zip((len(self) + merges).tolist(), self.children[merges].tolist(), strict=True):
            roots[left] = roots[right] = roots[node]
        return np.array(roots[: len(self)])

    def cut(self, k: int | None = None, *, threshold: float | None = None) -> Clustering:
        """Cut the tree into flat clusters.

        Parameters
        ----------
        k : int, optional
            The number of clusters.
        threshold : float, optional
            The largest merge distance within a cluster, in place of `k`.

        Returns
        -------
        Clustering
            The clusters. A tree has no distances from which to select a medoid, so the first member in content order
            represents each.

        Raises
        ------
        DataError
            If `k` exceeds the number of distinct leaves.
        UsageError
            Unless exactly one of `k` and `threshold` is given.
        """
        validate_cut(k, threshold)
        if k is not None:
            validate_k(k, int(self.unique_indices.max()) + 1)
            merge_count = len(self) - int(k)
        elif threshold is not None:
            merge_count = int(
                np.searchsorted(self.distances, max(threshold, float(round_threshold(threshold))), "right")
            )
        else:
            raise UsageError("a cut needs k or a threshold")
        order, roots = (
            compute_content_order(self.unique_indices, self.ids),
            self.find_clade_roots(np.arange(len(self) - 1) < merge_count),
        )
        _, first_indices, groups = np.unique(roots[order], return_index=True, return_inverse=True)
        item_representatives = np.empty(len(self), np.int64)
        item_representatives[order] = order[first_indices][groups]
        return Clustering.from_representatives(self.ids, item_representatives, self.unique_indices)


def compute_node_sizes(children: np.ndarray) -> np.ndarray:
    """Return the number of leaves under each node of a tree with these `children`."""
    sizes = [1] * (len(children) + 1)
    for left, right in children.tolist():
        sizes.append(sizes[left] + sizes[right])
    return np.array(sizes)


def _format_label(label: str, quote_labels: bool) -> str:
    needs_quotes = _NEWICK_RESERVED.search(label) or (quote_labels and _NEXUS_RESERVED.search(label))
    return "'" + label.replace("'", "''") + "'" if needs_quotes else label
