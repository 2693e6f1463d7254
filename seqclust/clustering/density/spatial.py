"""DBSCAN and single link on the rows of a table, through a spatial index and without a matrix."""

import numpy as np

from seqclust.clustering.density.kdtree_dbscan import find_density_clusters
from seqclust.clustering.points import Points
from seqclust.distances.metrics import Metric
from seqclust.distances.nearest_neighbors import find_nearest_neighbors
from seqclust.model.clustering import Clustering, round_threshold, validate_k
from seqclust.model.disjoint_sets import union_pairs
from seqclust.model.tree import Tree
from seqclust.numeric.boruvka import find_spanning_edges
from seqclust.numeric.kdtree import build_kdtree


class MetricSpace:
    """Points under a metric. Distances are compared as float32, so results equal those from the matrix."""

    def __init__(self, points: Points, metric: str, threads: int | None) -> None:
        self.points, self.metric, self.threads = points, Metric.fit(metric, points.table), threads
        self.values = self.metric.transform_table(points.table).take(points.table.order, axis=0)

    def compute_core_distances(self, min_points: int) -> np.ndarray:
        """Return the minimum radius at which each point is a core."""
        values, neighbor_count = self.values, min(min_points, len(self.values))
        neighbors = find_nearest_neighbors(
            values, values, np.zeros(len(values), np.int64), neighbor_count, self.metric, self.threads
        )
        return (np.sqrt(neighbors.distances[:, -1]) if self.metric.needs_sqrt else neighbors.distances[:, -1]).astype(
            np.float32
        )

    def run_dbscan(self, radius: float, min_points: int) -> Clustering:
        rounded = round_threshold(radius)
        search_radius = float(rounded) + float(np.spacing(rounded)) / 2
        tree = build_kdtree(self.values, self.metric.norm_kind)
        groups, is_core = find_density_clusters(
            tree, search_radius**2 if self.metric.needs_sqrt else search_radius, min_points, self.threads
        )
        return self.points.build_clustering(groups, columns={"core": is_core.astype(np.int64)})[0]

    def _find_spanning_edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the minimum spanning tree as pairs of unique indices and their distances."""
        table = self.points.table
        unique_points = self.values[np.diff(table.unique_indices[table.order], prepend=-1) != 0]
        return find_spanning_edges(
            build_kdtree(unique_points, self.metric.norm_kind), self.metric.needs_sqrt, self.threads
        )

    def build_single_link_tree(self) -> Tree:
        return Tree.from_merges(self.points.table.ids, self.points.table.unique_indices, *self._find_spanning_edges())

    def cut_single_link(self, k: int | None, threshold: float | None) -> Clustering:
        """Return the cut of the single-linkage tree at `k` or `threshold`, without building the tree."""
        table, parents = self.points.table, np.arange(self.points.unique_count)
        validate_k(k or 1, len(parents))
        pairs, lengths = self._find_spanning_edges()
        retained_pairs = pairs[: len(parents) - int(k)] if k else pairs[lengths <= round_threshold(threshold or 0)]
        union_pairs(parents, *retained_pairs.T.copy())
        return self.points.build_clustering(
            np.unique(parents, return_inverse=True)[1][table.unique_indices[table.order]]
        )[0]
