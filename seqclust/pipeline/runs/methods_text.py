"""The report's methods paragraph, which states the resolved options and the decisions of a run."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from seqclust import __version__
from seqclust.model.config.distances import AlignmentConfig
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.pipeline.analysis import Analysis
from seqclust.pipeline.methods.clustering import CLUSTER_METHODS, get_cluster_method
from seqclust.pipeline.methods.registry import InputKind
from seqclust.pipeline.methods.trees import TREE_METHODS
from seqclust.pipeline.runs.record import RunRecord
from seqclust.runtime.log import format_count, format_names

_MEASURES = {
    "score": "one minus the alignment score, corrected for chance and normalised by the self-scores",
    "log-score": "minus the logarithm of the alignment score, corrected for chance and normalised by the self-scores",
    "identity": "one minus the identity over the shorter sequence",
}
_NORMALIZATIONS = {"geometric": "their geometric mean", "shorter": "the lower of the two"}
_THRESHOLD_CRITERIA = {
    "family radius": "the default for sequence families",
    "knee": "the knee of the sorted core distances",
    "max singletons": "the lowest allowed that limits the number of singletons",
}
# The options that the sentences state, and those that do not affect the clusters or the tree.
_DESCRIBED_OPTIONS = {
    *("tree_method", "midpoint", "outgroup", "cluster_method", "k", "threshold", "identity", "label", "labels"),
    *("measure", "normalize", "aligner", "alphabet", "max_matrix_gb", "metric", "standardize", "kmer"),
    *("matrix", "match", "mismatch", "gap_open", "gap_extend", "strand"),
}


def describe_methods(analysis: Analysis, record: RunRecord) -> str:
    """Return a paragraph for the methods section of a paper."""
    options = record.config.get_options()
    settings = [
        f"{name.replace('_', '-')} {value}" for name, value in options.items() if name not in _DESCRIBED_OPTIONS
    ]
    sentences = [
        *_describe_distances(analysis, record),
        _describe_tree(analysis, record),
        *_describe_clustering(analysis, record),
        f"The analysis used seqclust {__version__} ({', '.join(settings)}).",
    ]
    return " ".join(sentences)


def _describe_distances(analysis: Analysis, record: RunRecord) -> Iterator[str]:
    dataset, config, items = (
        analysis.dataset,
        record.config.analysis.distances,
        format_count(len(analysis.dataset), "item"),
    )
    if isinstance(dataset, DissimilarityMatrix):
        measure = f" (measure: {dataset.measure})" if dataset.measure else ""
        yield f"The dissimilarities of {items} were given as a matrix{measure}."
    elif analysis.is_aligned:
        yield _describe_alignment(analysis.sequences, config.alignment)
        yield f"Dissimilarity was {_MEASURES[str(config.measure)]}."
    else:
        if isinstance(dataset, Table):
            variables = f"{format_count(dataset.shape[1], 'variable')} ({format_names(dataset.columns, 8)})"
        else:
            variables = f"their {config.features.kmer}-mer profiles"
        if config.features.standardize:
            variables += ", each scaled to a mean of 0 and a standard deviation of 1"
        yield f"The {items} were compared by the {analysis.metric.capitalize()} distance over {variables}."
    if "normalize" in record.decisions:
        yield f"Self-scores were combined as {_NORMALIZATIONS[record.decisions['normalize']]}."
    if record.decisions.get("only_related_pairs"):
        yield "Pairs without a significant alignment were given the maximum dissimilarity."


def _describe_alignment(sequences: SequenceSet, config: AlignmentConfig) -> str:
    scoring = config.scoring
    if scoring.matrix is None:
        scores = f"match {scoring.match:g}, mismatch {scoring.mismatch:g}"
    else:
        scores = Path(scoring.matrix).name if isinstance(scoring.matrix, str | Path) else "a given substitution matrix"
    aligner = "the exact Smith-Waterman algorithm" if config.aligner == "exact" else "a seed-and-extend search"
    if scoring.strand == "both":
        aligner += " on both strands"
    return (
        f"All pairs of {format_count(len(sequences), f'{sequences.alphabet.name} sequence')} were aligned locally by "
        f"{aligner} ({scores}; a gap of length k costing {scoring.gap_open:g} + {scoring.gap_extend:g} k)."
    )


def _describe_tree(analysis: Analysis, record: RunRecord) -> str:
    config = record.config.tree
    method = TREE_METHODS[str(config.method)]
    text = f"The tree was built by {method.description}"
    if analysis.converts_to_log_scores(method.name):
        text += " on minus the logarithm of the similarities"
    if config.outgroup:
        text += f" and rooted on the outgroup {format_names(config.outgroup)}"
    elif config.midpoint or method.is_additive:
        text += " and rooted at its midpoint"
    return f"{text}."


def _describe_families(item_count: int, decisions: Mapping[str, int]) -> Iterator[str]:
    yield (
        "Sequences were grouped into families: clades of the UPGMA tree whose mean similarity exceeds that expected "
        "by chance, divided into the connected components of their significant alignments."
    )
    if "split_family_size" in decisions:
        yield (
            f"One family held {decisions['split_family_size']:,} of the {item_count:,} sequences, and was split into "
            f"{format_count(decisions['split_family_clusters'], 'cluster')} at the cut with the best silhouette."
        )
    else:
        yield "Each family is one cluster."


def _describe_clustering(analysis: Analysis, record: RunRecord) -> Iterator[str]:
    config, decisions = record.config.clusters, record.decisions
    method, criterion = get_cluster_method(config), decisions.get("criterion")
    if criterion == "families":
        yield from _describe_families(len(analysis.dataset), decisions)
        return
    if config.identity is not None:
        rule = f"at {100 * config.identity:g}% identity"
    elif "threshold" in decisions:
        rule = f"at a dissimilarity of {decisions['threshold']:g}, {_THRESHOLD_CRITERIA[str(criterion)]}"
    elif config.threshold is not None:
        rule = f"at a dissimilarity of {config.threshold:g}"
    elif config.k is not None:
        rule = f"with k = {config.k}"
    elif criterion is None:
        rule = "with its default settings"
    else:
        rule = f"with the number of clusters that gave the best {criterion}"
        if decisions.get("k_selected_by", method.name) != method.name:
            rule += f" under {CLUSTER_METHODS[decisions['k_selected_by']].description}"
    algorithm = method.description
    if method.name in TREE_METHODS:
        algorithm = f"cutting the tree from {algorithm}"
    elif method.input_kind is InputKind.COORDINATES and isinstance(analysis.dataset, SequenceSet):
        algorithm += " on k-mer profiles"
    yield f"Clusters were found by {algorithm}, {rule}."
    if "fuzziness" in decisions:
        yield f"The fuzziness was {decisions['fuzziness']:g}."
    if "medoid_sample_size" in decisions:
        yield (
            f"The medoids were chosen within a random sample of {decisions['medoid_sample_size']:,} sequences, and "
            "each sequence joined the nearest."
        )
    if "representatives" in decisions:
        yield "Each cluster is represented by the centre of its spanning tree."
