"""Statistics of local alignment scores between random sequences (Karlin and Altschul 1990, PNAS 87:2264)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.scoring.blast_parameters import BACKGROUND_FREQUENCIES, select_gap_costs, solve_ungapped_lambda
from seqclust.align.scoring.scheme import Scoring
from seqclust.runtime.execution.tiles import map_tiles
from seqclust.runtime.log import logger

MAX_RELATED_EVALUE = 1e-5
_EULER_GAMMA = 0.5772

_FIT_SEQUENCES = 64
_FIT_LENGTH = 600
_MAX_LOCAL_GROWTH = 1.35  # ratio of mean random scores when lengths double: about 1.2 if local, 2 if global


@dataclass(frozen=True)
class GumbelParameters:
    """Gumbel parameters: random sequences of lengths m and n have K·m·n·exp(-λS) expected alignments of score ≥ S."""

    lambda_: float
    log_k: float

    def compute_random_score(self, log_cells: np.ndarray) -> np.ndarray:
        """Return the expected optimal score of unrelated sequences, where `log_cells` is ln(m·n)."""
        return np.maximum(0, (self.log_k + log_cells + _EULER_GAMMA) / self.lambda_)

    def compute_min_related_score(self, log_cells: np.ndarray) -> np.ndarray:
        """Return the score whose pairwise E-value is `MAX_RELATED_EVALUE`, where `log_cells` is ln(m·n)."""
        return (self.log_k + log_cells - math.log(MAX_RELATED_EVALUE)) / self.lambda_


def compute_ungapped_lambda(scoring: Scoring) -> float:
    """Return the scale of the substitution scores: the λ at which exp(λs) has mean 1 between unrelated residues."""
    return solve_ungapped_lambda(scoring.alphabet, scoring.matrix)


def get_gumbel_parameters(scoring: Scoring, threads: int | None = None) -> GumbelParameters:
    """Return BLAST's parameters if it supports `scoring`, and otherwise those of `fit_gumbel_parameters`."""
    if (blast_parameters := scoring.blast_parameters) is not None:
        return GumbelParameters(blast_parameters.lambda_, math.log(blast_parameters.k))
    return fit_gumbel_parameters(scoring, threads)


def fit_gumbel_parameters(scoring: Scoring, threads: int | None) -> GumbelParameters:
    """Fit λ and K to the scores of seeded random sequences, and warn if the gap costs make those scores non-local."""
    default_costs = select_gap_costs(scoring.alphabet, scoring.matrix)  # raises UsageError if λ does not exist
    scores = _score_random_pairs(scoring, _FIT_LENGTH, threads)
    if scores.mean() > _MAX_LOCAL_GROWTH * _score_random_pairs(scoring, _FIT_LENGTH // 2, threads).mean():
        logger.warning(
            "with gap-open %g and gap-extend %g, random sequences align end to end and homologues are missed:"
            " increase the gap costs (the defaults for these scores are %g and %g)",
            *map(scoring.unscale_scores, (scoring.gap_open, scoring.gap_extend, *default_costs)),
        )
    # Maximum likelihood, by bisection on the likelihood equation for λ.
    excess = scores - scores.min()
    low, high = 1e-7, 10.0
    for _ in range(50):
        lambda_ = math.sqrt(low * high)
        weights = np.exp(-lambda_ * excess)
        low, high = (
            (lambda_, high) if 1 / lambda_ > excess.mean() - np.average(excess, weights=weights) else (low, lambda_)
        )
    log_k = lambda_ * scores.min() - math.log(weights.mean()) - 2 * math.log(_FIT_LENGTH)
    return GumbelParameters(round(lambda_, 10), round(log_k, 7))  # the last digits of exp differ between CPUs


def _score_random_pairs(scoring: Scoring, length: int, threads: int | None) -> np.ndarray:
    frequencies = BACKGROUND_FREQUENCIES[scoring.alphabet]
    # The legacy generator's stream is frozen, so results do not depend on the NumPy version.
    residues = (
        np.random.RandomState(0).choice(len(frequencies), 2 * _FIT_SEQUENCES * length, p=frequencies).astype(np.uint8)
    )
    aligner = ExactAligner(residues, np.arange(2 * _FIT_SEQUENCES + 1) * length, replace(scoring, both_strands=False))
    indices = np.arange(_FIT_SEQUENCES)
    tiles = aligner.iter_tiles(indices, indices + _FIT_SEQUENCES, np.full(_FIT_SEQUENCES, _FIT_SEQUENCES))
    return np.concatenate([pairs.scores for pairs in map_tiles(aligner.score_tile, tiles, threads)]).astype(np.float64)
