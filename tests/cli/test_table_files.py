"""Format variants of table and matrix files."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from scipy.spatial.distance import pdist, squareform

TABLE = "id,length,width,kind\n007,1.5,2,x\nb,3,4.25,x\nc,5,-6,y\n"
DISTANCES = squareform(pdist([[1.5, 2], [3, 4.25], [5, -6]]))
TABLES = {
    "commas": TABLE,
    "tabs, CRLF, byte-order mark": "\ufeff" + TABLE.replace(",", "\t").replace("\n", "\r\n"),
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "aligned columns": TABLE.replace(",", "   "),
    "R's short header": TABLE[3:].replace(",", " "),
    "R's empty corner": '""' + TABLE[2:],
    "titles": "Shells of 2020,,,\nby A. Person\n,,,\n" + TABLE,
    "title above aligned columns": "Shells we found\n" + TABLE.replace(",", " "),
    "empty rows and columns": "".join(f",{line.replace(',', ',,', 1)},\n,,,\n" for line in TABLE.splitlines()),
    "padded cells": TABLE.replace(",", " , ").replace("-", "\N{MINUS SIGN}"),
    "a header in capitals": TABLE[:20].upper() + TABLE[20:],
    "no-break spaces": TABLE.replace(",1.5", ",\N{NO-BREAK SPACE}1.5"),
    "a line break in the first cell": TABLE.replace("id", '"Sample\nID"', 1),
    "NumPy's header": "# measured in 2020 by me\n# " + TABLE.replace(",", " "),
    "a stray quote": TABLE.replace(",x", ',"x', 1),
    "semicolons in a column": TABLE.replace(",x", ",Bacteria;Bacillota;7").replace(",y", ",Archaea;Other;9"),
    "the same, quoted": TABLE.replace(",x", ',"a;b"').replace(",y", ',"a;c"'),
    "a line break in a cell": TABLE.replace(",y", ',"y\nz"'),
}
MATRIX = "id\ta\tb\tc\na\t0\t1.5\t2\nb\t1.5\t0\t3\nc\t2\t3\t0\n"
MATRICES = {
    "tabs": MATRIX,
    "empty corner": MATRIX[2:],
    "commas, CRLF, byte-order mark": "\ufeff" + MATRIX.replace("\t", ",").replace("\n", "\r\n"),
    "decimal commas": MATRIX.replace("\t", ";").replace(".", ","),
    "aligned columns": MATRIX.replace("\t", "   "),
    "R write.table": '"a" "b" "c"\n"a" 0 1.5 2\n"b" 1.5 0 3\n"c" 2 3 0\n',
    "R write.csv": '"","a","b","c"\n"a",0,1.5,2\n"b",1.5,0,3\n"c",2,3,0\n',
    "title and empty cells": "Distances, 2020\t\t\t\n\t\t\t\n" + MATRIX.replace("\n", "\t\n"),
    "a header in capitals": MATRIX[:8].upper() + MATRIX[8:],
    "phylip": "   3\na    0 1.5 2\nb    1.5 0 3\nc    2 3 0\n",
    "wrapped phylip": "3\na 0 1.5\n  2\nb 1.5 0\n  3\nc 2 3\n  0\n",
    "lower phylip": "3\na\nb 1.5\nc 2 3\n",
}


def parse_output_matrix(result):
    ids, *rows = (line.split("\t")[1:] for line in result.stdout.splitlines())
    return ids, np.array(rows, float)


@pytest.mark.parametrize("variant", TABLES)
def test_table_variant_matches_the_baseline(seqclust, variant):
    result = seqclust("matrix", "-", stdin=TABLES[variant].encode())
    assert parse_output_matrix(result) == (["007", "b", "c"], pytest.approx(DISTANCES))
    assert re.search("measurements: length, width; ids: .*; not measured: kind", result.stderr.lower())


def test_table_ids_with_header_prefix_are_not_detected_as_fasta(seqclust):
    assert parse_output_matrix(seqclust("matrix", "-", stdin="gene,length\n>a,1\n>b,3\n"))[0] == [">a", ">b"]


def test_a_workbook_and_a_table_without_a_header(seqclust):
    Path("table.csv").write_text(TABLE)
    pd.read_csv("table.csv", dtype={"id": str}).to_excel("book.xlsx", index=False, startrow=2, startcol=1)
    expected = seqclust("matrix", "table.csv").stdout
    assert seqclust("matrix", "book.xlsx").stdout == expected
    assert seqclust("matrix", "-", stdin=Path("book.xlsx").read_bytes()).stdout == expected
    assert seqclust("matrix", "-", stdin=TABLE.partition("\n")[2]).stdout == expected


def test_a_hidden_sheet_and_an_empty_column(seqclust):
    with xlsxwriter.Workbook("book.xlsx") as workbook:
        for row, cells in enumerate([["id", "a", "ratio"], ["x", 1], ["y", 4]]):
            (workbook.worksheets() or [workbook.add_worksheet()])[0].write_row(row, 0, cells)
        (hidden := workbook.add_worksheet()).write_column("A1", range(20))
        hidden.hide()
    result = seqclust("matrix", "book.xlsx")
    assert parse_output_matrix(result)[1].tolist() == [[0, 3], [3, 0]]
    assert "omitting the empty column ratio" in result.stderr


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,p,q,r\nx,TRUE,FALSE,TRUE\ny,FALSE,FALSE,TRUE\n", []),
        ("id,p,q,r,Total\nx,1,0,1,2\ny,0,0,1,1\n", []),
        ("OTU,x,y,taxonomy\np,1,0,A;B\nq,0,0,A;C\nr,1,1,A;D\n", ["--transpose"]),
    ],
)
def test_presence_absence_tables(seqclust, text, options):
    result = seqclust("matrix", "-", *options, stdin=text)
    assert (parse_output_matrix(result)[0], parse_output_matrix(result)[1][0, 1]) == (["x", "y"], 1)
    assert ("items: x, y;" if options else "measurements: p, q, r;") in result.stderr


def test_counters_ids_and_labels_are_not_measured(seqclust):
    text = "obs,Sample ID,mass,Class\n" + "".join(f"{n},{100 + 7 * n},{n * n},{n % 2}\n" for n in (3, 1, 2, 5, 4))
    assert "pass --ignore Class," in seqclust("matrix", "-", stdin=text, code=1).stderr
    result = seqclust("matrix", "-", "--ignore", "Class", stdin=text)
    assert "measurements: mass; ids: Sample ID; not measured: obs" in result.stderr
    assert parse_output_matrix(result)[1][0].tolist() == [0, 8, 5, 16, 7]
    assert "measurements: obs, Class" in seqclust("matrix", "-", "--use", "OBS,4", stdin=text).stderr


def test_constant_and_dependent_columns(seqclust, rng):
    frame = pd.DataFrame(rng.normal(size=(30, 2)) + np.repeat([[0], [9]], 15, axis=0), columns=["x", "y"])
    frame = frame.assign(kind=np.repeat(["a", "b"], 15))
    frame.to_csv("plain.csv", index=False)
    frame.assign(same=4.5).to_csv("constant.csv", index=False)
    frame.assign(same=4.5, both=frame.x + frame.y).to_csv("singular.csv", index=False)
    baseline, constant = (seqclust("matrix", name, "--standardize") for name in ("plain.csv", "constant.csv"))
    assert baseline.stdout == constant.stdout
    assert seqclust("classify", "singular.csv", "--label", "kind").stdout == "known\ta\tb\na\t15\t0\nb\t0\t15\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("4.25", "4.2S"), "row 3 .b., column width: '4.2S' is not a number"),
        (TABLE.replace("4.25", "NA"), "row 3 .b., column width: the value is missing"),
        (TABLE.replace("4.25", ""), "row 3 .b., column width: the value is missing"),
        (TABLE.replace("4.25", "inf"), "row 3 .b., column width: the value is infinite"),
        (TABLE.replace("\nc,", "\nb,"), "'b' is used more than once"),
        (TABLE.replace("width", "length"), "more than one column"),
        (TABLE + "d,1,2,x,9\n", r"row 5 has 5 cells"),
        (TABLE + "Total,9.5,0.25\n", "summary"),
        ('id,a\nx,"1,234"\ny,12\n', "decimals or thousands"),
        ("id,a,b\nx,1 mm,2\ny,3 mm,4\n", "'1 mm' is not a number"),
        ("a,b,kind\nmm,g,\n1,2,x\n3,4,y\n", "column a: 'mm' is not a number"),
        ("id,a,b\n", "no rows"),
        ("a,b,kind\n" + "".join(f"{n * n},2.5,x\n" for n in range(8)) + "\n140,20,\n", "row 11 is a summary"),
        *(
            (f"Variety,{first_row}\n" + "".join(f"v{n},.3,.1,.{n},.2,.9\n" for n in range(5)), "--header, --no-header")
            for first_row in ("0,0.5,1,2,4", "1042,1007,1133,1090,1021", "408.5,406.5,404.5,402.5,400.5")
        ),
        (TABLE + "Mean,3,0\nSD,2,5\n", "row 5 .Mean., row 6 .SD. are summaries.*--exclude Mean,SD"),
        ("id,a,b\nx,<0.1,1\ny,<0.1,2\nz,0.4,3\n", "row 2 .x., column a: '<0.1' is not a number"),
        ("id;a;b\nx;1.234;1,5\ny;2.345;2,5\n", "column a: .*could mark decimals or thousands"),
        ("mass\n1,5\n2,5\n3\n", "decimals or columns"),
        ("ACGTACGT\nACGTACCC\n", "neither sequences"),
        ("id,a,b\nb,1,0\na,0,1\n", "different orders"),
        ("some words\nand more\n", "neither sequences"),
    ],
)
def test_invalid_table_error_reports_path_and_cause(seqclust, text, message):
    assert re.search(f"error: stdin: .*{message}", seqclust("matrix", "-", stdin=text, code=1).stderr)


@pytest.mark.parametrize("variant", MATRICES)
def test_matrix_variant_matches_the_baseline(seqclust, variant):
    ids, values = parse_output_matrix(seqclust("matrix", "-", stdin=MATRICES[variant].encode()))
    assert (ids, squareform(values).tolist()) == (["a", "b", "c"], [1.5, 2, 3])


def test_similarities_with_r_mangled_column_names(seqclust):
    text = '"","X1.a","b.2"\n"1-a",100,75\n"b 2",75,100\n'
    assert "--similarity" in seqclust("matrix", "-", stdin=text, code=1).stderr
    ids, values = parse_output_matrix(seqclust("matrix", "-", "--similarity", stdin=text))
    assert (ids, values[0, 1]) == (["1-a", "b 2"], 0.25)


def test_clustal_identity_matrix_is_read(seqclust):
    text = "#\n#  Percent Identity\n\n  1: a  100  50  25\n  2: b  50  100  0\n  3: c  25  0  100\n"
    assert "--similarity" in seqclust("matrix", "-", stdin=text, code=1).stderr
    ids, values = parse_output_matrix(seqclust("matrix", "-", "--similarity", stdin=text))
    assert (ids, squareform(values).tolist()) == (["a", "b", "c"], [0.5, 0.75, 1])


def test_symmetry_check_tolerates_rounding(seqclust):
    rounded = seqclust("matrix", "-", stdin=MATRIX.replace("c\t2", "c\t2.00001"))
    assert parse_output_matrix(rounded)[1][0] == pytest.approx([0, 1.5, 2], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATRIX.replace("b\t1.5", "b\tNA"), "row b, column a: the value is missing"),
        (MATRIX.replace("b\t1.5", "b\tlow"), "row b, column a: 'low' is not a number"),
        (MATRIX.replace("\t0\t3", "\t\t3"), "row b, column b: the value is missing"),
        (MATRIX.replace("c\t2\t3\t0\n", ""), "no row c"),
        (MATRIX.replace("\t3\t0", "\t3"), "row c has 2 values for 3 columns"),
        (MATRIX.replace("c\t2", "c\t2.5"), "not symmetric: row a, column c"),
        (MATRIX.replace("1.5", "-1.5"), "row a, column b"),
        (MATRIX.replace("\t0\t3", "\t1\t3"), "row b, column b.*similarit"),
        (MATRIX.replace("1.5", "1_5"), "'1_5' is not a number"),
        (MATRIX + "Total\t3.5\t4.5\t5\n", "the row 'Total' is one too many"),
        ("id,a,b,c\na,0\nb,1,0\nc,2,3,0\n", "row a has 1 values for 3 columns.*triangle"),
        (",a,b,c\na,,,\nb,1,,\nc,2,3,\n", "row a, column a: the value is missing"),
        ("a\nb,1\nc,2,3\n", "row a, column a: the value is missing"),
        ("3\na 0 1 2\nb 1 0 3\n", "incomplete"),
    ],
)
def test_invalid_matrix_error_reports_the_cell(seqclust, text, message):
    assert re.search(f"error: stdin: .*{message}", seqclust("tree", "-", stdin=text, code=1).stderr)


@pytest.mark.parametrize("layout", ["# mine\n   {}\n", ",{}\n", "base;{}\r\n"])
def test_a_substitution_matrix_from_a_file(seqclust, layout):
    delimiter = next((delimiter for delimiter in ",;" if delimiter in layout), "  ")
    rows = [delimiter.join([base, *("7" if base == other else "-9" for other in "ACGT")]) for base in "ACGT"]
    Path("scores").write_text(layout.format(delimiter.join("ACGT")) + "\n".join(rows))
    command, genes = ("align", "-", "--matrix", "scores", "--format", "tsv"), ">a\nAACCGGTCA\n>b\nAACCGGTCA\n"
    assert seqclust(*command, stdin=genes).stdout.splitlines()[1].startswith("a\tb\t63\t")
    Path("scores").write_text(layout.format(delimiter.join("ACGT")) + "\n".join(rows)[:-3])
    assert "scores: " in seqclust(*command, stdin=genes, code=1).stderr


def test_sheet_with_maximum_extent_is_rejected(seqclust):
    with xlsxwriter.Workbook("maximum_extent.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", [1, 2, 4])
        sheet.write("XFD1048576", 1)
    assert "limit" in seqclust("ordinate", "maximum_extent.xlsx", code=1).stderr
