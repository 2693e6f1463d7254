"""Clustering by identity"""

import csv
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import parasail
from Bio.Seq import reverse_complement

from benchmarks.datasets import (
    UNIPROT,
    Records,
    get_reference_path,
    read_records,
    write_protein_families,
    write_records,
)
from benchmarks.harness import SEQCLUST, THREADS, Row, make_speed_row, run_command, time_command

PeerResult = tuple[float, int]  # seconds and clusters
_REALIGNED_MEMBER_COUNT = 2000


def _build_cluster_command(path: Path, identity: float, identity_over: str) -> tuple[object, ...]:
    options = "--identity", identity, "--identity-over", identity_over, "--threads", THREADS
    return SEQCLUST, "cluster", path, *options, "-o", path.with_name("ours.tsv")


def _read_cluster_rows(path: Path) -> list[dict[str, str]]:
    with path.with_name("ours.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def _count_first_column(path: Path) -> int:
    return len({line.split()[0] for line in path.read_text().splitlines()})


def _run_cd_hit(program: str, path: Path, identity: float) -> PeerResult:
    output = path.with_name("cd-hit")
    seconds = time_command(program, "-i", path, "-o", output, "-c", identity, "-T", THREADS)
    return seconds, len(read_records(output))


def _run_diamond(workflow: str, path: Path, identity: float) -> PeerResult:
    options = "--approx-id", round(100 * identity), "--member-cover", 80, "-p", THREADS
    seconds = time_command("diamond", workflow, "-d", path, "-o", path.with_name("diamond"), *options)
    return seconds, _count_first_column(path.with_name("diamond"))


def _run_mmseqs(workflow: str, path: Path, identity: float) -> PeerResult:
    options = "--min-seq-id", identity, "-c", 0.8, "--cov-mode", 1, "--threads", THREADS
    usage = run_command("mmseqs", workflow, path, path.with_name("mmseqs"), path.with_name(f"tmp{identity}"), *options)
    return usage.seconds, _count_first_column(path.with_name("mmseqs_cluster.tsv"))


def _compare_with_peers(
    title: str, path: Path, seconds: float, peers: dict[str, PeerResult], min_speedup: float, max_cluster_excess: float
) -> Iterator[Row]:
    yield make_speed_row(title, seconds, {name: time for name, (time, _) in peers.items()}, min_speedup)
    ours, fastest = len({row["cluster"] for row in _read_cluster_rows(path)}), min(peers.values())[1]
    peer_text = ", ".join(f"{name} {peers[name][1]:,}" for name in sorted(peers, key=peers.__getitem__))
    yield Row(
        "its clusters",
        f"{ours:,}",
        peer_text,
        f"{ours / fastest - 1:+.1%}",
        f"{max_cluster_excess:+.0%}",
        ours <= (1 + max_cluster_excess) * fastest,
    )


def _verify_members(sequences: Records, path: Path, identity: float, identity_over: str, is_protein: bool) -> Row:
    """Realign a sample of members with parasail. Columns with N or X count neither for nor against identity."""
    members = [row for row in _read_cluster_rows(path) if row["id"] != row["representative"]]
    members, violation_count = members[:: max(1, len(members) // _REALIGNED_MEMBER_COUNT)], 0
    scoring = (12, 1, parasail.blosum62) if is_protein else (7, 2, parasail.matrix_create("ACGT", 2, -3))
    for row in members:
        a, b = sequences[row["representative"]], sequences[row["id"]]
        b = reverse_complement(b) if row["strand"] == "-" else b
        alignment = parasail.sw_trace_striped_32(a, b, *scoring)
        pairs, (a_end, b_end) = (
            list(zip(alignment.traceback.query, alignment.traceback.ref, strict=True)),
            (alignment.end_query + 1, alignment.end_ref + 1),
        )
        a_start, b_start = a_end - sum(x != "-" for x, _ in pairs), b_end - sum(y != "-" for _, y in pairs)
        if identity_over == "shorter":
            pairs += [
                *zip(a[:a_start][::-1], b[:b_start][::-1], strict=False),
                *zip(a[a_end:], b[b_end:], strict=False),
            ]
        known_pairs = [pair for pair in pairs if ("X" if is_protein else "N") not in pair]
        length = (min(len(a), len(b)) if identity_over == "shorter" else len(pairs)) - len(pairs) + len(known_pairs)
        violation_count += sum(x == y for x, y in known_pairs) / length < identity - 0.02
    return Row(
        f"members over 2 points under the cut-off by parasail, of {len(members):,}",
        str(violation_count),
        "",
        "",
        "0",
        violation_count == 0,
    )


def measure_proteins(directory: Path) -> Iterator[Row]:
    sequences = read_records(UNIPROT)
    path = write_records(sequences, directory / "uniprot.fa")
    for identity, identity_over in ((0.9, "shorter"), (0.5, "alignment"), (0.3, "alignment")):
        peers = {
            "DIAMOND": _run_diamond("cluster", path, identity),
            "MMseqs2": _run_mmseqs("easy-cluster", path, identity),
        }
        if identity == 0.9:  # CD-HIT takes minutes at 0.5, and does not accept 0.3.
            peers["CD-HIT"] = _run_cd_hit("cd-hit", path, identity)
        yield from _compare_with_peers(
            f"uniprot20k at {identity}, over `{identity_over}`",
            path,
            time_command(*_build_cluster_command(path, identity, identity_over)),
            peers,
            2,
            0.01,
        )
        yield _verify_members(sequences, path, identity, identity_over, True)


def measure_genes(directory: Path) -> Iterator[Row]:
    for title, name in (("74,400 16S V4 reads", "v4_reads"), ("3,994 16S genes", "16s_taxxi_ten")):
        sequences = read_records(get_reference_path(f"rrna/{name}.fa.gz"))
        path, centroids = write_records(sequences, directory / "genes.fa"), directory / "centroids.fa"
        vsearch = run_command(
            "vsearch", "--cluster_fast", path, "--id", 0.97, "--threads", THREADS, "--centroids", centroids
        )
        peers = {
            "cd-hit-est": _run_cd_hit("cd-hit-est", path, 0.97),
            "vsearch": (vsearch.seconds, len(read_records(centroids))),
        }
        yield from _compare_with_peers(
            f"{title} at 0.97", path, time_command(*_build_cluster_command(path, 0.97, "shorter")), peers, 2, 0.01
        )
        yield _verify_members(sequences, path, 0.97, "shorter", False)


def measure_million_proteins(directory: Path) -> Iterator[Row]:
    run_command(*_build_cluster_command(write_protein_families(2000, directory / "warmup.fa"), 0.9, "alignment"))
    path = write_protein_families(1_000_000, directory / "million.fa")
    for identity in (0.9, 0.5):
        usage, peers = (
            run_command(*_build_cluster_command(path, identity, "alignment")),
            {"Linclust": _run_mmseqs("easy-linclust", path, identity)},
        )
        yield from _compare_with_peers(f"a million generated proteins at {identity}", path, usage.seconds, peers, 1, 0)
        yield Row("its memory", f"{usage.megabytes:.0f} MB", "", "", "4000 MB", usage.megabytes < 4000)


def measure_splits(directory: Path) -> Iterator[Row]:
    """Time `split` in CPU seconds, on uniprot20k and on 10,000 variants of one protein."""
    rng, residues = np.random.default_rng(1), list("ARNDCQEGHILKMFPSTWYV")
    variants = np.tile(rng.choice(residues, 1273), (10_000, 1))
    for variant in variants:
        count = rng.integers(1, 13)
        variant[rng.integers(0, len(variant), count)] = rng.choice(residues, count)
    variants_path = write_records(
        {f"v{index}": "".join(row) for index, row in enumerate(variants)}, directory / "variants.fa"
    )
    uniprot_path = write_records(read_records(UNIPROT), directory / "uniprot.fa")
    warmup_path = write_protein_families(1000, directory / "warmup.fa")
    for identity in (0.3, 0.9):
        run_command(SEQCLUST, "split", warmup_path, "--identity", identity, "-o", directory / "sets")
    for name, path, identity, aligner, max_seconds in (
        ("10,000 variants of one protein", variants_path, 0.998, "auto", 30),
        ("uniprot20k", uniprot_path, 0.3, "blast", 60),
        ("uniprot20k", uniprot_path, 0.3, "auto", 430),
    ):
        options = "--identity", identity, "--aligner", aligner, "--threads", THREADS, "-o", directory / "sets"
        start = os.times()
        run_command(SEQCLUST, "split", path, *options)
        stop = os.times()
        seconds = stop.children_user + stop.children_system - start.children_user - start.children_system
        title = f"`split` of {name} at {identity}, aligner `{aligner}`, CPU time"
        yield Row(title, f"{seconds:.0f} s", "", "", f"{max_seconds} s", seconds <= max_seconds)


GROUPS = [measure_proteins, measure_genes, measure_million_proteins, measure_splits]
