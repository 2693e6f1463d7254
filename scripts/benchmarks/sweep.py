"""Every command and method"""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fastcluster
import kmedoids
import skbio
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster, decomposition, metrics, mixture, naive_bayes, neighbors, neural_network
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import seqclust as sc
from benchmarks.generated import (
    Dataset,
    generate_genes,
    generate_matrix,
    generate_proteins,
    generate_table,
    generate_wide_table,
)
from benchmarks.harness import SEQCLUST, THREADS, measure_min_time, run_command
from seqclust.model import choices

HEADER = ("Job", "Tiny: command", "1x: call", "10x: call", "10x: command", "Peer at 10x", "Faster by")
_MAX_TINY_SIZE = 60
_TIME_BUDGET_SECONDS = 0.1

threadpool_limits(THREADS)


class Job(NamedTuple):
    """One job as a command and as a call, with a peer that is a function or a command line.

    In `arguments`, ``{}`` is the input path and ``@name`` is a file in the same directory.
    """

    arguments: str
    call: Callable[[Dataset], object]
    peer_name: str = ""
    peer: Callable[[Dataset], object] | str | None = None


def _time_arguments(arguments: str, dataset: Dataset) -> float:
    paths = (
        argument.replace("@", f"{dataset.path.parent}/").replace("{}", str(dataset.path))
        for argument in arguments.split()
    )
    return run_command(*paths).seconds


def _measure_job(job: Job, tiny: Dataset, small: Dataset, large: Dataset) -> tuple[list[float], float, str]:
    """Return the four times of a table row, the speed-up over the peer, and the peer's cell."""
    for dataset in (tiny, small, large):  # each size may need kernels of its own
        job.call(dataset)
    calls = [measure_min_time(partial(job.call, dataset), _TIME_BUDGET_SECONDS) for dataset in (small, large)]
    tiny_seconds, large_seconds = (
        _time_arguments(f"{SEQCLUST} {job.arguments} --threads {THREADS}", dataset) for dataset in (tiny, large)
    )
    if job.peer is None:
        return [tiny_seconds, *calls, large_seconds], float("inf"), ""
    if isinstance(job.peer, str):
        ours, peer_seconds = large_seconds, _time_arguments(job.peer, large)
    else:
        ours, peer_seconds = calls[1], measure_min_time(partial(job.peer, large), _TIME_BUDGET_SECONDS)
    return [tiny_seconds, *calls, large_seconds], peer_seconds / ours, f"{job.peer_name} {peer_seconds:.2g}"


def _measure_jobs(
    directory: Path, generate: Callable[[int, Path], Dataset], size: int, unit: str, rows: dict[str, Any]
) -> Iterator[str]:
    """Yield Markdown rows. A row of several jobs shows their maximum time and minimum speed-up."""
    inputs = [
        generate(count, Path(tempfile.mkdtemp(dir=directory))) for count in (min(_MAX_TINY_SIZE, size), size, 10 * size)
    ]
    logging.getLogger("seqclust").setLevel(logging.ERROR)
    yield f"| **{size:,} and {10 * size:,} {unit}** |" + " |" * (len(HEADER) - 1)
    for name, jobs in rows.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = [_measure_job(job, *inputs) for job in ([jobs] if isinstance(jobs, Job) else jobs)]
        times = " | ".join(
            f"{max(column):.2g}" for column in zip(*(job_times for job_times, _, _ in results), strict=True)
        )
        ratio, peer = min(result[1:] for result in results)
        speedup = f"{ratio:.1f}x" if peer else ""
        yield f"| {name} | {times} | {peer} | {speedup} |"


def _make_job(command: str, function: Callable, *peer: Any, extra_arguments: str = "", **options: Any) -> Job:
    """Make a job that passes `options` to the command as flags and to `function` as keywords."""
    flags = " ".join(f"{'-' if name == 'k' else '--'}{name} {value}" for name, value in options.items())
    return Job(
        f"{command} {{}} {flags} {extra_arguments}",
        lambda dataset: function(dataset.data, threads=THREADS, **options),
        *peer,
    )


_make_cluster_job = partial(_make_job, "cluster", sc.cluster)
_RUN_JOB = Job("run {} -o @run", lambda dataset: sc.run(dataset.data, dataset.path.with_name("run"), threads=THREADS))


def _make_sklearn_peer(model: Any, call: str = "fit") -> tuple[str, Callable[[Dataset], object]]:
    return "scikit-learn", lambda dataset: getattr(model, call)(dataset.array, dataset.labels)


def _make_matrix_job(metric: str) -> Job:
    def run_peer(dataset: Dataset) -> object:
        return pdist(
            dataset.array > 0 if metric == "jaccard" else dataset.array, metric.replace("manhattan", "cityblock")
        )

    return _make_job("matrix", sc.dissimilarity, "SciPy", run_peer, extra_arguments="-o @out.npz", metric=metric)


