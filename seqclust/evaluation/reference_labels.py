"""Agreement of a clustering with the reference labels of some or all of its items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqclust.errors import DataError
from seqclust.evaluation.agreement import (
    ContingencyTable,
    adjusted_rand_index,
    normalized_mutual_information,
    purity,
    relabel_noise_as_singletons,
)
from seqclust.model.clustering import Clustering


def find_labeled_items(labels: Sequence[Any]) -> np.ndarray:
    labeled_items = np.array([item for item, label in enumerate(labels) if label is not None], np.int64)
    if not len(labeled_items):
        raise DataError("no item has a label")
    return labeled_items


def score_against_labels(clustering: Clustering, labels: Sequence[Any]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the overall scores and the per-cluster columns. `labels` has None for an unlabelled item."""
    labeled_items = find_labeled_items(labels)
    predicted, reference_labels = (
        clustering.labels[labeled_items],
        np.array([str(labels[item]) for item in labeled_items.tolist()]),
    )
    with_singletons = relabel_noise_as_singletons(predicted)
    scores = {"labelled": len(labeled_items), "purity": purity(with_singletons, reference_labels)}
    scores["ari"], scores["nmi"] = (
        adjusted_rand_index(with_singletons, reference_labels),
        normalized_mutual_information(with_singletons, reference_labels),
    )
    table, present = ContingencyTable.from_labels(predicted, reference_labels), np.unique(predicted)
    best = table.find_row_argmax(table.counts)

    def build_column(values: np.ndarray, fill_value: object) -> np.ndarray:
        filled = np.full(clustering.k + 1, fill_value, values.dtype)  # index -1 absorbs noise
        filled[present] = values
        return filled[:-1]

    return scores, {
        "labelled": build_column(table.row_sums, 0),
        "label": build_column(np.unique(reference_labels)[table.columns[best]], ""),
        "purity": build_column(table.counts[best] / table.row_sums, np.nan),
    }
