"""Kohonen's self-organising map, trained in batches on a rectangular grid."""

import math
from dataclasses import dataclass

import numpy as np

from seqclust.clustering.points import FeatureEncoder, Points, extend_clustering
from seqclust.errors import DataError, UsageError, require_positive
from seqclust.model.clustering import Clustering
from seqclust.model.config.docstrings import document_options
from seqclust.numeric.blocks import compute_group_sums, compute_pairwise_norms, find_nearest_centers
from seqclust.numeric.eigen import compute_principal_axes, project_to_row_space
from seqclust.numeric.kmeans_search import find_best_solution
from seqclust.numeric.parallel import map_row_tiles
from seqclust.runtime.log import logger

_BATCHES_PER_EPOCH = 8
_MIN_BATCH_SIZE = 256
_DECAY_FACTOR = 0.8  # of the sums of earlier batches, at each step
_FINAL_RADIUS = 0.25


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SelfOrganizingMap(Clustering):
    """A trained self-organising map and its clusters.

    Attributes
    ----------
    codebook : numpy.ndarray
        The vector of each unit, indexed by grid row and column.
    u_matrix : numpy.ndarray
        The mean distance from each unit to its up to 8 adjacent units.
    unit_labels : numpy.ndarray
        The cluster of each unit.
    units : numpy.ndarray
        The grid row and column of each item's nearest unit.
    quantization_error : float
        The mean distance from an item to its nearest unit.
    topographic_error : float
        The fraction of the items whose two nearest units are not adjacent.
    features : FeatureEncoder
        The conversion of new items to the fitted coordinates.
    """

    codebook: np.ndarray
    u_matrix: np.ndarray
    unit_labels: np.ndarray
    units: np.ndarray
    quantization_error: float
    topographic_error: float
    features: FeatureEncoder

    @document_options
    def predict(self, data: object, *, threads: int | None = None) -> np.ndarray:
        """Assign each new item to the cluster of the nearest unit.

        Parameters
        ----------
        data : path, Table, DataFrame, array_like or sequences
            The new items, with the columns or alphabet of the fitted data.
        {options}

        Returns
        -------
        numpy.ndarray
            The cluster index of each item.
        """
        codebook = self.codebook.reshape(self.unit_labels.size, -1)
        nearest = find_nearest_centers(self.features.transform_input(data, threads).values, codebook, threads)[0]
        return self.unit_labels.ravel()[nearest]


