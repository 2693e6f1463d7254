"""Classify sequences with a k-mer index from `kmer_bayes`, and bootstrap their k-mers for the confidence."""

import math
from typing import NamedTuple

import numpy as np

from seqclust.classification.domain import OVERLAP_EXPONENT, Domain, Overlaps
from seqclust.model.arrays import as_read_only
from seqclust.model.sequences import SequenceSet
from seqclust.numeric.kmers import encode_kmers
from seqclust.numeric.training_set import Parameters
from seqclust.runtime.compiler.jit import as_unsigned, inline, kernel
from seqclust.runtime.execution.tiles import run_tiles, track_progress

BOOTSTRAP_COUNT = 100
_MAX_CANDIDATES = 64  # only the classes that score highest on all k-mers compete in the bootstrap
_DENSE_CLASS_RATIO = 8  # a k-mer in more than 1 / this of the classes has a dense row
_SEQUENCES_PER_TILE = 64


class Assignments(NamedTuple):
    """The class of each sequence (`best`) and of each of its bootstrap `samples`, or -1 if no class has its k-mers.

    `is_in_domain` is the result of the k-mer test, and `is_conclusive` whether that test applies to all classes.
    """

    best: np.ndarray
    samples: np.ndarray
    is_in_domain: np.ndarray
    is_conclusive: bool


class _KmerIndex(NamedTuple):
    """The arrays of the model. The gains of a frequent k-mer are also a row of `dense`, which sums in SIMD lanes."""

    starts: np.ndarray
    class_codes: np.ndarray
    gains: np.ndarray
    log_class_sizes: np.ndarray
    log_priors: np.ndarray
    log_frequencies: np.ndarray
    absence_fractions: np.ndarray
    dense_rows: np.ndarray
    dense: np.ndarray
    tie_breaks: np.ndarray
    seed: int

    @classmethod
    def from_model(cls, model: Parameters) -> "_KmerIndex":
        class_counts, class_count = np.diff(model["starts"]), len(model["costs"])
        is_common = class_counts * _DENSE_CLASS_RATIO > class_count
        dense, entries = np.zeros((is_common.sum(), class_count), np.float32), np.repeat(is_common, class_counts)
        dense[np.repeat(np.arange(len(dense)), class_counts[is_common]), model["owners"][entries]] = model["gains"][
            entries
        ]
        rng = np.random.default_rng(int(model["seed"]))
        seed, tie_breaks = int(rng.integers(1 << 62)), rng.random((BOOTSTRAP_COUNT, _MAX_CANDIDATES)) * 1e-6
        keys = "starts", "owners", "gains", "costs", "offsets", "commonness"  # of the first six fields
        return cls(
            **{field: as_read_only(model[key]) for field, key in zip(cls._fields, keys, strict=False)},
            absence_fractions=-np.expm1(model["commonness"]),
            dense_rows=np.where(is_common, np.cumsum(is_common) - 1, -1),
            dense=dense,
            tie_breaks=tie_breaks,
            seed=seed,
        )


@inline
def _deduplicate_kmers(kmers: np.ndarray, kmer_count: int, is_seen: np.ndarray) -> int:
    """Move the distinct k-mers to the start of `kmers`, and return their number. `is_seen` is all false afterwards."""
    unique_count = 0
    for index in range(kmer_count):
        kmer = kmers[as_unsigned(unique_count)] = kmers[index]
        unique_count += not is_seen[as_unsigned(kmer)]
        is_seen[as_unsigned(kmer)] = True
    for index in range(unique_count):
        is_seen[as_unsigned(kmers[index])] = False
    return unique_count


