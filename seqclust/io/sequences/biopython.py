"""Call Biopython's parsers, and report their failures as `DataError`."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from seqclust.errors import DataError
from seqclust.io.streams.source import Source

_RECORD_TERMINATOR = re.compile(r"\n//[ \t]*(?=\n|\Z)")


@contextmanager
def translate_parser_errors(context: str) -> Iterator[None]:
    """Convert any failure of a parser to a `DataError` that starts with `context`. Biopython's have no common base."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They concern fields that are not read.
            yield
    except MemoryError:
        raise
    except UnicodeEncodeError as error:
        raise DataError(f"{context}: {error.object[error.start]!r} is not a residue") from None
    except Exception as error:
        raise DataError(f"{context}: {' '.join(str(error).split())[:200] or 'the layout is invalid'}") from None


def read_text(source: Source) -> str:
    """Return the text of `source`, with spaces for the no-break spaces that a web page leaves in it."""
    return source.stream.read().replace("\N{NO-BREAK SPACE}", " ")


def parse_alignment(text: str, biopython_format: str, format_name: str) -> list[tuple[str, str]]:
    """Return the name and the row of each sequence in the single alignment in `text`."""
    from Bio import AlignIO

    with translate_parser_errors(f"invalid {format_name} alignment"):
        return [(record.id, str(record.seq)) for record in AlignIO.read(io.StringIO(text), biopython_format)]


def iter_terminated_records(source: Source, format_name: str) -> Iterator[str]:
    """Yield the text of each record, including the ``//`` line that ends it."""
    *records, trailing_text = _RECORD_TERMINATOR.split(read_text(source))
    yield from (record.lstrip() + "\n//\n" for record in records)
    if trailing_text.strip():
        raise DataError(f"{format_name} record {len(records) + 1}: truncated before its closing '//'")


def iter_flat_file_records(
    source: Source, format_name: str, first_keyword: str, parse_record: Callable[[IO[str]], Any]
) -> Iterator[tuple[str, str]]:
    """Yield (header, residues). Records are parsed singly, because Biopython skips one whose first line is damaged."""
    for record_number, text in enumerate(iter_terminated_records(source, format_name), 1):
        with translate_parser_errors(f"{format_name} record {record_number}"):
            record = parse_record(io.StringIO(text))
        if record is None:
            raise DataError(f"{format_name} record {record_number} has no {first_keyword} line")
        yield f"{record.id} {record.description}", str(record.seq) if record.seq.defined else ""
