"""Coordinate conversion between the two strands of a sequence."""

import numpy as np

Positions = int | np.ndarray


def to_strand_coordinates(start: Positions, stop: Positions, length: Positions, minus: bool | np.ndarray) -> np.ndarray:
    """Convert half-open intervals to the opposite strand where `minus` is set. The conversion is its own inverse.

    >>> to_strand_coordinates(1, 4, 10, True).tolist()
    [6, 9]
    """
    span = np.array([start, stop])
    return np.where(minus, length - span[::-1], span)
