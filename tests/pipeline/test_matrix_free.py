"""Matrix-free mode, which these tests trigger by lowering the matrix size limit."""

import json
import logging

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

import seqclust as sc
from seqclust.align.exact import aligner
from seqclust.distances import all_pairs
from seqclust.pipeline import matrix_free
from seqclust.runtime import resources
from tests.helpers import (
    generate_families,
    generate_sequence,
    mutate_sequence,
    shuffle_records,
    to_partition,
    write_fasta,
)


@pytest.fixture
def related_records(rng):
    """Return four subfamilies of one family, a duplicate, and two unrelated sequences."""
    root = generate_sequence(rng, 80)
    ancestors = [mutate_sequence(rng, root, 0.15) for _ in range(4)]
    records = {
        f"g{g}m{m}": mutate_sequence(rng, ancestor, 0.03) for g, ancestor in enumerate(ancestors) for m in range(20)
    }
    return records | {"copy": records["g0m0"], "x": generate_sequence(rng, 60), "y": generate_sequence(rng, 90)}


@pytest.fixture
def force_matrix_free(monkeypatch):
    """Return a function that forces matrix-free mode. Call it after computing the expected result with a matrix."""

    def lower_limits():
        monkeypatch.setattr(all_pairs, "MAX_MATRIX_GB", 5e-6)
        monkeypatch.setattr(all_pairs.AllPairs, "compute_matrix", None)
        monkeypatch.setattr(aligner, "_TILE_CELLS", 200_000)
        monkeypatch.setattr(matrix_free, "MIN_SAMPLE_SIZE", 30)
        monkeypatch.setattr(matrix_free, "REPORT_SAMPLE_SIZE", 40)

    return lower_limits


@pytest.mark.parametrize(
    "options", [{}, {"measure": "identity"}, {"aligner": "blast", "measure": "log-score"}], ids=str
)
def test_matrix_free_single_linkage_equals_the_matrix_tree(rng, related_records, force_matrix_free, tmp_path, options):
    expected = sc.linkage(sc.dissimilarity(related_records, **options), "single").to_newick()
    force_matrix_free()
    options = {**options, "work_folder": tmp_path}  # the spanning forest of each tile must be picklable
    for method, threads in (("single", 1), ("mst", 3)):
        assert (
            sc.build_tree(shuffle_records(rng, related_records), method, threads=threads, **options).to_newick()
            == expected
        )


@pytest.mark.parametrize("k", [1, 6, 30])
def test_representatives_are_spanning_tree_centroids(related_records, force_matrix_free, k):
    matrix = sc.dissimilarity(related_records)
    spanning_tree, expected, adjacency = (
        sc.minimum_spanning_tree(matrix),
        sc.cluster(matrix, "single", k=k),
        np.zeros(matrix.shape),
    )
    adjacency[tuple(spanning_tree.edges.T)] = spanning_tree.lengths + 1e-9
    paths = shortest_path(adjacency, directed=False)
    force_matrix_free()
    actual = sc.cluster(related_records, "single", k=k)
    assert to_partition(actual.ids, actual.labels) == to_partition(expected.ids, expected.labels)
    for label, centroid in enumerate(actual.representatives):
        sums = paths[:, actual.labels == label].sum(axis=1)
        assert sums[centroid] == pytest.approx(sums[actual.labels == label].min(), abs=1e-6)


@pytest.mark.parametrize("aligner", ["exact", "blast"])
def test_items_are_assigned_to_the_nearest_sampled_medoid(rng, related_records, force_matrix_free, aligner):
    matrix = sc.dissimilarity(related_records, aligner=aligner)
    full_result = sc.kmedoids(matrix, 4)
    force_matrix_free()
    actual, shuffled_result = (
        sc.cluster(records, "kmedoids", k=4, aligner=aligner)
        for records in (related_records, shuffle_records(rng, related_records))
    )
    distances = matrix.get_rows(actual.representatives)
    assert (distances[actual.labels, np.arange(len(matrix))] == distances.min(axis=0)).all()
    assert actual.loss == pytest.approx(distances.min(axis=0).sum())
    assert actual.loss < 1.3 * full_result.loss
    assert (to_partition(shuffled_result.ids, shuffled_result.labels), shuffled_result.loss) == (
        to_partition(actual.ids, actual.labels),
        actual.loss,
    )


