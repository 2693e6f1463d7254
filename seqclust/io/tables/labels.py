"""Reference labels of items: a file of ids and labels, a mapping, or a sequence in the order of the items."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice, zip_longest
from typing import Any, NamedTuple

from seqclust.errors import DataError
from seqclust.io.registry import find_format
from seqclust.io.streams.source import PathLike, Source, open_source
from seqclust.io.tables.columns import ID_COLUMN_PATTERN, LABEL_COLUMN_PATTERN, find_column
from seqclust.io.tables.headers import count_directives
from seqclust.io.tables.layout import HEAD_ROW_COUNT, Layout, detect_layout, read_cells
from seqclust.io.tables.numbers import parse_number
from seqclust.io.tables.row_matching import is_row_numbering, match_rows
from seqclust.io.tables.summaries import find_summary_name
from seqclust.model.clustering import Clustering
from seqclust.model.ids.matching import UNMATCHED
from seqclust.model.ids.rules import convert_keys
from seqclust.runtime.log import format_names, logger

LabelsLike = Any  # a path, a mapping or pandas Series by id, a Clustering, or a sequence in the items' order

_MISSING_LABELS = frozenset(
    ["", "NA", "N/A", "n/a", "nan", "NaN", "<NA>", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?"]
)
_ITEM_COLUMN_PATTERN = re.compile(r"protein|seq(uence)?|strain|taxon|isolate|member|node|query", re.IGNORECASE)
_INTEGRAL_FLOAT = re.compile(r"(-?\d+)\.0+")
_OWN_HEADERS = {("id", "cluster", "representative"), ("id", "label", "confidence"), ("id", "set", "group")}
_MAX_HEADER_SEARCH_ROWS = 12
_ROWS_PER_BATCH = 256
_DIGIT = re.compile(r"\d")


class LabelColumns(NamedTuple):
    """The label of each id, which is "" if it has none, and the requested extra columns."""

    by_id: dict[str, str]
    extra_columns: dict[str, list[str]]


def read_label_rows(source: Source) -> Layout:
    """Return the layout of `source`, for `parse_label_table`."""
    if find_format(source, "sequences", "tree", "clusters") or (source.archive is not None and not source.is_workbook):
        raise DataError("not a table of ids and clusters or labels")
    return detect_layout(source)


def parse_label_table(
    rows: Layout | Iterator[list[str]],
    column: str | None = None,
    *,
    item_ids: Sequence[str] = (),
    default_column: str | None = None,
    extra_columns: Sequence[str] = (),
) -> LabelColumns:
    """Extract the label of each id from a table.

    Parameters
    ----------
    rows : Layout or iterator of list of str
        A table in a file, or the rows that the parser of another format yields.
    column : str, optional
        The column of labels. By default it is `default_column` or, failing that, the column beside the ids.
    item_ids : sequence of str
        The ids of the items, which identify the header and the id column.
    default_column : str, optional
        The lower-case name of the usual column of labels.
    extra_columns : sequence of str
        The lower-case names of other columns to return, if the header has them.
    """
    first_rows = rows.rows if isinstance(rows, Layout) else list(islice(rows, HEAD_ROW_COUNT))
    head = list(dropwhile(lambda row: len(row) < 2, first_rows))
    if not head:
        raise DataError("this needs two columns, the id and the label")
    item_id_set = set(item_ids)
    header, head = _split_header(head, column, item_id_set)
    head = head[count_directives(header, head) :]
    names = [name.lower() for name in header]
    id_index = _find_id_column(names, head, item_id_set)
    if column is not None:
        label_index = find_column(header or [""] * max(map(len, head)), column)
    elif default_column in names:
        label_index = names.index(default_column)
    else:
        label_index = _find_adjacent_column([header, *head], id_index)
    extra_indices = {name: names.index(name) for name in extra_columns if name in names}
    indices = [id_index, label_index, *extra_indices.values()]
    if isinstance(rows, Layout):
        ids, labels, *extra_cells = _read_text_columns(rows, len(first_rows) - len(head), indices)
    else:
        ids, labels, *extra_cells = _extract_columns(chain(head, rows), indices)
    if default_column and not header and _is_mmseqs_table(ids, labels):
        return LabelColumns(dict(zip(labels, ids, strict=True)), {"representative": ids})
    if not item_id_set and tuple(header[:3]) not in _OWN_HEADERS and (row := find_summary_name(ids)) is not None:
        raise DataError(f"the row {ids[row]!r} is a summary and not an item: remove it")
    normalized_labels = {label: _normalize_label(label) for label in set(labels)}
    return LabelColumns(
        _map_labels_by_id(ids, list(map(normalized_labels.__getitem__, labels))),
        dict(zip(extra_indices, extra_cells, strict=True)),
    )


def _find_adjacent_column(rows: list[list[str]], id_index: int) -> int:
    """Return the nearest column after `id_index` that is not empty in `rows`, or else the nearest before it."""
    indices = [*range(id_index + 1, max(map(len, rows))), *reversed(range(id_index))]
    return next((index for index in indices if any(any(row[index : index + 1]) for row in rows)), id_index + 1)


def _is_mmseqs_table(representatives: list[str], members: list[str]) -> bool:
    """Test for MMseqs2's layout: unique members in the second column, and in the first some of them."""
    return set(representatives) < set(members) and len(set(members)) == len(members)


