"""Classification by the votes of the k nearest neighbours, under a metric, in a matrix or by alignment.

For leave-one-out, the queries are the training items, and `self_codes` holds their classes so that each one's vote for
itself is removed.
"""

import numpy as np

from seqclust.classification.homology import build_references, find_best_hits, pack_sequences, unpack_sequences
from seqclust.distances.metrics import Metric
from seqclust.distances.nearest_neighbors import NearestNeighbors, find_nearest_neighbors
from seqclust.model.arrays import concatenate_ranges
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.numeric.parallel import map_row_tiles
from seqclust.numeric.training_set import Parameters, TrainingSet

_TIE_BREAK_EPSILON = 1e-10


def _compute_votes(nearest: NearestNeighbors, self_codes: np.ndarray | None) -> np.ndarray:
    """Return the vote fraction of each class.

    Neighbours that tie at the k-th distance divide the remaining votes equally. A small extra weight for nearer
    neighbours breaks ties between classes.
    """
    distances, rows = nearest.distances, np.arange(len(nearest.distances))
    is_inner, weights = distances < distances[:, -1:], np.full(len(rows), 1 + _TIE_BREAK_EPSILON)
    votes, tied_votes, tied_slots = (
        np.zeros(nearest.ties[:, :-1].shape),
        nearest.ties[:, :-1] + 0.0,
        (~is_inner).sum(axis=1),
    )
    for slot, codes in enumerate(nearest.codes.T):
        weights[distances[:, slot] > distances[:, max(slot - 1, 0)]] = 1 + _TIE_BREAK_EPSILON * 0.5**slot
        votes[rows, codes] += weights * is_inner[:, slot]
        tied_votes[rows, codes] += ~is_inner[:, slot]
    if self_codes is not None:
        votes[rows, self_codes] -= (1 + _TIE_BREAK_EPSILON) * is_inner[:, 0]
        tied_votes[rows, self_codes] -= ~is_inner[:, 0]
        tied_slots -= ~is_inner[:, 0]
    tied_votes *= (tied_slots / tied_votes.sum(axis=1))[:, None]
    votes += tied_votes
    votes /= votes.sum(axis=1, keepdims=True)
    return votes


def fit_knn(examples: TrainingSet, neighbors: int, metric: str) -> Parameters:
    """Store the training rows, transformed for `metric`."""
    fitted_metric = Metric.fit(metric, examples.table)
    model = {
        "points": fitted_metric.transform_table(examples.table).copy(),
        "codes": examples.codes,
        "metric": np.array(metric),
    }
    return (
        model
        | {"neighbors": np.array(neighbors)}
        | ({} if fitted_metric.axes is None else {"axes": fitted_metric.axes})
    )


def compute_knn_posteriors(
    model: Parameters, table: Table, threads: int | None, self_codes: np.ndarray | None = None
) -> np.ndarray:
    """Compute the vote fractions of the rows of `table` under a model from `fit_knn`."""
    fitted_metric, references = Metric(str(model["metric"]), model.get("axes")), model["points"]
    neighbor_count = min(int(model["neighbors"]) + (self_codes is not None), len(references))
    return _compute_votes(
        find_nearest_neighbors(
            fitted_metric.transform_table(table), references, model["codes"], neighbor_count, fitted_metric, threads
        ),
        self_codes,
    )


def compute_matrix_posteriors(
    matrix: DissimilarityMatrix,
    items: np.ndarray,
    codes: np.ndarray,
    neighbors: int,
    threads: int | None,
    self_codes: np.ndarray | None = None,
) -> np.ndarray:
    """Compute the vote fractions of `items`, from their nearest neighbours among the items whose code is not -1."""
    references = np.flatnonzero(codes >= 0)
    nearest = NearestNeighbors.create_empty(
        len(items), min(neighbors + (self_codes is not None), len(references)), int(codes.max()) + 1
    )

    def search_rows(rows: slice) -> None:
        nearest.select_rows(rows).insert_candidates(
            matrix.get_rows(items[rows]).take(references, axis=1), codes[references]
        )

    map_row_tiles(search_rows, len(items), 16 * len(matrix), threads)
    return _compute_votes(nearest, self_codes)


def fit_alignment_knn(sequences: SequenceSet, codes: np.ndarray, neighbors: int) -> Parameters:
    """Store the training sequences and their classes in content order."""
    order = np.lexsort((codes, sequences.unique_indices))
    return {"letters": pack_sequences(sequences, order), "codes": codes[order], "neighbors": np.array(neighbors)}


def compute_alignment_posteriors(
    model: Parameters, sequences: SequenceSet, threads: int | None, self_codes: np.ndarray | None = None
) -> np.ndarray:
    """Compute vote fractions from the best hits, weighted by score. The row of a sequence without a hit is 0.

    Duplicate references divide the remaining votes equally.
    """

    index_by_sequence: dict[str, int] = {}
    unique_indices = [
        index_by_sequence.setdefault(reference, len(index_by_sequence))
        for reference in unpack_sequences(model["letters"])
    ]
    neighbor_count, class_count = int(model["neighbors"]), int(model["codes"].max()) + 1
    references = build_references(index_by_sequence, sequences.alphabet)
    hits = find_best_hits(sequences, references, neighbor_count + (self_codes is not None), threads)
    # A group is the duplicates of one sequence in one class.
    group_keys, sizes = np.unique(np.array(unique_indices) * class_count + model["codes"], return_counts=True)
    starts = np.searchsorted(group_keys, np.arange(len(index_by_sequence) + 1) * class_count)
    hit_indices = np.repeat(np.arange(len(hits.targets)), groups_per_hit := np.diff(starts)[hits.targets])
    group_indices, queries = concatenate_ranges(starts[hits.targets], groups_per_hit), hits.queries[hit_indices]
    vote_counts = sizes[group_indices]
    if self_codes is not None:
        self_keys = (
            np.array([index_by_sequence[sequences.sequence(item)] for item in range(len(sequences))]) * class_count
            + self_codes
        )
        vote_counts -= group_keys[group_indices] == self_keys[queries]
    multiplicities = np.bincount(hit_indices, vote_counts)
    preceding_counts = np.cumsum(multiplicities) - multiplicities
    preceding_counts -= preceding_counts[np.searchsorted(hits.queries, hits.queries)]
    weights = hits["score"] * (neighbor_count - preceding_counts).clip(0, multiplicities) / multiplicities.clip(1)
    votes = np.zeros((len(sequences), class_count))
    np.add.at(votes, (queries, group_keys[group_indices] % class_count), weights[hit_indices] * vote_counts)
    return votes / votes.sum(axis=1, keepdims=True).clip(1e-300)
