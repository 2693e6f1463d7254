"""Scores and tracebacks against Biopython. `.ci/run` repeats this file at the other vector widths."""

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.align.exact import batch, striped, traceback
from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.exact.recurrence import PENDING
from seqclust.align.scoring.scheme import create_scoring
from seqclust.model.alphabet import PROTEIN
from seqclust.model.records import build_sequence_set
from tests.helpers import AMINO_ACIDS, BASES, Oracle, generate_families, generate_sequence, mutate_sequence

SCORINGS = [
    {"alphabet": "protein"},
    {"alphabet": "protein", "matrix": "PAM30", "gap_open": 1, "gap_extend": 5},
    {"alphabet": "protein", "matrix": "GONNET1992", "gap_open": 10, "gap_extend": 0.5},
    {"alphabet": "protein", "gap_open": 0, "gap_extend": 0},
    {"alphabet": "protein", "gap_open": 200, "gap_extend": 0},
    {"alphabet": "nucleotide"},
    {"alphabet": "nucleotide", "match": 1, "mismatch": -1, "gap_open": 0, "gap_extend": 1, "strand": "plus"},
    {"alphabet": "nucleotide", "matrix": "HOXD70", "gap_open": 400, "gap_extend": 30},
    {"alphabet": "nucleotide", "match": 1000, "mismatch": -1500, "gap_open": 2500, "gap_extend": 1000},
]


@pytest.fixture(autouse=True)
def enable_all_kernels(monkeypatch):
    monkeypatch.setattr("seqclust.align.exact.aligner._MIN_RESIDUES_FOR_16_BIT_BATCH", 0)


def generate_mixed_sequences(rng, scoring):
    """Return related, unrelated and very short sequences, on either strand."""
    symbols = AMINO_ACIDS if scoring["alphabet"] == "protein" else BASES
    sequences = list(generate_families(rng, 2, 25, 190, 0.1, symbols).values())
    sequences += [generate_sequence(rng, length, symbols) for length in [1, 2, 3, *rng.integers(4, 120, 30), 700]]
    return [reverse_complement(s) if symbols == BASES and rng.random() < 0.3 else s for s in sequences]


@pytest.mark.parametrize("scoring", SCORINGS, ids=str)
def test_scores_and_tracebacks_equal_biopython(rng, scoring):
    sequences, oracle = generate_mixed_sequences(rng, scoring), Oracle(**scoring)
    actual = sc.scores(sequences, **scoring)
    rows, columns = np.triu_indices(len(sequences))
    assert (actual == actual.T).all()
    assert actual[rows, columns] == pytest.approx(
        [oracle.score_pair(sequences[i], sequences[j]) for i, j in zip(rows, columns, strict=True)]
    )
    assert (sc.scores(sequences[:3], sequences, **scoring) == actual[:3]).all()
    assert (sc.scores(sequences, sequences[-2:], **scoring) == actual[:, -2:]).all()
    subset = sequences[::4]
    for alignment in sc.alignments(subset, **scoring):
        i, j = int(alignment.query), int(alignment.target)
        assert (
            oracle.rescore_alignment(alignment, subset[i], subset[j])
            == pytest.approx(alignment.score)
            == actual[4 * i, 4 * j]
        )


@pytest.mark.parametrize(
    ("kernel", "lane_type"),
    [("batch", np.uint8), ("batch", np.uint16), ("batch", np.int32), ("striped", np.int16), ("striped", np.int32)],
)
def test_each_kernel_at_each_lane_width(rng, kernel, lane_type):
    query = generate_sequence(rng, 44)
    targets = [mutate_sequence(rng, query, 0.4)[:16].ljust(16, "A") for _ in range(128)]
    sequences = build_sequence_set(enumerate_records([query, *targets]))
    aligner = ExactAligner(sequences.residues, sequences.starts, create_scoring(sequences.alphabet))
    pairs = aligner.packed, aligner.costs, np.zeros(128, np.int64), np.arange(1, 129)
    scores = np.full(128, PENDING, np.int32)
    if kernel == "batch":
        batch.score_runs(*pairs, batch.allocate_batch_workspace(lane_type, 44), scores)
    else:
        striped.score_pairs(
            *pairs,
            np.zeros(128, np.int32),
            np.empty((44, 2), np.int32),
            striped.allocate_striped_workspace(lane_type),
            scores,
        )
    assert scores.tolist() == [Oracle().score_pair(query, target) for target in targets]


def enumerate_records(sequences):
    return [(str(i), sequence) for i, sequence in enumerate(sequences)]


