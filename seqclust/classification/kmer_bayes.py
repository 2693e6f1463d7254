"""Naive Bayes on the presence of k-mers (Wang et al. 2007, Appl. Environ. Microbiol. 73:5261).

The probability of a k-mer in a class is (members that contain it + smoothing * its background frequency) /
(members + smoothing). Nearly all counts are 0, so the model is an index from each k-mer to the classes that contain it.
"""

import numpy as np

from seqclust.classification.discriminants import compute_log_priors
from seqclust.model.alphabet import NUCLEOTIDE, Alphabet
from seqclust.model.sequences import SequenceSet
from seqclust.numeric.kmers import count_possible_kmers, encode_kmers
from seqclust.numeric.training_set import Parameters
from seqclust.runtime.compiler.jit import as_unsigned, kernel

DEFAULT_SMOOTHING = 0.1


@kernel
def _count_kmer_occurrences(
    residues: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    codes: np.ndarray,
    base: int,
    k: int,
    kmers: np.ndarray,
    ends: np.ndarray,
    entries: np.ndarray,
) -> None:
    """Increment `ends[kmer]` once for each class that contains the k-mer. `items` must be sorted by class.

    Unless `entries` is empty, write each such class to it, with the number of its members that contain the k-mer.
    """
    last_items = np.full(len(ends), -1, np.int32)
    for item in items:
        for index in range(encode_kmers(residues, starts[item], starts[item + 1], base, k, kmers)):
            kmer = as_unsigned(kmers[index])
            if last_items[kmer] != item:
                ends[kmer] += last_items[kmer] < 0 or codes[last_items[kmer]] != codes[item]
                last_items[kmer] = item
                if len(entries):
                    entries[as_unsigned(ends[kmer] - 1), 0] = codes[item]
                    entries[as_unsigned(ends[kmer] - 1), 1] += 1


def get_default_index_kmer_length(alphabet: Alphabet) -> int:
    """Return the default k-mer length of naive Bayes, which the out-of-domain test always uses."""
    return 8 if alphabet is NUCLEOTIDE else 4


def fit_domain_index(sequences: SequenceSet, codes: np.ndarray) -> Parameters:
    """Fit the model by which a classifier of another kind detects out-of-domain queries."""
    class_count = int(codes.max()) + 1
    priors = np.full(class_count, 1 / class_count)
    return fit_kmer_bayes(
        sequences, codes, priors, get_default_index_kmer_length(sequences.alphabet), 0, DEFAULT_SMOOTHING
    )


def fit_kmer_bayes(
    sequences: SequenceSet, codes: np.ndarray, priors: np.ndarray, k: int, seed: int, smoothing: float
) -> Parameters:
    """Build the k-mer index. Its keys are part of the classifier file format.

    Returns
    -------
    dict of str to numpy.ndarray
        ``starts`` delimits each k-mer's entries in ``owners`` (the class) and ``gains`` (the log ratio of the k-mer's
        probability in that class to its probability without any member). ``costs`` is the log of each smoothed class
        size, ``offsets`` the log prior, and ``commonness`` the log background frequency of each k-mer.
    """
    class_count, base = len(priors), sequences.alphabet.unambiguous_count
    kernel_arguments = sequences.residues, sequences.starts, np.argsort(codes), codes, base, k
    scratch, counts = (
        np.empty(sequences.lengths.max(), np.int64),
        np.zeros(count_possible_kmers(sequences.alphabet, k), np.int64),
    )
    _count_kmer_occurrences(*kernel_arguments, scratch, counts, np.empty((0, 2), np.int32))
    starts, entries = np.append(0, np.cumsum(counts)), np.zeros((counts.sum(), 2), np.int32)
    _count_kmer_occurrences(*kernel_arguments, scratch, starts[:-1].copy(), entries)
    class_codes, member_counts = entries.T
    background_frequencies = (np.diff(np.append(0, np.cumsum(member_counts))[starts]) + 0.5) / (len(sequences) + 1)
    return {
        "starts": starts,
        "owners": class_codes.copy(),
        "gains": np.log1p(member_counts / np.repeat(smoothing * background_frequencies, counts)).astype(np.float32),
        "costs": np.log(np.bincount(codes, minlength=class_count) + smoothing),
        "offsets": compute_log_priors(priors),
        "seed": np.array(seed),
        "commonness": np.log(background_frequencies).astype(np.float32),
    }


def is_index_consistent(model: Parameters, class_count: int, alphabet: Alphabet, k: int) -> bool:
    """Return whether the arrays of `model` form an index of `class_count` classes and k-mers of length `k`."""
    starts, kmer_count = model["starts"], count_possible_kmers(alphabet, k)
    sizes = [len(model[name]) for name in ("costs", "offsets", "commonness", "owners", "gains")]
    is_index = len(starts) == kmer_count + 1 and (np.diff(starts, prepend=0) >= 0).all()
    is_index = is_index and ((model["owners"] >= 0) & (model["owners"] < class_count)).all()
    return bool(is_index and sizes == [class_count, class_count, kmer_count, starts[-1], starts[-1]])
