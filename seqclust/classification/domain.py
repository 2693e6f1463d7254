"""Out-of-domain detection: whether a sequence is a homologue of a classifier's training sequences.

A posterior only compares the classes with one another, so it can be 1 for a sequence that belongs to none. The test
here is absolute. Its statistic is the overlap of a query with its best class: the sum, over the k-mers in both,
of the k-mer's probability in the class to the power of `OVERLAP_EXPONENT`. docs/classification.md gives the rules.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from seqclust.numeric.training_set import Parameters
from seqclust.runtime.compiler.jit import as_unsigned, kernel

OVERLAP_EXPONENT = 0.15  # near 0, so that one threshold serves a genus of 2 members and a phylum of 2,000

_MAX_EVALUE = 0.01
_MIN_CONTAINMENT = 0.14  # of 8-mers; separates 18S reads from 16S reads of phyla that the model lacks
_BETWEEN_CLASS_FACTOR = 2  # caps that threshold, relative to the mean containment between classes
_HOMOLOGY_RATIO = 3  # minimum overlap within a class of homologues, relative to chance
_HOMOLOGY_CONTAINMENT = 0.1  # minimum within a class of close homologues, whatever the ratio
_CONSERVED_CONTAINMENT = 0.03  # minimum containment between classes that are variants of one gene
_MAX_OCCUPANCY = 0.5  # of the k-mer space by one sequence; above it, overlap is no evidence


class KmerEvidence(Enum):
    """How well shared k-mers characterise the classes. Unless it is strong, `fallback_domain` adds a test."""

    NONE = auto()  # class members overlap as by chance, or a sequence contains most k-mers
    WEAK = auto()  # they overlap more than by chance, but in few of their k-mers
    STRONG = auto()


class Overlaps(NamedTuple):
    """A row for each query.

    `sums` holds its unscaled overlap, the same with each k-mer weighted by the fraction of training sequences that
    lack it, and the total of those weights. `residue_counts` counts its distinct k-mers by their last residue.
    """

    sums: np.ndarray
    residue_counts: np.ndarray


class _ClassSums(NamedTuple):
    """Sums of a value for each k-mer in each class. `cross_product` is the mean dot product of two classes."""

    totals: np.ndarray
    square_totals: np.ndarray
    compositions: np.ndarray
    cross_product: float


def _recover_counts(model: Parameters) -> tuple[float, np.ndarray]:
    """Invert `kmer_bayes.fit_kmer_bayes` for the smoothing and the class sizes, which the model does not store."""
    kmer, smoothed_sizes = int(model["commonness"].argmax()), np.exp(model["costs"])
    frequency = math.exp(model["commonness"][kmer])
    odds = np.expm1(model["gains"][model["starts"][kmer] : model["starts"][kmer + 1]], dtype=np.float64).sum()
    smoothing = (frequency * (smoothed_sizes.sum() + 1) - 0.5) / (frequency * (odds + len(smoothed_sizes)))
    return max(smoothing, 1e-300), np.rint(smoothed_sizes - smoothing).clip(1)


@kernel
def _accumulate_values(
    starts: np.ndarray,
    class_codes: np.ndarray,
    entry_factors: np.ndarray,
    kmer_factors: np.ndarray,
    class_factors: np.ndarray,
    residue_totals: np.ndarray,
    square_totals: np.ndarray,
) -> float:
    """Sum each class's values by last residue, and their squares. Return the sum of the squared k-mer totals."""
    product_sum = 0.0
    for kmer in range(len(kmer_factors)):
        total, residue = 0.0, as_unsigned(kmer % residue_totals.shape[1])
        for entry in range(starts[kmer], starts[kmer + 1]):
            class_code = as_unsigned(class_codes[as_unsigned(entry)])
            value = entry_factors[as_unsigned(entry)] * kmer_factors[kmer] * class_factors[class_code]
            residue_totals[class_code, residue] += value
            square_totals[class_code] += value * value
            total += value
        product_sum += total * total
    return product_sum


def _sum_by_class(
    model: Parameters, alphabet_size: int, factors: tuple[np.ndarray, np.ndarray, np.ndarray]
) -> _ClassSums:
    """Sum values that are the product of three `factors`: by entry, by k-mer and by class."""
    class_count = len(model["costs"])
    residue_totals, square_totals = np.zeros((class_count, alphabet_size)), np.zeros(class_count)
    product_sum = _accumulate_values(model["starts"], model["owners"], *factors, residue_totals, square_totals)
    totals = residue_totals.sum(axis=1).clip(1e-9)
    cross_product = (product_sum - square_totals.sum()) / (class_count * (class_count - 1))
    return _ClassSums(totals, square_totals, residue_totals / totals[:, None], cross_product)


def _compute_containment(overlap: np.ndarray, chance: np.ndarray, maximum: np.ndarray) -> np.ndarray:
    """Rescale `overlap` so that `chance` is 0 and `maximum` is 1."""
    return (overlap - chance) / np.maximum(maximum - chance, 1e-9)


