"""The main job: a matrix, a tree, clusters and a report from one input."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from seqclust.evaluation.reference_labels import find_labeled_items
from seqclust.io.results.clusters import ClusteringLike
from seqclust.io.sequences.reading import extract_paths, materialize_paths
from seqclust.io.streams.output import validate_output_directory
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.labels import LabelsLike, resolve_labels
from seqclust.model.clustering import Clustering
from seqclust.model.config.analysis import SchedulerLike
from seqclust.model.config.distances import MatrixLike
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.methods import ClusterConfig, TreeConfig
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.tree import Tree
from seqclust.pipeline.analysis import Analysis, open_analysis
from seqclust.pipeline.inputs import InputLike, load_labeled_dataset
from seqclust.pipeline.methods.clustering import get_cluster_method
from seqclust.pipeline.methods.registry import InputKind
from seqclust.pipeline.runs.directory import RUN_FILES, write_run_directory
from seqclust.pipeline.runs.record import RunConfig, RunRecord, format_python_call
from seqclust.pipeline.workflow import plan_storage, reroot_tree, validate_outgroup


@dataclass(frozen=True)
class RunResult:
    """The results of `run`.

    Attributes
    ----------
    matrix : DissimilarityMatrix or None
        The dissimilarities, or None if the matrix would exceed `max_matrix_gb` and neither method needs one.
    tree : Tree
        The tree of all items.
    clustering : Clustering
        The clusters.
    """

    matrix: DissimilarityMatrix | None
    tree: Tree
    clustering: Clustering


@document_options
def run(
    data: InputLike,
    output: PathLike | None = None,
    *,
    tree_method: str = "upgma",
    midpoint: bool = False,
    outgroup: str | Sequence[str] | None = None,
    keep_negative: bool = False,
    cluster_method: str | None = None,
    k: int | None = None,
    threshold: float | None = None,
    min_points: int | None = None,
    fuzziness: float | None = None,
    max_singletons: float | None = None,
    identity: float | None = None,
    identity_over: str | None = None,
    coverage: float | None = None,
    prefer: str | None = None,
    priority: PathLike | Iterable[str] | None = None,
    existing: ClusteringLike | None = None,
    init: str | None = None,
    starts: int | None = None,
    batch_size: int | None = None,
    covariance: str | None = None,
    grid: tuple[int, int] | None = None,
    epochs: int | None = None,
    quote_labels: bool = False,
    label: str | None = None,
    labels: LabelsLike = None,
    command: str | None = None,
    keep_matrix: bool = False,
    seed: int = 0,
    measure: str | None = None,
    normalize: str | None = None,
    sparse: bool | None = None,
    max_matrix_gb: float | None = None,
    extend: PathLike | DissimilarityMatrix | None = None,
    aligner: str = "auto",
    sensitivity: str | None = None,
    matrix: MatrixLike | None = None,
    match: float | None = None,
    mismatch: float | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    strand: str | None = None,
    alphabet: str | None = None,
    metric: str | None = None,
    standardize: bool = False,
    kmer: int | None = None,
    input_format: str | None = None,
    similarity: bool = False,
    id_column: str | None = None,
    use: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    transpose: bool = False,
    header: bool | None = None,
    skip_rows: int = 0,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str = "error",
    exclude: str | Sequence[str] | None = None,
    sheet: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: SchedulerLike | None = None,
    work_folder: PathLike | None = None,
) -> RunResult:
    """Compute a matrix, a tree and clusters, and optionally write them with a report.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame, array_like or DissimilarityMatrix
        The items.
    output : path, optional
        The directory that receives matrix.npz, tree.nwk, clusters.tsv, report.html and run.json.
    tree_method : str
        Any method of `build_tree`.
    cluster_method : str, optional
        Any method of `cluster`. By default, sequences are grouped into families.
    quote_labels : bool
        Whether to quote the Newick labels that contain an underscore, for readers that convert it to a space.
    label : str, optional
        The column of reference labels, in the file `labels` or otherwise in the input table. The report compares the
        clusters with them.
    command : str, optional
        The command that the report quotes. The default is this call.
    keep_matrix : bool
        Whether to store the matrix even if it exceeds `max_matrix_gb` and neither method needs one.
    {options}

    Returns
    -------
    RunResult
        The matrix, the tree and the clusters.

    Raises
    ------
    DataError
        If the input cannot be read, or the job does not fit in memory.
    UsageError
        If an option is invalid or does not apply, or `output` cannot be written.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.run(sc.example_path("iris"), k=3).clustering.sizes.tolist()
    [64, 50, 36]
    """
    config = RunConfig.parse_call(locals())
    data = materialize_paths(data) if isinstance(data, Iterator | set) else data
    input_paths, distances = extract_paths(data), config.analysis.distances
    if output is not None:
        option_paths = distances.extend, distances.alignment.scoring.matrix, priority, existing
        validate_output_directory(output, RUN_FILES, [*input_paths, labels, *option_paths])
    dataset, reference_labels = load_labeled_dataset(data, label, labels, config.analysis.input)
    if reference_labels is not None:
        find_labeled_items(reference_labels := resolve_labels(dataset.ids, reference_labels))
    validate_outgroup(dataset.ids, config.tree)
    input_kind = InputKind.DISSIMILARITIES if identity is None else InputKind.SEQUENCES
    with open_analysis(dataset, config.analysis, input_kind) as analysis:
        plan_storage(analysis, config.tree, config.clusters, keep_matrix)
        if analysis.matrix_free_distances is not None and output is not None:
            validate_output_directory(output, RUN_FILES[1:], input_paths, stale_patterns=RUN_FILES[:1])
        result = compute_run(analysis, config.tree, config.clusters)
        if output is not None:
            command = command or format_python_call(input_paths, config)
            record = RunRecord.from_analysis(analysis, config, result.clustering, input_paths, command)
            write_run_directory(
                Path(output), analysis, result.tree, result.clustering, record, reference_labels, quote_labels
            )
    return result


def compute_run(analysis: Analysis, tree_config: TreeConfig, cluster_config: ClusterConfig) -> RunResult:
    """Compute the tree and the clusters of an analysis whose storage is planned."""
    method, clustering = get_cluster_method(cluster_config), None
    analysis.validate_threshold(cluster_config.threshold)
    if method.input_kind is not InputKind.DISSIMILARITIES:  # its errors should not wait for the matrix
        clustering = method.function(analysis, cluster_config)
    tree = reroot_tree(analysis.build_tree(tree_config), tree_config)
    matrix = analysis.matrix if analysis.matrix_free_distances is None else None
    return RunResult(matrix, tree, clustering or method.function(analysis, cluster_config))
