"""Pairwise alignments with their gapped sequences, for display."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, Tile
from seqclust.align.exact.traceback import COLUMN_ONLY, ROW_ONLY
from seqclust.align.scoring.scheme import Scoring
from seqclust.align.strands import to_strand_coordinates
from seqclust.errors import DataError
from seqclust.model.alignment import Alignment
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.tiles import map_tiles, track_progress
from seqclust.runtime.resources import resolve_thread_count

_SWAP_GAPS = bytes.maketrans(b"ID", b"DI")
_TARGETS_PER_TILE = 64
_MIN_CELLS_FOR_THREADS = 200_000  # mean per pair; below it, GIL contention outweighs the parallel speedup


def iter_alignments(
    sequences: SequenceSet, query_count: int, scoring: Scoring, threads: int | None
) -> Iterator[Alignment]:
    """Align the first `query_count` sequences with the remaining ones or, if there are none, with each later query."""
    if len(sequences) < 2:
        raise DataError("pairwise alignment requires at least 2 sequences, but the input has 1")
    aligner = ExactAligner(sequences.residues, sequences.starts, scoring)
    unique_indices = sequences.unique_indices
    first_targets = [query + 1 if query_count == len(sequences) else query_count for query in range(query_count)]
    tiles = (
        (query, np.arange(start, min(start + _TARGETS_PER_TILE, len(sequences))))
        for query, first_target in enumerate(first_targets)
        for start in range(first_target, len(sequences), _TARGETS_PER_TILE)
    )

    def align_tile(tile: tuple[int, np.ndarray]) -> list[Alignment]:
        query, targets = tile
        sorted_targets = targets[np.argsort(sequences.lengths[targets], kind="stable")]
        pairs = aligner.score_tile(Tile(np.array([query]), sorted_targets, np.array([len(targets)]), 0))
        scored_targets = sorted(zip(pairs.second.tolist(), pairs.scores.tolist(), pairs.minus.tolist(), strict=True))
        return [
            _build_alignment(
                sequences, aligner, query, target, score, minus, unique_indices[query] >= unique_indices[target]
            )
            for target, score, minus in scored_targets
        ]

    thread_count = resolve_thread_count(threads)
    if sequences.lengths[:query_count].mean() * sequences.lengths[first_targets[0] :].mean() < _MIN_CELLS_FOR_THREADS:
        thread_count = 1

    def iter_in_input_order() -> Iterator[Alignment]:
        pair_count = sum(len(sequences) - first_target for first_target in first_targets)
        with track_progress("aligning", pair_count) as advance:
            while tile_batch := list(islice(tiles, 8 * thread_count)):
                for alignments in map_tiles(align_tile, tile_batch, thread_count):
                    advance(len(alignments))
                    yield from alignments

    return iter_in_input_order()


def _build_alignment(
    sequences: SequenceSet, aligner: ExactAligner, query: int, target: int, score: int, minus: bool, query_is_rows: bool
) -> Alignment:
    """Trace one pair and convert its path to query and target coordinates.

    The caller sets `query_is_rows` from the content order, so that ties between optimal alignments are broken
    independently of which sequence is the query.
    """
    rows, columns = (query, target) if query_is_rows else (target, query)
    path, steps = aligner.trace_codes(aligner.get_codes(rows, minus), aligner.get_codes(columns), score)
    query_length, target_length = int(sequences.lengths[query]), int(sequences.lengths[target])

    def orient_span(start: int, stop: int, length: int) -> list[int]:
        return to_strand_coordinates(start, stop, length, True).tolist() if minus else [start, stop]

    row_span = orient_span(int(path["row_start"]), int(path["row_stop"]), sequences.lengths[rows])
    column_span = [int(path["column_start"]), int(path["column_stop"])]
    if query_is_rows:
        (query_start, query_end), (target_start, target_end) = row_span, column_span
        steps = steps[::-1] if minus else steps
    else:
        (query_start, query_end), (target_start, target_end) = column_span, row_span
        steps = steps.translate(_SWAP_GAPS)
    target_span = slice(*orient_span(target_start, target_end, target_length))

    def format_gapped(codes: np.ndarray, gap_step: int) -> str:
        if gap_step not in steps:
            return sequences.alphabet.decode(codes)
        text = np.full(len(steps), ord("-"), np.uint8)
        text[np.frombuffer(steps, np.uint8) != gap_step] = sequences.alphabet.decode_to_ascii(codes)
        return text.tobytes().decode()

    return Alignment(
        query=sequences.ids[query],
        target=sequences.ids[target],
        score=aligner.scoring.unscale_scores(score),
        strand="-" if minus else "+",
        query_start=query_start,
        query_end=query_end,
        query_length=query_length,
        target_start=target_start,
        target_end=target_end,
        target_length=target_length,
        steps=steps.decode(),
        aligned_query=format_gapped(aligner.get_codes(query)[query_start:query_end], COLUMN_ONLY),
        aligned_target=format_gapped(aligner.get_codes(target, minus)[target_span], ROW_ONLY),
    )
