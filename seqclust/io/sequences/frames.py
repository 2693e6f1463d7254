"""Find the sequences and their ids in a data frame, by the names of its columns."""

import re
from typing import Any

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.model.ids.rules import ItemIds, annotate_ids, convert_keys
from seqclust.runtime.log import format_names

_SEQUENCE_COLUMN = re.compile(r"(?:.*[ _.-])?(?:seq|sequence)s?", re.IGNORECASE)
_ID_COLUMN = re.compile(r"(?:(?:seq|sequence)[ _.-]?)?(?:id|name)|accession|entry|header", re.IGNORECASE)


def list_sequence_columns(frame: Any) -> list[Any]:
    """Return the text columns of `frame` that have a name such as ``sequence``, ``seq`` or ``protein_sequence``."""
    return [
        name
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True)
        if _SEQUENCE_COLUMN.fullmatch(str(name)) and getattr(dtype, "kind", "O") in "OUS"
    ]


def extract_sequence_column(frame: Any, id_column: str | None = None) -> tuple[ItemIds, list[Any]]:
    """Return the ids and the sequences of `frame`.

    The ids are in `id_column`. By default they are the index or, if that is only row numbers, a column of distinct
    values that has a name such as ``id``.
    """
    if len(names := list_sequence_columns(frame)) != 1:
        raise DataError(
            f"expected one column named like 'sequence' among {format_names(list(map(str, frame.columns)))}: "
            "pass the column itself, as in frame['name']"
        )
    index = getattr(frame, "index", range(len(frame)))
    if id_column is None and getattr(index, "name", None) is None and np.asarray(index).dtype.kind == "i":
        candidates = (name for name in frame.columns if _ID_COLUMN.fullmatch(str(name)))
        id_column = next((name for name in candidates if len(set(frame[name])) == len(frame)), None)
    elif id_column is not None and id_column not in frame.columns:
        raise UsageError(f"id_column={id_column!r} is not among {format_names(list(map(str, frame.columns)))}")
    ids = convert_keys(index) if id_column is None else annotate_ids(map(str, frame[id_column]), index)
    return ids, list(frame[names[0]])
