"""Non-metric multidimensional scaling (Kruskal 1964)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from seqclust.errors import DataError, require_positive
from seqclust.model.arrays import concatenate_ranges
from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix, count_pairs
from seqclust.model.ordination import Ordination
from seqclust.numeric.eigen import compute_axis_signs
from seqclust.numeric.parallel import limit_blas_threads, map_restarts
from seqclust.ordination.classical_scaling import compute_principal_coordinates, condense_in_content_order
from seqclust.runtime.compiler.jit import as_unsigned, inline_fastmath, kernel
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory, resolve_thread_count

_RESTART_PAIR_BUDGET = 1_000_000
_MAX_STARTS = 40
_MAX_INSERTION_SORT_LENGTH = 200


@kernel
def _fill_distances(points: np.ndarray, distances: np.ndarray) -> None:
    """Write the condensed Euclidean distances of `points`, which has one row for each axis, to `distances`."""
    item_count, offset = points.shape[1], 0
    for i in range(item_count - 1):
        row = distances[offset : offset + item_count - i - 1]
        row[:] = 0
        for axis in range(len(points)):
            coordinate, other_coordinates = points[axis, i], points[axis, i + 1 :]
            for j in range(len(row)):
                row[j] += (other_coordinates[j] - coordinate) ** 2
        for j in range(len(row)):
            row[j] = math.sqrt(row[j])
        offset += len(row)


@kernel
def _fit_isotonic(
    distances: np.ndarray, order: np.ndarray, sums: np.ndarray, sizes: np.ndarray, fitted: np.ndarray
) -> tuple[float, float]:
    """Fit an isotonic regression along `order`, and return the sums of squares of `fitted` and of `distances`.

    The method is pool-adjacent-violators. The current pool stays in registers, and is pushed on the stack only when the
    next value exceeds its mean.
    """
    ranked, stack_size, index, squares = fitted, 0, 0, 0.0
    for rank in range(len(order)):
        ranked[rank] = distances[as_unsigned(order[rank])]
        squares += ranked[rank] ** 2
    while index < len(order):
        total, size = ranked[as_unsigned(index)], 1.0
        index += 1
        while True:
            while index < len(order) and ranked[as_unsigned(index)] * size <= total:
                total, size, index = total + ranked[as_unsigned(index)], size + 1, index + 1
            if stack_size == 0 or sums[as_unsigned(stack_size - 1)] * size < total * sizes[as_unsigned(stack_size - 1)]:
                break
            stack_size -= 1
            total, size = total + sums[as_unsigned(stack_size)], size + sizes[as_unsigned(stack_size)]
        sums[as_unsigned(stack_size)], sizes[as_unsigned(stack_size)] = total, size
        stack_size += 1
    index, explained = 0, 0.0
    for pool in range(stack_size):
        mean = sums[pool] / sizes[pool]
        explained += mean * sums[pool]
        for rank in range(index, index + int(sizes[pool])):
            fitted[as_unsigned(order[as_unsigned(rank)])] = mean
        index += int(sizes[pool])
    return explained, squares


@inline_fastmath
def _add_point_gradient(points: np.ndarray, i: int, coefficients: np.ndarray, gradient: np.ndarray) -> None:
    for axis in range(len(points)):
        coordinate, total = points[axis, i], 0.0
        for j in range(points.shape[1] - i - 1):
            term = coefficients[j] * (coordinate - points[axis, as_unsigned(i + 1 + j)])
            gradient[axis, as_unsigned(i + 1 + j)] -= term
            total += term
        gradient[axis, i] += total


@kernel
def _add_gradient(
    points: np.ndarray, distances: np.ndarray, fitted: np.ndarray, explained_fraction: float, out: np.ndarray
) -> None:
    item_count, offset = points.shape[1], 0
    coefficients = np.empty(item_count)
    for i in range(item_count - 1):
        for j in range(item_count - i - 1):
            coefficients[j] = explained_fraction - fitted[as_unsigned(offset + j)] / (
                distances[as_unsigned(offset + j)] + 1e-30
            )
        _add_point_gradient(points, i, coefficients, out)
        offset += item_count - i - 1


@kernel
def _sort_runs(distances: np.ndarray, runs: np.ndarray, order: np.ndarray) -> None:
    """Sort each run of ties in `order` by distance. Insertion sort suits runs that are short and nearly sorted."""
    for run in range(len(runs)):
        start = runs[run, 0]
        for rank in range(start + 1, runs[run, 1]):
            pair, index = order[as_unsigned(rank)], rank
            while index > start and distances[order[as_unsigned(index - 1)]] > distances[pair]:
                order[as_unsigned(index)] = order[as_unsigned(index - 1)]
                index -= 1
            order[as_unsigned(index)] = pair


class _Stress:
    """Kruskal's squared stress-1 and its gradient. Tied dissimilarities may take any order (the primary approach)."""

    def __init__(self, sorted_pairs: np.ndarray, runs: np.ndarray, axes: int) -> None:
        """Allocate the workspace. Each row of `runs` holds the start and end of one run of ties in `sorted_pairs`."""
        is_long = (sizes := runs[:, 1] - runs[:, 0]) > _MAX_INSERTION_SORT_LENGTH
        self.order, self.short_runs, self.axes = sorted_pairs.copy(), runs[~is_long], axes
        self.tied = concatenate_ranges(runs[is_long, 0], sizes[is_long])
        self.tied_pairs, self.runs = sorted_pairs[self.tied], np.repeat(np.arange(is_long.sum()), sizes[is_long])
        self.distances, self.fitted, self.sums, self.sizes = np.empty((4, len(sorted_pairs)))

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        points = flat.reshape(self.axes, -1).copy()
        _fill_distances(points, self.distances)
        _sort_runs(self.distances, self.short_runs, self.order)
        if len(self.tied):
            lengths = self.distances[self.tied_pairs]
            self.order[self.tied] = self.tied_pairs[np.argsort(self.runs + lengths / (2 * lengths.max() + 1e-300))]
        explained, squares = _fit_isotonic(self.distances, self.order, self.sums, self.sizes, self.fitted)
        gradient = np.zeros_like(points)
        _add_gradient(points, self.distances, self.fitted, explained / squares, gradient)
        return max(1 - explained / squares, 0), gradient.ravel() * (2 / squares)


