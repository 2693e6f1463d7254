"""Exact Smith-Waterman alignment, which dispatches each pair to the narrowest lane type and best-suited kernel."""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from seqclust.align.exact.batch import MAX_BATCH_LENGTH, allocate_batch_workspace, score_block, score_runs
from seqclust.align.exact.recurrence import PENDING, PackedSequences, build_kernel_scoring, pack_sequences
from seqclust.align.exact.striped import BAND_ROWS, allocate_striped_workspace, score_pairs
from seqclust.align.exact.traceback import PATH_DTYPE, PathRecord, trace_alignment, trace_short_pairs
from seqclust.align.scoring.scheme import Scoring
from seqclust.errors import DataError
from seqclust.model.arrays import as_read_only
from seqclust.runtime.execution.serialization import SharedObject

_TILE_CELLS = 1 << 30
_TILE_PAIRS = 1 << 17
_TILE_ROWS = 2048
_TARGET_TILE_COUNT = 1024
_MAX_TILE_GROWTH = 8  # limits a tile to about a second, which bounds the latency of Ctrl-C
_MAX_BATCH_LANES = 64
_MIN_RESIDUES_FOR_16_BIT_BATCH = 40_000  # below it, loading or compiling another kernel costs more than it saves
_MAX_ALIGNMENT_SCORE = 2**31 - 2**27


class Tile(NamedTuple):
    """A unit of work: ``queries[i]`` against ``targets[:counts[i]]``. The targets are sorted by increasing length."""

    queries: np.ndarray
    targets: np.ndarray
    counts: np.ndarray
    cells: float

    def expand_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the query and the target of each pair, and the offset of each query's first pair."""
        row_starts = np.concatenate([[0], np.cumsum(self.counts)])
        second = np.concatenate([self.targets[:count] for count in self.counts.tolist()])
        return np.repeat(self.queries, self.counts), second, row_starts


class ScoredPairs(NamedTuple):
    """Pairs of sequence indices with scores. `minus` is set where the reverse complement of `first` scores higher."""

    first: np.ndarray
    second: np.ndarray
    scores: np.ndarray
    minus: np.ndarray

    def take(self, selection: np.ndarray) -> "ScoredPairs":
        return ScoredPairs(*(column[selection] for column in self))

    def to_canonical_order(self) -> "ScoredPairs":
        """Return the pairs with ``first >= second``, which is independent of the orientation of the tile."""
        return self._replace(first=np.maximum(self.first, self.second), second=np.minimum(self.first, self.second))


