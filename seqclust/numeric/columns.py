"""Checks on the columns of a table."""

import numpy as np

from seqclust.errors import DataError
from seqclust.model.table import Table


def is_constant(values: np.ndarray) -> np.ndarray:
    """Return whether each column is constant. The first 16 rows are tested first, which excludes most columns."""
    constant = (values[:16] == values[0]).all(axis=0)
    constant[constant] = (values[:, constant] == values[0, constant]).all(axis=0)
    return constant


def require_non_negative(table: Table, method: str) -> None:
    if table.values.min() < 0:
        row, column = divmod(int((table.values < 0).argmax()), table.shape[1])
        raise DataError(f"{table.format_cell(row, column)} is negative, but {method} requires counts or abundances")
