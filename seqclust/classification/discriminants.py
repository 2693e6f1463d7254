"""Generative classifiers: LDA, QDA and naive Bayes, with the estimators of scikit-learn."""

import numpy as np

from seqclust.errors import DataError
from seqclust.model.table import Table
from seqclust.numeric.blocks import compute_group_sums, compute_pairwise_norms
from seqclust.numeric.columns import require_non_negative
from seqclust.numeric.covariance import (
    Shrinkage,
    compute_class_covariances,
    compute_unshrunk_whitening,
    compute_within_class_whitening,
)
from seqclust.numeric.gaussians import Gaussians, compute_posteriors
from seqclust.numeric.parallel import limit_blas_threads, map_row_tiles
from seqclust.numeric.training_set import Parameters, TrainingSet
from seqclust.numeric.whitening import compute_whitening


def apply_softmax(logits: np.ndarray) -> np.ndarray:
    """Apply softmax to each row in place. scipy.special has this function, but is slow to import and copies."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def compute_log_priors(priors: np.ndarray) -> np.ndarray:
    """Return the logarithm of `priors`, with minus infinity for 0."""
    with np.errstate(divide="ignore"):
        return np.log(priors)


def fit_lda(examples: TrainingSet, shrinkage: Shrinkage) -> Parameters:
    """Fit the weights and offsets of the linear discriminant functions."""
    means = examples.compute_means()
    axes, center = compute_within_class_whitening(examples, means, shrinkage), examples.priors @ means
    whitened = (means - center) @ axes
    offsets = compute_log_priors(examples.priors) - (whitened**2).sum(axis=1) / 2
    return {"centre": center, "weights": axes @ whitened.T, "offsets": offsets}


def compute_lda_loo_posteriors(examples: TrainingSet, priors: np.ndarray | None) -> np.ndarray | None:
    """Compute leave-one-out posteriors of LDA without shrinkage from one fit (Sherman and Morrison 1950).

    Return None if removing some row makes the covariance singular, which requires a separate fit.
    """
    values, codes, sizes, means = (
        examples.table.values,
        examples.codes,
        np.bincount(examples.codes),
        examples.compute_means(),
    )
    rows, used_columns = np.arange(len(values)), examples.find_varying_columns()
    if (axes := compute_unshrunk_whitening(examples, used_columns, means)) is None:
        return None
    axes /= np.sqrt(len(values))
    residuals, centers = (values - means[codes])[:, used_columns] @ axes, (means - means[0])[:, used_columns] @ axes
    leverages, size_ratios = (residuals**2).sum(axis=1), (sizes / (sizes - 1).clip(1))[codes]
    if (denominators := 1 - size_ratios * leverages).min() < 1e-6:
        return None
    projections = residuals @ centers.T
    # The dot product of each residual with the vector from each class mean to the row's class mean.
    projections = projections[rows, codes, None] - projections
    squares = leverages[:, None] + 2 * projections + compute_pairwise_norms(centers, centers)[codes]
    squares += (projections + leverages[:, None]) ** 2 * (size_ratios / denominators)[:, None]
    squares[rows, codes] *= size_ratios**2
    weights = np.tile((sizes if priors is None else priors) + 0.0, (len(values), 1))
    weights[rows, codes] = (sizes - 1 if priors is None else priors * (sizes > 1))[codes]
    return (
        apply_softmax(compute_log_priors(weights) - (len(values) - 1) / 2 * squares)
        if weights.any(axis=1).all()
        else None
    )


def fit_multinomial(examples: TrainingSet, smoothing: float) -> Parameters:
    """Fit multinomial naive Bayes, with `smoothing` added to each count."""
    require_non_negative(examples.table, "multinomial Bayes")
    counts = compute_group_sums(examples.table.values, examples.codes, len(examples.classes))[0] + smoothing
    return {
        "weights": np.log(counts / counts.sum(axis=1, keepdims=True)).T,
        "offsets": compute_log_priors(examples.priors),
    }


def compute_linear_posteriors(model: Parameters, table: Table, threads: int | None) -> np.ndarray:
    """Compute the posteriors of a model from `fit_lda` or `fit_multinomial`."""
    if "centre" not in model:
        require_non_negative(table, "multinomial Bayes")
    posteriors = np.empty((len(table), len(model["offsets"])))

    def fill_rows(rows: slice) -> None:
        values = table.values[rows] - model["centre"] if "centre" in model else table.values[rows]
        posteriors[rows] = apply_softmax((model["weights"].T @ values.T + model["offsets"][:, None]).T)

    with limit_blas_threads(1):
        map_row_tiles(fill_rows, len(table), min(32 * table.shape[1], 4096), threads)
    return posteriors


def fit_qda(examples: TrainingSet, shrinkage: Shrinkage) -> Parameters:
    """Fit a Gaussian with a full covariance to each class, on the non-constant columns."""
    examples.require_two_per_class("qda")
    used_columns = examples.find_varying_columns()
    covariances = compute_class_covariances(examples, used_columns, shrinkage)
    for name, covariance in zip(examples.classes, covariances, strict=True):
        if compute_whitening(covariance).shape[1] < len(used_columns):
            constant_column = examples.table.columns[used_columns[covariance.diagonal().argmin()]]
            problem = (
                "too few items or collinear columns"
                if covariance.diagonal().all()
                else f"one value of {constant_column}"
            )
            raise DataError(
                f"class {name} has {problem}, so its covariance is singular: increase --shrinkage, or use lda"
            )
    return {
        "used": used_columns,
        **Gaussians.from_covariances(examples.priors, examples.compute_means()[:, used_columns], covariances)._asdict(),
    }


def fit_gaussian_bayes(examples: TrainingSet) -> Parameters:
    """Fit a Gaussian with a diagonal covariance to each class, on the non-constant columns."""
    examples.require_two_per_class("bayes")
    used_columns, means = examples.find_varying_columns(), examples.compute_means()
    variances = examples.compute_variances(means)
    total_variances = examples.pool_variances(means, variances)[1][used_columns]
    # The floor is scikit-learn's, capped so that it cannot dominate the variance of a column in small units.
    min_variance = np.minimum(1e-9 * total_variances.max(), 1e-6 * total_variances)
    # A column that is constant in a class takes the uncapped floor, or any deviation in it would decide the class.
    variances = variances[:, used_columns] + np.where(
        variances[:, used_columns] > min_variance, min_variance, 1e-9 * total_variances.max()
    )
    return {
        "used": used_columns,
        **Gaussians.from_covariances(examples.priors, means[:, used_columns], variances)._asdict(),
    }


def compute_gaussian_posteriors(model: Parameters, table: Table, threads: int | None) -> np.ndarray:
    """Compute the posteriors of a model from `fit_qda` or `fit_gaussian_bayes`."""
    values = table.values if len(model["used"]) == table.shape[1] else table.values[:, model["used"]]
    return compute_posteriors(values, Gaussians(*(model[name] for name in Gaussians._fields)), threads)[0]
