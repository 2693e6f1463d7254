"""Delimited text or a workbook that has the signature of no specific format."""

import re

import numpy as np

from seqclust.errors import DataError
from seqclust.io.matrices.similarities import build_matrix_from_square
from seqclust.io.matrices.square import find_matrix_header, read_square_matrix
from seqclust.io.streams.source import Source
from seqclust.io.tables.building import NO_NUMERIC_COLUMNS_MESSAGE
from seqclust.io.tables.layout import detect_layout
from seqclust.io.tables.reading import parse_table
from seqclust.model.config.inputs import InputConfig
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.table import Table
from seqclust.runtime.log import logger


def is_table(source: Source) -> bool:
    """Return whether `source` is a workbook, or text with a delimiter or a digit."""
    return source.is_workbook or bool(re.search(r"[\t,; \d]", source.head))


def read_table_or_matrix(source: Source, config: InputConfig, label: str | None) -> DissimilarityMatrix | Table:
    """Read a table, or a matrix if the rows and columns have the same names and ``input_format`` is not set."""
    layout = detect_layout(source, config.table)
    if config.input_format is not None:
        return parse_table(layout, label, config.table)
    if (header_row := find_matrix_header(layout)) is not None:
        return read_square_matrix(layout, header_row, config.similarity)
    table = parse_table(layout, label, config.table)
    if not table.shape[1]:
        raise DataError(NO_NUMERIC_COLUMNS_MESSAGE)
    _reject_pair_list(table)
    if len(table) == table.shape[1] > 1 and set(table.ids) == set(table.columns):
        raise DataError("this is a matrix, but its rows and columns are in different orders")
    if is_dissimilarity_like(table.values) or _is_similarity_like(table.values):
        logger.warning("this table is square and symmetric, so it is read as a matrix")
        is_numbered = table.ids == tuple(map(str, range(1, len(table) + 1)))
        ids = table.columns if is_numbered and table.has_column_names else table.ids
        return build_matrix_from_square(table.values.copy(), ids, config.similarity)
    return table


def _reject_pair_list(table: Table) -> None:
    """Raise `DataError` if the rows are distinct pairs from one set, which the first rows of the file did not show."""
    if not table.is_numbered or len(table.text) < 2:
        return
    first, second = list(table.text.values())[:2]
    names = sorted([set(first), set(second)], key=len)
    if 2 * len(names[0] & names[1]) > len(names[0]) > 1 and 2 * len(set(zip(first, second, strict=True))) > len(table):
        raise DataError(
            "each row could be an item or a pair of items: pass --input-format table, or --input-format pairs with "
            "--use COLUMN and, for similarities, --similarity"
        )


def is_dissimilarity_like(values: np.ndarray) -> bool:
    return values.shape == (len(values), len(values)) and not values.diagonal().any() and np.allclose(values, values.T)


def _is_similarity_like(values: np.ndarray) -> bool:
    """Return whether `values` is symmetric, has its row maxima on the diagonal, and has over two distinct values."""
    if not values.shape[0] == values.shape[1] > 2 or not np.allclose(values, values.T):
        return False
    return bool((values.diagonal() == values.max(axis=1)).all()) and len(np.unique(values)) > 2
