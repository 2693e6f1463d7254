import numpy as np
import pytest
from scipy.spatial.distance import squareform

import seqclust as sc


def test_square_condensed_rows_and_subsets_agree(rng):
    values = rng.random(300 * 299 // 2).astype(np.float32)
    square, matrix, items = squareform(values), sc.DissimilarityMatrix(values), rng.permutation(300)[:200]
    assert (sc.DissimilarityMatrix(square).condensed == values).all()
    assert (np.asarray(matrix) == square).all()
    assert (matrix.get_rows(items) == square[items]).all()
    assert (matrix.select_condensed(items) == squareform(square[np.ix_(items, items)])).all()
    assert matrix["7", "3"] == matrix[3, 7] == square[3, 7]
    assert values.flags.writeable
    assert not matrix.condensed.flags.writeable


@pytest.mark.parametrize(
    ("values", "ids", "message"),
    [
        ([[0, 1], [2, 0]], "ab", "row a, column b is 1 but row b, column a is 2"),
        ([[1, 0.5], [0.5, 1]], "ab", "row a, column a is 1, not 0.*similarities"),
        ([1, -1, 1], "abc", "row a, column c is negative"),
        ([[0, 1], [np.nan, 0]], "ab", "row a, column b is missing"),
        ([1, 1, 1e300], "abc", "row b, column c is infinite"),
        ([1, 1], None, "neither a square nor a condensed"),
        ([1], "aa", "'a' is used more than once"),
        ([1], ["a", "b\tc"], "holds a tab"),
        ([1], "abc", "3 ids for 2 items"),
        (["x"], None, "must be numbers"),
    ],
)
def test_invalid_matrices(values, ids, message):
    with pytest.raises(sc.DataError, match=message):
        sc.DissimilarityMatrix(values, ids)
