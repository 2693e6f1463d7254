"""k-nearest-neighbour search among reference points, which counts all ties at the k-th distance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqclust.distances.metrics import Metric
from seqclust.model.arrays import as_read_only
from seqclust.model.choices import TOTAL_NORMALIZED_METRICS
from seqclust.model.table import Table
from seqclust.numeric.blocks import NORM_L2_SQUARED, compute_squared_distance
from seqclust.numeric.parallel import BLOCK_SIZE, limit_blas_threads, map_row_tiles
from seqclust.runtime.compiler.jit import inline, kernel

_MAX_INDEXED_COLUMNS = 8
_MIN_INDEXED_POINTS = 4096
_MIN_COST_FOR_MATMUL = 1e7
_REFERENCES_PER_CHUNK = 1024
_BOUNDS_PER_BATCH = 64  # bounds tested in one vectorised loop
_VELTKAMP_FACTOR = 2.0**17 + 1  # rounds to 36 bits (Veltkamp), so that 0.3 - 0.2 ties with 0.2 - 0.1
_ROUNDING_FACTOR = 1 + 1e-9


class NearestNeighbors(NamedTuple):
    """For each query point, the ascending reduced `distances` of its neighbours, and their `codes`.

    `ties` counts, by code, the additional references at the k-th distance. Its last column is their total.
    """

    distances: np.ndarray
    codes: np.ndarray
    ties: np.ndarray

    @classmethod
    def create_empty(cls, row_count: int, neighbor_count: int, code_count: int) -> "NearestNeighbors":
        ties = np.zeros((row_count, code_count + 1), np.int32)
        return cls(np.full((row_count, neighbor_count), np.inf), np.zeros((row_count, neighbor_count), np.int64), ties)

    def select_rows(self, rows: slice | np.ndarray) -> "NearestNeighbors":
        return NearestNeighbors(self.distances[rows], self.codes[rows], self.ties[rows])

    def insert_candidates(self, distances: np.ndarray, codes: np.ndarray) -> None:
        """Insert candidate neighbours. `codes` has one value for each column of `distances`, or for each cell."""
        _insert_candidates(np.ascontiguousarray(distances, np.float64), as_read_only(np.atleast_2d(codes)), self)


@inline
def _insert_candidate(distance: float, code: int, i: int, neighbors: NearestNeighbors) -> None:
    distances, codes, ties = neighbors.distances, neighbors.codes, neighbors.ties
    distance, last = distance * _VELTKAMP_FACTOR - (distance * _VELTKAMP_FACTOR - distance), distances.shape[1] - 1
    max_distance, evicted_code, index = distances[i, last], code, last
    if distance > max_distance:
        return
    if distance < max_distance:
        evicted_code = codes[i, last]
        while index and distances[i, index - 1] > distance:
            distances[i, index], codes[i, index] = distances[i, index - 1], codes[i, index - 1]
            index -= 1
        distances[i, index], codes[i, index] = distance, code
    if distances[i, last] == max_distance:
        ties[i, evicted_code] += 1
        ties[i, -1] += 1
    elif ties[i, -1]:
        for column in range(ties.shape[1]):
            ties[i, column] = 0


@kernel
def _insert_candidates(distances: np.ndarray, codes: np.ndarray, neighbors: NearestNeighbors) -> None:
    for i in range(len(distances)):
        radius, candidate_count = neighbors.distances[i, -1] * _ROUNDING_FACTOR, 0
        for j in range(distances.shape[1]):  # vectorised test, since most rows have no candidate
            candidate_count += distances[i, j] <= radius
        for j in range(distances.shape[1] if candidate_count else 0):
            if distances[i, j] <= radius:
                _insert_candidate(distances[i, j], codes[min(i, len(codes) - 1), j], i, neighbors)
                radius = neighbors.distances[i, -1] * _ROUNDING_FACTOR


@kernel
def _insert_bounded_candidates(
    bounds: np.ndarray,
    scale: float,
    points: np.ndarray,
    references: np.ndarray,
    codes: np.ndarray,
    neighbors: NearestNeighbors,
) -> None:
    """Insert the references whose lower bound is within the k-th distance, computing exact distances only for those.

    `bounds` holds lower bounds on the squared distances times `scale`.
    """
    for i in range(len(bounds)):
        radius = np.float32(neighbors.distances[i, -1] * scale)
        for batch in range(bounds.shape[1] // _BOUNDS_PER_BATCH):
            has_candidate = False
            for j in range(_BOUNDS_PER_BATCH):
                has_candidate |= not bounds[i, batch * _BOUNDS_PER_BATCH + j] > radius
            for j in range(
                batch * _BOUNDS_PER_BATCH, min((batch + 1) * _BOUNDS_PER_BATCH, len(references)) if has_candidate else 0
            ):
                if not bounds[i, j] > radius:
                    _insert_candidate(compute_squared_distance(points, i, references, j), codes[j], i, neighbors)
                    radius = np.float32(neighbors.distances[i, -1] * scale)


NeighborSearch = Callable[[np.ndarray, NearestNeighbors], None]


def _build_brute_force_search(references: np.ndarray, codes: np.ndarray, metric: Metric) -> NeighborSearch:
    def search_points(points: np.ndarray, neighbors: NearestNeighbors) -> None:
        for index in range(0, len(references), BLOCK_SIZE):
            neighbors.insert_candidates(
                metric.compute_reduced_distances(points, references[index : index + BLOCK_SIZE]),
                codes[index : index + BLOCK_SIZE],
            )

    return search_points


def _build_matmul_search(references: np.ndarray, codes: np.ndarray) -> NeighborSearch:
    """Return a search that prunes by |a|² + |b|² - 2a·b in float32, minus its maximum rounding error."""
    column_count, center = references.shape[1], references.mean(axis=0)
    scale, safety_factor = abs(references - center).max() or 1.0, 1 - (column_count + 8) * 2.0**-22

    def augment_points(points: np.ndarray, norm_column: int) -> np.ndarray:
        rows = np.ones((len(points), column_count + 2), np.float32)
        rows[:, :column_count] = shifted = (points - center) / scale
        rows[:, norm_column] = safety_factor * np.einsum("ij,ij->i", shifted, shifted) - 1e-30
        return rows

    right = np.pad(augment_points(references, -1), ((0, -len(references) % _BOUNDS_PER_BATCH), (0, 0)))
    right[:, :column_count] *= -2

    def search_points(points: np.ndarray, neighbors: NearestNeighbors) -> None:
        with np.errstate(all="ignore"):  # a point that overflows float32 is compared with all references
            left = augment_points(points, -2)
            left[~np.isfinite(left[:, -2])] = np.nan
            for chunk in (
                slice(start, start + _REFERENCES_PER_CHUNK)
                for start in range(0, len(references), _REFERENCES_PER_CHUNK)
            ):
                _insert_bounded_candidates(
                    left @ right[chunk].T, scale**-2, points, references[chunk], codes[chunk], neighbors
                )

    return search_points


def _build_kdtree_search(references: np.ndarray, codes: np.ndarray, metric: Metric) -> NeighborSearch:
    """Return a search that queries a k-d tree for increasing numbers of neighbours, until all ties are included."""
    from scipy.spatial import KDTree

    tree = KDTree(references)

    def search_points(points: np.ndarray, neighbors: NearestNeighbors) -> None:
        pending, query_count = np.arange(len(points)), neighbors.distances.shape[1] + 1
        while len(pending):
            distances, nearest = tree.query(
                points[pending], range(1, min(query_count, len(references)) + 1), p=metric.minkowski_order
            )
            distances **= 2 if metric.norm_kind == NORM_L2_SQUARED else 1
            is_done = (distances[:, -1] > distances[:, neighbors.distances.shape[1] - 1] * _ROUNDING_FACTOR) | (
                query_count >= len(references)
            )
            (resolved := neighbors.select_rows(pending[is_done])).insert_candidates(
                distances[is_done], codes[nearest[is_done]]
            )
            for destination, source in zip(neighbors, resolved, strict=True):
                destination[pending[is_done]] = source
            pending, query_count = pending[~is_done], 4 * query_count

    return search_points


def find_nearest_neighbors(
    points: np.ndarray,
    references: np.ndarray,
    codes: np.ndarray,
    neighbor_count: int,
    metric: Metric,
    threads: int | None,
) -> NearestNeighbors:
    """Find the `neighbor_count` nearest `references` of each of `points`, both transformed by `metric`.

    `codes` labels the references, of which there must be at least `neighbor_count`.
    """
    points, references, codes = as_read_only(points), as_read_only(references), as_read_only(codes)
    unique_indices: slice | np.ndarray = slice(None)
    cost = references.size
    if (
        references.shape[1] <= _MAX_INDEXED_COLUMNS
        and len(references) >= _MIN_INDEXED_POINTS
        and metric.name not in TOTAL_NORMALIZED_METRICS
    ):
        unique_indices = Table(
            points
        ).unique_indices  # querying every duplicate among its ties would take quadratic time
        points, search_points, cost = (
            points[np.unique(unique_indices, return_index=True)[1]],
            _build_kdtree_search(references, codes, metric),
            2048,
        )
    elif metric.norm_kind == NORM_L2_SQUARED and len(points) * references.size > _MIN_COST_FOR_MATMUL:
        search_points = _build_matmul_search(references, codes)
    else:
        search_points = _build_brute_force_search(references, codes, metric)
    neighbors = NearestNeighbors.create_empty(len(points), neighbor_count, int(codes.max()) + 1)
    with limit_blas_threads(1):
        map_row_tiles(lambda rows: search_points(points[rows], neighbors.select_rows(rows)), len(points), cost, threads)
    return neighbors.select_rows(unique_indices)
