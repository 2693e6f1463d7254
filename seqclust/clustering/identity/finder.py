"""Heuristics that select the few candidate representatives of each sequence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from seqclust.align.jobs import AlignmentJob
from seqclust.align.seeded.candidates import REDUCED_ALPHABET, SeedParameters, find_candidates, unpack_candidates
from seqclust.align.seeded.join import WINDOW_SIZE
from seqclust.align.seeded.kmers import parse_shape
from seqclust.align.seeded.masking import compute_seed_codes
from seqclust.clustering.identity import postings
from seqclust.clustering.identity.matching import Candidates
from seqclust.clustering.identity.rule import IdentityFilter, IdentityRule
from seqclust.clustering.identity.short_sequences import CandidateFinder, ShortSequenceFinder, select_short_queries
from seqclust.model.alphabet import PROTEIN
from seqclust.model.arrays import concatenate_ranges
from seqclust.runtime.execution.tiles import prefetch_tiles, run_tiles

_HIGH_PROTEIN_IDENTITY = 0.7  # from this identity up, exact k-mers of the full alphabet are enough
_LOW_PROTEIN_IDENTITY = 0.45
# The k-mer candidates that supplement the seed graph. At identity 0.7, about 17% of the 5-mers are conserved.
_MIN_CLOSE_KMERS, _CLOSE_KMER_FRACTION, _CLOSE_COUNT_RATIO = 3, 0.1, 0.7
_SENSITIVITY_LEVELS = {"fast": 0, "default": 1, "high": 2}
_LARGE_INPUT_RESIDUES = 2e7  # residues from which k-mers are sampled, so that time grows linearly
_SMALL_INPUT_RESIDUES, _NEAR_IDENTITY = 2e6, 0.9  # above this size, 5-mers have too many random hits for a supplement
_MAX_KMERS = 1e8
_RESIDUES_PER_TILE = 300_000
_SEED_PATTERNS = ("1110101101011", "11011001011001001", "110100010111000111", "1100101101000101011")
_MIN_KMERS_PER_SEQUENCE = 30  # of the shortest sequences, whatever the stride


def create_finder(
    job: AlignmentJob, hit_filter: IdentityFilter, items: np.ndarray, states: np.ndarray, sensitivity: str
) -> CandidateFinder:
    """Return the finder for `job`. `items` and `states` give each sequence's index and state in processing order."""
    finder = _create_base_finder(job, hit_filter, items, states, sensitivity)
    return (
        ShortSequenceFinder(finder, hit_filter, items, states, job.threads)
        if select_short_queries(hit_filter).any()
        else finder
    )


def _create_base_finder(
    job: AlignmentJob, hit_filter: IdentityFilter, items: np.ndarray, states: np.ndarray, sensitivity: str
) -> CandidateFinder:
    sensitivity_level, lengths = _SENSITIVITY_LEVELS[sensitivity], job.aligner.lengths
    is_protein, is_large = (
        job.aligner.scoring.alphabet is PROTEIN,
        bool(lengths.sum() > _LARGE_INPUT_RESIDUES and sensitivity_level < 2),
    )
    if is_protein and hit_filter.rule.identity < (_LOW_PROTEIN_IDENTITY if is_large else _HIGH_PROTEIN_IDENTITY):
        is_small = lengths.sum() <= _SMALL_INPUT_RESIDUES or sensitivity_level == 2
        close_rule = replace(hit_filter.rule, identity=_HIGH_PROTEIN_IDENTITY if is_small else _NEAR_IDENTITY)
        plan = _create_plan(close_rule, lengths, is_protein, is_large, sensitivity_level)
        thresholds = plan.thresholds._replace(
            conserved_fraction=_CLOSE_KMER_FRACTION, min_shared_kmers=_MIN_CLOSE_KMERS
        )
        plan = replace(plan, thresholds=thresholds, min_count_ratio=_CLOSE_COUNT_RATIO)
        return DistantProteinFinder(
            SeedGraph(job, hit_filter.rule.identity, items, states, sensitivity_level),
            KmerCounter(job, plan, items, states, hit_filter.counter.unknown_counts),
        )
    return KmerCounter(
        job,
        _create_plan(hit_filter.rule, lengths, is_protein, is_large, sensitivity_level),
        items,
        states,
        hit_filter.counter.unknown_counts,
    )


