"""The layout of delimited text or of a worksheet, and the one call that tokenises it.

`detect_layout` inspects the first rows without consuming the input, so signature tests may call it. `read_cells` or
`iter_cell_chunks` then reads the input with pandas, which no other function of this module imports.
"""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np

from seqclust.errors import DataError, UsageError, reject_options, require_choice
from seqclust.io.streams.source import Source
from seqclust.io.tables.escaping import unescape_formula
from seqclust.io.tables.numbers import MISSING_SPELLINGS, parse_number
from seqclust.io.tables.xlsx import convert_sheet_to_tsv
from seqclust.model.config.inputs import TableConfig

Frame = Any  # a pandas.DataFrame

HEAD_ROW_COUNT = 50
_MIN_HEAD_LINE_COUNT = 12
_DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "space": " "}  # by precedence
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_EXCEL_DELIMITER_HINT = re.compile(r"sep=(.)\n")
_ONE_COLUMN_OR_TWO = re.compile(r"[^,;\t\n]*\n(?:-?\d+\n)*-?\d+,\d+\n(?:-?\d+(?:,\d+)?\n)*")
_FRACTION = re.compile(r"[-+\N{MINUS SIGN}]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    """How an input divides into cells, and its first rows.

    Attributes
    ----------
    stream : file object
        The unread text. A worksheet is converted to tab-separated text.
    delimiter : str
        The character between cells. A space stands for any run of whitespace.
    decimal_mark : {".", ","}
        The decimal mark of numbers.
    has_quoting : bool
        Whether a quote at the start of a cell quotes it. It is false if the first rows violate RFC 4180.
    rows : list of list of str
        Up to `HEAD_ROW_COUNT` rows that are not blank. Cells are stripped, and trailing empty cells are removed.
    row_numbers : list of int
        The number in the file of each of `rows`, from 1.
    cell_counts : list of int
        The length of each of `rows` with its trailing empty cells.
    is_padded : bool
        Whether a cell of the first rows starts with a space, which may then precede a quote too.
    """

    stream: IO[str]
    delimiter: str
    decimal_mark: str
    has_quoting: bool
    rows: list[list[str]]
    row_numbers: list[int]
    cell_counts: list[int]
    is_padded: bool

    def clean_cell(self, cell: str) -> str:
        """Return `cell` without padding, line breaks, no-break spaces and the formula escape of CSV."""
        return _clean_cell(cell, self.delimiter)

    def clean_cells(self, cells: list[str]) -> list[str]:
        """Apply `clean_cell` to each of `cells`, unless one scan of their text shows that none would change."""
        text = "\0".join(cells)
        if "\n" in text:
            self._reject_merged_rows(cells)
        if any(character in text for character in "\n\t\N{NO-BREAK SPACE}'"):
            return list(map(self.clean_cell, cells))
        return list(map(str.strip, cells)) if " " in text else cells

    def _reject_merged_rows(self, cells: list[str]) -> None:
        """Raise `DataError` if a cell holds whole rows, as it does between two quotes that were meant as text."""
        delimiter_count = len(self.rows[-1]) - 1
        for cell in cells:
            if self.delimiter != " " and any(
                0 < delimiter_count == line.count(self.delimiter) for line in cell.split("\n")[1:]
            ):
                raise DataError(f"the quote before {cell[:20]!r} is closed only in a later row: remove both")


def detect_layout(source: Source, options: TableConfig = TableConfig()) -> Layout:
    """Determine the delimiter and the decimal mark of `source`, where `options` does not set them."""
    if source.archive is None:
        reject_options("except to a workbook", sheet=options.sheet)
        source.extend_head(_MIN_HEAD_LINE_COUNT + options.skip_rows)
        head, stream, delimiter = source.head, source.stream, _parse_delimiter(options.delimiter)
    else:
        reject_options("to a workbook", delimiter=options.delimiter)
        head = convert_sheet_to_tsv(source.archive, options.sheet or source.sheet)
        stream, delimiter = io.StringIO(head), "\t"
    skipped_count = options.skip_rows
    if hint := _EXCEL_DELIMITER_HINT.match(head):
        delimiter, skipped_count = delimiter or hint[1], max(skipped_count, 1)
    lines = list(islice(io.StringIO(head), skipped_count, skipped_count + 20 * HEAD_ROW_COUNT))
    delimiter = delimiter or _detect_delimiter(list(islice(filter(str.strip, lines), HEAD_ROW_COUNT)))
    records, has_quoting = _split_lines(lines, delimiter)
    rows, row_numbers, cell_counts = [], [], []
    for row_number, record in enumerate(records, skipped_count + 1):
        row = [_clean_cell(cell, delimiter) for cell in record]
        while row and not row[-1]:
            row.pop()
        if row:
            rows.append(row)
            row_numbers.append(row_number)
            cell_counts.append(len(record))
            if len(rows) == HEAD_ROW_COUNT:
                break
    if not rows:
        raise DataError(f"there are no rows after the first {skipped_count}" if skipped_count else "the file is empty")
    if options.decimal is not None:
        require_choice("decimal mark", options.decimal, [*_DECIMAL_MARKS, *_DECIMAL_MARKS.values()])
        decimal_mark = _DECIMAL_MARKS.get(options.decimal, options.decimal)
    else:
        decimal_mark = _detect_decimal_mark(records, delimiter)
    is_padded = any(line.startswith(" ") or f"{delimiter} " in line for line in lines)
    return Layout(stream, delimiter, decimal_mark, has_quoting, rows, row_numbers, cell_counts, is_padded)


def _clean_cell(cell: str, delimiter: str) -> str:
    cell = cell.strip().replace("\n", " ").replace("\N{NO-BREAK SPACE}", " ")
    return unescape_formula(cell) if delimiter == "," else cell


def _parse_delimiter(name: str | None) -> str | None:
    delimiter = name and _DELIMITERS.get(name, "\t" if name == r"\t" else name)
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'):
        raise UsageError(f"delimiter must be one ASCII character or one of {', '.join(_DELIMITERS)}, not {name!r}")
    return delimiter


def _split_lines(lines: list[str], delimiter: str) -> tuple[list[list[str]], bool]:
    """Split the first lines of a file into records, and return whether their quotes follow RFC 4180."""
    if any('"' in line for line in lines):
        if delimiter == " ":
            padded_lines = [line.replace("\t", " ").strip(" \n") + "\n" for line in lines]
        else:
            padded_lines = [re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', line) for line in lines]
        records: list[list[str]] = []
        try:
            records.extend(csv.reader(padded_lines, delimiter=delimiter, skipinitialspace=True, strict=True))
            return records, True
        except csv.Error as error:
            if "end of data" in str(error) and len(records) >= HEAD_ROW_COUNT:  # the lines end inside a quoted cell
                return records, True
        has_quoting = False
    else:
        has_quoting = True
    if delimiter == " ":
        return [re.findall(r"[^ \t\n]+", line) for line in lines], has_quoting
    return [line.rstrip("\n").split(delimiter) for line in lines], has_quoting


def _detect_delimiter(lines: list[str]) -> str:
    """Return the first delimiter that splits at least half of `lines` into the same number of cells.

    Semicolons also divide taxonomies, so commas take precedence if they split more lines, or give more numbers.
    """
    if _ONE_COLUMN_OR_TWO.fullmatch("".join(line.rstrip("\n") + "\n" for line in lines)):
        raise DataError("the commas could mark decimals or columns: pass --delimiter tab or --delimiter comma")

    def compute_regular_fraction(delimiter: str) -> float:
        widths = Counter(map(len, records := _split_lines(lines, delimiter)[0]))
        return max((count / len(records) for width, count in widths.items() if width > 1), default=0)

    def score_delimiter(delimiter: str) -> tuple[float, int]:
        cells = (cell for record in _split_lines(lines, delimiter)[0] for cell in record)
        return compute_regular_fraction(delimiter), sum(parse_number(cell) is not None for cell in cells)

    for delimiter in _DELIMITERS.values():
        if compute_regular_fraction(delimiter) >= 0.5:
            return max(";,", key=score_delimiter) if delimiter == ";" else delimiter
    return next((delimiter for delimiter in _DELIMITERS.values() if delimiter in "".join(lines[-1:])), "\t")


def _detect_decimal_mark(records: list[list[str]], delimiter: str) -> str:
    """Return the mark that most fractions in `records` have, or without fractions the usual one for `delimiter`.

    A comma that could separate thousands in every cell does not count, so those cells are reported as invalid.
    """
    if delimiter != ";" and not any("," in "".join(record) for record in records[1:]):
        return "."
    fractions = [match for record in records for cell in record if (match := _FRACTION.fullmatch(cell.strip()))]
    if not fractions:
        return "," if delimiter == ";" else "."
    unambiguous_marks = {match[1] for match in fractions if not _THOUSANDS.fullmatch(match[0])}
    marks = Counter(match[1] for match in fractions if match[1] in unambiguous_marks)
    return "," if marks[","] > marks["."] else "."


def read_cells(
    layout: Layout,
    first_row: int = 0,
    text_columns: Collection[int] | None = None,
    only_columns: Collection[int] | None = None,
) -> Frame:
    """Read the input from ``layout.rows[first_row]`` to its end.

    Parameters
    ----------
    layout : Layout
        The layout, whose stream is consumed.
    first_row : int
        The index in ``layout.rows`` of the first row to read.
    text_columns : collection of int, optional
        The columns that stay text, by default all. Pass their cells to `Layout.clean_cells`.
    only_columns : collection of int, optional
        The columns to read, by default all. If it is set, a row with excess cells is not an error.

    Returns
    -------
    pandas.DataFrame
        Columns are numbered from 0, and the index holds the file's row numbers. Blank rows are omitted. A missing
        cell is "" in a text column and NaN in the others, which have the dtype object if a cell is not a number:
        `seqclust.io.tables.numbers.parse_numbers` converts those.
    """
    (frame,) = iter_cell_chunks(layout, first_row, text_columns, None, only_columns)
    return frame


def iter_cell_chunks(
    layout: Layout,
    first_row: int,
    text_columns: Collection[int] | None,
    chunk_row_count: int | None,
    only_columns: Collection[int] | None = None,
) -> Iterator[Frame]:
    """Yield the result of `read_cells` in chunks of at most `chunk_row_count` rows, or whole if that is None."""
    import pandas as pd

    columns = range(max(layout.cell_counts[max(first_row - 1, 0) :]))
    text_columns = set(columns if text_columns is None else text_columns)
    if only_columns is not None:  # pandas requires each selected column to have a cell
        columns = range(max(layout.cell_counts[first_row:]))
    first_row_number = layout.row_numbers[first_row]
    skipped_count = _skip_records(layout, first_row_number - 1)
    with _translate_parser_errors(skipped_count):
        result = pd.read_csv(
            layout.stream,
            sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
            decimal=layout.decimal_mark,
            quoting=csv.QUOTE_MINIMAL if layout.has_quoting else csv.QUOTE_NONE,
            header=None,
            names=columns,
            usecols=None if only_columns is None else [column for column in columns if column in only_columns],
            index_col=False,
            dtype=dict.fromkeys(text_columns, object),
            keep_default_na=False,
            na_values={column: MISSING_SPELLINGS for column in columns if column not in text_columns},
            skipinitialspace=layout.is_padded,  # this slows the tokeniser by a third
            skip_blank_lines=False,
            encoding_errors="surrogateescape",
            chunksize=chunk_row_count,
        )
    chunks = iter([result]) if chunk_row_count is None else result
    while True:
        with _translate_parser_errors(skipped_count):
            if (frame := next(chunks, None)) is None:
                return
        frame.index += first_row_number
        yield _drop_blank_rows(frame)


def _skip_records(layout: Layout, record_count: int) -> int:
    """Advance the stream past `record_count` records, each of which may span lines, and return `record_count`."""
    quoting: Any = csv.QUOTE_MINIMAL if layout.has_quoting else csv.QUOTE_NONE
    reader = csv.reader(layout.stream, delimiter=layout.delimiter, skipinitialspace=True, quoting=quoting)
    with _translate_parser_errors(0):
        return sum(1 for _ in islice(reader, record_count))


def _drop_blank_rows(frame: Frame) -> Frame:
    """Return `frame` without the rows in which every cell is missing or whitespace."""
    blank_rows = np.arange(len(frame))
    for column in sorted(frame.columns, key=frame.dtypes.map(lambda dtype: dtype.kind == "O").to_dict().get):
        cells = frame[column].to_numpy()[blank_rows]
        is_blank = cells != cells
        if cells.dtype.kind == "O":
            is_blank |= ~np.fromiter(map(bool, map(str.strip, map(str, cells.tolist()))), bool, len(cells))
        blank_rows = blank_rows[is_blank]
        if not len(blank_rows):
            return frame
    return frame.drop(frame.index[blank_rows])


@contextmanager
def _translate_parser_errors(skipped_row_count: int) -> Iterator[None]:
    """Raise the errors of the tokeniser as `DataError`, with the file's row numbers."""
    from pandas import option_context
    from pandas.errors import DtypeWarning, ParserError, ParserWarning

    try:
        # Arrow strings, which pandas would infer, cannot hold bytes that are not UTF-8.
        with warnings.catch_warnings(), option_context("mode.string_storage", "python"):
            warnings.simplefilter("ignore", DtypeWarning)
            warnings.simplefilter("error", ParserWarning)
            yield
    except (ParserError, ParserWarning, csv.Error, IndexError, OverflowError) as error:
        if match := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            row_number = skipped_row_count + int(match[2])
            raise DataError(f"row {row_number} has {match[3]} cells for {match[1]} columns") from None
        if match := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise DataError(f"row {skipped_row_count + int(match[1]) + 1} has a quote that is not closed") from None
        raise DataError(f"the table cannot be parsed: {str(error).strip()}") from None
