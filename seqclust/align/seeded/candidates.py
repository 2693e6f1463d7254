"""Candidate pairs of proteins from seeding, computed for pairs of sequence blocks to bound memory and tile size."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.jobs import AlignmentJob
from seqclust.align.scoring.statistics import compute_ungapped_lambda
from seqclust.align.seeded.join import (
    MAX_BLOCK_SEQUENCES,
    WINDOW_OFFSET,
    WINDOW_SIZE,
    JoinParameters,
    allocate_run_workspace,
    create_pair_filter,
    deduplicate_candidates,
    join_kmers,
)
from seqclust.align.seeded.kmers import build_position_index, build_sorted_kmer_keys
from seqclust.align.seeded.masking import MASKED, compute_seed_codes
from seqclust.model.alphabet import PROTEIN
from seqclust.runtime.execution.serialization import LazyValue

REDUCED_ALPHABET: tuple[str, ...] = ("LVIM", "C", "A", "G", "ST", "P", "FYW", "EQ", "DN", "KR", "H")
_UNGAPPED_LOG_K = -2.0  # for BLOSUM62; the values of other matrices are close enough for a filter
_X_DROP_NATS = 5.0
_CONFIDENT_EVALUE = 1e-5
_MIN_TILE_KMERS, _MAX_TILE_KMERS = 500_000, 21_000_000  # of one shape in one tile
_BLOCK_RESIDUES = 10_000_000
_MAX_PARTITIONS = 16
_INITIAL_RUN_CAPACITY = 1024
_MAX_UNMERGED_CANDIDATES = 1 << 23


@dataclass(frozen=True)
class SeedParameters:
    """The sensitivity settings of protein seeding.

    `shapes` are the spaced-seed patterns. `min_window_matches` is the number of residues that must match in a window of
    `WINDOW_SIZE`, and `evalue` is the pairwise E-value threshold of the ungapped extension. For very large inputs,
    `max_centers` is that of `JoinParameters`, and `kmer_fraction` is the fraction of k-mers to sample.
    """

    shapes: tuple[str, ...]
    min_window_matches: int
    evalue: float
    max_centers: int = 0
    kmer_fraction: float = 1


SEED_PRESETS = {
    "fast": SeedParameters(("11101101011",), 34, 1e-9),
    "default": SeedParameters(("11101011", "1101100101", "1110010011", "110100010101", "1100100100011"), 20, 0.01),
}


def compute_min_ungapped_scores(aligner: ExactAligner, evalue: float) -> np.ndarray:
    """Return a term for each sequence, such that the sum for a pair is the ungapped score whose E-value is `evalue`."""
    return (np.log(aligner.lengths) + (_UNGAPPED_LOG_K - np.log(evalue)) / 2) / compute_ungapped_lambda(aligner.scoring)


class _Tile(NamedTuple):
    """Two blocks of sequences, and the range of k-mer hashes to process."""

    queries: range
    targets: range
    hash_range: tuple[float, float]


def find_candidates(job: AlignmentJob, seed_parameters: SeedParameters) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the sorted candidates of each completed pair of blocks, and the fraction of `job` that they represent.

    A candidate is encoded as ``first << 32 | second << 1 | is_confident``.
    """
    aligner, lambda_ = job.aligner, compute_ungapped_lambda(job.aligner.scoring)
    confidence_margin = max(0.0, np.log(seed_parameters.evalue / _CONFIDENT_EVALUE) / lambda_)
    min_scores = compute_min_ungapped_scores(aligner, seed_parameters.evalue)
    parameters = JoinParameters(
        seed_parameters.min_window_matches,
        round(_X_DROP_NATS / lambda_),
        min_scores,
        confidence_margin,
        seed_parameters.max_centers,
    )
    process_tile = partial(
        _join_tile,
        aligner,
        LazyValue(partial(_prepare_seed_codes, aligner)),
        seed_parameters.shapes,
        parameters,
        job.limits,
        job.is_target,
    )
    tiles, accumulated = _plan_tiles(job, seed_parameters), dict[tuple[int, ...], np.ndarray]()
    remaining_partitions = Counter((tile.queries.start, tile.targets.start) for tile in tiles)
    for starts, tile_candidates in job.run_stage("seeding", process_tile, ((tile, 1) for tile in tiles), len(tiles)):
        blocks = tuple(starts.tolist())
        accumulated[blocks] = (
            _merge_candidates([accumulated.pop(blocks), tile_candidates]) if blocks in accumulated else tile_candidates
        )
        remaining_partitions[blocks] -= 1
        if not remaining_partitions[blocks]:
            yield accumulated.pop(blocks), 1 / len(remaining_partitions)


