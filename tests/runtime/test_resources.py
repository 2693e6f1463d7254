import os
import subprocess
import sys

import pytest

from seqclust.runtime import resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups and memory rlimits are Linux features")


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        (
            "4:cpu,cpuacct:/job",
            {"cpu,cpuacct/job/cpu.cfs_quota_us": "400", "cpu,cpuacct/job/cpu.cfs_period_us": "100"},
            4,
        ),
        ("4:cpu,cpuacct:/docker/1f", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_cpu_quotas_limit_the_default_thread_count(tmp_path, monkeypatch, membership, files, expected):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_CGROUP", tmp_path)
    monkeypatch.setattr(resources, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_get_thread_limits", resources._get_thread_limits.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert resources.resolve_thread_count(None) == expected


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_ulimit_bounds_the_available_memory_and_threads(flag):
    script = "from seqclust.runtime.resources import *; print(get_available_memory(), resolve_thread_count(None))"
    command = ["bash", "-c", f'ulimit {flag} 400000; exec "$0" -c "$1"', sys.executable, script]
    byte_count, thread_count = map(int, subprocess.check_output(command).split())
    assert 0 < byte_count < 400_000 * 1024
    assert thread_count == 1
