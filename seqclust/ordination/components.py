"""Principal components, and correspondence analysis."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from seqclust.model.ordination import Ordination
from seqclust.model.table import Table
from seqclust.numeric.eigen import (
    MAX_GRAM_SIZE,
    compute_leading_eigenvectors,
    compute_principal_axes,
    is_ill_conditioned,
)
from seqclust.numeric.parallel import limit_blas_threads, map_row_tiles
from seqclust.ordination.deviations import (
    build_ordination,
    compute_centered_deviations,
    compute_chi_square_deviations,
    require_variation,
)

_MIN_CELLS_FOR_COVARIANCE = 20_000
_MAX_COLUMNS_FOR_TILING = 32  # BLAS does not parallelise products with so few columns


def _compute_covariance_pca(table: Table, axes: int | None, threads: int | None) -> Ordination | None:
    """Compute PCA from the covariance matrix without copying `table`. Return None if that matrix is ill-conditioned."""
    values, (row_count, column_count) = table.values, table.shape
    sample = values[:: max(1, row_count // 32)]
    needs_shift = not (sample[0] ** 2 <= 1e4 * sample.var(axis=0)).all()  # avoids catastrophic cancellation
    origin, is_tiled = sample[0] if needs_shift else 0, needs_shift or column_count <= _MAX_COLUMNS_FOR_TILING

    def map_rows(function: Callable[[slice], Any]) -> list[Any]:
        if not is_tiled:
            return [function(slice(None))]
        with limit_blas_threads(1):
            return map_row_tiles(function, row_count, min(32 * column_count, 1024), threads)

    def compute_moments(rows: slice) -> np.ndarray:
        shifted = values[rows] - origin if needs_shift else values[rows]
        return np.vstack([shifted.T @ shifted, np.ones(len(shifted)) @ shifted])

    def project_rows(rows: slice) -> None:
        np.matmul(values[rows], vectors, out=scores[rows])
        scores[rows] -= (origin + mean) @ vectors

    sums = reduce(np.add, map_rows(compute_moments))
    covariance, mean = sums[:-1], sums[-1] / row_count
    covariance -= np.outer(sums[-1], mean)
    covariance /= row_count - 1
    eigenvalues, vectors = compute_leading_eigenvectors(covariance, axes)
    if is_ill_conditioned(eigenvalues, min(axes or column_count, column_count), covariance.diagonal()):
        return None
    scores = np.empty((row_count, len(eigenvalues)))
    map_rows(project_rows)
    return build_ordination("pca", table, scores, eigenvalues, float(covariance.trace()), vectors)


def compute_pca(table: Table, axes: int | None, scaling: int | None, threads: int | None) -> Ordination:
    """Return the first `axes` principal components, with unit loadings or in vegan's `scaling`."""
    require_variation(table)
    is_tall = table.values.size > _MIN_CELLS_FOR_COVARIANCE and table.shape[1] <= min(len(table) - 1, MAX_GRAM_SIZE)
    if scaling is None and is_tall and (result := _compute_covariance_pca(table, axes, threads)) is not None:
        return result
    deviations = compute_centered_deviations(table)
    if scaling is not None:
        return deviations.compute_ordination("pca", deviations.matrix, deviations.matrix, axes, scaling)
    eigenvalues, vectors = compute_principal_axes(deviations.matrix, axes)
    scores = deviations.matrix @ (vectors * math.sqrt(len(table) - 1))
    return build_ordination("pca", table, scores, eigenvalues, deviations.total_inertia, vectors)


def compute_ca(table: Table, axes: int | None, scaling: int) -> Ordination:
    """Return the correspondence analysis of counts or abundances."""
    deviations = compute_chi_square_deviations(table)
    return deviations.compute_ordination("ca", deviations.matrix, deviations.matrix, axes, scaling)
