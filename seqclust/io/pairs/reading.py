"""Stream the rows of a pair list into a sparse matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Literal

import numpy as np

from seqclust.errors import DataError
from seqclust.io.matrices.similarities import infer_similarity_scale
from seqclust.io.pairs.merging import open_partitions
from seqclust.io.tables.layout import Layout, iter_cell_chunks
from seqclust.io.tables.numbers import parse_numbers
from seqclust.model.ids.rules import compute_sorted_indices
from seqclust.model.matrices.dissimilarity import count_pairs
from seqclust.model.matrices.sparse import Edges, SparseDissimilarityMatrix
from seqclust.runtime.log import format_count, logger

MAX_EVALUE = 1e-3  # the default of DIAMOND and MMseqs2; BLAST's default of 10 reports chance hits
_ROWS_PER_CHUNK = 1 << 18
_MEASURES = {"mash": "mash", "ani": "ani", "identity": "identity", "bit-score": "score"}
_MAX_SELF_EVALUE = 1e-2
_MAX_VALUE = 1e30  # twice this is finite in float32


@dataclass(frozen=True)
class PairColumns:
    """Where a pair list has its data, as indices from 0, and the `meaning` of its values.

    `identity` and `evalue` apply to bit scores. With `requires_shared_ids`, an id must occur in both id columns.
    With `may_be_similarity`, dissimilarities in the usual range of identities are rejected as ambiguous.
    """

    meaning: Literal["dissimilarity", "similarity", "mash", "ani", "identity", "bit-score"]
    first_row: int = 0
    first: int = 0
    second: int = 1
    value: int = 2
    identity: int | None = None
    evalue: int | None = None
    requires_shared_ids: bool = False
    may_be_similarity: bool = False


def read_pair_list(layout: Layout, columns: PairColumns) -> SparseDissimilarityMatrix:
    """Read the pairs that `columns` describes. The items are in the order of their sorted ids."""
    is_similarity = columns.meaning not in ("dissimilarity", "mash")
    index_by_id: dict[str, int] = {}
    item_values = np.zeros((4, 0))
    min_value, max_value, has_self_pairs = np.inf, 0.0, False
    with open_partitions() as partitions:
        for first, second, values, self_estimates in _iter_pairs(layout, columns, index_by_id):
            if item_values.shape[1] < len(index_by_id):
                item_values = np.pad(item_values, ((0, 0), (0, 2 * len(index_by_id) - item_values.shape[1])))
            self_values, estimates, is_first, is_second = item_values
            is_first[first], is_second[second], is_self = 1, 1, first == second
            np.maximum.at(self_values, first[is_self], values[is_self])
            if self_estimates is not None:
                np.maximum.at(estimates, first, self_estimates)
                np.maximum.at(estimates, second, self_estimates)
            min_value, max_value = values.min(initial=min_value), values.max(initial=max_value)
            has_self_pairs |= bool(is_self.any())
            is_stored = ~is_self
            if columns.meaning in _MEASURES:
                is_stored &= values > 0 if is_similarity else values < 1
            partitions.append_pairs(first[is_stored], second[is_stored], values[is_stored])
        if not index_by_id:
            raise DataError("the list has no pairs")
        self_values, estimates, is_first, is_second = item_values[:, : len(index_by_id)]
        if columns.requires_shared_ids and not (is_first * is_second).any():
            raise DataError(
                "no id occurs in both of the first two columns: pass --input-format pairs for a list of pairs, "
                "--input-format long for samples and features, or --input-format table"
            )
        if has_self_pairs and self_values.max() < _MAX_SELF_EVALUE and (is_similarity or self_values.any()):
            raise DataError(
                f"the values of items with themselves are at most {self_values.max():g}, so these are not similarities"
                + ("" if not self_values.any() else " or dissimilarities: list bit scores instead of E-values")
            )
        if columns.may_be_similarity and not is_similarity and min_value > (0.5 if max_value <= 1 else 20):
            raise DataError(
                f"the values range from {min_value:g} to {max_value:g}, and could be identities or scores: pass "
                "--similarity, or --input-format pairs if they are dissimilarities"
            )
        if not is_similarity and self_values.any():
            raise DataError(
                f"the value of {list(index_by_id)[self_values.argmax()]} with itself is {self_values.max():g}, not 0: "
                "if these are similarities, use --similarity"
            )
        unique_indices = compute_sorted_indices(list(index_by_id))
        norms = np.ones(len(index_by_id))
        if is_similarity:
            norms[unique_indices] = np.sqrt(_complete_self_values(columns, self_values, estimates, max_value))
        is_bounded = columns.meaning != "dissimilarity" or max_value < 1
        fill_value = 1.0 if is_bounded else 2 * float(max_value)

        def convert_values(edges: Edges) -> Edges:
            if not is_similarity:
                return edges
            return edges._replace(values=(1 - edges.values / (norms[edges.high] * norms[edges.low])).clip(0, 1))

        partitions.merge_pairs(unique_indices, np.maximum if is_similarity else np.minimum, convert_values)
        matrix = SparseDissimilarityMatrix.from_edges(
            partitions,
            sorted(index_by_id),
            measure=_MEASURES.get(columns.meaning),
            unique_indices=np.arange(len(index_by_id)),
            fill_value=fill_value,
        )
    logger.info("read the %s values of %s", columns.meaning, format_count(matrix.related_count, "pair"))
    if absent_count := count_pairs(len(matrix)) - matrix.related_count:
        log = logger.info if is_bounded else logger.warning
        log("unrelated, at the dissimilarity %g: %s", fill_value, format_count(absent_count, "other pair"))
    return matrix


def _complete_self_values(
    columns: PairColumns, self_values: np.ndarray, estimates: np.ndarray, max_value: float
) -> np.ndarray:
    """Return each item's similarity to itself, also where `self_values` is 0 because the list omits it."""
    if columns.meaning in ("ani", "identity"):
        return np.full(len(self_values), 100.0)
    if self_values.all():
        return self_values
    if columns.meaning == "bit-score":
        item_count = format_count(int((self_values == 0).sum()), "sequence")
        logger.warning("estimating the self-score of %s without a self-hit as bit score / identity", item_count)
        return np.where(self_values > 0, self_values, np.maximum(estimates, 1))
    return np.where(self_values > 0, self_values, infer_similarity_scale(max_value))


