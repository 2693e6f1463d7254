"""Distances between table rows.

Each metric is a coordinate transform, one of three norms, and a final square root or normalisation. The norms use
`compute_pairwise_norms` because importing ``scipy.spatial`` would dominate the time of a small command.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from seqclust.errors import DataError, require_choice
from seqclust.model.choices import METRICS, TOTAL_NORMALIZED_METRICS
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.table import Table
from seqclust.numeric.blocks import NORM_L1, NORM_L2_SQUARED, NORM_MAX, compute_pairwise_norms
from seqclust.numeric.columns import require_non_negative
from seqclust.numeric.whitening import compute_whitening
from seqclust.runtime.execution.tiles import run_tiles, track_progress
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory

_NORM_KINDS = {"manhattan": NORM_L1, "chebyshev": NORM_MAX, "braycurtis": NORM_L1, "jaccard": NORM_L1}
_ROWS_PER_TILE = 64


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric fitted to a table. `axes` is the whitening matrix of Mahalanobis distance."""

    name: str
    axes: np.ndarray | None = None

    @classmethod
    def fit(cls, name: str, table: Table) -> "Metric":
        require_choice("metric", name, METRICS)
        if name != "mahalanobis":
            return cls(name)
        if len(table) <= table.shape[1] + 1:
            raise DataError(f"Mahalanobis distance needs more than {table.shape[1] + 1:,} rows for these columns")
        values = table.values[table.order]
        axes = compute_whitening(np.atleast_2d(np.cov(values - values[0], rowvar=False)))
        if not axes.size:
            raise DataError("every column is constant")
        if axes.shape[1] < table.shape[1]:
            logger.warning("constant or collinear columns: distances use %d independent directions", axes.shape[1])
        return cls(name, axes)

    @property
    def norm_kind(self) -> int:
        return _NORM_KINDS.get(self.name, NORM_L2_SQUARED)

    @property
    def minkowski_order(self) -> float:
        """The order p of the Minkowski distance that ranks pairs as `norm_kind` does."""
        return {NORM_L2_SQUARED: 2, NORM_L1: 1, NORM_MAX: np.inf}[self.norm_kind]

    @property
    def needs_sqrt(self) -> bool:
        return self.name in ("euclidean", "mahalanobis")

    def transform_table(self, table: Table) -> np.ndarray:
        """Return the coordinates to which the norm is applied."""
        values = table.values
        if self.axes is not None:
            return np.einsum("ij,jk->ik", values, self.axes)  # BLAS rounding depends on the row index
        if self.name in TOTAL_NORMALIZED_METRICS:
            require_non_negative(table, self.name)
            return (values > 0).astype(np.float64) if self.name == "jaccard" else values
        if self.name not in ("cosine", "correlation"):
            return values
        is_degenerate = (values == (values[:, :1] if self.name == "correlation" else 0)).all(axis=1)
        if is_degenerate.any():
            kind = "all 0" if self.name == "cosine" else "constant"
            raise DataError(
                f"row {table.ids[int(is_degenerate.argmax())]} is {kind}, so it has no {self.name} distance"
            )
        if self.name == "correlation":
            values = values - values.mean(axis=1, keepdims=True)
        return values / np.sqrt(2 * (values * values).sum(axis=1, keepdims=True))  # then |u - v|² is 1 - cos

    def compute_reduced_distances(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the distances from `points` to `others`, squared if `needs_sqrt`."""
        norms = compute_pairwise_norms(points, others, self.norm_kind)
        if self.name in TOTAL_NORMALIZED_METRICS:
            denominators = points.sum(axis=1)[:, None] + others.sum(axis=1)
            denominators = (denominators + norms) / 2 if self.name == "jaccard" else denominators
            return np.divide(norms, denominators, out=norms, where=denominators > 0)
        return norms

    def compute_distances(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        norms = self.compute_reduced_distances(points, others)
        return np.sqrt(norms, out=norms) if self.needs_sqrt else norms


def compute_distance_matrix(table: Table, metric: str, threads: int | None) -> DissimilarityMatrix:
    """Return the distances between the rows of `table`."""
    row_count, fitted_metric = len(table), Metric.fit(metric, table)
    advice = "kmeans, gmm, som, fuzzy, dbscan and single link with -k or --threshold need no matrix"
    require_memory(4 * count_pairs(row_count), f"the matrix of {row_count:,} rows", advice)
    points, condensed = fitted_metric.transform_table(table), np.empty(count_pairs(row_count), np.float32)

    def fill_rows(rows: tuple[int, int]) -> int:
        first, last = rows
        start = offset = count_pairs(row_count) - count_pairs(row_count - first)
        with np.errstate(over="ignore"):
            for row_index, row in enumerate(fitted_metric.compute_distances(points[first:last], points[first:])):
                condensed[offset : (offset := offset + len(row) - row_index - 1)] = row[row_index + 1 :]
        return offset - start

    with track_progress("computing distances", len(condensed)) as advance:
        for _, pair_count in run_tiles(fill_rows, pairwise([*range(0, row_count, _ROWS_PER_TILE), row_count]), threads):
            advance(pair_count)
    return DissimilarityMatrix(condensed, table.ids, measure=metric, unique_indices=table.unique_indices)
