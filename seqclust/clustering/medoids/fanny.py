"""Fuzzy clusters from dissimilarities alone: FANNY's objective (Kaufman and Rousseeuw 1990, chapter 4).

With w = membership ** fuzziness, it is the sum over clusters of Σ w(i) w(j) d(i, j) / (2 Σ w(j)). All memberships are
updated at once, as in relational fuzzy c-means (Hathaway, Davenport and Bezdek 1989).
"""

import numpy as np
from numpy.typing import ArrayLike

from seqclust.clustering.medoids.kmedoids import MedoidSearch
from seqclust.clustering.medoids.representatives import build_medoid_clustering
from seqclust.errors import DataError
from seqclust.model.clustering import FuzzyClustering, validate_fuzziness, validate_k
from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.condensed import compute_row_offset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.runtime.compiler.jit import as_unsigned, kernel
from seqclust.runtime.compiler.simd import prefetch
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory

_FUZZINESS_CANDIDATES = (2.0, 1.5, 1.25, 1.1, 1.05, 1.02, 1.01)
_ITEMS_PER_TILE = 128
_MAX_ITERATIONS = 500
_TOLERANCE = 1e-5  # of a membership
_MIN_CONTRAST = 0.1  # two clusters are degenerate if their memberships differ by less


@kernel
def _compute_weighted_sums(condensed: np.ndarray, weights: np.ndarray, first: int) -> np.ndarray:
    """Return each cluster's weighted sum of distances to each item of a tile, in a fixed summation order."""
    item_count, cluster_count = weights.shape
    width = min(_ITEMS_PER_TILE, item_count - first)
    sums, rows = np.zeros((cluster_count, width)), np.zeros((4, width))
    for start in range(0, item_count, 4):
        row_items = (
            start,
            min(start + 1, item_count - 1),
            min(start + 2, item_count - 1),
            min(start + 3, item_count - 1),
        )
        for index in range(4):
            row, row_item = rows[index], start + index
            preceding_count = min(max(row_item - first, 0), width) * (row_item < item_count)
            for i in range(preceding_count):
                row[i] = condensed[as_unsigned(compute_row_offset(item_count, first + i) + row_item)]
            for i in range(preceding_count, width):
                row[as_unsigned(i)] = 0
            for i in range(0, width, 16):
                prefetch(condensed, compute_row_offset(item_count, row_item + 8) + first + i)
            for i in range(max(row_item + 1 - first, 0), width):
                row[as_unsigned(i)] = condensed[as_unsigned(compute_row_offset(item_count, row_item) + first + i)]
        for cluster in range(cluster_count):
            a, b = weights[row_items[0], cluster], weights[row_items[1], cluster]
            c, d = weights[row_items[2], cluster], weights[row_items[3], cluster]
            for i in range(width):
                sums[cluster, i] += (a * rows[0, i] + b * rows[1, i]) + (c * rows[2, i] + d * rows[3, i])
    return sums


