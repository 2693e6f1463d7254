"""Linear discriminant axes of labelled rows (Fisher 1936; Rao 1948)."""

import numpy as np

from seqclust.errors import DataError
from seqclust.model.ordination import Ordination
from seqclust.model.table import Table
from seqclust.numeric.covariance import Shrinkage, compute_within_class_whitening
from seqclust.numeric.eigen import compute_axis_signs, compute_principal_axes
from seqclust.numeric.training_set import TrainingSet


def compute_discriminant_axes(
    table: Table, examples: TrainingSet, axes: int | None, shrinkage: Shrinkage
) -> Ordination:
    """Project `table` on the axes that best separate the classes of `examples`, which are its labelled rows."""
    row_count, priors = len(examples.table), examples.priors
    means = examples.compute_means()
    within = compute_within_class_whitening(examples, means, shrinkage) * np.sqrt(1 - len(means) / row_count)
    between = np.sqrt(priors * row_count / (len(means) - 1))[:, None] * (means - priors @ means) @ within
    eigenvalues, vectors = compute_principal_axes(
        between, min(axes or len(means), len(means) - 1), min_eigenvalue=1e-18
    )
    if not len(eigenvalues):
        raise DataError("the classes have the same means, so no axis separates them")
    within_variances, total_variances = examples.pool_variances(means, examples.compute_variances(means))
    # A column with zero within-class variance is scaled by its total variance.
    has_spread = within_variances > 1e-20 * total_variances
    variances = np.where(has_spread, within_variances * row_count / max(row_count - len(means), 1), total_variances)
    standardized = np.sqrt(variances)[:, None] * (within @ vectors)
    signs = compute_axis_signs(standardized)
    loadings = within @ vectors * signs
    scores, names = (table.values - priors @ means) @ loadings, table.ids if table.has_ids else None
    total = float((between**2).sum())
    return Ordination(
        "lda", names, scores, eigenvalues, total, table.columns, loadings, standardized_loadings=standardized * signs
    )
