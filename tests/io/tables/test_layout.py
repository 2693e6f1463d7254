"""The layout options, the file's row numbers, and agreement with pandas on long files."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import seqclust as sc

LONG_ROW_COUNT = 150_000


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "table").write_bytes(text.encode(errors="surrogateescape"))
        return sc.read_table(tmp_path / "table", **options)

    return read


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id|a\nx|1.5\ny|2\n", {"delimiter": "|"}, [[1.5], [2]]),
        ("mass\n1,5\n2,5\n", {"delimiter": "tab"}, [[1.5], [2.5]]),
        ("id;a\nx;1,234\ny;2\n", {"decimal": "comma"}, [[1.234], [2]]),
        ("run,7\nplate,9\nid,a\nx,1.5\ny,2\n", {"skip_rows": 2}, [[1.5], [2]]),
        ("sep=|\nid|a\nx|1.5\ny|2\n", {}, [[1.5], [2]]),
        ("id,a\nM\udcfcller,1.5\n  ,\t\ny,2", {}, [[1.5], [2]]),
    ],
)
def test_layout_options(read_text, text, options, expected):
    assert read_text(text, **options).values.tolist() == expected


@pytest.mark.parametrize(("delimiter", "decimal"), [(",", "."), (";", ","), ("\t", ","), (" ", ".")])
def test_values_agree_with_the_frame_that_was_written(read_text, rng, delimiter, decimal):
    frame = pd.DataFrame(rng.normal(size=(3000, 3)), [f"{row:05}" for row in range(3000)], [*"abc"]).rename_axis("id")
    table = read_text(frame.to_csv(sep=delimiter, decimal=decimal))
    assert (list(table.ids), table.values) == (list(frame.index), pytest.approx(frame.values, rel=1e-15))


def test_header_longer_than_the_inspected_head(read_text, rng):
    frame = pd.DataFrame(rng.integers(9, size=(4, 6000)), [*"wxyz"]).add_prefix("a_long_feature_name_")
    table = read_text(frame.to_csv())
    assert (table.ids, table.columns) == (tuple(frame.index), tuple(frame.columns))
    assert np.array_equal(table, frame)


@pytest.mark.parametrize(
    ("last_rows", "message"),
    [
        ("z,1,oops\n", r"row {} \(z\), column b: 'oops' is not a number"),
        ("z,1\n", r"row {} \(z\), column b: the value is missing"),
        ("z,1,2,3\n", "row {} has 4 cells for 3 columns"),
        ('"z,1,2\n', "row {} has a quote that is not closed"),
        ('"x,1,2\ny,3,4\nz",5,6\n', "closed only in a later row"),
    ],
)
def test_error_at_the_end_of_a_long_file_has_its_row_number(read_text, last_rows, message):
    text = "Title\n\nid,a,b\n" + "".join(f"s{row},{row}.25,7\n" for row in range(LONG_ROW_COUNT)) + "\n" + last_rows
    with pytest.raises(sc.DataError, match=message.format(LONG_ROW_COUNT + 5)):
        read_text(text)


def test_reading_sequences_does_not_import_pandas():
    script = (
        "import sys, seqclust as sc; from seqclust.pipeline.inputs import load_input; "
        "sc.cluster, sc.run, sc.split, load_input('-'); assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=b">a\nMKWLE\n", check=True)
