"""The DATA or CHARACTERS block of a NEXUS file."""

import io
import re
from collections.abc import Iterator

from seqclust.errors import DataError
from seqclust.io.sequences.biopython import read_text, translate_parser_errors
from seqclust.io.streams.signatures import list_nexus_blocks
from seqclust.io.streams.source import Source
from seqclust.model.ids.fasta import mark_whole_name
from seqclust.model.records import RecordBatch, batch_records

_OTHER_BLOCK = re.compile(r"^\s*begin\s+(?!data|characters|taxa)\w+\s*;.*?\bend(?:block)?\s*;", re.I | re.M | re.S)
_SEQUENCE_DATATYPES = ("dna", "rna", "nucleotide", "protein")


def is_nexus_alignment(source: Source) -> bool:
    return bool({"data", "characters"} & list_nexus_blocks(source.head))


def parse_nexus_alignment(source: Source) -> Iterator[RecordBatch]:
    """Yield the rows, with ``-`` for the file's GAP symbol and ``?`` for its MISSING symbol."""
    from Bio.Nexus.Nexus import Nexus

    with translate_parser_errors("invalid NEXUS alignment"):
        nexus = Nexus(io.StringIO(_OTHER_BLOCK.sub("", read_text(source))))
    if not nexus.matrix:
        raise DataError("the NEXUS file has no MATRIX in a DATA or CHARACTERS block")
    if nexus.datatype not in _SEQUENCE_DATATYPES:
        raise DataError(f"the NEXUS matrix has DATATYPE={nexus.datatype}; expected DNA, RNA, NUCLEOTIDE or PROTEIN")
    symbols = str.maketrans({nexus.gap or "-": "-", nexus.missing or "?": "?"})
    return batch_records(
        (mark_whole_name(name), str(nexus.matrix[name]).translate(symbols)) for name in nexus.taxlabels
    )
