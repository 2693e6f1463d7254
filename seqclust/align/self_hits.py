"""Self-alignments, which nearly always lie on the main diagonal and so need no dynamic programming."""

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.exact.recurrence import KernelScoring, PackedSequences, get_codes
from seqclust.align.exact.traceback import PATH_DTYPE
from seqclust.align.jobs import HitFilter, Hits, concatenate_hits, trace_hits
from seqclust.runtime.compiler.jit import kernel


@kernel
def _align_main_diagonals(
    packed: PackedSequences, costs: KernelScoring, indices: np.ndarray, paths: np.ndarray
) -> None:
    """Write to `paths` the maximum-scoring segment of the main diagonal of each sequence in `indices`."""
    for k in range(len(indices)):
        codes, path = get_codes(packed, indices[k]), paths[k]
        score = start = identical_count = 0
        for position in range(len(codes)):
            score += costs.matrix[codes[position], codes[position]]
            identical_count += codes[position] != costs.wildcard
            if score <= 0:
                score, start, identical_count = 0, position + 1, 0
            elif score > path.score:
                path.score, path.row_start, path.row_stop, path.identical = score, start, position + 1, identical_count
        path.column_start, path.column_stop, path.length = path.row_start, path.row_stop, path.row_stop - path.row_start


def find_self_hits(aligner: ExactAligner, hit_filter: HitFilter, indices: np.ndarray, is_exact: bool) -> Hits:
    """Return the self-alignment of each sequence in `indices`.

    If `is_exact`, a sequence whose main diagonal is not provably optimal is aligned by dynamic programming.
    """
    paths = np.zeros(len(indices), PATH_DTYPE)
    _align_main_diagonals(aligner.packed, aligner.costs, indices, paths)
    is_resolved = (paths["score"] == aligner.score_upper_bounds[indices]) | (not is_exact)
    resolved, paths = indices[is_resolved & (paths["score"] > 0)], paths[is_resolved & (paths["score"] > 0)]
    parts = [
        Hits(
            ScoredPairs(resolved, resolved, paths["score"], np.zeros(len(resolved), bool)),
            np.arange(len(resolved)),
            paths,
        )
    ]
    if not is_resolved.all():
        unresolved = indices[~is_resolved]
        parts.append(
            trace_hits(
                aligner,
                hit_filter,
                aligner.score_pair_list(unresolved, unresolved, is_high_scoring=np.ones(len(unresolved), bool)),
            )
        )
    return concatenate_hits(parts)
