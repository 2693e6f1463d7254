"""Constrained ordination: RDA (Rao 1964) and CCA (ter Braak 1986), with a permutation test."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqclust.errors import DataError, require_positive
from seqclust.model.config.methods import OrdinationConfig
from seqclust.model.ordination import Ordination, PermutationTest
from seqclust.model.table import Table
from seqclust.numeric.parallel import limit_blas_threads
from seqclust.numeric.whitening import compute_whitening
from seqclust.ordination.deviations import (
    ROW_EXPONENTS,
    Deviations,
    compute_centered_deviations,
    compute_chi_square_deviations,
)
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.log import logger

_PERMUTATIONS_PER_TILE = 50


class Design(NamedTuple):
    """A design matrix: `numeric` numeric columns, followed by one indicator column for each factor level."""

    columns: np.ndarray
    names: tuple[str, ...]
    numeric: int


def _center_and_weight(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shifted = design - design[0]
    return (shifted - weights @ shifted) * np.sqrt(weights)[:, None]


def _compute_basis(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the weighted and centred `design`, which may be rank deficient."""
    weighted = _center_and_weight(design, weights)
    return weighted @ compute_whitening(weighted.T @ weighted)


def _run_permutation_test(
    deviations: Deviations, design: np.ndarray, permutations: int, seed: int, threads: int | None
) -> PermutationTest:
    """Test the constrained inertia by permuting the rows of `design`. Row weights are not permuted."""
    order = np.lexsort((*design.T, deviations.table.unique_indices))
    matrix, weights, design = deviations.matrix[order], deviations.weights[order], design[order]
    if matrix.shape[1] > len(matrix):
        matrix = np.transpose(np.linalg.qr(matrix.T, "r"))  # preserves the inner products of the rows
    basis = _compute_basis(design, weights)
    observed, (row_count, rank) = float(((basis.T @ matrix) ** 2).sum()), basis.shape
    if (residual_inertia := deviations.total_inertia - observed) <= deviations.total_inertia * 1e-12:
        raise DataError("the constraints fit the table exactly, so there is no residual to test: use fewer terms")

    def count_exceedances(start: int) -> int:
        rng, tile_exceedances = np.random.default_rng([seed, start]), 0
        for _ in range(start, min(start + _PERMUTATIONS_PER_TILE, permutations)):
            permutation = rng.permutation(row_count)
            permuted_basis = (
                basis[permutation]
                if deviations.column_weights is None
                else _compute_basis(design[permutation], weights)
            )
            tile_exceedances += ((permuted_basis.T @ matrix) ** 2).sum() >= observed * (1 - 1e-9)
        return int(tile_exceedances)

    with limit_blas_threads(1):
        exceedances = sum(map_tiles(count_exceedances, range(0, permutations, _PERMUTATIONS_PER_TILE), threads))
    return PermutationTest(
        observed / rank / (residual_inertia / (row_count - 1 - rank)),
        (exceedances + 1) / (permutations + 1),
        permutations,
    )


def _compute_constrained_ordination(
    methods: tuple[str, str],
    deviations: Deviations,
    constraints: Design,
    config: OrdinationConfig,
    threads: int | None,
) -> Ordination:
    axes, scaling, permutations, seed = config.axes, config.scaling, config.permutations, config.seed
    require_positive(permutations=permutations or None)
    (design, names, numeric_count), matrix = constraints, deviations.matrix
    if not (basis := _compute_basis(design, deviations.weights)).size:
        raise DataError("the constraints are the same for every row")
    if basis.shape[1] >= len(matrix) - 1:
        logger.warning("the constraints have rank n - 1 for n rows, so the ordination is unconstrained")
    explained = basis.T @ matrix
    ordination = deviations.compute_ordination(methods[0], explained, matrix, axes, scaling)
    if not ordination.axes:
        raise DataError("the constraints explain none of the inertia")
    row_scales, column_scales = deviations.compute_scales(ordination.eigenvalues, scaling)
    combinations = basis @ (explained @ (ordination.loadings / column_scales / np.sqrt(ordination.eigenvalues)))
    weighted = _center_and_weight(design, deviations.weights)
    correlations = weighted.T @ combinations / np.linalg.norm(weighted, axis=0).clip(1e-300)[:, None]
    inertias = ordination.eigenvalues if deviations.column_weights is not None else ordination.explained
    residual, residual_axes = matrix - basis @ explained, None if axes is None else axes - len(ordination.axes)
    fitted, level_weights = combinations * row_scales, design[:, numeric_count:].T * deviations.weights
    return replace(
        ordination,
        fitted=fitted,
        constraints=names,
        biplot=correlations * inertias ** ROW_EXPONENTS[scaling],
        centroids=level_weights @ fitted / level_weights.sum(axis=1, keepdims=True),
        test=_run_permutation_test(deviations, design, permutations, seed, threads) if permutations else None,
        residual=None
        if residual_axes == 0
        else deviations.compute_ordination(methods[1], residual, residual, residual_axes, scaling),
    )


def compute_cca(table: Table, design: Design, config: OrdinationConfig, threads: int | None) -> Ordination:
    """Return the part of the correspondence analysis of `table` that `design` explains."""
    return _compute_constrained_ordination(("cca", "ca"), compute_chi_square_deviations(table), design, config, threads)


def compute_rda(table: Table, design: Design, config: OrdinationConfig, threads: int | None) -> Ordination:
    """Return the part of the principal components of `table` that `design` explains."""
    return _compute_constrained_ordination(("rda", "pca"), compute_centered_deviations(table), design, config, threads)
