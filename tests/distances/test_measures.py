import math
from itertools import combinations

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.align.scoring.scheme import create_scoring
from seqclust.align.scoring.statistics import fit_gumbel_parameters
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN
from tests.helpers import AMINO_ACIDS, BASES, Oracle, generate_families, generate_sequence, mutate_sequence


def unpack_related_flags(matrix):
    return np.unpackbits(matrix.related, count=len(matrix.condensed), bitorder="little").astype(bool).tolist()


@pytest.mark.parametrize("normalize", [None, "geometric", "shorter"])
@pytest.mark.parametrize(
    ("alphabet", "symbols", "lambda_", "k"),
    [("protein", AMINO_ACIDS, 0.267, 0.041), ("nucleotide", BASES, 0.625, 0.41)],
)
def test_dissimilarities_equal_the_documented_formulas(rng, alphabet, symbols, lambda_, k, normalize):
    sequences, oracle = list(generate_families(rng, 4, 4, 150, 0.2, symbols).values()), Oracle(alphabet)
    similarities, expected_related = [], []
    for a, b in combinations(sequences, 2):
        score, self_scores = oracle.score_pair(a, b), (oracle.score_pair(a, a), oracle.score_pair(b, b))
        random_score = max(0, (math.log(k * len(a) * len(b)) + 0.5772) / lambda_)
        is_geometric = normalize == "geometric" or (normalize is None and alphabet == "protein")
        normalizer = math.sqrt(self_scores[0] * self_scores[1]) if is_geometric else min(self_scores)
        similarities.append(np.clip((score - random_score) / (normalizer - random_score), 0, 1))
        expected_related.append(k * len(a) * len(b) * math.exp(-lambda_ * score) <= 1e-5)
    matrix = sc.dissimilarity(sequences, normalize=normalize, aligner="exact")
    assert matrix.condensed.dtype == np.float32
    assert matrix.condensed == pytest.approx(1 - np.array(similarities), abs=1e-6)
    assert unpack_related_flags(matrix) == expected_related
    log_scores = sc.dissimilarity(sequences, measure="log-score", normalize=normalize).condensed
    assert log_scores == pytest.approx(-np.log(np.maximum(similarities, 0.005)), abs=1e-6)


def test_identity_counts_overhangs(rng):
    core = generate_sequence(rng, 90)
    matrix = sc.dissimilarity(["AWWWW" + core + "WWWWA", "APPPP" + core + "PPPPA" + "KKKK"], measure="identity")
    assert matrix[0, 1] == pytest.approx(1 - 92 / 100)


def test_unrelated_pairs_have_no_identity(rng):
    assert (
        sc.dissimilarity([generate_sequence(rng, n) for n in (30, 30, 500, 900)], measure="identity").condensed == 1
    ).all()


def test_a_short_sequence_is_related_at_high_identity(rng):
    protein = generate_sequence(rng, 100) + "ASIVLASIVL" + generate_sequence(rng, 2500)
    matrix = sc.dissimilarity([protein, "ASIVLKSIVL", "ASKVLASKVL"], measure="identity")
    assert (matrix[0, 1], matrix[0, 2]) == pytest.approx((0.1, 1))
    assert unpack_related_flags(matrix)[:2] == [True, False]


@pytest.mark.parametrize("measure", ["score", "log-score", "identity"])
def test_identical_sequences_have_zero_dissimilarity(rng, measure):
    gene = generate_sequence(rng, 80, BASES)
    for pair in (
        ["MK", "mk*"],
        ["XXXX", "XXXX"],
        ["ACG", "acg"],
        [gene, reverse_complement(gene)],
        [gene, gene.replace("T", "u-")],
    ):
        assert sc.dissimilarity(pair, measure=measure).condensed.tobytes() == bytes(4)


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("measure", ["score", "identity"])
def test_rearranged_genomes_are_closer_than_mutated_ones(rng, measure, aligner):
    genome = generate_sequence(rng, 5000, BASES)
    rearranged = {
        "rotated": genome[2100:] + genome[:2100],
        "inverted": genome[:1500] + reverse_complement(genome[1500:3700]) + genome[3700:],
        "rotated on the other strand": reverse_complement(genome[900:] + genome[:900]),
        "short inversion": genome[:2000] + reverse_complement(genome[2000:2500]) + genome[2500:],
        "fragment": genome[1000:3500],
        "masked": genome[:800] + "N" * 50 + genome[850:],
    }
    unrelated = generate_sequence(rng, 2500, BASES) + genome[:40] + generate_sequence(rng, 2500, BASES)
    others = {"genome": genome, "homolog": mutate_sequence(rng, genome, 0.05, BASES), "unrelated": unrelated}
    matrix = sc.dissimilarity(rearranged | others, measure=measure, aligner=aligner)
    assert max(matrix["genome", name] for name in rearranged) <= 0.011 < matrix["genome", "homolog"] < 0.2
    assert matrix["genome", "unrelated"] > 0.98


@pytest.mark.parametrize("aligner", ["exact", "blast"])
def test_a_repeat_is_counted_once(rng, aligner):
    unit = generate_sequence(rng, 1200, BASES)
    matrix = sc.dissimilarity([unit + unit, unit + generate_sequence(rng, 1200, BASES)], aligner=aligner)
    assert matrix[0, 1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("alphabet", "expected_score"), [(PROTEIN, 35.1), (NUCLEOTIDE, 18.7)])
def test_fitted_gumbel_parameters_approximate_published_values(alphabet, expected_score):
    fitted = fit_gumbel_parameters(create_scoring(alphabet), 2)
    assert fitted.compute_random_score(np.log(400 * 400)) == pytest.approx(expected_score, rel=0.05)
    assert fitted.lambda_ == pytest.approx({PROTEIN: 0.267, NUCLEOTIDE: 0.625}[alphabet], rel=0.1)


@pytest.mark.parametrize(
    "scoring", [{"matrix": "PAM250", "gap_open": 14, "gap_extend": 2}, {"matrix": "GONNET1992"}], ids=str
)
def test_custom_scoring_separates_related_from_unrelated_pairs(rng, scoring):
    records = generate_families(rng, 6, 3, 200)
    assert unpack_related_flags(sc.dissimilarity(records, **scoring)) == [
        a[1] == b[1] for a, b in combinations(records, 2)
    ]
