"""Sequences outside the domain of a classifier's training set are unassigned."""

from pathlib import Path

import numpy as np
import pytest

import seqclust as sc
from tests.classification.simulated_genes import simulate_genes
from tests.helpers import AMINO_ACIDS, generate_sequence

TRAINING, LABELS, QUERIES = simulate_genes()
METHODS = [
    *((method, {}) for method in ("bayes", "knn", "lda", "multinomial", "lvq", "rbf", "perceptron")),
    ("qda", {"shrinkage": 0.5}),
    ("knn", {"kmer": 5}),
    ("bayes", {"kmer": 5}),
    ("bayes", {"kmer": 10, "smoothing": 2}),
]


def assert_domain_is_detected(model, distant_count=10):
    assert model.predict(QUERIES["known"]).tolist() == LABELS[::6]
    assert [label.split(";")[1] for label in model.predict(QUERIES["novel"])] == ["p:P0", "p:P1"]
    outside = QUERIES["distant"][:distant_count] + QUERIES["shuffled"] + QUERIES["random"]
    predictions = model.classify(outside)
    assert set(predictions.labels) == {""}
    assert not predictions.confidence.any()
    assert not any(column.any() for column in predictions.columns.values())
    assert not model.posteriors(outside).any()


@pytest.mark.parametrize(("method", "options"), METHODS, ids=str)
def test_out_of_domain_genes_are_unassigned_after_saving(tmp_path, method, options):
    sc.train(TRAINING, LABELS, method, **options).save(tmp_path / "model.npz")
    assert_domain_is_detected(sc.read_classifier(tmp_path / "model.npz"))


@pytest.mark.parametrize("method", ["bayes", "knn", "multinomial", "lvq"])
def test_format_1_models_detect_out_of_domain_genes(tmp_path, method):
    path = Path(__file__).with_name("format_1") / f"{method}.npz"
    assert np.load(path)["version"] == 1
    assert_domain_is_detected(model := sc.read_classifier(path))
    model.save(tmp_path / "model.npz")
    assert_domain_is_detected(sc.read_classifier(tmp_path / "model.npz"))


@pytest.mark.parametrize("method", ["lda", "perceptron"])
def test_format_1_models_that_store_only_a_mean_profile_detect_most(method, caplog):
    model = sc.read_classifier(Path(__file__).with_name("format_1") / f"{method}.npz")
    assert_domain_is_detected(model, distant_count=0)
    assert (model.predict(QUERIES["distant"]) == "").mean() >= 0.8
    assert "train it again" in caplog.text


@pytest.mark.parametrize("method", ["bayes", "knn"])
def test_fragments_and_longer_contigs_are_assigned(rng, method):
    model = sc.train(TRAINING, LABELS, method)
    contigs = [gene + generate_sequence(rng, 6000, "ACGT") for gene in QUERIES["known"]]
    assert model.predict([gene[200:350] for gene in QUERIES["known"]] + contigs).tolist() == 2 * LABELS[::6]
    assert set(model.predict([gene[100:350] for gene in QUERIES["distant"]])) == {""}


@pytest.mark.parametrize("method", ["bayes", "lda"])
def test_unrelated_proteins_are_unassigned(rng, method):
    ancestors = [generate_sequence(rng, 300, AMINO_ACIDS) for _ in range(3)]

    def mutate_protein(protein, rate):
        return "".join(rng.choice(list(AMINO_ACIDS)) if rng.random() < rate else residue for residue in protein)

    model = sc.train([mutate_protein(protein, 0.1) for protein in ancestors * 5], list("abc" * 5), method)
    assert model.predict([mutate_protein(protein, 0.35) for protein in ancestors]).tolist() == list("abc")
    assert set(model.predict([generate_sequence(rng, 300, AMINO_ACIDS) for _ in range(20)])) == {""}


@pytest.mark.parametrize("method", ["bayes", "multinomial"])
def test_classes_that_differ_in_composition_need_no_homology(rng, method):
    sequences = [generate_sequence(rng, 800, residues) for residues in ("AATTCG", "CCGGAT") * 15]
    labels = ["low GC", "high GC"] * 15
    assert sc.train(sequences[:20], labels[:20], method).predict(sequences[20:]).tolist() == labels[20:]


