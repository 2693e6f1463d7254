import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import seqclust as sc
from tests.helpers import to_partition


def compute_expected_labels(square, threshold):
    labels = [0]
    for i in range(1, len(square)):
        nearest = square[i, :i].argmin()
        labels.append(labels[nearest] if square[i, nearest] <= threshold else i)
    return labels


@pytest.mark.parametrize("threshold", [0, 0.2, 0.6, np.inf])
def test_labels_equal_the_naive_implementation(rng, threshold):
    square = squareform(pdist(rng.normal(size=(150, 2))))
    actual = sc.cluster(sc.DissimilarityMatrix(square), "nearest", threshold=threshold)
    assert actual.representatives[actual.labels].tolist() == compute_expected_labels(square, threshold)


def test_max_singletons_selects_the_minimum_threshold(rng):
    square = squareform(pdist(rng.normal(size=(40, 2))).astype(np.float32))
    outcomes = (compute_expected_labels(square, threshold) for threshold in np.unique(square))
    expected = next(labels for labels in outcomes if (np.bincount(labels) == 1).sum() <= 4)
    actual = sc.nearest_neighbor_clusters(square, 0.01, max_singletons=0.1)
    assert to_partition(actual.ids, actual.labels) == to_partition(actual.ids, expected)
    assert sc.nearest_neighbor_clusters(square, k=7).k == 7
