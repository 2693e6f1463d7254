"""Encode numeric and categorical constraints as a design matrix in the order of a table's rows."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from seqclust.errors import DataError, UsageError
from seqclust.io.tables.numbers import MISSING_TOKENS
from seqclust.io.tables.reading import TableLike, as_table
from seqclust.io.tables.row_matching import describe_mismatch, match_rows
from seqclust.model.config.inputs import TableConfig
from seqclust.model.ids.matching import UNMATCHED, match_ids
from seqclust.model.ids.rules import get_source_index
from seqclust.model.table import Table
from seqclust.ordination.canonical import Design
from seqclust.runtime.log import format_names, logger


def _match_rows(variables: Table, table: Table) -> np.ndarray:
    """Return the row of `variables` for each item of `table`, by id or, if neither has ids, by position."""
    if variables.is_numbered:  # an unrecognised column may hold the ids
        if table.has_ids and table.ids != variables.ids:
            raise DataError(
                f"the constraints have no ids to match {format_names(table.ids, 2)}, only the row numbers "
                f"{format_names(variables.ids, 2)}: call their column id, or name it by --id-column"
            )
        logger.warning("the constraints have no column of ids, so their rows are taken in the order of the items")
    elif variables.has_ids or hasattr(get_source_index(variables.ids), "get_indexer"):
        rows = match_rows(table.ids, variables.ids, "constraints")
        if (rows == UNMATCHED).any():
            raise DataError(describe_mismatch(table.ids, variables.ids, rows, "constraints"))
        return rows
    if len(variables) != len(table):
        raise DataError(f"there are {len(variables):,} rows of constraints for {len(table):,} items")
    return np.arange(len(table))


def apply_id_column(
    constraints: TableLike, terms: str | Sequence[str] | None, id_column: str | None, item_ids: Sequence[str]
) -> TableLike:
    """Read `constraints` with the items' `id_column` if they have a column of that name, or return them unchanged."""
    if id_column is not None and not id_column.isdecimal():
        with suppress(UsageError):
            return as_table(constraints, TableConfig(id_column, terms, categorical=True), item_ids=item_ids)
    return constraints


def build_design_matrix(constraints: TableLike, table: Table, terms: str | Sequence[str] | None) -> Design:
    """Encode the `terms` of `constraints` for the items of `table`, with an indicator column for each category."""
    variables = as_table(constraints, TableConfig(use=terms, categorical=True), item_ids=table.ids)
    try:
        rows = _match_rows(variables, table)
    except DataError as error:
        if not table.has_column_names or (match_ids(table.columns, variables.ids) != UNMATCHED).mean() <= 0.5:
            raise
        raise DataError(f"{error}; those ids name the table's columns: pass --transpose, or omit it if given") from None
    if table.has_column_names and variables.columns == table.columns and np.array_equal(variables, table):
        raise DataError("the constraints are the table itself: save them as a file of their own")
    columns, names = [variables.values[rows]], list(variables.columns)
    for name, cells in variables.text.items():
        levels, codes = np.unique(np.array(cells)[rows], return_inverse=True)
        missing_tokens = MISSING_TOKENS - {"-"} if "+" in levels else MISSING_TOKENS
        if missing_codes := [code for code, level in enumerate(levels.tolist()) if level.lower() in missing_tokens]:
            raise DataError(f"constraint {name} is missing for {table.ids[int((codes == missing_codes[0]).argmax())]}")
        if len(levels) == len(rows) and not terms:
            logger.warning("%s differs in every row, so it is no constraint", name)
            continue
        columns.append(np.equal.outer(codes, np.arange(len(levels))))
        names += [f"{name}={level}" for level in levels.tolist()]
    if not names:
        raise DataError("there are no constraints")
    logger.info("constraints: %s", format_names(names, 12))
    return Design(np.hstack(columns), tuple(names), variables.shape[1])
