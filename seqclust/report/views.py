"""Summaries of a matrix for plots, which use little memory at any matrix size."""

from typing import NamedTuple

import numpy as np

from seqclust.distances.separation import compute_separation
from seqclust.model.clustering import NOISE
from seqclust.model.ids.rules import compute_content_order
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.ordination import Ordination
from seqclust.runtime.execution.tiles import map_tiles

MAX_ITEMS = 1000  # in a heat map, and in a histogram of all pairs
MAX_LANDMARKS = 500
PAIR_SAMPLE_SIZE = 50_000
_MIN_HEATMAP_CLUSTERS = 40
_CELLS_PER_CHUNK = 30_000
_BIN_COUNT = 50


def extract_square_matrix(matrix: DissimilarityMatrix, items: np.ndarray) -> np.ndarray:
    """Return the dissimilarities among `items` as a square array."""
    square = np.empty((len(items), len(items)), np.float32)
    for rows in _split_rows(np.arange(len(items)), len(items)):
        square[rows] = matrix.get_values(items[rows, None], items)
    return square


def _split_rows(rows: np.ndarray, column_count: int) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) * column_count // _CELLS_PER_CHUNK)


def sample_evenly(items: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced elements of `items`."""
    return items[np.linspace(0, len(items) - 1, min(len(items), max_count)).round().astype(np.int64)]


def select_heatmap_items(order: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the items of a heat map, and its caption.

    Only the largest clusters are sampled, since a sample of thousands of small ones would show only the diagonal.
    """
    if len(order) <= MAX_ITEMS:
        return order, f"{len(order):,} items in tree order"
    sizes = np.bincount(codes[codes != NOISE])
    cluster_count = max(_MIN_HEATMAP_CLUSTERS, int(np.searchsorted(sizes.cumsum(), MAX_ITEMS)) + 1)
    source = f"{len(order):,} items"
    if cluster_count < len(sizes):
        order = order[(codes[order] != NOISE) & (codes[order] < cluster_count)]
        source = f"the {len(order):,} items of the {cluster_count:,} largest clusters"
    return sample_evenly(order, MAX_ITEMS), f"{MAX_ITEMS:,} of {source}, in tree order"


def compute_landmark_pcoa(matrix: DissimilarityMatrix, threads: int | None) -> Ordination | None:
    """Compute two principal coordinates of a sample, and project all items onto them (Gower 1968).

    The explained fractions are those of the sample. Return None if all its dissimilarities are 0.
    """
    from seqclust.ordination.classical_scaling import pcoa

    landmarks = sample_evenly(compute_content_order(matrix.unique_indices, matrix.ids), MAX_LANDMARKS)
    square = extract_square_matrix(matrix, landmarks)
    if not square.any():
        return None
    ordination = pcoa(square)
    eigenvalues, mean_squares = ordination.eigenvalues[:2], np.square(square, dtype=float).mean(axis=0)
    projection = ordination.scores[:, :2] / (2 * eigenvalues)

    def project_items(items: np.ndarray) -> np.ndarray:
        return (mean_squares - np.square(matrix.get_values(items[:, None], landmarks), dtype=float)) @ projection

    scores = map_tiles(project_items, _split_rows(np.arange(len(matrix)), len(landmarks)), threads)
    return Ordination("pcoa", matrix.ids, np.vstack(scores), eigenvalues, ordination.total)


def select_two_axes(scores: np.ndarray) -> np.ndarray:
    """Return the first two columns of `scores`, padded with zeros if there are fewer."""
    return np.pad(scores[:, :2], ((0, 0), (0, max(0, 2 - scores.shape[1]))))


def format_axis_titles(ordination: Ordination) -> list[str]:
    """Return the name of each axis, with its explained fraction unless the method is NMDS."""
    if ordination.stress is not None:
        return list(ordination.axes)
    return [f"{axis} ({fraction:.1%})" for axis, fraction in zip(ordination.axes, ordination.explained, strict=True)]


def compute_silhouettes(matrix: DissimilarityMatrix, codes: np.ndarray, threads: int | None) -> np.ndarray:
    """Compute each item's silhouette. It is NaN for noise, and for all items if there are fewer than two clusters."""
    widths, items = np.full(len(matrix), np.nan), np.flatnonzero(codes != NOISE)
    if len(np.unique(codes[items])) > 1:
        widths[items] = compute_separation(matrix, items, codes[items], threads).silhouettes
    return widths


class Histogram(NamedTuple):
    """The fraction of the pairs `within` clusters, and of those `between` clusters, in each bin."""

    edges: np.ndarray
    within: np.ndarray
    between: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: DissimilarityMatrix, codes: np.ndarray) -> "Histogram":
        """Count all pairs or, above `MAX_ITEMS` items, a random sample of each kind."""
        order = compute_content_order(matrix.unique_indices, matrix.ids)
        codes = codes[order]
        pairs = np.triu_indices(len(order), 1) if len(order) <= MAX_ITEMS else _sample_pairs(codes)
        values = matrix.get_values(order[pairs[0]], order[pairs[1]])
        is_within = (codes[pairs[0]] == codes[pairs[1]]) & (codes[pairs[0]] != NOISE)
        edges = np.linspace(0, float(values.max(initial=0)) or 1, _BIN_COUNT + 1)
        subsets = values[is_within], values[~is_within]
        return cls(edges, *(np.histogram(subset, edges)[0] / max(len(subset), 1) for subset in subsets))

    @property
    def best_threshold(self) -> float:
        """The bin edge that maximises the difference between the cumulative fractions of the two kinds of pair."""
        return float(self.edges[1 + np.cumsum(self.within - self.between).argmax()])


def _sample_pairs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sample pairs among all items, and as many again within clusters, since those can be one in thousands."""
    rng, by_code = np.random.default_rng(0), np.argsort(codes, kind="stable")
    sizes = np.bincount(codes + 1)  # noise comes first
    weights = np.append(0, count_pairs(sizes[1:]))  # type: ignore[arg-type]
    starts, range_sizes = np.zeros(PAIR_SAMPLE_SIZE, np.int64), np.full(PAIR_SAMPLE_SIZE, len(codes))
    if weights.any():
        sampled_groups = rng.choice(len(sizes), PAIR_SAMPLE_SIZE, p=weights / weights.sum())
        starts, range_sizes = (
            np.append(starts, (np.cumsum(sizes) - sizes)[sampled_groups]),
            np.append(range_sizes, sizes[sampled_groups]),
        )
    first = rng.integers(range_sizes)
    return by_code[starts + first], by_code[starts + (first + rng.integers(1, range_sizes)) % range_sizes]
