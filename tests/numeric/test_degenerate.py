"""Tiny tables with ties, zeros and duplicates give finite values or a SeqclustError, and never a NumPy warning."""

import contextlib

import numpy as np
import pytest

import seqclust as sc
from seqclust.model.choices import METRICS
from seqclust.pipeline.methods.classification import CLASSIFICATION_METHODS
from seqclust.pipeline.methods.ordination import ORDINATION_METHODS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROUNDS = 40


def collect_results(rng, run_method):
    """Return the concatenated results of `run_method` on the random tables that it does not reject."""
    arrays = []
    for _ in range(ROUNDS):
        shape = rng.integers(1, 10), rng.integers(1, 5)
        table = sc.Table(rng.integers(rng.integers(1, 5), size=shape) * rng.choice([1, 0.1, 1e-9, 1e12]))
        with contextlib.suppress(sc.SeqclustError):
            arrays += run_method(table, rng.integers(rng.integers(2, 4), size=len(table)))
    assert arrays
    return np.concatenate([np.ravel(array) for array in arrays])


@pytest.mark.parametrize("method", ["kmeans", "fuzzy", "gmm", "som", "dbscan"])
def test_clusterings(rng, method):
    def run_clustering(table, labels):
        k = None if method == "dbscan" else int(labels.sum() % 4) or None
        result = sc.cluster(table, method, k=k, standardize=bool(labels[0]), threads=1)
        assert len(set(zip(table.unique_indices, result.labels, strict=True))) == table.unique_indices.max() + 1
        return [result.loss or 0, *result.columns.values()]

    assert np.isfinite(collect_results(rng, run_clustering)).all()


@pytest.mark.parametrize("metric", METRICS)
def test_metrics(rng, metric):
    assert np.isfinite(collect_results(rng, lambda table, _: [sc.dissimilarity(table, metric=metric).condensed])).all()


@pytest.mark.parametrize("method", ORDINATION_METHODS)
def test_ordinations(rng, method):
    def run_ordination(table, labels):
        constrained = {"constraints": labels, "permutations": 3}
        options = {"cca": constrained, "rda": constrained, "lda": {"labels": labels}, "nmds": {"starts": 2}}
        result = sc.ordinate(table, method, **options.get(method, {}))
        assert result.axes
        return [result.scores, result.loadings, result.explained, result.stress or 0, result.test or 0]

    assert np.isfinite(collect_results(rng, run_ordination)).all()


@pytest.mark.parametrize("method", CLASSIFICATION_METHODS)
def test_classifiers(rng, method):
    sums = collect_results(rng, lambda table, labels: [sc.train(table, labels, method).posteriors(table).sum(axis=1)])
    np.testing.assert_allclose(sums, 1)
