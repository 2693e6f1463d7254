"""Swarm's FASTA, in which each id ends in ``_`` and an abundance. Other ids can too, so it has no signature."""

import re
from collections.abc import Iterator, Sequence

from seqclust.errors import DataError
from seqclust.io.sequences.fasta import iter_fasta_batches
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch

_HEADER = re.compile(r"\s*(\S+)_([1-9]\d{0,14})(\s.*|)")
_MIN_RECORDS_FOR_WARNING = 4


def parse_swarm(source: Source) -> Iterator[RecordBatch]:
    """Yield the records, with ``name_12`` rewritten as ``name;size=12``."""
    for headers, residues in iter_fasta_batches(source):
        yield list(map(_convert_header, headers)), residues


def _convert_header(header: str) -> str:
    if not (match := _HEADER.fullmatch(header)):
        raise DataError(f"record {header.strip()[:60]}: the id does not end in _ and an abundance, as swarm's do")
    return f"{match[1]};size={match[2]}{match[3]}"


def has_abundance_suffixes(headers: Sequence[str]) -> bool:
    """Return whether every id is a distinct name and a number, unlike serial ids such as ``read_1`` and ``read_2``."""
    matches = [match for header in headers if (match := _HEADER.fullmatch(header)) and ";size=" not in header]
    has_distinct_names = len({match[1] for match in matches}) == len(headers) >= _MIN_RECORDS_FOR_WARNING
    return has_distinct_names and any(match[2] != "1" for match in matches)