def _iter_pairs(
    layout: Layout, columns: PairColumns, index_by_id: dict[str, int]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]]:
    """Yield chunks of first indices, second indices, values and estimated self-scores, and extend `index_by_id`."""
    id_columns = [columns.first, columns.second]
    number_columns = [index for index in (columns.value, columns.identity, columns.evalue) if index is not None]
    for frame in iter_cell_chunks(layout, columns.first_row, id_columns, _ROWS_PER_CHUNK, id_columns + number_columns):
        if (lacks_value := frame[columns.value].isna().to_numpy()).any():
            is_comment = np.zeros(len(frame), bool)
            is_comment[lacks_value] = [cell.startswith("#") for cell in frame[columns.first].to_numpy()[lacks_value]]
            frame = frame[~is_comment]
        numbers = {}
        for index in number_columns:
            numbers[index] = parse_numbers(cells := frame[index].to_numpy(), layout.decimal_mark)
            is_invalid = ~(abs(numbers[index]) < _MAX_VALUE) | (numbers[index] < 0)
            if is_invalid.any():
                cell = cells[row := is_invalid.argmax()]
                problem = "the value is missing" if cell != cell else f"{str(cell)!r} is not a number from 0 to 1e30"
                raise DataError(f"row {frame.index[row]}, column {index + 1}: {problem}; correct or delete the row")
        first, second = (_encode_ids(layout, frame[index].to_numpy(), index_by_id) for index in id_columns)
        if "" in index_by_id:
            row = ((first == index_by_id[""]) | (second == index_by_id[""])).argmax()
            raise DataError(f"row {frame.index[row]}: an id is missing")
        values, estimates = numbers[columns.value], None
        if columns.meaning == "bit-score":
            identities = np.ones(1) if columns.identity is None else numbers[columns.identity]
            estimates = values / np.where(identities > 1, identities / 100, identities).clip(0.1, 1)
        if columns.evalue is not None:
            values = values * ((numbers[columns.evalue] <= MAX_EVALUE) | (first == second))
        yield first, second, values, estimates


def _encode_ids(layout: Layout, cells: np.ndarray, index_by_id: dict[str, int]) -> np.ndarray:
    """Return the index of each of `cells` in `index_by_id`, to which new ids are added."""
    import pandas as pd

    codes, unique_cells = pd.factorize(cells)
    ids = layout.clean_cells(unique_cells.tolist())
    indices = np.fromiter(map(index_by_id.get, ids, repeat(-1)), np.int32, len(ids))
    for code in np.flatnonzero(indices < 0).tolist():
        indices[code] = index_by_id.setdefault(ids[code], len(index_by_id))
    return indices[codes]
