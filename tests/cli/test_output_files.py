"""Output file contents, and the handling of write failures."""

import csv
import errno
import gzip
import os
import pty
import signal
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import skbio

import seqclust as sc
from seqclust.pipeline.runs import directory as run_directory
from seqclust.runtime import resources
from tests.helpers import generate_families, generate_sequence, write_fasta

SEQCLUST = [sys.executable, "-m", "seqclust"]


@pytest.fixture
def proteins(rng, tmp_path):
    return write_fasta(tmp_path / "in.fa", generate_families(rng, 2, 3, 80))


def test_upgma_weights_by_leaves_and_names_are_not_truncated(seqclust):
    ids = ["a_name_longer_than_ten", "it's", "x,y", "(d)"]
    rows = zip(ids, ["0 2 4 10", "2 0 4 10", "4 4 0 16", "10 10 16 0"], strict=True)
    Path("m.phy").write_text("4\n" + "".join(f"{name} {row}\n" for name, row in rows))
    newick = seqclust("tree", "m.phy").stdout
    assert "'it''s':1.0" in newick
    tree = skbio.TreeNode.read([newick], convert_underscores=False)
    assert {leaf.name: tree.distance(leaf) for leaf in tree.tips()} == dict.fromkeys(ids, (10 + 10 + 16) / 3 / 2)
    assert [row.split()[0] for row in seqclust("matrix", "m.phy", "--format", "phylip").stdout.splitlines()[1:]] == ids


