"""One loaded data set, and the representations of it that methods work on, each computed at most once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING

from seqclust.errors import UsageError, reject_options
from seqclust.model.choices import TOTAL_NORMALIZED_METRICS
from seqclust.model.config.analysis import AnalysisConfig
from seqclust.model.config.distances import DistanceConfig, FeatureConfig, ScoringConfig
from seqclust.model.config.methods import TreeConfig
from seqclust.model.dataset import Dataset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.model.tree import Tree
from seqclust.pipeline.execution import open_context, reject_alignment_execution
from seqclust.pipeline.methods.registry import InputKind
from seqclust.pipeline.methods.trees import SPANNING_TREE_METHODS, TREE_METHODS
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.log import logger

if TYPE_CHECKING:
    from seqclust.clustering.density.spatial import MetricSpace
    from seqclust.clustering.points import Points
    from seqclust.distances.all_pairs import AllPairs
    from seqclust.pipeline.features import Features
    from seqclust.pipeline.matrix_free import MatrixFreeDistances

_FEATURE_OPTIONS = tuple(field.name for field in fields(FeatureConfig))
_ALIGNMENT_OPTIONS = ("aligner", "sensitivity", *(field.name for field in fields(ScoringConfig)))
_MIN_INDEXED_ROWS = 5000
_MAX_INDEXED_COLUMNS = 32  # with more, an index prunes little, and a matrix is faster while it fits in memory
_MIN_INDEXED_WIDE_ROWS = 40_000


class Analysis:
    """A data set with its distance options and execution context.

    A method reads the representation that it needs: `matrix`, `table`, `points` or `sequences`.

    Attributes
    ----------
    is_aligned : bool
        Whether dissimilarities come from alignment.
    has_coordinates : bool
        Whether they are distances between table rows or k-mer profiles.
    matrix_free_distances : Unstored or None
        Set, by `configure_storage`, where the sequences are too many for a matrix and the methods need none.
    """

    def __init__(self, dataset: Dataset, config: DistanceConfig, context: ExecutionContext) -> None:
        self.dataset, self.config, self.context, self.threads = dataset, config, context, context.threads
        self.metric = config.features.metric or "euclidean"
        self.is_aligned = _is_aligned(dataset, config)
        self.has_coordinates = not self.is_aligned and not isinstance(dataset, DissimilarityMatrix)
        self.matrix_free_distances: MatrixFreeDistances | None = None
        self._default_measure: str | None = None
        self._trees: dict[str | None, Tree] = {}
        if isinstance(dataset, DissimilarityMatrix):
            allowed = ("measure",) if config.measure == dataset.measure else ()
            config.reject_options("to a matrix that is already computed", allowed)
        elif self.has_coordinates:
            config.reject_options("to a table or to k-mer profiles", _FEATURE_OPTIONS)

    def reject_unused_options(self, input_kind: InputKind, method_name: str) -> None:
        """Raise `UsageError` for a distance option that a method on `input_kind` would ignore."""
        if input_kind is InputKind.SEQUENCES:
            self.config.reject_options("to clustering by identity", _ALIGNMENT_OPTIONS)
        elif input_kind is InputKind.COORDINATES:
            self.config.reject_options(f"to {method_name}, which works on a table or k-mer profiles", _FEATURE_OPTIONS)

    def validate_threshold(self, threshold: float | None) -> None:
        """Raise `UsageError` if `threshold` is a percentage of ANI, or would merge pairs that a pair list omits."""
        matrix = self.dataset
        if isinstance(matrix, DissimilarityMatrix) and matrix.measure == "ani" and threshold and threshold > 1:
            raise UsageError(f"threshold is 1 - ANI / 100, such as 0.05 for an ANI of 95%, not {threshold:g}")
        if not isinstance(matrix, SparseDissimilarityMatrix) or matrix.measure is not None or threshold is None:
            return
        if threshold >= matrix.max_value == matrix.sparse.fill_value:
            raise UsageError(
                f"threshold must be below {matrix.max_value:g}, the dissimilarity of the pairs that the input omits, "
                f"not {threshold:g}"
            )

    def configure_storage(self, *, needs_matrix: bool, prefers_log_scores: bool = False) -> None:
        """Decide which measure the aligned pairs get, and whether they are stored in a matrix."""
        if not self.is_aligned:
            return
        if prefers_log_scores and self.config.extend is None:
            self._default_measure = "log-score"
        if not needs_matrix and self.all_pairs.exceeds_matrix_limit:
            from seqclust.pipeline.matrix_free import MatrixFreeDistances

            self.matrix_free_distances = MatrixFreeDistances(self.all_pairs)

    @property
    def sequences(self) -> SequenceSet:
        """The data set, which must be sequences."""
        if not isinstance(self.dataset, SequenceSet):
            raise UsageError("this method requires sequences, not a table or a matrix")
        return self.dataset

    @cached_property
    def all_pairs(self) -> "AllPairs":
        """The alignment job of all pairs of the sequences."""
        from seqclust.distances.all_pairs import AllPairs
        from seqclust.io.matrices.files import read_matrix
        from seqclust.pipeline.alignment import load_scoring

        previous = self.config.extend
        if previous is not None and not isinstance(previous, DissimilarityMatrix):
            previous = read_matrix(previous)
        config = self.config.fill_defaults({"measure": self._default_measure})
        scoring = load_scoring(self.sequences.alphabet, config.alignment.scoring)
        return AllPairs(self.sequences, scoring, config, self.context, previous)

    @cached_property
    def matrix(self) -> DissimilarityMatrix:
        """The dissimilarities of all pairs."""
        if isinstance(self.dataset, SparseDissimilarityMatrix) and self.config.sparse is False:
            return self.dataset.dense
        if isinstance(self.dataset, DissimilarityMatrix):
            return self.dataset
        if self.is_aligned:
            return self.all_pairs.compute_matrix()
        from seqclust.distances.metrics import compute_distance_matrix

        if self.metric in TOTAL_NORMALIZED_METRICS:
            reason = f"to {self.metric}, which requires non-negative values"
            reject_options(reason, standardize=self.config.features.standardize)
        return compute_distance_matrix(self.table, self.metric, self.threads)

    @cached_property
    def _encoded_dataset(self) -> "tuple[Table, Features]":
        from seqclust.pipeline.features import compute_coordinates

        features = self.config.features
        return compute_coordinates(
            self.dataset, standardize=features.standardize, kmer=features.kmer, threads=self.threads
        )

    @property
    def table(self) -> Table:
        """The table, or the k-mer profiles of the sequences, standardised if that was requested."""
        return self._encoded_dataset[0]

    @property
    def features(self) -> "Features":
        """The conversion that produced `table`."""
        return self._encoded_dataset[1]

    @cached_property
    def points(self) -> "Points":
        """The rows of `table` in canonical order, as the clustering methods take them."""
        from seqclust.clustering.points import Points

        return Points(*self._encoded_dataset)

    @property
    def supports_spatial_index(self) -> bool:
        """Whether a k-d tree can answer neighbourhood queries under the metric."""
        return self.has_coordinates and self.metric not in TOTAL_NORMALIZED_METRICS

    @cached_property
    def spatial_index(self) -> "MetricSpace":
        """A k-d tree of `points` under the metric."""
        from seqclust.clustering.density.spatial import MetricSpace

        return MetricSpace(self.points, self.metric, self.threads)

    def can_link_by_spatial_index(self, method: str | None) -> bool:
        """Return whether the tree `method` is faster on `spatial_index` than on a matrix."""
        if method not in SPANNING_TREE_METHODS or not self.supports_spatial_index:
            return False
        is_narrow = isinstance(self.dataset, Table) and self.dataset.shape[1] <= _MAX_INDEXED_COLUMNS
        return len(self.dataset) > (_MIN_INDEXED_ROWS if is_narrow else _MIN_INDEXED_WIDE_ROWS)

    def converts_to_log_scores(self, method: str) -> bool:
        """Return whether the tree `method` transforms `matrix`, as additive methods do unless a measure is set."""
        return TREE_METHODS[method].is_additive and self.config.measure is None and self.matrix.measure == "score"

    def build_tree(self, config: TreeConfig) -> Tree:
        """Return the tree of a resolved config, with the root that its method gives it. Each method runs once."""
        if self.matrix_free_distances is not None:
            return self.matrix_free_distances.tree
        if config.method not in self._trees:
            method = TREE_METHODS[str(config.method)]
            if log_score := self.converts_to_log_scores(method.name):
                logger.info("%s uses the log-score measure", method.name)
            self._trees[config.method] = method.function(self.matrix, config, log_score, self.threads)
        return self._trees[config.method]


def _is_aligned(dataset: Dataset, config: DistanceConfig) -> bool:
    return isinstance(dataset, SequenceSet) and not config.features.get_options()


@contextmanager
def open_analysis(
    dataset: Dataset, config: AnalysisConfig, input_kind: InputKind = InputKind.DISSIMILARITIES
) -> Iterator[Analysis]:
    """Open an analysis of `dataset` for a method that works on `input_kind`."""
    aligns_pairs = input_kind is InputKind.DISSIMILARITIES and _is_aligned(dataset, config.distances)
    if not aligns_pairs and input_kind is not InputKind.SEQUENCES:
        reject_alignment_execution(config.execution)
    with open_context(config.execution) as context:
        yield Analysis(dataset, config.distances, context)
