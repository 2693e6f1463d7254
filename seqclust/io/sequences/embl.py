"""EMBL flat files, and UniProt's, which have the same line types. Features are discarded."""

import re
from collections.abc import Iterator

from seqclust.io.sequences.biopython import iter_flat_file_records
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch, batch_records

_EMBL_SIGNATURE = re.compile(r"\s*ID   \S.*;.*\n[A-Z]{2}(?: |\n)")
_UNIPROT_SIGNATURE = re.compile(r"\s*ID   \S+ +(?:Reviewed|Unreviewed|STANDARD|PRELIMINARY);.* AA\. *\n")


def is_embl(source: Source) -> bool:
    return bool(_EMBL_SIGNATURE.match(source.head))


def is_uniprot(source: Source) -> bool:
    return bool(_UNIPROT_SIGNATURE.match(source.head))


def parse_embl(source: Source) -> Iterator[RecordBatch]:
    from Bio.GenBank.Scanner import EmblScanner

    return batch_records(
        iter_flat_file_records(source, "EMBL", "ID", lambda text: EmblScanner().parse(text, do_features=False))
    )


def parse_uniprot(source: Source) -> Iterator[RecordBatch]:
    from Bio import SeqIO

    return batch_records(iter_flat_file_records(source, "UniProt", "ID", lambda text: SeqIO.read(text, "swiss")))
