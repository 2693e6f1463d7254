import csv
import io
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

import seqclust as sc
from tests.helpers import generate_families, load_iris, write_fasta


def make_clustering(labels, ids=None):
    ids = tuple(ids or map(str, range(len(labels))))
    representative_by_label = {label: index for index, label in enumerate(labels.tolist())} | {-1: -1}
    return sc.Clustering.from_representatives(
        ids, np.array([representative_by_label[label] for label in labels]), np.arange(len(ids))
    )


def parse_output_rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout), delimiter="\t"))


@pytest.mark.parametrize(("count", "k", "classes"), [(200, 5, 3), (30, 25, 2), (9, 1, 1), (9, 1, 3), (1, 1, 1)])
def test_agreement_equals_scikit_learn(rng, count, k, classes):
    a, b = rng.integers(k, size=count), rng.integers(classes, size=count)
    assert sc.adjusted_rand_index(a, b) == pytest.approx(metrics.adjusted_rand_score(a, b))
    assert sc.normalized_mutual_information(a, b) == pytest.approx(
        metrics.normalized_mutual_info_score(a, b), abs=1e-12
    )
    assert sc.purity(a, b) == metrics.cluster.contingency_matrix(a, b).max(axis=1).sum() / count


def test_indices_equal_scikit_learn_and_exclude_noise(rng):
    points = np.vstack([load_iris(), [[9, 9, 9, 9]]])
    labels = np.append(np.arange(150) // 50, 3)  # the last item is a singleton
    labels[rng.integers(150, size=10)] = -1
    order, is_clustered = rng.permutation(151), labels >= 0
    result = sc.evaluate(make_clustering(labels[order], list(map(str, order))), sc.Table(points))
    arguments, square = (points[is_clustered], labels[is_clustered]), squareform(pdist(points[is_clustered]))
    is_same_cluster = labels[is_clustered, None] == labels[is_clustered]
    np.testing.assert_allclose(
        result.silhouettes[np.argsort(order)][is_clustered], metrics.silhouette_samples(*arguments), atol=1e-6
    )
    assert result.silhouette == pytest.approx(metrics.silhouette_score(*arguments))
    assert result.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(*arguments))
    assert result.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(*arguments))
    assert result.dunn == pytest.approx(square[~is_same_cluster].min() / square[is_same_cluster].max())
    assert (result.noise, result.per_cluster["diameter"].max()) == (
        sum(~is_clustered),
        pytest.approx(square[is_same_cluster].max()),
    )


def test_a_large_table_is_sampled(rng, monkeypatch):
    clustering = make_clustering(np.arange(150) // 50)
    exhaustive = sc.evaluate(clustering, load_iris())
    monkeypatch.setattr("seqclust.evaluation.scores.MAX_COMPARED_ROWS", 100)
    sampled = sc.evaluate(clustering, load_iris())
    assert np.isfinite(sampled.silhouettes).sum() == 100
    assert (sampled.silhouette, sampled.davies_bouldin) == (
        pytest.approx(exhaustive.silhouette, abs=0.05),
        exhaustive.davies_bouldin,
    )


@pytest.mark.parametrize("noise_count", [0, 49, 50])
def test_dunn_index_and_diameters_are_exact_or_undefined(monkeypatch, noise_count):
    monkeypatch.setattr("seqclust.evaluation.scores.MAX_COMPARED_ROWS", 100)
    points = np.append(np.arange(50), 60 + np.arange(100))[:, None]
    labels = np.repeat([0, 1, -1], [50, 100 - noise_count, noise_count])
    result = sc.evaluate(make_clustering(labels), points)
    expected = [11 / 49, 49, 49] if noise_count == 50 else [np.nan] * 3
    np.testing.assert_allclose([result.dunn, *result.per_cluster["diameter"]], expected)


def test_scores_that_are_undefined_or_do_not_apply():
    matrix = sc.DissimilarityMatrix([1, 2, 3])
    for labels in ([0, 0, 0], [-1, -1, -1]):
        result = sc.evaluate(make_clustering(np.array(labels)), matrix)
        assert np.isnan([result.silhouette, result.dunn]).all()
        assert (result.davies_bouldin, result.ari) == (None, None)


def test_only_labeled_items_are_scored_and_noise_is_not_a_cluster():
    clustering = make_clustering(np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, -1, -1]))
    result = sc.evaluate(clustering, labels={"0": "a", "1": "a", "2": "b", "4": "b", "9": "c", "10": "c", "other": "d"})
    assert (result.labelled, result.purity) == (6, 5 / 6)
    assert result.ari == pytest.approx(metrics.adjusted_rand_score([0, 0, 0, 1, 2, 3], list("aabbcc")))
    assert result.per_cluster["label"].tolist() == ["a", "b", ""]
    np.testing.assert_array_equal(result.per_cluster["purity"], [2 / 3, 1, np.nan])