def _make_tree_job(method: str) -> Job:
    def run_fastcluster(dataset: Dataset) -> object:
        return fastcluster.linkage(
            dataset.array, {"upgma": "average", "wpgma": "weighted", "mst": "single"}.get(method, method)
        )

    def run_skbio(dataset: Dataset) -> object:
        return getattr(skbio.tree, method)(skbio.DistanceMatrix(dataset.array, validate=False))

    peer = ("fastcluster", run_fastcluster) if method in choices.LINKAGES else ("scikit-bio", run_skbio)
    return _make_job("tree", sc.build_tree, *(() if method == "diana" else peer), method=method)


def _make_ordination_job(method: str, *peer: Any) -> Job:
    def call(dataset: Dataset) -> object:
        files = {name: dataset.path.with_name(f"{name}.tsv") for name in file_options}
        return sc.ordinate(dataset.data, method, axes=2, threads=THREADS, **files)

    file_options = {"cca": ["constraints"], "rda": ["constraints"], "lda": ["labels"]}.get(method, [])
    return Job(
        f"ordinate {{}} --method {method} --axes 2 " + "".join(f"--{name} @{name}.tsv" for name in file_options),
        call,
        *peer,
    )


def _make_classification_job(method: str, model: Any = None, **options: Any) -> Job:
    def call(dataset: Dataset) -> object:
        return sc.cross_validate(dataset.data, dataset.labels, method, threads=THREADS, **options)

    def run_peer(dataset: Dataset) -> object:
        return cross_val_predict(model, dataset.array, dataset.labels, cv=options.get("folds", 10))

    arguments = _make_job("classify", call, extra_arguments="--labels @labels.tsv", method=method, **options).arguments
    return Job(arguments, call, "scikit-learn", None if model is None else run_peer)


def _make_evaluation_job(*peer: Any) -> Job:
    def call(dataset: Dataset) -> object:
        return sc.evaluate(dataset.path.with_name("labels.tsv"), dataset.data, threads=THREADS)

    return Job("evaluate @labels.tsv --data {}", call, *peer)


def _make_plot_job(arguments: str, draw: Callable[[Dataset], Any]) -> Job:
    return Job(
        f"{arguments} --plot @plot.png", lambda dataset: sc.save_plot(draw(dataset), dataset.path.with_name("plot.png"))
    )


def measure_sequences(directory: Path) -> Iterator[str]:
    diamond = "DIAMOND", f"diamond blastp -q {{}} -d {{}} --very-sensitive -e 10 -k 500 -p {THREADS} -o @peer"
    cd_hit = f"-i {{}} -T {THREADS} -o @peer -c"
    rows = {
        "`run`": _RUN_JOB,
        "`matrix --measure identity`": _make_job("matrix", sc.dissimilarity, measure="identity"),
        "`search`": _make_job("search", sc.search, *diamond),
        "`search`, each `--sensitivity`": [
            _make_job("search", sc.search, sensitivity=name) for name in choices.SENSITIVITIES
        ],
        "`split`": _make_job("split", sc.split, extra_arguments="-o @sets", identity=0.5),
        "`cluster --identity`": _make_cluster_job("CD-HIT", f"cd-hit {cd_hit} 0.8", identity=0.8),
    }
    yield from _measure_jobs(directory, generate_proteins, 100, "proteins", rows)
    yield from _measure_jobs(
        directory,
        generate_proteins,
        15,
        "proteins",
        {"`align`": Job("align {}", lambda dataset: list(sc.alignments(dataset.data)))},
    )
    yield from _measure_jobs(
        directory,
        generate_genes,
        30,
        "genes",
        {"`cluster`": _make_cluster_job(), "`classify`: `knn`": _make_classification_job("knn")},
    )
    rows = {
        "`cluster --identity`": _make_cluster_job("cd-hit-est", f"cd-hit-est {cd_hit} 0.95", identity=0.95),
        "`classify --predict`": Job(
            "classify {} --predict {} --labels @labels.tsv",
            lambda dataset: sc.train(dataset.data, dataset.labels, threads=THREADS).classify(
                dataset.data, threads=THREADS
            ),
            "vsearch",
            f"vsearch --sintax {{}} --db @tagged.fasta --tabbedout @peer --threads {THREADS}",
        ),
    }
    yield from _measure_jobs(directory, generate_genes, 500, "genes", rows)


