"""Out-of-domain detection for classes whose members have few k-mers in common.

Such classes are either remote homologues (protein superfamilies), which alignment recognises, or groups of similar
composition (genome bins), which a Markov model recognises. Held-out training sequences decide which test applies.
"""

import numpy as np

from seqclust.classification.domain import KmerEvidence
from seqclust.classification.homology import build_references, find_best_hits
from seqclust.classification.neighbors import fit_alignment_knn
from seqclust.model.alphabet import NUCLEOTIDE, Alphabet
from seqclust.model.sequences import SequenceSet
from seqclust.numeric.kmers import encode_kmers, reverse_complement_kmers
from seqclust.numeric.parallel import map_row_tiles
from seqclust.numeric.training_set import Parameters
from seqclust.runtime.compiler.jit import as_unsigned, kernel

_NEIGHBOR_COUNT = 5
_MAX_ALIGNED_SAMPLE = 100
_MAX_ALIGNED_MEAN_LENGTH = 10_000
_MIN_HIT_PRECISION = 0.8  # fraction of the best hits that are in the query's class
_MIN_HIT_RECALL = 0.6  # fraction of the held-out sequences whose best hit is in their class
_MIN_REMOTE_HIT_RECALL = 0.1  # the same, for proteins whose composition does not identify their class
_MIN_COMPOSITION_ACCURACY = 0.85

_WINDOW_LENGTH = 1000
_MAX_WINDOWS = 2000
_OUTLIER_FRACTION = 0.005  # of the held-out windows, below the minimum log-likelihood ratio per residue
_LOG_RATIO_MARGIN = np.log(100)


@kernel
def _count_range_kmers(
    residues: np.ndarray, starts: np.ndarray, stops: np.ndarray, base: int, k: int, counts: np.ndarray
) -> None:
    for row in range(len(counts)):
        kmers = np.empty(stops[row] - starts[row], np.int64)
        for index in range(encode_kmers(residues, starts[row], stops[row], base, k, kmers)):
            counts[row, as_unsigned(kmers[index])] += 1


def _get_markov_kmer_length(alphabet: Alphabet) -> int:
    return 3 if alphabet is NUCLEOTIDE else 1


def _count_transitions(
    sequences: SequenceSet, starts: np.ndarray, stops: np.ndarray, threads: int | None
) -> np.ndarray:
    """Count residues by range, context and residue. Nucleotide counts are the mean of both strands."""
    base, k = sequences.alphabet.unambiguous_count, _get_markov_kmer_length(sequences.alphabet)
    counts = np.zeros((len(starts), base**k))

    def count_rows(rows: slice) -> None:
        _count_range_kmers(sequences.residues, starts[rows], stops[rows], base, k, counts[rows])

    map_row_tiles(count_rows, len(starts), 8 * int((stops - starts).mean()), threads)
    if sequences.alphabet is NUCLEOTIDE:
        counts = (counts + counts[:, reverse_complement_kmers(np.arange(base**k), k)]) / 2
    return counts.reshape(len(starts), -1, base)


def _estimate_log_probabilities(counts: np.ndarray) -> np.ndarray:
    return np.log((counts + 1) / (counts + 1).sum(axis=-1, keepdims=True))


