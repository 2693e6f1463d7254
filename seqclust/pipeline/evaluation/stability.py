"""Stability of a clustering of any input, by any method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from seqclust.clustering.families import supports_families
from seqclust.errors import UsageError
from seqclust.evaluation.agreement import adjusted_rand_index, relabel_noise_as_singletons
from seqclust.evaluation.perturbation import Items
from seqclust.evaluation.stability import Stability, measure_stability
from seqclust.io.results.clusters import ClusteringLike, as_clustering
from seqclust.io.streams.source import PathLike
from seqclust.model.clustering import Clustering
from seqclust.model.config.analysis import AnalysisConfig, SchedulerLike
from seqclust.model.config.base import Config
from seqclust.model.config.distances import DistanceConfig, FeatureConfig, MatrixLike
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.methods import ClusterConfig
from seqclust.model.ids.matching import match_all_ids
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.pipeline.analysis import Analysis, open_analysis
from seqclust.pipeline.inputs import InputLike, load_input
from seqclust.pipeline.methods.clustering import get_cluster_method, resolve_cluster_config
from seqclust.pipeline.methods.registry import InputKind
from seqclust.pipeline.workflow import compute_clusters
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.log import logger, suppress_logging
from seqclust.runtime.resources import get_available_memory, resolve_thread_count

_MIN_ITEMS_FOR_THREADS = 500  # rounds on fewer items are bound by the GIL


@dataclass(frozen=True, eq=False)
class PerturbationConfig(Config):
    """The number of `rounds` of each perturbation, and the fraction of variables that are `noise`."""

    rounds: int = 20
    noise: float = 0.2

    def __post_init__(self) -> None:
        if self.rounds < 1:
            raise UsageError(f"rounds must be at least 1, not {self.rounds}")
        if not 0 < self.noise < 1:
            raise UsageError(f"noise must be above 0 and below 1, not {self.noise}")


@document_options
def stability(
    clustering: ClusteringLike,
    data: InputLike,
    method: str | None = None,
    *,
    threshold: float | None = None,
    min_points: int | None = None,
    fuzziness: float | None = None,
    identity: float | None = None,
    identity_over: str | None = None,
    coverage: float | None = None,
    init: str | None = None,
    starts: int | None = None,
    batch_size: int | None = None,
    covariance: str | None = None,
    grid: tuple[int, int] | None = None,
    epochs: int | None = None,
    rounds: int = PerturbationConfig.rounds,
    noise: float = PerturbationConfig.noise,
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
) -> Stability:
    """Measure how well each cluster is recovered from perturbed data (Hennig 2007, Comput. Stat. Data Anal. 52:258).

    Parameters
    ----------
    clustering : Clustering or path
        The clustering, or its file. It supplies the number of clusters.
    data : path, sequences, Table, DataFrame, array_like or DissimilarityMatrix
        The items that were clustered.
    method : str, optional
        The method of `cluster` that produced the clustering. Give its options and `seed` too.
    rounds : int
        The number of subsamples of four fifths of the items, and the number of copies with noise variables.
    noise : float
        The fraction of the variables that are noise in those copies.
    {options}

    Returns
    -------
    Stability
        The mean Jaccard similarity of each cluster to its best match, under each perturbation.

    Raises
    ------
    DataError
        If the ids of the clustering do not match those of `data`.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> table = sc.Table([[0], [1], [2], [3], [4], [50], [51], [52], [53], [54]])
    >>> sc.stability(sc.cluster(table, k=2), table, rounds=3).resampled.tolist()
    [1.0, 1.0]
    """
    config, perturbation = AnalysisConfig.parse(locals()), PerturbationConfig.parse(locals())
    cluster_config = resolve_cluster_config(ClusterConfig.parse(locals()))
    clustering = as_clustering(clustering)
    with open_analysis(load_input(data, config.input), config) as analysis:
        return compute_stability(clustering, analysis, cluster_config, perturbation)


def compute_stability(
    clustering: Clustering, analysis: Analysis, config: ClusterConfig, perturbation: PerturbationConfig
) -> Stability:
    """Measure the stability of a clustering that the resolved `config` produced from `analysis`."""
    labels = clustering.labels[match_all_ids(clustering.ids, analysis.dataset.ids, "the clustering", "the data")]
    method, (data, distances) = get_cluster_method(config), _select_data(analysis, config)
    if method.name == "gmm" and isinstance(analysis.dataset, SequenceSet):
        config = config.fill_defaults({"covariance": "spherical"})  # the default for sequences, lost in their table
    if method.is_additive and analysis.is_aligned and distances.measure is None and config.threshold is not None:
        config = replace(config, threshold=-math.expm1(-config.threshold))  # from log-score to the matrix's score

    def recluster(items: Items, fixes_k: bool, context: ExecutionContext) -> np.ndarray:
        k = (
            min(clustering.k, int(items.unique_indices.max()) + 1)
            if fixes_k and not isinstance(items, SequenceSet)
            else None
        )
        with suppress_logging():
            return compute_clusters(Analysis(items, distances, context), replace(config, k=k)).labels

    def compute_agreement(fixes_k: bool) -> float:
        reproduced_labels = recluster(data, fixes_k, analysis.context)
        return adjusted_rand_index(relabel_noise_as_singletons(labels), relabel_noise_as_singletons(reproduced_labels))

    fixes_k = config.threshold is None and "k" in method.options
    if fixes_k and config.method is None and isinstance(data, DissimilarityMatrix) and supports_families(data):
        fixes_k = compute_agreement(fixes_k=False) < 1  # the family rule did not produce these clusters
    if (ari := compute_agreement(fixes_k)) < 1:
        logger.warning("these options do not give this clustering (ARI %.3g): name the method that made it", ari)
    round_bytes = 8 * analysis.table.values.nbytes if method.input_kind is InputKind.COORDINATES else 4 * len(data) ** 2
    worker_count = int(np.clip(get_available_memory() // round_bytes, 1, resolve_thread_count(analysis.threads)))
    return measure_stability(
        data,
        labels,
        clustering.k,
        lambda items: recluster(items, fixes_k, ExecutionContext(threads=1)),
        metric=analysis.metric,
        rounds=perturbation.rounds,
        noise=perturbation.noise,
        seed=config.seed,
        worker_count=worker_count if len(data) >= _MIN_ITEMS_FOR_THREADS else 1,
    )


def _select_data(analysis: Analysis, config: ClusterConfig) -> tuple[Items, DistanceConfig]:
    """Return the representation to perturb, and the distance options that still apply to it."""
    input_kind = get_cluster_method(config).input_kind
    if input_kind is InputKind.SEQUENCES:
        return analysis.sequences, DistanceConfig(alignment=analysis.config.alignment)
    data = analysis.table if analysis.has_coordinates or input_kind is InputKind.COORDINATES else analysis.matrix
    features = FeatureConfig(metric=analysis.config.features.metric)
    return data, DistanceConfig(measure=analysis.config.measure, features=features)
