"""The clustering methods. Every tree method is one too, by cutting its tree."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from seqclust.errors import UsageError, reject_options
from seqclust.model.choices import MIN_POINTS
from seqclust.model.config.methods import ClusterConfig, TreeConfig
from seqclust.pipeline.methods.registry import InputKind, Method, MethodRegistry
from seqclust.pipeline.methods.trees import DEFAULT_TREE_METHOD, TREE_METHODS

if TYPE_CHECKING:
    from seqclust.model.clustering import Clustering
    from seqclust.pipeline.analysis import Analysis

ClusterFunction = Callable[["Analysis", ClusterConfig], "Clustering"]

CLUSTER_METHODS = MethodRegistry[ClusterFunction]("cluster", common_options=("seed",))


def get_cluster_method(config: ClusterConfig) -> Method[ClusterFunction]:
    """Return the registry entry for ``config.method``, or that of upgma if it is None."""
    return CLUSTER_METHODS[config.method or DEFAULT_TREE_METHOD]


def resolve_cluster_config(config: ClusterConfig) -> ClusterConfig:
    """Validate `config` before any work is done, and return it with its method's defaults."""
    from seqclust.model.clustering import validate_cut, validate_fuzziness, validate_min_points

    if config.identity is not None:
        if config.method not in (None, "greedy"):
            raise UsageError(
                f"identity selects the greedy method: for {config.method}, give the identity measure and a threshold"
            )
        config = replace(config, method="greedy")
    validate_cut(config.k, config.threshold)
    config = CLUSTER_METHODS.resolve_config(config.method or DEFAULT_TREE_METHOD, config)
    validate_min_points(config.min_points)
    validate_fuzziness(config.fuzziness)
    if config.method == "nearest":
        from seqclust.clustering.nearest import validate_nearest_options

        validate_nearest_options(config.k, config.threshold, config.max_singletons)
    return config


