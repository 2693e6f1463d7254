"""Format variants of label files, cluster files and id lists."""

import re
from pathlib import Path

import pandas as pd
import pytest

import seqclust as sc
from seqclust.io.tables.labels import resolve_labels
from tests.helpers import generate_families, write_fasta

ROWS = "Müller,1\nb,1\nc,2\nd,2\ne,3\n"
VARIANTS = {
    "no header": ROWS,
    "the usual header": "id,cluster\n" + ROWS,
    "a header of other words": "Specimen tag,Habitat\n" + ROWS,
    "two header rows": "Details,Values\nstrain,habitat\n" + ROWS,
    "an empty column": "id,,family\n" + ROWS.replace(",", ",,"),
    "a row of units": "gene,family\n,-\n" + ROWS,
    "titles": "Run 3\nExported,2024\n\nID,Group\n" + ROWS,
    "reversed columns": "family;gene\n" + "".join(";".join(row.split(",")[::-1]) + "\n" for row in ROWS.split()),
    "R's row numbers": '"","name","kind"\n'
    + "".join(f'"{row_number}",{row}\n' for row_number, row in enumerate(ROWS.split(), 1)),
    "R's row names": '"x"\n'.replace('"x"', '"kind" "size"') + ROWS.replace(",", " ").replace("\n", " 9\n"),
    "pandas' floats": "id,cluster\n" + ROWS.replace("1\n", "1.0\n", 1),
    "no-break spaces": ROWS.replace(",1", ",north\N{NO-BREAK SPACE}bay", 1).replace(",1", ",north bay"),
}


@pytest.fixture
def run_evaluate(seqclust):
    Path("baseline").write_text("id\tcluster\n" + ROWS.replace(",", "\t"), encoding="utf-8")

    def invoke(text, *arguments, code=0):
        Path("input").write_text(text, encoding="utf-8")
        result = seqclust("evaluate", *arguments, code=code)
        return result.stderr if code else dict(zip(*map(str.split, result.stdout.splitlines()), strict=True))

    return invoke


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("clusters", "labels"), [("input", "baseline"), ("baseline", "input")])
def test_label_file_variant_matches_the_baseline(run_evaluate, variant, clusters, labels):
    actual = run_evaluate(VARIANTS[variant], clusters, "--labels", labels)
    assert [actual[name] for name in ("items", "clusters", "labelled", "ari")] == ["5", "3", "5", "1"]


def test_labels_may_be_partial_unnamed_or_in_a_selected_column(run_evaluate):
    with_labels = "baseline", "--labels", "input"
    assert run_evaluate("c,d:X;g:Y\nb,n/a\nMu\N{COMBINING DIAERESIS}ller,x\nz,x\n", *with_labels)["labelled"] == "2"
    assert run_evaluate("kind\nx\nx\ny\ny\nz\n", *with_labels)["ari"] == "1"
    assert run_evaluate("who,size,kind\n" + ROWS.replace(",", ",9,"), *with_labels, "--label", "Kind")["ari"] == "1"
    assert "no id has a label" in run_evaluate("x,1\ny,2\n", *with_labels, code=1)


def test_first_item_is_not_detected_as_header(run_evaluate):
    assert run_evaluate("alpha,north\nbeta,south\ngamma,south\n", "input")["items"] == "3"
    assert run_evaluate("p1,1\np2,1\nmy_id,2\np4,2\n", "input")["items"] == "4"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "Total,9\n", "the row 'Total' is a summary"),
        (ROWS + "b,2\n", "b is labelled both '1' and '2'"),
        (ROWS + ",2\n", "a row with the label '2' has no id"),
        ("id,cluster\n", "no item has a cluster"),
        ("a\nb\n", "this needs two columns"),
        (">Cluster 0\n0\t9aa, >a... *\n1\t9a", "line 3 is neither a cluster nor a member"),
    ],
)
def test_invalid_cluster_file_is_an_error(run_evaluate, text, message):
    assert f"error: input: {message}" in run_evaluate(text, "input", code=1)


@pytest.mark.parametrize("format", ["clstr", "uc", "mmseqs"])
def test_external_cluster_formats_are_read_and_extended(seqclust, rng, tmp_path, format):
    write_fasta(tmp_path / "in.fa", generate_families(rng, 3, 4, 90, 0.03))
    command = "cluster", "in.fa", "--identity", 0.8
    seqclust(*command, "--format", format, "-o", "external")
    seqclust(*command, "-o", "native")
    assert seqclust("evaluate", "native", "external").stdout.splitlines()[1].split("\t")[-2:] == ["1", "1"]
    native_text, extended_text = Path("native").read_text(), seqclust(*command, "--existing", "external").stdout
    assert sorted(row.split("\t")[:3:2] for row in extended_text.splitlines()) == sorted(
        row.split("\t")[:3:2] for row in native_text.splitlines()
    )


