"""Execution of tiles on threads. Tiles depend only on the input, so results are independent of the thread count."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from itertools import chain, islice, pairwise
from typing import TypeVar

from seqclust.runtime.resources import resolve_thread_count

Tile = TypeVar("Tile")
Result = TypeVar("Result")

is_progress_enabled: ContextVar[bool] = ContextVar("is_progress_enabled", default=False)
_shared_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("shared_pool", default=None)


@contextmanager
def _open_pool(worker_count: int) -> Iterator[ThreadPoolExecutor]:
    """Open a pool for one job, because a persistent pool would not survive a fork. On failure, exit without waiting."""
    pool, has_succeeded = ThreadPoolExecutor(worker_count), False
    try:
        yield pool
        has_succeeded = True
    finally:
        pool.shutdown(wait=has_succeeded, cancel_futures=True)


def _get_or_open_pool(worker_count: int) -> AbstractContextManager[ThreadPoolExecutor]:
    return nullcontext(shared_pool) if (shared_pool := _shared_pool.get()) else _open_pool(worker_count)


@contextmanager
def share_thread_pool(threads: int | None) -> Iterator[None]:
    """Use one thread pool, and therefore one set of workspaces, for all `run_tiles` calls in this context."""
    with _open_pool(resolve_thread_count(threads)) as pool:
        token = _shared_pool.set(pool)
        try:
            yield
        finally:
            _shared_pool.reset(token)


def iter_with_shared_pool(results: Iterator[Result], threads: int | None) -> Iterator[Result]:
    """Yield from `results`, with one thread pool for all the nested `run_tiles` calls that produce them."""
    context = copy_context()
    with _get_or_open_pool(resolve_thread_count(threads)) as pool:
        context.run(_shared_pool.set, pool)
        while (result := context.run(next, results, None)) is not None:
            yield result


def run_tiles(
    process_tile: Callable[[Tile], Result], tiles: Iterable[Tile], threads: int | None
) -> Iterator[tuple[Tile, Result]]:
    """Yield ``(tile, result)`` in order of completion. At most two tiles per thread are pending, to bound memory."""
    worker_count = resolve_thread_count(threads)
    pending = iter(tiles)
    running: dict[Future[Result], Tile] = {}
    with _get_or_open_pool(worker_count) as pool:
        while True:
            for tile in islice(pending, 2 * worker_count - len(running)):
                running[pool.submit(process_tile, tile)] = tile
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def map_tiles(process_tile: Callable[[Tile], Result], tiles: Iterable[Tile], threads: int | None) -> list[Result]:
    """Return the results of `process_tile` in the order of `tiles`."""
    results = {
        index: result for (index, _), result in run_tiles(lambda pair: process_tile(pair[1]), enumerate(tiles), threads)
    }
    return [results[index] for index in range(len(results))]


def prefetch_tiles(process_tile: Callable[[Tile], Result], tiles: Iterable[Tile]) -> Iterator[Result]:
    """Yield results in order, computing each in the background (on the shared pool, if any) one tile ahead."""
    with _get_or_open_pool(1) as pool:
        futures = chain((pool.submit(process_tile, tile) for tile in tiles), [None])
        yield from (future.result() for future, _ in pairwise(futures) if future is not None)


@contextmanager
def track_progress(label: str, total: float) -> Iterator[Callable[[float], object]]:
    """Provide a callback that advances progress towards `total`. A bar is shown if enabled and stderr is a terminal."""
    if not (is_progress_enabled.get() and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    bar_format = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(desc=label, total=total, bar_format=bar_format, leave=False, delay=0.3) as bar:
        yield bar.update
