"""Align long nucleotide sequences in segments, so that rotations and inversions barely reduce their identity."""

import heapq
from typing import NamedTuple

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.exact.traceback import COLUMN_ONLY, IDENTICAL, ROW_ONLY, PathRecord
from seqclust.align.strands import to_strand_coordinates
from seqclust.model.alphabet import COMPLEMENT, NUCLEOTIDE

MIN_GENOME_LENGTH = 2000
INVERSION_DROP_MATCHES = 25  # the score drop, in matches, at which an alignment may be spanning an inversion

Span = tuple[int, int]


class _Region(NamedTuple):
    """Unaligned spans of both sequences, in plus-strand coordinates, and an upper bound on their score."""

    negative_score: float
    minus: bool
    first: Span
    second: Span
    is_scored: bool


def is_genome_pair(aligner: ExactAligner, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return whether both sequences of each pair are nucleotides of at least `MIN_GENOME_LENGTH`."""
    if aligner.scoring.alphabet is not NUCLEOTIDE or aligner.max_length < MIN_GENOME_LENGTH:
        return np.zeros(len(first), bool)
    return np.minimum(aligner.lengths[first], aligner.lengths[second]) >= MIN_GENOME_LENGTH


def _subtract_span(span: Span, covered: Span) -> list[Span]:
    parts = (span[0], min(span[1], covered[0])), (max(span[0], covered[1]), span[1])
    return [part for part in parts if part[0] < part[1]]


def _truncate_at_inversion(
    aligner: ExactAligner,
    rows: np.ndarray,
    columns: np.ndarray,
    path: PathRecord,
    steps: np.ndarray,
    min_related_score: float,
) -> None:
    """If `path` spans a related region of the other strand, keep only the part after its last large score drop.

    `steps` is in reverse order, from the end of the path.
    """
    costs, consumes_row, consumes_column = aligner.costs, steps != COLUMN_ONLY, steps != ROW_ONLY
    row, column = path["row_stop"] - np.cumsum(consumes_row), path["column_stop"] - np.cumsum(consumes_column)
    opens_gap = (consumes_row != consumes_column) & (steps != np.roll(steps, 1))
    cumulative_scores = np.cumsum(
        np.where(
            consumes_row == consumes_column,
            costs.matrix[rows[row], columns[column]],
            -costs.gap_extend - costs.gap_open * opens_gap,
        )
    )
    exceeds_drop = (
        np.maximum.accumulate(cumulative_scores) - cumulative_scores > INVERSION_DROP_MATCHES * costs.max_score
    )
    reverse_complement = COMPLEMENT[rows[row[-1] : path["row_stop"]][::-1]]
    may_span_inversion = exceeds_drop.any() and aligner.scoring.both_strands
    if (
        may_span_inversion
        and aligner.score_codes(reverse_complement, columns[column[-1] : path["column_stop"]]) >= min_related_score
    ):
        last = int(cumulative_scores[: exceeds_drop.argmax()].argmax())
        path["score"] = cumulative_scores[last]
        path["length"] = last + 1
        path["row_start"] = row[last]
        path["column_start"] = column[last]
        path["identical"], path["gaps"] = (steps[: last + 1] == IDENTICAL).sum(), opens_gap[:last].sum()
        is_paired = (consumes_row == consumes_column)[: last + 1]
        is_row_unknown = rows[row[: last + 1][is_paired]] == costs.wildcard
        is_column_unknown = columns[column[: last + 1][is_paired]] == costs.wildcard
        path["masked_rows"] = (is_column_unknown & ~is_row_unknown).sum()
        path["masked_columns"] = (is_row_unknown & ~is_column_unknown).sum()
        path["both_unknown"] = (is_row_unknown & is_column_unknown).sum()


def align_segments(
    aligner: ExactAligner, pair: ScoredPairs, min_related_score: float
) -> tuple[ScoredPairs, np.ndarray]:
    """Return the non-overlapping alignments of `pair` that reach `min_related_score`, best first, and their paths."""
    first, second, score, minus = (column.item() for column in pair)
    first_length, max_substitution_score = int(aligner.lengths[first]), int(aligner.scoring.matrix.max())
    full_spans = (0, first_length), (0, int(aligner.lengths[second]))
    regions = [_Region(-score, minus, *full_spans, True)]
    if aligner.scoring.both_strands:
        regions.append(_Region(0.5 - score, not minus, *full_spans, False))
    paths, strands = [], []

    while regions and -regions[0].negative_score + 0.5 >= min_related_score:
        region = heapq.heappop(regions)
        row_span = to_strand_coordinates(*region.first, first_length, region.minus).tolist()
        rows = aligner.get_codes(first, region.minus)[slice(*row_span)]
        columns = aligner.get_codes(second)[slice(*region.second)]
        if not region.is_scored:
            could_be_related = max_substitution_score * min(len(rows), len(columns)) >= min_related_score
            if could_be_related and (score := aligner.score_codes(rows, columns)) >= min_related_score:
                heapq.heappush(regions, region._replace(negative_score=-score, is_scored=True))
            continue
        path, steps = aligner.trace_codes(rows, columns, int(-region.negative_score))
        _truncate_at_inversion(aligner, rows, columns, path, np.frombuffer(steps, np.uint8)[::-1], min_related_score)
        for side, offset in (("row", row_span[0]), ("column", region.second[0])):
            path[f"{side}_start"] += offset
            path[f"{side}_stop"] += offset
        paths.append(path)
        strands.append(region.minus)
        covered_first = to_strand_coordinates(path["row_start"], path["row_stop"], first_length, region.minus).tolist()
        covered_second = int(path["column_start"]), int(path["column_stop"])
        regions = [
            old._replace(first=a, second=b, is_scored=old.is_scored and (a, b) == (old.first, old.second))
            for old in [*regions, region]
            for a in _subtract_span(old.first, covered_first)
            for b in _subtract_span(old.second, covered_second)
        ]
        heapq.heapify(regions)
    segment_paths = np.array(paths)
    return ScoredPairs(
        np.full(len(segment_paths), first),
        np.full(len(segment_paths), second),
        segment_paths["score"],
        np.array(strands),
    ), segment_paths
