import itertools
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import seqclust as sc
from seqclust.align import jobs
from seqclust.align.exact import aligner
from seqclust.runtime.execution import checkpoints, serialization
from seqclust.runtime.execution.checkpoints import CheckpointStore
from tests.helpers import generate_sequence, write_fasta
from tests.runtime.execution.jobs import JOBS, PROTEINS, compute_matrix_result, shrink_tiles

ORIGINAL_SAVE_RECORD = CheckpointStore.save_record


@pytest.fixture
def run_recorded(monkeypatch):
    """Run a job and return its result and the keys of the computed tiles, or interrupt it after `max_tiles`."""
    shrink_tiles(monkeypatch)

    def run_job(job, max_tiles=None):
        keys, counter, initial_threads = [], itertools.count(), set(threading.enumerate())

        def save_record(self, key, record):
            if max_tiles is not None and next(counter) >= max_tiles:
                raise MemoryError
            ORIGINAL_SAVE_RECORD(self, key, record)
            keys.append(key)

        monkeypatch.setattr(CheckpointStore, "save_record", save_record)
        if max_tiles is None:
            return job(), keys
        with pytest.raises(MemoryError):
            job()
        for thread in set(threading.enumerate()) - initial_threads:  # a failed job does not wait for its tiles
            thread.join()
        return None, keys

    return run_job


