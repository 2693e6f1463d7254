"""Merge a stream of directed pairs into undirected ones, through temporary files that bound the memory."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from seqclust.model.matrices.sparse import Edges

_RECORD = np.dtype([("first", np.int32), ("second", np.int32), ("value", np.float32)])
_PARTITION_COUNT = 64
_MAX_BUFFERED_BYTES = 1 << 18  # for each partition; a small list never reaches the disk


class PairPartitions:
    """Pairs of item indices with values, partitioned so that all records of a pair are in one file."""

    def __init__(self, files: list[IO[bytes]]) -> None:
        self._files = files

    def append_pairs(self, first: np.ndarray, second: np.ndarray, values: np.ndarray) -> None:
        """Append directed pairs of different items."""
        partitions = ((first + second) % _PARTITION_COUNT).astype(np.uint8)
        records = _pack_records(first, second, values)[np.argsort(partitions, kind="stable")]
        stops = np.bincount(partitions, minlength=_PARTITION_COUNT).cumsum()
        for file, block in zip(self._files, np.split(records, stops[:-1]), strict=True):
            file.write(block.tobytes())

    def merge_pairs(self, unique_indices: np.ndarray, select_best: np.ufunc, convert: Callable[[Edges], Edges]) -> None:
        """Renumber the items by `unique_indices`, and replace the records of each pair by one that `convert` maps.

        `select_best` reduces the values of one direction, and the two directions are then averaged.
        """
        for file in self._files:
            if not len(records := _read_records(file)):
                continue
            first, second = unique_indices[records["first"]], unique_indices[records["second"]]
            keys = np.maximum(first, second) << 32 | np.minimum(first, second) << 1 | (first < second)
            keys = keys[order := np.argsort(keys)]
            starts = _find_run_starts(keys)
            values = select_best.reduceat(records["value"][order], starts).astype(np.float64)
            starts = _find_run_starts(keys := keys[starts] >> 1)
            means = np.add.reduceat(values, starts) / np.diff(starts, append=len(keys))
            file.seek(0)
            file.truncate()
            file.write(_pack_records(*convert(Edges(keys[starts] >> 31, keys[starts] & 0x7FFFFFFF, means))).tobytes())

    def __iter__(self) -> Iterator[Edges]:
        """Yield the result of `merge_pairs`, one partition at a time."""
        for records in map(_read_records, self._files):
            yield Edges(records["first"], records["second"], records["value"])


@contextmanager
def open_partitions() -> Iterator[PairPartitions]:
    """Create empty partitions, whose files are deleted on exit."""
    with ExitStack() as stack:
        yield PairPartitions(
            [stack.enter_context(SpooledTemporaryFile(_MAX_BUFFERED_BYTES)) for _ in range(_PARTITION_COUNT)]
        )


def _pack_records(first: np.ndarray, second: np.ndarray, values: np.ndarray) -> np.ndarray:
    records = np.empty(len(values), _RECORD)
    records["first"], records["second"], records["value"] = first, second, values
    return records


def _read_records(file: IO[bytes]) -> np.ndarray:
    file.seek(0)
    return np.frombuffer(file.read(), _RECORD)


def _find_run_starts(sorted_keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(sorted_keys, prepend=-1))
