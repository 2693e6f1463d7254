"""A genetic algorithm for k-medoids.

An individual is a set of medoids that no single swap improves. Recombining such local optima, which restarts would
discard, reaches optima that require several medoids to change at once.
"""

import numpy as np
from numpy.typing import ArrayLike

from seqclust.clustering.medoids.kmedoids import MedoidSearch
from seqclust.errors import UsageError
from seqclust.model.clustering import Clustering, validate_k
from seqclust.model.config.docstrings import document_options
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, as_matrix
from seqclust.runtime.execution.tiles import map_tiles, track_progress
from seqclust.runtime.resources import require_memory

_MAX_STALLED_GENERATIONS = 6  # consecutive generations without a lower loss
_MUTATION_RATE = 0.05

Individual = tuple[float, tuple[int, ...]]  # the loss, and the unique indices of the medoids


@document_options
def genetic_medoids(
    dissimilarities: DissimilarityMatrix | ArrayLike,
    k: int,
    *,
    population: int = 12,
    generations: int = 50,
    seed: int = 0,
    threads: int | None = None,
) -> Clustering:
    """Find `k` medoids by a genetic algorithm whose offspring are refined by FasterPAM.

    Parameters
    ----------
    dissimilarities : DissimilarityMatrix or array_like
        The matrix, or its square or condensed values.
    k : int
        The number of clusters.
    population : int
        The number of medoid sets in each generation.
    generations : int
        The maximum number of generations. The search stops after six without a lower loss.
    {options}

    Returns
    -------
    Clustering
        The clusters. ``representatives`` are the medoids, and ``loss`` is the total dissimilarity to them.

    Raises
    ------
    DataError
        If `dissimilarities` is not a valid matrix, or `k` exceeds the number of distinct items.
    UsageError
        If `population` is below 2, or `generations` is negative.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.genetic_medoids([1, 2, 9, 1, 8, 7], 2).loss
    2.0
    """
    matrix = as_matrix(dissimilarities)
    validate_k(k, len(matrix.unique_items.items))
    if population < 2 or generations < 0:
        raise UsageError(
            f"population must be at least 2 and generations at least 0, not {population} and {generations}"
        )
    return evolve_medoids(MedoidSearch(matrix, threads), int(k), seed, population, generations)


def evolve_medoids(search: MedoidSearch, k: int, seed: int, population: int = 12, generations: int = 50) -> Clustering:
    if k in (1, len(search.unique_matrix)):
        return search.find_best_clustering(k, 1, seed)
    require_memory(16 * k * len(search.unique_matrix), f"a genetic search with k = {k:,}", "use a smaller k")
    parent_generator = np.random.default_rng(seed)
    individuals: list[Individual] = []

    def create_offspring(generator: np.random.Generator) -> Individual:
        if individuals:
            medoids = _mutate_medoids(
                search, _recombine_parents(search, *_select_parents(individuals, generator), generator), k, generator
            )
        else:
            medoids = search.initialize_medoids(k, generator)
        loss, medoids = search.refine_medoids(medoids)
        return loss, tuple(sorted(medoids.tolist()))

    stalled_generations = 0
    with track_progress("genetic search", generations + 1) as advance:
        for _ in range(generations + 1):
            best_loss = individuals[0][0] if individuals else np.inf
            individuals = sorted(
                {*individuals, *map_tiles(create_offspring, parent_generator.spawn(population), search.threads)}
            )[:population]
            stalled_generations = 0 if individuals[0][0] < best_loss else stalled_generations + 1
            advance(1)
            if stalled_generations == _MAX_STALLED_GENERATIONS:
                break
    return search.build_clustering(np.array(individuals[0][1]))


def _select_parents(individuals: list[Individual], generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the winner of a binary tournament and another random individual. `individuals` is sorted by loss."""
    first = int(generator.integers(len(individuals), size=2).min())
    second = (first + 1 + int(generator.integers(max(len(individuals) - 1, 1)))) % len(individuals)
    return np.array(individuals[first][1]), np.array(individuals[second][1])


def _recombine_parents(
    search: MedoidSearch, first_parent: np.ndarray, second_parent: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Combine the medoids of `first_parent` near a random item with those of `second_parent` elsewhere.

    This spatial crossover keeps neighbouring medoids together, since their contributions to the loss are
    interdependent.
    """
    pivot_distances = search.unique_matrix.get_rows([generator.integers(len(search.unique_matrix))])[0]
    crossover_point = int(generator.integers(1, len(first_parent)))
    first_parent, second_parent = (
        parent[np.argsort(pivot_distances[parent], kind="stable")] for parent in (first_parent, second_parent)
    )
    return np.union1d(first_parent[:crossover_point], second_parent[crossover_point:])


def _mutate_medoids(search: MedoidSearch, medoids: np.ndarray, k: int, generator: np.random.Generator) -> np.ndarray:
    """Remove a few random medoids, and add new ones by k-means++ seeding until there are `k`."""
    drop_count = min(1 + generator.binomial(k, _MUTATION_RATE), len(medoids) - 1)
    return search.initialize_medoids(k, generator, generator.permutation(medoids)[drop_count:].tolist())
