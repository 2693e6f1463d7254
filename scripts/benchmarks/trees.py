"""Trees, families and the other clusterings on dissimilarities"""

import csv
import math
import resource
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import dendropy
import fastcluster
import numpy as np
import skbio
from scipy.spatial.distance import pdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import seqclust as sc
from benchmarks import datasets
from benchmarks.harness import (
    SEQCLUST,
    THREADS,
    MissingDependencyError,
    Row,
    make_speed_row,
    measure_min_time,
    run_command,
)
from benchmarks.linkage import generate_distances

_INFLATIONS = (1.2, 1.4, 1.6, 2, 3)


def generate_shuffled_matrix(count: int) -> sc.DissimilarityMatrix:
    """Generate a matrix with shuffled ids, so that processing order differs from storage order, as for sequences."""
    return sc.DissimilarityMatrix(generate_distances(count), np.random.default_rng(0).permutation(count))


def capture_output(*command: object) -> str:
    if not shutil.which(str(command[0])):
        raise MissingDependencyError(f"{command[0]} is not installed")
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def time_r_call(directory: Path, matrix: sc.DissimilarityMatrix, call: str) -> float:
    matrix.condensed.astype(np.float64).tofile(directory / "d.bin")
    read = f"d <- readBin('{directory / 'd.bin'}', 'double', {len(matrix.condensed)})"
    return float(capture_output("Rscript", "-e", f"library(cluster); {read}; cat(system.time({call})[['elapsed']])"))


def measure_distance_trees(directory: Path) -> Iterator[Row]:
    matrix = generate_shuffled_matrix(4000)
    square = skbio.DistanceMatrix(np.asarray(matrix))  # float32, on which scikit-bio is fastest
    for name, ours, peer, target in (
        ("NJ", sc.neighbor_joining, skbio.tree.nj, 5),
        ("BME (ours with NNI and SPR, the peer's without)", sc.minimum_evolution, skbio.tree.bme, 2),
    ):
        seconds = measure_min_time(lambda ours=ours: ours(matrix, threads=THREADS))
        peers = {"scikit-bio": measure_min_time(lambda peer=peer: peer(square))}
        yield make_speed_row(f"{name}, 4,000 items", seconds, peers, target)
    ours = sc.minimum_evolution(matrix, keep_negative=True).branch_lengths.sum()
    peer = skbio.tree.nni(skbio.tree.bme(square), square, neg_as_zero=False).total_length()
    yield Row(
        "its balanced length", f"{ours:.0f}", f"scikit-bio with NNI {peer:.0f}", f"{ours / peer - 1:+.1%}", "", None
    )


def measure_other_methods(directory: Path) -> Iterator[Row]:
    matrix = generate_shuffled_matrix(2000)
    peers = {"R cluster": time_r_call(directory, matrix, "diana(d, diss=TRUE)")}
    yield make_speed_row("DIANA, 2,000 items", measure_min_time(lambda: sc.diana(matrix, threads=THREADS)), peers, 10)
    peers = {"R cluster": time_r_call(directory, matrix, "fanny(d, 10, diss=TRUE, memb.exp=1.1)")}
    seconds = measure_min_time(lambda: sc.fanny(matrix, 10, fuzziness=1.1, threads=THREADS))
    yield make_speed_row("fuzzy, 2,000 items, k = 10", seconds, peers, None)
    matrix = generate_shuffled_matrix(10_000)
    square, distances64 = np.asarray(matrix), matrix.condensed.astype(np.float64)
    peers = {"fastcluster": measure_min_time(lambda: fastcluster.linkage(distances64, "ward"))}
    yield make_speed_row("Ward, 10,000 items", measure_min_time(lambda: sc.linkage(matrix, "ward")), peers, None)
    peers = {"scikit-learn": measure_min_time(lambda: DBSCAN(3, metric="precomputed", n_jobs=THREADS).fit(square))}
    yield make_speed_row(
        "DBSCAN, matrix of 10,000", measure_min_time(lambda: sc.dbscan(matrix, 3, threads=THREADS)), peers, None
    )


def measure_memory(directory: Path) -> Iterator[Row]:
    matrix = generate_shuffled_matrix(10_000)
    sc.write_matrix(matrix, directory / "large.npz")
    sc.write_matrix(generate_shuffled_matrix(500), directory / "small.npz")
    for method in ("ward", "diana", "nj", "bme"):
        small, small, large = (
            run_command(SEQCLUST, "tree", directory / f"{name}.npz", "--method", method).megabytes
            for name in ("small", "small", "large")  # the first run compiles
        )
        matrix_count = (large - small) / (matrix.condensed.nbytes / 1e6)
        yield Row(
            f"memory of {method}, 10,000 items",
            f"{large - small:.0f} MB",
            "",
            f"{matrix_count:.1f} matrices",
            "2",
            round(matrix_count, 1) <= 2,
        )


