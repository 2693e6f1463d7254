"""Sparse matrices"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import seqclust as sc
from benchmarks.harness import SEQCLUST, THREADS, Row, run_command
from seqclust.model.matrices.sparse import Edges

_CROSS_FAMILY_PAIRS_PER_ITEM = 2  # This connects nearly all families, as shared domains do.


def generate_family_matrix(count: int) -> sc.SparseDissimilarityMatrix:
    """Generate families of power-law sizes, with all pairs related within a family and random weak pairs between."""
    rng, parts, family, offset = np.random.default_rng(0), [], np.empty(count, np.int64), 0
    order = rng.permutation(count).astype(np.int32)
    while offset < count:
        members = np.sort(order[offset : offset + min(int(rng.zipf(1.9)), 2000)])
        family[members], offset = offset, offset + len(members)
        (low, high), conservation = np.triu_indices(len(members), 1), 1 - rng.beta(1, 3, len(members)) / 2
        values = 1 - conservation[low] * conservation[high] * rng.uniform(0.9, 1, len(low))
        parts.append(Edges(members[high], members[low], values.astype(np.float32)))
    low, high = np.unique(np.sort(rng.integers(count, size=(_CROSS_FAMILY_PAIRS_PER_ITEM * count, 2))), axis=0).T
    is_cross_family = family[low] != family[high]
    parts.append(Edges(high[is_cross_family], low[is_cross_family], rng.uniform(0.9, 1, is_cross_family.sum())))
    return sc.SparseDissimilarityMatrix.from_edges(
        parts, range(count), measure="score", unique_indices=rng.permutation(count)
    )


def measure_methods(directory: Path) -> Iterator[Row]:
    calls = {
        "UPGMA": lambda matrix: sc.linkage(matrix, "upgma", threads=THREADS),
        "complete link": lambda matrix: sc.linkage(matrix, "complete", threads=THREADS),
        "single link": lambda matrix: sc.linkage(matrix, "single", threads=THREADS),
        "UPGMA, cut at its best silhouette": lambda matrix: sc.cluster(matrix, "upgma", threads=THREADS),
        "DBSCAN": lambda matrix: sc.dbscan(matrix, threads=THREADS),
        "k-medoids, k = 100": lambda matrix: sc.kmedoids(matrix, 100, starts=1, threads=THREADS),
    }
    matrices, seconds = (
        [generate_family_matrix(count) for count in (2000, 20_000, 200_000)],
        {name: [] for name in calls},
    )
    for matrix in matrices:  # The smallest matrix is a warm-up.
        for name, call in calls.items():
            start_time = time.perf_counter()
            call(matrix)
            seconds[name].append(time.perf_counter() - start_time)
    yield _make_row("related pairs", *(f"{matrix.related_count / 1e6:.0f} million" for matrix in matrices[1:]))
    yield from (_make_row(name, *(f"{duration:.1f} s" for duration in seconds[name][1:])) for name in calls)
    runs = []
    for matrix in matrices:
        sc.write_matrix(matrix, directory / "m.npz")
        runs.append(run_command(SEQCLUST, "run", directory / "m.npz", "--threads", THREADS, "-o", directory / "out"))
    yield _make_row(
        "`run` on the saved matrix", *(f"{usage.megabytes:.0f} MB in {usage.seconds:.0f} s" for usage in runs[1:])
    )


def _make_row(title: str, small: str, large: str) -> Row:
    return Row(title, large, "", f"20,000 items: {small}", "", None)


GROUPS = [measure_methods]
