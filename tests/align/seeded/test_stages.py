"""Each stage of seed-and-extend against a reference implementation in Python."""

from itertools import accumulate

import numpy as np
import pytest
from Bio.Seq import reverse_complement

from seqclust.align.exact.aligner import ExactAligner, Tile
from seqclust.align.scoring.scheme import create_scoring
from seqclust.align.seeded import anchors as anchoring
from seqclust.align.seeded.chaining import find_best_chains
from seqclust.align.seeded.kmers import build_sorted_kmer_keys
from seqclust.align.seeded.masking import MASKED, compute_seed_codes
from seqclust.align.seeded.ungapped import allocate_diagonal_workspace, extend_ungapped, score_diagonals
from seqclust.io.sequences.reading import as_sequences
from seqclust.runtime.compiler.jit import kernel
from tests.helpers import BASES, Oracle, generate_families, generate_sequence


def create_aligner(sequences):
    encoded = as_sequences(sequences)
    return ExactAligner(encoded.residues, encoded.starts, create_scoring(encoded.alphabet))


def encode_seeds(aligner, groups):
    return compute_seed_codes(aligner.packed, aligner.scoring.alphabet, tuple(groups))


@pytest.mark.parametrize(
    ("symbols", "repeat"), [("ACDEFGHIKLMNPQRSTVWY", "Q"), ("ACDEFGHIKLMNPQRSTVWY", "PG"), (BASES, "A"), (BASES, "CAG")]
)
def test_masking_is_specific_to_repeats(rng, symbols, repeat):
    sequence = generate_sequence(rng, 3000, symbols) + (repeat * 60)[:60] + generate_sequence(rng, 3000, symbols)
    is_masked = encode_seeds(create_aligner([sequence]), symbols)[: len(sequence)] == MASKED
    assert is_masked[3000:3060].all()
    assert is_masked.mean() < 0.04


def test_spaced_kmers_skip_masked_residues_and_sequence_boundaries(rng):
    seed_codes, starts = (
        rng.choice([0, 1, 2, MASKED], 9000, p=[0.3, 0.3, 0.3, 0.1]).astype(np.uint8),
        np.array([0, 3, 8500, 9000]),
    )
    expected = [
        (9 * int(seed_codes[position]) + 3 * int(seed_codes[position + 1]) + int(seed_codes[position + 3])) << 32
        | position
        for sequence_index in range(3)
        for position in range(starts[sequence_index], starts[sequence_index + 1] - 3)
        if MASKED not in seed_codes[[position, position + 1, position + 3]]
    ]
    assert build_sorted_kmer_keys(seed_codes, starts, np.arange(3), "1101", 3).tolist() == sorted(expected)
    halves = [
        build_sorted_kmer_keys(seed_codes, starts, np.arange(3), "1101", 3, hash_range)
        for hash_range in ((0, 0.5), (0.5, 1))
    ]
    assert sorted(np.concatenate(halves).tolist()) == sorted(expected)


@kernel
def extend_seed(packed, costs, a, b, x_drop):
    return extend_ungapped(packed, costs, 0, a, 1, b, x_drop, 1 << 30)


def test_ungapped_extension_stops_at_x_drop_and_sequence_ends():
    aligner = create_aligner(["WWPPPPWWWEEW", "WWFFFFWWWEEW"])  # P-F scores -4, W-W 11 and E-E 5
    assert [extend_seed(aligner.packed, aligner.costs, 7, 19, x_drop) for x_drop in (15, 16)] == [54, 60]


def test_diagonal_scores_equal_the_reference_implementation(rng):
    sequences = sorted(generate_families(rng, 25, 3, 50).values(), key=len)
    aligner, matrix, indices = create_aligner(sequences), Oracle().matrix, np.arange(75)
    first, second, row_starts = Tile(indices[::9], indices, indices[::9], 0).expand_pairs()
    scores = np.empty(len(first), np.int32)
    score_diagonals(
        aligner.packed,
        aligner.costs,
        indices[::9].copy(),
        indices,
        row_starts,
        allocate_diagonal_workspace(100),
        scores,
    )

    def compute_expected_score(a, b):
        diagonals = (zip(a[max(d, 0) :], b[max(-d, 0) :], strict=False) for d in range(1 - len(b), len(a)))
        return max(
            max(accumulate((matrix[x][y] for x, y in pairs), lambda h, s: max(h + s, 0), initial=0))
            for pairs in diagonals
        )

    assert scores.tolist() == [
        min(compute_expected_score(sequences[i], sequences[j]), 255) for i, j in zip(first, second, strict=True)
    ]


def test_anchors_are_shared_runs_and_the_chain_is_collinear(rng):
    a, b, c, d = (generate_sequence(rng, length, BASES) for length in (60, 70, 30, 25))
    aligner = create_aligner([c + "N" + a + "N" * 9 + b + "N" + reverse_complement(d), a + "N" + b + "N" + c + "N" + d])
    index = anchoring.build_kmer_index(encode_seeds(aligner, BASES), aligner.packed.starts, np.arange(1), "1" * 11, 1)
    anchors, unsorted_anchors, pairs = (
        np.zeros(500, anchoring.ANCHOR_DTYPE),
        np.zeros(500, anchoring.ANCHOR_DTYPE),
        np.zeros((1, 4), np.int64),
    )
    query = np.array([[1, 2]]), np.array([1]), 30, 16, np.full(2, -1)
    assert anchoring.find_anchors(aligner.packed, aligner.costs, index, *query, unsorted_anchors, anchors, pairs) == 1
    assert anchors[: pairs[0, 3]].tolist() == [
        (0, 0, 0, 31, 60),
        (0, 0, 61, 39, 70),
        (0, 0, 132, -132, 30),
        (0, 1, 0, 171, 25),
    ]
    previous, chain_scores = np.empty((2, 500), np.int64)
    assert find_best_chains(anchors, pairs[:, 2:].copy(), aligner.costs, previous, chain_scores).tolist() == [1]
    assert previous[:2].tolist() == [-1, 0]
