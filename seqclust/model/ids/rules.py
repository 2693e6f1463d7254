"""Validation of ids, their origin, and the content order in which items are processed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from seqclust.errors import DataError

_FORBIDDEN_ID_CHARACTERS = "\t\r\n\0"
_DUPLICATED_INDEX_ADVICE = ": the pandas index has duplicates, so call reset_index(drop=True) or set a unique index"
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class ItemIds(tuple[str, ...]):
    """A tuple of ids that records their origin. Every result shares the ids of its input, and so keeps this record.

    Attributes
    ----------
    source_index
        The pandas index or the mapping keys of the input, a `range` if it had no ids, or None for a file.
    headers
        The sequence headers from which the ids were derived, or None.
    files
        The file of each item if several files share an id, and otherwise None.
    """

    source_index: Any = None
    headers: tuple[str, ...] | None = None
    files: tuple[str, ...] | None = None


def annotate_ids(
    ids: Iterable[str],
    source_index: Any = None,
    headers: tuple[str, ...] | None = None,
    files: tuple[str, ...] | None = None,
) -> ItemIds:
    """Create `ItemIds` with these attributes."""
    result = ItemIds(ids)
    result.source_index, result.headers, result.files = source_index, headers, files
    return result


def get_source_index(ids: Iterable[object]) -> Any:
    """Return `ItemIds.source_index`, or None for plain ids."""
    return ids.source_index if isinstance(ids, ItemIds) else None


def get_source_keys(ids: Sequence[str]) -> Any:
    """Return `ItemIds.source_index` where the ids are its labels as text, and otherwise the ids."""
    source_index = get_source_index(ids)
    return source_index if source_index is not None and tuple(map(str, source_index)) == ids else ids


def get_headers(ids: Iterable[object]) -> tuple[str, ...] | None:
    """Return `ItemIds.headers`, or None for plain ids."""
    return ids.headers if isinstance(ids, ItemIds) else None


def get_files(ids: Iterable[object]) -> tuple[str, ...] | None:
    """Return `ItemIds.files`, or None for plain ids."""
    return ids.files if isinstance(ids, ItemIds) else None


def take_ids(ids: Sequence[str], indices: np.ndarray) -> tuple[str, ...]:
    """Select ids by index, together with their origin."""
    index_list, source_index, headers = indices.tolist(), get_source_index(ids), get_headers(ids)
    if hasattr(source_index, "take"):
        source_index = source_index.take(indices)
    elif source_index is not None:
        source_index = list(map(source_index.__getitem__, index_list))
    headers = headers and tuple(map(headers.__getitem__, index_list))
    files = (files := get_files(ids)) and tuple(map(files.__getitem__, index_list))
    return annotate_ids(map(ids.__getitem__, index_list), source_index, headers, files)


def convert_keys(keys: Iterable[object]) -> ItemIds:
    """Convert a pandas index, or any other keys, to ids that record them."""
    if isinstance(keys, ItemIds):
        return keys
    if hasattr(keys, "get_indexer"):
        return annotate_ids(map(str, keys), keys)
    key_list = list(keys)
    is_text = isinstance(keys, range) or all(issubclass(kind, str) for kind in set(map(type, key_list)))
    return annotate_ids(map(str, key_list), None if is_text else key_list)


def validate_ids(ids: Iterable[object] | None, item_count: int) -> tuple[str, ...]:
    """Return `ids` as distinct strings that are valid table cells. The default is the indices from 0."""
    if ids is None:
        return annotate_ids(map(str, range(item_count)), range(item_count))
    names = convert_keys(ids)
    if len(names) != item_count:
        raise DataError(f"there are {len(names):,} ids for {item_count:,} items")
    if len(unique_names := set(names)) != item_count:
        advice = _DUPLICATED_INDEX_ADVICE if getattr(names.source_index, "has_duplicates", False) else ""
        raise DataError(f"the id {Counter(names).most_common(1)[0][0]!r} is used more than once{advice}")
    if "" in unique_names or any(map("".join(names).__contains__, _FORBIDDEN_ID_CHARACTERS)):
        invalid_id = next(name for name in names if not name or any(map(name.__contains__, _FORBIDDEN_ID_CHARACTERS)))
        raise DataError(f"the id {invalid_id!r} is empty or holds a tab or a line break")
    return names


def replace_unprintable(text: str) -> str:
    """Replace control codes, which terminals execute, and bytes that are not UTF-8, which XML rejects."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def compute_sorted_indices(keys: Sequence) -> np.ndarray:
    """Return the index of each key among the sorted distinct keys."""
    index_by_key = {key: index for index, key in enumerate(sorted(set(keys)))}
    return np.fromiter(map(index_by_key.__getitem__, keys), np.int64, len(keys))


def compute_content_order(unique_indices: np.ndarray, ids: Sequence[str]) -> np.ndarray:
    """Return the items sorted by content and then by id, which is the order in which every method processes them."""
    duplicates = np.flatnonzero(np.bincount(unique_indices)[unique_indices] > 1).tolist()
    by_id = np.zeros(len(unique_indices), np.int64)
    by_id[sorted(duplicates, key=ids.__getitem__)] = np.arange(len(duplicates))
    return np.lexsort((by_id, unique_indices))


def select_unique_items(unique_indices: np.ndarray, ids: Sequence[str]) -> np.ndarray:
    """Return, for each unique index, the item with the first id."""
    multiplicities = np.bincount(unique_indices)
    return compute_content_order(unique_indices, ids)[np.cumsum(multiplicities) - multiplicities]
