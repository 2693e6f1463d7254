"""Cluster stability under subsampling and added noise variables (Hennig 2007, Comput. Stat. Data Anal. 52:258)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seqclust.evaluation.perturbation import Items, add_noise, compute_jaccard_recovery, draw_subsample
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.tiles import run_tiles, track_progress


@dataclass(frozen=True, eq=False)
class Stability:
    """For each cluster, its mean Jaccard similarity to the most similar cluster of perturbed data, from 0 to 1.

    Attributes
    ----------
    resampled : numpy.ndarray
        The similarities after subsampling four fifths of the distinct items.
    noisy : numpy.ndarray
        The similarities after adding noise variables. They are NaN for clustering by identity.
    """

    resampled: np.ndarray
    noisy: np.ndarray


def measure_stability(
    data: Items,
    labels: np.ndarray,
    cluster_count: int,
    recluster: Callable[[Items], np.ndarray],
    *,
    metric: str,
    rounds: int,
    noise: float,
    seed: int,
    worker_count: int,
) -> Stability:
    """Compare `labels` with those that `recluster` returns for `rounds` subsamples and `rounds` noisy copies."""

    def run_round(task: tuple[int, np.random.Generator]) -> np.ndarray:
        round_index, generator = task
        if round_index < rounds:
            items, sample = draw_subsample(data, generator)
            return compute_jaccard_recovery(labels[items], recluster(sample), cluster_count)
        if isinstance(data, SequenceSet):
            return np.full(cluster_count, np.nan)
        return compute_jaccard_recovery(labels, recluster(add_noise(data, noise, metric, generator)), cluster_count)

    similarities = np.empty((2 * rounds, cluster_count))
    tasks = enumerate(np.random.default_rng(seed).spawn(2 * rounds))
    with track_progress("reclustering", 2 * rounds) as advance:
        for (round_index, _), result in run_tiles(run_round, tasks, worker_count):
            similarities[round_index] = result
            advance(1)
    return Stability(*np.ma.masked_invalid(similarities.reshape(2, rounds, -1)).mean(axis=1).filled(np.nan))
