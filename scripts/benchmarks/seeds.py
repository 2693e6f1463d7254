"""Seed-and-extend"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import seqclust as sc
from benchmarks.datasets import UNIPROT, get_reference_path, read_labels, read_records, take_first, write_records
from benchmarks.harness import SEQCLUST, THREADS, Row, make_speed_row, run_command, time_command

_SEARCH = SEQCLUST, "search", "--threads", THREADS, "--max-hits", 0


def _read_hits(path: Path) -> Iterator[tuple[str, str, float]]:
    with path.open() as lines:
        for query, target, *fields in map(str.split, lines):
            if query != target:
                yield query, target, float(fields[-2])


def _compute_scop_quality(path: Path) -> tuple[float, float]:
    """Return the mean sensitivity up to the first false hit, and the false hits per true hit at E <= 0.001."""
    superfamily, fold = (read_labels("protein/scop40.labels.tsv", depth) for depth in (3, 2))
    sizes, ranked, significant_counts = Counter(superfamily.values()), defaultdict(list), Counter()
    for query, target, evalue in _read_hits(path):
        kind = "false" if fold[query] != fold[target] else "true" if superfamily[query] == superfamily[target] else ""
        ranked[query].append((evalue, kind, target))
        significant_counts[kind] += evalue <= 1e-3
    sensitivities = []
    for query in (query for query, query_superfamily in superfamily.items() if sizes[query_superfamily] > 1):
        first_false_evalue = min((evalue for evalue, kind, _ in ranked[query] if kind == "false"), default=np.inf)
        true_hits = {target for evalue, kind, target in ranked[query] if kind == "true" and evalue < first_false_evalue}
        sensitivities.append(len(true_hits) / (sizes[superfamily[query]] - 1))
    return float(np.mean(sensitivities)), significant_counts["false"] / significant_counts["true"]


def _time_diamond(path: Path, mode: str, evalue: float, output: Path) -> float:
    run_command("diamond", "makedb", "--in", path, "-d", output.with_suffix(".db"))
    options = f"--{mode}", "-e", evalue, "-k", 0, "-p", THREADS, "-o", output
    return time_command("diamond", "blastp", "-q", path, "-d", output.with_suffix(".db"), *options)


def measure_scop(directory: Path) -> Iterator[Row]:
    path, hits = (
        write_records(read_records(get_reference_path("protein/scop40.fa.gz")), directory / "scop.fa"),
        directory / "hits",
    )
    diamond, diamond_quality = _time_diamond(path, "ultra-sensitive", 10, hits), _compute_scop_quality(hits)
    run_command("makeblastdb", "-in", path, "-dbtype", "prot")
    blastp = time_command("blastp", "-query", path, "-db", path, "-outfmt", 6, "-num_threads", THREADS, "-out", hits)
    blastp_quality = _compute_scop_quality(hits)
    mmseqs = time_command(
        "mmseqs", "easy-search", path, path, hits, directory / "tmp", "-s", 7.5, "-e", 10, "--threads", THREADS
    )
    mmseqs_quality = _compute_scop_quality(hits)
    peers = f"blastp {blastp_quality[0]:.3f}, DIAMOND {diamond_quality[0]:.3f}, MMseqs2 {mmseqs_quality[0]:.3f}"
    for option, peer_seconds, min_speedup, min_sensitivity in (
        ("--sensitivity high", {"DIAMOND ultra-sensitive": diamond, "MMseqs2 -s 7.5": mmseqs}, 2, 0.237),
        ("--aligner exact", {"blastp": blastp}, 5, 0.26),
    ):
        yield make_speed_row(
            f"SCOP40, `{option}`", time_command(*_SEARCH, path, *option.split(), "-o", hits), peer_seconds, min_speedup
        )
        sensitivity, false_hit_ratio = _compute_scop_quality(hits)
        yield Row(
            "its sensitivity", f"{sensitivity:.3f}", peers, "", f"{min_sensitivity}", sensitivity >= min_sensitivity
        )
        title = "its hits to other folds for each true one, E ≤ 0.001"
        yield Row(
            title,
            f"{false_hit_ratio:.2%}",
            f"blastp {blastp_quality[1]:.2%}",
            "",
            "no more",
            false_hit_ratio <= blastp_quality[1],
        )


def measure_uniprot(directory: Path) -> Iterator[Row]:
    proteins = read_records(UNIPROT)
    path, hits = write_records(proteins, directory / "uniprot.fa"), directory / "hits"
    sample = dict(list(proteins.items())[7::50])
    exact = sc.search(sample, path, aligner="exact", evalue=1e-5, max_hits=0, columns="qseqid sseqid")
    expected_pairs = {pair for pair in zip(exact["qseqid"], exact["sseqid"], strict=True) if pair[0] != pair[1]}

    sc.run(sample, aligner="blast")  # These two calls compile the kernels.
    sc.search(sample, aligner="blast")

    def compute_recall() -> float:
        return len(expected_pairs & {hit[:2] for hit in _read_hits(hits)}) / len(expected_pairs)

    for sensitivity, peer_mode in (("fast", "fast"), ("default", "very-sensitive")):
        diamond, peer_recall = _time_diamond(path, peer_mode, 1e-5, hits), compute_recall()
        usage = run_command(*_SEARCH, path, "--sensitivity", sensitivity, "--evalue", 1e-5, "-o", hits)
        yield make_speed_row(
            f"uniprot20k, E ≤ 1e-5, `{sensitivity}`", usage.seconds, {f"DIAMOND {peer_mode}": diamond}, 2
        )
        yield Row(
            "its recall of exact hits, 400 queries",
            f"{compute_recall():.3f}",
            f"{peer_recall:.3f}",
            "",
            "no less",
            compute_recall() >= peer_recall,
        )
        yield Row("its memory", f"{usage.megabytes:.0f} MB", "", "", "1000 MB", usage.megabytes < 1000)
    for command, output in (("matrix", "m.npz"), ("run", "results")):
        usage = run_command(SEQCLUST, command, path, "--threads", THREADS, "-o", directory / output)
        yield Row(
            f"uniprot20k, `{command}`",
            f"{usage.megabytes:.0f} MB in {usage.seconds:.0f} s",
            "",
            "",
            "1000 MB",
            usage.megabytes < 1000,
        )


def _time_matrix_command(path: Path, directory: Path) -> float:
    sc.dissimilarity(take_first(3, read_records(path).items()), aligner="blast")  # compiles
    return time_command(SEQCLUST, "matrix", path, "--threads", THREADS, "-o", directory / "m.npz")


def _measure_accuracy(sequences: dict[str, str], step: int, directory: Path) -> Row:
    """Compare the saved matrix with that of the exact aligner, on every `step`-th sequence."""
    sample = dict(list(sequences.items())[step // 2 :: step])
    exact, matrix = sc.dissimilarity(sample, aligner="exact"), sc.read_matrix(directory / "m.npz")
    actual = matrix.select_condensed(np.array([matrix.ids.index(name) for name in sample]))
    fraction = np.mean(abs(actual - exact.condensed) <= 0.01 * (1 - exact.condensed))
    return Row(
        f"its scores within 1% of exact, {len(actual):,} pairs", f"{fraction:.1%}", "", "", "99%", fraction >= 0.99
    )


def measure_genes(directory: Path) -> Iterator[Row]:
    path = get_reference_path("rrna/16s_taxxi_ten.fa.gz")
    sequences = read_records(path)
    sample_path = write_records(take_first(300, sequences.items()), directory / "300.fa")
    vsearch = time_command(
        "vsearch",
        "--allpairs_global",
        sample_path,
        "--acceptall",
        "--threads",
        THREADS,
        "--blast6out",
        directory / "hits",
    )
    peers = {"vsearch (extrapolated)": vsearch * len(sequences) * (len(sequences) - 1) / (300 * 299)}
    yield make_speed_row("3,994 16S genes, full matrix", _time_matrix_command(path, directory), peers, 50)
    yield _measure_accuracy(sequences, 17, directory)


def measure_genomes(directory: Path) -> Iterator[Row]:
    sequences = read_records(get_reference_path("genomes/dengue200.fa.gz"))
    path = write_records(sequences, directory / "dengue.fa")
    vclust = time_command("vclust", "align", "-i", path, "-o", directory / "ani.tsv", "-t", THREADS)
    yield make_speed_row("dengue200, full matrix", _time_matrix_command(path, directory), {"vclust": vclust}, 2)
    yield _measure_accuracy(sequences, 7, directory)


GROUPS = [measure_scop, measure_uniprot, measure_genes, measure_genomes]
