"""Gaussian mixtures by expectation-maximisation (Dempster, Laird & Rubin 1977), compared by BIC."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from seqclust.clustering.points import FeatureEncoder, Points, extend_clustering, order_components
from seqclust.errors import DataError, require_choice, require_positive
from seqclust.model.arrays import as_read_only
from seqclust.model.choices import COVARIANCES
from seqclust.model.clustering import Clustering, build_membership_columns
from seqclust.model.config.docstrings import document_options
from seqclust.numeric.blocks import compute_group_means
from seqclust.numeric.columns import is_constant
from seqclust.numeric.gaussians import Gaussians, Moments, compute_moments, compute_posteriors
from seqclust.numeric.k_search import search_k
from seqclust.numeric.kmeans_search import find_best_solution
from seqclust.numeric.parallel import map_restarts
from seqclust.numeric.whitening import compute_whitening
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory

DEFAULT_TOLERANCE = 1e-5
_MAX_ITERATIONS = 1000
_RIDGE = 1e-8  # relative to each column's variance; it keeps a collapsed component's likelihood finite
_SEEDING_SAMPLE_SIZE = 10_000
_K_ESTIMATE_SAMPLE_SIZE = 4000
_SELECTION_TOLERANCE = 1e-3  # for the fits that select k


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GaussianMixture(Clustering):
    """A fitted Gaussian mixture. Each item is labelled with its most probable component.

    Attributes
    ----------
    weights : numpy.ndarray
        The mixing proportion of each component.
    means : numpy.ndarray
        One row for each component.
    covariances : numpy.ndarray
        A matrix for each component, or a row of variances if the covariances are diagonal or spherical.
    memberships : numpy.ndarray
        The posterior probabilities, with one row for each item.
    log_likelihood : float
        The total log-likelihood of all items.
    bic : float
        The Bayesian information criterion. Lower is better.
    varying : numpy.ndarray
        A mask of the non-constant columns, which are the only ones modelled.
    features : FeatureEncoder
        The conversion of new items to the fitted coordinates.
    """

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    memberships: np.ndarray
    log_likelihood: float
    bic: float
    varying: np.ndarray
    features: FeatureEncoder

    @document_options
    def posteriors(self, data: object, *, threads: int | None = None) -> np.ndarray:
        """Compute the posterior probability of each component for new items.

        Parameters
        ----------
        data : path, Table, DataFrame, array_like or sequences
            The new items, with the columns or alphabet of the fitted data.
        {options}

        Returns
        -------
        numpy.ndarray
            One row for each item, which sums to 1.
        """
        values = self.features.transform_input(data, threads).values[:, self.varying]
        return compute_posteriors(
            values, Gaussians.from_covariances(self.weights, self.means, self.covariances), threads
        )[0]

    @document_options
    def predict(self, data: object, *, threads: int | None = None) -> np.ndarray:
        """Assign each new item to its most probable component.

        Parameters
        ----------
        data : path, Table, DataFrame, array_like or sequences
            The new items, with the columns or alphabet of the fitted data.
        {options}

        Returns
        -------
        numpy.ndarray
            The component index of each item.
        """
        return self.posteriors(data, threads=threads).argmax(axis=1)


class _MixtureFit(NamedTuple):
    bic: float
    is_collapsed: bool
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


@dataclass(frozen=True)
class _MixtureFitter:
    values: np.ndarray
    sample: np.ndarray
    covariance_type: str
    ridge: np.ndarray
    tolerance: float

    def count_parameters(self, k: int) -> int:
        column_count = self.values.shape[1]
        pairs = column_count * (column_count + 1) // 2
        return (
            k
            - 1
            + k * column_count
            + {"full": k * pairs, "tied": pairs, "diagonal": k * column_count, "spherical": k}[self.covariance_type]
        )

    def constrain_covariances(self, weights: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        if self.covariance_type == "spherical":
            return np.zeros_like(covariances) + (covariances + self.ridge).mean(axis=1, keepdims=True)
        if self.covariance_type == "tied":
            covariances = np.zeros_like(covariances) + np.einsum("c,cij->ij", weights, covariances)
        return covariances + (self.ridge if covariances.ndim == 2 else np.diag(self.ridge))

    def update_components(self, means: np.ndarray, moments: Moments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = moments.sizes + 1e-12
        shifts, products = moments.sums / sizes[:, None], moments.products / sizes[:, None, None]
        if self.covariance_type in ("full", "tied"):
            covariances = products + np.tril(products, -1).transpose(0, 2, 1) - shifts[:, None] * shifts[:, :, None]
        else:
            covariances = (products[:, 0] - shifts**2).clip(0)
        return sizes / sizes.sum(), means + shifts, self.constrain_covariances(sizes / sizes.sum(), covariances)

    def initialize_components(self, k: int, seed: int, attempt: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Initialise from k-means clusters.

        Odd attempts standardise the columns, and from 2 on start at random points.
        """
        scaled = self.sample / np.sqrt(self.ridge) if attempt % 2 else self.sample
        init, starts = ("k-means++", 2) if attempt < 2 else ("points", 1)
        labels = find_best_solution(scaled, k, seed * 1000 + attempt, 1, starts, init).labels
        weights, means = np.bincount(labels, minlength=k) / len(labels), compute_group_means(self.sample, labels, k)
        residuals = [self.sample[labels == cluster] - means[cluster] for cluster in range(k)]
        products = [
            residual.T @ residual if self.covariance_type in ("full", "tied") else (residual**2).sum(axis=0)
            for residual in residuals
        ]
        covariances = np.array(
            [product / max(len(residual), 1) for product, residual in zip(products, residuals, strict=True)]
        )
        return weights, means, self.constrain_covariances(weights, covariances)

    def fit(self, initial_components: tuple[np.ndarray, np.ndarray, np.ndarray], threads: int | None) -> _MixtureFit:
        (weights, means, covariances), previous_log_likelihood, k = (
            initial_components,
            -np.inf,
            len(initial_components[0]),
        )
        for _ in range(_MAX_ITERATIONS):
            moments = compute_moments(self.values, Gaussians.from_covariances(weights, means, covariances), threads)
            weights, means, covariances = self.update_components(means, moments)
            if abs(moments.log_likelihood - previous_log_likelihood) < self.tolerance * len(self.values):
                break
            previous_log_likelihood = moments.log_likelihood
        ridge_scale = np.sqrt(self.ridge)
        scaled_variances = (
            np.linalg.eigvalsh(covariances / ridge_scale / ridge_scale[:, None])
            if covariances.ndim == 3
            else covariances / ridge_scale**2
        )
        is_too_small = self.covariance_type == "full" and weights.min() * len(self.values) < self.values.shape[1] + 1
        return _MixtureFit(
            self.compute_bic(k, moments.log_likelihood),
            scaled_variances.min() < 2 or is_too_small,
            weights,
            means,
            covariances,
        )

    def compute_bic(self, k: int, log_likelihood: float) -> float:
        return self.count_parameters(k) * math.log(len(self.values)) - 2 * log_likelihood

    def find_best_fit(self, k: int, starts: int | None, seed: int, threads: int | None) -> _MixtureFit:
        """Return the fit with the lowest BIC. Collapsed fits rank last, because their likelihood is unbounded."""
        cost = len(self.values) * self.count_parameters(k)
        has_mixed_scales = self.ridge.max() > 100 * self.ridge.min()  # then the standardised start is needed too
        starts = starts or int(np.clip(2e6 // cost, 1 + (has_mixed_scales and self.covariance_type != "spherical"), 4))
        inner_threads = threads if starts == 1 else 1
        fits = map_restarts(
            lambda start_index: self.fit(self.initialize_components(k, seed, start_index), inner_threads),
            starts,
            cost,
            threads,
        )
        return min(fits, key=lambda fit: (fit.is_collapsed, fit.bic))


def _estimate_k(sample: np.ndarray, seed: int, threads: int | None) -> int:
    """Estimate k by the BIC of k-means clusters as spherical Gaussians, which is cheap even at large k."""
    (row_count, column_count), unique_count = sample.shape, 1 + int(np.diff(sample, axis=0).any(axis=1).sum())

    def compute_score(k: int) -> float:
        solution = find_best_solution(sample, k, seed, threads, 1)
        fractions = np.bincount(solution.labels)[solution.labels] / row_count
        return (
            2 * np.log(fractions).sum()
            - sample.size * math.log(solution.loss + 1e-300)
            - k * (column_count + 1) * math.log(row_count)
        )

    max_k = min(math.isqrt(4 * row_count), row_count // (2 * column_count), unique_count - 1)
    return search_k(compute_score, range(1, max_k + 1), min_search_limit=max_k) if max_k > 1 else 1


def _select_fit_by_bic(
    fitter: _MixtureFitter, max_k: int, starts: int | None, seed: int, threads: int | None
) -> _MixtureFit:
    """Select k by BIC at a coarse tolerance, and run only the selected fit to full convergence."""
    coarse_fitter = replace(fitter, tolerance=max(fitter.tolerance, _SELECTION_TOLERANCE))
    fits: dict[int, _MixtureFit] = {}

    def compute_score(k: int) -> float:
        fits[k] = coarse_fitter.find_best_fit(k, starts, seed, threads)
        return -np.inf if k > 1 and fits[k].is_collapsed else -fits[k].bic

    estimated_k = _estimate_k(fitter.values[:: 1 + len(fitter.values) // _K_ESTIMATE_SAMPLE_SIZE], seed, threads)
    best_k = search_k(compute_score, range(1, max_k + 1), [estimated_k])
    if best_k == 1 and any(fit.is_collapsed for fit in fits.values()):
        logger.warning("some fits have a singular covariance: covariance=tied or spherical may find more clusters")
    logger.info("no k given: k = %d has the best BIC", best_k)
    converged = fitter.fit(fits[best_k][2:], threads)
    return fits[best_k] if converged.is_collapsed else converged


def _select_covariance_type(values: np.ndarray, requested: str | None) -> str:
    if requested is not None:
        require_choice("covariance", requested, COVARIANCES)
    if requested in ("diagonal", "spherical"):
        return requested
    row_count, column_count = values.shape
    if (
        row_count > column_count
        and compute_whitening(np.atleast_2d(np.cov(values, rowvar=False))).shape[1] == column_count
    ):
        return requested or "full"
    if requested is not None:
        raise DataError(
            f"the columns are collinear or outnumber the rows, so no {requested} covariance fits: use diagonal"
        )
    logger.info("the columns are collinear or outnumber the rows, so covariances are diagonal")
    return "diagonal"


def fit_gaussian_mixture(
    points: Points,
    k: int | None,
    covariance: str | None,
    starts: int | None,
    seed: int,
    threads: int | None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> GaussianMixture:
    """Fit `k` components, or the number with the lowest BIC."""
    require_positive(starts=starts, tolerance=tolerance)
    k = None if k is None else points.validate_k(k)
    if not (varying := ~is_constant(points.values)).any():
        raise DataError("all rows are the same, so no Gaussian fits them")
    values = points.values if varying.all() else as_read_only(points.values[:, varying])
    require_memory(24 * len(values) * (k or 1), "the table of memberships", "use fewer clusters, or kmeans")
    if covariance is None and points.features.kmer is not None:
        covariance = "spherical"  # most k-mers have zero variance in some cluster
    sample = values[:: max(1, len(values) // max(_SEEDING_SAMPLE_SIZE, 100 * (k or 1)))]
    fitter = _MixtureFitter(
        values, sample, _select_covariance_type(values, covariance), _RIDGE * values.var(axis=0), tolerance
    )
    best = (
        fitter.find_best_fit(k, starts, seed, threads)
        if k
        else _select_fit_by_bic(fitter, points.unique_count, starts, seed, threads)
    )
    k = len(best.weights)
    if best.is_collapsed:
        logger.warning("a component has a singular covariance, so the log-likelihood and BIC are unreliable")
    memberships, log_likelihood = compute_posteriors(values, Gaussians.from_covariances(*best[2:]), threads)
    clustering, group_of_cluster = points.build_clustering(memberships.argmax(axis=1), -log_likelihood)
    group_of_cluster, bic = order_components(group_of_cluster, k), fitter.compute_bic(k, log_likelihood)
    memberships = points.restore_input_order(memberships.take(group_of_cluster, axis=1))
    logger.info("log-likelihood %.7g, BIC %.7g", log_likelihood, bic)
    return extend_clustering(
        clustering,
        GaussianMixture,
        columns=build_membership_columns(memberships),
        weights=best.weights[group_of_cluster],
        means=best.means[group_of_cluster],
        covariances=best.covariances[group_of_cluster],
        memberships=memberships,
        log_likelihood=log_likelihood,
        bic=bic,
        varying=varying,
        features=points.features,
    )
