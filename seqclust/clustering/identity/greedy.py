"""Cluster sequences at an identity cut-off."""

from collections.abc import Iterable

import numpy as np

from seqclust.align.aligners import select_aligner
from seqclust.align.identity.kernels import count_unknown_residues
from seqclust.align.jobs import create_all_pairs_job
from seqclust.align.scoring.scheme import Scoring
from seqclust.align.scoring.statistics import get_gumbel_parameters
from seqclust.clustering.identity.assign import GreedyAssignment
from seqclust.clustering.identity.existing import find_existing_representatives, merge_clusterings, validate_members
from seqclust.clustering.identity.rule import IdentityFilter, IdentityRule
from seqclust.errors import DataError, require_choice
from seqclust.model.alphabet import NUCLEOTIDE
from seqclust.model.choices import REPRESENTATIVE_ORDERS
from seqclust.model.clustering import Clustering
from seqclust.model.config.distances import AlignmentConfig
from seqclust.model.config.methods import ClusterConfig
from seqclust.model.ids.matching import UNMATCHED, match_ids
from seqclust.model.ids.rules import compute_content_order
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.tiles import share_thread_pool, track_progress
from seqclust.runtime.log import format_names, logger

MAX_EXACT_CELLS = 1e10
_FRAGMENT_LENGTH_FRACTION = 0.7  # of the median length
_MAX_INTACT_UNKNOWN_FRACTION = 0.01


def cluster_sequences(
    sequences: SequenceSet,
    scoring: Scoring,
    config: ClusterConfig,
    alignment: AlignmentConfig,
    context: ExecutionContext,
) -> Clustering:
    """Cluster at ``config.identity``. ``config.existing`` is a `Clustering` with the ids of `sequences`, or None."""
    assert config.identity is not None
    rule = IdentityRule(config.identity, config.identity_over or "shorter", config.coverage)
    require_choice("preference", config.prefer or "length", REPRESENTATIVE_ORDERS)
    existing, threads, aligner, sensitivity = config.existing, context.threads, alignment.aligner, alignment.sensitivity
    unique_indices = sequences.compute_unique_indices(either_strand=scoring.both_strands)
    if existing is not None:
        existing = validate_members(sequences, unique_indices, existing, rule, scoring, context)
    existing_representatives, is_existing = find_existing_representatives(sequences, existing)
    existing_rows = np.full(unique_indices.max() + 1, -1)
    existing_rows[unique_indices[is_existing]] = np.flatnonzero(is_existing)
    source_rows = np.where(
        is_existing | (existing_rows[unique_indices] < 0), np.arange(len(unique_indices)), existing_rows[unique_indices]
    )
    order = _compute_processing_order(
        sequences, unique_indices, config.prefer, existing_representatives, config.priority, is_existing[source_rows]
    )
    # Each distinct sequence is taken once, as the copy that comes first.
    first_occurrences = np.sort(np.unique(unique_indices[order], return_index=True)[1])
    unique_items = order[first_occurrences]
    by_content = np.argsort(unique_indices[unique_items])
    job = create_all_pairs_job(sequences, unique_items[by_content], scoring, context)
    hit_filter = IdentityFilter(rule, job.aligner, get_gumbel_parameters(scoring, threads))
    assignment = GreedyAssignment(
        job, hit_filter, np.argsort(by_content), int((first_occurrences < len(existing_representatives)).sum())
    )
    with track_progress("clustering", len(unique_items)) as advance, share_thread_pool(threads):
        if select_aligner(job, aligner, sensitivity, MAX_EXACT_CELLS) == "exact":
            assignment.assign_exhaustively(advance)
        else:
            assignment.assign_by_candidates(sensitivity or "default", advance)
            assignment.assign_short_singletons()
    order_by_unique_index = np.zeros(unique_indices.max() + 1, np.int64)
    order_by_unique_index[unique_indices[unique_items]] = np.arange(len(unique_items))
    order_indices = order_by_unique_index[unique_indices]
    stranded_indices = (
        sequences.unique_indices if scoring.both_strands and len(unique_items) < len(unique_indices) else unique_indices
    )
    columns = {
        "identity": abs(assignment.identity)[order_indices],  # a representative's -1 becomes 1
        "coverage": assignment.coverage[order_indices],
        "strand": np.where(
            assignment.minus[order_indices] != (stranded_indices != stranded_indices[unique_items[order_indices]]),
            "-",
            "+",
        ),
    }
    clustering = Clustering.from_representatives(
        sequences.ids, unique_items[assignment.representative[order_indices]], unique_indices, columns=columns
    )
    return clustering if existing is None else merge_clusterings(existing, clustering, is_existing, source_rows)


def _compute_processing_order(
    sequences: SequenceSet,
    unique_indices: np.ndarray,
    prefer: str | None,
    existing_representatives: np.ndarray,
    priority: Iterable[str] | None,
    is_existing: np.ndarray,
) -> np.ndarray:
    """Order the existing representatives, then `priority`, then the others by abundance or length, content and id."""
    abundance = np.bincount(unique_indices, sequences.abundances)[unique_indices]
    if prefer is None:
        prefer = "abundance" if sequences.alphabet is NUCLEOTIDE and abundance.max() > 1 else "length"
        logger.info("representatives are chosen by %s", prefer)
    priorities = np.full(len(sequences), len(sequences))
    if priority is not None:
        priority_ids = list(dict.fromkeys(map(str, priority)))
        priority_items = match_ids(priority_ids, sequences.ids)
        if unknown := [name for name, item in zip(priority_ids, priority_items, strict=True) if item == UNMATCHED]:
            raise DataError(f"the priority list names sequences that are not in the input: {format_names(unknown)}")
        priorities[priority_items] = np.arange(len(priority_items))
    unknown_counts = count_unknown_residues(sequences.residues, sequences.starts, sequences.alphabet.wildcard_code)
    known_lengths = sequences.lengths - unknown_counts
    length_keys = unknown_counts, -known_lengths
    keys = (*length_keys, -abundance) if prefer == "abundance" else (-abundance, *length_keys)
    if prefer == "abundance":  # an abundant primer, fragment or masked copy would represent every gene that it matches
        median_length = np.median(known_lengths[np.unique(unique_indices, return_index=True)[1]])
        is_masked = unknown_counts > _MAX_INTACT_UNKNOWN_FRACTION * sequences.lengths
        priorities[
            (priorities == len(sequences)) & (is_masked | (known_lengths < _FRAGMENT_LENGTH_FRACTION * median_length))
        ] += 1
    by_content = compute_content_order(unique_indices, sequences.ids)
    order = by_content[
        np.lexsort([key[by_content] for key in (-sequences.abundances, unique_indices, *keys, priorities)])
    ]
    return np.concatenate([existing_representatives, order[~is_existing[order]]])
