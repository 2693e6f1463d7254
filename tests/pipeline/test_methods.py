import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score, silhouette_score

import seqclust as sc
from seqclust.clustering.silhouette import compute_cut_silhouettes, compute_mean_silhouette
from tests.helpers import BASES, generate_families, generate_sequence, mutate_sequence, to_partition


def test_silhouettes_of_every_cut_equal_scikit_learn(rng):
    matrix = sc.DissimilarityMatrix(pdist(rng.normal(size=(150, 2))))
    tree, square = sc.upgma(matrix), np.asarray(matrix, float)
    actual, _ = compute_cut_silhouettes(matrix, tree, matrix.unique_items.items, 2)
    for k in (2, 3, 10, 80, 149):
        labels = tree.cut(k).labels
        expected = silhouette_score(square, labels, metric="precomputed")
        assert actual[k] == pytest.approx(expected)
        assert compute_mean_silhouette(matrix, labels, 2) == pytest.approx(expected)


@pytest.mark.parametrize("method", [None, "single", "complete", "kmedoids"])
@pytest.mark.parametrize("groups", [2, 17])
def test_k_is_selected_by_silhouette(rng, method, groups):
    reference_labels = np.repeat(np.arange(groups), 6)
    points = np.eye(groups)[reference_labels] + rng.normal(size=(len(reference_labels), groups)) * 0.02
    assert adjusted_rand_score(reference_labels, sc.cluster(sc.DissimilarityMatrix(pdist(points)), method).labels) == 1


def test_representatives_are_medoids_and_sizes_are_descending(rng):
    square = squareform(pdist(rng.normal(size=(60, 2))))
    actual = sc.cluster(sc.DissimilarityMatrix(square), "complete", k=4)
    assert (np.diff(actual.sizes) <= 0).all()
    for label, representative in enumerate(actual.representatives):
        members = np.flatnonzero(actual.labels == label)
        assert representative == members[square[np.ix_(members, members)].sum(axis=1).argmin()]


def test_families_are_recovered_and_unrelated_sequences_are_singletons(rng):
    records = generate_families(rng, 5, 6, 200) | {
        f"r{i}": generate_sequence(rng, rng.integers(5, 400)) for i in range(60)
    }
    records["masked"] = "X" * 150 + "MKV" + "X" * 150
    records["masked too"] = "X" * 200 + "HEA"
    actual = sc.cluster(records)
    reference_labels = [name[:2] if name[0] == "f" else name for name in records]
    assert to_partition(actual.ids, actual.labels) == to_partition(actual.ids, reference_labels)


def build_two_group_matrix(size, within, between):
    """Return two groups of related sequences, with enough unrelated sequences that neither group is dominant."""
    groups = np.concatenate([np.arange(2 * size) // size, 2 + np.arange(size)])
    similarities = np.where(groups[:, None] == groups, within, between * (np.maximum(groups[:, None], groups) < 2))
    similarities = squareform(similarities, checks=False)
    return sc.DissimilarityMatrix(
        1 - similarities, measure="score", related=np.packbits(similarities > 0, bitorder="little")
    )


@pytest.mark.parametrize(
    ("size", "within", "between", "is_merged"),
    [
        (6, 0.4, 0.05, False),  # between / within is below 1/6
        (6, 0.2, 0.05, True),
        (4, 0.4, 0.05, True),  # groups below the minimum size skip the ratio test
        (6, 0.99, 0.1, True),  # within-group similarity is capped at 0.5
        (1, 1, 0.03, False),  # 0.03 is below the threshold for one pair, and above that for nine
        (3, 0.4, 0.03, True),
        (6, 0.045, 0.009, False),
    ],
)
def test_family_merge_criterion(size, within, between, is_merged):
    labels = sc.cluster(build_two_group_matrix(size, within, between)).labels
    assert (labels[0] == labels[size]) == is_merged
    assert len(set(labels[:size])) == 1


@pytest.mark.parametrize("contaminants", [0, 1])
def test_one_dominant_family_is_split(rng, contaminants):
    root = generate_sequence(rng, 400, BASES)
    subtypes = [mutate_sequence(rng, root, 0.08, BASES) for _ in range(3)]
    records = {f"{t}.{m}": mutate_sequence(rng, subtypes[t], 0.01, BASES) for t in range(3) for m in range(8)}
    records |= {f"x{i}": generate_sequence(rng, 300, BASES) for i in range(contaminants)}
    actual = sc.cluster(records)
    assert to_partition(actual.ids, actual.labels) == to_partition(actual.ids, [name[0] for name in records])


@pytest.mark.parametrize("method", [None, "single", "complete", "kmedoids"])
@pytest.mark.parametrize(
    ("sequences", "expected_labels"),
    [(["MKV"], [0]), (["MKV"] * 3, [0, 0, 0]), (["MKV", "WEF"], [0, 1]), (["MKV", "WEF", "MKV"], [0, 1, 0])],
)
def test_tiny_inputs(sequences, expected_labels, method):
    actual = sc.cluster(sequences, method)
    assert to_partition(actual.ids, actual.labels) == to_partition(actual.ids, expected_labels)


@pytest.mark.parametrize("method", ["upgma", "complete", "single", "kmedoids"])
def test_identical_sequences_share_a_cluster_even_among_fragments_at_distance_zero(rng, method):
    gene = generate_sequence(rng, 300, BASES)
    records = {"a": gene, "left": gene[:120], "right": gene[180:], "b": gene}
    for k in (1, 2, 3):
        labels = sc.cluster(records, method, k=k).labels
        assert (labels[0], labels.max()) == (labels[3], k - 1)


@pytest.mark.parametrize(("name", "min_ari"), [("protein/swisstree", 0.99), ("protein/orthobench", 0.88)])
def test_reference_families(reference, name, min_ari):
    reference_labels = dict(line.split("\t") for line in (reference / f"{name}.labels.tsv").read_text().splitlines())
    actual = sc.cluster(reference / f"{name}.fa.gz")
    assert adjusted_rand_score([reference_labels[item] for item in actual.ids], actual.labels) >= min_ari
