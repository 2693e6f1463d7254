"""Alignments in which a dot stands for the residue of the first sequence, as MEGA, BioEdit and PHYLIP write them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from seqclust.errors import DataError
from seqclust.model.records import RecordBatch
from seqclust.runtime.log import logger

_DOT = ord(".")
_IS_RESIDUE = np.isin(np.arange(256), list(b"ABCDEFGHIJKLMOPQRSTUVWYZ"))  # N and X can be written in any row.
_IGNORED_CHARACTERS = b" \t\n0123456789"


def expand_match_characters(batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
    """Yield `batches`, with match characters replaced by residues. Dots that are gaps are left unchanged.

    Dots are match characters if the first row has none, and the rows with dots never repeat its residue in a column.
    Rows of an alignment that has dots for gaps do repeat it. The first batch with a dot decides.
    """
    batches, reference, has_match_characters = iter(batches), None, False
    for headers, texts in batches:
        if reference is None and texts:
            reference = texts[0]
        if reference is not None and "." in "".join(texts):
            if not has_match_characters and ("." in reference or not _are_match_characters(reference, texts)):
                yield headers, texts
                yield from batches
                return
            if not has_match_characters:
                logger.info("dots are read as the residues of the first sequence")
            has_match_characters, reference_codes = True, _encode_row(reference)
            texts = [_expand_row(*record, reference_codes) for record in zip(headers, texts, strict=True)]
        yield headers, texts


def _encode_row(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("ascii", "ignore").translate(None, _IGNORED_CHARACTERS), np.uint8)


def _are_match_characters(reference_text: str, texts: Sequence[str]) -> bool:
    reference, rows = _encode_row(reference_text.upper()), [_encode_row(text.upper()) for text in texts if "." in text]
    dot_count = residue_count = substitution_count = 0
    for row in rows:
        columns, reference_columns = row[: len(reference)], reference[: len(row)]
        is_compared = _IS_RESIDUE[columns] & _IS_RESIDUE[reference_columns]
        if (is_compared & (columns == reference_columns)).any():
            return False
        dot_count += int((row == _DOT).sum())
        residue_count += int(_IS_RESIDUE[row].sum())
        substitution_count += int(is_compared.sum())
    is_aligned = all(len(row) == len(reference) for row in rows)
    # Unrelated short sequences can differ in every column by chance, so a few dots among them are not evidence.
    has_interior_dots = any(b"." in row.tobytes().strip(b".") for row in rows)
    if is_aligned:
        return dot_count > residue_count or (has_interior_dots and substitution_count > 0)
    return dot_count > residue_count and substitution_count > 0


def _expand_row(header: str, text: str, reference: np.ndarray) -> str:
    if "." not in text:
        return text
    if len(row := _encode_row(text)) != len(reference):
        raise DataError(
            f"record {header.strip()[:60]}: its dots stand for the residues of the first sequence, but it has "
            f"{len(row):,} columns and the first has {len(reference):,}"
        )
    return np.where(row == _DOT, reference, row).tobytes().decode()
