"""Lists of ids, one to a line."""

import re
from collections.abc import Iterable

from seqclust.io.streams.source import PathLike, open_source
from seqclust.io.tables.columns import ID_COLUMN_PATTERN
from seqclust.model.ids.rules import get_headers

_TOKEN_SEPARATOR = re.compile(r'[\s,;"]+')


def read_ids(path: PathLike, valid_ids: Iterable[str]) -> list[str]:
    """Read the id of each line, which is one of `valid_ids` or starts with one, as a FASTA header or a row does."""
    valid_ids = {*valid_ids, *(header.split(None, 1)[0] for header in get_headers(valid_ids) or ())}
    with open_source(path) as source:
        lines = [line.strip().removeprefix(">").strip() for line in source.stream]
    names = [
        _find_leading_id(line, valid_ids)
        for line in lines
        if line in valid_ids or line.strip(",;")[:1] not in ("", "#")
    ]
    has_header = bool(names) and names[0] not in valid_ids and ID_COLUMN_PATTERN.fullmatch(names[0])
    return names[1:] if has_header else names


def _find_leading_id(line: str, valid_ids: set[str]) -> str:
    """Return the longest prefix of `line` in `valid_ids` that ends at a separator, or else the first token."""
    if line in valid_ids:
        return line
    line = line.removeprefix('"')
    prefixes = [line[: separator.start()] for separator in _TOKEN_SEPARATOR.finditer(line[:1000] + " ")]
    return next((prefix for prefix in reversed(prefixes) if prefix in valid_ids), prefixes[0])
