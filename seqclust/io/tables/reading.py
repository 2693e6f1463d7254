"""Read a table of measurements from a file, a data frame or an array."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqclust.errors import DataError, reject_options
from seqclust.io.feature_tables.tool_headers import apply_tool_header
from seqclust.io.registry import detect_format
from seqclust.io.streams.source import PathLike, open_source
from seqclust.io.tables.building import build_table
from seqclust.io.tables.columns import Column, RawTable
from seqclust.io.tables.headers import read_columns
from seqclust.io.tables.layout import Layout, detect_layout
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.inputs import InputConfig, TableConfig
from seqclust.model.ids.rules import convert_keys
from seqclust.model.table import Table, convert_to_rows
from seqclust.runtime.log import logger

TableLike = Any  # a Table, a path, an array or a data frame

_LAYOUT_OPTIONS = ("header", "skip_rows", "delimiter", "decimal", "sheet")


@document_options
def read_table(
    path: PathLike,
    *,
    label: str | None = None,
    id_column: str | None = None,
    use: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    transpose: bool = False,
    header: bool | None = None,
    skip_rows: int = 0,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str = "error",
    exclude: str | Sequence[str] | None = None,
    sheet: str | None = None,
    categorical: bool = False,
    input_format: str | None = None,
) -> Table:
    """Read a table of measurements from delimited text, a workbook, a .npy array or a BIOM file.

    Parameters
    ----------
    path : path
        The file, which may be compressed.
    label : str, optional
        A column of class labels, which is not used as a feature even if it is numeric.
    {options}

    Returns
    -------
    Table
        The numeric columns. Text columns are in its ``text``, with the column `label` first.

    Raises
    ------
    DataError
        If the file is not a table, or has a missing or invalid cell.
    UsageError
        If an option names a column or a sheet that does not exist.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.read_table(sc.example_path("iris")).shape
    (150, 4)
    """
    return _read_table_file(path, label, InputConfig.parse(locals()))


def _read_table_file(
    path: PathLike, label: str | None, config: InputConfig, item_ids: Sequence[str] | None = None
) -> Table:
    with open_source(path) as source:
        format = detect_format(source, config.input_format)
        if format.kind == "table" and format.name != "table":
            return format.read(source, config, label)
        if not format.is_delimited:
            raise DataError(f"this is the format {format.name}, not a table (CSV, TSV, xlsx or .npy)")
        return parse_table(detect_layout(source, config.table), label, config.table, item_ids)


def parse_table(
    layout: Layout, label: str | None, options: TableConfig, item_ids: Sequence[str] | None = None
) -> Table:
    """Read the table of `layout`. See `build_table` for the parameters."""
    raw = read_columns(layout, options, label)
    if not raw.has_header:
        logger.info("the table has no header, so its columns are V1, V2 and so on")
    return build_table(*apply_tool_header(raw, options), label, item_ids)


def is_frame(data: object) -> bool:
    """Return whether `data` is a data frame, of pandas or another library."""
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def as_table(
    data: TableLike,
    options: TableConfig = TableConfig(),
    label: str | None = None,
    item_ids: Sequence[str] | None = None,
) -> Table:
    """Convert a `Table`, a path, a data frame or an array to a `Table`. See `build_table` for the parameters."""
    if isinstance(data, str | os.PathLike):
        return _read_table_file(data, label, InputConfig(table=options), item_ids)
    selected_options = options.get_options()
    reject_options(
        "except to delimited text or a workbook", **{name: selected_options.get(name) for name in _LAYOUT_OPTIONS}
    )
    if is_frame(data):
        return _convert_frame(data, label, options, item_ids)
    if label is None and selected_options.keys() <= {"categorical"}:
        return data if isinstance(data, Table) else Table(data)
    if not isinstance(data, Table):
        columns = [Column(f"V{number}", values) for number, values in enumerate(convert_to_rows(data).T, 1)]
        return build_table(RawTable(columns, has_header=False, has_types=True), options, label)
    columns = list(map(Column, data.columns, data.values.T))
    columns += [
        Column(name, list(cells), is_categorical=True) for name, cells in data.text.items() if name not in data.columns
    ]
    raw = RawTable(columns, data.has_column_names, data.ids if data.has_ids else None, has_types=True)
    return build_table(raw, options, label, item_ids)


def _convert_frame(frame: Any, label: str | None, options: TableConfig, item_ids: Sequence[str] | None) -> Table:
    columns = []
    for name in frame.columns:
        if (values := np.asarray(series := frame[name])).ndim != 1:
            raise DataError(f"more than one column is named {str(name)!r}")
        if values.dtype.kind in "fiub":
            content = values + 0
        else:
            content = ["" if cell is None else str(cell).strip() for cell in values.tolist()]
        columns.append(Column(str(name), content, is_categorical=str(series.dtype) == "category"))
    if not columns or not len(frame):
        raise DataError(f"a table needs rows and columns, and this data frame has the shape {frame.shape}")
    index = getattr(frame, "index", None)
    ids = None if index is None or list(index) == list(range(len(frame))) else convert_keys(index)
    table = build_table(*apply_tool_header(RawTable(columns, ids=ids), options), label, item_ids)
    if index is not None and options.transpose:
        index = frame.columns[frame.columns.map(str).isin(table.ids)]
    elif index is not None and len(table) < len(frame):
        index = index[index.map(str).isin(table.ids)]
    index = index if index is not None and len(index) == len(table) else None
    return Table(table.values, table.ids if table.has_ids else None, table.columns, text=table.text, source_index=index)


def get_label_cells(table: Table) -> Sequence[str]:
    """Return the labels of a table that was read with a `label` column."""
    return next(iter(table.text.values()))
