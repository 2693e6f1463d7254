import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from Bio.Seq import reverse_complement
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier

import seqclust as sc
from seqclust.classification import cross_validation
from seqclust.pipeline.methods.classification import CLASSIFICATION_METHODS
from tests.helpers import BASES, generate_families, generate_sequence, load_iris, mutate_sequence, write_fasta

IRIS = sc.example_path("iris")
SPECIES = np.repeat(["setosa", "versicolor", "virginica"], 50)
PRIORS = [0.7, 0.2, 0.1]
ORACLES = [
    ("lda", {}, LinearDiscriminantAnalysis()),
    ("lda", {"priors": PRIORS}, LinearDiscriminantAnalysis(priors=PRIORS)),
    ("lda", {"shrinkage": 0.3}, LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3)),
    ("lda", {"shrinkage": "auto"}, LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")),
    ("qda", {"priors": dict(enumerate(PRIORS))}, QuadraticDiscriminantAnalysis(priors=PRIORS)),
    ("lda", {}, LinearDiscriminantAnalysis(solver="lsqr")),
    ("bayes", {"priors": "equal"}, GaussianNB(priors=[1 / 3] * 3)),
    ("multinomial", {"smoothing": 0.5}, MultinomialNB(alpha=0.5)),
    ("knn", {"metric": "manhattan", "neighbors": 7}, KNeighborsClassifier(7, p=1)),
]


@pytest.mark.parametrize("count", [90, 5000])
@pytest.mark.parametrize(("method", "options", "oracle"), ORACLES)
def test_posteriors_match_scikit_learn(rng, method, options, oracle, count):
    labels = rng.choice(3, count + 50, p=[0.5, 0.3, 0.2])
    values = abs(rng.normal(size=(3, 5))[labels] + rng.normal(size=(count + 50, 5)) @ rng.random((5, 5)))
    actual = sc.train(values[50:], labels[50:], method, **options).posteriors(values[:50])
    np.testing.assert_allclose(actual, oracle.fit(values[50:], labels[50:]).predict_proba(values[:50]), atol=1e-8)


def test_a_perceptron_without_hidden_units_is_logistic_regression():
    actual = sc.train(load_iris(), SPECIES, "perceptron", units=0, standardize=False).posteriors(load_iris())
    expected = LogisticRegression(C=10, tol=1e-10, max_iter=9999).fit(load_iris(), SPECIES).predict_proba(load_iris())
    np.testing.assert_allclose(actual, expected, atol=3e-3)


@pytest.mark.parametrize("method", ["lvq", "rbf", "perceptron"])
def test_networks_learn_nonlinear_boundaries(rng, method):
    values = rng.uniform(-1, 1, (900, 2))
    labels = values.prod(axis=1) > 0
    assert (sc.train(values[:600], labels[:600], method).predict(values[600:]) == labels[600:]).mean() > 0.92


def test_iris_values():
    assert (np.flatnonzero(sc.lda(load_iris(), SPECIES).predict(load_iris()) != SPECIES) + 1).tolist() == [71, 84, 134]
    assert (sc.gaussian_bayes(load_iris(), SPECIES).predict(load_iris()) != SPECIES).sum() == 6
    result = sc.cross_validate(IRIS, "Species", folds="loo")
    assert result.errors == 3
    assert np.array_equal(result.confusion, confusion_matrix(SPECIES, result.predicted))


def test_a_series_labels_an_array_by_position_and_a_frame_by_id(rng):
    frame = pd.read_csv(IRIS).iloc[rng.permutation(150)]
    for data, labels in ((frame.iloc[:, :4].to_numpy(), frame["Species"]), (frame, frame["Species"].sort_index())):
        assert (sc.lda(data, labels).predict(load_iris()) != SPECIES).sum() == 3


def test_folds_do_not_leak_labels(rng):
    noise, labels = rng.random((200, 3)), rng.integers(2, size=200)
    direct, from_matrix = (
        sc.cross_validate(data, labels, "knn", neighbors=1) for data in (noise, sc.dissimilarity(noise))
    )
    assert direct.accuracy < 0.62
    assert np.array_equal(direct.predicted, from_matrix.predicted)


