"""Exact alignment"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import parasail
import pyopal
from Bio.Seq import reverse_complement

import seqclust as sc
from benchmarks.datasets import (
    UNIPROT,
    Records,
    get_reference_path,
    read_p2000,
    read_records,
    take_first,
    write_records,
)
from benchmarks.harness import (
    SEQCLUST,
    THREADS,
    VECTOR_BYTES,
    Row,
    make_speed_row,
    measure_min_time,
    run_command,
    time_command,
)

_PEER_CELLS = 4e10  # Peers align this many cells, and their time is extrapolated to all pairs.
_OPAL = pyopal.Aligner("BLOSUM62", gap_open=12, gap_extend=1)


def _count_pair_cells(sequences: Records) -> float:
    lengths = np.array([len(residues) for residues in sequences.values()], float)
    return (lengths.sum() ** 2 - (lengths**2).sum()) / 2


def _replace_rare_residues(sequences: Records) -> list[str]:
    return [residues.translate(str.maketrans("UOJ*", "XXXX")) for residues in sequences.values()]


def _search_with_parasail(query: str, targets: list[str]) -> list[int]:
    profile = parasail.profile_create_sat(query, parasail.blosum62)
    return [parasail.sw_striped_profile_sat(profile, target, 12, 1).score for target in targets]


def _measure_peer_rates(sequences: Records, directory: Path) -> dict[str, float]:
    """Return each peer's cells per second on one core, for evenly spaced queries against all sequences."""
    targets = _replace_rare_residues(sequences)
    residue_count = sum(map(len, targets))
    queries = targets[:: max(1, round(residue_count**2 / _PEER_CELLS))]
    cells = sum(map(len, queries)) * residue_count
    query_file, target_file = (
        write_records(dict(enumerate(queries)), directory / "q.fa"),
        write_records(sequences, directory / "t.fa"),
    )
    run_command("diamond", "makedb", "--in", target_file, "-d", directory / "t")
    database = pyopal.Database(sorted(targets, key=len))
    diamond = "diamond blastp --swipe -p 1 --masking 0 --comp-based-stats 0 -k 0 --outfmt 6 qseqid sseqid score"
    ssearch = "ssearch36 -q -p -T 1 -s BL62 -f -11 -g -1 -d 0 -b 1 -z -1"
    seconds = {
        "DIAMOND --swipe": time_command(*diamond.split(), "-q", query_file, "-d", directory / "t"),
        "ssearch36": time_command(*ssearch.split(), query_file, target_file),
        "pyopal": measure_min_time(lambda: [_OPAL.align(query, database) for query in queries]),
        "parasail": measure_min_time(lambda: [_search_with_parasail(query, targets) for query in queries]),
    }
    return {name: cells / time for name, time in seconds.items()}


def measure_all_pairs(directory: Path) -> Iterator[Row]:
    is_avx512 = VECTOR_BYTES == 64
    for name, sequences, target in (
        ("p2000", read_p2000(), 6 if is_avx512 else 3),
        ("OrthoBench", read_records(get_reference_path("protein/orthobench.fa.gz")), 4 if is_avx512 else 2),
        ("SwissTree", read_records(get_reference_path("protein/swisstree.fa.gz")), 4 if is_avx512 else 2),
    ):
        cells = _count_pair_cells(sequences)
        peers = {peer: cells / rate for peer, rate in _measure_peer_rates(sequences, directory).items()}
        ours = measure_min_time(lambda sequences=sequences: sc.scores(sequences, threads=1))
        yield make_speed_row(f"{name}, all pairs, one core", ours, peers, target, cells)


def measure_thread_scaling(directory: Path) -> Iterator[Row]:
    sequences = read_p2000()
    serial_seconds, parallel_seconds = (
        measure_min_time(lambda count=count: sc.dissimilarity(sequences, threads=count)) for count in (1, 2)
    )
    yield Row(
        "p2000, two threads",
        f"{parallel_seconds:.3g} s",
        f"one thread {serial_seconds:.3g} s",
        f"{serial_seconds / parallel_seconds:.2f}x",
        "1.85x",
        serial_seconds / parallel_seconds >= 1.85,
    )


