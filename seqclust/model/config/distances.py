"""Options that control alignment and the computation of dissimilarities."""

from dataclasses import dataclass
from typing import Any

from seqclust.errors import reject_options, require_choice, require_positive
from seqclust.model.choices import ALIGNERS, MEASURES, NORMALIZATIONS, SENSITIVITIES
from seqclust.model.config.base import Config

MatrixLike = Any  # the name or path of a substitution matrix, or a Biopython array


@dataclass(frozen=True, eq=False)
class ScoringConfig(Config):
    """Substitution scores and gap costs. The defaults are those of BLAST.

    Attributes
    ----------
    matrix : str, path or Bio.Align.substitution_matrices.Array, optional
        The substitution matrix: a name such as ``"PAM250"``, a file in NCBI's layout, or an array. The default for
        proteins is BLOSUM62.
    match : float, optional
        The score of a nucleotide match, in place of a matrix. The default is 2.
    mismatch : float, optional
        The score of a nucleotide mismatch. The default is -3.
    gap_open : float, optional
        A gap of length k costs ``gap_open + k * gap_extend``. The default depends on the substitution scores: it is
        11 for BLOSUM62 and 5 for the default nucleotide scores.
    gap_extend : float, optional
        The cost of each gap position. The default is 1 for BLOSUM62 and 2 for the default nucleotide scores.
    strand : {"both", "plus"}, optional
        The nucleotide strands to align. The default is both.
    """

    matrix: MatrixLike = None
    match: float | None = None
    mismatch: float | None = None
    gap_open: float | None = None
    gap_extend: float | None = None
    strand: str | None = None


@dataclass(frozen=True, eq=False)
class AlignmentConfig(Config):
    """Which aligner runs, and with which scores.

    Attributes
    ----------
    aligner : {"auto", "exact", "blast"}
        Exact Smith-Waterman alignment, or heuristic seed-and-extend. ``"auto"`` decides by the size of the job.
    sensitivity : {"fast", "default", "high"}, optional
        The sensitivity of seed-and-extend. Setting it selects that aligner.
    """

    aligner: str = "auto"
    sensitivity: str | None = None
    scoring: ScoringConfig = ScoringConfig()

    def __post_init__(self) -> None:
        require_choice("aligner", self.aligner, ALIGNERS)
        require_choice("sensitivity", self.sensitivity or "default", SENSITIVITIES)
        if self.aligner == "exact":
            reject_options("to the exact aligner", sensitivity=self.sensitivity)


@dataclass(frozen=True, eq=False)
class FeatureConfig(Config):
    """How items are compared as numeric vectors. Setting any of these compares sequences by their k-mer profiles.

    Attributes
    ----------
    metric : str, optional
        The distance between table rows or k-mer profiles: euclidean (the default), manhattan, chebyshev, mahalanobis,
        cosine, correlation, braycurtis or jaccard.
    standardize : bool
        Whether to scale each column to mean 0 and standard deviation 1 first.
    kmer : int, optional
        Represent sequences by their profiles of k-mers of this length. Where profiles are required, the default is
        5 for nucleotides and 2 for proteins.
    """

    metric: str | None = None
    standardize: bool = False
    kmer: int | None = None


@dataclass(frozen=True, eq=False)
class DistanceConfig(Config):
    """How a data set is converted to dissimilarities.

    Attributes
    ----------
    measure : {"score", "log-score", "identity"}, optional
        The dissimilarity of aligned sequences. The default is score, or log-score for the methods nj and bme.
    normalize : {"geometric", "shorter"}, optional
        How two self-scores are combined to normalise an alignment score. The default is geometric for proteins and
        shorter for nucleotides.
    sparse : bool, optional
        Whether to store only the related pairs. By default it depends on the aligner and the fraction of such pairs.
    max_matrix_gb : float, optional
        The size in gigabytes above which a matrix of sequences is sparse, or is not stored, where the method allows.
        The default is 8.
    extend : path or DissimilarityMatrix, optional
        A matrix of some of the sequences, or its .npz file, whose values and settings are reused.
    """

    measure: str | None = None
    normalize: str | None = None
    sparse: bool | None = None
    max_matrix_gb: float | None = None
    extend: Any = None
    alignment: AlignmentConfig = AlignmentConfig()
    features: FeatureConfig = FeatureConfig()

    def __post_init__(self) -> None:
        require_choice("measure", self.measure or "score", MEASURES)
        require_choice("normalization", self.normalize or "geometric", NORMALIZATIONS)
        require_positive(max_matrix_gb=self.max_matrix_gb)
