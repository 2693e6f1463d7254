"""Build a `Table` from raw columns: select rows, assign roles, validate cells, transpose and handle missing values."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from seqclust.errors import DataError, UsageError, require_choice
from seqclust.io.tables.columns import (
    ID_COLUMN_PATTERN,
    Column,
    RawTable,
    find_column,
    find_columns,
    format_column_argument,
    is_valid_argument,
    split_names,
)
from seqclust.io.tables.numbers import MISSING_TOKENS, parse_number
from seqclust.io.tables.roles import Roles, assign_roles, find_id_column
from seqclust.io.tables.summaries import NameColumn, find_summary_rows, has_total_column
from seqclust.model.config.inputs import TableConfig
from seqclust.model.ids.matching import UNMATCHED, match_ids
from seqclust.model.ids.rules import annotate_ids
from seqclust.model.table import Table
from seqclust.runtime.log import format_count, format_names, logger

NO_NUMERIC_COLUMNS_MESSAGE = "neither sequences, a matrix, nor a table with a column of numbers"
_MISSING_POLICIES = ("error", "drop", "mean")
_COUNT_COLUMN_PATTERN = re.compile(r"counts?|abundance|reads|value", re.IGNORECASE)
_ROWS_PER_BLOCK = 4096
_RowDescriber = Callable[[Sequence[int]], tuple[str, str]]


def build_table(
    raw: RawTable, options: TableConfig, label: str | None = None, item_ids: Sequence[str] | None = None
) -> Table:
    """Build the table that `options` select from `raw`.

    Parameters
    ----------
    raw : RawTable
        The columns. `options` refer to these columns and rows, before any transposition.
    options : TableConfig
        The options, of which those for the layout are not used.
    label : str, optional
        The column of class labels or, with ``options.transpose``, their row. It is the first of ``Table.text``.
    item_ids : sequence of str, optional
        If each of these ids has a row, the other rows are omitted without being validated.
    """
    require_choice("missing", options.missing, _MISSING_POLICIES)
    use, ignore = _find_selected_columns(raw, options)
    label_indices = [] if label is None or options.transpose else [find_column(raw.names, label)]
    source = raw
    raw, id_index, source_id_index = _select_rows(raw, options, {*use, *ignore, *label_indices}, item_ids)

    def describe_rows(rows: Sequence[int]) -> tuple[str, str]:
        if source.row_numbers is None or raw.row_numbers is None:
            return _describe_rows(raw, id_index, rows)
        # `exclude` refers to the ids of `source`, which an exclusion can change.
        source_rows = np.flatnonzero(np.isin(source.row_numbers, raw.row_numbers[list(rows)]))
        return _describe_rows(source, source_id_index, source_rows.tolist())

    label_row = None
    if options.transpose and label is not None:
        row = find_column(_get_row_names(raw, id_index), label)
        label_row, raw = raw.take(np.array([row])), raw.take(np.delete(np.arange(len(raw)), row))
    omitted_indices = {*ignore} if id_index is None else {*ignore, id_index}
    roles = assign_roles(raw, use, omitted_indices, label_indices, options.categorical, options.id_column is not None)
    if not roles.features and not roles.text:
        raise DataError("no column is left to measure" if use or ignore else NO_NUMERIC_COLUMNS_MESSAGE)
    ids = raw.ids if id_index is None else annotate_ids(raw.columns[id_index].cells)
    if ids is None and raw.row_numbers is not None:
        ids = range(1, len(raw) + 1)
        if not use and not options.categorical:
            _reject_long_layout(roles)

    names = [column.name or f"V{index + 1}" for index, column in roles.features.items()]
    values = _stack_columns([column.numbers for column in roles.features.values()], len(raw))
    if raw.row_numbers is not None and not use and has_total_column(values, names):
        logger.warning("column %s sums the others, so it is not measured unless --use names it", names.pop())
        values = values[:, :-1]
        roles.features.popitem()
    if not raw.has_types:
        with np.errstate(all="ignore"):  # infinite values are reported below
            _reject_summary_rows(raw, source, id_index, roles, values, describe_rows)
    has_missing = not np.isfinite(values).all()
    if has_missing:
        _reject_invalid_cells(raw, roles.features, np.isnan(values).all(axis=1), options, describe_rows)
    text_indices = sorted(roles.text, key=lambda index: index not in label_indices)
    text = {roles.text[index].name or f"V{index + 1}": roles.text[index].cells for index in text_indices}
    _log_roles(raw, id_index, names, list(text), options.transpose)

    column_names: Sequence[object] | None = names if raw.has_header else None
    if options.transpose:
        if not names:
            raise DataError("there is no column of numbers to transpose")
        row_names = None if isinstance(ids, range) else ids
        if column_names is None and raw.row_numbers is not None:
            column_names = range(1, len(names) + 1)
        values, ids, column_names, text = values.T, column_names, row_names, {}
        if label_row is not None:
            text[str(label)] = [label_row.columns[index].cells[0] for index in roles.features]
    if has_missing and options.missing == "mean":
        values = _impute_means(values, ids, column_names)
    elif has_missing and options.missing == "drop":
        values, ids, text = _drop_incomplete_items(values, range(len(values)) if ids is None else ids, text)
    return Table(values, ids, column_names, text=text)


def _find_selected_columns(raw: RawTable, options: TableConfig) -> tuple[list[int], list[int]]:
    try:
        return find_columns(raw.names, options.use), find_columns(raw.names, options.ignore)
    except UsageError as error:
        if not options.transpose:
            raise
        raise UsageError(f"{error}; --use and --ignore precede --transpose, and --exclude omits rows") from None


def _select_rows(
    raw: RawTable, options: TableConfig, other_indices: set[int], item_ids: Sequence[str] | None
) -> tuple[RawTable, int | None, int | None]:
    """Omit the rows that `options` exclude or `item_ids` lack, and return the id column's index after and before."""

    def find_id_index(table: RawTable) -> int | None:
        if options.id_column is not None:
            return find_column(table.names, options.id_column)
        return find_id_column(table, other_indices) if table.ids is None else None

    id_index = source_id_index = find_id_index(raw)
    if options.exclude is not None:
        rows = np.setdiff1d(np.arange(len(raw)), _find_rows(raw, id_index, options.exclude))
        if not len(rows):
            raise UsageError("exclude names every row of the table")
        if (id_index := find_id_index(subset := raw.take(rows))) is None and raw.ids is None:
            subset = replace(subset, ids=(rows + (raw.row_numbers is not None)).tolist())
        raw = subset
    if item_ids is not None and len(raw) > len(item_ids) and (id_index is not None or raw.ids is not None):
        rows = match_ids(item_ids, row_names := _get_row_names(raw, id_index))
        matched_names = {row_names[row] for row in rows.tolist()}
        if (rows != UNMATCHED).all():  # duplicates of a matched id are retained, to be reported
            raw = raw.take(np.flatnonzero([name in matched_names for name in row_names]))
    return raw, id_index, source_id_index


