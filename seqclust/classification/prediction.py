"""Apply a trained model to loaded items: a table with the model's columns, or sequences of its alphabet."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from seqclust.classification import bootstrap, discriminants, kmer_bayes, neighbors, networks, profile_domain
from seqclust.classification.fallback_domain import is_alignment_fallback, match_composition
from seqclust.classification.homology import build_references, unpack_sequences
from seqclust.classification.taxonomy import build_rank_columns, compute_support
from seqclust.model.alphabet import ALPHABETS, NUCLEOTIDE
from seqclust.model.classifier import ClassifierKind, ClassifierModel
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.numeric.kmers import compute_kmer_profiles
from seqclust.numeric.training_set import Parameters
from seqclust.runtime.log import logger
from seqclust.runtime.resources import require_memory

_MAX_POSTERIOR_COLUMNS = 100
_FORMAT_1_WARNING = "this format 1 model detects out-of-domain sequences less reliably: train it again"
_POSTERIOR_FUNCTIONS: dict[str, Callable[[Parameters, Table, int | None], np.ndarray]] = {
    "lda": discriminants.compute_linear_posteriors,
    "qda": discriminants.compute_gaussian_posteriors,
    "bayes": discriminants.compute_gaussian_posteriors,
    "multinomial": discriminants.compute_linear_posteriors,
    "knn": neighbors.compute_knn_posteriors,
    "lvq": networks.compute_lvq_posteriors,
    "rbf": networks.compute_network_posteriors,
    "perceptron": networks.compute_network_posteriors,
}


class PredictedCodes(NamedTuple):
    """Each item's class index (-1 if it is unassigned) and confidence, and the further output columns."""

    codes: np.ndarray
    confidence: np.ndarray
    columns: Mapping[str, np.ndarray]


