import kmedoids
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import seqclust as sc
from tests.helpers import load_iris


@pytest.mark.parametrize(("count", "k"), [(1, 1), (2, 2), (30, 1), (33, 2), (70, 7), (70, 70), (130, 20)])
def test_no_swap_improves_the_result(rng, count, k):
    square = squareform(pdist(rng.normal(size=(count, 2))).astype(np.float32)).astype(float)
    actual = sc.kmedoids(square, k, starts=1)
    medoids = actual.representatives
    assert actual.k == k
    assert (actual.labels == square[medoids].argmin(axis=0)).all()
    assert actual.loss == pytest.approx(square[medoids].min(axis=0).sum())
    for index in range(k):
        others = square[np.delete(medoids, index)].min(axis=0, initial=np.inf)
        assert np.minimum(square, others).sum(axis=1).min() >= actual.loss * (1 - 1e-9)


def test_loss_matches_the_reference_implementation(rng):
    square = squareform(pdist(rng.normal(size=(400, 5))))
    assert sc.kmedoids(square, 12).loss <= 1.001 * kmedoids.fasterpam(square, 12, random_state=0, n_cpu=1).loss


def test_iris_values_from_r():
    actual = sc.kmedoids(pdist(load_iris()), 3)
    assert sorted(actual.representatives + 1) == [8, 79, 113]
    assert actual.loss == pytest.approx(98.13115, rel=1e-6)


@pytest.mark.parametrize("value", [0, 1])
def test_all_distances_equal(value):
    actual = sc.kmedoids(np.full(10, value), 3)
    assert (actual.k, actual.loss) == (3, 2 * value)


def test_k_above_the_unique_count_is_rejected():
    with pytest.raises(sc.DataError, match="3 clusters of 2 distinct items"):
        sc.kmedoids(sc.dissimilarity(["MKWVF", "MKWVF", "HEAGE"]), 3)