def _initialize_codebook(values: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Return a codebook on a regular grid in the plane of the first two principal axes."""
    sample = values[:: max(1, len(values) // 1000)]
    mean = sample.mean(axis=0)
    squares, axes = compute_principal_axes(sample - mean, 2)
    plane = np.pad((axes * np.sqrt(squares / len(sample))).T, ((0, 2 - len(squares)), (0, 0)))
    plane = plane if grid[0] >= grid[1] else plane[::-1]
    grid_coordinates = np.stack(np.meshgrid(*(np.linspace(-1, 1, side) for side in grid), indexing="ij"), axis=-1)
    return mean + grid_coordinates.reshape(-1, 2) @ plane


def _train_codebook(
    values: np.ndarray, grid: tuple[int, int], epochs: int, seed: int, threads: int | None
) -> np.ndarray:
    if (projection := project_to_row_space(values)) is not None:
        return values.mean(axis=0) + _train_codebook(projection[0], grid, epochs, seed, threads) @ projection[1].T
    codebook, rng = _initialize_codebook(values, grid), np.random.default_rng(seed)
    batch_count = int(np.clip(len(values) // _MIN_BATCH_SIZE, 1, _BATCHES_PER_EPOCH))
    radii = iter(np.geomspace(max(max(grid) / 4, 1), _FINAL_RADIUS, epochs * batch_count))
    grid_squares = [np.subtract.outer(np.arange(side), np.arange(side)) ** 2 for side in grid]
    unit_sums = np.zeros((*grid, values.shape[1] + 1))  # decayed sum and count of each unit's points
    decay = _DECAY_FACTOR * (1 - 1 / batch_count)
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(len(values)), batch_count):
            batch, radius = values.take(rows, axis=0), next(radii)
            sums, sizes = compute_group_sums(batch, find_nearest_centers(batch, codebook, threads)[0], len(codebook))
            unit_sums = decay * unit_sums + np.column_stack([sums, sizes]).reshape(unit_sums.shape)
            row_kernel, column_kernel = (np.exp(-grid_square / (2 * radius**2)) for grid_square in grid_squares)
            smoothed = np.einsum("ab,bcj->acj", row_kernel, column_kernel @ unit_sums).reshape(len(codebook), -1)
            np.divide(smoothed[:, :-1], smoothed[:, -1:], out=codebook, where=smoothed[:, -1:] > 1e-12)
    return codebook


def _compute_u_matrix(codebook: np.ndarray) -> np.ndarray:
    rows, columns, _ = codebook.shape
    padded = np.pad(codebook, ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
    shifted_codebooks = [padded[i : i + rows, j : j + columns] for i in range(3) for j in range(3) if (i, j) != (1, 1)]
    return np.nanmean([np.linalg.norm(neighbors - codebook, axis=2) for neighbors in shifted_codebooks], axis=0)


def _compute_topographic_error(
    values: np.ndarray, codebook: np.ndarray, nearest: np.ndarray, column_count: int, threads: int | None
) -> float:
    def count_nonadjacent(rows: slice) -> int:
        squares = compute_pairwise_norms(values[rows], codebook)
        squares[np.arange(len(squares)), nearest[rows]] = np.inf
        steps = np.subtract(np.divmod(nearest[rows], column_count), np.divmod(squares.argmin(axis=1), column_count))
        return int((abs(steps).max(axis=0) > 1).sum())

    return sum(map_row_tiles(count_nonadjacent, len(values), codebook.size + 8 * len(codebook), threads)) / len(values)


def fit_som(
    points: Points, k: int | None, grid: tuple[int, int] | None, epochs: int | None, seed: int, threads: int | None
) -> SelfOrganizingMap:
    """Train a map, and cluster its units by k-means. Without `k`, each occupied unit is a cluster."""
    require_positive(epochs=epochs)
    values, k = points.values, None if k is None else points.validate_k(k)
    side = max(min(round(math.sqrt(5 * math.sqrt(len(values)))), 20), math.ceil(2 * math.sqrt(k or 1)))
    grid = grid or (side, side)
    if len(grid) != 2 or min(grid) < 1 or not 2 <= math.prod(grid) <= 1 << 16:
        raise UsageError(f"grid must be (rows, columns) with 2 to 65,536 units, not {grid}")
    codebook = _train_codebook(values, grid, epochs or int(np.clip(20_000 // len(values), 10, 60)), seed, threads)
    nearest, squares, _ = find_nearest_centers(values, codebook, threads)
    occupied_units, groups = np.unique(nearest, return_inverse=True)
    if k is not None:
        if k > len(occupied_units):
            raise DataError(f"only {len(occupied_units)} units are occupied, fewer than k={k}: use a larger grid")
        # Weight each unit by its item count, scaled down for a large table.
        multiplicities = -(-np.bincount(groups) * min(len(values), 5000) // len(values))
        labels = find_best_solution(
            np.repeat(codebook[occupied_units], multiplicities, axis=0), k, seed, threads
        ).labels
        groups = labels[np.cumsum(multiplicities) - 1][groups]
    heights, (rows, columns) = _compute_u_matrix(codebook.reshape(*grid, -1)), np.divmod(nearest, grid[1])
    unit_columns = {"unit_row": rows, "unit_column": columns, "u_height": heights[rows, columns]}
    clustering, _ = points.build_clustering(groups, columns=unit_columns)
    label_by_unit = np.zeros(len(codebook), np.int64)
    label_by_unit[points.restore_input_order(nearest)] = clustering.labels
    errors = float(np.sqrt(squares).mean()), _compute_topographic_error(values, codebook, nearest, grid[1], threads)
    logger.info("a %d by %d map: quantisation error %.4g, topographic error %.3g", *grid, *errors)
    return extend_clustering(
        clustering,
        SelfOrganizingMap,
        codebook=codebook.reshape(*grid, -1),
        u_matrix=heights,
        unit_labels=label_by_unit[
            occupied_units[find_nearest_centers(codebook, codebook[occupied_units], threads)[0]]
        ].reshape(grid),
        units=points.restore_input_order(np.column_stack([rows, columns])),
        quantization_error=errors[0],
        topographic_error=errors[1],
        features=points.features,
    )
