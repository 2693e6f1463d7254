"""Items with the reference classes of some or all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from seqclust.errors import DataError, UsageError, require_choice
from seqclust.model.dataset import Dataset
from seqclust.model.table import Table
from seqclust.runtime.log import format_names

if TYPE_CHECKING:
    from seqclust.numeric.training_set import TrainingSet

Priors = str | Mapping[Any, float] | Sequence[float] | None


@dataclass(frozen=True)
class LabeledDataset:
    """A data set, with each item's index in the sorted `classes` as `codes`, or -1 if it has no label."""

    items: Dataset
    codes: np.ndarray
    classes: np.ndarray

    def build_training_set(self, table: Table, priors: Priors, seed: int, threads: int | None) -> "TrainingSet":
        """Return the training set of `table`, which has one row for each labelled item."""
        from seqclust.numeric.training_set import TrainingSet  # it loads Numba, which ordination may not need

        return TrainingSet(table, self.codes[self.rows], self.classes, self.resolve_priors(priors), seed, threads)

    def exclude_items(self, held_out: np.ndarray) -> "LabeledDataset":
        """Remove the labels of the items in the mask `held_out`, and any class that is left empty."""
        codes = np.where(held_out, -1, self.codes)
        is_class_present = np.bincount(codes + 1, minlength=len(self.classes) + 1)[1:] > 0
        return LabeledDataset(
            self.items, np.append(np.cumsum(is_class_present) - 1, -1)[codes], self.classes[is_class_present]
        )

    @cached_property
    def rows(self) -> np.ndarray:
        """The indices of the labelled items."""
        if len(self.classes) < 2:
            raise DataError(f"classifying needs at least two classes, not {len(self.classes)}")
        return np.flatnonzero(self.codes >= 0)

    def resolve_priors(self, priors: Priors) -> np.ndarray:
        """Return the prior probability of each class. None selects the class frequencies."""
        names = list(map(str, self.classes.tolist()))
        weights: Any = priors
        if priors is None:
            weights = np.bincount(self.codes[self.rows])
        elif isinstance(priors, str):
            require_choice("priors", priors, ["equal"])
            weights = np.ones(len(names))
        elif isinstance(priors, Mapping):
            by_name = {str(name): weight for name, weight in priors.items()}
            if by_name.keys() != set(names):
                raise UsageError(f"the priors must name each class once: {format_names(names, 12)}")
            weights = [by_name[name] for name in names]
        weights = np.array(weights, np.float64)
        if weights.shape != (len(names),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise UsageError(
                f"the priors must be {len(names)} non-negative weights, not all 0, for {format_names(names, 12)}"
            )
        return weights / weights.sum()

    def select_training_items(self) -> Any:
        """Return the labelled items."""
        return self.take(self.rows)

    def take(self, rows: np.ndarray) -> Any:
        """Return the items at `rows`, which are sorted and distinct."""
        items: Any = self.items
        return items if len(rows) == len(items) else items.take(rows)
