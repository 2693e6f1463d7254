"""What a run was asked to do and what it decided, from which run.json and the methods paragraph are written."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from seqclust import __version__
from seqclust.io.streams.source import PathLike
from seqclust.model.alphabet import PROTEIN
from seqclust.model.choices import MAX_MATRIX_GB, MEASURES
from seqclust.model.clustering import Clustering
from seqclust.model.config.analysis import AnalysisConfig
from seqclust.model.config.distances import AlignmentConfig
from seqclust.model.config.methods import ClusterConfig, TreeConfig
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.pipeline.analysis import Analysis
from seqclust.pipeline.methods.clustering import resolve_cluster_config
from seqclust.pipeline.methods.trees import resolve_tree_config

RECORD_FORMAT_VERSION = 2


@dataclass(frozen=True)
class RunConfig:
    """The options of a run. `label` and `labels` are recorded only if they name a column or a file."""

    analysis: AnalysisConfig
    tree: TreeConfig
    clusters: ClusterConfig
    label: str | None
    labels: PathLike | None

    @classmethod
    def parse_call(cls, arguments: Mapping[str, Any]) -> Self:
        """Parse and validate the arguments of `run`."""
        return cls(
            AnalysisConfig.parse(arguments),
            resolve_tree_config(TreeConfig.parse(arguments, method=arguments["tree_method"])),
            resolve_cluster_config(ClusterConfig.parse(arguments, method=arguments["cluster_method"])),
            arguments["label"],
            arguments["labels"] if isinstance(arguments["labels"], str | Path) else None,
        )

    def get_options(self) -> dict[str, Any]:
        """Return the options that affect the results, under the keywords of `run`."""
        options = {"tree_method": self.tree.method, "cluster_method": self.clusters.method}
        for config in (self.tree, self.clusters, self.analysis.distances, self.analysis.input):
            options |= config.get_options()
        options |= {"method": None, "seed": self.clusters.seed, "label": self.label, "labels": self.labels}  # type: ignore[dict-item]
        return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True)
class RunRecord:
    """A run's `config` with its defaults resolved, and the `decisions` that it took from the data."""

    config: RunConfig
    decisions: Mapping[str, Any]
    input_paths: Sequence[PathLike]
    command: str

    @classmethod
    def from_analysis(
        cls, analysis: Analysis, config: RunConfig, clustering: Clustering, input_paths: list[PathLike], command: str
    ) -> Self:
        """Record a finished run."""
        decisions: dict[str, Any] = {"matrix": "none"}
        if analysis.matrix_free_distances is None:
            decisions["matrix"] = "sparse" if isinstance(analysis.matrix, SparseDissimilarityMatrix) else "dense"
            origin, measure = analysis.matrix.origin, analysis.matrix.measure
            tree_measure = "log-score" if analysis.converts_to_log_scores(str(config.tree.method)) else measure
        else:
            origin, tree_measure = analysis.all_pairs.origin, analysis.all_pairs.measure.name
            measure = tree_measure
        if origin is not None:
            decisions |= {"aligner": origin.aligner, "only_related_pairs": origin.only_related}
            if measure != "identity":
                decisions["normalize"] = origin.normalize
        if tree_measure is not None:
            decisions["tree_measure"] = tree_measure
        resolved = replace(config, analysis=_resolve_analysis_config(analysis, config.analysis, measure))
        return cls(resolved, decisions | dict(clustering.decisions), input_paths, command)

    def to_json(self, clustering: Clustering) -> str:
        """Return the text of run.json."""
        record = {
            "seqclust": __version__,
            "format_version": RECORD_FORMAT_VERSION,
            "inputs": [{"path": os.fspath(path), "sha256": _compute_checksum(path)} for path in self.input_paths],
            "options": self.config.get_options(),
            "decisions": self.decisions,
            "items": len(clustering.ids),
            "clusters": clustering.k,
        }
        return json.dumps(record, indent=2, default=str)


def format_python_call(input_paths: list[PathLike], config: RunConfig) -> str:
    """Return a call of `run` with the options of `config`."""
    data = repr(list(map(str, input_paths))) if input_paths else "data"
    keywords = ", ".join(f"{name}={value!r}" for name, value in config.get_options().items())
    return f"seqclust.run({data}, output, {keywords})"


def _resolve_analysis_config(analysis: Analysis, config: AnalysisConfig, measure: str | None) -> AnalysisConfig:
    """Fill in the defaults that depend on the input."""
    distances, input_config = replace(config.distances, measure=None), config.input
    if isinstance(analysis.dataset, SequenceSet):
        input_config = replace(input_config, alphabet=analysis.dataset.alphabet.name)
    if analysis.has_coordinates:
        features = replace(distances.features, metric=analysis.metric, kmer=analysis.features.kmer)
        distances = replace(distances, features=features)
    elif analysis.is_aligned:
        origin, scoring = analysis.all_pairs.origin, analysis.all_pairs.job.aligner.scoring
        defaults = {
            "gap_open": scoring.unscale_scores(scoring.gap_open),
            "gap_extend": scoring.unscale_scores(scoring.gap_extend),
        }
        if scoring.alphabet is PROTEIN:
            defaults["matrix"] = "BLOSUM62"
        else:
            defaults["strand"] = "both" if scoring.both_strands else "plus"
            if distances.alignment.scoring.matrix is None:
                defaults["match"], defaults["mismatch"] = scoring.unscale_scores(scoring.matrix[0, :2]).tolist()
        sensitivity = None if origin.aligner == "exact" else origin.sensitivity
        alignment = AlignmentConfig(origin.aligner, sensitivity, distances.alignment.scoring.fill_defaults(defaults))
        normalize = None if measure == "identity" else origin.normalize
        distances = replace(distances, measure=measure, normalize=normalize, alignment=alignment)
        distances = distances.fill_defaults({"max_matrix_gb": MAX_MATRIX_GB})
    else:
        distances = replace(distances, measure=measure if measure in MEASURES else None)
    return replace(config, input=input_config, distances=distances)


def _compute_checksum(path: PathLike) -> str | None:
    """Return the SHA-256 of a file, or None for a pipe, which cannot be read twice."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