@pytest.mark.parametrize("method", CLASSIFICATION_METHODS)
def test_model_is_invariant_to_saving_row_order_threads_and_column_order(rng, tmp_path, method):
    frame = pd.read_csv(IRIS).assign(flat=0.1)
    model = sc.train(frame, "Species", method, threads=1)
    sc.train(frame.iloc[rng.permutation(150)], "Species", method, threads=2).save(tmp_path / "model")
    reloaded = sc.read_classifier(tmp_path / "model")
    reordered = frame.iloc[:, ::-1].rename(columns=str.upper)
    np.testing.assert_allclose(reloaded.posteriors(reordered), model.posteriors(frame), atol=1e-9, equal_nan=False)
    assert (reloaded.predict(reordered) == SPECIES).mean() > 0.93


def test_a_model_saved_in_format_1_opens(tmp_path):
    path = Path(__file__).with_name("classifier-v1.npz")
    np.testing.assert_allclose(
        sc.read_classifier(path).posteriors(IRIS), sc.qda(IRIS, "Species").posteriors(IRIS), atol=1e-9
    )
    corruptions = {
        "upgrade": {"version": 3},
        "not a classifier": {"format": "x"},
        "inconsistent": {"parameters.used": [0, 1, 2]},
    }
    for message, changes in {**corruptions, "damaged": {"classes": np.array([{}], object)}}.items():
        np.savez(tmp_path / "m.npz", **dict(np.load(path)) | changes)
        with pytest.raises(sc.DataError, match=message):
            sc.read_classifier(tmp_path / "m.npz")


@pytest.mark.parametrize("method", CLASSIFICATION_METHODS)
def test_singleton_class_with_more_columns_than_rows(rng, method):
    labels = np.array([0] * 5 + [1] * 5 + [2])
    values = rng.random((3, 30))[labels] * 40 + rng.random((11, 30))
    if method in ("qda", "bayes"):
        with pytest.raises(sc.DataError, match="class 2 has one item"):
            sc.train(values, labels, method)
        values, labels = values[:10], labels[:10]
    if method == "qda":
        with pytest.raises(sc.DataError, match="shrinkage"):
            sc.qda(values, labels)
    options = {"qda": {"shrinkage": 0.5}, "knn": {"neighbors": 1}}.get(method, {})
    assert np.array_equal(sc.train(values, labels, method, **options).predict(values), labels)


def make_taxonomy(rng):
    references, labels = {}, {}
    for family, root in enumerate(generate_sequence(rng, 500, BASES) for _ in range(2)):
        for genus, ancestor in enumerate(mutate_sequence(rng, root, 0.06, BASES) for _ in range(3)):
            for member in range(3):
                references[name := f"f{family}g{genus}m{member}"] = mutate_sequence(rng, ancestor, 0.01, BASES)
                labels[name] = f"f:F{family};g:G{family}{genus}"
    return references, labels


def test_kmer_bayes_reports_confidence_at_each_rank(rng, tmp_path):
    references, labels = make_taxonomy(rng)
    references |= {"twin": references["f0g0m0"], "other twin": references["f0g0m0"]}
    labels |= {"twin": "f:F0;g:A", "other twin": "f:F0;g:B"}
    sc.train(references, labels).save(tmp_path / "model")
    model, gene = sc.read_classifier(tmp_path / "model"), mutate_sequence(rng, references["f1g2m0"], 0.02, BASES)
    queries = [gene, reverse_complement(gene), references["twin"], generate_sequence(rng, 500, BASES), "ACGTNNACG"]
    result = model.classify(queries)
    assert result.labels[[0, 1, 4]].tolist() == ["f:F1;g:G12", "f:F1;g:G12", ""]
    assert result.columns["family"][2] == "f:F0"
    assert result.columns["family_confidence"][[0, 1, 2, 4]].tolist() == [1, 1, 1, 0]
    assert result.confidence[0] == result.confidence[1] == model.posteriors(queries)[0].max() > 0.95
    assert result.columns["genus_confidence"][2:4].max() < 0.7


