"""Reuse of the values of a saved matrix, so that only pairs with a new sequence are aligned."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from seqclust.align.exact.aligner import ExactAligner
from seqclust.align.identity.definition import IDENTITY_VERSION
from seqclust.align.jobs import AlignmentJob
from seqclust.distances.measures import Measure, MeasuredPairs
from seqclust.errors import DataError, UsageError
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.matrices.provenance import Origin
from seqclust.model.matrices.sparse import SparseDissimilarityMatrix
from seqclust.runtime.log import format_names, logger


def compute_content_hashes(aligner: ExactAligner) -> np.ndarray:
    """Return a 64-bit hash of each sequence, which is strand-independent if both strands are aligned."""
    residues, starts = aligner.packed.residues.data, aligner.packed.starts.tolist()
    hashes = (
        min(hashlib.blake2b(residues[starts[index] : starts[index + 1]], digest_size=8).digest() for index in strands)
        for strands in aligner.get_aligned_strands(np.arange(len(aligner.lengths))).tolist()
    )
    return np.frombuffer(b"".join(hashes), "<u8")


class PreviousMatrix:
    """The matrix that is being extended."""

    def __init__(self, matrix: DissimilarityMatrix) -> None:
        self.matrix = matrix
        if self.matrix.origin is None:
            raise DataError("only a matrix of aligned sequences, saved as .npz, can be extended")
        self.origin: Origin = self.matrix.origin

    def resolve_setting(self, name: str, requested: str | None) -> Any:
        """Return the stored value of the setting `name`. Raise `UsageError` if `requested` conflicts with it."""
        stored = self.matrix.measure if name == "measure" else getattr(self.origin, name)
        if requested not in (None, "auto", stored):
            raise UsageError(f"the matrix to extend was computed with {name} {stored}, not {requested}")
        return stored

    def resolve_only_related(self, sparse: bool | None) -> bool:
        """Return whether the matrix holds only related pairs. Raise `UsageError` if `sparse` conflicts with that."""
        if sparse is False and self.origin.only_related and self.origin.aligner == "exact":
            raise UsageError("the matrix to extend is sparse, so it lacks the unrelated pairs that a dense one needs")
        return self.origin.only_related

    def map_unique_indices(self, origin: Origin) -> np.ndarray:
        """Return the index in `origin` of each distinct saved sequence. The result is in increasing order."""
        if origin.scoring != self.origin.scoring:
            raise UsageError(
                "the matrix to extend was computed with different scoring: use the same options, or recompute it"
                " if seqclust 0.1.0 computed it with non-default scores or gap costs"
            )
        if not (is_present := np.isin(self.origin.contents, origin.contents)).all():
            missing_names = format_names(
                [self.matrix.ids[item] for item in self.matrix.unique_items.items[~is_present]]
            )
            raise DataError(
                f"the input must include every sequence of the matrix to extend; missing or changed: {missing_names}"
            )
        order = np.argsort(origin.contents)
        return order[np.searchsorted(origin.contents[order], self.origin.contents)].astype(np.int32)

    def select_reusable(self, unique_indices: np.ndarray, measure: Measure) -> np.ndarray:
        """Select the sequences among which the saved values and `related` flags still hold.

        Parameters
        ----------
        unique_indices : numpy.ndarray
            The result of `map_unique_indices`.
        measure : Measure
            The measure of the extended matrix.

        Returns
        -------
        numpy.ndarray
            A boolean for each distinct sequence of the extended matrix. The others must be aligned.
        """
        is_reusable = np.bincount(unique_indices, minlength=len(measure.aligner.lengths)) > 0
        if self.origin.identity_version != IDENTITY_VERSION:
            is_reusable &= ~measure.depends_on_identity()
            if stale_count := len(unique_indices) - int(is_reusable.sum()):
                logger.info(
                    "the matrix to extend has identity version %d, not %d: realigning %s of its sequences",
                    *(self.origin.identity_version, IDENTITY_VERSION, f"{stale_count:,}"),
                )
        return is_reusable

    def iter_tiles(self, unique_indices: np.ndarray, only_related: bool) -> Iterator[MeasuredPairs]:
        """Yield the saved pairs, renumbered by `unique_indices`."""
        matrix = self.matrix
        if isinstance(matrix, SparseDissimilarityMatrix):
            for high, low, values in map(matrix.get_edges, matrix.iter_blocks()):
                yield MeasuredPairs(unique_indices[high], unique_indices[low], values, np.ones(len(values), bool))
            return
        assert matrix.related is not None
        item_count, items = len(matrix), np.sort(matrix.unique_items.items)
        new_indices = unique_indices[matrix.unique_indices[items]]
        for index, item in enumerate(items[:-1].tolist()):
            pair_indices = count_pairs(item_count) - count_pairs(item_count - item) - item - 1 + items[index + 1 :]
            row_index, column_indices = new_indices[index], new_indices[index + 1 :]
            related = matrix.related[pair_indices >> 3] >> (pair_indices & 7) & 1 == 1
            row = MeasuredPairs(
                np.maximum(row_index, column_indices),
                np.minimum(row_index, column_indices),
                matrix.condensed[pair_indices],
                related,
            )
            yield MeasuredPairs(*(column[related] for column in row)) if only_related else row


def create_extension_jobs(job: AlignmentJob, previous_indices: np.ndarray) -> list[AlignmentJob]:
    """Return two jobs: the pairs whose higher index is new, and those in which only the lower index is new."""
    is_new = np.bincount(previous_indices, minlength=len(job.limits)) == 0
    logger.info("extending the matrix by %s new distinct sequences", f"{is_new.sum():,}")
    return [job.select_pairs(is_new), job.select_pairs(~is_new, is_new)]
