import numpy as np
import pytest
from scipy.spatial.distance import pdist

import seqclust as sc
from tests.helpers import load_iris
from tests.oracles import run_r


def test_equal_to_r(rng):
    points = rng.normal(size=(60, 3))
    unique_indices = np.concatenate([np.arange(60), rng.integers(60, size=15)])
    matrices = [
        sc.DissimilarityMatrix(pdist(points)),
        sc.DissimilarityMatrix(rng.random(60 * 59 // 2)),
        sc.DissimilarityMatrix(pdist(2.5 ** np.arange(30)[:, None])),  # a caterpillar tree
        sc.DissimilarityMatrix(pdist(points[unique_indices]), unique_indices=unique_indices),
    ]
    code = "for (d in list(a, b, c, e)) cat(cophenetic(as.hclust(diana(d, diss=TRUE))), '')"
    vectors = {name: matrix.condensed for name, matrix in zip("abce", matrices, strict=True)}
    actual = np.concatenate([sc.cophenetic_matrix(sc.diana(matrix)).condensed for matrix in matrices])
    np.testing.assert_allclose(actual, run_r("cluster", code, **vectors), rtol=1e-5)


def test_iris_coefficient_from_r():
    assert sc.diana(pdist(load_iris())).coefficient == pytest.approx(0.953798, rel=1e-4)
