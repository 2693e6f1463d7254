"""Convert any result to a pandas data frame or a worksheet."""

from dataclasses import fields
from typing import Any, cast

import numpy as np

from seqclust.evaluation.scores import Evaluation
from seqclust.evaluation.stability import Stability
from seqclust.io.matrices.files import build_matrix_columns
from seqclust.io.results.clusters import build_cluster_columns
from seqclust.io.results.ordinations import build_point_columns
from seqclust.io.results.predictions import build_prediction_columns
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.xlsx import Columns, write_sheets
from seqclust.model.clustering import Clustering
from seqclust.model.hits import SearchHits
from seqclust.model.ids.rules import get_source_index, get_source_keys
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.ordination import Ordination
from seqclust.model.predictions import CrossValidation, Predictions
from seqclust.model.table import Table
from seqclust.model.tree import Tree
from seqclust.splitting.partition import Split
from seqclust.trees.hierarchical.linkage import SpanningTree


def _build_columns(result: object) -> Columns:
    match result:
        case Clustering():
            return build_cluster_columns(result)
        case DissimilarityMatrix():
            return build_matrix_columns(result)
        case Ordination():
            return build_point_columns(["id", *result.axes], result.ids, result.scores)
        case Table():
            return [*build_point_columns(["id", *result.columns], result.ids, result.values), *result.text.items()]
        case Predictions() | CrossValidation():
            return build_prediction_columns(result)
        case Split():
            return [
                ("id", result.sequences.ids),
                ("set", np.array(result.names)[result.sets]),
                ("group", result.groups),
            ]
        case SearchHits():
            return list(result.to_dict().items())
        case Evaluation():
            return list(result.per_cluster.items())
        case Stability():
            values = [(field.name, getattr(result, field.name)) for field in fields(result)]
            return [("cluster", np.arange(len(result.noisy))), *values]
        case SpanningTree():
            source, target = np.array(result.ids, object)[result.edges].T
            return [("source", source), ("target", target), ("dissimilarity", result.lengths)]
        case Tree():
            nodes, names = np.arange(2 * len(result) - 1), [*result.ids, *[""] * (len(result) - 1)]
            columns = {"node": nodes, "parent": result.compute_parents(), "id": names, "length": result.branch_lengths}
            if result.supports:
                columns["support"] = [result.supports.get(node, "") for node in nodes.tolist()]
            is_explicit = ~np.isin(nodes, list(result.implied))
            return [(name, np.asarray(values)[is_explicit]) for name, values in columns.items()]
    raise TypeError(f"a {type(result).__name__} cannot be converted to a table")


def to_pandas(result: object) -> Any:
    """Convert a result to a pandas data frame.

    Parameters
    ----------
    result : object
        A clustering, matrix, tree, spanning tree, table, ordination, split, prediction, search result or evaluation.

    Returns
    -------
    pandas.DataFrame
        Indexed by item, cluster or node. Items have the index of the input Series or data frame, the keys of a mapping,
        or the indices in a list or array, so that a column can be assigned to the input. If the ids came from a
        column of a data frame, they are in the column ``id``.

    Raises
    ------
    TypeError
        If `result` has no tabular form.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.to_pandas(sc.DissimilarityMatrix([2], ids="ab")).loc["a", "b"].item()
    2.0
    """
    import pandas

    if isinstance(result, DissimilarityMatrix):
        index = _build_index(get_source_keys(result.ids))
        return pandas.DataFrame(np.asarray(result), index, index.set_names([None] * index.nlevels))
    columns = [(name, _restore_keys(result, name, values)) for name, values in _build_columns(result)]
    names = [name for name, _ in columns]
    index = None
    if names[0] == "id":
        ids = cast(Any, result.sequences if isinstance(result, Split) else result).ids
        index = _build_index(keys := get_source_keys(ids))
        if keys is ids and get_source_index(ids) is not None:
            index = get_source_index(ids)
        else:
            del columns[0]
    elif names[0] in ("cluster", "node"):
        index = pandas.Index(columns.pop(0)[1], name=names[0])
    frame = pandas.DataFrame({position: values for position, (_, values) in enumerate(columns)}, index)
    return frame.set_axis([name for name, _ in columns], axis="columns")


def _build_index(keys: Any) -> Any:
    import pandas

    index = keys if isinstance(keys, pandas.Index) else pandas.Index(keys if isinstance(keys, range) else list(keys))
    return index.rename("id") if index.names == [None] else index


def _restore_keys(result: object, column_name: str, values: Any) -> Any:
    """Replace the ids in a column that refers to items by the input's own index labels."""
    match result, column_name:
        case (Clustering(ids=ids), "representative") | (SpanningTree(ids=ids), "source" | "target"):
            pass
        case (Tree(ids=ids), "id") | (SearchHits(query_ids=ids), "qseqid") | (SearchHits(target_ids=ids), "sseqid"):
            pass
        case _:
            return list(values) if isinstance(values, tuple) else values
    if (keys := get_source_keys(ids)) is ids:
        return values
    key_by_id = dict(zip(ids, keys, strict=True))
    return [key_by_id.get(name, name) for name in values]


def write_xlsx(path: PathLike, /, **results: object) -> None:
    """Write a workbook with a sheet for each result.

    Parameters
    ----------
    path : path
        The output file.
    **results
        Anything that `to_pandas` accepts, under the name of its sheet.

    Raises
    ------
    DataError
        If the file cannot be written, or a result exceeds the size of a sheet.
    TypeError
        If a result has no tabular form.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_xlsx("results.xlsx", distances=sc.DissimilarityMatrix([2], ids="ab"))
    """
    write_sheets(path, {name: _build_columns(result) for name, result in results.items()})