def measure_genetic_medoids(directory: Path) -> Iterator[Row]:
    for name, values, k in (
        ("50 Gaussian clusters", generate_distances(2000), 100),
        ("a uniform square", pdist(np.random.default_rng(0).random((2000, 2))), 100),
    ):
        matrix, losses = sc.DissimilarityMatrix(values), []
        seconds_per_start = (
            measure_min_time(lambda matrix=matrix, k=k: sc.kmedoids(matrix, k, starts=20, threads=THREADS)) / 20
        )
        for seed in range(3):
            start_time = time.perf_counter()
            genetic_loss = sc.genetic_medoids(matrix, k, seed=seed, threads=THREADS).loss
            starts = math.ceil((time.perf_counter() - start_time) / seconds_per_start)
            losses.append(
                (genetic_loss, sc.kmedoids(matrix, k, starts=starts, seed=seed, threads=THREADS).loss, starts)
            )
        ours, restarts, starts = np.mean(losses, axis=0)
        peer = f"{starts:.0f} restarts in the same time {restarts:.5g}"
        yield Row(
            f"genetic, loss on {name}, 2,000 items, k = {k}",
            f"{ours:.5g}",
            peer,
            f"{ours / restarts - 1:+.2%}",
            "no higher",
            ours <= restarts,
        )


def compute_nrf(newick: str, reference: Path) -> float:
    """Return the normalised Robinson-Foulds distance of two unrooted trees, from DendroPy's bipartitions."""
    options = {"taxon_namespace": dendropy.TaxonNamespace(), "preserve_underscores": True, "rooting": "force-unrooted"}
    trees = [dendropy.Tree.get(data=text, schema="newick", **options) for text in (newick, reference.read_text())]
    a, b = ({split.split_bitmask for split in tree.encode_bipartitions() if not split.is_trivial()} for tree in trees)
    return len(a ^ b) / (len(a) + len(b))


def measure_tree_accuracy(directory: Path) -> Iterator[Row]:
    genomes, reference = (datasets.get_reference_path(f"genomes/fish_mito25.{kind}") for kind in ("fa.gz", "nwk"))
    distance = compute_nrf(capture_output(SEQCLUST, "tree", genomes, "--method", "bme"), reference)
    yield Row("25 fish mitogenomes, nRF of `bme`", f"{distance:.3f}", "", "", "0.046", distance <= 0.046)
    proteins = datasets.read_records(datasets.get_reference_path("protein/swisstree.fa.gz"))
    family_by_id = datasets.read_labels("protein/swisstree.labels.tsv")
    errors = defaultdict(list)

    def build_likelihood_tree(path: Path) -> str:
        (directory / "aligned.fasta").write_text(
            capture_output("mafft", "--auto", "--anysymbol", "--thread", THREADS, path)
        )
        return capture_output("fasttree", directory / "aligned.fasta")

    builders = {
        "ours": lambda path: capture_output(SEQCLUST, "tree", path, "--method", "bme", "--threads", THREADS),
        "peer": build_likelihood_tree,
    }
    for family in sorted(set(family_by_id.values())):
        members = {name: residues for name, residues in proteins.items() if family_by_id[name] == family}
        path = datasets.write_records(members, directory / "family.fasta")
        for name, build in builders.items():
            errors[name].append(
                compute_nrf(build(path), datasets.get_reference_path(f"protein/swisstree_trees/{family}.nwk"))
            )
    ours, peer = (np.mean(errors[name]) for name in builders)
    yield Row("SwissTree, mean nRF of `bme`", f"{ours:.3f}", f"MAFFT + FastTree {peer:.3f}", "", "0.28", ours <= 0.28)


def get_child_cpu_seconds() -> float:
    """Return the CPU time of all finished child processes."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cluster_families(path: Path, directory: Path) -> tuple[dict[str, str], float]:
    """Return each id's cluster under default options, and the CPU time of the command."""
    start_time = get_child_cpu_seconds()
    run_command(SEQCLUST, "cluster", path, "--threads", THREADS, "-o", directory / "clusters.tsv")
    with open(directory / "clusters.tsv", newline="") as lines:
        return {
            row["id"]: row["cluster"] for row in csv.DictReader(lines, delimiter="\t")
        }, get_child_cpu_seconds() - start_time


def compute_ari(clusters: dict[str, str], reference_labels: dict[str, str]) -> float:
    return adjusted_rand_score(
        list(reference_labels.values()), [clusters.get(name, f"singleton {name}") for name in reference_labels]
    )


