"""Accumulate parsed records, then derive their ids and encode them as a `SequenceSet`."""

import string
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice, repeat

import numpy as np

from seqclust.errors import DataError, prefix_errors, require_choice
from seqclust.model.alphabet import ALPHABETS, infer_alphabet
from seqclust.model.arrays import as_read_only
from seqclust.model.byte_strings import PackedStrings
from seqclust.model.ids.fasta import WHOLE_HEADER_MARKER, derive_ids
from seqclust.model.ids.rules import annotate_ids, take_ids, validate_ids
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.log import format_names, logger

_IGNORED_CHARACTERS = (string.whitespace + string.digits).encode()
_GAPS = b"-.~"
_RECORDS_PER_BATCH = 1024

RecordBatch = tuple[Sequence[str], Sequence[str]]


def batch_records(records: Iterable[tuple[str, str]]) -> Iterator[RecordBatch]:
    """Group (header, residues) pairs into batches of headers and of residues."""
    records = iter(records)
    while batch := list(islice(records, _RECORDS_PER_BATCH)):
        headers, texts = zip(*batch, strict=True)
        yield headers, texts


def build_sequence_set(
    records: Iterable[tuple[str, str]], *, alphabet: str | None = None, ids: Sequence[str] | None = None
) -> SequenceSet:
    """Build a `SequenceSet` from (header, residues) pairs. The default `ids` are derived from the headers."""
    builder = SequenceSetBuilder()
    builder.add_pairs(records)
    return builder.build(alphabet, ids)


