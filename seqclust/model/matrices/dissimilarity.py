"""Labelled pairwise dissimilarities."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from seqclust.errors import DataError
from seqclust.model.arrays import as_read_only
from seqclust.model.ids.rules import compute_sorted_indices, select_unique_items, validate_ids
from seqclust.model.matrices.provenance import Origin
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.resources import require_memory

_SYMMETRY_TOLERANCE = 1e-4  # relative to the largest value; it allows for rounding in text files
_ROWS_PER_BLOCK = 32


def count_pairs(item_count: int) -> int:
    return item_count * (item_count - 1) // 2


def compute_row_bounds(item_count: int, pairs_per_tile: int) -> list[int]:
    """Return the row boundaries that divide a condensed matrix into tiles of about `pairs_per_tile` pairs."""
    row_offsets = np.cumsum(np.arange(item_count, 0, -1)) - item_count
    return [*np.unique(row_offsets // pairs_per_tile, return_index=True)[1].tolist(), item_count]


class UniqueItems(NamedTuple):
    """One item of each distinct content, in content order, and the number of items with that content."""

    items: np.ndarray
    multiplicities: np.ndarray


class DissimilarityMatrix:
    """Dissimilarities between named items, stored as a condensed float32 array.

    ``np.asarray(matrix)`` returns the square matrix, and ``matrix["a", "b"]`` returns one value.

    Parameters
    ----------
    values : array_like
        A square matrix, or a condensed one in SciPy's order. A condensed float32 array is shared, not copied.
    ids : iterable, optional
        The id of each item. The default is the labels of a pandas or scikit-bio matrix, or otherwise the indices.
    measure : str, optional
        The name of the measure or metric.
    unique_indices : numpy.ndarray, optional
        The index of each item in content order, equal for identical items. Methods break ties by it. The default is
        the order of the ids.
    related : numpy.ndarray, optional
        One bit for each pair, least significant first, that is set if the two sequences are related.

    Raises
    ------
    DataError
        If `values` is not symmetric with a zero diagonal, or has a negative, infinite or missing value.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.DissimilarityMatrix([[0, 2], [2, 0]], ids=["a", "b"])["a", "b"]
    2.0
    """

    origin: Origin | None = None

    def __init__(
        self,
        values: ArrayLike,
        ids: Iterable[object] | None = None,
        *,
        measure: str | None = None,
        unique_indices: np.ndarray | None = None,
        related: np.ndarray | None = None,
    ) -> None:
        if ids is None:
            ids = getattr(values, "columns", getattr(values, "ids", None))  # pandas, scikit-bio
        try:
            array = np.asarray(values)
            array = array if array.dtype.kind in "fiu" else array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise DataError(f"dissimilarities must be numbers: {error}") from None
        item_count = len(array) if array.ndim == 2 else (1 + math.isqrt(1 + 8 * array.size)) // 2
        if item_count == 0 or array.shape not in ((item_count, item_count), (count_pairs(item_count),)):
            raise DataError(f"an array of shape {array.shape} is neither a square nor a condensed matrix")
        self._set_metadata(ids, item_count, measure, unique_indices)
        with np.errstate(over="ignore", invalid="ignore"):
            self._condensed = as_read_only(
                self._condense_square(array) if array.ndim == 2 else array.astype(np.float32, copy=False)
            )
        self._validate_values()
        if related is not None and (related.dtype != np.uint8 or related.shape != (-(-count_pairs(item_count) // 8),)):
            raise DataError("related must hold one bit for each pair")
        self._related = None if related is None else as_read_only(related)

    def _set_metadata(
        self, ids: Iterable[object] | None, item_count: int, measure: str | None, unique_indices: np.ndarray | None
    ) -> None:
        self._ids = validate_ids(ids, item_count)
        self._measure = measure
        if unique_indices is None:
            unique_indices = np.arange(item_count) if ids is None else compute_sorted_indices(self._ids)
        elif unique_indices.shape != (item_count,):
            raise DataError(f"there are {unique_indices.size:,} unique indices for {item_count:,} items")
        self._unique_indices = as_read_only(np.unique(unique_indices, return_inverse=True)[1].astype(np.int64))

    def _format_cell(self, i: int, j: int) -> str:
        return f"row {self.ids[i]}, column {self.ids[j]}"

    def _condense_square(self, square: np.ndarray) -> np.ndarray:
        tolerance = _SYMMETRY_TOLERANCE * abs(float(square.max()))
        if (is_invalid := ~(abs(square.diagonal()) <= np.nan_to_num(tolerance))).any():
            i = int(is_invalid.argmax())
            raise DataError(
                f"{self._format_cell(i, i)} is {square[i, i]:g}, not 0: if these are similarities, use --similarity"
            )
        condensed = np.empty(count_pairs(len(square)), np.float32)
        for i, row in enumerate(_iter_row_slices(len(square))):
            upper, lower = square[i, i + 1 :].astype(np.float64), square[i + 1 :, i]
            if (is_invalid := abs(upper - lower) > tolerance).any():
                j = i + 1 + int(is_invalid.argmax())
                cells = (f"{self._format_cell(*cell)} is {square[cell]:g}" for cell in ((i, j), (j, i)))
                raise DataError(f"not symmetric: {' but '.join(cells)}")
            condensed[row] = (upper + lower) / 2
        return condensed

    def _validate_values(self) -> None:
        if self.condensed.min(initial=0) >= 0 and self.condensed.max(initial=0) < np.inf:
            return
        for i, row in enumerate(_iter_row_slices(len(self))):
            values = self.condensed[row]
            if (is_invalid := ~(np.isfinite(values) & (values >= 0))).any():
                index = int(is_invalid.argmax())
                problem = "missing" if np.isnan(values[index]) else "negative" if values[index] < 0 else "infinite"
                raise DataError(f"the dissimilarity in {self._format_cell(i, i + 1 + index)} is {problem}")

    @property
    def ids(self) -> tuple[str, ...]:
        """The id of each item."""
        return self._ids

    @property
    def condensed(self) -> np.ndarray:
        """The upper triangle, row by row as in SciPy, as a read-only float32 array."""
        return self._condensed

    @property
    def measure(self) -> str | None:
        """The name of the measure or metric, if it is known."""
        return self._measure

    @property
    def unique_indices(self) -> np.ndarray:
        """The index of each item in content order, equal for identical items."""
        return self._unique_indices

    @property
    def related(self) -> np.ndarray | None:
        """For aligned sequences, one bit for each pair of `condensed` that is set if the pair is related."""
        return self._related

    @property
    def has_related_mask(self) -> bool:
        """Whether the matrix records which pairs are related."""
        return self.related is not None

    @cached_property
    def max_value(self) -> float:
        """The largest dissimilarity."""
        return float(self.condensed.max(initial=0))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the square matrix."""
        return len(self), len(self)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} items, measure={self.measure!r})"

    def __getitem__(self, pair: tuple[int | str, int | str]) -> float:
        i, j = (self._index_by_id[key] if isinstance(key, str) else range(len(self))[key] for key in pair)
        return float(self.get_values(i, j))

    def get_values(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """Look up the dissimilarities of pairs of items.

        Parameters
        ----------
        first, second : array_like of int
            The indices of the items, which are broadcast against each other.

        Returns
        -------
        numpy.ndarray
            One value for each pair.
        """
        first, second = np.broadcast_arrays(np.asarray(first, np.int64), np.asarray(second, np.int64))
        return self._get_values(first.ravel(), second.ravel()).reshape(first.shape)

    def _get_values(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        values, is_off_diagonal = np.zeros(len(first), np.float32), first != second
        low, high = np.minimum(first, second)[is_off_diagonal], np.maximum(first, second)[is_off_diagonal]
        values[is_off_diagonal] = self.condensed[low * (2 * len(self) - low - 3) // 2 + high - 1]
        return values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        require_memory(4 * len(self) ** 2, f"a square matrix of {len(self):,} items", "use its condensed form")
        square = np.zeros(self.shape, dtype or np.float32)
        for i, row in enumerate(_iter_row_slices(len(self))):
            square[i, i + 1 :] = square[i + 1 :, i] = self.condensed[row]
        return square

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ids)}

    @cached_property
    def unique_items(self) -> UniqueItems:
        """The distinct items, on which methods work so that input order and duplicates cannot change a result."""
        return UniqueItems(select_unique_items(self.unique_indices, self.ids), np.bincount(self.unique_indices))

    def get_rows(self, items: ArrayLike) -> np.ndarray:
        """Return rows of the square matrix.

        Parameters
        ----------
        items : array_like of int
            The indices of the rows.

        Returns
        -------
        numpy.ndarray
            One row for each of `items`.
        """
        indices = np.arange(len(self))[np.asarray(items)]
        rows = np.empty((len(indices), len(self)), np.float32)
        for start in range(0, len(indices), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            self._fill_rows(indices[block], rows[block])
        return rows

    def _fill_rows(self, items: np.ndarray, rows: np.ndarray) -> None:
        from seqclust.model.matrices.condensed import fill_rows

        fill_rows(self.condensed, len(self), items, rows)

    def iter_rows(self) -> Iterator[np.ndarray]:
        """Iterate over the square matrix without building it.

        Yields
        ------
        numpy.ndarray
            Each row in order.
        """
        for start in range(0, len(self), _ROWS_PER_BLOCK):
            yield from self.get_rows(np.arange(start, min(start + _ROWS_PER_BLOCK, len(self))))

    def select_unique(self, threads: int | None) -> "DissimilarityMatrix":
        """Select one item of each distinct content.

        Parameters
        ----------
        threads : int or None
            The number of threads.

        Returns
        -------
        DissimilarityMatrix
            The matrix of the distinct items, in content order.
        """
        return DissimilarityMatrix(self.select_condensed(self.unique_items.items, threads=threads))

    def select_condensed(self, items: np.ndarray, *, threads: int | None = None) -> np.ndarray:
        """Select and reorder items.

        Parameters
        ----------
        items : numpy.ndarray
            The indices of the items, in their new order.
        threads : int, optional
            The number of threads.

        Returns
        -------
        numpy.ndarray
            Their read-only condensed matrix, which is a copy unless `items` is the identity permutation.
        """
        from seqclust.model.matrices.condensed import select_rows

        if np.array_equal(items, np.arange(len(self))):
            return self.condensed
        require_memory(4 * count_pairs(len(items)), f"a working copy of the matrix of {len(items):,} items")
        out = np.empty(count_pairs(len(items)), np.float32)
        stop_row, step, sort_order = len(items) - 1, 128, np.argsort(items)

        def select_tile(start_row: int) -> None:
            select_rows(self.condensed, len(self), items, sort_order, start_row, min(start_row + step, stop_row), out)

        map_tiles(select_tile, range(0, stop_row, step), threads)
        return as_read_only(out)


def _iter_row_slices(item_count: int) -> Iterator[slice]:
    start = 0
    for length in range(item_count - 1, -1, -1):
        yield slice(start, start := start + length)


def as_matrix(values: DissimilarityMatrix | ArrayLike) -> DissimilarityMatrix:
    return values if isinstance(values, DissimilarityMatrix) else DissimilarityMatrix(values)
