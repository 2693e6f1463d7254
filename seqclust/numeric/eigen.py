"""Leading eigenvectors and singular vectors with deterministic signs, by the decomposition that suits the shape."""

import numpy as np

from seqclust.numeric.parallel import limit_blas_threads
from seqclust.runtime.resources import require_memory

MAX_GRAM_SIZE = 1500  # above this size, truncated SVD avoids the Gram matrix
_MAX_ROWS_FOR_PROJECTION = 1000
_MAX_CELLS_FOR_SVD = 20_000
_MAX_FULL_DECOMPOSITION_SIZE = 300  # above this size, Lanczos iteration is faster for a few axes


def compute_axis_signs(vectors: np.ndarray) -> np.ndarray:
    """Return the signs that make each column's first entry of maximum magnitude positive."""
    magnitudes = abs(vectors)
    max_rows = (magnitudes >= magnitudes.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    return np.where(vectors[max_rows, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)


def compute_leading_eigenvectors(
    symmetric: np.ndarray, axis_count: int | None, min_eigenvalue: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `axis_count` eigenvalues in descending order, and their eigenvectors as columns.

    Eigenvalues that do not exceed `min_eigenvalue` or the rounding error are omitted.
    """
    size = len(symmetric)
    if axis_count is not None and size > max(_MAX_FULL_DECOMPOSITION_SIZE, 10 * axis_count) and symmetric.any():
        from scipy.sparse.linalg import eigsh

        values, vectors = eigsh(symmetric, axis_count, which="LA", v0=np.random.default_rng(0).random(size), tol=1e-12)
    else:
        require_memory(32 * size**2, f"the eigendecomposition of order {size:,}", "request fewer axes (--axes)")
        values, vectors = np.linalg.eigh(symmetric)
    retained = np.flatnonzero(values > max(min_eigenvalue, values.max() * size * 1e-15, 0))[::-1][:axis_count]
    return values[retained], vectors[:, retained] * compute_axis_signs(vectors[:, retained])


def is_ill_conditioned(eigenvalues: np.ndarray, requested_count: int, variances: np.ndarray) -> bool:
    """Return whether columns of very different scales may have lost axes to rounding in the Gram matrix."""
    if len(eigenvalues) >= requested_count and eigenvalues.min(initial=np.inf) > 1e-9 * eigenvalues.max(initial=0):
        return False
    return bool(variances.any() and variances.max() > 1e9 * variances[variances > 0].min())


def compute_principal_axes(
    matrix: np.ndarray, axis_count: int | None, min_eigenvalue: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return squared singular values and right singular vectors, in the form of `compute_leading_eigenvectors`."""
    if matrix.size > _MAX_CELLS_FOR_SVD:
        decomposition, max_rank = (
            _compute_gram_axes(matrix, axis_count, min_eigenvalue),
            min(len(matrix) - 1, matrix.shape[1]),
        )
        if not is_ill_conditioned(
            decomposition[0], min(axis_count or max_rank, max_rank), np.einsum("ij,ij->j", matrix, matrix)
        ):
            return decomposition
    _, singular, rows = np.linalg.svd(matrix, full_matrices=False)
    return _truncate_svd(singular, rows, axis_count, min_eigenvalue)


def _compute_gram_axes(
    matrix: np.ndarray, axis_count: int | None, min_eigenvalue: float
) -> tuple[np.ndarray, np.ndarray]:
    if axis_count is not None and min(matrix.shape) > max(MAX_GRAM_SIZE, 100 * axis_count):
        from scipy.sparse.linalg import svds

        initial_vector = np.random.default_rng(0).random(min(matrix.shape))
        _, singular, rows = svds(matrix, axis_count, tol=1e-5, v0=initial_vector, return_singular_vectors="vh")
        return _truncate_svd(singular[::-1], rows[::-1], axis_count, min_eigenvalue)
    if len(matrix) >= matrix.shape[1]:
        return compute_leading_eigenvectors(matrix.T @ matrix, axis_count, min_eigenvalue)
    values, left_vectors = compute_leading_eigenvectors(matrix @ matrix.T, axis_count, min_eigenvalue)
    return _truncate_svd(np.sqrt(values), (left_vectors / np.sqrt(values)).T @ matrix, axis_count, min_eigenvalue)


def _truncate_svd(
    singular: np.ndarray, rows: np.ndarray, axis_count: int | None, min_eigenvalue: float
) -> tuple[np.ndarray, np.ndarray]:
    retained_count = int((singular**2 > max(min_eigenvalue, singular.max(initial=0) ** 2 * 1e-22))[:axis_count].sum())
    return singular[:retained_count] ** 2, rows[:retained_count].T * compute_axis_signs(rows[:retained_count].T)


def project_to_row_space(points: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the centred `points` in a basis of their row space, and that basis; or None if it saves few dimensions."""
    if len(points) > _MAX_ROWS_FOR_PROJECTION or points.shape[1] < max(3 * len(points), 64):
        return None
    with limit_blas_threads(1):  # rounding must not depend on the thread count
        axes = compute_principal_axes(centered := points - points.mean(axis=0), None)[1]
        return (centered @ axes, axes) if axes.size else None
