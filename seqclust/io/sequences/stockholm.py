"""Stockholm alignments, as Pfam, Rfam, HMMER and Infernal write them. Annotations are discarded."""

import re
from collections.abc import Iterator

from seqclust.io.sequences.biopython import iter_terminated_records, parse_alignment
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch, batch_records

_MARKUP_LINE = re.compile(r"^#.*\n", re.MULTILINE)


def is_stockholm(source: Source) -> bool:
    return source.head.lstrip().startswith("# STOCKHOLM")


def parse_stockholm(source: Source) -> Iterator[RecordBatch]:
    """Yield the rows of every alignment in the file."""
    for text in iter_terminated_records(source, "Stockholm"):
        rows = _MARKUP_LINE.sub("", text).expandtabs(1)
        yield from batch_records(parse_alignment(f"# STOCKHOLM 1.0\n{rows}", "stockholm", "Stockholm"))
