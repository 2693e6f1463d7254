"""Assign whole groups to sets of requested sizes."""

import math
from collections.abc import Mapping
from itertools import combinations, pairwise

import numpy as np

from seqclust.errors import DataError
from seqclust.model.ids.rules import compute_sorted_indices

_MAX_SUBSET_BITS = 2e9
_PROFILES_PER_BLOCK = 200
# The weight of the set sizes in each iteration. A full initial weight would block most moves that balance a class.
_TOTAL_WEIGHTS = (0.01, 0.03, 0.1, 0.3, 1, 1, 1, 1)

# The class indices of a group and their weighted counts. The last entry of each is for the group's total.
_ClassProfile = tuple[np.ndarray, np.ndarray]


def validate_group_sizes(groups: np.ndarray, fractions: Mapping[str, float]) -> None:
    """Raise a `DataError` if the largest of the `groups` exceeds the largest of the `fractions`."""
    max_size, max_fraction = np.bincount(groups).max(), max(fractions.values())
    if max_size > np.ceil(max_fraction * len(groups) - 1e-9):
        raise DataError(
            f"one group of linked sequences holds {max_size:,} of the {len(groups):,}, and the largest set may hold "
            f"{max_fraction:.0%}: raise the identity, ask for coverage, or change the sizes"
        )


def pack_groups(
    groups: np.ndarray,
    classes: np.ndarray,
    fractions: Mapping[str, float],
    seed: int,
    previous_sets: np.ndarray | None = None,
) -> np.ndarray:
    """Assign whole groups to sets, dividing every class as nearly by `fractions` as the groups allow.

    Parameters
    ----------
    groups, classes
        The group and the class of each item, numbered from 0.
    fractions
        The name of each set, and its fraction of the items.
    seed
        Selects one of the equally balanced assignments.
    previous_sets
        The set of each item before groups were merged. Each group starts in the set that held most of its items,
        and moves only to improve the balance.

    Returns
    -------
    numpy.ndarray
        The index in `fractions` of each group's set.
    """
    validate_group_sizes(groups, fractions)
    sizes, targets = np.bincount(groups), np.array(list(fractions.values()))
    profiles, profile_by_group = _compute_class_profiles(groups, classes)
    generator, sets = np.random.default_rng(seed), np.empty(len(sizes), np.int64)
    if previous_sets is not None:
        overlaps = np.bincount(groups * len(targets) + previous_sets, minlength=len(sizes) * len(targets))
        sets = overlaps.reshape(len(sizes), -1).argmax(axis=1)
    capacities = np.zeros((len(targets), classes.max() + 2))
    for (columns, counts), multiplicity in zip(profiles, np.bincount(profile_by_group), strict=True):
        capacities[:, columns] += targets[:, None] * counts * multiplicity
    for group in np.lexsort((generator.random(len(sizes)), -sizes)):
        columns, counts = profiles[profile_by_group[group]]
        if previous_sets is None:
            # By the fraction of capacity left, so that each set gets both large and small groups.
            fits = capacities[:, -1] >= counts[-1] - 1e-9
            sets[group] = np.where(fits | ~fits.any(), capacities[:, columns] @ counts / targets, -np.inf).argmax()
        capacities[sets[group], columns] -= counts
    _refine_assignment(profiles, profile_by_group, sets, capacities, generator)
    if classes.max() == 0:
        for pair in combinations(range(len(targets)), 2):
            _repartition_sets(sizes, sets, pair, targets * len(groups))
    if empty := [name for index, name in enumerate(fractions) if index not in sets]:
        raise DataError(
            f"{len(sizes):,} groups of linked sequences are too few or too large to fill {empty[0]}: raise the identity"
        )
    return sets


