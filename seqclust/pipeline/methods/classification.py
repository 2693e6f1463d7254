"""The classification methods. Each function fits coordinates; bayes and knn also have variants for sequences."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from seqclust.errors import require_positive
from seqclust.model.config.methods import ClassifierConfig
from seqclust.pipeline.methods.registry import InputKind, MethodRegistry

if TYPE_CHECKING:
    from seqclust.numeric.training_set import Parameters, TrainingSet

FitFunction = Callable[["TrainingSet", ClassifierConfig], "Parameters"]

CLASSIFICATION_METHODS = MethodRegistry[FitFunction]("classification", common_options=("kmer", "seed"))
DEFAULT_FOLD_COUNT = 10


def _register(name: str, description: str, **defaults: Any) -> Callable[[FitFunction], FitFunction]:
    options = {"standardize": False, **defaults}
    return CLASSIFICATION_METHODS.register(name, description, input_kind=InputKind.COORDINATES, options=options)


@_register("lda", "linear discriminant analysis", priors=None, shrinkage=None)
def _fit_lda(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.discriminants import fit_lda

    return fit_lda(examples, config.shrinkage)


@_register("qda", "quadratic discriminant analysis", priors=None, shrinkage=None)
def _fit_qda(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.discriminants import fit_qda

    return fit_qda(examples, config.shrinkage)


@_register("bayes", "naive Bayes, Gaussian or on the k-mers of sequences", priors=None, smoothing=None)
def _fit_gaussian_bayes(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.discriminants import fit_gaussian_bayes

    config.reject_options("to bayes on a table", allowed=("method", "priors", "standardize", "seed"))
    return fit_gaussian_bayes(examples)


@_register("multinomial", "naive Bayes on counts", priors=None, smoothing=1.0)
def _fit_multinomial(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.discriminants import fit_multinomial

    return fit_multinomial(examples, config.smoothing)


@_register("knn", "k nearest neighbours, by a metric or by alignment", neighbors=5, metric=None)
def _fit_knn(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.neighbors import fit_knn

    return fit_knn(examples, config.neighbors, config.metric or "euclidean")


@_register("lvq", "learning vector quantisation", units=3, epochs=30, standardize=True)
def _fit_lvq(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.networks import fit_lvq

    require_positive(units=config.units)
    return fit_lvq(examples, config.units, config.epochs)


@_register("rbf", "radial basis function network", units=10, epochs=300, standardize=True)
def _fit_rbf(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.networks import fit_rbf

    require_positive(units=config.units)
    return fit_rbf(examples, config.units, config.epochs)


@_register("perceptron", "perceptron with one hidden layer", units=16, epochs=300, standardize=True)
def _fit_perceptron(examples: "TrainingSet", config: ClassifierConfig) -> "Parameters":
    from seqclust.classification.networks import fit_perceptron

    return fit_perceptron(examples, config.units, config.epochs)
