import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from Bio.Seq import reverse_complement

import seqclust as sc
from seqclust.clustering.identity import assign
from tests.helpers import (
    AMINO_ACIDS,
    BASES,
    Oracle,
    generate_families,
    generate_sequence,
    mutate_sequence,
    shuffle_records,
    write_fasta,
)

CASES = [(AMINO_ACIDS, 0.9, 0.05), (AMINO_ACIDS, 0.5, 0.3), (BASES, 0.97, 0.02), (BASES, 0.85, 0.08)]


def generate_records(rng, symbols, rate):
    """Families whose pairs lie on both sides of the cut-off, with fragments, copies and both strands."""
    records = generate_families(rng, 8, 10, 300, rate, symbols)
    records |= {f"part of {name}": s[20:-30] for name, s in list(records.items())[::9]} | {"copy": records["f0m1"]}
    return {
        name: reverse_complement(s) if symbols == BASES and rng.random() < 0.3 else s for name, s in records.items()
    }


def get_rows_by_id(clustering):
    names = [clustering.ids[item] for item in clustering.representatives[clustering.labels]]
    return {
        row[0]: row[1:]
        for row in zip(clustering.ids, names, clustering.labels, *clustering.columns.values(), strict=True)
    }


@pytest.mark.parametrize(("symbols", "cutoff", "rate"), CASES)
def test_exact_is_the_greedy_rule_on_the_identity_matrix(rng, symbols, cutoff, rate):
    records = generate_records(rng, symbols, rate)
    names = sorted(records, key=lambda name: -len(records[name]))
    matrix, representatives, expected = sc.dissimilarity(records, measure="identity"), [], {}
    for name in names:
        nearest = min(representatives, key=lambda representative: matrix[name, representative], default=None)
        expected[name] = nearest if nearest and matrix[name, nearest] <= 1 - cutoff + 1e-7 else name
        representatives += [name] * (expected[name] == name)
    actual = get_rows_by_id(sc.cluster(records, identity=cutoff, priority=names, aligner="exact"))
    assert 8 < len(representatives) < 80
    assert {name: row[0] for name, row in actual.items()} == expected
    assert [row[2] for row in actual.values()] == pytest.approx(
        [1 - matrix[name, expected[name]] for name in actual], abs=1e-6
    )


@pytest.mark.parametrize("over", ["shorter", "longer", "alignment"])
@pytest.mark.parametrize(("symbols", "cutoff", "rate"), CASES)
def test_members_meet_the_cutoff_under_biopython_alignment(rng, symbols, cutoff, rate, over):
    records, oracle = generate_records(rng, symbols, rate), Oracle("nucleotide" if symbols == BASES else "protein")
    actual, exact = (
        sc.cluster_by_identity(records, cutoff, identity_over=over, aligner=name) for name in ("blast", "exact")
    )
    assert exact.k * 0.97 <= actual.k <= exact.k * 1.05 + 1
    for name, (representative, _, _, coverage, strand) in get_rows_by_id(actual).items():
        a, b = records[representative], reverse_complement(records[name]) if strand == "-" else records[name]
        alignment = oracle.aligner.align(a, b)[0]
        (a_start, b_start), (a_end, b_end) = alignment.coordinates[:, 0], alignment.coordinates[:, -1]
        flanks = [*zip(a[:a_start][::-1], b[:b_start][::-1], strict=False), *zip(a[a_end:], b[b_end:], strict=False)]
        identical, extended = alignment.counts().identities, sum(x == y for x, y in flanks)
        length = {"shorter": min(len(a), len(b)), "longer": max(len(a), len(b)), "alignment": alignment.length}[over]
        assert (identical + extended * (over != "alignment")) / length >= cutoff - 0.02
        assert coverage >= 0.8 * (over == "alignment")