def measure_genes(directory: Path) -> Iterator[Row]:
    path = write_records(
        take_first(300, read_records(get_reference_path("rrna/16s_taxxi_ten.fa.gz")).items()), directory / "16s.fa"
    )
    vsearch = time_command(
        "vsearch", "--allpairs_global", path, "--acceptall", "--threads", THREADS, "--blast6out", directory / "hits"
    )
    for measure, target in (("score", 3), ("identity", None)):
        ours = time_command(
            SEQCLUST,
            "matrix",
            path,
            "--aligner",
            "exact",
            "--measure",
            measure,
            "--threads",
            THREADS,
            "-o",
            directory / "m.npz",
        )
        yield make_speed_row(f"300 16S genes, both strands, `{measure}`, command", ours, {"vsearch": vsearch}, target)


def measure_few_pairs(directory: Path) -> Iterator[Row]:
    a, b = list(read_records(get_reference_path("genomes/fish_mito25.fa.gz")).values())[:2]
    strands, nucleotide_matrix = [b, reverse_complement(b)], parasail.matrix_create("ACGT", 2, -3)
    peers = {
        f"parasail {name}": measure_min_time(
            lambda name=name: [getattr(parasail, f"sw_{name}_16")(a, s, 7, 2, nucleotide_matrix) for s in strands]
        )
        for name in ("striped", "scan")
    }
    yield make_speed_row(
        "two mitogenomes, both strands, one core", measure_min_time(lambda: sc.scores([a], [b], threads=1)), peers, 2
    )
    targets = _replace_rare_residues(read_records(UNIPROT))
    query = next(residues for residues in targets if 350 <= len(residues) <= 450)
    database, sequence_set = pyopal.Database(sorted(targets, key=len)), sc.read_sequences(UNIPROT)
    peers = {
        "pyopal": measure_min_time(lambda: _OPAL.align(query, database)),
        "parasail": measure_min_time(lambda: _search_with_parasail(query, targets)),
    }
    yield make_speed_row(
        "one query against uniprot20k, loaded, one core",
        measure_min_time(lambda: sc.scores([query], sequence_set, threads=1)),
        peers,
        2,
    )


def measure_memory(directory: Path) -> Iterator[Row]:
    peptides = {name: residues[:60] for name, residues in read_records(UNIPROT).items()}
    path, max_megabytes = write_records(peptides, directory / "peptides.fa"), 4 * len(peptides) ** 2 / 2e6 + 400
    for command, output in (("matrix", "m.npz"), ("run", "results")):
        usage = run_command(
            SEQCLUST, command, path, "--aligner", "exact", "--threads", THREADS, "-o", directory / output
        )
        ours = f"{usage.megabytes:.0f} MB in {usage.seconds:.0f} s"
        yield Row(
            f"memory of `{command}`, 20,000 sequences of 60 residues",
            ours,
            "",
            "",
            f"{max_megabytes:.0f} MB",
            usage.megabytes <= max_megabytes,
        )


def measure_startup(directory: Path) -> Iterator[Row]:
    tree = SEQCLUST, "tree", write_records(take_first(50, read_p2000().items()), directory / "50.fa")
    job = SEQCLUST, "run", sc.example_path("proteins"), "-o", directory / "results"
    for title, seconds, max_seconds in (
        ("`--help`", time_command(SEQCLUST, "--help"), 0.15),
        ("50 proteins to a tree", time_command(*tree), 1),
        (
            "the same, with an empty compile cache",
            run_command(*tree, environment={"NUMBA_CACHE_DIR": str(directory / "a")}).seconds,
            10,
        ),
        ("`run` on the bundled proteins", time_command(*job), 1),
        (
            "the same, with an empty compile cache",
            run_command(*job, environment={"NUMBA_CACHE_DIR": str(directory / "b")}).seconds,
            10,
        ),
    ):
        yield Row(title, f"{seconds:.2f} s", "", "", f"{max_seconds:g} s", seconds <= max_seconds)


GROUPS = [measure_all_pairs, measure_thread_scaling, measure_genes, measure_few_pairs, measure_memory, measure_startup]
