"""Split a job into GPU tiles, and into CPU tiles for the sequences that are too long for the kernel."""

from collections.abc import Iterator

import numpy as np

from seqclust.align.exact.aligner import Tile
from seqclust.align.jobs import AlignmentJob

# Eight threads align a pair, so a longer pair would occupy them for seconds and delay Ctrl-C.
MAXIMUM_LENGTH = 40_000
# A tile takes about 0.1 s on an H100. The limits on pairs and residues bound its device memory, for any input.
TILE_CELLS = 6e11
TILE_PAIRS = 1 << 23
TILE_QUERY_RESIDUES = 1 << 20
TILE_TARGET_RESIDUES = 1 << 26
_TILE_QUERIES = 1 << 13


def split_by_length(job: AlignmentJob) -> tuple[AlignmentJob, list[AlignmentJob]]:
    """Return the pairs for the GPU, and those with a sequence longer than `MAXIMUM_LENGTH`."""
    is_long = job.aligner.lengths > MAXIMUM_LENGTH
    if not is_long.any():
        return job, []
    return job.select_pairs(~is_long, ~is_long), [job.select_pairs(is_long), job.select_pairs(~is_long, is_long)]


def generate_tiles(job: AlignmentJob) -> Iterator[tuple[Tile, float]]:
    """Yield tiles with their cell counts, the longest sequences first. They depend only on `job`."""
    queries, targets, counts = job.orient_pairs()
    query_lengths = job.aligner.lengths[queries]
    query_offsets = np.concatenate([[0], np.cumsum(query_lengths)])
    target_offsets = np.concatenate([[0], np.cumsum(job.aligner.lengths[targets])])
    stop = len(queries)
    while stop > 0:
        start = int(np.searchsorted(query_offsets, query_offsets[stop] - TILE_QUERY_RESIDUES))
        start = min(max(start, stop - _TILE_QUERIES), stop - 1)
        residue_limit = min(TILE_CELLS / (query_offsets[stop] - query_offsets[start]), TILE_TARGET_RESIDUES)
        target_stop = int(counts[start:stop].max())
        while target_stop > 0:
            first = int(np.searchsorted(target_offsets, target_offsets[target_stop] - residue_limit))
            first = min(max(first, target_stop - TILE_PAIRS // (stop - start)), target_stop - 1)
            tile_counts = (counts[start:stop] - first).clip(0, target_stop - first)
            residue_counts = target_offsets[first + tile_counts] - target_offsets[first]
            cells, is_used = float(query_lengths[start:stop].astype(np.float64) @ residue_counts), tile_counts > 0
            yield Tile(queries[start:stop][is_used], targets[first:target_stop], tile_counts[is_used], cells), cells
            target_stop = first
        stop = start
