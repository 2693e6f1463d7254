import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from seqclust.cli.main import cli


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def reference():
    """Return the directory of public reference data, which is not part of the repository."""
    if not (directory := os.environ.get("SEQCLUST_REFERENCE_DATA")):
        pytest.skip("SEQCLUST_REFERENCE_DATA is not set")
    return Path(directory)


@pytest.fixture
def seqclust(tmp_path, monkeypatch):
    """Return a function that runs a command in `tmp_path`, and checks its exit `code` and one-line error message."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(cli, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        if code:
            error_lines = [line for line in result.stderr.splitlines() if not line.startswith("note: ")]
            assert len(error_lines) == 1
            assert error_lines[0].startswith("error: ")
        return result

    return invoke