class ExactAligner(SharedObject):
    """A thread-safe Smith-Waterman aligner over encoded sequences, which are identified by index."""

    def __init__(self, residues: np.ndarray, starts: np.ndarray, scoring: Scoring) -> None:
        self.scoring, self.lengths = scoring, np.diff(starts)
        self.packed = pack_sequences(residues, starts, scoring.both_strands)
        self.costs = build_kernel_scoring(scoring, int(self.packed.residues.max()) + 1)
        self.max_length = int(self.lengths.max())
        if self.max_length > (limit := _MAX_ALIGNMENT_SCORE // int(scoring.matrix.max())):
            raise DataError(
                f"a sequence has {self.max_length:,} residues, but these substitution scores allow at most {limit:,}"
            )
        self._max_score_step = max(2 * int(abs(scoring.matrix).max()), scoring.gap_open + 2 * scoring.gap_extend)
        # The prefix scan subtracts up to BAND_ROWS / 2 gap extensions in one operation.
        self._supports_16_bit_striped = scoring.gap_extend * BAND_ROWS // 2 < 2**15
        self._thread_local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the plus strands and the scoring, because the workspaces are specific to one CPU."""
        starts = self.packed.starts[: len(self.lengths) + 1]
        return ExactAligner, (self.packed.residues[: starts[-1]], starts, self.scoring)

    def get_workspace(self, factory: Callable[..., Any], *arguments: Any) -> Any:
        """Return ``factory(*arguments)``, cached per thread because page faults cost more than a short alignment."""
        workspaces = vars(self._thread_local).setdefault("workspaces", {})
        if (factory, arguments) not in workspaces:
            workspaces[factory, arguments] = factory(*arguments)
        return workspaces[factory, arguments]

    @cached_property
    def score_upper_bounds(self) -> np.ndarray:
        """An upper bound on the score of any alignment of each sequence."""
        return self.scoring.sum_positive_scores(
            self.scoring.matrix.max(axis=1), self.packed.residues, self.packed.starts[: len(self.lengths) + 1]
        )

    def get_strand_indices(self, indices: Any, minus: Any) -> Any:
        """Return the indices in `packed` of the sequences `indices`, on the minus strand where `minus` is set."""
        return np.where(minus, 2 * len(self.lengths) - 1 - indices, indices)

    def get_aligned_strands(self, indices: np.ndarray) -> np.ndarray:
        """Return the indices in `packed` with one row for each of `indices` and one column for each aligned strand."""
        return self.get_strand_indices(indices[:, None], np.arange(1 + self.scoring.both_strands) == 1)

    def get_codes(self, index: int, minus: bool = False) -> np.ndarray:
        """Return the residue codes of sequence `index`, reverse-complemented if `minus` is set."""
        packed_index = self.get_strand_indices(index, True) if minus else index
        return self.packed.residues[self.packed.starts[packed_index] : self.packed.starts[packed_index + 1]]

    def iter_tiles(
        self, queries: np.ndarray, targets: np.ndarray, counts: np.ndarray, scale: float = 1
    ) -> Iterator[Tile]:
        """Split a job, specified like a `Tile`, into tiles of `scale` times the default size.

        `counts` must be non-decreasing. Larger jobs use larger tiles, because a Dask client has a fixed cost per tile.
        """
        cumulative_lengths = np.concatenate([[0], np.cumsum(self.lengths[targets], dtype=np.float64)])
        query_lengths = self.lengths[queries]
        cumulative_rows, cumulative_cells, cumulative_pairs = (
            np.cumsum([0, *costs.tolist()], dtype=np.float64)
            for costs in (query_lengths, query_lengths * cumulative_lengths[counts], counts)
        )
        tile_cells = scale * np.clip(
            cumulative_cells[-1] / scale / _TARGET_TILE_COUNT, _TILE_CELLS, _MAX_TILE_GROWTH * _TILE_CELLS
        )
        stop = len(queries)
        while stop > 0 and counts[stop - 1] > 0:  # longest queries first, so that the smallest tiles run last
            start_by_cost = max(
                np.searchsorted(cumulative_cells, cumulative_cells[stop] - tile_cells),
                np.searchsorted(cumulative_pairs, cumulative_pairs[stop] - scale * _TILE_PAIRS),
            )
            start = int(
                min(start_by_cost, np.searchsorted(cumulative_rows, cumulative_rows[stop] - _TILE_ROWS), stop - 1)
            )
            target_start, target_count = 0, int(counts[stop - 1])
            while target_start < target_count:
                granularity = (
                    1
                    if max(query_lengths[start:stop].max(), self.lengths[targets[target_start]]) > MAX_BATCH_LENGTH
                    else _MAX_BATCH_LANES
                )
                max_targets = (
                    np.searchsorted(
                        cumulative_lengths,
                        cumulative_lengths[target_start]
                        + 2 * tile_cells / (cumulative_rows[stop] - cumulative_rows[start]),
                    )
                    - target_start
                )
                target_stop = min(
                    target_count,
                    target_start
                    + max(1, int(min(max_targets, 2 * scale * _TILE_PAIRS // (stop - start))) // granularity)
                    * granularity,
                )
                tile_counts = (counts[start:stop] - target_start).clip(0, target_stop - target_start)
                yield Tile(
                    queries[start:stop],
                    targets[target_start:target_stop],
                    tile_counts,
                    float(
                        (
                            query_lengths[start:stop]
                            * (cumulative_lengths[target_start + tile_counts] - cumulative_lengths[target_start])
                        ).sum()
                    ),
                )
                target_start = target_stop
            stop = start

    def score_tile(self, tile: Tile) -> ScoredPairs:
        """Score all pairs of `tile` on each aligned strand, starting with 8-bit lanes."""
        first, second, row_starts = tile.expand_pairs()

        def score_strand(minus: bool, lower_bounds: np.ndarray) -> np.ndarray:
            scores = np.full(len(first), PENDING, np.int32)
            if self._max_score_step < 2**7:
                workspace = self.get_workspace(allocate_batch_workspace, np.uint8, self.max_length)
                queries, resume_indices = (
                    self.get_strand_indices(tile.queries, minus),
                    np.zeros(len(tile.queries), np.int64),
                )
                score_block(
                    self.packed, self.costs, queries, tile.targets, row_starts, workspace, resume_indices, scores
                )
            return self._score_pending(self.packed, self.get_strand_indices(first, minus), second, lower_bounds, scores)

        plus_scores = score_strand(False, np.zeros(len(first), np.int32))
        minus_scores = score_strand(True, plus_scores) if self.scoring.both_strands else plus_scores
        return ScoredPairs(first, second, np.maximum(plus_scores, minus_scores), minus_scores > plus_scores)

    def score_pairs(self, first: np.ndarray, second: np.ndarray) -> ScoredPairs:
        """Score pairs in any order, on each strand, without the 8-bit pass."""
        order = np.lexsort((self.lengths[second], first))
        scores = np.zeros((2, len(first)), np.int32)
        for strand, indices in enumerate(self.get_aligned_strands(first[order]).T):
            pending = np.full(len(first), PENDING, np.int32)
            scores[strand, order] = self._score_pending(self.packed, indices, second[order], scores[0, order], pending)
        return ScoredPairs(first, second, scores.max(axis=0), scores[1] > scores[0])

    def count_cells(self, pairs: ScoredPairs) -> np.ndarray:
        """Return the size of each pair's dynamic-programming matrix."""
        return self.lengths[pairs.first].astype(np.float64) * self.lengths[pairs.second]

    def score_pair_list(self, first: np.ndarray, second: np.ndarray, is_high_scoring: np.ndarray) -> ScoredPairs:
        """Score pairs on the plus strand. Pairs marked in `is_high_scoring` skip the 8-bit pass.

        The pairs must be grouped by `first`, and sorted within each group by increasing length of `second`.
        """
        scores, low_scoring = np.full(len(first), PENDING, np.int32), np.flatnonzero(~is_high_scoring)
        if self._max_score_step < 2**7 and len(low_scoring):
            batch_scores = scores[low_scoring]
            score_runs(
                self.packed,
                self.costs,
                first[low_scoring],
                second[low_scoring],
                self.get_workspace(allocate_batch_workspace, np.uint8, self.max_length),
                batch_scores,
            )
            scores[low_scoring] = batch_scores
        return ScoredPairs(
            first,
            second,
            self._score_pending(self.packed, first, second, np.zeros_like(scores), scores),
            np.zeros(len(first), bool),
        )

    def score_codes(self, rows: np.ndarray, columns: np.ndarray) -> int:
        """Return the local alignment score of the residue codes `rows` and `columns`."""
        packed = pack_sequences(np.concatenate([rows, columns]), np.cumsum([0, len(rows), len(columns)]), False)
        return int(self._score_pending(packed, np.array([0]), np.array([1]), *np.array([[0], [PENDING]], np.int32))[0])

    def _score_pending(
        self,
        packed: PackedSequences,
        first: np.ndarray,
        second: np.ndarray,
        lower_bounds: np.ndarray,
        scores: np.ndarray,
    ) -> np.ndarray:
        """Compute the `PENDING` entries of `scores` in place, with successively wider lanes.

        A score below its entry in `lower_bounds` may be reported as that bound.
        """
        passes: list[tuple[bool, DTypeLike]] = []
        if self._max_score_step < 2**15 and len(packed.residues) >= _MIN_RESIDUES_FOR_16_BIT_BATCH:
            passes.append((True, np.uint16))
        if self._supports_16_bit_striped:
            passes.append((False, np.int16))
        for is_batch, lane_type in [*passes, (True, np.int32), (False, np.int32)]:
            pending = np.flatnonzero(scores == PENDING)
            if len(pending) >= (2 if is_batch else 1):
                pairs, pending_scores = (packed, self.costs, first[pending], second[pending]), scores[pending]
                if is_batch:
                    score_runs(
                        *pairs, self.get_workspace(allocate_batch_workspace, lane_type, self.max_length), pending_scores
                    )
                else:
                    top_border = self.get_workspace(np.empty, (self.max_length, 2), np.int32)
                    score_pairs(
                        *pairs,
                        lower_bounds[pending],
                        top_border,
                        self.get_workspace(allocate_striped_workspace, lane_type),
                        pending_scores,
                    )
                scores[pending] = pending_scores
        return scores

    def _select_lane_type(self, score: int) -> DTypeLike:
        return np.int16 if self._supports_16_bit_striped and score < 2**16 - 1 else np.int32

    def trace_codes(self, rows: np.ndarray, columns: np.ndarray, score: int) -> tuple[PathRecord, bytes]:
        """Return the path and the steps of the alignment of `rows` and `columns`. `score` selects the lane width."""
        return trace_alignment(
            as_read_only(rows),
            as_read_only(columns),
            self.costs,
            self.get_workspace(allocate_striped_workspace, self._select_lane_type(score), BAND_ROWS),
        )

    def trace_pairs(self, pairs: ScoredPairs) -> np.ndarray:
        """Return a `PATH_DTYPE` record for each pair. The rows are the aligned strand of ``pairs.first``."""
        paths = np.zeros(len(pairs.first), PATH_DTYPE)
        is_short = np.maximum(self.lengths[pairs.first], self.lengths[pairs.second]) <= BAND_ROWS
        if is_short.any():
            short_pairs, short_paths = pairs.take(is_short), paths[is_short]
            workspace = self.get_workspace(
                allocate_striped_workspace, self._select_lane_type(short_pairs.scores.max()), BAND_ROWS
            )
            zeros = self.get_workspace(np.zeros, (BAND_ROWS, 2), np.int32)
            first = self.get_strand_indices(short_pairs.first, short_pairs.minus)
            trace_short_pairs(
                self.packed,
                self.costs,
                first,
                short_pairs.second,
                zeros,
                workspace,
                short_paths,
                np.empty(2 * BAND_ROWS, np.uint8),
            )
            paths[is_short] = short_paths
        for pair in np.flatnonzero(~is_short):
            first, second, score, minus = (column[pair] for column in pairs)
            paths[pair] = self.trace_codes(self.get_codes(first, minus), self.get_codes(second), score)[0]
        return paths
