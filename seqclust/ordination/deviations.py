"""The centred matrices that PCA and CA decompose, and vegan's scalings of the axes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.model.ordination import Ordination
from seqclust.model.table import Table
from seqclust.numeric.columns import is_constant, require_non_negative
from seqclust.numeric.eigen import compute_principal_axes
from seqclust.runtime.log import format_names, logger

_INERTIA_TOLERANCE = 1e-20  # of the total inertia
ROW_EXPONENTS = {1: 0.5, 2: 0, 3: 0.25}  # the exponent of the eigenvalues in the row scores, by scaling


@dataclass(frozen=True)
class Deviations:
    """A table minus its expected values, scaled so that its sum of squares is the total inertia.

    Row `weights` sum to 1. Only correspondence analysis has `column_weights`.
    """

    table: Table
    matrix: np.ndarray
    weights: np.ndarray
    column_weights: np.ndarray | None = None

    @cached_property
    def total_inertia(self) -> float:
        return float(np.vdot(self.matrix, self.matrix))

    def compute_scales(self, eigenvalues: np.ndarray, scaling: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors that convert unit-length axes to row scores and to column scores."""
        if scaling not in ROW_EXPONENTS:
            raise UsageError(f"the scaling must be 1 (sites), 2 (species) or 3 (symmetric), not {scaling}")
        exponent = ROW_EXPONENTS[scaling]
        if self.column_weights is not None:
            rows, columns = self.weights[:, None] ** -0.5, self.column_weights[:, None] ** -0.5
            return rows * eigenvalues**exponent, columns * eigenvalues ** (0.5 - exponent)
        constant, fractions = ((len(self.matrix) - 1) * self.total_inertia) ** 0.25, eigenvalues / self.total_inertia
        return constant * fractions**exponent, constant * fractions ** (0.5 - exponent)

    def compute_ordination(
        self, method: str, fitted_matrix: np.ndarray, projected_matrix: np.ndarray, axes: int | None, scaling: int
    ) -> Ordination:
        """Return the principal axes of `fitted_matrix`, with the rows of `projected_matrix` projected on them."""
        eigenvalues, vectors = compute_principal_axes(fitted_matrix, axes, self.total_inertia * _INERTIA_TOLERANCE)
        row_scales, column_scales = self.compute_scales(eigenvalues, scaling)
        scores = projected_matrix @ (vectors / np.sqrt(eigenvalues)) * row_scales
        return build_ordination(method, self.table, scores, eigenvalues, self.total_inertia, vectors * column_scales)


def build_ordination(
    method: str, table: Table, scores: np.ndarray, eigenvalues: np.ndarray, total: float, loadings: np.ndarray
) -> Ordination:
    return Ordination(method, table.ids if table.has_ids else None, scores, eigenvalues, total, table.columns, loadings)


def require_variation(table: Table) -> None:
    if is_constant(table.values).all():
        raise DataError("an ordination needs rows that differ")


def compute_centered_deviations(table: Table) -> Deviations:
    require_variation(table)
    matrix = table.values - table.values[0]  # constant columns become exactly 0
    matrix -= matrix.mean(axis=0)
    matrix /= math.sqrt(len(table) - 1)
    return Deviations(table, matrix, np.full(len(table), 1 / len(table)))


def compute_chi_square_deviations(table: Table) -> Deviations:
    require_non_negative(table, "correspondence analysis")
    row_sums, column_sums = table.values.sum(axis=1), table.values.sum(axis=0)
    if not row_sums.all():
        raise DataError(
            f"row {table.ids[int(row_sums.argmin())]} is all 0, so it has no profile for correspondence analysis"
        )
    if not column_sums.all():
        names, is_nonzero = np.array(table.columns), column_sums > 0
        logger.warning("excluded the columns that are all 0: %s", format_names(names[~is_nonzero].tolist()))
        table, column_sums = (
            Table(table.values[:, is_nonzero], table.ids if table.has_ids else None, names[is_nonzero]),
            column_sums[is_nonzero],
        )
    grand_total = row_sums.sum()
    matrix = table.values / row_sums[:, None]
    matrix -= column_sums / grand_total
    matrix *= np.sqrt(row_sums)[:, None]
    matrix /= np.sqrt(column_sums)
    deviations = Deviations(table, matrix, row_sums / grand_total, column_sums / grand_total)
    if deviations.total_inertia < _INERTIA_TOLERANCE:
        raise DataError("an ordination needs rows that differ in their proportions")
    return deviations