def _get_row_names(raw: RawTable, id_index: int | None) -> list[str]:
    """Return the id of each row, which is "" in a file without ids."""
    if id_index is not None:
        return raw.columns[id_index].cells
    if raw.ids is None and raw.row_numbers is not None:
        return [""] * len(raw)
    return list(map(str, range(len(raw)) if raw.ids is None else raw.ids))


def _find_rows(raw: RawTable, id_index: int | None, requested: str | Sequence[str]) -> list[int]:
    """Return the indices of the rows `requested`, each by its id or else by its number in the file, N or row:N."""
    names = np.array(_get_row_names(raw, id_index), object)
    rows: list[int] = []
    for name in split_names(requested, set(names)):
        matches = np.flatnonzero(names == name)
        if not len(matches) and raw.row_numbers is not None and (number := name.removeprefix("row:")).isdecimal():
            matches = np.flatnonzero(raw.row_numbers == int(number))
        if not len(matches) or not name:
            raise UsageError(f"exclude: the table has no row with the id or number {name!r}")
        rows += matches.tolist()
    return rows


def _describe_rows(raw: RawTable, id_index: int | None, rows: Sequence[int]) -> tuple[str, str]:
    """Return how a message names the rows at the indices `rows`, and the option that excludes them."""
    names = _get_row_names(raw, id_index)

    def describe_row(row: int) -> tuple[str, str]:
        if raw.row_numbers is None:
            return f"row {names[row]}", names[row]
        number = raw.row_numbers[row]
        if is_valid_argument(names[row], names, len(rows)):
            return f"row {number} ({names[row]})", names[row]
        return f"row {number}", f"{'row:' if str(number) in names else ''}{number}"

    descriptions, arguments = zip(*map(describe_row, rows), strict=True)
    return ", ".join(descriptions), f"--exclude {shlex.quote(','.join(arguments))}"


