"""mothur's list file: a row for each distance label, with the members of each OTU separated by commas."""

import re
from collections.abc import Iterable, Iterator

from seqclust.errors import DataError
from seqclust.io.streams.source import Source
from seqclust.runtime.log import format_names

_HEADER = re.compile(r"\s*label\tnum[A-Z]\w+\t")
_ROW = re.compile(r"\s*(?:unique|ASV|\d[\d.]*)\t(\d{1,9})\t(.*,.*)")


def is_mothur_list(source: Source) -> bool:
    """Return whether `source` has the header or, as older versions write it, a first row that counts its own OTUs."""
    row = _ROW.match(source.head)
    has_members = row is not None and int(row[1]) == len(row[2].split()) and not re.search(r"\b\d+,\d+\b", row[2][:20])
    return has_members or bool(_HEADER.match(source.head))


def iter_mothur_list_rows(lines: Iterable[str]) -> Iterator[list[str]]:
    """Yield the file as a table of ids and clusters."""
    rows = [line.split() for line in lines if line.strip()]
    header = rows.pop(0) if rows[0][0] == "label" else None
    if len(rows) != 1:
        raise DataError(
            f"the list file has {len(rows)} rows of OTUs ({format_names([row[0] for row in rows])}); expected one: "
            "delete the rows of the other labels"
        )
    otus = rows[0][2:]
    if rows[0][1:2] != [str(len(otus))] or (header and len(header) < len(rows[0])):
        raise DataError(f"the row {rows[0][0]} has {len(otus):,} OTUs, which differs from its numOtus or its header")
    names = header[2:] if header else [f"Otu{number}" for number in range(1, len(otus) + 1)]
    yield ["id", "cluster"]
    yield from ([member, name] for name, members in zip(names, otus, strict=False) for member in members.split(","))
