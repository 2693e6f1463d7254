"""The self-contained report.html, which embeds its data, styles and scripts and makes no network request."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqclust.evaluation.reference_labels import score_against_labels
from seqclust.model.clustering import NOISE, Clustering
from seqclust.model.dataset import Dataset
from seqclust.model.ids.rules import replace_unprintable
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.tree import Tree
from seqclust.report import views
from seqclust.report.groups import HEATMAP_COLORS, PALETTE, Groups, build_cross_table
from seqclust.report.html import text
from seqclust.report.layout import TreeLayout, compute_node_codes

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("shared.js", "tree.js", "charts.js", "table.js", "search.js")
_MAX_CROSS_TABLE_GROUPS = 15


class MatrixSample(NamedTuple):
    """The matrix of a sample, in a run without a full one. `items` start with the first clusters' representatives."""

    items: np.ndarray
    matrix: DissimilarityMatrix


class _DisplayedItems(NamedTuple):
    """The input indices of the items in the charts, with their matrix, tree and cluster labels."""

    items: np.ndarray
    matrix: DissimilarityMatrix
    tree: Tree
    labels: np.ndarray


@dataclass(frozen=True)
class Report:
    """The input and the results of a run, with its methods paragraph, command line and any reference labels."""

    data: Dataset
    distances: DissimilarityMatrix | MatrixSample
    tree: Tree
    clustering: Clustering
    methods_text: str
    command: str
    threshold: float | None
    tree_method: str
    reference_labels: Sequence[Any] | None = None
    threads: int | None = None

    @cached_property
    def _displayed(self) -> _DisplayedItems:
        if not isinstance(self.distances, MatrixSample):
            return _DisplayedItems(np.arange(len(self.tree)), self.distances, self.tree, self.clustering.labels)
        items, matrix = self.distances
        children, merges = self.tree.prune_merges(items)
        tree = Tree(matrix.ids, children, self.tree.distances[merges], matrix.unique_indices)
        return _DisplayedItems(items, matrix, tree, self.clustering.labels[items])

    def to_html(self) -> str:
        """Render the page."""
        import jinja2  # every command loads this module, and only run needs templates

        items, matrix, tree, labels = self._displayed
        clusters, layout = Groups.from_labels(self.data.ids, self.clustering), TreeLayout.from_tree(tree)
        silhouettes, codes = views.compute_silhouettes(matrix, labels, self.threads), compute_node_codes(tree, labels)
        agreement, label_columns = self._compute_agreement(clusters)
        reference_labels = self.reference_labels and [self.reference_labels[item] for item in items.tolist()]
        data = {
            "ids": list(map(replace_unprintable, matrix.ids)),
            "referenceLabels": reference_labels
            and [None if label is None else replace_unprintable(str(label)) for label in reference_labels],
            "colors": clusters.colors,
            "tree": {
                "children": tree.children.ravel(),
                "depths": _to_float32(layout.depths),
                "rows": layout.rows.round(2),
                "clusters": codes,
                "scaleName": layout.scale_name,
            },
            "clusters": {**self._build_cluster_columns(silhouettes), **label_columns},
            "heatmap": self._build_heatmap(layout),
            "ordination": self._build_projection(),
            "histogram": self._build_histogram(codes),
        }
        script = "\n".join((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS)
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_ASSETS),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: replace_unprintable(value) if type(value) is str else value,
        )
        templates.policies["json.dumps_function"] = _to_json
        return templates.get_template("page.html").render(
            headline=text.format_headline(self.data, self.clustering),
            summary=text.format_summary(self.clustering, silhouettes, isinstance(self.distances, MatrixSample)),
            methods=self.methods_text,
            sample=isinstance(self.distances, MatrixSample) and text.describe_sample(labels, self.clustering),
            command=self.command,
            agreement=agreement,
            colors_repeat=self.clustering.k > len(PALETTE),
            views=views,
            data=data,
            style=(_ASSETS / "page.css").read_text("utf-8"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _build_cluster_columns(self, silhouettes: np.ndarray) -> dict[str, Any]:
        labels, sizes = self._displayed.labels, self.clustering.sizes
        sums, counts = (
            np.bincount(labels[labels != NOISE], weights, len(sizes))
            for weights in (silhouettes[labels != NOISE], None)
        )
        return {
            "cluster": list(range(len(sizes))),
            "representative": [
                replace_unprintable(self.clustering.ids[item]) for item in self.clustering.representatives.tolist()
            ],
            "size": sizes.tolist(),
            "silhouette": _to_float32(np.where(counts, sums / np.maximum(counts, 1), np.nan)),
        }

    def _compute_agreement(self, clusters: Groups) -> tuple[dict[str, Any] | None, dict[str, Any]]:
        """Return the agreement with the reference labels, and the columns that it adds to the cluster table."""
        if self.reference_labels is None:
            return None, {}
        scores, columns = score_against_labels(self.clustering, self.reference_labels)
        # Unlike from_labels, from_names treats the label -1 as a class.
        classes = Groups.from_names([None if label is None else str(label) for label in self.reference_labels])
        table = build_cross_table(clusters, classes, _MAX_CROSS_TABLE_GROUPS)
        return {**scores, "table": table}, {
            "label": list(map(replace_unprintable, columns["label"].tolist())),
            "purity": _to_float32(columns["purity"]),
        }

    def _build_heatmap(self, layout: TreeLayout) -> dict[str, Any]:
        items, caption = views.select_heatmap_items(layout.order, self._displayed.labels)
        square = views.extract_square_matrix(self._displayed.matrix, items)
        max_value = float(square.max()) or 1.0
        square *= 255 / max_value
        levels = base64.b64encode(square.round(out=square).astype(np.uint8).tobytes()).decode()
        return {
            "items": items.tolist(),
            "caption": caption,
            "maxValue": max_value,
            "levels": levels,
            "colors": HEATMAP_COLORS,
        }

    def _build_projection(self) -> dict[str, Any] | None:
        if (ordination := views.compute_landmark_pcoa(self._displayed.matrix, self.threads)) is None:
            return None
        x, y = map(_to_float32, views.select_two_axes(ordination.scores).T)
        return {
            "x": x,
            "y": y,
            "titles": views.format_axis_titles(ordination),
            "explained": float(ordination.explained.sum()),
        }

    def _build_histogram(self, codes: np.ndarray) -> dict[str, Any]:
        """Return the histogram and its cut.

        The cut is the threshold, else the highest merge within clusters that are clades of an ultrametric tree,
        and else the distance that best separates the pairs.
        """
        _, matrix, tree, labels = self._displayed
        histogram = views.Histogram.from_matrix(matrix, labels)
        is_within, cut = codes[len(tree) :] != NOISE, self.threshold
        are_clades = is_within.sum() == (labels != NOISE).sum() - (labels.max() + 1)
        has_heights = self.tree.lengths is None and self.tree_method != "ward"
        if cut is not None and np.isfinite(cut):
            kind = "threshold"
        elif are_clades and has_heights:
            kind, cut = "cut", tree.distances[is_within].max(initial=0)
        else:
            kind, cut = "best separation", histogram.best_threshold
        return {
            **{name: _to_float32(values) for name, values in histogram._asdict().items()},
            "cut": float(cut),
            "kind": kind,
        }


def _to_float32(values: np.ndarray) -> np.ndarray:
    """Convert `values` to single precision, whose shorter decimals keep the page small."""
    return np.ascontiguousarray(values, np.float32)


def _to_json(data: object, **_: object) -> str:
    """Serialise `data` without converting its arrays to lists. NaN becomes null."""
    import orjson

    return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY).decode()
