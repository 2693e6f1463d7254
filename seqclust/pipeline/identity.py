"""Greedy clustering of any sequence input at an identity cut-off."""

import os
from collections.abc import Iterable
from dataclasses import replace

from seqclust.clustering.identity.existing_ids import reconcile_ids
from seqclust.clustering.identity.greedy import cluster_sequences
from seqclust.io.results.clusters import ClusteringLike, as_clustering
from seqclust.io.sequences.reading import SequencesLike, as_sequences
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.id_lists import read_ids
from seqclust.model.clustering import Clustering
from seqclust.model.config.analysis import ExecutionConfig, SchedulerLike
from seqclust.model.config.distances import AlignmentConfig, MatrixLike
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.methods import ClusterConfig
from seqclust.model.sequences import SequenceSet
from seqclust.pipeline.alignment import load_scoring
from seqclust.pipeline.execution import open_context
from seqclust.runtime.execution.context import ExecutionContext


@document_options
def cluster_by_identity(
    data: SequencesLike,
    identity: float,
    *,
    identity_over: str = "shorter",
    coverage: float | None = None,
    prefer: str | None = None,
    priority: PathLike | Iterable[str] | None = None,
    existing: ClusteringLike | None = None,
    aligner: str = "auto",
    sensitivity: str | None = None,
    matrix: MatrixLike | None = None,
    match: float | None = None,
    mismatch: float | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    strand: str | None = None,
    alphabet: str | None = None,
    input_format: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: SchedulerLike | None = None,
    work_folder: PathLike | None = None,
) -> Clustering:
    """Cluster sequences greedily at an identity cut-off, as CD-HIT does (Li and Godzik 2006, Bioinformatics 22:1658).

    Every member aligns to its representative with at least that identity.

    Parameters
    ----------
    data : path, SequenceSet, mapping or iterable
        The sequences.
    identity : float
        The identity cut-off, from 0 to 1.
    {options}

    Returns
    -------
    Clustering
        The clusters, with the columns ``identity``, ``coverage`` and ``strand`` of each member's alignment.

    Raises
    ------
    DataError
        If the input cannot be read, or lacks a sequence that `priority` or `existing` names.
    UsageError
        If `identity` or `coverage` is outside 0 to 1, or another option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.cluster_by_identity(["MKTAYIAKQRQISFVKSHFS", "MKTAYIAKQRQLSFVKSHF", "GSHMLEDPVDAFQ"], 0.9).members()
    [['0', '1'], ['2']]
    """
    config, alignment = ClusterConfig.parse(locals()), AlignmentConfig.parse(locals())
    with open_context(ExecutionConfig.parse(locals())) as context:
        return cluster_greedily(
            as_sequences(data, alphabet=alphabet, input_format=input_format), config, alignment, context
        )


def cluster_greedily(
    sequences: SequenceSet, config: ClusterConfig, alignment: AlignmentConfig, context: ExecutionContext
) -> Clustering:
    """Read the files that `config` names, and cluster `sequences` at its identity."""
    if config.existing is not None:
        sequences, existing = reconcile_ids(sequences, as_clustering(config.existing))
        config = replace(config, existing=existing)
    if isinstance(config.priority, str | os.PathLike):
        config = replace(config, priority=read_ids(config.priority, sequences.ids))
    return cluster_sequences(sequences, load_scoring(sequences.alphabet, alignment.scoring), config, alignment, context)