@pytest.mark.parametrize("as_matrix", [False, True])
def test_a_real_cluster_is_stable_and_an_arbitrary_split_is_not(rng, as_matrix):
    points = np.vstack([rng.normal(size=(80, 8)), rng.normal(size=(20, 8)) / 3 + 8])
    ids = [f"p{number}" for number in range(100)]

    def make_data(order):
        ordered_ids = [ids[index] for index in order]
        return (
            sc.DissimilarityMatrix(pdist(points[order]), ordered_ids)
            if as_matrix
            else sc.Table(points[order], ordered_ids)
        )

    clustering = sc.cluster(make_data(np.arange(100)), "ward", k=4)
    result = sc.stability(clustering, make_data(np.arange(100)), "ward", rounds=8, threads=1)
    permuted_result = sc.stability(clustering, make_data(rng.permutation(100)), "ward", rounds=8, threads=2)
    true_cluster = clustering.labels[-1]
    for name in ("resampled", "noisy"):
        assert getattr(result, name)[true_cluster] > 0.95
        assert np.delete(getattr(result, name), true_cluster).max() < 0.8
        np.testing.assert_array_equal(getattr(result, name), getattr(permuted_result, name))


def test_clusters_round_trip(rng, tmp_path):
    clustering = sc.dbscan(pdist(rng.random((200, 2))), 0.04, min_points=2)
    sc.write_clusters(clustering, tmp_path / "clusters.tsv")
    reloaded = sc.read_clusters(tmp_path / "clusters.tsv")
    assert (reloaded.ids, reloaded.labels.tolist()) == (clustering.ids, clustering.labels.tolist())
    assert np.array_equal(reloaded.representatives, clustering.representatives)


def test_external_cluster_table(tmp_path, caplog):
    (tmp_path / "clusters.csv").write_text("Run 3\nCluster;Size;ID\nOG2;1;c\nOG1;2;b\nOG1;2;a\nNA;;d\n")
    clustering = sc.read_clusters(tmp_path / "clusters.csv")
    assert dict(zip(clustering.ids, clustering.labels.tolist(), strict=True)) == {"a": 0, "b": 0, "c": 1, "d": -1}
    assert sc.evaluate(clustering).per_cluster["cluster"].tolist() == ["OG1", "OG2"]
    assert "counted as noise: d" in caplog.text


