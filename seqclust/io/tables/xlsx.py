"""Read and write workbooks. A string is always written as text, never as a formula."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import IO, Any
from weakref import WeakKeyDictionary

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.io.streams.extensions import require_extension
from seqclust.io.streams.output import open_output
from seqclust.io.streams.source import PathLike, translate_read_errors
from seqclust.io.tables.numbers import format_cell_value
from seqclust.model.ids.rules import replace_unprintable
from seqclust.runtime.log import format_names, logger
from seqclust.runtime.resources import require_memory

Columns = Sequence[tuple[str, Any]]  # a name, and an array or a list

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT_LENGTH = 1_048_575, 16_384, 32_767
_BYTES_PER_CELL = 300
_SHEET_NAME = re.compile(r"[^\[\]:*?/\\']{1,31}")
_TSV_BY_ARCHIVE: WeakKeyDictionary[IO[bytes], dict[str | None, str]] = WeakKeyDictionary()


def convert_sheet_to_tsv(archive: IO[bytes], sheet: str | None) -> str:
    """Return a worksheet as tab-separated text, from its row 1. The text is cached while `archive` exists."""
    text_by_sheet = _TSV_BY_ARCHIVE.setdefault(archive, {})
    if sheet not in text_by_sheet:
        csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n").writerows(
            iter_workbook_rows(archive, sheet)
        )
        text_by_sheet[sheet] = text.getvalue().replace("\r", " ")
    return text_by_sheet[sheet]


def iter_workbook_rows(archive: IO[bytes], sheet: str | None) -> Iterator[list[str]]:
    """Yield the rows of `sheet`, by default the visible sheet with the most cells, as text from row 1."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with translate_read_errors():
        archive.seek(0)
        book = CalamineWorkbook.from_filelike(archive)
        if sheet is not None and sheet not in book.sheet_names:
            raise UsageError(f"there is no sheet {sheet!r}: choose from {format_names(book.sheet_names)}")
        visible_names = [
            candidate.name for candidate in book.sheets_metadata if candidate.visible == SheetVisibleEnum.Visible
        ]
        names = [sheet] if sheet else visible_names
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        largest_sheet = max(sheets, key=lambda candidate: candidate.height * candidate.width)
        rows = largest_sheet.to_python()
    yield from [[]] * (largest_sheet.start or (0, 0))[0]
    if sum(candidate.height > 0 for candidate in sheets) > 1:
        logger.warning(
            "reading the sheet with the most cells, %s: FILE#SHEET or --sheet selects another", largest_sheet.name
        )
    for row in rows:
        yield list(map(format_cell_value, row))


def validate_sheet_size(row_count: int, column_count: int) -> None:
    """Raise an error if a table exceeds the limits of a worksheet or the available memory."""
    if row_count > _MAX_ROWS or column_count > _MAX_COLUMNS:
        raise DataError(f"a table of {row_count:,} by {column_count:,} does not fit in a sheet: write TSV")
    require_memory(
        _BYTES_PER_CELL * row_count * column_count, f"a sheet of {row_count * column_count:,} cells", "write TSV"
    )


def write_sheets(path: PathLike | None, sheets: Mapping[str, Columns]) -> None:
    """Write a workbook with a worksheet for each entry of `sheets`."""
    from xlsxwriter import Workbook

    require_extension(path, "xlsx")
    if not sheets or len(set(map(str.lower, sheets))) < len(sheets) or not all(map(_SHEET_NAME.fullmatch, sheets)):
        raise UsageError("sheets need different names of 1 to 31 characters, without []:*?/\\'")
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same result gives the same bytes
        bold = book.add_format({"bold": True})
        for name, columns in sheets.items():
            validate_sheet_size(len(columns[0][1]), len(columns))
            sheet = book.add_worksheet(name)
            sheet.set_row(0, None, bold)
            sheet.freeze_panes(1, 1)
            for column, (title, values) in enumerate(columns):
                for row, value in enumerate([title, *(values.tolist() if isinstance(values, np.ndarray) else values)]):
                    _write_cell(sheet, row, column, value)
            sheet.autofit()
    with open_output(path) as stream:
        stream.write(content.getbuffer())


def _write_cell(sheet: Any, row: int, column: int, value: object) -> None:
    if isinstance(value, int | float) and not math.isinf(value):
        if not math.isnan(value):
            sheet.write_number(row, column, value)
    elif len(text := replace_unprintable(str(value))) > _MAX_TEXT_LENGTH:
        raise DataError(f"the text {text[:20]!r}... is too long for a cell: write TSV")
    elif text.startswith("<r>"):  # XlsxWriter would pass this on as markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)
