"""The `Aligner` protocol, its inputs and outputs, and its exact implementation on the CPU."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs, Tile
from seqclust.align.genomes import align_segments, is_genome_pair
from seqclust.align.scoring.scheme import Scoring
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.stages import Stage, TileCache
from seqclust.runtime.execution.tiles import track_progress

Result = TypeVar("Result", bound=tuple)
TileInput = TypeVar("TileInput")

LONG_JOB_CELLS = 1e11  # exact alignment of this many cells takes several seconds


@dataclass(frozen=True)
class AlignmentJob:
    """The pairs to align: each sequence q against the targets with an index below ``limits[q]``.

    Queries and targets are each sorted by increasing length, and the non-zero `limits` are non-decreasing.
    `target_mask` restricts the targets; by default every sequence is eligible.
    """

    aligner: ExactAligner
    limits: np.ndarray
    context: ExecutionContext
    target_mask: np.ndarray | None = None

    @property
    def threads(self) -> int | None:
        return self.context.threads

    @cached_property
    def is_target(self) -> np.ndarray:
        is_below_limit = np.arange(len(self.limits)) < self.limits.max()
        return is_below_limit if self.target_mask is None else is_below_limit & self.target_mask

    @cached_property
    def _target_counts(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.is_target)])[self.limits]

    @property
    def queries(self) -> np.ndarray:
        return np.flatnonzero(self._target_counts)

    @cached_property
    def cells(self) -> float:
        """The total number of dynamic-programming cells, on one strand."""
        cumulative_lengths = np.concatenate([[0], np.cumsum(self.aligner.lengths[self.is_target], dtype=np.float64)])
        return float((self.aligner.lengths * cumulative_lengths[self._target_counts]).sum())

    def select_pairs(
        self, query_mask: np.ndarray | bool = True, target_mask: np.ndarray | bool = True
    ) -> "AlignmentJob":
        """Return the job restricted to the queries in `query_mask` and the targets in `target_mask`."""
        return replace(self, limits=self.limits * query_mask, target_mask=self.is_target & target_mask)

    def orient_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the queries, targets and counts of the whole job, as in a `Tile`. A rectangle may be transposed."""
        queries, targets = self.queries, np.flatnonzero(self.is_target)
        counts = self._target_counts[queries]
        if len(queries) > len(targets) and (counts == len(targets)).all():  # the larger set fills the SIMD lanes
            queries, targets, counts = targets, queries, np.full(len(targets), len(queries))
        return queries, targets, counts

    def iter_tiles(self, scale: int = 1) -> Iterator[tuple[Tile, float]]:
        """Yield ``(tile, cell count)`` for tiles of `scale` times the default size."""
        return ((tile, tile.cells) for tile in self.aligner.iter_tiles(*self.orient_pairs(), scale))

    def create_tile_cache(self, process_tile: object) -> TileCache:
        return TileCache(process_tile, self.context, is_long=self.cells >= LONG_JOB_CELLS)

    def run_stage(
        self,
        label: str,
        process_tile: Callable[[TileInput], Result],
        tiles: Iterable[tuple[TileInput, float]],
        total_cost: float,
    ) -> Iterator[Result]:
        """Run `process_tile` on ``(tile, cost)`` pairs as a `Stage`, and report progress towards `total_cost`."""
        with track_progress(label, total_cost) as advance:
            for cost, result in Stage(process_tile, self.context, self.create_tile_cache(process_tile)).run(
                tiles, total_cost
            ):
                advance(cost)
                yield result


