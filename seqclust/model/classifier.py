"""The data of a trained classifier, and the feature space that it was trained in."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from seqclust.model.table import Table


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The coordinates that a model was fitted in. The field names are keys of the classifier file format.

    Attributes
    ----------
    width : int
        The number of columns, or 0 for a model that works on the sequences themselves.
    columns : tuple of str
        The column names of the training table, if it had any.
    alphabet : str, optional
        The alphabet of the training sequences.
    kmer : int, optional
        The k-mer length.
    counts : bool
        Whether k-mer profiles hold counts instead of relative frequencies.
    centre, scale : numpy.ndarray, optional
        The mean and the standard deviation of each column, if the columns are standardised.
    """

    width: int
    columns: tuple[str, ...] = ()
    alphabet: str | None = None
    kmer: int | None = None
    counts: bool = False
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None

    def apply_scaling(self, table: Table) -> Table:
        """Standardise `table` as the training data were, if they were."""
        return table if self.centre is None else table.replace_values((table.values - self.centre) / self.scale)


class ClassifierKind(StrEnum):
    """What a classifier computes on. The values are stored in classifier files."""

    COORDINATES = "Classifier"
    ALIGNMENT = "AlignmentClassifier"
    KMER_BAYES = "WordClassifier"


@dataclass(frozen=True, repr=False, eq=False)
class ClassifierModel:
    """The result of training, as it is saved.

    Attributes
    ----------
    kind : ClassifierKind
        Whether the model works on coordinates, on alignments or on the presence of k-mers.
    method : str
        The name of the method.
    classes : numpy.ndarray
        The sorted class labels.
    features : FeatureSpace
        The representation of the items.
    parameters : dict of str to numpy.ndarray
        The fitted arrays of the method.
    domain : dict of str to numpy.ndarray, optional
        The k-mer index that detects out-of-domain sequences, unless `parameters` hold it.
    fallback : dict of str to numpy.ndarray, optional
        The data of the out-of-domain test for classes that shared k-mers do not characterise.
    """

    kind: ClassifierKind
    method: str
    classes: np.ndarray
    features: FeatureSpace
    parameters: dict[str, np.ndarray]
    domain: dict[str, np.ndarray] | None = None
    fallback: dict[str, np.ndarray] | None = None
