"""Database search with the exact or the seeded aligner, reported in BLAST's tabular columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqclust.align.aligners import find_hits, select_aligner
from seqclust.align.exact.aligner import ExactAligner, ScoredPairs
from seqclust.align.hit_text import compute_text_columns, trace_steps
from seqclust.align.jobs import AlignmentJob, Hits
from seqclust.align.scoring.evalues import EvalueModel
from seqclust.align.scoring.scheme import Scoring
from seqclust.align.scoring.statistics import get_gumbel_parameters
from seqclust.align.self_hits import find_self_hits
from seqclust.align.strands import to_strand_coordinates
from seqclust.errors import UsageError, require_choice
from seqclust.model.alphabet import PROTEIN
from seqclust.model.arrays import concatenate_ranges
from seqclust.model.choices import PATH_COLUMNS, SEARCH_COLUMNS, STANDARD_COLUMNS, STEP_COLUMNS, TITLE_COLUMNS
from seqclust.model.config.distances import AlignmentConfig
from seqclust.model.hits import SearchHits
from seqclust.model.ids.rules import compute_content_order, take_ids
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory


@dataclass(frozen=True)
class _SearchFilter:
    """The `HitFilter` that retains alignments with an E-value of at most `evalue`."""

    evalue_model: EvalueModel
    evalue: float
    traces_all_hits: bool
    keeps_steps: bool

    def compute_min_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.evalue_model.compute_min_scores(first, second)

    def compute_thresholds(self) -> np.ndarray:
        indices = np.arange(len(self.evalue_model.aligner.lengths))
        return self.compute_min_scores(indices, indices) - 0.5  # the margin exceeds the error of the bisection

    def compute_min_segment_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        lengths = self.evalue_model.aligner.lengths
        return self.evalue_model.statistics.compute_min_related_score(np.log(lengths[first]) + np.log(lengths[second]))

    def needs_traceback(self, pairs: ScoredPairs) -> np.ndarray:
        return np.full(len(pairs.first), self.traces_all_hits)

    def select_significant(self, hits: Hits) -> tuple[np.ndarray, ...]:
        """Return the `ScoredPairs` fields, paths, gapped codes, bit scores and log E-values of the significant hits.

        The paths are empty unless `traces_all_hits` is set, and the gapped codes unless `keeps_steps` is set.
        """
        gapped = np.empty((0, 2), np.uint8)
        if self.keeps_steps:
            hits, gapped = trace_steps(self.evalue_model.aligner, hits)
        bit_scores, log_evalues = self.evalue_model.compute_significance(hits.pairs)
        is_significant = log_evalues <= math.log(self.evalue)
        paths = hits.paths[is_significant] if self.traces_all_hits else hits.paths[:0]
        return (
            *hits.pairs.take(is_significant),
            paths,
            gapped[np.repeat(is_significant, hits.paths["length"])] if self.keeps_steps else gapped,
            bit_scores[is_significant],
            log_evalues[is_significant],
        )


@dataclass(frozen=True)
class SearchConfig:
    """The maximum E-value, the maximum number of targets for each query (0 for no limit), and the output columns."""

    evalue: float
    max_hits: int
    columns: str | Sequence[str]

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", _parse_columns(self.columns))
        if not self.evalue > 0:
            raise UsageError(f"evalue must be above 0, not {self.evalue}")
        if self.max_hits < 0:
            raise UsageError(f"max-hits must be at least 0, not {self.max_hits}")


def search_sequences(
    sequences: SequenceSet,
    query_count: int,
    scoring: Scoring,
    config: SearchConfig,
    alignment_config: AlignmentConfig,
    context: ExecutionContext,
) -> SearchHits:
    """Search the first `query_count` sequences against the remaining ones or, if there are none, against each other."""
    column_names, evalue, max_hits, is_self_search = (
        tuple(config.columns),
        config.evalue,
        config.max_hits,
        query_count == len(sequences),
    )
    aligner_name, sensitivity = alignment_config.aligner, alignment_config.sensitivity
    target_offset, unique_indices = 0 if is_self_search else query_count, sequences.unique_indices
    # The aligner holds each distinct target, then each distinct query.
    aligner_indices = np.unique(
        unique_indices + len(sequences) * (np.arange(len(sequences)) < target_offset), return_inverse=True
    )[1]
    members, multiplicities = compute_content_order(aligner_indices, sequences.ids), np.bincount(aligner_indices)
    exact_aligner = ExactAligner(
        *sequences.gather_residues(members[np.cumsum(multiplicities) - multiplicities]), scoring
    )
    indices, first_query = np.arange(len(multiplicities)), aligner_indices[:query_count].min()
    job = AlignmentJob(exact_aligner, indices if is_self_search else first_query * (indices >= first_query), context)
    evalue_model = EvalueModel(
        exact_aligner, get_gumbel_parameters(scoring, context.threads), len(sequences) - target_offset, evalue
    )
    hit_filter = _SearchFilter(
        evalue_model, evalue, bool(set(column_names) & set(PATH_COLUMNS)), bool(set(column_names) & set(STEP_COLUMNS))
    )
    aligner_name = select_aligner(job, aligner_name, sensitivity)
    tile_results = list(find_hits(job, hit_filter, aligner_name, sensitivity, hit_filter.select_significant))
    tile_results.append(
        hit_filter.select_significant(
            find_self_hits(
                exact_aligner, hit_filter, indices if is_self_search else indices[:0], aligner_name == "exact"
            )
        )
    )
    first, second, scores, minus, paths, gapped, bit_scores, log_evalues = map(
        np.concatenate, zip(*tile_results, strict=True)
    )
    del tile_results
    # A pair is reported once for each of its two sequences that is a query.
    hits_by_side = [np.flatnonzero(first >= first_query), np.flatnonzero((second >= first_query) & (first != second))]
    hit_indices, is_query_first = np.concatenate(hits_by_side), np.repeat([True, False], list(map(len, hits_by_side)))
    query, target = np.where(
        is_query_first, [first[hit_indices], second[hit_indices]], [second[hit_indices], first[hit_indices]]
    )
    evalues, bit_scores = np.exp(log_evalues[hit_indices]), bit_scores[hit_indices]
    rows, query_indices, target_indices = _rank_hits(
        query, target, evalues, bit_scores, aligner_indices[:query_count], members, multiplicities, max_hits
    )
    strands = ["N/A"] if sequences.alphabet is PROTEIN else ["plus", "minus"]
    strand_indices = minus[hit_indices].astype(np.int8)
    column_values = {
        "evalue": evalues,
        "bitscore": bit_scores,
        "score": exact_aligner.scoring.unscale_scores(scores[hit_indices]),
        "qlen": exact_aligner.lengths[query],
        "slen": exact_aligner.lengths[target],
        "sstrand": np.array(strands, object)[strand_indices],
        "qframe": np.ones(len(hit_indices), np.int8),
        "sframe": 1 - 2 * strand_indices,
        "frames": np.array(["1/1", "1/-1"], object)[strand_indices],
    }
    if hit_filter.traces_all_hits:
        column_values |= _compute_path_columns(
            paths[hit_indices],
            exact_aligner.lengths[first[hit_indices]],
            minus[hit_indices],
            is_query_first,
            column_values["qlen"],
        )
        if {"qcovs", "qcovus"} & set(column_names):
            column_values["qcovs"] = column_values["qcovus"] = _compute_pair_coverage(query, target, column_values)
    if hit_filter.keeps_steps:
        hit_codes = np.split(gapped.T, np.cumsum(paths["length"], dtype=np.int64), axis=1)
        column_values |= compute_text_columns(
            exact_aligner, [hit_codes[hit] for hit in hit_indices], minus[hit_indices], is_query_first
        )
    headers = sequences.headers[target_offset:] if set(column_names) & set(TITLE_COLUMNS) else ()
    titles = tuple(header.replace("\t", " ") for header in headers)
    requested_columns = {name: column_values[name] for name in column_names if name in column_values}
    query_ids, target_ids = (
        take_ids(sequences.ids, np.arange(query_count)),
        take_ids(sequences.ids, np.arange(target_offset, len(sequences))),
    )
    return SearchHits(
        column_names,
        query_ids,
        target_ids,
        query_indices,
        target_indices - target_offset,
        rows,
        requested_columns,
        titles,
    )


def _parse_columns(columns: str | Sequence[str]) -> tuple[str, ...]:
    """Return the validated column names in `columns`, with ``std`` expanded."""
    tokens = columns.replace(",", " ").split() if isinstance(columns, str) else list(columns)
    tokens = tokens[1:] if tokens[:1] == ["6"] else tokens  # the format number of BLAST's -outfmt
    names = tuple(name for token in tokens or ["std"] for name in (STANDARD_COLUMNS if token == "std" else [token]))
    for name in names:
        require_choice("column", name, SEARCH_COLUMNS)
    return names


def _rank_hits(
    query: np.ndarray,
    target: np.ndarray,
    evalues: np.ndarray,
    bit_scores: np.ndarray,
    query_aligner_indices: np.ndarray,
    members: np.ndarray,
    multiplicities: np.ndarray,
    max_hits: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the alignments of distinct sequences, expand them to their duplicates, and apply `max_hits`.

    Returns the alignment index, the input query index and the input target index of each output row. The segments of a
    pair are adjacent, in order of decreasing score, and remain so.
    """
    starts = np.flatnonzero((np.diff(query, prepend=-1) != 0) | (np.diff(target, prepend=-1) != 0))
    segment_counts = np.diff(starts, append=len(query))
    # The bit score breaks ties at E = 0, where the composition correction could rank a homolog above a duplicate.
    order = np.lexsort((target[starts], -bit_scores[starts], evalues[starts], query[starts]))
    starts, segment_counts = starts[order], segment_counts[order]
    reported_counts = multiplicities[target[starts]]
    preceding_counts = np.cumsum(reported_counts) - reported_counts
    preceding_counts -= preceding_counts[np.searchsorted(query[starts], query[starts])]
    if max_hits and (is_truncated := preceding_counts + reported_counts > max_hits).any():
        truncated_count = int(multiplicities[np.unique(query[starts][is_truncated])].sum())
        logger.warning(
            "%d queries have more than %d hits: only the best are reported (max-hits 0 reports all)",
            truncated_count,
            max_hits,
        )
        reported_counts = np.minimum(reported_counts, max_hits - preceding_counts).clip(0)
    require_memory(
        40 * float((reported_counts * segment_counts * multiplicities[query[starts]]).sum()),
        "the hit table",
        "decrease max-hits or evalue",
    )
    target_members = members[
        concatenate_ranges((np.cumsum(multiplicities) - multiplicities)[target[starts]], reported_counts)
    ]
    starts, segment_counts = np.repeat(starts, reported_counts), np.repeat(segment_counts, reported_counts)
    rows, target_members = concatenate_ranges(starts, segment_counts), np.repeat(target_members, segment_counts)
    row_starts, row_stops = (np.searchsorted(query[rows], query_aligner_indices, side) for side in ("left", "right"))
    row_indices = concatenate_ranges(row_starts, row_stops - row_starts)
    return (
        rows[row_indices],
        np.repeat(np.arange(len(query_aligner_indices)), row_stops - row_starts),
        target_members[row_indices],
    )


