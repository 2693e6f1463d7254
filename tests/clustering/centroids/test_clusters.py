import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import seqclust as sc
from seqclust.pipeline import analysis
from tests.helpers import BASES, generate_families, load_iris, to_partition


def make_blobs(rng, row_count, k, column_count, spread=8):
    labels = rng.integers(k, size=row_count)
    return rng.normal(size=(k, column_count))[labels] * spread + rng.normal(size=(row_count, column_count)), labels


def test_iris_values():
    means = sc.kmeans(load_iris(), 3)
    assert (means.loss, means.sizes.tolist()) == (pytest.approx(78.85144, rel=1e-6), [62, 50, 38])
    assert sc.fuzzy_cmeans(load_iris(), 3).loss == pytest.approx(60.50571, rel=1e-6)
    assert sc.gaussian_mixture(load_iris(), 3).log_likelihood == pytest.approx(-180.186, rel=2e-5)


@pytest.mark.parametrize(("column_count", "k"), [(1, 4), (2, 30), (7, 5), (40, 3)])
def test_pruned_lloyd_matches_scikit_learn(rng, column_count, k):
    values = rng.normal(size=(1500, column_count))
    actual, expected = sc.kmeans(values, k, init=values[:k]), KMeans(k, init=values[:k], n_init=1, tol=0).fit(values)
    assert actual.loss == pytest.approx(expected.inertia_)
    assert adjusted_rand_score(actual.labels, expected.labels_) == 1
    assert np.array_equal(actual.predict(values), actual.labels)


@pytest.mark.parametrize("options", [{}, {"init": "points"}, {"init": "partition"}, {"batch_size": 64}])
def test_every_initialization_finds_separated_clusters(rng, options):
    values, labels = make_blobs(rng, 900, 3, 5)
    assert adjusted_rand_score(sc.kmeans(values, 3, **options).labels, labels) == 1


