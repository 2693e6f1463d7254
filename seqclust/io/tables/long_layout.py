"""Tables in long layout, with one row for each pair of an item and a feature."""

import re
from dataclasses import replace

import numpy as np

from seqclust.errors import DataError
from seqclust.io.streams.source import Source
from seqclust.io.tables.building import build_table
from seqclust.io.tables.columns import Column, RawTable, find_column, find_columns
from seqclust.io.tables.headers import read_columns
from seqclust.io.tables.layout import detect_layout
from seqclust.model.config.inputs import InputConfig
from seqclust.model.table import Table
from seqclust.runtime.resources import require_memory

_SAMPLE_COLUMN_PATTERN = re.compile(r"#?(sample|site|plot)[ _.-]?(id|name)?", re.IGNORECASE)


def read_long_table(source: Source, config: InputConfig, label: str | None) -> Table:
    """Pivot the columns of items, features and values into a table, in which an absent pair is 0.

    The items are in ``id_column``, or else in a column named like a sample, or else in the first. ``use`` names the
    columns of features and of values, in that order, if the file has more than three.
    """
    import pandas as pd

    options = config.table
    raw = read_columns(detect_layout(source, options), options)
    if options.id_column is not None:
        item_index = find_column(raw.names, options.id_column)
    else:
        item_index = next((index for index, name in enumerate(raw.names) if _SAMPLE_COLUMN_PATTERN.fullmatch(name)), 0)
    omitted_indices = {item_index, *find_columns(raw.names, options.ignore)}
    indices = [
        index for index in find_columns(raw.names, options.use) or range(len(raw.names)) if index not in omitted_indices
    ]
    if len(indices) != 2:
        raise DataError(
            "a long table has columns of items, features and values: pass --id-column and --use FEATURE,VALUE"
        )
    items, features, values = (raw.columns[index] for index in (item_index, *indices))
    assert raw.row_numbers is not None
    invalid_rows = [
        *values.find_text_rows(),
        *(column.cells.index("") for column in (items, features) if "" in column.cells),
    ]
    if invalid_rows:
        raise DataError(
            f"row {raw.row_numbers[min(invalid_rows)]} needs a name in each of {items.name} and {features.name}, "
            f"and a number in {values.name}"
        )
    (rows, ids), (columns, names) = (pd.factorize(np.array(column.cells, object)) for column in (items, features))
    if (is_duplicate := pd.Index(rows * len(names) + columns).duplicated()).any():
        row = int(is_duplicate.argmax())
        raise DataError(f"row {raw.row_numbers[row]} repeats the pair {items.cells[row]}, {features.cells[row]}")
    require_memory(16 * len(ids) * len(names), f"a table of {len(ids):,} by {len(names):,}", "use fewer features")
    pivoted = np.zeros((len(names), len(ids)))
    pivoted[columns, rows] = values.numbers
    wide = RawTable(list(map(Column, names, pivoted)), ids=ids.tolist(), has_types=True)
    return build_table(wide, replace(options, id_column=None, use=None, ignore=None), label)
