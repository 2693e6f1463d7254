"""Detection of formats, and the option that overrides it."""

import subprocess
import sys
from pathlib import Path

import pytest

import seqclust as sc
from seqclust.io.registry import FORMATS

DATA = Path(__file__).parent / "data"
DATA_AND_TREE = (
    "#NEXUS\nbegin data;\ndimensions ntax=2 nchar=8;\nformat datatype=dna;\nmatrix\na ACGTACGT\nb ACGTACGA\n;\nend;\n"
    "begin trees;\ntree t = (a:7,b:8);\nend;\n"
)


@pytest.mark.parametrize("format", FORMATS.values(), ids=list(FORMATS))
def test_registered_functions_and_overrides_exist(format):
    assert all(
        callable(format._import_function(name)) for name in (format.signature, format.reader, format.writer) if name
    )
    assert set(format.overrides) <= FORMATS.keys() - {format.name}


def test_two_signatures_are_an_error_whose_suggested_option_works(seqclust):
    message = seqclust("tree", "-", stdin=DATA_AND_TREE, code=1).stderr
    assert "--input-format nexus or --input-format nexus-tree" in message
    assert seqclust("tree", "-", "--input-format", "nexus-tree", stdin=DATA_AND_TREE).stdout == "(a:7.0,b:8.0);\n"
    assert seqclust("matrix", "-", "--input-format", "nexus", stdin=DATA_AND_TREE).stdout.startswith("\ta\tb\n")


def test_no_signature_is_an_error(seqclust):
    assert "not recognised" in seqclust("tree", "-", stdin="ACGT\nACGA\n", code=1).stderr


def test_input_format_is_validated():
    with pytest.raises(sc.UsageError, match="input-format"):
        sc.cluster(sc.example_path("iris"), input_format="sheet")
    with pytest.raises(sc.UsageError, match="input-format does not apply except to a file"):
        sc.cluster(["MKV", "MKL"], input_format="fasta")


def test_reading_sequences_imports_no_table_library():
    program = (
        "import sys, seqclust.io.registry; assert 'numpy' not in sys.modules\n"
        "import seqclust as sc, seqclust.pipeline.inputs as inputs; inputs.load_any(sc.example_path('proteins'))\n"
        "assert not {'pandas', 'pyarrow', 'h5py'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_mothur_list(seqclust):
    header, row = seqclust(
        "evaluate", DATA / "mothur_otus.list", "--labels", DATA / "taxonomy_labels.tsv"
    ).stdout.splitlines()
    scores = dict(zip(header.split("\t"), row.split("\t"), strict=True))
    assert (scores["clusters"], float(scores["ari"])) == ("3", 1)


def test_mothur_list_without_a_header_and_with_several_labels(tmp_path):
    (path := tmp_path / "otus.list").write_text("0.03\t2\tr1,r2\tr3\t\n")
    assert sc.read_clusters(path).members() == [["r1", "r2"], ["r3"]]
    path.write_text("label\tnumOtus\tOtu1\tOtu2\nunique\t2\ta\tb\n0.03\t1\ta,b\n")
    with pytest.raises(sc.DataError, match=r"2 rows of OTUs \(unique, 0.03\)"):
        sc.read_clusters(path)
