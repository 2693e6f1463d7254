import hashlib
import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.align.exact import aligner
from seqclust.runtime import resources
from tests.helpers import AMINO_ACIDS, BASES, generate_families, shuffle_records, write_fasta


def canonicalize_result(result):
    order = np.argsort(result.matrix.ids)
    clusters = result.clustering
    rows = {
        name: (label, clusters.ids[clusters.representatives[label]])
        for name, label in zip(clusters.ids, clusters.labels, strict=True)
    }
    return np.asarray(result.matrix)[np.ix_(order, order)].tobytes(), result.tree.to_newick(), rows


@pytest.mark.parametrize("symbols", [AMINO_ACIDS, BASES])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"measure": "identity", "cluster_method": "kmedoids", "k": 9},
        {"tree_method": "mst", "cluster_method": "complete"},
    ],
    ids=str,
)
def test_result_is_invariant_to_order_threads_and_tiles(rng, symbols, options, monkeypatch):
    records = generate_families(rng, 8, 12, 90, 0.05, symbols)
    records |= {
        "duplicate": records["f0m0"],
        "reversed": reverse_complement(records["f1m0"]) if symbols == BASES else "MKV",
    }
    expected = canonicalize_result(sc.run(records, threads=1, **options))
    monkeypatch.setattr(aligner, "_TILE_CELLS", 100_000)
    assert canonicalize_result(sc.run(shuffle_records(rng, records), threads=3, **options)) == expected


def test_run_writes_its_files_and_the_saved_matrix_reproduces_them(rng, tmp_path):
    path = write_fasta(tmp_path / "in.fa", generate_families(rng, 3, 4, 100))
    first, second = tmp_path / "new" / "first", tmp_path / "second"
    sc.run(path, first)
    sc.run(first / "matrix.npz", second)
    for name in ("tree.nwk", "clusters.tsv"):
        assert (first / name).read_text() == (second / name).read_text()
    record = json.loads((first / "run.json").read_text())
    assert record["inputs"] == [{"path": str(path), "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}]
    assert (record["seqclust"], record["options"]["measure"], record["clusters"]) == (sc.__version__, "score", 3)


def test_insufficient_memory_fails_before_alignment(monkeypatch):
    monkeypatch.setattr(resources, "get_available_memory", lambda: 10**8)
    with pytest.raises(sc.DataError, match=r"needs 0\.2 GB of memory and 0\.1 GB is free"):
        sc.dissimilarity([f"MKW{'EF'[i % 2]}" for i in range(10_000)], aligner="exact", sparse=False)


def build_newick(records):
    return sc.build_tree(records, threads=2).to_newick()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_from_threads_and_forked_workers(rng):
    records = generate_families(rng, 3, 30, 100)
    expected = build_newick(records)
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(build_newick, [records] * 6)) == {expected}
    with multiprocessing.get_context("fork").Pool(2) as workers:
        assert set(workers.map(build_newick, [records] * 2)) == {expected}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["upgma", "single", "dbscan", "nearest"])
@pytest.mark.parametrize("threshold", [1e300, np.inf])
def test_threshold_may_exceed_float32_range(method, threshold, tmp_path):
    matrix, options = sc.DissimilarityMatrix([1, 2, 3]), {"min_points": 2} if method == "dbscan" else {}
    assert sc.cluster(matrix, method, threshold=threshold, **options).k == 1
    sc.write_edges(matrix, tmp_path / "edges.tsv", threshold=threshold)
    assert len((tmp_path / "edges.tsv").read_text().splitlines()) == 4


def test_lists_of_numbers_are_treated_as_arrays():
    assert sc.kmeans(list(np.array([[0, 1], [1, 0]])), 2).k == 2
    assert sc.kmeans(list(np.float32([0, 1, 9])), 2).loss == 0.5
    with pytest.raises(sc.DataError, match="dissimilarities or measurements"):
        sc.cluster([1, 2, 3])
    with pytest.raises(sc.DataError, match="rows of numbers"):
        sc.dbscan([[1, 2], [3]], 1)
