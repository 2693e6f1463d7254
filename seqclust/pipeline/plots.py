"""Select and draw the plot of ``cluster --plot`` and ``evaluate --plot``."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from seqclust.errors import DataError, UsageError
from seqclust.evaluation.scores import Evaluation
from seqclust.io.tables.labels import LabelsLike
from seqclust.model.clustering import Clustering
from seqclust.model.config.analysis import AnalysisConfig
from seqclust.model.config.methods import ClusterConfig, TreeConfig
from seqclust.model.table import Table
from seqclust.model.tree import Tree
from seqclust.ordination.components import compute_pca
from seqclust.pipeline.analysis import Analysis, open_analysis
from seqclust.pipeline.inputs import InputLike, load_any
from seqclust.pipeline.methods.clustering import get_cluster_method, resolve_cluster_config
from seqclust.pipeline.methods.trees import (
    DEFAULT_TREE_METHOD,
    TREE_METHODS,
)
from seqclust.pipeline.runs.run import compute_run
from seqclust.pipeline.workflow import compute_clusters, cut_input_tree, plan_storage
from seqclust.report.plots.bars import plot_silhouette, plot_sizes
from seqclust.report.plots.canvas import create_panels, escape_label
from seqclust.report.plots.grids import plot_agreement, plot_heatmap, plot_u_matrix
from seqclust.report.plots.planes import plot_biplot, plot_voronoi
from seqclust.report.plots.trees import plot_mst, plot_tree
from seqclust.report.views import compute_landmark_pcoa
from seqclust.trees.hierarchical.linkage import minimum_spanning_tree

_REQUIRED_METHODS = {"voronoi": "kmeans", "u-matrix": "som"}
_TREE_KINDS = ("tree", "circular")


def cluster_and_plot(
    data: InputLike, kind: str | None, config: AnalysisConfig, cluster_config: ClusterConfig
) -> tuple[Clustering, Axes]:
    """Cluster and draw from one reading of the input. A matrix is computed only if either step needs it."""
    cluster_config = resolve_cluster_config(cluster_config)
    method = get_cluster_method(cluster_config)
    kind = kind or method.default_plot
    if _REQUIRED_METHODS.get(kind, method.name) != method.name:
        raise UsageError(f"the {kind} plot needs --method {_REQUIRED_METHODS[kind]}")
    dataset = load_any(data, config.input)
    if isinstance(dataset, Tree):
        if kind not in (*_TREE_KINDS, "sizes"):
            raise UsageError(f"the {kind} plot needs the data, not a tree")
        clustering = cut_input_tree(dataset, config, cluster_config)
        if kind == "sizes":
            return clustering, plot_sizes(clustering)
        return clustering, plot_tree(dataset, clustering, circular=kind == "circular")
    is_euclidean_table = isinstance(dataset, Table) and config.distances.features.metric in (None, "euclidean")
    if kind in ("sizes", "voronoi", "u-matrix") or (kind == "ordination" and is_euclidean_table):
        with open_analysis(dataset, config, method.input_kind) as analysis:
            clustering = compute_clusters(analysis, cluster_config)
            return clustering, _plot_without_matrix(analysis, clustering, kind)
    tree_config = TreeConfig(method.name if method.name in TREE_METHODS else DEFAULT_TREE_METHOD)
    with open_analysis(dataset, config) as analysis:
        plan_storage(analysis, tree_config, cluster_config, keep_matrix=kind not in _TREE_KINDS)
        result = compute_run(analysis, tree_config, cluster_config)
        return result.clustering, _plot_from_distances(analysis, result.tree, result.clustering, kind)


def _plot_without_matrix(analysis: Analysis, clustering: Clustering, kind: str) -> Axes:
    if kind == "ordination":
        return plot_biplot(compute_pca(analysis.table, 2, None, analysis.threads), clustering)
    if kind == "voronoi":
        return plot_voronoi(clustering, analysis.dataset)
    return (plot_sizes if kind == "sizes" else plot_u_matrix)(clustering)


def _plot_from_distances(analysis: Analysis, tree: Tree, clustering: Clustering, kind: str) -> Axes:
    if kind in _TREE_KINDS:
        return plot_tree(tree, clustering, circular=kind == "circular")
    if kind == "heatmap":
        return plot_heatmap(analysis.matrix, clustering, tree=tree)
    if kind == "silhouette":
        return plot_silhouette(clustering, analysis.matrix)
    if kind == "mst":
        return plot_mst(minimum_spanning_tree(analysis.matrix, threads=analysis.threads), clustering)
    if (plane := compute_landmark_pcoa(analysis.matrix, analysis.threads)) is None:
        raise DataError("an ordination needs items that differ")
    return plot_biplot(plane, clustering)


def select_evaluation_plot(kind: str | None, has_trees: bool, has_data: bool, has_labels: bool) -> str:
    """Validate the requested `kind`, or return the most informative one that the inputs allow."""
    is_possible = {"silhouette": has_data, "confusion": has_labels, "sizes": True}
    kinds = list(_TREE_KINDS) if has_trees else [name for name in is_possible if is_possible[name]]
    if kind is not None and kind not in kinds:
        requirements = {"silhouette": "clusters and --data", "confusion": "clusters and labels", "sizes": "clusters"}
        raise UsageError(f"the {kind} plot needs {requirements.get(kind, 'trees')}")
    return kind or kinds[0]


def plot_evaluations(
    kind: str, results: Mapping[str, Clustering | Tree], scores: Mapping[str, Evaluation], reference_labels: LabelsLike
) -> Axes:
    """Draw one panel for each file. A single plot chooses its own figure size."""
    subplots = create_panels(len(results), 6, 9 if kind == "tree" else 6) if len(results) > 1 else [None]
    for subplot, (name, result) in zip(subplots, results.items(), strict=True):
        if isinstance(result, Tree):
            ax = plot_tree(result, circular=kind == "circular", ax=subplot)
        elif kind == "silhouette" and (widths := scores[name].silhouettes) is not None:
            ax = plot_silhouette(result, widths, ax=subplot)
        elif kind == "confusion":
            ax = plot_agreement(result, reference_labels, ax=subplot)
        else:
            ax = plot_sizes(result, ax=subplot)
        ax.set_title(escape_label(name[-40:]), size=10)
    return ax
