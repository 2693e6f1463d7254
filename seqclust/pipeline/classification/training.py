"""The public functions that train a classifier."""

from seqclust.classification.labeled_data import Priors
from seqclust.io.tables.labels import LabelsLike
from seqclust.model.config.docstrings import document_classifier_options
from seqclust.model.config.methods import ClassifierConfig
from seqclust.pipeline.classification.classifiers import Classifier
from seqclust.pipeline.classification.fitting import fit_classifier, resolve_classifier_config
from seqclust.pipeline.classification.labeled_data import attach_labels, load_with_labels
from seqclust.pipeline.inputs import InputLike


def _train(data: InputLike, labels: LabelsLike, config: ClassifierConfig, threads: int | None) -> Classifier:
    labeled = attach_labels(*load_with_labels(data, labels))
    return fit_classifier(labeled, resolve_classifier_config(labeled.items, config), threads)


@document_classifier_options
def train(
    data: InputLike,
    labels: LabelsLike,
    method: str | None = None,
    *,
    priors: Priors = None,
    shrinkage: float | str | None = None,
    smoothing: float | None = None,
    neighbors: int | None = None,
    metric: str | None = None,
    units: int | None = None,
    epochs: int | None = None,
    standardize: bool | None = None,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Classifier:
    """Train a classifier of table rows or of sequences, by any method.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame or array_like
        The training items.
    labels : str, path, mapping, Series or sequence
        The class of each item: a column of the table, a file of ids and labels, a mapping from id, or one label for
        each item. Items without a label are excluded.
    method : {"lda", "qda", "bayes", "multinomial", "knn", "lvq", "rbf", "perceptron"}, optional
        The default is lda for a table and bayes for sequences.
    {options}

    Returns
    -------
    Classifier
        The trained classifier.

    Raises
    ------
    DataError
        If the input cannot be read, there are fewer than two classes, or the method cannot fit the data.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.train([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """
    return _train(data, labels, ClassifierConfig.parse(locals()), threads)


@document_classifier_options
def lda(
    data: InputLike,
    labels: LabelsLike,
    *,
    priors: Priors = None,
    shrinkage: float | str | None = None,
    standardize: bool | None = None,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Classifier:
    """Train a linear discriminant (Fisher 1936, Ann. Eugen. 7:179), whose Gaussian classes have one covariance.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame or array_like
        The training items. Sequences are represented by their k-mer profiles.
    labels : str, path, mapping, Series or sequence
        The class of each item: a column of the table, a file of ids and labels, a mapping from id, or one label for
        each item. Items without a label are excluded.
    {options}

    Returns
    -------
    Classifier
        The trained classifier.

    Raises
    ------
    DataError
        If the input cannot be read, there are fewer than two classes, or every column is constant.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.lda([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """
    return _train(data, labels, ClassifierConfig.parse(locals(), method="lda"), threads)


@document_classifier_options
def qda(
    data: InputLike,
    labels: LabelsLike,
    *,
    priors: Priors = None,
    shrinkage: float | str | None = None,
    standardize: bool | None = None,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Classifier:
    """Train a quadratic discriminant, in which each Gaussian class has a separate covariance.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame or array_like
        The training items. Sequences are represented by their k-mer profiles.
    labels : str, path, mapping, Series or sequence
        The class of each item: a column of the table, a file of ids and labels, a mapping from id, or one label for
        each item. Items without a label are excluded.
    {options}

    Returns
    -------
    Classifier
        The trained classifier.

    Raises
    ------
    DataError
        If the input cannot be read, there are fewer than two classes, or the covariance of a class is singular.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.qda([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """
    return _train(data, labels, ClassifierConfig.parse(locals(), method="qda"), threads)


@document_classifier_options
def gaussian_bayes(
    data: InputLike,
    labels: LabelsLike,
    *,
    priors: Priors = None,
    smoothing: float | None = None,
    standardize: bool | None = None,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Classifier:
    """Train naive Bayes, with Gaussian columns that are independent within each class.

    On sequences, the features are the presence of each k-mer (Wang et al. 2007, Appl. Environ. Microbiol. 73:5261).

    Parameters
    ----------
    data : path, sequences, Table, DataFrame or array_like
        The training items.
    labels : str, path, mapping, Series or sequence
        The class of each item: a column of the table, a file of ids and labels, a mapping from id, or one label for
        each item. Items without a label are excluded.
    {options}

    Returns
    -------
    Classifier
        The trained classifier.

    Raises
    ------
    DataError
        If the input cannot be read, there are fewer than two classes, or a class of table rows has one item.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.gaussian_bayes([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """
    return _train(data, labels, ClassifierConfig.parse(locals(), method="bayes"), threads)


@document_classifier_options
def multinomial_bayes(
    data: InputLike,
    labels: LabelsLike,
    *,
    priors: Priors = None,
    smoothing: float | None = None,
    standardize: bool | None = None,
    kmer: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Classifier:
    """Train naive Bayes on counts.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame or array_like
        The training items. Sequences are represented by their k-mer counts.
    labels : str, path, mapping, Series or sequence
        The class of each item: a column of the table, a file of ids and labels, a mapping from id, or one label for
        each item. Items without a label are excluded.
    {options}

    Returns
    -------
    Classifier
        The trained classifier.

    Raises
    ------
    DataError
        If the input cannot be read, there are fewer than two classes, or a value is negative.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.multinomial_bayes([[9, 1], [1, 9]], ["first", "second"]).predict([[2, 7]]).tolist()
    ['second']
    """
    return _train(data, labels, ClassifierConfig.parse(locals(), method="multinomial"), threads)
