"""The tree methods."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from seqclust.model.config.methods import TreeConfig
from seqclust.pipeline.methods.registry import MethodRegistry

if TYPE_CHECKING:
    from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
    from seqclust.model.tree import Tree

# The arguments are the matrix, the config, whether to transform the matrix to log-scores, and the thread count.
TreeFunction = Callable[["DissimilarityMatrix", TreeConfig, bool, int | None], "Tree"]

TREE_METHODS = MethodRegistry[TreeFunction]("tree", common_options=("midpoint", "outgroup"))
DEFAULT_TREE_METHOD = "upgma"
SPANNING_TREE_METHODS = ("single", "mst")  # these can use a spatial index or streamed pairs in place of a matrix


def resolve_tree_config(config: TreeConfig) -> TreeConfig:
    """Validate `config`, and return it with its defaults."""
    config = config.fill_defaults({"method": DEFAULT_TREE_METHOD})
    return TREE_METHODS.resolve_config(str(config.method), config)


@TREE_METHODS.register("mst", "the minimum spanning tree", supports_sparse=True, default_plot="mst")
@TREE_METHODS.register("ward", "Ward's method", default_plot="tree")
@TREE_METHODS.register("complete", "complete linkage", supports_sparse=True, default_plot="tree")
@TREE_METHODS.register("single", "single linkage", supports_sparse=True, default_plot="tree")
@TREE_METHODS.register("wpgma", "weighted average linkage (WPGMA)", supports_sparse=True, default_plot="tree")
@TREE_METHODS.register("upgma", "average linkage (UPGMA)", supports_sparse=True, default_plot="tree")
def _run_linkage(matrix: "DissimilarityMatrix", config: TreeConfig, log_score: bool, threads: int | None) -> "Tree":
    from seqclust.trees.hierarchical.linkage import linkage

    return linkage(matrix, str(config.method), threads=threads)


@TREE_METHODS.register("diana", "divisive analysis (DIANA)", default_plot="tree")
def _run_diana(matrix: "DissimilarityMatrix", config: TreeConfig, log_score: bool, threads: int | None) -> "Tree":
    from seqclust.trees.hierarchical.divisive import diana

    return diana(matrix, threads=threads)


@TREE_METHODS.register(
    "nj", "neighbour joining", options={"keep_negative": False}, is_additive=True, default_plot="tree"
)
def _run_nj(matrix: "DissimilarityMatrix", config: TreeConfig, log_score: bool, threads: int | None) -> "Tree":
    from seqclust.trees.distance.neighbor_joining import neighbor_joining

    return neighbor_joining(matrix, log_score=log_score, keep_negative=config.keep_negative, threads=threads)


@TREE_METHODS.register(
    "bme", "balanced minimum evolution", options={"keep_negative": False}, is_additive=True, default_plot="tree"
)
def _run_bme(matrix: "DissimilarityMatrix", config: TreeConfig, log_score: bool, threads: int | None) -> "Tree":
    from seqclust.trees.distance.minimum_evolution import minimum_evolution

    return minimum_evolution(matrix, log_score=log_score, keep_negative=config.keep_negative, threads=threads)
