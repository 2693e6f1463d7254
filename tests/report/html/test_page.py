import json
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import seqclust as sc
from seqclust.report import views
from seqclust.report.groups import GRAY, Groups, build_cross_table
from seqclust.report.html import page
from tests.helpers import generate_families, load_iris

IRIS = sc.example_path("iris")


def read_page(directory):
    text = (directory / "report.html").read_text("utf-8")
    return text, json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])


def test_the_page_of_a_table(seqclust, tmp_path):
    seqclust("run", IRIS, "-o", "my results", "-k", 3, "--label", "Species")
    text, data = read_page(tmp_path / "my results")
    labels = sc.read_clusters(tmp_path / "my results" / "clusters.tsv").labels
    widths = silhouette_samples(load_iris(), labels)
    assert data["clusters"]["silhouette"] == pytest.approx([widths[labels == c].mean() for c in range(3)], abs=1e-4)
    assert f"<b>{adjusted_rand_score(np.arange(150) // 50, labels):.3f}</b>" in text
    assert "-o &#39;my results&#39; -k 3 --label Species</pre>" in text
    assert "Euclidean distance over 4 variables" in text
    assert data["histogram"]["cut"] == pytest.approx(sc.build_tree(IRIS).distances[-3])
    assert np.abs(data["ordination"]["x"]) == pytest.approx(abs(sc.pca(load_iris()).scores[:, 0]), abs=1e-3)


@pytest.mark.parametrize(
    ("data", "options", "expected_text"),
    [
        (["MKWVTF"], {}, "1 protein sequence in 1 cluster"),
        (["ACGTTGCA"] * 3, {}, "on both strands (match 2, mismatch -3; a gap of length k costing 5 + 2 k)"),
        (["MKWVTF", "MKWVTY"], {"aligner": "blast", "identity": 0.9}, "seed-and-extend"),
        ([[0, 0], [0, 5], [9, 9]], {"cluster_method": "dbscan", "threshold": 1}, "Items classified as noise: 3."),
        (load_iris(), {"tree_method": "nj", "cluster_method": "kmeans", "k": 3}, "best separates"),
    ],
)
def test_pages_of_other_runs(tmp_path, data, options, expected_text):
    sc.run(data, tmp_path, **options)
    assert expected_text in read_page(tmp_path)[0]


def read_decisions(output_directory):
    return json.loads((output_directory / "run.json").read_text())["decisions"]


@pytest.mark.parametrize("family_count", [1, 3])
def test_methods_section_reports_family_split(rng, tmp_path, family_count):
    clustering = sc.run(generate_families(rng, family_count, 12, 120), tmp_path).clustering
    text, decisions = read_page(tmp_path)[0], read_decisions(tmp_path)
    assert (decisions["criterion"], decisions["aligner"], decisions["matrix"]) == ("families", "exact", "dense")
    if family_count == 1:
        assert f"held 12 of the 12 sequences, and was split into {clustering.k} clusters" in text
        assert decisions["split_family_clusters"] == clustering.k > 1
    else:
        assert "Each family is one cluster." in text
        assert "split_family_clusters" not in decisions


@pytest.mark.parametrize("method", ["dbscan", "nearest"])
def test_the_reported_threshold_reproduces_the_clusters(tmp_path, method):
    options = {"threshold": 0.01, "max_singletons": 0.1} if method == "nearest" else {}
    expected = sc.run(load_iris(), tmp_path, cluster_method=method, **options).clustering
    threshold = read_decisions(tmp_path)["threshold"]
    assert f"at a dissimilarity of {threshold:g}," in read_page(tmp_path)[0]
    assert sc.cluster(load_iris(), method, threshold=threshold).members() == expected.members()


def test_methods_name_the_measure_and_root_of_an_additive_tree(rng, tmp_path):
    sc.run(sc.dissimilarity(generate_families(rng, 2, 4, 120)), tmp_path, tree_method="nj")
    assert "on minus the logarithm of the similarities and rooted at its midpoint" in read_page(tmp_path)[0]
    assert read_decisions(tmp_path)["tree_measure"] == "log-score"


def test_the_class_minus_one_is_in_the_cross_table(tmp_path):
    sc.run([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8]], tmp_path, k=2, labels=[-1, -1, -1, 1, 1])
    assert re.search(r"<th[^>]*>-1</th>", read_page(tmp_path)[0])


def test_samples_agree_with_all_pairs(rng, monkeypatch):
    points, codes = rng.normal(size=(300, 2)), np.append(rng.integers(-1, 3, 299), 3)
    points[:, 0] += 3 * codes
    matrix = sc.DissimilarityMatrix(pdist(points))
    exhaustive = views.Histogram.from_matrix(matrix, codes)
    monkeypatch.setattr(views, "MAX_ITEMS", 50)
    monkeypatch.setattr(views, "MAX_LANDMARKS", 20)
    sampled = views.Histogram.from_matrix(matrix, codes)
    means = [
        np.array([histogram.within, histogram.between]) @ histogram.edges[1:] for histogram in (sampled, exhaustive)
    ]
    assert means[0] == pytest.approx(means[1], rel=0.02)
    widths, is_clustered = views.compute_silhouettes(matrix, codes, 1), codes >= 0
    assert widths[is_clustered] == pytest.approx(
        silhouette_samples(points[is_clustered], codes[is_clustered]), abs=1e-5
    )
    assert np.isnan(widths[~is_clustered]).all()
    assert pdist(views.compute_landmark_pcoa(matrix, None).scores) == pytest.approx(pdist(points), abs=1e-3)


def test_groups_and_their_cross_table():
    clusters, references = (
        Groups.from_labels("abcdef", [7, 7, 7, 10, 9, -1]),
        Groups.from_labels("abcdef", list("yyxzxx")),
    )
    assert (clusters.names, clusters.codes.tolist(), clusters.colors[-1]) == (
        ("7", "9", "10"),
        [0, 0, 0, 2, 1, -1],
        GRAY,
    )
    rows, columns, counts = build_cross_table(clusters, references, 2)
    assert (rows, columns) == (["7", "9", "(others)"], ["y", "x", "(others)"])
    assert counts.tolist() == [[2, 1, 0], [0, 1, 0], [0, 0, 1]]


def test_bad_labels_and_a_failed_report_leave_no_files(seqclust, tmp_path, monkeypatch):
    (tmp_path / "labels.tsv").write_text("id\tlabel\nnobody\tx\n")
    assert "no id has a label" in seqclust("run", IRIS, "-o", "out", "--labels", "labels.tsv", code=1).stderr
    monkeypatch.setattr(page.Report, "to_html", lambda _: bytearray(1 << 62))
    seqclust("run", IRIS, "-o", "out", code=1)
    assert not list(tmp_path.glob("out/*"))


def test_run_does_not_import_plotting_libraries(tmp_path):
    code = "import sys, seqclust as sc; sc.run(sc.example_path('proteins'), sys.argv[1]); print(*sys.modules)"
    module_names = subprocess.run(
        [sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True
    ).stdout
    assert "jinja2" in module_names.split()
    assert not {"matplotlib", "pandas", "scipy.sparse", "scipy.spatial"} & set(module_names.split())
