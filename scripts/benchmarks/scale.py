"""Scale"""

import csv
import json
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
from sklearn.metrics import adjusted_rand_score

import seqclust as sc
from benchmarks.datasets import UNIPROT, read_records, take_first, write_protein_families, write_records
from benchmarks.harness import SEQCLUST, THREADS, Row, run_command

_MAX_SECONDS, _MAX_MEGABYTES, _MAX_SLOWDOWN = 900, 8000, 1.15


def measure_large_runs(directory: Path) -> Iterator[Row]:
    run_command(
        SEQCLUST,
        "run",
        write_protein_families(1000, directory / "in.fa"),
        "--aligner",
        "blast",
        "-o",
        directory / "warmup",
    )
    for count in (20_000, 200_000):
        path, results = write_protein_families(count, directory / "in.fa"), directory / "results"
        usage = run_command(SEQCLUST, "run", path, "-o", results, "--threads", THREADS)
        pairs = sc.read_matrix(results / "matrix.npz").related_count
        has_target, is_met = count == 200_000, usage.seconds < _MAX_SECONDS and usage.megabytes < _MAX_MEGABYTES
        yield Row(
            f"`run`, {count:,} proteins, {pairs / 1e6:.1f} million related pairs",
            f"{usage.seconds:.0f} s, {usage.megabytes:,.0f} MB",
            "",
            "",
            f"{_MAX_SECONDS} s, {_MAX_MEGABYTES:,} MB" if has_target else "",
            is_met if has_target else None,
        )
        with (results / "clusters.tsv").open() as table:
            clusters = [row["cluster"] for row in csv.DictReader(table, delimiter="\t")]
        families = [line.split()[1] for line in path.read_text().splitlines()[::2]]
        yield Row(
            "its ARI against the generator's families",
            f"{adjusted_rand_score(families, clusters):.3f}",
            "",
            "",
            "",
            None,
        )
        usage = run_command(
            SEQCLUST, "run", results / "matrix.npz", "-o", directory / "from_matrix", "--threads", THREADS
        )
        yield Row(
            "the same from its saved matrix", f"{usage.seconds:.0f} s, {usage.megabytes:,.0f} MB", "", "", "", None
        )


@contextmanager
def _start_local_cluster(directory: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Start a local Dask scheduler and single-threaded workers, and yield the scheduler's address and process."""
    from distributed import Client

    with ExitStack() as stack:

        def start_process(*arguments: object) -> psutil.Process:
            local_options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            command = [sys.executable, "-m", "dask", *map(str, arguments), *local_options]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
            return psutil.Process(process.pid)

        scheduler_file = directory / "scheduler.json"
        scheduler = start_process("scheduler", "--port", 0, "--scheduler-file", scheduler_file)
        for _ in range(THREADS):
            start_process("worker", "--scheduler-file", scheduler_file, "--nthreads", 1, "--no-nanny")
        with Client(scheduler_file=str(scheduler_file)) as client:
            client.wait_for_workers(THREADS)
        yield json.loads(scheduler_file.read_text())["address"], scheduler


def _get_child_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure_dask_overhead(directory: Path) -> Iterator[Row]:
    uniprot = read_records(UNIPROT)
    warmup_path, path_3k, path_10k, path_20k = (
        write_records(take_first(n, uniprot.items()), directory / f"{n}.fa") for n in (100, 3000, 10_000, 20_000)
    )
    families_20k, families_200k = (
        write_protein_families(count, directory / f"families{count}.fa") for count in (20_000, 200_000)
    )
    jobs = {
        "exact `matrix`, 3,000 proteins": (path_3k, "matrix --aligner exact"),
        "exact `matrix --sparse`, 10,000 proteins": (path_10k, "matrix --aligner exact --sparse"),
        "seeded `matrix`, 20,000 generated": (families_20k, "matrix --aligner blast"),
        "seeded `matrix`, 200,000 generated": (families_200k, "matrix --aligner blast"),
        "`search`, uniprot20k": (path_20k, "search --aligner blast --evalue 1e-5"),
        "uniprot20k at 0.3 identity": (path_20k, "cluster --aligner blast --identity 0.3"),
    }
    with _start_local_cluster(directory) as (address, scheduler):

        def time_job(*command: object) -> np.ndarray:
            """Return the wall time, the command's CPU time and the scheduler's CPU time."""
            before = _get_child_cpu_seconds(), sum(scheduler.cpu_times()[:2])
            seconds = run_command(SEQCLUST, *command).seconds
            return np.array([seconds, _get_child_cpu_seconds() - before[0], sum(scheduler.cpu_times()[:2]) - before[1]])

        for title, (path, arguments) in jobs.items():
            command = *arguments.split(), "-o", directory / ("out.npz" if arguments.startswith("matrix") else "out.tsv")
            time_job(*command, warmup_path, "--scheduler", address)  # the workers load their kernels
            startup_times = time_job(*command, warmup_path, "--scheduler", address)
            local, remote = (
                time_job(*command, path, "--threads", THREADS),
                time_job(*command, path, "--scheduler", address),
            )
            _, client, scheduling = remote - startup_times
            yield Row(
                f"two workers: {title}",
                f"{remote[0]:.1f} s (client {client:.1f} s, scheduler {scheduling:.1f} s)",
                f"two threads {local[0]:.1f} s",
                f"{remote[0] / local[0] - 1:+.0%}",
                f"{_MAX_SLOWDOWN - 1:+.0%}",
                remote[0] <= _MAX_SLOWDOWN * local[0],
            )


GROUPS = [measure_dask_overhead, measure_large_runs]
