"""Clustering of sequences into families, the default when neither k nor a threshold is given."""

import math

import numpy as np

from seqclust.clustering.medoids.representatives import build_medoid_clustering
from seqclust.clustering.silhouette import select_best_cut
from seqclust.model.clustering import Clustering
from seqclust.model.disjoint_sets import find_root, union_sets
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.tree import Tree
from seqclust.runtime.compiler.jit import kernel
from seqclust.runtime.log import logger

_MIN_MEAN_SIMILARITY = 0.01  # between two groups that merge
_MIN_PAIR_SIMILARITY = 0.04  # higher, since one pair varies more than the mean of many
_MIN_GROUP_SIZE = 5  # distinct sequences needed to estimate within-group similarity
_MIN_SIMILARITY_RATIO = 1 / 6  # between-group similarity over the lower within-group similarity
_MAX_WITHIN_SIMILARITY = 0.5  # a cap, since strains are more similar than family members in general
DOMINANT_FRACTION = 0.9


@kernel
def _connect_related(related: np.ndarray, labels: np.ndarray, parents: np.ndarray) -> None:
    """Set `parents` to the root of each item's connected component of related pairs within its cluster."""
    item_count, row_start = len(labels), 0
    for i in range(item_count - 1):
        row_stop = row_start + item_count - 1 - i
        for byte in range(row_start >> 3, (row_stop + 7) >> 3):
            if related[byte]:
                for bit_index in range(max(row_start, 8 * byte), min(row_stop, 8 * byte + 8)):
                    j = i + 1 + bit_index - row_start
                    if related[byte] >> (bit_index & 7) & 1 and labels[i] == labels[j]:
                        union_sets(parents, i, j)
        row_start = row_stop
    for i in range(item_count):
        parents[i] = find_root(parents, i)


def supports_families(matrix: DissimilarityMatrix) -> bool:
    return matrix.measure == "score" and matrix.has_related_mask


def _select_family_merges(upgma: Tree) -> np.ndarray:
    """Return a mask of the merges whose similarity exceeds both the chance level and the minimum within-group ratio."""
    sizes, similarity_sums, is_accepted = [1] * len(upgma), [0.0] * len(upgma), [True] * len(upgma)
    duplicate_count = len(upgma) - int(upgma.unique_indices.max()) - 1  # their merges come first
    for merge, ((a, b), distance) in enumerate(zip(upgma.children.tolist(), upgma.distances.tolist(), strict=True)):
        sizes.append(1 if merge < duplicate_count else sizes[a] + sizes[b])
        similarity_sums.append(
            0.0
            if merge < duplicate_count
            else similarity_sums[a] + similarity_sums[b] + sizes[a] * sizes[b] * (1 - distance)
        )
        min_similarity = max(_MIN_MEAN_SIMILARITY, _MIN_PAIR_SIMILARITY / math.sqrt(sizes[a] * sizes[b]))
        is_accepted.append(is_accepted[a] and is_accepted[b] and 1 - distance >= min_similarity)
        if is_accepted[-1] and min(sizes[a], sizes[b]) >= _MIN_GROUP_SIZE:
            within_similarity = min(
                _MAX_WITHIN_SIMILARITY,
                similarity_sums[a] / count_pairs(sizes[a]),
                similarity_sums[b] / count_pairs(sizes[b]),
            )
            is_accepted[-1] = 1 - distance >= _MIN_SIMILARITY_RATIO * within_similarity
    return np.array(is_accepted[len(upgma) :], bool)


def cluster_families(matrix: DissimilarityMatrix, upgma: Tree, threads: int | None) -> Clustering:
    """Cluster into families, and split a family that holds `DOMINANT_FRACTION` of the items."""
    clades = upgma.find_clade_roots(_select_family_merges(upgma))
    if isinstance(matrix, SparseDissimilarityMatrix):
        groups = matrix.find_components(clades[matrix.unique_items.items])[matrix.unique_indices]
    else:
        assert matrix.related is not None
        _connect_related(matrix.related, clades, groups := np.arange(len(matrix)))
    logger.info(
        "clusters are families: UPGMA on score dissimilarity, merged while mean similarity >= 0.01 and >= 1/6 of "
        "the within-group similarity, then split into connected components of related pairs"
    )
    in_largest = groups == np.bincount(groups).argmax()
    unique_items = matrix.unique_items.items[in_largest[matrix.unique_items.items]]
    decisions: dict[str, object] = {"criterion": "families"}
    if in_largest.sum() >= DOMINANT_FRACTION * len(matrix) and len(unique_items) >= 3:
        subclusters = upgma.cut(select_best_cut(matrix, upgma, unique_items, threads)).labels[in_largest]
        groups[in_largest] = len(matrix) + subclusters
        decisions |= {"split_family_size": int(in_largest.sum()), "split_family_clusters": len(set(subclusters))}
        logger.info(
            "one family holds %.0f%% of the input: split in %d at its best silhouette",
            100 * in_largest.mean(),
            len(set(subclusters)),
        )
    return build_medoid_clustering(matrix, groups, threads=threads).record_decisions(**decisions)
