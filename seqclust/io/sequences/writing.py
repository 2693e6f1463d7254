"""Write sequences as FASTA."""

from collections.abc import Iterable

import numpy as np

from seqclust.io.sequences.reading import SequencesLike, as_sequences
from seqclust.io.streams.extensions import require_extension
from seqclust.io.streams.output import write_lines
from seqclust.io.streams.source import PathLike
from seqclust.model.ids.fasta import format_header, mark_whole_headers, set_abundance


def write_fasta(
    sequences: SequencesLike,
    path: PathLike | None,
    items: Iterable[int] | None = None,
    *,
    abundances: Iterable[int] | None = None,
) -> None:
    """Write sequences as FASTA, with their original headers and residues.

    The file reads back with the same ids, because a repeated header is written with the suffix of its id.

    Parameters
    ----------
    sequences : path, SequenceSet, mapping or iterable
        The sequences.
    path : path or None
        The output file. None or ``-`` is standard output.
    items : iterable of int, optional
        The indices of the sequences to write, in order. The default is all of them.
    abundances : iterable of int, optional
        A ``;size=`` annotation for each sequence written.

    Raises
    ------
    DataError
        If the file cannot be written.
    UsageError
        If its extension denotes another format.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_fasta({"a": "MKV", "b": "MKL"}, "second.fasta", [1])
    >>> sc.read_sequences("second.fasta").ids
    ('b',)
    """
    require_extension(path, "fasta")
    sequences = as_sequences(sequences)
    selected_items = list(range(len(sequences)) if items is None else items)
    ids = list(map(sequences.ids.__getitem__, selected_items))
    headers = list(map(format_header, ids, map(sequences.headers.__getitem__, selected_items)))
    if abundances is not None:
        headers = list(map(set_abundance, headers, abundances))
    headers = mark_whole_headers(ids, headers)
    residues = (str(view, "ascii") for view in sequences.letters.iter_views(np.array(selected_items, np.int64)))
    write_lines(path, (f">{header}\n{text}" for header, text in zip(headers, residues, strict=True)))