def _plan_tiles(job: AlignmentJob, seed_parameters: SeedParameters) -> list[_Tile]:
    """Partition each pair of blocks by k-mer hash.

    Each partition finds most related pairs again, so their number is the minimum that the workers and memory require.
    """
    starts = job.aligner.packed.starts
    blocks = [range(len(job.limits))] if seed_parameters.max_centers else _split_blocks(job.aligner.lengths)
    pairs = [
        (queries, targets)
        for queries in blocks[::-1]
        for targets in blocks[::-1]
        if job.is_target[targets.start : min(targets.stop, job.limits[queries.start : queries.stop].max())].any()
    ]
    tiles, target_partitions = [], math.ceil(job.context.count_workers() / max(len(pairs), 1))
    for pair in pairs:
        kmer_count = seed_parameters.kmer_fraction * sum(
            starts[block.stop] - starts[block.start] for block in set(pair)
        )
        partition_count = max(
            min(target_partitions, math.ceil(kmer_count / _MIN_TILE_KMERS), _MAX_PARTITIONS),
            math.ceil(kmer_count / _MAX_TILE_KMERS),
        )
        tiles += [
            _Tile(*pair, hash_range)
            for hash_range in pairwise(np.linspace(0, seed_parameters.kmer_fraction, partition_count + 1).tolist())
        ]
    return tiles


def _split_blocks(lengths: np.ndarray) -> list[range]:
    """Split the sequences into ranges with about equal residue counts and at most `MAX_BLOCK_SEQUENCES` sequences.

    A decrease in `lengths` marks the first query of a search, and starts a new block.
    """
    bounds = [0]
    for run in np.split(lengths, np.flatnonzero(np.diff(lengths) < 0) + 1):
        ends = np.cumsum(run)
        residue_bounds = np.linspace(0, ends[-1], math.ceil(ends[-1] / _BLOCK_RESIDUES) + 1)[1:]
        for stop in (bounds[-1] + np.unique(np.searchsorted(ends, residue_bounds)) + 1).tolist():
            block_count = math.ceil((stop - bounds[-1]) / MAX_BLOCK_SEQUENCES)
            bounds += np.linspace(bounds[-1], stop, block_count + 1, dtype=int)[1:].tolist()
    return [range(*pair) for pair in pairwise(bounds)]


def _prepare_seed_codes(aligner: ExactAligner) -> tuple[np.ndarray, np.ndarray]:
    """Return the reduced-alphabet codes, padded for window loads, and the position index."""
    seed_codes = compute_seed_codes(aligner.packed, PROTEIN, REDUCED_ALPHABET)
    return np.pad(seed_codes, (WINDOW_OFFSET, WINDOW_SIZE), constant_values=MASKED), build_position_index(
        aligner.packed.starts
    )


def _join_tile(
    aligner: ExactAligner,
    seed_codes: LazyValue[tuple[np.ndarray, np.ndarray]],
    shapes: tuple[str, ...],
    parameters: JoinParameters,
    limits: np.ndarray,
    is_target: np.ndarray,
    tile: _Tile,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start indices of the two blocks of `tile`, and its candidates."""
    (padded_codes, position_index), (queries, targets) = seed_codes.get(), tile[:2]
    indices = np.concatenate([np.arange(block.start, block.stop) for block in {targets, queries}])
    limits = np.minimum(limits[queries.start : queries.stop], targets.stop)
    pair_filter = create_pair_filter(queries.start, limits, is_target, len(targets))
    members, buffer = allocate_run_workspace(_INITIAL_RUN_CAPACITY), np.empty(1 << 20, np.int64)
    batches = [buffer[:0]]
    for shape in shapes:
        keys = build_sorted_kmer_keys(
            padded_codes[WINDOW_OFFSET:], aligner.packed.starts, indices, shape, len(REDUCED_ALPHABET), tile.hash_range
        )
        start = member = 0
        while start < len(keys):
            candidate_count, start, member, run_size = join_kmers(
                aligner.packed,
                aligner.costs,
                padded_codes,
                position_index,
                keys,
                parameters,
                pair_filter,
                members,
                buffer,
                start,
                member,
            )
            batches.append(_merge_candidates([buffer[:candidate_count]]))
            # A pair that is not confident is reported once for each of its seeds.
            if sum(map(len, batches[1:])) > max(len(batches[0]), _MAX_UNMERGED_CANDIDATES):
                batches = [_merge_candidates(batches)]
            if run_size > len(members.sequences):
                members, buffer = (
                    allocate_run_workspace(2 * run_size),
                    np.empty(max(len(buffer), 2 * run_size), np.int64),
                )
        del keys
    return np.array([queries.start, targets.start]), _merge_candidates(batches)


def _merge_candidates(parts: list[np.ndarray]) -> np.ndarray:
    """Return the sorted, distinct pairs of `parts`, confident if any occurrence is. Clears `parts` to free memory."""
    pairs = np.concatenate(parts)
    parts.clear()
    pairs.sort()
    return pairs[: deduplicate_candidates(pairs)].copy()


def unpack_candidates(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decode candidates into `first`, `second` and `is_confident`."""
    return pairs >> 32, (pairs & 0xFFFFFFFF) >> 1, pairs & 1 == 1
