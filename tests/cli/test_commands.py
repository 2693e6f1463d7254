import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

from seqclust.cli.main import cli
from seqclust.pipeline.runs.directory import RUN_FILES
from tests.helpers import write_fasta

GENES = ">a\nACGGTCATTGCAAGTCCGTAGGCT\n>b\nAGCCTACGGACTTGCAATGACCGT\n>c\nACGGTCATTGCATGTCCGTAGGCT\n>d\nTTTTTTTTTT\n"


@pytest.fixture
def genes(tmp_path):
    (tmp_path / "genes.fa").write_text(GENES)
    return "genes.fa"


@pytest.mark.parametrize("threads", [1, 2])
def test_command_outputs_match_expected_text(seqclust, genes, threads):
    options = "--measure", "identity", "--threads", threads
    assert seqclust("matrix", genes, *options).stdout.splitlines()[:2] == [
        "\ta\tb\tc\td",
        "a\t0.0\t0.0\t0.041666668\t1.0",
    ]
    assert seqclust("tree", genes, *options, "--method", "single").stdout.startswith("(d:0.5,((a:0.0,b:0.0):0.02083333")
    table = "id\tcluster\trepresentative\na\t0\ta\nb\t0\ta\nc\t0\ta\nd\t1\td\n"
    assert seqclust("cluster", genes, *options, "--threshold", 0.05).stdout == table
    assert (
        seqclust("cluster", "-", "-k", 2, "--method", "kmedoids", stdin=gzip.compress(GENES.encode())).stdout == table
    )


def test_align_prints_the_pairwise_alignment(seqclust, tmp_path):
    write_fasta(tmp_path / "q.fa", {"q": "TTACGGTCATTGCAAGTCCGTAGGCT"})
    write_fasta(tmp_path / "t.fa", {"t": "AGCCTACGGACGCAATGACCGTCCC"})
    assert seqclust("align", "q.fa", "t.fa").stdout.splitlines()[2:8] == [
        "Score 35, identity 22/24 (91.7%), coverage 92.3% of query and 88.0% of target, strand -",
        "CIGAR 11M2I11M",
        "",
        "Query    3 ACGGTCATTGCAAGTCCGTAGGCT 26",
        "           |||||||||||  |||||||||||",
        "Target  22 ACGGTCATTGC--GTCCGTAGGCT 1",
    ]
    row = seqclust("align", "q.fa", "t.fa", "--format", "tsv").stdout.splitlines()[1]
    assert row.split("\t") == ["q", "t", "35", "-", "0.9167", "0.9231", "0.8800", "3", "26", "1", "22", "11M2I11M"]


@pytest.mark.parametrize("name", ["proteins", "orchids"])
def test_run_on_the_bundled_data(seqclust, tmp_path, name):
    seqclust("example", name, "-o", "in.fa")
    assert "families" in seqclust("run", "in.fa", "-o", "out").stderr
    assert seqclust("run", "in.fa", "-o", "out", "--quiet").output == ""
    assert sorted(os.listdir("out")) == sorted(RUN_FILES)
    assert Path("out/clusters.tsv").read_text().count("\n") == 1 + Path("in.fa").read_text().count(">")


@pytest.mark.parametrize("command", cli.commands)
def test_help_has_examples(seqclust, command):
    assert f"seqclust {command} " in seqclust(command, "--help").stdout.partition("Examples:")[2]


def test_help_loads_no_numerical_library():
    script = "import sys, seqclust.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("tree missing.fa -o out", 2, "missing.fa: No such file"),
        ("run missing.fa -o out", 2, "missing.fa: No such file"),
        ("tree . -o out", 2, "Is a directory"),
        ("tree genes.fa -o genes.fa", 2, "it is an input"),
        ("tree genes.fa -o no/out", 2, "cannot write no/out"),
        ("run genes.fa -o genes.fa", 2, "not a directory"),
        ("tree genes.fa --method best -o out", 2, "'best' is not one of"),
        ("cluster genes.fa -k 2 --threshold 0.1 -o out", 2, "not both"),
        ("cluster genes.fa --method kmedoids --threshold 0.1 -o out", 2, "does not apply to kmedoids"),
        ("run genes.fa -k 4 -o out", 1, "4 clusters of 3 distinct items"),
        ("matrix genes.fa --gap-open -5 -o out", 2, "are costs"),
        ("matrix genes.fa --matrix BLOSUM62 -o out", 2, "not a nucleotide matrix: check alphabet"),
        ("matrix genes.fa --matrix BLOSUM63 -o out", 2, "BLOSUM62"),
        ("matrix genes.fa --alphabet protein --match 1 -o out", 2, "match does not apply to proteins"),
        ("matrix genes.fa --similarity -o out", 2, "similarity does not apply"),
    ],
)
def test_failures_print_one_line_and_write_no_file(seqclust, genes, arguments, code, message):
    assert message in seqclust(*arguments.split(), code=code).stderr
    assert os.listdir() == [genes]
    assert Path(genes).read_text() == GENES


def test_scoring_does_not_apply_to_a_saved_matrix(seqclust, genes):
    seqclust("matrix", genes, "-o", "m.npz")
    assert "measure does not apply" in seqclust("tree", "m.npz", "--measure", "identity", code=2).stderr