@pytest.mark.parametrize(("method", "options"), [("knn", {}), ("knn", {"kmer": 2}), ("bayes", {}), ("multinomial", {})])
def test_protein_families(rng, method, options):
    proteins = generate_families(rng, 4, 6, 200, 0.15)
    assert sc.cross_validate(proteins, {name: name[:2] for name in proteins}, method, folds=3, **options).errors == 0


def test_classify_command(seqclust, tmp_path, rng):
    confusion = "known\tsetosa\tversicolor\tvirginica\nsetosa\t50\t0\t0\nversicolor\t0\t48\t2\nvirginica\t0\t1\t49\n"
    assert seqclust("classify", IRIS, "--label", "species", "--folds", "loo", "--held-out", "h.tsv").stdout == confusion
    assert pd.read_table("h.tsv").query("label != known")["id"].tolist() == [71, 84, 134]
    (tmp_path / "new.csv").write_text(
        "id;age;Petal.Width;Petal.Length;Sepal.Width;Sepal.Length\nx;NA;1,8;4,8;3,2;5,9\n"
    )
    options = ["--label", "Species", "--priors", "setosa=1,versicolor=8,virginica=1"]
    direct = seqclust("classify", IRIS, *options, "--predict", "new.csv", "--save", "m.npz").stdout
    assert direct.startswith("id\tlabel\tconfidence\tp_setosa\tp_versicolor\tp_virginica\nx\tversicolor\t0.7")
    assert seqclust("classify", "--model", "m.npz", "--predict", "new.csv").stdout == direct
    for invalid_options in (["--neighbors", 3], ["--priors", "setosa=1"], ["--folds", 1], ["--shrinkage", 2]):
        seqclust("classify", IRIS, "--label", "Species", *invalid_options, code=2)
    references, labels = make_taxonomy(rng)
    (tmp_path / "taxa.tsv").write_text("".join(f"{name}\t{label}\n" for name, label in labels.items()))
    genes = write_fasta(tmp_path / "genes.fasta", references)
    result = pd.read_table(io.StringIO(seqclust("classify", genes, "--labels", "taxa.tsv", "--predict", genes).stdout))
    assert (result["family"] + ";" + result["genus"]).tolist() == list(labels.values())
    seqclust("classify", "--model", "m.npz", "--predict", genes, code=1)


def test_gaussian_bayes_uses_a_small_scale_column(rng):
    """The columns are an uninformative genome size in bases, and the GC fraction."""
    labels = rng.integers(2, size=300)
    values = np.column_stack([rng.normal(4e6, 1e6, 300), rng.normal(0.4 + 0.1 * labels, 0.02)])
    expected = GaussianNB(var_smoothing=0).fit(values, labels).predict_proba(values)
    np.testing.assert_allclose(sc.gaussian_bayes(values, labels).posteriors(values), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("method", "options"), [("lda", {}), ("lda", {"shrinkage": "auto"}), ("qda", {"shrinkage": "auto"})]
)
def test_features_constant_within_a_class_are_scale_invariant(rng, method, options):
    labels = np.arange(60) % 3
    values = np.column_stack([labels == 0, (labels == 1) * rng.random(60), rng.normal(size=(60, 3))])
    unscaled, scaled = (
        sc.train(table, labels, method, **options).posteriors(table)
        for table in (values, values * [1e-4, 1e-6, 1, 9, 1e5])
    )
    np.testing.assert_allclose(unscaled, scaled, atol=1e-8)
    assert np.array_equal(unscaled.argmax(axis=1) == 0, labels == 0)


@pytest.mark.parametrize(
    ("shrinkage", "oracle"),
    [
        (None, LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")),
        (0.2, LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2)),
        (0, LinearDiscriminantAnalysis()),
    ],
)
def test_lda_of_more_columns_than_rows(rng, shrinkage, oracle):
    labels = np.arange(60) % 3
    values = (rng.normal(size=(3, 90))[labels] / 4 + rng.normal(size=(60, 90))) * rng.uniform(1, 3, 90)
    actual = sc.lda(values[20:], labels[20:], shrinkage=shrinkage).posteriors(values[:20])
    np.testing.assert_allclose(actual, oracle.fit(values[20:], labels[20:]).predict_proba(values[:20]), atol=1e-7)


