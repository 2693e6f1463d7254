"""BIOM tables: version 1.0 (JSON) and 2.1 (HDF5) are read, and 2.1 is written."""

import io
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from seqclust.errors import DataError
from seqclust.io.streams.output import open_output
from seqclust.io.streams.source import HDF5_MAGIC, PathLike, Source, translate_read_errors
from seqclust.io.tables.building import build_table
from seqclust.io.tables.columns import Column, RawTable, find_column
from seqclust.io.tables.xlsx import Columns
from seqclust.model.config.inputs import InputConfig
from seqclust.model.table import Table
from seqclust.runtime.resources import require_memory

_JSON_START = re.compile(r'\s*\{\s*"(?=[\s\S]*"(format_url|matrix_type|rows|columns)"\s*:)')
_CREATION_DATE = datetime(1970, 1, 1)  # The format requires a date. A fixed one makes the output reproducible.


def is_biom(source: Source) -> bool:
    """Return whether `source` is HDF5, or a JSON object with a key of BIOM."""
    return source.has_magic(HDF5_MAGIC) or bool(_JSON_START.match(source.head))


def read_biom(source: Source, config: InputConfig, label: str | None) -> Table:
    """Read the samples as rows and the observations as columns. The metadata of the items becomes text columns."""
    options, biom_table = config.table, _parse_biom(source)
    feature_count, sample_count = biom_table.shape
    if not feature_count or not sample_count:
        raise DataError(f"the BIOM table has {feature_count:,} observations and {sample_count:,} samples")
    description = f"a table of {sample_count:,} by {feature_count:,}"
    require_memory(16 * sample_count * feature_count, description, "filter out the rare features first")
    columns = list(map(Column, map(str, biom_table.ids("observation")), biom_table.matrix_data.toarray()))
    table = build_table(RawTable(columns, ids=list(map(str, biom_table.ids())), has_types=True), options)
    axis = "observation" if options.transpose else "sample"
    metadata_by_id = dict(zip(map(str, biom_table.ids(axis)), biom_table.metadata(axis=axis) or (), strict=False))
    text = _convert_metadata([metadata_by_id.get(name) or {} for name in table.ids])
    if label is not None:
        if not text:
            raise DataError(f"label={label!r} cannot be read, because the BIOM table has no {axis} metadata")
        name = list(text)[find_column(list(text), label)]
        text = {name: text[name]} | text
    return Table(table.values, table.ids, table.columns, text=text)


def _parse_biom(source: Source) -> Any:
    import biom
    import h5py
    import orjson

    with translate_read_errors():
        if source.archive is None:
            return biom.Table.from_json(orjson.loads(source.stream.read()))
        with h5py.File(source.archive) as file:
            if not {"observation", "sample"} <= file.keys():
                raise DataError("this HDF5 file is not a BIOM table: it lacks the groups observation and sample")
            return biom.Table.from_hdf5(file)


def _convert_metadata(records: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Return a text column for each key of `records`. The ranks of a taxonomy are joined by semicolons."""

    def format_value(value: Any) -> str:
        if isinstance(value, list | tuple | np.ndarray):
            return ";".join(map(format_value, value))
        return "" if value is None else str(value).strip()

    keys = dict.fromkeys(key for record in records for key in record)
    return {str(key): [format_value(record.get(key)) for record in records] for key in keys}


def write_biom(columns: Columns, path: PathLike) -> None:
    """Write `columns`, which are the ids of the observations and then the counts of each sample."""
    import biom
    import h5py

    (_, observation_ids), *samples = columns
    sample_ids, counts = [name for name, _ in samples], np.column_stack([cells for _, cells in samples])
    table = biom.Table(counts, list(observation_ids), sample_ids, type="OTU table")
    try:
        with h5py.File(buffer := io.BytesIO(), "w") as file:  # HDF5 seeks, which a pipe or a compressor cannot
            table.to_hdf5(file, "seqclust", creation_date=_CREATION_DATE)
    except UnicodeEncodeError as error:
        raise DataError(f"cannot write {path}: BIOM requires UTF-8, which the id {error.object!a} is not") from None
    with open_output(path) as stream:
        stream.write(buffer.getbuffer())
