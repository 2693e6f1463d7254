"""The public classifier, which applies a trained model to any input."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqclust.classification.prediction import Predictor, create_predictor, decode_classes, is_model_consistent
from seqclust.io.results.classifiers import read_classifier_model, write_classifier_model
from seqclust.io.streams.source import PathLike
from seqclust.model.classifier import ClassifierModel
from seqclust.model.config.docstrings import document_options
from seqclust.model.config.inputs import InputConfig
from seqclust.model.predictions import Predictions
from seqclust.pipeline.features import load_new_items
from seqclust.pipeline.inputs import InputLike
from seqclust.runtime.log import logger


@dataclass(frozen=True, repr=False, eq=False)
class Classifier(ClassifierModel):
    """A trained classifier of table rows or of sequences, from `train` or `read_classifier`.

    The columns of a new table are matched by name. A sequence outside the domain of the training sequences is
    unassigned: its label is empty and its posteriors are 0.

    Attributes
    ----------
    method : str
        The name of the method.
    classes : numpy.ndarray
        The sorted class labels.
    """

    @cached_property
    def _predictor(self) -> Predictor:
        return create_predictor(self)

    @document_options
    def posteriors(self, data: InputLike, *, threads: int | None = None) -> np.ndarray:
        """Compute the posterior probability of each class.

        Parameters
        ----------
        data : path, sequences, Table, DataFrame or array_like
            The new items.
        {options}

        Returns
        -------
        numpy.ndarray
            A row for each item and a column for each of `classes`. For knn the values are vote fractions, and for
            bayes on sequences they are fractions of the bootstrap samples.
        """
        return self._predictor.compute_posteriors(load_new_items(self.features, data), threads)

    @document_options
    def predict(self, data: InputLike, *, threads: int | None = None) -> np.ndarray:
        """Predict the label of each item.

        Parameters
        ----------
        data : path, sequences, Table, DataFrame or array_like
            The new items.
        {options}

        Returns
        -------
        numpy.ndarray
            The labels. That of an unassigned item is the empty string.
        """
        codes = self._predictor.predict_codes(load_new_items(self.features, data), threads).codes
        return decode_classes(self.classes, codes)

    @document_options
    def classify(
        self,
        data: InputLike,
        *,
        input_format: str | None = None,
        alphabet: str | None = None,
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
    ) -> Predictions:
        """Predict the label of each item, with its id and confidence.

        Parameters
        ----------
        data : path, sequences, Table, DataFrame or array_like
            The new items.
        {options}

        Returns
        -------
        Predictions
            The labels and their confidence, with the posteriors of up to 100 classes or the ranks of a taxonomy.
        """
        return classify_input(self, data, InputConfig.parse(locals()), threads)

    def save(self, path: PathLike) -> None:
        """Write the classifier as a NumPy archive without pickles, which `read_classifier` opens.

        Parameters
        ----------
        path : path
            The output file, usually with the extension ``.npz``.
        """
        write_classifier_model(self, path)

    def __repr__(self) -> str:
        return f"{self.kind.value}({self.method}, {len(self.classes):,} classes)"


def classify_input(classifier: Classifier, data: InputLike, config: InputConfig, threads: int | None) -> Predictions:
    """Load `data` with the options of `config`, and classify it."""
    items = load_new_items(classifier.features, data, config)
    codes, confidence, columns = classifier._predictor.predict_codes(items, threads)
    if unassigned_count := int((codes < 0).sum()):
        logger.info("%d of %d items are unassigned: they match no training class", unassigned_count, len(codes))
    return Predictions(items.ids, decode_classes(classifier.classes, codes), confidence, columns)


def read_classifier(path: PathLike) -> Classifier:
    """Read a classifier that `Classifier.save` or ``classify --save`` wrote, in this or an earlier release.

    Parameters
    ----------
    path : path
        The saved classifier.

    Returns
    -------
    Classifier
        The trained classifier.

    Raises
    ------
    DataError
        If the file is not a classifier, is damaged, or has a later format version.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.lda(sc.example_path("iris"), "Species").save("iris_model.npz")
    >>> sc.read_classifier("iris_model.npz").classes.tolist()
    ['setosa', 'versicolor', 'virginica']
    """
    return Classifier(**vars(read_classifier_model(path, is_model_consistent)))
