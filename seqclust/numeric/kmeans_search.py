"""The best k-means solution of several initialisations."""

import numpy as np

from seqclust.model.arrays import as_read_only
from seqclust.numeric.blocks import compute_group_means
from seqclust.numeric.eigen import project_to_row_space
from seqclust.numeric.lloyd import KMeansSolution, initialize_centers, relocate_centers, run_lloyd
from seqclust.numeric.parallel import map_restarts

# Iteration stops when the squared movement of the centres, in column variances, falls below these.
_SEARCH_TOLERANCE = 1e-4
_FINAL_TOLERANCE = 1e-6
_RESTART_COST_BUDGET = 2e7


def estimate_mean_variance(points: np.ndarray) -> float:
    return float(points[:: max(1, len(points) // 10_000)].var(axis=0).mean())


def find_best_solution(
    points: np.ndarray, k: int, seed: int, threads: int | None, starts: int | None = None, init: str = "k-means++"
) -> KMeansSolution:
    """Return the lowest-loss solution of `starts` runs. With k-means++, `relocate_centers` then refines it."""
    if (projection := project_to_row_space(points)) is not None:
        labels = find_best_solution(projection[0], k, seed, threads, starts, init).labels
        return run_lloyd(as_read_only(points), compute_group_means(points, labels, k), 0, threads)
    starts = starts or int(np.clip(_RESTART_COST_BUDGET // (points.size * k), 2, 24))
    variance, points = estimate_mean_variance(points), as_read_only(points)
    inner_threads = threads if starts == 1 or len(points) > 200_000 else 1

    def run_start(start_index: int) -> tuple[float, np.ndarray]:
        initial_centers = initialize_centers(points, k, init, np.random.default_rng([seed, start_index]))
        solution = run_lloyd(points, initial_centers, _SEARCH_TOLERANCE * variance, inner_threads)
        return solution.loss, solution.centers

    solutions = map_restarts(run_start, starts, points.size * k, threads if inner_threads == 1 else 1)
    _, centers = min(solutions, key=lambda solution: solution[0])
    if init == "k-means++":
        converged = run_lloyd(points, centers, _SEARCH_TOLERANCE * variance, threads)
        centers = relocate_centers(points, converged, _SEARCH_TOLERANCE * variance, threads).centers
    return run_lloyd(points, centers, _FINAL_TOLERANCE * variance, threads)
