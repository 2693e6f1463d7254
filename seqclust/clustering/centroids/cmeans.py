"""Fuzzy c-means (Bezdek 1981)."""

from dataclasses import dataclass

import numpy as np

from seqclust.clustering.points import FeatureEncoder, Points, extend_clustering, order_components
from seqclust.model.clustering import FuzzyClustering, build_membership_columns, validate_fuzziness
from seqclust.numeric.blocks import compute_pairwise_norms, find_nearest_centers
from seqclust.numeric.eigen import project_to_row_space
from seqclust.numeric.kmeans_search import estimate_mean_variance, find_best_solution
from seqclust.numeric.parallel import limit_blas_threads, map_row_tiles
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory

_FUZZINESS_CANDIDATES = (2.0, 1.5, 1.25, 1.1, 1.03)
_MAX_ITERATIONS = 500
_CONVERGENCE_TOLERANCE = 1e-9  # on the squared centre shifts, relative to the mean column variance


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FuzzyCMeans(FuzzyClustering):
    """A fuzzy c-means clustering. Each item's `memberships` sum to 1, and the largest gives its label.

    Attributes
    ----------
    centres : numpy.ndarray
        One row for each cluster, in the fitted coordinates, which are standardised if that was requested.
    fuzziness : float
        The membership exponent.
    features : FeatureEncoder
        The conversion of new items to the fitted coordinates.
    """

    centres: np.ndarray
    fuzziness: float
    features: FeatureEncoder

    def predict(self, data: object) -> np.ndarray:
        """Assign each new item to the cluster of the nearest centre.

        Parameters
        ----------
        data : path, Table, DataFrame, array_like or sequences
            The new items, with the columns or alphabet of the fitted data.

        Returns
        -------
        numpy.ndarray
            The cluster index of each item.
        """
        return compute_pairwise_norms(self.centres, self.features.transform_input(data).values).argmin(axis=0)


def _compute_memberships(squares: np.ndarray, fuzziness: float) -> np.ndarray:
    """Return memberships with one row for each centre.

    Ratios to the nearest centre avoid overflow and division by 0.
    """
    squares = np.maximum(squares, 1e-300)
    memberships = np.divide(squares.min(axis=0), squares, out=squares)
    if fuzziness != 2:
        memberships **= 1 / (fuzziness - 1)
    memberships /= memberships.sum(axis=0)
    return memberships


def _fit_centers(
    values: np.ndarray, centers: np.ndarray, fuzziness: float, threads: int | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Iterate from `centers` to convergence, and return the centres, the memberships and the loss."""
    if (projection := project_to_row_space(values)) is not None:
        mean, (projected, axes) = values.mean(axis=0), projection
        centers, memberships, loss = _fit_centers(projected, (centers - mean) @ axes, fuzziness, threads)
        return mean + centers @ axes.T, memberships, loss
    k, memberships = len(centers), np.empty((len(values), len(centers)))
    tolerance, cost = _CONVERGENCE_TOLERANCE * estimate_mean_variance(values), k * (values.shape[1] + 64)

    def compute_weighted_sums(rows: slice) -> np.ndarray:
        weights = _compute_memberships(compute_pairwise_norms(centers, values[rows]), fuzziness) ** fuzziness
        return np.column_stack([weights @ values[rows], weights.sum(axis=1)])

    def fill_memberships(rows: slice) -> float:
        squares = compute_pairwise_norms(centers, values[rows])
        memberships[rows] = (tile_memberships := _compute_memberships(squares, fuzziness)).T
        return float((tile_memberships**fuzziness * squares).sum())

    with limit_blas_threads(1):
        for _ in range(_MAX_ITERATIONS):
            sums = np.sum(map_row_tiles(compute_weighted_sums, len(values), cost, threads), axis=0)
            previous_centers, centers = (
                centers,
                np.divide(sums[:, :-1], sums[:, -1:], out=centers.copy(), where=sums[:, -1:] > 0),
            )
            if ((centers - previous_centers) ** 2).sum() <= tolerance:
                break
    loss = sum(map_row_tiles(fill_memberships, len(values), cost, threads))
    return centers, memberships, loss


def fit_fuzzy_cmeans(points: Points, k: int, fuzziness: float | None, seed: int, threads: int | None) -> FuzzyCMeans:
    """Fit from the k-means solution. Without `fuzziness`, use the highest default at which the centres separate."""
    validate_fuzziness(fuzziness)
    k, values = points.validate_k(k), points.values
    require_memory(24 * len(values) * k, "the table of memberships", "use fewer clusters, or kmeans")
    initial_centers = find_best_solution(values, k, seed, threads).centers
    for candidate_fuzziness in _FUZZINESS_CANDIDATES if fuzziness is None else [fuzziness]:
        centers, memberships, loss = _fit_centers(values, initial_centers, candidate_fuzziness, threads)
        if (
            k == 1
            or find_nearest_centers(centers, centers, 1)[2].min()
            > 1e-3 * find_nearest_centers(initial_centers, initial_centers, 1)[2].min()
        ):
            break
    else:
        logger.warning("some clusters have the same centre at fuzziness=%g: decrease it", candidate_fuzziness)
    if fuzziness is None and candidate_fuzziness != 2:
        logger.info("centres coincide at fuzziness=2; using fuzziness=%g", candidate_fuzziness)
    clustering, group_of_cluster = points.build_clustering(memberships.argmax(axis=1), loss)
    group_of_cluster = order_components(group_of_cluster, k)
    memberships = points.restore_input_order(memberships[:, group_of_cluster])
    return extend_clustering(
        clustering,
        FuzzyCMeans,
        columns=build_membership_columns(memberships),
        centres=centers[group_of_cluster],
        fuzziness=candidate_fuzziness,
        features=points.features,
    )