def measure_matrices(directory: Path) -> Iterator[str]:
    def run_fasterpam(dataset: Dataset) -> object:
        return kmedoids.fasterpam(squareform(dataset.array), 8, random_state=0, n_cpu=THREADS)

    def run_pcoa(dataset: Dataset) -> object:
        return skbio.stats.ordination.pcoa(skbio.DistanceMatrix(dataset.array, validate=False), "fsvd", 2)

    def run_stability(dataset: Dataset) -> object:
        return sc.stability(dataset.path.with_name("labels.tsv"), dataset.data, threads=THREADS)

    rows = {"`matrix`, each `--metric`": map(_make_matrix_job, choices.METRICS), "`run`": _RUN_JOB}
    yield from _measure_jobs(directory, generate_table, 300, "rows of 24 columns", rows)
    rows = {
        "`tree`, each linkage": map(_make_tree_job, choices.LINKAGES),
        "`tree`: `diana`, `nj`, `bme`": map(_make_tree_job, ("diana", "nj", "bme")),
        "`cluster -k 8`: `kmedoids`": _make_cluster_job("FasterPAM", run_fasterpam, method="kmedoids", k=8),
        "`cluster -k 8`: `nearest`": _make_cluster_job(method="nearest", k=8),
        "`cluster`: `upgma`, `dbscan`": [_make_cluster_job(method=name) for name in ("upgma", "dbscan")],
        "`cluster`: `kmedoids`, `genetic`, `fuzzy`": [
            _make_cluster_job(method=name) for name in ("kmedoids", "genetic", "fuzzy")
        ],
        "`ordinate`: `pcoa`": _make_ordination_job("pcoa", "scikit-bio", run_pcoa),
        "`evaluate --stability`": Job("evaluate @labels.tsv --data {} --stability", run_stability),
    }
    yield from _measure_jobs(directory, generate_matrix, 200, "items of a saved matrix", rows)
    rows = {
        "`ordinate`: `nmds`": _make_ordination_job("nmds"),
        "`--plot`: tree, heat map, biplot": [
            _make_plot_job("tree {}", lambda dataset: sc.plot_tree(sc.upgma(dataset.data))),
            _make_plot_job("matrix {} -o @out.npz", lambda dataset: sc.plot_heatmap(dataset.data)),
            _make_plot_job("ordinate {} --axes 2", lambda dataset: sc.plot_biplot(sc.pcoa(dataset.data, axes=2))),
        ],
    }
    yield from _measure_jobs(directory, generate_matrix, 100, "items of a saved matrix", rows)


def measure_tables(directory: Path) -> Iterator[str]:
    kmeans = _make_cluster_job(*_make_sklearn_peer(cluster.KMeans(8, n_init=10, random_state=0)), method="kmeans", k=8)
    gmm = _make_cluster_job(
        *_make_sklearn_peer(mixture.GaussianMixture(8, tol=1e-5, max_iter=1000, random_state=0)), method="gmm", k=8
    )
    pca = _make_ordination_job("pca", *_make_sklearn_peer(decomposition.PCA(2), "fit_transform"))
    rows = {
        "`cluster -k 8`: `kmeans`": kmeans,
        "`cluster -k 8`: `gmm`": gmm,
        "`cluster -k 8`: `fuzzy`, `som`, `single`": [
            _make_cluster_job(method=name, k=8) for name in ("fuzzy", "som", "single")
        ],
        "`cluster`: `kmeans`, `dbscan`": [_make_cluster_job(method=name) for name in ("kmeans", "dbscan")],
        "`ordinate`: `pca`, `ca`, `lda`": [pca, _make_ordination_job("ca"), _make_ordination_job("lda")],
        "`ordinate`: `cca`, `rda`": map(_make_ordination_job, ("cca", "rda")),
        "`evaluate`": _make_evaluation_job(
            "scikit-learn", lambda dataset: metrics.silhouette_score(dataset.array, dataset.labels)
        ),
    }
    yield from _measure_jobs(directory, generate_table, 2000, "rows of 24 columns", rows)
    yield from _measure_jobs(
        directory, generate_table, 500, "rows of 24 columns", {"`cluster`: `gmm`": _make_cluster_job(method="gmm")}
    )
    rows = {
        "`matrix`": _make_matrix_job("euclidean"),
        "`cluster -k 8`: `kmeans`": kmeans,
        "`ordinate`: `pca`": pca,
        "`classify`: `lda`": _make_classification_job("lda", LinearDiscriminantAnalysis(), folds=5),
    }
    yield from _measure_jobs(directory, generate_wide_table, 500, "columns of 100 rows", rows)


def measure_classifiers(directory: Path) -> Iterator[str]:
    rows = {
        "`classify`: `lda`, `qda`": [
            _make_classification_job("lda", LinearDiscriminantAnalysis(solver="lsqr")),
            _make_classification_job(
                "qda", QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1), shrinkage=0.1
            ),
        ],
        "`classify`: `bayes`, `multinomial`": [
            _make_classification_job("bayes", naive_bayes.GaussianNB()),
            _make_classification_job("multinomial", naive_bayes.MultinomialNB()),
        ],
        "`classify`: `knn`": _make_classification_job("knn", neighbors.KNeighborsClassifier()),
        "`classify --folds loo`: `lda`, `knn`": [
            _make_classification_job(name, folds="loo") for name in ("lda", "knn")
        ],
    }
    yield from _measure_jobs(directory, generate_table, 2000, "rows of 24 columns", rows)
    network = make_pipeline(StandardScaler(), neural_network.MLPClassifier(16, "tanh", solver="lbfgs", max_iter=300))
    rows = {
        "`classify --folds 4`: `lvq`, `rbf`, `perceptron`": [
            _make_classification_job("lvq", folds=4),
            _make_classification_job("rbf", folds=4),
            _make_classification_job("perceptron", network, folds=4),
        ]
    }
    yield from _measure_jobs(directory, generate_table, 300, "rows of 24 columns", rows)


GROUPS = [measure_sequences, measure_matrices, measure_tables, measure_classifiers]
