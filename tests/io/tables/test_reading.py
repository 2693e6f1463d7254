import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import seqclust as sc
from seqclust.model.config.inputs import InputConfig
from seqclust.pipeline.inputs import load_input

BASELINE = "id,length,width,kind\n007,1.5,2,x\nb,3,4.25,x\nc,5,-6,y\n"
VALUES = [[1.5, 2], [3, 4.25], [5, -6]]


@pytest.fixture
def read_input(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table").write_bytes(gzip.compress(text.encode()))
        return load_input(tmp_path / "table", InputConfig.parse(options), options.get("label"))

    return read_text


def test_workbooks_hold_tables_and_matrices(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Shells"], [], ["id", "length", "width"], [7, *VALUES[0]], ["b", *VALUES[1]], ["c", *VALUES[2]]]:
        workbook.active.append(row)
    distances = workbook.create_sheet("distances")
    for row in [[None, "a", "b"], ["a", 0, 2], ["b", 2, 0]]:
        distances.append(row)
    workbook.save(tmp_path / "book.xlsx")
    table = sc.read_table(tmp_path / "book.xlsx")
    assert (table.ids, table.values.tolist()) == (("7", "b", "c"), VALUES)
    assert sc.dissimilarity(tmp_path / "book.xlsx", sheet="distances")["a", "b"] == 2


def test_table_without_a_header_retains_all_rows(read_input, rng):
    for _ in range(200):
        counts = rng.integers(3, size=(rng.integers(6, 20), rng.integers(1, 5))) * 2
        assert np.array_equal(read_input("\n".join(" ".join(map(str, row)) for row in counts)).values, counts)


def test_column_selection_and_transposition(read_input):
    assert read_input(BASELINE, ignore="Width").columns == ("length",)
    assert read_input(BASELINE, id_column="length").ids == ("1.5", "3", "5")
    transposed = read_input("id,p,q\nb,1,2\nc,3,4.5\n", transpose=True)
    assert (transposed.ids, transposed.columns, transposed.values.tolist()) == (
        ("p", "q"),
        ("b", "c"),
        [[1, 3], [2, 4.5]],
    )


def test_a_header_that_lacks_its_last_name_is_not_shifted(read_input):
    assert read_input("a,b,\n1.5,2,x\n3,4,y\n").values.tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize("header", ["", "mouse\tage\n"])
def test_text_only_table_keeps_its_first_row(tmp_path, header):
    (tmp_path / "ages").write_text(header + "a\tlate\nb\tearly\nc\tlate\n")
    assert sc.read_table(tmp_path / "ages").ids == ("a", "b", "c")


def test_numbered_columns(read_input):
    text = "tree,2019,2020,2021\n" + "".join(f"t{n},9,{n},3\n" for n in (5, 2, 8, 7))
    with pytest.raises(sc.DataError, match="--header"):
        read_input(text)
    assert (
        read_input(text, header=True).columns
        == read_input(text.replace("tree", "id")).columns
        == ("2019", "2020", "2021")
    )
    assert len(read_input(text, header=False)) == 5


def test_square_distance_matrix_is_never_read_as_a_table(read_input):
    assert read_input("0 1 2\n1 0 3\n2 3 0\n").condensed.tolist() == [1, 2, 3]
    assert load_input(pd.DataFrame([[0, 2], [2, 0]], ["a", "b"], ["a", "b"]))["a", "b"] == 2
    with pytest.raises(sc.DataError, match="wrap it"):
        load_input(np.array([[0, 2], [2, 0]]))


def test_data_frames_keep_their_names():
    frame = pd.DataFrame({"length": [1.5, 3], "kind": ["x", "y"], "count": [2, 4]}, index=["p", "q"])
    table = load_input(frame)
    assert (table.ids, table.columns, table.text) == (("p", "q"), ("length", "count"), {"kind": ["x", "y"]})
    with pytest.raises(sc.DataError, match="row q, column length: the value is missing"):
        load_input(frame.assign(length=[1, None]))


def test_unique_indices_follow_sorted_row_order(rng):
    values = rng.integers(3, size=(200, 4))
    assert np.array_equal(sc.Table(values).unique_indices, np.unique(values, axis=0, return_inverse=True)[1].ravel())