def _compute_path_columns(
    paths: np.ndarray, row_lengths: np.ndarray, minus: np.ndarray, query_is_rows: np.ndarray, query_lengths: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the columns that derive from `paths`.

    As in BLAST, coordinates are 1-based on the plus strands, and a minus-strand hit has ``sstart > send``.
    """
    rows = to_strand_coordinates(paths["row_start"], paths["row_stop"], row_lengths, minus)
    columns = np.array([paths["column_start"], paths["column_stop"]])
    (query_start, query_end), (target_start, target_end) = np.where(
        query_is_rows, [rows, columns], [columns, rows]
    ).astype(np.int32)
    length, identical = paths["length"].copy(), paths["identical"].copy()
    ungapped_length = query_end - query_start + target_end - target_start - length
    return {
        "pident": 100 * identical / length,
        "length": length,
        "nident": identical,
        "mismatch": ungapped_length - identical,
        "gapopen": paths["gaps"].copy(),
        "gaps": length - ungapped_length,
        "qstart": query_start + 1,
        "qend": query_end,
        "sstart": np.where(minus, target_end, target_start + 1),
        "send": np.where(minus, target_start + 1, target_end),
        "qcovhsp": _round_coverage(query_end - query_start, query_lengths),
    }


def _round_coverage(covered_lengths: np.ndarray, query_lengths: np.ndarray) -> np.ndarray:
    """Return integer coverage percentages, which are 100 only if the entire query is covered."""
    percentages = 100 * covered_lengths / query_lengths
    return np.where(percentages < 99, percentages + 0.5, percentages).astype(np.int64)


def _compute_pair_coverage(query: np.ndarray, target: np.ndarray, column_values: dict[str, np.ndarray]) -> np.ndarray:
    """Return the query coverage of all alignments of each row's pair, which are adjacent and do not overlap."""
    pair_indices = np.cumsum((np.diff(query, prepend=-1) != 0) | (np.diff(target, prepend=-1) != 0)) - 1
    covered_lengths = np.bincount(pair_indices, column_values["qend"] - column_values["qstart"] + 1)
    return _round_coverage(covered_lengths[pair_indices], column_values["qlen"])
