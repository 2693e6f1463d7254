from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import seqclust as sc


@pytest.mark.parametrize("k", [1, 2, 4, 15, 16])
def test_the_optimum_of_a_small_problem(rng, k):
    square = squareform(rng.random(120))
    optimum = min(square[list(medoids)].min(axis=0).sum() for medoids in combinations(range(16), k))
    actual = sc.genetic_medoids(square, k)
    assert (actual.k, actual.loss) == (k, pytest.approx(optimum))
    assert square[actual.representatives[actual.labels], np.arange(16)].sum() == pytest.approx(optimum)


def test_loss_is_lower_than_with_an_equal_number_of_restarts(rng):
    values = pdist(rng.random((600, 2)))
    assert sc.genetic_medoids(values, 60, generations=15).loss < sc.kmedoids(values, 60, starts=16 * 12).loss


def test_result_is_independent_of_threads_and_input_order(rng):
    points, results = rng.integers(12, size=(80, 2)), set()
    for threads, order in enumerate((rng.permutation(80) for _ in range(3)), 1):
        actual = sc.genetic_medoids(sc.DissimilarityMatrix(pdist(points[order]), order), 9, threads=threads)
        results.add(frozenset(zip(actual.ids, actual.labels.tolist(), strict=True)))
    assert len(results) == 1


@pytest.mark.parametrize("method", [sc.genetic_medoids, sc.fanny])
def test_k_above_n(method):
    with pytest.raises(sc.DataError, match="4 clusters of 3 distinct"):
        method([1, 2, 3], 4)
