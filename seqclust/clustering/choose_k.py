"""Selection of k for methods that are fitted separately at each k."""

from collections.abc import Callable

from seqclust.clustering.medoids.kmedoids import MedoidSearch
from seqclust.clustering.silhouette import compute_mean_silhouette
from seqclust.model.clustering import Clustering, validate_k
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.numeric.k_search import search_k
from seqclust.runtime.log import logger

_MAX_EXHAUSTIVE_K = 12


def select_k(
    matrix: DissimilarityMatrix,
    compute_clustering: Callable[[int], Clustering],
    threads: int | None,
    min_search_limit: int = 0,
) -> int:
    """Return the k with the best mean silhouette, among every k up to 12 and the larger ones that `search_k` tries."""
    if (unique_count := len(matrix.unique_items.items)) < 3:
        return unique_count

    def score_k(k: int) -> float:
        return compute_mean_silhouette(matrix, compute_clustering(k).labels, threads)

    return search_k(score_k, range(2, unique_count), range(3, _MAX_EXHAUSTIVE_K + 1), min_search_limit)


def log_selected_k(k: int) -> None:
    """Log the k that the silhouette selected."""
    logger.info("no k or threshold given: k = %d has the best silhouette", k)


def cluster_from_medoids(
    matrix: DissimilarityMatrix,
    k: int | None,
    seed: int,
    threads: int | None,
    refine: Callable[[MedoidSearch, int], Clustering] | None = None,
) -> Clustering:
    """Run k-medoids, or a method that can `refine` it. A missing `k` is selected by k-medoids with two starts."""
    validate_k(k or 1, len(matrix.unique_items.items))
    search = MedoidSearch(matrix, threads)
    if k is None:
        log_selected_k(
            selected_k := select_k(matrix, lambda trial_k: search.find_best_clustering(trial_k, 2, seed), threads)
        )
    else:
        selected_k = int(k)
    result = search.find_best_clustering(selected_k, None, seed) if refine is None else refine(search, selected_k)
    return result if k else result.record_decisions(criterion="silhouette", k_selected_by="kmedoids")
