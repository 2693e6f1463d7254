"""Fit and cross-validate a classifier on a loaded data set, with a parsed config."""

from dataclasses import replace

import numpy as np

from seqclust.classification import kmer_bayes, neighbors
from seqclust.classification.cross_validation import predict_held_out
from seqclust.classification.domain import measure_kmer_evidence
from seqclust.classification.fallback_domain import fit_fallback
from seqclust.classification.labeled_data import LabeledDataset
from seqclust.errors import UsageError
from seqclust.model.classifier import ClassifierKind, FeatureSpace
from seqclust.model.config.methods import ClassifierConfig
from seqclust.model.dataset import Dataset
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.predictions import CrossValidation
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.pipeline.classification.classifiers import Classifier
from seqclust.pipeline.features import compute_coordinates
from seqclust.pipeline.methods.classification import CLASSIFICATION_METHODS
from seqclust.runtime.log import format_names, logger

_MATRIX_MESSAGE = "a dissimilarity matrix cannot classify new items: it can only be cross-validated, by knn"
_NEIGHBOR_OPTIONS = ("method", "neighbors", "seed")


def resolve_classifier_config(items: Dataset, config: ClassifierConfig) -> ClassifierConfig:
    """Select the default method for `items`, validate the options against the method, and fill in its defaults."""
    default = "lda" if isinstance(items, Table) else "bayes" if isinstance(items, SequenceSet) else "knn"
    method = config.method or default
    return CLASSIFICATION_METHODS.resolve_config(method, replace(config, method=method))


def _select_kind(items: Dataset, config: ClassifierConfig) -> ClassifierKind:
    if isinstance(items, SequenceSet) and config.method == "bayes":
        return ClassifierKind.KMER_BAYES
    if isinstance(items, SequenceSet) and config.method == "knn" and config.kmer is None and config.metric is None:
        return ClassifierKind.ALIGNMENT
    return ClassifierKind.COORDINATES


def fit_classifier(labeled: LabeledDataset, config: ClassifierConfig, threads: int | None) -> Classifier:
    """Fit a classifier to the labelled items. `config` comes from `resolve_classifier_config`."""
    if isinstance(labeled.items, DissimilarityMatrix):
        raise UsageError(_MATRIX_MESSAGE)
    items, codes, method = labeled.select_training_items(), labeled.codes[labeled.rows], str(config.method)
    kind = _select_kind(items, config)
    if kind is ClassifierKind.ALIGNMENT:
        config.reject_options("to knn on alignments", _NEIGHBOR_OPTIONS)
        parameters = neighbors.fit_alignment_knn(items, codes, config.neighbors)
        return Classifier(kind, method, labeled.classes, FeatureSpace(0, (), items.alphabet.name), parameters)
    if kind is ClassifierKind.KMER_BAYES:
        config.reject_options("to bayes on sequences", ("method", "priors", "smoothing", "kmer", "seed"))
        k = kmer_bayes.get_default_index_kmer_length(items.alphabet) if config.kmer is None else config.kmer
        priors = labeled.resolve_priors("equal" if config.priors is None else config.priors)
        smoothing = config.smoothing or kmer_bayes.DEFAULT_SMOOTHING
        features = FeatureSpace(0, (), items.alphabet.name, k)
        parameters = kmer_bayes.fit_kmer_bayes(items, codes, priors, k, config.seed, smoothing)
    else:
        table, features = _compute_features(items, config, threads)
        examples = labeled.build_training_set(table, config.priors, config.seed, threads)
        parameters = CLASSIFICATION_METHODS[method].function(examples, config)
    classifier = Classifier(kind, method, labeled.classes, features, parameters)
    return _add_domain_tests(classifier, items, codes, threads) if isinstance(items, SequenceSet) else classifier


def _compute_features(items: Dataset, config: ClassifierConfig, threads: int | None) -> tuple[Table, FeatureSpace]:
    standardize, counts = bool(config.standardize), config.method == "multinomial"
    return compute_coordinates(items, standardize=standardize, kmer=config.kmer, counts=counts, threads=threads)


def _add_domain_tests(
    classifier: Classifier, sequences: SequenceSet, codes: np.ndarray, threads: int | None
) -> Classifier:
    """Add the k-mer index of the out-of-domain test unless the parameters are one, and a fallback if it needs one."""
    k = kmer_bayes.get_default_index_kmer_length(sequences.alphabet)
    has_index = classifier.kind is ClassifierKind.KMER_BAYES and classifier.features.kmer == k
    domain = None if has_index else kmer_bayes.fit_domain_index(sequences, codes)
    evidence = measure_kmer_evidence(domain or classifier.parameters, sequences.alphabet.unambiguous_count, k)
    return replace(classifier, domain=domain, fallback=fit_fallback(sequences, codes, evidence, threads))


def validate_classifier(
    labeled: LabeledDataset, config: ClassifierConfig, folds: int | str, threads: int | None
) -> CrossValidation:
    """Cross-validate in `folds` folds, or by leave-one-out. `config` comes from `resolve_classifier_config`."""
    if folds != "loo" and (isinstance(folds, str) or folds < 2):
        raise UsageError(f"folds must be loo or a number of at least 2, not {folds}")
    items, rows = labeled.items, labeled.rows
    if isinstance(items, DissimilarityMatrix):
        if config.method != "knn":
            raise UsageError(_MATRIX_MESSAGE)
        config.reject_options("to knn on a matrix", _NEIGHBOR_OPTIONS)
    if singleton_classes := labeled.classes[np.bincount(labeled.codes[rows]) == 1].tolist():
        names = format_names(list(map(str, singleton_classes)), 3)
        logger.warning("these classes have one item, which cross-validation always misclassifies: %s", names)
    if isinstance(items, SequenceSet) and _select_kind(items, config) is ClassifierKind.COORDINATES:
        # The profiles are computed once, and each fold standardises them separately.
        profiles, _ = _compute_features(items, replace(config, standardize=False), threads)
        labeled, config = replace(labeled, items=profiles), replace(config, kmer=None)
    fold_count = len(rows) if isinstance(folds, str) else min(folds, len(rows))
    return predict_held_out(labeled, config, fit_classifier, fold_count, threads)
