"""Trees and clusters of sequences whose dense and sparse matrices would both exceed the size limit."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from seqclust.align.jobs import Hits
from seqclust.clustering.choose_k import cluster_from_medoids
from seqclust.distances.all_pairs import AllPairs
from seqclust.distances.measures import Measure
from seqclust.model.clustering import Clustering, validate_k
from seqclust.model.ids.rules import compute_content_order
from seqclust.model.matrices.sparse import Edges
from seqclust.model.tree import Tree
from seqclust.report.html.page import MatrixSample
from seqclust.runtime.log import logger
from seqclust.trees.hierarchical.forest import compute_spanning_forest, merge_spanning_forests

MIN_SAMPLE_SIZE = 4000  # the number of distinct sequences from which medoids are selected
_SAMPLES_PER_MEDOID = 3
REPORT_SAMPLE_SIZE = 2000
_MAX_REPORTED_CLUSTERS = 500


def _reduce_to_forest(measure: Measure, fill_value: float, hits: Hits) -> Edges:
    return compute_spanning_forest(Edges(*measure.measure_hits(hits)[:3]), fill_value)


class MatrixFreeDistances:
    """The pairs of a set of sequences, each reduced as soon as it is aligned instead of being stored."""

    def __init__(self, pairs: AllPairs) -> None:
        self.pairs, self.ids, self.unique_indices = pairs, pairs.sequences.ids, pairs.unique_indices

    @cached_property
    def _spanning_edges(self) -> tuple[np.ndarray, np.ndarray]:
        logger.info("single link keeps only the spanning tree of the pairs, which gives the same tree as a matrix")
        pairs = self.pairs
        forests = pairs.align_tiles(pairs.job, partial(_reduce_to_forest, pairs.measure, pairs.fill_value))
        return merge_spanning_forests(forests, len(pairs.unique_items), pairs.fill_value)

    @cached_property
    def tree(self) -> Tree:
        """The single-linkage tree."""
        return Tree.from_merges(self.ids, self.unique_indices, *self._spanning_edges)

    def cut_single_link(self, k: int | None, threshold: float | None) -> Clustering:
        """Cut `tree`, and represent each cluster by the centre of its spanning tree."""
        validate_k(k or 1, len(self.pairs.unique_items))
        labels = self.tree.cut(k, threshold=threshold).labels
        logger.info("each cluster is represented by the member at the centre of its spanning tree")
        centroids = _find_tree_centroids(
            self._spanning_edges[0], labels[self.pairs.unique_items], np.bincount(self.unique_indices)
        )
        result = Clustering.from_representatives(
            self.ids, self.pairs.unique_items[centroids][labels], self.unique_indices
        )
        return result.record_decisions(representatives="spanning tree centres")

    def _shuffle_items(self, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(compute_content_order(self.unique_indices, self.ids))

    def cluster_by_sampled_medoids(self, k: int | None, seed: int) -> Clustering:
        """Run k-medoids on one large sample, as in CLARA, and assign every sequence to its nearest medoid.

        Duplicate sequences are sampled in proportion to their multiplicity.
        """
        validate_k(k or 1, len(self.pairs.unique_items))
        sample, sample_size = self._shuffle_items(seed), max(MIN_SAMPLE_SIZE, _SAMPLES_PER_MEDOID * int(k or 0))
        first_occurrences = np.sort(np.unique(self.unique_indices[sample], return_index=True)[1])
        sample = sample[: first_occurrences[sample_size] if sample_size < len(first_occurrences) else None]
        logger.info(
            "k-medoids chooses among a sample of %s sequences, then aligns all to its medoids", f"{len(sample):,}"
        )
        sample_clusters = cluster_from_medoids(self.pairs.compute_submatrix(sample), k, seed, self.pairs.job.threads)
        medoids = np.sort(self.unique_indices[sample[sample_clusters.representatives]])
        # Each key packs the bits of a distance above the medoid, so ties go to the first medoid in content order.
        nearest = np.full(
            len(self.pairs.unique_items), int(np.float32(self.pairs.fill_value).view(np.int32)) << 32 | medoids[0]
        )
        for unique_indices, others, values in self._iter_medoid_distances(medoids):
            np.minimum.at(nearest, unique_indices, abs(values).view(np.int32).astype(np.int64) << 32 | others)
        nearest[medoids] = medoids
        loss = float(((nearest >> 32).astype(np.int32).view(np.float32) * np.bincount(self.unique_indices)).sum())
        item_medoids = self.pairs.unique_items[nearest & 0xFFFFFFFF][self.unique_indices]
        result = Clustering.from_representatives(self.ids, item_medoids, self.unique_indices, loss=loss)
        return result.record_decisions(**sample_clusters.decisions, medoid_sample_size=len(sample))

    def _iter_medoid_distances(self, medoids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield tiles of (unique indices of non-medoids, medoids, their dissimilarities)."""
        pairs, is_medoid = self.pairs, np.isin(np.arange(len(self.pairs.unique_items)), medoids)
        for tile in pairs.align_tiles(pairs.job.select_pairs(~is_medoid, is_medoid), pairs.measure.measure_hits):
            yield tile.first, tile.second, tile.values
        for tile in pairs.align_tiles(pairs.job.select_pairs(is_medoid, ~is_medoid), pairs.measure.measure_hits):
            yield tile.second, tile.first, tile.values

    def draw_report_sample(self, clustering: Clustering, seed: int) -> MatrixSample:
        """Select the items of the report: the representatives of the largest clusters and a sample of their members."""
        sampled, representatives = self._shuffle_items(seed), clustering.representatives[:_MAX_REPORTED_CLUSTERS]
        sampled = sampled[(clustering.labels[sampled] < len(representatives)) & ~np.isin(sampled, representatives)]
        items = np.append(representatives, sampled[: REPORT_SAMPLE_SIZE - len(representatives)])
        return MatrixSample(items, self.pairs.compute_submatrix(items))


def _find_tree_centroids(edges: np.ndarray, labels: np.ndarray, multiplicities: np.ndarray) -> np.ndarray:
    """Return, for each label, the node of its subtree that minimises the total path length to the members.

    That is the deepest node with at least half of the subtree's weight below it, whatever the edge lengths are.
    """
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import breadth_first_order

    graph = coo_matrix((np.ones(len(edges)), edges.T), (len(labels), len(labels)))
    order, parents = (array.tolist() for array in breadth_first_order(graph, 0, directed=False))
    subtree_weights, node_labels = multiplicities.tolist(), labels.tolist()
    for node in order[:0:-1]:
        subtree_weights[parents[node]] += subtree_weights[node] * (node_labels[parents[node]] == node_labels[node])
    candidates = np.flatnonzero(2 * np.array(subtree_weights) >= np.bincount(labels, multiplicities)[labels])
    candidates = candidates[np.argsort(np.array(subtree_weights)[candidates], kind="stable")]
    return candidates[np.unique(labels[candidates], return_index=True)[1]]
