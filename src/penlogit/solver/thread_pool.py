"""Run kernels, which release the GIL, on several threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

TASKS_PER_THREAD = 6  # With one task each, the threads would wait for the slowest.


class ThreadPool(ThreadPoolExecutor):
    """An executor that, with `thread_count=1`, runs its tasks in the calling thread."""

    def __init__(self, thread_count: int) -> None:
        super().__init__(thread_count)
        self.thread_count = thread_count

    def run_all[Result](
        self, function: Callable[..., Result], *arguments: Iterable[Any]
    ) -> list[Result]:
        """Return `list(map(function, *arguments))`."""
        map_function = map if self.thread_count == 1 else self.map
        return list(map_function(function, *arguments))

    def partition_range(self, size: int, tasks_per_thread: int = TASKS_PER_THREAD) -> list[slice]:
        """Divide `range(size)` into nearly equal slices, of which the last is the smallest."""
        task_count = 1 if self.thread_count == 1 else tasks_per_thread * self.thread_count
        task_count = max(min(task_count, size), 1)
        boundaries = [-(-size * index // task_count) for index in range(task_count + 1)]
        return [slice(start, stop) for start, stop in pairwise(boundaries)]
