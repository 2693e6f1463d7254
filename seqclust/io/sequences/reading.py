"""Load sequences from files in any registered format, or from Python objects."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any, cast

from seqclust.errors import DataError, EmptyFileError, UsageError, reject_options
from seqclust.io.registry import detect_format, find_format, list_formats
from seqclust.io.sequences.frames import extract_sequence_column
from seqclust.io.sequences.swarm import has_abundance_suffixes
from seqclust.io.streams.source import PathLike, Source, get_display_name, open_source
from seqclust.model.alphabet import infer_alphabet
from seqclust.model.byte_strings import PackedStrings
from seqclust.model.ids.rules import annotate_ids, convert_keys, get_source_index, get_source_keys
from seqclust.model.records import SequenceSetBuilder, build_sequence_set
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.log import logger

SequencesLike = SequenceSet | PathLike | Mapping[str, Any] | Iterable[Any]
# A file name with an extension. Dots that are gaps occur in runs, between bases or before upper-case residues.
_WITH_EXTENSION = re.compile(r"(?!(?i:[-.acgtun]*)$)([^.\n]{1,100}\.){1,9}[a-z][a-z\d]{1,7}")
_INSPECTED_HEADER_COUNT = 200
_NUMBERED_NAME = re.compile(r"[\w.-]*\d[\w.-]*")


def read_sequences(
    *paths: PathLike | Iterable[PathLike] | Mapping[str, Any],
    alphabet: str | None = None,
    allow_empty: bool = False,
    input_format: str | None = None,
) -> SequenceSet:
    """Read sequence files or alignments as one set of sequences.

    Parameters
    ----------
    *paths : path or iterable of paths
        The files, which may be compressed; ``-`` is standard input. A single mapping, pandas Series or data frame of
        sequences is accepted too.
    alphabet : {"protein", "nucleotide"}, optional
        The alphabet. By default it is inferred from the residues.
    allow_empty : bool
        Whether an empty file among several is a sample without reads, such as a negative control.
    input_format : str, optional
        The format of every file, such as ``swarm``. By default each is recognised by its signature.

    Returns
    -------
    SequenceSet
        The non-empty records, in input order.

    Raises
    ------
    DataError
        If a file is in no format of sequences, is truncated, or has a symbol outside the alphabet.
    UsageError
        If a file cannot be opened.

    Examples
    --------
    >>> import seqclust as sc
    >>> len(sc.read_sequences(sc.example_path("proteins")))
    96
    """
    if len(paths) == 1 and hasattr(paths[0], "items") and not _is_series_of_paths(paths[0]):
        return as_sequences(paths[0], alphabet=alphabet, input_format=input_format)
    groups = (
        argument if isinstance(argument, Iterable) and not isinstance(argument, str) else [argument]
        for argument in paths
    )
    flat_paths = [_validate_path(path) for group in groups for path in group]
    return read_sequence_files(
        SequenceSetBuilder(), flat_paths, alphabet, allow_empty and len(flat_paths) > 1, input_format
    )


def _is_series_of_paths(data: Any) -> bool:
    return getattr(data, "ndim", 0) == 1 and bool(extract_paths(list(data[:1])))


def _validate_path(path: object) -> PathLike:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected a path, not {type(path).__name__}")
    if isinstance(path, str) and (path.startswith(">") or "\n" in path) and not os.path.exists(path):
        raise UsageError("expected a path, not a file's text: save it, or pass {id: sequence}")
    return path


def read_sequence_files(
    builder: SequenceSetBuilder,
    paths: Iterable[PathLike],
    alphabet: str | None,
    allow_empty: bool = False,
    input_format: str | None = None,
) -> SequenceSet:
    """Add the records of `paths` to `builder`, and build the set."""
    for path in paths:
        try:
            with open_source(path) as source:
                add_records(source, builder, input_format)
        except EmptyFileError as error:
            if not allow_empty:
                raise
            logger.warning("%s", error)
            builder.end_file(get_display_name(path))
    return builder.build(alphabet)


def add_records(source: Source, builder: SequenceSetBuilder, input_format: str | None = None) -> None:
    """Add the records of `source` to `builder`."""
    format = find_format(source, "sequences") if input_format is None else detect_format(source, input_format)
    if format is None or format.kind != "sequences":
        raise DataError(f"not FASTA or another format of sequences ({', '.join(list_formats('sequences')[1:])})")
    first_headers: list[str] = []
    for headers, residues in format.read(source):
        builder.add_batch(headers, residues)
        first_headers += headers[: _INSPECTED_HEADER_COUNT - len(first_headers)]
    if input_format is None and format.name == "fasta" and has_abundance_suffixes(first_headers):
        logger.warning(
            "%s: each record counts once; if the number that ends an id such as %s is its abundance, use "
            "--input-format swarm",
            source.name,
            first_headers[0].split()[0],
        )
    builder.end_file(source.name)


def extract_paths(data: object) -> list[PathLike]:
    """Return `data` as a list if it is a path or a list of paths, and otherwise an empty list."""
    if isinstance(data, str | os.PathLike):
        return [_validate_path(data)]
    if isinstance(data, list | tuple) and all(isinstance(item, str | os.PathLike) for item in data):
        are_paths = any(map(_is_listed_path, data)) or all(map(_NUMBERED_NAME.fullmatch, data))
        return list(data) if are_paths else []
    return []


def _is_listed_path(item: PathLike) -> bool:
    if not isinstance(item, str):
        return True
    if item.isalpha():  # An alphabetic string is a sequence, even if a file has that name.
        return False
    return "/" in item or bool(_WITH_EXTENSION.fullmatch(item)) or os.path.isfile(item)


def materialize_paths(data: Any) -> Any:
    """Convert an iterator of strings or paths, such as a glob, to a list for `extract_paths`. Records stay lazy."""
    if not isinstance(data, Iterable) or any(hasattr(data, name) for name in ("items", "columns", "seq", "upper")):
        return data
    first = list(islice(iterator := iter(data), 1))
    return [*first, *iterator] if first and isinstance(first[0], str | os.PathLike) else chain(first, iterator)


def as_sequences(
    data: SequencesLike, *, alphabet: str | None = None, input_format: str | None = None, id_column: str | None = None
) -> SequenceSet:
    """Convert paths, SeqRecords, a mapping of id to sequence, a Series, a data frame or a list to a `SequenceSet`."""
    if paths := extract_paths(data := materialize_paths(data)):
        return read_sequences(*paths, alphabet=alphabet, input_format=input_format)
    reject_options("except to a file", input_format=input_format)
    if isinstance(data, SequenceSet):
        if alphabet in (None, data.alphabet.name):
            return data
        records = zip(data.headers, map(bytes.decode, data.letters), strict=True)
        return replace(build_sequence_set(records, alphabet=alphabet, ids=data.ids), files=data.files)
    if hasattr(data, "columns"):
        return _build_named_sequences(*extract_sequence_column(data, id_column), alphabet)
    if hasattr(data, "items"):  # a mapping or a pandas Series
        return _build_named_sequences(
            convert_keys(cast(Any, data).keys()), (item for _, item in data.items()), alphabet
        )
    if not isinstance(data, Iterable):
        raise UsageError(f"expected sequences, not {type(data).__name__}")
    items = [data] if hasattr(data, "seq") or hasattr(data, "upper") else data  # one SeqRecord or Seq
    listed_records = ((_get_header(item, index), _get_residues(item)) for index, item in enumerate(items))
    sequences = build_sequence_set(listed_records, alphabet=alphabet)
    if isinstance(items, list) and all(isinstance(item, str) for item in items):  # The ids are list indices.
        source_index = range(len(items)) if len(sequences) == len(items) else list(map(int, sequences.ids))
        return replace(sequences, ids=annotate_ids(sequences.ids, source_index))
    return sequences


def _build_named_sequences(ids: tuple[str, ...], items: Iterable[Any], alphabet: str | None) -> SequenceSet:
    return build_sequence_set(zip(ids, map(_get_residues, items), strict=True), alphabet=alphabet, ids=ids)


def _get_residues(item: Any) -> str:
    residues = getattr(item, "seq", item)
    if isinstance(residues, bytes):
        return residues.decode("latin-1")
    if getattr(residues, "ndim", 0) > 0:
        raise DataError(f"expected a sequence, not a row of an array ({type(residues).__name__})")
    if not hasattr(residues, "__len__") or isinstance(residues, list | tuple):
        raise DataError(f"expected a sequence, not {residues!r:.40}")
    return str(residues)


def _get_header(item: Any, index: int) -> str:
    if not hasattr(item, "seq"):
        return str(index)
    description = "" if item.description == "<unknown description>" else item.description
    return description if description.split()[:1] == [item.id] else f"{item.id} {description}"


def concatenate_sequences(
    first: SequencesLike, second: SequencesLike | None, alphabet: str | None, input_format: str | None = None
) -> tuple[SequenceSet, int]:
    """Return both inputs as one set with one alphabet, in which ids may repeat, and the size of the first."""
    sets = [
        as_sequences(data, alphabet=alphabet, input_format=input_format) for data in (first, second) if data is not None
    ]
    if len(sets) == 1:
        return sets[0], len(sets[0])
    a, b = sets
    if a.alphabet is not b.alphabet:  # In isolation, a peptide such as GTGGA is inferred to be DNA.
        decoded = [
            PackedStrings(sequence_set.alphabet.decode_to_ascii(sequence_set.residues), sequence_set.starts)
            for sequence_set in sets
        ]
        alphabet = infer_alphabet(a.ids + b.ids, decoded[0] + decoded[1]).name
        a, b = (as_sequences(sequence_set, alphabet=alphabet) for sequence_set in sets)
    codes = a.packed + b.packed
    ids, headers = a.ids + b.ids, a.headers + b.headers
    if get_source_index(a.ids) is not None or get_source_index(b.ids) is not None:
        ids = annotate_ids(ids, [*get_source_keys(a.ids), *get_source_keys(b.ids)])
    return SequenceSet(ids, headers, a.letters + b.letters, a.alphabet, codes.text, codes.starts), len(a)
