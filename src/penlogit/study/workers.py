"""Run a study's tasks in local processes or on a Dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from joblib import Parallel, delayed

from penlogit.datasets.scenarios import Scenario
from penlogit.errors import InputError
from penlogit.progress import create_progress_bar
from penlogit.solver import warm_up
from penlogit.study.provenance import Environment, get_environment
from penlogit.study.replicate import run_replicate
from penlogit.study.store import Row

# For fewer tasks, starting the worker processes takes longer than it saves.
MIN_PARALLEL_TASKS = 8
# Bounds the scheduler's memory, and leaves queued tasks for workers that join later.
MAX_PENDING_TASKS = 10_000
WORKER_DIED_MESSAGE = "A worker died. The finished rows are stored: run the same command to resume."

type Rows = list[Row]

logger = logging.getLogger(__name__)


class Task(NamedTuple):
    """The arguments of one call of `run_replicate`."""

    scenario: Scenario
    n: int
    replicate: int
    methods: Mapping[str, Any]
    outer_folds: int


def _run_task(task: Task, expected_environment: Environment) -> Rows:
    """Run `task` in a worker, whose software versions must be those of the submitting process."""
    environment = get_environment()
    if environment != expected_environment:
        raise InputError(f"A worker has {environment}, but this run has {expected_environment}.")
    return run_replicate(*task)


def _run_on_cluster(calls: Iterator[Callable[[], Rows]], address: str) -> Generator[Rows]:
    """Yield the results of `calls` from the Dask scheduler at `address`, in order of completion.

    joblib's Dask backend is not used: it reads the cluster's thread count once, and with one
    thread it runs every call in this process.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError("`scheduler` requires Dask: pip install 'penlogit[cluster]'.") from error
    try:
        client = Client(address)
    except ValueError as error:
        raise InputError(f"scheduler={address!r} is not a valid address: {error}") from error
    with client:
        if not client.nthreads():
            logger.warning(f"Waiting for a worker to join {address}.")
        futures = (
            client.submit(call, pure=False, priority=-index) for index, call in enumerate(calls)
        )
        pending = as_completed(islice(futures, MAX_PENDING_TASKS))
        try:
            for future in pending:
                pending.update(islice(futures, 1))
                yield future.result()
        except KilledWorker as error:
            raise ChildProcessError(WORKER_DIED_MESSAGE) from error


def _run_locally(calls: Iterator[Callable[[], Rows]], n_jobs: int) -> Generator[Rows]:
    """Yield the results of `calls` from `n_jobs` processes, in order of completion."""
    warm_up()
    parallel = Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None, batch_size=1)
    try:
        yield from parallel(delayed(call)() for call in calls)
    except BrokenProcessPool as error:
        raise ChildProcessError(WORKER_DIED_MESSAGE) from error


def run_tasks(
    tasks: list[Task], progress_label: str, n_jobs: int, scheduler: str | None
) -> Generator[Rows]:
    """Yield each task's rows in order of completion. `n_jobs` is ignored with a `scheduler`."""
    if not tasks:
        return
    calls = (partial(_run_task, task, get_environment()) for task in tasks)
    if scheduler:
        results = _run_on_cluster(calls, scheduler)
    else:
        results = _run_locally(calls, n_jobs if len(tasks) >= MIN_PARALLEL_TASKS else 1)
    with closing(results):
        yield from create_progress_bar(results, progress_label, total=len(tasks))
