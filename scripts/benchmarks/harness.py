"""Timing functions and the rows of the result tables."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from seqclust.runtime.compiler.intrinsics import VECTOR_BYTES

THREADS = 2
SEQCLUST = str(Path(sys.executable).with_name("seqclust"))
_MAX_RUN_COUNT = 5
_TIME_BUDGET_SECONDS = 12


class MissingDependencyError(Exception):
    """A peer program or a data set is not installed."""


@dataclass
class Row:
    """One result: the figure of seqclust, those of its peers, their ratio, and the target."""

    title: str
    ours: str
    peers: str
    result: str
    target: str
    is_met: bool | None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[None if self.is_met is None else bool(self.is_met)]
        return f"| {self.title} | {self.ours} | {self.peers} | {self.result} | {self.target} | {verdict} |"


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def describe_machine() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo_path.read_text() if cpuinfo_path.exists() else "")
    cpu = model[1] if model else platform.machine()
    return f"{cpu}, {8 * VECTOR_BYTES}-bit vectors, Python {platform.python_version()}"


def measure_min_time(function: Callable[[], object], time_budget_seconds: float = _TIME_BUDGET_SECONDS) -> float:
    """Return the minimum time of up to five calls. No call starts after `time_budget_seconds`."""
    times: list[float] = []
    while len(times) < _MAX_RUN_COUNT and sum(times) < time_budget_seconds:
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return min(times)


def run_command(*command: object, environment: Mapping[str, str] | None = None) -> Usage:
    """Run `command`, and return its wall time and peak memory."""
    program = shutil.which(
        str(command[0]), path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    if program is None or not Path("/usr/bin/time").exists():
        raise MissingDependencyError(f"{command[0] if program is None else 'GNU time'} is not installed")
    # A direct child inherits the peak memory of this process, so GNU time starts the command.
    with tempfile.NamedTemporaryFile("r") as report:
        timed_command = ["/usr/bin/time", "-f", "%M", "-o", report.name, program, *map(str, command[1:])]
        start_time = time.perf_counter()
        process = subprocess.run(
            timed_command,
            env={**os.environ, **(environment or {})},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
        )
        seconds = time.perf_counter() - start_time
        if process.returncode:
            raise RuntimeError(f"{command} failed: {process.stderr.decode()[-1000:]}")
        return Usage(seconds, int(report.read()) / 1000)


def time_command(*command: object) -> float:
    return measure_min_time(lambda: run_command(*command))


def make_speed_row(
    title: str, seconds: float, peer_seconds: Mapping[str, float], target: float | None, cells: float = 0
) -> Row:
    """Compare `seconds` with the fastest of `peer_seconds`. If `cells` is given, show GCUPS instead of seconds."""

    def format_speed(duration: float) -> str:
        return f"{cells / duration / 1e9:.3g} GCUPS" if cells else f"{duration:.3g} s"

    ratio = min(peer_seconds.values()) / seconds
    peer_text = ", ".join(
        f"{name} {format_speed(peer_seconds[name])}" for name in sorted(peer_seconds, key=peer_seconds.__getitem__)
    )
    return Row(
        title,
        format_speed(seconds),
        peer_text,
        f"{ratio:.1f}x",
        f"{target:g}x" if target else "",
        ratio >= target if target else None,
    )
