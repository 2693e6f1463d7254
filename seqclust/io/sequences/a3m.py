"""HH-suite's A3M: FASTA with insertions in lower case, and with records that annotate the columns."""

import re
from collections.abc import Iterator

from seqclust.io.sequences.fasta import iter_fasta_batches
from seqclust.io.streams.source import Source
from seqclust.model.records import RecordBatch, batch_records

_ANNOTATION_NAME = r"(?:ss_(?:pred|conf|dssp)|sa_dssp|aa_(?:pred|dssp))(?:\s|$)"


def is_a3m(source: Source) -> bool:
    """Return whether `source` has annotation records. An A3M file without them is read as FASTA."""
    return bool(re.search(f"\n>{_ANNOTATION_NAME}", "\n" + source.head))


def parse_a3m(source: Source) -> Iterator[RecordBatch]:
    records = (record for batch in iter_fasta_batches(source) for record in zip(*batch, strict=True))
    return batch_records(record for record in records if not re.match(_ANNOTATION_NAME, record[0]))
