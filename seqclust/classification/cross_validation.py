"""Predict each labelled item with a model that was fitted without it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module

import numpy as np

from seqclust.classification import neighbors
from seqclust.classification.discriminants import compute_lda_loo_posteriors
from seqclust.classification.labeled_data import LabeledDataset
from seqclust.classification.prediction import create_predictor, decode_classes, select_best_classes
from seqclust.errors import prefix_errors
from seqclust.model.classifier import ClassifierModel
from seqclust.model.config.methods import ClassifierConfig
from seqclust.model.ids.rules import compute_content_order, take_ids
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix
from seqclust.model.predictions import CrossValidation
from seqclust.model.table import Table
from seqclust.numeric.parallel import limit_blas_threads, map_restarts
from seqclust.runtime.execution.tiles import track_progress
from seqclust.runtime.log import suppress_logging

ModelFitter = Callable[[LabeledDataset, ClassifierConfig, int | None], ClassifierModel]

_MAX_CELLS_FOR_PARALLEL_FOLDS = 1 << 21  # a larger table uses all threads within each fold


def assign_folds(labeled: LabeledDataset, fold_count: int, seed: int) -> np.ndarray:
    """Return each item's fold, stratified by class and independent of the input order, or -1 if it has no label."""
    items = labeled.items
    order = compute_content_order(items.unique_indices * len(labeled.classes) + labeled.codes.clip(0), items.ids)
    order = np.random.default_rng(seed).permutation(order[labeled.codes[order] >= 0])
    item_folds = np.full(len(items), -1)
    item_folds[order[np.argsort(labeled.codes[order], kind="stable")]] = np.arange(len(order)) % fold_count
    return item_folds


def _compute_loo_posteriors(
    labeled: LabeledDataset, config: ClassifierConfig, fit_model: ModelFitter, threads: int | None
) -> np.ndarray | None:
    """Return the leave-one-out posteriors from a single fit, or None if the method needs one fit for each item."""
    items, codes = labeled.items, labeled.codes[labeled.rows]
    if isinstance(items, DissimilarityMatrix):
        return neighbors.compute_matrix_posteriors(items, labeled.rows, labeled.codes, config.neighbors, threads, codes)
    if config.method == "knn" and not config.standardize and config.metric != "mahalanobis":
        parameters, training_items = fit_model(labeled, config, threads).parameters, labeled.select_training_items()
        if isinstance(items, Table):
            return neighbors.compute_knn_posteriors(parameters, training_items, threads, codes)
        return neighbors.compute_alignment_posteriors(parameters, training_items, threads, codes)
    if config.method == "lda" and config.shrinkage is None and config.kmer is None:
        examples = labeled.build_training_set(labeled.select_training_items(), config.priors, config.seed, threads)
        return compute_lda_loo_posteriors(examples, None if config.priors is None else examples.priors)
    return None


def _predict_folds(
    labeled: LabeledDataset, config: ClassifierConfig, fit_model: ModelFitter, fold_count: int, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Fit one model for each fold, and return the held-out label and confidence of each labelled item."""
    items, item_folds = labeled.items, assign_folds(labeled, fold_count, config.seed)
    priors = None if config.priors is None else labeled.resolve_priors(config.priors)
    cell_count = items.values.size if isinstance(items, Table) else _MAX_CELLS_FOR_PARALLEL_FOLDS
    outer_threads, inner_threads = (threads, 1) if cell_count < _MAX_CELLS_FOR_PARALLEL_FOLDS else (1, threads)
    predicted, confidence = np.full(len(items), "", object), np.zeros(len(items))

    def predict_fold(fold: int) -> None:
        training, held_out = labeled.exclude_items(item_folds == fold), np.flatnonzero(item_folds == fold)
        if isinstance(items, DissimilarityMatrix):
            codes, confidence[held_out] = select_best_classes(
                neighbors.compute_matrix_posteriors(items, held_out, training.codes, config.neighbors, inner_threads)
            )
        else:
            fold_priors = None if priors is None else priors[np.isin(labeled.classes, training.classes)]
            with suppress_logging() if fold else nullcontext(), prefix_errors("with a fold held out"):
                predictor = create_predictor(fit_model(training, replace(config, priors=fold_priors), inner_threads))
                codes, confidence[held_out], _ = predictor.predict_codes(labeled.take(held_out), inner_threads)
        predicted[held_out] = decode_classes(training.classes, codes)
        advance(1)

    if config.method in ("rbf", "perceptron"):  # SciPy loads its own BLAS, which only this thread may limit
        import_module("scipy.optimize")
    with track_progress("cross-validating", fold_count) as advance, limit_blas_threads(inner_threads):
        map_restarts(predict_fold, fold_count, 8 * cell_count, outer_threads)
    return predicted[labeled.rows], confidence[labeled.rows]


def predict_held_out(
    labeled: LabeledDataset, config: ClassifierConfig, fit_model: ModelFitter, fold_count: int, threads: int | None
) -> CrossValidation:
    """Cross-validate `fit_model` in `fold_count` folds. A dissimilarity matrix is always classified by knn."""
    rows, classes = labeled.rows, labeled.classes
    posteriors = _compute_loo_posteriors(labeled, config, fit_model, threads) if fold_count == len(rows) else None
    if posteriors is None:
        predicted, confidence = _predict_folds(labeled, config, fit_model, fold_count, threads)
    else:
        codes, confidence = select_best_classes(posteriors)
        predicted = decode_classes(classes, codes).astype(object)
    ids = take_ids(labeled.items.ids, rows)
    return CrossValidation(ids, classes[labeled.codes[rows]], predicted, confidence, fold_count)
