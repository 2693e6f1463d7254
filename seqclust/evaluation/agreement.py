"""Agreement between two partitions of the same items, whose labels may be any sortable values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from seqclust.errors import DataError
from seqclust.model.clustering import NOISE


class ContingencyTable(NamedTuple):
    """A sparse contingency table: the `rows`, `columns` and `counts` of its non-zero cells, and its marginal sums."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    row_sums: np.ndarray
    column_sums: np.ndarray

    @classmethod
    def from_labels(cls, first: ArrayLike, second: ArrayLike) -> "ContingencyTable":
        """Tabulate `first` (rows) against `second` (columns), each numbered in sorted label order."""
        a, b = (np.unique(np.asarray(labels), return_inverse=True)[1] for labels in (first, second))
        if a.shape != b.shape or a.ndim != 1 or not len(a):
            raise DataError(
                f"both label sequences must be non-empty and of equal length, not {a.size:,} and {b.size:,}"
            )
        cells, counts = np.unique(a * len(b) + b, return_counts=True)
        return cls(cells // len(b), cells % len(b), counts, np.bincount(a), np.bincount(b))

    def find_row_argmax(self, values: np.ndarray) -> np.ndarray:
        """Return, for each row, the index of its first cell with the maximum of `values`."""
        order = np.lexsort((-values, self.rows))
        return order[np.unique(self.rows[order], return_index=True)[1]]


def relabel_noise_as_singletons(labels: np.ndarray) -> np.ndarray:
    """Give each noise item a distinct negative label."""
    return np.where(labels == NOISE, -1 - np.arange(len(labels)), labels)


def adjusted_rand_index(first: ArrayLike, second: ArrayLike) -> float:
    """Compute the adjusted Rand index of two partitions (Hubert and Arabie 1985, J. Classif. 2:193).

    Parameters
    ----------
    first, second : array_like
        The label of each item in each partition. Labels may be any sortable values.

    Returns
    -------
    float
        The agreement over pairs of items: 1 for identical partitions, and 0 in expectation for random ones.

    Raises
    ------
    DataError
        If the label sequences are empty or differ in length.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.adjusted_rand_index([0, 0, 1, 1], ["b", "b", "a", "a"])
    1.0
    """
    table = ContingencyTable.from_labels(first, second)
    sizes = table.counts, table.row_sums, table.column_sums, table.counts.sum(keepdims=True)
    joint_pairs, a, b, total_pairs = (int((size * (size - 1)).sum()) // 2 for size in sizes)
    denominator = (a + b) * total_pairs - 2 * a * b
    return 2 * (joint_pairs * total_pairs - a * b) / denominator if denominator else 1.0


def normalized_mutual_information(first: ArrayLike, second: ArrayLike) -> float:
    """Compute the mutual information of two partitions, divided by the arithmetic mean of their entropies.

    Parameters
    ----------
    first, second : array_like
        The label of each item in each partition. Labels may be any sortable values.

    Returns
    -------
    float
        A value from 0 for independent partitions to 1 for identical ones.

    Raises
    ------
    DataError
        If the label sequences are empty or differ in length.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.normalized_mutual_information([0, 0, 1, 1], ["b", "b", "a", "a"])
    1.0
    """
    table = ContingencyTable.from_labels(first, second)
    distributions = (np.sort(counts) / counts.sum() for counts in (table.counts, table.row_sums, table.column_sums))
    joint, a, b = (float(-(probabilities * np.log(probabilities)).sum()) for probabilities in distributions)
    return max(2 * (a + b - joint) / (a + b), 0.0) if a + b else 1.0


def purity(clusters: ArrayLike, labels: ArrayLike) -> float:
    """Compute the fraction of the items that have the most frequent label of their cluster.

    Parameters
    ----------
    clusters : array_like
        The cluster of each item.
    labels : array_like
        The reference label of each item.

    Returns
    -------
    float
        The purity, from 0 to 1.

    Raises
    ------
    DataError
        If the label sequences are empty or differ in length.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.purity([0, 0, 1, 1], ["a", "b", "b", "b"])
    0.75
    """
    table = ContingencyTable.from_labels(clusters, labels)
    return float(table.counts[table.find_row_argmax(table.counts)].sum() / table.counts.sum())