def _cut_tree(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.families import cluster_families, supports_families
    from seqclust.clustering.tree_cut import cut_tree
    from seqclust.trees.distance.additive import to_log_scores

    if config.has_cut and analysis.can_link_by_spatial_index(config.method):
        return analysis.spatial_index.cut_single_link(config.k, config.threshold)
    if analysis.matrix_free_distances is not None:
        return analysis.matrix_free_distances.cut_single_link(config.k, config.threshold)
    method = get_cluster_method(config).name
    matrix, tree = analysis.matrix, analysis.build_tree(TreeConfig(method))
    if config.method is None and not config.has_cut and supports_families(matrix):
        return cluster_families(matrix, tree, analysis.threads)
    threshold = config.threshold
    if threshold is not None and analysis.converts_to_log_scores(method):
        threshold = float(to_log_scores(threshold))
    return cut_tree(matrix, tree, config.k, threshold, analysis.threads)


CLUSTER_METHODS.update(
    (name, replace(method, function=_cut_tree, options={"k": None, "threshold": None}))  # type: ignore[arg-type, misc]
    for name, method in TREE_METHODS.items()
)


@CLUSTER_METHODS.register("kmedoids", "k-medoids", options={"k": None}, supports_sparse=True)
def _run_kmedoids(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.choose_k import cluster_from_medoids

    if analysis.matrix_free_distances is not None:
        return analysis.matrix_free_distances.cluster_by_sampled_medoids(config.k, config.seed)
    return cluster_from_medoids(analysis.matrix, config.k, config.seed, analysis.threads)


@CLUSTER_METHODS.register("genetic", "a genetic search for medoids", options={"k": None}, supports_sparse=True)
def _run_genetic(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.choose_k import cluster_from_medoids
    from seqclust.clustering.medoids.genetic import evolve_medoids

    return cluster_from_medoids(
        analysis.matrix,
        config.k,
        config.seed,
        analysis.threads,
        lambda search, k: evolve_medoids(search, k, config.seed),
    )


@CLUSTER_METHODS.register(
    "fuzzy", "fuzzy clustering", options={"k": None, "fuzziness": None}, default_plot="ordination"
)
def _run_fuzzy(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    """Run fuzzy c-means on Euclidean coordinates, and FANNY on any other dissimilarities."""
    fuzziness, seed, threads = config.fuzziness, config.seed, analysis.threads
    if analysis.has_coordinates and analysis.metric == "euclidean":
        from seqclust.clustering.centroids.cmeans import fit_fuzzy_cmeans

        return _fit_centroids(
            analysis, config, lambda k: fit_fuzzy_cmeans(analysis.points, k, fuzziness, seed, threads)
        )
    from seqclust.clustering.choose_k import cluster_from_medoids
    from seqclust.clustering.medoids.fanny import fit_fuzzy_clusters

    return cluster_from_medoids(
        analysis.matrix, config.k, seed, threads, lambda search, k: fit_fuzzy_clusters(search, k, fuzziness, seed)
    )


@CLUSTER_METHODS.register(
    "dbscan",
    "DBSCAN",
    options={"threshold": None, "min_points": MIN_POINTS},
    supports_sparse=True,
    default_plot="ordination",
)
def _run_dbscan(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.density.matrix_dbscan import dbscan, find_knee_radius

    min_points = config.min_points or MIN_POINTS
    if not analysis.supports_spatial_index:
        return dbscan(analysis.matrix, config.threshold, min_points=min_points, threads=analysis.threads)
    if config.threshold is not None:
        return analysis.spatial_index.run_dbscan(config.threshold, min_points)
    radius = find_knee_radius(analysis.spatial_index.compute_core_distances(min_points))
    return analysis.spatial_index.run_dbscan(radius, min_points).record_decisions(criterion="knee", threshold=radius)


@CLUSTER_METHODS.register(
    "nearest",
    "the nearest-neighbour method",
    options={"k": None, "threshold": None, "max_singletons": None},
    supports_sparse=True,
)
def _run_nearest(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.nearest import nearest_neighbor_clusters

    return nearest_neighbor_clusters(
        analysis.matrix, config.threshold, k=config.k, max_singletons=config.max_singletons, threads=analysis.threads
    )


@CLUSTER_METHODS.register(
    "greedy",
    "greedy assignment to representatives",
    input_kind=InputKind.SEQUENCES,
    options={"identity_over": "shorter"} | dict.fromkeys(("identity", "coverage", "prefer", "priority", "existing")),
    required_options=("identity",),
    default_plot="sizes",
)
def _run_greedy(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.pipeline.identity import cluster_greedily

    return cluster_greedily(analysis.sequences, config, analysis.config.alignment, analysis.context)


@CLUSTER_METHODS.register(
    "kmeans",
    "k-means",
    input_kind=InputKind.COORDINATES,
    options={"k": None, "init": "k-means++", "starts": None, "batch_size": None},
    default_plot="voronoi",
)
def _run_kmeans(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.centroids.kmeans import fit_kmeans

    def fit_model(k: int) -> "Clustering":
        return fit_kmeans(analysis.points, k, config.init, config.starts, config.batch_size, config.seed, threads)

    threads = analysis.threads
    return _fit_centroids(analysis, config, fit_model)


@CLUSTER_METHODS.register(
    "gmm",
    "a Gaussian mixture",
    input_kind=InputKind.COORDINATES,
    options={"k": None, "covariance": None, "starts": None},
    default_plot="ordination",
)
def _run_gaussian_mixture(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.centroids.mixture import fit_gaussian_mixture

    _require_euclidean_metric(analysis, config)
    result = fit_gaussian_mixture(
        analysis.points, config.k, config.covariance, config.starts, config.seed, analysis.threads
    )
    return result if config.k else result.record_decisions(criterion="BIC")


@CLUSTER_METHODS.register(
    "som",
    "a self-organising map",
    input_kind=InputKind.COORDINATES,
    options={"k": None, "grid": None, "epochs": None},
    default_plot="u-matrix",
)
def _run_som(analysis: "Analysis", config: ClusterConfig) -> "Clustering":
    from seqclust.clustering.centroids.som import fit_som

    return _fit_centroids(
        analysis,
        config,
        lambda k: fit_som(analysis.points, k, config.grid, config.epochs, config.seed, analysis.threads),
    )


def _require_euclidean_metric(analysis: "Analysis", config: ClusterConfig) -> None:
    if analysis.metric != "euclidean":
        reject_options(f"to {config.method}, which is Euclidean", metric=analysis.metric)


def _fit_centroids(
    analysis: "Analysis", config: ClusterConfig, fit_model: Callable[[int], "Clustering"]
) -> "Clustering":
    """Fit a method that is built on k-means, which selects k for it if the config has none."""
    _require_euclidean_metric(analysis, config)
    if config.k is not None:
        return fit_model(config.k)
    from seqclust.clustering.centroids.selection import select_kmeans_k

    result = fit_model(select_kmeans_k(analysis.points, config.seed, analysis.threads))
    return result.record_decisions(criterion="silhouette", k_selected_by="kmeans")
