"""Clusters from a cut of a tree, each represented by its medoid."""

from seqclust.clustering.choose_k import log_selected_k
from seqclust.clustering.medoids.representatives import build_medoid_clustering
from seqclust.clustering.silhouette import select_best_cut
from seqclust.model.clustering import Clustering
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.tree import Tree


def cut_tree(
    matrix: DissimilarityMatrix, tree: Tree, k: int | None, threshold: float | None, threads: int | None
) -> Clustering:
    """Cut `tree` into `k` clusters, at `threshold`, or without either at the best mean silhouette."""
    if k is not None or threshold is not None:
        return build_medoid_clustering(matrix, tree.cut(k, threshold=threshold).labels, threads=threads)
    log_selected_k(k := select_best_cut(matrix, tree, matrix.unique_items.items, threads))
    return build_medoid_clustering(matrix, tree.cut(k).labels, threads=threads).record_decisions(criterion="silhouette")
