"""A column with an ambiguous role is an error, and every option that an error message suggests resolves it."""

import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import seqclust as sc
from seqclust.pipeline.inputs import load_input

DATA = Path(__file__).parents[1] / "data"
BRAY_CURTIS = 0.498024  # between soilA and soilB


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return sc.read_table(tmp_path / "table.csv", **options)

    return read


def write_workbook(path, **rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_text_column_of_iris_is_not_measured():
    table = load_input(sc.example_path("iris"))
    assert np.array_equal(table, pd.read_csv(sc.example_path("iris")).iloc[:, :4])
    assert (list(table.text), table.ids[:2]) == (["Species"], ("1", "2"))


@pytest.mark.parametrize("order", [["dose", "mass"], ["mass", "dose"]])
def test_consecutive_doses_are_measured(read_text, order):
    frame = pd.DataFrame({"dose": [1, 2, 3, 4, 5], "mass": [2.5, 1, 7, 3, 9]})[order]
    assert read_text(frame.to_csv(index=False)).columns == load_input(frame).columns == tuple(order)


@pytest.mark.parametrize("name", ["target", "Class", "Year", "Catalog No", "batch", "Museum number", "sampling_year"])
def test_integers_under_a_metadata_name_are_ambiguous(read_text, name):
    frame = pd.DataFrame({"mass": [2.5, 1, 7], name: [0, 1, 1]})
    text = frame.to_csv(index=False)
    for read in (lambda: read_text(text), lambda: load_input(frame)):
        with pytest.raises(sc.DataError, match=f"column {name} .*--ignore.*--use"):
            read()
    assert read_text(text, ignore=name).columns == read_text(text, label=name).columns == ("mass",)
    assert read_text(text, use=["mass", name]).columns == read_text(text, use="1:2").columns == ("mass", name)
    assert read_text(frame.assign(**{name: [0.5, 1, 1]}).to_csv(index=False)).columns == ("mass", name)


@pytest.mark.parametrize("header", ["mouse,mass\n", "X,mass\n", ""])
def test_row_numbers_without_an_id_name_are_ambiguous(read_text, header):
    text = header + "".join(f"{number},{number * number}.5\n" for number in range(1, 7))
    with pytest.raises(sc.DataError, match="could hold measurements"):
        read_text(text)
    assert read_text(text, id_column="1").shape == (6, 1)


@pytest.mark.parametrize("order", [["level", "mass"], ["mass", "level"]])
def test_mixed_numbers_and_text_are_an_error(read_text, order):
    frame = pd.DataFrame({"level": [1.5, "low", "high"], "mass": [2.5, 1, 7]})[order]
    with pytest.raises(sc.DataError, match="row 3, column level: 'low' is not a number"):
        read_text(frame.to_csv(index=False))
    with pytest.raises(sc.DataError, match="row 1, column level: 'low' is not a number"):
        load_input(frame)


def test_catalog_numbers_and_years_in_a_sheet(tmp_path):
    rows = [["Catalog No", "Year", "Length"], *([10400 + 37 * row, 1950 + row % 3, row + 0.5] for row in range(6))]
    path = write_workbook(tmp_path / "book.xlsx", shells=rows)
    with pytest.raises(sc.DataError, match=r"Catalog No, Year .*--ignore 'Catalog No,Year'.*--use"):
        sc.read_table(path)
    table = sc.read_table(path, id_column="Catalog No", ignore="Year")
    assert (table.ids[0], table.columns) == ("10400", ("Length",))


def test_blank_cell_has_the_row_number_of_the_sheet(tmp_path):
    rows = [[], ["Shells"], ["a", "b"], [1.5, 2], [], [2.5, 4], [3.5, None], [4.5, 9]]
    path = write_workbook(tmp_path / "book.xlsx", shells=rows)
    with pytest.raises(sc.DataError, match=r"row 7, column b: the value is missing.*--missing drop"):
        sc.read_table(path)
    assert sc.read_table(path, missing="mean").values[:, 1].tolist() == [2, 4, 5, 9]
    for table in (sc.read_table(path, missing="drop"), sc.read_table(path, exclude="7")):
        assert (table.ids, table.values[:, 1].tolist()) == (("1", "2", "4"), [2, 4, 9])


@pytest.mark.parametrize("transpose", [False, True])
def test_missing_values_agree_with_pandas(read_text, rng, transpose):
    frame = pd.DataFrame(rng.normal(size=(30, 8)), [f"s{row}" for row in range(30)], [*"abcdefgh"])
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    text = (frame.T if transpose else frame).to_csv(na_rep="n/a")
    dropped = read_text(text, missing="drop", transpose=transpose)
    assert (list(dropped.ids), dropped.values) == (list(frame.dropna().index), pytest.approx(frame.dropna().values))
    assert read_text(text, missing="mean", transpose=transpose).values == pytest.approx(
        frame.fillna(frame.mean()).values
    )


def test_missing_values_in_memory_keep_the_index(rng):
    frame = pd.DataFrame(rng.normal(size=(6, 2)), [9, 8, 7, 6, 5, 4], ["a", "b"])
    frame.loc[7, "a"] = np.nan
    assert sc.to_pandas(sc.cluster(frame, k=2, missing="drop", exclude=["4"])).index.tolist() == [9, 8, 6, 5]
    assert sc.cluster(frame.to_numpy(), k=2, missing="drop").ids == ("0", "1", "3", "4", "5")


def test_invalid_cell_is_not_a_missing_value(read_text):
    with pytest.raises(sc.DataError, match=r"'4\.2S' is not a number"):
        read_text("id,a\nx,1\ny,\nz,4.2S\n", missing="mean")


def test_exclude_rejects_an_unknown_row(read_text):
    with pytest.raises(sc.UsageError, match="no row with the id or number 'q'"):
        read_text("id,a\nx,1\ny,2\n", exclude="x,q")


@pytest.mark.parametrize(
    "text",
    [
        "id,a,b\nx,1,2\ny,3,5\nz,4,1\nGrand Total,8,8\n",
        "id,a,b\n,mm,g\nx,1,2\ny,3,5\nz,4,1\n",
        "id,a,b\n2,mm,g\n3,1,2\n4,3,5\n5,4,1\n",
        "id,a,b,Catalog No\nx,1,2,507\ny,3,5,509\nz,4,1,511\n",
        "id,a,b\nx,1,2\nw,,7\ny,3,5\nz,4,1\n",
        'id,a,b\nx,"1,000",2\ny,3,5\nz,4,1\n',
    ],
)
def test_last_option_suggested_by_the_error_works(seqclust, text):
    message = seqclust("matrix", "-", stdin=text, code=1).stderr.splitlines()[-1]
    advice = re.findall(r"pass (--\w+ (?:'[^']*'|[^\s,]+))", message)[-1]
    row = seqclust("matrix", "-", *shlex.split(advice), stdin=text).stdout.splitlines()[1].split("\t")[2:]
    assert list(map(float, row)) == pytest.approx(pdist([[1, 2], [3, 5], [4, 1]])[:2])


def test_item_named_total_is_read_where_it_cannot_be_a_sum(read_text):
    assert read_text("id,a,b\nx,9,7\ny,4,5\nTotal,1,2\n").ids == ("x", "y", "Total")


@pytest.mark.parametrize("values", [[[9, 0], [3, 0], [0, 2]], [[1, 2], [3, 4], [9, 9]]])
def test_item_named_total_reads_back_from_a_table_that_was_written(tmp_path, values):
    sc.write_xlsx(tmp_path / "book.xlsx", table=sc.Table(values, ["a", "b", "Total"]))
    table = sc.read_table(tmp_path / "book.xlsx")
    assert (table.ids, table.values.tolist()) == (("a", "b", "Total"), values)


def test_qiime_barplot_metadata_is_not_a_taxon(read_text):
    path = DATA / "qiime_barplot_with_metadata.csv"
    with pytest.raises(sc.DataError, match="--ignore year"):
        sc.dissimilarity(path, metric="braycurtis")
    with pytest.raises(sc.DataError, match="--ignore depth"):
        read_text(path.read_text().replace("year", "depth"))
    actual = sc.dissimilarity(path, metric="braycurtis", ignore="year")["soilA", "soilB"]
    assert actual == pytest.approx(BRAY_CURTIS, abs=1e-6)


def test_long_layout(read_text):
    with pytest.raises(sc.DataError, match=r"long layout.* sample and otu.*--input-format long"):
        sc.dissimilarity(path := DATA / "long_format_counts.tsv")
    matrix = sc.dissimilarity(path, metric="braycurtis", input_format="long")
    assert (len(matrix), matrix["soilA", "soilB"]) == (6, pytest.approx(BRAY_CURTIS, abs=1e-6))
    with pytest.raises(sc.DataError, match="row 4 repeats the pair a, x"):
        read_text("otu,sample,count\nx,a,1\nx,b,2\nx,a,3\n", input_format="long")


@pytest.mark.parametrize("name", ["metadata_q2_types_row.tsv", "metadata_unused_control_row.tsv"])
def test_qiime_metadata_as_constraints(name):
    result = sc.ordinate(DATA / "otu_counts.tsv", "cca", constraints=DATA / name, permutations=0)
    assert result.eigenvalues[0] == pytest.approx(0.364281, abs=1e-6)
    assert sc.read_labels(DATA / name)["soilC"] == "a"
    assert "#q2:types" not in sc.read_labels(DATA / name)


def test_qiime_types_make_numbers_categorical(read_text):
    table = read_text("id\tdepth\tph\n#q2:types\tcategorical\tnumeric\na\t01\t5\nb\t02\t6\n")
    assert (table.columns, table.text) == (("ph",), {"depth": ["01", "02"]})


def test_selection_precedes_transposition(read_text):
    text = "otu,total,p,q,r\nclass,,x,y,x\no1,6,1,2,3\no2,15,4,5,6\no3,1,1,0,0\n"
    table = read_text(text, transpose=True, ignore="total", exclude="o3", label="class")
    assert (table.ids, table.columns, table.values.tolist()) == (
        ("p", "q", "r"),
        ("o1", "o2"),
        [[1, 4], [2, 5], [3, 6]],
    )
    assert table.text == {"class": ["x", "y", "x"]}
    with pytest.raises(sc.UsageError, match="--exclude omits rows"):
        read_text(text, transpose=True, ignore="o3")


def test_every_input_names_its_sheet(seqclust):
    counts, metadata = (pd.read_table(DATA / name) for name in ("otu_counts.tsv", "metadata_unused_control_row.tsv"))
    with pd.ExcelWriter("book.xlsx") as writer:
        pd.DataFrame(np.ones((40, 9))).to_excel(writer, sheet_name="other")
        counts.to_excel(writer, sheet_name="counts", index=False)
        metadata.to_excel(writer, sheet_name="my sites", index=False)
    for method, option in (("cca", "--constraints"), ("lda", "--labels")):
        expected = seqclust(
            "ordinate", DATA / "otu_counts.tsv", "--method", method, option, DATA / "metadata_q2_types_row.tsv"
        )
        assert (
            seqclust("ordinate", "book.xlsx#counts", "--method", method, option, "book.xlsx#my sites").stdout
            == expected.stdout
        )
    assert "there is no sheet 'none'" in seqclust("ordinate", "book.xlsx#none", code=2).stderr


def test_npy_array_is_a_table(tmp_path, rng):
    np.save(path := tmp_path / "embeddings.npy", values := rng.normal(size=(7, 3)).astype(np.float32))
    assert sc.dissimilarity(path).condensed == pytest.approx(pdist(values))
    assert np.array_equal(sc.read_table(path, transpose=True), values.T)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(sc.DataError, match="truncated"):
        sc.read_table(path)
    for array in (np.zeros((2, 2, 2)), np.array([[{}]])):
        np.save(path, array)
        with pytest.raises(sc.DataError, match=r"2 dimensions|Object arrays"):
            sc.read_table(path)