@pytest.mark.parametrize(("symbols", "cutoff", "rate"), CASES)
def test_result_is_independent_of_input_order_threads_and_batches(rng, symbols, cutoff, rate, monkeypatch):
    records = generate_records(rng, symbols, rate)
    expected = get_rows_by_id(sc.cluster_by_identity(records, cutoff, aligner="blast", threads=1))
    monkeypatch.setattr(assign, "_INITIAL_BATCH_SIZE", 3)
    monkeypatch.setattr(assign, "_MIN_TILE_SIZE", 2)
    assert (
        get_rows_by_id(sc.cluster_by_identity(shuffle_records(rng, records), cutoff, aligner="blast", threads=3))
        == expected
    )


@pytest.mark.parametrize("aligner", ["exact", "blast"])
def test_abundant_reads_are_representatives_and_members_join_the_best_match(rng, aligner):
    a = generate_sequence(rng, 200, BASES)

    def substitute_bases(*positions):
        return "".join("ACGT"[("ACGT".index(base) + (position in positions)) % 4] for position, base in enumerate(a))

    reads = {
        "error": substitute_bases(20) + "A",
        "a;size=90": a,
        "b;size=50": substitute_bases(*range(30, 190, 20)),
        "between": substitute_bases(*range(30, 130, 20)),
    }
    actual = get_rows_by_id(sc.cluster_by_identity(reads, 0.97, aligner=aligner))
    assert [row[0] for row in actual.values()] == ["a;size=90", "a;size=90", "b;size=50", "b;size=50"]
    assert (
        get_rows_by_id(sc.cluster_by_identity(reads, 0.97, prefer="length", aligner=aligner))["a;size=90"][0] == "error"
    )


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("cutoff", [0, 0.2, 1])
def test_any_cutoff_and_only_related_pairs_count(rng, aligner, cutoff):
    protein = generate_sequence(rng, 400)
    records = [protein, protein[100:130], generate_sequence(rng, 30), "WCWHM", "X" * 50, "X" * 51]
    assert sc.cluster_by_identity(records, cutoff, aligner=aligner).sizes.tolist() == [2, 1, 1, 1, 1]


def test_rotated_genomes_cluster(rng):
    genome = generate_sequence(rng, 6000, BASES)
    records = [
        genome,
        mutate_sequence(rng, genome[2500:] + genome[:2500], 0.01, BASES),
        mutate_sequence(rng, genome, 0.1, BASES),
    ]
    assert sc.cluster_by_identity(records, 0.97, aligner="blast").labels.tolist() == [0, 0, 1]


@pytest.mark.parametrize("aligner", ["exact", "blast"])
@pytest.mark.parametrize("old_input", ["old.fa", "representatives.fa"])
def test_adding_keeps_the_existing_clusters(seqclust, rng, tmp_path, aligner, old_input):
    old = generate_families(rng, 3, 3, 200, 0.02)
    new = {"longer": old["f2m0"] + "MKVLAAGIVG", "duplicate": old["f1m1"], "unrelated": generate_sequence(rng, 500)}
    new |= {f"more{i}": mutate_sequence(rng, new["unrelated"], 0.02) for i in range(5)}
    run_cluster = cache(
        lambda *arguments: seqclust("cluster", "--identity", 0.85, "--aligner", aligner, *arguments).stdout
    )
    run_cluster(write_fasta(tmp_path / "old.fa", old), "-o", "old.tsv", "--representatives", "representatives.fa")
    before = Path("old.tsv").read_text().splitlines()
    after = run_cluster(old_input, write_fasta(tmp_path / "new.fa", new), "--existing", "old.tsv").splitlines()
    assert sorted(after[: len(before)]) == sorted(before)
    cluster_by_id = {row[0]: row[1] for row in map(str.split, after)}
    assert [cluster_by_id[name] for name in new] == [cluster_by_id["f2m0"], cluster_by_id["f1m1"], *"333333"]
    assert (
        "lacks representatives"
        in seqclust("cluster", "new.fa", "--identity", 0.85, "--existing", "old.tsv", code=1).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("--identity 90", 2, "a fraction from 0 to 1"),
        ("--identity 0.9 -k 2", 2, "k does not apply"),
        ("--identity 0.9 --method single", 2, "selects the greedy method"),
        ("--identity 0.9 --measure score", 2, "measure does not apply"),
        ("--method greedy", 2, "requires identity"),
        ("--coverage 0.5", 2, "only to greedy"),
        ("-o out.clstr", 2, "needs clustering by identity"),
        ("--identity 0.9 --representatives in.fa", 2, "it is an input"),
        ("--identity 0.9 --priority ids.txt", 1, "not in the input: z"),
    ],
)
def test_invalid_options_are_rejected(seqclust, tmp_path, arguments, code, message):
    write_fasta(tmp_path / "in.fa", {"a": "MKVLE", "b": "WEFHK"})
    (tmp_path / "ids.txt").write_text(">a first\nz\n")
    assert message in seqclust("cluster", "in.fa", *arguments.split(), code=code).stderr


