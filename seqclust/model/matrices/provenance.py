"""The settings that produced a matrix of sequences, which extending it must repeat."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Origin:
    """The provenance of a matrix. `contents` holds a 64-bit hash of each distinct sequence, and `scoring` a digest.

    `identity_version` is the definition of identity behind the values and `related` flags. Files without it have 1.
    """

    contents: np.ndarray
    scoring: str
    normalize: str
    aligner: str
    sensitivity: str
    only_related: bool
    identity_version: int = 1