def _split_header(head: list[list[str]], column: str | None, item_ids: set[str]) -> tuple[list[str], list[list[str]]]:
    """Return the header, or [] if there is none, and the rows below it. The rows above it are titles."""
    if tuple(head[0][:3]) in _OWN_HEADERS:
        return head[0], head[1:]
    if head[0] == [head[0][0]] * 2:  # MMseqs2 lists each representative as its own first member
        return [], head
    is_named = column is not None and not column.isdecimal()
    for index, row in enumerate(head[:_MAX_HEADER_SEARCH_ROWS]):
        if not item_ids.isdisjoint(row):
            break
        has_id_name = not row[0] or any(map(_is_id_column_name, row))
        has_label_name = any(LABEL_COLUMN_PATTERN.fullmatch(cell) or (is_named and cell == column) for cell in row)
        is_likely = (has_id_name or has_label_name) and not _DIGIT.search("".join(chain(*head[:index], row[:2])))
        if (has_id_name and has_label_name) or (is_likely and _has_unrepeated_cells(row, head[index + 1 :])):
            return _pad_header(row, head[index + 1 :])
    first_row, *body = head
    if is_named or (
        item_ids.isdisjoint(first_row) and (_is_id_column_name(first_row[0]) or _differs_from_body(first_row, body))
    ):
        logger.info("the row %s is taken as a header", format_names(first_row, 3))
        return _pad_header(first_row, body)
    return [], head


def _differs_from_body(first_row: list[str], body: list[list[str]]) -> bool:
    """Return whether `first_row` lacks R's corner cell, or has text above numbers or above numbered names."""
    labels = [row[1] for row in body if len(row) > 1 and row[1] not in _MISSING_LABELS]
    if len(labels) < 2 or first_row[1] in _MISSING_LABELS:
        return False
    return (
        all(len(row) == len(first_row) + 1 for row in body)
        or (parse_number(first_row[1]) is None and None not in map(parse_number, labels))
        or (not _DIGIT.search("".join(first_row[:2])) and all(map(_DIGIT.search, labels)))
    )


