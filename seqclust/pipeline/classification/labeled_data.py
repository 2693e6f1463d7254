"""Load items with their class labels."""

import os

import numpy as np

from seqclust.classification.labeled_data import LabeledDataset
from seqclust.errors import DataError
from seqclust.io.tables.labels import LabelsLike, resolve_labels
from seqclust.io.tables.reading import get_label_cells
from seqclust.model.dataset import Dataset
from seqclust.model.table import Table
from seqclust.pipeline.features import load_measurements
from seqclust.pipeline.inputs import InputLike
from seqclust.runtime.log import format_names, logger


def load_with_labels(data: InputLike, labels: LabelsLike) -> tuple[Dataset, LabelsLike]:
    """Load measurements or sequences. If `labels` names a column, return its cells in place of the name."""
    column = labels if isinstance(labels, str) and not os.path.isfile(labels) else None
    dataset = load_measurements(data, column)
    return dataset, get_label_cells(dataset) if column is not None and isinstance(dataset, Table) else labels


def attach_labels(items: Dataset, labels: LabelsLike) -> LabeledDataset:
    """Match `labels` to the loaded `items`, and encode them as class indices."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iub" and labels.shape == (len(items),):
        return LabeledDataset(items, *np.unique(labels, return_inverse=True)[::-1])
    item_labels = resolve_labels(items.ids, labels)
    names = set(item_labels) - {None}
    if len({isinstance(name, str) for name in names}) > 1:
        raise DataError("the labels mix text and numbers")
    code_by_name = {name: code for code, name in enumerate(sorted(names))}
    codes = np.fromiter((code_by_name.get(label, -1) for label in item_labels), np.int64, len(item_labels))
    if codes.min() < 0:
        logger.warning(
            "these items have no label and are excluded from training: %s",
            format_names([items.ids[i] for i in np.flatnonzero(codes < 0)]),
        )
    return LabeledDataset(items, codes, np.array(list(code_by_name)))
