"""PHYLIP distance matrices, and the triangles of percent identities that fastANI and skani write in that layout."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, tee

import numpy as np

from seqclust.errors import DataError
from seqclust.io.matrices.similarities import build_matrix_from_square, infer_similarity_scale
from seqclust.io.streams.source import Source
from seqclust.io.tables.numbers import format_numbers, parse_number, parse_row
from seqclust.model.config.inputs import InputConfig
from seqclust.model.ids.rules import validate_ids
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory

_SIGNATURE = re.compile(r"\s*\d+[ \t]*\n(?!(?:\s*[\d.]+[ \t]*\n){2})\s*[^>\s]\S*(?:[ \t]+\S|[ \t]*\n\s*\S+[ \t]+\S)")
_ANI_CELL = re.compile(r"NA|0\.00|(?:100|[6-9]\d)\.(?:\d{6}|\d\d)")  # fastANI has 6 decimals, and skani 2
_MIN_ANI = 60
_INSPECTED_ROW_COUNT = 4

RowRange = Callable[[int, int], range]  # the columns of a row, from its index and the item count
_ROW_RANGES: tuple[RowRange, ...] = (
    lambda row, count: range(count),
    lambda row, count: range(row, count),
    lambda row, count: range(row + 1, count),
    lambda row, count: range(row + 1),
    lambda row, count: range(row),
)


def iter_phylip_lines(matrix: DissimilarityMatrix) -> Iterator[str]:
    """Yield the lines of a square matrix, in which names are not truncated."""
    names = validate_ids(("_".join(name.split()) for name in matrix.ids), len(matrix))
    if names[0].startswith(">"):
        raise DataError(
            f"a PHYLIP matrix that starts with the id {names[0]} would be read as FASTA: use another format"
        )
    if names != matrix.ids:
        logger.warning("PHYLIP names cannot contain spaces, so spaces are written as underscores")
    yield str(len(matrix))
    for name, row in zip(names, matrix.iter_rows(), strict=True):
        yield f"{name:<9} {format_numbers(row, ' ')}"


def is_phylip(source: Source) -> bool:
    """Return whether `source` starts with a count of items, followed by rows that have names."""
    return bool(_SIGNATURE.match(source.head))


def is_ani_matrix(source: Source) -> bool:
    """Return whether `source` is a tab-separated lower triangle of percentages, formatted as by fastANI or skani."""
    if not is_phylip(source):
        return False
    rows = [line.split("\t")[1:] for line in map(str.strip, source.head.strip().split("\n")[1:]) if line]
    cells = {cell for row in rows for cell in row}
    is_triangle = all(len(row) - index == len(rows[0]) < 2 for index, row in enumerate(rows))
    return is_triangle and bool(cells - {"0.00"}) and all(map(_ANI_CELL.fullmatch, cells))


def read_ani_matrix(source: Source, config: InputConfig) -> DissimilarityMatrix:
    """Read percent identities as 1 - ANI / 100. NA and 0 mark unrelated genomes."""
    square, ids, _ = _parse_matrix((re.sub(r"(?<=\s)NA(?=\s|$)", "0", line) for line in source.stream), False)
    np.fill_diagonal(square, 100)
    return DissimilarityMatrix(build_matrix_from_square(square, ids, True).condensed, ids, measure="ani")


def read_phylip(source: Source, config: InputConfig) -> DissimilarityMatrix:
    """Read a square matrix, or either triangle with or without the diagonal. Rows may wrap."""
    square, ids, has_diagonal = _parse_matrix(source.stream, config.similarity)
    if not has_diagonal and config.similarity:
        np.fill_diagonal(square, infer_similarity_scale(square.max()))
    elif not has_diagonal and config.input_format is None and len(ids) > 2:
        is_percentage = square.min(where=square > 0, initial=np.inf) >= _MIN_ANI and 0 < square.max() <= 100
        if is_percentage:
            raise DataError(
                f"all values are from {_MIN_ANI} to 100, so they could be percent identities or distances: "
                "pass --input-format ani-matrix or --input-format phylip"
            )
    return build_matrix_from_square(square, ids, config.similarity)


def _parse_matrix(stream: Iterable[str], has_varied_diagonal: bool) -> tuple[np.ndarray, list[str], bool]:
    """Return the square array, the ids, and whether the file has the diagonal."""
    lines: Iterator[str] = filter(str.strip, stream)
    if not (first_line := next(lines, "").strip()).isdecimal() or not (item_count := int(first_line)):
        raise DataError(f"the first line of a PHYLIP matrix is the number of items, not {first_line[:20]!r}")
    require_memory(6 * item_count**2, f"reading a matrix of {item_count:,} items as text", "use the .npz format")
    get_columns, lines = _detect_row_range(lines, item_count, has_varied_diagonal)
    square, ids = np.zeros((item_count, item_count), np.float32), []
    for i, (name, columns, values) in enumerate(_iter_rows(lines, item_count, get_columns)):
        ids.append(name)
        with np.errstate(over="ignore"):
            square[i, columns.start : columns.stop] = values
        if get_columns is not _ROW_RANGES[0]:
            square[columns.start : columns.stop, i] = square[i, columns.start : columns.stop]
    return square, ids, 0 in get_columns(0, item_count)


def _detect_row_range(
    lines: Iterator[str], item_count: int, has_varied_diagonal: bool
) -> tuple[RowRange, Iterator[str]]:
    """Return the first layout that fits the first rows, or else the one that fits most of them, and `lines` again."""
    row_counts = []
    for get_columns in _ROW_RANGES:
        lines, lookahead = tee(lines)
        row_count, diagonal = 0, set()
        try:
            for _, columns, values in islice(_iter_rows(lookahead, item_count, get_columns), _INSPECTED_ROW_COUNT):
                if row_count in columns and get_columns is not _ROW_RANGES[0] and not has_varied_diagonal:
                    diagonal.add(values[row_count - columns.start])
                row_count += 1
        except DataError:
            row_counts.append(row_count)
            continue
        if len(diagonal) < 2:
            return get_columns, lines
        row_counts.append(-1)  # the apparent diagonal is a part of the names, as in "strain 1"
    return _ROW_RANGES[int(np.argmax(row_counts))], lines


def _iter_rows(lines: Iterator[str], item_count: int, get_columns: RowRange) -> Iterator[tuple[str, range, np.ndarray]]:
    """Yield the name, the columns and the values of each row. The tokens before its values are its name."""
    column_names = [str(column + 1) for column in range(item_count)]
    line = next(lines, None)
    for i in range(item_count):
        if line is None:
            raise DataError(f"the matrix is incomplete: {i:,} of {item_count:,} rows")
        columns, name = get_columns(i, item_count), line.strip().partition("\t")[0]
        has_tab = "\t" in line.strip()
        tokens = [name.strip(), *line.strip().split("\t", 1)[1].split()] if has_tab else line.split()
        has_flush_name = not line[0].isspace() and parse_number(tokens[0]) is None
        while (line := next(lines, None)) is not None and parse_number(line.split(None, 1)[0]) is not None:
            if len(tokens) > len(columns) and not (has_flush_name and line[0].isspace()):
                break
            tokens += line.split()
        name_length = len(tokens) - len(columns)
        numeric_words = [token for token in tokens[1 : max(name_length, 1)] if parse_number(token) is not None]
        if name_length < 1 or len(numeric_words) > 1 or not all(map(str.isdecimal, numeric_words)):
            raise DataError(f"row {tokens[0]} has {len(tokens) - 1:,} values, not {len(columns):,}")
        name = " ".join(tokens[:name_length])
        values = parse_row(tokens[name_length:], name, column_names[columns.start :])
        if i == item_count - 1 and line is not None:
            raise DataError(f"the matrix has more than the {item_count:,} rows that its first line declares")
        yield name, columns, values
