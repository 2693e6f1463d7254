"""Out-of-domain detection for format 1 classifiers on k-mer profiles, which store no k-mer index.

They store reference profiles: training rows, prototypes, class means, or only the overall mean. A query is
in the domain if it correlates with one of them, after the part that dinucleotide frequencies explain is removed.
"""

import numpy as np

from seqclust.model.classifier import FeatureSpace
from seqclust.model.sequences import SequenceSet
from seqclust.numeric.kmers import compute_kmer_profiles, reverse_complement_kmers
from seqclust.numeric.parallel import map_row_tiles
from seqclust.numeric.training_set import Parameters

_KMER_RANGE = range(5, 9)  # shorter k-mers describe composition, not homology
_MIN_MEAN_VARIANCE = 0.06  # of the mean profile's residuals, if the classes are variants of one gene

# The threshold is the best chance correlation among the references, plus a term that grows with the query's length.
# These values separate 18S from 16S rRNA.
_CHANCE_FACTOR = 1.3
_CORRELATION_PER_ROOT_LENGTH = 0.0067
_SUFFICIENT_CORRELATION = 0.3


def recover_reference_profiles(features: FeatureSpace, parameters: Parameters) -> np.ndarray | None:
    """Return the k-mer profiles that a classifier's arrays hold, or None if it cannot be tested by them."""
    if features.alphabet != "nucleotide" or features.kmer not in _KMER_RANGE:
        return None
    if features.counts:
        return np.exp(parameters["weights"].T)
    if "means" in parameters:
        profiles = np.zeros((len(parameters["means"]), features.width))
        profiles[:, parameters["used"]] = parameters["means"]
    elif str(parameters.get("metric")) in ("euclidean", "manhattan", "chebyshev", "cosine", "braycurtis"):
        profiles = parameters["points"]
    elif "prototypes" in parameters:
        profiles = parameters["prototypes"]
    elif "centre" in parameters:
        profiles = parameters["centre"][None]
    elif features.centre is not None:
        return features.centre[None]
    else:
        return None
    if features.centre is None or features.scale is None:
        return profiles
    return (profiles * features.scale + features.centre).clip(0)


def _compute_residuals(profiles: np.ndarray, k: int) -> np.ndarray:
    """Return Pearson residuals against each row's first-order Markov model."""
    kmers = np.arange(4**k)
    canonical, columns, multiplicity = np.unique(
        np.minimum(kmers, reverse_complement_kmers(kmers, k)), return_inverse=True, return_counts=True
    )
    profiles = profiles / profiles.sum(axis=1, keepdims=True).clip(1e-300)
    pairs = (profiles / multiplicity)[:, columns].reshape(len(profiles), 16, -1).sum(axis=2) + 1e-3
    transitions = pairs / np.repeat(pairs.reshape(-1, 4, 4).sum(axis=2), 4, axis=1)
    expected = pairs[:, canonical >> 2 * (k - 2)] * multiplicity
    for shift in range(k - 2):
        expected *= transitions[:, canonical >> 2 * shift & 15]
    expected /= expected.sum(axis=1, keepdims=True)
    return (profiles - expected) / np.sqrt(expected)


def _normalize_rows(values: np.ndarray) -> np.ndarray:
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-300)


def correlate_queries(references: np.ndarray, queries: SequenceSet, k: int, threads: int | None) -> np.ndarray:
    """Return whether each query correlates with a row of `references`; all True unless those are of one gene."""
    if (_compute_residuals(references.mean(axis=0, keepdims=True), k) ** 2).sum() < _MIN_MEAN_VARIANCE:
        return np.ones(len(queries), bool)
    directions = _normalize_rows(_compute_residuals(references, k))
    profiles = compute_kmer_profiles(queries, k, threads=threads).values

    def correlate_rows(rows: slice) -> np.ndarray:
        return (_normalize_rows(_compute_residuals(profiles[rows], k)) @ directions.T).max(axis=1)

    correlations = np.concatenate(map_row_tiles(correlate_rows, len(queries), 4096, threads))
    chance = np.sqrt(_CHANCE_FACTOR * np.log(len(references)) / references.shape[1])
    thresholds = chance + _CORRELATION_PER_ROOT_LENGTH * np.sqrt(queries.lengths)
    return correlations >= np.minimum(thresholds, _SUFFICIENT_CORRELATION)