def _stack_columns(columns: list[np.ndarray], row_count: int) -> np.ndarray:
    """Return `columns` as a row-major array, copied in blocks of rows that stay in the cache."""
    values = np.empty((row_count, len(columns)))
    for start in range(0, row_count, _ROWS_PER_BLOCK):
        block = values[start : start + _ROWS_PER_BLOCK]
        for index, column in enumerate(columns):
            block[:, index] = column[start : start + _ROWS_PER_BLOCK]
    return values


def _reject_long_layout(roles: Roles) -> None:
    """Raise `DataError` if each row holds the value of one pair of a sample and a feature."""
    has_count_column = any(_COUNT_COLUMN_PATTERN.fullmatch(column.name) for column in roles.features.values())
    keys = sorted(roles.text.values(), key=lambda column: not ID_COLUMN_PATTERN.fullmatch(column.name))[:2]
    if len(keys) < 2 or not (len(roles.features) == 1 or has_count_column):
        return
    pair_count = len(set(zip(keys[0].cells, keys[1].cells, strict=True)))
    if pair_count == len(keys[0].cells) or (has_count_column and ID_COLUMN_PATTERN.fullmatch(keys[0].name)):
        raise DataError(
            f"the table is in long layout, with a row for each {keys[0].name} and {keys[1].name}: pass "
            "--input-format long to pivot it, or name the measurements with --use if each row is an item"
        )


def _reject_summary_rows(
    raw: RawTable,
    source: RawTable,
    id_index: int | None,
    roles: Roles,
    values: np.ndarray,
    describe_rows: _RowDescriber,
) -> None:
    """Raise `DataError` for the summary rows of `raw`, which is a selection of the rows of `source`."""
    if raw.row_numbers is None and id_index is None:
        return
    # The header `id` could be seqclust's own, and a later column that is omitted could hold a category "average".
    trusted_indices = () if raw.names[0] == "id" else {0, id_index, *roles.text}
    name_columns = [
        NameColumn(column.cells, source.columns[index].cells, index not in trusted_indices)
        for index, column in enumerate(raw.columns)
        if isinstance(column.content, list)
    ]
    if rows := find_summary_rows(values, [column.name for column in roles.features.values()], name_columns):
        description, exclusion = describe_rows(rows)
        problem = "is a summary of the rows above it, not an item" if len(rows) == 1 else "are summaries, not items"
        raise DataError(f"{description} {problem}: pass {exclusion}")


