"""Classify each column of a table as ids, text or a numeric feature, and reject those that are ambiguous."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from seqclust.errors import DataError
from seqclust.io.tables.columns import ID_COLUMN_PATTERN, LABEL_COLUMN_PATTERN, Column, RawTable, format_column_argument
from seqclust.io.tables.numbers import MISSING_TOKENS
from seqclust.runtime.log import format_names, logger

# Integers under these names usually identify or date an item, but may be measurements.
_CODE_COLUMN_PATTERN = re.compile(
    r"(.*[ _.-])?(year|yr|month|date|code|barcode|zip|taxid|pmid)|.*[ _.](no\.?|nr\.?|#)|.*\w#"
    r"|(cat(alog(ue)?)?|museum|voucher|accession|collection|field|lot|serial|record|tag|plot|id)[ _.]?(no|num|number)"
    r"|(mlst[ _.]?)?(st|cc)|(.*[ _.-])?(mlst|sero(type|var|group)|(ribo|spoligo)type|(sequence|phage)[ _.]?type)"
    r"|clonal[ _.]?complex"
    r"|(batch|block|plate|well|lane|run|rep|replicate|cage|tank)([ _.]?(no|num|number))?",
    re.IGNORECASE,
)
# Under these names, only the sequence 1, 2, 3, ... is ambiguous.
_UNIT_COLUMN_PATTERN = re.compile(
    r"x|v1|n|num|number|case|record|entry|unit|individual|ind|animal|mouse|rat|fish|bird|plant|tree|person"
    r"|participant|isolate|strain|clone|line|variety|genotype|population|cell",
    re.IGNORECASE,
)
_COUNTER_COLUMN_PATTERN = re.compile(r"obs|observation|\.\.\.1", re.IGNORECASE)  # any other id name takes precedence
_ANNOTATION_COLUMN_PATTERN = re.compile(r"notes?|comments?|remarks?|description|chr|chrom|chromosome", re.IGNORECASE)
_LINEAGE = re.compile(r"([a-z]|D_\d+)__.*|Unassigned(;.*)?")
_FORMATTED_NUMBER = re.compile(
    r"[$€£<>≤≥~]\s*-?\d[\d.,]*|-?\d[\d.,]*(\s*[%$€£]|\s+[a-zµ°]{1,3})|-?\d{1,3}([\s',.]\d{3})+([.,]\d+)?|-?\d*[.,]\d+"
)
_NUMERIC_START = re.compile(r"\0[-+\N{MINUS SIGN}.,$€£<>≤≥~\d]")
_BOOLEANS = {spell(str(value)): float(value) for value in (False, True) for spell in (str, str.upper, str.lower)}
_MIN_ROWS_FOR_NUMBERING = 5


@dataclass(frozen=True)
class Roles:
    """The columns that are features and those that stay text, by their index in the table."""

    features: dict[int, Column]
    text: dict[int, Column]


def find_id_column(table: RawTable, excluded_indices: Collection[int]) -> int | None:
    """Return the index of the column of ids, or None.

    It is the column named ``id``, or else the first with distinct cells among those that are named like an id, or
    else among those that hold text.
    """
    named_indices, text_indices = [], []
    for index, column in enumerate(table.columns):
        if index in excluded_indices:
            continue
        if column.name.lower() == "id" and not table.has_types:
            return index
        if _has_id_name(table, index):
            named_indices.append(index)
        elif isinstance(column.content, list) and column.content[0] != "1:":  # Clustal numbers its rows so
            text_indices.append(index)
    named_indices.sort(key=lambda index: bool(_COUNTER_COLUMN_PATTERN.fullmatch(table.columns[index].name)))
    for index in named_indices + text_indices:
        column = table.columns[index]
        if not column.name and index == 0:
            return index
        if _has_distinct_cells(column) and (index in named_indices or is_text_column(column, allow_integers=True)):
            return index
    return None


def assign_roles(
    table: RawTable,
    use: Sequence[int],
    ignore: Collection[int],
    text_indices: Collection[int],
    categorical: bool,
    has_explicit_ids: bool = False,
) -> Roles:
    """Classify the columns of `table` other than `ignore`.

    Parameters
    ----------
    table : RawTable
        The table.
    use : sequence of int
        The features, if the caller selects them.
    ignore : collection of int
        The columns to omit, the id column included.
    text_indices : collection of int
        The columns that are text whatever their cells are.
    categorical : bool
        Whether the table holds constraints, in which a text column is a variable too.
    has_explicit_ids : bool
        Whether the caller selected the id column, so that no error suggests another.
    """
    features, text, ambiguous_indices = {}, {}, []
    used_indices = set(use)
    for index, column in enumerate(table.columns):
        is_used = index in used_indices
        if index in text_indices:
            text[index] = column
        elif index in ignore or (use and categorical and not is_used):
            continue
        elif is_used and not categorical:
            features[index] = column
        elif column.is_categorical or is_text_column(column, categorical or _allows_integers(table, index)):
            text[index] = column
        elif is_used or table.has_types:
            features[index] = column
        elif _has_id_name(table, index) or (
            _has_label_name(column) and (categorical or use or column.find_text_rows())
        ):
            text[index] = column
        elif not use:
            features[index] = column
            if not categorical and _is_ambiguous(table, index):
                ambiguous_indices.append(index)
    if use:
        features = {index: features[index] for index in use if index in features}
    elif not features and not categorical and not table.has_types:  # presence and absence, as R and Excel write it
        for index, column in list(text.items()):
            if index not in text_indices and set(column.cells) <= _BOOLEANS.keys():
                features[index] = Column(column.name, np.array([_BOOLEANS[cell] for cell in text.pop(index).cells]))
    elif not categorical and not table.has_types:
        _reject_ambiguous_columns(table, ambiguous_indices, features, has_explicit_ids)
    return Roles(features, text)


def is_text_column(column: Column, allow_integers: bool) -> bool:
    """Return whether `column` holds text, rather than numbers with invalid cells.

    With `allow_integers`, fewer than half of the cells may be integers, as among the names of strains.
    """
    if not isinstance(column.content, list):
        return False
    cells = column.content
    if not _NUMERIC_START.search("\0" + "\0".join(cells)):
        return any(cell.lower() not in MISSING_TOKENS for cell in cells)
    text_rows = column.find_text_rows()
    numbers = column.numbers[np.isfinite(column.numbers)]
    if len(numbers) and not (allow_integers and _are_integers(numbers)):
        return bool(text_rows and _ANNOTATION_COLUMN_PATTERN.fullmatch(column.name))
    formatted_count = sum(_FORMATTED_NUMBER.fullmatch(cells[row]) is not None for row in text_rows)
    return 2 * (len(numbers) + formatted_count) < len(numbers) + len(text_rows)


def _has_distinct_cells(column: Column) -> bool:
    return len(cells := set(column.cells)) == len(column.cells) and "" not in cells


def _are_integers(numbers: np.ndarray) -> bool:
    return not (numbers > np.floor(numbers)).any()


def _allows_integers(table: RawTable, index: int) -> bool:
    return index == 0 or table.has_types or bool(_ANNOTATION_COLUMN_PATTERN.fullmatch(table.columns[index].name))


def _has_id_name(table: RawTable, index: int) -> bool:
    """Return whether the header names this column as ids. Fractions contradict that, except in the first column."""
    column = table.columns[index]
    if table.has_types or not ID_COLUMN_PATTERN.fullmatch(column.name):
        return False
    return index == 0 or (bool(column.name) and _are_integers(column.numbers))


def _has_label_name(column: Column) -> bool:
    return bool(LABEL_COLUMN_PATTERN.fullmatch(column.name)) and _are_integers(column.numbers)


def _is_ambiguous(table: RawTable, index: int) -> bool:
    """Return whether the name of a numeric column suggests that it holds codes rather than measurements."""
    column = table.columns[index]
    if column.name in ("CC", "ST") and {"AA", "AC"} <= set(table.names):  # counts of 2-mers
        return False
    if _has_label_name(column) or (_CODE_COLUMN_PATTERN.fullmatch(column.name) and _are_integers(column.numbers)):
        return True
    if index > 0 or len(table.columns) == 1 or not _is_row_numbering(column.numbers):
        return False
    if _UNIT_COLUMN_PATTERN.fullmatch(column.name) and (table.has_header or len(table) != len(table.columns)):
        return True
    logger.warning("column %s counts the rows, and is measured: if it holds ids, pass --id-column 1", column.name)
    return False


def _is_row_numbering(numbers: np.ndarray) -> bool:
    """Return whether `numbers` are consecutive integers from 0 or 1, in any order."""
    if len(numbers) < _MIN_ROWS_FOR_NUMBERING or numbers.min() not in (0, 1):
        return False
    return bool((np.diff(np.sort(numbers)) == 1).all())


def _reject_ambiguous_columns(
    table: RawTable, indices: list[int], features: dict[int, Column], has_explicit_ids: bool
) -> None:
    """Raise `DataError` for the columns at `indices`, and for the numeric metadata that QIIME 2 appends to its taxa."""
    names = table.names
    id_indices = [index for index in indices if not has_explicit_ids and _has_distinct_cells(features[index])]
    other_indices = [index for index in features if not _LINEAGE.fullmatch(names[index])]
    if len(features) - len(other_indices) > 1:
        indices = other_indices
    if indices:
        id_advice = f" or --id-column {format_column_argument(names, id_indices[:1])}" if id_indices else ""
        raise DataError(
            f"column {format_names([names[index] for index in indices], 12)} could hold measurements, or ids, labels "
            f"or other metadata: pass --ignore {format_column_argument(names, indices)}{id_advice}, or name the "
            "measurements with --use"
        )
