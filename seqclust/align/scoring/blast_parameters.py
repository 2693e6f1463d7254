"""Properties of substitution scores: their scale, their default gap costs, and BLAST's parameters for them."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqclust.align.scoring.substitution import unpack_matrix
from seqclust.errors import UsageError
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN, Alphabet

# Residue frequencies of unrelated sequences; for proteins, those of Robinson and Robinson (1991), in thousandths.
_AMINO_ACID_FREQUENCIES = (
    *(78.05, 51.29, 44.87, 53.64, 19.25, 42.64, 62.95, 73.77, 21.99, 51.42),
    *(90.19, 57.44, 22.43, 38.56, 52.03, 71.20, 58.41, 13.30, 32.16, 64.41),
)
BACKGROUND_FREQUENCIES = {
    PROTEIN: np.array(_AMINO_ACID_FREQUENCIES) / sum(_AMINO_ACID_FREQUENCIES),
    NUCLEOTIDE: np.full(4, 0.25),
}

# Gap open and extend costs in nats, for scores that BLAST does not support: about its BLOSUM45 and +2/-3 defaults.
_GAP_COSTS_IN_NATS = {PROTEIN: (3.5, 0.45), NUCLEOTIDE: (3.17, 1.27)}


class BlastParameters(NamedTuple):
    """A row of blast_parameters.tsv. Only proteins have the last five, the slopes of the finite-size correction."""

    lambda_: float
    k: float
    entropy: float
    a: float = 0
    alpha: float = 0
    sigma: float = 0
    ungapped_a: float = 0
    ungapped_alpha: float = 0


ParametersByGapCosts = dict[tuple[int, int], BlastParameters]


@cache
def _read_blast_parameters() -> dict[str, ParametersByGapCosts]:
    lines = Path(__file__).with_name("blast_parameters.tsv").read_text("ascii").splitlines()
    table: dict[str, ParametersByGapCosts] = {}
    for name, gap_open, gap_extend, *values in [line.split() for line in lines if not line.startswith("#")][1:]:
        table.setdefault(name, {})[int(gap_open), int(gap_extend)] = BlastParameters(*map(float, values))
    return table


@cache
def _load_standard_scores(name: str) -> np.ndarray:
    """Return the scores between unambiguous residues, for a matrix name or for ``match/mismatch``."""
    if "/" in name:
        return np.where(np.eye(4), *map(int, name.split("/")))
    symbols, scores = unpack_matrix(name)
    indices = [symbols.index(symbol) for symbol in PROTEIN.unambiguous_symbols]
    return scores[np.ix_(indices, indices)]


def find_blast_parameters(alphabet: Alphabet, matrix: np.ndarray) -> ParametersByGapCosts:
    """Look up BLAST's parameters by the content of a matrix, so that a matrix file and its built-in name agree.

    Parameters
    ----------
    alphabet : Alphabet
        The alphabet whose codes index `matrix`.
    matrix : numpy.ndarray
        Substitution scores, which may be an integer multiple of scores that BLAST supports.

    Returns
    -------
    dict
        The parameters for each ``(gap_open, gap_extend)``, the default first. Empty for unsupported scores.
    """
    scores = matrix[: alphabet.unambiguous_count, : alphabet.unambiguous_count]
    factor = max(int(np.gcd.reduce(scores.astype(np.int64), axis=None)), 1)
    for name, rows in _read_blast_parameters().items():
        if ("/" in name) == (alphabet is NUCLEOTIDE) and np.array_equal(scores, factor * _load_standard_scores(name)):
            return {
                (factor * gap_open, factor * gap_extend): _scale_parameters(row, factor)
                for (gap_open, gap_extend), row in rows.items()
            }
    return {}


def _scale_parameters(row: BlastParameters, factor: int) -> BlastParameters:
    """Convert to scores that are `factor` times as large. The slopes are per unit of score, as λ is."""
    return BlastParameters(row.lambda_ / factor, row.k, row.entropy, *(slope / factor for slope in row[3:]))


def solve_ungapped_lambda(alphabet: Alphabet, matrix: np.ndarray) -> float:
    """Return the scale of `matrix`: the λ at which exp(λs) has mean 1 between unrelated residues.

    Raises
    ------
    UsageError
        If no such λ exists, because the mean score is not negative.
    """
    frequencies = BACKGROUND_FREQUENCIES[alphabet]
    scores, odds = matrix[: len(frequencies), : len(frequencies)], np.outer(frequencies, frequencies)
    if (odds * scores).sum() > -1e-9 or scores.max() <= 0:
        raise UsageError(
            "local alignment needs a positive score and a negative mean score between unrelated residues, or random"
            " sequences align end to end at any gap costs: use a log-odds matrix such as BLOSUM62, or decrease mismatch"
        )
    low, high = 1e-3 / scores.max(), 20 / scores.max()
    for _ in range(40):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if (odds * np.exp(middle * scores)).sum() < 1 else (low, middle)
    return float(f"{low:.8g}")


def select_gap_costs(alphabet: Alphabet, matrix: np.ndarray) -> tuple[int, int]:
    """Return the default open and extend costs for an integer `matrix`: BLAST's, or else costs on its own scale."""
    if rows := find_blast_parameters(alphabet, matrix):
        return next(iter(rows))
    lambda_ = solve_ungapped_lambda(alphabet, matrix)
    gap_open, gap_extend = (max(round(nats / lambda_), 1) for nats in _GAP_COSTS_IN_NATS[alphabet])
    return gap_open, gap_extend
