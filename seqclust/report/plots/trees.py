"""Plots of rectangular and circular dendrograms, and of minimum spanning trees."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from seqclust.io.tables.labels import LabelsLike
from seqclust.model.tree import Tree
from seqclust.report.groups import Groups
from seqclust.report.layout import TreeLayout, compute_node_codes
from seqclust.report.plots.canvas import (
    FOREGROUND_COLOR,
    add_legend,
    annotate_points,
    compute_font_size,
    escape_label,
    get_group_colors,
    plot_points,
    prepare_axes,
    suppress_glyph_warnings,
)
from seqclust.trees.hierarchical.linkage import SpanningTree

_MAX_LABELED_LEAVES = 200
_MIN_COLORED_FRACTION = 0.002  # of the leaves; smaller groups would be indistinguishable
_SMALL_GROUP_COLOR = (0.89, 0.9, 0.92, 1)
_TOTAL_ANGLE = 1.97 * np.pi  # a gap shows where the order starts
_ARC_STEP = 0.02


@suppress_glyph_warnings()
def plot_tree(tree: Tree, groups: LabelsLike = None, *, circular: bool = False, ax: Axes | None = None) -> Axes:
    """Plot a tree. The ids and support values are drawn if the ids fit.

    Parameters
    ----------
    tree : Tree
        The tree.
    groups : Clustering, path, mapping, Series or sequence, optional
        The clusters or labels that colour the branches.
    circular : bool
        Whether the layout is circular instead of rectangular.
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
    >>> sc.plot_tree(sc.build_tree(sc.example_path("iris"))).get_xlabel()
    'merge distance'
    """
    leaf_count, layout, grouping = len(tree), TreeLayout.from_tree(tree), Groups.from_labels(tree.ids, groups)
    height = max(2.5, 0.8 + 0.115 * leaf_count) if leaf_count <= _MAX_LABELED_LEAVES else 9
    ax = prepare_axes(ax, *((10, 9) if circular else (8, height)))
    children, parents = tree.children.ravel(), np.repeat(np.arange(leaf_count, 2 * leaf_count - 1), 2)
    nodes = np.column_stack([layout.depths, layout.rows])
    corners = np.column_stack([layout.depths[parents], layout.rows[children]])
    # A branch is a segment across the rows in the parent's colour, and a segment to the child in the child's.
    branches = np.stack([np.vstack([nodes[parents], corners]), np.vstack([corners, nodes[children]])], axis=1)
    codes = compute_node_codes(tree, grouping.codes)[np.append(parents, children)]
    is_small_group = np.append(grouping.sizes < _MIN_COLORED_FRACTION * leaf_count, False)
    colors, strip_colors = (
        get_group_colors(grouping, codes, FOREGROUND_COLOR),
        get_group_colors(grouping, grouping.codes),
    )
    colors[is_small_group[codes]] = strip_colors[is_small_group[grouping.codes]] = _SMALL_GROUP_COLOR
    min_depth, max_depth = layout.depths.min(), layout.depths.max()
    span = (max_depth - min_depth) or 1
    strip = np.empty((leaf_count if grouping.names else 0, 2, 2))
    strip[..., 0], strip[..., 1] = max_depth + 0.025 * span, layout.rows[: len(strip), None] + [-0.5, 0.5]

    def transform_segments(segments: np.ndarray) -> list:
        return (
            [_to_circular_segment(segment, min_depth, span, leaf_count) for segment in segments]
            if circular
            else list(segments)
        )

    width = float(np.clip(12 / np.sqrt(leaf_count), 0.2, 1.2))
    draw_order = np.argsort(~is_small_group[codes], kind="stable")
    branches, colors = branches[draw_order], colors[draw_order]
    ax.add_collection(
        LineCollection(transform_segments(branches), colors=colors, linewidths=width, capstyle="projecting")
    )
    ax.add_collection(LineCollection(transform_segments(strip), colors=strip_colors, linewidths=7, antialiaseds=False))
    names = [tree.ids[leaf] for leaf in layout.order.tolist()]
    if circular:
        _configure_circular_axes(ax, names)
    else:
        _configure_rectangular_axes(ax, names, layout, min_depth, span)
    if tree.supports and (font_size := compute_font_size(ax, leaf_count / 2 if circular else 0.85 * leaf_count)):
        for node, label in tree.supports.items():
            point = (
                _to_circular_segment(nodes[[node, node]], min_depth, span, leaf_count)[0] if circular else nodes[node]
            )
            style: dict[str, Any] = {"size": 0.8 * font_size, "color": FOREGROUND_COLOR, "ha": "right", "va": "bottom"}
            ax.annotate(escape_label(label), tuple(point), xytext=(-1.5, 1), textcoords="offset points", **style)
    name_width = max((label.get_window_extent().width for label in ax.get_yticklabels() if not circular), default=0)
    add_legend(ax, grouping, offset_points=72 * name_width / ax.figure.dpi + 4)
    return ax


def _to_circular_segment(segment: np.ndarray, min_depth: float, span: float, leaf_count: int) -> np.ndarray:
    """Convert a segment in (depth, row) coordinates to a polyline in the circular layout."""
    (first_depth, first_row), (last_depth, last_row) = segment.tolist()
    step_count = 2 + int(abs(last_row - first_row) / leaf_count * _TOTAL_ANGLE / _ARC_STEP)
    fractions = np.arange(step_count) / (step_count - 1)
    radii = 0.05 + 0.95 * (first_depth + fractions * (last_depth - first_depth) - min_depth) / span
    points = radii * np.exp(1j * _TOTAL_ANGLE / leaf_count * (first_row + fractions * (last_row - first_row)))
    return points.view(float).reshape(-1, 2)


def _configure_circular_axes(ax: Axes, names: list[str]) -> None:
    radius = 1.06
    if size := compute_font_size(ax, len(names) / 2):
        names = list(map(escape_label, names))
        for row, name in enumerate(names):
            angle = _TOTAL_ANGLE * row / len(names)
            is_left = np.cos(angle) < 0
            rotation_style = {
                "rotation": np.degrees(angle) + (180 if is_left else 0),
                "ha": "right" if is_left else "left",
            }
            x, y = radius * np.cos(angle), radius * np.sin(angle)
            ax.text(x, y, name, size=size, va="center", rotation_mode="anchor", **rotation_style)
        radius /= max(0.4, 1 - 0.6 * size * max(map(len, names)) / (36 * ax.bbox.height / ax.figure.dpi))
    ax.set(xlim=(-radius, radius), ylim=(-radius, radius), aspect="equal")
    ax.set_axis_off()


def _configure_rectangular_axes(ax: Axes, names: list[str], layout: TreeLayout, min_depth: float, span: float) -> None:
    ax.set(
        xlim=(min_depth - 0.02 * span, min_depth + 1.045 * span),
        ylim=(len(names) - 0.3, -0.7),
        xlabel=layout.scale_name,
    )
    ax.xaxis.set_major_formatter(lambda depth, _: f"{depth if layout.depths.max() > 0 else abs(depth):g}")
    ax.spines["left"].set_visible(False)
    ax.set_yticks([])
    if size := compute_font_size(ax, 0.85 * len(names)):
        ax.set_yticks(range(len(names)), map(escape_label, names), size=size)
        ax.tick_params(axis="y", left=False, labelleft=False, labelright=True, pad=0)
    else:
        ax.set_ylabel(f"{len(names):,} leaves")


def plot_mst(spanning: SpanningTree, groups: LabelsLike = None, *, ax: Axes | None = None) -> Axes:
    """Plot a minimum spanning tree, with its edges to scale and without crossings.

    Parameters
    ----------
    spanning : SpanningTree
        The result of `minimum_spanning_tree`.
    groups : Clustering, path, mapping, Series or sequence, optional
        The clusters or labels that colour the items. Edges between groups are dashed.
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
    >>> sc.plot_mst(sc.minimum_spanning_tree(sc.DissimilarityMatrix([1, 4, 2]))).get_title()
    'Minimum spanning tree of length 3'
    """
    ax, grouping, points = (
        prepare_axes(ax, 8.5, 7),
        Groups.from_labels(spanning.ids, groups),
        _compute_equal_angle_layout(spanning),
    )
    is_between = np.not_equal(*grouping.codes[spanning.edges].T)
    for mask, style in ((~is_between, "solid"), (is_between, "dashed")):
        edges = list(points[spanning.edges[mask]])
        width = float(np.clip(8 / np.sqrt(len(points)), 0.1, 0.8))
        ax.add_collection(LineCollection(edges, colors=FOREGROUND_COLOR, linewidths=width, linestyles=style, zorder=1))
    plot_points(ax, points, grouping)
    annotate_points(ax, points, spanning.ids)
    ax.set_title(f"Minimum spanning tree of length {spanning.length:.5g}", size=10)
    ax.set_axis_off()
    return ax


def _compute_equal_angle_layout(spanning: SpanningTree) -> np.ndarray:
    """Return each item's position, giving each subtree an angle proportional to its tip count (Felsenstein 2004)."""
    item_count = len(spanning.ids)
    adjacency: list[list[tuple[int, float]]] = [[] for _ in range(item_count)]
    for (a, b), length in zip(spanning.edges.tolist(), spanning.lengths.tolist(), strict=True):
        adjacency[a].append((b, length))
        adjacency[b].append((a, length))
    root = 0
    for _ in range(2):  # the first pass finds the centre
        traversal, tip_counts = [(root, -1, 0.0)], np.zeros(item_count + 1)
        for item, parent, _ in traversal:
            traversal += [(neighbor, item, length) for neighbor, length in adjacency[item] if neighbor != parent]
        for item, parent, _ in reversed(traversal):
            tip_counts[item] = tip_counts[item] or 1
            tip_counts[parent] += tip_counts[item]
        root = next(item for item, _, _ in reversed(traversal) if 2 * tip_counts[item] > tip_counts[-1])
    positions, angle_offsets = np.zeros(item_count, complex), np.zeros(item_count)
    for item, parent, length in traversal[1:]:
        angle_offsets[item], angle_offsets[parent] = angle_offsets[parent], angle_offsets[parent] + tip_counts[item]
        positions[item] = positions[parent] + length * np.exp(
            2j * np.pi * (angle_offsets[item] + tip_counts[item] / 2) / tip_counts[-1]
        )
    return np.column_stack([positions.real, positions.imag])
