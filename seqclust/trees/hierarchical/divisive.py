"""Divisive analysis (Macnaughton-Smith et al. 1964; Kaufman and Rousseeuw 1990, chapter 6).

Each item's sum of distances to its cluster is updated incrementally, and diameters are derived afterwards from the
maximum distance across each split. A split therefore reads one row for each moved item, not for each member.
"""

import numpy as np
from numpy.typing import ArrayLike

from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.condensed import gather_row
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.model.tree import Tree
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel

_TIE_TOLERANCE = 1e-12  # of the mean distance; incremental sums accumulate rounding error


@document_options
def diana(dissimilarities: DissimilarityMatrix | ArrayLike, *, threads: int | None = None) -> Tree:
    """Build a tree by divisive analysis (Kaufman and Rousseeuw 1990, Finding Groups in Data, chapter 6).

    Each cluster is split in two by growing a splinter group from its member with the largest mean dissimilarity.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    {options}

    Returns
    -------
    Tree
        The tree. Each merge distance is the diameter of its cluster, and ``coefficient`` is the divisive coefficient.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.diana(sc.DissimilarityMatrix([2, 6, 10], ids="abc")).to_newick()
    '((a:1.0,b:1.0):4.0,c:5.0);'
    """
    matrix = as_matrix(dissimilarities)
    items, multiplicities = matrix.unique_items
    unique_count, condensed = len(items), matrix.select_condensed(items, threads=threads)
    weights, sums, row = multiplicities.astype(np.float64), np.zeros(unique_count), np.zeros(unique_count, np.float32)
    pending, splits = [np.arange(unique_count)] if unique_count > 1 else [], []
    _sum_distances(condensed, weights, np.arange(unique_count), sums, row)
    while pending:
        members = pending.pop()
        in_splinter = np.zeros(len(members), np.bool_)
        max_cross_distance = _split_cluster(condensed, weights, members, sums, row, in_splinter)
        parts = members[in_splinter], members[~in_splinter]
        splits.append((parts[0][0], parts[1][0], max_cross_distance))
        pending += [part for part in parts if len(part) > 1]
    pairs, diameters, cluster_diameters = (
        np.empty((unique_count - 1, 2), np.int64),
        np.empty(unique_count - 1),
        [0.0] * unique_count,
    )
    for merge, (a, b, max_cross_distance) in enumerate(reversed(splits)):  # indexed by its first member
        cluster_diameters[min(a, b)] = max(max_cross_distance, cluster_diameters[a], cluster_diameters[b])
        pairs[merge], diameters[merge] = (a, b), cluster_diameters[min(a, b)]
    return Tree.from_merges(matrix.ids, matrix.unique_indices, pairs, diameters)


@kernel
def _sum_distances(
    condensed: np.ndarray, weights: np.ndarray, members: np.ndarray, sums: np.ndarray, row: np.ndarray
) -> None:
    for item in members:
        _fill_row(condensed, item, members, row)
        for other in range(len(row)):
            sums[other] += weights[item] * row[other]


@inline
def _fill_row(condensed: np.ndarray, item: int, members: np.ndarray, row: np.ndarray) -> None:
    gather_row(condensed, len(row), item, members, members, row)
    row[item] = 0


@kernel
def _split_cluster(
    condensed: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    sums: np.ndarray,
    row: np.ndarray,
    in_splinter: np.ndarray,
) -> float:
    """Mark the splinter group of `members` in `in_splinter`, and return its maximum distance to the other members."""
    splinter_sums, max_distances = np.zeros(len(members)), np.zeros(len(members), np.float32)
    splinter_weight = remainder_weight = total = max_cross_distance = 0.0
    for item in members:
        remainder_weight, total = remainder_weight + weights[item], total + weights[item] * sums[item]
    tolerance = _TIE_TOLERANCE * abs(total) / remainder_weight**2
    for _ in range(len(members) - 1):
        best, best_gain = -1, 0.0 if splinter_weight else -np.inf
        for index in range(len(members)):
            item = as_unsigned(members[index])
            gain = (sums[item] - splinter_sums[index]) / (remainder_weight - 1) - splinter_sums[index] / max(
                splinter_weight, 1.0
            )
            if gain > best_gain + tolerance and not in_splinter[index]:
                best, best_gain = index, gain
        if best < 0:
            break
        weight, in_splinter[best] = weights[members[best]], True
        splinter_weight, remainder_weight = splinter_weight + weight, remainder_weight - weight
        _fill_row(condensed, members[best], members, row)
        for index in range(len(members)):
            distance = row[as_unsigned(members[index])]
            splinter_sums[index], max_distances[index] = (
                splinter_sums[index] + weight * distance,
                max(max_distances[index], distance),
            )
    for index in range(len(members)):
        sums[members[index]] = (
            splinter_sums[index] if in_splinter[index] else sums[members[index]] - splinter_sums[index]
        )
        max_cross_distance = max(max_cross_distance, 0.0 if in_splinter[index] else max_distances[index])
    return max_cross_distance
