"""Short sequences cluster at the requested cut-off, with either aligner."""

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.clustering.identity import assign, short_sequences
from tests.helpers import AMINO_ACIDS, BASES, generate_sequence, mutate_sequence


def substitute_residues(rng, sequence, count, symbols):
    residues = list(sequence)
    for index in rng.choice(len(residues), count, replace=False):
        residues[index] = rng.choice(list(symbols.replace(residues[index], "")))
    return "".join(residues)


def generate_cdr3(rng, count):
    prefixes, suffixes = ["CASS", "CASSL", "CSAR"], ["EQYF", "TEAFF", "NEQFF"]
    return [
        rng.choice(prefixes) + generate_sequence(rng, rng.integers(2, 9)) + rng.choice(suffixes) for _ in range(count)
    ]


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize(
    ("symbols", "length", "substitution_count"),
    [
        (AMINO_ACIDS, 9, 1),
        (AMINO_ACIDS, 12, 3),
        (AMINO_ACIDS, 30, 15),
        (BASES, 22, 2),
        (BASES, 40, 8),
        (BASES, 50, 5),
        (AMINO_ACIDS, 64, 20),
    ],
)
def test_pairs_at_the_cutoff_form_one_cluster_each(rng, aligner, symbols, length, substitution_count):
    sequences = [generate_sequence(rng, length, symbols) for _ in range(200)]
    variants = [substitute_residues(rng, sequence, substitution_count, symbols) for sequence in sequences]
    variants = list(map(reverse_complement, variants)) if symbols == BASES else variants
    clustering = sc.cluster_by_identity(sequences + variants, 1 - substitution_count / length, aligner=aligner)
    assert clustering.k == 200
    assert np.array_equal(clustering.labels[:200], clustering.labels[200:])


@pytest.mark.parametrize("cutoff", [0.6, 0.8, 0.9, 1])
def test_seeds_give_the_exact_clusters_of_cdr3_sequences(rng, cutoff, monkeypatch):
    monkeypatch.setattr(assign, "MAX_SHORT_SINGLETONS", -1)
    monkeypatch.setattr(short_sequences, "_INITIAL_PAIR_CAPACITY", 8)
    sequences = generate_cdr3(rng, 1200)
    actual, expected = (sc.cluster_by_identity(sequences, cutoff, aligner=name) for name in ("blast", "exact"))
    assert np.array_equal(actual.labels, expected.labels)


@pytest.mark.parametrize("prefer", ["length", "abundance"])
@pytest.mark.parametrize(("symbols", "unknown"), [(AMINO_ACIDS, "X"), (BASES, "N")])
def test_seeds_give_the_exact_clusters_with_indels_and_unknown_residues(rng, symbols, unknown, prefer):
    roots = [generate_sequence(rng, rng.integers(18, 30), symbols) for _ in range(150)]
    records = {
        f"s{index};size={rng.integers(1, 50)}": mutate_sequence(rng, root, 0.07, symbols + unknown, 1)[
            rng.integers(3) :
        ]
        for index, root in enumerate(roots * 6)
    }
    actual, expected = (
        sc.cluster_by_identity(records, 0.9, prefer=prefer, aligner=name) for name in ("blast", "exact")
    )
    assert 150 < expected.k < 600
    assert np.array_equal(actual.labels, expected.labels)


@pytest.mark.parametrize(
    ("symbols", "length", "cutoff"), [(AMINO_ACIDS, 10, 0.9), (AMINO_ACIDS, 25, 0.8), (BASES, 20, 0.9)]
)
def test_any_number_of_fragments_join_their_sources(rng, symbols, length, cutoff):
    sources = [generate_sequence(rng, 300, symbols) for _ in range(100)]
    fragments = [
        substitute_residues(rng, source[start : start + length], round((1 - cutoff) * length), symbols)
        for source in sources
        for start in range(0, 300, length)
    ]
    assert sc.cluster_by_identity(sources + fragments, cutoff, aligner="blast").k == 100


def test_unknown_residues_of_the_query_shorten_the_target():
    assert sc.cluster_by_identity(["AEIGWHAEWLGEXXAPFFKT", "AEIGHAEWGEIHAPFFKT"], 0.9, aligner="blast").k == 1
