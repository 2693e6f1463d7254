"""The dense array of exact alignment scores."""

from functools import partial

import numpy as np

from seqclust.align.aligners import find_hits
from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.jobs import AlignmentJob, Hits, ScoreOnlyFilter
from seqclust.align.scoring.scheme import Scoring
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.resources import require_memory


def compute_score_table(
    sequences: SequenceSet, query_count: int, scoring: Scoring, context: ExecutionContext
) -> np.ndarray:
    """Score the first `query_count` sequences against the remaining ones or, if there are none, against each other."""
    has_targets = query_count < len(sequences)
    target_offset = query_count if has_targets else 0
    require_memory(4 * query_count * (len(sequences) - target_offset), "the score array")
    order = np.lexsort((sequences.lengths, np.arange(len(sequences)) < target_offset))  # targets first
    aligner = ExactAligner(*sequences.gather_residues(order), scoring)
    limits = (order < query_count) * (len(sequences) - query_count) if has_targets else np.arange(1, query_count + 1)
    job = AlignmentJob(aligner, limits, context)
    table = np.empty((query_count, len(sequences) - target_offset), np.int32)
    for rows, columns, tile_scores in find_hits(
        job, ScoreOnlyFilter(), "exact", None, partial(_restore_input_order, order)
    ):
        table[rows, columns - target_offset] = tile_scores
        if not has_targets:
            table[columns, rows] = tile_scores
    return aligner.scoring.unscale_scores(table)


def _restore_input_order(order: np.ndarray, hits: Hits) -> tuple[np.ndarray, ...]:
    pairs = hits.pairs
    first, second = order[pairs.first], order[pairs.second]
    return np.minimum(first, second), np.maximum(first, second), pairs.scores
