"""Small operations on arrays that NumPy lacks."""

import numpy as np


def as_read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view, which also gives kernels a single array type to compile for."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate ``range(start, start + size)`` for each of `starts` and `sizes`."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def split_indices_by_group(groups: np.ndarray) -> list[np.ndarray]:
    """Return the ascending indices of each group, for `groups` numbered from 0. Negative groups are omitted."""
    sizes = np.bincount(groups[groups >= 0])
    return np.split(np.argsort(groups, kind="stable")[len(groups) - sizes.sum() :], np.cumsum(sizes))[:-1]
