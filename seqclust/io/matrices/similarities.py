"""Convert square arrays of similarities to dissimilarities."""

from collections.abc import Sequence

import numpy as np

from seqclust.errors import DataError
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.runtime.log import logger


def infer_similarity_scale(max_value: float) -> float:
    """Return the self-similarity for a file that omits it: 1 or 100, or `max_value` if that is larger."""
    scale = 1.0 if max_value <= 1 else max(100.0, float(max_value))
    logger.info("an item's similarity to itself is taken as %g where the file omits it", scale)
    return scale


def build_matrix_from_square(square: np.ndarray, ids: Sequence[str], similarity: bool) -> DissimilarityMatrix:
    """Build a matrix from `square`, which is overwritten. With `similarity`, its two triangles are averaged."""
    if not similarity:
        return DissimilarityMatrix(square, ids)
    self_similarities = square.diagonal().astype(np.float64)
    if not (is_valid := np.isfinite(self_similarities) & (self_similarities > 0)).all():
        index = int(is_valid.argmin())
        raise DataError(f"these are not similarities: that of {ids[index]} to itself is {self_similarities[index]:g}")
    max_difference = 0.0
    for i, row in enumerate(square):
        norms, upper, lower = np.sqrt(self_similarities[i] * self_similarities[i:]), row[i:], square[i:, i]
        max_difference = max(max_difference, (abs(upper - lower) / norms).max())
        upper[:] = lower[:] = 1 - (upper.astype(np.float64) + lower) / 2 / norms
    if max_difference > 1e-4:
        logger.warning("averaging the two directions of each pair, which differ by up to %.3g", max_difference)
    return DissimilarityMatrix(square, ids)
