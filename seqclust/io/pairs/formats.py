"""The signatures and the columns of each kind of pair list."""

import re
from collections.abc import Collection
from contextlib import suppress
from weakref import WeakKeyDictionary

from seqclust.errors import DataError, SeqclustError, reject_options
from seqclust.io.matrices.square import find_matrix_header
from seqclust.io.pairs.reading import PairColumns, read_pair_list
from seqclust.io.streams.source import Source
from seqclust.io.tables.columns import find_columns
from seqclust.io.tables.layout import Layout, detect_layout
from seqclust.io.tables.numbers import parse_number
from seqclust.model.config.inputs import InputConfig
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix

_NUMBER = r"\d[\d.,]*(?:[eE][-+]?\d+)?"
_IDS = r"[^\t]+\t[^\t]+"
_BIT_SCORE = r"[1-9][\d.,]*(?:[eE]\+?\d+)?"  # at least 1, unlike an E-value in that column
_VSEARCH_SCORES = ["-1", "0"]  # VSEARCH computes neither an E-value nor a bit score
_BLAST_ROW = re.compile(rf"{_IDS}\t{_NUMBER}(?:\t\d+){{7}}\t(?:{_NUMBER}\t{_BIT_SCORE}|-1\t0)(?:\t.*)?")
_MASH_ROW = re.compile(rf"{_IDS}\t{_NUMBER}\t{_NUMBER}\t\d+/\d+")
_FASTANI_ROW = re.compile(rf"{_IDS}\t(?:100|[6-9]\d)(?:[.,]\d+)?\t\d+\t\d+")
_BLAST_FIELDS = {  # the names of BLAST and DIAMOND, of MMseqs2, and of BLAST's format 7
    "first": re.compile(r"q(seqid|acc(ver)?)|query( id| acc\.(ver)?)?"),
    "second": re.compile(r"s(seqid|acc(ver)?)|target|subject( id| acc\.(ver)?)?"),
    "value": re.compile(r"bit ?score|bits"),
    "identity": re.compile(r"[pf]ident|% identity"),
    "evalue": re.compile(r"e-?value"),
}
_ID_NAMES = re.compile(
    r"(source|query|from|qseqid)\t(target|subject|to|ref(erence)?|sseqid)"
    r"|(id|seq(uence)?|sample|genome|isolate|strain|gene|protein|node|item|var|name)[ _.]?[1a]\t\5[ _.]?[2b]",
    re.IGNORECASE,
)
_SIMILARITY_NAME = re.compile(r"(?<!dis)similarity|ident|score|bits|weight|\ba[na]i\b|\bcor", re.IGNORECASE)
_DISTANCE_NAME = re.compile(r"dis(t|sim)|snp|diff", re.IGNORECASE)
_LAYOUT_BY_SOURCE: WeakKeyDictionary[Source, Layout | None] = WeakKeyDictionary()  # shared by the signature tests


def _inspect_layout(source: Source) -> Layout | None:
    """Return the default layout, or None if there is none, which the reader of tables reports."""
    if source not in _LAYOUT_BY_SOURCE:
        _LAYOUT_BY_SOURCE[source] = None
        if source.archive is None or source.is_workbook:
            with suppress(SeqclustError):
                _LAYOUT_BY_SOURCE[source] = detect_layout(source)
    return _LAYOUT_BY_SOURCE[source]


def _find_first_row(layout: Layout, value_column: int = 2) -> int:
    """Return the index of the first row with a number in `value_column`, below any comments, titles and header."""
    for index, row in enumerate(layout.rows):
        if len(row) > value_column and row[0] != "#" and parse_number(row[value_column]) is not None:
            return index
    raise DataError(f"none of the first rows has a number in column {value_column + 1}")


def _select_data_rows(layout: Layout | None) -> list[list[str]]:
    """Return the first rows from the first with a number in column 3, without comments."""
    try:
        rows = layout.rows[_find_first_row(layout) :] if layout else []
    except DataError:
        return []
    return [row for row in rows if not (row[0].startswith("#") and len(row) < 3)]


