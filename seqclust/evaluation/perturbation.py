"""Perturbed data for measuring cluster stability. Identical items remain identical, and are sampled together."""

import numpy as np

from seqclust.evaluation.agreement import ContingencyTable, relabel_noise_as_singletons
from seqclust.model.clustering import NOISE
from seqclust.model.matrices.condensed import compute_pair_index
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.sequences import SequenceSet
from seqclust.model.table import Table
from seqclust.runtime.compiler.jit import as_unsigned, kernel

Items = DissimilarityMatrix | Table | SequenceSet

_SAMPLE_FRACTION = 0.8
_NOISE_VARIABLES = 5  # for a matrix
_DIMENSION_EXPONENTS = {
    "euclidean": 0.5,
    "manhattan": 1.0,
}  # distances scale with the column count to this power


@kernel
def _select_bits(related: np.ndarray, item_count: int, items: np.ndarray, out: np.ndarray) -> None:
    bit_index = 0
    for i in range(len(items)):
        for j in range(i + 1, len(items)):
            source = compute_pair_index(item_count, items[i], items[j])
            out[bit_index >> 3] |= (related[source >> 3] >> (source & 7) & 1) << (bit_index & 7)
            bit_index += 1


@kernel
def _mix_noise(condensed: np.ndarray, signal_fraction: float, noise: np.ndarray, out: np.ndarray) -> None:
    """Write sqrt(`signal_fraction` * d² + e²) to `out`, for each dissimilarity d and distance e in `noise`."""
    item_count = noise.shape[1]
    for i in range(item_count - 1):
        start = compute_pair_index(item_count, i, i + 1)
        original, mixed = condensed[start:], out[start : start + item_count - i - 1]
        for j in range(len(mixed)):
            square = signal_fraction * np.float64(original[j]) ** 2
            for variable in range(_NOISE_VARIABLES):
                square += (noise[variable, i] - noise[variable, as_unsigned(i + 1 + j)]) ** 2
            mixed[j] = np.sqrt(square)


def draw_subsample(data: Items, generator: np.random.Generator) -> tuple[np.ndarray, Items]:
    """Return the indices and data of 80% of the distinct items, drawn without replacement, with their duplicates."""
    unique_count = int(data.unique_indices.max()) + 1
    items = np.flatnonzero((generator.permutation(unique_count) < _SAMPLE_FRACTION * unique_count)[data.unique_indices])
    if isinstance(data, SequenceSet | Table):
        return items, data.take(items)
    related = None
    if data.related is not None:
        related = np.zeros(-(-count_pairs(len(items)) // 8), np.uint8)
        _select_bits(data.related, len(data), items, related)
    ids, condensed = [data.ids[item] for item in items.tolist()], data.select_condensed(items, threads=1)
    return items, DissimilarityMatrix(
        condensed, ids, measure=data.measure, unique_indices=data.unique_indices[items], related=related
    )


def add_noise(
    data: DissimilarityMatrix | Table, noise_fraction: float, metric: str, generator: np.random.Generator
) -> Items:
    """Return `data` with noise variables that make up `noise_fraction` of all variables, at the original scale.

    A table gains permuted copies of its columns. A matrix is treated as Euclidean, and gains normal variables that
    contribute `noise_fraction` of its mean square.
    """
    if isinstance(data, Table):
        column_count, unique_rows = data.shape[1], np.unique(data.unique_indices, return_index=True)[1]
        source_columns = np.resize(
            generator.permutation(column_count), max(1, round(column_count * noise_fraction / (1 - noise_fraction)))
        )
        noise = [
            data.values[generator.permutation(unique_rows)[data.unique_indices], column] for column in source_columns
        ]
        scale = (column_count / (column_count + len(noise))) ** _DIMENSION_EXPONENTS.get(metric, 0.0)
        return Table(np.column_stack([data.values, *noise]) * scale, data.ids)
    condensed, mixed = data.condensed, np.empty_like(data.condensed)
    mean_square = np.einsum("i,i", condensed, condensed, dtype=np.float64) / max(len(condensed), 1)
    standard_deviation = np.float32(
        np.sqrt(noise_fraction * mean_square / (2 * _NOISE_VARIABLES))
    )  # float32 removes the dependence on summation order
    variables = generator.normal(0, standard_deviation, (_NOISE_VARIABLES, len(data.unique_items.items)))
    _mix_noise(condensed, 1 - noise_fraction, variables.take(data.unique_indices, axis=1), mixed)
    return DissimilarityMatrix(
        mixed, data.ids, measure=data.measure, unique_indices=data.unique_indices, related=data.related
    )


def compute_jaccard_recovery(labels: np.ndarray, replicate_labels: np.ndarray, k: int) -> np.ndarray:
    """Return each cluster's maximum Jaccard similarity to a replicate cluster (Hennig 2007), or NaN if it is absent."""
    table = ContingencyTable.from_labels(labels, relabel_noise_as_singletons(replicate_labels))
    jaccard = table.counts / (table.row_sums[table.rows] + table.column_sums[table.columns] - table.counts)
    is_noise = table.columns < (replicate_labels == NOISE).sum()
    similarities = np.full(k + 1, np.nan)
    similarities[np.unique(labels)] = (jaccard * ~is_noise)[table.find_row_argmax(jaccard * ~is_noise)]
    return similarities[:k]
