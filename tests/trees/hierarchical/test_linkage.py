import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

import seqclust as sc
from seqclust.trees.hierarchical import nn_chain
from tests.helpers import load_iris, to_partition

SCIPY_NAMES = {
    "upgma": "average",
    "wpgma": "weighted",
    "single": "single",
    "complete": "complete",
    "mst": "single",
    "ward": "ward",
}


def generate_examples(rng):
    yield from (pdist(rng.normal(size=(count, 3))) for count in (2, 3, 64, 65, 300))
    yield rng.permutation(200 * 199 // 2) + 1.0  # not a metric
    yield pdist(
        np.cumsum(1.05 ** -np.arange(150))[:, None] + rng.random((150, 1)) * 1e-5
    )  # one chain through all items
    yield pdist(np.repeat(rng.normal(size=(100, 2)), 2, axis=0) + rng.normal(size=(200, 2)) * 1e-3)  # all in pairs


@pytest.mark.parametrize("method", SCIPY_NAMES)
def test_equal_to_scipy(rng, method):
    for values in generate_examples(rng):
        values = values.astype(np.float32)
        expected, tree = hierarchy.linkage(values, SCIPY_NAMES[method]), sc.linkage(values, method)
        assert hierarchy.is_valid_linkage(tree.to_scipy())
        np.testing.assert_allclose(hierarchy.cophenet(tree.to_scipy()), hierarchy.cophenet(expected), rtol=1e-5)
        threshold = float(np.median(expected[:, 2])) * 1.0001
        flat = hierarchy.fcluster(expected, threshold, "distance")
        assert to_partition(tree.ids, tree.cut(threshold=threshold).labels) == to_partition(tree.ids, flat)


@pytest.mark.parametrize("method", SCIPY_NAMES)
def test_ties_do_not_depend_on_input_order(rng, method):
    square, ids = squareform(rng.integers(1, 4, 40 * 39 // 2)), np.array([f"i{i}" for i in range(40)])
    orders = (rng.permutation(40) for _ in range(4))
    assert (
        len({sc.linkage(sc.DissimilarityMatrix(square[np.ix_(o, o)], ids[o]), method).to_newick() for o in orders}) == 1
    )


@pytest.mark.parametrize("method", ["upgma", "complete", "ward"])
def test_row_compaction_preserves_the_tree(rng, method, monkeypatch):
    unique_indices = rng.integers(200, size=260)
    matrices = [
        *generate_examples(rng),
        sc.DissimilarityMatrix(pdist(rng.integers(5, size=(200, 4))[unique_indices]), unique_indices=unique_indices),
    ]
    expected = [sc.linkage(matrix, method).to_newick() for matrix in matrices]
    monkeypatch.setattr(nn_chain, "_MIN_COMPACTION_WIDTH", 2)
    assert [sc.linkage(matrix, method).to_newick() for matrix in matrices] == expected


def test_upgma_weights_duplicates():
    matrix = sc.DissimilarityMatrix([0, 2, 6, 2, 6, 12], "abcd", unique_indices=np.array([0, 0, 1, 2]))
    assert sc.upgma(matrix).distances.tolist() == pytest.approx([0, 2, 8])


def test_ward_weights_duplicates_like_scipy(rng):
    unique_indices = rng.integers(30, size=70)
    values = pdist(rng.normal(size=(30, 2))[unique_indices])
    tree = sc.linkage(sc.DissimilarityMatrix(values, unique_indices=unique_indices), "ward")
    np.testing.assert_allclose(tree.distances, hierarchy.ward(values)[:, 2], rtol=1e-5)


def test_all_distances_equal():
    assert (sc.upgma(np.full(45, 0.1)).distances == np.float32(0.1)).all()


def test_spanning_tree_equals_scipy(rng):
    values = pdist(rng.normal(size=(90, 2))).astype(np.float32)
    expected = np.column_stack(minimum_spanning_tree(squareform(values)).nonzero())
    assert set(map(frozenset, sc.minimum_spanning_tree(values).edges.tolist())) == set(
        map(frozenset, expected.tolist())
    )


def test_iris_values_from_r():
    values = pdist(load_iris())
    assert sc.minimum_spanning_tree(values).length == pytest.approx(43.52378, rel=1e-6)
    assert hierarchy.cophenet(sc.upgma(values).to_scipy(), values)[0] == pytest.approx(0.876956, rel=1e-4)
