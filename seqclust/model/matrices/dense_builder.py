"""Dense matrices of sequences, built from pairs."""

import math
from functools import cached_property

import numpy as np

from seqclust.model.arrays import as_read_only
from seqclust.model.choices import MIN_SIMILARITY
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.runtime.resources import require_memory

UNRELATED_VALUES = {"score": 1.0, "log-score": -math.log(MIN_SIMILARITY), "identity": 1.0}
NO_MATRIX_ADVICE = (
    "set --max-matrix-gb below the free memory: a larger matrix is then sparse if few pairs are related, and is not "
    "stored by kmedoids or by single link with -k or --threshold (run also needs --tree-method single); "
    "or use --identity"
)


class DenseBuilder:
    """Fills a dense matrix from pairs of unique indices. Identical items are at 0, and absent pairs are unrelated."""

    def __init__(
        self, ids: tuple[str, ...], unique_indices: np.ndarray, measure: str | None, fill_value: float | None = None
    ) -> None:
        self.fill_value = UNRELATED_VALUES[str(measure)] if fill_value is None else fill_value
        self.ids, self.unique_indices, self.measure = ids, unique_indices, measure
        self._members = (
            np.argsort(unique_indices, kind="stable"),
            np.concatenate([[0], np.cumsum(np.bincount(unique_indices))]),
        )

    @staticmethod
    def estimate_bytes(item_count: int) -> float:
        """Return the size of the matrix, which has a float32 and one bit for each pair."""
        return 4.125 * count_pairs(item_count)

    @classmethod
    def require_matrix_memory(cls, item_count: int, advice: str = NO_MATRIX_ADVICE) -> None:
        require_memory(cls.estimate_bytes(item_count), f"a dense matrix of {item_count:,} sequences", advice)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        self.require_matrix_memory(len(self.ids))
        pairs = count_pairs(len(self.ids))
        return np.full(pairs, self.fill_value, np.float32), np.zeros(-(-pairs // 8), np.uint8)

    def add_pairs(self, first: np.ndarray, second: np.ndarray, values: np.ndarray, related: np.ndarray) -> None:
        from seqclust.model.matrices.condensed import scatter_pairs

        first, second = first.astype(np.int32), second.astype(np.int32)
        scatter_pairs(first, second, as_read_only(values), related, *self._members, *self._arrays)

    def build_matrix(self) -> DissimilarityMatrix:
        duplicated = np.flatnonzero(np.diff(self._members[1]) > 1)
        self.add_pairs(duplicated, duplicated, np.zeros(len(duplicated), np.float32), np.ones(len(duplicated), bool))
        condensed, related = self._arrays
        return DissimilarityMatrix(
            condensed, self.ids, measure=self.measure, unique_indices=self.unique_indices, related=related
        )
