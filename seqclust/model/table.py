"""Measurements of named items."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from seqclust.errors import DataError
from seqclust.model.arrays import as_read_only
from seqclust.model.ids.rules import annotate_ids, compute_content_order, take_ids, validate_ids

_MAX_MAGNITUDE = 1e100  # sums of squares stay finite


def convert_to_rows(values: ArrayLike, allow_no_columns: bool = False) -> np.ndarray:
    """Convert `values` to a float64 array with a row for each item. A vector becomes one column."""
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"measurements must be rows of numbers: {error}") from None
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not len(array) or not (array.size or allow_no_columns):
        raise DataError(f"a table needs rows and columns, and this array has the shape {array.shape}")
    return array


class Table:
    """Numeric features of named items, with any text columns beside them.

    Parameters
    ----------
    values : array_like
        A row of finite numbers for each item. A vector is one column.
    ids : iterable, optional
        The distinct ids of the items. By default, items are numbered from 0.
    columns : iterable, optional
        The distinct names of the features. The default is V1, V2 and so on.
    text : mapping of str to sequence of str, optional
        Columns that are not features, by name.
    source_index : pandas.Index, optional
        The index of the data frame that the rows came from, which `to_pandas` restores.

    Raises
    ------
    DataError
        If a value is missing, infinite or at least 1e100 in magnitude, or the ids or the names are not distinct.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.Table([[1, 2], [3, 4]], ids="ab", columns=["length", "width"])
    Table(2 items, 2 columns)
    """

    def __init__(
        self,
        values: ArrayLike,
        ids: Iterable[object] | None = None,
        columns: Iterable[object] | None = None,
        *,
        text: Mapping[str, Sequence[str]] | None = None,
        source_index: Any = None,
    ) -> None:
        array = convert_to_rows(values, allow_no_columns=bool(text))
        self._values, self._text = as_read_only(array), dict(text or {})
        is_numbering = isinstance(ids, range) and len(ids) == len(array)  # converted to text on first use
        self._ids: Any = ids if ids is None or is_numbering else validate_ids(ids, len(array))
        self._source_index = source_index
        self._is_numbered = isinstance(ids, range)
        self._columns = None if columns is None else tuple(map(str, columns))
        if len(self.columns) != array.shape[1]:
            raise DataError(f"there are {len(self.columns):,} names for {array.shape[1]:,} columns")
        if len(set(self.columns)) != len(self.columns):
            raise DataError(f"more than one column is named {Counter(self.columns).most_common(1)[0][0]!r}")
        flat = self.values.ravel()
        with np.errstate(all="ignore"):
            if (
                not np.einsum("i,i", flat, flat) < _MAX_MAGNITUDE**2
                and (is_invalid := ~(abs(flat) < _MAX_MAGNITUDE)).any()
            ):
                value = flat[index := int(is_invalid.argmax())]
                problem = "missing" if np.isnan(value) else "infinite" if np.isinf(value) else "too large"
                raise DataError(f"{self.format_cell(*divmod(index, array.shape[1]))}: the value is {problem}")

    @property
    def values(self) -> np.ndarray:
        """The features, as a read-only float64 array with a row for each item."""
        return self._values

    @property
    def text(self) -> Mapping[str, Sequence[str]]:
        """The columns that are not features, by name."""
        return self._text

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """The id of each item."""
        ids = self._ids if isinstance(self._ids, tuple) else validate_ids(self._ids, len(self))
        return ids if self._source_index is None else annotate_ids(ids, self._source_index)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The name of each feature."""
        return self._columns or tuple(f"V{index + 1}" for index in range(self.shape[1]))

    @property
    def has_ids(self) -> bool:
        """Whether the input had ids."""
        return self._ids is not None

    @property
    def is_numbered(self) -> bool:
        """Whether the ids are a range, as those of a file without a column of ids are."""
        return self._is_numbered

    @property
    def has_column_names(self) -> bool:
        """Whether the input named its columns."""
        return self._columns is not None

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of items and of features."""
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Table({len(self):,} items, {self.shape[1]:,} columns)"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return self.values.astype(dtype or np.float64, copy=bool(copy))

    def format_cell(self, row: int, column: int) -> str:
        """Return how a message names a cell.

        Parameters
        ----------
        row, column : int
            The indices of the cell.

        Returns
        -------
        str
            The id of the row and the name of the column.
        """
        return f"row {self.ids[row]}, column {self.columns[column]}"

    def replace_values(self, values: np.ndarray) -> "Table":
        """Return a table of the same items and columns with other values.

        Parameters
        ----------
        values : numpy.ndarray
            The transformed values, in the shape of the table.

        Returns
        -------
        Table
            A new table, which shares the ids and the text columns.
        """
        return Table(values, self._ids, self._columns, text=self.text, source_index=self._source_index)

    def take(self, rows: np.ndarray) -> "Table":
        """Select rows, without validating their ids again.

        Parameters
        ----------
        rows : numpy.ndarray
            Distinct row indices.

        Returns
        -------
        Table
            The features of those rows, without the text columns.
        """
        subset = Table(self.values[rows], None, self._columns)
        subset._ids = self._ids and take_ids(self.ids, rows)
        return subset

    @cached_property
    def unique_indices(self) -> np.ndarray:
        """The index of each row among the distinct rows in lexicographic order."""
        order = np.argsort(self.values[:, 0])
        is_new = np.append(True, np.diff(self.values[order, 0]) != 0)
        for column in self.values.T[1:]:
            tied = np.flatnonzero(~is_new | np.append(~is_new[1:], False))
            if not len(tied):
                break
            order[tied] = order[tied][np.lexsort((column[order[tied]], np.cumsum(is_new[tied])))]
            is_new[tied[1:]] |= np.diff(column[order[tied]]) != 0
        unique_indices = np.empty(len(self), np.int64)
        unique_indices[order] = np.cumsum(is_new) - 1
        return as_read_only(unique_indices)

    @cached_property
    def order(self) -> np.ndarray:
        """The row indices sorted by content, then by id, which is the order in which methods process them."""
        return (
            compute_content_order(self.unique_indices, self.ids)
            if self.has_ids
            else np.argsort(self.unique_indices, kind="stable")
        )
