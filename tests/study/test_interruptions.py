"""Interrupt a study in a subprocess, and compare the resumed results with an uninterrupted run."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import distributed
import pandas as pd
import psutil
import pytest
from study import small_study
from study.small_study import run_small_study

from penlogit.study.store import read_results
from penlogit.study.verification import RECOMPUTED_ROWS_PER_ENTRY

REPLICATES = 16
TIMEOUT = 120
pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture(scope="module")
def assert_complete(tmp_path_factory):
    """Return a function that asserts that a directory has the rows of an uninterrupted run."""
    reference = run_small_study(tmp_path_factory.mktemp("uninterrupted"), REPLICATES)

    def assert_rows_equal(directory):
        actual = read_results(directory).drop(columns="seconds")
        pd.testing.assert_frame_equal(actual, reference.drop(columns="seconds"))

    return assert_rows_equal


@pytest.fixture
def start_python():
    """Return a function that starts Python in a new process group, which teardown kills."""
    processes = []

    def start_process(*arguments):
        # A shell's background job ignores SIGINT, and its children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            start_new_session=True,
            stderr=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        return process

    yield start_process
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stderr.close()


@pytest.fixture
def start_study(start_python, tmp_path):
    """Return a function that starts `run_small_study(tmp_path, **options)` in a subprocess."""

    def start_process(**options):
        options_json = json.dumps({"replicates": REPLICATES} | options)
        return start_python(small_study.__file__, tmp_path, options_json)

    return start_process


def wait_for_journal_lines(directory, line_count, process):
    journal_path = directory / "pending.jsonl"
    deadline = time.monotonic() + TIMEOUT
    while not journal_path.exists() or journal_path.read_text().count("\n") < line_count:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("interruption", ["SIGKILL", "SIGINT", "killed worker"])
def test_interrupted_run_resumes(
    tmp_path, start_study, assert_complete, recorded_fits, interruption
):
    process = start_study(delay_seconds=0.3, jobs=2 if interruption == "killed worker" else 1)
    # One more than the resumed run recomputes for verification.
    completed_count = RECOMPUTED_ROWS_PER_ENTRY + 1
    wait_for_journal_lines(tmp_path, completed_count, process)
    lines = (tmp_path / "pending.jsonl").read_text().splitlines()[:completed_count]
    last_completed_replicate = max(json.loads(line)[0]["replicate"] for line in lines)
    if interruption == "killed worker":
        children = psutil.Process(process.pid).children()
        worker = next(child for child in children if "LokyProcess" in " ".join(child.cmdline()))
        worker.kill()
        assert "run the same command" in process.communicate()[1]
    else:
        os.killpg(process.pid, getattr(signal, interruption))
    assert process.wait() != 0
    run_small_study(tmp_path, REPLICATES)
    assert (REPLICATES - 1, "Logit") in recorded_fits
    assert (last_completed_replicate, "Logit") not in recorded_fits
    assert_complete(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="uses resource.prlimit")
def test_run_resumes_after_a_write_error(tmp_path, start_study, assert_complete):
    import resource

    run_small_study(tmp_path, 2)
    process = start_study(delay_seconds=0.05)
    wait_for_journal_lines(tmp_path, 1, process)
    # Like a full disk, this limit truncates the journal within a line and makes the merge fail.
    max_file_size = (tmp_path / "pending.jsonl").stat().st_size + 100
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    assert "File too large" in process.communicate()[1]
    assert 4 <= len(read_results(tmp_path)) < 2 * REPLICATES
    run_small_study(tmp_path, REPLICATES)
    assert_complete(tmp_path)


def test_concurrent_run_waits_for_the_lock(tmp_path, start_study, assert_complete, caplog):
    process = start_study(replicates=10, delay_seconds=0.2)
    wait_for_journal_lines(tmp_path, 1, process)
    run_small_study(tmp_path, REPLICATES)
    assert "Waiting for another run" in caplog.text
    assert process.wait() == 0
    assert_complete(tmp_path)


def test_dask_worker_failure_does_not_change_the_rows(
    tmp_path, start_python, start_study, assert_complete
):
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        address = cluster.scheduler_address
        worker_arguments = (
            f"-m distributed.cli.dask_worker {address} --host 127.0.0.1 --nthreads 1 --no-nanny "
            "--no-dashboard --dashboard-address 127.0.0.1:0"
        ).split()
        worker_processes = [start_python(*worker_arguments) for _ in range(2)]
        client.wait_for_workers(2, timeout=TIMEOUT)
        process = start_study(delay_seconds=0.3, jobs=-1, scheduler=address)
        wait_for_journal_lines(tmp_path, REPLICATES // 2, process)
        worker_processes[0].kill()
        assert process.wait(timeout=TIMEOUT) == 0, process.stderr.read()
        (task_count,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        assert task_count > 0
    assert_complete(tmp_path)
