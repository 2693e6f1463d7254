"""Rerooting of trees, which preserves the path lengths between leaves and the support values of branches."""

import re
from collections.abc import Iterable

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.model.ids.matching import UNMATCHED, match_ids
from seqclust.model.tree import NUMBER_PATTERN, Tree
from seqclust.runtime.log import format_names, logger


def root_at_midpoint(tree: Tree) -> Tree:
    """Root a tree halfway along the longest path between two leaves (Farris 1972, Am. Nat. 106:645).

    Parameters
    ----------
    tree : Tree
        The tree.

    Returns
    -------
    Tree
        The rerooted tree, with the same path lengths between leaves.

    Raises
    ------
    AttributeError
        If `tree` is not a `Tree`. Use `parse_newick` or `read_tree` for Newick text or files.

    Examples
    --------
    >>> import seqclust as sc
    >>> tree = sc.root_at_midpoint(sc.parse_newick("(a:1,b:2,c:6);"))
    >>> tree.branch_lengths[:3].tolist()
    [1.0, 2.0, 4.0]
    """
    if not tree.distances.any():
        return tree
    leaf_count, children, lengths = len(tree), tree.children.tolist(), tree.branch_lengths.clip(0).tolist()
    heights = [0.0] * leaf_count
    for pair in children:
        heights.append(max(heights[child] + lengths[child] for child in pair))
    diameters = [sum(heights[child] + lengths[child] for child in pair) for pair in children]
    node, radius = leaf_count + int(np.argmax(diameters)), max(diameters) / 2
    while heights[node] >= radius:
        node = max(children[node - leaf_count], key=lambda child: heights[child] + lengths[child])
    return _reroot_above(tree, node, min(radius - heights[node], lengths[node]))


def root_at_outgroup(tree: Tree, outgroup: str | Iterable[str]) -> Tree:
    """Root a tree halfway along the branch that separates an outgroup from the other leaves.

    Parameters
    ----------
    tree : Tree
        The tree.
    outgroup : str or iterable of str
        The ids of the outgroup. Leaves identical to them are included.

    Returns
    -------
    Tree
        The rerooted tree, with the same path lengths between leaves.

    Raises
    ------
    DataError
        If the outgroup is the whole tree, or is not a clade of the unrooted tree.
    UsageError
        If `outgroup` is empty or has an unknown id.

    Examples
    --------
    >>> import seqclust as sc
    >>> tree = sc.root_at_outgroup(sc.parse_newick("(a:1,b:2,c:6);"), "c")
    >>> tree.branch_lengths[:3].tolist()
    [1.0, 2.0, 3.0]
    """
    leaves = find_outgroup_indices(tree.ids, outgroup)
    in_outgroup = np.isin(tree.unique_indices, tree.unique_indices[leaves])
    if in_outgroup.all():
        raise DataError("the outgroup, with the items identical to it, is the whole tree")
    outgroup_counts = in_outgroup.astype(int).tolist()
    for left, right in tree.children.tolist():
        outgroup_counts.append(outgroup_counts[left] + outgroup_counts[right])
    counts, sizes, total = np.array(outgroup_counts), tree.sizes, outgroup_counts[-1]
    is_outgroup_split = ((counts == total) & (sizes == total)) | ((counts == 0) & (sizes == len(tree) - total))
    nodes = sorted(set(np.flatnonzero(is_outgroup_split).tolist()) - tree.implied)
    if not nodes:
        raise DataError(
            f"outgroup={format_names([tree.ids[leaf] for leaf in leaves])} is not a clade of the unrooted tree"
        )
    # Two nodes qualify where the root is on that branch already.
    node = max(nodes, key=lambda node: (tree.branch_lengths[node], outgroup_counts[node]))
    return _reroot_above(tree, node, float(tree.branch_lengths[nodes].sum()) / 2)


def find_outgroup_indices(ids: tuple[str, ...], outgroup: str | Iterable[str]) -> list[int]:
    """Return the index in `ids` of each id of `outgroup`."""
    names = [outgroup] if isinstance(outgroup, str) else list(outgroup)
    if not names:
        raise UsageError("the outgroup is empty")
    index_by_id = dict(
        zip(unique_names := list(dict.fromkeys(names)), match_ids(unique_names, ids).tolist(), strict=True)
    )
    if unknown := [name for name in names if index_by_id[name] == UNMATCHED]:
        raise UsageError(f"the outgroup is not among the ids: {format_names(unknown)}")
    return [index_by_id[name] for name in names]


def _reroot_above(tree: Tree, node: int, offset: float) -> Tree:
    """Return `tree` rooted on the branch above `node`, at the distance `offset` from it."""
    parents, lengths = tree.compute_parents(), tree.branch_lengths.tolist()
    root, unchanged_nodes = len(parents), set(range(len(parents) - 1)) - tree.implied - {node}
    branches = [(child, parents[child], lengths[child]) for child in unchanged_nodes]
    branches += [(node, root, offset), (parents[node], root, lengths[node] - offset)]
    labels = _get_branch_labels(tree, parents, node, root) if tree.supports else None
    return Tree.from_branches(tree.ids, tree.unique_indices, branches, root, labels)


def _get_branch_labels(tree: Tree, parents: list[int], node: int, new_root: int) -> dict[tuple[int, int], str]:
    """Key the labels by branch, for a `new_root` above `node`.

    A support value describes a bipartition, so it is valid under any root. A clade name is invalid once the root is
    inside that clade.
    """
    labels = {(child, parents[child]): label for child, label in tree.supports.items()}
    if label := tree.supports.get(node):
        labels[node, new_root] = label
        if _is_support_value(label):
            labels[parents[node], new_root] = label
    invalid_names = []
    while (node := parents[node]) != parents[node]:
        if node in tree.supports and not _is_support_value(tree.supports[node]):
            invalid_names.append(labels.pop((node, parents[node])))
    if invalid_names:
        logger.warning("removed the names of the clades that contain the new root: %s", format_names(invalid_names))
    return labels


def _is_support_value(label: str) -> bool:
    """Return whether `label` holds numbers such as ``95/100`` or ASTRAL's ``[pp1=0.8;pp2=0.2]``, and is not a name."""
    values = [*label.split("/"), *re.findall(r"=([^;,\]]*)", label)]
    return not any(map(str.isalpha, label)) or any(map(NUMBER_PATTERN.fullmatch, values))