class TestCommands:
    @pytest.fixture(autouse=True)
    def genes(self, rng, tmp_path, seqclust):
        records = generate_families(rng, 3, 6, 150)
        write_fasta(tmp_path / "in.fasta", records)
        (tmp_path / "labels.csv").write_text("".join(f"{name},{name[:2]}\n" for name in list(records)[::2]))
        seqclust("matrix", "in.fasta", "-o", "m.npz")

    def test_every_method_finds_the_families_and_they_agree(self, seqclust):
        methods = ["ward", "diana", "nj", "bme", "genetic", "fuzzy", "dbscan"]
        for method in methods:
            seqclust(
                "cluster", "in.fasta", "--method", method, "-o", method, *["--threshold", 0.9] * (method == "dbscan")
            )
        rows = parse_output_rows(seqclust("evaluate", *methods, "--data", "m.npz", "--labels", "labels.csv"))
        assert [(row["clustering"], row["labelled"], row["ari"], row["ari:nj"]) for row in rows] == [
            (method, "9", "1", "1") for method in methods
        ]

    @pytest.mark.parametrize(
        ("cluster_options", "evaluate_options"),
        [([], []), (["-k", 3], []), (["--method", "nj", "--threshold", 2.5],) * 2],
    )
    def test_stability_reuses_the_clustering_criterion(self, seqclust, cluster_options, evaluate_options):
        seqclust("cluster", "in.fasta", "-o", "c.tsv", *cluster_options)
        result = seqclust("evaluate", "c.tsv", "--data", "in.fasta", "--stability", "--rounds", 3, *evaluate_options)
        assert "do not give" not in result.stderr
        assert {row["stability_resampled"] for row in parse_output_rows(result)} == {"1"}

    def test_stability_takes_k_from_the_file(self, seqclust):
        distances = np.array([[0.02, 0.3, 0.9], [0.3, 0.02, 0.9], [0.9, 0.9, 0.02]]).repeat(6, axis=0).repeat(6, axis=1)
        sc.write_matrix(sc.DissimilarityMatrix(distances * (1 - np.eye(18))), "nested.npz")
        assert {row["cluster"] for row in parse_output_rows(seqclust("cluster", "nested.npz"))} == {"0", "1", "2"}
        seqclust("cluster", "nested.npz", "-k", 2, "-o", "c.tsv")
        result = seqclust("evaluate", "c.tsv", "--data", "nested.npz", "--stability", "--rounds", 3)
        assert "do not give" not in result.stderr
        assert [row["stability_resampled"] for row in parse_output_rows(result)] == ["1", "1"]

    @pytest.mark.parametrize(
        "method_options", [["--identity", 0.4], ["--method", "nearest", "--threshold", 0.8], ["--method", "kmeans"]]
    )
    def test_stability_of_methods_without_a_tree(self, seqclust, method_options):
        seqclust("cluster", "in.fasta", "-o", "c.tsv", *method_options)
        result = seqclust("evaluate", "c.tsv", "--data", "in.fasta", "--stability", "--rounds", 2, *method_options)
        assert "do not give" not in result.stderr
        assert float(parse_output_rows(result)[0]["stability_resampled"]) > 0.5
        assert (parse_output_rows(result)[0]["stability_noisy"] == "NA") == ("--identity" in method_options)

    def test_method_mismatch_logs_a_warning(self, seqclust):
        seqclust("cluster", "m.npz", "-o", "c.tsv")
        result = seqclust("evaluate", "c.tsv", "--data", "m.npz", "--stability", "--rounds", 1, "--threshold", 0.01)
        assert "do not give this clustering" in result.stderr

    def test_labels_in_a_table(self, seqclust):
        seqclust("example", "iris", "-o", "iris.csv")
        seqclust("cluster", "iris.csv", "--method", "ward", "-k", 3, "-o", "c.tsv")
        (row,) = parse_output_rows(seqclust("evaluate", "c.tsv", "--data", "iris.csv", "--label", "species"))
        assert (row["ari"], row["calinski_harabasz"]) == ("0.731199", "558.058")  # as scikit-learn gives
        rows = parse_output_rows(
            seqclust("evaluate", "c.tsv", "--data", "iris.csv", "--label", "species", "--per-cluster")
        )
        assert [(row["size"], row["purity"]) for row in rows if row["label"] == "setosa"] == [("50", "1")]

    def test_trees_are_built_rooted_cut_and_compared(self, seqclust):
        newick = seqclust("tree", "in.fasta", "--method", "bme").stdout
        seqclust("run", "m.npz", "--tree-method", "bme", "-o", "run")
        assert Path("run/tree.nwk").read_text() == newick
        seqclust("tree", "-", "--outgroup", "f1m3", "-o", "rooted.nwk", stdin=newick)
        tree = sc.read_tree("rooted.nwk")
        assert tree.ids.index("f1m3") in tree.children[-1]
        row, _ = parse_output_rows(
            seqclust("evaluate", "rooted.nwk", "run/tree.nwk", "--data", "in.fasta", "--measure", "log-score")
        )
        assert (row["rf:run/tree.nwk"], float(row["cophenetic"]) > 0.9) == ("0", True)
        for options in ([], ["-k", 3]):
            assert (
                len(
                    {
                        (row["id"][:2], row["cluster"])
                        for row in parse_output_rows(seqclust("cluster", "run/tree.nwk", *options))
                    }
                )
                == 3
            )

    @pytest.mark.parametrize(
        ("command", "code", "message"),
        [
            ("evaluate labels.csv --data m.npz", 1, "labels.csv: the clustering lacks items of the data: f0m1"),
            ("evaluate labels.csv c.tsv", 1, "labels.csv lacks items of c.tsv"),
            ("evaluate in.fasta", 1, "not a table of ids and clusters"),
            ("evaluate c.tsv t.nwk", 2, "only one is a tree"),
            ("evaluate c.tsv --stability", 2, "without --data"),
            ("evaluate c.tsv --data m.npz --rounds 3", 2, "without --stability"),
            ("evaluate c.tsv --data m.npz -o m.npz", 2, "it is an input"),
            ("matrix t.nwk", 1, "this is a tree"),
            ("tree t.nwk --method nj", 2, "already built"),
            ("tree m.npz --outgroup nobody", 2, "nobody"),
            ("tree m.npz --keep-negative", 2, "only to nj, bme"),
            ("cluster m.npz --method dbscan -k 2", 2, "k does not apply to dbscan"),
            ("cluster m.npz --method fuzzy --fuzziness 1", 2, "above 1"),
            ("cluster m.npz --min-points 3", 2, "only to dbscan"),
            ("cluster m.npz --method genetic -k 19", 1, "19 clusters of 18"),
        ],
    )
    def test_errors_print_one_line(self, seqclust, command, code, message):
        seqclust("cluster", "m.npz", "-o", "c.tsv")
        seqclust("tree", "m.npz", "-o", "t.nwk")
        assert message in seqclust(*command.split(), code=code).stderr


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "braycurtis"])
def test_a_table_is_scored_as_its_matrix_is(rng, metric):
    table = sc.Table(rng.random((600, 200)))
    clustering = sc.cluster(table, "complete", k=250)  # includes singletons
    actual, expected = (
        sc.evaluate(clustering, table, metric=metric),
        sc.evaluate(clustering, sc.DissimilarityMatrix(pdist(table.values, metric))),
    )
    np.testing.assert_allclose(actual.silhouettes, expected.silhouettes, atol=1e-6)
    np.testing.assert_allclose(actual.per_cluster["diameter"], expected.per_cluster["diameter"], rtol=1e-6)
    assert actual.dunn == pytest.approx(expected.dunn)


def test_stability_takes_the_options_of_a_mixture(seqclust):
    cluster_arguments = [sc.example_path("iris"), "--method", "gmm", "--covariance", "spherical"]
    seqclust("cluster", *cluster_arguments, "-k", 3, "-o", "clusters.tsv")
    evaluate_arguments = ["evaluate", "clusters.tsv", "--stability", "--rounds", 1, "--data"]
    assert "do not give" not in seqclust(*evaluate_arguments, *cluster_arguments).stderr
    assert "do not give" in seqclust(*evaluate_arguments, *cluster_arguments[:3]).stderr
