"""Load any input, on disk or in memory, as a labelled type."""

from dataclasses import replace
from numbers import Number
from typing import Any, cast

import numpy as np

from seqclust.errors import DataError, reject_options
from seqclust.io.registry import detect_format
from seqclust.io.sequences.frames import list_sequence_columns
from seqclust.io.sequences.reading import (
    SequencesLike,
    add_records,
    as_sequences,
    extract_paths,
    read_sequence_files,
)
from seqclust.io.streams.source import PathLike, open_source
from seqclust.io.tables.generic import is_dissimilarity_like
from seqclust.io.tables.labels import LabelsLike, resolve_labels
from seqclust.io.tables.reading import as_table, get_label_cells, is_frame
from seqclust.model.config.inputs import InputConfig, TableConfig
from seqclust.model.dataset import Dataset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.records import SequenceSetBuilder
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.model.tree import Tree
from seqclust.runtime.log import format_names

InputLike = SequencesLike | DissimilarityMatrix | Table


def load_input(data: InputLike, config: InputConfig = InputConfig(), label: str | None = None) -> Dataset:
    """Load sequences, a matrix or a table, as `load_any` does."""
    if isinstance(dataset := load_any(data, config, label), Tree):
        raise DataError("this is a tree, which only the commands tree, cluster and evaluate accept")
    return dataset


def load_any(data: InputLike | Tree, config: InputConfig = InputConfig(), label: str | None = None) -> Dataset | Tree:
    """Load sequences, a matrix, a table or a tree. `label` names a table's column of labels."""
    matrix_options: tuple[str, ...] = ()
    if paths := extract_paths(data):
        dataset, matrix_options = _load_files(paths, config, label)
    else:
        reject_options("except to a file", input_format=config.input_format)
        if is_frame(data) and label is None and _holds_sequences(data, config):
            config.table.reject_options("to a data frame of sequences", ("id_column",))
            data = as_sequences(cast(Any, data), alphabet=config.alphabet, id_column=config.table.id_column)
            config = replace(config, table=TableConfig())
        dataset = _convert_object(data, config, label)
    if "similarity" not in matrix_options or not isinstance(dataset, DissimilarityMatrix):
        reject_options("except to a matrix in a text file", similarity=config.similarity)
    if not isinstance(dataset, SequenceSet):
        reject_options("except to sequences", alphabet=config.alphabet)
    if not isinstance(dataset, Table):
        reject_options("except to a table", label=label)
        config.table.reject_options("except to a table", matrix_options)
    return dataset


def _load_files(
    paths: list[PathLike], config: InputConfig, label: str | None
) -> tuple[Dataset | Tree, tuple[str, ...]]:
    """Return the data in `paths`, and the `Format.options` of its format."""
    with open_source(paths[0]) as source:
        format = detect_format(source, config.input_format)
        if format.kind == "clusters":
            raise DataError("the file holds clusters, which only evaluate and --existing accept")
        if format.kind != "sequences" and len(paths) > 1:
            raise DataError("not sequences, and only sequence files can be combined")
        if format.kind == "tree":
            return format.read(source), format.options
        if format.kind == "matrix":
            return format.read(source, config), format.options
        if format.kind == "table":
            return format.read(source, config, label), format.options
        add_records(source, builder := SequenceSetBuilder(), format.name)
    return read_sequence_files(builder, paths[1:], config.alphabet, input_format=config.input_format), ()


def _holds_sequences(frame: Any, config: InputConfig) -> bool:
    """Return whether `frame` is to be read as sequences. Raise `DataError` if it could be measurements too."""
    names, table = list_sequence_columns(frame), config.table
    if not names or table.use or table.ignore or table.transpose or table.id_column in names:
        return False
    numeric_names = [
        str(name)
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True)
        if getattr(dtype, "kind", "O") in "fiu" and name != table.id_column and str(name).lower() != "id"
    ]
    if numeric_names and config.alphabet is None:
        raise DataError(
            f"the data frame has sequences ({names[0]}) and numbers ({format_names(numeric_names)}): pass "
            f"read_sequences(frame) for the sequences, or frame.drop(columns={names[0]!r}) for the numbers"
        )
    return True


def _convert_object(data: InputLike | Tree, config: InputConfig, label: str | None) -> Dataset | Tree:
    """Return the labelled type for an object in memory."""
    if isinstance(data, Tree | DissimilarityMatrix):
        return data
    if is_frame(data) and _has_matching_axis_labels(data):
        return DissimilarityMatrix(np.asarray(data), cast(Any, data).columns)
    if isinstance(data, Table) or is_frame(data) or is_numeric_data(data):
        table = as_table(data, config.table, label)
        is_flat = table.shape[1] == 1 and np.ndim(cast(Any, data)) == 1
        if not isinstance(data, Table) and (is_flat or is_dissimilarity_like(table.values)):
            raise DataError("this could be dissimilarities or measurements: wrap it in DissimilarityMatrix or Table")
        return table
    return as_sequences(data, alphabet=config.alphabet)


def is_numeric_data(data: object) -> bool:
    """Return whether `data` is an array or a Series of numbers. A list is tested by its first entry."""
    if isinstance(data, list | tuple) and data:
        return isinstance(data[0], Number) or is_numeric_data(data[0])
    if isinstance(data, np.ndarray) and data.dtype.kind == "O":
        return is_numeric_data(list(data.flat[:1]))
    return hasattr(data, "__array__") and getattr(getattr(data, "dtype", None), "kind", "O") in "fiub"


def _has_matching_axis_labels(frame: Any) -> bool:
    return list(frame.columns) == list(getattr(frame, "index", ())) != list(range(len(frame)))


def is_possible_matrix(numbers: Any) -> bool:
    """Return whether `numbers` is one-dimensional, or is symmetric with a zero diagonal."""
    if not len(numbers) or np.ndim(next(iter(numbers))) == 0:
        return True
    return len(numbers) == len(numbers[0]) and is_dissimilarity_like(Table(numbers).values)


def load_labeled_dataset(
    data: InputLike, label: str | None, labels: LabelsLike, config: InputConfig
) -> tuple[Dataset, LabelsLike]:
    """Load `data` and its labels. `label` names their column in the file `labels`, or else in the table."""
    dataset = load_input(data, config, label if labels is None else None)
    if label is None:
        return dataset, labels
    if labels is None and isinstance(dataset, Table):
        return dataset, get_label_cells(dataset)
    return dataset, resolve_labels(dataset.ids, labels, label)