def test_wide_lda_does_not_allocate_the_covariance_matrix(rng):
    labels = np.arange(16) % 2
    values = labels[:, None] * 0.2 + rng.normal(size=(16, 100_000))
    assert np.array_equal(sc.lda(values[4:], labels[4:]).predict(values[:4]), labels[:4])


@pytest.mark.parametrize(
    ("shape", "metric"),
    [((300, 2), "euclidean"), ((5000, 3), "manhattan"), ((5000, 5), "euclidean"), ((5000, 12), "euclidean")],
)
def test_tied_neighbors_split_the_vote(rng, shape, metric):
    grid, labels = rng.integers(4, size=shape), rng.choice(3, shape[0], p=[0.2, 0.2, 0.6])
    distances = cdist(grid[:200], grid, "cityblock" if metric == "manhattan" else "sqeuclidean")
    kth_distances = np.sort(distances)[:, 4:5]
    inner, tied = distances < kth_distances, distances == kth_distances
    votes = inner + tied * (5 - inner.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    values = grid * 0.1 + 30
    result = sc.train(values, labels, "knn", metric=metric).posteriors(values[:200])
    np.testing.assert_allclose(result, votes @ np.eye(3)[labels] / 5, atol=1e-8)


def test_duplicate_sequences_split_the_vote(rng):
    protein, labels = generate_sequence(rng, 80), ["a"] * 5 + ["b"] * 15
    np.testing.assert_allclose(sc.train([protein] * 20, labels, "knn").posteriors([protein]), [[0.25, 0.75]])


@pytest.mark.parametrize(
    ("kind", "method", "options"),
    [
        ("table", "lda", {}),
        ("table", "lda", {"priors": "equal"}),
        ("table", "knn", {"neighbors": 3}),
        ("matrix", "knn", {"neighbors": 2}),
        ("sequences", "knn", {"neighbors": 2}),
    ],
)
def test_single_fit_leave_one_out_equals_refitting(rng, monkeypatch, kind, method, options):
    labels, values = np.append(rng.integers(3, size=29), 3), rng.integers(3, size=(30, 3))
    data = sc.dissimilarity(values) if kind == "matrix" else np.column_stack([values, values[:, 0] * 2, [0.1] * 30])
    if kind == "sequences":
        data = rng.choice(list(generate_families(rng, 3, 5, 90).values()), 30).tolist()
    single_fit = sc.cross_validate(data, labels, method, folds="loo", **options)
    monkeypatch.setattr(cross_validation, "_compute_loo_posteriors", lambda *_: None)
    refitted = sc.cross_validate(data, labels, method, folds="loo", **options)
    np.testing.assert_allclose(single_fit.confidence, refitted.confidence, atol=1e-8)
    assert single_fit.predicted.tolist() == refitted.predicted.tolist()


def test_lvq_tolerates_many_uninformative_columns(rng):
    labels = rng.choice(3, 1500, p=[0.25, 0.25, 0.5])
    values = rng.random((1500, 150)) < np.where(
        np.arange(150) // 6 == labels[:, None], np.where(labels < 2, 0.95, 0.25)[:, None], 0.25
    )
    assert (sc.train(values[500:], labels[500:], "lvq").predict(values[:500]) == labels[:500]).mean() > 0.9


def test_lda_learns_from_classes_of_two(rng):
    labels = np.arange(30) % 10
    values = rng.normal(size=(10, 40))[labels] * 2 + rng.normal(size=(30, 40))
    values[:, 0] = labels == 0
    assert np.array_equal(sc.lda(values[10:], labels[10:]).predict(values[:10]), labels[:10])


def test_bayes_on_counts_that_are_constant_in_a_class(rng):
    labels, means = np.arange(12) % 2, rng.lognormal(3, 2.5, 3000)
    values = rng.poisson(means * (1 + 2 * np.outer(labels, rng.random(3000) < 0.1)))
    expected = GaussianNB().fit(values[:8], labels[:8]).predict(values[8:])
    assert sc.gaussian_bayes(values[:8], labels[:8]).predict(values[8:]).tolist() == expected.tolist() == [0, 1, 0, 1]
