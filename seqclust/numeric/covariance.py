"""Within-class covariances with optional shrinkage, and the whitening of the pooled covariance."""

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.numeric.eigen import compute_principal_axes
from seqclust.numeric.parallel import limit_blas_threads, map_row_tiles
from seqclust.numeric.training_set import TrainingSet
from seqclust.numeric.whitening import COLLINEARITY_TOLERANCE, compute_whitening
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory

Shrinkage = float | str | None


def _validate_shrinkage(shrinkage: Shrinkage) -> None:
    if shrinkage not in (None, "auto") and (isinstance(shrinkage, str) or not 0 <= shrinkage <= 1):
        raise UsageError(f"the shrinkage must be auto or a number from 0 to 1, not {shrinkage}")


def _shrink_covariance(
    members: np.ndarray, shrinkage: Shrinkage, default_variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix R and a ridge r such that the shrunk covariance of `members` is R'R + diag(r).

    The target is a multiple of the identity, or for ``auto`` the diagonal (Ledoit and Wolf 2004), in which a constant
    column takes its value from `default_variances`.
    """
    row_count, column_count = members.shape
    centered = members - members[0]
    centered -= centered.mean(axis=0)
    variances = np.einsum("ij,ij->j", centered, centered) / row_count
    if shrinkage != "auto":
        intensity, target = float(shrinkage or 0), np.full(column_count, variances.mean())
    else:
        varying_fraction, variances = (variances > 0).mean(), np.where(variances > 0, variances, default_variances)
        scaled = centered / np.sqrt(variances)
        squared_norm = (
            (scaled.T @ scaled if row_count > column_count else scaled @ scaled.T) ** 2
        ).sum() / row_count**2
        estimation_error = ((np.einsum("ij,ij->i", scaled, scaled) ** 2).mean() - squared_norm) / row_count
        intensity = min(max(estimation_error, 0) / max(squared_norm - column_count * varying_fraction**2, 1e-300), 1)
        intensity, target = (
            intensity if row_count > 2 else 1,
            varying_fraction * variances,
        )  # correlations cannot be estimated from two items
    centered *= np.sqrt((1 - intensity) / row_count)
    return centered, intensity * target


def _shrink_class_covariances(
    examples: TrainingSet, used_columns: np.ndarray, shrinkage: Shrinkage
) -> list[tuple[np.ndarray, np.ndarray]]:
    default_variances = np.ones(0)
    if shrinkage == "auto":
        means = examples.compute_means()
        within, overall = (
            variances[used_columns] for variances in examples.pool_variances(means, examples.compute_variances(means))
        )
        default_variances = np.where(_has_zero_variance(within, means[:, used_columns]), overall, within)
    return [
        _shrink_covariance(members[:, used_columns], shrinkage, default_variances)
        for members in examples.iter_class_values()
    ]


def _has_zero_variance(variances: np.ndarray, means: np.ndarray) -> np.ndarray:
    return variances <= 1e-24 * (means**2).max(axis=0)


def compute_class_covariances(examples: TrainingSet, used_columns: np.ndarray, shrinkage: Shrinkage) -> np.ndarray:
    """Return the shrunk covariance matrix of `used_columns` for each class."""
    _validate_shrinkage(shrinkage)
    required_bytes = 40 * len(examples.classes) * len(used_columns) ** 2
    require_memory(required_bytes, f"covariances of {len(used_columns):,} columns", "use fewer columns, lda or bayes")
    return np.array(
        [rows.T @ rows + np.diag(ridge) for rows, ridge in _shrink_class_covariances(examples, used_columns, shrinkage)]
    )


def _compute_pooled_covariance(examples: TrainingSet, means: np.ndarray) -> np.ndarray:
    values, codes = examples.table.values, examples.codes

    def compute_scatter(rows: slice) -> np.ndarray:
        centered = values[rows] - means[codes[rows]]
        return centered.T @ centered

    if values.shape[1] > 256:
        return compute_scatter(slice(None)) / len(values)
    with limit_blas_threads(1):
        scatters = map_row_tiles(compute_scatter, len(values), min(32 * values.shape[1], 1024), examples.threads)
    return np.sum(scatters, axis=0) / len(values)


def _compute_low_rank_whitening(rows: np.ndarray, ridge: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the whitening of R'R + diag(r) within the span of `rows` and `means`, without forming that matrix."""
    has_ridge = ridge.all()
    scale = (ridge if has_ridge else np.einsum("ij,ij->j", rows, rows)) ** -0.5
    variances, directions = compute_principal_axes(rows * scale, None, COLLINEARITY_TOLERANCE)
    axes = directions / np.sqrt(variances + 1 if has_ridge else variances)
    if has_ridge:
        mean_differences = (means - means[0]) * scale
        complement_axes = compute_principal_axes(
            mean_differences - mean_differences @ directions @ directions.T, None, 1e-16 * (mean_differences**2).sum()
        )[1]
        axes = np.hstack([axes, complement_axes])
    return scale[:, None] * axes


def _compute_shrunk_whitening(
    examples: TrainingSet, used_columns: np.ndarray, means: np.ndarray, shrinkage: Shrinkage
) -> np.ndarray:
    fractions = np.bincount(examples.codes) / len(examples.codes)
    rows_by_class, ridges = zip(*_shrink_class_covariances(examples, used_columns, shrinkage), strict=True)
    rows = np.vstack(
        [class_rows * np.sqrt(fraction) for class_rows, fraction in zip(rows_by_class, fractions, strict=True)]
    )
    ridge = fractions @ np.array(ridges)
    if (has_zero_variance := _has_zero_variance(np.einsum("ij,ij->j", rows, rows) + ridge, means)).any():
        name = examples.table.columns[used_columns[has_zero_variance.argmax()]]
        raise DataError(f"column {name} varies only between classes: exclude it (--ignore) or increase --shrinkage")
    return (
        _compute_low_rank_whitening(rows, ridge, means)
        if len(used_columns) > len(rows)
        else compute_whitening(rows.T @ rows + np.diag(ridge))
    )


def compute_unshrunk_whitening(examples: TrainingSet, used_columns: np.ndarray, means: np.ndarray) -> np.ndarray | None:
    """Return the whitening of the pooled covariance of `used_columns`, or None for too few rows or a zero variance."""
    if len(used_columns) > len(examples.table) - len(means):
        return None
    covariance = _compute_pooled_covariance(examples, means)[np.ix_(used_columns, used_columns)]
    return (
        None
        if _has_zero_variance(covariance.diagonal(), means[:, used_columns]).any()
        else compute_whitening(covariance)
    )


def compute_within_class_whitening(examples: TrainingSet, means: np.ndarray, shrinkage: Shrinkage) -> np.ndarray:
    """Return axes that whiten the pooled within-class covariance. By default, shrinkage is used only if required."""
    _validate_shrinkage(shrinkage)
    used_columns = examples.find_varying_columns()
    if len(examples.table) == len(means):
        raise DataError("every class has one item, so the within-class variance is undefined: use knn")
    if shrinkage or (used_axes := compute_unshrunk_whitening(examples, used_columns, means)) is None:
        if shrinkage is None:
            logger.info("too few rows, or a column with zero within-class variance: shrinkage is auto")
        used_axes = _compute_shrunk_whitening(
            examples, used_columns, means[:, used_columns], "auto" if shrinkage is None else shrinkage
        )
    axes = np.zeros((means.shape[1], used_axes.shape[1]))
    axes[used_columns] = used_axes
    return axes
