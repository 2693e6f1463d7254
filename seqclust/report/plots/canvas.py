"""The figures, legends and labels that all plots use."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, offset_copy

from seqclust.errors import require_choice
from seqclust.io.streams.output import get_suffix, open_output
from seqclust.io.streams.source import PathLike
from seqclust.model.choices import PLOT_FORMATS
from seqclust.model.clustering import NOISE
from seqclust.model.ids.rules import replace_unprintable
from seqclust.report.groups import GRAY, HEATMAP_COLORS, PALETTE, Groups

FOREGROUND_COLOR = "#444c55"
HEATMAP_COLORMAP = LinearSegmentedColormap.from_list("heat", HEATMAP_COLORS)
MAX_LABELED_POINTS = 30
_MARKERS = "os^Dv"  # marker shapes distinguish groups of similar colour
_MAX_LABEL_LENGTH = 40
_LABEL_BOX_STYLE = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6}
_MAX_VECTOR_POINTS = 5000
_MIN_FONT_SIZE = 4.5


def escape_label(text: str) -> str:
    """Truncate `text`, and escape it so that matplotlib does not parse it as mathtext."""
    truncated = text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return replace_unprintable(truncated).replace("$", r"\$")


@contextmanager
def suppress_glyph_warnings() -> Iterator[None]:
    """Suppress the warning about a glyph that the font lacks, since it is visibly drawn as a box."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def create_panels(panel_count: int, width: float, height: float) -> list[Axes]:
    """Create `panel_count` axes of `width` by `height` inches, three per row, on a figure outside pyplot."""
    rows, columns = -(-panel_count // 3), min(panel_count, 3)
    figure = Figure((columns * width, rows * height), layout="constrained")
    return [figure.add_subplot(rows, columns, index + 1) for index in range(panel_count)]


def prepare_axes(ax: Axes | None, width: float = 7.5, height: float = 5.5) -> Axes:
    """Return `ax`, or new axes of `width` by `height` inches, without the top and right spines."""
    ax = create_panels(1, width, height)[0] if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def compute_font_size(ax: Axes, label_count: float) -> float | None:
    """Return the font size at which `label_count` labels fit the height of `ax`, or None if it is illegible."""
    size = 0.8 * 72 * ax.bbox.height / ax.figure.dpi / label_count
    return min(size, 9) if size >= _MIN_FONT_SIZE else None


def get_group_colors(groups: Groups, codes: np.ndarray, ungrouped: str = GRAY) -> np.ndarray:
    """Return the RGBA colour of each of `codes`. The code -1 has the colour `ungrouped`."""
    return to_rgba_array([*groups.colors[:-1], ungrouped])[codes]


def add_legend(ax: Axes, groups: Groups, *, shapes: bool = False, offset_points: float = 0) -> None:
    """Add a legend `offset_points` to the right of `ax`, with at most one entry for each colour of the palette."""
    if not groups.names:
        return
    entry_count = min(len(groups.names), len(PALETTE))
    sizes, colors = groups.sizes, groups.colors
    entries = {code: f"{escape_label(groups.names[code])} ({sizes[code]:,})" for code in range(entry_count)}
    if ungrouped_count := int((groups.codes == NOISE).sum()):
        entries[NOISE] = f"none ({ungrouped_count:,})"
    handles = [
        Line2D([], [], ls="", marker=_get_marker(code) if shapes else "s", color=colors[code]) for code in entries
    ]
    title = f"largest {entry_count} of {len(sizes):,}\n(colours repeat)" if entry_count < len(sizes) else "group (size)"
    style: dict[str, Any] = {
        "fontsize": 8,
        "title_fontsize": 8,
        "frameon": False,
        "alignment": "left",
        "handletextpad": 0.2,
    }
    anchor_transform = offset_copy(ax.transAxes, ax.figure, x=offset_points, units="points")  # type: ignore[arg-type]
    style |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "bbox_transform": anchor_transform}
    ax.legend(handles, list(entries.values()), title=title, **style)


def _get_marker(code: int) -> str:
    return "." if code == NOISE else _MARKERS[code % len(_MARKERS)]


def plot_points(ax: Axes, points: np.ndarray, groups: Groups) -> None:
    """Plot `points` in the colours and markers of their groups, with an equal aspect ratio."""
    colors = get_group_colors(groups, groups.codes, GRAY if groups.names else PALETTE[0])
    shapes = np.where(groups.codes == NOISE, NOISE, groups.codes % len(_MARKERS))
    for shape in np.unique(shapes).tolist():
        mask = shapes == shape
        ax.scatter(
            points[mask, 0],
            points[mask, 1],
            s=np.clip(400 / np.sqrt(len(points)), 2, 40),
            c=colors[mask],
            marker=_get_marker(shape) if groups.names else "o",
            alpha=0.8,
            linewidths=0,
            zorder=2,
            rasterized=len(points) > _MAX_VECTOR_POINTS,
        )
    ax.set_aspect("equal", adjustable="datalim")
    add_legend(ax, groups, shapes=True)


@suppress_glyph_warnings()
def annotate_points(ax: Axes, points: np.ndarray, names: Sequence[str], color: str = FOREGROUND_COLOR) -> None:
    """Label up to `MAX_LABELED_POINTS` points, away from the origin. A label that would overlap another is omitted."""
    if len(points) > MAX_LABELED_POINTS:
        return
    ax.margins(0.12)
    ax.figure.get_figure(root=True).draw_without_rendering()
    occupied_boxes: list[Bbox] = []
    for (x, y), name in zip(points.tolist(), names, strict=True):
        for dx, dy in ((1 if x >= 0 else -1, 0), (0, 1 if y >= 0 else -1), (0, -1 if y >= 0 else 1)):
            alignment = {"ha": ("center", "left", "right")[dx], "va": ("center", "bottom", "top")[dy]}
            text = ax.annotate(escape_label(name), (x, y), (4 * dx, 4 * dy), textcoords="offset points", **alignment)  # type: ignore[arg-type]
            text.set(size=8, color=color, in_layout=False, bbox=_LABEL_BOX_STYLE)
            if not (box := text.get_window_extent()).count_overlaps(occupied_boxes):
                occupied_boxes.append(box)
                break
            text.remove()


def save_plot(plot: Axes | Figure, path: PathLike) -> None:
    """Write a figure as PNG, SVG or PDF. Text remains editable, and the output is reproducible byte for byte.

    Parameters
    ----------
    plot : matplotlib.axes.Axes or matplotlib.figure.Figure
        The figure, or any of its axes.
    path : path
        The output file, whose extension selects the format.

    Raises
    ------
    UsageError
        If the extension is not .png, .svg or .pdf, or `path` cannot be written.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.save_plot(sc.plot_scree(sc.pca(sc.example_path("iris"))), "scree.svg")
    """
    require_choice("plot format", format := get_suffix(path), PLOT_FORMATS)
    figure = plot.get_figure(root=True)
    assert figure is not None
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "seqclust", "pdf.fonttype": 42})
    with settings, suppress_glyph_warnings(), open_output(path) as stream:
        figure.savefig(stream, format=format, dpi=150, bbox_inches="tight", metadata=metadata)
