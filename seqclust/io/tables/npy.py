"""NumPy's .npy arrays, such as embeddings, as tables."""

import numpy as np

from seqclust.errors import DataError
from seqclust.io.streams.source import Source, translate_read_errors
from seqclust.io.tables.reading import as_table
from seqclust.model.config.inputs import InputConfig
from seqclust.model.table import Table


def is_npy(source: Source) -> bool:
    """Return whether `source` starts with the magic string of the .npy format."""
    return source.has_magic(np.lib.format.MAGIC_PREFIX)


def read_npy(source: Source, config: InputConfig, label: str | None) -> Table:
    """Read a two-dimensional array of numbers, whose rows are items numbered from 0. Pickles are never loaded."""
    if source.archive is None or not is_npy(source):
        raise DataError("this is not a NumPy .npy file")
    with translate_read_errors():
        array = np.load(source.archive, allow_pickle=False)
    if array.ndim != 2 or array.dtype.kind not in "fiub":
        raise DataError(f"a table needs numbers in 2 dimensions, not the dtype {array.dtype} and shape {array.shape}")
    return as_table(array, config.table, label)
