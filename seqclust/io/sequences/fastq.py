"""Read FASTQ. Qualities are discarded."""

import re
from collections.abc import Iterator
from typing import IO

from seqclust.errors import DataError
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch, batch_records

_FASTQ_SIGNATURE = re.compile(r"\s*@(?!.*\n\s*>)")


def is_fastq(source: Source) -> bool:
    return bool(_FASTQ_SIGNATURE.match(source.head))


def parse_fastq(source: Source) -> Iterator[RecordBatch]:
    source.stream.read(len(source.head) - len(source.head.lstrip()))  # blank lines
    return batch_records(_iter_records(source.stream))


def _iter_records(stream: IO[str]) -> Iterator[tuple[str, str]]:
    """Yield (header, residues)."""
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    record_count = 0
    try:
        for header, residues, _ in FastqGeneralIterator(stream):
            yield header, residues
            record_count += 1
    except ValueError as error:
        raise DataError(f"FASTQ record {record_count + 1}: {error}") from None
