"""The files that a run writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seqclust.io.matrices.files import write_matrix
from seqclust.io.results.clusters import write_clusters
from seqclust.io.streams.output import atomic_outputs, create_directory, write_lines
from seqclust.model.clustering import Clustering
from seqclust.model.tree import Tree
from seqclust.pipeline.analysis import Analysis
from seqclust.pipeline.runs.methods_text import describe_methods
from seqclust.pipeline.runs.record import RunRecord
from seqclust.report.html.page import Report

RUN_FILES = ("matrix.npz", "tree.nwk", "clusters.tsv", "report.html", "run.json")


def write_run_directory(
    directory: Path,
    analysis: Analysis,
    tree: Tree,
    clustering: Clustering,
    record: RunRecord,
    reference_labels: Sequence[Any] | None,
    quote_labels: bool,
) -> None:
    """Write all of `RUN_FILES` or none of them. matrix.npz is omitted if no matrix was stored."""
    matrix_free, config = analysis.matrix_free_distances, record.config
    report = Report(
        analysis.dataset,
        analysis.matrix if matrix_free is None else matrix_free.draw_report_sample(clustering, config.clusters.seed),
        tree,
        clustering,
        methods_text=describe_methods(analysis, record),
        command=record.command,
        threshold=record.decisions.get("threshold", config.clusters.threshold),
        tree_method=str(config.tree.method),
        reference_labels=reference_labels,
        threads=analysis.threads,
    )
    record_text = record.to_json(clustering)
    create_directory(directory)
    matrix_path, tree_path, clusters_path, report_path, record_path = (directory / name for name in RUN_FILES)
    with atomic_outputs():
        if matrix_free is None:
            write_matrix(analysis.matrix, matrix_path)
        write_lines(tree_path, [tree.to_newick(quote_labels=quote_labels)])
        write_clusters(clustering, clusters_path)
        write_lines(report_path, [report.to_html()])
        write_lines(record_path, [record_text])
