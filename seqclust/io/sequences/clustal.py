"""Clustal alignments, as Clustal, MUSCLE, MAFFT, T-Coffee, Kalign and ProbCons write them."""

import re
from collections.abc import Iterator

from seqclust.io.sequences.biopython import parse_alignment, read_text
from seqclust.io.sequences.match_characters import expand_match_characters
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch, batch_records

_SIGNATURE = re.compile(r"\s*(?:CLUSTAL|(?:MUSCLE|PROBCONS|MSAPROBS|Kalign|Biopython).* alignment).*\n\s*\n[^>\s]")
_CONSERVATION_LINE = re.compile(r"^[ \t][ \t*:.]*$", re.MULTILINE)
_ROW = re.compile(r"^(\S+)[ \t]+(\S+)(?:[ \t]+\d+)?[ \t]*$", re.MULTILINE)


def is_clustal(source: Source) -> bool:
    return bool(_SIGNATURE.match(source.head))


def parse_clustal(source: Source) -> Iterator[RecordBatch]:
    """Yield the rows. Biopython rejects whitespace that an editor has changed, so the columns are realigned first."""
    blocks = _CONSERVATION_LINE.sub("", read_text(source).lstrip().partition("\n")[2])
    name_width = max((len(row[1]) for row in _ROW.finditer(blocks)), default=0)
    blocks = _ROW.sub(lambda row: f"{row[1]:<{name_width}} {row[2]}", blocks)
    return expand_match_characters(batch_records(parse_alignment(f"CLUSTAL\n\n{blocks}\n", "clustal", "Clustal")))
