"""Options that control how input is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqclust.model.config.base import Config


@dataclass(frozen=True, eq=False)
class TableConfig(Config):
    """How a table is read. A column is identified by its name, in any letter case, or by its number from 1.

    Attributes
    ----------
    id_column : str, optional
        The table column that holds the ids. By default it is inferred from the header and the cells.
    use : str or sequence of str, optional
        The only table columns to use as features.
    ignore : str or sequence of str, optional
        Table columns not to use as features.
    transpose : bool
        Whether the items are the table's columns instead of its rows.
    header : bool, optional
        Whether the first row of the table names the columns. By default it is inferred from the cells.
    skip_rows : int
        The number of rows above the table, to skip. By default, titles and comments above the header are skipped.
    delimiter : str, optional
        The character between cells, or "tab", "comma", "semicolon" or "space". By default it is inferred.
    decimal : {"point", "comma"}, optional
        The decimal mark. By default it is inferred from the first rows.
    missing : {"error", "drop", "mean"}
        Whether a missing value is an error, removes its item, or is replaced by the mean of its feature.
    exclude : str or sequence of str, optional
        The table rows to omit, by id or else by their row number in the file.
    sheet : str, optional
        The worksheet to read. The default is the visible sheet with the most cells.
    categorical : bool
        Whether `use` may name text columns too, in which case the other text columns are omitted.
    """

    id_column: str | None = None
    use: str | Sequence[str] | None = None
    ignore: str | Sequence[str] | None = None
    transpose: bool = False
    header: bool | None = None
    skip_rows: int = 0
    delimiter: str | None = None
    decimal: str | None = None
    missing: str = "error"
    exclude: str | Sequence[str] | None = None
    sheet: str | None = None
    categorical: bool = False


@dataclass(frozen=True, eq=False)
class InputConfig(Config):
    """How any input is read.

    Attributes
    ----------
    input_format : str, optional
        The format of the input file, such as ``fasta`` or ``table``. By default it is recognised by its signature.
    alphabet : {"protein", "nucleotide"}, optional
        The alphabet of the sequences. By default it is inferred from the residues.
    similarity : bool
        Whether the input is a text file of similarities, which are converted to dissimilarities.
    """

    input_format: str | None = None
    alphabet: str | None = None
    similarity: bool = False
    table: TableConfig = TableConfig()
