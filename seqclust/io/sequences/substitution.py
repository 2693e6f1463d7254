"""Substitution matrices in NCBI's layout."""

import os
import re

import numpy as np

from seqclust.align.scoring.substitution import list_builtin_matrices, validate_matrix
from seqclust.errors import DataError, UsageError
from seqclust.io.streams.source import PathLike, open_source
from seqclust.io.tables.numbers import parse_row

_CELL_SEPARATOR = re.compile(r'[\s,;"]+')


def read_substitution_matrix(name: PathLike) -> tuple[str, np.ndarray]:
    """Return the symbols and scores of a matrix file."""
    if not os.path.exists(name):
        builtin_names = ", ".join(list_builtin_matrices())
        raise UsageError(f"no substitution matrix or file is named {name}: the built-in ones are {builtin_names}")
    with open_source(name) as source:
        lines = (_CELL_SEPARATOR.split(line) for line in source.stream if not line.lstrip().startswith("#"))
        header, *rows = [cells for cells in (list(filter(None, line)) for line in lines) if cells] or [[]]
        symbols = [symbol.upper() for symbol in header[len(header) - len(rows) :]]
        if not rows or [row[0].upper() for row in rows] != symbols or any(len(row) != len(rows) + 1 for row in rows):
            raise DataError(
                "a substitution matrix needs a header row of residues, then a full row of scores for each residue"
            )
        return validate_matrix(symbols, np.array([parse_row(row[1:], row[0], symbols) for row in rows]))
