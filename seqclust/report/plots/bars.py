"""Bar charts of silhouettes and cluster sizes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from seqclust.errors import DataError
from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.ids.matching import match_all_ids
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.report import views
from seqclust.report.groups import PALETTE, Groups
from seqclust.report.plots.canvas import FOREGROUND_COLOR, escape_label, get_group_colors, prepare_axes

_MIN_LABELED_FRACTION = 0.02
_MIN_DRAWN_FRACTION = 0.004
_MAX_BARS = 30


def plot_silhouette(
    clustering: Clustering, widths: DissimilarityMatrix | np.ndarray, *, ax: Axes | None = None
) -> Axes:
    """Plot the silhouette of each item, by cluster (Rousseeuw 1987, J. Comput. Appl. Math. 20:53).

    Parameters
    ----------
    clustering : Clustering
        The clusters.
    widths : DissimilarityMatrix or numpy.ndarray
        The matrix to compute the silhouettes from, or the ``silhouettes`` of an evaluation.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    DataError
        If there are fewer than two clusters, or the matrix has other ids.

    Examples
    --------
    >>> import seqclust as sc
    >>> iris = sc.read_table(sc.example_path("iris"))
    >>> sc.plot_silhouette(sc.kmeans(iris, 3), sc.dissimilarity(iris)).get_ylabel()
    '150 items in 3 clusters'
    """
    grouping = Groups.from_labels(clustering.ids, clustering)
    codes = grouping.codes
    if isinstance(widths, DissimilarityMatrix):
        codes = codes[match_all_ids(clustering.ids, widths.ids, "the clustering", "the matrix")]
        widths = views.compute_silhouettes(widths, codes, None)
    items = np.flatnonzero(~np.isnan(widths) & (codes != NOISE))
    if not len(items):
        raise DataError("a silhouette plot needs at least two clusters")
    cluster_count = len(np.unique(codes[items]))
    # Clusters too small to be visible are pooled into one last group.
    codes = np.where(grouping.sizes[codes] < _MIN_DRAWN_FRACTION * len(codes), clustering.k, codes)
    names = [*grouping.names, "smaller"]
    items = items[np.lexsort((-widths[items], codes[items]))]
    labels, starts, sizes = np.unique(codes[items], return_index=True, return_counts=True)
    outlines = []
    for start, stop in zip(starts.tolist(), (starts + sizes).tolist(), strict=True):
        x = np.concatenate([[0], np.repeat(widths[items[start:stop]], 2), [0]])
        outlines.append(np.column_stack([x, np.repeat(np.arange(start, stop + 1), 2)]))
    ax, mean = prepare_axes(ax, 6.5, 6), widths[items].mean()
    ax.add_collection(
        PolyCollection(outlines, facecolors=get_group_colors(grouping, labels), linewidths=0, antialiaseds=False)
    )
    ax.axvline(mean, color=FOREGROUND_COLOR, linestyle="--", linewidth=1, label=f"mean {mean:.3f}")
    ax.legend(fontsize=9, loc="upper right", edgecolor="none")
    is_labeled = sizes >= _MIN_LABELED_FRACTION * len(items)
    ax.set_yticks(
        (starts + sizes / 2)[is_labeled], [escape_label(names[label]) for label in labels[is_labeled]], size=8
    )
    ax.set(xlim=(min(widths[items].min() - 0.02, 0), 1), ylim=(len(items), 0), xlabel="silhouette")
    ax.set_ylabel(f"{len(items):,} items in {cluster_count:,} clusters")
    return ax


def plot_sizes(clustering: Clustering, *, ax: Axes | None = None) -> Axes:
    """Plot the cluster sizes as bars or, above 30 clusters, against their rank on logarithmic axes.

    Parameters
    ----------
    clustering : Clustering
        The clusters.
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
    >>> sc.plot_sizes(sc.kmeans(sc.example_path("iris"), 3)).get_xlabel()
    'cluster'
    """
    ax, grouping = prepare_axes(ax, 6.5, 4), Groups.from_labels(clustering.ids, clustering)
    if clustering.k <= _MAX_BARS:
        ax.bar(range(clustering.k), grouping.sizes, color=grouping.colors[:-1])
        ax.set_xticks(range(clustering.k), map(escape_label, grouping.names), size=8)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("cluster")
    else:
        ax.loglog(np.arange(1, clustering.k + 1), grouping.sizes, drawstyle="steps-post", color=PALETTE[0])
        ax.set_xlabel(f"rank among {clustering.k:,} clusters")
    ax.set_ylabel("items")
    return ax
