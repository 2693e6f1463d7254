"""Write tables as TSV, or by extension as CSV or a workbook."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from seqclust.io.streams.extensions import get_extension_format, require_extension
from seqclust.io.streams.output import write_lines
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.escaping import escape_formulas, quote_tsv_cells
from seqclust.io.tables.xlsx import Columns, write_sheets

_ROWS_PER_CHUNK = 4096


def write_columns(path: PathLike | None, columns: Columns) -> None:
    """Write named `columns`, each an array or a list of strings, in the format of the extension of `path`."""
    require_extension(path, "tsv", "csv", "xlsx")
    if get_extension_format(path) == "xlsx":
        return write_sheets(path, {"seqclust": columns})
    write_delimited(path, _iter_lines(columns))


def write_delimited(path: PathLike | None, lines: Iterable[str], dialect: str = "tsv") -> None:
    """Write lines of unescaped cells between tabs, or blocks of such lines. A .csv file gets commas.

    `dialect` names the tab-separated format of the lines, whose extensions `path` may have too.
    """
    require_extension(path, dialect, "tsv", "csv")
    write_lines(path, map(_as_csv if get_extension_format(path) == "csv" else quote_tsv_cells, lines))


def _as_csv(block: str) -> str:
    rows = (line.split("\t") for line in escape_formulas(block).split("\n"))
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue().removesuffix("\n")


def _iter_lines(columns: Columns) -> Iterator[str]:
    yield "\t".join(name for name, _ in columns)
    for start in range(0, len(columns[0][1]), _ROWS_PER_CHUNK):
        chunk = (_format_cells(values[start : start + _ROWS_PER_CHUNK]) for _, values in columns)
        yield "\n".join(map("\t".join, zip(*chunk, strict=True)))


def _format_cells(values: Any) -> Iterable[str]:
    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind == "f" and not np.isnan(values).any():
        return map("%.6g".__mod__, values.tolist())
    return map(str if values.dtype.kind not in "fO" else _format_cell, values.tolist())


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return "NA" if math.isnan(value) else f"{value:.6g}"
    return str(value)


def write_scores(rows: Sequence[Mapping[str, object]], path: PathLike | None) -> None:
    """Write `rows`, which all have the same keys, as a table."""
    write_columns(path, [(name, np.array([row[name] for row in rows], object)) for name in rows[0]])