def _has_shared_ids(rows: list[list[str]]) -> bool:
    return not {row[0] for row in rows}.isdisjoint(row[1] for row in rows)


def _has_tool_rows(source: Source, pattern: re.Pattern[str]) -> bool:
    """Return whether the first rows match `pattern` without a header. Numeric ids must include a self-pair."""
    rows = _select_data_rows(layout := _inspect_layout(source))
    if not layout or not rows or not all(pattern.fullmatch("\t".join(row)) for row in rows):
        return False
    has_header = any(len(row) == len(rows[0]) for row in layout.rows[: _find_first_row(layout)])
    has_text_ids = any(parse_number(row[1]) is None for row in rows)
    if has_header:
        return has_text_ids and _has_shared_ids(rows)
    return has_text_ids or (rows[0][0] == rows[0][1] and parse_number(rows[0][2]) in (0, 1, 100))


def _find_blast_fields(layout: Layout) -> dict[str, int]:
    """Return the columns that a header or a ``# Fields:`` comment names, or {} if there is neither."""
    for row in layout.rows:
        text = (" " if layout.delimiter == " " else layout.delimiter).join(row)
        names = text.removeprefix("# Fields:").split(",") if text.startswith("# Fields:") else row
        fields = {
            field: index
            for index, name in reversed(list(enumerate(names[:100])))
            for field, pattern in _BLAST_FIELDS.items()
            if pattern.fullmatch(name.strip("# ").lower())
        }
        if fields.keys() >= {"first", "second", "value"}:
            return fields
    return {}


def is_blast_table(source: Source) -> bool:
    """Return whether `source` has the 12 standard columns of BLAST, or names its ids and its bit scores."""
    layout = _inspect_layout(source)
    return bool(layout and _find_blast_fields(layout)) or _has_tool_rows(source, _BLAST_ROW)


def read_blast_table(source: Source, config: InputConfig) -> SparseDissimilarityMatrix:
    """Read the bit scores of BLAST, DIAMOND or MMseqs2, or the identities of VSEARCH."""
    layout = detect_layout(source, config.table)
    fields = _find_blast_fields(layout) or {"value": 11, "identity": 2, "evalue": 10}
    first_row = _find_first_row(layout, fields["value"])
    if layout.rows[first_row][10:12] == _VSEARCH_SCORES:
        return read_pair_list(layout, PairColumns("identity", first_row))
    return read_pair_list(layout, PairColumns("bit-score", first_row, **fields))  # type: ignore[arg-type]


def is_mash_table(source: Source) -> bool:
    """Return whether `source` has the columns of ``mash dist``, the last of which is a count of shared hashes."""
    return _has_tool_rows(source, _MASH_ROW)


def read_mash_table(source: Source, config: InputConfig) -> SparseDissimilarityMatrix:
    """Read Mash distances."""
    layout = detect_layout(source, config.table)
    return read_pair_list(layout, PairColumns("mash", _find_first_row(layout)))


def is_fastani_table(source: Source) -> bool:
    """Return whether each row has two ids, a percentage and two counts of fragments."""
    return _has_tool_rows(source, _FASTANI_ROW)


def is_skani_table(source: Source) -> bool:
    """Return whether `source` has the header of skani."""
    layout = _inspect_layout(source)
    return layout is not None and ["Ref_file", "Query_file", "ANI"] in (row[:3] for row in layout.rows)


def read_ani_table(source: Source, config: InputConfig) -> SparseDissimilarityMatrix:
    """Read the output of fastANI or skani. If skani compared the records of one file, their names are the ids."""
    layout = detect_layout(source, config.table)
    first_row = _find_first_row(layout)
    header, first, second = layout.rows[max(first_row - 1, 0)], 0, 1
    if "Ref_name" in header and "Query_name" in header:
        names = header.index("Ref_name"), header.index("Query_name")
        if any(row[0] == row[1] and len({*row[names[0] : names[1] + 1]}) > 1 for row in layout.rows[first_row:]):
            first, second = names
    return read_pair_list(layout, PairColumns("ani", first_row, first, second))


