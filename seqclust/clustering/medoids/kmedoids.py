"""k-medoids: select k items that minimise the total dissimilarity of all items to their nearest medoid."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from seqclust.clustering.medoids.fasterpam import CANDIDATES_PER_BATCH, MedoidAssignment, optimize_medoids
from seqclust.clustering.medoids.representatives import build_medoid_clustering
from seqclust.errors import UsageError
from seqclust.model.clustering import Clustering, validate_k
from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.resources import require_memory

_RESTART_PAIR_BUDGET = 2e8
_MAX_STARTS = 10


@document_options
def kmedoids(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    k: int,
    *,
    starts: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Clustering:
    """Find `k` medoids by FasterPAM (Schubert and Rousseeuw 2021, Inf. Syst. 101:101804).

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    k : int
        The number of clusters.
    starts : int, optional
        The number of initialisations, of which the lowest loss is kept. The default ranges from 10 for small inputs to
        1 for large ones.
    {options}

    Returns
    -------
    Clustering
        The clusters. ``representatives`` are the medoids, and ``loss`` is the total dissimilarity to them.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix, or `k` exceeds the number of distinct items.
    UsageError
        If `k` or `starts` is below 1.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.kmedoids([1, 2, 9, 1, 8, 7], 2).representatives
    array([1, 3])
    """
    matrix = as_matrix(dissimilarities)
    validate_k(k, len(matrix.unique_items.items))
    if starts is not None and starts < 1:
        raise UsageError(f"starts must be at least 1, not {starts}")
    return MedoidSearch(matrix, threads).find_best_clustering(int(k), starts, seed)


class MedoidSearch:
    """The distinct items of a matrix in content order, for k-medoids searches at any k."""

    def __init__(self, matrix: DissimilarityMatrix, threads: int | None) -> None:
        self.matrix, self.threads = matrix, threads
        self.unique_matrix = matrix.select_unique(threads)
        self.weights = matrix.unique_items.multiplicities.astype(np.float64)

    def find_best_clustering(self, k: int, starts: int | None, seed: int) -> Clustering:
        unique_count = len(self.unique_matrix)
        if k == 1:
            single_cluster = build_medoid_clustering(
                self.matrix, np.zeros(len(self.matrix), np.int64), threads=self.threads
            )
            return self.build_clustering(self.matrix.unique_indices[single_cluster.representatives])
        require_memory(8 * k * unique_count, f"k-medoids with k = {k:,}", "use a smaller k")
        starts = starts or int(np.clip(_RESTART_PAIR_BUDGET // unique_count**2, 1, _MAX_STARTS))

        def run_start(generator: np.random.Generator) -> tuple[float, np.ndarray]:
            return self.refine_medoids(self.initialize_medoids(k, generator))

        results = map_tiles(run_start, np.random.default_rng(seed).spawn(starts), self.threads)
        return self.build_clustering(min(results, key=lambda result: result[0])[1])

    def initialize_medoids(self, k: int, generator: np.random.Generator, initial: Sequence[int] = ()) -> np.ndarray:
        """Extend `initial` to `k` medoids by greedy k-means++ seeding."""
        unique_count, trial_count = len(self.unique_matrix), 2 + int(math.log(k))
        medoids = list(initial) or [int(generator.integers(unique_count))]
        nearest = self.unique_matrix.get_rows(medoids).min(axis=0)
        while len(medoids) < k:
            cumulative_weights = np.cumsum(nearest * self.weights)
            if cumulative_weights[-1] == 0:
                return np.concatenate([medoids, np.setdiff1d(np.arange(unique_count), medoids)[: k - len(medoids)]])
            candidates = np.searchsorted(
                cumulative_weights, generator.random(trial_count) * cumulative_weights[-1], "right"
            )
            candidate_distances = np.minimum(self.unique_matrix.get_rows(candidates), nearest)
            best = (candidate_distances * self.weights).sum(axis=1).argmin()
            medoids.append(int(candidates[best]))
            nearest = candidate_distances[best]
        return np.array(medoids)

    def refine_medoids(self, medoids: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and the medoids (unique indices) of the local optimum that swaps reach from `medoids`."""
        width = -(-len(self.unique_matrix) // 64) * 64 + 16  # not a power of two, or the rows would share cache sets
        slots, distances = np.zeros((2, width), np.int32), np.zeros((2, width), np.float32)
        state = MedoidAssignment(
            medoids.copy(), self.unique_matrix.get_rows(medoids), slots[0], distances[0], slots[1], distances[1]
        )
        rows = np.zeros((CANDIDATES_PER_BATCH, width), np.float32)
        sparse = self.unique_matrix.sparse if isinstance(self.unique_matrix, SparseDissimilarityMatrix) else None
        condensed = None if sparse else self.unique_matrix.condensed
        loss = optimize_medoids(condensed, sparse, self.weights, state, rows, *np.zeros((2, len(medoids))))
        return loss, state.medoids

    def build_clustering(self, medoids: np.ndarray) -> Clustering:
        """Assign each item to its nearest medoid. The lowest unique index wins ties."""
        medoids = np.sort(medoids)
        rows = self.unique_matrix.get_rows(medoids)
        nearest = medoids[rows.argmin(axis=0)]
        nearest[medoids] = medoids
        loss = float((rows.min(axis=0) * self.weights).sum())
        matrix = self.matrix
        return Clustering.from_representatives(
            matrix.ids, matrix.unique_items.items[nearest][matrix.unique_indices], matrix.unique_indices, loss=loss
        )