def test_relocation_finds_every_one_of_many_clusters(rng):
    values = (np.indices((8, 8)).reshape(2, -1).T * 7).repeat(40, axis=0) + rng.normal(size=(2560, 2))
    assert adjusted_rand_score(sc.kmeans(values, 64, starts=1).labels, np.arange(2560) // 40) > 0.99


def test_no_cluster_is_left_empty(rng):
    values = np.repeat(np.arange(6.0), [500, 1, 1, 1, 1, 1])
    for init in ("k-means++", "points", "partition"):
        assert (sc.kmeans(values, 6, init=init).k, sc.kmeans(values, 6, init=init).loss) == (6, 0)
    with pytest.raises(sc.DataError, match="7 clusters of 6 distinct"):
        sc.kmeans(values, 7)


def test_streaming_and_predicting_by_column_name(rng):
    values, labels = make_blobs(rng, 3000, 4, 3)
    frame = pd.DataFrame(values, columns=["a", "b", "c"])
    centers = sc.streaming_kmeans((frame[start : start + 100] for start in range(0, 3000, 100)), 4)
    assert adjusted_rand_score(centers.predict(frame[["c", "a", "b"]].assign(note="x")), labels) == 1
    scaled = sc.kmeans(frame, 4, standardize=True)
    assert np.array_equal(scaled.predict(frame), scaled.labels)
    with pytest.raises(sc.DataError, match="no column 'b'"):
        scaled.predict(frame[["a", "c"]])


def test_fuzzy_memberships_and_centers_are_a_fixed_point():
    result = sc.fuzzy_cmeans(load_iris(), 3, fuzziness=1.7)
    affinities = cdist(load_iris(), result.centres) ** (-2 / 0.7)
    np.testing.assert_allclose(result.memberships, affinities / affinities.sum(axis=1, keepdims=True))
    weights = result.memberships**1.7
    np.testing.assert_allclose(result.centres, weights.T @ load_iris() / weights.sum(axis=0)[:, None], rtol=1e-4)
    assert np.array_equal(result.memberships.argmax(axis=1), result.labels)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diagonal", "spherical"])
def test_mixtures_match_scikit_learn(rng, covariance_type):
    values, _ = make_blobs(rng, 800, 3, 5, spread=2)
    actual = sc.gaussian_mixture(values, 3, covariance=covariance_type, tolerance=1e-13)
    name = covariance_type.replace("diagonal", "diag")
    expected = GaussianMixture(
        3, covariance_type=name, tol=1e-13, max_iter=999, reg_covar=0, means_init=actual.means
    ).fit(values)
    assert actual.bic == pytest.approx(expected.bic(values))
    np.testing.assert_allclose(actual.posteriors(values), expected.predict_proba(values), atol=1e-4)
    components = zip(actual.weights, actual.means, actual.covariances, strict=True)
    density = sum(weight * multivariate_normal(mean, covariance).pdf(values) for weight, mean, covariance in components)
    assert actual.log_likelihood == pytest.approx(np.log(density).sum())


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fuzzy", "som"])
def test_k_is_selected_automatically(rng, method):
    values, labels = make_blobs(rng, 400, 4, 6)
    assert adjusted_rand_score(sc.cluster(values, method).labels, labels) == 1


def test_som_metrics_match_its_codebook(rng):
    values = rng.random((2000, 2)) * [3, 2]
    result = sc.som(values, grid=(6, 4))
    distances = cdist(values, result.codebook.reshape(24, 2))
    first, second = (np.column_stack(np.divmod(units, 4)) for units in distances.argsort(axis=1).T[:2])
    assert np.array_equal(result.units, first)
    assert result.quantization_error == pytest.approx(distances.min(axis=1).mean())
    assert result.topographic_error == (abs(first - second).max(axis=1) > 1).mean() < 0.03
    assert result.quantization_error < 0.2  # square cells of side 0.5 give 0.191
    assert result.u_matrix[0, 0] == pytest.approx(
        cdist(result.codebook[:1, 0], result.codebook[:2, :2].reshape(4, 2)).sum() / 3
    )
    assert np.array_equal(result.predict(values), result.labels)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine", "mahalanobis"])
@pytest.mark.parametrize("column_count", [2, 6])
def test_spatial_index_matches_matrix(rng, monkeypatch, metric, column_count):
    values = (make_blobs(rng, 1200, 5, column_count, spread=3)[0] * 4).round() + 0.5  # ties and duplicates
    matrix = sc.dissimilarity(values, metric=metric)
    monkeypatch.setattr(analysis, "_MIN_INDEXED_ROWS", 0)
    for radius, min_points in [(np.quantile(matrix.condensed, quantile), 6) for quantile in (0.004, 0.02)] + [
        (None, 1),
        (None, 9),
    ]:
        actual = sc.dbscan(values, radius, min_points=min_points, metric=metric)
        expected = sc.dbscan(matrix, radius, min_points=min_points)
        assert np.array_equal(actual.columns["core"], expected.columns["core"])
        # Under these two metrics, rounding decides ties between a border point's nearest cores.
        is_compared = actual.columns["core"] >= (metric in ("cosine", "mahalanobis"))
        assert adjusted_rand_score(actual.labels[is_compared], expected.labels[is_compared]) == 1
    assert np.array_equal(
        sc.build_tree(values, "single", metric=metric).to_scipy(), sc.linkage(matrix, "single").to_scipy()
    )
    actual, expected = sc.cluster(values, "single", k=9, metric=metric), sc.cluster(matrix, "single", k=9)
    assert adjusted_rand_score(actual.labels, expected.labels) == 1


def test_spatial_methods_match_scikit_learn_and_scipy(rng):
    values, _ = make_blobs(rng, 6000, 6, 3, spread=4)
    actual, expected = sc.dbscan(values, 0.5, min_points=8), DBSCAN(0.5, min_samples=8).fit(values)
    assert np.array_equal(actual.labels < 0, expected.labels_ < 0)
    assert (
        adjusted_rand_score(*(labels[expected.core_sample_indices_] for labels in (actual.labels, expected.labels_)))
        == 1
    )
    np.testing.assert_allclose(sc.build_tree(values, "single").distances, linkage(values, "single")[:, 2], rtol=1e-6)


METHODS = {"kmeans": {"k": 3}, "gmm": {"k": 3}, "fuzzy": {"k": 3}, "som": {"k": 3}, "dbscan": {"threshold": 0.2}}


@pytest.mark.parametrize("method", METHODS)
def test_result_is_invariant_to_order_and_threads(rng, method):
    table = sc.Table(rng.normal(size=(70_000 if method == "kmeans" else 9000, 3)).round(2))
    table = sc.Table(table.values, table.ids)
    permuted = table.take(rng.permutation(len(table)))
    expected, actual = (
        sc.cluster(data, method, threads=n, **METHODS[method]) for data, n in ((table, 1), (permuted, 3))
    )
    assert (to_partition(expected.ids, expected.labels), expected.loss) == (
        to_partition(actual.ids, actual.labels),
        actual.loss,
    )
    assert [expected.ids[item] for item in expected.representatives] == [
        actual.ids[item] for item in actual.representatives
    ]


@pytest.mark.parametrize("method", METHODS)
def test_ill_conditioned_tables_give_finite_results(rng, method):
    wide, labels = make_blobs(rng, 12, 3, 40)
    separated = np.column_stack([np.eye(3)[labels, :2] * 20 + rng.normal(size=(12, 2)), np.full(12, 0.1)])
    collinear = np.column_stack([separated, separated[:, :2].sum(axis=1)])
    cases = [(wide, labels), (collinear, labels), (wide[:3], range(3)), (wide * 1e-30, labels), (wide + 1e9, labels)]
    for values, expected_labels in cases:
        result = sc.cluster(values, method, **METHODS[method])
        assert all(np.isfinite(column).all() for column in [result.loss or 0, *result.columns.values()])
        if method == "dbscan":  # the radius of 0.2 holds either all points or only one
            assert result.labels.tolist() == [0 if abs(values).max() < 1e-20 else -1] * len(values)
        else:
            assert adjusted_rand_score(result.labels, expected_labels) == 1


@pytest.mark.parametrize("method", ["kmeans", "gmm", "som"])
def test_sequences_cluster_by_their_profiles(rng, method):
    result = sc.cluster(generate_families(rng, 3, 6, 600, 0.03, BASES), method)
    assert adjusted_rand_score(result.labels, [name[:2] for name in result.ids]) == 1


@pytest.mark.parametrize("method", [*METHODS, "single"])
def test_no_matrix_is_built(rng, method):
    values, options = make_blobs(rng, 30_000, 3, 3)[0], METHODS.get(method, {"k": 3})
    sc.cluster(values[:6000], method, **options)  # compiling allocates too
    tracemalloc.start()
    sc.cluster(values, method, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * values.nbytes


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_k_is_found_on_a_regular_grid_of_many_clusters(rng, method):
    centers = np.indices((7, 7)).reshape(2, -1).T
    values = np.repeat(centers, 16, axis=0) + rng.normal(0, 0.17 if method == "kmeans" else 0.04, (49 * 16, 2))
    assert sc.cluster(values, method).k == 49


@pytest.mark.parametrize("method", [sc.kmeans, sc.fuzzy_cmeans, sc.som])
def test_clustering_is_invariant_to_high_dimensional_embedding(rng, method):
    narrow = rng.normal(size=(3, 4))[np.arange(30) % 3] * 9 + rng.normal(size=(30, 4))
    wide = narrow @ np.linalg.qr(rng.normal(size=(400, 4)))[0].T + 100
    expected, actual = method(narrow, 3), method(wide, 3)
    assert sc.adjusted_rand_index(expected.labels, actual.labels) == 1
    if method is sc.som:
        assert actual.quantization_error == pytest.approx(expected.quantization_error, rel=0.1)
    else:
        assert actual.loss == pytest.approx(expected.loss, rel=1e-6)
    assert np.array_equal(actual.predict(wide), actual.labels)


def test_large_mixture_tolerates_a_large_scale_column(rng):
    labels = rng.integers(4, size=40_000)
    values = np.column_stack([rng.normal(size=40_000) * 1e6, np.eye(4)[labels] * 8 + rng.normal(size=(40_000, 4))])
    assert sc.adjusted_rand_index(sc.gaussian_mixture(values, 4).labels, labels) > 0.99