def _get_header(layout: Layout) -> list[str]:
    first_row = _find_first_row(layout)
    row = layout.rows[first_row - 1] if first_row else []
    return row if len(row) == len(layout.rows[first_row]) else []


def _has_id_names(header: list[str]) -> bool:
    return bool(_ID_NAMES.fullmatch("\t".join(header[:2])))


def _are_numbers(cells: Collection[str]) -> bool:
    return all(parse_number(cell) is not None for cell in cells)


def is_pair_list(source: Source) -> bool:
    """Return whether `source` may be rows of two ids and values. `read_pairs` rejects the ambiguous ones."""
    layout = _inspect_layout(source)
    rows = [row for row in _select_data_rows(layout) if len(row) > 2]
    if not layout or not rows or find_matrix_header(layout) is not None:
        return False
    header, first_ids, second_ids = _get_header(layout), [row[0] for row in rows], [row[1] for row in rows]
    if _has_id_names(header) and all(cell.isdecimal() or parse_number(cell) is None for cell in first_ids + second_ids):
        return not _are_numbers(second_ids) or header[0].lower() in ("source", "query") or len(header) == 3
    is_narrow = all(len(row) == 3 for row in rows)
    has_repeats = len(set(first_ids)) < len(rows) or any(row[0] == row[1] for row in rows)
    if any(parse_number(cell) is not None for cell in second_ids) and (
        _are_numbers(first_ids)
        or not set(first_ids) & set(second_ids) - {name for name in second_ids if name.isdecimal()}
    ):
        are_integers = all(map(str.isdecimal, first_ids + second_ids))
        has_distinct_pairs = len(set(zip(first_ids, second_ids, strict=True))) == len(rows) > 2
        has_fractions = not all(row[2].isdecimal() for row in rows)
        is_possible = is_narrow and not header and are_integers and has_distinct_pairs and has_fractions
        return is_possible and has_repeats and _has_shared_ids(rows)
    return (is_narrow and not header and not _are_numbers(first_ids)) or (has_repeats and _has_shared_ids(rows))


def read_pairs(source: Source, config: InputConfig) -> SparseDissimilarityMatrix:
    """Read rows of two ids and a value, which is in column 3 or in the column that ``use`` names."""
    layout = detect_layout(source, config.table)
    first_row, header = _find_first_row(layout), _get_header(layout)
    row, is_declared = layout.rows[first_row], config.input_format is not None or _has_id_names(header)
    if not is_declared and _are_numbers([cell for row in _select_data_rows(layout) for cell in row[:2]]):
        raise DataError(
            "columns 1 and 2 could be ids or measurements: pass --input-format pairs or --input-format table"
        )
    selected = find_columns(header or [f"V{index + 1}" for index in range(len(row))], config.table.use)
    if len(selected) > 1 or min(selected, default=2) < 2:
        reject_options("to a list of pairs, unless it names one column after the two ids", use=True)
    if not selected and len(row) > 3:
        raise DataError(
            f"this is a list of pairs with {len(row) - 2} columns of values: select one with --use, adding "
            "--similarity if it holds similarities, or pass --input-format table if each row is an item"
        )
    value = selected[0] if selected else 2
    if header and _SIMILARITY_NAME.search(header[value]) and not config.similarity and config.input_format is None:
        raise DataError(
            f"column {header[value]} could hold similarities: pass --similarity, or --input-format pairs if it holds "
            "dissimilarities"
        )
    return read_pair_list(
        layout,
        PairColumns(
            "similarity" if config.similarity else "dissimilarity",
            first_row,
            value=value,
            requires_shared_ids=not is_declared,
            may_be_similarity=config.input_format is None and not (header and _DISTANCE_NAME.search(header[value])),
        ),
    )
