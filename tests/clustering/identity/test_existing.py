"""Existing clusters: members below the cut-off, abbreviated ids and the names of dereplicated reads."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import seqclust as sc
from seqclust.model.ids.matching import match_ids
from tests.helpers import BASES, generate_sequence, write_fasta


def substitute_residues(protein, count):
    """Change `count` residues, five apart, so that the identity is known."""
    residues = list(protein)
    for index in range(7, 7 + 5 * count, 5):
        residues[index] = "W" if residues[index] != "W" else "G"
    return "".join(residues)


def parse_representatives(table):
    return dict(row.split("\t")[:3:2] for row in table.splitlines()[1:])


def test_members_below_the_cutoff_are_reassigned_and_listed(seqclust, rng, tmp_path):
    first, second = generate_sequence(rng, 100), generate_sequence(rng, 100)
    records = {"a": first, "b": second, "near": substitute_residues(first, 10), "far": substitute_residues(first, 11)}
    write_fasta(tmp_path / "in.fa", records | {"misplaced": second[3:]})
    Path("old.tsv").write_text("a\ta\na\tnear\na\tfar\na\tmisplaced\nb\tb\n")
    result = seqclust("cluster", "in.fa", "--identity", 0.9, "--existing", "old.tsv")
    assert parse_representatives(result.stdout) == {"a": "a", "b": "b", "near": "a", "far": "far", "misplaced": "b"}
    assert "existing clusters: far, misplaced\n" in result.stderr


def test_a_raised_cutoff_applies_to_existing_members(seqclust, rng, tmp_path):
    protein = generate_sequence(rng, 101)
    write_fasta(tmp_path / "in.fa", {"a": protein, "b": substitute_residues(protein[:100], 15)})
    seqclust("cluster", "in.fa", "--identity", 0.8, "-o", "old.tsv", "--representatives", "old.fa")
    options = "--identity", 0.9, "--existing", "old.tsv"
    assert parse_representatives(seqclust("cluster", "in.fa", *options).stdout) == {"a": "a", "b": "b"}
    assert "must be in the input to be reassigned: b" in seqclust("cluster", "old.fa", *options, code=1).stderr


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("cd-hit -i in.fa -o old -c 0.9", "old.clstr"),
        ("mmseqs easy-linclust in.fa old scratch --min-seq-id 0.9 --threads 1", "old_cluster.tsv"),
    ],
)
def test_abbreviated_ids_are_matched(seqclust, rng, tmp_path, command, path):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    proteins = [generate_sequence(rng, 100) for _ in range(3)]
    prefixes = ["sp|P0000{}|", "tr|A0A00{}|", "gi|7{0}|ref|NP_{0}.1|", "gnl|db|x{}|", "ref|XP_{}.1|", "plain_{}_"]
    ids = [prefix.format(index) + "LONG_NAME_OF_A_PROTEIN" for index, prefix in enumerate(prefixes)]
    write_fasta(tmp_path / "in.fa", {f"{name} text": proteins[index % 3][index:] for index, name in enumerate(ids)})
    subprocess.run(command.split(), check=True, capture_output=True)
    assert not set(ids) <= set(sc.read_clusters(path).ids)
    seqclust("cluster", "in.fa", "--identity", 0.9, "--existing", path, "-o", "new.tsv")
    assert sorted(sc.read_clusters("new.tsv").members()) == sorted(ids[index::3] for index in range(3))
    Path("labels.tsv").write_text("".join(f"{name}\tfamily{index % 3}\n" for index, name in enumerate(ids)))
    table = seqclust("evaluate", path, "new.tsv", "--data", "in.fa", "--labels", "labels.tsv").stdout
    scores = dict(zip(*map(str.split, table.splitlines()[:2]), strict=True))
    assert (scores["labelled"], scores["ari"], scores["ari:new.tsv"]) == ("6", "1", "1")


@pytest.mark.parametrize(
    ("query_ids", "target_ids", "expected"),
    [
        (["P1", "P2"], ["sp|P1|A", "tr|P1|B", "sp|P2|C"], [-1, 2]),
        (["sp|P1|A"], ["tr|P1|B"], [-1]),
        (["x" * 19], ["x" * 19 + "a", "x" * 19 + "b"], [-1]),
        (["x" * 19, "y" * 25], ["x" * 20], [-1, -1]),
        (["x" * 18], ["x" * 20], [-1]),
        (["u;size=4", "v;size=1"], ["u", "u_2", "v"], [-1, 2]),
        (["Homo_sapiens"], ["Homo erectus", "Homo sapiens"], [1]),
    ],
)
def test_only_unique_abbreviations_match(query_ids, target_ids, expected):
    assert match_ids(query_ids, target_ids).tolist() == expected


def test_repeated_truncated_ids_are_an_error(tmp_path):
    (tmp_path / "old.clstr").write_text(f">Cluster 0\n0\t9aa, >{'x' * 19}... *\n1\t9aa, >{'x' * 19}... at 99.00%\n")
    with pytest.raises(sc.DataError, match="more than once: run CD-HIT with -d 0"):
        sc.read_clusters(tmp_path / "old.clstr")


def test_hierarchical_clstr_identity_is_recomputed(seqclust, rng, tmp_path):
    protein = generate_sequence(rng, 100)
    records = {"a": protein, "b": substitute_residues(protein, 15), "c": substitute_residues(protein, 17)}
    write_fasta(tmp_path / "in.fa", records)
    members = "0\t100aa, >a... *\n1\t100aa, >b... at 85.00%\n2\t100aa, >c... at 85.00%,98.00%\n"
    Path("old.clstr").write_text(">Cluster 0\n" + members)
    np.testing.assert_equal(sc.read_clusters("old.clstr").columns["identity"], [1, 0.85, np.nan])
    actual = sc.cluster_by_identity("in.fa", 0.8, existing="old.clstr")
    assert actual.columns["identity"] == pytest.approx([1, 0.85, 0.83])


@pytest.mark.parametrize("files", [("old.fa", "new.fa"), ("new.fa", "old.fa")])
def test_a_new_dereplicated_sample_may_reuse_names(seqclust, rng, tmp_path, files):
    genes = [generate_sequence(rng, 120, BASES) for _ in range(3)]
    write_fasta(tmp_path / "in.fa", {"U1;size=9": genes[0], "U2;size=5": genes[1], "U3;size=1": genes[0][2:]})
    seqclust("cluster", "in.fa", "--identity", 0.97, "-o", "old.tsv", "--representatives", "old.fa", "--sizes")
    sample = {"U1;size=7": genes[1][1:], "U2;size=6": genes[2], "U3;size=2": genes[2][1:], "U4;size=1": genes[0][1:]}
    write_fasta(tmp_path / "new.fa", sample)
    table = seqclust("cluster", *files, "--identity", 0.97, "--existing", "old.tsv", "--representatives", "r.fa").stdout
    expected = {"U1": "U1", "U2": "U2", "U3": "U1", "U1_2": "U2", "U2_2": "U2_2", "U3_2": "U2_2", "U4": "U1"}
    assert parse_representatives(table) == expected
    assert sc.read_sequences("r.fa").ids == ("U1", "U2", "U2_2")


def test_a_table_with_sizes_in_its_ids_is_extended(seqclust, rng, tmp_path):
    genes = [generate_sequence(rng, 120, BASES) for _ in range(2)]
    rows = "u;size=2\t0\tu;size=2\nu;size=3\t1\tu;size=3\nv;size=1\t0\tu;size=2\n"
    Path("old.tsv").write_text("id\tcluster\trepresentative\n" + rows)
    Path("old.fa").write_text(f">u;size=3\n{genes[0]}\n>u;size=3\n{genes[1]}\n")
    write_fasta(tmp_path / "new.fa", {"w": genes[0][1:]})
    actual = sc.cluster_by_identity(["old.fa", "new.fa"], 0.97, existing="old.tsv")
    assert dict(zip(actual.ids, actual.labels.tolist(), strict=True))["w"] == 0
    assert (actual.sizes.tolist(), sorted(actual.ids)) == ([3, 1], ["u", "u_2", "v", "w"])