def cluster_with_mcl(hits: str, reference_labels: dict[str, str], directory: Path) -> tuple[float, float]:
    """Return the best ARI of MCL on -log10(E) over several inflations, and the time of that run."""
    rows = (line.split("\t") for line in hits.splitlines())
    edges = (f"{a}\t{b}\t{-math.log10(max(float(evalue), 1e-200))}\n" for a, b, evalue, *_ in rows)
    (directory / "edges.abc").write_text("".join(edges))
    results = []
    for inflation in _INFLATIONS:
        usage = run_command("mcl", directory / "edges.abc", "--abc", "-I", inflation, "-o", directory / "mcl")
        lines = (directory / "mcl").read_text().splitlines()
        results.append(
            (
                compute_ari(
                    {name: str(index) for index, line in enumerate(lines) for name in line.split()}, reference_labels
                ),
                usage.seconds,
            )
        )
    return max(results)


def measure_orthobench(directory: Path) -> Iterator[Row]:
    path = datasets.write_records(
        datasets.read_records(datasets.get_reference_path("protein/orthobench.fa.gz")), directory / "in.fasta"
    )
    reference_labels, (clusters, seconds) = (
        datasets.read_labels("protein/orthobench.labels.tsv"),
        cluster_families(path, directory),
    )
    start_time = get_child_cpu_seconds()
    capture_output("makeblastdb", "-in", path, "-dbtype", "prot")
    options = "-evalue", 1e-5, "-outfmt", "6 qseqid sseqid evalue"
    hits = capture_output("blastp", "-query", path, "-db", path, *options)
    search_seconds = get_child_cpu_seconds() - start_time
    (peer, mcl_seconds), ours = (
        cluster_with_mcl(hits, reference_labels, directory),
        compute_ari(clusters, reference_labels),
    )
    yield Row("OrthoBench ARI, no options", f"{ours:.3f}", f"blastp + MCL {peer:.3f}", "", "0.88", ours >= 0.88)
    yield make_speed_row("its CPU time", seconds, {"blastp + MCL": search_seconds + mcl_seconds}, 5)


def measure_family_quality(directory: Path) -> Iterator[Row]:
    clusters, _ = cluster_families(datasets.get_reference_path("protein/scop40.fa.gz"), directory)
    ours, folds = compute_ari(clusters, datasets.read_labels("protein/scop40.labels.tsv", 3)), defaultdict(list)
    yield Row("SCOP40 superfamily ARI, no options", f"{ours:.3f}", "", "", "0.254", ours > 0.254)
    for name, fold in datasets.read_labels("protein/scop40.labels.tsv", 2).items():
        folds[clusters[name]].append(fold)
    mixed_fraction = np.mean([len(set(members)) > 1 for members in folds.values() if len(members) > 1])
    yield Row("its clusters that mix folds", f"{mixed_fraction:.1%}", "", "", "4%", mixed_fraction <= 0.04)
    clusters, _ = cluster_families(datasets.get_reference_path("protein/swisstree.fa.gz"), directory)
    yield Row(
        "SwissTree ARI, no options",
        f"{compute_ari(clusters, datasets.read_labels('protein/swisstree.labels.tsv')):.3f}",
        "",
        "",
        "",
        None,
    )
    genomes = datasets.read_records(datasets.get_reference_path("genomes/dengue200.fa.gz"))
    contaminant = datasets.take_first(
        1, datasets.read_records(datasets.get_reference_path("rrna/16s_taxxi_ten.fa.gz")).items()
    )
    for title, records in (
        ("dengue serotype ARI, no options", genomes),
        ("with a 16S contaminant", genomes | contaminant),
    ):
        clusters, _ = cluster_families(datasets.write_records(records, directory / "in.fasta"), directory)
        ours = compute_ari(clusters, datasets.read_labels("genomes/dengue200.labels.tsv"))
        yield Row(title, f"{ours:.3f}", "", "", "0.95", ours >= 0.95)
    rng = np.random.default_rng(0)
    for kind, residues in (("proteins", "ACDEFGHIKLMNPQRSTVWY"), ("genes", "ACGT")):
        random_sequences = ["".join(rng.choice(list(residues), length)) for length in rng.integers(20, 600, 1000)]
        singleton_fraction = (sc.cluster(random_sequences, threads=THREADS).sizes == 1).sum() / len(random_sequences)
        yield Row(
            f"singletons among 1,000 random {kind}",
            f"{singleton_fraction:.1%}",
            "",
            "",
            "95%",
            singleton_fraction >= 0.95,
        )


GROUPS = [
    measure_distance_trees,
    measure_other_methods,
    measure_memory,
    measure_genetic_medoids,
    measure_tree_accuracy,
    measure_orthobench,
    measure_family_quality,
]