def _pad_header(header: list[str], body: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    lacks_corner = bool(body) and len(header) == len(body[0]) - 1  # R leaves it out
    return ["", *header] if lacks_corner else header, body


def _is_id_column_name(name: str) -> bool:
    return bool(name and (ID_COLUMN_PATTERN.fullmatch(name) or _ITEM_COLUMN_PATTERN.fullmatch(name)))


def _has_unrepeated_cells(row: list[str], body: list[list[str]]) -> bool:
    """Return whether no cell of `row` recurs in its column of `body`, as is true of a header."""
    return not any(cell and cell == other for cells in body for cell, other in zip(row, cells, strict=False))


def _find_id_column(names: list[str], head: list[list[str]], item_ids: set[str]) -> int:
    """Return the column with the most `item_ids`. Ties are resolved by the column's name, then by its index."""

    def score_column(index: int) -> tuple[bool, int, bool]:
        name = names[index] if index < len(names) else ""
        match_count = len(item_ids.intersection(row[index] for row in head if index < len(row)))
        return (
            name == "id" and (match_count > 0 or not item_ids),
            match_count,
            _is_id_column_name(name) and not name.startswith("cluster"),
        )

    width = max(map(len, [names, *head]))
    if not item_ids and width > 2 and names[:1] == [""] and is_row_numbering([row[0] for row in head]):
        # R and pandas number the rows whether or not a column names them.
        return max(
            (index for index in range(1, width) if score_column(index)[2] or _is_unique_text_column(head, index)),
            key=score_column,
            default=0,
        )
    return max(range(width), key=score_column)


def _is_unique_text_column(rows: list[list[str]], index: int) -> bool:
    return len({row[index] for row in rows if index < len(row) and parse_number(row[index]) is None}) == len(rows)


def _read_text_columns(layout: Layout, first_row: int, indices: list[int]) -> list[list[str]]:
    if first_row == len(layout.rows):
        return [[] for _ in indices]
    frame = read_cells(layout, first_row, only_columns=indices)
    return [layout.clean_cells(frame[index].tolist()) if index in frame else [""] * len(frame) for index in indices]


def _extract_columns(rows: Iterator[list[str]], indices: list[int]) -> list[list[str]]:
    columns: list[list[str]] = [[] for _ in indices]
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        transposed = list(zip_longest(*batch, fillvalue=""))
        for cells, index in zip(columns, indices, strict=True):
            cells += map(str.strip, transposed[index]) if index < len(transposed) else [""] * len(batch)
    return columns


def _normalize_label(label: str) -> str:
    """Return the canonical spelling of `label`. pandas writes 1 as 1.0 in a column with a missing value."""
    integer_match = _INTEGRAL_FLOAT.fullmatch(label)
    return "" if label in _MISSING_LABELS else integer_match[1] if integer_match else " ".join(label.split())


def _map_labels_by_id(ids: list[str], labels: list[str]) -> dict[str, str]:
    by_id = dict(zip(ids, labels, strict=True))
    if len(by_id) < len(ids):
        by_id = dict.fromkeys(ids, "")
        for name, label in zip(ids, labels, strict=True):
            if name and label and by_id[name] not in ("", label):
                raise DataError(f"{name} is labelled both {by_id[name]!r} and {label!r}")
            by_id[name] = label or by_id[name]
    if (label := by_id.pop("", "")).strip("-"):  # a dash is all that a row of units holds here
        raise DataError(f"a row with the label {label!r} has no id")
    return by_id


def read_labels(path: PathLike, column: str | None = None) -> dict[str, str]:
    """Read the label of each id from a table.

    Parameters
    ----------
    path : path
        Delimited text or a workbook, with or without a header. ``book.xlsx#Sheet`` selects a worksheet.
    column : str, optional
        The name of the column of labels, or its number from 1. The default is the column beside the ids.

    Returns
    -------
    dict of str to str
        The label of each id. Ids whose label is blank or NA are omitted.

    Raises
    ------
    DataError
        If the file has fewer than two columns, or gives one id two labels.
    UsageError
        If the file or `column` does not exist.

    Examples
    --------
    >>> import seqclust as sc
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     sc.write_clusters(sc.cluster(sc.Table([1, 2, 9], "abc"), k=2), f"{directory}/clusters.tsv")
    ...     sc.read_labels(f"{directory}/clusters.tsv", "cluster")
    {'a': '0', 'b': '0', 'c': '1'}
    """
    with open_source(path) as source:
        return {
            name: label for name, label in parse_label_table(read_label_rows(source), column).by_id.items() if label
        }


def _read_label_file(path: PathLike, ids: Sequence[str], column: str | None) -> dict[str, str] | list[str]:
    with open_source(path) as source:
        layout = read_label_rows(source)
        if any(len(row) > 1 for row in layout.rows):
            return parse_label_table(layout, column, item_ids=ids).by_id
        labels = list(map(_normalize_label, *_read_text_columns(layout, 0, [0])))
        has_header = len(labels) == len(ids) + 1
        return labels[1:] if has_header else labels


def resolve_labels(ids: Sequence[str], labels: LabelsLike, column: str | None = None) -> list[Any]:
    """Return the label of each of `ids`, or None. A file of one column lists the labels in the order of `ids`."""
    if isinstance(labels, str | os.PathLike):
        labels = _read_label_file(labels, ids, column)
    elif isinstance(labels, Clustering):
        labels = dict(zip(labels.ids, labels.labels.tolist(), strict=True))
    if hasattr(labels, "items"):
        label_ids, values = convert_keys(labels.keys()), [label for _, label in labels.items()]
        item_labels = [
            None if row == UNMATCHED else values[row] for row in match_rows(ids, label_ids, "labels").tolist()
        ]
        if all(label is None or str(label) == "" for label in item_labels):
            labeled_ids = format_names(label_ids, 2) or "none"
            raise DataError(f"no id has a label: the items are {format_names(ids, 2)}; the labels, {labeled_ids}")
    elif len(item_labels := labels.tolist() if hasattr(labels, "tolist") else list(labels)) != len(ids):
        raise DataError(f"there are {len(item_labels):,} labels for {len(ids):,} items")
    missing_labels = {label for label in set(item_labels) if str(label) in _MISSING_LABELS}
    return [None if label in missing_labels else label for label in item_labels] if missing_labels else item_labels
