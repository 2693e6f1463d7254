"""GenBank flat files. Features are discarded."""

import re
from collections.abc import Iterator

from seqclust.io.sequences.biopython import iter_flat_file_records
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch, batch_records

_SIGNATURE = re.compile(r"(?:[^>\n].*\n|\n)*?LOCUS  ")


def is_genbank(source: Source) -> bool:
    return bool(_SIGNATURE.match(source.head))


def parse_genbank(source: Source) -> Iterator[RecordBatch]:
    from Bio.GenBank.Scanner import GenBankScanner

    return batch_records(
        iter_flat_file_records(source, "GenBank", "LOCUS", lambda text: GenBankScanner().parse(text, do_features=False))
    )
