"""Clustering of tables and k-mer profiles around centroids."""

from collections.abc import Iterable
from itertools import chain

from numpy.typing import ArrayLike

from seqclust.clustering.centroids.cmeans import FuzzyCMeans, fit_fuzzy_cmeans
from seqclust.clustering.centroids.kmeans import Centres, KMeans, fit_kmeans, fit_streaming_kmeans
from seqclust.clustering.centroids.mixture import DEFAULT_TOLERANCE, GaussianMixture, fit_gaussian_mixture
from seqclust.clustering.centroids.som import SelfOrganizingMap, fit_som
from seqclust.clustering.points import Points
from seqclust.errors import DataError
from seqclust.model.config.docstrings import document_options
from seqclust.pipeline.features import compute_coordinates
from seqclust.pipeline.inputs import InputLike


def _load_points(data: InputLike, standardize: bool, kmer: int | None, threads: int | None) -> Points:
    return Points(*compute_coordinates(data, standardize=standardize, kmer=kmer, threads=threads))


@document_options
def kmeans(
    data: InputLike,
    k: int,
    *,
    init: str | ArrayLike = "k-means++",
    starts: int | None = None,
    batch_size: int | None = None,
    standardize: bool = False,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> KMeans:
    """Partition items into `k` clusters that minimise the total squared distance to their centres.

    The method is Lloyd's iteration (1982, IEEE Trans. Inf. Theory 28:129) with Hamerly's bounds (2010, Proc. SDM).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items. Sequences are represented by their k-mer profiles.
    k : int
        The number of clusters.
    starts : int, optional
        The number of initialisations. The default ranges from 24 for small tables to 2 for large ones.
    {options}

    Returns
    -------
    KMeans
        The clusters and their centres.

    Raises
    ------
    DataError
        If the input cannot be read as a table or sequences.
    UsageError
        If `k` exceeds the number of distinct items, or another option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.kmeans([[0, 0], [0, 2], [9, 9]], 2).loss
    2.0
    """
    return fit_kmeans(_load_points(data, standardize, kmer, threads), k, init, starts, batch_size, seed, threads)


@document_options
def streaming_kmeans(
    batches: Iterable[InputLike], k: int, *, kmer: int | None = None, seed: int = 0, threads: int | None = None
) -> Centres:
    """Fit k-means in one pass over batches that need not fit in memory together (Sculley 2010, Proc. WWW).

    Parameters
    ----------
    batches : iterable of Table, DataFrame, array_like or sequences
        The batches. The result depends on their order, so each should be a random sample of all items.
    k : int
        The number of clusters.
    {options}

    Returns
    -------
    Centres
        The centres, whose ``predict`` method assigns items.

    Raises
    ------
    DataError
        If there is no batch, or the batches have different columns.
    UsageError
        If `k` is below 1 or exceeds the number of distinct items.

    Examples
    --------
    >>> import seqclust as sc
    >>> sorted(sc.streaming_kmeans([[[0], [8]], [[2], [10]]], 2).centres.ravel().tolist())
    [1.0, 9.0]
    """
    remaining = iter(batches)
    if (first_batch := next(remaining, None)) is None:
        raise DataError("there are no batches")
    table, features = compute_coordinates(first_batch, kmer=kmer, threads=threads)
    values = chain([table.values], (features.transform_input(batch, threads).values for batch in remaining))
    return Centres(fit_streaming_kmeans(values, k, seed, threads), features)


@document_options
def fuzzy_cmeans(
    data: InputLike,
    k: int,
    *,
    fuzziness: float | None = None,
    standardize: bool = False,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> FuzzyCMeans:
    """Give each item a membership in each of `k` clusters by fuzzy c-means (Bezdek 1981).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items. Sequences are represented by their k-mer profiles.
    k : int
        The number of clusters.
    fuzziness : float, optional
        The membership exponent, above 1. The default is 2. In many dimensions that makes the centres coincide, so it
        is lowered until they separate.
    {options}

    Returns
    -------
    FuzzyCMeans
        The clusters, centres and memberships. ``loss`` is the sum of membership ** fuzziness * squared distance.

    Raises
    ------
    DataError
        If the input cannot be read, or the memberships do not fit in memory.
    UsageError
        If `k` exceeds the number of distinct items, or `fuzziness` is not above 1.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.fuzzy_cmeans([[0], [1], [9]], 2).memberships[0].round(2).tolist()
    [1.0, 0.0]
    """
    return fit_fuzzy_cmeans(_load_points(data, standardize, kmer, threads), k, fuzziness, seed, threads)


@document_options
def gaussian_mixture(
    data: InputLike,
    k: int | None = None,
    *,
    covariance: str | None = None,
    starts: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    standardize: bool = False,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> GaussianMixture:
    """Fit a Gaussian mixture by expectation-maximisation (Dempster, Laird and Rubin 1977, J. R. Stat. Soc. B 39:1).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items. Sequences are represented by their k-mer profiles.
    k : int, optional
        The number of components. The default is the number with the lowest BIC.
    starts : int, optional
        The number of initialisations. The default ranges from 4 for small tables to 1 for large ones, and is at
        least 2 if the columns have very different scales.
    tolerance : float
        Iteration stops when the log-likelihood per row increases by less than this.
    {options}

    Returns
    -------
    GaussianMixture
        The components, and the posterior probability of each for each item.

    Raises
    ------
    DataError
        If all rows are equal, or the columns are collinear and `covariance` is full or tied.
    UsageError
        If `k` exceeds the number of distinct items, or another option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.gaussian_mixture(sc.example_path("iris"), 3).sizes.tolist()
    [55, 50, 45]
    """
    points = _load_points(data, standardize, kmer, threads)
    return fit_gaussian_mixture(points, k, covariance, starts, seed, threads, tolerance)


@document_options
def som(
    data: InputLike,
    k: int | None = None,
    *,
    grid: tuple[int, int] | None = None,
    epochs: int | None = None,
    standardize: bool = False,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> SelfOrganizingMap:
    """Train a self-organising map (Kohonen 1982, Biol. Cybern. 43:59), and cluster its units by k-means.

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items. Sequences are represented by their k-mer profiles.
    k : int, optional
        The number of clusters. By default, each unit that has an item is a cluster.
    {options}

    Returns
    -------
    SelfOrganizingMap
        The clusters, the codebook, the U-matrix and the errors of the map.

    Raises
    ------
    DataError
        If the items occupy fewer than `k` units.
    UsageError
        If `grid` has fewer than 2 or more than 65,536 units, or another option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.som(sc.example_path("iris"), 3, grid=(6, 4)).codebook.shape
    (6, 4, 4)
    """
    return fit_som(_load_points(data, standardize, kmer, threads), k, grid, epochs, seed, threads)
