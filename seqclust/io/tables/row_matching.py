"""Pair the rows of labels or constraints with the items that they describe."""

from collections.abc import Sequence

import numpy as np

from seqclust.errors import DataError
from seqclust.model.ids.matching import UNMATCHED, match_ids
from seqclust.model.ids.rules import get_source_index
from seqclust.runtime.log import format_names, logger


def is_row_numbering(ids: Sequence[str]) -> bool:
    """Test whether `ids` count the rows in order, from 0 or from 1."""
    return bool(ids) and ids[0] in ("0", "1") and all(name == str(row) for row, name in enumerate(ids, int(ids[0])))


def match_rows(item_ids: Sequence[str], row_ids: Sequence[str], rows_name: str) -> np.ndarray:
    """Find the row of each item: by id or pandas index, and by position only where one side has no ids.

    Parameters
    ----------
    item_ids, row_ids
        The ids of the items, and of the rows of labels or constraints.
    rows_name
        What the rows are, for messages.

    Returns
    -------
    numpy.ndarray
        A row index, or `UNMATCHED`, for each item.
    """
    item_index, row_index = get_source_index(item_ids), get_source_index(row_ids)
    is_same_length, is_row_index_pandas = len(item_ids) == len(row_ids), hasattr(row_index, "get_indexer")
    # The rows of an array have no ids that a pandas index could refer to.
    if is_same_length and (isinstance(row_index, range) or (isinstance(item_index, range) and is_row_index_pandas)):
        return np.arange(len(item_ids))
    rows = match_ids(item_ids, row_ids)
    if (rows == UNMATCHED).any() and is_row_index_pandas and hasattr(item_index, "get_indexer"):
        index_rows = match_ids(list(map(str, item_index)), list(map(str, row_index)))  # the ids came from a column
        rows = index_rows if (index_rows != UNMATCHED).sum() > (rows != UNMATCHED).sum() else rows
    if not is_same_length or (rows != UNMATCHED).all():
        return rows
    has_default_index = is_row_index_pandas and row_index.name is None and row_ids[0] == "0"
    are_items_numbered = is_row_numbering(item_ids)
    if is_row_numbering(row_ids) and (has_default_index or are_items_numbered):
        logger.info("the %s have row numbers and no ids, so they are taken in order", rows_name)
        return np.arange(len(item_ids))
    if are_items_numbered:  # two numberings overlap by coincidence
        raise DataError(describe_mismatch(item_ids, row_ids, rows, rows_name))
    return rows


def describe_mismatch(item_ids: Sequence[str], row_ids: Sequence[str], rows: np.ndarray, rows_name: str) -> str:
    """Return an error message that names unmatched ids of both sides, given the `rows` from `match_rows`."""
    missing_ids = [item_ids[item] for item in np.flatnonzero(rows == UNMATCHED).tolist()]
    extra_ids = [row_ids[row] for row in np.setdiff1d(np.arange(len(row_ids)), rows).tolist()]
    examples = format_names(extra_ids or row_ids, 3)
    return f"the {rows_name} have no row for {format_names(missing_ids)}; their ids are {examples}"
