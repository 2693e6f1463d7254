"""Recognise the totals and means that spreadsheets append to a table."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_TOTAL_NAME = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_MEAN_NAME = re.compile(r"(mean|average)( value)?:?", re.IGNORECASE)
_STATISTIC_NAME = re.compile(
    r"(s\.?[de]\.?|sem|st(d|andard)?\.? ?(dev(iation)?|err(or)?)\.?|std|var(iance)?|%?cv|cv ?%|n|count|range|iqr"
    r"|median|min(imum)?|max(imum)?):?",
    re.IGNORECASE,
)
_AXIS_NAME = re.compile(r"(PC|PCo|LD|NMDS|CA|CCA|RDA)\d+")
_SUMMARY_TOLERANCE = 0.1  # allows for rounding, and for rows edited after the summary was computed
_STATISTIC_TOLERANCE = 0.01  # strict, because SD and Max are also names of items
_MAX_SUMMARY_ROWS = 8
_MIN_ROWS_FOR_UNNAMED_TOTALS = 9


class NameColumn(NamedTuple):
    """A column that may name summary rows, with its `source_cells` before rows were excluded.

    A total or mean is a summary unless its values refute that or, with `needs_confirmation`, do not confirm it.
    """

    cells: Sequence[str]
    source_cells: Sequence[str]
    needs_confirmation: bool


def find_summary_name(cells: Sequence[str]) -> int | None:
    """Return the index of a unique cell such as "Total" or "Mean" among the last of `cells`, or None."""
    return next(iter(_find_names(cells, _TOTAL_NAME, _MEAN_NAME)), None)


def _find_names(cells: Sequence[str], *patterns: re.Pattern[str]) -> list[int]:
    """Return the indices of the unique cells among the last of `cells` that match one of `patterns`."""
    rows = range(max(2, len(cells) - _MAX_SUMMARY_ROWS), len(cells))
    matches = [row for row in rows if any(pattern.fullmatch(cells[row]) for pattern in patterns)]
    return [row for row in matches if cells.count(cells[row]) == 1]


def find_summary_rows(values: np.ndarray, names: Sequence[str], name_columns: Sequence[NameColumn]) -> list[int]:
    """Return the indices of the rows of `values` that summarise those above them.

    The first is named in `name_columns` and consistent with `values`. Below it, or below an excluded total or mean, the
    name of a statistic suffices. The last row is a summary under any name if it sums the others. The scores of an
    ordination, which `names` identify, have no summary.
    """
    if not values.size or all(map(_AXIS_NAME.fullmatch, names)):
        return []
    for cells, source_cells, needs_confirmation in name_columns:
        start = find_summary_name(source_cells)
        known_names = [] if start is None or source_cells[start] in cells else source_cells[start:]
        rows = _find_names(cells, _TOTAL_NAME, _MEAN_NAME, _STATISTIC_NAME)
        for index, row in enumerate(rows):
            if cells[row] in known_names or _is_summary(cells[row], values[row], values[:row], needs_confirmation):
                return rows[index:]
    is_testable = len(values) >= _MIN_ROWS_FOR_UNNAMED_TOTALS and values.shape[1] > 1 and values[-1].max() > 1
    if is_testable and all(math.isclose(column[-1], np.nansum(column[:-1]), rel_tol=1e-3) for column in values.T):
        return [len(values) - 1]
    return []


def _is_summary(name: str, candidate: np.ndarray, items: np.ndarray, needs_confirmation: bool) -> bool:
    """Return whether the row `candidate` can be the statistic `name` of `items`."""
    minima, maxima, sums = np.fmin.reduce(items), np.fmax.reduce(items), np.nansum(items, axis=0)
    if _TOTAL_NAME.fullmatch(name):
        is_refuted = (minima >= 0) & (candidate < maxima)
        is_distant = abs(candidate - sums) > _SUMMARY_TOLERANCE * abs(sums)
    elif _MEAN_NAME.fullmatch(name):
        is_refuted = (candidate < minima) | (candidate > maxima)
        is_distant = abs(candidate - sums / len(items)) > _SUMMARY_TOLERANCE * (maxima - minima)
    else:
        statistics = {"mi": minima, "ma": maxima, "me": np.median(items, axis=0)}
        expected = statistics.get(name[:2].lower(), items.std(axis=0, ddof=1))
        return np.allclose(candidate, expected, _STATISTIC_TOLERANCE, 0)
    return not (is_refuted.all() or (needs_confirmation and 2 * is_distant.sum() > np.count_nonzero(candidate)))


def has_total_column(values: np.ndarray, names: Sequence[str]) -> bool:
    """Return whether the last of at least three columns is named as a total and sums the others."""
    if len(names) < 3 or not _TOTAL_NAME.fullmatch(names[-1]):
        return False
    return np.allclose(values[:, -1], np.nansum(values[:, :-1], axis=1), 1e-3)
