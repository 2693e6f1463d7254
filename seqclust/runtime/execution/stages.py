"""Stages of tiles that run on threads or on a Dask cluster, with optional checkpoints."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from seqclust.runtime.execution.checkpoints import CheckpointKey
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.serialization import compute_fingerprint, from_record, get_build_id, to_record
from seqclust.runtime.execution.tiles import map_tiles, run_tiles

if TYPE_CHECKING:
    from seqclust.runtime.execution.dask_executor import RemoteExecutor

Tile = TypeVar("Tile")
Result = TypeVar("Result", bound=tuple)

_MIN_REMOTE_SECONDS = 0.1  # the round trip of an empty Dask task takes 0.02 s


class TileCache:
    """The checkpointed results of `process_tile`, keyed by fingerprints of that function, the tile and the build."""

    def __init__(self, process_tile: object, context: ExecutionContext, *, is_long: bool) -> None:
        store = context.checkpoint_store
        self.checkpoint_store = store if store is not None and (is_long or store.is_user_specified) else None
        self._process_tile = process_tile

    @functools.cached_property
    def _stage_fingerprint(self) -> bytes:
        return compute_fingerprint((get_build_id(), self._process_tile))

    def compute_key(self, tile: object) -> CheckpointKey:
        return CheckpointKey(self._stage_fingerprint, compute_fingerprint((self._stage_fingerprint, tile)))

    def get_or_compute(self, compute: Callable[[Tile], Result], tile: Tile) -> Result:
        """Return the checkpointed result of `tile`, or else compute and save it."""
        if self.checkpoint_store is None:
            return compute(tile)
        if (key := self.compute_key(tile)) in self.checkpoint_store:
            return from_record(self.checkpoint_store[key])
        result = compute(tile)
        self.checkpoint_store.save_record(key, to_record(result))
        return result


class Stage(Generic[Tile, Result]):
    """The application of `process_tile` to tiles, locally or remotely.

    `process_tile` must be pure and return a tuple of arrays, and both it and the tiles must be picklable. Tiles whose
    total estimated time on one thread is at most `_MIN_REMOTE_SECONDS` run locally. With a `requirement`, `run` uses
    only the Dask workers on which that function does not raise.
    """

    def __init__(
        self,
        process_tile: Callable[[Tile], Result],
        context: ExecutionContext,
        tile_cache: TileCache | None = None,
        requirement: Callable[[], object] | None = None,
    ) -> None:
        self.process_tile, self._tile_cache, self._requirement = process_tile, tile_cache, requirement
        self._threads, self._remote = context.threads, context.remote

    def run(
        self, tiles: Iterable[tuple[Tile, float]], total_cost: float, seconds: float = math.inf
    ) -> Iterator[tuple[float, Result]]:
        """Yield ``(cost, result)`` for each ``(tile, cost)``, in any order. `seconds` is the estimated total time."""
        if self._remote is not None and seconds > _MIN_REMOTE_SECONDS:
            yield from self._run_remotely(self._remote, tiles, total_cost)
            return
        process_tile = self.process_tile
        if self._tile_cache is not None:
            process_tile = functools.partial(self._tile_cache.get_or_compute, process_tile)
        for (_, cost), result in run_tiles(lambda tile: process_tile(tile[0]), tiles, self._threads):
            yield cost, result

    def map(
        self, prepare_tile: Callable[[Any], Tile], parts: Sequence[Any], estimate_seconds: Callable[[Tile], float]
    ) -> list[Result]:
        """Prepare a tile locally from each of `parts`, and return their results in any order, without checkpoints."""
        if self._remote is None:
            return map_tiles(lambda part: self.process_tile(prepare_tile(part)), parts, self._threads)
        tiles, prepared_tiles, seconds = (tile for _, tile in run_tiles(prepare_tile, parts, self._threads)), [], 0.0
        for tile in tiles:
            prepared_tiles.append(tile)
            seconds += estimate_seconds(tile)
            if seconds > _MIN_REMOTE_SECONDS:
                remote_tiles = ((tile, 1, None) for tile in chain(prepared_tiles, tiles))
                return [result for _, _, result in self._remote.run_tiles(self.process_tile, remote_tiles, len(parts))]
        return map_tiles(self.process_tile, prepared_tiles, self._threads)

    def _run_remotely(
        self, remote: "RemoteExecutor", tiles: Iterable[tuple[Tile, float]], total_cost: float
    ) -> Iterator[tuple[float, Result]]:
        """Run the tiles without a checkpoint on `remote`, and then yield the checkpointed results."""
        tile_cache, checkpoint_store = self._tile_cache, self._tile_cache and self._tile_cache.checkpoint_store
        cached_tiles: list[tuple[CheckpointKey, float]] = []

        def iter_uncached_tiles() -> Iterator[tuple[Tile, float, tuple[CheckpointKey, float]]]:
            for tile, cost in tiles:
                key = tile_cache.compute_key(tile) if tile_cache and checkpoint_store else CheckpointKey(b"", b"")
                if checkpoint_store and key in checkpoint_store:
                    cached_tiles.append((key, cost))
                else:
                    yield tile, cost, (key, cost)

        for (key, cost), record, result in remote.run_tiles(
            self.process_tile, iter_uncached_tiles(), total_cost, self._requirement
        ):
            if checkpoint_store:
                checkpoint_store.save_record(key, record)
            yield cost, result
        while checkpoint_store and cached_tiles:
            key, cost = cached_tiles.pop()
            yield cost, from_record(checkpoint_store[key])
