"""Table rows in content order, and the conversion of their group labels to a `Clustering`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from seqclust.model.arrays import as_read_only
from seqclust.model.clustering import NOISE, Clustering, validate_k
from seqclust.model.table import Table
from seqclust.numeric.blocks import compute_group_means
from seqclust.runtime.compiler.jit import kernel

ClusteringType = TypeVar("ClusteringType", bound=Clustering)


@kernel
def _find_central_points(points: np.ndarray, groups: np.ndarray, centers: np.ndarray, central: np.ndarray) -> None:
    min_squares = np.full(len(centers), np.inf)
    for i in range(len(points)):
        square, group = 0.0, groups[i]
        for j in range(points.shape[1]):
            square += (points[i, j] - centers[group, j]) ** 2
        if square < min_squares[group]:
            min_squares[group], central[group] = square, i


class FeatureEncoder(Protocol):
    """Converts new items, in any form of input, to the coordinates that a model was fitted in."""

    @property
    def kmer(self) -> int | None:
        """The k-mer length, if the coordinates are profiles of sequences."""

    @property
    def scale(self) -> np.ndarray | None:
        """The divisor of each column, if the coordinates are standardised."""

    def transform_input(self, data: Any, threads: int | None = None) -> Table:
        """Return the coordinates of new items."""


@dataclass(frozen=True, eq=False)
class Points:
    """A table, with the encoder that produced its coordinates. `values` holds its rows in content order."""

    table: Table
    features: FeatureEncoder

    @cached_property
    def values(self) -> np.ndarray:
        return as_read_only(self.table.values.take(self.table.order, axis=0))

    @property
    def unique_count(self) -> int:
        return int(self.table.unique_indices.max()) + 1

    def validate_k(self, k: int) -> int:
        validate_k(k, self.unique_count)
        return int(k)

    def restore_input_order(self, per_point: np.ndarray) -> np.ndarray:
        restored = np.empty_like(per_point)
        restored[self.table.order] = per_point
        return as_read_only(restored)

    def build_clustering(
        self, groups: np.ndarray, loss: float | None = None, columns: Mapping[str, np.ndarray] | None = None
    ) -> tuple[Clustering, np.ndarray]:
        """Return the clustering of `groups`, represented by the members nearest the means, and each cluster's group."""
        group_count, order = int(groups.max()) + 2, self.table.order
        shifted, central = as_read_only(groups + 1), np.zeros(group_count, np.int64)
        _find_central_points(self.values, shifted, compute_group_means(self.values, shifted, group_count), central)
        item_representatives = np.append(NOISE, order[central[1:]])[self.restore_input_order(shifted)]
        restored = {name: self.restore_input_order(values) for name, values in (columns or {}).items()}
        clustering = Clustering.from_representatives(
            self.table.ids, item_representatives, self.table.unique_indices, loss=loss, columns=restored
        )
        return clustering, self.restore_input_order(groups)[clustering.representatives]


def extend_clustering(clustering: Clustering, result_type: type[ClusteringType], **extra_fields: Any) -> ClusteringType:
    """Return `clustering` as an instance of the subclass `result_type`, with `extra_fields`."""
    base_fields = {field.name: getattr(clustering, field.name) for field in fields(Clustering)}
    frozen: dict[str, Any] = {
        name: as_read_only(value) if isinstance(value, np.ndarray) else value for name, value in extra_fields.items()
    }
    return result_type(**base_fields | frozen)


def order_components(nonempty_components: np.ndarray, component_count: int) -> np.ndarray:
    """Return all component indices: `nonempty_components` in their order, followed by the empty components."""
    return np.concatenate([nonempty_components, np.setdiff1d(np.arange(component_count), nonempty_components)])