def _reject_invalid_cells(
    raw: RawTable,
    columns: dict[int, Column],
    is_empty_row: np.ndarray,
    options: TableConfig,
    describe_rows: _RowDescriber,
) -> None:
    """Raise `DataError` for the first cell that is not a number, unless it is missing and `options` allow that."""
    for index, column in columns.items():
        rows = column.find_text_rows() or np.flatnonzero(np.isinf(column.numbers)).tolist()
        if not rows and options.missing == "error":
            rows = np.flatnonzero(np.isnan(column.numbers)).tolist()
        elif not rows and (options.missing == "mean" or options.transpose):
            rows = np.flatnonzero(is_empty_row).tolist()
        if not rows:
            continue
        cell, (description, exclusion) = column.cells[rows[0]], describe_rows(rows[:1])
        is_missing = cell.lower() in MISSING_TOKENS
        problem = "the value is missing" if is_missing else f"{cell!r} is not a number"
        if is_infinite := np.isinf(column.numbers[rows[0]]):
            problem = "the value is infinite"
        if options.categorical:
            advice = "correct it, or select other constraints with --terms"
        elif is_missing and is_empty_row[rows[0]]:
            advice = "the row has no number, so it cannot be imputed: correct it, or pass " + exclusion
            advice += "" if options.transpose else " or --missing drop"
        elif is_missing:
            advice = "correct it, or pass --missing drop or --missing mean"
        elif parse_number(cell) is not None and not is_infinite:
            mark = "comma" if "," in cell else "point"
            advice = f"its {mark} could mark decimals or thousands: use one decimal mark and no separator of thousands"
            if not np.any(column.numbers % 1 > 0):
                advice += f", or pass --decimal {mark}"
        else:
            argument = format_column_argument(raw.names, [index])
            omission = "omit the column from --use" if options.use else f"pass --ignore {argument}"
            advice = f"correct it, {omission}, or pass {exclusion}"
        raise DataError(f"{description}, column {column.name}: {problem}; {advice}")


def _impute_means(values: np.ndarray, ids: Sequence[object] | None, names: Sequence[object] | None) -> np.ndarray:
    is_missing = np.isnan(values)
    if (is_empty := is_missing.all(axis=0)).any():
        index = int(is_empty.argmax())
        raise DataError(f"feature {index + 1 if names is None else names[index]} has no value to compute a mean from")
    if (is_empty := is_missing.all(axis=1)).any():  # a column of a transposed table
        index = int(is_empty.argmax())
        raise DataError(f"item {index if ids is None else ids[index]} has no value: omit its column with --ignore")
    logger.warning("replacing %s by the feature's mean", format_count(int(is_missing.sum()), "missing value"))
    # Sorting makes the sum independent of the order of the rows.
    return np.where(is_missing, np.nanmean(np.sort(values, axis=0), axis=0), values)


def _drop_incomplete_items(
    values: np.ndarray, ids: Sequence[object], text: dict[str, list[str]]
) -> tuple[np.ndarray, list[object], dict[str, list[str]]]:
    is_incomplete = np.isnan(values).any(axis=1)
    if is_incomplete.all():
        raise DataError("every item has a missing value: pass --missing mean, or omit the incomplete features")
    dropped_ids = [str(ids[row]) for row in np.flatnonzero(is_incomplete).tolist()]
    logger.warning(
        "dropping %s with missing values: %s", format_count(len(dropped_ids), "item"), format_names(dropped_ids)
    )
    rows = np.flatnonzero(~is_incomplete).tolist()
    text = {name: [cells[row] for row in rows] for name, cells in text.items()}
    return values[rows], [ids[row] for row in rows], text


def _log_roles(
    raw: RawTable, id_index: int | None, feature_names: list[str], text_names: list[str], transpose: bool
) -> None:
    id_names = [] if id_index is None else [raw.columns[id_index].name or f"V{id_index + 1}"]
    if transpose:
        if text_names:
            logger.warning("omitting the text column %s from the transposed table", format_names(text_names))
        names_by_role = {"items": feature_names, "feature names": id_names}
    else:
        names_by_role = {"measurements": feature_names, "ids": id_names, "not measured": text_names}
    logger.info("%s", "; ".join(f"{role}: {format_names(names, 12)}" for role, names in names_by_role.items() if names))
