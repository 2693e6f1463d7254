"""Select the number of clusters for k-means and the methods built on it."""

import math

import numpy as np

from seqclust.clustering.centroids.kmeans import fit_kmeans
from seqclust.clustering.choose_k import log_selected_k, select_k
from seqclust.clustering.points import Points
from seqclust.distances.metrics import compute_distance_matrix
from seqclust.model.table import Table
from seqclust.runtime.log import suppress_logging

_MAX_SAMPLED_ROWS = 4000


def select_kmeans_k(points: Points, seed: int, threads: int | None) -> int:
    """Return the k at which k-means has the best mean silhouette, on a seeded sample of a large table."""
    rows = np.random.default_rng(seed).permutation(points.table.order)[:_MAX_SAMPLED_ROWS]
    sample = Points(Table(points.table.values[rows]), points.features)
    with suppress_logging():
        matrix = compute_distance_matrix(sample.table, "euclidean", threads)
        k = select_k(
            matrix,
            lambda k: fit_kmeans(sample, k, "k-means++", 2, None, seed, threads),
            threads,
            math.isqrt(4 * len(rows)),
        )
    log_selected_k(k)
    return k
