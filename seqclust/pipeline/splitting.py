"""Split any sequence input for machine learning, and audit an existing split."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from seqclust.clustering.identity.rule import IdentityRule
from seqclust.errors import UsageError, reject_options
from seqclust.io.sequences.reading import SequencesLike, as_sequences, extract_paths, materialize_paths
from seqclust.io.sequences.writing import write_fasta
from seqclust.io.streams.output import atomic_outputs, create_directory, validate_output_directory
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.labels import LabelsLike, resolve_labels
from seqclust.io.tables.writing import write_delimited
from seqclust.model.config.analysis import ExecutionConfig, SchedulerLike
from seqclust.model.config.distances import AlignmentConfig, MatrixLike
from seqclust.model.config.docstrings import document_options
from seqclust.model.ids.rules import compute_sorted_indices
from seqclust.pipeline.alignment import load_scoring
from seqclust.pipeline.execution import open_context
from seqclust.runtime.log import logger
from seqclust.splitting.leaks import Leak, find_leaks
from seqclust.splitting.links import LinkSearch
from seqclust.splitting.partition import Split, partition_sequences

_DEFAULT_TEST_SIZE = 0.2


@document_options
def split(
    data: SequencesLike,
    identity: float,
    *,
    output: PathLike | None = None,
    test_size: float | None = None,
    folds: int | None = None,
    labels: LabelsLike = None,
    identity_over: str = "shorter",
    coverage: float | None = None,
    seed: int = 0,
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
) -> Split:
    """Divide sequences into sets so that no pair across two sets meets an identity cut-off.

    Parameters
    ----------
    data : path, SequenceSet, mapping or iterable
        The sequences.
    identity : float
        The identity cut-off, from 0 to 1. Either sequence of a pair may reach `coverage`.
    output : path, optional
        A directory that receives a FASTA file for each set, and split.tsv.
    test_size : float, optional
        The fraction of the sequences in the set ``test``; the others are in ``train``. The default is 0.2.
    folds : int, optional
        The number of equal sets ``fold1``, ``fold2`` and so on, in place of `test_size`.
    labels : path, mapping, Series or sequence, optional
        The class of each sequence. Each class is divided in the same proportions.
    seed : int
        Selects one of the equally balanced splits.
    aligner : {"auto", "exact", "blast"}
        ``"auto"`` and ``"exact"`` are lossless. ``"blast"``, which any `sensitivity` selects, is heuristic.
    {options}

    Returns
    -------
    Split
        The set of each sequence.

    Raises
    ------
    DataError
        If the input cannot be read, or the groups of linked sequences do not fit the sets.
    UsageError
        If an option is invalid, or `output` cannot be written.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.split(sc.example_path("proteins"), 0.5, test_size=0.25)
    Split(train=72, test=24)
    """
    alignment, execution = AlignmentConfig.parse(locals()), ExecutionConfig.parse(locals())
    rule = IdentityRule(identity, identity_over or "shorter", coverage)
    fractions, data = _get_fractions(test_size, folds), materialize_paths(data)
    if output is not None:
        names = [*(f"{name}.fasta" for name in fractions), "split.tsv"]
        validate_output_directory(
            output,
            names,
            [*extract_paths(data), labels, matrix],
            stale_patterns=("train.fasta", "test.fasta", "fold*.fasta"),
        )
    sequences = as_sequences(data, alphabet=alphabet, input_format=input_format)
    classes = (
        np.zeros(len(sequences), np.int64)
        if labels is None
        else compute_sorted_indices(list(map(str, resolve_labels(sequences.ids, labels))))
    )
    with open_context(execution) as context:
        search = LinkSearch(sequences, load_scoring(sequences.alphabet, alignment.scoring), rule, alignment, context)
        sets, groups = partition_sequences(sequences, search, classes, fractions, seed)
        logger.info("%s groups, the largest of %s sequences", f"{groups.max() + 1:,}", f"{np.bincount(groups).max():,}")
        logger.info("%s", search.format_verdict())
        result = Split(sequences, tuple(fractions), sets, groups)
        if output is not None:
            _write_split(result, create_directory(output))
    return result


@document_options
def audit_split(
    sets: Mapping[str, SequencesLike] | Sequence[SequencesLike],
    identity: float,
    *,
    identity_over: str = "shorter",
    coverage: float | None = None,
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
) -> list[Leak]:
    """Find the sequences that meet an identity cut-off with a sequence of another set.

    Parameters
    ----------
    sets : mapping or sequence
        Two or more inputs of sequences, as a list or by name.
    identity : float
        The identity cut-off, from 0 to 1. Either sequence of a pair may reach `coverage`.
    aligner : {"auto", "exact", "blast"}
        ``"auto"`` and ``"exact"`` are lossless. ``"blast"``, which any `sensitivity` selects, is heuristic.
    {options}

    Returns
    -------
    list of Leak
        For each such sequence, in input order, its closest match in another set.

    Raises
    ------
    DataError
        If an input cannot be read.
    UsageError
        If there are fewer than two sets, or an option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> leaks = sc.audit_split({"train": {"a": "SIINFEKLM"}, "test": {"b": "SIINFDKLM", "c": "GYGWQHTPV"}}, 0.8)
    >>> [(leak.first, leak.second) for leak in leaks]
    [('a', 'b'), ('b', 'a')]
    """
    alignment, execution = AlignmentConfig.parse(locals()), ExecutionConfig.parse(locals())
    rule = IdentityRule(identity, identity_over or "shorter", coverage)
    if not isinstance(sets, Mapping):
        sets = {
            os.fspath(data) if isinstance(data, str | os.PathLike) else str(index): data
            for index, data in enumerate(sets)
        }
    parts = {name: as_sequences(data, alphabet=alphabet, input_format=input_format) for name, data in sets.items()}
    if len(parts) < 2:
        raise UsageError("an audit needs two or more sets")
    members = [(item_id, set_name) for set_name, part in parts.items() for item_id in part.ids]
    texts = (text.decode() for part in parts.values() for text in part.letters)
    records = {f"{item_id} in {set_name}": text for (item_id, set_name), text in zip(members, texts, strict=True)}
    sequences = as_sequences(records, alphabet=alphabet)
    set_indices = np.repeat(np.arange(len(parts)), [len(part) for part in parts.values()])
    with open_context(execution) as context:
        search = LinkSearch(sequences, load_scoring(sequences.alphabet, alignment.scoring), rule, alignment, context)
        leaks = [Leak(*members[item], *members[match], value) for item, match, value in find_leaks(search, set_indices)]
    if not leaks:
        logger.info("%s", search.format_verdict())
    elif not search.is_lossless:
        logger.info("the blast aligner is heuristic, so there can be further leaks")
    return leaks


def _write_split(result: Split, directory: Path) -> None:
    rows = zip(result.sequences.ids, result.sets.tolist(), result.groups.tolist(), strict=True)
    with atomic_outputs():
        for name in result.names:
            write_fasta(result.sequences, directory / f"{name}.fasta", result[name])
        write_delimited(
            directory / "split.tsv",
            ["id\tset\tgroup", *(f"{item}\t{result.names[set_index]}\t{group}" for item, set_index, group in rows)],
        )


def _get_fractions(test_size: float | None, folds: int | None) -> dict[str, float]:
    if folds is not None:
        reject_options("to folds, which are equal", test_size=test_size)
        if folds < 2:
            raise UsageError(f"folds must be at least 2, not {folds}")
        return {f"fold{number + 1}": 1 / folds for number in range(folds)}
    test_size = _DEFAULT_TEST_SIZE if test_size is None else test_size
    if not 0 < test_size < 1:
        raise UsageError(f"test-size is a fraction between 0 and 1, not {test_size:g}")
    return {"train": 1 - test_size, "test": test_size}
