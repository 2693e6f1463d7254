"""The ordination methods."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from seqclust.model.config.methods import OrdinationConfig
from seqclust.pipeline.methods.registry import InputKind, MethodRegistry

if TYPE_CHECKING:
    from seqclust.model.ordination import Ordination
    from seqclust.pipeline.analysis import Analysis

OrdinationFunction = Callable[["Analysis", OrdinationConfig], "Ordination"]

ORDINATION_METHODS = MethodRegistry[OrdinationFunction]("ordination", common_options=("axes", "seed"))
_CONSTRAINED_OPTIONS = {"constraints": None, "terms": None, "permutations": 999, "scaling": 2}


@ORDINATION_METHODS.register(
    "pca", "principal component analysis", input_kind=InputKind.COORDINATES, options={"scaling": None}
)
def _run_pca(analysis: "Analysis", config: OrdinationConfig) -> "Ordination":
    from seqclust.ordination.components import compute_pca

    return compute_pca(analysis.table, config.axes, config.scaling, analysis.threads)


@ORDINATION_METHODS.register("pcoa", "principal coordinate analysis")
def _run_pcoa(analysis: "Analysis", config: OrdinationConfig) -> "Ordination":
    from seqclust.ordination.classical_scaling import pcoa

    return pcoa(analysis.matrix, axes=config.axes, threads=analysis.threads)


@ORDINATION_METHODS.register("nmds", "non-metric multidimensional scaling", options={"starts": None})
def _run_nmds(analysis: "Analysis", config: OrdinationConfig) -> "Ordination":
    from seqclust.ordination.nonmetric_scaling import nmds

    axes = 2 if config.axes is None else config.axes
    return nmds(analysis.matrix, axes=axes, starts=config.starts, seed=config.seed, threads=analysis.threads)


@ORDINATION_METHODS.register("ca", "correspondence analysis", input_kind=InputKind.COORDINATES, options={"scaling": 2})
def _run_ca(analysis: "Analysis", config: OrdinationConfig) -> "Ordination":
    from seqclust.ordination.components import compute_ca

    analysis.config.features.reject_options("to ca", allowed=("kmer",))
    return compute_ca(analysis.table, config.axes, config.scaling)


@ORDINATION_METHODS.register(
    "cca",
    "canonical correspondence analysis",
    input_kind=InputKind.COORDINATES,
    options=_CONSTRAINED_OPTIONS,
    required_options=("constraints",),
)
def _run_cca(analysis: "Analysis", config: OrdinationConfig) -> "Ordination":
    from seqclust.ordination.canonical import compute_cca
    from seqclust.pipeline.constraints import build_design_matrix

    analysis.config.features.reject_options("to cca", allowed=("kmer",))
    design = build_design_matrix(config.constraints, analysis.table, config.terms)
    return compute_cca(analysis.table, design, config, analysis.threads)


@ORDINATION_METHODS.register(
    "rda",
    "redundancy analysis",
    input_kind=InputKind.COORDINATES,
    options=_CONSTRAINED_OPTIONS,
    required_options=("constraints",),
)
def _run_rda(analysis: "Analysis", config: OrdinationConfig) -> "Ordination":
    from seqclust.ordination.canonical import compute_rda
    from seqclust.pipeline.constraints import build_design_matrix

    design = build_design_matrix(config.constraints, analysis.table, config.terms)
    return compute_rda(analysis.table, design, config, analysis.threads)


@ORDINATION_METHODS.register(
    "lda",
    "linear discriminant analysis",
    input_kind=InputKind.COORDINATES,
    options={"labels": None, "shrinkage": None},
    required_options=("labels",),
)
def _run_lda(analysis: "Analysis", config: OrdinationConfig) -> "Ordination":
    from seqclust.numeric.training_set import TrainingSet
    from seqclust.ordination.discriminant_axes import compute_discriminant_axes
    from seqclust.pipeline.classification.labeled_data import attach_labels

    labeled_data, table = attach_labels(analysis.dataset, config.labels), analysis.table
    rows = labeled_data.rows
    labeled_table = table if len(rows) == len(table) else table.take(rows)
    priors = labeled_data.resolve_priors(None)
    training_set = TrainingSet(
        labeled_table, labeled_data.codes[rows], labeled_data.classes, priors, 0, analysis.threads
    )
    return compute_discriminant_axes(table, training_set, config.axes, config.shrinkage)
