"""The training data of classifiers on coordinates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqclust.errors import DataError
from seqclust.model.arrays import split_indices_by_group
from seqclust.model.table import Table
from seqclust.numeric.blocks import compute_group_means, compute_group_sums
from seqclust.numeric.columns import is_constant
from seqclust.numeric.parallel import map_row_tiles

Parameters = dict[str, np.ndarray]


class TrainingSet(NamedTuple):
    """Training rows, with the index of each row's class in `classes` as `codes`."""

    table: Table
    codes: np.ndarray
    classes: np.ndarray
    priors: np.ndarray
    seed: int
    threads: int | None

    def sort_by_content(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.lexsort((self.codes, self.table.unique_indices))
        return self.table.values[order], self.codes[order]

    def compute_means(self) -> np.ndarray:
        return compute_group_means(self.table.values, self.codes, len(self.classes))

    def compute_variances(self, means: np.ndarray) -> np.ndarray:
        """Return the variance of each column in each class."""

        def sum_squares(rows: slice) -> np.ndarray:
            return compute_group_sums(
                (self.table.values[rows] - means[self.codes[rows]]) ** 2, self.codes[rows], len(means)
            )[0]

        sums = np.sum(map_row_tiles(sum_squares, len(self.table), 32 * means.shape[1], self.threads), axis=0)
        return sums / np.bincount(self.codes)[:, None]

    def pool_variances(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pooled within-class variance and the total variance of each column."""
        fractions = np.bincount(self.codes) / len(self.codes)
        return fractions @ variances, fractions @ (variances + (means - fractions @ means) ** 2)

    def find_varying_columns(self) -> np.ndarray:
        """Return the indices of the non-constant columns."""
        if (constant := is_constant(self.table.values)).all():
            raise DataError("every column is constant")
        return np.flatnonzero(~constant)

    def require_two_per_class(self, method: str) -> None:
        if (sizes := np.bincount(self.codes)).min() < 2:
            raise DataError(f"class {self.classes[sizes.argmin()]} has one item, too few for {method}: use lda or knn")

    def iter_class_values(self) -> Iterator[np.ndarray]:
        return (self.table.values.take(rows, axis=0) for rows in split_indices_by_group(self.codes))
