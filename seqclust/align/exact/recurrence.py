"""The affine-gap Smith-Waterman recurrence (Gotoh 1982), and the data structures that all kernels use."""

from typing import NamedTuple

import numpy as np

from seqclust.align.exact.lanes import TABLE_SIZE, add_scores, lookup_scores, subtract_scores
from seqclust.align.scoring.scheme import Scoring
from seqclust.model.alphabet import COMPLEMENT
from seqclust.model.arrays import as_read_only
from seqclust.runtime.compiler.jit import inline, inline_view
from seqclust.runtime.compiler.simd import Vector, get_lane_count, maximum, store

PADDING_CODE = TABLE_SIZE - 1  # fills unused lanes, and has a negative score against every residue code
PENDING = -1  # marks a score that is not yet computed or that saturated its lane


class PackedSequences(NamedTuple):
    """Concatenated residue codes: sequence i is ``residues[starts[i]:starts[i + 1]]``."""

    residues: np.ndarray
    starts: np.ndarray


class KernelScoring(NamedTuple):
    """A `Scoring` in the form that kernels accept.

    `table` is `matrix` in the layout of `lookup_scores`. All residue codes in use are below `symbol_count`.
    """

    matrix: np.ndarray
    table: np.ndarray
    symbol_count: int
    wildcard: int
    max_score: int
    gap_open: int
    gap_extend: int


def pack_sequences(residues: np.ndarray, starts: np.ndarray, both_strands: bool) -> PackedSequences:
    """Pack n sequences. With `both_strands`, the reverse complement of sequence i becomes sequence 2n - 1 - i."""
    if both_strands:
        residues = np.concatenate([residues, COMPLEMENT[residues[::-1]]])
        starts = np.concatenate([starts, 2 * starts[-1] - starts[-2::-1]])
    return PackedSequences(as_read_only(residues), as_read_only(starts))


def build_kernel_scoring(scoring: Scoring, symbol_count: int) -> KernelScoring:
    matrix = np.full((TABLE_SIZE, TABLE_SIZE), -128, np.int32)
    matrix[: len(scoring.matrix), : len(scoring.matrix)] = scoring.matrix
    table = np.hstack([matrix & 255, matrix >> 8 & 255]).astype(np.uint8).ravel()
    return KernelScoring(
        matrix,
        table,
        symbol_count,
        scoring.alphabet.wildcard_code,
        int(matrix.max()),
        scoring.gap_open,
        scoring.gap_extend,
    )


@inline
def get_length(packed: PackedSequences, index: int) -> int:
    return packed.starts[index + 1] - packed.starts[index]


@inline_view
def get_codes(packed: PackedSequences, index: int) -> np.ndarray:
    return packed.residues[packed.starts[index] : packed.starts[index + 1]]


@inline
def build_profile(costs: KernelScoring, codes: np.ndarray, start: int, vector_count: int, profile: np.ndarray) -> None:
    """Fill `profile` with the scores of each symbol against `vector_count` vectors of `codes`, from offset `start`."""
    lanes = get_lane_count(profile)
    for symbol in range(costs.symbol_count):
        for k in range(vector_count):
            store(
                profile,
                (symbol * vector_count + k) * lanes,
                lookup_scores(costs.table, symbol, codes, start + k * lanes, profile),
            )


@inline
def compute_cell(
    diagonal: Vector,
    score: Vector,
    outer_gap: Vector,
    inner_gap: Vector,
    best: Vector,
    gap_open_cost: Vector,
    gap_extend_cost: Vector,
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return a cell's score, its outgoing outer and inner gap scores, and the updated `best`, in nine operations.

    `inner_gap` is the gap in the direction of the inner loop. No gap is opened from it, which halves the dependency
    chain and preserves optimality, because two adjacent gaps score the same in either order.
    """
    matched = add_scores(diagonal, score)
    without_inner_gap = maximum(matched, outer_gap)
    opened = subtract_scores(without_inner_gap, gap_open_cost)
    return (
        maximum(without_inner_gap, inner_gap),
        maximum(subtract_scores(outer_gap, gap_extend_cost), opened),
        maximum(subtract_scores(inner_gap, gap_extend_cost), opened),
        maximum(best, matched),
    )