class HitFilter(Protocol):
    """The alignments that the caller requires, which determines the work that an aligner may skip."""

    @property
    def traces_all_hits(self) -> bool:
        """Whether nearly every pair that reaches `compute_min_scores` requires a traceback."""

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
        """Return the score of each pair below which it may be omitted, or None if all pairs are required."""

    def compute_thresholds(self) -> np.ndarray | None:
        """Return a score threshold for each sequence, for filtering on the GPU.

        The `compute_min_scores` of a pair is never below the smaller of its two thresholds.
        """

    def compute_min_segment_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the minimum score for aligning each genome pair in segments, which each segment must also reach."""

    def needs_traceback(self, pairs: ScoredPairs) -> np.ndarray:
        """Return the mask of the `pairs` that require a traceback."""


class Hits(NamedTuple):
    """Scored `pairs`, and the `paths` of those at the indices `traced`.

    The segments of a genome pair are adjacent, in order of decreasing score.
    """

    pairs: ScoredPairs
    traced: np.ndarray
    paths: np.ndarray


@dataclass(frozen=True)
class MapReduceTask(Generic[TileInput, Result]):
    """A task that computes the hits of a tile and reduces them in the same worker thread."""

    find_hits: Callable[[TileInput], Hits]
    reduce_hits: Callable[[Hits], Result]

    def __call__(self, tile: TileInput) -> Result:
        return self.reduce_hits(self.find_hits(tile))


class Aligner(Protocol):
    """The interface of `CpuAligner`, `aligners.SeededAligner` and `cuda.aligner.CudaAligner`."""

    def find_hits(
        self, job: AlignmentJob, hit_filter: HitFilter, reduce_hits: Callable[[Hits], Result]
    ) -> Iterator[Result]:
        """Yield the hits of `job` tile by tile, in any order, each reduced by `reduce_hits` where it was computed."""


class CpuAligner:
    """The exact aligner that runs the SIMD kernels."""

    def find_hits(
        self, job: AlignmentJob, hit_filter: HitFilter, reduce_hits: Callable[[Hits], Result]
    ) -> Iterator[Result]:
        return job.run_stage(
            "aligning",
            MapReduceTask(partial(find_tile_hits, job.aligner, hit_filter), reduce_hits),
            job.iter_tiles(),
            job.cells,
        )


class ScoreOnlyFilter:
    """The `HitFilter` that retains every pair's local score, without traceback. Subclasses may set a minimum score."""

    traces_all_hits = False

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
        return None

    def compute_thresholds(self) -> np.ndarray | None:
        return None

    def compute_min_segment_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.full(len(first), np.inf)

    def needs_traceback(self, pairs: ScoredPairs) -> np.ndarray:
        return np.zeros(len(pairs.first), bool)


def find_tile_hits(aligner: ExactAligner, hit_filter: HitFilter, tile: Tile) -> Hits:
    """Score `tile` exactly, and return the hits that pass `hit_filter`."""
    return trace_hits(aligner, hit_filter, aligner.score_tile(tile))


def trace_hits(aligner: ExactAligner, hit_filter: HitFilter, pairs: ScoredPairs) -> Hits:
    """Drop the exactly scored `pairs` that fail `hit_filter`, and compute the tracebacks that it requests."""
    pairs = pairs.to_canonical_order()
    if (min_scores := hit_filter.compute_min_scores(pairs.first, pairs.second)) is not None:
        pairs = pairs.take(pairs.scores >= min_scores)
    genome_pairs = np.flatnonzero(is_genome_pair(aligner, pairs.first, pairs.second))
    min_scores = hit_filter.compute_min_segment_scores(pairs.first[genome_pairs], pairs.second[genome_pairs])
    is_segmented = pairs.scores[genome_pairs] >= min_scores
    genome_pairs, min_scores = genome_pairs[is_segmented], min_scores[is_segmented]
    segments = [
        align_segments(aligner, pairs.take(np.array([pair])), min_segment_score)
        for pair, min_segment_score in zip(genome_pairs, min_scores, strict=True)
    ]
    if segments:
        pairs = pairs.take(np.delete(np.arange(len(pairs.first)), genome_pairs))
    traced = np.flatnonzero(hit_filter.needs_traceback(pairs))
    return concatenate_hits(
        [
            Hits(pairs, traced, aligner.trace_pairs(pairs.take(traced))),
            *(Hits(segment_pairs, np.arange(len(paths)), paths) for segment_pairs, paths in segments),
        ]
    )


def concatenate_hits(parts: list[Hits]) -> Hits:
    """Concatenate `parts`, offsetting their `traced` indices."""
    if len(parts) == 1:
        return parts[0]
    offsets = np.cumsum([0, *(len(part.pairs.first) for part in parts)])
    return Hits(
        ScoredPairs(*map(np.concatenate, zip(*(part.pairs for part in parts), strict=True))),
        np.concatenate([part.traced + offset for part, offset in zip(parts, offsets, strict=False)]),
        np.concatenate([part.paths for part in parts]),
    )


def create_all_pairs_job(
    sequences: SequenceSet, indices: np.ndarray, scoring: Scoring, context: ExecutionContext
) -> AlignmentJob:
    """Create the job for all pairs of the sequences at `indices`, which must be distinct and in content order."""
    return AlignmentJob(ExactAligner(*sequences.gather_residues(indices), scoring), np.arange(len(indices)), context)
