"""With a scheduler, every task runs on a worker, whatever the cluster's size at the start."""

import logging
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import distributed
import pytest
from sklearn.linear_model import LogisticRegression
from study.small_study import SCENARIO

from penlogit.study import workers

TIMEOUT = 60


@pytest.fixture
def cluster():
    """Yield a cluster with no workers. Those added later are threads of this process."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, **options
    ) as cluster:
        yield cluster


def run_tasks(cluster, task_count):
    tasks = [
        workers.Task(SCENARIO, 60, replicate, {"Logit": LogisticRegression()}, 0)
        for replicate in range(task_count)
    ]
    results = workers.run_tasks(tasks, "Test", -1, cluster.scheduler_address)
    return [row for rows in results for row in rows]


def get_worker_row(scenario, n, replicate, *options):
    return [{"replicate": replicate, "worker": distributed.get_worker().address}]


@pytest.mark.parametrize("max_pending_tasks", [3, 100])
def test_single_thread_cluster_runs_every_task_once(cluster, monkeypatch, max_pending_tasks):
    monkeypatch.setattr(workers, "run_replicate", get_worker_row)
    monkeypatch.setattr(workers, "MAX_PENDING_TASKS", max_pending_tasks)
    cluster.scale(1)
    cluster.wait_for_workers(1, TIMEOUT)
    rows = run_tasks(cluster, 10)
    assert sorted(row["replicate"] for row in rows) == list(range(10))
    assert {row["worker"] for row in rows} == {cluster.workers[0].address}


def test_worker_that_joins_later_receives_tasks(cluster, monkeypatch):
    addresses, has_started, has_two_workers = set(), threading.Event(), threading.Event()

    def wait_for_second_worker(*task):
        has_started.set()
        rows = get_worker_row(*task)
        addresses.add(rows[0]["worker"])
        if len(addresses) == 2:
            has_two_workers.set()
        assert has_two_workers.wait(TIMEOUT)
        return rows

    monkeypatch.setattr(workers, "run_replicate", wait_for_second_worker)
    cluster.scale(1)
    cluster.wait_for_workers(1, TIMEOUT)
    with ThreadPoolExecutor(1) as executor:
        result = executor.submit(run_tasks, cluster, 20)
        assert has_started.wait(TIMEOUT)
        cluster.scale(2)
        rows = result.result(TIMEOUT)
    assert sorted(row["replicate"] for row in rows) == list(range(20))
    assert len({row["worker"] for row in rows}) == 2


def test_run_waits_for_the_first_worker(cluster, monkeypatch):
    messages = queue.Queue()
    monkeypatch.setattr(logging.getLogger(workers.__name__), "warning", messages.put)
    with ThreadPoolExecutor(1) as executor:
        result = executor.submit(run_tasks, cluster, 2)
        try:
            assert messages.get(timeout=TIMEOUT).startswith("Waiting for a worker")
        finally:
            cluster.scale(1)
        assert sorted(row["replicate"] for row in result.result(TIMEOUT)) == [0, 1]
