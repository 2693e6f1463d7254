"""Add sequences to an existing clustering, which keeps its cluster numbers, representatives and valid members."""

from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np

from seqclust.align.identity.definition import TOLERANCE
from seqclust.align.jobs import create_all_pairs_job
from seqclust.align.scoring.scheme import Scoring
from seqclust.align.scoring.statistics import get_gumbel_parameters
from seqclust.clustering.identity.existing_ids import get_cluster_numbers, get_representative_rows
from seqclust.clustering.identity.matching import ExactMatcher
from seqclust.clustering.identity.rule import IdentityFilter, IdentityRule
from seqclust.errors import DataError
from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.ids.rules import annotate_ids, get_source_index, get_source_keys, select_unique_items
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.log import format_names, logger

_STATED_IDENTITY_PRECISION = 5e-4  # the uc format has one decimal of a percentage


def validate_members(
    sequences: SequenceSet,
    unique_indices: np.ndarray,
    existing: Clustering,
    rule: IdentityRule,
    scoring: Scoring,
    context: ExecutionContext,
) -> Clustering:
    """Realign the members of `existing` that are in `sequences`, and label those that fail `rule` as noise.

    Noise is clustered again with the new sequences. The other members get their recomputed identity, coverage and
    strand. An absent member whose stated identity fails `rule` cannot be reassigned, and is a `DataError`.
    """
    index_by_id = {name: index for index, name in enumerate(sequences.ids)}
    items = np.array([index_by_id.get(name, -1) for name in existing.ids])
    representative_rows = get_representative_rows(existing).tolist()
    if missing_ids := [existing.ids[row] for row in representative_rows if items[row] < 0]:
        raise DataError(
            f"the input lacks representatives of the existing clusters: {format_names(missing_ids)}; "
            f"its ids are {format_names(sequences.ids, 3)}"
        )
    is_clustered = existing.labels != NOISE
    rows = np.flatnonzero((items >= 0) & is_clustered)
    representatives = items[existing.representatives[existing.labels[rows]]]
    realigned = _realign_members(sequences, unique_indices, items[rows], representatives, rule, scoring, context)
    columns = {
        name: existing.columns.get(name, np.full(len(items), _get_missing_value(values))).astype(values.dtype)
        for name, values in realigned.items()
    }
    is_below = columns["identity"] < rule.identity - _STATED_IDENTITY_PRECISION
    if absent_ids := [existing.ids[row] for row in np.flatnonzero(is_below & is_clustered & (items < 0))]:
        raise DataError(
            f"existing members below identity={rule.identity:g} must be in the input to be reassigned: "
            + format_names(absent_ids)
        )
    for name, values in realigned.items():
        columns[name][rows] = values
    labels = existing.labels.copy()
    failed_rows = rows[np.isnan(realigned["identity"]) | (realigned["coverage"] < rule.coverage - TOLERANCE)]
    labels[failed_rows] = NOISE
    if failed_ids := [existing.ids[row] for row in failed_rows.tolist()]:
        logger.warning(
            "reassigned, as they are below the cut-off in their existing clusters: %s", ", ".join(failed_ids)
        )
    return replace(existing, labels=labels, columns={**existing.columns, **columns})


def _realign_members(
    sequences: SequenceSet,
    unique_indices: np.ndarray,
    members: np.ndarray,
    representatives: np.ndarray,
    rule: IdentityRule,
    scoring: Scoring,
    context: ExecutionContext,
) -> dict[str, np.ndarray]:
    """Return each member's identity, coverage and strand. The first two are NaN for a member that fails `rule`."""
    pairs = list(zip(unique_indices[representatives].tolist(), unique_indices[members].tolist(), strict=True))
    results = {
        (representative, member): (1.0 if representative == member else np.nan,) * 2 + (False,)
        for representative, member in pairs
    }
    unique_items = select_unique_items(unique_indices, sequences.ids)
    if unequal := sorted(pair for pair in results if pair[0] != pair[1]):
        job = create_all_pairs_job(sequences, unique_items, scoring, context)
        hit_filter = IdentityFilter(rule, job.aligner, get_gumbel_parameters(scoring, context.threads))
        matcher = ExactMatcher(job, hit_filter)
        for representative, group in groupby(unequal, itemgetter(0)):
            for matches in matcher.find_matches(representative, np.array([member for _, member in group])):
                for first, second, pair_identity, *coverages, is_minus in zip(*matches, strict=True):
                    results[representative, first + second - representative] = (
                        pair_identity,
                        coverages[int(first == representative)],
                        is_minus,
                    )
    identity, coverage, minus = np.array([results[pair] for pair in pairs]).T
    # The strand is relative to the duplicate that was aligned.
    is_reversed = sequences.unique_indices != sequences.unique_indices[unique_items[unique_indices]]
    strand = np.where((minus > 0) ^ is_reversed[members] ^ is_reversed[representatives], "-", "+")
    return {"identity": identity, "coverage": coverage, "strand": strand}


def _get_missing_value(values: np.ndarray) -> float | str:
    return np.nan if values.dtype.kind == "f" else ""


def find_existing_representatives(sequences: SequenceSet, existing: Clustering | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the representatives of `existing` in `sequences`, and the mask of its clustered items."""
    if existing is None:
        return np.empty(0, np.int64), np.zeros(len(sequences), bool)
    index_by_id = {name: index for index, name in enumerate(sequences.ids)}
    names = [existing.ids[row] for row in get_representative_rows(existing)]
    clustered_ids = {name for name, label in zip(existing.ids, existing.labels.tolist(), strict=True) if label != NOISE}
    return np.array([index_by_id[name] for name in names], np.int64), np.array(
        [name in clustered_ids for name in sequences.ids]
    )


def merge_clusterings(
    existing: Clustering, new_clustering: Clustering, is_existing: np.ndarray, source_rows: np.ndarray
) -> Clustering:
    """Return the rows of `existing` that the input lacks, then the input's rows. `new_clustering` labels the new rows.

    ``source_rows[i]`` is an existing row with the same sequence, whose cluster row i shares, or else i.
    """
    present = set(new_clustering.ids)
    ids = (*(name for name in existing.ids if name not in present), *new_clustering.ids)
    index_by_id, offset = {name: index for index, name in enumerate(ids)}, len(ids) - len(new_clustering.ids)
    existing_rows = np.array([index_by_id[name] for name in existing.ids])
    existing_representatives = existing_rows[get_representative_rows(existing)]
    new_representatives = new_clustering.representatives[~is_existing[source_rows[new_clustering.representatives]]]
    representatives = np.concatenate([existing_representatives, offset + new_representatives])
    label_by_row = np.full(len(ids) + 1, NOISE)
    label_by_row[representatives] = np.arange(len(representatives))
    labels = label_by_row[
        np.concatenate([np.full(offset, NOISE), offset + new_clustering.representatives[new_clustering.labels]])
    ]
    is_clustered = existing.labels != NOISE
    labels[existing_rows[is_clustered]] = get_cluster_numbers(existing)[existing.labels[is_clustered]]
    columns = {}
    for name, values in new_clustering.columns.items():
        columns[name] = np.concatenate([np.full(offset, _get_missing_value(values)), values])
        columns[name][existing_rows[is_clustered]] = existing.columns[name][is_clustered]
    for values in (labels, *columns.values()):
        values[offset:] = values[offset + source_rows]
    if offset == 0:
        ids = new_clustering.ids
    elif get_source_index(new_clustering.ids) is not None:
        ids = annotate_ids(ids, [*ids[:offset], *get_source_keys(new_clustering.ids)])
    return Clustering(ids, labels, representatives, columns=columns)
