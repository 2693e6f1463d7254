"""The columns of a table before they have roles, and their selection by name or number."""

import re
import shlex
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from seqclust.errors import UsageError
from seqclust.io.tables.numbers import MISSING_TOKENS, format_cell_value, parse_numbers
from seqclust.runtime.log import format_names

ID_COLUMN_PATTERN = re.compile(
    r"#?((.*[ _.-])?id|.*(?-i:[a-z](ID|Id))|(sample|specimen|site|otu|row)[ _.]?(id|no|number|name)?s?"
    r"|(gene|locality|patient|quadrat|station|subject|transect)([ _.]?(no|number))?"
    r"|index|no\.?|nr\.?|name|item|plot|accession|obs|observation|unnamed: 0|\.\.\.1|)",
    re.IGNORECASE,
)
LABEL_COLUMN_PATTERN = re.compile(r"label|class|group|cluster|species|target|category", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Column:
    """A named column.

    Attributes
    ----------
    name : str
        The header cell.
    content : numpy.ndarray or list of str
        Numbers, with NaN for missing values, or the cells as text.
    decimal_mark : {".", ","}
        The decimal mark of the cells.
    is_categorical : bool
        Whether the input declares the column to hold text, whatever its cells are.
    """

    name: str
    content: np.ndarray | list[str]
    decimal_mark: str = "."
    is_categorical: bool = False

    @cached_property
    def cells(self) -> list[str]:
        """The content as text."""
        if isinstance(self.content, list):
            return self.content
        return ["" if value != value else format_cell_value(value) for value in self.content.tolist()]

    @cached_property
    def numbers(self) -> np.ndarray:
        """The content as float64, with NaN for each cell that is not a number."""
        content = np.array(self.content, object) if isinstance(self.content, list) else self.content
        return parse_numbers(content, self.decimal_mark)

    def find_text_rows(self) -> list[int]:
        """Return the indices of the cells that are neither numbers nor missing values."""
        if not isinstance(self.content, list):
            return []
        rows = np.flatnonzero(np.isnan(self.numbers)).tolist()
        return [row for row in rows if self.content[row].lower() not in MISSING_TOKENS]

    def take(self, rows: np.ndarray) -> "Column":
        """Return the column with only the cells at the indices `rows`."""
        if isinstance(self.content, list):
            return replace(self, content=list(map(self.content.__getitem__, rows.tolist())))
        return replace(self, content=self.content[rows])


@dataclass(frozen=True, eq=False)
class RawTable:
    """The columns of a file, a data frame or an array.

    Attributes
    ----------
    columns : list of Column
        The columns, in their original order.
    has_header : bool
        Whether the input names the columns.
    ids : sequence, optional
        Ids that are not in a column, such as the index of a data frame.
    row_numbers : numpy.ndarray, optional
        The number in the file of each row, if the input is a file.
    has_types : bool
        Whether the columns already have roles, so that their names imply none.
    """

    columns: list[Column]
    has_header: bool = True
    ids: Sequence[object] | None = None
    row_numbers: np.ndarray | None = None
    has_types: bool = False

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __len__(self) -> int:
        return len(self.columns[0].content)

    def take(self, rows: np.ndarray) -> "RawTable":
        """Return the table with only the rows at the indices `rows`."""
        return replace(
            self,
            columns=[column.take(rows) for column in self.columns],
            ids=None if self.ids is None else list(map(self.ids.__getitem__, rows.tolist())),
            row_numbers=None if self.row_numbers is None else self.row_numbers[rows],
        )


def find_column(names: Sequence[str], requested: str) -> int:
    """Return the index of the column `requested`: a name, in any letter case, or a number from 1."""
    for normalize in (str, lambda name: re.sub(r"[\s_.]+", " ", name).strip().casefold()):
        if (name := normalize(str(requested))) in (normalized_names := list(map(normalize, names))):
            return normalized_names.index(name)
    if str(requested).isdecimal() and 1 <= int(requested) <= len(names):
        return int(requested) - 1
    raise UsageError(f"there is no column {requested!r}: the columns are {format_names(names, 12)}")


def find_columns(names: Sequence[str], requested: str | Sequence[str] | None) -> list[int]:
    """Return the indices of the columns `requested`, in which ``FIRST:LAST`` is an inclusive range."""
    index_by_name = {name: index for index, name in enumerate(names)}
    indices = []
    for part in split_names(requested, index_by_name):
        if part in index_by_name:
            indices.append(index_by_name[part])
        elif part.count(":") == 1 and part.casefold() not in map(str.casefold, names):
            first, last = sorted(find_column(names, name) for name in part.split(":"))
            indices += range(first, last + 1)
        else:
            indices.append(find_column(names, part))
    return indices


def is_valid_argument(name: str, names: Sequence[str], list_length: int) -> bool:
    """Return whether `name`, typed in an option's list of `list_length` entries, selects exactly one of `names`.

    Bytes that are not UTF-8 are decoded to surrogates, which are not printable.
    """
    is_typable = name.isprintable() and name[:1] not in ("", "-") and (list_length == 1 or "," not in name)
    return is_typable and names.count(name) == 1


def format_column_argument(names: Sequence[str], indices: Sequence[int]) -> str:
    """Return the shell argument that selects the columns at `indices`, each by its name or else by its number."""
    parts = [names[i] if is_valid_argument(names[i], names, len(indices)) else str(i + 1) for i in indices]
    return shlex.quote(",".join(parts))


def split_names(requested: str | Sequence[str] | None, valid_names: Container[str]) -> list[str]:
    """Split each entry of `requested` at its commas, unless it is one of `valid_names`."""
    if requested is None:
        return []
    entries = [str(requested)] if isinstance(requested, str | int) else list(map(str, requested))
    return [part for entry in entries for part in ([entry] if entry in valid_names else entry.split(","))]
