"""Match the ids of two inputs, of which one may have been written by a tool that abbreviates ids."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from unicodedata import normalize

import numpy as np

from seqclust.errors import DataError
from seqclust.model.ids.fasta import strip_abundance
from seqclust.model.ids.rules import get_headers
from seqclust.runtime.log import format_names

UNMATCHED = -1
CD_HIT_ID_LENGTH = 19

# The field that MMseqs2 keeps of an NCBI or UniProt id.
_ACCESSION = re.compile(
    r"(?:consensus_)?(?:(?:sp|tr|gb|ref|pdb|bbs|lcl|cl)|(?:pir|prf|gnl|pat)\|[^|]*|gi\|[^|]*\|[^|]*)\|([^|]+)"
)


def match_ids(query_ids: Sequence[str], target_ids: Sequence[str]) -> np.ndarray:
    """Find the index in `target_ids` of each of `query_ids`.

    Equal ids match first. The remaining ids match under another spelling, if it is unique on both sides: the header
    or its first word, without ``;size=``, with underscores for spaces, MMseqs2's accession or CD-HIT's 19 characters.

    Returns
    -------
    numpy.ndarray
        A target index, or `UNMATCHED`, for each query. No target is matched twice.

    Examples
    --------
    >>> match_ids(["P1", "b;size=2", "c"], ["b", "sp|P1|X"]).tolist()
    [1, 0, -1]
    """
    index_by_id = {name: index for index, name in enumerate(target_ids)}
    indices = np.array([index_by_id.get(name, UNMATCHED) for name in query_ids], np.int64)
    key_pairs = _generate_key_pairs(query_ids, target_ids)
    while (indices != UNMATCHED).sum() < min(len(query_ids), len(target_ids)) and (keys := next(key_pairs, None)):
        query_index_by_key, target_index_by_key = map(_index_unique_keys, keys)
        matched_targets = set(indices.tolist())
        for key in query_index_by_key.keys() & target_index_by_key.keys():
            if indices[query_index_by_key[key]] == UNMATCHED and target_index_by_key[key] not in matched_targets:
                indices[query_index_by_key[key]] = target_index_by_key[key]
    return indices


def match_all_ids(ids: Sequence[str], expected_ids: Sequence[str], name: str, expected_name: str) -> np.ndarray:
    """Find the index in `ids` of each of `expected_ids`, or raise a `DataError` that uses the two inputs' names."""
    indices = match_ids(expected_ids, ids)
    extra_ids = [ids[index] for index in np.setdiff1d(np.arange(len(ids)), indices).tolist()]
    if missing_ids := [expected_ids[index] for index in np.flatnonzero(indices == UNMATCHED).tolist()]:
        detail = f"; its own unmatched ids are {format_names(extra_ids, 3)}" if extra_ids else ""
        raise DataError(f"{name} lacks items of {expected_name}: {format_names(missing_ids)}{detail}")
    if extra_ids:
        raise DataError(f"{expected_name} lacks items of {name}: {format_names(sorted(extra_ids))}")
    return indices


def _generate_key_pairs(first_ids: Sequence[str], second_ids: Sequence[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the keys of both sides for each spelling, the most specific first."""
    # macOS decomposes the accents in file names, and PHYLIP names have underscores for spaces.
    first, second = (list(map(_normalize_id, ids)) for ids in (first_ids, second_ids))
    yield first, second
    for keys in _generate_header_keys(first_ids):
        yield keys, second
    for keys in _generate_header_keys(second_ids):
        yield first, keys
    yield _strip_unambiguous(first), _strip_unambiguous(second)
    for keys in _generate_abbreviations(first_ids, second):
        yield keys, second
    for keys in _generate_abbreviations(second_ids, first):
        yield first, keys


def _normalize_id(name: str) -> str:
    return normalize("NFC", "_".join(name.split()))


def _generate_header_keys(ids: Sequence[str]) -> Iterator[list[str]]:
    if headers := get_headers(ids):
        yield list(map(_normalize_id, headers))
        yield [_normalize_id(header.split(None, 1)[0]) for header in headers]
        yield [_normalize_id(strip_abundance(header)) for header in headers]


def _strip_unambiguous(keys: list[str]) -> list[str]:
    """Strip ``;size=``. Beside ``a_2``, the id ``a`` is one of several records named so, and gets the empty key."""
    key_set = set(keys)
    return ["" if f"{key}_2" in key_set else strip_abundance(key) for key in keys]


def _generate_abbreviations(ids: Sequence[str], other_keys: list[str]) -> Iterator[list[str]]:
    """Yield `ids` as each tool abbreviates them, unless `other_keys` show that the tool did not write those."""
    words = [_normalize_id((header.split() or [""])[0]) for header in get_headers(ids) or ids]
    abbreviations: list[Callable[[str], str]] = [_extract_accession, lambda word: word[:CD_HIT_ID_LENGTH]]
    for abbreviate in abbreviations:
        if all(abbreviate(key) == key for key in other_keys):
            yield list(map(abbreviate, words))


def _extract_accession(word: str) -> str:
    return match[1] if (match := _ACCESSION.match(word)) else word


def _index_unique_keys(keys: list[str]) -> dict[str, int]:
    key_counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if key and key_counts[key] == 1}
