"""Read FASTA."""

import re
from collections.abc import Iterator
from typing import IO

from seqclust.errors import DataError
from seqclust.io.sequences.match_characters import expand_match_characters
from seqclust.io.streams.signatures import TABLE_WITH_FASTA_IDS
from seqclust.io.streams.source import BLOCK_CHARACTERS, Source
from seqclust.model.records import RecordBatch

_HEADER = re.compile(r"\n[ \t\ufeff]*>(.*)")  # files joined with cat keep their byte-order marks
_COMMENT_LINE = re.compile(r"^[ \t]*[#;!].*", re.MULTILINE)
_RESIDUES_ONLY = re.compile(r"^[ \t\d]*([A-Za-z*]{30,}|([A-Za-z*]{10} +){2,}[A-Za-z*]{0,10})[ \t\d]*$", re.MULTILINE)
_QUOTED_HEADER_MESSAGE = "a header is in quotes, as a spreadsheet saves it: remove them"
_FASTA_SIGNATURE = re.compile(r'(?:.*\n)*?(?:[ \t\ufeff]*>|">.*"\n)')


def is_fasta(source: Source) -> bool:
    return bool(_FASTA_SIGNATURE.match(source.head)) and not TABLE_WITH_FASTA_IDS.match(source.head)


def parse_fasta(source: Source) -> Iterator[RecordBatch]:
    return expand_match_characters(iter_fasta_batches(source))


def iter_fasta_batches(source: Source) -> Iterator[RecordBatch]:
    """Yield the records. Text before the first one is a comment, as are lines that start with ``#``, ``;`` or ``!``."""
    for text in _iter_record_blocks(source.stream):
        preamble, *parts = _HEADER.split(text)
        if '\n">' in preamble:
            raise DataError(_QUOTED_HEADER_MESSAGE)
        if headerless_match := _RESIDUES_ONLY.search(preamble):
            line_number = preamble.count("\n", 0, headerless_match.start())
            raise DataError(f"line {line_number} holds residues before the first '>' header")
        headers, residues = parts[::2], parts[1::2]
        if any(map("".join(residues).__contains__, "#;!>")):
            residues = list(map(_strip_comments, headers, residues))
        yield headers, residues


def _iter_record_blocks(stream: IO[str]) -> Iterator[str]:
    """Yield the text in blocks, each of which ends before the line break that precedes a header."""
    pending = ["\n"]
    while block := stream.read(BLOCK_CHARACTERS):
        if (boundary := block.rfind("\n>")) >= 0:
            yield "".join([*pending, block[:boundary]])
            pending, block = [], block[boundary:]
        pending.append(block)
    yield "".join(pending)


def _strip_comments(header: str, residues: str) -> str:
    residues = _COMMENT_LINE.sub("", residues)
    if '\n">' in residues:
        raise DataError(_QUOTED_HEADER_MESSAGE)
    if ">" in residues:
        raise DataError(f"record {header.strip()[:60]}: a '>' header starts in the middle of a line")
    return residues
