"""The public function that cross-validates a classifier."""

from seqclust.classification.labeled_data import Priors
from seqclust.io.tables.labels import LabelsLike
from seqclust.model.config.docstrings import document_classifier_options
from seqclust.model.config.methods import ClassifierConfig
from seqclust.model.predictions import CrossValidation
from seqclust.pipeline.classification.fitting import resolve_classifier_config, validate_classifier
from seqclust.pipeline.classification.labeled_data import attach_labels, load_with_labels
from seqclust.pipeline.inputs import InputLike
from seqclust.pipeline.methods.classification import DEFAULT_FOLD_COUNT


@document_classifier_options
def cross_validate(
    data: InputLike,
    labels: LabelsLike,
    method: str | None = None,
    *,
    folds: int | str = DEFAULT_FOLD_COUNT,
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
) -> CrossValidation:
    """Predict each labelled item with a classifier that was trained on the other folds.

    Parameters
    ----------
    data : path, sequences, Table, DataFrame, array_like or DissimilarityMatrix
        The training items. Only knn accepts a matrix.
    labels : str, path, mapping, Series or sequence
        The class of each item: a column of the table, a file of ids and labels, a mapping from id, or one label for
        each item. Items without a label are excluded.
    method : {"lda", "qda", "bayes", "multinomial", "knn", "lvq", "rbf", "perceptron"}, optional
        The default is lda for a table, bayes for sequences and knn for a matrix.
    folds : int or "loo"
        The number of stratified folds, at least 2, or ``"loo"`` for leave-one-out.
    {options}

    Returns
    -------
    CrossValidation
        The held-out predictions, with their accuracy and confusion matrix.

    Raises
    ------
    DataError
        If the input cannot be read, there are fewer than two classes, or the method cannot fit the data.
    UsageError
        If an option is invalid or does not apply to the input or the method.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.cross_validate(sc.example_path("iris"), "Species", folds="loo").errors
    3
    """
    config, labeled = ClassifierConfig.parse(locals()), attach_labels(*load_with_labels(data, labels))
    return validate_classifier(labeled, resolve_classifier_config(labeled.items, config), folds, threads)