@pytest.mark.parametrize("method_arguments", [("single", "--threshold", 0.25), ("kmedoids",)], ids=str)
def test_run_writes_no_matrix_and_reports_a_sample(
    seqclust, related_records, force_matrix_free, tmp_path, method_arguments
):
    force_matrix_free()
    path = write_fasta(tmp_path / "in.fa", related_records)
    (tmp_path / "labels.tsv").write_text("id\tgroup\n" + "".join(f"{name}\t{name[:2]}\n" for name in related_records))
    command = (
        "run",
        path,
        "-o",
        "out",
        "--labels",
        "labels.tsv",
        "--tree-method",
        "single",
        "--cluster-method",
        *method_arguments,
    )
    assert "no matrix is stored" in seqclust(*command).stderr
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "tree.nwk",
        "clusters.tsv",
        "report.html",
        "run.json",
    }
    page = (tmp_path / "out" / "report.html").read_text()
    data = json.loads(page.split('type="application/json">')[1].split("</script>")[0])
    assert "a random sample of 40 from all clusters" in page
    assert (len(data["ids"]), sum(data["clusters"]["size"])) == (40, len(related_records))
    assert data["referenceLabels"] == [name[:2] for name in data["ids"]]
    rows = dict(line.split("\t")[:2] for line in (tmp_path / "out" / "clusters.tsv").read_text().splitlines())
    assert data["tree"]["clusters"][:40] == [int(rows[name]) for name in data["ids"]]
    (tmp_path / "out" / "matrix.npz").touch()
    assert "matrix.npz from an earlier run" in seqclust(*command, code=2).stderr


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("method", ["upgma", "nj"])
def test_other_methods_are_rejected_before_alignment(related_records, monkeypatch, aligner, method):
    monkeypatch.setattr(resources, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(resources, "get_available_memory", lambda: 10_000)
    monkeypatch.setattr(all_pairs.AllPairs, "align_tiles", None)
    with pytest.raises(sc.DataError, match=r"GB is free: .*single"):
        sc.build_tree(related_records, method, aligner=aligner)


@pytest.mark.parametrize("aligner", ["exact", "blast"])
def test_a_large_matrix_is_sparse_if_a_sample_shows_few_related_pairs(rng, monkeypatch, caplog, aligner):
    records = generate_families(rng, 40, 3, 80, 0.05)
    expected = sc.dissimilarity(records, aligner=aligner, sparse=True)
    monkeypatch.setattr(all_pairs, "MAX_MATRIX_GB", 1e-5)
    monkeypatch.setattr(all_pairs, "_MAX_SPARSE_DENSITY", 0)
    with caplog.at_level(logging.INFO, "seqclust"):
        actual = sc.run(records, aligner=aligner, tree_method="single", cluster_method="single", k=40).matrix
    assert (actual.pairs.tolist(), actual.values.tolist()) == (expected.pairs.tolist(), expected.values.tolist())
    assert "the matrix is sparse" in caplog.text


def limit_memory(monkeypatch, byte_count):
    monkeypatch.setattr(resources, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(resources, "get_available_memory", lambda: byte_count)


def test_low_memory_never_selects_a_sparse_matrix(rng, monkeypatch):
    reads = list(generate_families(rng, 2, 3, 80).values()) * 100
    limit_memory(monkeypatch, 100_000)
    with pytest.raises(sc.DataError, match="--max-matrix-gb"):
        sc.dissimilarity(reads, aligner="exact")
    assert isinstance(sc.dissimilarity(reads, aligner="exact", max_matrix_gb=1e-4), sc.SparseDissimilarityMatrix)


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("method", ["kmedoids", "single"])
def test_available_memory_gives_the_same_result_or_an_error(related_records, monkeypatch, aligner, method):
    reads = list(related_records.values()) * 4
    monkeypatch.setattr(matrix_free, "MIN_SAMPLE_SIZE", 30)

    def compute_result(**options):
        result = sc.run(reads, tree_method="single", cluster_method=method, k=5, aligner=aligner, **options)
        return type(result.matrix), result.tree.to_newick(), result.clustering.representatives.tolist()

    expected, expected_matrix_free = compute_result(), compute_result(max_matrix_gb=1e-5)
    limit_memory(monkeypatch, 300_000)  # between one and two dense matrices
    assert compute_result() == expected
    limit_memory(monkeypatch, 50_000)
    with pytest.raises(sc.DataError, match="--max-matrix-gb"):
        compute_result()
    assert compute_result(max_matrix_gb=1e-5) == expected_matrix_free


def test_a_matrix_plot_disables_matrix_free_mode(seqclust, related_records, monkeypatch, tmp_path):
    monkeypatch.setattr(all_pairs, "MAX_MATRIX_GB", 5e-6)
    command = "cluster", write_fasta(tmp_path / "in.fa", related_records), "--method", "mst", "-k", 6
    assert "no matrix is stored" in seqclust(*command).stderr
    assert "no matrix is stored" not in seqclust(*command, "--plot", "mst.svg").stderr
    assert (tmp_path / "mst.svg").exists()
