"""Ordination of any input."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from seqclust.errors import UsageError, require_choice, require_positive
from seqclust.io.streams.source import PathLike, split_sheet_name
from seqclust.io.tables.columns import find_column
from seqclust.io.tables.labels import LabelsLike, read_labels, resolve_labels
from seqclust.io.tables.reading import TableLike
from seqclust.model.config.analysis import AnalysisConfig, SchedulerLike
from seqclust.model.config.distances import FeatureConfig, MatrixLike
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.inputs import InputConfig
from seqclust.model.config.methods import OrdinationConfig
from seqclust.model.dataset import Dataset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.ordination import Ordination
from seqclust.model.table import Table
from seqclust.pipeline.analysis import open_analysis
from seqclust.pipeline.classification.labeled_data import load_with_labels
from seqclust.pipeline.constraints import apply_id_column
from seqclust.pipeline.features import load_measurements
from seqclust.pipeline.inputs import InputLike, load_labeled_dataset
from seqclust.pipeline.methods.ordination import ORDINATION_METHODS
from seqclust.pipeline.methods.registry import InputKind

_TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")  # a name with one of these is a missing file, not a column


@document_options
def ordinate(
    data: InputLike,
    method: str | None = None,
    *,
    axes: int | None = None,
    constraints: TableLike = None,
    terms: str | Sequence[str] | None = None,
    permutations: int | None = None,
    scaling: int | None = None,
    starts: int | None = None,
    label: str | None = None,
    labels: LabelsLike = None,
    shrinkage: float | str | None = None,
    seed: int = 0,
    measure: str | None = None,
    normalize: str | None = None,
    sparse: bool | None = None,
    max_matrix_gb: float | None = None,
    extend: PathLike | DissimilarityMatrix | None = None,
    aligner: str = "auto",
    sensitivity: str | None = None,
    matrix: MatrixLike | None = None,
    match: float | None = None,
    mismatch: float | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    strand: str | None = None,
    alphabet: str | None = None,
    metric: str | None = None,
    standardize: bool = False,
    kmer: int | None = None,
    input_format: str | None = None,
    similarity: bool = False,
    id_column: str | None = None,
    use: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    transpose: bool = False,
    header: bool | None = None,
    skip_rows: int = 0,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str = "error",
    exclude: str | Sequence[str] | None = None,
    sheet: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: SchedulerLike | None = None,
    work_folder: PathLike | None = None,
) -> Ordination:
    """Ordinate any input by any method.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame, array_like or DissimilarityMatrix
        The items.
    method : {"pca", "pcoa", "nmds", "ca", "cca", "rda", "lda"}, optional
        The function of that name describes the method; for lda, see `discriminant_axes`. The default is rda with
        `constraints`, pcoa with a `metric`, lda with labels, pca for a table or `kmer`, and otherwise pcoa.
    permutations : int, optional
        The number of permutations in the joint test of the constraints. The default is 999, and 0 omits the test.
    label : str, optional
        The column of class labels, in the file `labels` or otherwise in the input table.
    {options}

    Returns
    -------
    Ordination
        The scores of the items, with the eigenvalues and loadings where the method has them.

    Raises
    ------
    DataError
        If the input cannot be read or has no variation.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.ordinate(sc.example_path("iris"), axes=2).axes
    ('PC1', 'PC2')
    """
    config, ordination_config = AnalysisConfig.parse(locals()), OrdinationConfig.parse(locals())
    if method is not None:
        require_choice("ordination method", method, ORDINATION_METHODS)
    dataset, labels = load_labeled_dataset(data, label, labels, config.input)
    return compute_ordination(dataset, config, replace(ordination_config, labels=labels))


def compute_ordination(dataset: Dataset, config: AnalysisConfig, ordination_config: OrdinationConfig) -> Ordination:
    """Ordinate a loaded data set, by the method of `ordination_config` or the default for the options."""
    name = ordination_config.method or _select_method(dataset, config.distances.features, ordination_config)
    if ordination_config.method is None and name == "pcoa":  # labels then only colour a plot
        ordination_config = replace(ordination_config, labels=None)
    ordination_config, method = ORDINATION_METHODS.resolve_config(name, ordination_config), ORDINATION_METHODS[name]
    require_positive(axes=ordination_config.axes)
    if ordination_config.labels is not None:
        dataset, labels = load_with_labels(dataset, ordination_config.labels)
        ordination_config = replace(ordination_config, labels=labels)
    if ordination_config.constraints is not None:
        constraints, terms = ordination_config.constraints, ordination_config.terms
        constraints = apply_id_column(constraints, terms, config.input.table.id_column, dataset.ids)
        ordination_config = replace(ordination_config, constraints=constraints)
    if method.input_kind is InputKind.COORDINATES:
        config.distances.reject_options(f"to {name}", allowed=("standardize", "kmer"))
    with open_analysis(dataset, config, method.input_kind) as analysis:
        return method.function(analysis, ordination_config)


def load_with_groups(
    data: InputLike, label: str | None, groups: Path | None, input_config: InputConfig, config: OrdinationConfig
) -> tuple[Dataset, LabelsLike, LabelsLike]:
    """Load an input once, and return it with its class labels and the groups that colour its plot.

    `groups` is a file, a column of the constraints, or a column of the input. It defaults to the class labels.
    """
    if groups is not None and not groups.exists() and Path(split_sheet_name(groups)[0]).suffix not in _TABLE_SUFFIXES:
        column = str(groups)
        if config.constraints is not None:
            with suppress(UsageError):  # the constraints have no such column
                colors = read_labels(config.constraints, column)
                return *load_labeled_dataset(data, label, config.labels, input_config), colors
        if label is None or config.labels is not None:
            dataset, column_cells = load_labeled_dataset(data, column, None, input_config)
            labels = config.labels if label is None else resolve_labels(dataset.ids, config.labels, label)
            return dataset, labels, column_cells
        dataset, labels = load_labeled_dataset(data, label, None, input_config)
        if isinstance(dataset, Table):
            return dataset, labels, list(dataset.text.values())[find_column(list(dataset.text), column)]
    dataset, labels = load_labeled_dataset(data, label, config.labels, input_config)
    return dataset, labels, groups or labels


def _select_method(dataset: Dataset, features: FeatureConfig, config: OrdinationConfig) -> str:
    if config.constraints is not None:
        return "rda"
    if config.labels is not None and features.metric is None:
        return "lda"
    has_columns = isinstance(dataset, Table) or features.kmer is not None
    return "pca" if has_columns and features.metric is None else "pcoa"


def _ordinate_measurements(dataset: Dataset, method: str, arguments: Mapping[str, object]) -> Ordination:
    ordination_config = OrdinationConfig.parse(arguments, method=method)
    return compute_ordination(dataset, AnalysisConfig.parse(arguments), ordination_config)


@document_options
def pca(
    data: InputLike,
    *,
    axes: int | None = None,
    standardize: bool = False,
    scaling: int | None = None,
    kmer: int | None = None,
    threads: int | None = None,
) -> Ordination:
    """Compute principal components (Pearson 1901, Philos. Mag. 2:559).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items. Sequences are represented by their k-mer profiles.
    axes : int, optional
        The number of components. The default is all that have variance.
    scaling : {1, 2, 3}, optional
        Scale the scores as ``rda`` does in R's vegan. By default, loadings have length 1 and the variances of the
        scores are the eigenvalues, as in R's ``prcomp`` and scikit-learn.
    {options}

    Returns
    -------
    Ordination
        The scores, loadings and eigenvalues.

    Raises
    ------
    DataError
        If the input cannot be read, or all rows are equal.
    UsageError
        If the input is a matrix, or an option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.pca([[0, 0], [3, 4], [6, 8]]).eigenvalues.round(9)
    array([25.])
    """
    return _ordinate_measurements(load_measurements(data), "pca", locals())


@document_options
def ca(
    data: InputLike, *, axes: int | None = None, scaling: int = 2, kmer: int | None = None, threads: int | None = None
) -> Ordination:
    """Compute the correspondence analysis of counts or abundances (Hill 1974, Appl. Stat. 23:340).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items, with non-negative values. Sequences are represented by their k-mer profiles.
    {options}

    Returns
    -------
    Ordination
        The site scores, species scores and eigenvalues, as from ``cca`` in R's vegan.

    Raises
    ------
    DataError
        If a value is negative, or a row sums to 0.
    UsageError
        If the input is a matrix, or an option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.ca([[3, 1], [1, 3]]).eigenvalues.round(9)
    array([0.25])
    """
    return _ordinate_measurements(load_measurements(data), "ca", locals())


@document_options
def cca(
    data: InputLike,
    constraints: TableLike,
    *,
    terms: str | Sequence[str] | None = None,
    axes: int | None = None,
    scaling: int = 2,
    permutations: int = 0,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Ordination:
    """Compute a canonical correspondence analysis (ter Braak 1986, Ecology 67:1167).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items, with non-negative values. Sequences are represented by their k-mer profiles.
    {options}

    Returns
    -------
    Ordination
        The part of `ca` that the constraints explain, with the unconstrained axes in ``residual``.

    Raises
    ------
    DataError
        If a value is negative, or the constraints do not match the items or explain nothing.
    UsageError
        If the input is a matrix, or an option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.cca([[5, 1], [4, 2], [1, 6], [2, 7]], [[0], [0], [1], [1]]).axes
    ('CCA1',)
    """
    return _ordinate_measurements(load_measurements(data), "cca", locals())


@document_options
def rda(
    data: InputLike,
    constraints: TableLike,
    *,
    terms: str | Sequence[str] | None = None,
    axes: int | None = None,
    scaling: int = 2,
    permutations: int = 0,
    standardize: bool = False,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Ordination:
    """Compute a redundancy analysis (Rao 1964, Sankhya A 26:329).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items. Sequences are represented by their k-mer profiles.
    {options}

    Returns
    -------
    Ordination
        The part of `pca` that the constraints explain, with the unconstrained axes in ``residual``.

    Raises
    ------
    DataError
        If the constraints do not match the items or explain nothing.
    UsageError
        If the input is a matrix, or an option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.rda([[5, 1], [4, 2], [1, 6], [2, 7]], [[0], [0], [1], [1]]).axes
    ('RDA1',)
    """
    return _ordinate_measurements(load_measurements(data), "rda", locals())


@document_options
def discriminant_axes(
    data: InputLike,
    labels: LabelsLike,
    *,
    axes: int | None = None,
    shrinkage: float | str | None = None,
    standardize: bool = False,
    kmer: int | None = None,
    threads: int | None = None,
) -> Ordination:
    """Compute the linear discriminant axes that best separate classes (Fisher 1936, Ann. Eugen. 7:179).

    Parameters
    ----------
    data : path, Table, DataFrame, array_like or sequences
        The items. Sequences are represented by their k-mer profiles.
    labels : str, path, mapping, Series or sequence
        The class of each item: a column of the table, a file of ids and labels, a mapping from id, or one label for
        each item. Items without a label are projected too.
    {options}

    Returns
    -------
    Ordination
        Scores with unit variance within classes, as from ``lda`` in R's MASS. The eigenvalues are F ratios of the
        variance between classes to that within them.

    Raises
    ------
    DataError
        If there are fewer than two classes, or all have the same mean.
    UsageError
        If the input is a matrix, or an option is invalid.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.discriminant_axes(sc.example_path("iris"), "Species").explained.round(3).tolist()
    [0.991, 0.009]
    """
    dataset, labels = load_with_labels(data, labels)
    return _ordinate_measurements(dataset, "lda", locals())
