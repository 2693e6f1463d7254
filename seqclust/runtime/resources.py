"""The CPUs and memory available to this process, within its control group and resource limits."""

import contextlib
import math
import os
import sys
from functools import cache
from pathlib import Path

from seqclust.errors import DataError, UsageError

_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_MAX_UNCHECKED_BYTES = 64 << 20
_ADDRESS_SPACE_PER_THREAD = 256 << 20  # a stack, a malloc arena, a BLAS buffer and scratch arrays


def _read_cgroup_limits(*file_names: str) -> list[list[int]]:
    """Return the numbers in `file_names` for this process's control group and each ancestor in which all are set."""
    directories = {_CGROUP, _CGROUP / "memory", _CGROUP / "cpu"}
    with contextlib.suppress(OSError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controller, group = line.split(":", 2)
            ancestors = (Path(group), *Path(group).parents)
            directories |= {_CGROUP / controller / ancestor.relative_to("/") for ancestor in ancestors}
    limits = []
    for directory in directories:
        with contextlib.suppress(OSError, ValueError):  # cgroup v2 writes "max" for no limit, and v1 writes -1
            numbers = [int(field) for name in file_names for field in (directory / name).read_text().split()]
            if min(numbers) > 0:
                limits.append(numbers)
    return limits


def _get_rlimit_headroom() -> list[int]:
    """Return the bytes remaining under ``ulimit -v`` and ``ulimit -d``, where set. Only Linux enforces them."""
    if sys.platform != "linux":
        return []
    import resource

    limits = {"vms": resource.getrlimit(resource.RLIMIT_AS)[0], "data": resource.getrlimit(resource.RLIMIT_DATA)[0]}
    if not (limits := {field: limit for field, limit in limits.items() if limit != resource.RLIM_INFINITY}):
        return []
    import psutil

    usage = psutil.Process().memory_info()
    return [limit - getattr(usage, field) for field, limit in limits.items()]


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads` or, if it is None, the number of CPUs available to this process."""
    if threads is not None:
        if threads < 1:
            raise UsageError(f"threads must be at least 1, not {threads}")
        return threads
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cpu_count, *_get_thread_limits()])


@cache
def _get_thread_limits() -> list[int]:
    """Return the thread counts that the CPU quotas and the address-space limits allow."""
    quotas = _read_cgroup_limits("cpu.max") + _read_cgroup_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")
    limits = [math.ceil(quota / period) for quota, period in quotas]
    return limits + [max(1, headroom // _ADDRESS_SPACE_PER_THREAD) for headroom in _get_rlimit_headroom()]


def get_available_memory() -> int:
    """Return the bytes that this process can still allocate, regardless of the usage of other processes."""
    import psutil

    limits = [limit for name in ("memory.max", "memory.limit_in_bytes") for (limit,) in _read_cgroup_limits(name)]
    resident_headroom = min([psutil.virtual_memory().total, *limits]) - psutil.Process().memory_info().rss
    return min([resident_headroom, *_get_rlimit_headroom()])


def fits_in_memory(byte_count: float) -> bool:
    return byte_count <= _MAX_UNCHECKED_BYTES or byte_count <= get_available_memory()


def require_memory(byte_count: float, purpose: str, advice: str = "use fewer items or a larger machine") -> None:
    """Raise `DataError`, with `purpose` and `advice` in the message, unless `byte_count` more bytes are available."""
    if not fits_in_memory(byte_count):
        required_gb, available_gb = byte_count / 1e9, max(get_available_memory(), 0) / 1e9
        raise DataError(f"{purpose} needs {required_gb:,.1f} GB of memory and {available_gb:,.1f} GB is free: {advice}")