def test_reference_reads_give_no_more_clusters_than_cd_hit(reference):
    actual = sc.cluster_by_identity(reference / "rrna/v4_reads.fa.gz", 0.97)
    assert actual.k <= 3637
    assert np.min(actual.columns["identity"]) >= 0.97


def test_an_abundant_primer_does_not_merge_the_genes_that_contain_it(rng):
    primer = generate_sequence(rng, 19, BASES)
    genes = [generate_sequence(rng, 100, BASES) + primer + generate_sequence(rng, 200, BASES) for _ in range(10)]
    assert sc.cluster_by_identity([primer, primer, *genes], 0.97).k == 10


@pytest.mark.parametrize(
    ("symbols", "length", "cutoff"), [(AMINO_ACIDS, 8, 0.6), (AMINO_ACIDS, 15, 1), (BASES, 21, 0.97)]
)
def test_short_fragments_join_their_source(rng, symbols, length, cutoff):
    sources = [generate_sequence(rng, 300, symbols) for _ in range(30)]
    assert sc.cluster_by_identity(sources + [s[101 : 101 + length] for s in sources], cutoff, aligner="blast").k == 30


def test_existing_clusters_and_ids(seqclust, rng, tmp_path):
    protein, unrelated = generate_sequence(rng, 100), generate_sequence(rng, 90)
    write_fasta(tmp_path / "old.fa", {"s1": protein, "s2": protein[5:]})
    seqclust(
        "cluster", "old.fa", "--identity", 0.9, "-o", "old.tsv", "--representatives", "representatives.fa", "--sizes"
    )
    add_command = "cluster", "representatives.fa", "new.fa", "--identity", 0.9, "--existing", "old.tsv"
    write_fasta(tmp_path / "new.fa", {"s3": protein[9:]})
    assert [row.split()[:3] for row in seqclust(*add_command).stdout.splitlines()[1:]] == [
        [name, "0", "s1"] for name in ("s2", "s1", "s3")
    ]
    write_fasta(tmp_path / "new.fa", {"s2": unrelated})
    assert "in their existing clusters: s2" in seqclust(*add_command).stderr
    assert "rename them: s2" in seqclust("cluster", "old.fa", *add_command[2:], code=1).stderr


@pytest.mark.parametrize("format", ["tsv", "clstr", "uc", "mmseqs"])
def test_existing_clusters_in_any_format(seqclust, rng, tmp_path, format):
    gene = generate_sequence(rng, 300, BASES)
    member = reverse_complement(mutate_sequence(rng, gene[:280], 0.03, BASES))
    old = {"s1": gene, "s2": member, "s3": reverse_complement(member), "s4": reverse_complement(gene)}
    write_fasta(tmp_path / "old.fa", old)
    write_fasta(tmp_path / "new.fa", {"new": gene[10:200]})
    command = "cluster", "--identity", 0.9, "--prefer", "length"
    seqclust(*command, "old.fa", "--format", format, "-o", "old", "--representatives", "representatives.fa")
    for output in ("tsv", "clstr", "uc"):
        combined_command = *command, "old.fa", "new.fa", "--format", output
        assert seqclust(*combined_command, "--existing", "old").stdout == seqclust(*combined_command).stdout
    write_fasta(tmp_path / "new.fa", {"s2": generate_sequence(rng, 280, BASES)})
    result = seqclust(*command, "representatives.fa", "new.fa", "--existing", "old")
    assert "in their existing clusters: s2" in result.stderr
    assert "s2\t1\ts2\t" in result.stdout


