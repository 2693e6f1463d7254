"""Give an existing clustering and the input sequences the same id for the same record."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from seqclust.errors import DataError
from seqclust.model.clustering import Clustering, get_cluster_names
from seqclust.model.ids.fasta import (
    ABUNDANCE,
    allocate_suffixed_id,
    derive_ids,
    is_id_of_header,
    normalize_header,
    strip_abundance,
    strip_abundances,
)
from seqclust.model.ids.matching import UNMATCHED, match_ids
from seqclust.model.ids.rules import annotate_ids, get_headers, get_source_index, take_ids
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.log import format_names, logger


class _Match(NamedTuple):
    """A `row` of the existing clustering, and the id that its record has without the new sequences beside it."""

    row: int
    input_id: str


def get_cluster_numbers(existing: Clustering) -> np.ndarray:
    """Return the clusters' own numbers if they run from 0, as seqclust's do, and otherwise new ones."""
    names = list(map(str, get_cluster_names(existing)))
    return np.array(list(map(int, names))) if set(names) == set(map(str, range(existing.k))) else np.arange(existing.k)


def get_representative_rows(existing: Clustering) -> np.ndarray:
    """Return the row of each representative, ordered by cluster number."""
    return existing.representatives[np.argsort(get_cluster_numbers(existing))]


def reconcile_ids(sequences: SequenceSet, existing: Clustering) -> tuple[SequenceSet, Clustering]:
    """Rename both arguments so that equal ids denote the same record.

    An id depends on the other headers of the input, other tools abbreviate ids, and dereplicated samples all name
    their records ``Uniq1;size=N`` and so on. A new record with such a name gets a suffix; any other clash is an error.
    """
    has_derived_ids = get_headers(sequences.ids) is not None
    file_matches = _match_files(sequences, existing) if has_derived_ids else {}
    matches = file_matches | _match_remaining(sequences, existing, file_matches, skip_sized=bool(file_matches))
    anchors = file_matches
    if has_derived_ids and not file_matches and _has_conflict(sequences, existing, matches):
        anchors = _match_representative_run(sequences, existing)
        matches = anchors | _match_remaining(sequences, existing, anchors, skip_sized=False)

    stems = strip_abundances(existing.ids) if has_derived_ids else list(existing.ids)
    stem_counts = Counter(stems)
    existing_ids = [stem if stem_counts[stem] == 1 else name for stem, name in zip(stems, existing.ids, strict=True)]
    ids = list(sequences.ids)
    for item, (row, input_id) in matches.items():
        is_retained = has_derived_ids and existing_ids[row] == stems[row]
        if not (is_retained and is_id_of_header(stems[row], sequences.headers[item])):
            existing_ids[row] = input_id
        ids[item] = existing_ids[row]
    anchored_ids = set(existing_ids) if file_matches else {ids[item] for item in anchors}
    _rename_new_records(
        sequences, ids, [item for item in range(len(ids)) if item not in matches], existing_ids, anchored_ids
    )
    if repeated_ids := [name for name, count in Counter(existing_ids).items() if count > 1]:
        raise DataError(f"these ids denote several records of the existing clusters: {format_names(repeated_ids)}")
    renamed_ids = annotate_ids(ids, get_source_index(sequences.ids), get_headers(sequences.ids))
    return replace(sequences, ids=renamed_ids), replace(existing, ids=tuple(existing_ids))


def _match_files(sequences: SequenceSet, existing: Clustering) -> dict[int, _Match]:
    """Find the consecutive input files that hold exactly the existing items, or exactly the representatives."""
    if len(sequences.files) < 2:
        return {}
    bounds = sorted(set(accumulate((count for _, count in sequences.files), initial=0)))
    candidates: list[dict[int, _Match]] = []
    for rows in (np.arange(len(existing.ids)), get_representative_rows(existing)):
        for start in (start for start in bounds if start + len(rows) in bounds):
            matches = _match_range(sequences, start, existing, rows)
            if matches and not any(matches.keys() <= other.keys() for other in candidates):
                candidates.append(matches)
    if len(candidates) > 1:
        shared_ids = [match.input_id for match in candidates[-1].values()]
        raise DataError(
            f"several input files have the ids of the existing clusters, so rename them: {format_names(shared_ids)}"
        )
    return candidates[0] if candidates else {}


def _match_range(sequences: SequenceSet, start: int, existing: Clustering, rows: np.ndarray) -> dict[int, _Match]:
    """Match all of `rows` to as many records from `start`, in order or by id. The result is empty if that fails."""
    names, headers = take_ids(existing.ids, rows), sequences.headers[start : start + len(rows)]
    ids, _ = derive_ids(headers, lambda index: sequences.sequence(start + index).encode())
    if all(map(is_id_of_header, names, headers)):
        indices = np.arange(len(rows))
    elif ((indices := match_ids(names, annotate_ids(ids, headers=headers))) == UNMATCHED).any():
        return {}
    return {start + index: _Match(row, ids[index]) for index, row in zip(indices.tolist(), rows.tolist(), strict=True)}


def _match_representative_run(sequences: SequenceSet, existing: Clustering) -> dict[int, _Match]:
    """Find the representatives in a concatenated file, as the only run of records in the order of their clusters."""
    rows = get_representative_rows(existing)
    names = take_ids(existing.ids, rows)
    starts = [
        start
        for start in range(len(sequences) - len(rows) + 1)
        if all(map(is_id_of_header, names, _iter_headers(sequences, start)))
    ]
    return _match_range(sequences, starts[0], existing, rows) if len(starts) == 1 else {}


def _iter_headers(sequences: SequenceSet, start: int) -> Iterator[str]:
    return map(sequences.headers.__getitem__, range(start, len(sequences)))


def _match_remaining(
    sequences: SequenceSet, existing: Clustering, matches: dict[int, _Match], *, skip_sized: bool
) -> dict[int, _Match]:
    """Match by id what `matches` lacks. With `skip_sized`, records that have a ``;size=`` are new."""
    rows = np.setdiff1d(np.arange(len(existing.ids)), [match.row for match in matches.values()]).astype(np.int64)
    items = [
        item
        for item, header in enumerate(sequences.headers)
        if item not in matches and not (skip_sized and ABUNDANCE.search(header))
    ]
    indices = match_ids(take_ids(existing.ids, rows), take_ids(sequences.ids, np.array(items, np.int64)))
    return {
        items[index]: _Match(row, sequences.ids[items[index]])
        for row, index in zip(rows.tolist(), indices.tolist(), strict=True)
        if index != UNMATCHED
    }


def _has_conflict(sequences: SequenceSet, existing: Clustering, matches: dict[int, _Match]) -> bool:
    """Test whether a representative is unmatched, or an unmatched record has the name of an existing item."""
    existing_ids = set(existing.ids)
    return not {match.row for match in matches.values()}.issuperset(existing.representatives.tolist()) or any(
        _get_names(header) & existing_ids for item, header in enumerate(sequences.headers) if item not in matches
    )


def _get_names(header: str) -> set[str]:
    return {strip_abundance(header.split(None, 1)[0]), normalize_header(header)}


def _rename_new_records(
    sequences: SequenceSet, ids: list[str], new_items: list[int], existing_ids: list[str], anchored_ids: set[str]
) -> None:
    """Suffix, in `ids`, each new record with a ``;size=`` and a name in `anchored_ids`. Reject other clashes."""
    existing_id_set = set(existing_ids)
    clashes = {
        item: names
        for item in new_items
        if (names := ({ids[item]} | _get_names(sequences.headers[item])) & existing_id_set)
    }
    if rejected_ids := {
        min(names)
        for item, names in clashes.items()
        if not (ABUNDANCE.search(sequences.headers[item]) and names & anchored_ids)
    }:
        raise DataError(
            f"new sequences have the ids of clustered ones, so rename them: {format_names(sorted(rejected_ids))}"
        )
    used_ids, suffixes = existing_id_set | {ids[item] for item in new_items if item not in clashes}, Counter[str]()
    for item in sorted(clashes, key=lambda item: (sequences.sequence(item), sequences.headers[item])):
        ids[item] = allocate_suffixed_id(normalize_header(sequences.headers[item]), used_ids, suffixes)
    if clashes:
        logger.warning(
            "new records with the names of clustered ones are renamed: %s",
            format_names([ids[item] for item in clashes]),
        )