@pytest.mark.parametrize("text", ["b,1\n", "# first\r\n>b,1 a header\r\n", 'id;note\n"b,1";type\n;\n', "b,1,good\n"])
def test_id_list_variants_are_read(seqclust, text):
    Path("first").write_bytes(text.encode())
    fasta = ">b\nMKTAYIAKQRQISFVKSHFS\n>b,1\nMKTAYIAKQRQISFVKSHF\n"
    assert "b\t0\tb,1\t" in seqclust("cluster", "-", "--identity", 0.9, "--priority", "first", stdin=fasta).stdout


def test_uc_file_may_start_with_a_no_hit_record(seqclust):
    hits = "".join(f"H\t0\t180\t100.0\t+\t0\t0\t=\t{name}\tA\n" for name in "ab")
    Path("search.uc").write_text("N\t*\t*\t*\t.\t*\t*\t*\tlone\t*\n" + hits)  # from vsearch --usearch_global
    assert sc.read_clusters("search.uc").labels.tolist() == [-1, 0, 0]


def test_a_series_is_matched_by_its_index():
    assert resolve_labels([*"abc"], pd.Series([*"xyw"], [*"cbz"])) == [None, "y", "x"]
    assert resolve_labels([*"012"], pd.Series([*"xyw"], [2, 0, 1])) == [*"ywx"]


@pytest.mark.parametrize("container", ["series", "mapping", "file"])
@pytest.mark.parametrize(
    ("ids", "keys"), [("abc", [7, 8, 9]), ("abc", [*"pqr"]), ("123", [101, 102, 103]), ("123", [2, 0, 1])]
)
def test_mismatched_label_ids_are_an_error(tmp_path, container, ids, keys):
    (series := pd.Series([*"xyw"], keys, name="kind")).to_csv(tmp_path / "y.csv")
    labels = {"series": series, "mapping": series.to_dict(), "file": tmp_path / "y.csv"}[container]
    with pytest.raises(sc.DataError) as error:
        resolve_labels([*ids], labels)
    tokens = set(re.findall(r"\w+", str(error.value)))
    assert tokens & set(ids)
    assert tokens & set(map(str, keys)) - set(ids)


def test_constraints_are_matched_by_index_or_rejected(rng):
    table, constraints = (pd.DataFrame(rng.normal(size=(8, 2)), columns=[*names]) for names in ("ab", "xy"))
    expected = sc.rda(table, constraints, permutations=0).eigenvalues
    assert sc.rda(table, constraints[::-1], permutations=0).eigenvalues == pytest.approx(expected)
    assert sc.rda(table[::-1], constraints, permutations=0).eigenvalues == pytest.approx(expected)
    with pytest.raises(sc.DataError, match=r"no row for 0, .*their ids are s"):
        sc.rda(table, constraints.set_axis([*"stuvwxyz"]))


def test_series_is_matched_to_an_array_by_position(rng):
    labels = pd.Series([*"xxxyyy"], [5, 3, 1, 0, 2, 4])
    assert sc.cross_validate(rng.normal(size=(6, 2)), labels, folds=3).known.tolist() == [*"xxxyyy"]


def test_series_without_ids_labels_numbered_rows():
    assert resolve_labels(["1", "2", "3"], pd.Series([*"xyw"])) == [*"xyw"]


@pytest.mark.parametrize("ids", ["012", "123"])
def test_pandas_row_numbers_are_not_ids(tmp_path, ids):
    pd.Series([*"xyw"], name="kind").to_csv(tmp_path / "y.csv")
    assert resolve_labels([*ids], tmp_path / "y.csv") == [*"xyw"]


def test_r_row_numbers_are_ids_without_an_id_column(tmp_path):
    (tmp_path / "k.csv").write_text('"","length","cluster"\n"1",4.6,1\n"2",4.6,2\n"3",5,2\n')
    assert sc.read_clusters(tmp_path / "k.csv").members() == [["2", "3"], ["1"]]


def test_a_clstr_file_may_have_spaces_at_the_ends_of_lines(run_evaluate):
    assert run_evaluate(">Cluster 0 \n0\t9aa, >a... * \n1\t9aa, >b... at 99.00% \n", "input")["items"] == "2"
