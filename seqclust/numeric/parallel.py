"""Parallel maps over rows and restarts, and control of BLAS threads. This module does not import Numba."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.resources import resolve_thread_count

Result = TypeVar("Result")

BLOCK_SIZE = 256  # rows in one kernel block
_COST_PER_TILE = 1 << 22
_MIN_PARALLEL_STEP_COST = 200_000
_blas_limits: list[Any] = []
_blas_lock = threading.Lock()


def map_row_tiles(
    function: Callable[[slice], Result], row_count: int, cost_per_row: int, threads: int | None
) -> list[Result]:
    """Return the results of `function` on consecutive row slices, in order. Small jobs run on the calling thread."""
    step = BLOCK_SIZE * max(1, _COST_PER_TILE // (BLOCK_SIZE * max(cost_per_row, 64)))
    tiles = [slice(start, min(start + step, row_count)) for start in range(0, row_count, step)]
    return _map_in_order(function, tiles, threads)


def map_restarts(
    function: Callable[[int], Result], start_count: int, cost_per_step: int, threads: int | None
) -> list[Result]:
    """Return the results of `function` for each start index.

    Runs with cheap steps are serial, to avoid GIL contention.
    """
    return _map_in_order(function, range(start_count), threads if cost_per_step >= _MIN_PARALLEL_STEP_COST else 1)


def _map_in_order(function: Callable[[Any], Result], tiles: Sequence[Any], threads: int | None) -> list[Result]:
    return (
        list(map(function, tiles))
        if len(tiles) == 1 or resolve_thread_count(threads) == 1
        else map_tiles(function, tiles, threads)
    )


@cache
def _get_threadpool_controller(with_scipy: bool) -> Any:
    """Return a controller of the loaded BLAS libraries. `with_scipy` is a cache key, since SciPy loads its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def limit_blas_threads(threads: int | None) -> Iterator[None]:
    """Limit BLAS to `threads`. Use 1 for products inside tiles, to avoid oversubscription.

    The limit is process-wide. Overlapping callers may exit in any order, and the last restores the original limit.
    """
    with _blas_lock:
        _blas_limits.append(
            _get_threadpool_controller("scipy.linalg._fblas" in sys.modules).limit(
                limits=resolve_thread_count(threads), user_api="blas"
            )
        )
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()
