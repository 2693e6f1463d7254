"""Built-in substitution matrices (Biopython's, with BLAST's BLOSUM80), and matrix validation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seqclust.errors import DataError

_BLOSUM80_PATH = Path(__file__).with_name("BLOSUM80.txt")  # in half bits; Biopython's is in third bits


def list_builtin_matrices() -> list[str]:
    """Return the names of the built-in matrices."""
    from Bio.Align import substitution_matrices

    return list(substitution_matrices.load())


def is_builtin_matrix(name: object) -> bool:
    """Return whether `name`, ignoring case, is the name of a built-in matrix."""
    return isinstance(name, str) and name.upper() in list_builtin_matrices()


def unpack_matrix(matrix: object) -> tuple[str, np.ndarray]:
    """Return the symbols and scores of a built-in name, a Biopython array, or the result of `validate_matrix`."""
    from Bio.Align import substitution_matrices

    if isinstance(matrix, tuple):
        return validate_matrix(*matrix)
    if isinstance(matrix, str):
        name = matrix.upper()
        matrix = substitution_matrices.read(_BLOSUM80_PATH) if name == "BLOSUM80" else substitution_matrices.load(name)
    return validate_matrix(getattr(matrix, "alphabet", ()), np.array(matrix))


def validate_matrix(alphabet: Sequence[str], scores: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the upper-case symbols and `scores`, or raise `DataError` unless the matrix is square and symmetric."""
    if scores.shape != (len(alphabet),) * 2 or any(len(symbol) != 1 for symbol in alphabet):
        raise DataError("a substitution matrix must be square, with one single-character symbol for each row")
    if len(set(alphabet)) < len(alphabet):
        raise DataError(f"the substitution matrix has duplicate symbols: {''.join(alphabet)}")
    symbols = "".join(alphabet).upper()
    if (asymmetric_cells := np.argwhere(scores != scores.T)).size:
        a, b = (symbols[index] for index in asymmetric_cells[0])
        raise DataError(f"the substitution matrix is not symmetric: {a}-{b} and {b}-{a} differ")
    return symbols, scores
