"""Seed-and-extend for nucleotides: anchoring, chaining and banded extension, in time linear in sequence length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.exact.traceback import PATH_DTYPE
from seqclust.align.genomes import INVERSION_DROP_MATCHES, is_genome_pair
from seqclust.align.jobs import AlignmentJob, HitFilter, Hits, MapReduceTask, Result, concatenate_hits
from seqclust.align.seeded.anchors import (
    ANCHOR_DTYPE,
    KmerIndex,
    build_kmer_index,
    count_seed_hits,
    find_anchors,
    find_pair_anchors,
)
from seqclust.align.seeded.band import BandParameters, Chains, allocate_band_workspace
from seqclust.align.seeded.banded import extend_chains
from seqclust.align.seeded.chaining import (
    classify_anchors,
    find_best_chains,
    find_uncovered_regions,
    invalidate_anchors,
)
from seqclust.align.seeded.kmers import parse_shape
from seqclust.align.seeded.masking import compute_seed_codes
from seqclust.align.strands import to_strand_coordinates
from seqclust.model.alphabet import NUCLEOTIDE
from seqclust.runtime.compiler.simd import allocate_aligned
from seqclust.runtime.execution.serialization import LazyValue

_HITS_PER_TILE = 1 << 20
_MAX_ROWS = 32_000
_X_DROP_MATCHES = 100
_INITIAL_HISTORY_SIZE = 1 << 23  # scores stored for traceback; increased until a batch fits


@dataclass(frozen=True)
class SeedParameters:
    """The sensitivity settings of nucleotide seeding.

    `shape` is the spaced-seed pattern, and `stride` the distance between indexed k-mers. An isolated k-mer must extend
    to the score of `min_single_seed_matches` matches. `margin` is that of `BandParameters`.
    """

    shape: str
    stride: int
    min_single_seed_matches: int
    margin: int


SEED_PRESETS = {
    "fast": SeedParameters("1101101101101101", 4, 16, 4),
    "default": SeedParameters("11011011011011", 2, 13, 6),
    "high": SeedParameters("1101101101101", 1, 11, 16),
}


def find_nucleotide_hits(
    job: AlignmentJob, hit_filter: HitFilter, sensitivity: str, reduce_hits: Callable[[Hits], Result]
) -> Iterator[Result]:
    """Yield the reduced hits of `job`, in tiles with about equal numbers of seed hits."""
    aligner, seed_parameters, queries = job.aligner, SEED_PRESETS[sensitivity], job.queries
    index = LazyValue(partial(_build_target_index, aligner, np.flatnonzero(job.is_target), seed_parameters))
    seed_hit_counts = count_seed_hits(
        aligner.packed, index.get(), aligner.get_aligned_strands(queries), aligner.max_length
    )
    costs = (seed_hit_counts + aligner.lengths[queries]) * job.limits[queries] / job.limits.max()
    bounds = np.flatnonzero(np.diff(np.cumsum(costs) // _HITS_PER_TILE)) + 1
    parts = [slice(start, stop) for start, stop in pairwise([0, *bounds.tolist(), len(queries)])]
    tiles = (
        ((queries[part], job.limits[queries[part]], seed_hit_counts[part]), costs[part].sum()) for part in parts[::-1]
    )
    process_tile = partial(
        _find_query_hits,
        BandExtender(aligner, seed_parameters),
        hit_filter,
        index,
        seed_parameters.min_single_seed_matches,
    )
    return job.run_stage("aligning", MapReduceTask(process_tile, reduce_hits), tiles, costs.sum())


def _build_target_index(aligner: ExactAligner, targets: np.ndarray, seed_parameters: SeedParameters) -> KmerIndex:
    seed_codes = compute_seed_codes(aligner.packed, NUCLEOTIDE, tuple("ACGT"))
    return build_kmer_index(seed_codes, aligner.packed.starts, targets, seed_parameters.shape, seed_parameters.stride)


def _find_query_hits(
    extender: "BandExtender",
    hit_filter: HitFilter,
    index: LazyValue[KmerIndex],
    min_single_seed_matches: int,
    tile: tuple[np.ndarray, ...],
) -> Hits:
    """Return the hits of `tile`, which holds queries, their limits, and upper bounds on their anchor counts."""
    (queries, limits, max_anchors), aligner = tile, extender.aligner
    anchors, pairs, match_score = (
        np.empty(max_anchors.sum(), ANCHOR_DTYPE),
        np.empty((max_anchors.sum(), 4), np.int64),
        aligner.costs.max_score,
    )
    query_arguments = (
        aligner.get_aligned_strands(queries),
        limits,
        min_single_seed_matches * match_score,
        8 * match_score,
    )
    workspace = (
        aligner.get_workspace(np.full, len(aligner.lengths), -1, np.int64),
        np.empty(max_anchors.max(), ANCHOR_DTYPE),
    )
    pairs = pairs[
        : find_anchors(aligner.packed, aligner.costs, index.get(), *query_arguments, *workspace, anchors, pairs)
    ]
    return extender.extend_anchors(hit_filter, queries[pairs[:, 0]], pairs[:, 1].copy(), anchors, pairs[:, 2:].copy())


class BandExtender:
    """Chaining and banded extension of the anchors of pairs."""

    def __init__(self, aligner: ExactAligner, seed_parameters: SeedParameters) -> None:
        self.aligner, self.offsets, margin = aligner, parse_shape(seed_parameters.shape), seed_parameters.margin
        fits_16_bits = aligner.costs.max_score <= 8 and aligner.costs.gap_open + aligner.costs.gap_extend < 2**15
        self.lane_type = np.int16 if fits_16_bits else np.int32
        max_rows = min(_MAX_ROWS, 65_000 // aligner.costs.max_score) if fits_16_bits else _MAX_ROWS
        self.parameters = BandParameters(margin, 2 * margin, _X_DROP_MATCHES * aligner.costs.max_score, max_rows)

    def align_pairs(self, hit_filter: HitFilter, seed_codes: np.ndarray, first: np.ndarray, second: np.ndarray) -> Hits:
        """Return the hits of the pairs (``first[k]``, ``second[k]``). `seed_codes` covers all sequences."""
        aligner = self.aligner
        strands = aligner.get_aligned_strands(first)
        anchors = np.empty(aligner.lengths[first].sum() * strands.shape[1], ANCHOR_DTYPE)
        bounds = np.empty((len(first), 2), np.int64)
        find_pair_anchors(aligner.packed, seed_codes, self.offsets, strands, second, anchors, bounds)
        has_anchors = bounds[:, 1] > bounds[:, 0]
        return self.extend_anchors(
            hit_filter, first[has_anchors], second[has_anchors], anchors[: bounds.max(initial=0)], bounds[has_anchors]
        )

    def extend_anchors(
        self, hit_filter: HitFilter, first: np.ndarray, second: np.ndarray, anchors: np.ndarray, bounds: np.ndarray
    ) -> Hits:
        """Return the hits of the pairs (``first[k]``, ``second[k]``), whose ranges of `anchors` are ``bounds[k]``."""
        aligner, min_scores = self.aligner, hit_filter.compute_min_scores(first, second)
        assert min_scores is not None
        is_genome = is_genome_pair(aligner, first, second)
        is_feasible = np.minimum(aligner.score_upper_bounds[first], aligner.score_upper_bounds[second]) >= min_scores
        genes, genomes = np.flatnonzero(is_feasible & ~is_genome), np.flatnonzero(is_feasible & is_genome)
        links = np.empty((2, len(anchors)), np.int64)
        parts = [
            self._align_genes(hit_filter, first[genes], second[genes], min_scores[genes], anchors, bounds[genes], links)
        ]
        if len(genomes):
            parts.append(
                self._align_genomes(
                    hit_filter, first[genomes], second[genomes], min_scores[genomes], anchors, bounds[genomes], links
                )
            )
        return concatenate_hits(parts)

    def _extend_chains(
        self, chains: Chains, selection: np.ndarray, needs_traceback: bool, parameters: BandParameters
    ) -> np.ndarray:
        """Return the paths of the chains in `selection`: only scores and estimated bounds, unless `needs_traceback`."""
        aligner, ends = self.aligner, chains.anchors[chains.ends[selection]]
        by_query = np.lexsort((ends["row"] // self.parameters.max_rows, chains.queries[selection]))
        order = selection[by_query]
        ordered = chains._replace(ends=chains.ends[order], queries=chains.queries[order], regions=chains.regions[order])
        paths, completed_count, history_size = (
            np.zeros(len(order), PATH_DTYPE),
            0,
            _INITIAL_HISTORY_SIZE if needs_traceback else 0,
        )
        while completed_count < len(paths):
            workspace = aligner.get_workspace(allocate_band_workspace, self.lane_type, aligner.max_length)
            history = aligner.get_workspace(allocate_aligned, history_size, self.lane_type)
            completed_count = extend_chains(
                aligner.packed, aligner.costs, ordered, parameters, workspace, history, paths, completed_count
            )
            history_size *= 4
        return paths[np.argsort(by_query)]

    def _align_genes(
        self,
        hit_filter: HitFilter,
        first: np.ndarray,
        second: np.ndarray,
        min_scores: np.ndarray,
        anchors: np.ndarray,
        bounds: np.ndarray,
        links: np.ndarray,
    ) -> Hits:
        """Align the best chain of each pair."""
        ends, zeros = find_best_chains(anchors, bounds, self.aligner.costs, *links), np.zeros(len(first), np.int64)
        minus, lengths = anchors["minus"][ends] == 1, self.aligner.lengths
        regions = np.column_stack([zeros, lengths[first], zeros, lengths[second]])
        chains = Chains(anchors, links[0], ends, self.aligner.get_strand_indices(first, minus), regions)
        paths = self._extend_chains(chains, np.arange(len(first)), hit_filter.traces_all_hits, self.parameters)
        retained = np.flatnonzero(paths["score"] >= min_scores)
        pairs = ScoredPairs(first, second, paths["score"], minus).take(retained)
        traced = np.flatnonzero(hit_filter.needs_traceback(pairs))
        return Hits(
            pairs,
            traced,
            paths[retained[traced]]
            if hit_filter.traces_all_hits
            else self._extend_chains(chains, retained[traced], True, self.parameters),
        )

    def _align_genomes(
        self,
        hit_filter: HitFilter,
        first: np.ndarray,
        second: np.ndarray,
        min_scores: np.ndarray,
        anchors: np.ndarray,
        bounds: np.ndarray,
        links: np.ndarray,
    ) -> Hits:
        """Align each pair in segments: each iteration extends its best remaining chain within the uncovered region."""
        aligner, match_score, min_segment_scores = (
            self.aligner,
            self.aligner.costs.max_score,
            hit_filter.compute_min_segment_scores(first, second),
        )
        sizes, active_pairs = aligner.lengths[np.column_stack([first, second])], np.arange(len(first))
        segment_pairs, segments, strands, paths = (
            active_pairs[:0],
            np.empty((0, 4), np.int64),
            np.empty(0, bool),
            np.empty(0, PATH_DTYPE),
        )
        failure_counts, needs_traceback = np.zeros(len(first), np.int64), hit_filter.traces_all_hits
        inversion_parameters = self.parameters._replace(inversion_drop=INVERSION_DROP_MATCHES * match_score)
        while len(active_pairs):
            ends = find_best_chains(anchors, bounds[active_pairs], aligner.costs, *links)
            active_pairs, ends = active_pairs[ends >= 0], ends[ends >= 0]
            minus = anchors["minus"][ends] == 1
            segment_bounds = np.searchsorted(segment_pairs, np.column_stack([active_pairs, active_pairs + 1]))
            regions = find_uncovered_regions(anchors, ends, sizes[active_pairs], segments, segment_bounds)
            chains = Chains(anchors, links[0], ends, aligner.get_strand_indices(first[active_pairs], minus), regions)
            row_counts = sizes[active_pairs, 0]
            new_paths = self._extend_chains(chains, np.arange(len(active_pairs)), needs_traceback, self.parameters)
            uncovered_anchors, inverted_lengths = classify_anchors(
                anchors, bounds[active_pairs], ends, row_counts, new_paths
            )
            spans_inversion = inverted_lengths * match_score >= 1.5 * min_segment_scores[active_pairs]
            new_paths[spans_inversion] = self._extend_chains(
                chains, np.flatnonzero(spans_inversion), True, inversion_parameters
            )
            # Estimated bounds suffice for a pair with a single segment, which is the common case.
            needs_exact_bounds = (uncovered_anchors > 0) & ~spans_inversion & (not needs_traceback)
            new_paths[needs_exact_bounds] = self._extend_chains(
                chains, np.flatnonzero(needs_exact_bounds), True, self.parameters
            )
            needs_traceback = True  # the segments of later iterations require exact bounds
            is_segment = new_paths["score"] >= min_scores[active_pairs]
            row_span = to_strand_coordinates(new_paths["row_start"], new_paths["row_stop"], row_counts, minus)
            new_segments = (
                np.column_stack([*row_span, new_paths["column_start"], new_paths["column_stop"]]) * is_segment[:, None]
            )
            invalidate_anchors(anchors, bounds[active_pairs], ends, links[0], regions, row_counts, new_segments)
            segment_pairs, strands = (
                np.append(segment_pairs, active_pairs[is_segment]),
                np.append(strands, minus[is_segment]),
            )
            segments, paths = (
                np.vstack([segments, new_segments[is_segment]]),
                np.concatenate([paths, new_paths[is_segment]]),
            )
            order = np.lexsort((-paths["score"], segment_pairs))
            segment_pairs, segments, strands, paths = (
                segment_pairs[order],
                segments[order],
                strands[order],
                paths[order],
            )
            failure_counts[active_pairs] += ~is_segment
            min_scores[active_pairs[is_segment]] = min_segment_scores[active_pairs[is_segment]]
            # Chains are tried in order of decreasing score, so those after three failures are random matches.
            active_pairs = active_pairs[failure_counts[active_pairs] < 3]
        traced = np.arange(len(paths) if hit_filter.traces_all_hits else 0)
        return Hits(
            ScoredPairs(first[segment_pairs], second[segment_pairs], paths["score"], strands), traced, paths[traced]
        )
