"""Output in the formats of external tools, compared with the output of those tools if they are installed."""

import gzip
import shutil
import subprocess
from pathlib import Path

import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from tests.helpers import BASES, generate_sequence, write_fasta


@pytest.fixture
def reads(rng, tmp_path):
    a, b = "AC" + generate_sequence(rng, 196, BASES) + "GT", generate_sequence(rng, 150, BASES)
    a = a[:98] + "ACGTC" + a[103:]
    records = {
        "gut_1;size=9": a,
        "gut_2;size=4": a[:100] + a[101:],
        "soil_1;size=2": reverse_complement(a[:50] + "ACGT".replace(a[50], "")[0] + a[51:190]),
        "soil_2;size=3": b,
    }
    write_fasta(tmp_path / "in.fa", records)
    return records


def run_external_tool(command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    subprocess.run(command.split(), check=True, capture_output=True)


def test_all_cluster_outputs_match_expected_text(seqclust, reads):
    output_options = (
        "--representatives",
        "representatives.fa",
        "--sizes",
        "--fasta-folder",
        "each",
        "--counts",
        "counts.tsv",
    )
    seqclust("cluster", "in.fa", "--identity", 0.97, "-o", "out.clstr", *output_options, "--sample-separator", "_")
    assert Path("out.clstr").read_text().splitlines() == [
        ">Cluster 0",
        "0\t200nt, >gut_1;size=9... *",
        "1\t199nt, >gut_2;size=4... at +/100.00%",
        "2\t190nt, >soil_1;size=2... at -/99.47%",
        ">Cluster 1",
        "0\t150nt, >soil_2;size=3... *",
    ]
    assert Path("representatives.fa").read_text().split()[::2] == [">gut_1;size=15", ">soil_2;size=3"]
    assert (
        Path("each/cluster_0.fasta").read_text() + Path("each/cluster_1.fasta").read_text() == Path("in.fa").read_text()
    )
    assert Path("counts.tsv").read_text() == "id\tgut\tsoil\ngut_1\t13\t2\nsoil_2\t0\t3\n"
    assert "earlier run" in seqclust("cluster", "in.fa", "--identity", 1, "--fasta-folder", "each", code=2).stderr


def test_counts_by_file_are_valid_ordinate_input(seqclust, reads, tmp_path):
    a, *_, b = reads.values()
    for sample, sizes in {"x.fa": (9, 1), "y.fasta": (5, 5), "z.fa": (2, 7)}.items():
        write_fasta(tmp_path / sample, {f"a;size={sizes[0]}": a, f"b;size={sizes[1]}": b})
    seqclust("cluster", "x.fa", "y.fasta", "z.fa", "--identity", 0.97, "--counts", "counts.tsv")
    assert sorted(" ".join(row.split("\t")[1:]) for row in Path("counts.tsv").read_text().splitlines()) == [
        "1 5 7",
        "9 5 2",
        "x y z",
    ]
    assert [
        row[0] for row in seqclust("ordinate", "counts.tsv", "--transpose", "--method", "ca").stdout.splitlines()[1:]
    ] == [*"xyz"]


def test_clstr_equals_cd_hit(seqclust, reads):
    run_external_tool("cd-hit-est -i in.fa -o external -c 0.97 -d 0")
    assert (
        seqclust("cluster", "in.fa", "--identity", 0.97, "--format", "clstr").stdout
        == Path("external.clstr").read_text()
    )


def test_uc_equals_vsearch(seqclust, reads, tmp_path):
    write_fasta(tmp_path / "in.fa", reads | {"part;size=1": reads["gut_1;size=9"][10:190]})
    run_external_tool("vsearch --cluster_size in.fa --id 0.97 --iddef 0 --strand both --sizein --uc external")
    actual = seqclust("cluster", "in.fa", "--identity", 0.97, "--format", "uc").stdout
    assert sorted(actual.splitlines()) == sorted(Path("external").read_text().splitlines())


def test_two_column_format_equals_mmseqs(seqclust, rng, tmp_path):
    protein = generate_sequence(rng, 200)
    write_fasta(tmp_path / "in.fa", {"part": protein[:190], "whole": protein, "other": generate_sequence(rng, 100)})
    actual = seqclust("cluster", "in.fa", "--identity", 0.9, "--format", "mmseqs").stdout
    assert actual == "whole\twhole\nwhole\tpart\nother\tother\n"
    run_external_tool("mmseqs easy-linclust in.fa external scratch --cov-mode 1 --threads 1")
    assert sorted(actual.splitlines()) == sorted(Path("external_cluster.tsv").read_text().splitlines())


@pytest.mark.parametrize(
    ("make_id", "separator", "expected"),
    [
        (lambda i: f"{'soil' if i else 'blank'}_{17 + 40 * i} M00967_43", "_", {"blank": 1, "soil": 59}),
        (lambda i: f"SRR{i % 2}.{i // 2 + 1}", ".", {"SRR0": 30, "SRR1": 30}),
        (lambda i: f"day_{i % 2}_{i:05}", "_", {"day_0": 30, "day_1": 30}),
    ],
)
def test_samples_in_ids(seqclust, tmp_path, make_id, separator, expected):
    write_fasta(tmp_path / "in.fa", dict.fromkeys(map(make_id, range(60)), "ACGTTGCAAC"))
    seqclust("cluster", "in.fa", "--identity", 1, "--counts", "counts.tsv", "--sample-separator", separator)
    names, counts = (row.split("\t")[1:] for row in Path("counts.tsv").read_text().splitlines())
    assert dict(zip(names, map(int, counts), strict=True)) == expected


@pytest.mark.parametrize("empty_content", [b"", gzip.compress(b"")], ids=["plain", "gzip"])
def test_an_empty_sample_has_a_column_of_zeros(tmp_path, caplog, empty_content):
    (tmp_path / "blank.fq").write_bytes(empty_content)
    paths = tmp_path / "blank.fq", write_fasta(tmp_path / "gut.fa", {"a;size=3": "ACGTTGCAAC"})
    reads = sc.read_sequences(paths, allow_empty=True)
    sc.ClusterOutputs(tmp_path / "c.tsv", counts=tmp_path / "t.tsv").write(sc.cluster_by_identity(reads, 1), reads)
    assert (tmp_path / "t.tsv").read_text() == "id\tblank\tgut\na\t0\t3\n"
    assert "blank.fq: the file is empty" in caplog.text
    with pytest.raises(sc.DataError, match="the file is empty"):
        sc.read_sequences(paths)


def test_one_id_joins_all_outputs(seqclust, rng, tmp_path):
    genes = [generate_sequence(rng, 200, BASES) for _ in range(3)]
    write_fasta(tmp_path / "gut.fa", {"U3;size=1": genes[0][2:], "U1;size=9": genes[0], "r 1:N:AA": genes[2]})
    write_fasta(tmp_path / "soil.fa", {"U1;size=7": genes[1], "U2;size=2": genes[0][1:], "r 1:N:CC": genes[2][1:]})
    outputs = "-o", "c.tsv", "--counts", "t.tsv", "--representatives", "r.fa", "--sizes", "--fasta-folder", "each"
    seqclust("cluster", "gut.fa", "soil.fa", "--identity", 0.97, *outputs)
    write_fasta(tmp_path / "known.fa", dict(zip("abc", genes, strict=True)))
    Path("taxonomy.tsv").write_text("a\tA\nb\tB\nc\tC\n")
    seqclust("classify", "known.fa", "--labels", "taxonomy.tsv", "--predict", "r.fa", "-o", "taxa.tsv")
    counts, clusters, taxa = sc.read_table("t.tsv"), sc.read_clusters("c.tsv"), sc.read_labels("taxa.tsv")
    assert dict(zip(map(taxa.get, counts.ids), counts.values.tolist(), strict=True)) == {
        "A": [10, 2],
        "B": [0, 7],
        "C": [1, 1],
    }
    assert ";size=" not in Path("t.tsv").read_text() + Path("c.tsv").read_text()
    for number, members in enumerate(clusters.members()):
        ids = sc.read_sequences(f"each/cluster_{number}.fasta").ids
        assert (ids[0], sorted(ids)) == (counts.ids[number], sorted(members))
