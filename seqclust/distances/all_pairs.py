"""Scores and dissimilarities of all pairs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from seqclust.align.aligners import find_hits, select_aligner
from seqclust.align.identity.definition import IDENTITY_VERSION
from seqclust.align.jobs import AlignmentJob, Hits, Result, create_all_pairs_job
from seqclust.align.scoring.scheme import Scoring
from seqclust.align.scoring.statistics import get_gumbel_parameters
from seqclust.distances.extension import PreviousMatrix, compute_content_hashes, create_extension_jobs
from seqclust.distances.measures import Measure, MeasuredPairs
from seqclust.errors import reject_options
from seqclust.model.alphabet import PROTEIN
from seqclust.model.choices import MAX_MATRIX_GB
from seqclust.model.config.distances import DistanceConfig
from seqclust.model.ids.rules import select_unique_items, take_ids
from seqclust.model.matrices.dense_builder import NO_MATRIX_ADVICE, UNRELATED_VALUES, DenseBuilder
from seqclust.model.matrices.dissimilarity import DissimilarityMatrix, count_pairs
from seqclust.model.matrices.provenance import Origin
from seqclust.model.matrices.sparse import BYTES_PER_PAIR, Edges, SparseDissimilarityMatrix
from seqclust.model.sequences import SequenceSet
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.log import logger
from seqclust.runtime.resources import fits_in_memory, require_memory

_MAX_SPARSE_DENSITY = 1 / 8
_PEAK_BYTES_PER_PAIR = BYTES_PER_PAIR + 20  # includes the source tiles, or the rows of a linkage
_MIN_SAMPLE_SIZE = 300
_SAMPLE_FRACTION = 1 / 200


class AllPairs:
    """The dissimilarities of all pairs of `sequences`, computed on demand."""

    def __init__(
        self,
        sequences: SequenceSet,
        scoring: Scoring,
        config: DistanceConfig,
        context: ExecutionContext,
        previous_matrix: DissimilarityMatrix | None = None,
    ) -> None:
        measure, normalize, sparse = config.measure, config.normalize, config.sparse
        aligner, sensitivity = config.alignment.aligner, config.alignment.sensitivity
        # The representation depends on this limit and never on available memory, so that results are reproducible.
        self._max_matrix_bytes = 1e9 * (config.max_matrix_gb or MAX_MATRIX_GB)
        self._previous = previous = None if previous_matrix is None else PreviousMatrix(previous_matrix)
        if previous is not None:
            measure, aligner = (
                previous.resolve_setting("measure", measure),
                previous.resolve_setting("aligner", aligner),
            )
            normalize = normalize if measure == "identity" else previous.resolve_setting("normalize", normalize)
            sensitivity = sensitivity if aligner == "exact" else previous.resolve_setting("sensitivity", sensitivity)
        measure, alignment = measure or "score", replace(config.alignment, aligner=aligner, sensitivity=sensitivity)
        if measure == "identity":
            reject_options("to the identity measure", normalize=normalize)
        normalize = normalize or ("geometric" if sequences.alphabet is PROTEIN else "shorter")
        self.sequences, self.sparse, self.fill_value = sequences, sparse, UNRELATED_VALUES[measure]
        self.unique_indices = sequences.compute_unique_indices(either_strand=scoring.both_strands)
        self.unique_items = select_unique_items(self.unique_indices, sequences.ids)
        self.job = create_all_pairs_job(sequences, self.unique_items, scoring, context)
        self._aligner_options = select_aligner(self.job, alignment.aligner, sensitivity), sensitivity
        self._measure_options = measure, normalize
        self._statistics = get_gumbel_parameters(scoring, context.threads)
        self._dense_bytes = DenseBuilder.estimate_bytes(len(sequences))
        self._only_related = self._aligner_options[0] == "blast" or bool(
            sparse or (previous and previous.resolve_only_related(sparse))
        )
        if sparse is None and self._dense_bytes > self._max_matrix_bytes and not self._only_related:
            self._only_related = self._sparse_bytes <= self._max_matrix_bytes
        self.measure = self._create_measure(self.job)

    def _create_measure(self, job: AlignmentJob) -> Measure:
        return Measure(*self._measure_options, job.aligner, self._statistics, self._only_related)

    def align_tiles(self, job: AlignmentJob, reduce_hits: Callable[[Hits], Result]) -> Iterator[Result]:
        """Yield the reduced hits of `job`, which must be ``self.job`` or a subset of it."""
        return find_hits(job, self.measure, *self._aligner_options, reduce_hits)

    def _measure_subset(self, unique_indices: np.ndarray) -> Iterator[MeasuredPairs]:
        """Yield the measured pairs among the sorted `unique_indices`, identified by their positions in that array."""
        job = create_all_pairs_job(
            self.sequences, self.unique_items[unique_indices], self.job.aligner.scoring, self.job.context
        )
        measure = self._create_measure(job)
        return find_hits(job, measure, *self._aligner_options, measure.measure_hits)

    @cached_property
    def _sparse_bytes(self) -> float:
        """The peak size of a sparse matrix in bytes, estimated from a seeded sample of sequences."""
        unique_count = len(self.unique_items)
        sample_indices = np.random.default_rng(0).permutation(unique_count)[
            : max(_MIN_SAMPLE_SIZE, int(unique_count * _SAMPLE_FRACTION))
        ]
        related_fraction = sum(tile.related.sum() for tile in self._measure_subset(np.sort(sample_indices))) / max(
            count_pairs(len(sample_indices)), 1
        )
        logger.info(
            "%.3g%% of the pairs of a sample of %s sequences are related",
            100 * related_fraction,
            f"{len(sample_indices):,}",
        )
        return _PEAK_BYTES_PER_PAIR * float(related_fraction) * count_pairs(unique_count)

    @property
    def exceeds_matrix_limit(self) -> bool:
        """Whether both the dense and the sparse matrix would exceed `max_matrix_gb`."""
        if self.sparse is not None or self._previous is not None or self._dense_bytes <= self._max_matrix_bytes:
            return False
        if self._only_related and self._sparse_bytes <= self._max_matrix_bytes:
            return False
        logger.info("no matrix is stored: it would take %.1f GB", self._min_matrix_bytes / 1e9)
        return True

    @property
    def _min_matrix_bytes(self) -> float:
        return min(self._dense_bytes, self._sparse_bytes) if self._only_related else self._dense_bytes

    @cached_property
    def origin(self) -> Origin:
        exact_aligner, (aligner, sensitivity) = self.job.aligner, self._aligner_options
        settings = (
            exact_aligner.scoring.digest,
            self.measure.normalize,
            aligner,
            sensitivity or "default",
            self._only_related,
        )
        return Origin(compute_content_hashes(exact_aligner), *settings, IDENTITY_VERSION)

    def compute_submatrix(self, items: np.ndarray) -> DissimilarityMatrix:
        """Compute the matrix of the sequences at `items`. It is sparse so that duplicate sequences use no memory."""
        unique_indices, ids = self.unique_indices[items], take_ids(self.sequences.ids, items)
        subset_indices = np.unique(unique_indices)
        require_memory(
            _PEAK_BYTES_PER_PAIR * count_pairs(len(subset_indices)), f"a sample of {len(subset_indices):,} sequences"
        )
        edge_batches = [_to_edges(tile) for tile in self._measure_subset(subset_indices)]
        matrix = SparseDissimilarityMatrix.from_edges(
            edge_batches, ids, measure=self.measure.name, unique_indices=unique_indices
        )
        matrix.origin = replace(origin := self.origin, contents=origin.contents[subset_indices])
        return matrix

    def compute_matrix(self) -> DissimilarityMatrix:
        """Compute the full matrix, reusing the values of the previous matrix if there is one."""
        origin, jobs, reused_tiles = self.origin, [self.job], iter(list[MeasuredPairs]())
        if self._previous is not None:
            unique_indices = self._previous.map_unique_indices(origin)
            is_reused = self._previous.select_reusable(unique_indices, self.measure)
            jobs = create_extension_jobs(self.job, np.flatnonzero(is_reused))
            reused_tiles = (
                MeasuredPairs(*(column[is_reused[tile.first] & is_reused[tile.second]] for column in tile))
                for tile in self._previous.iter_tiles(unique_indices, self._only_related)
            )
        matrix = self._assemble_matrix(
            chain(reused_tiles, (tile for job in jobs for tile in self.align_tiles(job, self.measure.measure_hits)))
        )
        matrix.origin = origin
        return matrix

    def _assemble_matrix(self, tiles: Iterator[MeasuredPairs]) -> DissimilarityMatrix:
        """Build a sparse matrix if only related pairs are measured and their density is low, and otherwise a dense one.

        For a large matrix, the representation is selected in advance from a sample.
        """
        dense_builder, sparse = DenseBuilder(self.sequences.ids, self.unique_indices, self.measure.name), self.sparse
        if not self._only_related or sparse is False:
            sparse = False
            dense_builder.require_matrix_memory(len(self.sequences))
        elif (is_large := 2 * self._dense_bytes > self._max_matrix_bytes) or not fits_in_memory(2 * self._dense_bytes):
            byte_count = self._sparse_bytes if sparse else self._min_matrix_bytes
            require_memory(byte_count, f"a matrix of these {len(self.sequences):,} sequences", NO_MATRIX_ADVICE)
            sparse = sparse or (
                byte_count < self._dense_bytes if is_large else None
            )  # low memory only causes an early error
        edge_batches: list[Edges] = []
        edge_count = 0
        max_sparse_edges = (
            np.inf if sparse else -1 if sparse is False else _MAX_SPARSE_DENSITY * count_pairs(len(self.sequences))
        )
        while edge_count <= max_sparse_edges:
            if (tile := next(tiles, None)) is None:
                logger.info(
                    "the matrix is sparse: it stores %s related pairs, and all other pairs have dissimilarity %.2g",
                    f"{edge_count:,}",
                    self.fill_value,
                )
                return SparseDissimilarityMatrix.from_edges(
                    edge_batches,
                    dense_builder.ids,
                    measure=dense_builder.measure,
                    unique_indices=self.unique_indices,
                    threads=self.job.threads,
                )
            edge_batches.append(_to_edges(tile))
            edge_count += len(tile.values)
        while edge_batches:
            dense_builder.add_pairs(*(edges := edge_batches.pop()), np.ones(len(edges.values), bool))
        for tile in tiles:
            dense_builder.add_pairs(*tile)
        return dense_builder.build_matrix()


def _to_edges(tile: MeasuredPairs) -> Edges:
    return Edges(*tile[:3])
