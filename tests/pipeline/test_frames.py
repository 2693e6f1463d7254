import numpy as np
import openpyxl
import pandas as pd
import pytest

import seqclust as sc
from tests.helpers import generate_sequence

IDS = ["=1+1", "<script>", "<r><t>x</t></r>", "007", "{=A1}", "http://x"]
TABLE = sc.Table([[0, 1], [0, 2], [1, 1], [9, 9], [9, 7], [8, 9]], IDS, ["=a", "b"])


def test_every_result_is_a_frame_and_a_sheet(tmp_path):
    matrix, labels = sc.dissimilarity(TABLE), list("xxxyyy")
    clusters = sc.cluster(matrix, k=2)
    results = {
        "table": TABLE,
        "matrix": matrix,
        "clusters": clusters,
        "pca": sc.pca(TABLE),
        "held_out": sc.cross_validate(TABLE, labels, "knn", neighbors=1, folds=3),
        "tree": sc.upgma(matrix),
        "mst": sc.minimum_spanning_tree(matrix),
        "scores": sc.evaluate(clusters, matrix),
        "stability": sc.Stability(np.ones(2), np.full(2, np.nan)),
    }
    frames = {name: sc.to_pandas(result) for name, result in results.items()}
    assert [len(frame) for frame in frames.values()] == [6, 6, 6, 6, 6, 11, 5, 2, 2]
    assert frames["clusters"]["cluster"].to_dict() == dict(zip(IDS, clusters.labels, strict=True))
    assert frames["matrix"].loc["=1+1", "<script>"] == 1
    assert frames["pca"]["PC1"].tolist() == results["pca"].scores[:, 0].tolist()
    sc.write_xlsx(tmp_path / "all.xlsx", **results)
    workbook = openpyxl.load_workbook(tmp_path / "all.xlsx")
    assert workbook.sheetnames == list(results)
    assert [cell.value for cell in workbook["clusters"]["A"]] == ["id", *IDS]
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row} == {"s", "n"}
    with pytest.raises(sc.UsageError, match="sheets need"):
        sc.write_xlsx(tmp_path / "bad.xlsx", **{"a/b": TABLE})


def test_commands_write_workbooks_that_they_read_back(seqclust, tmp_path):
    sc.write_xlsx(tmp_path / "in.xlsx", table=TABLE)
    seqclust("matrix", "in.xlsx", "-o", "matrix.xlsx")
    assert seqclust("matrix", "matrix.xlsx").stdout == seqclust("matrix", "in.xlsx").stdout
    seqclust("cluster", "in.xlsx", "-k", 2, "-o", "clusters.xlsx")
    seqclust("evaluate", "clusters.xlsx", "-o", "scores.xlsx")
    assert list(openpyxl.load_workbook("scores.xlsx").active.values)[1] == ("clusters.xlsx", 6, 2, 0)
    seqclust("ordinate", "in.xlsx", "-o", "pca.xlsx")
    assert sc.read_table("pca.xlsx").values == pytest.approx(sc.pca(TABLE).scores)
    seqclust("search", "-", "-o", "hits.xlsx", "--columns", "qseqid,pident", stdin=">=1+1\nMKWVTFISLLFLFSSAYSRGVFRRD\n")
    assert list(openpyxl.load_workbook("hits.xlsx").active.values) == [("qseqid", "pident"), ("=1+1", 100)]


INDEXES = {
    "default": pd.RangeIndex(6),
    "shuffled": pd.Index([3, 0, 5, 1, 4, 2]),
    "filtered": pd.Index([10, 7, 42, 3, 8, 99], name="row"),
    "float": pd.Index([0.5, 1.0, 2.0, 3.0, 4.0, 5.0]),
    "dates": pd.date_range("2020-01-01", periods=6),
    "levels": pd.MultiIndex.from_product([["x", "y"], [1, 2, 3]]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_table_results_keep_the_input_index(index):
    frame, labels = pd.DataFrame(TABLE.values, index, ["a", "b"]), pd.Series(list("xxxyyy"), index)
    matrix = sc.dissimilarity(frame, standardize=True)
    results = [
        matrix,
        sc.cluster(frame, "kmeans", k=2, standardize=True),
        sc.cluster(frame, "ward", k=2),
        sc.cluster(matrix, "kmedoids", k=2),
        sc.cluster(sc.to_pandas(matrix), "kmedoids", k=2) if not isinstance(index, pd.RangeIndex) else matrix,
        sc.pca(frame),
        sc.pcoa(matrix),
        sc.lda(frame, labels).classify(frame),
        held_out := sc.cross_validate(frame, labels[::-1], "knn", neighbors=1, folds=3),
    ]
    for result in results:
        assert sc.to_pandas(result).index.equals(index), result
    assert held_out.known.tolist() == list("xxxyyy")
    assert sc.to_pandas(matrix).columns.equals(index)
    assert set(sc.to_pandas(results[3])["representative"]) < set(index)
    assert set(sc.to_pandas(sc.minimum_spanning_tree(matrix))["target"]) < set(index)


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_sequence_results_can_be_assigned_to_the_input(rng, index):
    proteins = [generate_sequence(rng, 60) for _ in range(2)]
    frame = pd.DataFrame({"sequence": [proteins[0]] * 3 + [""] + [proteins[1]] * 2}, index)
    frame["cluster"] = sc.to_pandas(sc.cluster_by_identity(frame.sequence, 0.9)).cluster
    np.testing.assert_equal(frame["cluster"].to_numpy(), [0, 0, 0, np.nan, 1, 1])
    assert sc.to_pandas(sc.cluster(frame.sequence)).index.equals(index.delete(3))
    assert set(sc.to_pandas(sc.search(frame.sequence))["sseqid"]) == set(index.delete(3))


def test_lists_arrays_and_mappings_keep_their_keys():
    assert sc.to_pandas(sc.pca(TABLE.values)).index.equals(pd.RangeIndex(6))
    assert sc.to_pandas(sc.cluster_by_identity(["MKWLE", "MKWLE"], 1)).index.tolist() == [0, 1]
    assert sc.to_pandas(sc.cluster_by_identity({7: "MKWLE", 3: "MKWLE"}, 1)).index.tolist() == [7, 3]


def test_ids_from_a_column_stay_a_column():
    frame = pd.DataFrame({"name": list("uvwxyz"), "a": TABLE.values[:, 0], "b": TABLE.values[:, 1]})
    actual = sc.to_pandas(sc.cluster(frame, "kmeans", k=2))
    assert actual.index.equals(frame.index)
    assert actual["id"].tolist() == list("uvwxyz")
