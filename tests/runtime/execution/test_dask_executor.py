"""A real scheduler and real workers, on the loopback interface."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import seqclust as sc
from seqclust.runtime.compiler.intrinsics import VECTOR_BYTES
from tests.helpers import write_fasta
from tests.runtime.execution.jobs import JOBS, PROTEINS, compute_matrix_result, shrink_tiles

distributed = pytest.importorskip("distributed")
from seqclust.runtime.execution import dask_executor  # noqa: E402

pytestmark = pytest.mark.xdist_group("dask")


@contextmanager
def start_dask_process(directory, *arguments, **environment):
    """Start a Dask process in its own `directory`, which does not contain the input."""
    directory.mkdir()
    loopback_arguments = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *map(str, arguments), *loopback_arguments]
    with subprocess.Popen(command, cwd=directory, env=os.environ | environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def start_worker(directory, address, *arguments, **environment):
    return start_dask_process(directory, "worker", address, "--nthreads", 1, "--no-nanny", *arguments, **environment)


def wait_until(predicate):
    deadline = time.monotonic() + 60
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def start_scheduler(directory):
    with start_dask_process(directory, "scheduler", "--port", 0, "--scheduler-file", "address.json") as process:
        file = directory / "address.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], process


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dask")
    with (
        start_scheduler(directory / "scheduler") as (address, _),
        start_worker(directory / "worker", address),
        distributed.Client(address, set_as_default=False) as client,
    ):
        client.wait_for_workers(1)
        yield client


def list_payloads(client):
    return client.run_on_scheduler(lambda dask_scheduler: [n for n in dask_scheduler.worker_plugins if "seqclust" in n])


@pytest.mark.parametrize("name", JOBS)
def test_remote_result_equals_local_and_sequences_are_uploaded_once(client, name, monkeypatch):
    shrink_tiles(monkeypatch)
    uploaded_types, serialize = [], dask_executor.serialize_object
    monkeypatch.setattr(
        dask_executor,
        "serialize_object",
        lambda value, *arguments: (uploaded_types.append(type(value).__name__), serialize(value, *arguments)),
    )
    assert JOBS[name]() == JOBS[name](scheduler=client)
    assert uploaded_types.count("ExactAligner") == 1 + (name == "no matrix")  # matrix-free mode also uploads a sample
    assert list_payloads(client) == []


@pytest.mark.parametrize("name", ["identity, exact", "identity, k-mers"])
def test_short_stages_run_on_the_client(client, name, monkeypatch):
    monkeypatch.setattr(dask_executor.RemoteExecutor, "run_tiles", lambda *_: pytest.fail("a short stage ran remotely"))
    assert JOBS[name](scheduler=client) == JOBS[name]()


def test_job_completes_after_a_worker_with_another_vector_width_is_killed(client, seqclust, tmp_path, monkeypatch):
    shrink_tiles(monkeypatch)
    expected, address = seqclust("matrix", write_fasta(Path("in.fa"), PROTEINS)).stdout, client.scheduler.address
    width, (remaining_worker,) = str(32 if VECTOR_BYTES == 64 else 64), client.nthreads()
    with start_worker(tmp_path / "killed", address, SEQCLUST_VECTOR_BYTES=width) as killed_worker:
        client.wait_for_workers(2)
        assert seqclust("matrix", "in.fa", "--scheduler", address).stdout == expected
        executed_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert all(executed_counts.values())
        # While the other worker is blocked, most tasks go to the worker that will be killed.
        release, decode = distributed.Event(client=client), dask_executor.from_record
        blocking_task = client.submit(release.wait, workers=[remaining_worker])
        wait_until(lambda: client.processing()[remaining_worker])

        def kill_and_decode(record):
            if killed_worker.poll() is None:
                killed_worker.kill()
                killed_worker.wait()
                release.set()
            return decode(record)

        monkeypatch.setattr(dask_executor, "from_record", kill_and_decode)
        assert seqclust("matrix", "in.fa", "--scheduler", address).stdout == expected
        assert (killed_worker.poll() is not None, blocking_task.result()) == (True, True)


def test_a_run_on_workers_resumes(client, tmp_path, monkeypatch):
    shrink_tiles(monkeypatch)
    decoded, decode = [], dask_executor.from_record

    def decode_and_interrupt(record):
        decoded.append(record)
        if len(decoded) == 6:
            raise KeyboardInterrupt
        return decode(record)

    monkeypatch.setattr(dask_executor, "from_record", decode_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        compute_matrix_result(PROTEINS, scheduler=client, work_folder=tmp_path / "work")
    assert compute_matrix_result(PROTEINS, scheduler=client, work_folder=tmp_path / "work") == compute_matrix_result(
        PROTEINS
    )
    assert not set(decoded[:5]) & set(decoded[5:])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupt_cancels_tasks_without_waiting_for_a_suspended_worker(client, monkeypatch):
    shrink_tiles(monkeypatch)
    monkeypatch.setattr(dask_executor, "_CLOSE_TIMEOUT_SECONDS", 0.1)
    (pid,) = client.run(os.getpid).values()
    resume_timer = threading.Timer(20, os.kill, (pid, signal.SIGCONT))

    def suspend_and_interrupt(record):
        os.kill(pid, signal.SIGSTOP)
        resume_timer.start()
        raise KeyboardInterrupt

    monkeypatch.setattr(dask_executor, "from_record", suspend_and_interrupt)
    try:
        with pytest.raises(KeyboardInterrupt) as exception_info:  # as a notebook holds the last traceback
            compute_matrix_result(PROTEINS, scheduler=client)
        wait_until(lambda: not any(client.processing().values()))
        assert (resume_timer.is_alive(), list_payloads(client), exception_info.type) == (True, [], KeyboardInterrupt)
    finally:
        resume_timer.cancel()
        os.kill(pid, signal.SIGCONT)


def test_zero_workers_and_a_closed_connection_are_reported(client, monkeypatch, caplog):
    monkeypatch.setattr(dask_executor, "_POLL_INTERVAL_SECONDS", -1)
    with distributed.Client(client.scheduler.address, set_as_default=False) as second_client:
        executor = dask_executor.RemoteExecutor(second_client)
        assert executor.get_thread_count() == 1
        with monkeypatch.context() as patch:
            patch.setattr(second_client, "nthreads", dict)
            assert executor.get_thread_count() == executor.get_thread_count() == caplog.text.count("has no workers") - 1
    with pytest.raises(sc.SchedulerError, match="lost the scheduler"):
        executor.get_thread_count()


def test_payloads_of_a_disconnected_client_are_removed(client):
    with distributed.Client(client.scheduler.address, set_as_default=False) as second_client:
        executor = dask_executor.RemoteExecutor(second_client)
        executor.start()
        assert [result for _, _, result in executor.run_tiles(tuple, [([1], 1, None)], 1)] == [(1,)]
        assert len(list_payloads(client)) == 1
    wait_until(lambda: not list_payloads(client))


@pytest.mark.parametrize(
    ("code", "expected_pattern"),
    [
        ("import seqclust; seqclust.__version__ = '0.0.1'", r"tcp://127\S+ has seqclust 0\.0\.1"),
        ("import sys; sys.modules['seqclust'] = None", "has no working seqclust"),
    ],
    ids=["old", "none"],
)
def test_version_mismatch_is_rejected_on_join_and_at_startup(seqclust, tmp_path, code, expected_pattern):
    with (
        start_scheduler(tmp_path / "scheduler") as (address, _),
        start_worker(tmp_path / "old", address, "--preload", code),
    ):
        for _ in range(2):  # the first time, the worker is still starting
            error = seqclust("matrix", sc.example_path("proteins"), "--scheduler", address, code=1).stderr
            assert re.search(f"version mismatch: .*worker .*{expected_pattern}", error)


def test_a_lost_scheduler_gives_a_one_line_error(seqclust, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "_CONNECT_TIMEOUT_SECONDS", 2)
    with start_scheduler(tmp_path / "scheduler") as (address, process):
        submit = distributed.Client.submit

        def submit_and_kill(*arguments, **options):
            threading.Timer(0.1, process.kill).start()
            return submit(*arguments, **options)

        monkeypatch.setattr(distributed.Client, "submit", submit_and_kill)
        error = seqclust("matrix", sc.example_path("proteins"), "--scheduler", address, code=1).stderr
    assert "has no workers" in error
    assert f"lost the scheduler at {address}" in error


@pytest.mark.parametrize("state", ["closed", "silent", "malformed"])
def test_an_unreachable_scheduler_gives_a_one_line_error(seqclust, state, monkeypatch):
    monkeypatch.setattr(dask_executor, "_CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))
        if state == "silent":
            server_socket.listen()
        address = f"{'nonsense' if state == 'malformed' else 'tcp'}://127.0.0.1:{server_socket.getsockname()[1]}"
        error = seqclust("matrix", sc.example_path("proteins"), "--scheduler", address, code=1).stderr
    assert f"cannot reach a Dask scheduler at {address}" in error
