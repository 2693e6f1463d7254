"""Vector width is fixed when a process starts, so testing another width requires a subprocess.

`.ci/run` also runs the kernel tests at each width.
"""

import os
import subprocess
import sys
from pathlib import Path

import seqclust as sc
from seqclust.runtime.compiler.intrinsics import VECTOR_BYTES


def test_another_width_and_cpu_give_the_same_files(seqclust):
    proteins = sc.example_path("proteins")
    seqclust("run", proteins, "-o", "native")
    environment = os.environ | {"SEQCLUST_VECTOR_BYTES": "32" if VECTOR_BYTES == 16 else "16"}
    environment["NUMBA_CPU_NAME"] = "generic"  # as in portable containers: no instruction beyond the baseline
    subprocess.run([sys.executable, "-m", "seqclust", "run", proteins, "-o", "generic"], env=environment, check=True)
    for name in ("tree.nwk", "clusters.tsv"):
        assert Path("native", name).read_text() == Path("generic", name).read_text()
    expected, actual = (
        sc.read_matrix(f"{directory}/matrix.npz").condensed.tolist() for directory in ("native", "generic")
    )
    assert expected == actual
