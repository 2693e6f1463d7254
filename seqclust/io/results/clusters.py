"""The table of clusters: a header, then one row for each item, in input order."""

from typing import Any

import numpy as np

from seqclust.errors import DataError
from seqclust.io.registry import find_format
from seqclust.io.streams.source import PathLike, get_display_name, open_source
from seqclust.io.tables.columns import Column
from seqclust.io.tables.labels import parse_label_table, read_label_rows
from seqclust.io.tables.writing import write_columns
from seqclust.io.tables.xlsx import Columns
from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.ids.rules import get_files, validate_ids
from seqclust.model.tree import Tree
from seqclust.runtime.log import format_names, logger

ClusteringLike = Clustering | PathLike

_MATCH_COLUMNS = ("identity", "coverage", "strand")


def write_clusters(clustering: Clustering, path: PathLike | None) -> None:
    """Write the columns ``id``, ``cluster`` and ``representative``, and any others that the clustering has.

    Parameters
    ----------
    clustering : Clustering
        The clusters.
    path : path or None
        The output file, whose extension selects TSV, CSV or xlsx. None or ``-`` is standard output.

    Raises
    ------
    DataError
        If the file cannot be written.
    UsageError
        If its extension denotes another format.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_clusters(sc.cluster(sc.DissimilarityMatrix([1, 4, 4], ids="abc"), k=2), "clusters.tsv")
    """
    write_columns(path, build_cluster_columns(clustering))


def build_cluster_columns(clustering: Clustering) -> Columns:
    names = [*(clustering.ids[item] for item in clustering.representatives.tolist()), ""]
    representatives = [names[label] for label in clustering.labels.tolist()]
    base_columns: list[tuple[str, Any]] = [
        ("id", clustering.ids),
        ("cluster", clustering.labels),
        ("representative", representatives),
    ]
    file_columns = [("file", files)] if (files := get_files(clustering.ids)) else []
    return [*base_columns, *clustering.columns.items(), *file_columns]


def read_clusters(path: PathLike) -> Clustering:
    """Read a table of ids and clusters, or the clusters of CD-HIT, USEARCH, MMseqs2 or mothur.

    Parameters
    ----------
    path : path
        The file. In a table, cluster -1 is noise.

    Returns
    -------
    Clustering
        The clusters, with the file's names for them in the column ``name``. If the file names no representative, a
        cluster is represented by its first id in alphabetical order.

    Raises
    ------
    DataError
        If the file does not hold clusters, or repeats an id.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_clusters(sc.cluster(sc.DissimilarityMatrix([1, 4, 4], ids="abc"), k=2), "clusters.tsv")
    >>> sc.read_clusters("clusters.tsv").members()
    [['a', 'b'], ['c']]
    """
    if isinstance(result := read_clusters_or_tree(path), Tree):
        raise DataError(f"{get_display_name(path)}: this is a tree, not a table of clusters")
    return result


def read_clusters_or_tree(path: PathLike) -> Clustering | Tree:
    with open_source(path) as source:
        format = find_format(source, "tree", "clusters")
        if format and format.kind == "tree":
            return format.read(source)
        rows = format.read(source.stream) if format else read_label_rows(source)
        cluster_by_id, extra_columns = parse_label_table(
            rows, default_column="cluster", extra_columns=("representative", *_MATCH_COLUMNS)
        )
        if not any(cluster_by_id.values()):
            raise DataError("no item has a cluster")
        if not all(cluster_by_id.values()):
            unassigned = [item for item, name in cluster_by_id.items() if not name]
            logger.warning("%s: without a cluster, so counted as noise: %s", source.name, format_names(unassigned))
            cluster_by_id |= dict.fromkeys(unassigned, str(NOISE))
        return _build_clustering(cluster_by_id, extra_columns)


def _build_clustering(cluster_by_id: dict[str, str], extra_columns: dict[str, list[str]]) -> Clustering:
    """Build a clustering whose representatives are those listed, else the items that name clusters, else first ids."""
    ids, names = validate_ids(cluster_by_id, len(cluster_by_id)), list(cluster_by_id.values())
    unique_names = sorted(sorted(set(names)), key=len)  # 9 comes before 10
    representative_by_cluster = {
        cluster_by_id[item]: item
        for item in sorted(set(extra_columns.get("representative", ())))
        if item in cluster_by_id
    }
    representative_by_cluster |= {
        name: name for name in unique_names if cluster_by_id.get(name) == name and not name.lstrip("-").isdecimal()
    }
    if set(unique_names) - {*representative_by_cluster, str(NOISE)}:
        representative_by_cluster = {
            cluster_by_id[item]: item for item in sorted(ids, reverse=True)
        } | representative_by_cluster
    representative_ids = set(representative_by_cluster.values())
    index_by_id = {item: index for index, item in enumerate(ids) if item in representative_ids}
    representatives = np.array(
        [NOISE if name == str(NOISE) else index_by_id[representative_by_cluster[name]] for name in unique_names]
    )
    cluster_indices = np.fromiter(
        map({name: index for index, name in enumerate(unique_names)}.__getitem__, names), np.int64, len(ids)
    )
    columns = {"name": np.array(unique_names)[cluster_indices]}
    if all(len(extra_columns.get(name, ())) == len(ids) for name in _MATCH_COLUMNS):
        columns |= {name: Column(name, extra_columns[name]).numbers for name in ("identity", "coverage")}
        columns["strand"] = np.array(extra_columns["strand"])
    return Clustering.from_representatives(ids, representatives[cluster_indices], cluster_indices, columns=columns)


def as_clustering(clustering: ClusteringLike) -> Clustering:
    return clustering if isinstance(clustering, Clustering) else read_clusters(clustering)
