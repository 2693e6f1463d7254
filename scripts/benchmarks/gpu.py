"""Exact alignment on a GPU"""

import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import seqclust as sc
from benchmarks.datasets import UNIPROT
from benchmarks.harness import MissingDependencyError, Row, measure_min_time
from seqclust.align.cuda.driver import STREAMS_PER_DEVICE, list_devices
from seqclust.align.cuda.scorer import TileScorer
from seqclust.align.cuda.tiling import generate_tiles
from seqclust.errors import DeviceError
from seqclust.model.config.distances import DistanceConfig
from seqclust.pipeline.analysis import Analysis
from seqclust.runtime.execution.context import ExecutionContext
from seqclust.runtime.execution.tiles import run_tiles
from seqclust.runtime.resources import resolve_thread_count


def _get_device_name() -> str:
    if not UNIPROT.exists():
        raise MissingDependencyError("mmseqs2-examples is not installed")
    try:
        return ", ".join(device.name for device in list_devices())
    except DeviceError as error:
        raise MissingDependencyError(error) from None


def measure_throughput(directory: Path) -> Iterator[Row]:
    """The GPU stage alone, with its packing, transfers and verification. Padding does not count as cells."""
    name, config = _get_device_name(), DistanceConfig.parse({"aligner": "exact", "sparse": True})
    pairs = Analysis(sc.read_sequences(UNIPROT), config, ExecutionContext()).all_pairs
    scorer = TileScorer(pairs.job.aligner, pairs.measure.compute_thresholds())
    tiles, stream_count = [tile for tile, _ in generate_tiles(pairs.job)], STREAMS_PER_DEVICE * len(list_devices())
    rate = pairs.job.cells / measure_min_time(lambda: deque(run_tiles(scorer, tiles, stream_count), 0)) / 1e12
    yield Row(f"uniprot20k, scores of all pairs, {name}", f"{rate:.2f} TCUPS", "", "", "6 TCUPS", rate >= 6)


def _time_matrix_command(device: str, output_path: Path) -> float:
    options = ["--aligner", "exact", "--sparse", "--device", device, "-o", output_path]
    start_time = time.perf_counter()
    subprocess.run([sys.executable, "-m", "seqclust", "matrix", UNIPROT, *options], check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_command(directory: Path) -> Iterator[Row]:
    name, paths = _get_device_name(), (directory / "cuda.npz", directory / "cpu.npz")
    cuda_seconds = min(_time_matrix_command("cuda", paths[0]) for _ in range(2))  # the first run may compile
    cpu_seconds = _time_matrix_command("cpu", paths[1])
    actual, expected = map(np.load, paths)
    is_identical = actual.files == expected.files and all(np.array_equal(actual[key], expected[key]) for key in actual)
    yield Row(
        f"uniprot20k, exact `matrix --sparse`, {name}",
        f"{cuda_seconds:.3g} s",
        f"{resolve_thread_count(None)} CPU threads {cpu_seconds:.3g} s",
        f"{cpu_seconds / cuda_seconds:.1f}x, {'identical' if is_identical else 'different'}",
        "15 s, identical",
        is_identical and cuda_seconds <= 15,
    )


GROUPS = (measure_throughput, measure_command)
