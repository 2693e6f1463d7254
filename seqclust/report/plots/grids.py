"""Plots on a grid: the heat map, the U-matrix and contingency tables."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from seqclust.clustering.centroids.som import SelfOrganizingMap
from seqclust.errors import DataError, UsageError
from seqclust.io.tables.labels import LabelsLike
from seqclust.model.clustering import Clustering
from seqclust.model.ids.matching import match_all_ids
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.predictions import CrossValidation
from seqclust.model.tree import Tree
from seqclust.report import views
from seqclust.report.groups import CrossTable, Groups, build_cross_table
from seqclust.report.layout import TreeLayout
from seqclust.report.plots.canvas import (
    FOREGROUND_COLOR,
    HEATMAP_COLORMAP,
    add_legend,
    compute_font_size,
    escape_label,
    get_group_colors,
    prepare_axes,
)
from seqclust.trees.hierarchical.linkage import upgma

_MAX_CROSS_TABLE_GROUPS = 25


def plot_heatmap(
    matrix: DissimilarityMatrix, groups: LabelsLike = None, *, tree: Tree | None = None, ax: Axes | None = None
) -> Axes:
    """Plot dissimilarities as a heat map in tree order. At most 1,000 items are shown.

    Parameters
    ----------
    matrix : DissimilarityMatrix
        The dissimilarities.
    groups : Clustering, path, mapping, Series or sequence, optional
        The clusters or labels that colour a strip above the map.
    tree : Tree, optional
        The tree that orders the items. The default is the UPGMA tree of `matrix`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    DataError
        If `groups` or `tree` does not match the items.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.plot_heatmap(sc.dissimilarity(sc.example_path("iris"))).get_xlabel()
    '150 items in tree order'
    """
    grouping, tree = Groups.from_labels(matrix.ids, groups), tree or upgma(matrix)
    order = match_all_ids(matrix.ids, tree.ids, "the matrix", "the tree")[TreeLayout.from_tree(tree).order]
    items, caption = views.select_heatmap_items(order, grouping.codes)
    ax = prepare_axes(ax, *((10.5, 9.5) if 40 < len(items) <= 120 else (8, 7)))
    image = ax.imshow(views.extract_square_matrix(matrix, items), HEATMAP_COLORMAP, vmin=0)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    if size := compute_font_size(ax, 0.9 * len(items)):
        names = [escape_label(matrix.ids[item]) for item in items.tolist()]
        ax.set_yticks(range(len(items)), names, size=size)
        ax.set_xticks(range(len(items)), names, size=size, rotation=90)
        ax.tick_params(length=0)
    else:
        ax.set_xlabel(caption)
    if grouping.names:
        strip = ax.inset_axes((0, 1.005, 1, 0.02))
        strip.imshow(get_group_colors(grouping, grouping.codes[items])[None], aspect="auto", interpolation="nearest")
        strip.set_axis_off()
    ax.figure.colorbar(image, ax.inset_axes((1.025, 0, 0.025, 0.4)), label="dissimilarity")
    add_legend(ax, grouping)
    return ax


def plot_u_matrix(som: Clustering, *, ax: Axes | None = None) -> Axes:
    """Plot the U-matrix of a self-organising map.

    A unit is darker the more distant its neighbours are, and the area of its dot is proportional to its item count.

    Parameters
    ----------
    som : SelfOrganizingMap
        The result of `som`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    UsageError
        If `som` is another kind of clustering.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.plot_u_matrix(sc.som(sc.example_path("iris"), 3)).get_xlabel()
    'unit column'
    """
    if not isinstance(som, SelfOrganizingMap):
        raise UsageError("a U-matrix requires a self-organising map (--method som)")
    ax, grouping, labels = prepare_axes(ax, 7.5, 6), Groups.from_labels(som.ids, som), som.unit_labels
    image = ax.imshow(som.u_matrix, "Greys", vmin=0, vmax=1.25 * som.u_matrix.max())
    units, counts = np.unique(som.units, axis=0, return_counts=True)
    max_diameter = 0.7 * 72 * ax.bbox.height / ax.figure.dpi / max(labels.shape)
    colors = get_group_colors(grouping, labels[tuple(units.T)])
    ax.scatter(
        units[:, 1],
        units[:, 0],
        s=max_diameter**2 * counts / counts.max(),
        c=colors,
        edgecolors="white",
        linewidths=0.5,
    )
    borders = [[(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(np.diff(labels, axis=1))]
    borders += [[(x - 0.5, y + 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(np.diff(labels, axis=0))]
    ax.add_collection(LineCollection(borders, colors="black", linewidths=1.2), autolim=False)
    ax.set(xlabel="unit column", ylabel="unit row")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.03, 0.45)), label="distance to neighbours")
    add_legend(ax, grouping)
    return ax


def plot_confusion(found: CrossValidation, *, ax: Axes | None = None) -> Axes:
    """Plot the confusion matrix of a cross-validation, shaded by the fractions of each row.

    The 25 largest classes are shown, and the others are summed.

    Parameters
    ----------
    found : CrossValidation
        The result of `cross_validate`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    DataError
        If there are no predictions.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.plot_confusion(sc.cross_validate(sc.example_path("iris"), "Species", folds="loo")).get_title()
    'Accuracy 98.0% in 150 folds'
    """
    reference_groups = Groups.from_names(list(map(str, found.known.tolist())))
    code_by_name = {name: code for code, name in enumerate(reference_groups.names)}
    codes = np.array([code_by_name.get(str(name), len(code_by_name)) for name in found.predicted.tolist()])
    table = build_cross_table(
        reference_groups,
        Groups((*reference_groups.names, "(unassigned)"), codes),
        _MAX_CROSS_TABLE_GROUPS,
        same_order=True,
    )
    ax = _plot_counts(table, ax)
    ax.set(xlabel="predicted", ylabel="reference")
    ax.set_title(f"Accuracy {found.accuracy:.1%} in {found.folds:,} folds", size=10)
    return ax


def plot_agreement(clustering: Clustering, labels: LabelsLike, *, ax: Axes | None = None) -> Axes:
    """Plot the contingency table of clusters against reference labels.

    Up to 25 clusters and 25 labels are shown, and the others are summed.

    Parameters
    ----------
    clustering : Clustering
        The clusters.
    labels : path, mapping, Series or sequence
        The reference label of each item.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    DataError
        If `labels` does not match the items, or no item has both a cluster and a label.

    Examples
    --------
    >>> import seqclust as sc
    >>> iris = sc.read_table(sc.example_path("iris"))
    >>> sc.plot_agreement(sc.kmeans(iris, 3), iris.text["Species"]).get_ylabel()
    'cluster'
    """
    ids = clustering.ids
    ax = _plot_counts(
        build_cross_table(
            Groups.from_labels(ids, clustering), Groups.from_labels(ids, labels), _MAX_CROSS_TABLE_GROUPS
        ),
        ax,
    )
    ax.set(xlabel="reference label", ylabel="cluster")
    return ax


def _plot_counts(table: CrossTable, ax: Axes | None) -> Axes:
    if not table.counts.size:
        raise DataError("no item has both a cluster and a label, so there is nothing to plot")
    ax = prepare_axes(ax, *(2.8 + 0.3 * max(length, 5) for length in table.counts.shape[::-1]))
    fractions = table.counts / table.counts.sum(axis=1, keepdims=True)
    ax.imshow(fractions, HEATMAP_COLORMAP.reversed(), vmin=0, vmax=1, aspect="auto")
    size = compute_font_size(ax, 1.5 * max(fractions.shape)) or 4
    for row, column in np.argwhere(table.counts).tolist():
        color = "white" if fractions[row, column] > 0.5 else FOREGROUND_COLOR
        ax.text(column, row, str(table.counts[row, column]), ha="center", va="center", size=size, color=color)
    rotation_style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(table.columns)), map(escape_label, table.columns), size=9, **rotation_style)  # type: ignore[arg-type]
    ax.set_yticks(range(len(table.rows)), map(escape_label, table.rows), size=9)
    ax.spines[:].set_visible(True)
    return ax
