"""Principal coordinates (Gower 1966)."""

import numpy as np
from numpy.typing import ArrayLike

from seqclust.errors import DataError, require_positive
from seqclust.model.config.docstrings import document_options
from seqclust.model.ids.rules import compute_content_order
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.model.ordination import Ordination
from seqclust.numeric.eigen import compute_leading_eigenvectors
from seqclust.runtime.resources import require_memory

_MAX_ITEMS_FOR_ALL_AXES = 1000


def condense_in_content_order(matrix: DissimilarityMatrix, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the condensed matrix in content order, and the item indices in that order."""
    order = compute_content_order(matrix.unique_indices, matrix.ids)
    condensed = matrix.select_condensed(order, threads=threads)
    if not condensed.any():
        raise DataError("an ordination needs items that differ")
    return condensed, order


def compute_principal_coordinates(
    condensed: np.ndarray, item_count: int, axes: int | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the scores, the positive eigenvalues and the sum of all eigenvalues."""
    require_memory(8 * item_count**2, f"principal coordinates of {item_count:,} items", "use fewer items, or pca")
    gram = np.asarray(DissimilarityMatrix(condensed), np.float64)
    gram *= gram
    gram *= -0.5
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    total = float(gram.trace())
    eigenvalues, vectors = compute_leading_eigenvectors(
        gram, axes, min_eigenvalue=1e-7 * total
    )  # dissimilarities are float32
    return vectors * np.sqrt(eigenvalues), eigenvalues, total


@document_options
def pcoa(
    dissimilarities: DissimilarityMatrix | ArrayLike, *, axes: int | None = None, threads: int | None = None
) -> Ordination:
    """Compute principal coordinates (Gower 1966, Biometrika 53:325), like R's ``cmdscale``.

    The total is the sum of all eigenvalues, including negative ones, so for non-Euclidean dissimilarities the explained
    fractions can sum to more than 1.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    axes : int, optional
        The number of axes. The default is every axis with a positive eigenvalue, or 10 above 1,000 items.
    {options}

    Returns
    -------
    Ordination
        The scores and eigenvalues.

    Raises
    ------
    DataError
        If the matrix is invalid, or all dissimilarities are 0.
    UsageError
        If `axes` is below 1.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.pcoa([1, 3, 2]).eigenvalues.round(3).tolist()
    [4.667]
    """
    require_positive(axes=axes)
    matrix = as_matrix(dissimilarities)
    condensed, order = condense_in_content_order(matrix, threads)
    axes = axes or (None if len(matrix) <= _MAX_ITEMS_FOR_ALL_AXES else 10)
    scores, eigenvalues, total = compute_principal_coordinates(condensed, len(matrix), axes)
    return Ordination("pcoa", matrix.ids, scores[np.argsort(order)], eigenvalues, total)
