"""Vector data"""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import pdist
from sklearn.cluster import DBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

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

threadpool_limits(THREADS)


def generate_gaussian_clusters(count: int, width: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `count` points in `k` overlapping Gaussian clusters of `width` dimensions, and their cluster indices."""
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=count)
    return rng.normal(size=(k, width))[labels] * 1.5 + rng.normal(size=(count, width)), labels


def read_birch1() -> np.ndarray:
    return np.loadtxt(datasets.get_reference_path("vectors/sipu/birch1.data.gz"))


def time_side_by_side(
    title: str, ours: Callable, peer: str, peer_function: Callable, target: float | None
) -> tuple[Row, object, object]:
    """Time both functions, and return their row and the last result of each."""
    results = {}
    seconds = [
        measure_min_time(lambda function=function: results.update({function: function()}))
        for function in (ours, peer_function)
    ]
    return make_speed_row(title, seconds[0], {peer: seconds[1]}, target), results[ours], results[peer_function]


def make_loss_row(title: str, ours: float, peer: str, peer_result: float) -> Row:
    return Row(
        title,
        f"{ours:.6g}",
        f"{peer} {peer_result:.6g}",
        f"{ours / peer_result - 1:+.2%}",
        "no higher",
        ours <= peer_result,
    )


def run_r_script(script: str, directory: Path) -> list[float]:
    if not shutil.which("Rscript"):
        raise MissingDependencyError("R is not installed")
    command = ["Rscript", "-e", f"suppressMessages(library(vegan)); set.seed(1); {script}"]
    return [float(token) for token in subprocess.check_output(command, cwd=directory, text=True).split()]


def measure_kmeans(directory: Path) -> Iterator[Row]:
    for name, x, k in (
        ("birch1", read_birch1(), 100),
        ("50,000 x 50", generate_gaussian_clusters(50_000, 50, 30)[0], 30),
    ):
        row, ours, peer_result = time_side_by_side(
            f"k-means, {name}, k = {k}",
            lambda x=x, k=k: sc.kmeans(x, k, threads=THREADS),
            "scikit-learn, 10 starts",
            lambda x=x, k=k: KMeans(k, n_init=10, random_state=0).fit(x),
            2,
        )
        yield row
        yield make_loss_row(
            "its loss", float(f"{ours.loss:.10g}"), "scikit-learn", float(f"{peer_result.inertia_:.10g}")
        )


def measure_dbscan(directory: Path) -> Iterator[Row]:
    for name, x, radius in (
        ("birch1", read_birch1(), 5000),
        ("20,000 x 10", generate_gaussian_clusters(20_000, 10, 10)[0], 2),
    ):
        yield time_side_by_side(
            f"DBSCAN, {name}, radius {radius}",
            lambda x=x, radius=radius: sc.dbscan(x, radius, min_points=10, threads=THREADS),
            "scikit-learn",
            lambda x=x, radius=radius: DBSCAN(radius, min_samples=10, n_jobs=THREADS).fit(x),
            2,
        )[0]


def measure_mixtures(directory: Path) -> Iterator[Row]:
    for count, width, k in ((100_000, 10, 10), (20_000, 50, 5)):
        x = generate_gaussian_clusters(count, width, k)[0]
        row, ours, peer_result = time_side_by_side(
            f"Gaussian mixture, {count:,} x {width}, k = {k}",
            lambda x=x, k=k: sc.gaussian_mixture(x, k, threads=THREADS),
            "scikit-learn",
            lambda x=x, k=k: (model := GaussianMixture(k, random_state=0), model.fit_predict(x))[0],
            2,
        )
        yield row
        per_row = (round(value, 5) for value in (-ours.log_likelihood / count, -peer_result.score(x)))
        yield make_loss_row("its negative log-likelihood per row", next(per_row), "scikit-learn", next(per_row))


def measure_som(directory: Path) -> Iterator[Row]:
    x = generate_gaussian_clusters(20_000, 10, 10)[0]

    def fit_minisom() -> MiniSom:
        peer = MiniSom(10, 10, 10, random_seed=0)
        peer.random_weights_init(x)
        peer.train(x, 10, random_order=True, use_epochs=True)
        return peer

    title = "SOM, 20,000 x 10, 10 x 10 map, 10 epochs"
    row, ours, peer_result = time_side_by_side(
        title, lambda: sc.som(x, grid=(10, 10), epochs=10, threads=THREADS), "MiniSom", fit_minisom, 10
    )
    yield row
    yield make_loss_row("its quantisation error", ours.quantization_error, "MiniSom", peer_result.quantization_error(x))
    yield Row(
        "its topographic error",
        f"{ours.topographic_error:.3f}",
        f"MiniSom {peer_result.topographic_error(x):.3f}",
        "",
        "",
        None,
    )


def measure_nmds(directory: Path) -> Iterator[Row]:
    x = generate_gaussian_clusters(1000, 10, 10)[0]
    np.savetxt(directory / "x", x)
    script = "d <- dist(read.table('x')); for (i in 1:3) cat(system.time(fit <- monoMDS(d))[3], fit$stress, '')"
    peer, matrix = run_r_script(script, directory), sc.DissimilarityMatrix(pdist(x))
    seconds = measure_min_time(lambda: sc.nmds(matrix, threads=THREADS))
    yield make_speed_row("NMDS, 1,000 items, 2 starts", seconds, {"monoMDS, 1 start": min(peer[::2])}, 2)
    yield make_loss_row("its stress", sc.nmds(matrix).stress, "monoMDS, best of 3", min(peer[1::2]))


def measure_linear_methods(directory: Path) -> Iterator[Row]:
    (x, y), wide = generate_gaussian_clusters(200_000, 20, 10), generate_gaussian_clusters(500, 5000, 10)[0]
    counts, subset, square = abs(x).round(), slice(20_000), generate_gaussian_clusters(2000, 2000, 10)[0]
    pairs = {
        "PCA, 200,000 x 20": (lambda: sc.pca(x), lambda: PCA().fit_transform(x)),
        "PCA, 500 x 5,000": (lambda: sc.pca(wide), lambda: PCA().fit_transform(wide)),
        "PCA, 2 axes of 2,000 x 2,000": (lambda: sc.pca(square, axes=2), lambda: PCA(2).fit_transform(square)),
        "LDA, fit and predict 200,000 x 20": (
            lambda: sc.lda(x, y).predict(x),
            lambda: LinearDiscriminantAnalysis(solver="lsqr").fit(x, y).predict(x),
        ),
        "QDA": (lambda: sc.qda(x, y).predict(x), lambda: QuadraticDiscriminantAnalysis().fit(x, y).predict(x)),
        "Gaussian Bayes": (lambda: sc.gaussian_bayes(x, y).predict(x), lambda: GaussianNB().fit(x, y).predict(x)),
        "multinomial Bayes": (
            lambda: sc.multinomial_bayes(counts, y).predict(counts),
            lambda: MultinomialNB().fit(counts, y).predict(counts),
        ),
        "k-nearest neighbours, 20,000 x 20": (
            lambda: sc.train(x[subset], y[subset], "knn").predict(x[subset]),
            lambda: KNeighborsClassifier().fit(x[subset], y[subset]).predict(x[subset]),
        ),
    }
    for title, (ours, peer_function) in pairs.items():
        yield time_side_by_side(title, ours, "scikit-learn", peer_function, None if title.startswith("k-") else 1)[0]


def measure_canonical_methods(directory: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 8))
    y = rng.poisson(np.exp(x @ rng.normal(size=(8, 300)) / 4))
    np.savetxt(directory / "x", x)
    np.savetxt(directory / "y", y)
    calls = {
        "CA, 2,000 x 300": (lambda: sc.ca(y), "cca(y)"),
        "CCA, 8 constraints": (lambda: sc.cca(y, x), "cca(y, x)"),
        "RDA, 8 constraints": (lambda: sc.rda(y, x), "rda(y, x)"),
    }
    for title, (ours, call) in calls.items():
        script = "x <- as.matrix(read.table('x')); y <- as.matrix(read.table('y')); "
        script += f"cat(replicate(3, system.time({call})[3]))"
        yield make_speed_row(title, measure_min_time(ours), {"vegan": min(run_r_script(script, directory))}, 1)


def measure_taxonomy(directory: Path) -> Iterator[Row]:
    genes = datasets.read_records(datasets.get_reference_path("rrna/16s_taxxi_ten.fa.gz"))
    taxa = datasets.read_labels(labels := "rrna/16s_taxxi_ten.labels.tsv.gz")
    training_genes = {name: genes[name] for index, name in enumerate(genes) if index % 5}
    genera = {taxa[name] for name in training_genes}
    held_out = {name: genes[name] for name in genes if name not in training_genes and taxa[name] in genera}
    query_path, training_path = (
        datasets.write_records(held_out, directory / "new.fa"),
        datasets.write_records(training_genes, directory / "known.fa"),
    )
    sintax_path = datasets.write_records(
        {f"{name};tax={taxa[name].replace(';', ',')};": training_genes[name] for name in training_genes},
        directory / "db.fa",
    )
    ours = [
        SEQCLUST,
        "classify",
        training_path,
        "--labels",
        datasets.get_reference_path(labels),
        "--predict",
        query_path,
        "-o",
        directory / "ours",
    ]
    peer = ["vsearch", "--sintax", query_path, "--db", sintax_path, "--randseed", 1, "--tabbedout", directory / "peer"]
    seconds = [measure_min_time(lambda call=call: run_command(*call, "--threads", THREADS)) for call in (ours, peer)]

    def compute_accuracy(path: Path) -> float:
        rows = (line.split("\t") for line in path.read_text().splitlines())
        predictions = {row[0]: row[1].rpartition("g:")[2].partition("(")[0] for row in rows}
        return np.mean([predictions[name] == taxa[name].rpartition("g:")[2] for name in held_out])

    accuracy, title = compute_accuracy(directory / "ours"), f"16S genus, every fifth gene held out ({len(held_out)})"
    yield Row(
        title,
        f"{accuracy:.1%}",
        f"vsearch --sintax {compute_accuracy(directory / 'peer'):.1%}",
        "",
        "95%",
        accuracy >= 0.95,
    )
    yield make_speed_row("its time, training included", seconds[0], {"vsearch": seconds[1]}, None)


def measure_million_rows(directory: Path) -> Iterator[Row]:
    """Time whole processes, and report their peak memory above that of the same job on 6,000 rows."""
    x, y = generate_gaussian_clusters(1_000_000, 10, 5)
    for name, rows in (("small", slice(6000)), ("all", slice(None))):
        np.savez(directory / f"{name}.npz", x=x[rows], y=y[rows])
        np.savetxt(directory / f"{name}.tsv", x[rows], "%.5f", "\t")

    def measure_command(title: str, command: Callable[[Path], list]) -> Row:
        baseline, usage = (run_command(*command(directory / name)) for name in ("small", "all"))
        extra_megabytes = usage.megabytes - baseline.megabytes
        return Row(f"a million rows: {title}", f"{usage.seconds:.1f} s", "", f"+{extra_megabytes:.0f} MB", "", None)

    for call in (
        "kmeans(x, 5)",
        "fuzzy_cmeans(x, 5)",
        "gaussian_mixture(x, 5)",
        "som(x, 5, grid=(10, 10))",
        "dbscan(x[:, :3], 0.1)",
        "cluster(x[:, :3], 'single', k=5)",
        "pca(x)",
        "lda(x, y).predict(x)",
    ):
        script = f"import sys, numpy, seqclust as sc; x, y = numpy.load(sys.argv[1]).values(); sc.{call}"
        yield measure_command(f"`{call}`", lambda path, script=script: [sys.executable, "-c", script, f"{path}.npz"])
    yield measure_command(
        "the command, k-means on a TSV", lambda path: [SEQCLUST, "cluster", f"{path}.tsv", "--method=kmeans", "-k5"]
    )


GROUPS = [
    measure_kmeans,
    measure_dbscan,
    measure_mixtures,
    measure_som,
    measure_nmds,
    measure_linear_methods,
    measure_canonical_methods,
    measure_taxonomy,
    measure_million_rows,
]
