"""The matrix that stores only related pairs."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqclust.errors import DataError
from seqclust.model.arrays import as_read_only, concatenate_ranges
from seqclust.model.matrices.dense_builder import UNRELATED_VALUES, DenseBuilder
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.matrices.sparse_layout import SparseRows
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.resources import require_memory

BYTES_PER_PAIR = 16
_ENTRIES_PER_BLOCK = 1 << 16


class Edges(NamedTuple):
    """Pairs of unique indices (int32), the greater first, and their values (float32)."""

    high: np.ndarray
    low: np.ndarray
    values: np.ndarray


class RowBlock(NamedTuple):
    """Consecutive rows, unpacked. Each begins at one of `starts` and none is empty, as ``reduceat`` needs."""

    starts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def find_nearest(self, mask: np.ndarray) -> np.ndarray:
        """Return the minimum value in `mask` and its lowest column for each row, or else infinity and -1."""
        bits = np.where(mask, self.values, np.float32(np.inf)).view(np.int32).astype(np.int64)
        minima = np.minimum.reduceat(bits << 32 | self.columns, self.starts)
        values = _unpack_values(minima >> 32)
        return np.array([values, np.where(values < np.inf, minima & 0xFFFFFFFF, -1)])


def _unpack_values(entries: np.ndarray) -> np.ndarray:
    return entries.astype(np.int32).view(np.float32)


def _drain_list(blocks: list[Edges]) -> Iterator[Edges]:
    while blocks:
        yield blocks.pop()


class SparseDissimilarityMatrix(DissimilarityMatrix):
    """A matrix that stores only the related pairs. Identical items are at 0, and all others at `fill_value`.

    It is accepted wherever a dense matrix is. For a method without sparse support, `condensed` is built on demand.

    Parameters
    ----------
    pairs : numpy.ndarray
        One row of two unique indices for each related pair, the greater first.
    values : numpy.ndarray
        The dissimilarity of each pair.
    ids : iterable
        The id of each item.
    measure : str or None
        The name of the measure.
    unique_indices : numpy.ndarray
        The index of each item in content order, equal for identical items.
    fill_value : float, optional
        The dissimilarity of unrelated pairs. The default is the maximum of a `measure` of sequences.

    Raises
    ------
    DataError
        If a pair is repeated or out of range, or a value is not from 0 to `fill_value`.

    Examples
    --------
    >>> import seqclust as sc
    >>> import numpy as np
    >>> pairs, values = np.array([[1, 0]]), np.array([0.25])
    >>> sc.SparseDissimilarityMatrix(pairs, values, "abc", measure="score", unique_indices=np.arange(3))["a", "c"]
    1.0
    """

    def __init__(
        self,
        pairs: np.ndarray,
        values: np.ndarray,
        ids: Iterable[object],
        *,
        measure: str | None,
        unique_indices: np.ndarray,
        fill_value: float | None = None,
    ) -> None:
        if pairs.shape != (values.size, 2) or pairs.dtype.kind not in "iu" or values.ndim != 1:
            raise DataError("a sparse matrix needs one value for each pair")
        blocks = (slice(start, start + _ENTRIES_PER_BLOCK) for start in range(0, len(values), _ENTRIES_PER_BLOCK))
        self._build_rows(
            [Edges(pairs[block, 0], pairs[block, 1], values[block]) for block in blocks],
            ids,
            measure,
            unique_indices,
            None,
            fill_value,
        )

    @classmethod
    def from_edges(
        cls,
        parts: Iterable[Edges],
        ids: Iterable[object],
        *,
        measure: str | None,
        unique_indices: np.ndarray,
        threads: int | None = None,
        fill_value: float | None = None,
    ) -> "SparseDissimilarityMatrix":
        """Build a matrix from blocks of pairs in any order.

        Parameters
        ----------
        parts : iterable of Edges
            The blocks, which are iterated twice. A list is emptied, to free its memory.
        ids : iterable
            The id of each item.
        measure : str or None
            The name of the measure.
        unique_indices : numpy.ndarray
            The index of each item in content order.
        threads : int or None
            The number of threads.
        fill_value : float, optional
            The dissimilarity of unrelated pairs.

        Returns
        -------
        SparseDissimilarityMatrix
            The matrix.
        """
        matrix = cls.__new__(cls)
        matrix._build_rows(parts, ids, measure, unique_indices, threads, fill_value)
        return matrix

    def _build_rows(
        self,
        edge_blocks: Iterable[Edges],
        ids: Iterable[object],
        measure: str | None,
        unique_indices: np.ndarray,
        threads: int | None,
        requested_fill_value: float | None,
    ) -> None:
        from seqclust.model.matrices.sparse_rows import append_pairs

        self._set_metadata(ids, unique_indices.size, measure, unique_indices)
        fill_value = np.float32(
            UNRELATED_VALUES.get(str(measure), np.nan) if requested_fill_value is None else requested_fill_value
        )
        if not 0 < fill_value < np.inf or not len(self):
            raise DataError("a sparse matrix needs items, and a measure of sequences or a positive fill_value")
        row_indices = np.arange(self.unique_indices.max() + 1)
        error = DataError(f"a sparse matrix needs distinct pairs of its own items, and values from 0 to {fill_value:g}")
        lower_counts, upper_counts = np.zeros((2, len(row_indices)), np.int64)
        for high, low, values in edge_blocks:
            if not (
                (low >= 0)
                & (low < high)
                & (high < len(row_indices))
                & (values >= 0)
                & (values.astype("f") <= fill_value)
            ).all():
                raise error
            np.add.at(lower_counts, high, 1)
            np.add.at(upper_counts, low, 1)
        require_memory(BYTES_PER_PAIR * lower_counts.sum(), f"a sparse matrix of {lower_counts.sum():,} related pairs")
        starts = np.append(0, np.cumsum(lower_counts + 1 + upper_counts))
        entries, ends = np.empty(starts[-1], np.int64), starts[:-1] + 1
        entries[starts[:-1]] = row_indices << 32
        for high, low, values in _drain_list(edge_blocks) if isinstance(edge_blocks, list) else edge_blocks:
            append_pairs(high.astype(np.int32), low.astype(np.int32), values.astype(np.float32), ends, entries)
        self.sparse, self._lower_counts = (
            SparseRows(as_read_only(starts), as_read_only(entries), fill_value),
            lower_counts,
        )

        def sort_rows(rows: tuple[int, int]) -> bool:
            bounds = starts[rows[0] : rows[1] + 1]
            for start, stop in pairwise(bounds.tolist()):
                entries[start:stop].sort()
            duplicates = 1 + np.flatnonzero(np.diff(entries[bounds[0] : bounds[-1]] >> 32) == 0)
            return bool(np.isin(bounds[0] + duplicates, bounds).all())

        if not all(map_tiles(sort_rows, self.iter_blocks(), threads)):
            raise error

    def iter_blocks(self, entries: int = _ENTRIES_PER_BLOCK) -> Iterator[tuple[int, int]]:
        """Divide the rows into blocks.

        Parameters
        ----------
        entries : int
            The approximate number of entries in a block.

        Returns
        -------
        iterator of tuple
            The start and stop of each block.
        """
        starts = self.sparse.starts[:-1]
        return pairwise([*np.unique(starts // entries, return_index=True)[1].tolist(), len(starts)])

    def map_rows(self, work: Callable[[RowBlock], np.ndarray], threads: int | None) -> np.ndarray:
        """Apply a function to each block of rows.

        Parameters
        ----------
        work : callable
            A function of a `RowBlock`, whose result has one entry for each row on its last axis.
        threads : int or None
            The number of threads.

        Returns
        -------
        numpy.ndarray
            The results, concatenated along that axis.
        """

        def process_block(rows: tuple[int, int]) -> np.ndarray:
            bounds = self.sparse.starts[rows[0] : rows[1] + 1]
            entries, row_indices = (
                self.sparse.entries[bounds[0] : bounds[-1]],
                np.repeat(np.arange(*rows), np.diff(bounds)),
            )
            return work(RowBlock(bounds[:-1] - bounds[0], row_indices, entries >> 32, _unpack_values(entries)))

        return np.concatenate(map_tiles(process_block, self.iter_blocks(), threads), axis=-1)

    def get_edges(self, rows: tuple[int, int]) -> Edges:
        """Return the stored pairs of a block of rows.

        Parameters
        ----------
        rows : tuple of int
            The start and stop of the greater unique index.

        Returns
        -------
        Edges
            The pairs, ascending.
        """
        counts = self._lower_counts[slice(*rows)]
        entries = self.sparse.entries[concatenate_ranges(self.sparse.starts[slice(*rows)], counts)]
        return Edges(
            np.arange(*rows, dtype=np.int32).repeat(counts), (entries >> 32).astype("i"), _unpack_values(entries)
        )

    def _gather_edges(self, out: np.ndarray, select_columns: Callable[[Edges], np.ndarray]) -> np.ndarray:
        offset = 0
        for rows in self.iter_blocks():
            block = select_columns(self.get_edges(rows))
            out[offset : offset + len(block)], offset = block, offset + len(block)
        return out

    @property
    def related_count(self) -> int:
        """The number of stored pairs."""
        return int(self._lower_counts.sum())

    @property
    def pairs(self) -> np.ndarray:
        """The two unique indices of each stored pair, the greater first."""
        return self._gather_edges(np.empty((self.related_count, 2), np.int32), lambda edges: np.column_stack(edges[:2]))

    @property
    def values(self) -> np.ndarray:
        """The float32 dissimilarity of each of `pairs`."""
        return self._gather_edges(np.empty(self.related_count, np.float32), lambda edges: edges.values)

    def find_components(self, labels: np.ndarray, beyond: float = np.inf) -> np.ndarray:
        """Find the connected components of the related pairs.

        Parameters
        ----------
        labels : numpy.ndarray
            The label of each unique index. Only pairs with equal labels connect.
        beyond : float
            The dissimilarity from which a pair does not connect.

        Returns
        -------
        numpy.ndarray
            The lowest unique index in the component of each unique index.
        """
        from seqclust.model.matrices.sparse_rows import link_components

        parents = np.arange(len(labels))
        link_components(self.sparse, labels.astype(np.int64), float(beyond), parents)
        return parents

    @cached_property
    def dense(self) -> DissimilarityMatrix:
        """The equivalent dense matrix, which is built on first use."""
        builder = DenseBuilder(self.ids, self.unique_indices, self.measure, float(self.sparse.fill_value))
        builder.require_matrix_memory(
            len(self), "use a method that supports sparse matrices, such as upgma, single, dbscan or kmedoids"
        )
        for edges in map(self.get_edges, self.iter_blocks()):
            builder.add_pairs(*edges, np.ones(len(edges.values), bool))
        dense = builder.build_matrix()
        dense.origin = self.origin
        return dense

    @property
    def condensed(self) -> np.ndarray:
        """The upper triangle of `dense`."""
        return self.dense.condensed

    @property
    def related(self) -> np.ndarray | None:
        """The bit mask of the related pairs of `dense`."""
        return self.dense.related

    @property
    def has_related_mask(self) -> bool:
        """Always True, because the stored pairs are the related ones."""
        return True

    @cached_property
    def max_value(self) -> float:
        """The largest dissimilarity, which is the fill value unless every pair is stored."""
        is_full = self.related_count == count_pairs(len(self._lower_counts))
        return float(self.values.max(initial=0) if is_full else self.sparse.fill_value)

    def _get_values(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        from seqclust.model.matrices.sparse_rows import look_up_values

        values = np.empty(len(first), np.float32)
        look_up_values(self.sparse, self.unique_indices[first], self.unique_indices[second], values)
        return values

    def _fill_rows(self, items: np.ndarray, rows: np.ndarray) -> None:
        starts, entries, fill_value = self.sparse
        for row, unique_index in zip(rows, self.unique_indices[items].tolist(), strict=True):
            unique_row, row_entries = (
                np.full(len(self._lower_counts), fill_value),
                entries[starts[unique_index] : starts[unique_index + 1]],
            )
            unique_row[row_entries >> 32] = _unpack_values(row_entries)
            unique_row.take(self.unique_indices, out=row, mode="clip")  # "clip" writes in place

    def select_unique(self, threads: int | None) -> "SparseDissimilarityMatrix":
        """Select one item of each distinct content, without copying the rows.

        Parameters
        ----------
        threads : int or None
            Not used by a sparse matrix.

        Returns
        -------
        SparseDissimilarityMatrix
            The matrix of the distinct items, in content order.
        """
        matrix = type(self).__new__(type(self))
        matrix._set_metadata(None, len(self._lower_counts), self.measure, None)
        matrix.sparse, matrix._lower_counts = self.sparse, self._lower_counts
        return matrix

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, {self.related_count:,} related pairs)"
