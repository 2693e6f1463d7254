"""Annotation columns of mothur, featureCounts and Bracken are never measured."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqclust as sc

DATA = Path(__file__).parents[1] / "data"
COUNTS = pd.read_table(DATA / "otu_counts.tsv", index_col=0)
COUNT_TABLE, SHARED = DATA / "mothur_total_column.count_table", DATA / "mothur_otu_table.shared"
FILES = [
    (SHARED, False, ""),
    (COUNT_TABLE, True, ""),
    (DATA / "featurecounts_annotation_columns.txt", True, ".bam"),
    (DATA / "bracken_combined.tsv", True, ""),
]


@pytest.mark.parametrize(("path", "transpose", "suffix"), FILES)
def test_command_gives_the_bray_curtis_of_the_samples(seqclust, path, transpose, suffix):
    seqclust("matrix", path, "--metric", "braycurtis", *["--transpose"] * transpose, "-o", "m.npz")
    matrix = sc.read_matrix("m.npz")
    assert matrix.ids == tuple(COUNTS.index + suffix)
    assert np.asarray(matrix)[0, 1] == pytest.approx(0.498024, abs=1e-6)


@pytest.mark.parametrize(("path", "transpose", "suffix"), FILES)
def test_header_is_recognised_in_csv_workbooks_and_frames(tmp_path, path, transpose, suffix):
    frame = pd.read_table(path, comment="#")
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    expected = np.asarray(sc.dissimilarity(COUNTS))
    for data in (frame, tmp_path / "t.csv", tmp_path / "t.xlsx"):
        assert np.array_equal(np.asarray(sc.dissimilarity(data, transpose=transpose)), expected)


@pytest.mark.parametrize(("path", "transpose", "suffix"), FILES)
def test_header_is_recognised_in_any_order_and_letter_case(path, transpose, suffix):
    frame = pd.read_table(path, comment="#").rename(columns=str.upper)
    frame = frame[[*frame.columns[2:], *frame.columns[:2]]]
    assert np.array_equal(np.asarray(sc.dissimilarity(frame, transpose=transpose)), sc.dissimilarity(COUNTS))


def test_annotations_stay_text_without_transposition():
    table = sc.read_table(DATA / "featurecounts_annotation_columns.txt")
    assert np.array_equal(table.values, COUNTS.T)
    assert (table.ids[0], table.text["Length"][0]) == ("gene_0", "601")


def test_use_and_ignore_name_the_columns_of_the_file():
    assert sc.read_table(COUNT_TABLE, transpose=True, ignore="total,soilB").ids == tuple(COUNTS.index.drop("soilB"))
    assert sc.read_table(COUNT_TABLE, transpose=True, use="total,soilA").ids == ("total", "soilA")
    assert sc.read_table(DATA / "bracken_combined.tsv", transpose=True, ignore="soilA_num").ids[0] == "soilB"
    assert sc.read_table(DATA / "bracken_combined.tsv", use="soilA_frac").columns == ("soilA_frac",)


def test_bracken_report_of_one_sample(tmp_path):
    names = "name taxonomy_id taxonomy_lvl kraken_assigned_reads added_reads new_est_reads fraction_total_reads"
    rows = [names.split(), ["E. coli", 562, "S", 70, 5, 75, 0.75], ["B. subtilis", 1423, "S", 20, 5, 25, 0.25]]
    (path := tmp_path / "s.bracken").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    assert sc.read_table(path).values.tolist() == [[75], [25]]


def test_shared_file_with_numbered_groups_or_several_labels(tmp_path):
    header, rows = "label\tGroup\tnumASVs\tASV1\tASV2\n", "ASV\t01\t2\t5\t6\nASV\t02\t2\t7\t0\n"
    (path := tmp_path / "t.shared").write_text(header + rows)
    table = sc.read_table(path)
    assert (table.ids, table.values.tolist()) == (("01", "02"), [[5, 6], [7, 0]])
    path.write_text(header + rows + header + rows.replace("ASV", "0.03"))
    with pytest.raises(sc.DataError, match=r"2 labels \(ASV, 0.03\)"):
        sc.read_table(path)


def write_compressed_count_table(path, rows):
    comments = "#Compressed Format: groupIndex,abundance. For example 1,6 would mean...\n#1,soilA\t2,soilB\t\n"
    path.write_text(comments + "\t".join(["Representative_Sequence", "total", *COUNTS.index]) + "\n" + "\n".join(rows))
    return path


def test_compressed_count_table_equals_the_full_one(tmp_path):
    rows = [
        "\t".join([name, str(total), *(f"{number},{count}" for number, count in enumerate(counts, 1) if count)])
        for name, total, *counts in pd.read_table(COUNT_TABLE).itertuples(index=False)
    ]
    path = write_compressed_count_table(tmp_path / "c.count_table", rows)
    for options in ({}, {"transpose": True}, {"transpose": True, "ignore": "total", "exclude": "M01_1101_4000"}):
        actual, expected = (sc.read_table(file, **options) for file in (path, COUNT_TABLE))
        assert (actual.ids, actual.columns) == (expected.ids, expected.columns)
        assert np.array_equal(actual.values, expected.values)


@pytest.mark.parametrize(
    ("row", "message"),
    [("b\t3\t7,3", "row 5 has a sample number"), ("b\t3\t1,2", "row 5 do not sum"), ("b\t3\t1", "row 5 is not")],
)
def test_invalid_compressed_row(tmp_path, row, message):
    with pytest.raises(sc.DataError, match=message):
        sc.read_table(write_compressed_count_table(tmp_path / "c.count_table", ["a\t2\t2,2", row]))