def test_caterpillar_tree_with_100_000_leaves_is_read_written_and_cut(seqclust):
    leaf_count = 100_000
    newick = "(" * (leaf_count - 1) + "t0:1" + "".join(f",t{i}:1):1" for i in range(1, leaf_count)) + ";"
    rerooted = seqclust("tree", "-", "--midpoint", stdin=newick).stdout
    labels = [
        int(row.split("\t")[1]) for row in seqclust("cluster", "-", "-k", 2, stdin=rerooted).stdout.splitlines()[1:]
    ]
    assert np.bincount(labels).tolist() == [leaf_count // 2] * 2


def test_ids_cannot_inject_formulas_markup_or_paths(seqclust, rng, tmp_path):
    ids = ["=1+1", "../../escaped", "</script><b>x", "007"]
    write_fasta(tmp_path / "in.fa", {name: generate_sequence(rng, 40) for name in ids})
    seqclust("cluster", "in.fa", "-o", "c.xlsx", "--fasta-folder", "each")
    assert [(cell.value, cell.data_type) for cell in openpyxl.load_workbook("c.xlsx").active["A"][1:]] == [
        (name, "s") for name in ids
    ]
    assert sorted(os.listdir("each")) == [f"cluster_{label}.fasta" for label in range(4)]
    seqclust("run", "in.fa", "-o", "out")
    assert ids[2] not in Path("out/report.html").read_text(encoding="utf-8")


class MkdirOnUnpickle:
    def __reduce__(self):
        return os.mkdir, ("made",)


def test_loading_runs_no_code(seqclust, proteins):
    seqclust("matrix", proteins, "-o", "m.npz")
    np.savez("m.npz", **dict(np.load("m.npz")) | {"ids": np.array([MkdirOnUnpickle()])})
    assert "damaged" in seqclust("tree", "m.npz", code=1).stderr
    assert not os.path.exists("made")


def test_exceeding_cgroup_memory_fails_with_alternatives(seqclust, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("100000000\n")
    monkeypatch.setattr(resources, "_CGROUP", tmp_path)
    fasta = "".join(f">s{i}\nMKW{'EF'[i % 2]}\n" for i in range(10_000))
    stderr = seqclust("matrix", "-", "--aligner", "exact", "--dense", "-o", "m.npz", stdin=fasta, code=1).stderr
    assert "needs 0.2 GB of memory and 0.0 GB is free" in stderr
    assert "--identity" in stderr


def test_sigkill_while_writing_preserves_previous_output(tmp_path):
    script = (
        "import os, sys; from seqclust.io.streams.output import write_lines; "
        "write_lines(sys.argv[1], (os.kill(os.getpid(), 9) if i == 50_000 else i for i in range(60_000)))"
    )
    (tmp_path / "out").write_text("earlier")
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out"], check=False).returncode == -signal.SIGKILL
    assert (tmp_path / "out").read_text() == "earlier"


def test_full_disk_preserves_previous_results(seqclust, proteins, monkeypatch):
    seqclust("run", proteins, "-o", "out")
    previous_contents = {path: path.read_bytes() for path in Path("out").iterdir()}

    def iter_failing_lines():
        yield "id"
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(
        run_directory, "write_clusters", lambda _, path: run_directory.write_lines(path, iter_failing_lines())
    )
    assert "No space left" in seqclust("run", proteins, "-o", "out", "--measure", "identity", code=1).stderr
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == previous_contents


def test_broken_pipe_exits_without_error(rng, tmp_path):
    path = write_fasta(tmp_path / "in.fa", generate_families(rng, 20, 20, 30))
    with subprocess.Popen([*SEQCLUST, "matrix", "-q", path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_terminal_shows_progress_and_sigint_preserves_previous_output(rng, tmp_path):
    path = write_fasta(tmp_path / "in.fa", {i: generate_sequence(rng, 1000) for i in range(2000)})
    (tmp_path / "out").write_text("earlier")
    controller_fd, terminal_fd = pty.openpty()
    termios.tcsetwinsize(terminal_fd, (24, 80)) if hasattr(termios, "tcsetwinsize") else None
    with subprocess.Popen(
        [*SEQCLUST, "tree", path, "--aligner", "exact", "-o", tmp_path / "out"],
        stderr=terminal_fd,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore SIGINT
    ) as process:
        os.close(terminal_fd)
        terminal_output = b""
        while b"aligning" not in terminal_output:
            terminal_output += os.read(controller_fd, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    os.close(controller_fd)
    assert set(os.listdir(tmp_path)) - {"out.seqclust-work"} == {"in.fa", "out"}  # finished tiles are retained
    assert (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize("command", ["run", "split"])
@pytest.mark.parametrize("option", ["--matrix", "--labels"])
def test_output_directory_does_not_overwrite_option_inputs(seqclust, proteins, command, option):
    input_path = Path("out", "clusters.tsv" if command == "run" else "split.tsv")
    input_path.parent.mkdir()
    input_path.write_text("f0_0\tx\n")
    assert (
        "it is an input"
        in seqclust(command, proteins, "--identity", 0.9, option, input_path, "-o", "out", code=2).stderr
    )


def test_run_does_not_overwrite_its_priority_list(seqclust, proteins):
    seqclust("run", proteins, "-o", "out")
    arguments = "run", proteins, "--identity", 0.9, "--priority", "out/clusters.tsv", "-o", "out"
    assert "it is an input" in seqclust(*arguments, code=2).stderr


def test_stdout_aliases_count_as_one_output_path(seqclust, proteins):
    assert "same path" in seqclust("cluster", proteins, "--representatives", "/dev/stdout", code=2).stderr


def test_extensions_are_case_insensitive(seqclust, proteins):
    seqclust("matrix", proteins, "-o", "M.PHY.GZ")
    assert gzip.decompress(Path("M.PHY.GZ").read_bytes()).startswith(b"6\n")


def test_a_csv_file_has_commas_and_no_formula(seqclust):
    table = "id\tx\n=1+1\t0\na,b\t1\n-5\t9\n@c\t10\n"
    seqclust("cluster", "-", "-k", 2, "-o", "out.csv", stdin=table)
    assert [row[0] for row in csv.reader(Path("out.csv").read_text().splitlines())] == [
        "id",
        "'=1+1",
        "a,b",
        "-5",
        "'@c",
    ]
    seqclust("ordinate", "-", "-o", "scores.csv", stdin=table)
    assert Path("scores.csv").read_text().splitlines()[:2] == ["id,PC1", "'=1+1,-5.0"]
    seqclust("matrix", "-", "-o", "m.csv", stdin="id\tx\na,b\t1\nc\t9\n")
    assert Path("m.csv").read_text() == ',"a,b",c\n"a,b",0.0,8.0\nc,8.0,0.0\n'


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_saved_matrix_may_be_compressed(seqclust, proteins, suffix):
    seqclust("matrix", proteins, "-o", f"m.npz.{suffix}")
    assert seqclust("matrix", f"m.npz.{suffix}").stdout == seqclust("matrix", proteins).stdout


def test_counts_have_a_column_for_a_sample_without_reads(seqclust):
    Path("soil.fa").write_text(">a\nACGGTCATTGCAAGTCCGTA\n>b\nACGGTCATTGCAAGTCCGTA\n")
    Path("blank.fa").touch()
    seqclust("cluster", "soil.fa", "blank.fa", "--identity", 0.9, "--counts", "counts.csv")
    assert Path("counts.csv").read_text() == "id,blank,soil\na,0,2\n"


def test_run_does_not_overwrite_globbed_inputs(tmp_path):
    (tmp_path / "tree.nwk").write_text(">a\nMKV\n")
    with pytest.raises(sc.UsageError, match="it is an input"):
        sc.run(tmp_path.glob("*.nwk"), tmp_path)
