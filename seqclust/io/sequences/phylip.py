"""PHYLIP alignments: interleaved or sequential, with names of 10 characters or ended by whitespace.

The file does not state its dialect, and Biopython reads neither wrapped sequential rows with long names, which PAML
uses, nor match characters. Each dialect is therefore tested here against the dimensions on the first line.
"""

import re
from collections.abc import Callable, Iterator

from seqclust.errors import DataError
from seqclust.io.sequences.biopython import read_text
from seqclust.io.sequences.match_characters import expand_match_characters
from seqclust.io.streams.source import Source
from seqclust.model.ids.fasta import mark_whole_name
from seqclust.model.records import RecordBatch, batch_records

_DIMENSIONS = re.compile(r"\s*(\d{1,9})[ \t]+(\d{1,12})[ \tA-Z]*\n")
_FIRST_ROW = re.compile(r"\s*[^>\s].*?\n?.*?[ \t\n]?(?:[A-Za-z?*-] ?){4}[A-Za-z?*. \t-]*\n")
_ROW_OF_NUMBERS = re.compile(r"\s*\S+(?:[ \t]+[-+\d.eE]*\d)+[ \t]*\n")
_RESIDUES = re.compile(r"[A-Za-z?*.~-]*")
_STRICT_NAME_LENGTH = 10

_Rows = list[tuple[str, str]]
_NameSplitter = Callable[[str], tuple[str, str]]


def is_phylip_alignment(source: Source) -> bool:
    if not (dimensions := _DIMENSIONS.match(source.head)):
        return False
    body = "\n".join(line[:200] for line in source.head[dimensions.end() :].lstrip().split("\n", 2)[:2]) + "\n"
    return not _ROW_OF_NUMBERS.match(body) and bool(_FIRST_ROW.match(body))


def parse_phylip_alignment(source: Source) -> Iterator[RecordBatch]:
    """Yield the rows. Names end at whitespace if that gives rows of the stated length, and else after 10 characters."""
    if not (dimensions := _DIMENSIONS.match(text := read_text(source))):
        raise DataError("the first line of a PHYLIP alignment must give the numbers of sequences and columns")
    row_count, column_count = int(dimensions[1]), int(dimensions[2])
    lines = [line for line in text[dimensions.end() :].split("\n") if line.strip()]
    for split_name in (_split_relaxed_name, _split_strict_name):
        readings = _join_interleaved(lines, row_count, split_name), _join_sequential(lines, column_count, split_name)
        valid_readings = [rows for rows in readings if _has_dimensions(rows, row_count, column_count)]
        if valid_readings and valid_readings[0] != valid_readings[-1]:
            raise DataError("the PHYLIP alignment is valid both as interleaved and as sequential: save it as FASTA")
        if valid_readings:
            records = ((mark_whole_name(name), residues) for name, residues in valid_readings[0])
            return expand_match_characters(batch_records(records))
    raise DataError(
        f"the PHYLIP file is not one alignment of {row_count:,} sequences and {column_count:,} columns, as its first "
        "line states"
    )


def _split_relaxed_name(line: str) -> tuple[str, str]:
    name, *words = line.split()
    return name, "".join(words)


def _split_strict_name(line: str) -> tuple[str, str]:
    return line[:_STRICT_NAME_LENGTH].strip(), "".join(line[_STRICT_NAME_LENGTH:].split())


def _join_interleaved(lines: list[str], row_count: int, split_name: _NameSplitter) -> _Rows:
    return [
        (name, residues + "".join("".join(lines[index + row_count :: row_count]).split()))
        for index, (name, residues) in enumerate(map(split_name, lines[:row_count]))
    ]


def _join_sequential(lines: list[str], column_count: int, split_name: _NameSplitter) -> _Rows:
    rows, remaining_lines = [], iter(lines)
    for name, residues in map(split_name, remaining_lines):
        while len(residues) < column_count and (line := next(remaining_lines, None)):
            residues += "".join(line.split())
        rows.append((name, residues))
    return rows


def _has_dimensions(rows: _Rows, row_count: int, column_count: int) -> bool:
    return len(rows) == row_count and all(
        name and len(residues) == column_count and _RESIDUES.fullmatch(residues) for name, residues in rows
    )
