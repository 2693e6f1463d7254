"""Predictions and confusion matrices as TSV."""

import numpy as np

from seqclust.io.streams.source import PathLike
from seqclust.io.tables.writing import write_columns
from seqclust.io.tables.xlsx import Columns
from seqclust.model.predictions import CrossValidation, Predictions


def write_predictions(result: Predictions | CrossValidation, path: PathLike | None) -> None:
    """Write ``id``, ``label`` and ``confidence``, then the posteriors, the taxonomic ranks or the reference label.

    Parameters
    ----------
    result : Predictions or CrossValidation
        The predicted labels.
    path : path or None
        The output file, whose extension selects TSV, CSV or xlsx. None or ``-`` is standard output.

    Raises
    ------
    DataError
        If the file cannot be written.
    UsageError
        If its extension denotes another format.

    Examples
    --------
    >>> import seqclust as sc
    >>> validation = sc.cross_validate(sc.example_path("iris"), ["setosa"] * 50 + ["other"] * 100)
    >>> sc.write_predictions(validation, "held_out.tsv")
    """
    write_columns(path, build_prediction_columns(result))


def build_prediction_columns(result: Predictions | CrossValidation) -> Columns:
    labels = result.predicted if isinstance(result, CrossValidation) else result.labels
    extra_columns = {"known": result.known} if isinstance(result, CrossValidation) else result.columns
    return [("id", result.ids), ("label", labels), ("confidence", result.confidence), *extra_columns.items()]


def write_confusion(result: CrossValidation, path: PathLike | None) -> None:
    """Write the confusion matrix, with a row for each reference class and a column for each predicted class.

    Parameters
    ----------
    result : CrossValidation
        The result of `cross_validate`.
    path : path or None
        The output file, whose extension selects TSV, CSV or xlsx. None or ``-`` is standard output.

    Raises
    ------
    DataError
        If the file cannot be written.
    UsageError
        If its extension denotes another format.

    Examples
    --------
    >>> import seqclust as sc
    >>> validation = sc.cross_validate(sc.example_path("iris"), ["setosa"] * 50 + ["other"] * 100)
    >>> sc.write_confusion(validation, "confusion.tsv")
    """
    confusion = result.confusion
    columns = [("known", result.classes), *zip(map(str, result.classes), confusion.T, strict=True)]
    unassigned = np.unique(result.known, return_counts=True)[1] - confusion.sum(axis=1)
    if unassigned.any():
        columns.append(("unassigned", unassigned))
    write_columns(path, columns)