class SequenceSetBuilder:
    """Records with their original residues, and with normalised ones: upper case, without gaps or a final stop."""

    def __init__(self) -> None:
        self._headers: list[str] = []
        self._original, self._original_sizes = bytearray(), array("q")
        self._normalized, self._normalized_sizes = bytearray(), array("q")
        self._marked_indices: list[int] = []
        self._file_stops: list[tuple[str, int]] = []

    def add_batch(self, headers: Sequence[str], texts: Sequence[str]) -> None:
        """Add records. The batch should fit in the CPU cache."""
        start = len(self._headers)
        self._headers += [
            header.strip() or f"sequence_{record_number}" for record_number, header in enumerate(headers, start + 1)
        ]
        if WHOLE_HEADER_MARKER in "".join(headers):
            indexed = enumerate(headers, start)
            self._marked_indices += [index for index, header in indexed if header.endswith(WHOLE_HEADER_MARKER)]
        texts = [text.replace("\n", "") for text in texts]
        joined = "".join(texts).encode(errors="replace")
        if _is_in_ascii_range(joined, "A", "z"):  # The fast path: there is nothing to remove.
            sizes = array("q", list(map(len, texts)))
            self._append_batch(joined, sizes, joined if _is_in_ascii_range(joined, "A", "Z") else joined.upper(), sizes)
            return
        original = [
            (text.encode() if text.isascii() else _encode_ascii(header, text)).translate(None, _IGNORED_CHARACTERS)
            for header, text in zip(self._headers[start:], texts, strict=True)
        ]
        normalized = [raw_text.translate(None, _GAPS).rstrip(b"*") for raw_text in original]
        original = [raw_text if residues else b"" for raw_text, residues in zip(original, normalized, strict=True)]
        self._append_batch(b"".join(original), map(len, original), b"".join(normalized).upper(), map(len, normalized))

    def _append_batch(
        self, original: bytes, original_sizes: Iterable[int], normalized: bytes, normalized_sizes: Iterable[int]
    ) -> None:
        self._original += original
        self._original_sizes.extend(original_sizes)
        self._normalized += normalized
        self._normalized_sizes.extend(normalized_sizes)

    def add_pairs(self, records: Iterable[tuple[str, str]]) -> None:
        for headers, texts in batch_records(records):
            self.add_batch(headers, texts)

    def end_file(self, name: str) -> None:
        """Record that the records added since the last call came from the file `name`."""
        self._file_stops.append((name, len(self._headers)))

    def build(self, alphabet: str | None = None, ids: Sequence[str] | None = None) -> SequenceSet:
        """Drop the empty records, and encode the others in place."""
        if alphabet is not None:
            require_choice("alphabet", alphabet, ALPHABETS)
        is_nonempty = np.frombuffer(self._normalized_sizes, np.int64) > 0
        original, normalized = (
            _pack_strings(self._original, self._original_sizes, is_nonempty),
            _pack_strings(self._normalized, self._normalized_sizes, is_nonempty),
        )
        names = [name for name, _ in self._file_stops]
        stops = np.searchsorted(np.flatnonzero(is_nonempty), [stop for _, stop in self._file_stops])
        files = tuple(zip(names, np.diff(stops, prepend=0).tolist(), strict=True))
        with prefix_errors(", ".join(names)):
            headers = self._select_headers(is_nonempty)
            if ids is None:
                ids = self._derive_ids(headers, normalized, is_nonempty, files)
            else:
                ids = validate_ids(
                    take_ids(ids, np.flatnonzero(is_nonempty)) if not is_nonempty.all() else ids, len(headers)
                )
            resolved_alphabet = ALPHABETS[alphabet] if alphabet else infer_alphabet(ids, normalized)
        if (position := resolved_alphabet.encode_in_place(self._normalized)) is not None:
            item = normalized.find_string_index(position)
            position -= normalized.starts[item]
            with prefix_errors(names[np.searchsorted(stops, item, "right")] if names else ""):
                symbol = chr(original[item].translate(None, _GAPS)[position])
                raise DataError(
                    f"record {ids[item]}: {symbol!r} at residue {position + 1} is not a {resolved_alphabet.name} code"
                )
        return SequenceSet(ids, headers, original, resolved_alphabet, normalized.text, normalized.starts, files)

    def _derive_ids(
        self,
        headers: tuple[str, ...],
        residues: PackedStrings,
        is_nonempty: np.ndarray,
        files: Sequence[tuple[str, int]],
    ) -> tuple[str, ...]:
        is_marked = np.zeros(len(is_nonempty), bool)
        is_marked[self._marked_indices] = True
        ids, colliding_indices = derive_ids(
            headers, residues.__getitem__, np.flatnonzero(is_marked[is_nonempty]).tolist()
        )
        if not colliding_indices:
            return annotate_ids(ids, headers=headers)
        logger.warning(
            "%d records share their first word with another, so all ids are whole headers, with a suffix where those "
            "repeat: %s",
            len(colliding_indices),
            format_names([ids[index] for index in colliding_indices], 3),
        )
        item_files = tuple(chain.from_iterable(repeat(name, count) for name, count in files))
        spans_files = len(files) > 1 and len({item_files[index] for index in colliding_indices}) > 1
        return annotate_ids(ids, headers=headers, files=item_files if spans_files else None)

    def _select_headers(self, is_nonempty: np.ndarray) -> tuple[str, ...]:
        empty_ids = [self._headers[item].split()[0] for item in np.flatnonzero(~is_nonempty).tolist()]
        if "\0" in "".join(self._headers):
            binary_header = next(header for header in self._headers if "\0" in header)
            raise DataError(f"the header {binary_header!r:.60} holds binary data")
        if not is_nonempty.any():
            raise DataError(
                f"every record is empty: {format_names(empty_ids)}" if empty_ids else "there are no sequences"
            )
        if empty_ids:
            logger.warning("skipped records with no residues: %s", format_names(empty_ids))
        return tuple(compress(self._headers, is_nonempty) if empty_ids else self._headers)


def _is_in_ascii_range(text: bytes, min_character: str, max_character: str) -> bool:
    codes = np.frombuffer(text, np.uint8)
    return bool(codes.min(initial=255) >= ord(min_character) and codes.max(initial=0) <= ord(max_character))


def _pack_strings(text: bytearray, sizes: array, is_nonempty: np.ndarray) -> PackedStrings:
    starts = np.concatenate([[0], np.cumsum(np.frombuffer(sizes, np.int64)[is_nonempty])])
    return PackedStrings(as_read_only(np.frombuffer(text, np.uint8)), as_read_only(starts))


def _encode_ascii(header: str, text: str) -> bytes:
    """Encode `text` without Unicode whitespace, such as a web page's no-break spaces. Other non-ASCII is an error."""
    text = "".join(text.split())
    if invalid_character := next((character for character in text if not character.isascii()), None):
        raise DataError(f"record {header.split()[0]}: {invalid_character!r} is not a residue")
    return text.encode()
