"""The table that ``seqclust evaluate`` prints, for files of clusterings or of trees."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace

from seqclust.errors import DataError, UsageError, prefix_errors, reject_options
from seqclust.evaluation.scores import Evaluation
from seqclust.io.results.clusters import read_clusters_or_tree
from seqclust.io.streams.source import PathLike, get_display_name
from seqclust.io.tables.labels import LabelsLike, resolve_labels
from seqclust.io.tables.reading import get_label_cells
from seqclust.model.clustering import Clustering
from seqclust.model.config.analysis import AnalysisConfig
from seqclust.model.config.base import Config
from seqclust.model.config.methods import ClusterConfig
from seqclust.model.ids.matching import match_all_ids
from seqclust.model.table import Table
from seqclust.model.tree import Tree
from seqclust.pipeline.analysis import Analysis, open_analysis
from seqclust.pipeline.evaluation.scores import agreement, evaluate_clustering
from seqclust.pipeline.evaluation.stability import PerturbationConfig, compute_stability
from seqclust.pipeline.execution import reject_alignment_execution
from seqclust.pipeline.inputs import load_input
from seqclust.pipeline.methods.clustering import resolve_cluster_config
from seqclust.trees.comparison import cophenetic_correlation, robinson_foulds

Row = dict[str, object]


@dataclass(frozen=True, eq=False)
class EvaluationConfig(Config):
    """The options of ``seqclust evaluate``. `methods` has one name for all files, or one for each."""

    data: Sequence[PathLike] = ()
    labels: PathLike | None = None
    label: str | None = None
    per_cluster: bool = False
    stability: bool = False
    methods: Sequence[str] = ()
    plot: PathLike | None = None
    plot_kind: str | None = None
    analysis: AnalysisConfig = AnalysisConfig()
    clusters: ClusterConfig = ClusterConfig()
    perturbation: PerturbationConfig = PerturbationConfig()

    def __post_init__(self) -> None:
        if not self.stability:
            reject_options("without --stability", method=self.methods or None)
            self.clusters.reject_options("without --stability", allowed=("seed",))
            self.perturbation.reject_options("without --stability")
        if not self.data:
            reject_options("without --data", stability=self.stability, label=self.table_label)
            self.analysis.input.reject_options("without --data")
            self.analysis.distances.reject_options("without --data")
            reject_alignment_execution(self.analysis.execution)

    @property
    def table_label(self) -> str | None:
        """`label`, if it names a column of the data and not of the file `labels`."""
        return None if self.labels else self.label


def evaluate_files(paths: Sequence[PathLike], config: EvaluationConfig) -> list[Row]:
    """Return a row for each file, or for each cluster of each file, and save any plot with a panel for each file."""
    if len(config.methods) not in (0, 1, len(paths)):
        raise UsageError(f"give --method once, or once for each of the {len(paths)} files")
    results = _read_results(paths)
    trees = {name: result for name, result in results.items() if isinstance(result, Tree)}
    clusterings = {name: result for name, result in results.items() if isinstance(result, Clustering)}
    if trees:
        reject_options("to trees", labels=config.labels, label=config.label)
        reject_options("to trees", per_cluster=config.per_cluster, stability=config.stability)
    if config.plot is not None:
        from seqclust.pipeline.plots import plot_evaluations, select_evaluation_plot
        from seqclust.report.plots.canvas import save_plot

        has_labels = bool(config.labels or config.label)
        plot_kind = select_evaluation_plot(config.plot_kind, bool(trees), bool(config.data), has_labels)
    with ExitStack() as stack:
        analysis = None
        if config.data:
            dataset = load_input(list(config.data), config.analysis.input, config.table_label)
            analysis = stack.enter_context(open_analysis(dataset, config.analysis))
        reference_labels, scores = _load_labels(next(iter(results.values())).ids, analysis, config), {}
        for name, clustering in clusterings.items():
            with prefix_errors(name):
                scores[name] = evaluate_clustering(clustering, analysis, reference_labels, config.clusters.seed)
        if config.plot is not None:
            save_plot(plot_evaluations(plot_kind, results, scores, reference_labels), config.plot)
        if trees:
            return _tabulate_trees(trees, analysis)
        if config.per_cluster or config.stability:
            return _tabulate_clusters(clusterings, scores, analysis, config)
        return _tabulate_clusterings(clusterings, scores)


def _read_results(paths: Sequence[PathLike]) -> dict[str, Clustering | Tree]:
    """Read files that must all be trees or all be clusterings, of the same items."""
    results = {get_display_name(path): read_clusters_or_tree(path) for path in paths}
    if len(results) < len(paths):
        raise UsageError("a file is named twice")
    (first_name, first), *others = results.items()
    for name, result in others:
        if isinstance(result, Tree) != isinstance(first, Tree):
            raise UsageError(f"of {first_name} and {name}, only one is a tree: cut it with 'seqclust cluster' first")
        match_all_ids(result.ids, first.ids, name, first_name)
    return results


def _load_labels(ids: tuple[str, ...], analysis: Analysis | None, config: EvaluationConfig) -> LabelsLike:
    if config.labels is not None:
        return dict(zip(ids, resolve_labels(ids, config.labels, config.label), strict=True))
    if config.label is not None and analysis and isinstance(analysis.dataset, Table):
        return dict(zip(analysis.dataset.ids, get_label_cells(analysis.dataset), strict=True))
    return None


def _tabulate_clusters(
    clusterings: dict[str, Clustering],
    scores: dict[str, Evaluation],
    analysis: Analysis | None,
    config: EvaluationConfig,
) -> list[Row]:
    rows: list[Row] = []
    for file_index, (name, clustering) in enumerate(clusterings.items()):
        columns = dict(scores[name].per_cluster)
        if config.stability and analysis:
            method = config.methods[file_index % len(config.methods)] if config.methods else None
            cluster_config = resolve_cluster_config(replace(config.clusters, method=method))
            result = compute_stability(clustering, analysis, cluster_config, config.perturbation)
            columns |= {"stability_resampled": result.resampled, "stability_noisy": result.noisy}
        cells = zip(*(column.tolist() for column in columns.values()), strict=True)
        rows += [{"clustering": name, **dict(zip(columns, row, strict=True))} for row in cells]
    if not rows:
        raise DataError("there are no clusters: every item is noise")
    return rows


def _tabulate_clusterings(clusterings: dict[str, Clustering], scores: dict[str, Evaluation]) -> list[Row]:
    rows: list[Row] = []
    for (name, evaluation), rand_indices in zip(scores.items(), agreement(list(clusterings.values())), strict=True):
        values = {score.name: getattr(evaluation, score.name) for score in fields(evaluation) if score.repr}
        rows.append({"clustering": name, **{score: value for score, value in values.items() if value is not None}})
        if len(scores) > 1:
            rows[-1] |= {f"ari:{other}": ari for other, ari in zip(scores, rand_indices.tolist(), strict=True)}
    return rows


def _tabulate_trees(trees: dict[str, Tree], analysis: Analysis | None) -> list[Row]:
    rows = []
    for name, tree in trees.items():
        row: Row = {"tree": name, "leaves": len(tree), "length": float(tree.branch_lengths.sum())}
        if analysis:
            with prefix_errors(name):
                row["cophenetic"] = cophenetic_correlation(tree, analysis.matrix, threads=analysis.threads)
        for prefix in ("rf", "nrf") if len(trees) > 1 else ():
            for other in trees:
                row[f"{prefix}:{other}"] = robinson_foulds(tree, trees[other], normalized=prefix == "nrf")
        rows.append(row)
    return rows