def _compare_members(frequencies: _ClassSums, member_counts: np.ndarray, k: int) -> KmerEvidence:
    """Grade the k-mer overlap among the members of a class, by the majority of the classes."""
    has_pairs = member_counts > 1
    sizes, member_counts = frequencies.totals[has_pairs], member_counts[has_pairs]
    overlap = (member_counts * frequencies.square_totals[has_pairs] - sizes) / (member_counts - 1)
    chance = sizes**2 * (frequencies.compositions[has_pairs] ** 2).sum(axis=1) ** k
    is_close = _compute_containment(overlap, chance, sizes) >= _HOMOLOGY_CONTAINMENT
    if 2 * is_close.sum() >= len(is_close):
        return KmerEvidence.STRONG
    is_homologous = is_close | (overlap >= _HOMOLOGY_RATIO * chance)
    return KmerEvidence.WEAK if 2 * is_homologous.sum() >= len(is_homologous) else KmerEvidence.NONE


def _grade_evidence(frequencies: _ClassSums, member_counts: np.ndarray, alphabet_size: int, k: int) -> KmerEvidence:
    is_saturated = frequencies.totals.max() > _MAX_OCCUPANCY * alphabet_size**k
    return KmerEvidence.NONE if is_saturated else _compare_members(frequencies, member_counts, k)


def _sum_frequencies(model: Parameters, alphabet_size: int) -> _ClassSums:
    """Sum the fraction of each class's members that contain each k-mer."""
    smoothing, member_counts = _recover_counts(model)
    factors = np.expm1(model["gains"]), np.exp(model["commonness"]), smoothing / member_counts
    return _sum_by_class(model, alphabet_size, factors)


def measure_kmer_evidence(model: Parameters, alphabet_size: int, k: int) -> KmerEvidence:
    """Return how well shared k-mers characterise the classes of the index `model`."""
    return _grade_evidence(_sum_frequencies(model, alphabet_size), _recover_counts(model)[1], alphabet_size, k)


class Domain:
    """The k-mer statistics of the classes of a k-mer index, against which queries are tested."""

    def __init__(self, model: Parameters, alphabet_size: int, k: int) -> None:
        self._k, self._alphabet_size = k, alphabet_size
        gains, log_frequencies = model["gains"], model["commonness"]
        smoothing, member_counts = _recover_counts(model)
        frequencies = _sum_frequencies(model, alphabet_size)
        self.is_conclusive = _grade_evidence(frequencies, member_counts, alphabet_size, k) is not KmerEvidence.NONE
        self._member_sizes = frequencies.totals  # the mean number of distinct k-mers of a member
        self._has_homologues = _compare_members(frequencies, member_counts, k) is not KmerEvidence.NONE

        size = self._member_sizes.mean()
        chance = size**2 * (frequencies.compositions.mean(axis=0) ** 2).sum() ** k
        between = float(_compute_containment(np.array(frequencies.cross_product), chance, size))
        is_conserved = alphabet_size == 4 and between >= _CONSERVED_CONTAINMENT ** (k / 8)
        self._min_containment = min(_BETWEEN_CLASS_FACTOR * between, _MIN_CONTAINMENT ** (k / 8)) * is_conserved

        self._scales = (smoothing / np.exp(model["costs"])) ** OVERLAP_EXPONENT
        self._sums = _sum_by_class(
            model,
            alphabet_size,
            (np.exp(OVERLAP_EXPONENT * gains), np.exp(OVERLAP_EXPONENT * log_frequencies), self._scales),
        )

    def test_queries(self, classes: np.ndarray, overlaps: Overlaps, *, is_aligned: bool = False) -> np.ndarray:
        """Test whether each query is in the domain.

        Parameters
        ----------
        classes : numpy.ndarray
            Each query's best class, or -1 if it shares no k-mer with any.
        overlaps : Overlaps
            The queries' overlaps with those classes.
        is_aligned : bool
            Whether an alignment E-value already tests significance, which it does more sensitively than k-mers.

        Returns
        -------
        numpy.ndarray
            False for a query that is to be left unassigned.
        """
        is_in_domain = np.ones(len(classes), bool)
        if not self._has_homologues:
            return is_in_domain
        sums, member_sizes = self._sums, self._member_sizes[classes]
        query_sizes, total_weights = overlaps.residue_counts.sum(axis=1).clip(1), overlaps.sums[:, 2].clip(1e-9)
        overlap, weighted_overlap = overlaps.sums[:, :2].T * self._scales[classes]
        match_probability = (overlaps.residue_counts * sums.compositions[classes]).sum(axis=1) / query_sizes
        chance = (sums.totals[classes] * match_probability**self._k).clip(1e-12)  # for one k-mer
        if self._min_containment:
            # The weights discount the motifs that distant homologues share too. A query with few other k-mers has
            # almost no weight, and passes at twice the threshold without them.
            rate = _compute_containment(weighted_overlap / total_weights, chance, np.ones(1))
            rate = np.maximum(rate, _compute_containment(overlap / query_sizes, chance, np.ones(1)) / 2)
            is_in_domain &= rate * np.maximum(query_sizes / member_sizes, 1) >= self._min_containment * (1 - chance)
        if not is_aligned:
            # Chernoff's bound for a Poisson count of clumps: chance matches come in runs of overlapping k-mers.
            run_length = (1 + match_probability) / (1 - match_probability).clip(1e-9)
            mean_value = (sums.square_totals / sums.totals)[classes].clip(1e-9)
            clump = run_length * np.maximum(mean_value - chance, mean_value / 4)
            expected = chance * query_sizes
            observed = np.maximum(overlap, expected)
            log_p_values = (observed - expected - observed * np.log(observed / expected)) / clump
            is_in_domain &= log_p_values <= math.log(_MAX_EVALUE / len(sums.totals))
        return is_in_domain | (member_sizes > _MAX_OCCUPANCY * self._alphabet_size**self._k)
