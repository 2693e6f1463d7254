"""The rule that decides whether a pair of sequences meets an identity cut-off."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.identity.definition import TOLERANCE
from seqclust.align.jobs import Hits
from seqclust.align.scoring.statistics import GumbelParameters
from seqclust.distances.measures import Measure
from seqclust.errors import UsageError, require_choice
from seqclust.model.choices import IDENTITY_DENOMINATORS

_ALIGNMENT_COVERAGE = 0.8


@dataclass(frozen=True)
class IdentityRule:
    """An identity cut-off, its denominator, and the requested minimum coverage."""

    identity: float
    denominator: str = "shorter"
    requested_coverage: float | None = None

    def __post_init__(self) -> None:
        require_choice("identity-over", self.denominator, IDENTITY_DENOMINATORS)
        for name, value in (("identity", self.identity), ("coverage", self.coverage)):
            if not 0 <= value <= 1:
                raise UsageError(f"{name} is a fraction from 0 to 1, such as 0.9, not {value:g}")

    @property
    def coverage(self) -> float:
        default = _ALIGNMENT_COVERAGE if self.denominator == "alignment" else 0
        return default if self.requested_coverage is None else self.requested_coverage

    @property
    def implied_identity(self) -> float:
        """The minimum identity over the shorter sequence of a pair that meets the rule."""
        return self.identity * self.coverage if self.denominator == "alignment" else self.identity


class Matches(NamedTuple):
    """Related pairs that reach the identity, and how much of each sequence their alignment covers."""

    first: np.ndarray
    second: np.ndarray
    identity: np.ndarray
    first_coverage: np.ndarray
    second_coverage: np.ndarray
    minus: np.ndarray

    def take(self, selection: np.ndarray) -> "Matches":
        return Matches(*(column[selection] for column in self))


class IdentityFilter(Measure):
    """The `HitFilter` for the pairs that meet `rule`. The sequences of `aligner` are sorted by increasing length."""

    def __init__(self, rule: IdentityRule, aligner: ExactAligner, statistics: GumbelParameters) -> None:
        super().__init__("identity", "shorter", aligner, statistics, only_related=True)
        self.rule, self.min_identity = rule, rule.implied_identity

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.bound_related_score(first, second)

    def select_matches(self, hits: Hits) -> Matches:
        """Return the pairs of `hits` that meet the rule, with the required coverage of at least one sequence."""
        counts = self.counter.count_identities(hits, self.rule.denominator, self.rule.identity)
        identity, pairs = counts.compute_identity(self.rule.denominator), counts.pairs
        coverages = counts.first_aligned / counts.first_length, counts.second_aligned / counts.second_length
        meets_rule = (identity >= self.rule.identity - TOLERANCE) & self.meets_coverage(np.maximum(*coverages))
        matches = Matches(pairs.first, pairs.second, identity, *coverages, pairs.minus)
        return matches.take(meets_rule & self.are_related(counts))

    def meets_coverage(self, coverage: np.ndarray) -> np.ndarray:
        return coverage >= self.rule.coverage - TOLERANCE
