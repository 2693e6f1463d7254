"""Linkage and k-medoids"""

import sys
from collections.abc import Iterator
from pathlib import Path

import fastcluster
import kmedoids
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import seqclust as sc
from benchmarks.harness import THREADS, Row, make_speed_row, measure_min_time, run_command


def generate_distances(count: int) -> np.ndarray:
    """Return the condensed distances of `count` points in 50 overlapping Gaussian clusters of 10 dimensions."""
    rng = np.random.default_rng(0)
    return pdist(rng.normal(size=(50, 10))[rng.integers(50, size=count)] * 1.5 + rng.normal(size=(count, 10)))


def measure_linkages(directory: Path) -> Iterator[Row]:
    distances64 = generate_distances(20_000)
    distances32 = distances64.astype(np.float32)
    np.save(directory / "float64.npy", distances64)
    np.save(directory / "float32.npy", distances32)
    for method in ("average", "complete", "single"):
        peers = {
            "fastcluster": measure_min_time(lambda method=method: fastcluster.linkage(distances64, method)),
            "SciPy": measure_min_time(lambda method=method: hierarchy.linkage(distances64, method)),
        }
        yield make_speed_row(
            f"{method} link, 20,000 items",
            measure_min_time(lambda method=method: sc.linkage(distances32, method)),
            peers,
            2,
        )
        fastest = min(peers, key=peers.__getitem__)
        module = {"fastcluster": "fastcluster", "SciPy": "scipy.cluster.hierarchy"}[fastest]
        ours, peer_megabytes = (
            run_command(
                sys.executable,
                "-c",
                f"import numpy, {name} as m; m.linkage(numpy.load('{directory / file}'), '{method}')",
            ).megabytes
            for name, file in (("seqclust", "float32.npy"), (module, "float64.npy"))
        )
        yield Row(
            "its peak memory, input included",
            f"{ours:.0f} MB",
            f"{fastest} {peer_megabytes:.0f} MB",
            f"{ours / peer_megabytes:.2f}",
            "0.5",
            ours <= peer_megabytes / 2,
        )


def measure_kmedoids(directory: Path) -> Iterator[Row]:
    condensed = generate_distances(10_000).astype(np.float32)
    square, seeds = squareform(condensed), range(3)
    # Shuffled ids make the processing order differ from the stored one, as it does for sequences.
    matrix = sc.DissimilarityMatrix(condensed, np.random.default_rng(0).permutation(10_000))
    runs = {
        "ours": lambda seed: sc.kmedoids(matrix, 50, seed=seed, threads=THREADS),
        "peer": lambda seed: kmedoids.fasterpam(square, 50, random_state=seed, n_cpu=THREADS),
        "peer, one thread": lambda seed: kmedoids.fasterpam(square, 50, random_state=seed, n_cpu=1),
    }
    seconds = {
        name: np.mean([measure_min_time(lambda run=run, seed=seed: run(seed)) for seed in seeds])
        for name, run in runs.items()
    }
    yield make_speed_row(
        "k-medoids, 10,000 items, k = 50", seconds.pop("ours"), {"FasterPAM": min(seconds.values())}, 2
    )
    ours, peer = (np.mean([runs[name](seed).loss for seed in seeds]) for name in ("ours", "peer"))
    yield Row(
        "its loss, mean of 3 seeds",
        f"{ours:.1f}",
        f"FasterPAM {peer:.1f}",
        f"{ours / peer - 1:+.2%}",
        "+0.1%",
        ours <= 1.001 * peer,
    )


GROUPS = [measure_linkages, measure_kmedoids]
