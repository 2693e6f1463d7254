"""Pairwise scores, alignments and searches of any sequence input."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from seqclust.align.scoring.scheme import Scoring, create_scoring
from seqclust.align.scoring.substitution import is_builtin_matrix
from seqclust.io.sequences.reading import SequencesLike, concatenate_sequences
from seqclust.io.sequences.substitution import read_substitution_matrix
from seqclust.io.streams.source import PathLike
from seqclust.model.alignment import Alignment
from seqclust.model.alphabet import Alphabet
from seqclust.model.choices import STANDARD_COLUMNS
from seqclust.model.config.analysis import ExecutionConfig, SchedulerLike
from seqclust.model.config.distances import AlignmentConfig, MatrixLike, ScoringConfig
from seqclust.model.config.docstrings import document_options
from seqclust.model.hits import SearchHits
from seqclust.pipeline.execution import open_context


def load_scoring(alphabet: Alphabet, config: ScoringConfig) -> Scoring:
    """Build the scoring of `config`, reading its substitution matrix if that is a file."""
    if isinstance(config.matrix, str | os.PathLike) and not is_builtin_matrix(config.matrix):
        config = replace(config, matrix=read_substitution_matrix(config.matrix))
    return create_scoring(alphabet, **config.get_options())


@document_options
def scores(
    sequences: SequencesLike,
    targets: SequencesLike | None = None,
    *,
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
) -> np.ndarray:
    """Compute exact local alignment scores (Smith and Waterman 1981, J. Mol. Biol. 147:195).

    Parameters
    ----------
    sequences : path, SequenceSet, mapping or iterable
        The sequences of the rows.
    targets : path, SequenceSet, mapping or iterable, optional
        The sequences of the columns. The default is `sequences`.
    {options}

    Returns
    -------
    numpy.ndarray
        The score of each pair, as int32, or as float64 if the scoring has fractions.

    Raises
    ------
    DataError
        If the input cannot be read, or the array does not fit in memory.
    UsageError
        If a scoring option is invalid for the alphabet.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.scores(["HEAGAWGHEE", "PAWHEAE"])
    array([[62, 17],
           [17, 44]], dtype=int32)
    """
    config, execution = ScoringConfig.parse(locals()), ExecutionConfig.parse(locals())
    from seqclust.align.score_table import compute_score_table

    combined, query_count = concatenate_sequences(sequences, targets, alphabet, input_format)
    with open_context(execution) as context:
        return compute_score_table(combined, query_count, load_scoring(combined.alphabet, config), context)


@document_options
def align_pair(
    query: object,
    target: object,
    *,
    matrix: MatrixLike | None = None,
    match: float | None = None,
    mismatch: float | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    strand: str | None = None,
    alphabet: str | None = None,
) -> Alignment:
    """Compute the optimal local alignment of two sequences, with affine gaps (Gotoh 1982, J. Mol. Biol. 162:705).

    Parameters
    ----------
    query : str or SeqRecord
        The first sequence.
    target : str or SeqRecord
        The second sequence.
    {options}

    Returns
    -------
    Alignment
        The score, the coordinates and the aligned residues.

    Raises
    ------
    DataError
        If a sequence is empty or has invalid characters.
    UsageError
        If a scoring option is invalid for the alphabet.

    Examples
    --------
    >>> import seqclust as sc
    >>> alignment = sc.align_pair("MKTAYIAKQRQISFVKSHFSRQ", "MKTAYIAKQRISFVKSHFSRQ")
    >>> alignment.score, alignment.cigar
    (92, '10M1I11M')
    """
    config = ScoringConfig.parse(locals())
    pair = [{name: item} if isinstance(item, str) else [item] for name, item in (("query", query), ("target", target))]
    return next(alignments(pair[0], pair[1], alphabet=alphabet, threads=1, **config.get_options()))


@document_options
def alignments(
    queries: SequencesLike,
    targets: SequencesLike | None = None,
    *,
    matrix: MatrixLike | None = None,
    match: float | None = None,
    mismatch: float | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    strand: str | None = None,
    alphabet: str | None = None,
    input_format: str | None = None,
    threads: int | None = None,
) -> Iterator[Alignment]:
    """Compute the optimal local alignment of each query with each target.

    Parameters
    ----------
    queries : path, SequenceSet, mapping or iterable
        The query sequences.
    targets : path, SequenceSet, mapping or iterable, optional
        The target sequences. By default, each query is aligned with each later query.
    {options}

    Returns
    -------
    iterator of Alignment
        The alignments in input order, which are computed as they are consumed.

    Raises
    ------
    DataError
        If the input cannot be read, or has only one sequence.
    UsageError
        If a scoring option is invalid for the alphabet.

    Examples
    --------
    >>> import seqclust as sc
    >>> [(pair.query, pair.target, pair.score) for pair in sc.alignments({"a": "HEAGAWGHEE", "b": "PAWHEAE"})]
    [('a', 'b', 17)]
    """
    config = ScoringConfig.parse(locals())
    from seqclust.align.pairwise import iter_alignments

    combined, query_count = concatenate_sequences(queries, targets, alphabet, input_format)
    return iter_alignments(combined, query_count, load_scoring(combined.alphabet, config), threads)


@document_options
def search(
    queries: SequencesLike,
    targets: SequencesLike | None = None,
    *,
    evalue: float = 10,
    max_hits: int = 500,
    columns: str | Sequence[str] = STANDARD_COLUMNS,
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
) -> SearchHits:
    """Find the targets that align significantly with each query (Karlin and Altschul 1990, PNAS 87:2264).

    Parameters
    ----------
    queries : path, SequenceSet, mapping or iterable
        The query sequences.
    targets : path, SequenceSet, mapping or iterable, optional
        The target sequences. The default is `queries`.
    evalue : float
        The largest E-value to report.
    max_hits : int
        The maximum number of targets for each query, or 0 for no limit.
    columns : str or sequence of str
        BLAST's names of the fields to compute. Tracebacks are skipped if no field needs one.
    {options}

    Returns
    -------
    SearchHits
        The hits of each query, in input order and by increasing E-value.

    Raises
    ------
    DataError
        If the input cannot be read, or the hits do not fit in memory.
    UsageError
        If a column is unknown, or another option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> hits = sc.search({"q": "MKTAYIAKQRQISFVKSHFSRQ"}, {"t": "GGMKTAYIAKQRISFVKSHFSRQ"})
    >>> hits["sstart"].tolist(), hits["gapopen"].tolist()
    ([3], [1])
    """
    config, execution = AlignmentConfig.parse(locals()), ExecutionConfig.parse(locals())
    from seqclust.align.search import SearchConfig, search_sequences

    search_config = SearchConfig(evalue, max_hits, columns)
    combined, query_count = concatenate_sequences(queries, targets, alphabet, input_format)
    scoring = load_scoring(combined.alphabet, config.scoring)
    with open_context(execution) as context:
        return search_sequences(combined, query_count, scoring, search_config, config, context)
