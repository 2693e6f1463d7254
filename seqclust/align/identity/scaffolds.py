"""Align sequences contig by contig, where a run of unknown residues replaces a region of a different length.

A *spacer* is an internal run of at least `MIN_SPACER_LENGTH` N or X, as in a scaffold or a joined read pair. Its length
is arbitrary, so a single local alignment may end at it. The segments of a pair are collinear and on one strand, and a
spacer masks at most its own length. The bounds from the longest common subsequence therefore hold for these pairs.
"""

from itertools import product

import numpy as np

from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.identity.kernels import COUNT_FIELDS, convert_masked_counts, count_segment
from seqclust.align.scoring.statistics import GumbelParameters

MIN_SPACER_LENGTH = 5
_MAX_SEGMENT_EVALUE = 0.01  # for a further segment of a pair that is already related

_Span = tuple[int, int]


def find_contigs(codes: np.ndarray, wildcard: int) -> list[_Span]:
    """Return the ``(start, stop)`` of each region of `codes` between spacers, without terminal unknown residues."""
    known = np.flatnonzero(codes != wildcard)
    breaks = np.flatnonzero(np.diff(known) > MIN_SPACER_LENGTH)
    starts, stops = np.append(known[:1], known[breaks + 1]), np.append(known[breaks], known[-1:]) + 1
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def count_contig_chain(
    aligner: ExactAligner, statistics: GumbelParameters, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Align the contigs of `rows` and `columns` greedily by score, at most once for each pair of contigs.

    Returns
    -------
    numpy.ndarray
        The counts in the order of `COUNT_FIELDS`. They are 0 unless at least two segments align.
    """
    wildcard, counts = aligner.costs.wildcard, np.zeros(len(COUNT_FIELDS), np.int64)
    contig_pairs = list(product(find_contigs(rows, wildcard), find_contigs(columns, wildcard)))
    regions = [((0, len(rows)), (0, len(columns)), contig_pairs)]
    segment_count = 0
    while regions:
        row_span, column_span, contig_pairs = regions.pop()
        contig_pairs = [
            (a, b)
            for a, b in ((_intersect_spans(a, row_span), _intersect_spans(b, column_span)) for a, b in contig_pairs)
            if a[0] < a[1] and b[0] < b[1]
        ]
        scores = [aligner.score_codes(rows[slice(*a)], columns[slice(*b)]) for a, b in contig_pairs]
        log_cells = np.log(max((row_span[1] - row_span[0]) * (column_span[1] - column_span[0]), 1))
        if statistics.lambda_ * max(scores, default=0) <= max(statistics.log_k + log_cells, 0) - np.log(
            _MAX_SEGMENT_EVALUE
        ):
            counts[1] += _count_masked(rows[slice(*row_span)], columns, column_span, wildcard)
            counts[2] += _count_masked(columns[slice(*column_span)], rows, row_span, wildcard)
            continue
        segment_count += 1
        a, b = contig_pairs.pop(int(np.argmax(scores)))
        contigs = rows[slice(*a)], columns[slice(*b)]
        path = aligner.trace_codes(*contigs, max(scores))[0]
        row_start, row_stop, column_start, column_stop = count_segment(*contigs, path, wildcard, counts)
        regions.append(((row_span[0], a[0] + row_start), (column_span[0], b[0] + column_start), contig_pairs))
        regions.append(((a[0] + row_stop, row_span[1]), (b[0] + column_stop, column_span[1]), contig_pairs))
    convert_masked_counts(int((rows != wildcard).sum()), int((columns != wildcard).sum()), counts)
    return counts * (segment_count > 1)


def _intersect_spans(first: _Span, second: _Span) -> _Span:
    return max(first[0], second[0]), min(first[1], second[1])


def _count_masked(unaligned: np.ndarray, other: np.ndarray, other_span: _Span, wildcard: int) -> int:
    """Return how many known residues of `unaligned` face the unknown runs of `other_span` that adjoin a segment."""
    start, stop = other_span
    known = np.flatnonzero(other[start:stop] != wildcard)
    run_length = stop - start
    if len(known):
        run_length = known[0] * (start > 0) + (stop - start - 1 - known[-1]) * (stop < len(other))
    return min(int(run_length), int((unaligned != wildcard).sum()))
