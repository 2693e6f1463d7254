"""Full-batch, mini-batch and streaming k-means."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from seqclust.clustering.points import FeatureEncoder, Points, extend_clustering
from seqclust.errors import UsageError, reject_options, require_choice, require_positive
from seqclust.model.arrays import as_read_only
from seqclust.model.choices import KMEANS_INIT_METHODS
from seqclust.model.clustering import Clustering, validate_k
from seqclust.model.config.docstrings import document_options
from seqclust.model.table import Table
from seqclust.numeric.blocks import compute_group_sums, find_nearest_centers
from seqclust.numeric.kmeans_search import find_best_solution
from seqclust.numeric.lloyd import run_lloyd

_MIN_BATCHES = 100


@dataclass(frozen=True, repr=False, eq=False)
class Centres:
    """The cluster centres of streaming k-means.

    Attributes
    ----------
    centres : numpy.ndarray
        One row for each cluster, in the fitted coordinates, which are standardised if that was requested.
    features : FeatureEncoder
        The conversion of new items to the fitted coordinates.
    """

    centres: np.ndarray
    features: FeatureEncoder

    @document_options
    def predict(self, data: object, *, threads: int | None = None) -> np.ndarray:
        """Assign each new item to the cluster of the nearest centre.

        Parameters
        ----------
        data : path, Table, DataFrame, array_like or sequences
            The new items, with the columns or alphabet of the fitted data.
        {options}

        Returns
        -------
        numpy.ndarray
            The cluster index of each item.
        """
        return find_nearest_centers(self.features.transform_input(data, threads).values, self.centres, threads)[0]

    def __repr__(self) -> str:
        return f"Centres({len(self.centres):,} in {self.centres.shape[1]:,} dimensions)"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class KMeans(Clustering):
    """A k-means clustering, whose `loss` is the total squared distance to the centres.

    Attributes
    ----------
    centres : numpy.ndarray
        One row for each cluster, in the fitted coordinates, which are standardised if that was requested.
    features : FeatureEncoder
        The conversion of new items to the fitted coordinates.
    """

    centres: np.ndarray
    features: FeatureEncoder

    @document_options
    def predict(self, data: object, *, threads: int | None = None) -> np.ndarray:
        """Assign each new item to the cluster of the nearest centre.

        Parameters
        ----------
        data : path, Table, DataFrame, array_like or sequences
            The new items, with the columns or alphabet of the fitted data.
        {options}

        Returns
        -------
        numpy.ndarray
            The cluster index of each item.
        """
        return Centres(self.centres, self.features).predict(data, threads=threads)


def fit_kmeans(
    points: Points,
    k: int,
    init: str | ArrayLike,
    starts: int | None,
    batch_size: int | None,
    seed: int,
    threads: int | None,
) -> KMeans:
    """Fit k-means from the best of `starts` runs or from the centres in `init`; in mini-batches with `batch_size`."""
    require_positive(starts=starts, batch_size=batch_size)
    k, values = points.validate_k(k), points.values
    if not isinstance(init, str):
        reject_options("when init is an array of centres", starts=starts, batch_size=batch_size)
        if (initial_centers := Table(init).values).shape != (k, values.shape[1]):
            raise UsageError(f"init must have shape {(k, values.shape[1])}, not {initial_centers.shape}")
        solution = run_lloyd(values, initial_centers, 0, threads)
    else:
        require_choice("start", init, KMEANS_INIT_METHODS)
        if batch_size is None:
            solution = find_best_solution(values, k, seed, threads, starts, init)
        else:
            centers = _fit_streaming_centers(
                _iter_random_batches(values, batch_size, seed), k, seed, threads, starts, init
            )
            solution = run_lloyd(values, centers, np.inf, threads)  # one pass, to label the rows
    clustering, group_of_cluster = points.build_clustering(solution.labels, solution.loss)
    return extend_clustering(clustering, KMeans, centres=solution.centers[group_of_cluster], features=points.features)


def _iter_random_batches(values: np.ndarray, size: int, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    for _ in range(max(_MIN_BATCHES, len(values) // size)):
        yield values[rng.integers(len(values), size=min(size, len(values)))]


def _fit_streaming_centers(
    batches: Iterator[np.ndarray], k: int, seed: int, threads: int | None, starts: int | None, init: str
) -> np.ndarray:
    """Return each centre as the running mean of its assigned rows (Sculley 2010), initialised on the first batches."""
    initial_batches: list[np.ndarray] = []
    while sum(map(len, initial_batches)) < 100 * k and (batch := next(batches, None)) is not None:
        initial_batches.append(batch)
    initial_points = np.vstack(initial_batches)
    validate_k(k, len(np.unique(initial_points, axis=0)))
    centers, assigned_counts = (
        find_best_solution(initial_points, k, seed, threads, starts or 2, init).centers,
        np.zeros(k),
    )
    for batch in chain([initial_points], batches):
        sums, sizes = compute_group_sums(batch, find_nearest_centers(batch, centers, threads)[0], k)
        assigned_counts += sizes
        centers += (sums - sizes[:, None] * centers) / np.maximum(assigned_counts, 1)[:, None]
    return centers


def fit_streaming_kmeans(batches: Iterator[np.ndarray], k: int, seed: int, threads: int | None) -> np.ndarray:
    """Return the centres after one pass over `batches`."""
    require_positive(k=k)
    return as_read_only(_fit_streaming_centers(batches, k, seed, threads, None, "k-means++"))
