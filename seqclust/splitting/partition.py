"""Assign sequences to sets so that no link crosses two sets: group, pack, verify, and regroup until none is found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from seqclust.align.jobs import AlignmentJob
from seqclust.clustering.identity.rule import Matches
from seqclust.errors import DataError
from seqclust.model.arrays import split_indices_by_group
from seqclust.model.disjoint_sets import union_pairs
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.log import format_count, logger
from seqclust.splitting import links
from seqclust.splitting.links import LinkSearch, create_cross_jobs
from seqclust.splitting.packing import pack_groups, validate_group_sizes


@dataclass(frozen=True, repr=False, eq=False)
class Split:
    """An assignment of sequences to sets, in which no pair across two sets meets the identity cut-off.

    ``split[name]`` returns the indices of the sequences in the set `name`.

    Attributes
    ----------
    sequences : SequenceSet
        The input sequences.
    names : tuple of str
        The names of the sets, such as ``("train", "test")``.
    sets : numpy.ndarray
        For each sequence, the index of its set in `names`.
    groups : numpy.ndarray
        For each sequence, the number of its group. No pair across two groups meets the cut-off. The groups are the
        connected components of such pairs, or the sets themselves if the input is too large to verify all pairs.
    """

    sequences: SequenceSet
    names: tuple[str, ...]
    sets: np.ndarray
    groups: np.ndarray

    def __getitem__(self, name: str) -> np.ndarray:
        """Return the indices of the sequences in the set `name`."""
        return np.flatnonzero(self.sets == self.names.index(name))

    def __repr__(self) -> str:
        return f"Split({', '.join(f'{name}={len(self[name]):,}' for name in self.names)})"


class _Components:
    """A `LinkCollector` whose `labels` are the connected components of the links so far."""

    def __init__(self, count: int, min_identity: float) -> None:
        self.labels, self.min_identities = np.arange(count), np.full(count, float(min_identity))

    def add_links(self, links: Matches) -> None:
        if len(links.first):
            union_pairs(self.labels, links.first.astype(np.int64), links.second.astype(np.int64))


def partition_sequences(
    sequences: SequenceSet,
    search: LinkSearch,
    classes: np.ndarray,
    fractions: Mapping[str, float],
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Assign every sequence to a set, keeping linked sequences together.

    Every round but the last merges groups, so the loop ends. A pair is verified in the first round that separates it.

    Parameters
    ----------
    sequences, search
        The input, and the search for its links.
    classes
        The class of each sequence, numbered from 0. Each class is divided by `fractions`.
    fractions
        The name of each set, and its fraction of the sequences.
    seed
        Selects one of the equally balanced assignments.

    Returns
    -------
    sets, groups : numpy.ndarray
        For each sequence, the index of its set in `fractions` and the number of its group. No link joins two
        groups: they are the connected components, or the sets themselves above `links.MAX_COMPONENT_CELLS`.

    Raises
    ------
    DataError
        If the groups do not fit the sets.
    """
    components = _Components(len(search.job.limits), search.hit_filter.rule.implied_identity)

    def get_groups() -> np.ndarray:
        groups = np.unique(components.labels, return_inverse=True)[1][search.unique_indices]
        _validate_largest_group(sequences, groups, fractions)
        return groups

    is_small = search.job.cells <= links.SMALL_JOB_CELLS and search.is_lossless
    is_complete = is_small or search.count_verified_cells() <= links.MAX_COMPONENT_CELLS
    search.log_time_estimate([search.job], 1 if is_complete else 1 - sum(part**2 for part in fractions.values()))
    search.search_similar_lengths(components)
    if is_small:
        search.search_exactly([search.job], components)
    elif search.job.cells:
        is_seeded = ~search.link_near_duplicates(components)
        get_groups()  # fails before the expensive search if a group is already too large
        search.search_by_seeds(search.job.select_pairs(is_seeded, is_seeded), components)
        if is_complete:
            get_groups()
            search.verify_pairs([search.job], components)
    groups = get_groups()
    sets = pack_groups(groups, classes, fractions, seed)[groups]
    if is_complete:
        return sets, groups
    items = np.unique(search.unique_indices, return_index=True)[1]
    blocks = np.zeros(len(items), np.int64)  # two sequences share a block until a round puts them in different sets
    while True:
        search.verify_pairs(_create_unverified_jobs(search.job, blocks, sets[items]), components)
        previous_count, groups = groups.max() + 1, get_groups()
        if groups.max() + 1 == previous_count:
            break
        logger.info(
            "links across the sets joined %s; regrouping", format_count(previous_count - groups.max() - 1, "group")
        )
        blocks = np.unique(blocks * len(fractions) + sets[items], return_inverse=True)[1]
        sets = pack_groups(groups, classes, fractions, seed, previous_sets=sets)[groups]
    logger.info("the pairs within a set are too many to verify, so each set is one group; use folds to cross-validate")
    return sets, sets.copy()


def _create_unverified_jobs(job: AlignmentJob, blocks: np.ndarray, sets: np.ndarray) -> Iterator[AlignmentJob]:
    """Yield the pairs of `job` that are in the same block and in different sets."""
    for members in split_indices_by_group(blocks):
        if len(set_indices := np.unique(sets[members])) > 1:
            yield from create_cross_jobs(job, (members[sets[members] == index] for index in set_indices))


def _validate_largest_group(sequences: SequenceSet, groups: np.ndarray, fractions: Mapping[str, float]) -> None:
    """Raise a `DataError` if a group fits no set, naming a fragment that may have linked it."""
    try:
        validate_group_sizes(groups, fractions)
    except DataError as error:
        largest = np.flatnonzero(groups == np.bincount(groups).argmax())
        shortest = largest[sequences.lengths[largest].argmin()]
        if 2 * sequences.lengths[shortest] >= np.median(sequences.lengths[largest]):
            raise
        advice = f"or remove fragments such as {sequences.ids[shortest]}, which link all sequences that contain them"
        raise DataError(f"{error}; {advice}") from None
