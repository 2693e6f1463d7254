from pathlib import Path

import numpy as np
import pytest
import skbio

import seqclust as sc


@pytest.mark.parametrize("name", ["m.tsv", "m.phy", "m.npz", "m.tsv.gz"])
@pytest.mark.parametrize(
    "ids", [["only"], ["1", "2"], ["a_name_longer_than_ten", '"q"', "a,b;size=2", "é", "#x", "@y", ">z", "1e5"]]
)
def test_round_trips(rng, tmp_path, name, ids):
    pair_count = len(ids) * (len(ids) - 1) // 2
    matrix = sc.DissimilarityMatrix(rng.random(pair_count) * 10.0 ** rng.integers(-9, 9, pair_count), ids)
    sc.write_matrix(matrix, tmp_path / name)
    reloaded = sc.read_matrix(tmp_path / name)
    assert (reloaded.ids, reloaded.condensed.tolist()) == (matrix.ids, matrix.condensed.tolist())


def test_scikit_bio_reads_our_phylip(tmp_path):
    sc.write_matrix(sc.DissimilarityMatrix([0.25], ["a_long_name_indeed", "Homo sapiens"]), tmp_path / "m.phy")
    assert (
        skbio.DistanceMatrix.read(tmp_path / "m.phy", format="phylip_dm")["a_long_name_indeed", "Homo_sapiens"] == 0.25
    )


def test_format_1_matrix_loads_completely():
    matrix = sc.read_matrix(Path(__file__).with_name("matrix-v1.npz"))
    assert (matrix.ids, matrix.measure, matrix.unique_indices.tolist()) == (("a", "b", "é"), "score", [1, 1, 0])
    assert (matrix.condensed.tolist(), matrix.related.tolist()) == ([0, 0.75, 0.75], [1])


def test_format_1_sparse_matrix_round_trips(tmp_path):
    matrix = sc.read_matrix(stored := Path(__file__).with_name("sparse-matrix-v1.npz"))
    assert (matrix.ids, matrix.measure, matrix.unique_indices.tolist()) == (("a", "b", "c", "é"), "score", [2, 2, 1, 0])
    assert (matrix.condensed.tolist(), matrix.related.tolist()) == ([0, 1, 0.25, 1, 0.25, 1], [0b10101])
    sc.write_matrix(matrix, tmp_path / "m.npz")
    np.testing.assert_equal(dict(np.load(tmp_path / "m.npz")), dict(np.load(stored)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 99}, "upgrade seqclust"),
        ({"format": "other"}, "not a matrix"),
        ({"ids": np.array([{}], object)}, "damaged"),
        ({"related": np.zeros(9, np.uint8)}, "one bit"),
    ],
)
def test_unsupported_and_corrupt_archives(tmp_path, changes, message):
    np.savez(tmp_path / "m.npz", **dict(np.load(Path(__file__).with_name("matrix-v1.npz"))) | changes)
    with pytest.raises(sc.DataError, match=message):
        sc.read_matrix(tmp_path / "m.npz")
