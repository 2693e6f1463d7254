"""Parse and format numbers."""

import contextlib
import re

import numpy as np
import orjson

from seqclust.errors import DataError

MISSING_TOKENS = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "?", "-", "."])
MISSING_SPELLINGS = ["", "NA", "NaN", "nan"]  # the tokeniser handles these, and `parse_numbers` the other tokens
CELL_SEPARATOR = "\0"
_NUMERAL = re.compile(r"\0\s*[-+]?(?:[\d.]|[Ii][Nn][Ff])")
_JSON_NUMBER_BYTES = b"0123456789.+-eE\0"


def _normalize_number_text(text: str) -> str:
    return text.replace("_", "x").replace(",", ".").replace("\N{MINUS SIGN}", "-")  # float reads the code 1_2 as twelve


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`, which may have a decimal point or a decimal comma, or None."""
    try:
        return float(_normalize_number_text(cell))
    except ValueError:
        return None


def parse_joined_numbers(text: str) -> np.ndarray:
    """The values of cells that are joined by `CELL_SEPARATOR`, with NaN where one holds no number."""
    text = _normalize_number_text(text)
    if not text.encode(errors="replace").translate(None, _JSON_NUMBER_BYTES):
        with contextlib.suppress(orjson.JSONDecodeError):  # three times as fast, for the spellings that JSON allows
            return np.array(orjson.loads(f"[{text.replace(CELL_SEPARATOR, ',') or 'null'}]"), np.float64)
    if not _NUMERAL.search(CELL_SEPARATOR + text):  # spares an exception for each id
        return np.full(text.count(CELL_SEPARATOR) + 1, np.nan)
    cells = text.split(CELL_SEPARATOR)
    try:
        return np.array(cells, np.float64)
    except ValueError:
        value_by_cell = {cell: parse_number(cell) for cell in set(cells)}
        return np.array(list(map(value_by_cell.get, cells)), np.float64)


def parse_row(cells: list[str], row: str, columns: list[str]) -> np.ndarray:
    """Return the values of `cells`, or raise `DataError` with the names of the first invalid cell's row and column."""
    values = parse_joined_numbers(CELL_SEPARATOR.join(cells))[: len(cells)]
    if np.isnan(values).any():
        index = int(np.isnan(values).argmax())
        problem = f"{cells[index].strip()!r} is not a number" if cells[index].strip() else "the value is missing"
        raise DataError(f"row {row}, column {columns[index]}: {problem}")
    return values


def format_cell_value(value: object) -> str:
    """Format `value` as a spreadsheet displays it, in which an integral float has no decimal point."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def format_numbers(values: np.ndarray, separator: str) -> str:
    """Join finite `values` with `separator`, each in the fewest digits that read back exactly."""
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().replace(",", separator)


def parse_numbers(cells: np.ndarray, decimal_mark: str = ".") -> np.ndarray:
    """Convert a column of `layout.read_cells` to float64, with NaN for each cell that is not a number."""
    if cells.dtype.kind in "fiu":
        return cells.astype(np.float64, copy=False)
    import pandas as pd

    translation = str.maketrans("\N{MINUS SIGN}" + (",." if decimal_mark == "," else ".,"), "-.,")
    texts = [
        cell if type(cell) in (int, float) else str(cell).translate(translation).strip().encode(errors="replace")
        for cell in cells.tolist()
    ]
    return pd.to_numeric(np.array(texts, object), errors="coerce").astype(np.float64)
