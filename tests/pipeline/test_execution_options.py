"""Every job without an alignment stage rejects `scheduler` and `work_folder`."""

from pathlib import Path

import pytest

import seqclust as sc
from tests.helpers import generate_families, write_fasta


@pytest.fixture
def input_files(seqclust, rng):
    write_fasta(Path("in.fa"), generate_families(rng, 3, 4, 80))
    seqclust("run", "in.fa", "-o", "out")


@pytest.mark.usefixtures("input_files")
@pytest.mark.parametrize(
    "command",
    [
        "matrix in.fa --kmer 2",
        "matrix in.fa --metric manhattan",
        "tree in.fa --kmer 2",
        "tree out/tree.nwk --midpoint",
        "cluster out/matrix.npz",
        "cluster in.fa --method kmeans -k 2",
        "cluster in.fa --kmer 2 --plot tree.svg",
        "run in.fa --kmer 2",
        "ordinate in.fa --kmer 2",
        "ordinate in.fa --method pca",
        "evaluate out/clusters.tsv",
        "evaluate out/clusters.tsv --data in.fa --kmer 2",
    ],
)
def test_a_job_without_alignment_rejects_a_work_folder(seqclust, command):
    error = seqclust(*command.split(), "-o", "result", "--work-folder", "work", code=2).stderr
    assert "work-folder does not apply" in error
    assert not Path("result").exists()


@pytest.mark.usefixtures("input_files")
@pytest.mark.parametrize(
    "command",
    [
        "matrix in.fa --plot heatmap.svg",
        "run in.fa --cluster-method kmeans -k 2",
        "ordinate in.fa",
        "evaluate out/clusters.tsv --data in.fa --stability --rounds 1",
    ],
)
def test_steps_after_the_alignment_accept_a_work_folder(seqclust, command):
    seqclust(*command.split(), "-o", "result", "--work-folder", "work")
    assert Path("result").exists()


def test_a_matrix_in_memory_rejects_a_work_folder(tmp_path):
    with pytest.raises(sc.UsageError, match="work-folder does not apply"):
        sc.cluster(sc.DissimilarityMatrix([1, 2, 3]), k=2, work_folder=tmp_path)
