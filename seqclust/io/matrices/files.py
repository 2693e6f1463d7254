"""Read and write dissimilarity matrices in any of their formats."""

import numpy as np

from seqclust.errors import DataError, reject_options, require_choice
from seqclust.io.matrices.npz import write_npz
from seqclust.io.matrices.phylip import iter_phylip_lines
from seqclust.io.matrices.square import (
    find_matrix_header,
    iter_matrix_tsv_lines,
    read_square_matrix,
)
from seqclust.io.registry import detect_format
from seqclust.io.streams.extensions import require_extension
from seqclust.io.streams.output import infer_format, open_output, write_lines
from seqclust.io.streams.source import PathLike, open_source
from seqclust.io.tables.layout import detect_layout
from seqclust.io.tables.writing import write_delimited
from seqclust.io.tables.xlsx import Columns, validate_sheet_size, write_sheets
from seqclust.model.choices import MATRIX_FORMATS
from seqclust.model.config.inputs import InputConfig
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix

_EXTENSIONS = {"npz": "npz", "phy": "phylip", "phylip": "phylip", "xlsx": "xlsx"}


def write_matrix(matrix: DissimilarityMatrix, path: PathLike | None, *, format: str | None = None) -> None:
    """Write a matrix.

    Parameters
    ----------
    matrix : DissimilarityMatrix
        The matrix.
    path : path or None
        The output file, or None for standard output.
    format : {"tsv", "phylip", "xlsx", "npz"}, optional
        The default follows the extension of `path`, or else is TSV. Only npz stores the measure and related pairs.

    Raises
    ------
    UsageError
        If the extension of `path` denotes another format.

    Examples
    --------
    >>> import seqclust as sc
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     sc.write_matrix(sc.DissimilarityMatrix([0.5], ids="ab"), f"{directory}/matrix.npz")
    """
    format = format or infer_format(path, _EXTENSIONS, "tsv")
    require_choice("matrix format", format, MATRIX_FORMATS)
    require_extension(path, *(("tsv", "csv") if format == "tsv" else (format,)))
    if format == "npz":
        with open_output(path) as stream:
            write_npz(matrix, stream)
    elif format == "xlsx":
        validate_sheet_size(len(matrix), len(matrix) + 1)
        write_sheets(path, {"seqclust": build_matrix_columns(matrix)})
    elif format == "phylip":
        write_lines(path, iter_phylip_lines(matrix))
    else:
        write_delimited(path, iter_matrix_tsv_lines(matrix))


def build_matrix_columns(matrix: DissimilarityMatrix) -> Columns:
    return [("id", matrix.ids), *zip(matrix.ids, np.asarray(matrix), strict=True)]


def read_matrix(path: PathLike, *, similarity: bool = False, input_format: str | None = None) -> DissimilarityMatrix:
    """Read a matrix or a list of pairs.

    Parameters
    ----------
    path : path
        A TSV, CSV, xlsx, PHYLIP, MEGA or .npz matrix, or a pair list such as the output of BLAST or Mash.
    similarity : bool
        Whether the values are similarities. A value s then becomes ``1 - s / sqrt(s_aa * s_bb)``.
    input_format : str, optional
        The format of the file. By default it is recognised by its signature.

    Returns
    -------
    DissimilarityMatrix
        The matrix, which is a `SparseDissimilarityMatrix` for a pair list.

    Raises
    ------
    DataError
        If the file is not a matrix, or has an invalid cell.
    UsageError
        If `similarity` does not apply to the format.

    Examples
    --------
    >>> import seqclust as sc
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     sc.write_matrix(sc.DissimilarityMatrix([0.5], ids="ab"), f"{directory}/matrix.phy")
    ...     sc.read_matrix(f"{directory}/matrix.phy")["a", "b"]
    0.5
    """
    with open_source(path) as source:
        format = detect_format(source, input_format)
        if "similarity" not in format.options:
            reject_options(f"to the format {format.name}", similarity=similarity)
        if format.kind == "matrix":
            return format.read(source, InputConfig(input_format=input_format, similarity=similarity))
        if not format.is_delimited or (header_row := find_matrix_header(layout := detect_layout(source))) is None:
            raise DataError("not a matrix with the same names on rows and columns")
        return read_square_matrix(layout, header_row, similarity)