@document_options
def nmds(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    *,
    axes: int = 2,
    starts: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Ordination:
    """Compute a non-metric multidimensional scaling (Kruskal 1964, Psychometrika 29:115).

    The distances between the points approximate the rank order of the dissimilarities. The first start is `pcoa`, and
    the others are random perturbations of it.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    axes : int
        The number of axes.
    starts : int, optional
        The number of starts. The default ranges from 40 for up to about 200 items to 1 above 1,000.
    {options}

    Returns
    -------
    Ordination
        The points, rotated to their principal axes and scaled to the dissimilarities, with Kruskal's stress-1 as
        ``stress``.

    Raises
    ------
    DataError
        If the matrix is invalid, has fewer than ``axes + 2`` items, or is all 0.
    UsageError
        If `axes` or `starts` is below 1.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.nmds(sc.dissimilarity(sc.example_path("iris")), starts=1).scores.shape
    (150, 2)
    """
    from scipy.optimize import minimize

    require_positive(axes=axes, starts=starts)
    matrix = as_matrix(dissimilarities)
    if (item_count := len(matrix)) < axes + 2:
        raise DataError(f"NMDS on {axes} axes needs at least {axes + 2} items")
    pairs = count_pairs(item_count)
    starts = starts or int(np.clip(_RESTART_PAIR_BUDGET // pairs, 1, _MAX_STARTS))
    concurrent_starts = min(starts, resolve_thread_count(threads))
    require_memory(pairs * (40 + 40 * concurrent_starts), f"NMDS of {item_count:,} items", "use fewer items, or pcoa")
    condensed, order = condense_in_content_order(matrix, threads)
    sorted_pairs = np.sort(condensed.view(np.int32).astype(np.int64) << 32 | np.arange(pairs))  # faster than argsort
    bounds = np.flatnonzero(np.diff(sorted_pairs >> 32, prepend=-1, append=-1))
    runs, sorted_pairs = np.column_stack([bounds[:-1], bounds[1:]])[np.diff(bounds) > 1], sorted_pairs.astype(np.uint32)
    classical = compute_principal_coordinates(condensed, item_count, axes)[0]
    classical = np.pad(classical / classical[:, 0].std(), ((0, 0), (0, axes - classical.shape[1])))
    unique_indices = matrix.unique_indices[order]

    def minimize_stress(start_index: int) -> tuple[float, np.ndarray]:
        noise = np.random.default_rng([seed, start_index]).normal(size=(item_count, axes))[unique_indices]
        initial_points = classical + noise * (1e-4 if start_index == 0 else 0.5 if start_index % 2 else 4)
        optimizer_options = {"maxiter": 1000, "ftol": 1e-9, "gtol": 1e-9}
        stress = _Stress(sorted_pairs, runs, axes)
        result = minimize(
            stress,
            (initial_points / initial_points.std()).T.ravel(),
            jac=True,
            method="L-BFGS-B",
            options=optimizer_options,
        )
        return math.sqrt(result.fun), result.x.reshape(axes, -1).T

    with limit_blas_threads(1):
        stress, points = min(map_restarts(minimize_stress, starts, 30 * pairs, threads), key=lambda result: result[0])
    if stress < 1e-3:
        logger.warning("the stress is below 0.001, so the NMDS solution may be degenerate: compare with pcoa")
    points = points[np.searchsorted(unique_indices, unique_indices)]  # duplicates get identical coordinates
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    points *= compute_axis_signs(points) * math.sqrt(
        (condensed.astype(np.float64) ** 2).sum() / item_count / (points**2).sum()
    )
    variances = points.var(axis=0, ddof=1)
    return Ordination("nmds", matrix.ids, points[np.argsort(order)], variances, float(variances.sum()), stress=stress)