def _compute_log_ratios(counts: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
    """Compare `log_likelihoods` with two null models: shuffled residues (row 0) and uniform residues (row 1).

    The first is fitted to the sequence itself, so it is penalised by its number of parameters, as in the AIC.
    """
    residue_counts, base = counts.sum(axis=1), counts.shape[2]
    shuffled = (residue_counts * _estimate_log_probabilities(residue_counts)).sum(axis=1) - (base - 1)
    return log_likelihoods - np.array([shuffled, -np.log(base) * residue_counts.sum(axis=1)])


def _fit_composition(
    sequences: SequenceSet, codes: np.ndarray, order: np.ndarray, threads: int | None
) -> tuple[Parameters, float]:
    """Fit a Markov model of each class, and return it with its mean per-class accuracy on held-out windows."""
    sequence_counts = _count_transitions(sequences, sequences.starts[:-1], sequences.starts[1:], threads)
    class_counts = np.zeros((codes.max() + 1, *sequence_counts.shape[1:]))
    np.add.at(class_counts, codes, sequence_counts)
    log_probabilities = _estimate_log_probabilities(class_counts)

    window_counts = (sequences.lengths[order] // _WINDOW_LENGTH).clip(1)
    window_stops = np.cumsum(window_counts)
    windows = np.linspace(0, window_stops[-1] - 1, min(window_stops[-1], _MAX_WINDOWS)).astype(np.int64)
    positions = np.searchsorted(window_stops, windows, "right")
    items = order[positions]
    starts = sequences.starts[items] + _WINDOW_LENGTH * (windows - (window_stops - window_counts)[positions])
    stops = np.minimum(starts + _WINDOW_LENGTH, sequences.starts[items + 1])
    counts, window_codes = _count_transitions(sequences, starts, stops, threads), codes[items]

    log_likelihoods = np.tensordot(counts, log_probabilities, ((1, 2), (1, 2)))
    held_out = (counts * _estimate_log_probabilities(class_counts[window_codes] - counts)).sum(axis=(1, 2))
    log_likelihoods[np.arange(len(counts)), window_codes] = held_out
    rates = _compute_log_ratios(counts, log_likelihoods.max(axis=1)) / counts.sum(axis=(1, 2)).clip(1)
    min_rates = np.minimum(np.quantile(rates, _OUTLIER_FRACTION, axis=1), 0)
    is_correct = log_likelihoods.argmax(axis=1) == window_codes
    accuracy = np.average(is_correct, weights=1 / np.bincount(window_codes)[window_codes])
    return {"log_probabilities": log_probabilities, "min_rates": min_rates}, float(accuracy)


def _detect_remote_homology(sequences: SequenceSet, codes: np.ndarray, min_recall: float, threads: int | None) -> bool:
    """Return whether the best hits of a sample of distinct `sequences`, other than themselves, give their classes."""
    sample = np.linspace(0, len(sequences) - 1, min(len(sequences), _MAX_ALIGNED_SAMPLE)).astype(np.int64)
    hits = find_best_hits(sequences.take(sample), sequences, 2, threads)
    is_other = hits.targets != sample[hits.queries]
    queries, first_hits = np.unique(hits.queries[is_other], return_index=True)
    correct_count = (codes[hits.targets[is_other][first_hits]] == codes[sample[queries]]).sum()
    if correct_count < max(_MIN_HIT_PRECISION * len(queries), min_recall * len(sample)):
        return False
    # A biased composition alone gives significant hits, which the shuffled sample measures.
    rng = np.random.default_rng(0)
    shuffled = (sequences.alphabet.decode(rng.permutation(sequences.get_codes(item))) for item in sample)
    decoy_hits = find_best_hits(build_references(shuffled, sequences.alphabet), sequences, 1, threads)
    return bool(correct_count - len(np.unique(decoy_hits.queries)) >= min_recall * len(sample))


def fit_fallback(
    sequences: SequenceSet, codes: np.ndarray, evidence: KmerEvidence, threads: int | None
) -> Parameters | None:
    """Return a knn model on alignments if the classes are remote homologues, and else their Markov models.

    Return None if the k-mer `evidence` suffices.
    """
    if evidence is KmerEvidence.STRONG:
        return None
    is_protein = sequences.alphabet is not NUCLEOTIDE
    order = np.lexsort((codes, sequences.unique_indices))
    composition_model, accuracy = _fit_composition(sequences, codes, order, threads)
    # Weak k-mer evidence suffices to classify nucleotides, but misses many homologous proteins.
    if (is_protein or evidence is KmerEvidence.NONE) and sequences.lengths.mean() <= _MAX_ALIGNED_MEAN_LENGTH:
        items = order[np.diff(sequences.unique_indices[order], prepend=-1) > 0]
        needs_homology = is_protein and accuracy < _MIN_COMPOSITION_ACCURACY
        min_recall = _MIN_REMOTE_HIT_RECALL if needs_homology else _MIN_HIT_RECALL
        if _detect_remote_homology(sequences.take(items), codes[items], min_recall, threads):
            return fit_alignment_knn(sequences, codes, _NEIGHBOR_COUNT)
    return composition_model


def is_alignment_fallback(fallback: Parameters) -> bool:
    """Return whether a model from `fit_fallback` aligns its queries."""
    return "letters" in fallback


def match_composition(fallback: Parameters, queries: SequenceSet, threads: int | None) -> np.ndarray:
    """Return whether each query fits the Markov model of some class as well as held-out training sequences do."""
    class_count = len(fallback["log_probabilities"])
    counts = _count_transitions(queries, queries.starts[:-1], queries.starts[1:], threads)

    def match_rows(rows: slice) -> np.ndarray:
        log_likelihoods = np.tensordot(counts[rows], fallback["log_probabilities"], ((1, 2), (1, 2))).max(axis=1)
        thresholds = np.outer(fallback["min_rates"], counts[rows].sum(axis=(1, 2))) - _LOG_RATIO_MARGIN
        return np.all(_compute_log_ratios(counts[rows], log_likelihoods) >= thresholds, axis=0)

    return np.concatenate(map_row_tiles(match_rows, len(queries), class_count * counts[0].size, threads))
