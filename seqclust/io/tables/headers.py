"""Find the header of a table below any titles, and read the columns under it."""

import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.io.tables.columns import ID_COLUMN_PATTERN, LABEL_COLUMN_PATTERN, Column, RawTable, find_column
from seqclust.io.tables.layout import Layout, read_cells
from seqclust.io.tables.numbers import MISSING_TOKENS, format_cell_value, parse_number
from seqclust.model.config.inputs import TableConfig
from seqclust.runtime.log import format_names, logger

# The names that QIIME 2 allows for the id column of metadata, other than "id". Its comments start with "#".
_QIIME_ID_NAME = re.compile(r"#?(sample|feature)[ _-]?id|#OTU ?ID|sample_name", re.IGNORECASE)
_QIIME_DIRECTIVE = "#q2:"
_MAX_INSPECTED_COLUMNS = 50
_MAX_COLUMNS_FOR_CHANCE_PATTERN = 4  # so few numbers form a pattern by chance


def find_header(layout: Layout, options: TableConfig) -> tuple[list[str], int]:
    """Return the column names, or [] without a header, and the index in ``layout.rows`` of the first data row."""
    rows, start = layout.rows, 0
    if not options.skip_rows:
        start = next((index for index, row in enumerate(rows) if row[0] != "#"), 0)
        if start and len(rows[start - 1]) == len(rows[start]) + 1 and options.header is not False:  # numpy.savetxt
            return rows[start - 1][1:], start
        if start and len(rows[start - 1]) == len(rows[start]):  # a column named #
            start = 0
        start += _count_titles(rows[start:])
    first_row, *body = rows[start:]
    width = Counter(map(len, body[::-1] or [first_row])).most_common(1)[0][0]
    if not (_is_header(first_row, body, width) if options.header is None else options.header):
        return [], start
    if not body:
        raise DataError("there is a header but no rows")
    names = [" ".join(cell.split()) for cell in first_row]
    lacks_corner = len(names) == width - 1 and _has_row_names(body) and not ID_COLUMN_PATTERN.fullmatch(names[0])
    return ["", *names] if lacks_corner else names, start + 1  # R's write.table omits the corner cell


def count_directives(names: list[str], rows: list[list[str]]) -> int:
    """Return the number of QIIME 2 directives and comments at the start of the `rows` under the header `names`."""
    prefix = "#" if names and _QIIME_ID_NAME.fullmatch(names[0]) else _QIIME_DIRECTIVE
    is_directive = [
        row[0].startswith(_QIIME_DIRECTIVE)
        or (row[0].startswith(prefix) and not any(_is_number(row, index) for index in range(len(row))))
        for row in rows
    ]
    return is_directive.index(False) if False in is_directive else 0


def read_columns(layout: Layout, options: TableConfig, label: str | None = None) -> RawTable:
    """Read the columns of `layout` that are not empty. The id column and `label` keep their cells as text."""
    names, start = find_header(layout, options)
    has_header = bool(names)
    directives = layout.rows[start : start + count_directives(names, layout.rows[start:])]
    types = next((row for row in directives if row[0] == f"{_QIIME_DIRECTIVE}types"), [])
    body = layout.rows[(start := start + len(directives)) :]
    width = max(len(names), Counter(map(len, body[::-1])).most_common(1)[0][0])
    filled_indices = [index for index in range(width) if any(index < len(row) and row[index] for row in body)]
    names += [""] * (width - len(names))
    categorical_indices = {index for index, name in enumerate(types) if name.lower() == "categorical"}
    text_indices = categorical_indices | {
        index
        for index in filled_indices
        if any(_is_text(row, index) for row in (body if index == filled_indices[0] else body[:3]))
        or (has_header and (ID_COLUMN_PATTERN.fullmatch(names[index]) or LABEL_COLUMN_PATTERN.fullmatch(names[index])))
    }
    filled_names = [names[index] if has_header else f"V{rank}" for rank, index in enumerate(filled_indices, 1)]
    for name in (options.id_column, None if options.transpose else label):
        if name is not None:
            with suppress(UsageError):  # reported when roles are assigned
                text_indices.add(filled_indices[find_column(filled_names, name)])

    frame = read_cells(layout, start, text_indices)
    row_numbers = frame.index.to_numpy()
    columns: list[Column] = []
    empty_names: list[str] = []
    for index, series in frame.items():
        content = _convert_content(series.to_numpy(), index in text_indices, layout)
        if index >= width or index not in filled_indices[index : index + 1]:
            is_filled = np.array(content, bool) if isinstance(content, list) else content == content
            if not is_filled.any():
                empty_names += filter(None, names[index : index + 1])
                continue
            if index >= width:
                raise DataError(f"row {row_numbers[is_filled.argmax()]} has {index + 1} cells for {width} columns")
        name = names[index] if has_header else f"V{len(columns) + 1}"
        columns.append(Column(name, content, layout.decimal_mark, index in categorical_indices))
    if empty_names:
        logger.warning("omitting the empty column %s", format_names(empty_names))
    if not columns or not len(frame):
        raise DataError("every value of the table is missing")
    return RawTable(columns, has_header, row_numbers=row_numbers)


