"""Transforms of the distances that neighbour joining and minimum evolution use."""

from collections.abc import Callable, Sequence

import numpy as np

from seqclust.model.choices import MIN_SIMILARITY
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.runtime.execution.tiles import map_tiles

_PAIRS_PER_TILE = 1 << 16
_DAMPING = 0.05

Transform = Callable[[np.ndarray], np.ndarray]


def to_log_scores(scores: np.ndarray | float) -> np.ndarray:
    """Convert values of the ``score`` measure to ``log-score``."""
    return 0 - np.log1p(-np.minimum(scores, 1 - MIN_SIMILARITY, dtype=np.float64))


def damp_log_scores(values: np.ndarray) -> np.ndarray:
    """Compress large log-scores, where the logarithm amplifies the noise of a similarity near 0."""
    return 0 - np.log1p(np.expm1(-values, dtype=np.float64) / (1 + _DAMPING))


def create_working_copy(
    matrix: DissimilarityMatrix, items: np.ndarray, transforms: Sequence[Transform], threads: int | None
) -> np.ndarray:
    """Return a writable condensed matrix of `items`, with `transforms` applied in order."""
    condensed = matrix.select_condensed(items, threads=threads)
    if np.may_share_memory(condensed, matrix.condensed):
        condensed = condensed.copy()
    condensed.flags.writeable = True

    def transform_tile(start: int) -> None:
        tile = condensed[start : start + _PAIRS_PER_TILE]
        for transform in transforms:
            tile[:] = transform(tile)

    map_tiles(transform_tile, range(0, len(condensed) if transforms else 0, _PAIRS_PER_TILE), threads)
    return condensed
