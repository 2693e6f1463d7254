"""The allowed values of options. This module has no imports, so the command line can list them without NumPy."""

ALPHABETS = ("protein", "nucleotide")
STRANDS = ("both", "plus")
ALIGNERS = ("auto", "exact", "blast")
DEVICES = ("cpu", "cuda")
SENSITIVITIES = ("fast", "default", "high")
MEASURES = ("score", "log-score", "identity")
NORMALIZATIONS = ("geometric", "shorter")
METRICS = ("euclidean", "manhattan", "chebyshev", "mahalanobis", "cosine", "correlation", "braycurtis", "jaccard")
TOTAL_NORMALIZED_METRICS = ("braycurtis", "jaccard")  # normalised by row totals, so a k-d tree cannot index them
MATRIX_FORMATS = ("tsv", "phylip", "npz", "xlsx")
EXAMPLES = {"proteins": "proteins.fasta", "orchids": "orchids.fasta", "iris": "iris.csv"}

LINKAGES = ("upgma", "wpgma", "single", "complete", "ward", "mst")
KMEANS_INIT_METHODS = ("k-means++", "points", "partition")
COVARIANCES = ("full", "tied", "diagonal", "spherical")

MIN_POINTS = 5  # DBSCAN's default neighbourhood size for a core point
MIN_SIMILARITY = 0.005  # the floor on similarity in the log-score measure

# BLAST's field names: the standard twelve, those that need a traceback, and all that `search` computes.
_STANDARD_PATH_COLUMNS = ("pident", "length", "mismatch", "gapopen", "qstart", "qend", "sstart", "send")
STANDARD_COLUMNS = ("qseqid", "sseqid", *_STANDARD_PATH_COLUMNS, "evalue", "bitscore")
QUERY_ID_COLUMNS = ("qseqid", "qacc", "qaccver")
TARGET_ID_COLUMNS = ("sseqid", "sacc", "saccver", "sallseqid", "sallacc")
TITLE_COLUMNS = ("stitle", "salltitles")
STEP_COLUMNS = ("positive", "ppos", "qseq", "sseq", "btop")
PATH_COLUMNS = (*_STANDARD_PATH_COLUMNS, "nident", "gaps", "qcovhsp", "qcovs", "qcovus", *STEP_COLUMNS)
_PAIR_COLUMNS = ("score", "qlen", "slen", "sstrand", "qframe", "sframe", "frames")
SEARCH_COLUMNS = tuple(
    dict.fromkeys(
        STANDARD_COLUMNS + PATH_COLUMNS + _PAIR_COLUMNS + QUERY_ID_COLUMNS + TARGET_ID_COLUMNS + TITLE_COLUMNS
    )
)

IDENTITY_DENOMINATORS = ("shorter", "longer", "alignment")
REPRESENTATIVE_ORDERS = ("abundance", "length")
CLUSTER_FORMATS = ("tsv", "clstr", "uc", "mmseqs")

TREE_FORMATS = ("newick", "nexus", "itol", "text")
PLOT_FORMATS = ("png", "svg", "pdf")
CLUSTER_PLOTS = ("tree", "circular", "heatmap", "ordination", "silhouette", "mst", "voronoi", "u-matrix", "sizes")
MAX_MATRIX_GB = 8  # default size limit, above which a matrix of sequences is sparse or is not stored
