"""Repeat proteins whose residues are all valid nucleotide codes do not cause a mixed-alphabet error."""

import pytest

import seqclust as sc
from seqclust.io.sequences.reading import as_sequences
from tests.helpers import AMINO_ACIDS, BASES, generate_sequence


@pytest.mark.parametrize("repeat", ["ANTCC" * 60, "GAT" * 100, "GGAGTCAGTTAC" * 20, "ANTCC" * 30 + "ACTGC" * 30])
def test_one_repeat_protein_among_proteins(rng, repeat):
    proteins = [generate_sequence(rng, 100, AMINO_ACIDS) for _ in range(30)]
    assert as_sequences([*proteins, repeat]).alphabet.name == "protein"


@pytest.mark.parametrize(("length", "symbols", "padding"), [(30, BASES, 0), (3000, "AAAATTTTCG", 0), (80, BASES, 400)])
def test_one_gene_among_proteins_is_an_error(rng, length, symbols, padding):
    proteins = [generate_sequence(rng, 100, AMINO_ACIDS) for _ in range(300)]
    with pytest.raises(sc.DataError, match="mixes nucleotides"):
        as_sequences([*proteins, generate_sequence(rng, length, symbols) + "N" * padding])


def test_frequent_repeats_of_plain_bases_are_nucleotides(rng):
    with pytest.raises(sc.DataError, match="mixes nucleotides"):
        as_sequences([generate_sequence(rng, 100, AMINO_ACIDS), "ACGT" * 20])
