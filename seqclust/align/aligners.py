"""Selection and construction of aligners."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from seqclust.align.jobs import Aligner, AlignmentJob, CpuAligner, HitFilter, Hits, Result
from seqclust.model.alphabet import NUCLEOTIDE, PROTEIN
from seqclust.runtime.log import logger

MAX_EXACT_CELLS = {PROTEIN: 2e12, NUCLEOTIDE: 2e10}
CUDA_CELL_FACTOR = 100  # multiplies the limit of `auto` on device cuda
MIN_SEEDED_LENGTH = {PROTEIN: 30, NUCLEOTIDE: 40}


def select_aligner(
    job: AlignmentJob, aligner: str, sensitivity: str | None, max_exact_cells: float | None = None
) -> str:
    """Resolve `aligner` to ``"exact"`` or ``"blast"``, and validate the devices of a CUDA job.

    ``"auto"`` compares ``job.cells`` with `max_exact_cells` instead of measuring time, so that every machine selects
    the same aligner. If `sensitivity` is set, ``"auto"`` selects ``"blast"``.
    """
    if is_cuda := job.context.device == "cuda":
        from seqclust.align.cuda.aligner import validate_devices

        validate_devices(job.context)
    if aligner != "auto":
        return aligner
    max_exact_cells = (max_exact_cells or MAX_EXACT_CELLS[job.aligner.scoring.alphabet]) * (
        CUDA_CELL_FACTOR if is_cuda else 1
    )
    selected = "exact" if job.cells <= max_exact_cells and sensitivity is None else "blast"
    logger.info("aligner: %s, for %.1e cells (auto is exact up to %.0e)", selected, job.cells, max_exact_cells)
    return selected


def find_hits(
    job: AlignmentJob,
    hit_filter: HitFilter,
    aligner: str,
    sensitivity: str | None,
    reduce_hits: Callable[[Hits], Result],
) -> Iterator[Result]:
    """Yield the hits of `job` tile by tile, each reduced by `reduce_hits` on the worker that computed it."""
    return create_aligner(aligner, job.context.device, sensitivity).find_hits(job, hit_filter, reduce_hits)


def create_aligner(aligner: str, device: str, sensitivity: str | None = None) -> Aligner:
    """Return the ``"exact"`` aligner of `device`, or the ``"blast"`` aligner."""
    if aligner != "exact":
        return SeededAligner(sensitivity or "default", create_aligner("exact", device))
    if device == "cuda":
        from seqclust.align.cuda.aligner import CudaAligner

        return CudaAligner()
    return CpuAligner()


@dataclass(frozen=True)
class SeededAligner:
    """The seed-and-extend CPU aligner. `exact_aligner` handles pairs with a sequence below `MIN_SEEDED_LENGTH`."""

    sensitivity: str
    exact_aligner: Aligner

    def find_hits(
        self, job: AlignmentJob, hit_filter: HitFilter, reduce_hits: Callable[[Hits], Result]
    ) -> Iterator[Result]:
        alphabet = job.aligner.scoring.alphabet
        is_short = job.aligner.lengths < MIN_SEEDED_LENGTH[alphabet]
        if is_short.any():
            yield from self.exact_aligner.find_hits(job.select_pairs(~is_short, is_short), hit_filter, reduce_hits)
            yield from self.exact_aligner.find_hits(job.select_pairs(is_short), hit_filter, reduce_hits)
        seeded_job = job.select_pairs(~is_short, ~is_short)
        if len(seeded_job.queries):
            if alphabet is PROTEIN:
                from seqclust.align.seeded.proteins import find_protein_hits as find_seeded_hits
            else:
                from seqclust.align.seeded.nucleotides import find_nucleotide_hits as find_seeded_hits
            yield from find_seeded_hits(seeded_job, hit_filter, self.sensitivity, reduce_hits)
