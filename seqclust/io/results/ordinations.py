"""An ordination as tables of coordinates and a JSON summary."""

import json
from collections.abc import Sequence
from itertools import chain

import numpy as np

from seqclust.errors import UsageError
from seqclust.io.streams.extensions import get_extension_format, require_extension
from seqclust.io.streams.output import atomic_outputs, write_lines
from seqclust.io.streams.source import PathLike
from seqclust.io.tables.numbers import format_numbers
from seqclust.io.tables.writing import write_delimited
from seqclust.io.tables.xlsx import Columns, write_sheets
from seqclust.model.ordination import Ordination


def build_point_columns(header: list[str], names: Sequence[str], points: np.ndarray) -> Columns:
    return list(zip(header, [names, *points.T], strict=True))


def _write_points(path: PathLike | None, header: list[str], names: Sequence[str], points: np.ndarray) -> None:
    if get_extension_format(path) == "xlsx":
        return write_sheets(path, {"seqclust": build_point_columns(header, names, points)})
    rows = (f"{name}\t" + format_numbers(row, "\t") for name, row in zip(names, points, strict=True))
    write_delimited(path, chain(["\t".join(header)], rows))


def write_ordination(
    ordination: Ordination,
    path: PathLike | None,
    *,
    loadings: PathLike | None = None,
    biplot: PathLike | None = None,
    centroids: PathLike | None = None,
    summary: PathLike | None = None,
) -> None:
    """Write the coordinates of the items, and any other part of an ordination that is given a path.

    Residual axes follow the constrained axes.

    Parameters
    ----------
    ordination : Ordination
        The ordination.
    path : path or None
        The output file, whose extension selects TSV, CSV or xlsx. None or ``-`` is standard output.
    loadings : path, optional
        A table of the variables' coordinates.
    biplot : path, optional
        A table of the constraints' arrows.
    centroids : path, optional
        A table of the centroids of the categorical constraints' levels.
    summary : path, optional
        A JSON file of the eigenvalues, the explained fractions, the stress and the permutation test.

    Raises
    ------
    DataError
        If a file cannot be written.
    UsageError
        If the ordination lacks a requested part, or an extension denotes another format.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.write_ordination(sc.pca(sc.example_path("iris")), "scores.tsv", loadings="loadings.tsv")
    """
    if loadings is not None and not ordination.variables:
        raise UsageError(f"{ordination.method} has no loadings")
    if biplot is not None and ordination.biplot is None:
        raise UsageError(f"{ordination.method} has no constraints for a biplot")
    if centroids is not None and not ordination.levels:
        raise UsageError("only constraints that are categories have centroids")
    require_extension(summary, "json")
    ordinations = [ordination] if ordination.residual is None else [ordination, ordination.residual]
    axes = [axis for component in ordinations for axis in component.axes]
    with atomic_outputs():
        if loadings is not None:
            points = np.hstack([component.loadings for component in ordinations])
            _write_points(loadings, ["variable", *axes], ordination.variables, points)
        if biplot is not None and ordination.biplot is not None:
            _write_points(biplot, ["constraint", *ordination.axes], ordination.constraints, ordination.biplot)
        if centroids is not None and ordination.centroids is not None:
            _write_points(centroids, ["level", *ordination.axes], ordination.levels, ordination.centroids)
        if summary is not None:
            record = {
                "method": ordination.method,
                "axes": axes,
                "eigenvalues": [value for component in ordinations for value in component.eigenvalues.tolist()],
                "explained": [value for component in ordinations for value in component.explained.tolist()],
                "total": ordination.total,
                "stress": ordination.stress,
                "test": ordination.test and ordination.test._asdict(),
            }
            write_lines(
                summary, [json.dumps({key: entry for key, entry in record.items() if entry is not None}, indent=2)]
            )
        _write_points(path, ["id", *axes], ordination.ids, np.hstack([component.scores for component in ordinations]))
