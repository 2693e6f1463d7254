"""An output has the format that its extension denotes, or the command fails before it reads its input."""

import os
from pathlib import Path

import pytest

import seqclust as sc


@pytest.mark.parametrize(
    "command",
    [
        "align in -o aln.fasta",
        "align in -o aln.aln",
        "align in -o aln.xlsx",
        "align in --format text -o aln.csv",
        "cluster in --counts c.parquet",
        "cluster in --representatives r.fastq.gz",
        "cluster in -o c.json",
        "cluster in --format clstr -o c.tsv",
        "example iris -o iris.fasta",
        "example proteins -o proteins.csv",
        "matrix in -o m.nwk",
        "matrix in --format edges -o m.graphml",
        "matrix in --format phylip -o m.NPZ",
        "tree in -o tree.png",
        "tree in --format text -o tree.nwk",
        "search in -o hits.sam",
        "evaluate in -o scores.html",
        "ordinate in --summary s.tsv",
        "ordinate in --loadings l.xls",
        "classify in --label x --save model.pkl",
        "classify in --label x --held-out h.fasta",
        "split --audit in other --identity 0.9 -o leaks.json",
    ],
)
def test_command_rejects_another_formats_extension(seqclust, command):
    assert f"cannot write {command.split()[-1]}: its extension" in seqclust(*command.split(), code=2).stderr
    assert not os.listdir()


def test_python_writers_reject_another_formats_extension(tmp_path):
    matrix = sc.DissimilarityMatrix([1, 2, 3], "abc")
    tree = sc.upgma(matrix)
    writers = {sc.write_matrix: matrix, sc.write_tree: tree, sc.write_clusters: tree.cut(2), sc.write_edges: matrix}
    for write, result in [*writers.items(), (sc.write_fasta, {"a": "MKW"})]:
        with pytest.raises(sc.UsageError, match="biom format"):
            write(result, tmp_path / "out.biom")
    assert not os.listdir(tmp_path)


def test_counts_and_mmseqs_columns_follow_the_extension(seqclust):
    Path("in.fa").write_text(">a;size=2\nACGGTCATTGCAAGTCCGTA\n>b\nACGGTCATTGCAAGTCCGTA\n")
    seqclust("cluster", "in.fa", "--identity", 1, "--counts", "counts.xlsx", "--format", "mmseqs", "-o", "pairs.csv")
    counts = sc.read_table("counts.xlsx")
    assert (counts.ids, counts.values.tolist()) == (("a",), [[3]])
    assert Path("pairs.csv").read_text() == "a,a\na,b\n"
