"""Options of the tree, clustering, ordination and classification methods. The registries state which apply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seqclust.errors import reject_options, require_positive
from seqclust.model.config.base import Config


@dataclass(frozen=True, eq=False)
class TreeConfig(Config):
    """How a tree is built and rooted.

    Attributes
    ----------
    midpoint : bool
        Whether to root the tree at the midpoint of its longest path.
    outgroup : str or sequence of str, optional
        The id, or the ids of a clade, on whose branch to root the tree.
    keep_negative : bool
        Whether nj and bme retain negative branch lengths instead of setting them to 0.
    """

    method: str | None = None
    midpoint: bool = False
    outgroup: str | Sequence[str] | None = None
    keep_negative: bool = False

    def __post_init__(self) -> None:
        outgroup = [self.outgroup] if isinstance(self.outgroup, str) else self.outgroup
        object.__setattr__(self, "outgroup", tuple(outgroup or ()) or None)
        if self.outgroup:
            reject_options("with an outgroup", midpoint=self.midpoint)


@dataclass(frozen=True, eq=False)
class ClusterConfig(Config):
    """How items are clustered.

    Attributes
    ----------
    k : int, optional
        The number of clusters.
    threshold : float, optional
        The dissimilarity up to which clusters merge; for dbscan, the neighbourhood radius.
    min_points : int, optional
        For dbscan: the number of items, itself included, within the radius of a core point. The default is 5.
    fuzziness : float, optional
        For fuzzy: the membership exponent, above 1. The default is 2, or lower if the memberships degenerate.
    max_singletons : float, optional
        For nearest: raise the threshold until at most this fraction of the items are singletons.
    identity : float, optional
        The identity cut-off, from 0 to 1. Setting it selects greedy clustering.
    identity_over : {"shorter", "longer", "alignment"}, optional
        The denominator of identity: the shorter sequence (the default), the longer, or the alignment's columns.
    coverage : float, optional
        The minimum aligned fraction of a sequence. The default is 0.8 for identity over the alignment, and else 0.
    prefer : {"abundance", "length"}, optional
        The order in which sequences become representatives. The default is abundance for nucleotides that have
        duplicates or ``;size=`` annotations, and otherwise length.
    priority : path or iterable of str, optional
        Ids to consider as representatives first, or a file with one on each line.
    existing : Clustering or path, optional
        A previous clustering to add the sequences to. The input must contain its representatives.
    init : {"k-means++", "points", "partition"} or array_like, optional
        For kmeans: the initialisation method (the default is k-means++), or an array of initial centres.
    starts : int, optional
        The number of initialisations, of which the best is retained. The default decreases with the input size.
    batch_size : int, optional
        For kmeans: update the centres after each random batch of this many rows (mini-batch k-means).
    covariance : {"full", "tied", "diagonal", "spherical"}, optional
        For gmm: the covariance model. The default is full where the columns allow it, and spherical for sequences.
    grid : tuple of int, optional
        For som: the map's row and column counts. The default is a square of about 5 sqrt(n) units, at most 20 by 20.
    epochs : int, optional
        For som: the number of passes over the rows. The default is 10, and up to 60 for small tables.
    seed : int
        The seed of the random number generator.
    """

    method: str | None = None
    k: int | None = None
    threshold: float | None = None
    min_points: int | None = None
    fuzziness: float | None = None
    max_singletons: float | None = None
    identity: float | None = None
    identity_over: str | None = None
    coverage: float | None = None
    prefer: str | None = None
    priority: Any = None
    existing: Any = None
    init: Any = None
    starts: int | None = None
    batch_size: int | None = None
    covariance: str | None = None
    grid: tuple[int, int] | None = None
    epochs: int | None = None
    seed: int = 0

    @property
    def has_cut(self) -> bool:
        """Whether `k` or `threshold` is set."""
        return self.k is not None or self.threshold is not None


@dataclass(frozen=True, eq=False)
class OrdinationConfig(Config):
    """How items are ordinated.

    Attributes
    ----------
    axes : int, optional
        The number of axes. The default is every axis with positive variance; for nmds it is 2, and for pcoa of more
        than 1,000 items it is 10.
    scaling : {1, 2, 3}, optional
        The scaling of R's vegan: 1 for sites, 2 for species, 3 for symmetric. The default is 2, and none for pca.
    constraints : path, Table, DataFrame or array_like
        Numeric and categorical explanatory variables, matched to the items by id where both have ids.
    terms : str or sequence of str, optional
        The columns of `constraints` to use. The default is all of them.
    permutations : int, optional
        The number of permutations in the joint test of the constraints; 0 omits the test.
    shrinkage : float or "auto", optional
        The shrinkage of the within-class covariance, from 0 to 1, or ``"auto"`` for the Ledoit-Wolf estimate. By
        default it is applied only if the covariance is singular.
    labels : path, mapping, Series or sequence, optional
        The reference label of each item: a file of ids and labels, a mapping from id, or one label for each item.
    """

    method: str | None = None
    axes: int | None = None
    scaling: Any = None
    constraints: Any = None
    terms: str | Sequence[str] | None = None
    permutations: int | None = None
    starts: int | None = None
    shrinkage: float | str | None = None
    labels: Any = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class ClassifierConfig(Config):
    """How a classifier is trained.

    Attributes
    ----------
    priors : "equal", mapping or sequence of float, optional
        For lda, qda, bayes and multinomial: the prior weight of each class, by name or in sorted order. The default
        is the class frequencies, and equal weights for bayes on sequences.
    shrinkage : float or "auto", optional
        For lda and qda: the covariance shrinkage, from 0 to 1, or ``"auto"`` for the Ledoit-Wolf estimate. The
        default is 0, except that lda uses ``"auto"`` if its covariance is singular.
    smoothing : float, optional
        The pseudocount that multinomial adds to each count (default 1), or that bayes on sequences adds to each
        class (default 0.1).
    neighbors : int, optional
        For knn: the number of neighbours that vote. The default is 5.
    metric : str, optional
        For knn: the distance between rows or k-mer profiles. The default is euclidean, and sequences are aligned
        unless `metric` or `kmer` is set.
    units : int, optional
        The number of prototypes per class for lvq (default 3) and rbf (default 10), or of hidden units for the
        perceptron (default 16).
    epochs : int, optional
        The number of passes over the rows for lvq (default 30), or their maximum for rbf and the perceptron (300).
    standardize : bool, optional
        Whether to scale each column to mean 0 and standard deviation 1 first. The default is true only for lvq, rbf
        and the perceptron.
    kmer : int, optional
        The k-mer length for sequences. The default is 5 for nucleotides and 2 for proteins, and for bayes 8 and 4.
    """

    method: str | None = None
    priors: Any = None
    shrinkage: Any = None
    smoothing: Any = None
    neighbors: Any = None
    metric: str | None = None
    units: Any = None
    epochs: Any = None
    standardize: bool | None = None
    kmer: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(smoothing=self.smoothing, neighbors=self.neighbors, epochs=self.epochs)