@pytest.mark.parametrize("name", JOBS)
def test_a_resumed_job_computes_only_missing_tiles(run_recorded, name, tmp_path):
    work_directory = tmp_path / "work"
    expected, all_keys = run_recorded(lambda: JOBS[name](work_folder=work_directory))
    _, keys_before = run_recorded(lambda: JOBS[name](work_folder=work_directory, threads=1), len(all_keys) // 2)
    actual, keys_after = run_recorded(lambda: JOBS[name](work_folder=work_directory, threads=3))
    assert actual == expected == JOBS[name]()
    assert keys_before
    assert sorted(keys_before + keys_after) == sorted(all_keys)
    assert not work_directory.exists()


@pytest.mark.parametrize("corruption", ["truncation", "bit flip", "zeros"])
def test_only_corrupt_tiles_are_recomputed(run_recorded, corruption, tmp_path):
    def run_job():
        return compute_matrix_result(PROTEINS, work_folder=tmp_path, threads=1)

    expected, all_keys = run_recorded(run_job)
    run_recorded(run_job, 10)
    (path,) = tmp_path.iterdir()
    data = bytearray(path.read_bytes())
    if corruption == "bit flip":
        data[100] ^= 1
    path.write_bytes({"truncation": data[:-5], "bit flip": data, "zeros": data[:-50] + bytes(500)}[corruption])
    actual, keys_after = run_recorded(run_job)
    assert (actual, len(keys_after)) == (expected, len(all_keys) - 9)


@pytest.mark.parametrize("change", ["residue", "gap", "measure", "build"])
def test_the_tiles_of_another_job_are_neither_used_nor_removed(run_recorded, change, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").touch()
    run_recorded(lambda: compute_matrix_result(PROTEINS, work_folder=tmp_path), 10)
    existing_files = set(tmp_path.iterdir())
    records = PROTEINS | ({"f0m0": "W" + PROTEINS["f0m0"][1:]} if change == "residue" else {})
    options = {"gap": {"gap_open": 9}, "measure": {"measure": "log-score"}}.get(change, {})
    if change == "build":
        monkeypatch.setattr("seqclust.runtime.execution.stages.get_build_id", lambda: "another")
    actual, keys = run_recorded(lambda: compute_matrix_result(records, work_folder=tmp_path, **options))
    assert set(tmp_path.iterdir()) == existing_files
    expected, all_keys = run_recorded(lambda: compute_matrix_result(records, work_folder=tmp_path / "new", **options))
    assert (actual, len(keys)) == (expected, len(all_keys))


@pytest.mark.parametrize(
    ("command", "directory_pattern"),
    [
        (["matrix", "-o", "out.npz"], "out.npz.seqclust-work"),
        (["run", "-o", "out"], "out/run.seqclust-work"),
        (["search"], "search-*.seqclust-work"),
    ],
)
def test_long_commands_checkpoint_by_default(seqclust, run_recorded, command, directory_pattern, monkeypatch):
    def run_interrupted():
        assert "checkpoints are saved in" in seqclust(*command, "in.fa", code=1).stderr
        raise MemoryError

    write_fasta(Path("in.fa"), PROTEINS)
    assert run_recorded(lambda: seqclust(*command, "in.fa"))[1] == []
    monkeypatch.setattr(jobs, "LONG_JOB_CELLS", 1e6)
    run_recorded(run_interrupted, 3)
    (checkpoint_directory,) = Path().glob(directory_pattern)
    (checkpoint_directory / "stale.seqclust-tiles").touch()
    assert "resuming" in run_recorded(lambda: seqclust(*command, "in.fa", "--threads", 1))[0].stderr
    assert not checkpoint_directory.exists()


def test_checkpoints_use_at_most_half_of_the_free_disk_space(tmp_path, monkeypatch, caplog):
    expected = compute_matrix_result(PROTEINS)
    shrink_tiles(monkeypatch)
    nearly_full = checkpoints.shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(checkpoints.shutil, "disk_usage", lambda _: nearly_full)
    assert compute_matrix_result(PROTEINS, work_folder=tmp_path) == expected
    assert caplog.text.count("stopped writing checkpoints") == 1


def test_an_unreadable_work_folder_does_not_stop_the_job(tmp_path, caplog):
    assert compute_matrix_result(PROTEINS, work_folder=tmp_path / ("too long" * 40)) == compute_matrix_result(PROTEINS)
    assert "stopped writing checkpoints" in caplog.text


def test_an_invalid_work_folder_is_rejected(seqclust):
    write_fasta(Path("in.fa"), PROTEINS)
    assert "not a writable directory" in seqclust("matrix", "in.fa", "--work-folder", "in.fa/work", code=2).stderr
    assert "does not apply" in seqclust("matrix", sc.example_path("iris"), "--work-folder", "work", code=2).stderr


def test_records_accept_only_tuples_of_non_object_arrays():
    with pytest.raises(ValueError, match="allow_pickle"):
        serialization.to_record((np.array([object()]),))
    forged_type = type("system", (tuple,), {"__module__": "os"})
    with pytest.raises(TypeError):
        serialization.from_record(serialization.to_record(forged_type([np.arange(3)])))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
def test_checkpoints_persist_after_sigkill_and_a_full_disk(seqclust, rng, monkeypatch):
    import resource

    write_fasta(Path("in.fa"), {f"s{n}": generate_sequence(rng, 500) for n in range(500)})
    arguments = ["matrix", "in.fa", "-o", "out.tsv", "--work-folder", "work", "--threads", "1"]
    seqclust(*arguments)
    expected, command = Path("out.tsv").read_bytes(), [sys.executable, "-m", "seqclust", *arguments]
    Path("out.tsv").write_text("earlier")

    def get_checkpoint_size():
        return sum(path.stat().st_size for path in Path().glob("work/*"))

    def start_with_file_size_limit(size):
        limit = resource.RLIMIT_FSIZE, (size, size)
        return subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=lambda: resource.setrlimit(*limit))

    def assert_write_fails(size):
        with start_with_file_size_limit(size) as process:
            stderr = process.stderr.read().decode()
        assert stderr.splitlines()[-1].startswith("error: cannot write out.tsv")
        assert (process.returncode, Path("out.tsv").read_text()) == (1, "earlier")
        return stderr

    assert "stopped writing checkpoints" in assert_write_fails(20_000)
    exit_codes = []
    for delay in rng.uniform(0, 0.05, 3):
        initial_size = get_checkpoint_size()
        # The limit makes the run fail even if it finishes aligning before it is killed.
        with start_with_file_size_limit(len(expected) - 1) as process:
            while get_checkpoint_size() == initial_size and process.poll() is None:
                time.sleep(0.002)
            time.sleep(delay)
            process.kill()
        exit_codes.append(process.returncode)
    assert -9 in exit_codes
    assert "resuming" in assert_write_fails(len(expected) - 1)
    monkeypatch.setattr(aligner.ExactAligner, "score_tile", None)  # every tile has a checkpoint by now
    seqclust(*arguments)
    assert Path("out.tsv").read_bytes() == expected
    assert not Path("work").exists()
