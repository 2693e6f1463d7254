import signal
import subprocess
import sys

import pytest

# The real entry point, paused on stdin while its temporary output file is open.
PAUSED_COMMAND = """
import sys
from seqclust.cli.main import main
from seqclust.report import export

def generate_lines(tree, *_):
    print("writing", flush=True)
    yield sys.stdin.readline().strip()

export.iter_text_tree_lines = generate_lines
main()
"""


def start_writing(directory, signal_number, disposition):
    (directory / "in.nwk").write_text("(a:1,b:1);")
    (directory / "out.txt").write_text("previous")
    process = subprocess.Popen(
        [sys.executable, "-c", PAUSED_COMMAND, "tree", "in.nwk", "--format", "text", "-o", "out.txt"],
        cwd=directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal_number, disposition),
    )
    assert process.stdout.readline() == "writing\n"
    assert list(directory.glob(".seqclust-*.tmp"))
    return process


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_temporary_files(tmp_path, signal_number):
    with start_writing(tmp_path, signal_number, signal.SIG_DFL) as process:
        process.send_signal(signal_number)
        assert process.wait(timeout=60) == 128 + signal_number
    assert {path.name for path in tmp_path.iterdir()} == {"in.nwk", "out.txt"}
    assert (tmp_path / "out.txt").read_text() == "previous"


def test_sighup_stays_ignored_under_nohup(tmp_path):
    with start_writing(tmp_path, signal.SIGHUP, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate("complete\n", timeout=60)
    assert (process.returncode, (tmp_path / "out.txt").read_text()) == (0, "complete\n")
