"""Plots of items as points: biplots, their scree plots, and the Voronoi cells of k-means."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seqclust.clustering.centroids.kmeans import KMeans
from seqclust.errors import UsageError
from seqclust.io.tables.labels import LabelsLike
from seqclust.model.clustering import Clustering
from seqclust.model.ordination import Ordination
from seqclust.numeric.eigen import compute_principal_axes
from seqclust.report.groups import PALETTE, Groups
from seqclust.report.plots.canvas import (
    FOREGROUND_COLOR,
    annotate_points,
    escape_label,
    get_group_colors,
    plot_points,
    prepare_axes,
)
from seqclust.report.views import format_axis_titles, sample_evenly, select_two_axes

_MAX_VARIABLES = 15
_MAX_AXES = 15
_RASTER_SIZE = 900
_VARIABLE_COLOR = "#882255"
_ZERO_LINE_STYLE: dict[str, Any] = {"color": "#d9dde1", "linewidth": 0.8, "zorder": 0}


def plot_biplot(ordination: Ordination, groups: LabelsLike = None, *, ax: Axes | None = None) -> Axes:
    """Plot the items on the first two axes, with the 15 longest loadings and any constraints.

    The arrows have one scale, which fills the plot. Categories, and the variables of CA and CCA, are points. A single
    axis is drawn as one strip for each group.

    Parameters
    ----------
    ordination : Ordination
        The ordination.
    groups : Clustering, path, mapping, Series or sequence, optional
        The clusters or labels that colour the items.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    DataError
        If `groups` does not match the items.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.plot_biplot(sc.pca(sc.example_path("iris"))).get_xlabel()
    'PC1 (92.5%)'
    """
    ax = prepare_axes(ax)
    ordinations = [ordination] if ordination.residual is None else [ordination, ordination.residual]
    grouping = Groups.from_labels(ordination.ids, groups)
    ax.set(
        **dict(
            zip(
                ("xlabel", "ylabel"),
                (title for component in ordinations for title in format_axis_titles(component)),
                strict=False,
            )
        )
    )
    if sum(len(component.axes) for component in ordinations) == 1 and ordination.biplot is None:
        return _plot_strips(ax, ordination, grouping)
    points = select_two_axes(np.hstack([component.scores[:, :2] for component in ordinations]))
    plot_points(ax, points, grouping)
    for draw_line in (ax.axhline, ax.axvline):
        draw_line(0, **_ZERO_LINE_STYLE)
    if ordination.stress is not None:
        ax.set_title(f"Stress {ordination.stress:.3f}", size=10)
    annotations = []
    if ordination.biplot is not None:
        numeric = slice(len(ordination.constraints) - len(ordination.levels))
        if arrows := ordination.constraints[numeric]:
            annotations.append(
                _plot_arrows(
                    ax, *_select_longest_vectors(select_two_axes(ordination.biplot[numeric]), arrows), points, "black"
                )
            )
    if ordination.centroids is not None and ordination.levels:
        annotations.append(
            (*_select_longest_vectors(select_two_axes(ordination.centroids), ordination.levels), "black")
        )
        ax.scatter(*annotations[-1][0].T, marker="x", color="black", linewidths=1)
    if ordination.variables:
        endpoints, names = _select_longest_vectors(
            select_two_axes(np.hstack([_get_drawn_loadings(component)[:, :2] for component in ordinations])),
            ordination.variables,
        )
        if ordination.method in ("ca", "cca"):
            ax.scatter(*endpoints.T, marker="+", color=_VARIABLE_COLOR, linewidths=1)
            annotations.append((endpoints, names, _VARIABLE_COLOR))
        else:
            annotations.append(_plot_arrows(ax, endpoints, names, points, _VARIABLE_COLOR))
    for endpoints, names, color in [*annotations, (points, ordination.ids, FOREGROUND_COLOR)]:
        annotate_points(ax, endpoints, names, color)
    return ax


def _get_drawn_loadings(ordination: Ordination) -> np.ndarray:
    """Return the standardised loadings if there are any, since raw discriminant coefficients depend on the units."""
    return ordination.loadings if ordination.standardized_loadings is None else ordination.standardized_loadings


def _plot_strips(ax: Axes, ordination: Ordination, groups: Groups) -> Axes:
    """Plot a single axis, with a jittered strip for each of the largest groups and a row for each variable."""
    heights = np.where(groups.codes < 0, len(groups.names), groups.codes).clip(max=len(PALETTE))
    heights = heights.max() - heights + np.random.default_rng(0).uniform(-0.3, 0.3, len(heights))
    points = np.column_stack([ordination.scores[:, 0], heights])
    plot_points(ax, points, groups)
    ax.set(aspect="auto", yticks=[])
    ax.axvline(0, **_ZERO_LINE_STYLE)
    if ordination.variables:
        endpoints, names = _select_longest_vectors(
            select_two_axes(_get_drawn_loadings(ordination)), ordination.variables
        )
        rows = -0.6 - 0.15 * np.arange(len(names))
        ax.hlines(
            rows, 0, endpoints[:, 0] * abs(points[:, 0]).max() / (abs(endpoints).max() or 1), color=_VARIABLE_COLOR
        )
        ax.set_yticks(rows, list(map(escape_label, names)), size=8, color=_VARIABLE_COLOR)
    annotate_points(ax, points, ordination.ids)
    return ax


def _select_longest_vectors(endpoints: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, Sequence[str]]:
    selected = np.argsort(-np.hypot(*endpoints.T), kind="stable")[:_MAX_VARIABLES]
    return endpoints[selected], [names[index] for index in selected.tolist()]


def _plot_arrows(
    ax: Axes, endpoints: np.ndarray, names: Sequence[str], points: np.ndarray, color: str
) -> tuple[np.ndarray, Sequence[str], str]:
    """Draw arrows scaled to the extent of `points`, and return the arguments that label them."""
    endpoints = endpoints * (0.9 * abs(points).max() / (abs(endpoints).max() or 1))
    for x, y in endpoints.tolist():
        ax.annotate("", (x, y), (0, 0), arrowprops={"arrowstyle": "->", "color": color, "shrinkA": 0, "shrinkB": 0})
    ax.update_datalim(endpoints)
    return endpoints, names, color


def plot_scree(ordination: Ordination, *, ax: Axes | None = None) -> Axes:
    """Plot the explained fraction of each of the first 15 axes, and their cumulative sum.

    Parameters
    ----------
    ordination : Ordination
        The ordination.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import seqclust as sc
    >>> len(sc.plot_scree(sc.pca(sc.example_path("iris"))).patches)
    4
    """
    ax, names, percentages = (
        prepare_axes(ax, 6.5, 4),
        ordination.axes[:_MAX_AXES],
        100 * ordination.explained[:_MAX_AXES],
    )
    bars = ax.bar(names, percentages, color=PALETTE[0], label="each axis")
    ax.bar_label(bars, fmt="%.1f", size=8, padding=4)
    ax.plot(names, percentages.cumsum(), "o-", color=PALETTE[1], markersize=4, label="cumulative")
    ax.set(ylabel="explained variation (%)", ymargin=0.1)
    ax.tick_params(axis="x", labelsize=9, labelrotation=45 if len(names) > 8 else 0)
    ax.legend(frameon=False, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def plot_voronoi(kmeans: Clustering, data: object, *, ax: Axes | None = None) -> Axes:
    """Plot the items of a k-means clustering, with the centres and their Voronoi cells.

    Above two columns, the plot is the section along the plane that best fits the centres. That plane contains up to
    three centres exactly; with more, an item outside the plane can appear in the cell of another cluster.

    Parameters
    ----------
    kmeans : KMeans
        The result of `kmeans`.
    data : path, sequences, Table, DataFrame or array_like
        The items that were clustered.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    UsageError
        If `kmeans` is another kind of clustering, or `data` has another number of items.

    Examples
    --------
    >>> import seqclust as sc
    >>> iris = sc.read_table(sc.example_path("iris"))
    >>> sc.plot_voronoi(sc.kmeans(iris, 3), iris).get_xlabel()
    "first axis of the centres' plane"
    """
    if not isinstance(kmeans, KMeans):
        raise UsageError("Voronoi cells require k-means (--method kmeans)")
    table, ax, grouping = (
        kmeans.features.transform_input(data),
        prepare_axes(ax),
        Groups.from_labels(kmeans.ids, kmeans),
    )
    if len(table) != len(kmeans.ids):
        raise UsageError(f"data has {len(table):,} items, but kmeans clustered {len(kmeans.ids):,}")
    if table.shape[1] <= 2:
        origin, basis = np.zeros(table.shape[1]), np.eye(table.shape[1])
        suffix = "" if kmeans.features.scale is None else " (standardised)"
        titles = [escape_label(name) + suffix for name in table.columns]
    else:
        origin = kmeans.centres.mean(axis=0)
        # The items have a small weight, so they determine only the directions that the centres do not span.
        sample = sample_evenly(table.values, 300) - origin
        basis = compute_principal_axes(np.vstack([kmeans.centres - origin, 1e-4 * sample]), 2)[1]
        titles = ["first axis of the centres' plane", "second axis of the centres' plane"]
    points, centers = (select_two_axes(values @ basis - origin @ basis) for values in (table.values, kmeans.centres))
    off_plane = ((kmeans.centres - origin) ** 2).sum(axis=1) - (centers**2).sum(axis=1)
    margin = 0.06 * (np.ptp(points, axis=0).max() or 1)
    x, y = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, _RASTER_SIZE).T
    nearest, min_squares = (
        np.zeros((_RASTER_SIZE, _RASTER_SIZE), np.int64),
        np.full((_RASTER_SIZE, _RASTER_SIZE), np.inf),
    )
    for label, (center_x, center_y) in enumerate(centers.tolist()):
        squares = (x - center_x) ** 2 + ((y - center_y) ** 2 + off_plane[label])[:, None]
        nearest[squares < min_squares], min_squares = label, np.minimum(min_squares, squares)
    cells = get_group_colors(grouping, nearest) * (1, 1, 1, 0.16)
    cells[1:, 1:][(nearest[1:, 1:] != nearest[:-1, 1:]) | (nearest[1:, 1:] != nearest[1:, :-1])] = (0, 0, 0, 0.9)
    plot_points(ax, points, grouping)
    ax.imshow(cells, origin="lower", extent=(x[0], x[-1], y[0], y[-1]))
    ax.scatter(centers[:, 0], centers[:, 1], marker="X", s=90, color="black", edgecolors="white", zorder=3)
    ax.set(adjustable="box", **dict(zip(("xlabel", "ylabel"), titles, strict=False)))
    return ax