@pytest.mark.parametrize("sizes", [(), ("--sizes",)])
@pytest.mark.parametrize(
    ("headers", "written"),
    [
        (["u;size=2", "u;size=2", "v;size=1"], ["u;size=2", "u_2;size=2"]),
        (["u;size=2", "u;size=3", "v;size=1"], ["u;size=2", "u_2;size=3"]),
        (["Homo sapiens", "Homo  erectus", "Pan"], ["Homo sapiens", "Homo  erectus"]),
        (["Homo sapiens", "Pan", "Homo erectus"], ["Homo sapiens", "Pan"]),
        (["x gene", "x gene", "y"], ["x gene", "x gene_2"]),
    ],
)
def test_representatives_with_colliding_ids_serve_as_input(seqclust, rng, tmp_path, headers, written, sizes):
    a, b = "A" + generate_sequence(rng, 100), "W" + generate_sequence(rng, 120)  # suffixes go by content
    Path("old.fa").write_text("".join(map(">{}\n{}\n".format, headers, (a, b, a[5:]))))
    seqclust("cluster", "old.fa", "--identity", 0.9, "-o", "0.tsv", "--representatives", "0.fa", *sizes)
    actual = sc.read_sequences("0.fa").headers
    stems = [header.split(";")[0] for header in written]
    totals = [int(header.partition(";size=")[2] or 1) for header in headers]
    expected = written
    if sizes:  # the annotation follows the first token of the header
        cluster_sizes = totals[0] + totals[2], totals[1]
        expected = [re.sub(r"^\S+", rf"\g<0>;size={n}", stem) for stem, n in zip(stems, cluster_sizes, strict=True)]
    assert list(actual) == expected
    before = get_rows_by_id(sc.read_clusters("0.tsv"))
    for iteration in (1, 2):
        write_fasta(tmp_path / "new.fa", {f"a{iteration}": a[iteration:], f"b{iteration}": b[iteration:]})
        outputs = "-o", f"{iteration}.tsv", "--representatives", f"{iteration}.fa"
        seqclust(
            "cluster",
            "new.fa",
            f"{iteration - 1}.fa",
            "--identity",
            0.9,
            "--existing",
            f"{iteration - 1}.tsv",
            *outputs,
        )
    after = get_rows_by_id(sc.read_clusters("2.tsv"))
    assert {name: after[name] for name in before} == before
    assert [after[name][:2] for name in ("a2", "b2")] == [row[:2] for row in before.values()][:2]


@pytest.mark.parametrize(("changed", "stated"), [(20, "90.00"), (100, "52.00")])
def test_another_tools_stated_identity_is_recomputed(seqclust, rng, tmp_path, changed, stated):
    protein = generate_sequence(rng, 100, AMINO_ACIDS.replace("W", ""))
    write_fasta(tmp_path / "in.fa", {"a": protein, "b": "W" * changed + protein[changed:]})
    Path("old.clstr").write_text(f">Cluster 0\n0\t100aa, >a... *\n1\t100aa, >b... at {stated}%\n")
    result = seqclust("cluster", "in.fa", "--identity", 0.9, "--existing", "old.clstr")
    assert result.stdout.splitlines()[2].split()[:4] == ["b", "1", "b", "1"]
    assert "in their existing clusters: b" in result.stderr


@pytest.mark.parametrize("cutoff", [0.4, 0.6, 0.69])
def test_a_low_cutoff_keeps_close_pairs_with_indels(rng, cutoff):
    roots = [generate_sequence(rng, 120) for _ in range(60)]
    variants = ["".join(root[start : start + 11] for start in range(0, 120, 12)) for root in roots]
    assert sc.cluster_by_identity(roots + variants, cutoff, aligner="blast").sizes.tolist() == [2] * 60
