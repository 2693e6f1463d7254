"""NBRF/PIR files, in which a line of description follows each header."""

import io
import re
from collections.abc import Iterator

from seqclust.io.sequences.biopython import read_text, translate_parser_errors
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch, batch_records

# The second line, which is blank or is not residues, distinguishes the format from FASTA with such ids.
_SIGNATURE = re.compile(r"\s*>(?:P1|F1|D[LC1]|R[LC]|N[13]|XX);.*\n(?:.*[a-z][ :]|[^>\n]*\n[^>]*\*\s*(?:>|\Z))")


def is_pir(source: Source) -> bool:
    return bool(_SIGNATURE.match(source.head))


def parse_pir(source: Source) -> Iterator[RecordBatch]:
    from Bio import SeqIO

    with translate_parser_errors("invalid PIR file"):
        records = list(SeqIO.parse(io.StringIO(read_text(source).lstrip()), "pir"))
    return batch_records((f"{record.id} {record.description}", str(record.seq)) for record in records)
