"""The versioned .npz matrix: plain NumPy arrays, which load without running code."""

from dataclasses import MISSING, fields
from typing import IO, Any

import numpy as np

from seqclust.errors import DataError
from seqclust.io.streams.archives import open_archive, write_archive
from seqclust.io.streams.source import Source
from seqclust.model.config.inputs import InputConfig
from seqclust.model.matrices.dense_builder import UNRELATED_VALUES
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.matrices.provenance import Origin
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix

FORMAT = "seqclust-matrix"
VERSION = 2  # adds `fill_value`; a matrix that does not need it is written as version 1


def write_npz(matrix: DissimilarityMatrix, stream: IO[bytes]) -> None:
    arrays: dict[str, Any] = {
        "ids": matrix.ids,
        "ranks": matrix.unique_indices,
        "measure": matrix.measure,
    }
    if isinstance(matrix, SparseDissimilarityMatrix):
        arrays |= {"pairs": matrix.pairs, "values": matrix.values}
        if matrix.sparse.fill_value != np.float32(UNRELATED_VALUES.get(str(matrix.measure), np.nan)):
            arrays["fill_value"] = matrix.sparse.fill_value
    else:
        arrays |= {"condensed": matrix.condensed, "related": matrix.related}
    write_archive(
        stream,
        FORMAT,
        VERSION if "fill_value" in arrays else 1,
        arrays | (vars(matrix.origin) if matrix.origin else {}),
    )


def is_npz(source: Source) -> bool:
    """Return whether `source` is a zip archive other than a workbook."""
    return source.archive is not None and not source.is_workbook


def read_npz(source: Source, config: InputConfig) -> DissimilarityMatrix:
    """Read a dense or sparse matrix of any version up to `VERSION`."""
    if source.archive is None:
        raise DataError("this is not a .npz archive")
    with open_archive(source.archive, FORMAT, VERSION, "matrix") as archive:
        measure = str(archive["measure"]) if "measure" in archive else None
        ids = archive["ids"].tolist()
        matrix: DissimilarityMatrix
        if "pairs" in archive:
            pairs, values = archive["pairs"], archive["values"]
            matrix = SparseDissimilarityMatrix(
                pairs,
                values,
                ids,
                measure=measure,
                unique_indices=archive["ranks"],
                fill_value=archive.get("fill_value"),
            )
        else:
            matrix = DissimilarityMatrix(
                archive["condensed"],
                ids,
                measure=measure,
                unique_indices=archive["ranks"],
                related=archive.get("related"),
            )
        if "contents" in archive:
            names = [field.name for field in fields(Origin)[1:] if field.name in archive or field.default is MISSING]
            matrix.origin = Origin(archive["contents"], **{name: archive[name].item() for name in names})
            if matrix.origin.contents.shape != (matrix.unique_indices.max() + 1,) or not matrix.has_related_mask:
                raise ValueError("the provenance arrays do not match the matrix")
        return matrix
