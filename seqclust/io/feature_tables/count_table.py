"""mothur's compressed count table, whose rows list only the non-zero abundances as ``sample_number,count``."""

import numpy as np

from seqclust.errors import DataError
from seqclust.io.feature_tables.tool_headers import apply_tool_header
from seqclust.io.streams.source import Source
from seqclust.io.tables.building import build_table
from seqclust.io.tables.columns import Column, RawTable
from seqclust.model.config.inputs import InputConfig
from seqclust.model.table import Table
from seqclust.runtime.resources import require_memory


def is_compressed_count_table(source: Source) -> bool:
    """Return whether `source` starts with the comment that mothur writes."""
    return source.head.lstrip().startswith("#Compressed Format: groupIndex,abundance")


def read_compressed_count_table(source: Source, config: InputConfig, label: str | None) -> Table:
    """Read the file as the full count table that it abbreviates, with a row for each sequence."""
    rows = [(number, line.split()) for number, line in enumerate(source.stream, 1) if line.strip()]
    rows = [(number, cells) for number, cells in rows if not cells[0].startswith("#")]
    if len(rows) < 2 or rows[0][1][:2] != ["Representative_Sequence", "total"]:
        raise DataError("a mothur count table has the header Representative_Sequence, total, and a row below it")
    (_, names), *rows = rows
    require_memory(16 * len(rows) * len(names), f"a table of {len(rows):,} by {len(names):,}", "use fewer sequences")
    counts = np.zeros((len(names) - 1, len(rows)))  # the totals, then the samples by their number
    for row, (row_number, cells) in enumerate(rows):
        try:
            total, pairs = int(cells[1]), (cell.split(",") for cell in cells[2:])
            count_by_sample = {int(sample): int(count) for sample, count in pairs}
        except (ValueError, IndexError):
            raise DataError(f"row {row_number} is not a name, a total and cells of the form sample,count") from None
        if not all(1 <= sample < len(counts) for sample in count_by_sample):
            raise DataError(f"row {row_number} has a sample number outside 1 to {len(counts) - 1}")
        if len(counts) > 1 and sum(count_by_sample.values()) != total:
            raise DataError(f"the counts in row {row_number} do not sum to its total of {total}")
        counts[[0, *count_by_sample], row] = [total, *count_by_sample.values()]
    columns = [Column(names[0], [cells[0] for _, cells in rows]), *map(Column, names[1:], counts)]
    raw = RawTable(columns, row_numbers=np.array([number for number, _ in rows]), has_types=True)
    return build_table(*apply_tool_header(raw, config.table), label)
