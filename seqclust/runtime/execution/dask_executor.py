"""Execution of tiles on dask.distributed, which handles scheduling and recovery from worker failures."""

import asyncio
import contextlib
import io
import logging
import pickle
import queue
import secrets
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import distributed

from seqclust.errors import SchedulerError
from seqclust.runtime.execution.serialization import (
    LazyValue,
    SharedObject,
    deserialize_object,
    from_record,
    get_build_id,
    serialize_object,
    to_record,
)
from seqclust.runtime.log import logger

Tag = TypeVar("Tag")

_CONNECT_TIMEOUT_SECONDS = 5
_CLOSE_TIMEOUT_SECONDS = 2
_POLL_INTERVAL_SECONDS = 2
_MAX_TILES_PER_TASK = 32  # a task costs the scheduler milliseconds, and a tile takes tens of them
_MAX_UPLOAD_ATTEMPTS = 4


def _get_version_string() -> str:
    python_version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return f"seqclust {get_build_id()}, distributed {distributed.__version__}, Python {python_version}"


def _require_same_version(remote_version: object, local_version: str, machine: str) -> None:
    if remote_version != local_version:
        description = remote_version if isinstance(remote_version, str) else f"no working seqclust ({remote_version})"
        raise SchedulerError(f"version mismatch: {machine} has {description}, and this program has {local_version}")


def _create_payload_plugin(data: bytes) -> Any:
    """Wrap `data` in a worker plugin, which the scheduler sends once to each current and future worker.

    It is an instance of Dask's base class: unpickling a subclass would crash a worker without seqclust, and the job
    would hang.
    """
    plugin: Any = distributed.WorkerPlugin()
    plugin.data = data
    return plugin


def _load_payload(name: str) -> Any:
    """Return the value of the payload `name` on this worker, deserializing it on first use."""
    worker = distributed.get_worker()
    if (plugin := worker.plugins.get(name)) is None:
        raise SchedulerError(f"worker {worker.address} no longer holds the sequences: its connection may have failed")
    return vars(plugin).setdefault("value", LazyValue(partial(deserialize_object, plugin.data, _load_payload))).get()


class _CleanupPlugin(distributed.SchedulerPlugin):
    """A scheduler plugin that unregisters the payloads of a disconnected client."""

    name, idempotent = "seqclust-cleanup", True

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(f"seqclust-{client}-"):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


def _run_tiles(client_version: str, payload_name: str, tiles: bytes) -> list[bytes]:
    _require_same_version(_get_version_string(), client_version, f"worker {distributed.get_worker().address}")
    process_tile = _load_payload(payload_name)
    return [to_record(process_tile(tile)) for tile in pickle.loads(tiles)]


class _Task:
    """A task that runs when it is unpickled, so that a worker without seqclust fails the task and stays connected."""

    def __init__(self, payload_name: str, tiles: list[Any]) -> None:
        self._arguments = _get_version_string(), payload_name, pickle.dumps(tiles, 5)

    def __reduce__(self) -> tuple[Any, ...]:
        return _run_tiles, self._arguments


