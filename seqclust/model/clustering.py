"""A flat partition of named items, and the validation of clustering parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.model.arrays import as_read_only
from seqclust.runtime.log import format_count

NOISE = -1
_MAX_THRESHOLD = 3.4e38


@dataclass(frozen=True, repr=False, eq=False)
class Clustering:
    """The cluster of each item, in input order.

    Attributes
    ----------
    ids : tuple of str
        The ids of the items.
    labels : numpy.ndarray
        The cluster of each item. Clusters are numbered from 0 by decreasing size, and noise has the label -1.
    representatives : numpy.ndarray
        For each cluster, the index of the item that represents it.
    loss : float or None
        The value of the objective function, if the method has one.
    columns : mapping of str to numpy.ndarray
        Further values for each item, such as its identity to its representative.
    decisions : mapping
        The parameters that the method selected from the data, such as the ``threshold`` of DBSCAN.
    """

    ids: tuple[str, ...]
    labels: np.ndarray
    representatives: np.ndarray
    loss: float | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    decisions: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        if self.labels.shape != (len(self.ids),) or self.labels.max() + 1 != len(self.representatives):
            raise DataError("a clustering needs a label for each item and a representative for each cluster")
        object.__setattr__(self, "labels", as_read_only(self.labels))
        object.__setattr__(self, "representatives", as_read_only(self.representatives))

    @classmethod
    def from_representatives(
        cls,
        ids: tuple[str, ...],
        item_representatives: np.ndarray,
        unique_indices: np.ndarray,
        *,
        loss: float | None = None,
        columns: Mapping[str, np.ndarray] | None = None,
    ) -> "Clustering":
        """Build a clustering from the representative of each item.

        Parameters
        ----------
        ids : tuple of str
            The ids of the items.
        item_representatives : numpy.ndarray
            For each item, the index of its representative, or -1 for noise.
        unique_indices : numpy.ndarray
            The index of each item in content order, which orders clusters of equal size.
        loss : float, optional
            The value of the objective function.
        columns : mapping of str to numpy.ndarray, optional
            Further values for each item.

        Returns
        -------
        Clustering
            The items grouped by their representatives.
        """
        sizes = np.bincount(item_representatives[item_representatives != NOISE], minlength=len(ids))
        representatives = np.flatnonzero(sizes)
        representatives = representatives[np.lexsort((unique_indices[representatives], -sizes[representatives]))]
        label_by_representative = np.full(len(ids) + 1, NOISE)
        label_by_representative[representatives] = np.arange(len(representatives))
        return cls(ids, label_by_representative[item_representatives], representatives, loss, columns or {})

    def record_decisions(self, **decisions: Any) -> Self:
        """Record parameters that a method selected from the data.

        Parameters
        ----------
        **decisions
            The entries to add to `decisions`.

        Returns
        -------
        Clustering
            A copy with those entries.
        """
        return replace(self, decisions={**self.decisions, **decisions})

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.representatives)

    @property
    def sizes(self) -> np.ndarray:
        """The number of items in each cluster."""
        return np.bincount(self.labels[self.labels != NOISE], minlength=self.k)

    def positions(self) -> list[list[int]]:
        """List the members of each cluster by index.

        Returns
        -------
        list of list of int
            For each cluster, the ascending input indices of its items.
        """
        groups: list[list[int]] = [[] for _ in range(self.k)]
        for item, label in enumerate(self.labels.tolist()):
            if label != NOISE:
                groups[label].append(item)
        return groups

    def members(self) -> list[list[str]]:
        """List the members of each cluster by id.

        Returns
        -------
        list of list of str
            For each cluster, the ids of its items in input order.
        """
        return [[self.ids[item] for item in members] for members in self.positions()]

    def __repr__(self) -> str:
        loss = "" if self.loss is None else f", loss={self.loss:.7g}"
        return f"{type(self).__name__}({len(self.ids):,} items in {self.k:,} clusters{loss})"


@dataclass(frozen=True, repr=False, eq=False)
class FuzzyClustering(Clustering):
    """A clustering in which each item has a membership in every cluster, and is labelled with its highest."""

    @classmethod
    def from_memberships(cls, crisp: Clustering, memberships: np.ndarray, loss: float) -> "FuzzyClustering":
        """Add memberships to a hard clustering.

        Parameters
        ----------
        crisp : Clustering
            The hard clustering.
        memberships : numpy.ndarray
            One row for each item, and one column for each cluster of `crisp`.
        loss : float
            The value of the objective function.

        Returns
        -------
        FuzzyClustering
            The clustering, with one ``membership_N`` column for each cluster.
        """
        return cls(
            crisp.ids, crisp.labels, crisp.representatives, loss, build_membership_columns(as_read_only(memberships))
        )

    @property
    def memberships(self) -> np.ndarray:
        """An array with one row for each item, which sums to 1, and one column for each cluster."""
        return np.column_stack(list(self.columns.values()))


def validate_fuzziness(fuzziness: float | None) -> None:
    if fuzziness is not None and not 1 < fuzziness < np.inf:
        raise UsageError(f"the fuzziness must be above 1, not {fuzziness}")


def validate_min_points(min_points: int | None) -> None:
    if min_points is not None and (min_points < 1 or min_points != int(min_points)):
        raise UsageError(f"min-points must be an integer of at least 1, not {min_points}")


def validate_cut(k: int | None, threshold: float | None) -> None:
    """Raise `UsageError` if `k` and `threshold` are invalid for every input."""
    if k is not None and threshold is not None:
        raise UsageError(f"give k or threshold, not both (k={k}, threshold={threshold})")
    if k is not None and (k < 1 or k != int(k)):
        raise UsageError(f"k must be an integer of at least 1, not {k}")
    if threshold is not None and not threshold >= 0:
        raise UsageError(f"the threshold must be at least 0, not {threshold}")


def validate_k(k: int, unique_count: int) -> None:
    validate_cut(k, None)
    if k > unique_count:
        raise DataError(f"cannot make {k:,} clusters of {format_count(unique_count, 'distinct item')}")


def build_membership_columns(memberships: np.ndarray) -> dict[str, np.ndarray]:
    return {f"membership_{cluster}": column for cluster, column in enumerate(memberships.T)}


def round_threshold(threshold: float) -> np.float32:
    """Round `threshold` to float32, as matrix values are, and limit it so that the next float32 is finite."""
    return np.float32(min(threshold, _MAX_THRESHOLD))


def get_cluster_names(clustering: Clustering) -> np.ndarray:
    """Return the name of each cluster: the one in its file, or otherwise its number."""
    names = clustering.columns.get("name")
    return np.arange(clustering.k) if names is None else names[clustering.representatives]
