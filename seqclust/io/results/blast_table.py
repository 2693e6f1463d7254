"""BLAST's tabular format (outfmt 6): no header, and a row for each alignment."""

from collections.abc import Iterator

from seqclust.io.streams.output import get_suffix
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.writing import write_delimited
from seqclust.io.tables.xlsx import write_sheets
from seqclust.model.hits import SearchHits

_FORMATS = {"pident": "%.3f", "ppos": "%.2f", "evalue": "%.3g", "bitscore": "%.1f"}
_ROWS_PER_CHUNK = 20_000


def write_hits(hits: SearchHits, path: PathLike | None) -> None:
    """Write search hits in BLAST's tabular format.

    Parameters
    ----------
    hits : SearchHits
        The result of `search`.
    path : path or None
        The output file, whose extension selects TSV, CSV or xlsx. None or ``-`` is standard output.

    Raises
    ------
    DataError
        If the file cannot be written.
    UsageError
        If its extension denotes another format.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_hits(sc.search({"a": "MKTAYIAKQRQISFVKSHFS"}), "hits.tsv")
    """
    if get_suffix(path) == "xlsx":
        return write_sheets(path, {"seqclust": list(hits.to_dict().items())})
    write_delimited(path, _iter_row_chunks(hits), "blast")


def _iter_row_chunks(hits: SearchHits) -> Iterator[str]:
    row_format = "\t".join(_FORMATS.get(name, "%s") for name in hits.columns)
    for start in range(0, len(hits), _ROWS_PER_CHUNK):
        columns = (hits.get_column(name, slice(start, start + _ROWS_PER_CHUNK)).tolist() for name in hits.columns)
        yield "\n".join([row_format % row for row in zip(*columns, strict=True)])