def select_best_classes(posteriors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's most probable class, or -1 if all its posteriors are 0, and that posterior."""
    codes = posteriors.argmax(axis=1)
    confidence = posteriors[np.arange(len(codes)), codes]
    return np.where(confidence > 0, codes, -1), confidence


def decode_classes(classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the label of each code. The label of -1 is the empty string."""
    if codes.min() < 0:
        classes = np.array([*classes.tolist(), ""], classes.dtype if classes.dtype.kind == "U" else object)
    return classes[codes]


def _test_kmer_overlap(
    index: Parameters, sequences: SequenceSet, threads: int | None, is_aligned: bool = False
) -> bootstrap.Assignments:
    k = kmer_bayes.get_default_index_kmer_length(sequences.alphabet)
    return bootstrap.assign_classes(index, sequences, k, threads, sample_count=0, is_aligned=is_aligned)


class Predictor:
    """Predicts with a model on coordinates. The subclasses implement the other values of `ClassifierKind`."""

    def __init__(self, model: ClassifierModel) -> None:
        self.model = model

    def compute_posteriors(self, items: Any, threads: int | None) -> np.ndarray:
        """Return the posterior of each class for each item. The row of an out-of-domain sequence is 0."""
        model, features, is_table = self.model, self.model.features, isinstance(items, Table)
        require_memory(16 * len(items) * len(model.classes), "the table of posteriors", "classify fewer items at once")
        table = (
            items if is_table else compute_kmer_profiles(items, features.kmer, counts=features.counts, threads=threads)
        )
        posteriors = _POSTERIOR_FUNCTIONS[model.method](model.parameters, features.apply_scaling(table), threads)
        return posteriors if is_table else posteriors * self._test_domain(items, threads)[:, None]

    def predict_codes(self, items: Any, threads: int | None) -> PredictedCodes:
        """Return the best class of each item, with its confidence."""
        posteriors = self.compute_posteriors(items, threads)
        names = [f"p_{name}" for name in self.model.classes.tolist()]
        columns = dict(zip(names, posteriors.T, strict=True)) if len(names) <= _MAX_POSTERIOR_COLUMNS else {}
        return PredictedCodes(*select_best_classes(posteriors), columns)

    def _test_domain(self, sequences: SequenceSet, threads: int | None) -> np.ndarray:
        """Return whether each of `sequences` is in the domain of the training sequences."""
        model = self.model
        if model.fallback is not None and is_alignment_fallback(model.fallback):
            return np.any(neighbors.compute_alignment_posteriors(model.fallback, sequences, threads), axis=1)
        if model.domain is not None:
            return self._complete_domain_test(_test_kmer_overlap(model.domain, sequences, threads), sequences, threads)
        logger.warning(_FORMAT_1_WARNING)
        references = profile_domain.recover_reference_profiles(model.features, model.parameters)
        if references is None:
            return np.ones(len(sequences), bool)
        return profile_domain.correlate_queries(references, sequences, model.features.kmer or 0, threads)

    def _complete_domain_test(
        self, assignments: bootstrap.Assignments, sequences: SequenceSet, threads: int | None
    ) -> np.ndarray:
        """Combine the k-mer test of `assignments` with the composition test, if the model has one."""
        if self.model.fallback is not None:
            return assignments.is_in_domain & match_composition(self.model.fallback, sequences, threads)
        if not assignments.is_conclusive:
            logger.warning(_FORMAT_1_WARNING)
        return assignments.is_in_domain


class _AlignmentPredictor(Predictor):
    """Predicts by the votes of the best alignment hits."""

    @cached_property
    def _domain_index(self) -> Parameters:
        references = build_references(unpack_sequences(self.model.parameters["letters"]), NUCLEOTIDE)
        return kmer_bayes.fit_domain_index(references, self.model.parameters["codes"])

    def compute_posteriors(self, items: SequenceSet, threads: int | None) -> np.ndarray:
        posteriors = neighbors.compute_alignment_posteriors(self.model.parameters, items, threads)
        if items.alphabet is NUCLEOTIDE:  # for proteins, the E-value of the hits is the whole test
            posteriors *= _test_kmer_overlap(self._domain_index, items, threads, is_aligned=True).is_in_domain[:, None]
        return posteriors


class _KmerBayesPredictor(Predictor):
    """Predicts by naive Bayes on k-mers. Posteriors and confidence are fractions of the bootstrap samples."""

    def _assign_classes(self, items: SequenceSet, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        if self.model.fallback is not None and is_alignment_fallback(self.model.fallback):
            return self._assign_by_alignment(self.model.fallback, items, threads)
        assignments = bootstrap.assign_classes(self.model.parameters, items, self.model.features.kmer or 0, threads)
        if self.model.domain is None:
            is_in_domain = self._complete_domain_test(assignments, items, threads)
        else:
            is_in_domain = self._test_domain(items, threads)
        assignments.best[~is_in_domain], assignments.samples[~is_in_domain] = -1, -1
        return assignments.best, assignments.samples

    def _assign_by_alignment(
        self, fallback: Parameters, items: SequenceSet, threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Divide the samples by the votes of the best hits, since k-mers do not identify remote homologues."""
        votes = neighbors.compute_alignment_posteriors(fallback, items, threads)
        votes *= np.exp(self.model.parameters["offsets"])  # the priors
        best, _ = select_best_classes(votes)
        samples = np.full((len(items), bootstrap.BOOTSTRAP_COUNT), -1, np.int32)
        cumulative = votes[best >= 0].cumsum(axis=1)
        sample_counts = np.diff(np.rint(cumulative / cumulative[:, -1:] * samples.shape[1]).astype(int), prepend=0)
        sample_codes = np.repeat(np.nonzero(sample_counts)[1], sample_counts[sample_counts > 0])
        samples[best >= 0] = sample_codes.reshape(-1, samples.shape[1])
        return best, samples

    def compute_posteriors(self, items: SequenceSet, threads: int | None) -> np.ndarray:
        _, samples = self._assign_classes(items, threads)
        counts = [np.bincount(row + 1, minlength=len(self.model.classes) + 1)[1:] for row in samples]
        return np.array(counts) / bootstrap.BOOTSTRAP_COUNT

    def predict_codes(self, items: SequenceSet, threads: int | None) -> PredictedCodes:
        (best, samples), classes = self._assign_classes(items, threads), self.model.classes
        confidence = compute_support(best, samples, np.arange(len(classes)))
        return PredictedCodes(best, confidence, build_rank_columns(classes, best, samples))


def create_predictor(model: ClassifierModel) -> Predictor:
    """Return the predictor for the kind of `model`."""
    subclasses = {ClassifierKind.ALIGNMENT: _AlignmentPredictor, ClassifierKind.KMER_BAYES: _KmerBayesPredictor}
    return subclasses.get(model.kind, Predictor)(model)


def is_model_consistent(model: ClassifierModel) -> bool:
    """Return whether the shapes and indices of the arrays agree. Kernels do not check bounds, so they rely on this."""
    parameters, class_count, column_count = model.parameters, len(model.classes), model.features.width
    is_valid = model.method in _POSTERIOR_FUNCTIONS
    for name, limit in {"codes": class_count, "owners": class_count, "used": column_count}.items():
        is_valid &= name not in parameters or 0 <= parameters[name].min() <= parameters[name].max() < limit
    dimension_count = parameters["axes"].shape[1] if "axes" in parameters else column_count
    for name in ("points", "prototypes"):
        is_valid &= name not in parameters or parameters[name].shape[1] == dimension_count
    if "factors" in parameters:
        used_count = len(parameters["used"])
        is_valid &= parameters["factors"].shape in ((class_count, 1, used_count), (class_count, used_count, used_count))
        is_valid &= parameters["means"].shape == (class_count, used_count)
        is_valid &= parameters["offsets"].shape == (class_count,)
    if model.kind is ClassifierKind.KMER_BAYES:
        alphabet = ALPHABETS[model.features.alphabet or ""]
        is_valid &= kmer_bayes.is_index_consistent(parameters, class_count, alphabet, model.features.kmer or 0)
    if model.domain is not None:
        alphabet = ALPHABETS[model.features.alphabet or ""]
        k = kmer_bayes.get_default_index_kmer_length(alphabet)
        is_valid &= kmer_bayes.is_index_consistent(model.domain, class_count, alphabet, k)
    return bool(is_valid)
