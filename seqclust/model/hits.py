"""The result of a search."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from seqclust.model.choices import QUERY_ID_COLUMNS, TARGET_ID_COLUMNS, TITLE_COLUMNS


@dataclass(frozen=True, repr=False, eq=False)
class SearchHits:
    """A table of alignments, ordered by query and then by E-value. ``hits["evalue"]`` returns a column.

    Attributes
    ----------
    columns : tuple of str
        BLAST's names of the columns.
    query_ids, target_ids : tuple of str
        The ids of all queries and of all targets.
    queries, targets : numpy.ndarray
        For each row, the input indices of its query and its target.
    alignments : numpy.ndarray
        For each row, its index in the arrays of `alignment_columns`. Duplicate sequences share an alignment.
    alignment_columns : mapping of str to numpy.ndarray
        The columns other than ids and titles, with one value for each distinct alignment.
    target_headers : tuple of str
        The FASTA headers of the targets, if a title column was requested.
    """

    columns: tuple[str, ...]
    query_ids: tuple[str, ...]
    target_ids: tuple[str, ...]
    queries: np.ndarray
    targets: np.ndarray
    alignments: np.ndarray
    alignment_columns: Mapping[str, np.ndarray]
    target_headers: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.alignments)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.get_column(column, slice(None))

    def get_column(self, name: str, rows: slice) -> np.ndarray:
        """Return part of a column.

        Parameters
        ----------
        name : str
            One of `columns`.
        rows : slice
            The rows to return.

        Returns
        -------
        numpy.ndarray
            The values of those rows.
        """
        for names, texts, items in (
            (QUERY_ID_COLUMNS, self.query_ids, self.queries),
            (TARGET_ID_COLUMNS, self.target_ids, self.targets),
            (TITLE_COLUMNS, self.target_headers, self.targets),
        ):
            if name in names:
                return np.array([texts[item] for item in items[rows].tolist()], object)
        return self.alignment_columns[name][self.alignments[rows]]

    def to_dict(self) -> dict[str, np.ndarray]:
        """Convert the table to a dictionary that ``pandas.DataFrame`` accepts.

        Returns
        -------
        dict of str to numpy.ndarray
            The columns by name.
        """
        return {name: self[name] for name in self.columns}

    def __repr__(self) -> str:
        return f"SearchHits({len(self):,} alignments of {len(self.query_ids):,} queries)"