def _compute_class_profiles(groups: np.ndarray, classes: np.ndarray) -> tuple[list[_ClassProfile], np.ndarray]:
    """Return the distinct class profiles of the groups, sorted by class, and the profile index of each group."""
    totals = np.bincount(classes)
    cells, counts = np.unique(groups.astype(np.int64) * len(totals) + classes, return_counts=True)
    class_counts = list(zip((cells % len(totals)).tolist(), counts.tolist(), strict=True))
    starts = np.searchsorted(cells // len(totals), np.arange(groups.max() + 2))
    compositions = [tuple(class_counts[start:stop]) for start, stop in pairwise(starts.tolist())]
    # The total counts as much as all classes together, and a rare class more than its size.
    weights, profiles = np.append(1 / np.sqrt(totals), np.sqrt(len(totals) / len(groups))), []
    for composition in sorted(set(compositions)):
        columns, counts = np.array([*composition, (len(totals), sum(count for _, count in composition))]).T
        profiles.append((columns, counts * weights[columns]))
    return profiles, compute_sorted_indices(compositions)


def _refine_assignment(
    profiles: list[_ClassProfile],
    profile_by_group: np.ndarray,
    sets: np.ndarray,
    capacity: np.ndarray,
    generator: np.random.Generator,
) -> None:
    """Exchange groups within blocks of profiles, in linear time. Sorted and shuffled blocks alternate."""
    multiplicities = np.bincount(profile_by_group)
    groups_by_profile = np.split(np.argsort(profile_by_group, kind="stable"), np.cumsum(multiplicities)[:-1])
    for iteration, weight in enumerate(_TOTAL_WEIGHTS):
        order = (
            generator.permutation(len(profiles))
            if iteration % 2
            else np.roll(range(len(profiles)), generator.integers(len(profiles)))
        )
        for block in np.array_split(order, math.ceil(len(profiles) / _PROFILES_PER_BLOCK)):
            columns = np.unique(np.concatenate([profiles[profile][0] for profile in block]))
            counts = np.zeros((len(block) + 1, len(columns)))
            for row, profile in enumerate(block, 1):
                counts[row, np.searchsorted(columns, profiles[profile][0])] = profiles[profile][1]
            groups = np.concatenate([groups_by_profile[profile] for profile in block])
            scale = np.append(np.ones(len(columns) - 1), weight)
            block_sets, block_capacity = sets[groups], capacity[:, columns] * scale
            _exchange_groups(
                counts * scale, np.repeat(np.arange(1, len(counts)), multiplicities[block]), block_sets, block_capacity
            )
            sets[groups], capacity[:, columns] = block_sets, block_capacity / scale


def _exchange_groups(
    profiles: np.ndarray, profile_by_group: np.ndarray, sets: np.ndarray, capacity: np.ndarray
) -> None:
    """Move or swap groups between sets while the squared error decreases. A swap with the empty profile 0 is a move."""
    products = profiles @ profiles.T
    squared_distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    while True:
        set_profiles = [np.unique(np.append(profile_by_group[sets == index], 0)) for index in range(len(capacity))]
        projections = capacity @ profiles.T
        best = (-1e-9, 0, 0, 0, 0)
        for a, b in combinations(range(len(capacity)), 2):
            gradient = projections[a] - projections[b]
            change = (
                squared_distances[set_profiles[a]][:, set_profiles[b]]
                + gradient[set_profiles[a], None]
                - gradient[set_profiles[b]]
            )
            i, j = np.unravel_index(change.round(9).argmin(), change.shape)
            best = min(best, (round(change[i, j], 9), a, b, set_profiles[a][i], set_profiles[b][j]))
        _, a, b, outgoing, incoming = best
        if outgoing == incoming:
            return
        for profile, source, target in ((outgoing, a, b), (incoming, b, a)):
            sets[np.flatnonzero((profile_by_group == profile) & (sets == source))[:1]] = target
        capacity[a] += profiles[outgoing] - profiles[incoming]
        capacity[b] -= profiles[outgoing] - profiles[incoming]


def _repartition_sets(sizes: np.ndarray, sets: np.ndarray, pair: tuple[int, int], target_sizes: np.ndarray) -> None:
    """Repartition the groups of the two sets in `pair` optimally by subset sum, if swaps left them unbalanced."""
    a, b = pair
    pooled = np.flatnonzero(np.isin(sets, pair))
    total, current_size = int(sizes[pooled].sum()), sizes[sets == a].sum()
    target_size = (total + target_sizes[a] - target_sizes[b]) / 2
    if abs(current_size - target_size) <= 0.5 or len(pooled) * total > _MAX_SUBSET_BITS:
        return
    reachable = [1]  # bit s of entry k: some of the first k groups add up to s
    for size in sizes[pooled].tolist():
        reachable.append(reachable[-1] | reachable[-1] << size)
    remaining = next(
        s for s in np.argsort(abs(np.arange(total + 1) - target_size), kind="stable").tolist() if reachable[-1] >> s & 1
    )
    if 0 < remaining < total and abs(remaining - target_size) < abs(current_size - target_size):
        for k in reversed(range(len(pooled))):
            if reachable[k] >> remaining & 1:
                sets[pooled[k]] = b
            else:
                sets[pooled[k]] = a
                remaining -= int(sizes[pooled[k]])
