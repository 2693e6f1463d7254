"""The expectation step for weighted Gaussians: posteriors, log-likelihood and sufficient statistics in one pass."""

import math
from typing import NamedTuple

import numpy as np

from seqclust.model.arrays import as_read_only
from seqclust.numeric.blocks import load_block
from seqclust.numeric.parallel import BLOCK_SIZE, map_row_tiles
from seqclust.runtime.compiler.jit import as_unsigned, inline, inline_fastmath, kernel

_MIN_LOG_RATIO = -36.0  # a posterior with a lower log ratio is below float64 precision


class Gaussians(NamedTuple):
    """``factors[c]`` whitens component c: lower triangular, or one row that holds a diagonal.

    `offsets` are the log densities at the means, weights included.
    """

    means: np.ndarray
    factors: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_covariances(cls, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> "Gaussians":
        """Build the components from `covariances`, which has a matrix or a row of variances for each."""
        if covariances.ndim == 2:
            factors = (diagonals := covariances**-0.5)[:, None]
        else:
            factors = np.linalg.inv(np.linalg.cholesky(covariances))
            diagonals = factors.diagonal(axis1=1, axis2=2)
        with np.errstate(divide="ignore"):
            offsets = np.log(weights) + np.log(diagonals).sum(axis=1) - means.shape[1] / 2 * math.log(2 * math.pi)
        return cls(means, factors, offsets)


class Moments(NamedTuple):
    """Posterior-weighted sums about each component's mean. `products` is shaped like the factors."""

    log_likelihood: float
    sizes: np.ndarray
    sums: np.ndarray
    products: np.ndarray


@inline
def _center_block(block: np.ndarray, size: int, means: np.ndarray, component: int, centered: np.ndarray) -> None:
    for j in range(len(block)):
        mean = means[component, j]
        for b in range(size):
            centered[j, b] = block[j, b] - mean


@inline_fastmath
def _add_log_density(
    centered: np.ndarray, size: int, factors: np.ndarray, c: int, z: np.ndarray, log_densities: np.ndarray
) -> None:
    for i in range(len(centered)):
        diagonal_factor = factors[c, i if factors.shape[1] > 1 else 0, i]
        for b in range(size):
            z[b] = diagonal_factor * centered[i, b]
        if factors.shape[1] > 1:
            for pair in range(i // 2):
                j0, j1 = as_unsigned(2 * pair), as_unsigned(2 * pair + 1)
                f, g = factors[c, i, j0], factors[c, i, j1]
                for b in range(size):
                    z[b] += f * centered[j0, b] + g * centered[j1, b]
            if i % 2:
                f = factors[c, i, i - 1]
                for b in range(size):
                    z[b] += f * centered[as_unsigned(i - 1), b]
        for b in range(size):
            log_densities[c, b] -= 0.5 * z[b] * z[b]


@inline_fastmath
def _add_moments(
    centered: np.ndarray, size: int, responsibilities: np.ndarray, c: int, z: np.ndarray, moments: Moments
) -> None:
    total = 0.0
    for b in range(size):
        total += responsibilities[c, b]
    moments.sizes[c] += total
    is_full = moments.products.shape[1] > 1
    for i in range(len(centered)):
        total = 0.0
        for b in range(size):
            z[b] = responsibilities[c, b] * centered[i, b]
            total += z[b]
        moments.sums[c, i] += total
        for j in range(0 if is_full else i, i + 1):
            total = 0.0
            for b in range(size):
                total += z[b] * centered[as_unsigned(j), b]
            moments.products[c, i if is_full else 0, j] += total


@kernel
def _run_expectation_step(points: np.ndarray, model: Gaussians, posteriors: np.ndarray, moments: Moments) -> float:
    """Return the log-likelihood. Fill `posteriors` if it has rows, and otherwise accumulate `moments`."""
    k, column_count = model.means.shape
    block, centered, responsibilities = (
        np.empty((column_count, BLOCK_SIZE)),
        np.empty((column_count, BLOCK_SIZE)),
        np.empty((k, BLOCK_SIZE)),
    )
    z, max_logs, totals, active_indices = (
        np.empty(BLOCK_SIZE),
        np.empty(BLOCK_SIZE),
        np.empty(BLOCK_SIZE),
        np.empty(BLOCK_SIZE, np.int64),
    )
    log_likelihood = 0.0
    for start in range(0, len(points), BLOCK_SIZE):
        size = load_block(points, start, block)
        max_logs[:], totals[:] = -np.inf, 0
        for c in range(k):
            responsibilities[c, :] = model.offsets[c]
            _center_block(block, size, model.means, c, centered)
            _add_log_density(centered, size, model.factors, c, z, responsibilities)
            for b in range(size):
                max_logs[b] = max(max_logs[b], responsibilities[c, b])
        for c in range(k):
            active_count = 0
            for b in range(size):  # branchless selection of the non-negligible posteriors
                z[b], active_indices[as_unsigned(active_count)] = responsibilities[c, b] - max_logs[b], b
                responsibilities[c, b] = 0
                active_count += z[b] > _MIN_LOG_RATIO
            for index in range(active_count):
                b = as_unsigned(active_indices[index])
                responsibilities[c, b] = math.exp(z[b])
                totals[b] += responsibilities[c, b]
        for b in range(size):
            log_likelihood += max_logs[b] + math.log(totals[b])
            totals[b] = 1 / totals[b]
        for c in range(k):
            if len(posteriors):
                for b in range(size):
                    posteriors[start + b, c] = responsibilities[c, b] * totals[b]
                continue
            active_count = 0
            for b in range(size):
                active_indices[as_unsigned(active_count)] = b
                active_count += responsibilities[c, b] > 0
            if 3 * active_count > size:
                active_count = size
                _center_block(block, size, model.means, c, centered)
                for b in range(size):
                    responsibilities[c, b] *= totals[b]
            else:  # compact the points with non-zero responsibility
                for index in range(active_count):
                    b = as_unsigned(active_indices[index])
                    responsibilities[c, index] = responsibilities[c, b] * totals[b]
                    for j in range(column_count):
                        centered[j, index] = block[j, b] - model.means[c, j]
            _add_moments(centered, active_count, responsibilities, c, z, moments)
    return log_likelihood


def _run_expectation_tiles(
    points: np.ndarray, model: Gaussians, posteriors: np.ndarray, threads: int | None
) -> Moments:
    points, model = as_read_only(points), Gaussians(*map(as_read_only, model))

    def process_rows(rows: slice) -> Moments:
        moments = Moments(0.0, *(np.zeros(array.shape) for array in (model.offsets, model.means, model.factors)))
        return moments._replace(log_likelihood=_run_expectation_step(points[rows], model, posteriors[rows], moments))

    cost = min(model.factors.size + 16 * len(model.means), 512)  # long tiles, since each holds its own moments
    return Moments._make(map(sum, zip(*map_row_tiles(process_rows, len(points), cost, threads), strict=True)))


def compute_moments(points: np.ndarray, model: Gaussians, threads: int | None) -> Moments:
    return _run_expectation_tiles(points, model, np.empty((0, 0)), threads)


def compute_posteriors(points: np.ndarray, model: Gaussians, threads: int | None) -> tuple[np.ndarray, float]:
    """Return the posterior probabilities, with one row for each point, and the total log-likelihood."""
    posteriors = np.empty((len(points), len(model.means)))
    return posteriors, _run_expectation_tiles(points, model, posteriors, threads).log_likelihood
