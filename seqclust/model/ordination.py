"""The coordinates of items and variables on a few axes."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqclust.model.arrays import as_read_only
from seqclust.model.ids.rules import validate_ids

_AXIS_NAMES = {"pca": "PC", "pcoa": "PCo", "lda": "LD"}


class PermutationTest(NamedTuple):
    """The pseudo-F of the constraints, and the fraction of permutations, the observed one included, that reach it."""

    f: float
    p_value: float
    permutations: int


@dataclass(frozen=True, repr=False, eq=False)
class Ordination:
    """The result of an ordination. Each array of coordinates has one column for each axis.

    Attributes
    ----------
    method : str
        The name of the method.
    names : tuple of str or None
        The ids of the items, if the input had any.
    scores : numpy.ndarray
        The coordinates of the items.
    eigenvalues : numpy.ndarray
        The variance or inertia of each axis.
    total : float
        The total variance or inertia.
    variables : tuple of str
        The names of the input's columns.
    loadings : numpy.ndarray
        The coordinates of the variables.
    stress : float or None
        For NMDS, Kruskal's stress 1.
    fitted : numpy.ndarray or None
        For CCA and RDA, the scores that are linear combinations of the constraints.
    constraints : tuple of str
        The names of the numeric constraints, followed by the `levels` of the categorical ones.
    biplot : numpy.ndarray or None
        The coordinates of the constraints.
    centroids : numpy.ndarray or None
        The centroid of each of `levels`.
    test : PermutationTest or None
        The joint test of the constraints, with ``f``, ``p_value`` and ``permutations``, if it was requested.
    residual : Ordination or None
        The unconstrained ordination of the residuals.
    standardized_loadings : numpy.ndarray or None
        For LDA, the loadings times each variable's standard deviation within classes, which have no unit.
    """

    method: str
    names: tuple[str, ...] | None
    scores: np.ndarray
    eigenvalues: np.ndarray
    total: float
    variables: tuple[str, ...] = ()
    loadings: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    stress: float | None = None
    fitted: np.ndarray | None = None
    constraints: tuple[str, ...] = ()
    biplot: np.ndarray | None = None
    centroids: np.ndarray | None = None
    test: PermutationTest | None = None
    residual: "Ordination | None" = None
    standardized_loadings: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in (dataclass_field.name for dataclass_field in fields(self)):
            if isinstance(value := getattr(self, name), np.ndarray):
                object.__setattr__(self, name, as_read_only(value))

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """The ids of the items, or their indices as text."""
        return self.names or validate_ids(None, len(self.scores))

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels of the categorical constraints, as ``variable=level``."""
        return () if self.centroids is None else self.constraints[len(self.constraints) - len(self.centroids) :]

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the axes, such as ``PC1``."""
        prefix = _AXIS_NAMES.get(self.method, self.method.upper())
        return tuple(f"{prefix}{index + 1}" for index in range(len(self.eigenvalues)))

    @property
    def explained(self) -> np.ndarray:
        """The fraction of `total` on each axis."""
        return self.eigenvalues / self.total

    def __repr__(self) -> str:
        fit = f"explaining {self.explained.sum():.1%}" if self.stress is None else f"stress={self.stress:.4f}"
        return f"Ordination({self.method}, {len(self.scores):,} items on {len(self.axes)} axes, {fit})"
