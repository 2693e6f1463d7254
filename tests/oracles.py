"""R as an oracle, and additive trees with known distances."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import seqclust as sc

_NO_PACKAGE = 3  # exit status; an R error gives 1


def run_r_script(packages, script, *, directory=None, stdin=None):
    """Return the standard output of `script`. Skip the test only if Rscript or one of `packages` is absent."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    checks = "".join(f"if (system.file(package='{name}') == '') quit(status={_NO_PACKAGE})\n" for name in packages)
    with tempfile.TemporaryDirectory() as script_directory:
        (path := Path(script_directory, "oracle.R")).write_text(f"{checks}{script}\n", encoding="utf-8")
        process = subprocess.run(
            ["Rscript", path], input=stdin, cwd=directory, capture_output=True, text=True, check=False
        )
    if process.returncode == _NO_PACKAGE:
        pytest.skip(f"an R package is not installed: {' or '.join(packages)}")
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_r(package, code, **vectors):
    """Return the numbers that `code` prints, with `package` loaded and each of `vectors` assigned to its name."""
    assignments = "".join(f"{name} <- c({','.join(map(repr, np.ravel(v).tolist()))})\n" for name, v in vectors.items())
    output = run_r_script([package], f"library({package})\noptions(digits=15)\n{assignments}{code}")
    return np.array(output.split(), float)


def generate_additive_tree(rng, leaf_count, is_caterpillar=False):
    """Return the Newick text of a random binary tree with integer branch lengths, and its matrix of path lengths."""
    ids = [f"t{number}" for number in rng.permutation(leaf_count)]
    clades, depths, paths = (
        [(name, [index]) for index, name in enumerate(ids)],
        np.zeros(leaf_count),
        np.zeros((leaf_count, leaf_count)),
    )
    while len(clades) > 1:
        (a, left), (b, right) = (clades.pop(-1 if is_caterpillar else rng.integers(len(clades))) for _ in range(2))
        lengths = rng.integers(1, 20, 2)
        depths[left] += lengths[0]
        depths[right] += lengths[1]
        paths[np.ix_(left, right)] = depths[left, None] + depths[right]
        clades.append((f"({a}:{lengths[0]},{b}:{lengths[1]})", left + right))
    return f"{clades[0][0]};", sc.DissimilarityMatrix(paths + paths.T, ids)
