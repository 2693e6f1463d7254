import numpy as np
import pytest
from scipy.spatial.distance import pdist

import seqclust as sc
from tests.helpers import generate_families, load_iris, shuffle_records, to_partition
from tests.oracles import run_r


@pytest.mark.parametrize(("metric", "fuzziness"), [("euclidean", 2), ("cityblock", 1.3)])
def test_equal_to_r(metric, fuzziness):
    matrix = sc.DissimilarityMatrix(pdist(load_iris(), metric), unique_indices=sc.Table(load_iris()).unique_indices)
    code = f"f <- fanny(d, 3, diss=TRUE, memb.exp={fuzziness}); cat(f$objective[1], t(f$membership))"
    loss, *memberships = run_r("cluster", code, d=matrix.condensed)
    actual, expected = sc.fanny(matrix, 3, fuzziness=fuzziness), np.reshape(memberships, (150, 3))
    assert actual.loss == pytest.approx(loss, rel=1e-6)
    np.testing.assert_allclose(
        actual.memberships, expected[:, expected[actual.representatives].argmax(axis=1)], atol=1e-3
    )
    assert np.array_equal(actual.labels, actual.memberships.argmax(axis=1))


def test_squared_distances_give_fuzzy_c_means():
    assert sc.fanny(pdist(load_iris(), "sqeuclidean"), 3).loss == pytest.approx(60.50571, rel=1e-4)


def test_a_chimera_has_membership_in_both_families(rng):
    records = generate_families(rng, 4, 8, 200, rate=0.3)
    records["chimera"] = records["f0m0"] + records["f1m0"]
    actual, shuffled_result = (sc.cluster(data, "fuzzy", k=4) for data in (records, shuffle_records(rng, records)))
    assert to_partition(actual.ids[:-1], actual.labels[:-1]) == to_partition(actual.ids[:-1], np.arange(32) // 8)
    assert set(np.argsort(actual.memberships[-1])[2:]) == set(actual.labels[[0, 8]])
    assert np.array_equal(
        actual.memberships, shuffled_result.memberships[[shuffled_result.ids.index(name) for name in actual.ids]]
    )
    with pytest.raises(sc.DataError, match="degenerate for k=4, fuzziness=4"):
        sc.cluster(records, "fuzzy", k=4, fuzziness=4)


@pytest.mark.parametrize(("count", "k"), [(1, 1), (2, 2), (3, 1), (3, 2), (3, 3), (20, 4)])
def test_few_items_at_equal_distances(count, k):
    actual = sc.fanny(1 - np.eye(count), k)
    assert actual.k == k
    np.testing.assert_allclose(actual.memberships.sum(axis=1), 1)