def _convert_content(cells: np.ndarray, is_text: bool, layout: Layout) -> np.ndarray | list[str]:
    """Return a column of the tokeniser as numbers, or as text if any cell is not a number."""
    if cells.dtype.kind in "fiu":
        return cells
    if is_text:
        return layout.clean_cells(cells.tolist())
    return layout.clean_cells(
        [
            ""
            if cell != cell
            else cell
            if isinstance(cell, str)
            else format_cell_value(cell).replace(".", layout.decimal_mark)
            for cell in cells.tolist()
        ]
    )


def _is_number(row: list[str], index: int) -> bool:
    return index < len(row) and parse_number(row[index]) is not None


def _is_text(row: list[str], index: int) -> bool:
    return index < len(row) and row[index].lower() not in MISSING_TOKENS and not _is_number(row, index)


def _has_number(row: list[str]) -> bool:
    return any(parse_number(cell) is not None for cell in row)


def _count_filled_cells(row: list[str]) -> int:
    return len(row) - row.count("")


def _count_titles(rows: list[list[str]]) -> int:
    """Count the leading `rows` that have fewer cells than the table or than the header below them."""
    modal_width = Counter(map(_count_filled_cells, rows[::-1])).most_common(1)[0][0]
    for index, (row, next_row) in enumerate(pairwise(rows)):
        filled_count = _count_filled_cells(row)
        if not _has_number(next_row) and _has_number(rows[-1]):  # next_row may be the header
            is_title = (
                len(row) != len(next_row)
                or filled_count < _count_filled_cells(next_row) - 1
                or len(row) == 1 < modal_width
            )
            is_title &= not len(row) == filled_count == modal_width  # a header, above a row of units
        else:
            is_title = filled_count < min(modal_width - 1, max(2, modal_width // 2)) or (
                modal_width > 1 == len(row) < len(next_row) - 1
            )
        if not is_title or (_is_number(row, len(row) - 1) and 2 * filled_count > modal_width):
            return index
    return 0


def _is_header(first_row: list[str], body: list[list[str]], width: int) -> bool:
    """Return whether `first_row` names the columns. Raise `DataError` if its numbers may be names or values."""
    if not body:
        return not _has_number(first_row)
    indices = range(min(width, _MAX_INSPECTED_COLUMNS))
    numeric_indices = [index for index in indices if 2 * sum(_is_number(row, index) for row in body) > len(body)]
    if not numeric_indices:  # the name of a column is not among its categories
        return not any(cell and cell == other for row in body for cell, other in zip(first_row, row, strict=False))
    names = [first_row[index] for index in numeric_indices if _is_text(first_row, index)]
    if 2 * len(names) >= len(numeric_indices) or any(name[0].isalpha() for name in names):
        return True
    first_index = next(index for index in indices if any(index < len(row) and row[index] for row in body))
    if len(first_row) == width - 1 or any(map(ID_COLUMN_PATTERN.fullmatch, first_row[first_index : first_index + 1])):
        return True
    if len(body) > 3 and (first_index not in numeric_indices or len(numeric_indices) > _MAX_COLUMNS_FOR_CHANCE_PATTERN):
        body_patterns = (_detect_patterns(row, numeric_indices) for row in body)
        if _detect_patterns(first_row, numeric_indices).difference(*body_patterns):
            raise DataError("the first row could be column names or measurements: say which (--header, --no-header)")
    return False


def _detect_patterns(row: list[str], numeric_indices: list[int]) -> set[str]:
    """Return the properties of `row` that are typical of years, times, wavelengths and sample numbers."""
    values = [parse_number(row[index]) or 0.0 for index in numeric_indices if index < len(row)]
    steps = {round(second - first, 6) for first, second in pairwise(values)}
    is_increasing, is_integral = all(step > 0 for step in steps), all(value.is_integer() for value in values)
    patterns = {"increasing integers": len(values) > 2 and is_increasing and is_integral}
    if len(values) > _MAX_COLUMNS_FOR_CHANCE_PATTERN and any(steps):
        patterns |= {"increasing": is_increasing, "integers": is_integral, "equal steps": len(steps) == 1}
    return {name for name, is_present in patterns.items() if is_present}


def _has_row_names(rows: list[list[str]]) -> bool:
    """Return whether the first cells could be row names. If not, a short header lacks its last name."""
    first_cells = [row[0] for row in rows]
    return len(set(first_cells)) == len(first_cells) and all(
        cell.isdecimal() or parse_number(cell) is None for cell in first_cells
    )
