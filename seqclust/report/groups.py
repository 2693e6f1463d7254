"""Clusters or reference labels as coloured groups, and their contingency table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqclust.io.tables.labels import LabelsLike, resolve_labels
from seqclust.model.clustering import NOISE, Clustering, get_cluster_names

# Six of Okabe and Ito's colours, then four of Paul Tol's. Both palettes are colour-blind safe.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255", "#117733")
GRAY = "#a0a6ad"
# Low dissimilarities are dark. The lightness increases evenly, so the scale also works in greyscale.
HEATMAP_COLORS = ("#0b1f4d", "#1b5a9e", "#3f9bc0", "#a5d8cf", "#fbfbee")


@dataclass(frozen=True, eq=False)
class Groups:
    """The group `names` by descending size, and each item's index in them as `codes`, or -1 if it has no group."""

    names: tuple[str, ...]
    codes: np.ndarray

    @classmethod
    def from_labels(cls, ids: Sequence[str], labels: "LabelsLike | Groups") -> "Groups":
        """Build the groups from a clustering or from labels in any form. With None, no item has a group."""
        if isinstance(labels, Groups):
            return labels
        if labels is None:
            return cls((), np.full(len(ids), NOISE))
        if isinstance(labels, Clustering) and labels.ids == ids:
            return cls(tuple(map(str, get_cluster_names(labels).tolist())), labels.labels)
        label_names = (str(NOISE if label is None else label) for label in resolve_labels(ids, labels))
        return cls.from_names([None if name == str(NOISE) else name for name in label_names])

    @classmethod
    def from_names(cls, item_names: Sequence[str | None]) -> "Groups":
        """Build the groups from the name of each item's group, or None."""
        sizes = Counter(name for name in item_names if name is not None)
        names = sorted(sizes, key=lambda name: (-sizes[name], name.isdecimal() and len(name), name))  # 9 before 10
        code_by_name: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        return cls(tuple(names), np.array([code_by_name.get(name, NOISE) for name in item_names]))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes != NOISE], minlength=len(self.names))

    @property
    def colors(self) -> list[str]:
        """The colour of each group, followed by that of the code -1. If colours must repeat, singletons are grey."""
        colors_repeat = len(self.names) > len(PALETTE)
        sizes = enumerate(self.sizes.tolist())
        return [*(GRAY if colors_repeat and size == 1 else PALETTE[code % len(PALETTE)] for code, size in sizes), GRAY]


class CrossTable(NamedTuple):
    """A contingency table, with the names of its `rows` and `columns`."""

    rows: list[str]
    columns: list[str]
    counts: np.ndarray


def build_cross_table(rows: Groups, columns: Groups, max_groups: int, *, same_order: bool = False) -> CrossTable:
    """Count the items in the `max_groups` largest row groups and in the column groups that overlap them most.

    The remaining groups are summed as "(others)". With `same_order`, both groupings name the same classes, and the
    columns are in the order of the rows.
    """
    in_both = (rows.codes != NOISE) & (columns.codes != NOISE)
    row_codes, column_codes = rows.codes[in_both], columns.codes[in_both]
    top_rows = _sort_by_descending_size(np.bincount(row_codes, minlength=1))[:max_groups]
    overlaps = np.array([np.bincount(column_codes[row_codes == row], minlength=len(columns.names)) for row in top_rows])
    dominant_columns = top_rows if same_order or not top_rows else overlaps.argmax(axis=1).tolist()
    top_columns = list(
        dict.fromkeys([*dominant_columns, *_sort_by_descending_size(np.bincount(column_codes, minlength=1))])
    )[:max_groups]
    counts = np.zeros((len(top_rows) + 1, len(top_columns) + 1), np.int64)
    np.add.at(
        counts,
        (_map_to_table_indices(top_rows, rows)[row_codes], _map_to_table_indices(top_columns, columns)[column_codes]),
        1,
    )
    row_names, column_names = [rows.names[code] for code in top_rows], [columns.names[code] for code in top_columns]
    if counts[-1].any():
        row_names.append("(others)")
    if counts[:, -1].any():
        column_names.append("(others)")
    return CrossTable(row_names, column_names, counts[: len(row_names), : len(column_names)])


def _sort_by_descending_size(sizes: np.ndarray) -> list[int]:
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()


def _map_to_table_indices(displayed_codes: list[int], groups: Groups) -> np.ndarray:
    indices = np.full(len(groups.names), len(displayed_codes))
    indices[displayed_codes] = np.arange(len(displayed_codes))
    return indices
