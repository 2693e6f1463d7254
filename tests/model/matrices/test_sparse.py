"""Every method returns the same result for a sparse matrix as for the equivalent dense matrix."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

import seqclust as sc
from seqclust.clustering import silhouette
from seqclust.clustering.density.matrix_dbscan import compute_core_distances
from seqclust.distances.separation import compute_separation
from seqclust.model.matrices.dense_builder import UNRELATED_VALUES
from seqclust.runtime import resources
from seqclust.trees.hierarchical import sparse_chain


def create_matrix_pair(rng, *, ties=None, unique_count=None):
    """Return a sparse matrix whose dense conversion is disabled, and an independently built dense equivalent.

    Most edges are within families and a few are between them. Some values are tied, and some items are duplicates.
    """
    unique_count, measure = (
        unique_count or int(rng.choice([1, 2, 3, 8, 30, 90])),
        rng.choice(["score", "score", "log-score"]),
    )
    family, fill_value = rng.integers(1 + rng.integers(8), size=unique_count), np.float32(UNRELATED_VALUES[measure])
    edge_probabilities = np.where(family[:, None] == family, rng.choice([0.1, 0.6, 1]), rng.choice([0, 0, 0.02]))
    pairs = rng.permutation(np.argwhere(np.tril(rng.random(edge_probabilities.shape) < edge_probabilities, -1)))
    ties = rng.random() < 0.6 if ties is None else ties
    levels = np.array([0, 0.3, 0.5, 0.75, 1 - 2**-23, 1], np.float32)
    values = fill_value * (rng.choice(levels, len(pairs)) if ties else rng.random(len(pairs), np.float32))
    unique_indices = rng.permutation(
        np.append(np.arange(unique_count), rng.integers(unique_count, size=rng.choice([0, 20])))
    )
    ids, measure = [f"s{index}" for index in rng.permutation(len(unique_indices))], str(measure)
    square, related = fill_value * (1 - np.eye(unique_count, dtype=np.float32)), np.eye(unique_count, dtype=bool)
    for indices in (tuple(pairs.T), tuple(pairs.T[::-1])):
        square[indices], related[indices] = values, True
    bits = np.packbits(
        related[np.ix_(unique_indices, unique_indices)][np.triu_indices(len(unique_indices), 1)], bitorder="little"
    )
    sparse = sc.SparseDissimilarityMatrix(pairs, values, ids, measure=measure, unique_indices=unique_indices)
    sparse.dense = None
    return sparse, sc.DissimilarityMatrix(
        square[np.ix_(unique_indices, unique_indices)],
        ids,
        measure=measure,
        unique_indices=unique_indices,
        related=bits,
    )


@pytest.fixture
def matrix_pairs(rng, monkeypatch):
    """Return (sparse, dense) pairs, with tile and block sizes reduced so that every matrix spans several."""
    iter_blocks = sc.SparseDissimilarityMatrix.iter_blocks
    monkeypatch.setattr(sc.SparseDissimilarityMatrix, "iter_blocks", lambda self, entries=0: iter_blocks(self, 200))
    monkeypatch.setattr(sparse_chain, "_ENTRIES_PER_TILE", 50)
    monkeypatch.setattr(silhouette, "_SPARSE_ITEMS_PER_TILE", 40)
    return [create_matrix_pair(rng) for _ in range(60)]


def assert_same_clustering(a, b):
    assert (a.labels.tolist(), a.representatives.tolist()) == (b.labels.tolist(), b.representatives.tolist())
    assert (a.loss, a.columns.keys()) == (b.loss, b.columns.keys())
    assert all((a.columns[name] == b.columns[name]).all() for name in a.columns)


def test_values_match_dense(matrix_pairs):
    for sparse, dense in matrix_pairs:
        items = np.arange(len(dense))
        assert (sparse.get_rows(items) == np.asarray(dense)).all()
        assert (sparse.get_values(items[:, None], items) == np.asarray(dense)).all()
        assert sparse.max_value == dense.max_value
        del sparse.dense
        assert (sparse.condensed == dense.condensed).all()
        assert (sparse.related == dense.related).all()


@pytest.mark.parametrize("method", ["upgma", "wpgma", "complete", "single"])
def test_trees_match_dense(matrix_pairs, method):
    for sparse, dense in matrix_pairs:
        assert sc.linkage(sparse, method).to_newick() == sc.linkage(dense, method).to_newick()
        assert (sc.linkage(sparse, method).children == sc.linkage(dense, method).children).all()


@pytest.mark.parametrize("method", ["average", "complete", "single"])
def test_trees_equal_scipy(rng, method):
    for _ in range(8):
        sparse, dense = create_matrix_pair(rng, ties=False, unique_count=300)
        actual, expected = sc.linkage(sparse, method).to_scipy(), hierarchy.linkage(dense.condensed, method)
        np.testing.assert_allclose(hierarchy.cophenet(actual), hierarchy.cophenet(expected), rtol=1e-5)


def test_spanning_trees_match_dense(matrix_pairs):
    for matrix_pair in matrix_pairs:
        actual, expected = map(sc.minimum_spanning_tree, matrix_pair)
        assert (actual.edges.tolist(), actual.lengths.tolist()) == (expected.edges.tolist(), expected.lengths.tolist())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 5},
        {"threshold": 0.6},
        *({"method": method} for method in ("upgma", "complete", "single", "dbscan")),
        *({"method": "dbscan", "threshold": radius, "min_points": 4} for radius in (0, 0.5, 1, 9)),
        {"method": "nearest", "threshold": 0.5},
        {"method": "nearest", "threshold": 1},
        {"method": "nearest", "k": 4},
        {"method": "nearest", "max_singletons": 0.1},
        *({"method": "kmedoids", "k": k} for k in (1, 2, 7)),
    ],
    ids=str,
)
def test_clusters_match_dense(matrix_pairs, options):
    for sparse, dense in matrix_pairs:
        if options.get("k", 1) <= len(dense.unique_items.items):
            assert_same_clustering(sc.cluster(sparse, **options), sc.cluster(dense, **options))


def test_repeated_kmedoids_searches_match_dense(rng):
    sparse, dense = create_matrix_pair(rng, unique_count=30)
    for options in ({"method": "kmedoids"}, {"method": "genetic", "k": 4}):
        assert_same_clustering(sc.cluster(sparse, **options), sc.cluster(dense, **options))


def test_core_distances_match_dense(matrix_pairs):
    for sparse, dense in matrix_pairs:
        for min_points in (1, 5, 200):
            assert (
                compute_core_distances(sparse, min_points, None) == compute_core_distances(dense, min_points, None)
            ).all()


def test_silhouettes_match_dense(rng, matrix_pairs):
    for sparse, dense in matrix_pairs:
        items = rng.permutation(len(dense))[: len(dense) * 4 // 5]
        labels = rng.integers(rng.choice([2, 12]), size=len(items))  # duplicates may receive different labels
        if len(set(labels)) > 1:
            np.testing.assert_allclose(
                *(compute_separation(m, items, labels, None) for m in (sparse, dense)), atol=1e-12
            )
        if len(subset := dense.unique_items.items[::2]) > 2:
            tree = sc.linkage(dense, "complete")
            curves = (silhouette.compute_cut_silhouettes(m, tree, subset, None)[0] for m in (sparse, dense))
            np.testing.assert_allclose(*curves, atol=1e-11)


def test_run_outputs_match_dense(rng, tmp_path):
    sparse, dense = create_matrix_pair(rng, unique_count=1100)
    for name, matrix in (("sparse", sparse), ("dense", dense)):
        sc.run(matrix, tmp_path / name)
    for name in ("tree.nwk", "clusters.tsv", "report.html"):
        assert (tmp_path / "sparse" / name).read_text() == (tmp_path / "dense" / name).read_text()
    assert (sc.read_matrix(tmp_path / "sparse" / "matrix.npz").condensed == dense.condensed).all()


@pytest.mark.parametrize(
    ("pairs", "values"),
    [([[1, 0], [1, 0]], [0.1, 0.2]), ([[0, 1]], [0.1]), ([[3, 0]], [0.1]), ([[1, 0]], [np.nan]), ([[1, 0]], [1.5])],
)
def test_invalid_pairs_are_rejected(pairs, values):
    with pytest.raises(sc.DataError, match="distinct pairs of its own items, and values from 0 to 1"):
        sc.SparseDissimilarityMatrix(
            np.array(pairs), np.array(values), "abc", measure="score", unique_indices=np.arange(3)
        )


@pytest.mark.parametrize("method", ["ward", "nj", "bme", "diana", "fuzzy"])
def test_dense_only_methods_fail_when_memory_is_insufficient(monkeypatch, method):
    monkeypatch.setattr(resources, "get_available_memory", lambda: 10**8)
    unique_indices = np.arange(10_000)
    matrix = sc.SparseDissimilarityMatrix(
        np.array([[1, 0]]), np.array([0.5]), unique_indices, measure="score", unique_indices=unique_indices
    )
    with pytest.raises(sc.DataError, match=r"10,000 sequences needs 0\.2 GB.*upgma"):
        sc.cluster(matrix, method, k=2)