def shuffle_sequences(rng, sequences):
    return ["".join(rng.permutation(list(sequence))) for sequence in sequences]


def simulate_superfamilies(rng, member_count):
    """Each member keeps about every second residue of its ancestor, but no four consecutive ones."""
    ancestors = [generate_sequence(rng, 240, AMINO_ACIDS) for _ in range(3)]
    members = np.array([list(ancestor) for ancestor in ancestors * member_count])
    is_mutated = (np.arange(240) % 3 == 0) | (rng.random(members.shape) < 0.2)
    members[is_mutated] = rng.choice(list(AMINO_ACIDS), is_mutated.sum())
    return list(map("".join, members)), list("abc" * member_count)


@pytest.mark.parametrize("method", ["bayes", "multinomial", "lda"])
def test_superfamily_models_reject_random_and_shuffled_proteins(rng, tmp_path, method):
    proteins, labels = simulate_superfamilies(rng, 25)
    sc.train(proteins[15:], labels[15:], method).save(tmp_path / "model.npz")
    model = sc.read_classifier(tmp_path / "model.npz")
    held_out = model.predict(proteins[:15])
    assert "" not in held_out
    if method == "bayes":  # it takes its labels from the alignments too
        assert held_out.tolist() == labels[:15]
        assert model.posteriors(proteins[:3]).tolist() == np.eye(3).tolist()
    outside = shuffle_sequences(rng, proteins[:20]) + [generate_sequence(rng, 300, AMINO_ACIDS) for _ in range(20)]
    assert set(model.predict(outside)) == {""}
    assert not model.posteriors(outside).any()


@pytest.mark.parametrize("method", ["bayes", "multinomial"])
@pytest.mark.parametrize(
    ("class_residues", "uniform_residues"),
    [(("AATTCG", "CCGGAT"), "ACGT"), ((AMINO_ACIDS + "AILV" * 4, AMINO_ACIDS + "DEKR" * 4), AMINO_ACIDS)],
    ids=["nucleotide", "protein"],
)
def test_composition_models_reject_other_compositions(rng, tmp_path, method, class_residues, uniform_residues):
    sequences, labels = [generate_sequence(rng, 800, residues) for residues in class_residues * 60], list("ab" * 60)
    sc.train(sequences[:60], labels[:60], method).save(tmp_path / "model.npz")
    model = sc.read_classifier(tmp_path / "model.npz")
    assert model.predict(sequences[60:]).tolist() == labels[60:]
    assert "" not in model.predict([sequence[:150] for sequence in sequences[60:]])
    assert set(model.predict([generate_sequence(rng, 800, uniform_residues) for _ in range(20)])) == {""}


@pytest.mark.parametrize(("length", "count"), [(1000, 30), (100_000, 1)], ids=["contigs", "whole genomes"])
def test_genome_models_reject_shuffled_contigs(rng, length, count):
    def generate_contig(enriched, length):
        return "".join(rng.choice(["A", "C", "G", "T", *enriched], length))[:length]

    signatures = (["CG", "TA"], ["GC", "AT"])
    model = sc.train(
        [generate_contig(enriched, length) for enriched in signatures * count], list("ab" * count), "multinomial"
    )
    contigs = [generate_contig(enriched, 2000) for enriched in signatures * 10]
    assert model.predict(contigs).tolist() == list("ab" * 10)
    assert set(model.predict(shuffle_sequences(rng, contigs))) == {""}


def test_a_damaged_domain_model_is_rejected(tmp_path):
    sc.train(TRAINING, LABELS, "lda").save(path := tmp_path / "model.npz")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"domain.owners": arrays["domain.owners"] + 9})
    with pytest.raises(sc.DataError, match="inconsistent"):
        sc.read_classifier(path)


def test_lvq_confidence_estimates_accuracy(rng):
    labels = rng.integers(2, size=3000)
    values = rng.normal(size=(3000, 4)) + labels[:, None] * 0.8
    predictions = sc.train(values[:1000], labels[:1000], "lvq").classify(values[1000:])
    is_correct, is_confident = predictions.labels == labels[1000:], predictions.confidence > 0.8
    assert predictions.confidence.mean() == pytest.approx(is_correct.mean(), abs=0.05)
    assert is_correct[is_confident].mean() > is_correct[~is_confident].mean() + 0.1
