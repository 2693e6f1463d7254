"""Find each sequence's closest link into another set, aligning only pairs across sets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seqclust.clustering.identity.rule import IdentityRule, Matches
from seqclust.model.arrays import split_indices_by_group
from seqclust.splitting.links import LinkSearch, create_cross_jobs

_IDENTITY_STEP = 1e-8  # above the tolerance of comparisons, and below the difference of two identities


@dataclass(frozen=True)
class Leak:
    """A sequence and its closest match in another set, which together meet the identity cut-off.

    Attributes
    ----------
    first, first_set : str
        The id of the sequence, and the name of its set.
    second, second_set : str
        The id of the match, and the name of its set.
    identity : float
        The identity of the pair, from 0 to 1.
    """

    first: str
    first_set: str
    second: str
    second_set: str
    identity: float


class _ClosestLinks:
    """A `LinkCollector` of each sequence's link with the highest identity; among equals, the lowest index."""

    def __init__(self, labels: np.ndarray, rule: IdentityRule) -> None:
        self.labels, self.min_identities = labels, np.full(len(labels), float(rule.implied_identity))
        self.matches, self.identities = np.full(len(labels), -1), np.full(len(labels), -1.0)
        self._identity_scale = rule.coverage if rule.denominator == "alignment" else 1

    def add_links(self, links: Matches) -> None:
        updated = np.union1d(links.first, links.second)
        items = np.concatenate([links.first, links.second, updated])
        matches = np.concatenate([links.second, links.first, self.matches[updated]])
        identities = np.concatenate([links.identity, links.identity, self.identities[updated]])
        order = np.lexsort((matches, -identities, items))
        best = order[np.searchsorted(items[order], updated)]
        self.matches[updated], self.identities[updated] = matches[best], identities[best]
        self.min_identities[updated] = identities[best] * self._identity_scale + _IDENTITY_STEP


def find_leaks(search: LinkSearch, sets: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Find the sequences that have a link into another set.

    Parameters
    ----------
    search
        The search for the links of all sequences.
    sets
        The set of each sequence, numbered from 0.

    Yields
    ------
    item, match, identity
        In input order, a sequence and its closest match in another set.
    """
    memberships = list(enumerate(zip(search.unique_indices.tolist(), sets.tolist(), strict=True)))
    duplicates: list[dict[int, int]] = [{} for _ in search.job.limits]  # the first copy in each set
    for item, (unique_index, set_index) in memberships:
        duplicates[unique_index].setdefault(set_index, item)
    shared_label = int(sets.max()) + 1  # for sequences in several sets, which are leaks at identity 1
    labels = np.array([next(iter(by_set)) if len(by_set) == 1 else shared_label for by_set in duplicates])
    closest, jobs = (
        _ClosestLinks(labels, search.hit_filter.rule),
        list(create_cross_jobs(search.job, split_indices_by_group(labels))),
    )
    search.log_time_estimate(jobs)
    search.search_similar_lengths(closest)
    if not search.is_lossless:
        for job in jobs:
            search.search_by_seeds(job, closest)
    search.verify_pairs(jobs, closest)
    for item, (unique_index, set_index) in memberships:
        is_shared = labels[unique_index] == shared_label
        if (match := unique_index if is_shared else closest.matches[unique_index]) >= 0:
            duplicate = next(
                duplicate for duplicate_set, duplicate in duplicates[match].items() if duplicate_set != set_index
            )
            yield item, duplicate, 1.0 if is_shared else float(closest.identities[unique_index])