@inline
def _score_classes(
    kmers: np.ndarray, kmer_count: int, index: _KmerIndex, sums: np.ndarray, scores: np.ndarray
) -> float:
    """Fill `scores` for each class, and return the highest log-likelihood.

    Gains are relative to the background frequencies, so those are added back to make the two strands comparable.
    """
    background_score, max_score, max_sum = 0.0, -np.inf, 0.0
    for class_code in range(len(sums)):
        sums[class_code] = 0
    for kmer_index in range(kmer_count):
        kmer = as_unsigned(kmers[kmer_index])
        row, background_score = index.dense_rows[kmer], background_score + index.log_frequencies[kmer]
        if row >= 0:
            for class_code in range(len(sums)):
                sums[class_code] += index.dense[as_unsigned(row), class_code]
        else:
            for entry in range(index.starts[kmer], index.starts[kmers[kmer_index] + 1]):
                sums[as_unsigned(index.class_codes[as_unsigned(entry)])] += index.gains[as_unsigned(entry)]
    for class_code in range(len(sums)):
        scores[class_code] = (
            sums[class_code] - kmer_count * index.log_class_sizes[class_code] + index.log_priors[class_code]
        )
        max_score, max_sum = max(max_score, scores[class_code]), max(max_sum, sums[class_code])
    return max_score + background_score if max_sum > 0 else -np.inf


@inline
def _select_top_classes(scores: np.ndarray, candidates: np.ndarray) -> None:
    """Fill `candidates` with the classes of the highest `scores`, in descending order."""
    for class_code in range(len(scores)):
        slot = min(class_code, len(candidates))
        while slot and scores[candidates[slot - 1]] < scores[class_code]:
            if slot < len(candidates):
                candidates[slot] = candidates[slot - 1]
            slot -= 1
        if slot < len(candidates):
            candidates[slot] = class_code


@kernel
def _run_bootstrap(
    kmers: np.ndarray, index: _KmerIndex, candidates: np.ndarray, draw_count: int, samples: np.ndarray
) -> None:
    """Fill `samples` with the best of `candidates` for each random draw of k-mers. Other classes use a spare slot."""
    table, slots = (
        np.zeros((len(kmers), _MAX_CANDIDATES + 8), np.float32),
        np.full(len(index.log_class_sizes), _MAX_CANDIDATES),
    )
    for slot in range(len(candidates)):
        slots[candidates[slot]] = slot
    for kmer_index in range(len(kmers)):
        row = index.dense_rows[kmers[kmer_index]]
        if row >= 0:
            for slot in range(len(candidates)):
                table[kmer_index, slot] = index.dense[as_unsigned(row), as_unsigned(candidates[slot])]
        else:
            for entry in range(index.starts[kmers[kmer_index]], index.starts[kmers[kmer_index] + 1]):
                table[kmer_index, as_unsigned(slots[as_unsigned(index.class_codes[as_unsigned(entry)])])] = index.gains[
                    as_unsigned(entry)
                ]
    state, sums = np.uint64(index.seed), np.empty(_MAX_CANDIDATES, np.float32)
    for sample in range(len(samples)):
        sums[:] = 0
        for _ in range(draw_count):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's generator
            sampled_index = (state >> np.uint64(32)) * np.uint64(len(kmers)) >> np.uint64(32)
            for slot in range(_MAX_CANDIDATES):
                sums[slot] += table[sampled_index, slot]
        max_score, best_class, has_kmer = -np.inf, -1, False
        for slot in range(len(candidates)):
            class_code, has_kmer = as_unsigned(candidates[slot]), has_kmer or sums[slot] > 0
            total = (
                sums[slot]
                + index.log_priors[class_code]
                - draw_count * index.log_class_sizes[class_code]
                + index.tie_breaks[sample, slot]
            )
            if total > max_score:  # random tie-breaks divide the samples among equal classes
                max_score, best_class = total, candidates[slot]
        samples[sample] = best_class if has_kmer else -1


@inline
def _sum_overlap(
    kmers: np.ndarray, count: int, index: _KmerIndex, class_code: int, sums: np.ndarray, residue_counts: np.ndarray
) -> None:
    """Fill one row of `Overlaps` for the first `count` of `kmers` and the class `class_code`."""
    for position in range(count):
        kmer, gain = as_unsigned(kmers[position]), np.float32(0)
        if index.dense_rows[kmer] >= 0:
            gain = index.dense[as_unsigned(index.dense_rows[kmer]), as_unsigned(class_code)]
        else:
            for entry in range(index.starts[kmer], index.starts[kmers[position] + 1]):
                if index.class_codes[as_unsigned(entry)] >= class_code:
                    gain = index.gains[as_unsigned(entry)] * (index.class_codes[as_unsigned(entry)] == class_code)
                    break
        value = math.exp(np.float32(OVERLAP_EXPONENT) * (gain + index.log_frequencies[kmer])) * (gain > 0)
        sums[0] += value
        sums[1] += value * index.absence_fractions[kmer]
        sums[2] += index.absence_fractions[kmer]
        residue_counts[kmers[position] % len(residue_counts)] += 1


