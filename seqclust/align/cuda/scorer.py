"""The GPU stage: score a tile in the fastest sufficient arithmetic, and verify a sample of it on the CPU."""

from dataclasses import dataclass

import numpy as np

from seqclust.align.cuda.arithmetic import get_arithmetics
from seqclust.align.cuda.driver import acquire_stream
from seqclust.align.cuda.kernel import OVERFLOW
from seqclust.align.cuda.launch import DeviceScores, Profiles, ScoreFilter, score_profiles
from seqclust.align.exact.aligner import ExactAligner, ScoredPairs, Tile
from seqclust.align.exact.recurrence import PENDING
from seqclust.errors import DeviceError
from seqclust.model.arrays import concatenate_ranges

# Above this fraction of a tile's cells, repeating the tile in wider arithmetic is faster than rescoring on the CPU.
MAXIMUM_OVERFLOW_FRACTION = 0.01
_SAMPLE_SIZE = 32
_SAMPLE_CELLS = 3e7  # a few milliseconds on one core


@dataclass(frozen=True)
class TileScorer:
    """A pure function of a tile. A pair that is below the `thresholds` of both its sequences may be omitted."""

    aligner: ExactAligner
    thresholds: np.ndarray | None

    def __call__(self, tile: Tile) -> tuple[np.ndarray, ...]:
        """Return the tile's queries, targets and counts, then the fields of its `DeviceScores`."""
        generator = np.random.default_rng([int(tile.queries[0]), int(tile.targets[0])])
        sampled_queries = generator.permutation(len(tile.queries))[:_SAMPLE_SIZE]
        sampled_targets = np.full(len(tile.queries), -1)
        sampled_targets[sampled_queries] = generator.integers(tile.counts[sampled_queries])
        scores = self._score_on_device(tile, sampled_targets)
        pair_starts = np.cumsum(tile.counts) - tile.counts
        self._verify_sample(tile, scores, (pair_starts + sampled_targets)[sampled_queries], generator)
        return tile.queries, tile.targets, tile.counts, *scores

    def _score_on_device(self, tile: Tile, sampled_targets: np.ndarray) -> DeviceScores:
        aligner, scoring, score_filter = self.aligner, self.aligner.scoring, None
        if self.thresholds is not None:
            query_thresholds, target_thresholds = (
                self.thresholds[indices].clip(0, 2**30).astype(np.int32) for indices in (tile.queries, tile.targets)
            )
            score_filter = ScoreFilter(query_thresholds, target_thresholds, sampled_targets)
        strands = aligner.get_aligned_strands(tile.queries)
        lengths = np.repeat(aligner.lengths[tile.queries], strands.shape[1])
        residues = aligner.packed.residues[concatenate_ranges(aligner.packed.starts[strands.ravel()], lengths)]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        profiles = Profiles(scoring.matrix, residues, starts, strands.shape[1], scoring.gap_open, scoring.gap_extend)
        with acquire_stream() as stream:
            for arithmetic in get_arithmetics(stream.device.capability):
                scores = score_profiles(
                    stream, arithmetic, profiles, aligner.packed, tile.targets, tile.counts, score_filter
                )
                overflowed = decode_pairs(tile, scores, np.flatnonzero(scores.encoded_scores == OVERFLOW))
                if aligner.count_cells(overflowed).sum() <= MAXIMUM_OVERFLOW_FRACTION * tile.cells:
                    break
        return scores

    def _verify_sample(
        self, tile: Tile, scores: DeviceScores, pair_indices: np.ndarray, generator: np.random.Generator
    ) -> None:
        """Rescore the pairs at `pair_indices`, alternating with random pairs of those that passed the filter."""
        positions = pair_indices
        if self.thresholds is not None:
            if not np.isin(pair_indices, scores.pair_indices, kind="table").all():
                raise DeviceError("the GPU omitted a requested score: check the GPU, or use device cpu")
            passed = generator.integers(len(scores.pair_indices), size=len(pair_indices))
            positions = np.column_stack([np.searchsorted(scores.pair_indices, pair_indices), passed]).ravel()
        actual = decode_pairs(tile, scores, positions[scores.encoded_scores[positions] != OVERFLOW])
        cells = self.aligner.count_cells(actual)
        actual = actual.take(np.cumsum(cells) - cells < _SAMPLE_CELLS)
        expected = self.aligner.score_pairs(actual.first, actual.second)
        for index in np.flatnonzero((actual.scores != expected.scores) | (actual.minus != expected.minus)):
            gpu, cpu = (f"{p.scores[index]} (strand {'-' if p.minus[index] else '+'})" for p in (actual, expected))
            raise DeviceError(f"the GPU scored a pair {gpu} and the CPU {cpu}: check the GPU, or use device cpu")


def decode_pairs(tile: Tile, scores: DeviceScores, positions: np.ndarray) -> ScoredPairs:
    """Return the pairs at `positions` of `scores`. A score that overflowed is `PENDING`."""
    pair_indices, encoded_scores = scores.get_pair_indices(positions), scores.encoded_scores[positions]
    pair_starts = np.cumsum(tile.counts) - tile.counts
    rows = np.searchsorted(pair_starts, pair_indices, "right") - 1
    return ScoredPairs(
        tile.queries[rows],
        tile.targets[pair_indices - pair_starts[rows]],
        np.where(encoded_scores == OVERFLOW, np.int32(PENDING), encoded_scores >> 1),
        encoded_scores & 1 == 1,
    )