@document_options
def fanny(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    k: int,
    *,
    fuzziness: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> FuzzyClustering:
    """Compute fuzzy clusters from dissimilarities (Kaufman and Rousseeuw 1990, Finding Groups in Data, chapter 4).

    The iteration starts from k-medoids. Each item is labelled with the cluster of its largest membership.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    k : int
        The number of clusters.
    fuzziness : float, optional
        The membership exponent, above 1. High values give degenerate memberships, especially for sequence families. The
        default is the first of 2, 1.5, 1.25, 1.1, 1.05, 1.02 and 1.01 that separates `k` clusters.
    {options}

    Returns
    -------
    FuzzyClustering
        The clusters and memberships.

    Raises
    ------
    DataError
        If the matrix is invalid, `k` exceeds the number of distinct items, or the memberships are degenerate.
    UsageError
        If `fuzziness` is not above 1.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.fanny([1, 9, 9, 9, 9, 1], 2).memberships.round(2)[0]
    array([0.97, 0.03])
    """
    matrix = as_matrix(dissimilarities)
    validate_k(k, len(matrix.unique_items.items))
    return fit_fuzzy_clusters(MedoidSearch(matrix, threads), int(k), fuzziness, seed)


def fit_fuzzy_clusters(search: MedoidSearch, k: int, fuzziness: float | None, seed: int) -> FuzzyClustering:
    """Fit FANNY from k-medoids. Without `fuzziness`, use the highest default that is not degenerate."""
    validate_fuzziness(fuzziness)
    matrix = search.matrix
    require_memory(64 * k * len(matrix), f"fuzzy clustering with k = {k:,}", "use a smaller k")
    initial_memberships = (
        search.find_best_clustering(k, None, seed).labels[matrix.unique_items.items, None] == np.arange(k)
    ).astype(np.float64)
    for candidate_fuzziness in _FUZZINESS_CANDIDATES if fuzziness is None else (fuzziness,):
        memberships, loss = _optimize_memberships(
            search, initial_memberships, candidate_fuzziness, stop_if_degenerate=fuzziness is None
        )
        if _are_clusters_separated(memberships) and len(np.unique(memberships.argmax(axis=1))) == k:
            break
    else:
        raise DataError(
            f"FANNY memberships are degenerate for k={k}, fuzziness={candidate_fuzziness:g}; decrease either"
        )
    if fuzziness is None:
        logger.info("fuzziness is %g, the highest default that separates k=%d clusters", candidate_fuzziness, k)
    memberships = memberships[matrix.unique_indices]
    groups = memberships.argmax(axis=1)
    crisp = build_medoid_clustering(matrix, groups, threads=search.threads)
    result = FuzzyClustering.from_memberships(crisp, memberships[:, groups[crisp.representatives]], loss)
    return result.record_decisions(fuzziness=candidate_fuzziness) if fuzziness is None else result


def _optimize_memberships(
    search: MedoidSearch, memberships: np.ndarray, fuzziness: float, stop_if_degenerate: bool
) -> tuple[np.ndarray, float]:
    step, previous_loss = 1.0, np.inf
    for iteration in range(1, _MAX_ITERATIONS + 1):
        distances, loss = _compute_cluster_distances(search, memberships**fuzziness * search.weights[:, None])
        if loss > previous_loss * (1 + 1e-12):  # full steps can oscillate on non-Euclidean dissimilarities
            step /= 2
        odds = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (fuzziness - 1))
        change = step * (odds / odds.sum(axis=1, keepdims=True) - memberships)
        if abs(change).max() < _TOLERANCE or (
            stop_if_degenerate and iteration % 5 == 0 and not _are_clusters_separated(memberships)
        ):
            break
        memberships, previous_loss = memberships + change, loss
    else:
        logger.warning("FANNY did not converge in %d iterations", _MAX_ITERATIONS)
    return memberships, loss


def _compute_cluster_distances(search: MedoidSearch, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each item's mean distance to each cluster minus half the within-cluster mean, and the objective."""
    tiles = range(0, len(weights), _ITEMS_PER_TILE)
    sums = map_tiles(
        lambda first: _compute_weighted_sums(search.unique_matrix.condensed, weights, first), tiles, search.threads
    )
    totals = weights.sum(axis=0).clip(1e-300)
    means = np.hstack(sums).T / totals
    cluster_losses = (weights * means).sum(axis=0) / 2
    return (means - cluster_losses / totals).clip(1e-300), float(cluster_losses.sum())


def _are_clusters_separated(memberships: np.ndarray) -> bool:
    """Return whether each cluster's highest membership exceeds that item's other memberships by `_MIN_CONTRAST`."""
    prototypes = memberships[memberships.argmax(axis=0)]
    contrast = prototypes.diagonal()[:, None] - prototypes + np.eye(len(prototypes))
    return bool(contrast.min() >= _MIN_CONTRAST)