@kernel
def _classify_sequences(
    residues: np.ndarray,
    starts: np.ndarray,
    base: int,
    k: int,
    index: _KmerIndex,
    best: np.ndarray,
    samples: np.ndarray,
    overlaps: Overlaps,
) -> None:
    class_count, strand_count = len(index.log_class_sizes), 2 if base == 4 else 1
    is_seen, sums = np.zeros(len(index.dense_rows), np.bool_), np.empty(class_count, np.float32)
    scores, candidates = np.empty((strand_count, class_count)), np.empty(min(class_count, _MAX_CANDIDATES), np.int64)
    for item in range(len(best)):
        length = starts[item + 1] - starts[item]
        strand_residues, kmers = np.empty(length, np.uint8), np.empty((strand_count, length), np.int64)
        max_likelihood, best_strand, best_kmer_count = -np.inf, 0, 0
        for strand in range(strand_count):
            for position in range(length):
                residue = residues[starts[item + 1] - 1 - position if strand else starts[item] + position]
                strand_residues[position] = 3 - residue if strand and residue < base else residue
            kmer_count = _deduplicate_kmers(
                kmers[strand], encode_kmers(strand_residues, 0, length, base, k, kmers[strand]), is_seen
            )
            likelihood = _score_classes(kmers[strand], kmer_count, index, sums, scores[strand])
            if likelihood > max_likelihood:
                max_likelihood, best_strand, best_kmer_count = likelihood, strand, kmer_count
        if best_kmer_count:
            _select_top_classes(scores[best_strand], candidates)
            best[item] = candidates[0]
            _sum_overlap(
                kmers[best_strand],
                best_kmer_count,
                index,
                best[item],
                overlaps.sums[item],
                overlaps.residue_counts[item],
            )
            if samples.shape[1]:
                _run_bootstrap(
                    kmers[best_strand, :best_kmer_count], index, candidates, max(best_kmer_count // k, 5), samples[item]
                )


def assign_classes(
    model: Parameters,
    sequences: SequenceSet,
    k: int,
    threads: int | None,
    *,
    sample_count: int = BOOTSTRAP_COUNT,
    is_aligned: bool = False,
) -> Assignments:
    """Classify each distinct sequence on its more likely strand, and test it by `Domain.test_queries`.

    Each of the `sample_count` bootstrap samples draws 1 / `k` of the sequence's distinct k-mers, and at least 5.
    """
    index, base = _KmerIndex.from_model(model), sequences.alphabet.unambiguous_count
    unique_indices = sequences.unique_indices
    residues, starts = sequences.gather_residues(unique_items := np.unique(unique_indices, return_index=True)[1])
    best, samples = np.full(len(unique_items), -1), np.full((len(unique_items), sample_count), -1, np.int32)
    overlaps = Overlaps(np.zeros((len(unique_items), 3)), np.zeros((len(unique_items), base), np.int32))

    def classify_tile(start: int) -> int:
        tile = slice(start, start + _SEQUENCES_PER_TILE)
        tile_overlaps = Overlaps(*(array[tile] for array in overlaps))
        _classify_sequences(residues, starts[start:], base, k, index, best[tile], samples[tile], tile_overlaps)
        return len(best[tile])

    with track_progress("classifying", len(unique_items)) as advance:
        for _, completed_count in run_tiles(classify_tile, range(0, len(unique_items), _SEQUENCES_PER_TILE), threads):
            advance(completed_count)
    domain = Domain(model, base, k)
    is_in_domain = domain.test_queries(best, overlaps, is_aligned=is_aligned)[unique_indices]
    return Assignments(best[unique_indices], samples[unique_indices], is_in_domain, domain.is_conclusive)
