import os
import subprocess
import sys

import pytest

CALLER = (
    "from seqclust.runtime.compiler.jit import kernel\nfrom callee import value\n\n"
    "@kernel\ndef call():\n    return value()\n"
)
CALLEE = "from seqclust.runtime.compiler.jit import inline\n\n@inline\ndef value():\n    return {}\n"


def run_caller(directory, preamble="", **environment):
    script = f"{preamble}\nfrom caller import call; print(call(), len(call.stats.cache_hits))"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    return subprocess.check_output(
        [sys.executable, "-B", "-c", script], cwd=directory, env=environment, text=True
    ).split()


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert [run_caller(tmp_path), run_caller(tmp_path)] == [["1", "0"], ["1", "1"]]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run_caller(tmp_path) == ["2", "0"]


def test_kernels_run_without_a_writable_cache_directory(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "__pycache__").touch()  # unlike a read-only directory, a regular file also blocks root
    assert run_caller(tmp_path, HOME="/dev/null", XDG_CACHE_HOME="/dev/null") == ["1", "0"]


def test_the_cache_is_invalidated_when_a_named_tuple_in_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from seqclust.runtime.compiler.jit import kernel\nfrom callee import Pair\n\n"
        "@kernel\ndef first(pair: Pair):\n    return pair.a\n\n"
        "def call():\n    return first(Pair(a=1, b=2))\n\ncall.stats = first.stats\n"
    )
    for fields in ("a b", "b a"):
        (tmp_path / "callee.py").write_text(f"import collections\nPair = collections.namedtuple('Pair', {fields!r})\n")
        assert run_caller(tmp_path) == ["1", "0"]


@pytest.fixture
def source_directory(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    return tmp_path


def test_a_corrupt_cache_file_is_recompiled_and_replaced(source_directory):
    run_caller(source_directory)
    (path,) = (source_directory / "__pycache__").iterdir()
    content = path.read_bytes()
    code_offset = content.index(b"ELF") + 64 if b"ELF" in content else len(content) // 2
    for corrupt in (b"", content[:-100], content[:code_offset] + bytes(64) + content[code_offset + 64 :]):
        path.write_bytes(corrupt)
        assert run_caller(source_directory) == ["1", "0"]
    assert run_caller(source_directory) == ["1", "1"]


@pytest.mark.parametrize(
    "api_change",
    [
        "from numba.core import caching, ccallback; del caching.FunctionCache",
        "from numba.core import caching; caching.FunctionCache = type('Cache', (), {'__init__': lambda *_: None})",
    ],
)
def test_a_changed_private_api_falls_back_to_the_public_cache(source_directory, api_change):
    assert [run_caller(source_directory, api_change) for _ in range(2)] == [["1", "0"], ["1", "1"]]
    assert list(source_directory.glob("__pycache__/*.nbi"))
    assert run_caller(source_directory, api_change, SEQCLUST_VECTOR_BYTES="16") == ["1", "0"]
