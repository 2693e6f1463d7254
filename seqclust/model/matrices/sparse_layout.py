"""The arrays in which a sparse matrix stores its rows."""

from typing import NamedTuple

import numpy as np


class SparseRows(NamedTuple):
    """A row for each unique index: itself at 0 and the related indices, ascending. Others are at `fill_value`.

    An entry is an int64 with the column in its upper half and the bits of the float32 value in its lower.
    """

    starts: np.ndarray
    entries: np.ndarray
    fill_value: np.float32