@pytest.mark.parametrize("score", [116, 117, 127, 128, 255, 256, 32756, 32757, 32767, 32768, 65534, 65535, 65536])
def test_scores_at_each_lane_saturation_limit(score):
    # W-W scores 11 and A-A scores 4, which can sum to each of these scores.
    alanine_count = next(count for count in range(11) if (score - 4 * count) % 11 == 0)
    sequence = "W" * ((score - 4 * alanine_count) // 11) + "A" * alanine_count
    targets = [sequence] * (64 if score < 33000 else 1)
    assert (sc.scores([sequence], targets, alphabet="protein") == score).all()
    assert sc.align_pair(sequence, sequence, alphabet="protein").cigar == f"{len(sequence)}M"


@pytest.mark.parametrize("scoring", [SCORINGS[0], SCORINGS[3], SCORINGS[5], SCORINGS[8]], ids=str)
def test_long_pairs_with_gaps_across_blocks(rng, scoring, monkeypatch):
    monkeypatch.setattr(traceback, "_GRID_SIZE", 2)  # several recursion levels at a length that Biopython can check
    symbols, oracle = AMINO_ACIDS if scoring["alphabet"] == "protein" else BASES, Oracle(**scoring)
    a = generate_sequence(rng, 4500, symbols)
    variants = [
        mutate_sequence(rng, a, 0.15, symbols, max_gap_length=40),
        a[:2000] + a[2100:] + generate_sequence(rng, 50, symbols),
        a[:2040] + generate_sequence(rng, 20, symbols) + a[2040:4300],
        a[2047:4097],
        reverse_complement(a[300:]) if symbols == BASES else a[3000:] + a[:3000],
        a[:2500] + reverse_complement(a[2000:]) if symbols == BASES else a[:1000] + a,
        generate_sequence(rng, 2100, symbols),
    ]
    for b, alignment in zip(variants, sc.alignments([a], variants, **scoring), strict=True):
        assert alignment.score == oracle.score_pair(a, b) == oracle.rescore_alignment(alignment, a, b)


def test_reads_against_a_sequence_too_long_for_a_batch(rng):
    genome = generate_sequence(rng, 70_000, BASES)
    reads = [mutate_sequence(rng, genome[start : start + 60], 0.1, BASES) for start in (0, 40_950, 69_940)]
    assert sc.scores(reads, [genome])[:, 0].tolist() == [
        Oracle("nucleotide").score_pair(read, genome) for read in reads
    ]


def test_alignment_is_symmetric(rng):
    sequences = [generate_sequence(rng, rng.integers(10, 40), "AC") for _ in range(12)]
    actual = {(a.query, a.target): a for a in sc.alignments(sequences, sequences, gap_open=1, gap_extend=1)}
    for (query, target), a in actual.items():
        b = actual[target, query]
        assert (a.aligned_query, a.query_start) == (b.aligned_target, b.target_start)


def test_nonstandard_residues():
    assert sc.scores(["WUW", "WOW", "WJW", "WXW"]).tolist() == [[21] * 4] * 4
    assert sc.scores(["WB*ZW"], ["WD*EW"]).item() == 11 + 4 + 1 + 4 + 11
    # N scores 0; R against A is the mean of 2 and -3, rounded to even; R against C is a plain mismatch.
    assert sc.scores(["GGGAGGG", "GGGCGGG"], ["GGGNGGG", "GGGRGGG"]).tolist() == [[12, 12], [12, 9]]
    assert sc.align_pair("ACGTNNACGT", "ACGTNNACGT").identity == 0.8


def test_empty_alignment():
    alignment = sc.align_pair("WWW", "PPP")
    assert (alignment.score, alignment.cigar, alignment.identity, alignment.query_coverage) == (0, "", 0, 0)


def test_enlarged_tiles_contain_each_pair_once(monkeypatch):
    indices = np.arange(300)
    aligner = ExactAligner(np.zeros(300 * 2048, np.uint8), np.arange(301) * 2048, create_scoring(PROTEIN))
    default_tiles = list(aligner.iter_tiles(indices, indices, indices))
    monkeypatch.setattr("seqclust.align.exact.aligner._TARGET_TILE_COUNT", 1)
    enlarged_tiles = list(aligner.iter_tiles(indices, indices, indices))
    assert len(enlarged_tiles) < len(default_tiles) / 4
    pairs = [pair for tile in enlarged_tiles for pair in zip(*tile.expand_pairs()[:2], strict=True)]
    assert sorted(pairs) == [(query, target) for query in range(300) for target in range(query)]
