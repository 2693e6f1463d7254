"""The scores of one clustering, from its data and from reference labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from seqclust.distances.separation import (
    Separation,
    compute_centroid_indices,
    compute_point_separation,
    compute_separation,
)
from seqclust.evaluation.reference_labels import score_against_labels
from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.ids.rules import compute_content_order
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.table import Table
from seqclust.runtime.log import logger

MAX_COMPARED_ROWS = 20_000  # of a table, since the time is quadratic in their number


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The scores of one clustering. A score is None without the data or labels it needs, and NaN where undefined.

    Attributes
    ----------
    items, clusters, noise : int
        The numbers of items, of clusters, and of items in no cluster.
    silhouette : float or None
        The mean silhouette width (Rousseeuw 1987).
    dunn : float or None
        The smallest distance between two clusters, divided by the largest cluster diameter. It is NaN, like the
        diameters, for a table with more than 20,000 clustered rows.
    davies_bouldin, calinski_harabasz : float or None
        The Davies-Bouldin and Calinski-Harabasz indices of a Euclidean table.
    labelled : int or None
        The number of items that have a reference label.
    ari, nmi, purity : float or None
        The adjusted Rand index, normalised mutual information and purity against the reference labels.
    silhouettes : numpy.ndarray or None
        The silhouette width of each item.
    per_cluster : mapping of str to numpy.ndarray
        Columns with one value for each cluster.
    """

    items: int
    clusters: int
    noise: int
    silhouette: float | None = None
    dunn: float | None = None
    davies_bouldin: float | None = None
    calinski_harabasz: float | None = None
    labelled: int | None = None
    ari: float | None = None
    nmi: float | None = None
    purity: float | None = None
    silhouettes: np.ndarray | None = field(default=None, repr=False)
    per_cluster: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)


def add_label_scores(evaluation: Evaluation, clustering: Clustering, reference_labels: Sequence[Any]) -> Evaluation:
    """Return `evaluation` with the agreement between `clustering` and the label of each item, or None."""
    scores, columns = score_against_labels(clustering, reference_labels)
    return replace(evaluation, per_cluster={**evaluation.per_cluster, **columns}, **scores)


def add_internal_scores(
    evaluation: Evaluation,
    clustering: Clustering,
    data: Table | DissimilarityMatrix,
    indices: np.ndarray,
    metric: str,
    seed: int,
    threads: int | None,
) -> Evaluation:
    """Return `evaluation` with the internal scores of `data`, whose items have these `indices` in `clustering`."""
    labels, items = clustering.labels[indices], compute_content_order(data.unique_indices, data.ids)
    items = items[labels[items] != NOISE]
    if isinstance(data, Table) and metric == "euclidean":
        davies_bouldin, calinski_harabasz = (
            compute_centroid_indices(data.values[items], labels[items]) if clustering.k > 1 else (math.nan, math.nan)
        )
        evaluation = replace(evaluation, davies_bouldin=davies_bouldin, calinski_harabasz=calinski_harabasz)
    is_sampled = isinstance(data, Table) and len(items) > MAX_COMPARED_ROWS
    if isinstance(data, Table) and len(data) > MAX_COMPARED_ROWS:
        items = np.random.default_rng(seed).permutation(items)[:MAX_COMPARED_ROWS]
    if is_sampled:
        logger.info(
            "silhouettes are computed on a sample of %s rows; Dunn's index and diameters are undefined",
            f"{len(items):,}",
        )
    silhouette, dunn, silhouettes = math.nan, math.nan, np.full(len(labels), np.nan)
    cluster_silhouettes, diameters = np.full((2, clustering.k), np.nan)
    if len(sampled_clusters := np.unique(labels[items])) > 1:
        result = _compute_separation(data, metric, items, labels[items], threads)
        silhouette = float(result.silhouettes.mean())
        silhouettes[indices[items]] = result.silhouettes
        sums, sizes = (np.bincount(labels[items], weights)[sampled_clusters] for weights in (result.silhouettes, None))
        cluster_silhouettes[sampled_clusters] = sums / sizes
        if not is_sampled:  # a sample overestimates the minimum distance and underestimates the maximum
            dunn = result.dunn
            np.fmax.at(diameters, labels[items], result.farthest)
    columns = {**evaluation.per_cluster, "silhouette": cluster_silhouettes, "diameter": diameters}
    return replace(evaluation, silhouette=silhouette, dunn=dunn, silhouettes=silhouettes, per_cluster=columns)


def _compute_separation(
    data: Table | DissimilarityMatrix, metric_name: str, items: np.ndarray, labels: np.ndarray, threads: int | None
) -> Separation:
    if isinstance(data, DissimilarityMatrix):
        return compute_separation(data, items, labels, threads)
    from seqclust.distances.metrics import Metric

    metric = Metric.fit(metric_name, data)
    return compute_point_separation(metric.transform_table(data)[items], metric.compute_distances, labels, threads)
