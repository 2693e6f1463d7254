"""Edge cases in sequence content."""

import numpy as np
import pytest
import skbio
from Bio.Seq import reverse_complement

from tests.helpers import (
    AMINO_ACIDS,
    BASES,
    Oracle,
    generate_families,
    generate_sequence,
    mutate_sequence,
    shuffle_records,
    to_partition,
)


@pytest.fixture
def run_command(seqclust):
    """Return a function that runs a command on `records` and returns its output as rows of cells."""

    def invoke(name, records, *options):
        fasta = "".join(f">{name}\n{residues}\n" for name, residues in records.items())
        return [line.split("\t") for line in seqclust(name, "-", *options, stdin=fasta).stdout.splitlines()]

    return invoke


@pytest.fixture
def compute_distances(run_command):
    return lambda *arguments: np.array([row[1:] for row in run_command("matrix", *arguments)[1:]], float)


@pytest.fixture
def compute_clusters(run_command):
    return lambda *arguments: to_partition(*list(zip(*run_command("cluster", *arguments)[1:], strict=True))[:2])


@pytest.fixture
def align_sequences(run_command):
    return lambda a, b, *options: dict(
        zip(*run_command("align", {"a": a, "b": b}, "--format", "tsv", *options), strict=True)
    )


def test_ambiguity_codes_are_accepted_and_wildcards_do_not_match(rng, align_sequences, compute_distances):
    assert align_sequences("MKUOJBZX*LEW", "MKUOJBZX*LEW")["cigar"] == "12M"
    assert align_sequences("ACGTRYSWKMBDHVACGTACGTTGCA", "ACGTRYSWKMBDHVACGTACGTTGCA")["cigar"] == "26M"
    for symbols, wildcard in ((BASES, "N"), (AMINO_ACIDS, "X")):
        records = {name: generate_sequence(rng, 40, symbols) + wildcard * 300 for name in "ab"}
        assert compute_distances(records, "--measure", "identity")[0, 1] == 1
        assert compute_distances(records)[0, 1] > 0.9


def test_alphabet_is_inferred_from_all_records(run_command, align_sequences):
    assert run_command("align", {"a": "GTGGA", "b": "GTGGA", "c": "MKLVEFQ"}, "--format", "tsv")[1][2] == "27"
    assert (
        align_sequences("GTGGA", "GTGGA")["score"],
        align_sequences("GTGGA", "GTGGA", "--alphabet", "protein")["score"],
    ) == (
        "10",
        "27",
    )


def test_a_gene_and_its_reverse_complement(rng, align_sequences, compute_distances):
    gene = generate_sequence(rng, 200, BASES)
    assert not compute_distances({"a": gene, "b": reverse_complement(gene)}).any()
    assert align_sequences(gene, reverse_complement(gene))["strand"] == "-"


@pytest.mark.parametrize("method", ["upgma", "nj"])
@pytest.mark.parametrize("sequences", [["MKW"], ["MKW", "LEF"], ["MKW", "LEF", "MKW"], ["MKWLEFHHPQ"] * 5])
def test_tiny_and_identical_sets(run_command, compute_clusters, sequences, method):
    records = {f"s{index}": sequence for index, sequence in enumerate(sequences)}
    tree = skbio.TreeNode.read(run_command("tree", records, "--method", method)[0])
    assert sorted(leaf.name for leaf in tree.tips()) == list(records)
    assert compute_clusters(records) == compute_clusters(records, "--identity", 0.9) == to_partition(records, sequences)


def test_short_shared_segment_gives_high_dissimilarity(rng, compute_distances):
    shared = generate_sequence(rng, 20)
    assert (
        compute_distances({name: generate_sequence(rng, 400) + shared + generate_sequence(rng, 400) for name in "ab"})[
            0, 1
        ]
        > 0.95
    )


@pytest.mark.parametrize("aligner", ["exact", "blast"])
def test_rearranged_genomes_are_closer_than_a_homolog(rng, compute_distances, aligner):
    genome = generate_sequence(rng, 3000, BASES)
    records = {
        "genome": genome,
        "relative": mutate_sequence(rng, genome, 0.05, BASES),
        "fragment": genome[700:1200],
        "masked": genome[:1000] + "N" * 600 + genome[1600:],
        "rotated": genome[1200:] + genome[:1200],
        "inverted": genome[:1000] + reverse_complement(genome[1000:2000]) + genome[2000:],
    }
    _, homolog_distance, *variant_distances = compute_distances(records, "--aligner", aligner)[0]
    assert max(variant_distances) < homolog_distance / 2


@pytest.mark.parametrize("symbols", [AMINO_ACIDS, BASES])
def test_random_sequences_are_singletons(rng, compute_distances, compute_clusters, symbols):
    records = {f"s{length}": generate_sequence(rng, length, symbols) for length in (3, 8, 20, 50, 150, 500, 1500, 2500)}
    records |= {"unknown": ("N" if symbols == BASES else "X") * 200 + symbols[:4]}
    assert ((compute_distances(records) >= 0) & (compute_distances(records) <= 1)).all()
    assert len(compute_clusters(records)) == len(records)


@pytest.mark.parametrize(
    ("length", "scoring", "overflow_limit"),
    [(100, {}, 255), (7500, {}, 32_767), (100, {"gap_open": 1, "gap_extend": 4}, 255)],
)
def test_scores_are_exact(rng, align_sequences, length, scoring, overflow_limit):
    a = generate_sequence(rng, length)
    b = mutate_sequence(rng, a, 0.1 if length < 1000 else 0.02)
    options = [token for name, value in scoring.items() for token in (f"--{name.replace('_', '-')}", value)]
    assert overflow_limit < int(align_sequences(a, b, *options)["score"]) == Oracle(**scoring).score_pair(a, b)


def test_result_is_invariant_to_order_and_threads(rng, run_command, compute_clusters):
    records = generate_families(rng, 3, 4, 60) | {"tie1": "WWWW", "tie2": "CCCC", "tie3": "WWWW"}
    serial_arguments, shuffled_arguments = (records, "--threads", 1), (shuffle_records(rng, records), "--threads", 3)
    assert run_command("tree", *serial_arguments) == run_command("tree", *shuffled_arguments)
    assert sorted(run_command("cluster", *serial_arguments)) == sorted(run_command("cluster", *shuffled_arguments))
    assert compute_clusters(*serial_arguments, "-k", 5) == compute_clusters(*shuffled_arguments, "-k", 5)
