"""Threads for `nogil` kernels.

Numba's own `prange` kills forked children under OpenMP and aborts on concurrent calls under
its work queue. A pool that lives for one call has neither fault.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from numbers import Integral
from typing import Self, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# Waking a thread takes about as long as this many vector additions.
MIN_COST_FOR_THREADS = 250_000


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean all usable cores, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _usable_cores() + 1 + (n_jobs or -1))


def _usable_cores() -> int:
    """As in scikit-learn: `OMP_NUM_THREADS`, or else what affinity and a CPU quota allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    from joblib import cpu_count

    return int(cpu_count())


class ThreadPool:
    """Maps a function over tasks. The calling thread works too."""

    def __init__(self, n_jobs: int | None) -> None:
        self.n_threads = count_threads(n_jobs)
        self._pool = ThreadPoolExecutor(max(1, self.n_threads - 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], cost: float
    ) -> list[Result]:
        """Results in the order of `tasks`. `cost` is a rough count of operations in all."""
        if self.n_threads == 1 or len(tasks) == 1 or cost < MIN_COST_FOR_THREADS:
            return [function(task) for task in tasks]
        results: dict[int, Result] = {}
        waiting = deque(enumerate(tasks))

        def drain() -> None:
            while True:
                try:
                    index, task = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(task)

        helpers = [self._pool.submit(drain) for _ in range(min(self.n_threads, len(tasks)) - 1)]
        try:
            drain()
        finally:
            waiting.clear()  # After Ctrl-C, the other threads stop at their next task.
        for helper in helpers:
            if not helper.cancel():  # One that has not woken yet is not waited for.
                helper.result()
        return [results[index] for index in range(len(tasks))]


ONE_THREAD = ThreadPool(1)
_blas_lock, _blas_limit, _n_blas_users = threading.Lock(), ExitStack(), 0


@cache
def _blas_limiter() -> Callable[[], ExitStack]:
    import scipy.linalg  # noqa: F401 - It brings a second library, which must be found too.
    from threadpoolctl import ThreadpoolController

    return partial(ThreadpoolController().limit, limits=1, user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Only `n_jobs` starts threads. The limit is the process's, so the last user lifts it."""
    global _n_blas_users
    with _blas_lock:
        if not _n_blas_users:
            _blas_limit.enter_context(_blas_limiter()())
        _n_blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _n_blas_users -= 1
            if not _n_blas_users:
                _blas_limit.close()
