"""Distance matrices in the format of MEGA."""

import re

import numpy as np

from seqclust.errors import DataError
from seqclust.io.streams.source import Source
from seqclust.io.tables.numbers import parse_row
from seqclust.model.config.inputs import InputConfig
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs

_COMMENT = re.compile(r"\[[^\]]*\]")
_COMMAND = re.compile(r"^\s*(?:![^;]*;|title\b.*)", re.IGNORECASE | re.MULTILINE)
_NAME = re.compile(r"^[ \t]*#(.*?)(?:_?\{.*\})?[ \t]*$", re.MULTILINE)  # braces hold the taxon's group


def is_mega(source: Source) -> bool:
    """Return whether `source` starts with ``#mega``."""
    return bool(re.match(r"\s*#mega\s", source.head, re.IGNORECASE))


def read_mega(source: Source, config: InputConfig) -> DissimilarityMatrix:
    """Read a lower-left or upper-right triangle. Bracketed text, such as standard errors, is comment."""
    text = _COMMENT.sub(" ", re.sub(r"\A\s*#mega", "", source.stream.read(), flags=re.IGNORECASE))
    if re.search(r"DataType\s*=\s*(nucleotide|[dr]na|protein)", text, re.IGNORECASE):
        raise DataError("this MEGA file holds sequences, not distances: export it as FASTA")
    is_upper = re.search(r"DataFormat\s*=\s*upper", text, re.IGNORECASE)
    ids = _NAME.findall(text := _COMMAND.sub("", text))
    cells = _NAME.sub("", text).split()
    if not ids or len(cells) != count_pairs(len(ids)):
        raise DataError(f"there are {len(cells):,} distances for {len(ids):,} taxa, not {count_pairs(len(ids)):,}")
    square, start = np.zeros((len(ids), len(ids)), np.float32), 0
    for i, name in enumerate(ids):
        columns = slice(i + 1, None) if is_upper else slice(i)
        stop = start + len(ids[columns])
        square[i, columns] = square[columns, i] = parse_row(cells[start:stop], name, ids[columns])
        start = stop
    return DissimilarityMatrix(square, ids)
