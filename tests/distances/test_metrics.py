from collections import Counter

import numpy as np
import pytest
from Bio.Seq import reverse_complement
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import pdist

import seqclust as sc
from seqclust.model.choices import METRICS
from tests.helpers import BASES, generate_sequence, load_iris


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("column_count", [3, 4, 9, 14])
def test_metrics_match_scipy(rng, metric, column_count):
    values = rng.random((300, column_count)) * (rng.random((300, column_count)) < 0.7)
    values[:, 0] += 0.01
    expected = pdist(values > 0 if metric == "jaccard" else values, {"manhattan": "cityblock"}.get(metric, metric))
    np.testing.assert_allclose(sc.dissimilarity(values, metric=metric).condensed, expected, rtol=1e-6, atol=1e-12)


def test_standardization_matches_r_scale_and_ignores_constant_columns():
    expected = pdist(load_iris() / load_iris().std(axis=0, ddof=1))
    padded = np.column_stack([load_iris(), np.full(150, 0.1)])
    np.testing.assert_allclose(sc.dissimilarity(padded, standardize=True).condensed, expected, rtol=1e-6)


def test_mahalanobis_ignores_redundant_columns():
    padded = np.column_stack([load_iris(), np.full(150, 0.1), load_iris().sum(axis=1)])
    actual = sc.dissimilarity(padded, metric="mahalanobis").condensed
    np.testing.assert_allclose(actual, pdist(load_iris(), "mahalanobis"), rtol=1e-6)


@pytest.mark.parametrize(
    ("metric", "message"),
    [("cosine", "row 0 is all 0"), ("correlation", "constant"), ("braycurtis", "negative"), ("mahalanobis", "rows")],
)
def test_undefined_distances_are_rejected(metric, message):
    with pytest.raises(sc.DataError, match=message):
        sc.dissimilarity([[0, 0, 0], [1, -2, 3]], metric=metric)


def test_iris_through_the_matrix_methods():
    matrix = sc.dissimilarity(sc.example_path("iris"))
    medoids = sc.kmedoids(matrix, 3)
    assert {matrix.ids[item] for item in medoids.representatives} == {"8", "79", "113"}
    assert medoids.loss == pytest.approx(98.13115, rel=1e-5)
    assert sc.minimum_spanning_tree(matrix).length == pytest.approx(43.52378, rel=1e-5)
    assert np.corrcoef(cophenet(sc.upgma(matrix).to_scipy()), matrix.condensed)[0, 1] == pytest.approx(0.876956, 1e-4)


def test_kmer_profiles_count_both_strands(rng):
    gene = generate_sequence(rng, 70_000, BASES) + "N" + generate_sequence(rng, 50, BASES)
    kmer_counts = Counter(
        min(gene[start : start + 3], reverse_complement(gene[start : start + 3])) for start in range(len(gene) - 2)
    )
    table = sc.kmer_profiles([gene, reverse_complement(gene)], 3, counts=True)
    assert table.values.tolist() == [[kmer_counts[kmer] for kmer in table.columns]] * 2
    assert sc.dissimilarity([gene, reverse_complement(gene)], kmer=3)[0, 1] == 0