@dataclass(frozen=True)
class _KmerPlan:
    """The k-mers to count. The top `max_candidates` with `min_count_ratio` of the top count are aligned."""

    groups: tuple[str, ...]
    weight: int
    kmer_fraction: float
    stride: int
    thresholds: postings.CandidateThresholds
    max_candidates: int
    min_count_ratio: float
    max_batch_size: int


def _select_kmer_type(
    identity: float, lengths: np.ndarray, is_protein: bool, is_large: bool
) -> tuple[tuple[str, ...], int]:
    """Return the groups of residues that count as equal, and the k-mer length."""
    divergence = 1 - identity
    if not is_protein:
        return tuple("ACGT"), int(np.clip(1.3 // max(divergence, 0.01), 9, 15))
    if identity < _HIGH_PROTEIN_IDENTITY:
        return REDUCED_ALPHABET, 8 if lengths.sum() < _MAX_KMERS else 9
    has_peptides = lengths[len(lengths) // 100] < 20
    weight = 6 if divergence <= 0.15 and not has_peptides else 5
    return tuple(PROTEIN.unambiguous_symbols), weight + 1 if is_large else weight


def _create_plan(
    rule: IdentityRule, lengths: np.ndarray, is_protein: bool, is_large: bool, sensitivity_level: int
) -> _KmerPlan:
    residue_count, divergence = int(lengths.sum()), 1 - rule.identity
    is_distant, is_sampled = is_protein and rule.identity < _HIGH_PROTEIN_IDENTITY, is_protein and is_large
    groups, weight = _select_kmer_type(rule.identity, lengths, is_protein, is_large)
    if is_sampled:  # edits are taken to fall at random
        conserved, stride, max_candidates = rule.identity**weight, 1, (1, 2)[sensitivity_level]
        kmer_fraction = min(
            1, (sensitivity_level + (2 if is_distant else 1)) * _MIN_KMERS_PER_SEQUENCE * len(lengths) / residue_count
        )
    else:  # an edit destroys at most k k-mers (the q-gram lemma); allow a little more for gaps
        conserved, kmer_fraction, max_candidates = (
            max(0, 0.98 - (weight + 1) * divergence),
            1,
            (2, 4, 32)[sensitivity_level],
        )
        stride = (
            (5 if is_protein else (weight + 1) // 2) // (2 if divergence > 0.15 else 1) // (1, 1, 2)[sensitivity_level]
        )
    conserved *= rule.coverage if rule.denominator == "alignment" else 1
    max_postings = 2048 if sensitivity_level == 2 or not is_protein else 24 if is_large else 128
    return _KmerPlan(
        groups,
        weight,
        float(kmer_fraction),
        max(stride, math.ceil(residue_count * kmer_fraction / _MAX_KMERS)),
        postings.CandidateThresholds(
            float(conserved),
            min_shared_kmers=2 if is_distant else 1,
            max_postings=max_postings,
            assume_unread_match=not is_protein,
        ),
        max_candidates,
        min_count_ratio=conserved ** (0.2, 0.3, 1)[sensitivity_level],
        max_batch_size=4096 if is_protein else 256,  # genes share far more k-mers with their batch
    )


class KmerCounter:
    """A `CandidateFinder` for close homologues, which ranks the representatives by their shared k-mers."""

    def __init__(
        self, job: AlignmentJob, plan: _KmerPlan, items: np.ndarray, states: np.ndarray, unknown_counts: np.ndarray
    ) -> None:
        self.aligner, self.plan, self.states = job.aligner, plan, states
        self.max_batch_size, self._lengths = plan.max_batch_size, job.aligner.lengths[items]
        strides = (self._lengths // _MIN_KMERS_PER_SEQUENCE).clip(1, plan.stride)
        seed_codes = compute_seed_codes(job.aligner.packed, job.aligner.scoring.alphabet, plan.groups, mask=False)
        lengths = np.column_stack([self._lengths, plan.weight * unknown_counts[items]])
        self.kmer_source = postings.KmerSource(
            seed_codes, np.arange(plan.weight), len(plan.groups), plan.kmer_fraction, items, strides, lengths
        )
        main_index = postings.allocate_index(
            plan.kmer_fraction * (self._lengths / strides).sum(), np.empty(0, np.int32)
        )
        bounds = np.flatnonzero(np.diff(np.cumsum(self._lengths) // _RESIDUES_PER_TILE)) + 1
        for _, keys in run_tiles(self._collect_keys, np.split(np.arange(len(items)), bounds), job.threads):
            postings.count_keys(main_index, keys)
        self.main_index = main_index._replace(entries=np.empty(postings.assign_slot_ranges(main_index.table), np.int32))

    def _get_workspace(self) -> np.ndarray:
        return self.aligner.get_workspace(np.empty, (2, self.aligner.max_length), np.uint32)

    def _collect_keys(self, order_indices: np.ndarray) -> np.ndarray:
        keys = np.empty(self._lengths[order_indices].sum(), np.int64)
        return keys[
            : postings.collect_keys(
                self.aligner.packed, self.kmer_source, order_indices, self._get_workspace()[0], keys
            )
        ]

    def _build_batch_index(self, keys: np.ndarray) -> postings.InvertedIndex:
        keys = keys[: postings.remove_member_keys(keys, self.states)]
        postings.index_batch(index := postings.allocate_index(len(keys), keys))
        return index

    def iter_batches(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield each batch once its index is built."""
        indexes = prefetch_tiles(
            lambda order_indices: self._build_batch_index(np.sort(self._collect_keys(order_indices))), batches
        )
        for order_indices, self.batch_index in zip(batches, indexes, strict=True):
            yield order_indices

    def close_batch(self) -> None:
        """Index the representatives of the decided batch. The batch index keeps them until the next batch starts."""
        self.batch_index = self._build_batch_index(self.batch_index.entries)
        postings.add_keys(self.main_index, self.batch_index.entries)

    def find_candidates(
        self, order_indices: np.ndarray, current_representatives: np.ndarray, min_round: int
    ) -> tuple[Candidates, np.ndarray]:
        """Return the candidate pairs and the blocked mask, as `CandidateFinder.find_candidates` specifies."""
        aligner, plan, items = self.aligner, self.plan, self.kmer_source.items
        candidate_keys, is_blocked = (
            np.zeros((len(order_indices), plan.max_candidates), np.int64),
            np.zeros(len(order_indices), bool),
        )
        workspace = (
            aligner.get_workspace(np.zeros, (2, len(items) + 1), np.int32),
            self._get_workspace(),
            candidate_keys,
            is_blocked,
        )
        indexes = self.kmer_source, self.main_index, self.batch_index
        postings.find_candidates(
            aligner.packed, *indexes, plan.thresholds, order_indices, self.states, min_round, *workspace
        )
        candidate_indices = ~candidate_keys & 0xFFFFFFFF
        is_competitive = (candidate_keys != 0) & (
            candidate_keys >> 32 >= plan.min_count_ratio * (candidate_keys[:, :1] >> 32)
        )
        rows, columns = np.nonzero(is_competitive & (candidate_indices != current_representatives[:, None]))
        return (items[order_indices[rows]], items[candidate_indices[rows, columns]]), is_blocked


class SeedGraph:
    """A `CandidateFinder` for distant proteins, which precomputes all pairs that share a spaced seed."""

    max_batch_size = 8192

    def __init__(
        self, job: AlignmentJob, identity: float, items: np.ndarray, states: np.ndarray, sensitivity_level: int
    ) -> None:
        self.items, self.states, self.max_candidates = items, states, (16, 64, len(items))[sensitivity_level]
        seed_parameters = _select_seed_parameters(identity, int(job.aligner.lengths.sum()), sensitivity_level)
        order_by_item = np.argsort(items)
        pairs = np.concatenate([items[:0], *(block_pairs for block_pairs, _ in find_candidates(job, seed_parameters))])
        first, second = (order_by_item[side] for side in unpack_candidates(pairs)[:2])
        pairs = np.sort(np.maximum(first, second) << 32 | np.minimum(first, second))
        self.predecessors, self.starts = pairs.astype(np.int32), np.searchsorted(pairs, np.arange(len(items) + 1) << 32)

    def iter_batches(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield `batches` unchanged, because the graph already holds every sequence."""
        return iter(batches)

    def close_batch(self) -> None:
        """Do nothing, because `find_candidates` skips members by their state."""

    def find_candidates(
        self, order_indices: np.ndarray, current_representatives: np.ndarray, min_round: int
    ) -> tuple[Candidates, np.ndarray]:
        sizes = self.starts[order_indices + 1] - self.starts[order_indices]
        rows, candidate_indices = (
            np.repeat(np.arange(len(order_indices)), sizes),
            self.predecessors[concatenate_ranges(self.starts[order_indices], sizes)],
        )
        is_blocked = (
            np.bincount(rows[self.states[candidate_indices] == postings.UNDECIDED], minlength=len(order_indices)) > 0
        )
        selected = np.flatnonzero(
            (self.states[candidate_indices] >= min_round) & (candidate_indices != current_representatives[rows])
        )
        selected = selected[
            np.arange(len(selected)) - np.searchsorted(rows[selected], rows[selected]) < self.max_candidates
        ]
        return (self.items[order_indices[rows[selected]]], self.items[candidate_indices[selected]]), is_blocked


class DistantProteinFinder:
    """A `CandidateFinder` that adds the candidates of `kmer_counter` to those of `seed_graph`.

    A seed needs a similar ungapped window, which a few indels destroy even between near-identical sequences.
    """

    def __init__(self, seed_graph: SeedGraph, kmer_counter: KmerCounter) -> None:
        self._seed_graph, self._kmer_counter = seed_graph, kmer_counter
        self.max_batch_size = kmer_counter.max_batch_size

    def iter_batches(self, batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        return self._kmer_counter.iter_batches(batches)

    def close_batch(self) -> None:
        self._kmer_counter.close_batch()

    def find_candidates(
        self, order_indices: np.ndarray, current_representatives: np.ndarray, min_round: int
    ) -> tuple[Candidates, np.ndarray]:
        arguments = order_indices, current_representatives, min_round
        seeded, is_seed_blocked = self._seed_graph.find_candidates(*arguments)
        (first, second), is_kmer_blocked = self._kmer_counter.find_candidates(*arguments)
        seeded_keys = seeded[0] << 32 | seeded[1]
        keys = np.union1d(seeded_keys, first << 32 | second)
        return (keys >> 32, keys & 0xFFFFFFFF), is_seed_blocked | is_kmer_blocked


def _select_seed_parameters(identity: float, residue_count: int, sensitivity_level: int) -> SeedParameters:
    """Return seeds whose weight increases with `identity` and with `residue_count`, to limit random hits."""
    weight, level = (6, sensitivity_level + 1) if identity < _LOW_PROTEIN_IDENTITY else (7, sensitivity_level)
    growth = max(0, int(math.log(residue_count / 4e6, 6)))
    weight = min(9, weight + growth)
    shapes = tuple(pattern[: parse_shape(pattern)[weight - 1] + 1] for pattern in _SEED_PATTERNS[: 1 + level])
    # A third of substitutions stay within their group of the reduced alphabet.
    min_window_matches = round(WINDOW_SIZE * (identity + (1 - identity) / 3)) - 2 - 4 * level
    return SeedParameters(
        shapes, min_window_matches, 1e-4, max(8, 256 >> 2 * growth), min(1, _MAX_KMERS / residue_count)
    )
