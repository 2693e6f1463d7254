"""Coordinates in which a covariance becomes the identity."""

import numpy as np

COLLINEARITY_TOLERANCE = 1e-10  # smaller eigenvalues of the correlation matrix are rounding error


def compute_whitening(covariance: np.ndarray) -> np.ndarray:
    """Return a whitening matrix with one column for each direction of non-zero variance.

    The rank is determined on the correlation matrix, so it is independent of the units.
    """
    standard_deviations = np.sqrt(covariance.diagonal())
    inverse = np.divide(1, standard_deviations, out=np.zeros(len(standard_deviations)), where=standard_deviations > 0)
    variances, directions = np.linalg.eigh(covariance * inverse * inverse[:, None])
    is_retained = variances > COLLINEARITY_TOLERANCE
    return inverse[:, None] * directions[:, is_retained] / np.sqrt(variances[is_retained])
