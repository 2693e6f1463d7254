"""Square matrices as delimited text, with the ids in the first row and column."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from seqclust.errors import DataError
from seqclust.io.matrices.similarities import build_matrix_from_square
from seqclust.io.tables.layout import Layout, iter_cell_chunks
from seqclust.io.tables.numbers import format_numbers, parse_number, parse_numbers
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.runtime.resources import require_memory

_MAX_HEADER_SEARCH_ROWS = 12
_CELLS_PER_CHUNK = 1 << 22
_TRIANGLE_ADVICE = "; give the whole matrix, or the lower triangle as PHYLIP"
_R_NAME_MANGLING = re.compile(r"^\s*x(?=\d)|\W")


def iter_matrix_tsv_lines(matrix: DissimilarityMatrix) -> Iterator[str]:
    """Yield the header and the rows. The corner cell is empty, as scikit-bio and QIIME 2 require."""
    yield "\t".join(["", *matrix.ids])
    for name, row in zip(matrix.ids, matrix.iter_rows(), strict=True):
        yield name + "\t" + format_numbers(row, "\t")


def find_matrix_header(layout: Layout) -> int | None:
    """Return the index in ``layout.rows`` of the row that lists the names of the rows below it, or None."""
    rows = layout.rows[:_MAX_HEADER_SEARCH_ROWS]
    for index, (header, next_row) in enumerate(pairwise(rows)):
        names = list(map(_normalize_name, _get_column_names(header, next_row)[:_MAX_HEADER_SEARCH_ROWS]))
        row_names = [_normalize_name(row[0]) for row in rows[index + 1 :]]
        if len(next_row) > 1 and parse_number(next_row[1]) is not None:
            # Rows of small integers can match by chance, so numeric names need R's header, which lacks the corner.
            is_data = all(parse_number(cell) is not None for cell in header)
            is_unambiguous = not is_data or len(next_row) > len(set(header)) == len(header) > 2
            if is_unambiguous and names[: len(row_names)] == row_names[: len(names)] != []:
                return index
            if len(header) >= len(next_row) - 1 > 1 or is_data:
                break
    _reject_lower_triangle(rows)
    return None


def _reject_lower_triangle(rows: list[list[str]]) -> None:
    """Raise `DataError` for a lower triangle without its diagonal, which would be read as a table with titles."""
    triangle_rows = rows[-len(rows[-1]) :] if rows else []
    is_triangular = len(triangle_rows) > 2 and list(map(len, triangle_rows)) == list(range(1, len(triangle_rows) + 1))
    if is_triangular and all(parse_number(cell) is not None for row in triangle_rows for cell in row[1:]):
        cell = f"row {triangle_rows[0][0]}, column {triangle_rows[0][0]}"
        raise DataError(f"{cell}: the value is missing{_TRIANGLE_ADVICE}")


def _normalize_name(name: str) -> str:
    """Return `name` without its letter case and without the changes of R's ``make.names``, such as 1-a to X1.a."""
    return _R_NAME_MANGLING.sub("", name.casefold()) or name


def _get_column_names(header: list[str], first_row: list[str]) -> list[str]:
    return header[1:] if len(header) >= len(first_row) else header[:]  # R omits the corner cell


def read_square_matrix(layout: Layout, header_row: int, similarity: bool) -> DissimilarityMatrix:
    """Read the matrix whose column names are in ``layout.rows[header_row]``."""
    ids = _get_column_names(*layout.rows[header_row : header_row + 2])
    column_names, item_count = set(ids), len(ids)
    require_memory(6 * item_count**2, f"reading a matrix of {item_count:,} items as text", "use the .npz format")
    square, row_count = np.empty((item_count, item_count), np.float32), 0
    for frame in iter_cell_chunks(layout, header_row + 1, [0], max(1, _CELLS_PER_CHUNK // item_count)):
        for index, name in enumerate(layout.clean_cells(frame.pop(0).tolist()), row_count):
            if index == item_count:
                raise DataError(f"the matrix has {item_count:,} columns, so the row {name!r} is one too many")
            if name != ids[index] and (_normalize_name(name) != _normalize_name(ids[index]) or name in column_names):
                raise DataError(
                    f"row {index + 1} of the matrix is {name!r}, which is not the name of column {index + 1}"
                )
            ids[index] = name
        cells = frame.to_numpy()
        values = parse_numbers(cells.ravel(), layout.decimal_mark).reshape(cells.shape)
        _validate_cells(cells, values, ids, row_count)
        with np.errstate(over="ignore"):
            square[row_count : row_count + len(values)] = values[:, :item_count]
        row_count += len(values)
    if row_count < item_count:
        raise DataError(f"the matrix is incomplete: there is no row {ids[row_count]}")
    return build_matrix_from_square(square, ids, similarity)


def _validate_cells(cells: np.ndarray, values: np.ndarray, ids: list[str], first_row: int) -> None:
    """Raise `DataError` for the first row of a chunk that does not have exactly one number for each of `ids`."""
    if values.shape[1] == len(ids) and not np.isnan(values).any():
        return
    for index, (row_cells, row_values) in enumerate(zip(cells, values, strict=True), first_row):
        is_filled = [cell == cell and bool(str(cell).strip()) for cell in row_cells]
        cell_count = len(np.trim_zeros(np.array(is_filled), "b"))
        if cell_count != len(ids):
            advice = _TRIANGLE_ADVICE if cell_count == index + 1 else ""
            raise DataError(f"row {ids[index]} has {cell_count:,} values for {len(ids):,} columns{advice}")
        for column in np.flatnonzero(np.isnan(row_values[:cell_count]))[:1]:
            problem = f"{row_cells[column]!r} is not a number" if is_filled[column] else "the value is missing"
            raise DataError(f"row {ids[index]}, column {ids[column]}: {problem}")