class RemoteExecutor:
    """An executor of tiles on the workers of one scheduler, for the duration of one job."""

    def __init__(self, client: Any) -> None:
        self._client, self._address = client, client.scheduler.address
        self._payloads: dict[int, tuple[object, str]] = {}  # by id; the reference prevents reuse of the id
        self._futures = weakref.WeakSet[Any]()
        self._thread_count, self._last_poll_time = -1, -float("inf")

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert Dask and connection errors to `SchedulerError`."""
        try:
            if self._client.status != "running":  # the connection closed during local work
                raise ConnectionError("the connection is closed")
            yield
        except ImportError as error:
            _require_same_version(error, _get_version_string(), "a worker")
        except distributed.KilledWorker:
            raise SchedulerError("one task has killed several workers: check their logs and memory limit") from None
        except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
            raise SchedulerError(f"lost the scheduler at {self._address} ({error})") from None

    def start(self) -> None:
        """Verify the versions of the scheduler and the workers, and register the cleanup plugin."""
        with self._translate_errors():
            try:
                scheduler_version = self._client.run_on_scheduler(_get_version_string)
            except (ImportError, AttributeError) as error:
                scheduler_version = error
            _require_same_version(scheduler_version, _get_version_string(), "the scheduler")
            for address, worker_version in self._client.run(_get_version_string, on_error="return").items():
                if not isinstance(worker_version, OSError):  # OSError: the worker has exited
                    _require_same_version(worker_version, _get_version_string(), f"worker {address}")
            self._client.register_plugin(_CleanupPlugin())
            if worker_threads := self.get_thread_count():
                logger.info("aligning on %s threads of the workers at %s", f"{worker_threads:,}", self._address)

    def get_thread_count(self) -> int:
        """Return the total number of worker threads, refreshed at most once per `_POLL_INTERVAL_SECONDS`."""
        if time.monotonic() > self._last_poll_time + _POLL_INTERVAL_SECONDS:
            with self._translate_errors():
                worker_threads = sum(self._client.nthreads().values())
            if self._thread_count and not worker_threads:
                logger.warning("the scheduler at %s has no workers: waiting for them", self._address)
            self._thread_count, self._last_poll_time = worker_threads, time.monotonic()
        return self._thread_count

    def select_workers(self, requirement: Callable[[], object]) -> list[str]:
        """Return the addresses of the workers on which `requirement` does not raise. There is at least one."""
        while not self.get_thread_count():
            time.sleep(_POLL_INTERVAL_SECONDS)
        with self._translate_errors():
            outcomes = self._client.run(requirement, on_error="return")
        if addresses := [address for address, outcome in outcomes.items() if not isinstance(outcome, Exception)]:
            return addresses
        reason = next((f"{address}: {error}" for address, error in outcomes.items()), "all have disconnected")
        raise SchedulerError(f"no worker can run this job ({reason})")

    def _upload_payload(self, value: object | SharedObject) -> str:
        """Upload `value` to the workers unless it is already there, and return the name of its payload."""
        if id(value) not in self._payloads:
            name, stream = f"seqclust-{self._client.id}-{secrets.token_hex(6)}", io.BytesIO()
            serialize_object(value, stream, self._upload_payload)
            self._payloads[id(value)] = value, name
            for remaining_attempts in reversed(range(_MAX_UPLOAD_ATTEMPTS)):
                try:
                    self._client.register_plugin(_create_payload_plugin(stream.getvalue()), name=name)
                    break
                except OSError:  # a worker exited during the upload
                    if not remaining_attempts:
                        raise
        return self._payloads[id(value)][1]

    def run_tiles(
        self,
        process_tile: Callable[[Any], object],
        tiles: Iterable[tuple[Any, float, Tag]],
        total_cost: float,
        requirement: Callable[[], object] | None = None,
    ) -> Iterator[tuple[Tag, bytes, Any]]:
        """Yield ``(tag, record, result)`` for each ``(tile, cost, tag)``. Results stay on the workers until consumed.

        With a `requirement`, tiles run only on the workers that `select_workers` returns at the start.
        """
        pending, remaining_cost = iter(tiles), total_cost
        workers = None if requirement is None else self.select_workers(requirement)
        finished, tags = queue.SimpleQueue[Any](), dict[str, list[Tag]]()
        with self._translate_errors():
            while True:
                # Batches shrink with the remaining cost, to balance the load at the end.
                while len(tags) < (max_tasks := 2 * max(self.get_thread_count(), 1)) and (
                    batch := _take_batch(pending, remaining_cost / max_tasks)
                ):
                    remaining_cost -= sum(cost for _, cost, _ in batch)
                    task = pickle.dumps(_Task(self._upload_payload(process_tile), [tile for tile, _, _ in batch]), 5)
                    key = f"seqclust-{secrets.token_hex(16)}"
                    future = self._client.submit(pickle.loads, task, key=key, workers=workers)
                    tags[future.key] = [tag for _, _, tag in batch]
                    self._futures.add(future)
                    future.add_done_callback(finished.put)
                if not tags:
                    return
                try:
                    future = finished.get(timeout=_POLL_INTERVAL_SECONDS)
                except queue.Empty:
                    if workers and not set(workers) & set(self._client.nthreads()):
                        raise SchedulerError("all workers that can run this job have disconnected") from None
                    continue
                for tag, record in zip(tags.pop(future.key), future.result(), strict=True):
                    yield tag, record, from_record(record)

    def close(self) -> None:
        """Release the tasks and payloads, waiting at most `_CLOSE_TIMEOUT_SECONDS` for unresponsive workers."""

        async def unregister_payloads() -> None:
            unregister = self._client.scheduler.unregister_worker_plugin
            calls = [unregister(name=name) for _, name in self._payloads.values()]
            await asyncio.wait([asyncio.gather(*calls, return_exceptions=True)], timeout=_CLOSE_TIMEOUT_SECONDS)

        if self._client.status == "running":
            for future in list(self._futures):
                future.release()
            self._client.sync(unregister_payloads)


def _take_batch(tiles: Iterator[tuple[Any, float, Tag]], cost: float) -> list[tuple[Any, float, Tag]]:
    """Take `tiles` until their total cost reaches `cost` or their number reaches `_MAX_TILES_PER_TASK`."""
    batch = []
    for tile in tiles:
        batch.append(tile)
        cost -= tile[1]
        if cost <= 0 or len(batch) == _MAX_TILES_PER_TASK:
            break
    return batch


@contextlib.contextmanager
def connect_executor(scheduler: Any) -> Iterator[RemoteExecutor]:
    """Connect to `scheduler`, which is an address or an existing ``Client``. An existing client is not closed."""
    with contextlib.ExitStack() as stack:
        if not isinstance(scheduler, distributed.Client):
            scheduler = stack.enter_context(_open_client(scheduler))
        elif scheduler.status != "running":
            raise SchedulerError("the Dask client is not connected")
        executor = stack.enter_context(contextlib.closing(RemoteExecutor(scheduler)))
        executor.start()
        yield executor


@contextlib.contextmanager
def _open_client(address: Any) -> Iterator[Any]:
    """Open a ``Client`` for `address`, with Dask's logs and version warnings suppressed so that errors are one line."""
    with contextlib.ExitStack() as stack:
        for dask_logger in map(logging.getLogger, ("distributed", "distributed.client")):  # levels are set separately
            stack.callback(dask_logger.setLevel, dask_logger.level)
            dask_logger.setLevel(logging.CRITICAL)
        try:
            with ThreadPoolExecutor(1) as probe_thread:  # this thread may have an event loop, as in a notebook
                probe_thread.submit(
                    asyncio.run, asyncio.wait_for(_probe_scheduler(address), _CONNECT_TIMEOUT_SECONDS)
                ).result()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
                client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except Exception as error:  # another service on that port can cause any exception
            raise SchedulerError(f"cannot reach a Dask scheduler at {address}: {str(error) or 'timed out'}") from None
        try:
            yield client
        finally:
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                client.close(timeout=_CLOSE_TIMEOUT_SECONDS)


async def _probe_scheduler(address: str) -> None:
    """Complete a handshake with `address`. A ``Client`` would hang on a port that accepts but never responds."""
    connection_args = distributed.Security().get_connection_args("client")
    await (await distributed.connect(address, **connection_args)).close()
