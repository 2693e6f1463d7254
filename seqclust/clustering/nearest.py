"""Sequential nearest-neighbour clustering (Lu and Fu 1978)."""

import numpy as np
from numpy.typing import ArrayLike

from seqclust.errors import UsageError
from seqclust.model.clustering import Clustering, round_threshold, validate_cut, validate_k
from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.log import logger

_ITEMS_PER_TILE = 64


def validate_nearest_options(k: int | None, threshold: float | None, max_singletons: float | None) -> None:
    validate_cut(k, threshold)
    if max_singletons is not None and (k is not None or not 0 <= max_singletons <= 1):
        raise UsageError("max-singletons must be a fraction from 0 to 1, and cannot be combined with k")
    if k is None and threshold is None and max_singletons is None:
        raise UsageError("the nearest method needs a threshold, max-singletons or k")


@document_options
def nearest_neighbor_clusters(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    threshold: float | None = None,
    *,
    k: int | None = None,
    max_singletons: float | None = None,
    threads: int | None = None,
) -> Clustering:
    """Cluster by the sequential nearest-neighbour rule (Lu and Fu 1978, IEEE Trans. Syst. Man Cybern. 8:381).

    Items are processed in content order. Each joins the cluster of its nearest earlier item if that is within
    `threshold`, and otherwise becomes the representative of a new cluster.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    threshold : float, optional
        The maximum dissimilarity to the nearest earlier item.
    k : int, optional
        The number of clusters, instead of `threshold`.
    max_singletons : float, optional
        The maximum fraction of the items that are singletons. The threshold is increased until this holds.
    {options}

    Returns
    -------
    Clustering
        The clusters.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix, or `k` exceeds the number of distinct items.
    UsageError
        If none of `threshold`, `k` and `max_singletons` is given, or `k` is combined with another.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.nearest_neighbor_clusters([1, 2, 9, 1, 8, 7], 1.5).members()
    [['0', '1', '2'], ['3']]
    """
    validate_nearest_options(k, threshold, max_singletons)
    matrix = as_matrix(dissimilarities)
    items, multiplicities = matrix.unique_items

    def find_nearest_predecessors(start: int) -> tuple[np.ndarray, np.ndarray]:
        tile = np.arange(start, min(start + _ITEMS_PER_TILE, len(items)))
        rows = matrix.get_rows(items[tile])[:, items[: tile[-1] + 1]]
        rows[tile[:, None] <= np.arange(rows.shape[1])] = np.inf
        return rows.argmin(axis=1), rows.min(axis=1)

    if isinstance(matrix, SparseDissimilarityMatrix):
        fill_value = matrix.sparse.fill_value
        values, unique_indices = matrix.map_rows(
            lambda rows: rows.find_nearest((rows.columns < rows.rows) & (rows.values < fill_value)), threads
        )
        neighbor, distance = (
            unique_indices.clip(0).astype(np.int64),
            np.append(np.inf, values[1:].clip(0, fill_value)).astype("f"),
        )
    else:
        tile_results = map_tiles(find_nearest_predecessors, range(0, len(items), _ITEMS_PER_TILE), threads)
        neighbor, distance = map(np.concatenate, zip(*tile_results, strict=True))
    decisions = {}
    if k is not None:
        validate_k(k, len(items))
        representatives = np.argsort(-distance, kind="stable")[:k]
    else:
        limit = round_threshold(threshold or 0)
        if max_singletons is not None:
            join_thresholds = np.where(multiplicities > 1, 0, distance)
            np.minimum.at(join_thresholds, neighbor, distance)
            max_singleton_count = int(max_singletons * len(matrix))
            limit = max(
                [
                    limit,
                    *np.sort(join_thresholds[np.isfinite(join_thresholds)])[::-1][
                        max_singleton_count : max_singleton_count + 1
                    ],
                ]
            )
            logger.info("threshold %g leaves at most %d singletons", limit, max_singleton_count)
            decisions = {"criterion": "max singletons", "threshold": float(limit)}
        representatives = np.flatnonzero(distance > limit)
    neighbor[representatives] = representatives
    while (neighbor[neighbor] != neighbor).any():
        neighbor = neighbor[neighbor]
    result = Clustering.from_representatives(matrix.ids, items[neighbor][matrix.unique_indices], matrix.unique_indices)
    return result.record_decisions(**decisions)
