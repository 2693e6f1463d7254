import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import DBSCAN

import seqclust as sc
from seqclust.clustering.density import matrix_dbscan
from tests.helpers import generate_families, mutate_sequence, to_partition


@pytest.mark.parametrize(("radius", "min_points"), [(0, 1), (1, 2), (2, 4), (3, 9), (2, 500), (np.inf, 3)])
def test_equal_to_scikit_learn(rng, monkeypatch, radius, min_points):
    monkeypatch.setattr(matrix_dbscan, "_PAIRS_PER_TILE", 3000)
    square = squareform(pdist(rng.integers(35, size=(300, 2)), "cityblock"))  # many distances equal the radius
    expected = DBSCAN(np.clip(radius, 1e-9, 1e9), min_samples=min_points, metric="precomputed").fit(square)
    actual, cores = sc.dbscan(square, radius, min_points=min_points), expected.core_sample_indices_
    assert np.array_equal(np.flatnonzero(actual.columns["core"]), cores)
    assert np.array_equal(actual.labels < 0, expected.labels_ < 0)
    assert to_partition(cores, actual.labels[cores]) == to_partition(cores, expected.labels_[cores])
    for item in np.flatnonzero(actual.labels >= 0):
        assert actual.labels[item] == actual.labels[cores[square[item, cores].argmin()]]


def test_result_is_independent_of_input_order(rng):
    points, results = rng.integers(20, size=(150, 2)), set()
    for order in (rng.permutation(150) for _ in range(4)):
        actual = sc.dbscan(sc.DissimilarityMatrix(pdist(points[order]), order), 1.5, min_points=5)
        results.add(frozenset(zip(actual.ids, actual.labels.tolist(), strict=True)))
    assert len(results) == 1


def test_the_default_radius_separates_clusters_from_outliers(rng):
    cluster_points = rng.random((180, 2)) + np.repeat([[0, 0], [5, 0], [0, 5]], 60, axis=0)
    labels = sc.dbscan(pdist(np.vstack([cluster_points, [[9, 9], [-6, 2], [3, -7]]]))).labels
    assert to_partition(range(183), labels) == to_partition(range(183), np.arange(183) // 60)
    assert labels[-1] == -1


def test_one_item():
    assert [sc.dbscan([[0]], min_points=min_points).labels.tolist() for min_points in (1, 5)] == [[0], [-1]]


def test_the_default_sequence_radius_finds_families_or_splits_a_single_family(rng):
    distant = sc.dbscan(generate_families(rng, 3, 7, 200, rate=0.2))
    assert to_partition(distant.ids, distant.labels) == to_partition(distant.ids, np.arange(21) // 7)
    subtypes = generate_families(rng, 1, 3, 400, rate=0.15)
    close = sc.dbscan(
        {f"{name}.{i}": mutate_sequence(rng, sequence, 0.01) for name, sequence in subtypes.items() for i in range(9)}
    )
    assert close.k == 3
