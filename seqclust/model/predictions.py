"""The predictions of a classifier, and their comparison with reference labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """The predicted class of each item.

    Attributes
    ----------
    ids : tuple of str
        The ids of the items.
    labels : numpy.ndarray
        The predicted labels. An unassigned item has an empty label.
    confidence : numpy.ndarray
        The posterior probability, vote fraction or bootstrap support of each label.
    columns : mapping of str to numpy.ndarray
        The posterior of each class, or the taxon and confidence at each taxonomic rank.
    """

    ids: tuple[str, ...]
    labels: np.ndarray
    confidence: np.ndarray
    columns: Mapping[str, np.ndarray]

    def __repr__(self) -> str:
        return f"Predictions({len(self.ids):,} items)"


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """The predictions for the labelled items, each made while its fold was held out.

    Attributes
    ----------
    ids : tuple of str
        The ids of the labelled items.
    known, predicted : numpy.ndarray
        Their reference labels and their predicted labels.
    confidence : numpy.ndarray
        The confidence of each prediction.
    folds : int
        The number of folds.
    """

    ids: tuple[str, ...]
    known: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    folds: int

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted distinct reference labels."""
        return np.unique(self.known)

    @property
    def confusion(self) -> np.ndarray:
        """The confusion matrix, with reference classes as rows and predicted ones as columns, less unassigned items."""
        code_by_class = {name: code for code, name in enumerate(self.classes.tolist())}
        counts = np.zeros((len(code_by_class), len(code_by_class)), np.int64)
        for reference_label, predicted in zip(self.known.tolist(), self.predicted.tolist(), strict=True):
            if predicted in code_by_class:
                counts[code_by_class[reference_label], code_by_class[predicted]] += 1
        return counts

    @property
    def errors(self) -> int:
        """The number of items that are misclassified or unassigned."""
        return int((self.known != self.predicted).sum())

    @property
    def accuracy(self) -> float:
        """The fraction of the items that are classified correctly."""
        return 1 - self.errors / len(self.ids)

    def __repr__(self) -> str:
        return f"CrossValidation({len(self.ids):,} items in {self.folds:,} folds, accuracy={self.accuracy:.4f})"
