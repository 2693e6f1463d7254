"""The roles of the columns under the fixed headers of mothur, featureCounts and Bracken.

The header identifies these tables, so they are recognised in any delimited text, worksheet or data frame.
"""

import re
from dataclasses import dataclass, replace

from seqclust.errors import DataError
from seqclust.io.tables.columns import Column, RawTable, find_columns
from seqclust.model.config.inputs import TableConfig
from seqclust.runtime.log import format_names


@dataclass(frozen=True)
class ToolHeader:
    """The header of one tool's table. Names and patterns are in lower case, without spaces and underscores.

    Attributes
    ----------
    id_column : str
        The name of the column of ids.
    signature : tuple of str
        Patterns that each match the name of another column, in any order.
    annotations : str
        A pattern for the names of the columns that hold no abundances.
    suffix : str
        The text that the tool appends to the name of each sample.
    """

    id_column: str
    signature: tuple[str, ...]
    annotations: str
    suffix: str = ""

    def matches(self, names: list[str]) -> bool:
        """Return whether the normalised `names` include the id column and the signature."""
        return self.id_column in names and all(any(map(re.compile(part).fullmatch, names)) for part in self.signature)


_MOTHUR_FEATURE_COUNT = "num(otu|asv|phylo(type)?|rep|cluster)s?"
_MOTHUR_SHARED = ToolHeader("group", ("label", _MOTHUR_FEATURE_COUNT), f"label|{_MOTHUR_FEATURE_COUNT}")
_TOOL_HEADERS = (
    _MOTHUR_SHARED,
    ToolHeader("representativesequence", ("total", "(?!total$|representativesequence$).+"), "total"),
    ToolHeader("geneid", ("chr", "start", "end", "strand", "length"), "chr|start|end|strand|length"),
    ToolHeader("name", ("taxonomylvl", "newestreads"), "taxonomy(id|lvl)|(krakenassigned|added|fractiontotal)reads"),
    ToolHeader("name", ("taxonomylvl", ".+num"), "taxonomy(id|lvl)|.+frac", "_num"),
)


def apply_tool_header(raw: RawTable, options: TableConfig) -> tuple[RawTable, TableConfig]:
    """Return `raw` and `options` with the id column and the annotation columns that a known header implies."""
    names = raw.names
    keys = [name.lower().replace(" ", "").replace("_", "") for name in names]
    header = next((header for header in _TOOL_HEADERS if header.matches(keys)), None)
    if header is None:
        return raw, options
    if header is _MOTHUR_SHARED:
        _reject_several_labels(raw.columns[keys.index("label")])
    columns = [
        replace(column, is_categorical=True)
        if re.fullmatch(header.annotations, key)
        else replace(column, name=column.name.removesuffix(header.suffix))
        for column, key in zip(raw.columns, keys, strict=True)
    ]
    use, ignore = (find_columns(names, requested) for requested in (options.use, options.ignore))
    if options.transpose:  # the annotations describe features, which a table cannot store
        ignore += [index for index, column in enumerate(columns) if column.is_categorical and index not in use]
    options = replace(
        options,
        id_column=options.id_column or names[keys.index(header.id_column)],
        use=[columns[index].name for index in use] or None,
        ignore=[columns[index].name for index in ignore] or None,
    )
    return replace(raw, columns=columns), options


def _reject_several_labels(column: Column) -> None:
    """Raise `DataError` if a shared file holds more than one table, each for its own distance label."""
    labels = [label for label in dict.fromkeys(column.cells) if label != "label"]
    if len(labels) > 1:
        raise DataError(
            f"the shared file has tables for {len(labels)} labels ({format_names(labels)}); expected one: "
            "delete the rows of the other labels"
        )
