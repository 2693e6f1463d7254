"""The steps of the main job, one call each: any input to a matrix, a tree or clusters."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from seqclust.errors import UsageError, reject_options
from seqclust.io.results.clusters import ClusteringLike
from seqclust.io.sequences.reading import SequencesLike, as_sequences
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.reading import is_frame
from seqclust.model.choices import MIN_POINTS
from seqclust.model.clustering import Clustering
from seqclust.model.config.analysis import AnalysisConfig, SchedulerLike
from seqclust.model.config.distances import MatrixLike
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.methods import ClusterConfig, TreeConfig
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.tree import Tree
from seqclust.pipeline.analysis import Analysis, open_analysis
from seqclust.pipeline.execution import reject_alignment_execution
from seqclust.pipeline.inputs import InputLike, is_numeric_data, is_possible_matrix, load_any, load_input
from seqclust.pipeline.methods.clustering import CLUSTER_METHODS, get_cluster_method, resolve_cluster_config
from seqclust.pipeline.methods.registry import InputKind
from seqclust.pipeline.methods.trees import SPANNING_TREE_METHODS, TREE_METHODS, resolve_tree_config
from seqclust.trees.rooting import find_outgroup_indices, root_at_midpoint, root_at_outgroup


@document_options
def dissimilarity(
    data: InputLike,
    *,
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
) -> DissimilarityMatrix:
    """Compute the dissimilarities of all pairs of sequences or table rows, or load a saved matrix.

    Sequences are aligned locally (Smith and Waterman 1981, J. Mol. Biol. 147:195).

    Parameters
    ----------
    data : path, sequences, Table, DataFrame, array_like or DissimilarityMatrix
        The items to compare.
    {options}

    Returns
    -------
    DissimilarityMatrix
        The matrix, in the order of the input. It is a `SparseDissimilarityMatrix` if only related pairs are stored.

    Raises
    ------
    DataError
        If the input cannot be read, or the matrix does not fit in memory.
    UsageError
        If an option is invalid or does not apply to the input.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.dissimilarity({"gene": "ACGGTCATTGCAAGTCCGTA", "reverse": "TACGGACTTGCAATGACCGT"})["gene", "reverse"]
    0.0
    """
    config = AnalysisConfig.parse(locals())
    with open_analysis(load_input(data, config.input), config) as analysis:
        return analysis.matrix


@document_options
def build_tree(
    data: InputLike | Tree,
    method: str | None = None,
    *,
    midpoint: bool = False,
    outgroup: str | Sequence[str] | None = None,
    keep_negative: bool = False,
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
) -> Tree:
    """Build a tree of any input, or reroot an existing tree.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame, array_like, DissimilarityMatrix or Tree
        The items, or a tree to reroot.
    method : str, optional
        upgma (the default), wpgma, single, complete, ward, mst, diana, nj or bme. The functions `linkage`, `diana`,
        `neighbor_joining` and `minimum_evolution` describe them.
    {options}

    Returns
    -------
    Tree
        A rooted tree whose leaves are the items.

    Raises
    ------
    DataError
        If the input cannot be read, the job does not fit in memory, or `outgroup` is not a clade.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.build_tree(sc.DissimilarityMatrix([2, 6, 6], ids="abc")).to_newick()
    '((a:1.0,b:1.0):2.0,c:3.0);'
    """
    config, tree_config = AnalysisConfig.parse(locals()), resolve_tree_config(TreeConfig.parse(locals()))
    dataset = load_any(data, config.input)
    validate_outgroup(dataset.ids, tree_config)
    if isinstance(dataset, Tree):
        reject_options_for_tree(config, method)
        return reroot_tree(dataset, tree_config)
    with open_analysis(dataset, config) as analysis:
        if analysis.can_link_by_spatial_index(tree_config.method):
            return reroot_tree(analysis.spatial_index.build_single_link_tree(), tree_config)
        plan_storage(analysis, tree_config, None)
        return reroot_tree(analysis.build_tree(tree_config), tree_config)


@document_options
def cluster(
    data: InputLike | Tree,
    method: str | None = None,
    *,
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
) -> Clustering:
    """Cluster any input by any method.

    Without `method`, `k`, `threshold` or `identity`, sequences are grouped into families. Otherwise a missing `k` is
    selected by the mean silhouette (Rousseeuw 1987, J. Comput. Appl. Math. 20:53), or for gmm by BIC.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame, array_like, DissimilarityMatrix or Tree
        The items, or a tree to cut.
    method : str, optional
        Any method of `build_tree`, whose tree is cut (the default is upgma), or kmedoids, genetic, fuzzy, dbscan,
        nearest, greedy, kmeans, gmm or som.
    {options}

    Returns
    -------
    Clustering
        The cluster of each item and the representative of each cluster.

    Raises
    ------
    DataError
        If the input cannot be read, or the job does not fit in memory.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.cluster(sc.example_path("proteins"))
    Clustering(96 items in 8 clusters)
    """
    config, cluster_config = AnalysisConfig.parse(locals()), resolve_cluster_config(ClusterConfig.parse(locals()))
    if identity is not None and id_column is None and is_frame(data):
        data = as_sequences(cast(SequencesLike, data), alphabet=alphabet)
    dataset = load_any(data, config.input)
    if isinstance(dataset, Tree):
        return cut_input_tree(dataset, config, cluster_config)
    with open_analysis(dataset, config, get_cluster_method(cluster_config).input_kind) as analysis:
        return compute_clusters(analysis, cluster_config)


@document_options
def dbscan(
    data: InputLike,
    radius: float | None = None,
    *,
    min_points: int = MIN_POINTS,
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
) -> Clustering:
    """Cluster by density with DBSCAN (Ester et al. 1996, Proc. KDD 2:226).

    Core points within `radius` of each other share a cluster. Any other item joins its nearest core point within
    `radius`, or is noise. Tables are searched with a k-d tree and need no matrix.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame, array_like or DissimilarityMatrix
        The items. An array holds dissimilarities if it is one-dimensional, or symmetric with a zero diagonal, and
        otherwise measurements.
    radius : float, optional
        The neighbourhood radius. By default it is selected from the data.
    {options}

    Returns
    -------
    Clustering
        The clusters, with the label -1 for noise and a column ``core``.

    Raises
    ------
    DataError
        If the input cannot be read, or the job does not fit in memory.
    UsageError
        If an option is invalid or does not apply to the input.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.dbscan([[0, 0], [0, 1], [1, 0], [9, 9]], 2, min_points=3).labels
    array([ 0,  0,  0, -1])
    """
    config = AnalysisConfig.parse(locals())
    cluster_config = resolve_cluster_config(ClusterConfig("dbscan", threshold=radius, min_points=min_points))
    if is_numeric_data(data) and is_possible_matrix(data):
        data = DissimilarityMatrix(np.asarray(data))
    with open_analysis(load_input(data, config.input), config) as analysis:
        return compute_clusters(analysis, cluster_config)


def compute_clusters(analysis: Analysis, config: ClusterConfig) -> Clustering:
    """Run the clustering method of a resolved `config`, for a caller that needs no tree besides."""
    method = get_cluster_method(config)
    analysis.reject_unused_options(method.input_kind, method.name)
    analysis.validate_threshold(config.threshold)
    if method.input_kind is InputKind.DISSIMILARITIES:
        plan_storage(analysis, None, config)
    return method.function(analysis, config)


def plan_storage(
    analysis: Analysis, tree_config: TreeConfig | None, cluster_config: ClusterConfig | None, keep_matrix: bool = False
) -> None:
    """Plan the storage of the pairs for a tree and clusters, and reject a job that cannot fit before it starts."""
    needs_dense, needs_matrix, prefers_log_scores = False, keep_matrix, False
    if tree_config is not None:
        needs_dense |= not TREE_METHODS[str(tree_config.method)].supports_sparse
        needs_matrix |= tree_config.method not in SPANNING_TREE_METHODS
    if cluster_config and (method := get_cluster_method(cluster_config)).input_kind is InputKind.DISSIMILARITIES:
        cuts_spanning_tree = method.name in SPANNING_TREE_METHODS and cluster_config.has_cut
        needs_dense |= not method.supports_sparse
        needs_matrix |= not (cuts_spanning_tree or method.name == "kmedoids")
        prefers_log_scores = method.is_additive
    if needs_dense and analysis.is_aligned:
        from seqclust.model.matrices.dense_builder import DenseBuilder

        sparse_methods = ", ".join(name for name, method in CLUSTER_METHODS.items() if method.supports_sparse)
        advice = f"the methods that need only the related pairs are {sparse_methods}"
        DenseBuilder.require_matrix_memory(len(analysis.dataset), advice)
    analysis.configure_storage(needs_matrix=needs_matrix, prefers_log_scores=prefers_log_scores)


def validate_outgroup(ids: tuple[str, ...], config: TreeConfig) -> None:
    """Check the ids of the outgroup before the tree is built."""
    if config.outgroup:
        find_outgroup_indices(ids, config.outgroup)


def reroot_tree(tree: Tree, config: TreeConfig) -> Tree:
    """Return `tree` with the root that `config` requests, if any."""
    if config.outgroup:
        return root_at_outgroup(tree, config.outgroup)
    return root_at_midpoint(tree) if config.midpoint else tree


def reject_options_for_tree(config: AnalysisConfig, method: str | None) -> None:
    """Raise `UsageError` for the options that build a tree, where the input is one already."""
    reject_alignment_execution(config.execution)
    reject_options("to a tree that is already built", method=method)
    config.distances.reject_options("to a tree that is already built")


def cut_input_tree(tree: Tree, config: AnalysisConfig, cluster_config: ClusterConfig) -> Clustering:
    """Cut a tree that was read, by default at the best silhouette of its cophenetic distances."""
    if cluster_config.identity is not None:
        raise UsageError("clustering by identity requires sequences, not a tree")
    reject_options_for_tree(config, cluster_config.method)
    if cluster_config.has_cut:
        return tree.cut(cluster_config.k, threshold=cluster_config.threshold)
    from seqclust.clustering.tree_cut import cut_tree
    from seqclust.trees.comparison import cophenetic_matrix

    threads = config.execution.threads
    return cut_tree(cophenetic_matrix(tree, threads=threads), tree, None, None, threads)
