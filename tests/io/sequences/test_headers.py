"""Ids, abundances and samples in the headers and file names that other tools write."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

import seqclust as sc
from tests.helpers import BASES, generate_sequence

DATA = Path(__file__).parents[1] / "data"
SWARM = DATA / "swarm_underscore_abundance.fasta"


def read_headers(path):
    return [line[1:] for line in Path(path).read_text().splitlines() if line.startswith(">")]


def test_swarm_abundances(seqclust):
    command = "cluster", SWARM, "--identity", 0.97, "--sizes", "--representatives", "otus.fa"
    assert "--input-format swarm" in seqclust(*command).stderr
    assert "--input-format" not in seqclust(*command, "--input-format", "swarm").stderr
    assert read_headers("otus.fa") == ["0ead6062c96aeff9;size=994", "09115f9fd5e39ef6;size=312"]


@pytest.mark.parametrize(
    "command", [["align"], ["search"], ["split", "--identity", 0.9, "--test-size", 0.33, "-o", "sets"]]
)
def test_commands_on_sequences_take_input_format(seqclust, command):
    output = seqclust(*command, SWARM, "--input-format", "swarm").stdout or Path("sets/split.tsv").read_text()
    assert "0ead6062c96aeff9" in output
    assert "_950" not in output


def test_serial_ids_are_not_reported_as_abundances(seqclust):
    records = "".join(f">read_{index}\nACGTACGTAC\n" for index in range(1, 9))
    assert "swarm" not in seqclust("cluster", "-", "--identity", 0.97, stdin=records).stderr


@pytest.mark.parametrize("items", [[0, 1, 2, 3], [1, 2], [2]])
def test_gisaid_headers_are_whole_in_any_subset(tmp_path, items):
    path = DATA / "gisaid_headers_with_spaces.fasta"
    sc.write_fasta(path, tmp_path / "subset.fa", items)
    expected = [read_headers(path)[item] for item in items]
    assert list(sc.read_sequences(tmp_path / "subset.fa").ids) == read_headers(tmp_path / "subset.fa") == expected


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (["a x", "a y", "b z"], ("a x", "a y", "b z")),
        (["A/Hong Kong/1/1968", "A/Texas/1/1977"], ("A/Hong Kong/1/1968", "A/Texas/1/1977")),
        (["Q9/12-100 alpha/beta fold", "MN1.3 isolate hCoV-19/Hong Kong/1/2020"], ("Q9/12-100", "MN1.3")),
    ],
)
def test_one_rule_names_every_record(tmp_path, headers, expected):
    (tmp_path / "in.fa").write_text("".join(f">{header}\nACGT\n" for header in headers))
    assert sc.read_sequences(tmp_path / "in.fa").ids == expected


@pytest.mark.parametrize("options", [[], ["--identity", 0.9]])
def test_file_column_when_files_share_an_id(seqclust, rng, options):
    for name in "ab":
        Path(f"{name}.faa").write_text(
            f">gene1\n{generate_sequence(rng, 80)}\n>{name}2\n{generate_sequence(rng, 80)}\n"
        )
    seqclust("cluster", "a.faa", "b.faa", *options, "-o", "clusters.tsv")
    assert pd.read_csv("clusters.tsv", sep="\t")["file"].tolist() == ["a.faa", "a.faa", "b.faa", "b.faa"]
    assert len(sc.read_clusters("clusters.tsv").ids) == 4


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        (["S1_S1_L001_R1_001", "S1_S1_L002_R1_001", "gut_b_S2_R1_001"], {"S1": 2, "gut_b": 1}),
        (["x_S1_L001_R1_001", "x_S2_L001_R1_001"], {"x_S1": 1, "x_S2": 1}),
        (["S1_S1_L001_R1_001"], {"S1": 1}),
        (["soil_S1", "soil_S2"], {"soil_S1": 1, "soil_S2": 1}),
    ],
)
def test_samples_from_illumina_file_names(seqclust, rng, stems, expected):
    read = generate_sequence(rng, 60, BASES)
    for index, stem in enumerate(stems):
        Path(f"{stem}.fastq.gz").write_bytes(gzip.compress(f"@r{index}\n{read}\n+\n{'I' * 60}\n".encode()))
    seqclust("cluster", *(f"{stem}.fastq.gz" for stem in stems), "--identity", 0.97, "--counts", "counts.tsv")
    assert pd.read_csv("counts.tsv", sep="\t", index_col=0).iloc[0].to_dict() == expected


def test_samples_come_from_ids_only_with_a_separator(seqclust, rng):
    gene = generate_sequence(rng, 60, BASES)
    Path("genes.fa").write_text("".join(f">contig_{i}_{j}\n{gene}\n" for i in (1, 2) for j in range(1, 13)))
    command = "cluster", "genes.fa", "--identity", 0.97, "--counts", "counts.tsv"
    assert "--sample-separator" in seqclust(*command).stderr
    assert Path("counts.tsv").read_text() == "id\tgenes\ncontig_1_1\t24\n"
    seqclust(*command, "--sample-separator", "_")
    assert Path("counts.tsv").read_text() == "id\tcontig_1\tcontig_2\ncontig_1_1\t12\t12\n"
    assert "contig_1_1 has no sample name" in seqclust(*command, "--sample-separator", ".", code=1).stderr


def test_stored_clusters_that_mix_first_words_and_whole_headers_still_match(seqclust, rng):
    Path("in.fa").write_text("".join(f">{header}\n{generate_sequence(rng, 60)}\n" for header in ("a x", "a y", "b z")))
    Path("stored.tsv").write_text("id\tcluster\trepresentative\nb\t0\tb\na x\t1\ta x\na y\t2\ta y\n")
    seqclust("evaluate", "stored.tsv", "--data", "in.fa")
    output = seqclust("cluster", "in.fa", "--identity", 0.9, "--existing", "stored.tsv").stdout
    assert {tuple(row.split("\t")[:2]) for row in output.splitlines()[1:]} == {("b", "0"), ("a x", "1"), ("a y", "2")}
