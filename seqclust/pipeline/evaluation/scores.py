"""Score clusterings against their data, against reference labels, and against each other."""

from collections.abc import Sequence

import numpy as np

from seqclust.evaluation.agreement import adjusted_rand_index, relabel_noise_as_singletons
from seqclust.evaluation.scores import Evaluation, add_internal_scores, add_label_scores
from seqclust.io.results.clusters import ClusteringLike, as_clustering
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.labels import LabelsLike, resolve_labels
from seqclust.model.clustering import NOISE, Clustering, get_cluster_names
from seqclust.model.config.analysis import AnalysisConfig, SchedulerLike
from seqclust.model.config.distances import MatrixLike
from seqclust.model.config.docstrings import document_options
from seqclust.model.ids.matching import match_all_ids
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.pipeline.analysis import Analysis, open_analysis
from seqclust.pipeline.inputs import InputLike, load_input


@document_options
def evaluate(
    clustering: ClusteringLike,
    data: InputLike | None = None,
    *,
    labels: LabelsLike = None,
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
) -> Evaluation:
    """Score a clustering by its data and by reference labels.

    Parameters
    ----------
    clustering : Clustering or path
        The clustering, or its file.
    data : path, sequences, Table, DataFrame, array_like or DissimilarityMatrix, optional
        The items that were clustered, for the silhouette and the other internal indices. Give the same distance
        options as for the clustering.
    {options}

    Returns
    -------
    Evaluation
        The scores of the clustering, of each cluster and of each item.

    Raises
    ------
    DataError
        If the ids of the clustering do not match those of `data` or `labels`.
    UsageError
        If an option is invalid or does not apply to the input.

    Examples
    --------
    >>> import seqclust as sc
    >>> matrix = sc.DissimilarityMatrix([1, 4, 4, 4, 4, 1], ids="abcd")
    >>> scores = sc.evaluate(sc.kmedoids(matrix, 2), matrix, labels={"a": "x", "b": "x", "d": "y"})
    >>> scores.silhouette, scores.dunn, scores.labelled, scores.ari
    (0.75, 4.0, 3, 1.0)
    """
    config, clustering = AnalysisConfig.parse(locals()), as_clustering(clustering)
    if data is None:
        config.reject_options("without data", allowed=("threads",))
        return evaluate_clustering(clustering, None, labels, seed)
    with open_analysis(load_input(data, config.input), config) as analysis:
        return evaluate_clustering(clustering, analysis, labels, seed)


def evaluate_clustering(clustering: Clustering, analysis: Analysis | None, labels: LabelsLike, seed: int) -> Evaluation:
    """Score a clustering by a loaded data set, which several clusterings can share, and by reference labels."""
    noise_count = int((clustering.labels == NOISE).sum())
    columns = {"cluster": get_cluster_names(clustering), "size": clustering.sizes}
    result = Evaluation(len(clustering.ids), clustering.k, noise_count, per_cluster=columns)
    if labels is not None:
        result = add_label_scores(result, clustering, resolve_labels(clustering.ids, labels))
    if analysis is not None:
        indices = match_all_ids(clustering.ids, analysis.dataset.ids, "the clustering", "the data")
        data = analysis.table if analysis.has_coordinates else analysis.matrix
        result = add_internal_scores(result, clustering, data, indices, analysis.metric, seed, analysis.threads)
    return result


def agreement(clusterings: Sequence[ClusteringLike]) -> np.ndarray:
    """Compute the adjusted Rand index of each pair of clusterings (Hubert and Arabie 1985, J. Classif. 2:193).

    Parameters
    ----------
    clusterings : sequence of Clustering or path
        Clusterings of the same items, in any order. Each noise item counts as a cluster of its own.

    Returns
    -------
    numpy.ndarray
        A square array with one row and one column for each clustering.

    Raises
    ------
    DataError
        If the clusterings have different ids.

    Examples
    --------
    >>> import seqclust as sc
    >>> matrix = sc.DissimilarityMatrix([1, 4, 4, 4, 4, 1], ids="abcd")
    >>> sc.agreement([sc.kmedoids(matrix, 2), sc.upgma(matrix).cut(k=2)]).tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    results = list(map(as_clustering, clusterings))
    labels = [
        relabel_noise_as_singletons(
            result.labels[match_all_ids(result.ids, results[0].ids, f"clustering {number}", "the first")]
        )
        for number, result in enumerate(results, 1)
    ]
    return np.array([[adjusted_rand_index(first, second) for second in labels] for first in labels])
